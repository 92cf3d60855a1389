import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest
from support.extensions import extended, extended_library  # noqa: F401
from support.programs import ROOT, Feedline


def pytest_configure():
    """A script's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """What keeps one worker busy for minutes starts first, or the others would end up waiting for it."""
    items.sort(
        key=lambda item: ("random_jobs" not in item.path.parts, not item.get_closest_marker("xdist_group"))
    )


@pytest.fixture
def port():
    """A port only names a cache server. Holding the TCP port keeps other tests from taking the same name."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def feedline(tmp_path, port):
    """A job with `cache: auto`, such as a ready one, starts a server."""
    yield Feedline(tmp_path, port)
    if Path(f"/tmp/feedline-{os.getuid()}/cache_server_p{port}").exists():
        Feedline(tmp_path, port).call("cache_admin", "--stop")


@pytest.fixture
def running_server(feedline):
    """A socket's path must be short, so its directory is not the test's."""
    with tempfile.TemporaryDirectory(prefix="feedline-test-", dir="/tmp") as runtime:
        feedline.env["FEEDLINE_RUNTIME_DIR"] = runtime
        assert feedline.call("cache_admin", "--start").returncode == 0
        yield
        assert feedline.call("cache_admin", "--stop").returncode == 0


@pytest.fixture(scope="session")
def data():
    """The public test files, which are not part of the project."""
    folder = Path(os.environ.get("FEEDLINE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"no public test files in {folder}; set FEEDLINE_TEST_DATA")
    return folder.resolve()
