"""All that numpy.load reads without pickle."""

import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.tars import archive

ROWS = 5


def numbers(*shape, dtype=np.int64):
    return np.random.default_rng(shape).integers(0, 100, (ROWS, *shape)).astype(dtype)


def as_column(array):
    """What the manual says that each type becomes."""
    kind = array.dtype.kind
    if kind == "c":
        return as_column(np.stack([array.real, array.imag], -1))
    if kind == "U":
        return np.char.encode(array, "utf-8")
    if kind == "V":
        return np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, -1)
    if kind == "f" and array.itemsize > 8:
        return array.astype(np.float64)
    return array.astype(np.int64 if kind in "Mm" else array.dtype.newbyteorder("="))


def assert_reads(feedline, columns, expected):
    job = {"source": {"npy": {"columns": columns, "with_index": True}}, "shuffle": True}
    items = feedline.items({**job, "stages": [{"batch": 1000}]})
    (order,) = items.pop("index")
    assert sorted(items) == sorted(expected)
    for name, array in expected.items():
        column = as_column(array)[order]
        assert_array_equal(items[name][0], column, name, strict=column.dtype.kind != "S")


ARRAYS = {
    "text": np.array([["a", "été"], ["", "猫🐈"], ["x y", "b"], ["c", "d"], ["e", "f"]]),
    "big_text": np.array(["a", "été", "猫", "", "z"], ">U3"),
    "complex": numbers(2, 3) + 1j * numbers(3, 2).reshape(ROWS, 2, 3),
    "big_complex": (numbers() * (1 + 2j)).astype(">c8"),
    "long": numbers(3, dtype=np.longdouble) / 4,
    "long_complex": (numbers() * (1 - 1j)).astype(np.clongdouble),
    "dates": numbers(2).astype("datetime64[s]"),
    "durations": numbers().astype(">m8[ms]"),
    "raw": numbers(2).view("V8"),
    "truth": numbers(2, 3) > 50,
    "big": numbers(2, 1, 4, dtype=">u2"),
    "bytes": numbers(4, dtype="S3"),
    "none": numbers(3, 0),
}


@pytest.mark.parametrize("order", "CF")
def test_every_type_in_either_order_by_itself_and_in_archives(feedline, tmp_path, order):
    arrays = {name: np.asarray(array, order=order) for name, array in ARRAYS.items()}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    assert_reads(feedline, {name: f"{name}.npy" for name in arrays}, arrays)
    for save in (np.savez, np.savez_compressed):
        save(tmp_path / "all.npz", **arrays)
        assert_reads(feedline, {"all": "all.npz"}, dict(np.load(tmp_path / "all.npz")))


def test_arrays_too_large_to_be_held_for_their_size_alone(feedline, tmp_path):
    images = np.random.default_rng(0).integers(0, 4, (300, 100, 50), np.int32)
    arrays = {"x": images, "f": np.asfortranarray(images), "y": np.arange(300, dtype=">i2")}
    np.savez(tmp_path / "plain.npz", **arrays)
    np.savez_compressed(tmp_path / "packed.npz", x=images)
    np.save(tmp_path / "f.npy", arrays["f"])
    columns = {"all": "plain.npz", "packed": "packed.npz", "own": "f.npy"}
    assert_reads(feedline, columns, {**arrays, "packed": images, "own": images})


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(("order", "name"), [("C", "l'été \"\\"), ("F", "猫")])
def test_each_field_of_a_structured_array_is_a_column(feedline, tmp_path, order, name):
    pose = np.dtype([("x", ">f4"), ("seen", "?")], align=True)
    fields = [(("a title", "shape"), "u1"), (name, "U2"), ("pose", pose, (3,)), ("box", "<i8", (2, 2))]
    table = np.zeros((ROWS, 2), np.dtype(fields, align=True), order)
    table["shape"], table[name], table["box"] = numbers(2), numbers(2), numbers(2, 2, 2)
    table["pose"]["x"], table["pose"]["seen"] = numbers(2, 3), numbers(2, 3) % 2
    np.save(tmp_path / "t.npy", table)
    np.savez(tmp_path / "t.npz", table=table, other=[1])
    poses = {"pose.x": table["pose"]["x"], "pose.seen": table["pose"]["seen"]}
    columns = {"box": "t.npy", "text": {"path": "t.npy", "from": name}, "pose": "t.npy"}
    assert_reads(feedline, columns, {"box": table["box"], "text": table[name], **poses})
    assert_reads(feedline, {"n": {"path": "t.npz", "from": "table.shape"}}, {"n": table["shape"]})
    plan = feedline.call(
        "feedline", "explain", feedline.job_file({"source": {"npy": {"t": "t.npy"}}}), "--json"
    )
    assert [column["name"] for column in json.loads(plan.stdout)["columns"]] == ["shape", name, *poses, "box"]


def test_a_column_takes_its_own_array_or_the_only_one(feedline, tmp_path):
    train, test = numbers(2), np.arange(2)
    np.savez(tmp_path / "d.npz", x_train=train, x_test=test, meta=np.array({"pickled": 1}))
    np.savez(tmp_path / "one.npz", train)
    with zipfile.ZipFile(tmp_path / "one.npz", "a") as zipped:
        zipped.writestr("__MACOSX/._arr_0.npy", "clutter")
        zipped.writestr("README", "no array")
    columns = {"x_train": "d.npz", "image": {"path": "d.npz", "from": "x_train"}, "only": "one.npz"}
    assert_reads(feedline, columns, dict.fromkeys(columns, train))
    report = json.loads(feedline.call("feedline", "inspect", "one.npz", "--json").stdout)
    assert (report["source"], report["rows"]) == ("npy", ROWS)
    np.savez(tmp_path / "e.npz", a=train, b=train, scale=2.5)
    assert "array 'scale' is a scalar" in feedline.attempt({"source": {"npy": {"all": "e.npz"}}}).stderr
    for columns, status, message in [
        ({"x": "d.npz"}, 1, "the first axes must be equal, so choose each column's array with `from`"),
        ({"x": {"path": "d.npz", "from": "x_trian"}}, 2, "has no array 'x_trian'; did you mean 'x_train'?"),
        ({"x": {"path": "one.npz", "from": "y"}}, 2, "has nothing called 'y'"),
        ({"image": "e.npz", "label": "e.npz"}, 2, "would be a second column 'a'"),
        ({"meta": "d.npz"}, 1, "array 'meta': it holds pickled Python objects"),
    ]:
        assert message in feedline.failure({"source": {"npy": columns}}, status=status)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused(feedline, tmp_path, save):
    save(tmp_path / "x.npz", x=np.random.default_rng(0).random(20000))
    whole = (tmp_path / "x.npz").read_bytes()
    for damaged in (whole[:-30], whole[:99999] + bytes([whole[99999] ^ 1]) + whole[100000:]):
        (tmp_path / "x.npz").write_bytes(damaged)
        assert "the ZIP archive is damaged" in feedline.failure({"source": {"npy": {"x": "x.npz"}}})


def test_a_cache_tells_an_archive_s_arrays_apart(feedline, running_server, tmp_path):
    for values in ({"a": [1, 2], "b": [3, 4]}, {"a": [3, 4], "b": [1, 2]}):
        np.savez_compressed(tmp_path / "d.npz", **values)
        for name, expected in values.items():
            job = {"source": {"npy": {"x": {"path": "d.npz", "from": name}}}, "stages": ["cache"]}
            assert feedline.items(job)["x"] == expected


def test_class_names_that_were_spoilt_by_hand_are_not_dropped_in_silence(feedline, tmp_path):
    np.save(tmp_path / "label.npy", [0, 1])
    (tmp_path / "classes.json").write_text('{"version": 1, // renamed\n"classes": ["cat", "dog"]}')
    job = {"source": {"npy": {"label": "label.npy"}}}
    assert "classes.json, line 1: JSON has no comments" in feedline.attempt(job).stderr


def test_a_sample_s_array_may_be_in_fortran_order(feedline, tmp_path):
    array, stored = numbers(3, dtype=">f4").T, io.BytesIO()
    np.save(stored, array)
    (tmp_path / "a.tar").write_bytes(archive([("0.npy", stored.getvalue())]))
    assert_array_equal(feedline.items({"source": {"webdataset": "a.tar"}})["npy"][0], array)
