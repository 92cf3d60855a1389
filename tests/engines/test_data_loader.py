"""feedline.torch.DataLoader on users' own datasets, against torch's DataLoader."""

import collections
import copy
import dataclasses
import gc
import itertools
import json
import multiprocessing
import operator
import os
import pickle
import random
import resource
import signal
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import pytest
import torch
from feedline.torch import DataLoader
from PIL import Image
from support.processes import assert_gone
from torch.utils import data
from torchvision import datasets, transforms, tv_tensors

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

Pair = collections.namedtuple("Pair", "x y")


@dataclasses.dataclass
class Box:
    value: object


class Rows(data.Dataset):
    def __init__(self, make=lambda index: index, count=22):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


class Stream(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        # The workers' shares are unequal, so that they end at different times.
        yield from (100 * info.id + number for number in range(4 + 7 * info.id)) if info else range(11)


def assert_equal(got, want):
    assert type(got) is type(want)
    if isinstance(want, torch.Tensor):
        assert (got.dtype, got.shape, vars(got)) == (want.dtype, want.shape, vars(want))
        assert torch.equal(got.to_dense(), want.to_dense())
    elif isinstance(want, np.ndarray):
        np.testing.assert_array_equal(got, want, strict=True)
    elif isinstance(want, dict):
        assert_equal(list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_equal(*pair)
    elif isinstance(want, Box):
        assert_equal(got.value, want.value)
    else:
        assert got == want


def epochs(kind, dataset, options):
    torch.manual_seed(5)
    loader = kind(dataset, **options(dataset))
    batches = []
    for _ in range(2):
        for batch in loader:
            batches.append(batch)
            torch.rand(1)
    return batches, torch.get_rng_state()


def large(index, dtype=torch.float32):
    return (torch.arange(3 * 80 * 80) % 251 + index).view(3, 80, 80).to(dtype)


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


def detection(index):
    boxes = tv_tensors.BoundingBoxes(torch.ones(index % 3, 4), format="XYXY", canvas_size=(9, index + 1))
    return tv_tensors.Image(large(index)), {"boxes": boxes, "sparse": torch.eye(3).to_sparse(), "id": index}


def seeded():
    return torch.Generator().manual_seed(9)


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


def draw(index):
    return torch.tensor([index, random.random(), np.random.rand(), torch.rand(1).item()], dtype=torch.float64)


def rarely(index):
    return draw(index) if index % 50 == 49 else torch.tensor([index, 0, 0, 0], dtype=torch.float64)


def train(loader):
    rows = []
    for batch in loader:
        rows += batch.tolist()
        draw(0)
    return rows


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
        monkeypatch.setattr("feedline.torch._order.engine_rank", lambda rank=rank: (rank, 2))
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


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_can_be_kept_and_written_to_and_cost_no_descriptor(workers):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    kept = []
    for images, labels in DataLoader(Rows(lambda index: (large(index), index), 120), 2, num_workers=workers):
        kept += [(images.add_(1), labels)] * (labels[0] % 3 > 0)
    assert all(torch.equal(images[1], large(labels[1]) + 1) for images, labels in kept) and len(kept) == 40
    assert len(os.listdir("/proc/self/fd")) <= before
    assert "/dev/shm/torch" not in Path("/proc/self/maps").read_text()


def test_a_read_only_array_arrives_writable():
    rows = Rows(lambda index: np.frombuffer(b"x" * 10 ** (5 * index), np.uint8), 2)
    (got,), (want,) = (
        kind(rows, 2, num_workers=1, collate_fn=list) for kind in (DataLoader, data.DataLoader)
    )
    assert_equal(got, want)
    assert all(row.flags.writeable for row in got)


def test_default_collate_inside_a_collate_fn_uses_no_dev_shm():
    assert not any(
        DataLoader(
            Rows(large), 4, num_workers=1, collate_fn=lambda rows: data.default_collate(rows).is_shared()
        )
    )


def test_memory_is_used_again_but_not_under_a_forked_child():
    batches = iter(DataLoader(Rows(large, 200), 2, num_workers=1))
    batch, (reading, writing) = next(batches), os.pipe()
    if (child := os.fork()) == 0:
        os.read(reading, 1)
        os._exit(int(batch.numpy()[0, 0, 0, 5]))
    del batch
    assert len({each.data_ptr() for each in batches}) < 10
    os.write(writing, b"x")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5


def test_an_exception_keeps_its_type_and_traceback_and_the_pass_goes_on():
    def make(index):
        return {}["key"] if index == 3 else index

    batches = iter(DataLoader(Rows(make, 6), 2, num_workers=2))
    next(batches)
    with pytest.raises(KeyError) as caught:
        next(batches)
    assert caught.value.__notes__ == ["in row 3 of Rows"]
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "make"
    assert [batch.tolist() for batch in batches] == [[4, 5]]
    with pytest.raises(ZeroDivisionError):
        next(iter(DataLoader(Rows(), num_workers=1, worker_init_fn=lambda number: 1 / number)))


@pytest.mark.parametrize("iterable", [False, True])
def test_a_crash_costs_nothing_and_a_second_names_the_row(tmp_path, iterable):
    def make(index):
        if index == 13 and len(list(tmp_path.glob("crash*"))) < crashes:
            (tmp_path / f"crash {os.getpid()}").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(index)

    class Iterated(data.IterableDataset):
        def __iter__(self):
            return map(make, range(data.get_worker_info().id, 22, 2))

    def run():
        return train(DataLoader(Iterated() if iterable else Rows(make), 4, num_workers=2, generator=seeded()))

    crashes = 0
    want = run()
    crashes = 1
    assert run() == want and len(list(tmp_path.glob("crash*"))) == 1
    crashes = 9
    with pytest.raises(
        RuntimeError, match=f"died twice on {'its batch 1' if iterable else 'row 13'} .*signal 9"
    ):
        run()
    assert len(list(tmp_path.glob("crash*"))) == 3


def test_a_timeout_is_heeded_and_an_abandoned_pass_ends_its_workers():
    loader = DataLoader(Rows(lambda index: time.sleep(1000 * index) or os.getpid()), num_workers=1, timeout=5)
    batches = iter(loader)
    worker = int(next(batches))
    with pytest.raises(RuntimeError, match="timed out after 5 seconds"):
        next(batches)
    assert_gone([worker])
    batches = iter(loader)
    worker = int(next(batches))
    del batches
    assert_gone([worker])


def test_persistent_workers_serve_a_pass_after_an_abandoned_one():
    loader = DataLoader(Rows(lambda index: (index, os.getpid())), 4, num_workers=2, persistent_workers=True)
    worker = int(next(iter(loader))[1][0])
    indices, processes = map(torch.cat, zip(*loader, strict=True))
    assert indices.tolist() == list(range(22)) and processes[0] == worker
    del loader
    gc.collect()
    assert_gone([worker])


def test_persistent_workers_are_replaced_after_ctrl_c(tmp_path):
    def make(index):
        if index == 5 and not (tmp_path / "stuck").exists():
            (tmp_path / "stuck").touch()
            time.sleep(1000)
        return index

    def interrupt():
        while not (tmp_path / "stuck").exists():
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    loader = DataLoader(Rows(make), 2, num_workers=2, persistent_workers=True, timeout=30)
    with pytest.raises(KeyboardInterrupt):
        batches = iter(loader)
        next(batches), next(batches)
        threading.Timer(0.2, interrupt).start()
        next(batches)
    assert train(loader) == list(range(22))


def test_a_loader_can_be_copied_and_its_workers_spawned():
    rows = data.TensorDataset(torch.arange(10))
    loader = DataLoader(rows, 4, num_workers=1, multiprocessing_context="spawn")
    want = list(data.DataLoader(rows, 4))
    assert_equal(list(loader), want)
    loader = DataLoader(rows, 4, num_workers=1, persistent_workers=True)
    next(iter(loader))
    assert_equal([list(copy.deepcopy(loader)), list(pickle.loads(pickle.dumps(loader)))], [want, want])
    assert [(epoch["samples"], epoch["batches"]) for epoch in loader.stats()["epochs"]] == [(4, 1)]


def test_a_program_that_asks_for_spawn_everywhere_gets_it():
    earlier = multiprocessing.get_start_method(True)
    multiprocessing.set_start_method("spawn", force=True)
    try:
        with pytest.raises(RuntimeError, match="cannot start a worker.*pickle"):
            list(DataLoader(Rows(lambda index: index), num_workers=1))
    finally:
        multiprocessing.set_start_method(earlier, force=True)


def test_running_out_of_descriptors_is_named():
    batches = iter(DataLoader(Rows(large), num_workers=1))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with pytest.raises(OSError, match="ulimit -n"):
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            next(batches)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def logged(index):
    with open("calls", "a") as file:
        file.write("x")
    return detection(index)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_cache_keeps_a_datasets_rows_until_it_changes(server, workers):
    def calls(loader):
        Path("calls").write_text("")
        assert_equal(
            sorted(itertools.chain(*loader), key=lambda row: row[1]["id"]), [*map(detection, range(22))]
        )
        return len(Path("calls").read_text())

    def make(cache):
        return DataLoader(Rows(logged), 4, True, num_workers=workers, collate_fn=list, cache=cache)

    loader = make(True)
    assert [calls(loader), calls(loader), calls(make(True))] == [22, 0, 22]
    assert [epoch["cache"] for epoch in loader.stats()["epochs"]] == [
        {"memory_hits": hits, "disk_hits": 0, "misses": 22 - hits} for hits in (0, 22)
    ]
    for _ in loader:
        loader.dataset.size = 2
    assert calls(loader) == 22
    assert [calls(make("v1")), calls(make("v1")), calls(make("v2"))] == [22, 0, 22]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_dataset_that_draws_is_refused_by_the_cache(server, workers):
    with pytest.raises(RuntimeError, match="Rows draws random numbers"):
        list(DataLoader(Rows(draw), 4, num_workers=workers, cache=True))


@pytest.mark.parametrize("rest", [[], [lambda image: image + random.random()]], ids=["whole", "partly"])
def test_a_lowered_folder_gives_and_resumes_the_same_batches_with_any_options(server, tmp_path, rest):
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(10, 40, 50, 3), dtype="u1")):
        (folder := tmp_path / "images" / str(number % 3)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.jpg")
    steps = [transforms.Resize(36), transforms.RandomCrop(24), transforms.ToTensor(), *rest]
    images = datasets.ImageFolder(tmp_path / "images", transforms.Compose(steps))
    plain = DataLoader(images, 4, True, generator=seeded())
    want = [*plain, *plain]
    for options in (
        {"num_workers": 2, "persistent_workers": True, "worker_init_fn": np.random.seed},
        {"num_workers": 1, "collate_fn": lambda rows: data.default_collate(rows)},
        {},
    ):
        loader, resumed = (
            DataLoader(images, 4, True, generator=seeded(), cache=True, **options) for _ in "ab"
        )
        got = [*loader, next(iter(loader))]
        resumed.load_state_dict(loader.state_dict())
        assert_equal([*got, *resumed], want)
    assert loader.stats()["epochs"][0]["cache"]["memory_hits"] == 10
