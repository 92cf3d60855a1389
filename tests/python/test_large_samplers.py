"""Samplers with a number for each of very many rows."""

import pickle
import struct
import sys
import types
import zlib

import feedline as ds
import numpy as np
import pytest
from support.datasets import numbers

ROWS = 100_001
WEIGHTS = (np.arange(ROWS) % 7 + 1) / 7


class Balanced(ds.WeightedRandomSampler):
    pass


def rows(sampler, count=ROWS):
    return numbers(count, shuffle=None, sampler=sampler)


def shuffled():
    return rows(ds.SubsetRandomSampler(np.arange(ROWS)))


def drawn(batches):
    return np.concatenate([batch[0] for batch in batches])


@pytest.mark.parametrize("replacement", [True, False])
def test_one_more_entry_that_is_never_drawn_changes_no_draw(replacement):
    below, above = WEIGHTS[:-1], np.append(WEIGHTS[:-1], 0)
    first, second = (
        drawn(rows(ds.WeightedRandomSampler(weights, 5000, replacement), len(weights)).batch(1000))
        for weights in (below, above)
    )
    assert np.array_equal(first, second)


def test_the_engines_seed_decides_the_draws(monkeypatch):
    def with_seed(seed):
        monkeypatch.setitem(
            sys.modules, "mindspore.common.seed", types.SimpleNamespace(get_seed=lambda: seed)
        )
        return next(iter(shuffled().batch(100)))[0].tolist()

    assert with_seed(1) == with_seed(1) != with_seed(2)


@pytest.mark.parametrize(
    "make",
    [lambda: ds.WeightedRandomSampler(WEIGHTS, 3000), lambda: ds.SubsetRandomSampler(range(ROWS), 3000)],
)
def test_the_written_job_gives_the_same_rows_and_takes_the_same_states(tmp_path, make):
    # Each image's four pixels are its row's number.
    images = struct.pack(">4I", 0x803, ROWS, 2, 2) + np.arange(ROWS, dtype=np.uint32).tobytes()
    (tmp_path / "train-images-idx3-ubyte").write_bytes(images)
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, ROWS) + bytes(ROWS))
    data = ds.MnistDataset(tmp_path, "train", sampler=make()).batch(1000)
    (tmp_path / "job.yaml").write_text(data.to_yaml())
    assert len(repr(data)) < 1000
    expected = drawn(data)
    assert len(np.unique(expected, axis=0)) > 2900
    data.set_epoch(0)
    next(iter(data))
    loaded = ds.load("job.yaml")
    loaded.load_state_dict(data.state_dict())
    assert np.array_equal(drawn(loaded), expected[1000:])


def test_a_dataset_keeps_the_numbers_that_it_was_made_with():
    indices = np.arange(ROWS)
    data = rows(ds.SubsetSampler(indices)).batch(ROWS)
    indices[:] = 0
    assert np.array_equal(drawn(data), np.arange(ROWS))


def test_a_bad_number_is_named_before_any_row():
    for last, words in (ROWS, f"no row {ROWS} among"), (-3, "must be at least 0, got -3"):
        with pytest.raises(RuntimeError, match=words):
            next(iter(rows([*range(ROWS), last])))


def test_no_indices_give_no_rows():
    with pytest.warns(RuntimeWarning, match="is empty"):
        assert list(rows(ds.SubsetRandomSampler([]), 3)) == []


def stored(job, **changes):
    state = {"version": 1, "job": job, "epoch": 1, "shards": 1, "batch_size": 30_000}
    return {**state, "pass": 0, "position": 30_000, "machines": 1, **changes}


# Saved after one batch, with the seed 5, by the release that drew these rows with NumPy. Never change one.
# With each is the CRC-32 of the rest of the epoch, as that release gave it.
STORED = {
    "subset": (
        lambda: rows(range(ROWS - 1, -1, -1)).batch(30_000),
        stored("5c6f7820e92bfb76061b068557e9893c"),
        302796567,
    ),
    "random subset": (
        lambda: shuffled().batch(30_000),
        stored("0150f0507bb6ec3785049ade14e87445"),
        601324032,
    ),
    "weighted, by a subclass": (
        lambda: rows(Balanced(WEIGHTS.astype(np.float32), 90_000)).batch(30_000),
        stored("6ca8d254aa06ce1cde90fafd45e35842"),
        353588499,
    ),
    "weighted, once each": (
        lambda: rows(ds.WeightedRandomSampler(WEIGHTS, replacement=False)).batch(30_000),
        stored("73a1245c2365086ca2ccf4b93bf87cef"),
        1275895759,
    ),
    "sharded and repeated": (
        lambda: shuffled().shard(2, 1).repeat(2).batch(60_000),
        stored("c69eacf299cc10684d2627678e4adcf6", shards=2, batch_size=60_000, position=19998) | {"pass": 1},
        800327490,
    ),
    "in a concat": (
        lambda: (shuffled() + rows([5, 3])).batch(30_000),
        stored("081b07961146e2f122d20a36ce22d46d"),
        3057622942,
    ),
}


def epoch_of(make, epoch):
    data = make()
    data.set_epoch(epoch)
    return drawn(data)


@pytest.mark.parametrize(("make", "state", "rest"), STORED.values(), ids=STORED)
def test_a_stored_state_finishes_its_epoch_as_it_began_and_then_the_library_draws(make, state, rest):
    ds.config.set_seed(5)
    data = make()
    data.load_state_dict(state)
    assert zlib.crc32(drawn(data)) == rest
    assert np.array_equal(drawn(data), epoch_of(make, 2))


def test_that_epoch_can_be_stopped_again_and_its_end_leaves_the_old_order_behind():
    ds.config.set_seed(5)
    make, state, rest = STORED["random subset"]
    first, second, third = make(), make(), make()
    first.load_state_dict(state)
    batch = next(iter(first))
    second.load_state_dict(first.state_dict())
    second = pickle.loads(pickle.dumps(second))
    assert zlib.crc32(drawn([batch, *second])) == rest
    for at_end in second.state_dict(), {**state, "epoch": 2, "position": 0}:
        third.load_state_dict(at_end)
        assert np.array_equal(drawn(third), epoch_of(make, 2))


def test_a_stored_state_is_still_refused_for_another_job_or_batch_size():
    ds.config.set_seed(5)
    state = STORED["random subset"][1]
    with pytest.raises(RuntimeError, match="another job or other files"):
        shuffled().take(5).batch(30_000).load_state_dict(state)
    with pytest.raises(RuntimeError, match="with a batch_size of 30000"):
        shuffled().batch(7).load_state_dict(state)


@pytest.mark.filterwarnings("ignore:weighted_random_sampler has 100000 weights")
def test_a_sampler_that_the_library_drew_then_keeps_its_states_and_draws():
    ds.config.set_seed(5)
    for sampler, job, rest in (
        (ds.SubsetRandomSampler(np.arange(ROWS - 1)), "e5893f238fbd93df1dcffea5ecc48e19", 4204410152),
        (ds.WeightedRandomSampler(WEIGHTS[:-1]), "0cd58d8837127b46e67acb7b14201fde", 574460369),
    ):
        data = rows(sampler).batch(30_000)
        data.load_state_dict(stored(job, epoch=0))
        assert zlib.crc32(drawn(data)) == rest
