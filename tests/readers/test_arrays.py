"""mnist, cifar10, cifar100 and npy."""

import gzip
import io
import json
import os
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.cache import wait_until
from support.programs import TIMEOUT


def whole(feedline, source):
    """All rows, as one array for each column."""
    items = feedline.items({"source": source, "stages": [{"batch": 1000}]})
    return {name: np.concatenate(batches) for name, batches in items.items()}


def random_bytes(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def idx(array):
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def digits(tmp_path):
    parts = {
        "train": (random_bytes(7, 28, 28), random_bytes(7)),
        "test": (random_bytes(3, 28, 28), random_bytes(3)),
    }
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(parts["train"][0])))
    (tmp_path / "raw" / "train-labels-idx1-ubyte").write_bytes(idx(parts["train"][1]))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(parts["test"][0]))
    (tmp_path / "t10k-labels.idx1-ubyte").write_bytes(idx(parts["test"][1]))
    return {
        **parts,
        "all": [np.concatenate(pair) for pair in zip(parts["test"], parts["train"], strict=True)],
    }


@pytest.mark.parametrize("usage", ["train", "test", "all"])
def test_mnist_reads_plain_and_compressed_files(feedline, digits, usage):
    columns = whole(feedline, {"mnist": {"path": ".", "usage": usage}})
    assert_array_equal(columns["image"], digits[usage][0][..., None], strict=True)
    assert_array_equal(columns["label"], digits[usage][1].astype(np.uint32), strict=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "needs 't10k-labels-idx1-ubyte' beside it"),
        (b"<html>Forbidden</html>", "not an idx file of labels"),
        (idx(random_bytes(3))[:-1], "promises 3 rows"),
        (idx(random_bytes(4)), "holds 4 labels"),
        (gzip.compress(idx(random_bytes(3)))[:-6], "truncated"),
        (b"", "cut short"),
    ],
    ids=["missing", "html", "short", "long", "short gzip", "empty"],
)
def test_mnist_names_a_bad_file_and_the_cause(feedline, tmp_path, digits, content, cause):
    path = tmp_path / "t10k-labels.idx1-ubyte"
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    message = feedline.failure({"source": {"mnist": "."}})
    assert "t10k-labels" in message
    assert cause in message


def write_cifar(path, rows, labels):
    records = random_bytes(rows, labels + 3072)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(records.tobytes())
    return records


def pixels_of(records):
    return records[:, -3072:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


def test_cifar10_joins_its_files_in_order(feedline, tmp_path):
    folder = tmp_path / "cifar-10-batches-bin"
    names = [f"data_batch_{number}.bin" for number in range(1, 6)] + ["test_batch.bin"]
    files = [write_cifar(folder / name, rows, 1) for rows, name in enumerate(names, 1)]
    for usage, chosen in {"all": files, "train": files[:5], "test": files[5:]}.items():
        columns, records = whole(feedline, {"cifar10": {"path": ".", "usage": usage}}), np.concatenate(chosen)
        assert_array_equal(columns["image"], pixels_of(records), strict=True)
        assert_array_equal(columns["label"], records[:, 0].astype(np.uint32), strict=True)
    job = {"source": {"cifar10": {"path": folder, "usage": "all"}}}
    (folder / "batches.meta.txt").write_text("\ufeff" + " \r\n".join("abcdefghij") + "\n \n")
    plan = feedline.call("feedline", "explain", feedline.job_file(job), "--json")
    assert json.loads(plan.stdout)["source"]["classes"] == list("abcdefghij")
    (folder / "data_batch_3.bin").unlink()
    assert "'data_batch_3.bin' is missing" in feedline.attempt(job).stderr
    os.truncate(folder / "test_batch.bin", 5000)
    assert "test_batch.bin: its size is not a whole number of records" in feedline.failure(job)


@pytest.mark.parametrize("source", ["mnist", "cifar10", "cifar100"])
def test_test_rows_join_training_rows_only_when_asked_to(feedline, tmp_path, digits, source):
    for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch", "train", "test"]:
        write_cifar(tmp_path / f"{name}.bin", 1, 1 if "batch" in name else 2)
    for job in ({source: "."}, {"concat": [{"source": {source: "."}}] * 2}):
        assert "both training and test rows; set `usage`" in feedline.failure({"source": job}, status=2)
    for name in ("t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte", "test_batch.bin", "test.bin"):
        (tmp_path / name).unlink()
    assert len(whole(feedline, {source: "."})["image"]) == {"mnist": 7, "cifar10": 5, "cifar100": 1}[source]


def test_a_gap_in_cifar10s_training_files_is_an_error_and_one_file_is_a_sample(feedline, tmp_path):
    job = {"source": {"cifar10": {"path": ".", "usage": "train"}}}
    write_cifar(tmp_path / "data_batch_1.bin", 2, 1)
    assert feedline.run(job)[0]["samples"] == 2
    for number in (2, 3, 5):
        write_cifar(tmp_path / f"data_batch_{number}.bin", 2, 1)
    assert "'data_batch_4.bin' is missing from the training set" in feedline.failure(job)


def test_cifar100_has_two_labels(feedline, tmp_path):
    records = write_cifar(tmp_path / "train.bin", 1500, 2)  # Too large to be held in memory.
    write_cifar(tmp_path / "test.bin", 2, 2)
    columns = whole(feedline, {"cifar100": {"path": ".", "usage": "train"}})
    assert_array_equal(columns["image"], pixels_of(records), strict=True)
    assert_array_equal(columns["coarse_label"], records[:, 0].astype(np.uint32), strict=True)
    assert_array_equal(columns["fine_label"], records[:, 1].astype(np.uint32), strict=True)


def test_a_folder_with_the_wrong_files_says_what_to_get(feedline, tmp_path):
    assert "has no file 'train-images-idx3-ubyte'" in feedline.failure({"source": {"mnist": "."}})
    assert "has no file 'data_batch_1.bin'" in feedline.failure({"source": {"cifar10": "."}})
    for source, pickle in {
        "cifar10": "cifar-10-batches-py/data_batch_1",
        "cifar100": "cifar-100-python/train",
    }.items():
        write_cifar(tmp_path / pickle, 1, 1)
        message = feedline.failure({"source": {source: "."}})
        assert "Python version" in message
        assert "binary.tar.gz" in message


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def test_npy_reads_every_type_byte_order_and_version(feedline, tmp_path):
    codes = ["?", "S5", "i1", "u1"] + [
        order + code for order in "<>" for code in ("i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")
    ]
    shapes = [(), (3,), (2, 1, 4), (0,)]
    arrays = {f"c{n}": (random_bytes(5, *shapes[n % 4]) % 100).astype(code) for n, code in enumerate(codes)}
    for number, (name, array) in enumerate(arrays.items()):
        (tmp_path / name).write_bytes(npy(array, (1 + number % 3, 0)))
    columns = whole(feedline, {"npy": {name: name for name in arrays}})
    for name, array in arrays.items():
        assert_array_equal(columns[name], array.astype(array.dtype.newbyteorder("=")), strict=True)


def test_npy_shuffles_the_columns_of_large_files_together(feedline, tmp_path):
    images = random_bytes(600, 100, 100)
    np.save(tmp_path / "x.npy", images)
    np.save(tmp_path / "y.npy", np.arange(600))
    source = {"npy": {"columns": {"x": "x.npy", "y": "y.npy"}, "with_index": True}}
    items = feedline.items({"source": source, "shuffle": True, "stages": [{"batch": 600}]})
    order = items["index"][0]
    assert sorted(order) == list(range(600)) != list(order)
    assert_array_equal(items["y"][0], order)
    assert_array_equal(items["x"][0], images[order])


REFUSED = {
    "pickled Python objects": npy(np.array([None] * 4)),
    "type '<x16' is unknown": npy(np.zeros(4, complex)).replace(b"<c16", b"<x16"),
    "one scalar": npy(1.0),
    "more than 8 dimensions": npy(np.ones((4,) + (1,) * 8)),
    "holds 3 of its 4 rows": npy(np.ones(4))[:-1],
    "header is damaged": npy(np.ones(4))[:40],
    "version 4": npy(np.ones(4)).replace(b"NUMPY\1", b"NUMPY\4"),
    "beyond the limit": npy(np.ones((4, 1))).replace(
        b"(4, 1), }" + b" " * 18, b"(4, 4611686018427387904), }"
    ),
    "ZIP archive is damaged": b"PK\3\4" + bytes(40),
    "not an .npy file": b"1,2,3,4\n",
    "has 5 rows, but 'good.npy' has 4": npy(np.ones(5)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_npy_refuses_what_it_cannot_read(feedline, tmp_path, cause):
    np.save(tmp_path / "good.npy", np.ones(4))
    (tmp_path / "bad.npy").write_bytes(REFUSED[cause])
    message = feedline.failure({"source": {"npy": {"a": "good.npy", "b": "bad.npy"}}})
    assert "bad.npy" in message
    assert cause in message


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [(b"(4,)", b"[4,]"), (b"(4,)", b"(-4)"), (b"(4,)", b"(x,)"), (b"False", b"Maybe"), (b"descr", b"other")],
)
def test_npy_refuses_a_header_with_a_wrong_value(feedline, tmp_path, sound, damaged):
    (tmp_path / "bad.npy").write_bytes(npy(np.ones(4)).replace(sound, damaged))
    assert "header is damaged" in feedline.failure({"source": {"npy": {"path": "bad.npy"}}})


def test_npy_reads_a_column_in_fortran_order(feedline, tmp_path):
    column = np.arange(4.0).reshape(4, 1)
    (tmp_path / "x.npy").write_bytes(npy(column).replace(b"False", b"True "))
    assert_array_equal(whole(feedline, {"npy": {"x": "x.npy"}})["x"], np.load(tmp_path / "x.npy"))


@pytest.mark.parametrize("step", [1, 3, 7])
def test_short_rows_in_order_are_read_many_at_a_time(feedline, tmp_path, step):
    """There are more files than a worker reads ahead in."""
    arrays = {f"c{number}": random_bytes(7000, 600 + number) + np.uint8(number) for number in range(10)}
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    shard = {"num_shards": step, "shard_id": step - 1, "remainder": "drop"}
    job = {"source": {"npy": {name: f"{name}.npy" for name in arrays}}, "shard": shard}
    items = feedline.items({**job, "stages": [{"batch": 1000}]}, "--workers", 3)
    for name, array in arrays.items():
        assert_array_equal(np.concatenate(items[name]), array[step - 1 :: step][: 7000 // step])
    trace = feedline.system_calls("pread64", {**job, "source": {"npy": {"x": "c0.npy"}}}, "--workers", 1)
    assert trace.count("pread64(") < 7000 // step / 3


def test_a_file_that_shrinks_during_the_job_is_an_error(feedline, tmp_path):
    np.save(tmp_path / "x.npy", random_bytes(50, 100_000))
    job = {"source": {"npy": {"x": "x.npy"}}, "stages": ["repeat", {"dump": {"path": "out", "limit": 1}}]}
    with feedline.start("feedline", "run", feedline.job_file(job)) as process:
        wait_until(lambda: (tmp_path / "out/x/000000.npy").exists() or process.poll() is not None)
        os.truncate(tmp_path / "x.npy", 1000)
        assert "x.npy: the file has changed since the job started" in process.communicate(timeout=TIMEOUT)[1]


def test_pk_sampler_finds_the_labels_of_arrays(feedline, tmp_path):
    np.save(tmp_path / "y.npy", np.array([300, -2, 300, 300, 7], ">i2"))
    items = feedline.items({"source": {"npy": {"label": "y.npy"}}, "stages": [{"pk_sampler": 1}]})
    assert items["label"] == [-2, 7, 300]
