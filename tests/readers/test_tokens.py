"""The source and the output `tokens`. tests/engines/test_language_models.py has Megatron's own reader."""

import json
import struct

import numpy as np
import pytest
from support.tokens import documents, index_bytes, random_lengths, write_megatron


def lists(feedline, source, *arguments, column="tokens", **job):
    return [row.tolist() for row in feedline.items({"source": {"tokens": source}, **job}, *arguments)[column]]


def joined(feedline, source, **job):
    """All rows end to end, and where each starts."""
    stages = [{"batch": {"batch_size": 10**6, "ragged": ["tokens"]}}]
    items = feedline.items({"source": {"tokens": source}, "stages": stages, **job})
    return items["tokens"][0], items["tokens_offsets"][0]


def test_documents_are_those_of_the_index_however_the_files_are_named(feedline, tmp_path):
    sequences = documents([3, 1, 0, 4, 2, 5], dtype=np.uint16)
    write_megatron(tmp_path / "corpus", sequences, starts=[0, 2, 2, 3, 6])
    (tmp_path / "corpus.json").write_text("{}")
    expected = [[1, 2, 3, 4], [], [], list(range(5, 16))]
    for files in "corpus", "corpus.bin", "corpus.idx", "corpus*", ["corpus.bin", "corpus.idx"]:
        assert lists(feedline, {"files": files}) == expected


def test_documents_are_found_across_the_pages_of_an_index_and_across_files(feedline, tmp_path):
    sequences = documents(random_lengths(60000, 5))
    starts = [0, *np.sort(np.random.default_rng(1).integers(0, 50000, 34000)), 50000]
    write_megatron(tmp_path / "a", sequences[:50000], starts)
    write_megatron(tmp_path / "b", sequences[50000:])
    tokens, offsets = joined(feedline, {"files": "?.bin"})
    ends = np.cumsum([0, *map(len, sequences)])
    assert np.array_equal(tokens, np.concatenate(sequences))
    assert np.array_equal(offsets, ends[[*starts, *range(50001, 60001)]])


@pytest.mark.parametrize("dtype", ["uint16", "int32", "int64"])
def test_windows_are_numpys_across_files_of_every_kind(feedline, tmp_path, dtype):
    tokens = np.random.default_rng(0).integers(0, 60000, 1000).astype(dtype)
    tokens[100] = 0x8B1F  # As a GZIP file starts.
    write_megatron(tmp_path / "0", np.split(tokens[:100], [7, 50]))
    tokens[100:103].tofile(tmp_path / "1.bin")
    (tmp_path / "2.bin").touch()
    np.save(tmp_path / "3.npy", tokens[103:503].reshape(20, 20))
    tokens[503:].tofile(tmp_path / "4.npy")
    source = {"files": "[0-4].*", "dtype": dtype, "length": 50}
    assert lists(feedline, source) == tokens.reshape(20, 50).tolist()
    items = feedline.items(
        {"source": {"tokens": {**source, "with_targets": True}}, "stages": [{"batch": 99}]}
    )
    assert items["tokens"][0].dtype == items["targets"][0].dtype == dtype
    assert np.array_equal(items["tokens"][0], tokens[:950].reshape(19, 50))
    assert np.array_equal(items["targets"][0], tokens[1:951].reshape(19, 50))


def test_files_without_an_index_have_one_document_or_one_for_each_row(feedline, tmp_path):
    np.save(tmp_path / "0.npy", np.array([[1, 2], [3, 4]], np.uint16))
    np.save(tmp_path / "1.npy", np.array([5, 6, 7], np.uint16))
    header = struct.pack("<3i", 20240520, 1, 2).ljust(1024, b"\0")
    (tmp_path / "2.bin").write_bytes(header + struct.pack("<2H", 8, 9))
    assert lists(feedline, {"files": "[0-2].*"}) == [[1, 2], [3, 4], [5, 6, 7], [8, 9]]


def test_a_sparse_file_of_100_billion_tokens_resumes_near_its_end_on_other_ranks(feedline, tmp_path):
    with open(tmp_path / "huge.bin", "wb") as file:
        file.truncate(2 * 10**11)
        file.seek(2 * 9 * 10**10)
        file.write(np.arange(3000, dtype=np.uint16).tobytes())
    for source, stages in ({"length": 1000}, []), ({}, [{"pack": 1000}]):
        job = {"source": {"tokens": {"files": "huge.bin", "dtype": "uint16", **source}}, "stages": stages}
        feedline.run(job, "--stop-after", 1, "--save-state", "state")
        state = json.loads((tmp_path / "state").read_text())
        (tmp_path / "state").write_text(json.dumps({**state, "position": 9 * 10**7}))
        job["shard"] = {"num_shards": 3, "shard_id": 2}
        (row,) = feedline.items(job, "--resume", "state", "--stop-after", 1)["tokens"]
        assert row.tolist() == list(range(2000, 3000))
    assert "`length`" in feedline.failure({"source": {"tokens": {"files": "huge.bin", "dtype": "uint16"}}})


def test_mistakes_and_damage_are_named(feedline, tmp_path):
    def failure(status=1, **source):
        return feedline.failure({"source": {"tokens": source}}, status=status)

    sound = index_bytes([2, 3, 1], [0, 1, 2, 3], np.uint16)
    (tmp_path / "x.bin").write_bytes(bytes(12))
    for index, cause in [
        (sound[:-8], "x.idx: the file is cut short"),
        (sound + b"x", "does not agree with its size"),
        (b"TNTIDX\0\0" + sound[8:], "MMIDIDX"),
        (sound[:9] + b"\2" + sound[10:], "version 2"),
        (sound[:17] + b"\x09" + sound[18:], "type 9"),
        (index_bytes([2, 3, 2], [0, 1, 2, 3], np.uint16), "x.bin: the file is cut short"),
        (index_bytes([2, 3], [0, 1, 2], np.uint16), "does not match its index"),
        (index_bytes([2, 3, 1], [0, 2, 1, 3], np.uint16), "out of order at document 2"),
        (index_bytes([2, 3, 1], [0, 1, 2], np.uint16), "out of order at document 2"),
        (sound[:34] + struct.pack("<i", 1) + sound[38:], "disagree at sequence 0"),
    ]:
        (tmp_path / "x.idx").write_bytes(index)
        assert cause in failure(files="x")
    assert "holds uint16, and `dtype` says int32" in failure(2, files="x", dtype="int32")
    assert "6 tokens do not fill one window" in failure(2, files="x", length=6, with_targets=True)
    assert "give a `length`" in failure(2, files="x", with_targets=True)
    np.save(tmp_path / "y.npy", np.arange(3, dtype=np.int32))
    assert "'y.npy' holds int32" in failure(2, files=["x", "y.npy"])
    np.save(tmp_path / "y.npy", np.zeros(3))
    assert "float64[3]" in failure(files="y.npy")
    for name in "train.bin", "val.bin", "t.bin.gz":
        (tmp_path / name).write_bytes(bytes(6))
    assert "give a `dtype`" in failure(2, files="train.bin")
    assert "no whole number of int32" in failure(files="train.bin", dtype="int32")
    assert "decompress" in failure(2, files="t.bin.gz", dtype="uint16")
    assert "held-out 'val.bin'" in failure(2, files="[tv]*.bin", dtype="uint16")


def test_the_output_is_megatrons_format_on_any_number_of_shards_and_ranks(feedline, tmp_path):
    lengths = [3, 0, 5, 1, 2, 0, 7]
    write_megatron(tmp_path / "in", documents(lengths, dtype=np.int64))
    job = {"source": {"tokens": "in"}, "output": {"tokens": {"path": "out/one", "dtype": "uint16"}}}
    assert [feedline.run(job)[0]["samples"] for _ in range(2)] == [7, 0]
    assert (tmp_path / "out/one.bin").read_bytes() == np.arange(1, 19, dtype=np.uint16).tobytes()
    assert (tmp_path / "out/one.idx").read_bytes() == index_bytes(lengths, range(8), np.uint16)

    job = {**job, "shard": "auto", "output": {"tokens": {"path": "out/many", "shards": 3}}}
    feedline.run(job, env={"RANK": "0", "WORLD_SIZE": "2"})
    assert "not been finished" in feedline.failure({"source": {"tokens": "out/many"}})
    feedline.run(job, env={"RANK": "1", "WORLD_SIZE": "2"})
    tokens, offsets = joined(feedline, {"files": "out/many"})
    assert (tokens.dtype, tokens.tolist(), np.diff(offsets).tolist()) == (
        np.int32,
        list(range(1, 19)),
        lengths,
    )
    report = json.loads(feedline.call("feedline", "inspect", "out/many", "--json").stdout)
    assert (report["source"], report["rows"]) == ("tokens", 7)

    kept = {"filter": {"column": "tokens", "of": "length", "at_most": 3}}
    feedline.run(
        {"source": {"tokens": "in"}, "stages": [kept], "output": {"tokens": {"path": "few", "shards": 2}}}
    )
    assert lists(feedline, {"files": "few"}) == [[1, 2, 3], [], [9], [10, 11], []]


def test_the_output_wraps_no_token_and_spares_its_input(feedline, tmp_path):
    write_megatron(tmp_path / "in", [np.array([1, 2]), np.array([3, 65536])])
    job = {"source": {"tokens": "in"}, "output": {"tokens": {"path": "out", "dtype": "uint16"}}}
    assert "document 1: token 1 of 'tokens' is 65536, which uint16 cannot hold" in feedline.failure(job)
    assert not (tmp_path / "out.bin").exists()
    job["output"] = {"tokens": {"path": "in", "force": True}}
    assert feedline.attempt(job).returncode != 0
    assert lists(feedline, {"files": "in"}) == [[1, 2], [3, 65536]]


def test_commands_find_the_training_files_and_their_damage(feedline, tmp_path):
    (tmp_path / "data").mkdir()
    write_megatron(tmp_path / "data/train", documents([2, 3, 4]))
    for path in "data", "data/train.bin", "data/train.idx":
        report = json.loads(feedline.call("feedline", "inspect", path, "--json").stdout)
        assert (report["source"], report["rows"]) == ("tokens", 3)
    assert feedline.call("feedline", "verify", "data").returncode == 0
    assert feedline.call("feedline", "init", "data", "-o", "job.yaml").returncode == 0
    assert (
        "pack:" in (tmp_path / "job.yaml").read_text()
        and feedline.run(tmp_path / "job.yaml")[0]["samples"] == 1
    )
    assert "use the source `tokens`" in feedline.failure({"source": {"tfrecord": "data/train.bin"}})
    (tmp_path / "data/train.bin").write_bytes(bytes(8))
    result = feedline.call("feedline", "verify", "data")
    assert result.returncode == 1 and "cut short" in result.stdout + result.stderr
