"""States that release 0.1 saved from datasets that it ran as generators over jobs, or as nested concats.

old_states.json has what this file prints when it is run with that release: for each case the state after
three items of epoch 1, and the rest of that epoch.
"""

import itertools
import json
from pathlib import Path

import feedline as ds
import numpy as np
import pytest
from support.blocks import sorted_classes


def shuffled(first, count=12, **options):
    return ds.NumpySlicesDataset({"x": np.arange(first, first + count)}, shuffle=True, **options)


def compressed(count=30, **options):
    sorted_classes(Path(), count, 1, size=1, name=f"of{count}")
    return ds.TFRecordDataset(f"of{count}-*", columns_list=["label"], **options)


def generated():
    return ds.GeneratorDataset(lambda: iter(range(500, 510)), "x")


def odd(x):
    return x % 2 == 1


def doubled(x, info):
    return ([2 * each + info.get_batch_num() for each in x],)


def expanded(x):
    return shuffled(100 * int(x), 4)


def negated(x):
    return -x


ds.transforms.not_random(negated, version=3)


class Stepping(ds.DSCallback):
    def ds_step_begin(self, context):
        pass


CASES = {
    "per_batch_map": lambda: shuffled(0, 30).batch(2, per_batch_map=doubled).shuffle(4),
    "sharded": lambda: shuffled(0, 60, num_shards=2, shard_id=1).batch(4, per_batch_map=doubled),
    "sizes": lambda: shuffled(0, 30).batch(lambda info: info.get_batch_num() + 1).repeat(2),
    "flat_map": lambda: shuffled(0, 5).flat_map(expanded).shuffle(5).batch(2),
    "callbacks": lambda: shuffled(0).map(np.negative, callbacks=Stepping(2)).shuffle(5),
    "filtered concat": lambda: (shuffled(0).filter(odd) + shuffled(100) + generated()).shuffle(7),
    "zip": lambda: shuffled(0).filter(odd).zip(shuffled(100).rename("x", "y")),
    "chain": lambda: (shuffled(0) + shuffled(100) + (shuffled(200) + shuffled(300))).batch(5),
    "versioned": lambda: shuffled(0).map([negated, negated, negated]).batch(2),
    "versioned in a concat": lambda: shuffled(0).map(negated) + shuffled(100),
    "arrays and lambdas": lambda: (
        shuffled(0).map(lambda x: x + 1).map(np.abs).map(np.abs).map(lambda x: 2 * x)
    ),
    "uneven lists": lambda: ds.NumpySlicesDataset([[1] * count for count in range(1, 8)]),
    "batch_sampler": lambda: ds.GeneratorDataset(
        range(50), "x", batch_sampler=[[n, 2 * n] for n in range(9)]
    ).shuffle(4),
    "compressed": lambda: compressed(num_shards=2, shard_id=1).batch(2, per_batch_map=doubled),
    "compressed in a flat_map": lambda: shuffled(8, 2).flat_map(lambda count: compressed(int(count))),
    "equalized and shifted": lambda: ds.NumpySlicesDataset(np.uint8(np.arange(96).reshape(8, 2, 6) ** 2)).map(
        [
            ds.transforms.RandomApply([ds.vision.Equalize()]),
            ds.vision.ToPIL(),
            ds.vision.RandomAffine(0, (0.2, 0.4)),
        ]
    ),
    "two deep": lambda: (shuffled(0, 3).flat_map(expanded) + shuffled(50)).batch(2, per_batch_map=doubled),
}


def items(data):
    return [[column.tolist() for column in row] for row in data]


def make(name):
    ds.config.set_seed(7)
    return CASES[name]()


def stored(name):
    return json.loads(Path(__file__).with_name("old_states.json").read_text())[name]


@pytest.mark.parametrize("name", CASES)
def test_the_epoch_ends_as_it_would_have_and_can_be_saved_again(name):
    data, rest = make(name), stored(name)["rest"]
    data.load_state_dict(stored(name)["state"])
    assert items(itertools.islice(data, 2)) == rest[:2]
    again = make(name)
    again.load_state_dict(json.loads(json.dumps(data.state_dict())))
    assert items(again) == rest[2:]
    fresh = make(name)
    fresh.set_epoch(2)
    assert items(again) == items(fresh)


def test_such_a_state_is_still_refused_by_another_job():
    state = stored("sharded")["state"]
    ds.config.set_seed(7)
    for rows, message in [
        (shuffled(0, 61, num_shards=2, shard_id=1), "another job"),
        (shuffled(0, 60, num_shards=3, shard_id=1), "2 shards and this job has 3"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            rows.batch(4, per_batch_map=doubled).load_state_dict(state)
    with pytest.raises(RuntimeError, match="another job"):
        make("sharded").load_state_dict({**state, "inputs": [7]})
    with pytest.raises(RuntimeError, match="batch_size"):
        shuffled(0, 60, num_shards=2, shard_id=1).batch(5, per_batch_map=doubled).load_state_dict(state)


if __name__ == "__main__":
    lines = []
    for name in CASES:
        data = make(name)
        data.set_epoch(1)
        rows = iter(data)
        items(itertools.islice(rows, 3))
        lines.append(f"{json.dumps(name)}: {json.dumps({'state': data.state_dict(), 'rest': items(rows)})}")
    print("{\n" + ",\n".join(lines) + "\n}")
