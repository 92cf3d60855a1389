"""What systems leave among files, and names whose accents are encoded in either way."""

import json
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.folders import class_folders, put_image
from support.tars import archive
from support.tfrecords import write_examples

CLUTTER = [
    "__MACOSX/cat/._1.png",
    "@eaDir/1.png/SYNOPHOTO_THUMB_M.jpg",
    "#recycle/cat/9.png",
    "$Recycle.Bin/S-1-5/$R1.png",
    "System Volume Information/a.png",
    "lost+found/a.png",
    "cat/@eaDir/1.png/SYNOPHOTO_THUMB_M.jpg",
    "cat/.@__thumb/s1001.png",
    "cat/PaxHeaders.771/1.png",
    "cat/._1.png",
    "cat/Thumbs.db",
    "cat/desktop.ini",
    "cat/Icon\r",
    "cat/1.png:Zone.Identifier",
]


def nfd(text):
    return unicodedata.normalize("NFD", text)


def nfc(text):
    return unicodedata.normalize("NFC", text)


def test_clutter_is_neither_a_class_nor_a_row_nor_worth_a_warning(feedline, tmp_path):
    def results():
        done = feedline.attempt(job, "--digest")
        report = json.loads(feedline.call("feedline", "inspect", "data", "--json").stdout)
        return json.loads(done.stdout)["epochs"][0]["digest"], done.stderr, report

    job = {"source": class_folders(tmp_path / "data", ["Recycled", "cat"])}
    clean = results()
    for name in CLUTTER:
        put_image(tmp_path / "data" / name)
    assert results() == clean
    assert clean[1] == ""
    assert feedline.items(job)["label"] == [0, 0, 1, 1]


def test_a_folder_of_images_stays_flat_beside_clutter(feedline, tmp_path):
    for name in ("1.png", "2.png", "@eaDir/1.png/SYNOPHOTO_THUMB_M.jpg"):
        put_image(tmp_path / "data" / name)
    items = feedline.items({"source": {"image_folder": "data"}})
    assert (list(items), len(items["image"])) == (["image"], 2)


def test_patterns_and_detection_pass_over_clutter(feedline, tmp_path):
    for name in ("a.tfrecord", "#recycle/old.tfrecord", "@eaDir/a.tfrecord/x.tfrecord"):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        write_examples(tmp_path / "data" / name, [{"x": len(name)}])
    (tmp_path / "data" / "Thumbs.db").write_bytes(b"no records")
    for pattern, rows in {"data/*": [10], "data/**": [10], "data/#recycle/*": [21]}.items():
        assert np.ravel(feedline.items({"source": {"tfrecord": pattern}})["x"]).tolist() == rows
    done = feedline.call("feedline", "inspect", "data", "--json")
    assert (json.loads(done.stdout)["rows"], done.stderr) == (1, "")


def test_an_archive_s_clutter_is_no_sample_and_splits_none(feedline, tmp_path):
    members = [
        ("./cat/1.txt", b"one"),
        *((f"./{name}", b"x") for name in CLUTTER[:-1]),
        ("./cat/1.cls", b"7"),
    ]
    (tmp_path / "a.tar").write_bytes(archive(members))
    items = feedline.items({"source": {"webdataset": "a.tar"}})
    assert (sorted(items), items["cls"]) == (["cls", "txt"], [7])


def test_an_output_gives_no_class_a_name_that_would_be_passed_over(feedline, tmp_path):
    put_image(tmp_path / "a.png")
    columns = {"image": {"values": ["a.png"] * 2}, "label": {"values": ["cat", "lost+found"]}}
    output = {"image_folder": {"path": "out"}}
    feedline.run({"source": {"file_list": {"columns": columns}}, "output": output})
    assert len(feedline.items({"source": {"image_folder": "out"}})["label"]) == 2


def test_a_missing_shard_is_noticed_through_a_pattern_in_the_other_form(feedline, tmp_path):
    for number in (0, 2):
        write_examples(tmp_path / nfd(f"é-0000{number}-of-00003"), [{"x": 1}])
    assert "00001-of-00003' is missing" in feedline.failure({"source": {"tfrecord": nfc("é-*")}})


@pytest.mark.parametrize(
    ("classes", "warning"),
    [
        (["images"], "'images' is the only class, so every label is 0"),
        ([str(n) for n in range(12)], "'11' has the label 3 and '2' has 4; give each folder its number"),
        ([nfc("é"), nfd("é")], "with their accents encoded in two ways"),
        ([f"{n:02}" for n in range(12)], None),
        (["1", "2", "3"], None),
        (["10", "9", "other"], None),
    ],
)
def test_classes_that_are_probably_not_meant_draw_a_warning_until_they_are_numbered(
    feedline, tmp_path, classes, warning
):
    source = class_folders(tmp_path / "data", classes, each=1)
    told = feedline.attempt({"source": source}).stderr
    assert warning in told if warning else told == ""
    source["image_folder"]["class_indexing"] = {name: number for number, name in enumerate(classes)}
    assert feedline.attempt({"source": source}).stderr == ""


@pytest.mark.parametrize(("stored", "typed"), [(nfd, nfc), (nfc, nfd)])
def test_names_match_in_either_normal_form(feedline, tmp_path, stored, typed):
    folder = tmp_path / "größe" / stored("données")
    class_folders(folder, [stored("été"), stored("한글"), "zoo"], each=1)
    np.save(folder / stored("é.npy"), [5, 6])
    write_examples(folder / stored("été/é-0.tfrecord"), [{stored("clé"): 3}])
    path = typed("größe/données")
    indexing = {typed("été"): 2, typed("한글"): 1}
    source = {"image_folder": {"path": path, "class_indexing": indexing}}
    assert feedline.items({"source": source})["label"] == [2, 1]
    assert feedline.items({"source": {"npy": {"x": typed(f"{path}/é.npy")}}})["x"] == [5, 6]
    for pattern in ("*/é-*", "été/é-{0..0}.tfrecord", "é*/é-0.tfrecord"):
        job = {"source": {"tfrecord": typed(f"{path}/{pattern}")}, "stages": [{"project": [typed("clé")]}]}
        assert [np.ravel(column).tolist() for column in feedline.items(job).values()] == [[3]]
    assert feedline.call("feedline", "inspect", typed(f"{path}/é.npy")).returncode == 0
    pq.write_table(pa.table({stored("clé"): [stored("été"), "zoo"], "n": [1, 2]}), tmp_path / "t.parquet")
    stages = [
        {"filter": {"column": typed("clé"), "equal": typed("été")}},
        {"batch": {"batch_size": 2, "ragged": [typed("clé")]}},
    ]
    table = {"parquet": {"files": "t.parquet", "columns": [typed("clé"), "n"]}}
    assert feedline.items({"source": table, "stages": stages})["n"] == [[1]]
    indexing[stored("été")] = 0
    assert "twice, with its accents" in feedline.failure({"source": source}, status=2)
