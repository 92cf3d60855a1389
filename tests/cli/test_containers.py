"""The commands on formats of records other than TFRecord, and files that are given to the wrong source."""

import numpy as np
import pytest
from support.looking import encoded, put_files, report, tinted
from support.outputs import photos, tree
from support.tars import write_samples
from support.tfrecords import write_examples


@pytest.fixture
def shards(tmp_path):
    """As img2dataset leaves them, with a PNG and a broken image."""
    samples = [{"jpg": encoded(tinted(n)), "cls": n % 3, "txt": f"caption {n}"} for n in range(8)]
    samples[2]["png"] = encoded(tinted(2), "PNG")
    del samples[2]["jpg"]
    samples[7]["jpg"] = b"<html>"
    write_samples(tmp_path / "set/00000.tar", samples[:5])
    write_samples(tmp_path / "set/00001.tar", samples[5:], 5)
    put_files(
        tmp_path / "set",
        {
            "00000.parquet": b"PAR1" + bytes(4) + b"PAR1",
            "00000_stats.json": b"{}",
            "0.png": encoded(tinted(0)),
        },
    )


def test_inspect_verify_init_and_preview(feedline, tmp_path, shards):
    found = report(feedline, "inspect", "set")
    assert (found["source"], found["files"], found["rows"], len(found["head"])) == ("webdataset", 2, 8, 2)
    assert [each["rows"] for each in found["classes"]] == [3, 3, 2]
    assert found["images"][0]["formats"].items() >= {"JPEG": 6, "PNG": 1}.items()
    (bad,) = report(feedline, "verify", "set/{00000..00001}.tar", status=1)["bad"]
    assert (bad["path"], bad["record"]) == ("set/00001.tar", 2) and "HTML" in bad["cause"]
    assert feedline.call("feedline", "init", "set", "-o", "job.yaml").returncode == 0
    (epoch,) = feedline.run(tmp_path / "job.yaml")
    assert (epoch["samples"], epoch["errors"]) == (8, 1)
    assert "Drew 8 samples" in feedline.call("feedline", "preview", "job.yaml", "-o", "sheet.png").stdout


def test_a_folder_goes_through_archives_and_records_and_comes_back(feedline, tmp_path):
    photos(tmp_path / "in", 7)
    report(feedline, "convert", "in", "tars/a", "--to", "webdataset", "--shards", 2)
    report(feedline, "convert", "tars/a", "records/a")
    assert report(feedline, "inspect", "records")["source"] == "tfrecord"
    report(feedline, "convert", "records", "again/a.tar")
    for source in ("tars", "again"):
        report(feedline, "convert", source, f"{source}_back", "--to", "image_folder")
        assert tree(tmp_path / f"{source}_back", hidden=False) == tree(tmp_path / "in")


def test_a_download_beside_its_folders_is_not_the_dataset(feedline, tmp_path):
    photos(tmp_path / "in", 3)
    write_samples(tmp_path / "in/animals-101.tar.gz", [{"txt": "a"}])
    write_samples(tmp_path / "alone/animals.tar.gz", [{"txt": "a"}])
    assert [report(feedline, "inspect", path)["source"] for path in ("in", "alone")] == [
        "image_folder",
        "webdataset",
    ]


@pytest.mark.parametrize(
    "source",
    [
        {"tfrecord": "in/0.tar"},
        {"tfrecord": "in/1.tgz"},
        {"tfrecord": {"files": "in/0*", "raw": True}},
        {"tfrecord": ["a.tfrecord", "in/0.tar"]},
        {"npy": {"x": "x.npy", "y": "in/0.tar"}},
        {"file_list": "in/0.tar"},
        {"image_folder": "in/0.tar"},
        {"image_folder": "in"},
    ],
    ids=str,
)
def test_an_archive_is_named_for_what_it_is(feedline, tmp_path, source):
    for name in ("0.tar", "1.tgz"):
        write_samples(tmp_path / "in" / name, [{"txt": "a"}])
    write_examples(tmp_path / "a.tfrecord", [{"id": 1}])
    np.save(tmp_path / "x.npy", np.ones(1))
    result = feedline.attempt({"source": source})
    assert result.returncode != 0 and "a tar archive" in result.stderr and "`webdataset`" in result.stderr


def test_so_is_a_tfrecord_file(feedline, tmp_path):
    write_examples(tmp_path / "a.tar", [{"id": 1}])
    assert "'a.tar' is a TFRecord file, which `webdataset` does not read" in feedline.failure(
        {"source": {"webdataset": "a.tar"}}
    )
