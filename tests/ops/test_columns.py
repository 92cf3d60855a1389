"""project, rename and filter."""

import json

import pytest
from support.folders import numbered_folder
from support.tables import table, values

ROWS = [
    {"x": 0, "big": 2**62, "score": 0.1, "kind": "cat", "tokens": []},
    {"x": 1, "big": 2**62 + 1, "score": 0.5, "kind": "dog", "tokens": [1]},
    {"x": 2, "big": -3, "score": float("nan"), "kind": "cats", "tokens": [1, 2]},
    {"x": 3, "big": 7, "score": 2.0, "kind": "", "tokens": [1, 2, 3]},
]


def plan_of(feedline, job):
    return json.loads(feedline.call("feedline", "explain", feedline.job_file(job), "--json").stdout)


def test_project_and_rename_move_columns_without_ending_a_pass(feedline, tmp_path):
    rename = {"rename": {"input_columns": ["image", "index"], "output_columns": ["index", "image"]}}
    stages = [
        "decode",
        {"project": ["index", "image"]},
        {"invert": {"column": "image"}},
        rename,
        {"batch": 2},
    ]
    job = {"source": numbered_folder(tmp_path / "data", 2), "stages": stages}
    plan = plan_of(feedline, job)
    assert [(column["name"], column["type"]) for column in plan["columns"]] == [
        ("image", "int64"),
        ("index", "uint8"),
    ]
    assert plan["fused"] == [["decode", "invert"]]
    items = feedline.items(job)
    assert items["image"][0].tolist() == [0, 1]
    assert items["index"][0][:, 0, 0, 0].tolist() == [255, 251]


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ({"column": "x", "equal": [3, 1]}, [1, 3]),
        ({"column": "x", "not_equal": [3, 1]}, [0, 2]),
        ({"column": "x", "greater_than": 0, "at_most": 2.5}, [1, 2]),
        ({"column": "x", "at_least": 1, "less_than": 3}, [1, 2]),
        ({"column": "big", "equal": 2**62 + 1}, [1]),
        ({"column": "score", "equal": 0.1}, [0]),
        ({"column": "score", "at_least": 0}, [0, 1, 3]),
        ({"column": "kind", "equal": ["cat", ""]}, [0, 3]),
        ({"column": "kind", "not_equal": "dog"}, [0, 2, 3]),
        ({"column": "tokens", "of": "length", "at_least": 2}, [2, 3]),
    ],
)
def test_filter_keeps_the_rows_for_which_every_comparison_holds(feedline, condition, kept):
    job = {"source": table(feedline, ROWS), "stages": [{"filter": condition}, {"project": "x"}]}
    assert values(feedline, job) == [kept]


@pytest.mark.parametrize(
    ("stage", "status", "expected"),
    [
        ({"project": ["x", "scor"]}, 2, "did you mean 'score'?"),
        ({"project": ["x", "x"]}, 2, "already a column 'x'"),
        ({"rename": {"input_columns": "x", "output_columns": "big"}}, 2, "two columns named 'big'"),
        ({"rename": {"input_columns": "x", "output_columns": ["a", "b"]}}, 2, "one new name for each"),
        ({"filter": {"column": "x"}}, 2, "give either comparisons"),
        ({"filter": {"column": "x", "equal": "cat"}}, 2, "'cat' is no number"),
        ({"filter": {"column": "kind", "less_than": 3}}, 2, "can only be equal or not"),
        ({"filter": {"column": "tokens", "equal": 1}}, 1, "record 0: filter"),
    ],
)
def test_a_wrong_column_op_is_refused_with_the_fix(feedline, stage, status, expected):
    assert expected in feedline.failure({"source": table(feedline, ROWS), "stages": [stage]}, status=status)
