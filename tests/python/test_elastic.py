"""Ranks in Python, one after another in this process."""

import itertools
import json
import warnings

import feedline as ds
import numpy as np
import pytest
from support.datasets import numbers

ROWS = 103


def jitter(x, rng):
    return x + rng.random()


def unchanged(xs, info):
    return (xs,)


def alone(x):
    return ds.NumpySlicesDataset({"x": x.reshape(1)})


def exact(data):
    return data.shard("auto", remainder="exact")


def shuffled():
    return numbers(ROWS, shuffle=True)


def rows(batches):
    """Without the padding, if it is marked."""
    return [row for x, *valid in batches for row in (x[valid[0]] if valid else x).ravel().tolist()]


ELASTIC = {
    "function after": lambda: exact(shuffled()).map(jitter).batch(4),
    "function before": lambda: exact(shuffled().map(jitter)).batch(4),
    "batch before": lambda: exact(shuffled().map(jitter).batch(4)),
    "indexed source": lambda: exact(ds.GeneratorDataset(range(ROWS), "x")).map(jitter).batch(4),
    "own sampler": lambda: exact(numbers(ROWS, shuffle=None, sampler=range(ROWS)[::-1])).batch(4),
    "concat": lambda: exact(numbers(50, shuffle=True) + numbers(53)).map(jitter).batch(4),
    "per_batch_map": lambda: exact(shuffled()).batch(4, per_batch_map=unchanged),
    "with_valid": lambda: shuffled().shard("auto", with_valid=True).map(jitter).batch(4),
}


@pytest.mark.parametrize("make", ELASTIC.values(), ids=ELASTIC)
def test_two_ranks_finish_the_epoch_that_three_began(become, make):
    whole = make()
    whole.set_epoch(1)
    expected, seen = sorted(rows(whole)), []
    for rank in range(3):
        become(rank, 3)
        data = make()
        data.set_epoch(1)
        seen += rows(itertools.islice(data, 3))
    state = json.loads(json.dumps(data.state_dict()))
    for rank in range(2):
        become(rank, 2)
        data = make()
        data.load_state_dict(state)
        seen += rows(data)
    assert len(expected) == ROWS and sorted(seen) == expected


DERIVED = {
    "function_batch": lambda data: data.batch(lambda info: 4),
    "flat_map": lambda data: data.flat_map(alone).batch(4),
    "concat": lambda data: (data + ds.GeneratorDataset(lambda: iter(range(2)), "x")).batch(4),
    "zip": lambda data: data.zip(ds.GeneratorDataset(itertools.count, "y")).project("x").batch(4),
}


@pytest.mark.parametrize("stage", DERIVED)
@pytest.mark.filterwarnings("ignore:`flat_map` leaves the shards unequal")
def test_a_step_that_reads_in_sequence_keeps_an_epoch_on_its_ranks(stage):
    def make(count, rank=0, total=ROWS):
        return DERIVED[stage](numbers(total, shuffle=True).shard(count, rank))

    data = make(3)
    states = [json.loads(json.dumps(data.state_dict())) for _ in data]
    other_rank = make(3, 1)
    other_rank.load_state_dict(states[1])
    assert rows(other_rank) == rows(make(3, 1))[8:]
    with pytest.raises(RuntimeError, match=f"3 shards and this job has 2, but its stage '{stage}'"):
        make(2).load_state_dict(states[1])
    with pytest.raises(RuntimeError, match="another job"):
        make(3, total=ROWS + 1).load_state_dict(states[1])
    with pytest.raises(RuntimeError, match="damaged"):
        make(3).load_state_dict({**states[1], "progress": [7] * 9})
    between_epochs, expected = make(2), make(2)
    between_epochs.load_state_dict(data.state_dict())
    expected.set_epoch(1)
    assert rows(between_epochs) == rows(expected)


def test_per_batch_map_cannot_change_its_size_within_an_epoch():
    data = shuffled().batch(4, per_batch_map=unchanged)
    next(iter(data))
    with pytest.raises(RuntimeError, match="batch_size"):
        shuffled().batch(5, per_batch_map=unchanged).load_state_dict(data.state_dict())


def test_a_generator_may_divide_its_own_rows_so_it_keeps_its_ranks(become):
    def make(rank, count):
        become(rank, count)
        return ds.GeneratorDataset(lambda: iter(np.arange(rank, ROWS, count)), "x").batch(4)

    data = make(0, 3)
    next(iter(data))
    state = data.state_dict()
    with pytest.raises(RuntimeError, match="its stage 'generator'"):
        make(0, 2).load_state_dict(state)
    data = make(1, 3)
    data.load_state_dict(state)
    assert rows(data) == list(range(13, ROWS, 3))


def test_flat_map_warns_only_if_its_input_has_no_shard(become):
    become(1, 2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert rows(numbers(6).shard("auto", remainder="exact").flat_map(alone)) == [1, 3, 5]
    with pytest.warns(RuntimeWarning, match="has no shard"):
        rows(numbers(6).flat_map(alone))


def test_machines_keep_to_their_rows():
    for rank in range(2):
        data = shuffled().shard(2, rank, "exact", machine_local=True, num_machines=2)
        first, second = rows(data), rows(data)
        assert first != second and sorted(first) == sorted(second) == list(range(rank, ROWS, 2))
