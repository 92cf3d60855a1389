"""Saving and resuming a DataLoader."""

import json

import numpy as np
import pytest
import torch
from feedline.torch import DataLoader
from support.torch_rows import Rows, draw, train
from torch.utils import data

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


class DrawingStream(data.IterableDataset):
    def __iter__(self):
        return map(draw, range(7))


class OwnShuffle(data.Sampler):
    def __len__(self):
        return 10

    def __iter__(self):
        return iter(np.random.permutation(10).tolist())


RESUMED = {
    "shuffle": lambda: DataLoader(Rows(draw, 10), 3, True),
    "generator": lambda: DataLoader(Rows(draw, 10), 3, True, num_workers=2, generator=torch.Generator()),
    "distributed": lambda: DataLoader(Rows(draw), 3, sampler=data.DistributedSampler(Rows(), 2, 1)),
    "numpy": lambda: DataLoader(Rows(draw), 3, sampler=OwnShuffle()),
    "iterable": lambda: DataLoader(DrawingStream(), 4, num_workers=2),
}


@pytest.mark.parametrize("name", RESUMED)
def test_a_state_resumes_exactly_at_every_batch(name):
    def run(loader, first_epoch, states):
        batches = []
        for epoch in range(first_epoch, 3):
            getattr(loader.sampler, "set_epoch", int)(epoch)
            for batch in loader:
                batches.append(batch.tolist())
                states.append((epoch, len(batches), json.dumps(loader.state_dict())))
            states.append((epoch + 1, len(batches), json.dumps(loader.state_dict())))
        return batches

    states = []
    torch.manual_seed(0)
    whole = run(RESUMED[name](), 0, states)
    for epoch, delivered, state in states[:10]:
        torch.manual_seed(0), np.random.seed(delivered)
        loader = RESUMED[name]()
        loader.load_state_dict(json.loads(state))
        assert loader.state_dict() == json.loads(state)
        assert run(loader, epoch, []) == whole[delivered:]


def test_a_program_that_restores_torchs_generator_resumes_exactly_though_it_draws():
    def loop(loader):
        for _ in range(3):
            for batch in loader:
                yield batch.tolist(), torch.rand(1).item(), loader.state_dict(), torch.get_rng_state()

    torch.manual_seed(0)
    whole = list(loop(RESUMED["shuffle"]()))
    loader = RESUMED["shuffle"]()
    loader.load_state_dict(whole[1][2])
    torch.set_rng_state(whole[1][3])
    assert [step[:2] for step in loop(loader)] == [step[:2] for step in whole[2:]]


def test_a_sampler_of_objects_resumes():
    class Key:
        def __init__(self, index):
            self.index = index

    first, second = (DataLoader(Rows(lambda key: key.index), 2, sampler=[*map(Key, range(6))]) for _ in "ab")
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert train(second) == [2, 3, 4, 5]


def test_a_state_that_does_not_fit_is_refused():
    loader = DataLoader(Rows(), 2, sampler=[1, 2, 3, 4])
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(RuntimeError, match="batch_size was 2, and it is now 3"):
        DataLoader(Rows(), 3, sampler=[1, 2, 3, 4]).load_state_dict(state)
    with pytest.raises(RuntimeError, match="not a DataLoader's saved state"):
        loader.load_state_dict({"epoch": 0})
    other = DataLoader(Rows(), 2, sampler=[4, 3, 2, 1])
    other.load_state_dict(state)
    with pytest.raises(RuntimeError, match="does not give the rows that it gave"):
        iter(other)


def test_set_epoch_after_iter_still_counts():
    sampler = data.DistributedSampler(Rows(), 1, 0)
    batches = iter(DataLoader(Rows(), 22, sampler=sampler, num_workers=1))
    sampler.set_epoch(3)
    assert next(batches).tolist() == list(sampler)


def test_a_sampler_may_count_its_own_epochs():
    class Counting:
        epoch = 0

        def __iter__(self):
            yield from [self.epoch] * 3
            self.epoch += 1

    loader = DataLoader(Rows(), 3, sampler=Counting(), num_workers=2)
    assert [train(loader) for _ in range(3)] == [[0] * 3, [1] * 3, [2] * 3]
