import numpy as np
import pytest
from support.folders import indices, numbered_folder, put_image

AUGMENT = ["decode", {"random_crop": {"size": 3, "padding": 3}}, {"random_apply": {"stages": ["invert"]}}]


@pytest.fixture
def ten(tmp_path):
    return {"source": numbered_folder(tmp_path / "data", 10)}


def shard(count, rank, remainder="pad"):
    return {"num_shards": count, "shard_id": rank, "remainder": remainder}


def test_each_epoch_is_a_new_permutation_that_the_seed_decides(feedline, ten):
    job = {**ten, "shuffle": True}
    order = indices(feedline, job, "--epochs", 2)
    assert sorted(order[:10]) == sorted(order[10:]) == list(range(10))
    assert len({tuple(order[:10]), tuple(order[10:]), tuple(range(10))}) == 3
    assert indices(feedline, job) == order[:10]
    assert indices(feedline, {**job, "seed": 1}) != order[:10]
    assert indices(feedline, {**ten, "stages": ["shuffle"]}) == order[:10]


@pytest.mark.parametrize(
    ("remainder", "expected"),
    [("pad", [[0, 3], [1, 4], [2, 0]]), ("drop", [[0], [1], [2]]), ("exact", [[0, 3], [1, 4], [2]])],
)
def test_five_rows_over_three_shards(feedline, tmp_path, remainder, expected):
    job = {"source": numbered_folder(tmp_path / "data", 5)}
    assert [indices(feedline, {**job, "shard": shard(3, rank, remainder)}) for rank in range(3)] == expected


def test_ranks_take_turns_at_one_order_with_the_same_augmentation(feedline, ten):
    job = {**ten, "shuffle": True, "stages": AUGMENT}
    whole = feedline.items(job, "--epochs", 2)
    for rank in range(2):
        part = feedline.items({**job, "shard": shard(2, rank)}, "--epochs", 2)
        for column in ("index", "image"):
            np.testing.assert_array_equal(part[column], whole[column][rank::2])


def test_a_shard_that_gets_nothing_is_reported_at_the_start(feedline, ten):
    assert "shard 11 of 12 gets nothing" in feedline.attempt({**ten, "shard": shard(12, 11, "exact")}).stderr
    assert indices(feedline, {**ten, "shard": shard(25, 24)}) == [4]


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ([{"skip": 2}, {"take": {"count": 3}}], [2, 3, 4]),
        ([{"take": 99}, {"skip": 8}], [8, 9]),
        ([{"skip": 99}], []),
        ([{"take": 3}, {"repeat": 2}, {"batch": 4}], [[0, 1, 2, 0], [1, 2]]),
        ([{"take": 3}, {"batch": 2}, {"repeat": 2}], [[0, 1], [2], [0, 1], [2]]),
        ([{"take": 2}, "repeat", {"take": 5}], [0, 1, 0, 1, 0]),
        ([{"batch": {"batch_size": 4, "drop_remainder": True}}, {"skip": 1}], [[4, 5, 6, 7]]),
        ([{"take": 8}, {"batch": 2}, {"batch": 2}], [[[0, 1], [2, 3]], [[4, 5], [6, 7]]]),
    ],
)
def test_stages_apply_in_the_order_written(feedline, ten, stages, expected):
    assert indices(feedline, {**ten, "stages": ["decode", *stages]}) == expected


def test_each_pass_of_a_repeat_is_shuffled_and_augmented_like_another_epoch(feedline, ten):
    job = {**ten, "shuffle": True}
    epochs = feedline.items({**job, "stages": AUGMENT}, "--epochs", 2)["image"]
    assert not np.array_equal(epochs[:10], epochs[10:])
    for stages in ([*AUGMENT, {"repeat": 2}], [{"repeat": 2}, *AUGMENT]):
        np.testing.assert_array_equal(feedline.items({**job, "stages": stages})["image"], epochs)


def test_samples_count_rows_and_batches_count_items(feedline, ten):
    (epoch,) = feedline.run({**ten, "stages": ["decode", {"batch": 4}]})
    assert (epoch["samples"], epoch["batches"], epoch["errors"]) == (10, 3, 0)


def test_rows_of_different_shapes_are_both_named(feedline, ten, tmp_path):
    put_image(tmp_path / "data" / "class" / "0006.png", size=(9, 9))
    message = feedline.failure({**ten, "stages": ["decode", {"batch": 4}]})
    assert "uint8[4, 6, 3] in" in message and "0004.png" in message
    assert "uint8[9, 9, 3] in" in message and "0006.png" in message
    assert "add a resize" in message
