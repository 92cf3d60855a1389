"""Running many array ops in one job: each case is a column with its own stages."""

import json

import numpy as np

from support.images import assert_same
from support.tfrecords import write_examples

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = ["bool", *INTEGERS, "float16", "float32", "float64"]


def random_array(rng, shape, dtype):
    if dtype == "S":
        return np.asarray(rng.choice([b"a", b"bc", b"def"], shape), "S3")
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in INTEGERS:
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    return np.asarray(rng.normal(0, 50, shape), dtype)


def job_of(folder, arrays, stages):
    """A job of one row, in which the arrays are the columns c0, c1 and so on."""
    features, columns, loading = {}, [], []
    for number, array in enumerate(arrays):
        name, is_text = f"c{number}", array.dtype.kind == "S"
        features[name] = array.ravel().tolist() if is_text else array.tobytes()
        columns.append({"name": name, "type": "string" if is_text else "uint8", "rank": 1})
        shaped = {"shape": array.shape, "column": name}
        loading.append(
            {"reshape": shaped} if is_text else {"decode_raw": {"data_type": array.dtype.name, **shaped}}
        )
    write_examples(folder / "cases", [features])
    (folder / "cases.json").write_text(json.dumps({"columns": columns}))
    return {"source": {"tfrecord": {"files": "cases", "schema": "cases.json"}}, "stages": [*loading, *stages]}


def assert_equal(actual, expected):
    """Strings may differ in the width that they are padded to."""
    expected = np.asarray(expected)
    if expected.dtype.kind == "S":
        assert (actual.shape, actual.tolist()) == (expected.shape, expected.tolist())
    else:
        assert_same(actual, expected)


def check_cases(feedline, cases, compare=assert_equal):
    """Each case is an array, its stages and the result, whose shape `explain` must foresee."""
    stages = [{"compose": {"column": f"c{number}", "stages": case[1]}} for number, case in enumerate(cases)]
    job = job_of(feedline.folder, [case[0] for case in cases], stages)
    items = feedline.items(job)
    plan = json.loads(feedline.call("feedline", "explain", feedline.job_file(job), "--json").stdout)
    shapes = {column["name"]: tuple(column["shape"]) for column in plan["columns"]}
    for number, (array, chain, expected) in enumerate(cases):
        try:
            compare(items[f"c{number}"][0], expected)
            assert shapes[f"c{number}"] == np.shape(expected)
        except AssertionError as error:
            raise AssertionError(f"{chain} on {array!r}") from error
