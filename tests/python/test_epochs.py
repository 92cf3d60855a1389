"""Every way of looping moves on, and one look is free."""

import itertools

import feedline as ds
import pytest
from support.datasets import numbers

ROWS = 40


def shuffled():
    return numbers(ROWS, shuffle=True)


def rows(batches):
    return [x for (batch,) in batches for x in batch.ravel().tolist()]


@pytest.fixture
def epochs():
    data = shuffled()
    return [rows(data) for _ in range(6)]


def test_a_new_iterator_at_each_step_moves_on(epochs):
    data = shuffled().batch(4)
    assert [rows([next(iter(data))]) for _ in range(5)] == [epochs[e][:4] for e in (0, 0, 1, 2, 3)]


def test_an_epoch_of_one_batch_that_is_read_with_next_moves_on(epochs):
    data = shuffled().batch(64)
    assert [rows([next(iter(data))]) for _ in range(4)] == epochs[:4]


@pytest.mark.parametrize("size", [4, 64])
def test_a_rank_that_looks_alone_stays_in_step(epochs, size):
    data = shuffled().shard(2, 0).batch(size)
    for expected in epochs[:3]:
        kept = iter(data)
        next(kept)
        assert rows(data) == expected[::2]


STEPS = {
    "batch": lambda data, epoch: data.batch(4),
    "another size": lambda data, epoch: data.batch(epoch + 2),
    "a new lambda": lambda data, epoch: data.map(lambda x: x).batch(4),
    "per_batch_map": lambda data, epoch: data.batch(4, per_batch_map=lambda x, info: (x,)),
    "concat": lambda data, epoch: ds.Dataset.concat(data, []).batch(4),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_dataset_that_is_made_in_the_loop_moves_on(epochs, step):
    data = shuffled()
    assert [rows(STEPS[step](data, epoch)) for epoch in range(3)] == epochs[:3]
    data.set_epoch(1)
    assert [rows(STEPS[step](data, epoch)) for epoch in range(3)] == epochs[1:4]


def test_such_a_loop_goes_on_after_a_state(epochs):
    first = shuffled().batch(4)
    first.set_epoch(2)
    list(itertools.islice(first, 3))
    data = shuffled()
    resumed = data.batch(4)
    resumed.load_state_dict(first.state_dict())
    assert [rows(resumed), rows(data.batch(4))] == [epochs[2][12:], epochs[3]]


def test_other_datasets_of_the_same_source_move_nothing(epochs):
    data = shuffled()
    evaluated = data.batch(8)
    for epoch in range(3):
        assert rows(data.batch(4)) == epochs[epoch]
        rows(data.take(5)), rows(evaluated), rows(data.batch(8)), rows(data)


@pytest.mark.parametrize(
    "pair",
    [
        lambda data: (batches := data.batch(4), batches),
        lambda data: (data.batch(4), data.batch(4)),
        lambda data: [batches.create_tuple_iterator(output_numpy=True) for batches in [data.batch(4)] * 2],
    ],
)
def test_two_passes_side_by_side_are_two_epochs(epochs, pair):
    data = shuffled()
    left, right = zip(*zip(*pair(data), strict=True), strict=True)
    assert [rows(left), rows(right)] == epochs[:2]


def test_two_passes_side_by_side_move_on_together(epochs):
    data = shuffled()
    passes = [rows(side) for _ in range(3) for side in zip(*zip(data, data, strict=True), strict=True)]
    assert passes == epochs


def test_two_endless_loops_part_after_their_first_epoch():
    def for_ever(data):
        while True:
            yield from data

    data = shuffled()
    left, right = zip(
        *itertools.islice(zip(for_ever(data), for_ever(data), strict=True), 4 * ROWS), strict=True
    )
    later = [
        tuple(rows(side[at : at + ROWS])) for side in (left, right) for at in range(ROWS, 4 * ROWS, ROWS)
    ]
    assert len(set(later)) == 6


ALONE = {
    "the same steps": lambda train, held_out: train.shard(2, 0).batch(4),
    "another size": lambda train, held_out: train.shard(2, 0).batch(8),
    "the other part": lambda train, held_out: held_out.shard(2, 0).batch(4),
}


@pytest.mark.parametrize("alone", ALONE)
def test_a_rank_that_reads_another_dataset_alone_stays_in_step(alone):
    def run(rank):
        train, held_out = numbers(ROWS).split([32, 8])
        for epoch in range(3):
            if rank == 0:
                rows(ALONE[alone](train, held_out))
            yield rows(train.shuffle(32).shard(2, rank).batch(2 + epoch)), rows(train.shard(2, rank).batch(4))

    orders = set()
    for first, second in zip(run(0), run(1), strict=True):
        assert [len({*a, *b}) for a, b in zip(first, second, strict=True)] == [32, 32]
        orders.add(tuple(first[0]))
    assert len(orders) == 3


@pytest.mark.filterwarnings("ignore:.*use split")
def test_a_loop_over_parts_or_columns_is_one_epoch(epochs):
    data = shuffled()
    assert [x for start in range(0, ROWS, 10) for x in rows(data.skip(start).take(10))] == epochs[0]
    assert [rows(data.shard(2, rank)) for rank in range(2)] == [epochs[0][::2], epochs[0][1::2]]
    pairs = data.map(lambda x: (x, x), "x", ["a", "b"])
    assert [rows(pairs.project(name)) for name in "ab"] == [epochs[0]] * 2


def test_the_state_of_a_dataset_that_the_loop_does_not_read_is_refused():
    data = shuffled()
    next(iter(data.batch(4)))
    assert data.state_dict()["epoch"] == 0
    rows(data.batch(4))
    with pytest.raises(RuntimeError, match="on that dataset"):
        data.state_dict()
    rows(data)
    assert data.state_dict()["epoch"] == 1
