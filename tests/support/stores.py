"""The fixtures of the tests of object stores. A conftest.py imports them all."""

import os
from pathlib import Path

import pytest

from support.buckets import Minio
from support.installing import output_of
from support.mock_stores import Buckets
from support.network import only_network
from support.programs import ROOT
from support.proxy import Proxy

__all__ = ["bucket", "mock_s3", "minio", "minio_program", "network", "offline", "proxy", "set_variables"]
USERS_OWN = ("AWS_", "GOOGLE_", "GS_", "CLOUDSDK_", "STORAGE_EMULATOR", "HF_", "HUGGING_FACE_", "FSSPEC_")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


@pytest.fixture(scope="session")
def network():
    return only_network()


@pytest.fixture
def set_variables(feedline, monkeypatch):
    """For this process and the test's programs. None unsets one."""

    def set_all(**variables):
        for name, value in variables.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
                feedline.env.pop(name, None)
            else:
                monkeypatch.setenv(name, str(value))
                feedline.env[name] = str(value)

    return set_all


@pytest.fixture
def offline(network, set_variables, tmp_path):
    """The test has only loopback, and none of the user's credentials or proxies."""
    own = [name for name in os.environ if name.startswith(USERS_OWN) or name.lower().endswith("_proxy")]
    set_variables(**dict.fromkeys([*own, *CERTIFICATES]))
    set_variables(HOME=tmp_path / "home", XDG_CACHE_HOME=tmp_path / "user-cache")
    set_variables(AWS_EC2_METADATA_DISABLED="true", HF_HUB_DISABLE_TELEMETRY=1)
    with network.entered():
        yield


@pytest.fixture(scope="session")
def minio_program():
    return Path(output_of("make", "--silent", "minio", cwd=ROOT).splitlines()[-1])


@pytest.fixture(scope="session")
def minio(network, minio_program, tmp_path_factory):
    with network.entered():
        server = Minio(minio_program, tmp_path_factory.mktemp("minio"))
    yield server
    server.stop()


@pytest.fixture
def bucket(minio, offline, set_variables):
    """An empty one, to which `s3://` leads."""
    made = minio.new_bucket()
    set_variables(**made.env)
    return made


@pytest.fixture
def proxy(bucket, set_variables):
    """`s3://` now leads through it. The bucket's own methods do not."""
    with Proxy(bucket.server.port) as server:
        set_variables(AWS_ENDPOINT_URL=server.endpoint)
        yield server


@pytest.fixture
def mock_s3(offline, set_variables):
    """For what MinIO is too slow or too well-behaved to show. `s3://set` leads to its `files`."""
    with Buckets({}) as server:
        set_variables(AWS_ENDPOINT_URL=server.endpoint)
        yield server
