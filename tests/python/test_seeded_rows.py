"""`random` and NumPy are seeded for each row of users' code, and the loop's own draws are untouched."""

import queue
import random
import time

import feedline as ds
import numpy as np
import pytest
from feedline import _gate, transforms


def draw(*_):
    return np.array([random.random(), np.random.rand()])


class Drawing:
    def __len__(self):
        return 24

    def __getitem__(self, index):
        """An image and its mask often get one crop in this way."""
        state = np.random.get_state()
        first = draw()
        time.sleep(0.0005)
        np.random.set_state(state)
        assert np.random.rand() == first[1]
        return first


def generate():
    for _ in range(24):
        yield draw()


def numbers():
    return ds.NumpySlicesDataset({"x": np.arange(24)})


STEPS = {
    "dataset": lambda workers: ds.GeneratorDataset(Drawing(), "x", num_parallel_workers=workers),
    "generator": lambda workers: ds.GeneratorDataset(generate, "x", num_parallel_workers=workers),
    "map": lambda workers: numbers().map(draw, num_parallel_workers=workers, python_multiprocessing=True),
    "per_batch_map": lambda workers: numbers().batch(
        1, False, workers, per_batch_map=lambda x, info: ([draw()],), python_multiprocessing=True
    ),
}


def train(data):
    """One pass by a loop that draws too: the rows, and its own draws."""
    rows, own = [], []
    for (batch,) in data:
        rows += batch.reshape(-1, 2).tolist()
        for _ in range(3):
            own.append(draw().tolist())
            time.sleep(0.0005)
    return rows, own


@pytest.mark.parametrize("step", STEPS)
def test_rows_are_the_same_for_any_number_of_workers(step):
    runs = []
    for workers in 1, 2, 5:
        ds.config.set_seed(3)
        data = STEPS[step](workers).batch(4)
        runs.append([train(data), train(data)])
    assert runs[0] == runs[1] == runs[2]
    (first, own), (second, more) = runs[0]
    assert len(np.unique(first + second)) == 2 * 2 * 24
    ds.config.set_seed(3)
    assert own + more == [draw().tolist() for _ in own + more]
    ds.config.set_seed(4)
    assert train(STEPS[step](2).batch(4))[0] != first


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("step", ["dataset", "generator", "map"])
def test_they_resume_exactly_and_suit_any_number_of_ranks(step, workers, become):
    def make():
        return STEPS[step](workers).shard("auto").batch(2)

    data = make()
    data.set_epoch(1)
    batches = iter(data)
    head = [next(batches) for _ in range(4)]
    state = data.state_dict()
    tail = train(batches)[0]
    resumed = make()
    resumed.load_state_dict(state)
    assert train(resumed)[0] == tail
    dealt = []
    for rank in range(3):
        become(rank, 3)
        data = make()
        data.set_epoch(1)
        dealt += train(data)[0]
    assert sorted(dealt) == sorted(train(head)[0] + tail)


@pytest.mark.filterwarnings("ignore:.*no shard")
def test_a_generator_without_a_shard_draws_other_rows_on_each_rank(become):
    rows = []
    for rank in range(2):
        become(rank, 2)
        rows += train(STEPS["generator"](1))[0]
    assert len(np.unique(rows)) == 2 * 2 * 24


@pytest.mark.parametrize("workers", [1, 2])
def test_a_generator_that_seeds_itself_keeps_its_stream(workers):
    def seeded():
        np.random.seed(7)
        yield from ((np.random.rand(2),) for _ in range(24))

    data = ds.GeneratorDataset(seeded, "x", num_parallel_workers=workers).batch(4)
    assert train(data)[0] == np.random.RandomState(7).rand(24, 2).tolist()


class WithGenerators(Drawing):
    def __init__(self, seed):
        self.generators = [np.random.default_rng(seed), random.Random(seed)]

    def __getitem__(self, index):
        return np.array([each.random() for each in self.generators])


def test_generators_in_the_object_do_not_repeat_in_each_worker_and_epoch():
    def two_epochs(seed, workers):
        data = ds.GeneratorDataset(WithGenerators(seed), "x", num_parallel_workers=workers)
        return train(data)[0] + train(data)[0]

    assert len(np.unique(two_epochs(0, 2))) == 2 * 2 * 24
    assert two_epochs(0, 2) == two_epochs(0, 3) != two_epochs(1, 3)


def test_code_that_draws_nothing_works_ahead_of_the_loop():
    made = queue.Queue()
    rows = iter(ds.GeneratorDataset(lambda: (made.put(number) or number for number in range(9)), "x"))
    next(rows)
    assert [made.get(timeout=30) for _ in range(9)] == list(range(9))


def test_a_drawing_generator_that_waits_for_the_loop_does_not_hang_it(monkeypatch):
    monkeypatch.setattr(_gate, "_LONGEST_WAIT", 0.05)
    turns = queue.Queue()

    def lockstep():
        for number in range(3):
            yield number + 0 * draw()
            turns.get()

    def slow(x):
        time.sleep(0.1)  # Meanwhile the generator is asked for its next row.
        return x

    got = []
    with pytest.warns(RuntimeWarning, match="lockstep draws random numbers.*num_parallel_workers=2"):
        for (row,) in iter(ds.GeneratorDataset(lockstep, "x").map(slow)):
            got.append(row[0])
            turns.put(None)
    assert got == [0, 1, 2]


@pytest.mark.parametrize("in_processes", [False, True])
def test_code_that_draws_before_a_cache_is_refused(server, in_processes):
    generator = np.random.default_rng(0)
    ds.config.set_error_samples_mode(ds.ErrorSamplesMode.SKIP)

    def cached(function):
        data = ds.TFRecordDataset("t-*").map(
            transforms.not_random(function, version=1), python_multiprocessing=in_processes
        )
        return data.cache().map(lambda x: (time.sleep(0.001), draw())[1]).batch(4)

    numbers().save("t", num_files=2)
    for noisy in (
        lambda x: x + random.random(),
        lambda x: x + np.random.rand(),
        lambda x: x + generator.random(),
    ):
        with pytest.raises(RuntimeError, match="draws random numbers.*after the cache"):
            train(cached(noisy))
    # Neither the loop's draws nor those of a later step are held against it.
    assert len(train(cached(lambda x: (time.sleep(0.001), x)[1]))[0]) == 24
