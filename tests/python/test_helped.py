"""Datasets whose rows other processes compute, with stand-ins for those. tests/engines has Ray's."""

import collections
import os
import random
import shutil
import sys
import warnings
from pathlib import Path

import feedline as ds
import numpy as np
import pytest
from feedline import _shipping, vision
from support.datasets import firsts, numbers, photo_folder
from support.every_source import SOURCES, tree  # noqa: F401
from support.helpers import helped


class Backwards(ds.Sampler):
    def __iter__(self):
        return reversed(range(4))


def lists(items):
    return [[np.asarray(column).tolist() for column in item] for item in items]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda data: data.filter(lambda x: x > 1), "after `filter`.*write its rows"),
        (lambda data: data.filter(lambda x: x > 1).batch(2), "after `filter`"),
        (lambda data: data.batch(lambda info: 2), "after `function_batch`"),
        (lambda data: ds.GeneratorDataset(lambda: iter([(1,)]), ["x"]), "after `generator`"),
        (lambda data: numbers(4, shuffle=None, sampler=Backwards()), "only this process knows"),
        (
            lambda data: ds.load({"source": {"npy": {"x": "x.npy"}}, "stages": [{"dump": "d"}]}),
            "dump must see",
        ),
        (lambda data: ds.load({"source": {"npy": {"x": "x.npy"}}, "on_error": "skip"}), "SKIP.*REPLACE"),
    ],
)
def test_a_job_that_has_no_positions_is_refused_with_the_reason(step, reason):
    np.save("x.npy", np.arange(4))
    with pytest.raises(RuntimeError, match=f"only compute rows by their position.*{reason}"):
        next(iter(helped(step(numbers(4)))))


@pytest.mark.parametrize("kind", ["image_folder", "file_list", "coco", "voc", "tfrecord", "parquet"])
def test_a_listing_travels_and_is_not_made_again(tree, kind):  # noqa: F811
    data = ds.load({"source": SOURCES[kind](tree)})
    length, job = len(data), data._job
    sent = _shipping.listings_of(job)
    copy = ds.Dataset(_shipping.unpacked(_shipping.packed(job), sent))
    assert (len(copy), copy.state_dict()) == (length, data.state_dict())
    assert [each.tobytes() for each in _shipping.listings_of(copy._job)] == [each.tobytes() for each in sent]
    assert len(sent[0]) > 0


@pytest.mark.parametrize("source", [{"image_folder": "in"}, {"file_list": "list.txt"}])
def test_helpers_go_by_the_files_as_they_were_listed(source):
    names = sorted(photo_folder(Path("in"), 6).glob("*/*"))
    Path("list.txt").write_text("".join(f"{name} 0\n" for name in names))
    data = ds.load({"source": source, "stages": [{"project": "label"}]}).take(5)
    expected = lists(data)
    shutil.copy(names[0], "in/class0/000a.png")
    os.remove(names[5])
    assert lists(helped(data)) == expected


def test_each_bad_row_is_told_once_and_in_order():
    for file in sorted(photo_folder(Path("in")).glob("*/*"))[2::4]:
        file.write_bytes(b"no image")
    ds.config.set_error_samples_mode(ds.ErrorSamplesMode.REPLACE)
    data = ds.ImageFolderDataset("in").map(vision.Decode()).batch(5)
    outcomes = []
    for each in (data, helped(data)):
        with warnings.catch_warnings(record=True, action="always") as heard:
            items = lists(each)
        outcomes.append((items, [str(one.message) for one in heard], each.stats()["epochs"][0]["errors"]))
    assert outcomes[0] == outcomes[1] and len(outcomes[0][1]) == outcomes[0][2] == 3


def test_a_functions_exception_takes_its_batchs_place():
    items = iter(helped(numbers(6).map(lambda x: {0: 0, 1: 1, 2: 2, 4: 4, 5: 5}[int(x)]).batch(2)))
    assert next(items)[0].tolist() == [0, 1]
    with pytest.raises(KeyError, match="row 3"):
        next(items)
    assert firsts(items) == [[4, 5]]


def test_rows_that_make_no_batch_are_named():
    photo_folder(Path("in"), 3)
    photo_folder(Path("in"), 1, size=(5, 5))
    data = ds.ImageFolderDataset("in", shuffle=False).map(vision.Decode()).batch(3)
    messages = []
    for each in (data, helped(data)):
        with pytest.raises(RuntimeError, match="001.png") as caught:
            list(each)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_python_draws_the_same_wherever_it_runs():
    class Noisy:
        def __len__(self):
            return 10

        def __getitem__(self, index):
            return index + random.random(), {"index": index}

    def build():
        data = ds.GeneratorDataset(Noisy(), ["x", "facts"])
        return data.map(lambda x: x + np.random.rand(), "x", python_multiprocessing=True).batch(4)

    here, there = build(), helped(build())
    for _ in range(2):
        assert [(x.tolist(), facts["index"].tolist()) for x, facts in there] == [
            (x.tolist(), facts["index"].tolist()) for x, facts in here
        ]


@pytest.mark.parametrize(("has_cache", "tickets"), [(False, 3), (True, 12)])
def test_helpers_make_a_functions_batches_unless_rows_have_homes(server, has_cache, tickets):
    rows = numbers(12, shuffle=True).cache() if has_cache else numbers(12, shuffle=True)
    data = rows.batch(4, per_batch_map=lambda xs, info: ([x + 100 * info.get_batch_num() for x in xs],))
    there = helped(data)
    assert lists(there) == lists(data)
    assert len(there._job.helpers.tickets) == tickets


def test_a_cached_row_has_one_home_in_every_epoch_and_on_every_rank(server, become):
    homes = collections.defaultdict(set)
    for rank in range(2):
        become(rank, 2)
        data = helped(numbers(20, shuffle=True).cache().shard().batch(5))
        rows = [x for _ in range(3) for batch in firsts(data) for x in batch]
        for row, ticket in zip(rows, data._job.helpers.tickets, strict=False):
            homes[row].add(ticket[-1])
    assert sorted(homes) == list(range(20)) and len(set.union(*homes.values()) - {0}) == 20


@pytest.mark.parametrize("machine_local", [False, True])
def test_an_epoch_that_other_ranks_began_is_finished(monkeypatch, machine_local):
    from support.launchers import torchrun

    def on(rank, count, batch):
        for name, value in torchrun(rank, count, count // 2).items():
            monkeypatch.setenv(name, value)
        return numbers(47, shuffle=True).shard(machine_local=machine_local).batch(batch)

    begun = on(0, 4, 2)
    items = iter(begun)
    next(items), next(items)
    state = begun.state_dict()
    here, there = on(5, 6, 3), helped(on(5, 6, 3))
    here.load_state_dict(state)
    there.load_state_dict(state)
    assert [firsts(there) for _ in range(2)] == [firsts(here) for _ in range(2)]
    assert there.state_dict() == here.state_dict()


def test_without_ray_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'feedline\[ray\]'"):
        ds.ray.remote(numbers(4), 2)
