"""feedline.torch.DataLoader gives the batches that torch's DataLoader does."""

import collections
import itertools
import operator
import random
import threading

import numpy as np
import pytest
import torch
from feedline.torch import DataLoader
from support.torch_rows import Box, Rows, assert_equal, detection, large, seeded, train
from torch.utils import data

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


Pair = collections.namedtuple("Pair", "x y")


class Stream(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        # The workers' shares are unequal, so that they end at different times.
        yield from (100 * info.id + number for number in range(4 + 7 * info.id)) if info else range(11)


def epochs(kind, dataset, options):
    torch.manual_seed(5)
    loader = kind(dataset, **options(dataset))
    batches = []
    for _ in range(2):
        for batch in loader:
            batches.append(batch)
            torch.rand(1)
    return batches, torch.get_rng_state()


ROWS = {
    "tuple": lambda index: (large(index), index, f"row {index}"),
    "array": lambda index: large(index).numpy(),
    "dict": lambda index: {"x": large(index, torch.bfloat16), "y": {"z": [1.5, np.int32(index)]}, "b": b"\0"},
    "named": lambda index: Pair(large(index).permute(1, 2, 0), torch.tensor(index > 3)),
    "mapping": lambda index: collections.OrderedDict(ids=torch.arange(4) + index, empty=torch.zeros(0, 4)),
    "promoted": lambda index: [large(index, torch.float64 if index == 2 else torch.float32)],
}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("row", ROWS)
def test_rows_are_collated_as_by_torch(row, workers):
    got, _ = epochs(DataLoader, Rows(ROWS[row]), lambda _: {"batch_size": 5, "num_workers": workers})
    assert_equal(got, epochs(data.DataLoader, Rows(ROWS[row]), lambda _: {"batch_size": 5})[0])


OPTIONS = {
    "shuffle": lambda _: {"batch_size": 4, "shuffle": True},
    "generator": lambda _: {"batch_size": 4, "shuffle": True, "generator": seeded(), "drop_last": True},
    "unbatched": lambda _: {"batch_size": None, "sampler": [3, 1, 1]},
    "weighted": lambda _: {"batch_size": 3, "sampler": data.WeightedRandomSampler(range(22), 10)},
    "distributed": lambda rows: {"batch_size": 3, "sampler": data.DistributedSampler(rows, 3, 1)},
    "batch_sampler": lambda _: {"batch_sampler": [[0], [5, 4, 3], [7, 7]]},
}


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("name", OPTIONS)
def test_the_order_and_the_trainers_generator_are_torchs(name, workers):
    def options(rows):
        return {**OPTIONS[name](rows), "num_workers": workers}

    drawing = Rows(lambda index: index + 0 * int(torch.rand(1)))
    assert_equal(epochs(DataLoader, drawing, options), epochs(data.DataLoader, Rows(), options))
    assert len(DataLoader(Rows(), **options(Rows()))) == len(data.DataLoader(Rows(), **options(Rows())))


@pytest.mark.parametrize("collate", [lambda rows: tuple(zip(*rows, strict=True)), Box, lambda rows: None])
def test_a_collate_fn_may_return_anything(collate):
    got = list(DataLoader(Rows(detection), 4, collate_fn=collate, num_workers=2))
    assert_equal(got, list(data.DataLoader(Rows(detection), 4, collate_fn=collate)))


def test_a_tensor_dataset_gives_torchs_batches():
    tensors = data.TensorDataset(torch.rand(30, 2, 3).transpose(1, 2), torch.arange(30) % 2 > 0)
    for rows in tensors, data.random_split(data.Subset(tensors, range(3, 30)), [20, 7])[0]:
        got, want = (epochs(kind, rows, OPTIONS["generator"])[0] for kind in (DataLoader, data.DataLoader))
        assert_equal(got, want)


def test_channels_stay_last():
    def collate(rows):
        return torch.stack(rows).contiguous(memory_format=torch.channels_last)

    for batch in DataLoader(Rows(large, 4), 2, collate_fn=collate, num_workers=1):
        assert batch.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    "options", [{"batch_size": 3}, {"batch_size": 3, "drop_last": True}, {"batch_size": None}]
)
@pytest.mark.parametrize("workers", [{}, {"num_workers": 3}, {"num_workers": 2, "persistent_workers": True}])
def test_an_iterable_dataset_gives_torchs_batches(options, workers):
    got, want = (
        epochs(kind, Stream(), lambda _: options | workers)[0] for kind in (DataLoader, data.DataLoader)
    )
    assert_equal(got, want)


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_that_seed_themselves_alike_shuffle_an_iterable_dataset_alike(persistent):
    class Shuffled(data.IterableDataset):
        def __iter__(self):
            return iter(random.sample(range(20), 20)[data.get_worker_info().id :: 2])

    options = {"num_workers": 2, "worker_init_fn": lambda _: random.seed(1), "persistent_workers": persistent}
    loader = DataLoader(Shuffled(), 2, **options)
    first, second = train(loader), train(loader)
    assert first == train(data.DataLoader(Shuffled(), 2, **options))
    assert sorted(second) == list(range(20)) and (first != second) == persistent


@pytest.mark.parametrize("workers", [0, 1])
def test_an_iterator_goes_on_after_its_exception(workers):
    class Divided(data.IterableDataset):
        def __iter__(self):
            return map(operator.floordiv, [6] * 3, [0, 2, 3])

    batches = iter(DataLoader(Divided(), None, num_workers=workers))
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert list(batches) == [3, 2]


def test_indices_may_be_anything_and_a_sampler_endless_and_follow_the_loop():
    class Following(data.Sampler):
        size = 0

        def __iter__(self):
            return ([(name, self.size)] for name in itertools.cycle("ab"))

    sampler = Following()
    batches = iter(DataLoader(Rows(), batch_sampler=sampler, num_workers=2, collate_fn=lambda rows: rows[0]))
    sampler.size = 1
    assert [next(batches) for _ in range(6)] == [*[("a", 0), ("b", 0)] * 2, ("a", 1), ("b", 1)]


def test_getitems_gets_whole_batches_also_through_a_subset():
    class Batched(Rows):
        def __getitems__(self, indices):
            return [len(indices)] * len(indices)

    loader = DataLoader(data.Subset(Batched(), range(5)), 3, num_workers=2)
    assert [batch.tolist() for batch in loader] == [[3, 3, 3], [2, 2]]


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_are_set_up_and_take_turns_as_torchs(persistent):
    def set_up(number):
        info = data.get_worker_info()
        info.dataset.facts = [number, info.id, info.num_workers, info.seed, torch.initial_seed()]

    def passes(kind):
        torch.manual_seed(1)
        rows = Rows(count=8)
        rows.lock = threading.Lock()
        loader = kind(rows, None, num_workers=3, worker_init_fn=set_up, persistent_workers=persistent)
        assert loader.dataset is rows and isinstance(loader, data.DataLoader)
        for epoch in range(2):
            rows.make = lambda index, epoch=epoch: [index, epoch, *rows.facts, torch.get_num_threads()]
            yield from loader

    assert list(passes(DataLoader)) == list(passes(data.DataLoader))
