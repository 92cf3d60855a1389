"""Tokens and lines in a bucket."""

import numpy as np
from support.bucket_outputs import assert_succeeded, at_once, below, objects, on_disk
from support.tokens import as_lines, documents, random_lengths, write_jsonl


def test_tokens_are_written_to_a_bucket_and_packed_from_there(feedline, bucket, tmp_path):
    source, url = as_lines(tmp_path / "a.jsonl", documents(random_lengths(300, 200))), f"s3://{bucket.name}"
    job = {"source": source, "shard": "auto", "output": {"tokens": {"path": "out/train", "shards": 3}}}
    expected = {name: content for name, content in on_disk(feedline, job).items() if name[0] != "."}
    assert_succeeded(at_once(feedline, below(url, job), ranks=[0, 1]))
    assert objects(bucket, hidden=False) == expected and len(expected) == 6
    packing = {"shuffle": {"by": "rows"}, "stages": [{"pack": 64}]}
    remote = {"source": {"tokens": f"{url}/out/train"}, **packing}
    assert feedline.digests(remote, "--epochs", 2) == feedline.digests(
        {"source": source, **packing}, "--epochs", 2
    )


def test_zstandard_files_are_fetched_once_under_a_shuffle_and_resumed(feedline, bucket, proxy, tmp_path):
    (tmp_path / "lines").mkdir()
    for number in range(2):
        text = np.random.default_rng(number).bytes(2 << 20).hex()
        rows = [{"text": text[at : at + 4096]} for at in range(0, len(text), 4096)]
        write_jsonl(tmp_path / f"lines/{number}.jsonl.zst", rows)
    stored = sum(file.stat().st_size for file in (tmp_path / "lines").iterdir())
    local, remote = (
        {"source": {"jsonl": f"{at}/*.zst"}, "shuffle": True, "stages": [{"batch": 64}]}
        for at in ("lines", bucket.upload(tmp_path / "lines"))
    )
    for _ in "counting", "counted":
        proxy.requests.clear()
        assert feedline.digests(remote) == feedline.digests(local)
        assert sum(request.sent for request in proxy.requests) < 1.5 * stored
    feedline.run(local, "--stop-after", 20, "--save-state", "state")
    assert feedline.digests(remote, "--resume", "state") == feedline.digests(local, "--resume", "state")
