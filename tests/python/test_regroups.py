"""flat_map, batches from functions, and zip and concat of rows that come in sequence, against plain lists."""

import functools
import itertools
import json
import operator
import pickle
import random
import threading

import feedline as ds
import numpy as np
import pytest
from support.datasets import numbers


def values(data):
    """Each item's first column, as a flat list."""
    return [np.ravel(row[0]).tolist() for row in data]


def generated(count):
    return ds.GeneratorDataset(lambda: iter(range(100, 100 + count)), "x")


def copies(x):
    count = int(x.sum()) % 4
    return ds.GeneratorDataset(lambda: (np.ravel(x) + copy for copy in range(count)), "x")


def joined(column, info):
    return (np.concatenate([np.ravel(x) for x in column]) + info.get_batch_num(),)


def cut(items, size_of):
    batches = []
    while items:
        size = size_of(len(batches))
        batches.append([value + len(batches) for item in items[:size] for value in item])
        items = items[size:]
    return batches


def added(data, other):
    both = data.zip(other.rename("x", "y"))
    return both.map(lambda x, y: x + y, ["x", "y"], ["x"])


def flat(data):
    return data.map(np.ravel)


# Each is a dataset's step, and the same on a list.
STEPS = {
    "flat_map": (
        lambda data: data.flat_map(copies),
        lambda items: [[value + copy for value in item] for item in items for copy in range(sum(item) % 4)],
    ),
    "per_batch_map": (
        lambda data: data.batch(3, per_batch_map=joined),
        lambda items: cut(items, lambda n: 3),
    ),
    "sizes": (
        lambda data: data.batch(lambda info: info.get_batch_num() % 3 + 1, per_batch_map=joined),
        lambda items: cut(items, lambda n: n % 3 + 1),
    ),
    "filter": (
        lambda data: data.filter(lambda x: x.sum() % 5 != 1),
        lambda items: [item for item in items if sum(item) % 5 != 1],
    ),
    "concat": (
        lambda data: flat(data) + flat(generated(4)),
        lambda items: items + [[100], [101], [102], [103]],
    ),
    "concat after": (lambda data: flat(generated(2)) + flat(data), lambda items: [[100], [101], *items]),
    "zip": (
        lambda data: added(data, generated(25)),
        lambda items: [[value + 100 + n for value in item] for n, item in enumerate(items[:25])],
    ),
    "zip filtered": (
        lambda data: added(data, numbers(200).filter(lambda x: x % 2 == 0)),
        lambda items: [[value + 2 * n for value in item] for n, item in enumerate(items[:100])],
    ),
    "callbacks": (
        lambda data: data.map(lambda x: x + 1, callbacks=Counting(2)),
        lambda items: [[v + 1 for v in item] for item in items],
    ),
    "repeat": (lambda data: data.repeat(2), lambda items: items * 2),
}


class Counting(ds.DSCallback):
    steps = 0

    def ds_step_begin(self, context):
        self.steps += 1


@pytest.mark.filterwarnings("ignore:.*is empty")
@pytest.mark.parametrize("seed", range(40))
def test_any_chain_gives_its_rows_and_resumes_anywhere(seed):
    draw = random.Random(seed)
    names = draw.choices(list(STEPS), k=draw.randint(1, 3) if seed < 34 else 9)
    ds.config.set_num_parallel_workers(draw.choice([1, 2, 5]))
    expected = functools.reduce(lambda items, name: STEPS[name][1](items), names, [[n] for n in range(14)])
    data = functools.reduce(lambda data, name: STEPS[name][0](data), names, numbers(14))
    states, seen = [data.state_dict()], []
    for row in data:
        seen += values([row])
        states.append(json.loads(json.dumps(data.state_dict())))
    assert seen == expected == values(data) and len(data) == len(expected), names
    for done in draw.sample(range(len(states)), min(len(states), 5)):
        data.load_state_dict(states[done])
        assert values(data) == expected[done:], (names, done)


@pytest.mark.parametrize("step", ["flat_map", "per_batch_map", "sizes", "concat", "zip", "zip filtered"])
@pytest.mark.parametrize("remainder", ["exact", "drop", "pad"])
def test_a_shard_after_it_deals_out_its_items(step, remainder):
    build, model = STEPS[step]
    items = model([[n] for n in range(22)])
    for rank in range(3):
        data = build(numbers(22)).shard(3, rank, remainder)
        own = values(data)
        whole_rounds = len(items) // 3
        assert own[:whole_rounds] == items[rank : 3 * whole_rounds : 3]
        last = {"exact": items[3 * whole_rounds + rank :][:1], "drop": []}.get(remainder)
        if last is None:
            assert len(own) == -(-len(items) // 3) and own[-1] in items
        else:
            assert own[whole_rounds:] == last
        first = build(numbers(22)).shard(3, 0, remainder)
        list(itertools.islice(first, 2))
        data.load_state_dict(first.state_dict())
        assert values(data) == own[2:]


def test_a_shard_after_flat_map_keeps_ranks_equal(become):
    become(1, 2)
    with pytest.raises(RuntimeError, match="`flat_map` leaves the shards unequal"):
        values(numbers(9).shard("auto").flat_map(copies))
    assert values(numbers(9).flat_map(copies).shard("auto")) == [[2], [3], [5], [6], [7], [9]]


@pytest.mark.parametrize("step", ["flat_map", "per_batch_map", "sizes"])
def test_its_function_runs_on_several_workers_at_once(step):
    ds.config.set_num_parallel_workers(2)
    meeting, is_armed = threading.Barrier(2, timeout=20), False

    def meet(*columns):
        if is_armed:
            meeting.wait()
        return numbers(1) if step == "flat_map" else ([0],)

    size = 1 if step == "per_batch_map" else lambda info: 1
    data = numbers(2).flat_map(meet) if step == "flat_map" else numbers(2).batch(size, per_batch_map=meet)
    is_armed = True
    assert values(data) == [[0], [0]]


def test_with_one_worker_flat_map_reads_each_dataset_before_it_makes_the_next():
    shared = []

    def refill(x):
        shared[:] = [int(x)] * 3
        return ds.GeneratorDataset(lambda: iter(shared), "x")

    ds.config.set_num_parallel_workers(4)
    assert values(numbers(5).flat_map(refill, num_parallel_workers=1)) == [
        [n] for n in range(5) for _ in range(3)
    ]


def test_flat_map_of_endless_rows_holds_few_of_them():
    data = numbers(3).flat_map(lambda x: ds.GeneratorDataset(lambda: itertools.count(int(x)), "x")).take(500)
    assert values(data) == [[n] for n in range(500)]


@pytest.mark.parametrize("step", ["flat_map", "sizes", "per_batch_map", "concat", "zip"])
def test_resuming_does_not_read_the_epoch_again(step):
    read = []
    data = STEPS[step][0](numbers(24).map(lambda x: read.append(int(x)) or x))
    states = [data.state_dict() for _ in data]
    data.load_state_dict(states[-2])
    read.clear()
    assert len(values(data)) == 1 and min(read, default=20) >= 18


def test_per_batch_map_resumes_on_other_ranks_and_knows_its_length(become):
    def make(rank, count):
        become(rank, count)
        return (
            numbers(50, shuffle=True)
            .shard("auto", remainder="exact")
            .batch(4, per_batch_map=lambda x, info: (x,))
        )

    seen = []
    for rank in range(3):
        data = make(rank, 3)
        seen += values(itertools.islice(data, 2))
    state = data.state_dict()
    for rank in range(2):
        data = make(rank, 2)
        data.load_state_dict(state)
        seen += values(data)
    assert sorted(sum(seen, [])) == list(range(50)) and len(data) == 7 and data.get_batch_size() == 4


def test_per_batch_map_draws_the_same_on_any_number_of_workers():
    def draws(workers):
        ds.config.set_num_parallel_workers(workers)
        return values(
            numbers(40).batch(2, per_batch_map=lambda x, info, rng: (rng.integers(1 << 30, size=2),))
        )

    assert draws(1) == draws(4) and len(set(map(tuple, draws(1)))) == 20


def test_ranks_draw_other_augmentation_after_flat_map():
    def draws(rank):
        rows = numbers(8).shard(2, rank, "exact").flat_map(lambda x: numbers(2)).repeat().take(8)
        return sum(values(rows.map(lambda x, rng: rng.integers(1 << 40))), [])

    assert len(set(draws(0) + draws(1))) == 16


def test_a_generator_may_be_zipped_with_itself():
    data = generated(50)
    assert values(added(data, data)) == [[200 + 2 * n] for n in range(50)]


def test_a_generator_of_a_concat_starts_when_the_one_before_has_ended():
    events = []

    def part(name):
        def rows():
            events.append(f"{name} starts")
            yield from range(3)
            events.append(f"{name} ends")

        return ds.GeneratorDataset(rows, "x")

    assert len(values(part("a") + part("b"))) == 6
    assert events == ["a starts", "a ends", "b starts", "b ends"]


def failing_on(bad):
    def check(x):
        if x == bad:
            raise ValueError("bad")
        return x

    return check


@pytest.mark.filterwarnings("ignore:.*bad")
def test_a_skipped_row_takes_its_partner_along_and_spares_its_batch():
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.SKIP)
    assert values(added(numbers(4).map(failing_on(1)), generated(4))) == [[100], [104], [106]]
    batches = generated(4).map(failing_on(101)).batch(2) + numbers(2).batch(2)
    assert values(batches) == [[100, 102], [103], [0, 1]]


def some_bad(x):
    failing_on(3)(x.sum() % 7)
    return x


# Steps whose rows depend on draws or on which rows are bad, so that no plain list stands for them.
OTHER_STEPS = [
    lambda data: data.shuffle(4),
    lambda data: data.shard(3, 2, "pad"),
    lambda data: data.skip(2),
    lambda data: data.repeat().take(17),
    lambda data: data.map(lambda x, rng: x + rng.integers(5)),
    lambda data: flat(data).bucket_batch_by_length("x", [1], [2, 3], lambda x: int(x.sum() % 2)),
]


@pytest.mark.filterwarnings("ignore:.*bad", "ignore:.*leaves")
@pytest.mark.parametrize("seed", range(24))
def test_with_bad_rows_a_chain_is_the_same_on_any_workers_and_resumes_everywhere(seed):
    draw = random.Random(seed)
    ds.config.set_error_samples_mode(getattr(ds.config.ErrorSamplesMode, ["SKIP", "REPLACE"][seed % 2]))
    steps = [draw.choice(list(STEPS.values()))[0], *draw.sample(OTHER_STEPS, 2)]
    draw.shuffle(steps)

    def make(workers):
        ds.config.set_num_parallel_workers(workers)
        rows = (generated(16) if seed % 3 else numbers(16)).map(some_bad)
        return functools.reduce(lambda data, step: step(data), steps, rows)

    alone, data = make(1), make(4)
    assert values(data) == values(alone)
    expected, states = values(alone), [data.state_dict() for _ in data]
    assert len(states) == len(expected) > 0
    for done, state in enumerate(states, 1):
        data.load_state_dict(state)
        assert values(data) == expected[done:], done


@pytest.mark.parametrize(
    "part",
    [
        lambda n: numbers(1).map(functools.partial(operator.add, n)),
        lambda n: ds.GeneratorDataset([n].__iter__, "x"),
    ],
)
def test_a_chain_of_500_is_one_concat(part):
    data = functools.reduce(operator.add, map(part, range(500)))
    assert repr(data).count("concat") == 1
    assert values(data) == values(pickle.loads(pickle.dumps(data))) == [[n] for n in range(500)]


def test_a_chain_is_flat_from_either_side_but_keeps_the_stages_of_its_parts():
    data = functools.reduce(lambda rest, n: numbers(1) + rest, range(100), (numbers(2) + numbers(3)).skip(1))
    assert values(data) == [[0]] * 100 + [[1], [0], [1], [2]]


@pytest.mark.parametrize("step", ["flat_map", "concat", "zip", "zip filtered"])
def test_its_rows_are_saved(step):
    build, model = STEPS[step]
    flat(build(numbers(9))).save("out/t", num_files=1)
    assert values(ds.TFRecordDataset("out/t-*", shuffle=False)) == model([[n] for n in range(9)])
