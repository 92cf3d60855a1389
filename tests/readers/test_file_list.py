import gzip
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.folders import put_image

NAMES = ["pics/a.jpg", "pics/b c.png", "pics/é.JPEG"]
ROWS = [
    ["file", "kind", "age", "weight"],
    *zip(NAMES, ["dog", "cat", "dog"], ["3", "-1", "20"], ["0.5", "12.25", "7"], strict=True),
]


def text_of(rows=ROWS, delimiter=",", ending="\n"):
    return "".join(delimiter.join(row) + ending for row in rows)


CLEAN = text_of()


@pytest.fixture
def files(tmp_path):
    return [put_image(tmp_path / "data" / name, grey).read_bytes() for grey, name in enumerate(NAMES)]


@pytest.fixture
def job(tmp_path, files):
    def write(text, **options):
        (tmp_path / "data" / "list.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return {"source": {"file_list": {"path": "data/list.csv", **options}}}

    return write


def contents(column):
    return [row.tobytes() for row in column]


def classes_of(feedline, job):
    plan = feedline.call("feedline", "explain", feedline.job_file(job), "--json")
    return json.loads(plan.stdout)["source"]["classes"]


SAVED_AS = {
    "clean": CLEAN,
    "Excel's UTF-8": "\ufeff" + text_of(ending="\r\n"),
    "old Mac": text_of(ending="\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": text_of(delimiter="\t"),
    "German": "sep=;\n" + text_of(delimiter=";").replace("0.5", "0,5").replace("12.25", "12,25"),
    "quoted": "\ufeff" + text_of([[f'"{cell}"' for cell in row] for row in ROWS]),
    "blank rows": "\n" + text_of(ending="\n,,,\n \n"),
    "padding": text_of(delimiter=" \u00a0,  "),
    "margins": text_of([["", *row, "", ""] for row in ROWS]),
    "title": "Pets of the year,,,\n\n" + CLEAN,
    "pandas' index": text_of([[str(n - 1) if n else "", *row] for n, row in enumerate(ROWS)]),
    "whole numbers as floats": CLEAN.replace(",3,", ",3.0,").replace("20", "2E+01"),
    "backslashes": CLEAN.replace("/", "\\"),
    "joined": text_of(ROWS[:2]) + "\ufeff" + text_of([ROWS[0], *ROWS[2:]]),
    "compressed": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_list_reads_the_same_however_it_was_saved(feedline, job, files, form):
    items = feedline.items(job(SAVED_AS[form]))
    assert sorted(items) == ["age", "file", "kind", "weight"]
    assert contents(items["file"]) == files
    assert_array_equal(items["kind"], np.int32([1, 0, 1]), strict=True)
    assert_array_equal(items["age"], np.int32([3, -1, 20]), strict=True)
    assert_array_equal(items["weight"], np.float32([0.5, 12.25, 7]), strict=True)


REFUSED = {
    "line 1: this is not UTF-8": CLEAN.encode("utf-16"),
    "line 4: this is not UTF-8": CLEAN.encode("cp1252"),
    "line 3: a quote is never closed": CLEAN.replace("cat", '"cat'),
    "line 3: a quote is out of place": CLEAN.replace("cat", 'c"at'),
    "line 3: it has 5 cells, but the header on line 1 has 4": CLEAN.replace("cat", "cat, wild"),
    "line 3: column 'kind' is empty": CLEAN.replace("cat", ""),
    "line 3: '#N/A' in column 'kind' is a spreadsheet's error": CLEAN.replace("cat", "#N/A"),
    "line 7: 'unknown' in column 'age' is not a plain number": text_of(ending="\r\n\r\n").replace(
        "20", "unknown"
    ),
    "line 4: '2,000' in column 'age' is not a plain number": CLEAN.replace("20", '"2,000"'),
    "line 2: '50%' in column 'weight'": CLEAN.replace("0.5", "50%"),
    "line 2: there is no file 'data/gone/a.jpg', nor any other": CLEAN.replace("pics", "gone"),
    "the header has 'age' more than once": CLEAN.replace("kind", "age"),
    "the list has no rows after its header": text_of(ROWS[:1]),
    "the list has no rows": "",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_list_that_cannot_be_trusted_names_the_line_and_cause(feedline, job, cause):
    message = feedline.failure(job(REFUSED[cause]))
    assert "data/list.csv" in message
    assert cause in message


def test_a_headerless_list_is_images_and_labels(feedline, job, files):
    items = feedline.items(job('Validation\na.jpg 65\n"b c.png"   970\né.JPEG 230\n', root="data/pics"))
    assert contents(items["image"]) == files
    assert items["label"] == [65, 970, 230]
    assert contents(feedline.items(job("pics/b c.png\n" * 2))["image"]) == [files[1]] * 2


def test_files_come_first_and_paths_may_be_absolute(feedline, job, tmp_path):
    rows = job(f"label,photo\n5000000000,{tmp_path}/data/pics/b c.png\n")
    items = feedline.items({**rows, "stages": ["decode"]})
    assert_array_equal(items["photo"][0], np.ones((4, 6, 3)))
    assert_array_equal(items["label"], np.int64([5_000_000_000]), strict=True)


def test_one_name_gives_an_image_and_its_mask(feedline, job, tmp_path):
    paths = [
        put_image(tmp_path / "data" / name, grey)
        for grey, name in enumerate(["i/07.jpg", "i/3.jpg", "m/07.png", "m/3.png"])
    ]
    columns = {"image": {"from": 1, "pattern": "i/{}.jpg"}, "mask": {"from": 1, "pattern": "m/{}.png"}}
    for text, chosen in {
        "07\n3\n": columns,
        "id\n07\n3\n": columns,
        "i/07.jpg m/07.png\ni/3.jpg m/3.png": None,
    }.items():
        items = feedline.items(job(text, columns=chosen))
        assert contents(items["image"] + items["mask"]) == [path.read_bytes() for path in paths]


def test_columns_choose_fields_and_types(feedline, job):
    columns = {
        "image": {"from": "FILE"},
        "name": {"type": "string", "from": "file"},
        "age": "int64",
        "group": {"type": "class", "from": 3},
        "label": {"from": "kind", "classes": ["dog", "emu", "cat"]},
        "weight": "float64",
    }
    rows = job(CLEAN.replace(",3,", ",3.0,"), columns=columns)
    items = feedline.items(rows)
    assert [name.item().decode() for name in items["name"]] == NAMES
    assert_array_equal(items["age"], np.int64([3, -1, 20]), strict=True)
    assert_array_equal(items["weight"], np.float64([0.5, 12.25, 7]), strict=True)
    assert items["group"] == [2, 0, 1]
    assert items["label"] == [0, 2, 0]
    assert classes_of(feedline, rows) == ["dog", "emu", "cat"]


@pytest.mark.parametrize(
    ("columns", "status", "cause"),
    [
        ({"kinds": "class"}, 2, "line 1: the header has no 'kinds'; did you mean 'kind'?"),
        ({"a": {"from": 5}}, 2, "are 1 to 4"),
        ({"file": {"pattern": "x.jpg"}}, 2, "with {} where the cell goes"),
        ({"file": {"values": ["x.jpg"]}}, 2, "give only one of the two"),
        ({"weight": "int32"}, 1, "line 2: '0.5' in column 'weight' is not a whole number"),
        ({"kind": {"classes": ["dog"]}}, 1, "line 3: 'cat' in column 'kind' is not one of its `classes`"),
    ],
)
def test_columns_that_do_not_fit_the_list_are_refused(feedline, job, columns, status, cause):
    assert cause in feedline.failure(job(CLEAN, columns=columns), status=status)


def test_lists_may_be_written_in_the_job(feedline, files):
    columns = {"image": {"values": NAMES}, "label": {"values": ["b", "a", "B"]}}
    job = {"source": {"file_list": {"root": "data", "columns": columns}}}
    items = feedline.items(job)
    assert contents(items["image"]) == files
    assert items["label"] == [2, 1, 0]
    assert classes_of(feedline, job) == ["B", "a", "b"]
    for twin in ("É b.", "é b", "É\u00a0b", "É \uff42"):
        columns["label"]["values"] = ["É b", "a", twin]
        assert "which are two classes" in feedline.attempt(job).stderr
    columns["label"]["values"].pop()
    assert "'label' has 2 values, but 'image' has 3" in feedline.failure(job, status=2)


def test_a_missing_or_broken_file_is_a_bad_row_with_its_line(feedline, job, tmp_path):
    (tmp_path / "data" / NAMES[0]).unlink()
    (tmp_path / "data" / NAMES[2]).write_text("no image")
    result = feedline.attempt({**job(CLEAN), "on_error": "skip", "stages": ["decode"]})
    assert json.loads(result.stdout)["epochs"][0]["samples"] == 1
    assert "data/list.csv, line 2: data/pics/a.jpg: cannot read the file" in result.stderr
    assert "data/list.csv, line 4: data/pics/é.JPEG: decode" in result.stderr


def test_pk_sampler_needs_no_file_to_know_its_label(feedline, job):
    rows = job("pics/a.jpg,9\ngone.jpg,4\npics/b c.png,5\n")
    assert feedline.items({**rows, "stages": [{"pk_sampler": 1}, {"skip": 1}]})["label"] == [5, 9]
