"""The cache after Python's sources, arrays and functions."""

import functools

import feedline as ds
import numpy as np
import pytest
from feedline import transforms
from support.datasets import photo_folder

pytestmark = pytest.mark.usefixtures("server")


class Multiples:
    def __init__(self, factor):
        self.factor, self.calls = factor, 0

    def __len__(self):
        return 8

    def __getitem__(self, index):
        self.calls += 1
        return index * self.factor


def add(x, k):
    return x + k


def read(data):
    """Its values, and the misses."""
    return sorted(row[0].item() for row in iter(data)), data.stats()["epochs"][-1]["cache"]["misses"]


def times(k):
    return [k * each for each in range(8)]


def numbers():
    return ds.NumpySlicesDataset(np.arange(8))


MAKERS = {
    "object": lambda k: ds.GeneratorDataset(Multiples(k), "x").cache(version=1),
    "in processes": lambda k: ds.GeneratorDataset(Multiples(k), "x", num_parallel_workers=2).cache(version=1),
    "marked object": lambda k: ds.GeneratorDataset(transforms.not_random(Multiples(k), 1), "x").cache(),
    "list": lambda k: ds.GeneratorDataset(times(k), "x").cache(),
    "dicts": lambda k: ds.GeneratorDataset([{"x": each} for each in times(k)]).cache(),
    "array": lambda k: ds.NumpySlicesDataset(np.arange(8) * k).cache(),
    "uneven lists": lambda k: ds.NumpySlicesDataset((times(k), [[0] * n for n in range(8)])).cache(),
    "closure": lambda k: numbers().map(lambda x: x * k).cache(version="a"),
    "marked closure": lambda k: numbers().map(transforms.not_random(lambda x: x * k, 1)).cache(),
    "partial": lambda k: numbers().map(functools.partial(np.multiply, k)).map(np.abs).cache(version=1),
    "nested": lambda k: (
        numbers().map(transforms.Compose([transforms.TypeCast("int32"), lambda x: x * k])).cache(version=1)
    ),
    "collated": lambda k: ds.GeneratorDataset(Multiples(k), "x", collate_fn=np.array).cache(version=1),
    "in a concat": lambda k: (
        ds.NumpySlicesDataset(times(k)[:3]).cache() + ds.NumpySlicesDataset(times(k)[3:]).cache()
    ),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_rows_are_shared_with_the_same_dataset_and_no_other(make):
    data = make(2)
    assert [read(data), read(data), read(make(2))] == [(times(2), 8), (times(2), 0), (times(2), 0)]
    assert read(make(3)) == (times(3), 8)


def test_a_change_between_passes_is_noticed():
    source, array, settings = Multiples(1), np.arange(8), {"k": 1}
    datasets = [
        ds.GeneratorDataset(source, "x").cache(version=1),
        ds.NumpySlicesDataset(array).cache(),
        numbers().map(lambda x: x * settings["k"]).cache(version=1),
    ]
    for k, misses in (1, 8), (5, 8), (1, 0):
        source.factor, array[:], settings["k"] = k, times(k), k
        assert [read(data) for data in datasets] == [(times(k), misses)] * 3
    assert source.calls == 16


def test_a_source_that_changes_before_every_pass_is_warned_of():
    source = Multiples(1)
    data = ds.GeneratorDataset(source, "x").cache(version=1)
    with pytest.warns(RuntimeWarning, match="what Multiples can see has changed") as warned:
        for source.epoch in range(5):
            assert read(data) == (times(1), 8)
    assert len(warned) == 1


def test_the_version_and_the_picked_keys_count():
    rows = [{"a": each, "b": 2 * each} for each in range(8)]
    assert read(ds.GeneratorDataset(rows, "a").cache(version=1)) == (times(1), 8)
    assert read(ds.GeneratorDataset(rows, "a").cache(version=2)) == (times(1), 8)
    assert read(ds.GeneratorDataset(rows, "b").cache(version=2)) == (times(2), 8)


def test_a_state_outlives_a_change_of_identity():
    def make(k, version):
        step = transforms.not_random(functools.partial(add, k=k), version)
        return ds.GeneratorDataset(Multiples(k), "x", shuffle=False).map(step).cache(version=version)

    saved, resumed = make(1, 1), make(2, 2)
    next(iter(saved))
    resumed.load_state_dict(saved.state_dict())
    assert read(resumed)[0] == [2 * each + 2 for each in range(1, 8)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: ds.GeneratorDataset(Multiples(1), "x").cache(),
            r"follow Multiples, .*go unnoticed; give it a version with cache\(version=",
        ),
        (lambda: numbers().map(np.negative).cache(), r"follow negative, .*cache\(version="),
        (
            lambda: numbers().map(lambda x: transforms.RandomApply([transforms.Fill(1)])(x)).cache(version=1),
            "RandomApply is random",
        ),
        (lambda: numbers().map(lambda x, rng: x).cache(version=1), "takes `rng`"),
        (
            lambda: ds.GeneratorDataset(lambda: iter([1]), "x").cache(version=1),
            "in sequence.*an object with __getitem__",
        ),
        (
            lambda: ds.GeneratorDataset([1], "x", batch_sampler=[[0]]).cache(version=1),
            r"batch\(\) after the cache",
        ),
    ],
)
def test_what_cannot_be_cached_is_refused_with_a_way_out(make, message):
    with pytest.raises(RuntimeError, match=message):
        list(make())


def test_a_save_is_not_taken_for_that_of_another_closure(tmp_path):
    photos = ds.ImageFolderDataset(photo_folder(tmp_path / "a")).project("label")

    def save(k):
        photos.map(transforms.not_random(lambda label: label + k, 1)).save("out", file_type="npy")

    save(1)
    with pytest.raises(RuntimeError, match="force"):
        save(2)
