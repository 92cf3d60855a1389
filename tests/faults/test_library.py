"""Whichever call fails, a job gives the right rows or an error that names the cause, and leaks nothing."""

import gzip
import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from support.faults import KINDS, assert_survives, faulty_run, needs_faults
from support.images import encode, noise
from support.mindrecords import SCHEMA, SMALL, index_of, rows_of_every_type, write_set
from support.outputs import tree
from support.parquet import IMAGE, write
from support.tars import dali_index, write_samples
from support.tfrecords import write_examples

pytestmark = [needs_faults, pytest.mark.parametrize("kind", KINDS)]

FORMATS = [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("WebP", {})]
AUGMENT = ["decode", {"random_resized_crop": 16}, "random_horizontal_flip", "to_tensor"]


@pytest.fixture
def mixed_formats(tmp_path):
    for number in range(8):
        name, options = FORMATS[number % len(FORMATS)]
        path = tmp_path / "pictures" / f"class{number % 2}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(noise(24, 30, 3, seed=number), name, **options))
    return {"image_folder": {"path": "pictures"}}


def remover(*paths):
    return lambda: [shutil.rmtree(path, ignore_errors=True) for path in paths]


def test_image_folder(feedline, mixed_formats, kind):
    job = {"source": mixed_formats, "shuffle": True, "stages": [*AUGMENT, {"batch": 3}]}
    assert_survives(feedline, job, kind, "resume")


def test_a_helper(feedline, mixed_formats, kind):
    job = {"source": mixed_formats, "shuffle": True, "stages": [*AUGMENT, {"batch": 3}]}
    assert_survives(feedline, job, kind, "helper")


def test_parts(feedline, tmp_path, mixed_formats, kind):
    def finish(outcome):
        if outcome.status != 0 and (again := faulty_run(feedline, file, kind, 0, "parts")).status != 0:
            return f"a second run said {again.message!r}"
        return "it wrote other files" if tree(tmp_path / "out", hidden=False) != expected else None

    job = {"source": mixed_formats, "output": {"tfrecord": {"path": "out/a", "shards": 2}}}
    feedline.run(file := feedline.job_file(job))
    expected = tree(tmp_path / "out", hidden=False)
    assert_survives(feedline, job, kind, "parts", before=remover(tmp_path / "out"), check=finish)


@pytest.mark.parametrize("is_indexed", [False, True])
def test_tfrecord(feedline, tmp_path, kind, is_indexed):
    for compression in (None, "GZIP"):
        rows = [{"id": number, "words": list(range(number % 7))} for number in range(30)]
        write_examples(tmp_path / f"data-{compression}", rows, compression)
    stages = [
        {
            "bucket_batch_by_length": {
                "column_names": "words",
                "bucket_boundaries": [3],
                "bucket_batch_sizes": [4, 5],
            }
        }
    ]
    job = {"source": {"tfrecord": {"files": "data-*"}}, "shuffle": True, "stages": stages}
    feedline.run(job)
    before = remover() if is_indexed else remover(feedline.env["XDG_CACHE_HOME"])
    assert_survives(feedline, job, kind, "resume", before=before)


def test_webdataset(feedline, tmp_path, kind):
    samples = [
        {"bin": b"x", "json": f'{{"n": [{n}.5, NaN], "s": "\\n"}}', "txt.gz": gzip.compress(b"a")}
        for n in range(3)
    ]
    samples[1]["cls"] = 1
    names = ["0.tar", "1.tar", "2.tar.gz"]
    for name in names:
        write_samples(tmp_path / name, samples)
    (tmp_path / "0.idx").write_bytes(dali_index(tmp_path / "0.tar"))
    (tmp_path / "list.json").write_text(json.dumps({"shardlist": [{"url": name} for name in names]}))
    options = {"files": "list.json", "columns": ["bin", "json.*", "txt.gz", "cls"], "defaults": {"cls": -1}}
    job = {"source": {"webdataset": options}, "shuffle": True, "stages": [{"batch": 2}]}
    assert_survives(feedline, job, kind, "resume", before=remover(feedline.env["XDG_CACHE_HOME"]))


@pytest.mark.parametrize("by", ["blocks", "files"])
def test_shuffles_in_lanes(feedline, tmp_path, kind, by):
    for part in range(3):
        write_examples(tmp_path / f"data-{part}", [{"id": 9 * part + n} for n in range(9)], "GZIP")
    split = [{"split": {"sizes": [0.7, 0.3], "part": 0}}] if by == "blocks" else []
    job = {"source": {"tfrecord": "data-*"}, "shuffle": {"by": by, "buffer_size": 8}}
    job |= {"shard": {"num_shards": 2, "shard_id": 1}, "stages": [*split, {"batch": 4}]}
    # A scan that cannot read ends its file with a bad row, which may well be the other rank's.
    feedline.run(job)
    before = remover() if kind == "io" else remover(feedline.env["XDG_CACHE_HOME"])
    assert_survives(feedline, job, kind, "resume", before=before)


def test_mindrecord(feedline, tmp_path, kind):
    paths = write_set(tmp_path / "x", SCHEMA, rows_of_every_type(20), [12, 8])
    index_of(paths[1]).unlink()
    job = {"source": {"mindrecord": "x0"}, "shuffle": True, "stages": [{"repeat": 2}]}
    assert_survives(feedline, job, kind, "resume")


def test_patterns_and_links(feedline, tmp_path, kind):
    for number, name in enumerate(["g/a", "g/real/b", "g/x[1]/c", "g/x1/d", "far/e"]):
        write_examples(tmp_path / name, [{"id": number}])
    (tmp_path / "g/link").symlink_to("../far")
    job = {"source": {"tfrecord": {"files": ["g/**/[abe]", "g/x[1]/*", "*/link/*"]}}}
    assert_survives(feedline, job, kind, calls=range(1, 120) if kind == "io" else None)


def test_parquet(feedline, tmp_path, kind):
    """With outlines, a file that a row names, a survey of nulls, and lists whose rows must be counted."""
    rng = np.random.default_rng(0)
    (tmp_path / "named").write_bytes(b"image")
    for compression in ("snappy", "zstd", "gzip"):
        images = [{"bytes": rng.bytes(40_000) if n else None, "path": "named"} for n in range(4)]
        table = {
            "image": pa.array(images, IMAGE),
            "label": [0, 1, 1, 0],
            "words": [["a", None], [], None, ["b"]],
        }
        features = {"label": {"names": ["a", "b"], "_type": "ClassLabel"}, compression: {}}
        options = {
            "data_page_version": "1.0",
            "write_page_index": compression == "zstd",
            "max_rows_per_page": 2,
        }
        write(tmp_path / f"{compression}.parquet", table, features, compression=compression, **options)
    job = {"source": {"parquet": "*.parquet"}, "shuffle": True}
    assert_survives(feedline, job, kind, "resume", before=remover(feedline.env["XDG_CACHE_HOME"]))
    job = {"source": {"parquet": {"files": "*.parquet", "columns": ["label"]}}, "stages": [{"batch": 5}]}
    assert_survives(feedline, job, kind)


def test_a_class_folder_that_is_a_link(feedline, tmp_path, mixed_formats, kind):
    (tmp_path / "pictures/class1").rename(tmp_path / "far")
    (tmp_path / "pictures/class1").symlink_to("../far")
    assert_survives(feedline, {"source": mixed_formats}, kind, calls=range(1, 60) if kind == "io" else None)


def test_files_that_need_not_be_there(feedline, tmp_path, kind):
    (tmp_path / "cifar").mkdir()
    for name in ("data_batch_1.bin", "test_batch.bin"):
        (tmp_path / "cifar" / name).write_bytes(bytes(3073))
    source = {"cifar10": {"path": "cifar", "usage": "all"}}
    feedline.run({"source": source, "output": {"tfrecord": {"path": "out/a", "shards": 1}}})
    for each in (source, {"tfrecord": "out/a-*"}):
        assert_survives(feedline, {"source": each}, kind, calls=range(1, 60) if kind == "io" else None)


def test_lists_and_arrays(feedline, tmp_path, mixed_formats, kind):
    names = sorted(tmp_path.glob("pictures/*/*"))
    (tmp_path / "list.csv").write_text(
        "image,label\n" + "".join(f"{name},{name.parent.name}\n" for name in names)
    )
    np.save(tmp_path / "weights.npy", np.arange(8.0))
    parts = [{"source": {"file_list": {"path": "list.csv"}}}, {"source": {"npy": {"path": "weights.npy"}}}]
    job = {"source": {"zip": parts}, "stages": [*AUGMENT, {"batch": 3}]}
    assert_survives(feedline, job, kind)


def test_an_archive_of_arrays_and_a_list_of_everyday_cells(feedline, tmp_path, kind):
    (tmp_path / "e\u0301 1.bin").write_text("a file")
    table = np.ones((3, 2), [("a", ">f4"), ("b", "U2")], "F")
    # Not compressed, since minizip 1.1 loses a buffer when zlib gets no memory.
    np.savez(tmp_path / "d.npz", table=table, x=[1, 2, 3])
    (tmp_path / "list.txt").write_text("# rows\nage tags caption\n" + '\u00e9 1.bin 7 "[1, 2]" "a b"\n' * 3)
    parts = [{"source": {"file_list": "list.txt"}}, {"source": {"npy": {"all": "d.npz"}}}]
    assert_survives(feedline, {"source": {"zip": parts}}, kind)


def test_cache(feedline, running_server, mixed_formats, kind):
    job = {"source": mixed_formats, "stages": ["decode", "cache", {"batch": 3}]}
    assert_survives(feedline, job, kind, before=lambda: feedline.call("cache_admin", "--prune"))


def test_choosing_a_caches_place(feedline, running_server, mixed_formats, kind):
    job = {"source": mixed_formats, "cache": "auto", "stages": ["decode", {"resize": 4}, {"take": 1}]}
    assert_survives(feedline, job, kind)


def test_starting_a_server(server, kind):
    job = server.job(before=[{"resize": [104, 104]}]) | {"shuffle": False}
    job["stages"].append({"take": 1})
    assert_survives(server.feedline, job, kind, before=lambda: server.attempt("--stop"))


def test_warm_cache(server, kind):
    server.start("--spilldir", server.spill)
    job = server.job(session_id=server.new_session(), size=1, spilling=True)
    server.run(job)
    assert_survives(server.feedline, job, kind)


@pytest.mark.parametrize(
    "output",
    [
        {"tfrecord": {"path": "out/a", "shards": 2, "compression": "gzip"}},
        {"webdataset": {"path": "out/a", "shards": 2}},
        {"mindrecord": {"path": "out/a", "shards": 2, **SMALL}},
        {"npy": {"path": "out"}},
        {"image_folder": {"path": "out"}},
    ],
    ids=lambda output: next(iter(output)),
)
def test_output(feedline, tmp_path, mixed_formats, kind, output):
    def written():
        # The hidden ledger hashes the listing, which a failed stat() changes.
        files = (path for path in (tmp_path / "out").rglob("*") if path.is_file())
        return {path: path.name.startswith(".") or path.read_bytes() for path in files}

    def finish(outcome):
        if (
            outcome.status != 0
            and (again := faulty_run(feedline, feedline.job_file(job), kind, 0)).status != 0
        ):
            return f"a second run said {again.message!r}"
        return "it wrote other files" if written() != expected else None

    stages = ["decode", {"resize": [8, 8]}, *([] if "npy" in output else ["encode_jpeg"])]
    job = {"source": mixed_formats, "stages": stages, "output": output}
    feedline.run(job)
    expected = written()
    assert_survives(feedline, job, kind, before=remover(tmp_path / "out"), check=finish)
