"""Rows as users have them: dicts, objects, text, collate_fn, and arrays that are not to be copied."""

import collections
import dataclasses
import json
import os
import pickle
import threading
import tracemalloc

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from support.images import assert_same, noise

ROWS = [{"x": np.full(2, number), "label": number, "name": f"row {number}"} for number in range(6)]
IN_PROCESSES = pytest.mark.parametrize("workers", [1, 2], ids=["here", "in processes"])


def dicts(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


def column(data, name):
    return [row[name].tolist() for row in dicts(data)]


def generated():
    yield from ROWS


@pytest.mark.parametrize(
    "make",
    [
        lambda: ds.GeneratorDataset(ROWS, shuffle=False),
        lambda: ds.GeneratorDataset(ROWS, shuffle=False, num_parallel_workers=2),
        lambda: ds.GeneratorDataset(list(map(collections.UserDict, ROWS)), shuffle=False),
        lambda: ds.GeneratorDataset(generated),
        lambda: ds.GeneratorDataset(generated()),
        lambda: ds.NumpySlicesDataset(ROWS, shuffle=False),
    ],
)
def test_without_names_a_dicts_keys_are_the_columns(make):
    data = make()
    assert data.get_col_names() == ["x", "label", "name"]
    (batch,) = dicts(data.batch(6))
    for key in ROWS[0]:
        assert_same(batch[key], np.stack([row[key] for row in ROWS]))


@pytest.mark.parametrize(
    ("row", "names"),
    [
        ((1, "a"), ["column_0", "column_1"]),
        ([np.ones(2), 3], ["column_0", "column_1"]),
        (collections.namedtuple("Pair", "image label")(1, 2), ["image", "label"]),
        ([4, 5, 6], ["column_0"]),
        (np.ones(3), ["column_0"]),
        ({1: "a"}, ["column_0"]),
    ],
)
def test_other_rows_need_no_names_either(row, names):
    assert list(dicts(ds.GeneratorDataset([row]))[0]) == names


def test_names_pick_keys_and_one_other_name_takes_the_dict_whole():
    picked = ds.GeneratorDataset(ROWS, ["label", "x"], shuffle=False)
    assert [[each.tolist() for each in row] for row in picked] == [[n, [n, n]] for n in range(6)]
    whole = ds.GeneratorDataset(ROWS, "data", shuffle=False)
    assert [row["name"] for (row,) in whole] == [row["name"] for row in ROWS]
    assert (whole.output_shapes(), whole.output_types()) == ([[0]], [np.dtype(object)])
    (batch,) = next(iter(whole.batch(2).batch(3)))
    assert_same(batch["x"], np.arange(6).repeat(2).reshape(3, 2, 2))
    assert batch["name"][2][1] == "row 5"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: ds.GeneratorDataset(ROWS, ["x", "y"]),
            r"\['x', 'y'\], and the dict has the keys \['x', 'label'",
        ),
        (
            lambda: ds.GeneratorDataset([{"a": 1}, {"a": 1, "b": 2}]),
            r"row 1: .*first row had the keys \['a'\]",
        ),
        (lambda: ds.GeneratorDataset([{"a": 1}, {"b": 2}], "t").batch(2), "make no batch"),
        (
            lambda: ds.GeneratorDataset([(1, threading.Lock())], ["a", "b"]),
            "an object that pickles; got lock",
        ),
        (lambda: ds.GeneratorDataset([{"a": 1}, 3], "t").batch(2), r"column 't' is .*object\[\]"),
        (lambda: ds.GeneratorDataset([]), "no first row"),
    ],
)
def test_rows_that_do_not_fit_are_refused(make, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        list(make())


def tokens_of(text):
    return collections.UserDict(input_ids=list(text.encode()), attention_mask=[1] * len(text))


class Tokenizing:
    def __call__(self, text):
        return self.encode(text)

    def encode(self, text):
        return tokens_of(text)


@pytest.mark.parametrize("tokenize", [tokens_of, lambda text: tokens_of(text), Tokenizing()])
@pytest.mark.parametrize("inputs", [None, "text"])
def test_a_maps_dict_becomes_columns(tokenize, inputs):
    texts = ds.NumpySlicesDataset({"text": ["ab", "c"], "label": [0, 1]}, shuffle=False)
    (batch,) = dicts(texts.map(tokenize, inputs).padded_batch(2, pad_info={}))
    assert {name: value.tolist() for name, value in batch.items()} == {
        "input_ids": [[97, 98], [99, 0]],
        "attention_mask": [[1, 1], [1, 0]],
        "label": [0, 1],
    }


def test_output_columns_pick_from_a_maps_dict_or_keep_it_whole():
    texts = ds.NumpySlicesDataset({"text": ["ab"]})
    assert column(texts.map(tokens_of, "text", "input_ids"), "input_ids") == [[97, 98]]
    assert dicts(texts.map(tokens_of, "text", "text")) == [{"text": tokens_of("ab")}]


def test_a_dict_that_was_not_foreseen_is_refused_with_its_keys():
    table = [{"a": 1, "b": 2}]
    data = ds.NumpySlicesDataset([0])
    with pytest.raises(TypeError, match=r"output_columns=\['a', 'b'\]"):
        list(data.map(table.__getitem__))
    assert column(data.map(table.__getitem__, output_columns=["a", "b"]), "b") == [2]


def test_a_generator_is_not_used_up_to_learn_a_maps_columns():
    data = ds.GeneratorDataset(iter("ab"), "text").map(lambda text: {"a": 1, "b": 2}[text])
    assert column(data, "text") == [1, 2]


def test_text_reaches_functions_as_str_that_still_answers_as_an_array():
    def check(text):
        assert isinstance(text, str) and json.dumps(text) == '"ab"' and {"ab": 1}[text]
        assert text.item() == text.tolist() == text[()] == "ab" and text.shape == ()
        assert type(pickle.loads(pickle.dumps(text))) is str
        return text.upper()

    texts = ds.NumpySlicesDataset({"text": ["ab"]})
    assert column(texts.filter(check).map(check), "text") == ["AB"]
    assert column(texts.batch(1, per_batch_map=lambda each, _: [check(each[0])]), "text") == [["AB"]]
    assert column(texts.flat_map(lambda text: ds.NumpySlicesDataset([check(text)])), "column_0") == ["AB"]


class Scenes:
    def __len__(self):
        return 12

    def __getitem__(self, index):
        count = index % 4
        masks = np.full((count, 200, 200), index, np.uint8)
        return noise(4, 6, 3, seed=index), {"boxes": np.full((count, 4), index), "masks": masks, "id": index}


def doubled_boxes(target):
    target["boxes"] *= 2
    return target


@IN_PROCESSES
def test_a_target_with_any_number_of_objects_survives_every_step(server, workers):
    data = ds.GeneratorDataset(Scenes(), ["image", "target"], num_parallel_workers=workers)
    data = data.map(doubled_boxes, "target", python_multiprocessing=workers > 1).cache(version=1)
    data = data.map(vision.HorizontalFlip(), "image").filter(lambda target: target["id"] != 5, "target")
    data = data.shuffle(4).rename("target", "t").batch(4)
    for _ in range(2):
        seen = []
        for images, targets in data:
            for row, index in enumerate(targets["id"]):
                image, target = Scenes()[index]
                assert_same(images[row], image[:, ::-1])
                assert_same(targets["boxes"][row], 2 * target["boxes"])
                assert_same(targets["masks"][row], target["masks"])
                targets["masks"][row][:] = 0
                seen.append(index)
        assert sorted(seen) == [*range(5), *range(6, 12)]
    assert data.stats()["epochs"][-1]["cache"]["misses"] == 0


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_a_list_of_objects_may_be_empty(order):
    lists = [[{"id": each} for each in range(count)] for count in order]
    data = ds.GeneratorDataset([(0, each) for each in lists] * 20, ["image", "objects"], shuffle=False)
    assert [objects for _, objects in data.batch(3)] == [lists] * 20


@pytest.mark.parametrize("step", [1, -1])
def test_an_empty_list_is_padded_as_the_other_rows_are(step):
    rows = [{"labels": [], "boxes": []}, {"labels": [3, 4], "boxes": [[1, 2], [5, 6]]}][::step]
    ((labels, boxes),) = ds.GeneratorDataset(rows, shuffle=False).padded_batch(
        2, pad_info={"labels": (None, -1), "boxes": None}
    )
    assert_same(labels, np.array([[-1, -1], [3, 4]])[::step])
    assert_same(boxes, np.array([[[0, 0], [0, 0]], [[1, 2], [5, 6]]])[::step])


@IN_PROCESSES
def test_any_object_that_pickles_is_a_column(workers):
    @dataclasses.dataclass
    class Note:
        words: set

    rows = [(Note({"a"}), None), (Note({"b"}), None)]
    data = ds.GeneratorDataset(rows, ["note", "none"], shuffle=False, num_parallel_workers=workers)
    assert list(data.batch(2)) == [[[Note({"a"}), Note({"b"})], [None, None]]]


@pytest.mark.parametrize(
    "use",
    [
        lambda data: list(data.map(vision.Decode())),
        lambda data: list(data.map(transforms.TypeCast("float32"))),
        lambda data: list(data.map(transforms.RandomApply([vision.Resize(2)], 1))),
        lambda data: list(data.bucket_batch_by_length(["t"], [2], [1, 1])),
        lambda data: list(data.split([0.5, 0.5], by="t")[0]),
        lambda data: data.save("out/t"),
        lambda data: data.batch(2).save("out", file_type="npy"),
    ],
)
def test_ops_and_outputs_refuse_objects(use):
    with pytest.raises(RuntimeError, match="column 't' holds objects"):
        use(ds.GeneratorDataset(ROWS, "t"))


def test_no_bytes_from_a_file_are_taken_for_an_object(tmp_path):
    from feedline._objects import to_bytes

    data = to_bytes({"a": 1})
    np.save(tmp_path / "x.npy", data[np.newaxis])
    ((read,),) = ds.load({"source": {"npy": {"x": "x.npy"}}}).map(lambda x: x)
    assert_same(read, data)
    with pytest.raises((RuntimeError, ValueError), match="object"):
        list(ds.NumpySlicesDataset(data[np.newaxis]).map(transforms.TypeCast("object")))


def names_and_ids(rows):
    return {"names": tuple(row["name"] for row in rows), "ids": np.array([row["label"] for row in rows])}


@IN_PROCESSES
def test_collate_fn_makes_the_batches_of_a_later_batch(workers):
    data = ds.GeneratorDataset(ROWS, collate_fn=names_and_ids, shuffle=False, num_parallel_workers=workers)
    assert [batch["names"] for batch in data] == [(row["name"],) for row in ROWS]
    assert [batch["ids"].tolist() for batch in data.shard(2, 1).batch(2)] == [[1, 3], [5]]
    assert [batch["ids"].tolist() for batch in data.batch(4, drop_remainder=True)] == [[0, 1, 2, 3]]
    assert [batch["ids"].tolist() for batch in data.batch(2).shard(3, 1)] == [[2, 3]]
    with pytest.raises(ValueError, match="right after the source"):
        data.map(lambda batch: batch).batch(2)


def test_names_make_columns_of_what_collate_fn_returns():
    data = ds.GeneratorDataset(generated, ["ids"], collate_fn=names_and_ids).batch(4)
    assert column(data, "ids") == [[0, 1, 2, 3], [4, 5]]


def test_batch_takes_a_collate_fn_and_gives_it_rows_as_they_were():
    keyed = ds.GeneratorDataset(ROWS, shuffle=False).batch(4, collate_fn=names_and_ids)
    assert [batch["names"] for batch in keyed][1] == ("row 4", "row 5")
    scenes = ds.GeneratorDataset(Scenes(), ["image", "target"], shuffle=False).map(vision.HWC2CHW())
    images, targets = next(iter(scenes.batch(3, collate_fn=lambda rows: tuple(zip(*rows, strict=True)))))
    assert [each.shape for each in images] == [(3, 4, 6)] * 3
    assert [len(each["boxes"]) for each in targets] == [0, 1, 2]


class Growing:
    """Another number of batches in each epoch."""

    size = 1

    def __len__(self):
        return 6 // self.size

    def __iter__(self):
        return iter(np.arange(6).reshape(-1, self.size).tolist())


@IN_PROCESSES
def test_a_batch_sampler_is_asked_in_each_pass_and_can_be_sharded_and_resumed(workers):
    def make():
        options = {"collate_fn": names_and_ids, "num_parallel_workers": workers}
        return ds.GeneratorDataset(ROWS, batch_sampler=sampler, **options).shard(2, 1, "exact")

    sampler = Growing()
    data, again = make(), make()
    assert next(iter(data))["ids"].tolist() == [1]
    again.load_state_dict(data.state_dict())
    assert [batch["ids"].tolist() for batch in again] == [[3], [5]]
    sampler.size = 3
    assert [batch["ids"].tolist() for batch in again] == [[3, 4, 5]]


def test_a_batch_samplers_batches_are_made_at_once():
    both = threading.Barrier(2, timeout=20)
    ds.config.set_num_parallel_workers(2)
    options = {"num_parallel_workers": 2, "python_multiprocessing": False}
    data = ds.GeneratorDataset(ROWS, batch_sampler=[[0], [1]], collate_fn=lambda _: both.wait(), **options)
    assert sorted(data) == [0, 1]


@pytest.mark.parametrize("kind", [list, iter])
def test_a_batch_sampler_may_give_any_keys_and_stacks_dicts(kind):
    source = {(name, 2): {"x": np.full(2, ord(name)), "t": {"name": name}} for name in "abc"}
    picks = kind([[("a", 2), ("c", 2)], [("b", 2)]])
    first, second = dicts(ds.GeneratorDataset(source, ["x", "t"], batch_sampler=picks))
    assert (first["x"].tolist(), second["t"]["name"].tolist()) == ([[97, 97], [99, 99]], ["b"])


def test_a_batch_samplers_rows_are_saved_one_by_one():
    ds.GeneratorDataset(np.arange(6), "x", batch_sampler=[[5, 1], [3]]).save("out", file_type="npy")
    assert np.load("out/x.npy").tolist() == [5, 1, 3]


CUBE = np.arange(4 * 5 * 6, dtype=np.int32).reshape(4, 5, 6)
LAYOUTS = {
    "steps": CUBE[::2, 1:, ::3],
    "reversed": CUBE[::-1, :, ::-1],
    "Fortran": np.asfortranarray(CUBE),
    "transposed": CUBE.transpose(1, 2, 0),
    "broadcast": np.broadcast_to(CUBE[0, 0], (3, 2, 6)),
    "one column": CUBE[:, 2, 3],
    "empty rows": CUBE[:, :0],
    "big-endian": CUBE.astype(">f8")[:, ::2],
    "big-endian halves": CUBE.astype(">u2"),
    "field": np.array([(1, 2.5), (3, 4.5)], "u1, >f4")["f1"],
    "text": np.array([["a", "bcd"], ["ef", ""]], "S")[:, ::-1],
}


@pytest.mark.parametrize("array", LAYOUTS.values(), ids=LAYOUTS)
def test_arrays_of_any_layout_give_numpys_rows(array):
    (batch,) = next(iter(ds.NumpySlicesDataset(array, shuffle=False).batch(len(array))))
    assert_same(batch, array.astype("U" if array.dtype.kind == "S" else array.dtype.newbyteorder("=")))


class OnDisk:
    """As h5py's and Zarr's arrays are."""

    def __init__(self, array):
        self._array, self.shape = array, array.shape

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, index):
        return np.array(self._array[index])

    def __array__(self, *_, **__):
        return np.array(self._array)


@pytest.mark.parametrize(
    "view",
    [
        lambda tokens: np.lib.stride_tricks.sliding_window_view(tokens, 1025),
        lambda tokens: tokens.view(">u2").reshape(-1, 1000),
        lambda tokens: tokens.reshape(1000, -1).T,
        lambda tokens: OnDisk(tokens.reshape(-1, 1000)),
    ],
)
def test_a_mapped_file_is_not_copied(tmp_path, view):
    np.arange(20_000, dtype="u2").tofile(tmp_path / "tokens")
    os.truncate(tmp_path / "tokens", 20_000_000)
    array = view(np.memmap(tmp_path / "tokens", "u2", "r"))
    tracemalloc.start()
    try:
        rows = list(ds.NumpySlicesDataset({"x": array}, shuffle=False).take(3))
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert [row.tolist() for (row,) in rows] == [array[index].tolist() for index in range(3)]


class Broken:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        raise KeyError(index)


def test_messages_and_plans_name_the_users_code():
    line = test_messages_and_plans_name_the_users_code.__code__.co_firstlineno + 2
    data = ds.GeneratorDataset(Scenes(), ["image", "t"]).map(lambda image: 1 // 0).map(doubled_boxes, "t")
    with pytest.raises(
        ZeroDivisionError, match=rf"^Scenes, row \d+: \S*<lambda> \[at test_rows.py:{line}\]: Zero"
    ):
        list(data)
    assert (
        "Scenes:" in repr(data) and "- doubled_boxes:" in repr(data) and f"test_rows.py:{line}" in repr(data)
    )
    assert "call" not in repr(data) and "function_source" not in repr(data)
    with pytest.raises(RuntimeError, match="^doubled_boxes: .*no column 'z'"):
        list(ds.NumpySlicesDataset([1]).map(doubled_boxes, "z"))
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.SKIP)
    with pytest.warns(RuntimeWarning, match="Broken, row .: KeyError"):
        assert len(list(ds.GeneratorDataset(Broken(), "x").take(1) + ds.NumpySlicesDataset({"x": [1]}))) == 1


def test_a_state_does_not_depend_on_where_a_lambda_stands():
    saved = ds.NumpySlicesDataset([1, 2], shuffle=False).map(lambda x: x).filter(lambda x: True)
    moved = ds.NumpySlicesDataset([1, 2], shuffle=False).map(lambda x: x).filter(lambda x: True)
    next(iter(saved))
    moved.load_state_dict(saved.state_dict())
    assert column(moved, "column_0") == [2]
