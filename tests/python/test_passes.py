import gc
import itertools
import json
import pickle

import feedline as ds
import numpy as np
import pytest
from support.datasets import firsts, numbers


def jitter(x, rng):
    return x + 100 * rng.integers(1000)


class Backwards(ds.Sampler):
    def __iter__(self):
        return reversed(range(self.dataset_size))


PIPELINES = {
    "native": lambda: numbers(23, shuffle=True).batch(3),
    "function": lambda: numbers(23, shuffle=True).map(jitter).batch(3),
    "filter": lambda: numbers(40, shuffle=True).filter(lambda x: x % 2).batch(3),
    "generator": lambda: ds.GeneratorDataset(lambda: iter(range(23)), "x").map(jitter).shuffle(5).batch(3),
    "sampler": lambda: numbers(11, shuffle=None, sampler=Backwards()).map(jitter).repeat(2).batch(3),
    "per_batch_map": lambda: numbers(23, shuffle=True).batch(3, per_batch_map=lambda xs, info: xs[::-1]),
}


@pytest.fixture(params=PIPELINES)
def make(request):
    return PIPELINES[request.param]


def epochs_of(data, count=3):
    return [firsts(iter(data)) for _ in range(count)]


def test_each_pass_takes_the_next_epoch_and_a_peek_takes_none(make):
    expected = epochs_of(make())
    assert expected[0] != expected[1] != expected[2]
    data = make()
    assert next(iter(data))[0].tolist() == expected[0][0]
    len(data), data.output_shapes()
    assert firsts(itertools.islice(data, 2)) == expected[0][:2]
    assert firsts(data) == expected[1]
    late = iter(data)
    data.set_epoch(0)
    assert [firsts(late), firsts(data)] == expected[:2]


def test_the_number_of_workers_changes_nothing(make):
    expected = epochs_of(make())
    for workers in (1, 7):
        ds.config.set_num_parallel_workers(workers)
        assert epochs_of(make()) == expected


def test_a_state_saved_at_any_batch_gives_the_rest(make):
    expected = epochs_of(make())
    data = make()
    firsts(data)
    states = [data.state_dict(), *(data.state_dict() for _ in data)]
    for done, state in enumerate(states):
        resumed = make()
        resumed.load_state_dict(json.loads(json.dumps(state)))
        resumed.set_epoch(1)
        assert resumed.state_dict() == state
        if done < len(expected[1]):
            next(iter(resumed))
        assert epochs_of(resumed, 2) == [expected[1][done:], expected[2]]


def test_resuming_computes_none_of_the_rows_already_delivered():
    computed = []

    def make():
        return numbers(60, shuffle=True).map(lambda x: computed.append(int(x)) or x).batch(3)

    data, resumed = make(), make()
    batches = iter(data)
    delivered = np.ravel(firsts(itertools.islice(batches, 7)))
    resumed.load_state_dict(data.state_dict())
    firsts(batches)
    computed.clear()
    rest = np.ravel(firsts(resumed))
    assert sorted([*delivered, *rest]) == list(range(60))
    assert sorted(computed) == sorted(rest)


def test_a_state_from_before_any_pass_holds_the_epoch(make):
    data, resumed = make(), make()
    data.set_epoch(2)
    resumed.load_state_dict(data.state_dict())
    assert firsts(resumed) == epochs_of(make())[2]


def test_another_pipelines_state_is_refused_at_once(make):
    with pytest.raises(RuntimeError, match="another job"):
        make().load_state_dict(numbers(5).state_dict())
    with pytest.raises(RuntimeError, match="not a saved state"):
        make().load_state_dict({})


def test_mindspores_iterators_go_on_with_the_next_epoch(make):
    expected = epochs_of(make())
    data = make()
    iterator = data.create_tuple_iterator(num_epochs=2, output_numpy=True)
    assert [firsts(iterator), firsts(iterator)] == expected[:2]
    with pytest.raises(RuntimeError, match="num_epochs"):
        next(iterator)
    assert [row["x"].tolist() for row in data.create_dict_iterator(1, output_numpy=True)] == expected[2]


def test_two_passes_at_once_do_not_disturb_each_other():
    data = numbers(50)
    assert [(int(a[0]), int(b[0])) for a, b in zip(data, data, strict=True)] == [(x, x) for x in range(50)]


def test_a_pickled_dataset_keeps_its_place():
    data = numbers(23, shuffle=True).map(jitter).batch(3)
    firsts(data)
    assert firsts(pickle.loads(pickle.dumps(data))) == firsts(data)


def test_batches_are_not_copied_and_stay_the_callers():
    rows = np.random.default_rng(0).integers(0, 255, (40, 100_000), np.uint8)
    data = ds.NumpySlicesDataset(rows, shuffle=False).batch(4)
    for (batch,) in data:
        assert not batch.flags.owndata and batch.ctypes.data % 64 == 0
        assert np.from_dlpack(batch.base.obj).ctypes.data == batch.ctypes.data
        batch[...] = 0
    kept = [batch for _ in range(3) for (batch,) in data]
    del data
    gc.collect()
    np.testing.assert_array_equal(np.concatenate(kept), np.tile(rows, (3, 1)))


def test_samplers_pick_their_rows():
    def picked(sampler, count=6):
        return firsts(numbers(count, shuffle=None, sampler=sampler))

    assert picked([4, 1, 4]) == [4, 1, 4]
    assert picked(ds.SequentialSampler(2, 3)) == [2, 3, 4]
    assert picked(ds.DistributedSampler(4, 3, shuffle=False)) == [3, 1]
    assert picked(Backwards(num_samples=2)) == [5, 4]
    assert set(picked(ds.WeightedRandomSampler([0, 1, 0, 0, 2, 0]))) <= {1, 4}
    assert sorted(picked(ds.SubsetRandomSampler([5, 0, 2]))) == [0, 2, 5]
    parent = Backwards()
    parent.add_child(ds.SequentialSampler(1, 3))
    assert picked(parent) == [3, 2, 1]
    weights = np.arange(300_000) % 100_000 == 7
    assert set(picked(ds.WeightedRandomSampler(weights * 0.1, 60), 300_000)) == {7, 100_007, 200_007}
    with pytest.raises(RuntimeError, match="picked row 5, and there are 3"):
        picked({5: None}.keys(), 3)


def test_an_endless_sampler_is_refused(monkeypatch):
    class Endless:
        def __iter__(self):
            return itertools.cycle([1, 2])

    class Long:
        def __len__(self):
            return 200_000

        def __iter__(self):
            return itertools.islice(Endless(), len(self))

    monkeypatch.setattr(ds.samplers, "_MOST_UNCOUNTED", 100_000)
    for sampler in Endless(), iter(Endless()):
        with pytest.raises(ValueError, match="must end"):
            firsts(numbers(3, shuffle=None, sampler=sampler))
    assert firsts(numbers(3, shuffle=None, sampler=Long()).batch(200_000)) == [[1, 2] * 100_000]


def test_a_pass_keeps_the_state_when_its_own_epoch_is_set_after_its_first_item():
    data, resumed = (numbers(9, shuffle=True) for _ in range(2))
    rows = iter(data)
    next(rows)
    data.set_epoch(0)
    next(rows)
    resumed.load_state_dict(data.state_dict())
    assert firsts(resumed) == firsts(rows)


def test_a_sampler_runs_on_the_callers_thread_once_for_each_pass():
    import threading

    class Growing:
        def __init__(self):
            self.size, self.threads = 2, []

        def __iter__(self):
            self.threads.append(threading.current_thread())
            return iter([len(self.threads)] * self.size)

    sampler = Growing()
    data = numbers(20, shuffle=None, sampler=sampler).repeat(3)
    assert firsts(iter(data)) == [1, 1, 2, 2, 3, 3]
    assert firsts(iter(data)) == [4, 4, 5, 5, 6, 6]
    sampler.size = 1
    assert firsts(iter(data)) == [7, 8, 9]
    assert set(sampler.threads) == {threading.current_thread()}


def test_use_sampler_reaches_the_datasets_made_from_the_source():
    source = numbers(6)
    data = source.batch(2)
    assert len(data) == 3
    source.use_sampler(ds.SequentialSampler(2))
    source.add_sampler(Backwards())
    assert (firsts(data), len(data)) == ([[5, 4], [3, 2]], 2)


@pytest.mark.parametrize("failing", range(4))
def test_a_failure_while_a_shuffle_reads_its_window_again_is_raised(failing):
    def make(failing=None):
        def widen(x):
            if x == failing:
                raise ConnectionError("only after the restore")
            return np.full(1 + x % 2, x)

        return numbers(24).map(widen).bucket_batch_by_length("x", [2], [2, 2]).shuffle(8)

    data = make()
    states = [data.state_dict() for _ in data]
    resumed = make(failing)
    resumed.load_state_dict(states[6])
    with pytest.raises(Exception, match="only after the restore"):
        firsts(resumed)
