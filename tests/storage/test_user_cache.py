"""Stored indexes do not pile up."""

import gzip
import os
import random

import pytest
from support.tfrecords import frame

CONTENT = gzip.compress(frame(random.Random(0).randbytes(20_000).hex().encode()) * 150, 1)


@pytest.fixture
def store(feedline, tmp_path):
    """Indexes a new file, and gives the stored files that this adds."""
    top = tmp_path / "a [cache]*"
    feedline.env["XDG_CACHE_HOME"] = str(top)

    def index(name, env=None):
        before = set(top.glob("feedline/*/*"))
        (tmp_path / name).write_bytes(CONTENT)
        feedline.run({"source": {"tfrecord": {"files": name, "raw": True}}, "shuffle": True}, env=env)
        added = set(top.glob("feedline/*/*")) - before
        assert {path.suffix for path in added} == {".index", ".points", ".owner"}
        return added

    return index


def left(paths):
    return {path for path in paths if path.exists()}


def test_the_indexes_of_files_that_are_gone_are_removed(store, tmp_path):
    gone, kept, elsewhere = store("gone"), store("kept"), store("elsewhere")
    (owner,) = (path for path in elsewhere if path.suffix == ".owner")
    owner.write_text("other-" + owner.read_text())
    foreign = owner.with_name("notes.txt")
    foreign.write_text("mine")
    for name in ("gone", "elsewhere"):
        (tmp_path / name).unlink()
    store("new")
    assert left({*gone, *kept, *elsewhere, foreign}) == {*kept, *elsewhere, foreign}


def test_the_longest_unused_go_beyond_the_limit(store):
    entries = [store(f"file{number}") for number in range(6)]
    for age, entry in zip([1, 6, 2, 5, 3, 4], entries, strict=True):
        for path in entry:
            os.utime(path, (1e9 - age, 1e8))
    size = sum(path.stat().st_blocks * 512 for path in entries[0])
    fitting = (1 << 20) // size
    assert 0 < fitting < len(entries)
    store("new", env={"FEEDLINE_INDEX_LIMIT": "1"})
    assert left(set().union(*entries)) == set().union(*(entries[i] for i in [0, 2, 4, 5, 3, 1][:fitting]))
