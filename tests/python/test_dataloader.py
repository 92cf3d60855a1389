"""MindSpore's DataLoader where neither it nor torch is installed. tests/engines compares it with theirs."""

import itertools
import json
import os
import random

import numpy as np
import pytest
from feedline import dataloader
from feedline.dataloader import DataLoader


class Noisy(dataloader.Dataset):
    def __len__(self):
        return 22

    def __getitem__(self, index):
        return {
            "image": np.full((80, 80), index, np.float32),
            "noise": random.random() + np.random.rand(),
            "name": f"n{index}",
        }


class Dealt(dataloader.IterableDataset):
    def __iter__(self):
        worker = dataloader.get_worker_info()
        return iter(range(worker.id, 10, worker.num_workers) if worker else range(10))


def plain(batches):
    return [(each["image"][:, 0, 0].tolist(), each["noise"].tolist(), each["name"]) for each in batches]


def noisy(**options):
    return DataLoader(Noisy(), 4, shuffle=True, generator=np.random.default_rng(1), **options)


def test_batches_do_not_depend_on_the_workers_and_differ_by_epoch():
    loaders = noisy(), noisy(num_workers=1), noisy(num_workers=3, persistent_workers=True)
    first, second = ([plain(list(each)) for each in loaders] for _ in range(2))
    assert first[0] == first[1] == first[2] != second[0] == second[1] == second[2]
    rows, noise, names = (sum(each, []) for each in zip(*first[0], strict=True))
    assert sorted(rows) == list(range(22)) and names == [f"n{row:.0f}" for row in rows]
    assert len(set(noise)) == 22 and len(loaders[0]) == 6


@pytest.mark.parametrize("is_distributed", [False, True])
def test_a_state_resumes_within_a_pass_without_a_seed(is_distributed):
    def make(workers):
        sampler = dataloader.DistributedSampler(Noisy(), 2, 1) if is_distributed else None
        return DataLoader(Noisy(), 2, not is_distributed, sampler, num_workers=workers)

    loader, resumed = make(2), make(0)
    if is_distributed:
        loader.sampler.set_epoch(3)
    batches = iter(loader)
    assert len(list(itertools.islice(batches, 2))) == 2
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    rest = plain(batches)
    assert rest and plain(resumed) == rest and plain(resumed) == plain(loader)


def test_workers_deal_an_iterable_dataset():
    assert [each.tolist() for each in DataLoader(Dealt(), 3, num_workers=2)] == [
        [0, 2, 4],
        [1, 3, 5],
        [6, 8],
        [7, 9],
    ]
    assert list(DataLoader(Dealt(), None)) == list(range(10))


def test_collate_fn_runs_in_the_workers_and_errors_name_the_row():
    assert os.getpid() not in set(DataLoader(range(4), num_workers=2, collate_fn=lambda rows: os.getpid()))
    with pytest.raises(KeyError) as raised:
        list(DataLoader({0: 1, 5: 2}, num_workers=1))
    assert "in row 1 of dict" in raised.value.__notes__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle": True, "sampler": [0]}, "shuffle cannot be given with a sampler"),
        ({"batch_size": 2, "batch_sampler": [[0]]}, "batch_size cannot be given with a batch_sampler"),
        ({"prefetch_factor": 2}, "without num_workers"),
        ({"timeout": -1}, "at least 0"),
    ],
)
def test_arguments_that_clash_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        DataLoader([1], **options)
