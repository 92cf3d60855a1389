"""http:// and https://."""

import base64

import numpy as np
import pytest
from support.certificates import self_signed
from support.every_source import SOURCES, outcome, some_of
from support.installing import output_of
from support.looking import report
from support.mock_stores import Site, etag, files_of, ranged
from support.programs import BIN, in_own_namespaces
from support.proxy import Server, one_in
from support.tfrecords import write_examples

NAMED = {kind: SOURCES[kind] for kind in ("file_list", "mnist", "cifar", "npy", "mindrecord")} | {
    "parquet": lambda at: {"parquet": f"{at}/tables/a.parquet"},
    "tfrecord": lambda at: {"tfrecord": f"{at}/records/{{part-0,more/part-1.gz}}"},
    "webdataset": lambda at: {"webdataset": f"{at}/archives/{{{{0..1}}.tar,2.tgz}}"},
}


@pytest.fixture
def site(offline, tree):
    with Site(files_of(tree)) as server:
        yield server


def small(url):
    return {"source": {"npy": {"y": url}}}


def test_named_files_give_the_rows_on_disk_while_requests_fail(feedline, site, tree):
    site.fault = one_in(10, ["429", "503", "reset", "short", "whole"])
    for kind, source in some_of(NAMED.items(), 3, 1):
        assert outcome(feedline, source(site.endpoint)) == outcome(feedline, source(tree)), kind
    for path in some_of(
        ("archives/{0..1}.tar", "tables/a.parquet", "photos/list.csv", "small.npy", "mind/x0"), 4
    ):
        assert report(feedline, "inspect", f"{site.endpoint}/{path}", "--head", 0) == report(
            feedline, "inspect", f"{tree}/{path}", "--head", 0
        )


def test_what_needs_a_listing_says_so(feedline, site):
    for source in (SOURCES["image_folder"](site.endpoint), SOURCES["parquet"](site.endpoint)):
        assert "a web server cannot be listed" in feedline.failure({"source": source})
    assert "no such file (404)" in feedline.failure(
        {"source": {"webdataset": f"{site.endpoint}/archives/{{0..2}}.tar"}}
    )


def test_names_in_a_list_are_escaped_and_urls_are_not(feedline, site):
    names = ["a b+c", "50%25", "é?#"]
    site.files |= {f"odd/{name}": name.encode() for name in names}
    values = [*names, f"{site.endpoint}/odd/a%20b+c?sig=1", f"{site.endpoint}/odd/a b+c#part"]
    source = {
        "file_list": {"root": f"{site.endpoint}/odd", "columns": {"x": {"type": "file", "values": values}}}
    }
    assert [row.tobytes().decode() for row in feedline.items({"source": source})["x"]] == [
        *names,
        *["a b+c"] * 2,
    ]


def test_a_query_that_chooses_the_data_is_kept_apart_and_hidden(feedline, offline, tmp_path):
    def answer(request):
        content = (tmp_path / request.query["id"]).read_bytes() if request.path == "/get" else None
        return ranged(request, content, {"etag": '"same"'}) if content else (404, {}, b"")

    for n in (1, 2):
        write_examples(tmp_path / str(n), [{"x": n}])
    with Server(answer) as server:
        job = {"source": {"tfrecord": [f"{server.endpoint}/get?id={n}&key=hidden" for n in (1, 2)]}}
        assert sorted(np.ravel(feedline.items(job)["x"])) == [1, 2]
        explained = feedline.call("feedline", "explain", feedline.job_file(job), "--json")
    assert explained.returncode == 0 and "hidden" not in explained.stdout


def test_tokens_do_not_change_the_order_of_files(feedline, site, tree):
    expected = outcome(feedline, {"webdataset": f"{tree}/archives/{{0..1}}.tar"})
    for tokens in ("ab", "ba"):
        urls = [f"{site.endpoint}/archives/{n}.tar?token={token}" for n, token in enumerate(tokens)]
        assert outcome(feedline, {"webdataset": urls}) == expected


def test_a_password_goes_only_to_its_own_server(feedline, site, tree):
    def answer(request):
        if request.headers.get("authorization") != f"Basic {base64.b64encode(b'me:hid@den').decode()}":
            return 401, {}, b""
        return 302, {"location": f"{site.endpoint}{request.target}?Signature=hidden"}, b""

    with Server(answer) as front:
        url = front.endpoint.replace("//", "//me:hid%40den@")
        assert outcome(feedline, NAMED["npy"](url)) == outcome(feedline, NAMED["npy"](tree))
        message = feedline.failure(small(f"{url.replace('me:', 'you:')}/small.npy"))
    assert "access is denied (401)" in message and "hid" not in message
    assert site.requests and not any("authorization" in request.headers for request in site.requests)


def test_a_redirect_leads_only_to_the_web_and_not_for_ever(feedline, site, tree):
    for location, cause in [
        (f"file://{tree}/small.npy", "no plain web address"),
        ("/again", "more than 10 times"),
    ]:
        site.fault = lambda request, location=location: (302, {"location": location}, b"")
        assert cause in feedline.failure(small(f"{site.endpoint}/small.npy"))


def test_certificates_are_checked(feedline, site, tree, tmp_path):
    (context, trusted), (misnamed, other) = self_signed(tmp_path), self_signed(tmp_path, "DNS:other.test")
    with Site(site.files, context) as good, Site(site.files, misnamed) as bad:
        job = small(f"{good.endpoint}/small.npy")
        assert "is not trusted" in feedline.failure(job)
        assert (
            "is not trusted"
            in feedline.attempt(small(f"{bad.endpoint}/small.npy"), env={"SSL_CERT_FILE": other}).stderr
        )
        assert not good.requests and not bad.requests
        for variable in ("SSL_CERT_FILE", "AWS_CA_BUNDLE"):
            assert feedline.digests(job, env={variable: trusted}) == feedline.digests(
                small(f"{tree}/small.npy")
            )
        good.fault = lambda request: (302, {"location": f"{site.endpoint}/small.npy"}, b"")
        assert "from https to http" in feedline.attempt(job, env={"SSL_CERT_FILE": trusted}).stderr


def test_the_systems_authorities_are_found_wherever_it_keeps_them(feedline, site, tmp_path):
    """A wheel's libcurl knows only Debian's place."""
    context, trusted = self_signed(tmp_path)
    steps = [["mount", "-t", "tmpfs", "none", "/etc/ssl"], ["cp", trusted, "/etc/ssl/cert.pem"]]
    with Site(site.files, context) as server:
        job = feedline.job_file(small(f"{server.endpoint}/small.npy"))
        assert "60 samples" in output_of(
            *in_own_namespaces("-m", steps, BIN / "feedline", "run", job), env=feedline.env
        )


def test_a_server_without_ranges_or_head_still_serves_with_a_warning(feedline, site, tree):
    site.fault = lambda request: "405" if request.method == "HEAD" else "whole"
    jobs = [
        {"source": {"npy": {"x": f"{at}/large.npy"}}, "stages": [{"skip": 55}]}
        for at in (site.endpoint, tree)
    ]
    assert "ignores ranges" in feedline.attempt(jobs[0]).stderr
    assert feedline.digests(jobs[0]) == feedline.digests(jobs[1])


def test_a_server_that_gives_short_ranges_is_asked_for_the_rest(feedline, site, tree):
    def shorten(request):
        if first := request.headers.get("range", "").removeprefix("bytes=").partition("-")[0]:
            last = min(int(request.headers["range"].partition("-")[2]), int(first) + 300_000)
            request.headers["range"] = f"bytes={first}-{last}"

    site.fault = shorten
    assert outcome(feedline, NAMED["parquet"](site.endpoint)) == outcome(feedline, NAMED["parquet"](tree))


@pytest.mark.parametrize("header", ["etag", "last-modified", "x-nothing"])
def test_a_replaced_file_is_not_served_from_the_cache(feedline, site, running_server, tmp_path, header):
    site.headers_of = lambda content: {header: etag(content)}
    job = {"source": {"tfrecord": f"{site.endpoint}/x.tfrecord"}, "stages": ["cache"]}
    for value in (1, 2):
        write_examples(tmp_path / "x", [{"x": value}])
        site.files["x.tfrecord"] = (tmp_path / "x").read_bytes()
        assert np.ravel(feedline.items(job)["x"]).tolist() == [value]
