"""Where keys and tokens come from, and their renewal."""

import base64
import datetime
import json
import re
import shutil
import subprocess
import sys
from urllib.parse import parse_qsl

import pytest
from support.every_source import SOURCES, outcome, some_of
from support.looking import put_files
from support.mock_stores import Buckets, files_of
from support.proxy import Server, one_in, s3_error

JOB = {"source": {"image_folder": "s3://set"}}
FILES = {f"{n % 2}/{n}.jpg": b"x" for n in range(4)}


def key_of(request):
    found = re.search(r"Credential=(.*?)/", request.headers.get("authorization", ""))
    return found and found[1]


def keys_used(feedline, server, **variables):
    server.requests.clear()
    feedline.run(JOB, env=variables)
    return {key_of(request) for request in server.requests}


def program(folder, name, script):
    put_files(folder / "programs", {name: f"#!/bin/sh\n{script}\n".encode()})
    (folder / "programs" / name).chmod(0o755)
    return folder / "programs" / name


def printing(key, **more):
    return f"echo '{json.dumps({'Version': 1, 'AccessKeyId': key, 'SecretAccessKey': 'hidden', **more})}'"


@pytest.fixture
def server(mock_s3, set_variables, tmp_path):
    """No program of the machine's can be found, so only a test's own `aws` is ever run."""
    mock_s3.files |= FILES
    set_variables(PATH=tmp_path / "programs")
    return mock_s3


def test_keys_are_looked_for_in_awss_order(feedline, server, tmp_path):
    assert keys_used(feedline, server) == {None}
    program(tmp_path, "aws", f'[ "$*" = "configure export-credentials" ] && {printing("from-command")}')
    credentials = """\ufeff# mine
[default]
aws_access_key_id = "from-file"  # the laptop's
AWS_SECRET_ACCESS_KEY=hidden
[role]
aws_access_key_id = of-the-source
aws_secret_access_key = hidden
"""
    config = f"""[default]
region = eu-west-9
[profile  "with space"]
aws_access_key_id: from-config
aws_secret_access_key: hidden
[profile process]
credential_process = "{program(tmp_path, "my keys", printing("from-process"))}" --flag
[profile sso]
sso_session = work
[profile role]
role_arn = arn:aws:iam::1:role/x
[profile served]
services = own
[services own]
s3 =
  endpoint_url = {server.endpoint}/
"""
    put_files(
        tmp_path / "home/.aws",
        {"credentials": credentials.replace("\n", "\r\n").encode(), "config": config.encode()},
    )
    assert keys_used(feedline, server) == {"from-file"}
    assert "/eu-west-9/s3/" in server.requests[0].headers["authorization"]
    assert keys_used(feedline, server, AWS_ACCESS_KEY_ID="set", AWS_SECRET_ACCESS_KEY="hidden\n") == {"set"}
    assert keys_used(feedline, server, AWS_NO_SIGN_REQUEST="yes") == {None}
    assert keys_used(feedline, server, AWS_WEB_IDENTITY_TOKEN_FILE="token") == {"from-command"}
    assert keys_used(feedline, server, AWS_PROFILE="served", AWS_ENDPOINT_URL="") == {None}
    for profile, key in {
        "with space": "config",
        "process": "process",
        "sso": "command",
        "role": "command",
    }.items():
        assert keys_used(feedline, server, AWS_PROFILE=profile) == {f"from-{key}"}


def test_botocore_is_asked_where_there_is_no_command(feedline, server, tmp_path):
    put_files(tmp_path / "home/.aws", {"config": b"[default]\nsso_session = work"})
    assert "from the `aws` command (it is not installed) or from botocore" in feedline.failure(JOB)
    stand_in = b"""from types import SimpleNamespace as N
keys = N(access_key="from-botocore", secret_key="hidden", token=None)
def get_session(): return N(get_credentials=lambda: N(get_frozen_credentials=lambda: keys))"""
    put_files(tmp_path / "packages/botocore", {"__init__.py": b"", "session.py": stand_in})
    program(tmp_path, "python3", f'PYTHONPATH={tmp_path}/packages exec {sys.executable} "$@"')
    assert keys_used(feedline, server) == {"from-botocore"}


def test_a_machines_role_is_asked_for_only_once_a_request_is_refused(feedline, server, tmp_path):
    program(tmp_path, "aws", f"echo >> {tmp_path}/asked; {printing('of-the-role')}")
    assert keys_used(feedline, server, AWS_EC2_METADATA_DISABLED="") == {None}
    assert not (tmp_path / "asked").exists()
    server.admits = lambda request: None if key_of(request) else s3_error(403, "AccessDenied")
    assert keys_used(feedline, server, AWS_EC2_METADATA_DISABLED="") == {None, "of-the-role"}
    assert (tmp_path / "asked").read_text() == "\n"
    assert "no credentials were found" in feedline.failure(JOB)


@pytest.mark.parametrize("script", ["echo hidden; exit 3", "echo '{\"SecretAccessKey\": hidden'"])
def test_what_a_failing_process_printed_is_not_shown(feedline, server, tmp_path, script):
    put_files(
        tmp_path / "home/.aws",
        {"config": f"[default]\ncredential_process={program(tmp_path, 'keys', script)}".encode()},
    )
    message = feedline.failure(JOB)
    assert (
        "no keys from the credential_process of the AWS profile 'default'" in message
        and "hidden" not in message
    )


def test_a_damaged_file_is_named_with_its_line_and_not_quoted(feedline, server, tmp_path):
    for content, cause in [
        (b"[default]\n\nhidden", "line 3: expected KEY = VALUE"),
        ("[default]".encode("utf-16"), "save it as UTF-8"),
    ]:
        put_files(tmp_path / "home/.aws", {"credentials": content})
        message = feedline.failure(JOB)
        assert cause in message and ".aws/credentials" in message and "hidden" not in message


@pytest.mark.parametrize("origin", ["announced", "revoked", "file"])
def test_keys_are_renewed_during_a_run(feedline, server, tmp_path, origin):
    """The first keys either say when they expire, or are simply refused from the first image on."""
    zone = datetime.timezone(datetime.timedelta(hours=9))
    expiry = {"Expiration": datetime.datetime.now(zone).isoformat()} if origin == "announced" else {}

    def give(key, **more):
        script = program(tmp_path, "new", printing(key, SessionToken="t", **more)).replace(
            tmp_path / "programs/keys"
        )
        setting = (
            f"aws_access_key_id={key}\naws_secret_access_key=s"
            if origin == "file"
            else f"credential_process={script}"
        )
        (put_files(tmp_path / "home/.aws", {"new": f"[default]\n{setting}".encode()}) / "new").replace(
            tmp_path / "home/.aws/config"
        )

    def admits(request):
        if not has_expired and request.is_read:
            has_expired.append(True)
            give("second")
        if has_expired and key_of(request) == "first":
            return s3_error(*((503, "SlowDown") if origin == "announced" else (400, "ExpiredToken")))

    has_expired = []
    give("first", **expiry)
    server.admits = admits
    assert keys_used(feedline, server) == {"first", "second"}


@pytest.fixture
def google(offline, set_variables, tmp_path):
    """It admits only the newest token that its `issuer` has given."""

    def issue(request):
        server.forms.append(dict(parse_qsl(request.body.decode())))
        server.token = f"token-{len(server.forms)}"
        return 200, {}, json.dumps({"access_token": server.token, "expires_in": 3599}).encode()

    with Buckets(dict(FILES), page=9) as server, Server(issue) as server.issuer:
        server.forms, server.token = [], "given"
        server.admits = lambda request: (
            None
            if request.headers.get("authorization") == f"Bearer {server.token}"
            else s3_error(401, "AuthenticationRequired")
        )
        server.openssl = shutil.which("openssl")
        set_variables(
            STORAGE_EMULATOR_HOST=server.endpoint.removeprefix("http://"), PATH=tmp_path / "programs"
        )
        yield server


GOOGLE_JOB = {"source": {"image_folder": "gs://set"}}


def test_google_serves_the_rows_on_disk(feedline, google, tree, set_variables):
    google.files |= files_of(tree, "all/")
    assert "gcloud auth application-default login" in feedline.failure(GOOGLE_JOB)
    set_variables(GOOGLE_OAUTH_ACCESS_TOKEN="wrong-token")
    message = feedline.failure(GOOGLE_JOB)
    assert (
        "the token from GOOGLE_OAUTH_ACCESS_TOKEN has expired or is wrong" in message
        and "wrong-token" not in message
    )
    set_variables(GOOGLE_OAUTH_ACCESS_TOKEN="given")
    google.fault = one_in(10, ["503", "reset", "short"])
    for kind in some_of(SOURCES, 7):
        assert outcome(feedline, SOURCES[kind]("gs://set/all")) == outcome(feedline, SOURCES[kind](tree))
    assert all(request.headers["accept-encoding"] == "gzip" for request in google.requests if request.is_read)


def test_a_service_account_signs_for_its_token(feedline, google, tmp_path):
    def openssl(*arguments, given=b""):
        return subprocess.run(
            [google.openssl, *arguments], input=given, cwd=tmp_path, capture_output=True, check=True
        ).stdout

    openssl("genrsa", "-out", "key.pem", "1024")
    account = {"type": "service_account", "client_email": "a@b.test", "token_uri": google.issuer.endpoint}
    (tmp_path / "key.json").write_text(
        json.dumps({**account, "private_key": (tmp_path / "key.pem").read_text()}, indent=2)
    )
    feedline.run(GOOGLE_JOB, env={"GOOGLE_APPLICATION_CREDENTIALS": "key.json"})
    (form,) = google.forms
    signed, _, signature = form["assertion"].rpartition(".")
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    assert base64.urlsafe_b64decode(signature + "==") == openssl(
        "dgst", "-sha256", "-sign", "key.pem", given=signed.encode()
    )
    claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
    assert (claims["iss"], claims["aud"], claims["exp"] - claims["iat"]) == (
        "a@b.test",
        google.issuer.endpoint,
        3600,
    )


def test_a_users_token_is_renewed_when_it_is_refused(feedline, google, tmp_path):
    login = {"client_id": "i", "client_secret": "s&=", "refresh_token": "1//r+"}
    file = json.dumps({"type": "authorized_user", "token_uri": google.issuer.endpoint, **login})
    put_files(tmp_path / "home/.config/gcloud", {"application_default_credentials.json": file.encode()})
    google.fault = lambda request: (
        setattr(google, "token", "revoked") if request.is_read and google.token == "token-1" else None
    )
    assert feedline.run(GOOGLE_JOB)[0]["samples"] == len(FILES)
    assert len(google.forms) >= 2 and google.forms[1] == {"grant_type": "refresh_token", **login}


def test_gcloud_and_hmac_keys_serve_too(feedline, google, tmp_path):
    program(tmp_path, "gcloud", "echo given")
    feedline.run(GOOGLE_JOB)
    google.admits = lambda request: None if key_of(request) == "GOOG1" else s3_error(403, "AccessDenied")
    feedline.run(GOOGLE_JOB, env={"GS_ACCESS_KEY_ID": "GOOG1", "GS_SECRET_ACCESS_KEY": "s"})
