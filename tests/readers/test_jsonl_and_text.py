"""The sources `jsonl` and `text`."""

import json
import lzma
import struct

import numpy as np
import pytest
from support.tokens import COMPRESSORS, write_jsonl


def values(feedline, source, *arguments, **job):
    items = feedline.items({"source": source, **job}, *arguments)
    return {name: [row.tolist() for row in rows] for name, rows in items.items()}


def texts(feedline, **source):
    return [line.decode() for line in values(feedline, {"text": source})["text"]]


def ids(feedline, files, *arguments, **job):
    source = {"jsonl": {"files": files, "columns": ["id"]}}
    return sum(values(feedline, source, *arguments, stages=[{"batch": 500}], **job).get("id", []), [])


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_text_is_read_as_people_save_it(feedline, tmp_path, ending):
    long = "é" * 700000
    content = f"\ufeff\r\nx^2 \r\n\n  \n{long}\n\ufeff猫\n\nlast"
    for number, each in enumerate([content, "", "\n\n", "end\n\n"]):
        (tmp_path / f"{number}.txt{ending}").write_bytes(COMPRESSORS[ending](each.encode()))
    assert texts(feedline, files="*.txt*") == ["x^2 ", "  ", long, "猫", "last", "end"]
    kept = ["", "x^2 ", "", "  ", long, "猫", "", "last", "", "", "end", ""]
    assert texts(feedline, files="*.txt*", keep_empty=True) == kept


def test_each_key_is_a_column_of_the_type_that_json_suggests(feedline, tmp_path):
    rows = [
        {"text": 'a\n"😀"', "ids": [1, 2], "score": 1, "ok": True, "meta": {"url": "u"}, "note": None},
        {
            "ids": [],
            "text": "",
            "score": float("nan"),
            "ok": False,
            "meta": {"url": "v", "n": [1]},
            "note": "n",
        },
    ]
    (tmp_path / "a.jsonl").write_text("\ufeff" + "\r\n \r\n".join(map(json.dumps, rows)) + "\n\n", newline="")
    found = values(feedline, {"jsonl": "a.jsonl"})
    assert np.array_equal(found.pop("score"), [1, np.nan], equal_nan=True)
    assert [json.loads(each) for each in found.pop("meta")] == [row["meta"] for row in rows]
    assert found == {
        "text": [rows[0]["text"].encode(), b""],
        "ids": [[1, 2], []],
        "ok": [True, False],
        "note": [b"", b"n"],
        "note_valid": [False, True],
    }
    columns = {"url": "meta.url", "tokens": {"from": "ids", "type": "uint16"}, "meta.n": {}}
    items = feedline.items(
        {"source": {"jsonl": {"files": "a.jsonl", "columns": columns, "nullable": "meta.n"}}}
    )
    assert items["url"] == [b"u", b"v"] and items["tokens"][0].dtype == np.uint16
    assert items["meta.n_valid"] == [False, True]


def test_a_bad_line_is_named_and_can_be_skipped(feedline, tmp_path):
    good = b'{"id": 1}\n' * 1000
    for line, cause in [
        (b'{"id": 2', "not JSON"),
        (b'{"id": "\xff"}', "not JSON in UTF-8"),
        (b"[2]", "no JSON object"),
        (b'{"id": null}', "`nullable`"),
        (b'{"id": 2.5}', "'id': 2.5 is no int64"),
    ]:
        (tmp_path / "a.jsonl").write_bytes(good + line + b'\n{"id": 3}')
        message = feedline.failure({"source": {"jsonl": "a.jsonl"}})
        assert "a.jsonl, non-empty line 1001" in message and cause in message
    assert ids(feedline, "a.jsonl", on_error="skip") == [1] * 1000 + [3]

    (tmp_path / "a.jsonl").write_bytes(good + b'{"id": 2, "late": 1}')
    assert "'late' is left out" in feedline.attempt({"source": {"jsonl": "a.jsonl"}}).stderr
    job = {"source": {"jsonl": "a.jsonl"}, "output": {"npy": "out"}}
    assert "'late' would be left out" in feedline.failure(job, status=2)
    job = {"source": {"jsonl": {"files": "a.jsonl", "columns": ["idd"]}}}
    assert "did you mean 'id'?" in feedline.failure(job, status=2)


def test_a_file_of_another_kind_is_refused_for_what_it_is(feedline, tmp_path):
    for source, content, cause in [
        ("jsonl", json.dumps([{"id": 1}, {"id": 2}], indent=0).encode(), "JSON list"),
        ("jsonl", '{"id": 1}\n'.encode("utf-16"), "UTF-16"),
        ("jsonl", b"\n", "there are no lines"),
        ("text", b"one\rtwo\r", "CR alone"),
        ("text", lzma.compress(b"one\n"), "xz"),
        ("text", "one\ncafé\n".encode("latin-1"), "line 2: byte 4 is not UTF-8"),
        ("text", COMPRESSORS[".zst"](b"one\n" * 99)[:-3], "truncated"),
        ("text", COMPRESSORS[".gz"](b"one\n" * 99)[:-3], "truncated"),
        ("text", COMPRESSORS[".zst"](b"one\n") + b"stray bytes", "header is damaged or missing"),
    ]:
        (tmp_path / "file").write_bytes(content)
        assert cause in feedline.failure({"source": {source: "file"}})


@pytest.fixture
def shards(tmp_path):
    """Of several chunks each. A Zstandard file may have several frames, and some that are to be skipped."""
    lines = [
        json.dumps({"id": number, "text": "x" * (900 + number % 99)}).encode() + b"\n"
        for number in range(9000)
    ]
    skipped = struct.pack("<II", 0x184D2A50, 3) + b"abc"
    for number, part in enumerate([b"".join(lines[:5500]), b"".join(lines[5500:])]):
        for ending, compress in COMPRESSORS.items():
            content = compress(part) if number == 0 else compress(part[:777]) + compress(part[777:])
            (tmp_path / f"{number}.jsonl{ending}").write_bytes(
                skipped * (number * (ending == ".zst")) + content
            )
    return list(range(len(lines)))


def test_compression_changes_no_row_and_no_stated_order(feedline, shards):
    for shuffle in False, {"by": "blocks", "buffer_size": 2500}, {"by": "files", "buffer_size": 2500}:
        orders = [
            ids(feedline, f"*.jsonl{ending}", "--workers", 3, shuffle=shuffle) for ending in COMPRESSORS
        ]
        assert orders[0] == orders[1] == orders[2]
        assert sorted(orders[0]) == shards and (orders[0] == shards) == (not shuffle)


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_shuffled_shards_resume_on_other_ranks_with_each_line_once(feedline, shards, ending):
    def rank(number, count, *arguments):
        shard = {"num_shards": count, "shard_id": number, "remainder": "exact"}
        return ids(feedline, f"*.jsonl{ending}", *arguments, shuffle=True, shard=shard)

    seen = [rank(number, 2, "--stop-after", 5, "--save-state", f"state{number}") for number in range(2)]
    seen += [rank(number, 3, "--resume", "state1") for number in range(3)]
    assert sorted(sum(seen, [])) == shards and seen[0] != sorted(seen[0])


def test_a_shuffled_zstandard_file_is_not_read_again_for_each_chunk(feedline, tmp_path):
    text = np.random.default_rng(0).bytes(6 << 20).hex()
    write_jsonl(
        tmp_path / "a.jsonl.zst", [{"text": text[at : at + 4096]} for at in range(0, len(text), 4096)]
    )
    job = {"source": {"jsonl": "a.jsonl.zst"}, "shuffle": True}
    for _ in "counting", "counted":
        calls = feedline.system_calls("pread64", job, "--workers", 4).splitlines()
        read = sum(int(call.rpartition("= ")[2]) for call in calls if call.rpartition("= ")[2].isdigit())
        assert 1 <= read / (tmp_path / "a.jsonl.zst").stat().st_size < 2.5


def test_commands_tell_lines_from_the_lists_and_notes_of_other_data(feedline, tmp_path):
    def found(path):
        result = feedline.call("feedline", "inspect", path, "--json")
        assert result.returncode == 0, result.stderr
        report = json.loads(result.stdout)
        return report["source"], report["rows"]

    for folder in "corpus", "books", "arrays":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "README.txt").write_text("These are the files of the set.\n")
    for name in "corpus/0.jsonl.zst", "corpus/1.json.gz", "lines.json", "arrays/metadata.jsonl":
        write_jsonl(tmp_path / name, [{"text": "one"}, {"text": "two"}])
    for name in "books/0.txt", "books/1.txt", "arrays/about.txt":
        (tmp_path / name).write_text("It was late, and the rain had not stopped.\nNobody came to the door.\n")
    np.save(tmp_path / "arrays/x.npy", np.arange(7))
    assert [found("corpus"), found("lines.json")] == [("jsonl", 4), ("jsonl", 2)]
    assert [found("books"), found("books/0.txt"), found("arrays")] == [("text", 4), ("text", 2), ("npy", 7)]
    (tmp_path / "corpus/2.jsonl").write_text('{"text": "cut')
    result = feedline.call("feedline", "verify", "corpus")
    assert result.returncode == 1 and "2.jsonl, non-empty line 1" in result.stdout
