"""s3://, against a real MinIO."""

from pathlib import Path

from support.buckets import REGION, SECRET
from support.every_source import ROWS, SOURCES, outcome, some_of
from support.looking import encoded, report, tinted
from support.proxy import one_in


def test_every_source_gives_the_rows_on_disk_while_one_request_in_ten_fails(feedline, bucket, proxy, tree):
    url = bucket.upload(tree)
    proxy.fault = one_in(10)
    for kind, source in SOURCES.items():
        expected = outcome(feedline, source(tree))
        assert expected[:2] == (ROWS, 0)
        assert outcome(feedline, source(url)) == expected, kind
    assert len({request.fault for request in proxy.requests}) > 5


def keys_read(feedline, source):
    return [row.tobytes().decode() for row in feedline.items({"source": source})["image"]]


def test_keys_of_any_script_and_sign_are_listed_and_read(feedline, bucket):
    names = [
        "a b",
        "a+b",
        "100%",
        "%41",
        "x=1&y",
        "q?#",
        "é",
        "画像",
        "it's (1)",
        "a\\b",
        '<&">',
        "~*[",
        "😀",
    ]
    keys = sorted(
        (f"odd + set/{name}/{name}.jpg" for name in names), key=lambda key: key.split("/")[1].encode()
    )
    for key in keys:
        bucket.put(key, key.encode())
    bucket.put("odd + set/é/", b"")  # As a console's "create folder" leaves.
    assert keys_read(feedline, {"image_folder": f"{bucket.url}/odd + set"}) == keys


def test_a_listing_of_many_pages_loses_and_repeats_no_key(feedline, bucket, proxy, set_variables):
    keys = sorted(
        [f"{n:03}.jpg" for n in range(0, 999, 9)] + ["1.jpg", "10/x.jpg", "2/x.jpg", "2é.jpg", "z.jpg"]
    )
    for key in keys:
        bucket.put(f"set/cat/{key}", key.encode())
    bucket.publish()
    set_variables(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)

    def shorten_pages(request):
        request.target = request.target.replace("max-keys=1000", "max-keys=4")

    proxy.fault = shorten_pages
    assert keys_read(feedline, {"image_folder": f"{bucket.url}/set"}) == keys
    assert sum("start-after" in request.query for request in proxy.requests) > 3
    assert [request for request in proxy.requests if "authorization" in request.headers] == []
    assert [
        request for request in proxy.requests if request.method == "HEAD" and ".jpg" in request.path
    ] == []


def test_a_wrong_key_region_or_bucket_is_named_at_once(feedline, bucket, proxy):
    url = bucket.put("set/cat/a.jpg", b"a").removesuffix("/cat/a.jpg")
    none = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "")
    for path, variables, expected in [
        (url, {"AWS_ACCESS_KEY_ID": "other"}, "does not know the access key (403 InvalidAccessKeyId)"),
        (url, {"AWS_SECRET_ACCESS_KEY": "other-secret"}, "the secret key is wrong"),
        (url, {"AWS_SESSION_TOKEN": "other-secret"}, "the session token is wrong"),
        (url, {"AWS_SESSION_TOKEN": "other-secret\r\nX-Evil: 1"}, "a character that cannot be sent"),
        (url, {"AWS_SECRET_ACCESS_KEY": ""}, "the secret key is missing"),
        (url, none, "no credentials were found"),
        (
            url,
            {"AWS_REGION": "us-west-2"},
            f"is in the region {REGION}, and not us-west-2; set AWS_REGION={REGION}",
        ),
        (url, {"AWS_PROFILE": "other"}, "have no profile 'other'"),
        (url, {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "AWS_ENDPOINT_URL must be an address"),
        ("s3://other/set", {}, "there is no bucket 'other'"),
        ("s3://me:other-secret@other/set", {}, "there is no bucket 'other'"),
        (f"{bucket.url}/other", {}, "no such object"),
    ]:
        for source in some_of(
            ({"image_folder": path}, {"tfrecord": f"{path}/a"}, {"parquet": f"{path}/*.parquet"}),
            3,
            len(expected),
        ):
            proxy.requests.clear()
            result = feedline.attempt({"source": source, "on_error": "skip"}, env=variables)
            said = result.stderr.replace("no file matches", "no such object")
            assert result.returncode == 1 and expected in said, said
            assert "other-secret" not in said and SECRET not in said
            assert len(proxy.requests) < 25


def test_a_bucket_is_followed_to_its_region_if_none_was_set(feedline, bucket, set_variables):
    bucket.put("cat/a.jpg", b"a")
    set_variables(AWS_REGION=None)
    assert keys_read(feedline, {"image_folder": bucket.url}) == ["a"]


def test_named_files_need_no_right_to_list(feedline, bucket, tree, set_variables):
    bucket.upload(tree / "archives")
    bucket.publish(listable=False)
    set_variables(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
    expected = outcome(feedline, {"webdataset": f"{tree}/archives/{{0..1}}.tar"})
    for start in (bucket.url, f"{bucket.server.endpoint}/{bucket.name}"):
        assert outcome(feedline, {"webdataset": f"{start}/archives/{{0..1}}.tar"}) == expected
    assert "access is denied" in feedline.failure({"source": {"webdataset": f"{bucket.url}/archives/*.tar"}})


def test_signed_urls_are_read_and_never_shown(feedline, bucket, tree, running_server):
    bucket.upload(tree / "archives")
    urls = [bucket.presigned(f"archives/{n}.tar") for n in range(2)]
    assert outcome(feedline, {"webdataset": urls}) == outcome(
        feedline, {"webdataset": f"{tree}/archives/{{0..1}}.tar"}
    )
    job = feedline.job_file({"source": {"webdataset": "::".join(urls)}, "stages": ["cache", {"batch": 2}]})
    results = [
        feedline.call("feedline", *arguments)
        for arguments in [
            (
                "run",
                job,
                "--profile",
                "--json",
                "--trace",
                "trace",
                "--stop-after",
                9,
                "--save-state",
                "state",
            ),
            ("explain", job),
            ("explain", job, "--json"),
            ("inspect", urls[0]),
            ("inspect", *urls, "--json"),
            ("verify", urls[0]),
            ("init", urls[0]),
        ]
    ]
    assert [result.stderr for result in results if result.returncode] == []
    results.append(feedline.call("cache_admin", "--list_sessions"))
    wrong = urls[0][:-4] + "0000"
    for source in (
        {"webdataset": wrong},
        {"webdataset": f"pipe:curl {urls[0]}"},
        {"parquet": urls[0]},
        urls[0],
    ):
        results.append(feedline.attempt({"source": source}))
        assert results[-1].returncode != 0
    assert "its signature is wrong or has expired" in results[-4].stderr
    left = [
        *Path(feedline.env["FEEDLINE_RUNTIME_DIR"]).rglob("*.log"),
        *feedline.folder.glob("user-cache/**/*"),
    ]
    left += [feedline.folder / "state", feedline.folder / "trace"]
    shown = [result.stdout + result.stderr for result in results]
    shown += [file.read_text(errors="replace") for file in left if file.is_file()]
    assert [text for text in shown if "X-Amz" in text] == []

    again = [bucket.presigned(f"archives/{n}.tar", seconds=600) for n in range(2)]
    (epoch,) = feedline.run(
        {"source": {"webdataset": "::".join(again)}, "stages": ["cache", {"batch": 2}]}, "--resume", "state"
    )
    assert epoch["samples"] == 40 - 18


def test_the_commands_take_urls(feedline, bucket, tree):
    url = bucket.upload(tree)
    for path in some_of(
        (
            "photos",
            "photos/list.csv",
            "digits",
            "small.npy",
            "records/**",
            "archives",
            "mind",
            "tables",
        ),
        3,
    ):
        expected = report(feedline, "inspect", f"{tree}/{path}", "--head", 0)
        assert report(feedline, "inspect", f"{url}/{path}", "--head", 0) == expected, path

    for n in range(6):
        bucket.put(f"pictures/{n % 2}/{n}.jpg", encoded(tinted(n)))
    job, grid, state = (f"{bucket.url}/{name}" for name in ("job.yaml", "grid.png", "state"))
    report(feedline, "verify", f"{bucket.url}/pictures")
    assert feedline.call("feedline", "init", f"{bucket.url}/pictures", "-o", job).returncode == 0
    assert "add --force" in feedline.call("feedline", "init", f"{bucket.url}/pictures", "-o", job).stderr
    assert feedline.call("feedline", "preview", job, "-o", grid).returncode == 0
    assert bucket.get("grid.png").startswith(b"\x89PNG")
    bucket.put("job.yaml", f"source: {{image_folder: '{bucket.url}/pictures'}}".encode())
    first = report(feedline, "run", job, "--stop-after", 4, "--save-state", state)
    rest = report(feedline, "run", job, "--resume", state)
    assert [each["epochs"][0]["samples"] for each in (first, rest)] == [4, 2]
    assert "only to a local folder" in feedline.failure(
        {"source": SOURCES["npy"](url), "stages": [{"dump": url}]}, status=2
    )
