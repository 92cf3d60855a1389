"""hf://, against a mock."""

import pytest
from support.every_source import SOURCES, outcome, some_of
from support.looking import put_files, report
from support.mock_stores import Hub, files_of
from support.proxy import one_in

URL = "hf://datasets/me/set"


@pytest.fixture
def hub(offline, tree, set_variables):
    with Hub(files_of(tree), token="hf_hidden") as server:
        set_variables(HF_ENDPOINT=server.endpoint, HF_TOKEN=server.token)
        yield server


def test_every_source_gives_the_rows_on_disk_and_the_token_stays_with_the_hub(feedline, hub, tree):
    hub.fault = hub.cdn.fault = one_in(10, ["429", "503", "reset", "short", "whole"])
    for kind, source in some_of(SOURCES.items(), 4):
        assert outcome(feedline, source(URL)) == outcome(feedline, source(tree)), kind
    assert report(feedline, "inspect", f"{URL}/tables", "--head", 0) == report(
        feedline, "inspect", f"{tree}/tables", "--head", 0
    )
    assert hub.cdn.requests and not any("authorization" in request.headers for request in hub.cdn.requests)


def test_a_file_is_resolved_once_and_again_when_its_signature_expires(feedline, hub, tree):
    def resolves():
        """A request that is raced counts once."""
        return len(
            {
                each.headers["range"]
                for each in hub.requests
                if each.method == "GET" and each.path.endswith(".parquet")
            }
        )

    expected = outcome(feedline, SOURCES["parquet"](tree))
    assert outcome(feedline, SOURCES["parquet"](URL)) == expected
    first = resolves()
    assert first <= 2 < len(hub.cdn.requests)
    hub.cdn.requests.clear()
    hub.cdn.fault = lambda request: (
        setattr(hub, "signature", "second") if len(hub.cdn.requests) == first + 1 else None
    )
    assert outcome(feedline, SOURCES["parquet"](URL)) == expected
    assert 403 in [request.status for request in hub.cdn.requests]


def test_a_run_stays_with_its_commit_and_the_next_sees_the_new_one(feedline, hub, tree):
    files = files_of(tree)
    newer = {name: content[::-1] if name.endswith(".jpg") else content for name, content in files.items()}
    hub.fault = lambda request: (
        hub.push(newer) if "resolve-cache" in request.path and len(hub.commits) == 1 else None
    )
    source = {"file_list": {"path": f"{URL}/photos/list.csv"}}
    hub.LARGE = 10**9
    hub.commits.clear()
    hub.push(files)
    expected = outcome(feedline, SOURCES["file_list"](tree))
    assert outcome(feedline, source) == expected and len(hub.commits) == 2
    assert outcome(feedline, source)[2] != expected[2]


def test_revisions_are_written_as_the_hubs_own_tools_take_them(feedline, hub, tree):
    hub.push(files_of(tree / "tables", "tables/"), "refs/convert/parquet")
    hub.push(files_of(tree / "tables", "tables/"), "a/b")
    hub.push({"README.md": b""})
    expected = outcome(feedline, SOURCES["parquet"](tree))
    for revision in (
        "refs/convert/parquet",
        "refs%2Fconvert%2Fparquet",
        "~parquet",
        "a%2Fb",
        hub.branches["a/b"],
    ):
        assert outcome(feedline, SOURCES["parquet"](f"{URL}@{revision}")) == expected


def test_a_repositorys_root_is_a_folder(feedline, hub, tree):
    hub.push(files_of(tree / "photos"))
    assert outcome(feedline, {"image_folder": URL}) == outcome(feedline, SOURCES["image_folder"](tree))


def test_a_wrong_name_or_token_is_named(feedline, hub, tmp_path):
    for url, token, cause in [
        (URL, "", "no public repository 'me/set' among the datasets; check the name, or set HF_TOKEN"),
        (URL, "hf_hidden2", "the token from HF_TOKEN is wrong"),
        (f"{URL}2", hub.token, "there is no repository 'me/set2'"),
        (f"{URL}@v9", hub.token, "'me/set' has no revision 'v9'"),
        ("hf://me/set", hub.token, "among the models"),
    ]:
        result = feedline.attempt({"source": SOURCES["parquet"](url)}, env={"HF_TOKEN": token})
        assert result.returncode == 1 and cause in result.stderr and "hf_hidden" not in result.stderr
    put_files(tmp_path / "user-cache/huggingface", {"token": b"hf_hidden\r\n"})
    feedline.run({"source": SOURCES["parquet"](URL)}, env={"HF_TOKEN": ""})
    hub.fault = lambda request: (403, {"x-error-code": "GatedRepo"}, b"")
    assert "is gated; accept its terms" in feedline.failure({"source": SOURCES["parquet"](URL)})
