"""What a list's cells become. pandas is the reference."""

import io
import json
import unicodedata

import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal
from support.folders import put_image


@pytest.fixture
def job(tmp_path):
    """A list of `a.png` with these columns of cells, as pandas writes it."""
    put_image(tmp_path / "a.png")

    def write(cells, columns=None, delimiter=","):
        frame = pandas.DataFrame({"file": "a.png", **cells})
        frame.to_csv(tmp_path / "list.csv", index=False, sep=delimiter)
        return {"source": {"file_list": {"path": "list.csv", "columns": columns}}}

    return write


def lists(column):
    return [row.tolist() for row in column]


def test_truth_values_floats_with_gaps_and_text_are_what_pandas_reads(feedline, job, tmp_path):
    marks = ["", "NaN", "nan", "NA", "N/A", "n/a", "<NA>", "null", "NULL", "None", "#N/A", "-1.#IND"]
    cells = {
        "truth": ["True", "false", "TRUE", "False"] * 4,
        "always": ["True"] * 16,
        "gaps": [*marks, "1.0", "-1.0", "0.0", "1.0"],
        "ages": ["7", ""] * 8,
        "ids": ["123456789", ""] * 8,
        "unknown": [""] * 16,
        "extremes": ["inf", "-Infinity", "1e-3", ".5"] * 4,
        "label": [f"a dog, number {n} of 16" for n in range(15)] + ["2020"],
        "caption": ["dog", "", "cat", "dog"] * 4,
        "chinese": [f"一只狗在草地上跑{n}" for n in range(16)],
    }
    items = feedline.items(job(cells))
    expected = pandas.read_csv(tmp_path / "list.csv")
    floats = dict.fromkeys(["gaps", "ages", "unknown", "extremes"], np.float32)
    for name, dtype in {"truth": bool, "always": bool, "ids": np.float64, **floats}.items():
        assert_array_equal(items[name], expected[name].to_numpy(dtype), strict=True)
    for name in ("label", "caption", "chinese"):
        assert [text.item().decode() for text in items[name]] == expected[name].fillna("").tolist()


def test_a_stated_type_settles_gaps_and_truth_values(feedline, job):
    cells = {
        "a": ["1", "", "3"],
        "b": ["True", "", "False"],
        "c": ["yes", "0", "1.0"],
        "d": [True, True, False],
    }
    items = feedline.items(job(cells, {"a": "float32", "b": "float64", "c": "bool", "d": "int32"}))
    assert_array_equal(items["a"], np.float32([1, np.nan, 3]), strict=True)
    assert_array_equal(items["b"], np.float64([1, np.nan, 0]), strict=True)
    assert_array_equal(items["c"], np.bool_([1, 0, 1]), strict=True)
    assert_array_equal(items["d"], np.int32([1, 1, 0]), strict=True)


def test_names_that_start_with_digits_or_repeat_are_classes(feedline, job):
    cells = {
        "ages": ["20-29", "3-9", "more than 70", "70+"],
        "ranges": ["20-29", "3-9", "0-2", "3-9"],
        "cars": ["911", "Boxster", "Cayenne", "911"],
        "things": ["3d_printer", "7up", "0x10", "1st"],
        "dates": ["2024-01-02", "2023-12-31", "2024-01-02", "2024-01-02"],
        "bins": ["[20-30]", "[UNK]", "[0-20]", "[UNK]"],
        "food": ["hot dog", "dog", "ice cream", "pizza"],
        "fish": ["tench, Tinca tinca", "great white shark, man-eater"] * 2,
    }
    rows = job(cells)
    items = feedline.items(rows)
    for name, names in cells.items():
        assert items[name] == pandas.Categorical(names).codes.tolist(), name
    assert feedline.attempt(rows).stderr == ""


def test_both_normal_forms_are_one_class_and_one_column(feedline, job):
    composed, decomposed = (unicodedata.normalize(form, "été") for form in ("NFC", "NFD"))
    cells = {decomposed: [decomposed, "zoo", composed]}
    columns = {"own": {"from": composed}, "given": {"from": composed, "classes": [decomposed, "zoo"]}}
    items = feedline.items(job(cells, columns))
    assert (items["own"], items["given"]) == ([1, 0, 1], [0, 1, 0])


@pytest.mark.parametrize("separator", [",", " ", "|", ";", ", "])
def test_several_labels_become_a_list_or_a_vector(feedline, job, separator):
    names, numbers = [["scab"], ["scab", "rust"], [], ["mildew", "rust"]], [[1, 10], [2], [], [0, 10]]
    cells = {
        "names": [separator.join(n) for n in names],
        "ids": [separator.join(map(str, n)) for n in numbers],
    }
    several = {"separator": separator}
    columns = {
        "label": {"from": "names", "multi_hot": True, **several},
        "names": several,
        "ids": several,
        "hot": {"from": "ids", "multi_hot": True, **several},
        "wide": {"from": "ids", "multi_hot": True, "num_classes": 12, **several},
    }
    rows = job(cells, columns)
    items = feedline.items(rows)
    dummies = pandas.Series([cell or None for cell in cells["names"]]).str.get_dummies(separator)
    assert_array_equal(items["label"], dummies.to_numpy(np.float32), strict=True)
    plan = json.loads(feedline.call("feedline", "explain", feedline.job_file(rows), "--json").stdout)
    assert plan["source"]["classes"] == list(dummies.columns)
    assert [list(dummies.columns[labels]) for labels in items["names"]] == names
    assert lists(items["ids"]) == numbers
    for name, width in {"hot": 11, "wide": 12}.items():
        assert lists(items[name]) == [[float(n in row) for n in range(width)] for row in numbers]
    batch = feedline.items({**rows, "stages": [{"batch": {"batch_size": 4, "ragged": ["names", "ids"]}}]})
    assert lists(batch["ids"] + batch["ids_offsets"]) == [[1, 10, 2, 0, 10], [0, 2, 3, 3, 5]]


def test_lists_that_pandas_wrote_need_no_key(feedline, job):
    cells = {
        "ids": [[1, 10], [], [3]],
        "names": [["it's", "b, c"], ["a"], []],
        "arrays": [np.array([0.5, -2]), np.array([1.0]), np.arange(40.0)],
    }
    items = feedline.items(job(cells))
    assert lists(items["ids"]) == cells["ids"]
    assert lists(items["names"]) == [[2, 1], [0], []]
    assert lists(items["arrays"]) == lists(cells["arrays"])


def test_a_cache_and_a_state_tell_lists_with_the_same_numbers_apart(feedline, running_server, job):
    def cached(*cells):
        return {
            **job({"ids": cells}, {"file": "file", "ids": {"separator": " "}}),
            "stages": ["decode", "cache"],
        }

    feedline.run(cached("1 2", "3"), "--stop-after", 1, "--save-state", "state")
    assert lists(feedline.items(cached("1 2", "3"))["ids"]) == [[1, 2], [3]]
    assert lists(feedline.items(cached("1", "2 3"))["ids"]) == [[1], [2, 3]]
    assert feedline.attempt(cached("1", "2 3"), "--resume", "state").returncode != 0


@pytest.mark.parametrize(
    ("cells", "column", "message"),
    [
        (
            ["3", "1,10"],
            None,
            "line 3: '1,10' in column 'labels' may be two values, or one with a decimal comma",
        ),
        (["16 0", "7"], None, "line 2: '16 0' in column 'labels' is not a plain number; write it as 1234"),
        (["1|2", "3|4"], None, "give the column a `separator`"),
        (["scab", "scab rust", "rust"], None, "line 3: 'scab rust' in column 'labels' may be several labels"),
        (["Edema|Mass", "No Finding"], None, '`separator: "|"`'),
        (["cat, dog", "cat", "dog"], None, '`separator: ","`'),
        (
            ["1", "", "3"],
            None,
            "line 3: column 'labels' is empty; fill it in, remove the row, or give the col",
        ),
        (["1", "NaN"], None, "'NaN' in column 'labels' marks a missing value"),
        (["True", ""], None, "the type float32"),
        (["1", "2", "3+"], None, "'3+' in column 'labels' is not a plain number"),
        (["1", "9" * 20], None, "is too large for int64"),
        (["0.5", "#DIV/0!", "1"], None, "is a spreadsheet's error value"),
        (["[[1, 2], [3, 4]]"], None, "is not a flat list"),
        (
            ["1", "2 -1"],
            {"separator": " ", "multi_hot": True},
            "line 3: '-1' in column 'labels' has the label -1",
        ),
        (["1 5"], {"separator": " ", "multi_hot": True, "num_classes": 5}, "has places for 0 to 4"),
        (["0.5"], {"multi_hot": True}, "`multi_hot` needs class names or labels"),
        (["a"], {"separator": ",", "type": "string"}, "only if it holds numbers or classes"),
        (["a"], {"num_classes": 3}, "only with `multi_hot`"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_key_that_settles_it(feedline, job, cells, column, message):
    done = feedline.attempt(job({"labels": cells}, column and {"labels": column}))
    assert done.returncode != 0 and message in done.stderr


def test_a_decimal_comma_needs_semicolons_or_a_type_and_is_never_assumed_of_labels(feedline, job):
    cells = ["1,10", "0,5"]
    expected = pandas.read_csv(io.StringIO("\n".join(cells)), sep=";", decimal=",", header=None)[0]
    rows = job({"x": cells}, delimiter=";")
    assert_array_equal(feedline.items(rows)["x"], expected.to_numpy(np.float32))
    assert_array_equal(feedline.items(job({"x": cells}, {"x": "float64"}))["x"], expected)
    assert "may be two values" in feedline.failure(job({"x": cells}, delimiter="\t"))
    assert "may be two values" in feedline.failure(job({"labels": cells}, delimiter=";"))


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["clear primary", "haze primary", "clear water", "haze water"], "whose words recur in others"),
        ([f"p{n}" for n in range(60)], "has 60 different values in 60"),
        (["cat", "nan", "dog"], "has the class 'nan'"),
    ],
)
def test_doubtful_classes_draw_a_warning_until_the_type_is_stated(feedline, job, cells, warning):
    assert warning in feedline.attempt(job({"x": cells})).stderr
    assert feedline.attempt(job({"x": cells}, {"x": "class"})).stderr == ""
