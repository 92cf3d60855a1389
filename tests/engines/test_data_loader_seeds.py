"""How a DataLoader's rows are seeded."""

import random
import threading

import numpy as np
import pytest
import torch
from feedline.torch import DataLoader
from support.torch_rows import Rows, draw, seeded, train
from torch.utils import data

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def rarely(index):
    return draw(index) if index % 50 == 49 else torch.tensor([index, 0, 0, 0], dtype=torch.float64)


def by_initial_seed(index):
    return torch.tensor([index, *np.random.default_rng(torch.initial_seed()).random(3)])


@pytest.mark.parametrize("make", [draw, rarely, by_initial_seed])
def test_draws_depend_on_the_seed_and_not_on_workers_or_batches(make):
    def run(seed, workers, batch_size):
        generator = torch.Generator().manual_seed(seed)
        rows = data.Subset(Rows(make, 200), range(200))
        loader = DataLoader(rows, batch_size, True, num_workers=workers, generator=generator)
        return train(loader) + train(loader)

    first = run(0, 0, 8)
    assert first == run(0, 1, 3) == run(0, 3, 16) != run(1, 3, 16)
    drawn = [value for row in first for value in row[1:] if value]
    assert len(set(drawn)) == len(drawn) == 2 * 3 * (4 if make is rarely else 200)


def test_a_datasets_own_generator_draws_the_same_in_any_number_of_workers():
    own = np.random.default_rng(0)
    rows = Rows(lambda index: own.random(), 200)
    one, three = (train(DataLoader(rows, 8, num_workers=count, generator=seeded())) for count in (1, 3))
    assert one == three and len(set(one)) == 200


def test_the_loops_own_draws_are_untouched():
    def own_draws(make):
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        return [draw(0).tolist() for _ in DataLoader(Rows(make), 4, collate_fn=lambda rows: make(0))]

    assert own_draws(draw) == own_draws(int)


def test_a_row_that_comes_twice_draws_anew():
    rows = train(DataLoader(Rows(draw), 2, sampler=[4, 4, 4, 4], num_workers=2))
    assert len({row[1] for row in rows}) == 4


def test_rows_are_the_same_on_any_number_of_ranks():
    def run(ranks):
        rows = []
        for rank in range(ranks):
            torch.manual_seed(0)
            sampler = data.DistributedSampler(Rows(draw, 24), ranks, rank)
            loader = DataLoader(sampler.dataset, 2, sampler=sampler)
            for epoch in 0, 1, 2, 2:  # A loop that forgets set_epoch() still gets new draws.
                sampler.set_epoch(epoch)
                rows += train(loader)
        return sorted(rows)

    assert run(1) == run(2) == run(3)
    assert len({row[1] for row in run(2)}) == 4 * 24


def test_loaders_that_run_side_by_side_draw_differently():
    def run():
        torch.manual_seed(0)
        sampler = data.DistributedSampler(Rows(), 2, 0)
        sampler.set_epoch(1)
        views = [DataLoader(Rows(draw), 4, sampler=sampler) for _ in range(3)]
        return [row[1] for batches in zip(*views, strict=True) for row in torch.cat(batches).tolist()]

    assert run() == run() and len(set(run())) == 3 * 11


def test_ranks_that_share_only_pythons_seeds_shuffle_a_stream_alike(monkeypatch):
    class Dealt(data.IterableDataset):
        def __iter__(self):
            rows = np.random.permutation(20).tolist()
            random.shuffle(rows)
            return iter(rows[rank::2])

    epochs = [[], []]
    for rank in range(2):
        monkeypatch.setattr("feedline._loader_parts.order.engine_rank", lambda rank=rank: (rank, 2))
        torch.manual_seed(rank), np.random.seed(0), random.seed(0)
        loader = DataLoader(Dealt(), 2)
        epochs[0] += train(loader)
        batches = iter(loader)
        epochs[1] += next(batches).tolist()
        resumed = DataLoader(Dealt(), 2)
        resumed.load_state_dict(loader.state_dict())
        epochs[1] += train(resumed)
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(20)) and epochs[0] != epochs[1]


def test_albumentations_is_seeded_for_each_row():
    import albumentations

    class Augmented(Rows):
        def __init__(self):
            super().__init__()
            self.transform = albumentations.Compose(
                [albumentations.RandomCrop(1, 1), albumentations.GaussNoise(p=1)]
            )

        def __getitem__(self, index):
            return self.transform(image=np.linspace(0.3, 0.7, 10**4, dtype="f4").reshape(100, 100))[
                "image"
            ].item()

    def run(workers):
        loader = DataLoader(Augmented(), 4, num_workers=workers, generator=seeded())
        return train(loader) + train(loader)

    first = run(0)
    assert first == run(2) and len(set(first)) > 30


def test_a_pass_that_moves_to_another_thread_leaves_the_loops_generators_alone():
    batches = iter(DataLoader(Rows(count=200), 40))
    next(batches)
    before = random.getstate(), torch.get_rng_state().tolist()
    thread = threading.Thread(target=list, args=[batches])
    thread.start()
    thread.join()
    assert next(batches, None) is None
    assert (random.getstate(), torch.get_rng_state().tolist()) == before
