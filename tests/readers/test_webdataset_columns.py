"""The source `webdataset`: from fields to columns."""

import gzip
import io
import json
import pickle

import numpy as np
import pytest
from support.images import encode, noise
from support.outputs import described
from support.tars import write_samples

JPEG, PNG = encode(noise(8, 8, 3), "JPEG"), encode(noise(8, 8, 3), "PNG")
FILLER = {"pad": bytes(8 << 20)}  # What follows it is not among the leading samples.


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def job(tmp_path):
    def make(samples, **options):
        write_samples(tmp_path / "data.tar", samples)
        return {"source": {"webdataset": {"files": "data.tar", **options}}}

    return make


def values(feedline, job):
    return {name: [row.tolist() for row in rows] for name, rows in feedline.items(job).items()}


def types(feedline, job):
    return {column["name"]: column["type"] for column in described(feedline, job)["columns"]}


def test_each_field_is_read_by_its_extension(feedline, job):
    pickled, array = pickle.dumps(print), np.arange(6, dtype=">i2").reshape(2, 3)
    sample = {"cls": " 007\r\n", "depth.npy": npy(array), "en.txt": "\ufeffné\n", "id": "a-1", "jpg": JPEG}
    sample |= {"json": '{"a": 1}', "mask.png": PNG, "pkl": pickled, "txt.gz": gzip.compress(b"a") * 2}
    assert list(types(feedline, job([sample])))[:3] == ["jpg", "mask.png", "cls"]
    rows = {name: row for name, (row,) in feedline.items(job([sample])).items()}
    assert [rows[name].tobytes() for name in ("jpg", "mask.png", "pkl")] == [JPEG, PNG, pickled]
    assert [rows[name].item() for name in ("en.txt", "id", "json", "txt.gz")] == [
        "né\n".encode(),
        b"a-1",
        b'{"a": 1}',
        b"aa",
    ]
    assert (rows["cls"].dtype, rows["cls"].tolist()) == (np.int64, 7)
    assert (rows["depth.npy"].dtype, rows["depth.npy"].tolist()) == (np.int16, array.tolist())


def test_columns_choose_rename_and_cast(feedline, job):
    samples = [
        {"jpg": b"j", "png": b"no", "cls": 1, "score": "0.5"},
        {"png": b"p", "cls": "-2", "score": "1e3"},
    ]
    columns = {"image": "jpg;PNG", "label": {"from": "cls", "type": "int8"}, "score": {"type": "float32"}}
    columns |= {"raw": {"from": "cls", "type": "bytes"}, "key": "__key__", "url": "__url__"}
    assert values(feedline, job(samples, columns=columns)) == {
        "image": [[ord("j")], [ord("p")]],
        "label": [1, -2],
        "score": [0.5, 1000],
        "raw": [list(b"1"), list(b"-2")],
        "key": [b"00000", b"00001"],
        "url": [b"data.tar"] * 2,
    }
    assert list(types(feedline, job(samples, columns=["score", "cls"], with_keys=True))) == [
        "score",
        "cls",
        "__key__",
    ]


def test_a_png_among_jpegs_is_the_image_too(feedline, job):
    for samples in ([{"jpg": JPEG}, {"png": PNG}], [{"jpg": JPEG, **FILLER}, {"png": PNG, "pad": b""}]):
        rows = feedline.items(job(samples) | {"stages": [{"project": "jpg"}]})
        assert [row.tobytes() for row in rows["jpg"]] == [JPEG, PNG]


def test_a_missing_field_is_null_a_default_or_a_bad_row(feedline, job):
    samples = [{"cls": 1, "txt": "a"}, {"cls": 2}, {"txt": "bc"}]
    batched = values(feedline, job(samples) | {"stages": [{"batch": 3}]})
    assert batched == {
        "cls": [[1, 2, 0]],
        "cls_valid": [[True, True, False]],
        "txt": [[b"a", b"", b"bc"]],
        "txt_valid": [[True, False, True]],
    }
    given = job(samples, columns=["cls", "txt"], defaults={"cls": -1, "txt": "none"}, nullable="txt")
    assert values(feedline, given) == {
        "cls": [1, 2, -1],
        "txt": [b"a", b"none", b"bc"],
        "txt_valid": [True, False, True],
    }
    message = feedline.failure(job(samples, columns="txt"))
    assert "data.tar, record 1: the sample '00001' has no 'txt', among the fields cls; `defaults`" in message


def test_a_late_field_draws_a_warning_and_stops_an_output(feedline, job):
    late = job([FILLER, {"pad": b"", "txt": "late"}])
    assert "record 1: the field 'txt' is left out" in feedline.attempt(late).stderr
    assert "would lose the field 'txt'" in feedline.failure(late | {"output": {"tfrecord": "out"}}, status=2)


DOCUMENTS = [
    {
        "n": 2**53 + 1,
        "x": 1,
        "ok": True,
        "text": 'é"\n😀',
        "in": {"a.b": [[1, 2], [3, 4]]},
        "tags": ["a", "bc"],
    },
    {"n": -1, "x": float("-inf"), "ok": False, "text": "NaN", "in": {"a.b": []}, "tags": [], "odd": [1, "a"]},
    {"n": 0, "x": 0.1, "ok": None, "text": "", "in": {"a.b": [[5, 6]]}, "tags": ["d"], "hash": 2**64 - 1},
]


def test_the_keys_of_json_are_columns(feedline, job):
    samples = [{"meta.json": json.dumps(each, indent=n or None)} for n, each in enumerate(DOCUMENTS)]
    every = job(samples, columns="meta.json.*")
    kinds = {
        "n": "int64",
        "x": "float64",
        "ok": "bool",
        "text": "string",
        "in.a.b": "int64",
        "tags": "string",
    }
    assert types(feedline, every).items() >= (kinds | {"odd": "string", "hash": "uint64"}).items()
    rows = values(feedline, every)
    assert [rows[name] for name in ("n", "x")] == [[each[name] for each in DOCUMENTS] for name in ("n", "x")]
    assert [text.decode() for text in rows["text"]] == [each["text"] for each in DOCUMENTS]
    assert rows["in.a.b"] == [each["in"]["a.b"] for each in DOCUMENTS]
    assert (rows["ok"], rows["ok_valid"]) == ([True, False, False], [True, True, False])
    assert (rows["tags"], rows["hash"][2]) == ([[b"a", b"bc"], [], [b"d"]], 2**64 - 1)
    assert json.loads(rows["odd"][1]) == [1, "a"]


def test_nan_in_the_place_of_text_is_missing(feedline, job):
    samples = [{"json": '{"caption": NaN}'}, {"json": '{"caption": "NaN"}'}]
    assert values(feedline, job(samples, columns="json.*")) == {
        "caption": [b"", b"NaN"],
        "caption_valid": [False, True],
    }


def test_a_key_may_stand_in_for_a_field(feedline, job):
    samples = [{"cls": 1}, {"json.gz": gzip.compress(b'\xef\xbb\xbf{"Label": 2.0, "w": NaN}')}]
    columns = {
        "label": {"from": "cls;json.gz.Label", "type": "int32"},
        "w": "json.gz.w",
        "boxes": "json.gz.boxes",
    }
    rows = values(feedline, job(samples, columns=columns, defaults={"w": 1, "boxes": []}))
    assert (rows["label"], rows["w"][0], rows["boxes"]) == ([1, 2], 1, [[], []]) and np.isnan(rows["w"][1])


@pytest.mark.parametrize(
    ("field", "good", "bad", "cause"),
    [
        ("cls", "1", "cat", '"cat" is no int64'),
        ("cls", "1", "1.5", "1.5 is no int64"),
        ("cls", "1", str(2**63), "is no int64"),
        ("txt", "a", "é".encode("latin-1"), "not UTF-8"),
        ("txt", "a", "a".encode("utf-16-le"), "not UTF-8"),
        ("txt.gz", gzip.compress(b"a"), gzip.compress(b"a")[:-3], "not GZIP data, or is damaged"),
        ("npy", npy(np.ones(2)), npy(np.ones(2))[:-1], "cut short"),
        ("npy", npy(np.ones(2)), npy(np.array([print])), "pickled Python objects"),
        ("npy", npy(np.ones(2)), npy(np.ones(2, "f4")), "the array is float32[2]"),
        ("json.a", '{"a": 1}', '{"a": 0.5}', "0.5 is no int64"),
        ("json.a", '{"a": [[1]]}', '{"a": [[1], []]}', "is no int64[-1, -1]"),
        ("json.a", '{"a": 1}', "{'a': 1}", "it is not JSON"),
        ("json.a", '{"a": 1}', "[" * 65, "more than 64 levels"),
    ],
    ids=range(13),
)
def test_a_value_that_does_not_fit_is_a_bad_row(feedline, job, field, good, bad, cause):
    member = field.removesuffix(".a")
    message = feedline.failure(job([{member: good, **FILLER}, {member: bad}], columns=field))
    assert f"data.tar, record 1: sample '00001': field '{field}': " in message and cause in message


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"columns": "clss"}, "did you mean 'cls'?"),
        ({"columns": "width"}, "did you mean 'json.width'?"),
        ({"columns": "jpg"}, "they have '1.jpg', since a key ends at the first dot"),
        ({"columns": ["cls", "cls"]}, "named twice"),
        ({"columns": {"x": "1.jpg;cls"}}, "hold unlike things"),
        ({"nullable": "clss"}, "nullable: there is no column 'clss'"),
        ({"defaults": {"cls": "cat"}}, "defaults: 'cls': \"cat\" is no int64"),
    ],
    ids=range(7),
)
def test_a_mistake_in_the_job_is_refused_with_advice(feedline, job, options, advice):
    assert advice in feedline.failure(
        job([{"1.jpg": JPEG, "cls": 1, "json": '{"width": 1}'}], **options), status=2
    )
