"""Energon's splits and exclusions, as its manual describes split.yaml."""

import pytest
from support.images import encode, noise
from support.looking import put_files, report
from support.tars import write_samples

FILE = "set/.nv-meta/split.yaml"
SPLITS = """\
exclude:
- shards/shard_{002..003}.tar
- shards/shard_001.tar/0000{4,5}
- shards/shard_004.tar/00012
split_parts:
  test: []
  train:
  - shards/shard_{000..003}.tar
  val:
  - shards/shard_004.tar
"""


@pytest.fixture(autouse=True)
def dataset(tmp_path):
    """The excluded shard 3 has been removed."""
    image = encode(noise(8, 8, 3), "PNG")
    for shard in (0, 1, 2, 4):
        samples = [{"png": image, "cls": 3 * shard + n} for n in range(3)]
        write_samples(tmp_path / f"set/shards/shard_00{shard}.tar", samples, 3 * shard)
    put_files(tmp_path, {FILE: SPLITS.encode()})


def job(**options):
    return {"source": {"webdataset": {"files": FILE, **options}}, "on_error": "skip"}


def labels(feedline, job):
    return [int(each) for each in feedline.items(job)["cls"]]


def test_a_split_has_its_archives_without_what_is_excluded(feedline, tmp_path):
    assert labels(feedline, job()) == [0, 1, 2, 3]
    assert labels(feedline, job(split="val")) == [13, 14]
    message = feedline.failure({**job(), "on_error": "raise"})
    assert "excludes 2 of the samples" in message and "names the sample '00004'" in message
    (tmp_path / FILE).write_bytes(b"\xef\xbb\xbf" + SPLITS.replace("\n", "\r\n").encode())
    assert labels(feedline, job()) == [0, 1, 2, 3]


def test_mistakes_are_named(feedline, tmp_path):
    assert "one of: train, val" in feedline.failure(job(split="test"), status=2)
    assert "is for an Energon dataset" in feedline.failure(job(files="set/shards/*", split="val"), status=2)
    for text, cause in [
        ("shard_counts: {}", "no `split_parts`"),
        ("split_parts: {train: [a.tar]}", "no file matches 'set/a.tar'"),
        ("split_parts: {train: [a.tar]}\nexclude: a.tar", "must be a list"),
        ("split_parts: [", "cannot read"),
    ]:
        (tmp_path / FILE).write_text(text)
        assert cause in feedline.failure(job())


def test_the_commands_never_mix_the_splits_for_training(feedline, tmp_path):
    (tmp_path / FILE).write_text(SPLITS.replace("- shards/shard_001.tar/0000{4,5}\n", ""))
    assert [report(feedline, "inspect", path)["rows"] for path in ("set", FILE)] == [12, 6]
    written = feedline.call("feedline", "init", "set").stdout
    assert FILE in written and 'such as "val"' in written
    assert feedline.run(written.replace("drop_remainder: true", "drop_remainder: false"))[0]["samples"] == 6
    result = feedline.call("feedline", "convert", "set", "out/a")
    assert result.returncode == 2 and FILE in result.stderr
    assert report(feedline, "convert", FILE, "out/a")["epochs"][0]["samples"] == 6
