"""The cache after Python's sources, arrays and functions."""

import functools
import subprocess
import sys
import types

import feedline as ds
import numpy as np
import pytest
from feedline import transforms
from support.datasets import finish, photo_folder, start_python
from support.programs import TIMEOUT

pytestmark = [pytest.mark.usefixtures("server"), pytest.mark.filterwarnings("ignore:.*nearly matches")]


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


FACTOR = 1


class Scaled:
    factor = 1

    def __len__(self):
        return 256

    def __getitem__(self, index):
        return np.full(1 << 15, index * self.factor)  # So large that prefetch covers only some.


def changeable(kind):
    """A function, and how to set the factor that it sees."""
    holder, settings, array, factor = Scaled(), {"inner": [1]}, np.ones(2, int), 1
    module = types.ModuleType("my_settings")
    module.factor = 1

    def set_cell(k):
        nonlocal factor
        factor = k

    return {
        "attribute": (lambda x: x * holder.factor, lambda k: setattr(holder, "factor", k)),
        "closure": (lambda x: x * factor, set_cell),
        "global": (lambda x: x * FACTOR, lambda k: setattr(sys.modules[__name__], "FACTOR", k)),
        "module": (lambda x: x * module.factor, lambda k: setattr(module, "factor", k)),
        "container": (lambda x: x * settings["inner"][0], lambda k: settings["inner"].__setitem__(0, k)),
        "array": (lambda x: x * array[0], array.fill),
    }[kind]


@pytest.mark.parametrize("kind", ["source", "attribute", "closure", "global", "module", "container", "array"])
def test_rows_made_after_a_change_in_mid_pass_are_not_kept_as_the_old_codes(kind):
    ds.config.set_num_parallel_workers(2)
    data = ds.GeneratorDataset(source := Scaled(), "x", shuffle=False)
    function, change = (
        (np.abs, lambda k: setattr(source, "factor", k)) if kind == "source" else changeable(kind)
    )
    data = data.map(function).map(lambda x: x).cache(version=1)
    change(1)
    assert [change(7) or row[0] for (row,) in data][-1] == 255 * 7
    change(1)
    assert [row[0] for (row,) in data] == list(range(256))
    assert 0 < data.stats()["epochs"][-1]["cache"]["misses"] < 256


@pytest.mark.filterwarnings("ignore:the cache .* nearly matches", "ignore:what .* can see may have")
@pytest.mark.parametrize("kind", ["function", "arrays", "unfinished"])
def test_a_change_too_deep_to_watch_costs_the_cache_and_no_wrong_row(kind):
    ds.config.set_num_parallel_workers(2)
    factors, rows = np.ones(1 << 16, int), np.ones((64, 1 << 17), int)
    if kind == "arrays":
        data, changed = ds.NumpySlicesDataset(rows).cache(), rows
    else:
        data, changed = ds.NumpySlicesDataset(rows).map(lambda x: x * factors[9]).cache(version=1), factors
    with pytest.warns(RuntimeWarning, match="their cache is dropped"):
        for number, (row,) in enumerate(data):
            if number == 0:
                changed.fill(7)
            if kind == "unfinished" and row[0] == 7:
                break
        next(iter(data))
    changed.fill(1)
    assert {row[0] for (row,) in data} == {1}


LEAVES_IN_MID_PASS = """
import os, sys, time
import feedline as ds, numpy as np
factors, rows = np.ones(1 << 16, int), np.ones((64, 1 << 17), int)
how, kind = sys.argv[1:]
source = ds.NumpySlicesDataset(rows)
data = source.cache() if kind == "arrays" else source.map(lambda x: x * factors[9]).cache(version=1)
if how == "read":
    sys.exit(print({int(row[0]) for (row,) in data}))
for number, (row,) in enumerate(data):
    if number == 0:
        rows[:, 0] *= 7 if kind == "arrays" else 1
        factors[slice(None) if how == "killed at once" else 9] = 7
    if row[0] == 7 and how == "exits":
        sys.exit()
    if row[0] == 7 and how == "killed at once":
        os._exit(0)
    if row[0] == 7 and how == "killed later":
        # However slow the machine is, a check is now due.
        time.monotonic = lambda now=time.monotonic: now() + 1e6
        how = "killed at once"
"""


@pytest.mark.parametrize(
    ("how", "kind"),
    [("exits", "function"), ("exits", "arrays"), ("killed at once", "function"), ("killed later", "arrays")],
)
def test_a_program_that_changes_a_large_array_and_ends_in_mid_pass_leaves_no_wrong_row(feedline, how, kind):
    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-c", LEAVES_IN_MID_PASS, *arguments],
            env=feedline.env,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert done.returncode == 0, done.stderr
        return done

    assert "their cache is dropped" in run(how, kind).stderr
    assert run("read", kind).stdout == "{1}\n"


def test_a_small_array_that_changes_in_mid_pass_costs_its_cache():
    data = ds.NumpySlicesDataset(array := np.arange(8)).cache()
    with pytest.warns(RuntimeWarning, match="what arrays can see may have changed"):
        for _ in data:
            array.fill(7)
    array[:] = range(8)
    assert read(data) == (times(1), 8)


def test_workers_that_start_after_a_change_store_nothing():
    source = Multiples(1)
    data = ds.GeneratorDataset(source, "x", num_parallel_workers=2).cache(version=1)
    begun = iter(data)
    begun.begin()  # As a loader does, which gives its length before its first batch.
    source.factor = 7
    assert sorted(row[0].item() for row in begun) == times(7)
    source.factor = 1
    assert read(data) == (times(1), 8)


def test_what_code_changes_by_itself_or_sets_to_the_same_is_no_change():
    def make():
        memo, settings = {}, {"k": [2]}
        data = numbers().map(lambda x: memo.setdefault(int(x), x * 2)).cache(version=1)
        return data, numbers().map(lambda x: x * settings["k"][0]).cache(version=1), settings

    remembering, resetting, settings = make()
    read(remembering)
    for _ in resetting:
        settings["k"] = [2]
    assert [read(data) for data in make()[:2]] == [(times(2), 0)] * 2


UNREADABLE = """
    hidden = (each for each in "a")
    data = ds.NumpySlicesDataset(np.arange(8)).map(lambda x: hidden and x).cache(version=VERSION)
    list(iter(data))
    print(data.stats()["epochs"][0]["cache"]["misses"])
"""


def test_the_version_stands_alone_for_what_cannot_be_read():
    runs = [finish(start_python(UNREADABLE.replace("VERSION", version))) for version in "112"]
    assert [run.stdout for run in runs] == ["8\n", "0\n", "8\n"]
    assert runs[0].stderr.count("holds a builtins.generator, whose state cannot be read") == 1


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
