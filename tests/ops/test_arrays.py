"""The array ops against NumPy, on seeded random types, shapes and arguments."""

import itertools

import numpy as np
import pytest
from support.arrays import INTEGERS, NUMBERS, assert_equal, check_cases, job_of, random_array
from support.images import assert_same, noise, transformed
from support.tfrecords import write_examples

CASES = 78


def some_arrays(rng, dtypes=(*NUMBERS, "S"), least_rank=0, least_size=0):
    for dtype in itertools.islice(itertools.cycle(dtypes), CASES):
        sizes = [1, 1, 2, 3, 4, 5, 11] + ([] if dtype == "S" else [least_size])
        yield random_array(rng, rng.choice(sizes, rng.integers(least_rank, 4)).tolist(), dtype)


def some_value(rng, array):
    """As a job writes it, and as NumPy takes it."""
    if array.dtype.kind == "S":
        return "wider", np.array(b"wider")
    value = random_array(rng, (), array.dtype.name)
    return value.item(), value


def either_sign(rng, axes, rank):
    return [int(axis - rank * rng.integers(2)) for axis in axes]


def reshape(rng, array):
    shape = rng.permutation([*array.shape, 1]).tolist()
    shape = [-1, *shape[2:]] if array.size else shape
    return {"reshape": shape}, array.reshape(shape)


def squeeze(rng, array):
    axes = either_sign(
        rng, [i for i, size in enumerate(array.shape) if size == 1 and rng.integers(2)], array.ndim
    )
    return ({"squeeze": axes}, array.squeeze(tuple(axes))) if axes else ("squeeze", array.squeeze())


def expand_dims(rng, array):
    count = rng.integers(1, 4)
    axes = either_sign(rng, rng.permutation(array.ndim + count)[:count], array.ndim + count)
    return {"expand_dims": axes}, np.expand_dims(array, axes)


def transpose(rng, array):
    axes = either_sign(rng, rng.permutation(array.ndim), array.ndim) if rng.integers(4) else None
    return {"transpose": axes}, array.transpose(axes)


def broadcast_to(rng, array):
    shape = [int(rng.integers(12)) if size == 1 else size for size in [1] * rng.integers(3) + [*array.shape]]
    return {"broadcast_to": shape}, np.broadcast_to(array, shape)


def slicing(rng, array):
    terms = []
    for size in array.shape:
        parts = [rng.choice([None, int(rng.integers(-7, 8))]) for _ in range(2)]
        parts.append(rng.choice([None, 1, 2, -1, -3, 10**18]))
        index = int(rng.integers(-size, size)) if size and rng.integers(4) == 0 else None
        text = ":".join("" if part is None else str(part) for part in parts)
        terms.append((slice(*parts), text) if index is None else (index, str(index)))
    start, stop = sorted(rng.integers(len(terms) + 1, size=2))
    terms[start:stop] = [(..., "...")] if stop < len(terms) or rng.integers(2) else []
    terms.insert(rng.integers(len(terms) + 1), (None, "None"))
    key, texts = zip(*terms, strict=True)
    return {"slice": texts if rng.integers(2) else ", ".join(texts)}, array[key]


def fill(rng, array):
    written, value = some_value(rng, array)
    return {"fill": written}, np.full(array.shape, value)


def pad_end(rng, array):
    written, value = some_value(rng, array)
    shape = rng.integers(-1, 13, array.ndim).tolist()
    expected = np.full([old if new < 0 else new for old, new in zip(array.shape, shape, strict=True)], value)
    kept = tuple(map(slice, np.minimum(array.shape, expected.shape)))
    expected[kept] = array[kept]
    return {"pad_end": {"pad_shape": shape, "pad_value": written}}, expected


def concatenate(rng, array):
    if array.ndim == 0:
        return expand_dims(rng, array)
    axis = int(rng.integers(-array.ndim, array.ndim))
    before, after = ([some_value(rng, array) for _ in range(rng.integers(3))] for _ in range(2))
    shape = list(array.shape)
    shape[axis] = 1
    parts = [
        *(np.full(shape, value) for _, value in before),
        array,
        *(np.full(shape, value) for _, value in after),
    ]
    options = {
        "axis": axis,
        "prepend": [value for value, _ in before],
        "append": [value for value, _ in after],
    }
    return {"concatenate": options}, np.concatenate(parts, axis)


@pytest.mark.parametrize(
    "make", [reshape, squeeze, expand_dims, transpose, broadcast_to, slicing, fill, pad_end, concatenate]
)
def test_an_op_follows_numpy(feedline, make):
    rng = np.random.default_rng(1)
    drawn = [(array, *make(rng, array)) for array in some_arrays(rng)]
    check_cases(feedline, [(array, [stage], expected) for array, stage, expected in drawn])


def test_clip_follows_numpy(feedline):
    rng, cases = np.random.default_rng(2), []
    for array in some_arrays(rng, NUMBERS):
        low, high = np.sort(random_array(rng, 2, array.dtype.name))
        bounds = [(low, high), (low, None), (None, high)][rng.integers(3)]
        options = {
            key: bound.item() for key, bound in zip(("min", "max"), bounds, strict=True) if bound is not None
        }
        cases.append((array, [{"clip": options}], np.clip(array, *bounds)))
    extremes, floats = np.int8([-128, 0, 127]), np.float16([np.nan, -np.inf, 0.25, np.inf])
    cases.append((extremes, [{"clip": {"min": -1000, "max": 1e30}}], extremes))
    cases.append((floats, [{"clip": {"min": 0.1, "max": 1}}], np.float16([np.nan, 0.1, 0.25, 1])))
    check_cases(feedline, cases)


def pad_cases(mode, dtypes):
    rng = np.random.default_rng(3)
    for array in some_arrays(rng, dtypes, least_rank=1, least_size=0 if mode == "constant" else 2):
        if array.dtype.name in ("int64", "uint64") and mode in ("mean", "median", "linear_ramp"):
            array = array >> 20  # Beyond 53 bits, NumPy's sums depend on their order.
        forms = [(), (2,), (array.ndim, 2)]
        options = {"pad_width": rng.integers(0, 14, forms[rng.integers(3)]).tolist(), "mode": mode}
        values = rng.integers(1, 2 if array.dtype == bool else 7, forms[rng.integers(3)])
        if mode == "constant":
            options["constant_values"] = (values.astype(str) if array.dtype.kind == "S" else values).tolist()
        elif mode not in ("edge", "reflect", "symmetric", "wrap") and rng.integers(3):
            options["end_values" if mode == "linear_ramp" else "stat_length"] = values.tolist()
        yield array, [{"pad_array": options}], np.pad(array, **options)


@pytest.mark.parametrize(
    ("mode", "dtypes"),
    [(mode, [*NUMBERS, "S"]) for mode in ("constant", "edge", "reflect", "symmetric", "wrap")]
    + [(mode, NUMBERS) for mode in ("maximum", "minimum", "median")]
    + [(mode, ["bool", *INTEGERS]) for mode in ("mean", "linear_ramp")],
)
def test_pad_array_equals_np_pad(feedline, mode, dtypes):
    check_cases(feedline, list(pad_cases(mode, dtypes)))


@pytest.mark.parametrize("mode", ["mean", "linear_ramp"])
def test_pad_array_computes_floats_to_within_rounding(feedline, mode):
    def compare(actual, expected):
        assert actual.dtype == expected.dtype
        assert np.abs(actual - expected).max() <= 4 * np.finfo(actual.dtype).eps * np.abs(expected).max()

    check_cases(feedline, list(pad_cases(mode, ["float16", "float32", "float64"])), compare)


def test_nan_and_infinity_serve_as_values(feedline):
    array, holed = np.float32([1, 2]), np.float32([1, np.nan, 2])
    cases = [
        (array, [{"concatenate": {"prepend": "-.inf", "append": "nan"}}], np.float32([-np.inf, 1, 2, np.nan]))
    ]
    for mode in ("maximum", "minimum", "mean", "median"):
        cases.append((holed, [{"pad_array": {"pad_width": 1, "mode": mode}}], np.pad(holed, 1, mode)))
    check_cases(feedline, cases)


def test_concatenate_joins_columns_of_any_two_types(feedline):
    rng = np.random.default_rng(4)
    pairs = [(random_array(rng, (2, 3), a), random_array(rng, (2, 1), b)) for a in NUMBERS for b in NUMBERS]
    pairs.append((np.array([[b"a"], [b"b"]]), np.array([[b"long"], [b""]])))
    stages = [
        {"concatenate": {"axis": -1, "columns": [f"c{2 * n}", f"c{2 * n + 1}"]}} for n in range(len(pairs))
    ]
    items = feedline.items(job_of(feedline.folder, [array for pair in pairs for array in pair], stages))
    assert len(items) == len(pairs)
    for number, pair in enumerate(pairs):
        assert_equal(items[f"c{2 * number}"][0], np.concatenate(pair, -1))


def test_a_duplicate_changes_without_its_original(feedline):
    image = noise(4, 5, 3)
    stages = ["duplicate", {"duplicate": "third"}, {"invert": {"column": "c0_copy"}}]
    items = feedline.items(job_of(feedline.folder, [image], stages))
    for name, expected in {"c0": image, "third": image, "c0_copy": 255 - image}.items():
        assert_same(items[name][0], expected)


def test_array_ops_take_a_pending_image(feedline):
    image = noise(9, 7, 3)
    stages = ["horizontal_flip", "hwc2chw", {"clip": {"min": 9, "max": 99}}, {"slice": "::-1"}]
    assert_same(transformed(feedline, image, *stages), image[:, ::-1].transpose(2, 0, 1).clip(9, 99)[::-1])


def test_rows_of_varying_length_become_one_batch(feedline, tmp_path):
    write_examples(tmp_path / "text", [{"ids": np.arange(1, length + 1)} for length in (2, 0, 9)])
    stages = [{"slice": ":3"}, {"concatenate": {"prepend": 101, "append": 102}}, {"pad_end": 5}, {"batch": 3}]
    (batch,) = feedline.items({"source": {"tfrecord": {"files": "text"}}, "stages": stages})["ids"]
    assert batch.tolist() == [[101, 1, 2, 102, 0], [101, 102, 0, 0, 0], [101, 1, 2, 3, 102]]


def test_decode_raw_reads_either_byte_order_after_batch_and_names_a_bad_record(feedline, tmp_path):
    arrays = np.arange(12, dtype=">i4").reshape(2, 3, 2)
    write_examples(tmp_path / "raw", [{"data": array.tobytes()} for array in arrays])
    source = {"tfrecord": {"files": "raw"}}
    stage = {"decode_raw": {"data_type": "int32", "shape": [-1, 2], "little_endian": False}}
    (batch,) = feedline.items({"source": source, "stages": [{"batch": 2}, stage]})["data"]
    assert_same(batch, arrays.astype(np.int32))
    write_examples(tmp_path / "raw", [{"data": bytes(8)}, {"data": bytes(7)}])
    message = feedline.failure({"source": source, "stages": [stage]})
    assert "record 1" in message and "7 bytes are no whole number of int32" in message


def test_a_wrong_argument_is_refused_at_planning_with_the_fix(feedline):
    arrays = [np.zeros((2, 3), np.uint8), np.zeros((3, 2), np.uint8), np.array([b"a"])]
    for stage, words in [
        ({"reshape": [4, -1]}, "as many elements"),
        ({"reshape": [-1, -1]}, "only one size"),
        ({"squeeze": 0}, "not of size 1"),
        ({"expand_dims": 3}, "choose from -3 to 2"),
        ({"expand_dims": list(range(7))}, "limit of 8"),
        ({"transpose": [0, -2]}, "named twice"),
        ({"transpose": [0]}, "list each dimension once"),
        ({"broadcast_to": [2, 4]}, "each size must be 1"),
        ({"broadcast_to": [2**32, 2**32, 2, 3]}, "beyond the limit"),
        ({"slice": "::0"}, "a step that is not 0"),
        ({"slice": "0, 3"}, "no index 3 on axis 1"),
        ({"slice": "0, 0, 0"}, "give fewer"),
        ({"slice": "..., ..."}, "only once"),
        ({"concatenate": {"columns": ["c0", "c1"]}}, "must agree in all but axis 0"),
        ({"concatenate": {"columns": ["c0", "c2"]}}, "strings cannot be joined"),
        ({"clip": {"min": 2, "max": 1}}, "`min` at most `max`"),
        ({"clip": {"min": 0.5}}, "whole numbers"),
        ({"fill": -1}, "uint8 cannot hold '-1'"),
        ({"pad_end": [5]}, "one for each dimension"),
        ({"pad_array": [1, 2, 3]}, "a pair for each dimension"),
        ({"pad_array": {"pad_width": 1, "stat_length": 2}}, "no use for `stat_length`"),
        ({"pad_array": {"pad_width": 1, "mode": "mean", "column": "c2"}}, "needs numbers"),
        ({"duplicate": "c1"}, "two columns named 'c1'"),
        ({"decode_raw": "int16"}, "check `data_type`"),
    ]:
        assert words in feedline.failure(job_of(feedline.folder, arrays, [stage]), status=2)


def test_ops_work_where_planning_knows_neither_type_nor_rank(feedline):
    rng = np.random.default_rng(5)
    obscure = {"random_apply": {"prob": 0, "stages": [{"expand_dims": 0}, {"type_cast": "bfloat16"}]}}
    makers = [reshape, squeeze, expand_dims, transpose, broadcast_to, slicing, fill, pad_end, concatenate]
    arrays = [random_array(rng, (3, 1, 4), "int16") for _ in range(len(makers) + 3)]
    cases = [make(rng, array) for make, array in zip(makers, arrays, strict=False)]
    cases.append(({"pad_array": [[0, 1], [2, 0], [1, 1]]}, np.pad(arrays[-3], [[0, 1], [2, 0], [1, 1]])))
    cases.append(({"clip": {"min": 0}}, arrays[-2].clip(0)))
    cases.append(
        ({"compose": [{"type_cast": "uint8"}, {"decode_raw": "int32"}]}, arrays[-1].astype("u1").view("<i4"))
    )
    stages = [
        {"compose": {"column": f"c{n}", "stages": [obscure, stage]}} for n, (stage, _) in enumerate(cases)
    ]
    items = feedline.items(job_of(feedline.folder, arrays, stages))
    for number, (_, expected) in enumerate(cases):
        assert_equal(items[f"c{number}"][0], expected)
    wrong = job_of(feedline.folder, arrays[:1], [obscure, {"transpose": [1, 0]}])
    assert "list each dimension once" in feedline.failure(wrong)
