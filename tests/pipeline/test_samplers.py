from collections import Counter

import numpy as np
import pytest
from support.chances import assert_frequencies
from support.folders import indices, put_image
from support.tables import numbers, table, values

ROWS = 12
LABELS = [2, 0, 2, 1, 2, 0, 2, 0, 2, 0, 2, 2]
SAMPLERS = [
    {"sequential_sampler": {"start_index": 2, "num_samples": 6}},
    {"random_sampler": {"num_samples": 6}},
    {"random_sampler": {"replacement": True}},
    {"subset_sampler": [7, 7, 0, 3, 1, 2]},
    {"subset_random_sampler": [7, 7, 0, 3, 1, 2]},
    {"weighted_random_sampler": {"weights": list(range(ROWS))}},
    {"weighted_random_sampler": {"weights": list(range(ROWS)), "replacement": False, "num_samples": 6}},
    {"pk_sampler": {"num_val": 2, "shuffle": True}},
    {"split": {"sizes": [0.5, 0.5], "part": 1}},
    {"repeat_each": 2},
]


@pytest.fixture
def sample(feedline):
    source = table(feedline, [{"x": x, "label": label} for x, label in enumerate(LABELS)])

    def run(*stages, epochs=1, **job):
        found = values(feedline, {"source": source, "stages": list(stages), **job}, epochs)
        assert len(found) == epochs
        return found

    run.source = source
    return run


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: next(iter(sampler)))
def test_ranks_take_turns_at_what_a_sampler_picks(sample, sampler):
    whole = sample(sampler, epochs=2, shuffle=True)
    for rank in range(3):
        part = sample(sampler, epochs=2, shuffle=True, shard={"num_shards": 3, "shard_id": rank})
        assert part == [epoch[rank::3] for epoch in whole]


def test_sequential_and_subset_samplers_pick_what_they_name(sample):
    assert sample({"sequential_sampler": {"start_index": 9}}) == [[9, 10, 11]]
    assert sample({"sequential_sampler": {"num_samples": 99}}) == [list(range(ROWS))]
    assert sample({"subset_sampler": {"indices": [5, 5, 1, 8], "num_samples": 3}}) == [[5, 5, 1]]
    assert sample({"subset_sampler": [4, 6, 8]}, {"subset_sampler": [2, 0]}) == [[8, 4]]
    epochs = sample({"subset_random_sampler": [1, 4, 9]}, epochs=60)
    assert {tuple(sorted(epoch)) for epoch in epochs} == {(1, 4, 9)}
    assert len({tuple(epoch) for epoch in epochs}) == 6


def counted(rows, among=ROWS):
    return np.bincount(np.ravel(rows), minlength=among)


def test_random_sampler_draws_evenly_and_no_more_than_there_are(sample):
    without = sample({"random_sampler": {"num_samples": 5}}, epochs=200)
    assert {len(set(epoch)) for epoch in without} == {5}
    assert_frequencies(counted(without), [1] * ROWS)
    with_replacement = sample({"random_sampler": {"replacement": True, "num_samples": 99}}, epochs=200)
    assert {len(epoch) for epoch in with_replacement} == {ROWS}
    assert np.mean([len(set(epoch)) for epoch in with_replacement]) == pytest.approx(7.78, abs=0.3)
    assert_frequencies(counted(with_replacement), [1] * ROWS)


def test_weighted_draws_follow_the_weights(sample):
    weights = [0, 1, 2, 7] + [0] * 8
    assert_frequencies(counted(sample({"weighted_random_sampler": weights}, epochs=200)), weights)
    epochs = sample({"weighted_random_sampler": {"weights": weights, "replacement": False}}, epochs=500)
    assert {tuple(sorted(epoch)) for epoch in epochs} == {(1, 2, 3)}
    assert_frequencies(counted([epoch[0] for epoch in epochs]), weights)
    assert_frequencies(counted([epoch[1] for epoch in epochs if epoch[0] == 3], 3), weights[:3])


def test_pk_sampler_takes_the_same_number_from_each_class(sample):
    epochs = sample({"pk_sampler": 3}, epochs=30)
    for epoch in epochs:
        assert [LABELS[x] for x in epoch] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
        assert len(set(epoch)) == 7
    assert set(np.ravel(epochs)) == set(range(ROWS))
    shuffled = sample({"pk_sampler": {"num_val": 1, "shuffle": True}}, epochs=60)
    assert len({tuple(LABELS[x] for x in epoch) for epoch in shuffled}) == 6


def test_pk_sampler_uses_a_folders_classes(feedline, tmp_path):
    for name in ("a/1.png", "a/2.png", "b/3.png"):
        put_image(tmp_path / "data" / name)
    job = {
        "source": {"image_folder": {"path": "data", "with_index": True}},
        "stages": ["decode", {"pk_sampler": 2}],
    }
    assert sorted(indices(feedline, job)) == [0, 1, 2, 2]


def test_distributed_sampler_deals_like_mindspore(sample):
    def ranks(**options):
        return [
            sample({"distributed_sampler": {"num_shards": 5, "shard_id": rank, **options}})[0]
            for rank in range(5)
        ]

    assert ranks(shuffle=False) == [[0, 5, 10], [1, 6, 11], [2, 7, 0], [3, 8, 1], [4, 9, 2]]
    assert ranks(shuffle=False, offset=4) == [[1, 6, 11], [2, 7], [3, 8], [4, 9], [0, 5, 10]]
    shuffled = np.array(ranks()).T.ravel().tolist()
    assert sorted(shuffled[:ROWS]) == list(range(ROWS)) != shuffled[:ROWS]
    assert shuffled[ROWS:] == shuffled[:3]


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [([9, 3], [9, 3]), ([0.7, 0.3], [8, 4]), ([0.2] * 5, [4, 2, 2, 2, 2]), ([0.3, 0.3, 0.4], [3, 4, 5])],
)
def test_splits_are_disjoint_and_whole_whatever_the_seed_shuffle_or_epoch(sample, sizes, counts):
    parts = [
        sample({"split": {"sizes": sizes, "part": part}}, epochs=3, shuffle=True, seed=part)
        for part in range(len(sizes))
    ]
    assert all(sorted(epoch) == sorted(epochs[0]) for epochs in parts for epoch in epochs)
    assert [len(epochs[0]) for epochs in parts] == counts
    assert sorted(x for epochs in parts for x in epochs[0]) == list(range(ROWS))


def test_a_split_in_runs_keeps_the_order_and_its_own_seed_deals_anew(sample):
    assert sample({"split": {"sizes": [9, 3], "part": 1, "randomize": False}}) == [[9, 10, 11]]
    first, second = (sample({"split": {"sizes": [6, 6], "part": 0, "seed": seed}})[0] for seed in (0, 1))
    assert set(first) != set(second)


@pytest.mark.parametrize("first", [[], [{"take": 2}]], ids=["ops after it", "ops beneath it"])
def test_repeated_rows_each_get_their_own_augmentation(feedline, first):
    negate = {"random_apply": [{"rescale": {"rescale": -1, "shift": 0}}]}
    job = {"source": numbers(feedline, [1.0, 2.0]), "stages": [*first, negate, {"repeat_each": 200}]}
    (epoch,) = values(feedline, job)
    assert np.abs(epoch).tolist() == [1] * 200 + [2] * 200
    assert all(70 < count < 130 for count in Counter(epoch).values())
    job["stages"].append({"shard": {"num_shards": 2, "shard_id": 1}})
    assert values(feedline, job) == [epoch[1::2]]


@pytest.mark.parametrize(
    "before", [[], [{"filter": {"column": "x", "at_least": 0}}, {"skip": 0}]], ids=["arithmetic", "cursor"]
)
def test_a_buffer_size_shuffles_within_windows(sample, before):
    epochs = sample(*before, {"shuffle": {"buffer_size": 5}}, epochs=4)
    for epoch in epochs:
        assert [sorted(epoch[start : start + 5]) for start in (0, 5, 10)] == [
            [0, 1, 2, 3, 4],
            [5, 6, 7, 8, 9],
            [10, 11],
        ]
    assert len({tuple(epoch) for epoch in epochs}) == 4
    assert epochs == sample(epochs=4, shuffle={"buffer_size": 5})


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ([{"subset_sampler": [0, 12]}], "there is no row 12 among 12"),
        ([{"sequential_sampler": 12}], "there is no row 12 among 12"),
        ([{"weighted_random_sampler": [0] * ROWS}], "every weight is 0"),
        ([{"weighted_random_sampler": [1] * 13}], "13 weights for 12 rows"),
        ([{"pk_sampler": {"num_val": 1, "class_column": "lable"}}], "did you mean 'label'?"),
        (["shuffle", {"split": {"sizes": [6, 6], "part": 0}}], "the parts would leak"),
        ([{"split": {"sizes": [5, 6], "part": 0}}], "sizes sum to 11"),
        ([{"split": {"sizes": [0.99, 0.01], "part": 0}}], "part 1 of 12 rows would be empty"),
        ([{"shard": {"num_shards": 2, "shard_id": 0}}, "random_sampler"], "one shard's rows"),
    ],
)
def test_a_wrong_sampler_is_refused_at_planning(feedline, sample, stages, expected):
    assert expected in feedline.failure({"source": sample.source, "stages": stages}, status=2)
