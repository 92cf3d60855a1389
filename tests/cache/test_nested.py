"""Nested columns and text in the cache."""

import json

import pytest
from support.nested import ROWS, delivered, nested_source
from support.tables import table

LONG = 10_000


def test_nested_columns_come_from_the_cache_as_they_went_in(server, tmp_path):
    server.start()
    job = {"source": nested_source(tmp_path), "stages": ["cache", {"batch": 2}]}
    assert delivered(server.feedline, job, "--epochs", 2, is_batch=True) == ROWS * 2
    assert server.run(job).memory_hits == [len(ROWS)]


def test_nested_columns_come_from_spill_files_too(server, tmp_path):
    server.start("--spilldir", server.spill)
    rows = [{**row, "words": [bytes([number]) * 100_000, b"\0"]} for number, row in enumerate(ROWS * 5)]
    cache = {"session_id": server.new_session(), "size": 1, "spilling": True}
    job = {"source": nested_source(tmp_path, rows), "stages": [{"cache": cache}, {"batch": 4}]}
    assert delivered(server.feedline, job, "--epochs", 2, is_batch=True) == rows * 2
    warm = server.run(job)
    assert warm.memory_hits[0] > 0 < warm.disk_hits[0] and warm.misses == [0]


def captions(feedline):
    """A list pads each to the longest of all."""
    texts = ["x" * LONG, *(f"caption {number}".ljust(99, ".") for number in range(999))]
    (feedline.folder / "list.csv").write_text("caption\n" + "\n".join(texts))
    return {"file_list": {"path": "list.csv", "columns": {"caption": {"type": "string"}}}}, texts


def words(feedline):
    """A record pads each to its own longest."""
    texts = ["x" * LONG, *["w"] * 99]
    source = table(feedline, [{"words": texts}] * 10)
    source["tfrecord"]["schema"] = json.dumps({"columns": {"words": {"type": "string", "rank": 1}}})
    return source, texts * 10


@pytest.mark.parametrize("make", [captions, words])
def test_text_is_stored_without_its_padding_and_gets_it_back(server, make):
    source, texts = make(server.feedline)
    plain = {"source": source, "stages": [{"batch": 8}]}
    job = {**plain, "stages": ["cache", *plain["stages"]]}
    options = ("--spilldir", server.spill, "--persist")
    server.start(*options)
    cold = server.run(job, epochs=2)
    assert server.cache()["memory_bytes"] < 1.2 * len("".join(texts)) + 20_000
    server.admin("--stop")
    server.start(*options)
    restarted = server.run(job)
    assert cold.misses[1] == restarted.misses[0] == 0
    assert set(cold.digests + restarted.digests) == set(server.feedline.digests(plain))
