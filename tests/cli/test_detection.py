"""Which source, and which files, the commands take a path for."""

import ctypes
import json
import os
import subprocess

import numpy as np
import pytest
from support.faults import each_fault, needs_faults
from support.looking import encoded, put_files, report, tinted
from support.programs import BIN, TIMEOUT
from support.tfrecords import write_examples

SHARDS = [
    "g/a.tfrecord",
    "g/real/b.tfrecord",
    "g/real/deep/er/c.tfrecord",
    "g/real/.hidden.tfrecord",
    "g/.cache/d.tfrecord",
    "g/x[1]/e.tfrecord",
    "g/x1/f.tfrecord",
    "g/part-008",
    "g/part-009",
    "g/part-010",
    "g/" + "level/" * 18 + "bottom.tfrecord",
    "elsewhere/h.tfrecord",
]


@pytest.fixture
def shards(tmp_path):
    for number, name in enumerate(SHARDS):
        write_examples(tmp_path / name, [{"n": number}])
    (tmp_path / "g/link").symlink_to("real")
    (tmp_path / "g/real/up").symlink_to("..")
    (tmp_path / "g/out").symlink_to("../elsewhere")


def numbers_seen(feedline, *paths):
    head = report(feedline, "inspect", *paths, "--head", 1000)["head"]
    return [row["features"]["n"]["values"][0] for row in head]


def numbers_read(feedline, source):
    return [int(n[0]) for n in feedline.items({"source": source})["n"]]


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["g/**/*.tfrecord"], {0, 1, 2, 5, 6, 10}),
        (["g/**"], {0, 1, 2, 5, 6, 7, 8, 9, 10}),
        (["**/deep/**/*.tfrecord"], {2}),
        (["g/*/*.tfrecord"], {1, 5, 6, 11}),
        (["g/link/**/*.tfrecord"], {1, 2}),
        (["g/real/.*.tfrecord"], {3}),
        (["g/x[1]/*"], {5}),
        (["g/x[0-9]/*"], {6}),
        (["g/part-{008..009}"], {7, 8}),
        (["g/{a,real/b}.tfrecord"], {0, 1}),
        (["g//part-0?[!8]"], {8, 9}),
        (["g/part-*", "g/part-00?"], {7, 8, 9}),
        (["g/a.tfrecord", "./g/**/c.*"], {0, 2}),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_the_commands_and_a_job_read_the_same_files_for_a_pattern(feedline, shards, patterns, expected):
    read = numbers_read(feedline, {"tfrecord": {"files": patterns}})
    assert set(read) == expected
    assert numbers_seen(feedline, *patterns) == read
    assert report(feedline, "verify", *patterns)["rows"] == len(read)
    assert feedline.run(feedline.call("feedline", "init", *patterns).stdout)[0]["samples"] == len(read)
    assert report(feedline, "convert", *patterns, "copy/a", "--shards", 1)["epochs"][0]["samples"] == len(
        read
    )


def test_a_pattern_that_misses_a_shard_fails_as_in_a_job(feedline, tmp_path):
    write_examples(tmp_path / "a-00000-of-00002", [{"n": 0}])
    assert "'a-00001-of-00002' is missing" in feedline.failure({"source": {"tfrecord": "a-*"}})
    assert "'a-00001-of-00002' is missing" in feedline.call("feedline", "inspect", "a-*").stderr


def test_a_folder_is_read_through_its_links_but_not_round_a_loop(feedline, shards):
    assert sorted(numbers_seen(feedline, "g")) == [0, 1, 1, 2, 2, 5, 6, 7, 8, 9, 10, 11]


def test_a_folder_that_cannot_be_listed_is_named(feedline, tmp_path):
    for name in ("d/open/a", "d/shut/b"):
        write_examples(tmp_path / name, [{"n": 0}])
    (tmp_path / "d/shut").chmod(0)
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*unprivileged, BIN / "feedline", "inspect", "d"]
    result = subprocess.run(
        command, cwd=tmp_path, env=feedline.env, capture_output=True, text=True, timeout=TIMEOUT
    )
    (tmp_path / "d/shut").chmod(0o700)
    assert result.returncode == 0 and result.stderr.count("ignored the folder 'd/shut'") == 1


def test_the_start_of_shards_names_may_have_their_extension(feedline, tmp_path):
    write_examples(tmp_path / "a[1]-00000-of-00001.tfrecord", [{"n": 1}])
    write_examples(tmp_path / "b.tfrecord-00000-of-00001", [{"n": 2}])
    assert [numbers_seen(feedline, path) for path in ("a[1]", "a[1].tfrecord", "b.tfrecord")] == [
        [1],
        [1],
        [2],
    ]


def test_arrays_yield_to_images_below_and_images_to_shards_beside(feedline, tmp_path):
    put_files(tmp_path, dict.fromkeys(["one/cat/a.jpg", "two/a.jpg"], encoded(tinted(0))))
    np.save(tmp_path / "one/a.npy", np.arange(3))
    write_examples(tmp_path / "two/z", [{"n": 0}])
    assert [report(feedline, "inspect", path)["source"] for path in ("one", "two")] == [
        "image_folder",
        "tfrecord",
    ]


def test_no_file_that_is_named_among_arrays_is_dropped(feedline, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(3))
    (tmp_path / "labels.csv").write_text("0\n1\n0\n")
    result = feedline.call("feedline", "inspect", "x.npy", "labels.csv")
    assert result.returncode == 1 and "'labels.csv' is among .npy files" in result.stderr


@pytest.fixture
def splits(tmp_path):
    for name in ("d/train-0-of-2", "d/train-1-of-2", "d/val-0-of-1"):
        write_examples(tmp_path / name, [{"n": 0}], "GZIP")
    (tmp_path / "d/notes").write_text("no records")
    return tmp_path / "d"


@pytest.mark.skipif(
    not (BIN / "faulty_run").exists(), reason="Python cannot load a library that has a sanitizer"
)
def test_a_program_gets_the_source_for_each_choice_of_splits(splits):
    library = ctypes.CDLL(BIN.parent / "lib" / "libfeedline.so")

    def detect(choice, count=1):
        text, error = ctypes.c_char_p(), ctypes.create_string_buffer(4096)
        paths = (ctypes.c_char_p * 1)(bytes(splits))
        status = library.fl_detect_source(paths, count, choice, ctypes.byref(text), error)
        return json.loads(text.value) if status == 0 else (status, error.value.decode())

    assert detect(0)["source"] == {"tfrecord": {"files": [f"{splits}/train-?-of-2", f"{splits}/val-?-of-1"]}}
    assert detect(1) == {
        "source": {"tfrecord": {"files": f"{splits}/train-?-of-2"}},
        "held_out": f"{splits}/val-0-of-1",
        "files": 2,
        "bytes": sum(path.stat().st_size for path in splits.glob("train*")),
        "compression": "GZIP",
        "warnings": [f"ignored 1 file with no records, such as '{splits}/notes'"],
    }
    assert detect(2)[0] == -1 and "held-out" in detect(2)[1]
    assert detect(3)[0] == detect(0, count=0)[0] == -7


@needs_faults
@pytest.mark.parametrize("kind", ["memory", "io"])
def test_a_failing_call_never_changes_the_job_in_silence(feedline, splits, kind):
    clean = feedline.call("feedline", "init", "d")
    for fault in each_fault(feedline, kind):
        result = feedline.call("feedline", "init", "d", env=fault)
        assert result.returncode in (0, 1, 2), result.stderr
        assert result.stdout == clean.stdout or result.stderr != clean.stderr
