"""concat, zip and mix."""

from collections import Counter

import pytest
from support.folders import put_image
from support.tables import numbers, values


@pytest.fixture
def low(feedline):
    return {"source": numbers(feedline, range(4), "low")}


@pytest.fixture
def high(feedline):
    return {"source": numbers(feedline, range(100, 110), "high")}


def renamed(job):
    return {**job, "stages": [{"rename": {"input_columns": "x", "output_columns": "y"}}]}


def test_concat_joins_jobs_and_a_shuffle_crosses_them(feedline, low, high):
    source = {"concat": [low, {**high, "stages": [{"take": 3}]}, low]}
    assert values(feedline, {"source": source}) == [[0, 1, 2, 3, 100, 101, 102, 0, 1, 2, 3]]
    epochs = values(feedline, {"source": source, "shuffle": True}, epochs=20)
    assert {tuple(sorted(epoch)) for epoch in epochs} == {(0, 0, 1, 1, 2, 2, 3, 3, 100, 101, 102)}
    assert any(epoch[0] >= 100 for epoch in epochs)


def test_zip_pairs_rows_until_the_shortest_ends_even_when_shuffled(feedline, low, high):
    job = {"source": {"zip": [low, renamed(high)]}, "shuffle": True}
    (xs,), (ys,) = (values(feedline, job, column=name) for name in "xy")
    assert sorted(zip(xs, ys, strict=True)) == [(0, 100), (1, 101), (2, 102), (3, 103)]


def test_mix_keeps_exact_proportions_and_carries_on_across_epochs(feedline, low, high):
    job = {"source": {"mix": {"jobs": [low, high], "weights": [1, 3], "num_samples": 8}}}
    assert [sorted(epoch) for epoch in values(feedline, job, epochs=3)] == [
        [0, 1, 100, 101, 102, 103, 104, 105],
        [2, 3, 100, 101, 106, 107, 108, 109],
        [0, 1, 102, 103, 104, 105, 106, 107],
    ]
    (epoch,) = values(feedline, {"source": {"mix": [{**low, "shuffle": True}, high]}})
    assert Counter(x >= 100 for x in epoch) == {False: 7, True: 7}
    assert {x for x in epoch if x < 100} == {0, 1, 2, 3}


def test_every_rank_gets_its_share_of_each_mixed_job(feedline, low, high):
    job = {
        "source": {"mix": {"jobs": [low, high], "num_samples": 2000}},
        "shard": {"num_shards": 2, "shard_id": 0},
    }
    (epoch,) = values(feedline, job)
    assert 450 < sum(x < 100 for x in epoch) < 550


def test_shuffles_inside_a_zip_pair_rows_anew(feedline, high):
    job = {"source": {"zip": [{**high, "shuffle": True}, {**renamed(high), "shuffle": True}]}}
    xs, ys = (values(feedline, job, epochs=5, column=name) for name in "xy")
    assert len(set(zip(sum(xs, []), sum(ys, []), strict=True))) > 25


def test_folders_with_different_classes_draw_a_warning(feedline, tmp_path):
    for name in ("a/cat", "a/dog", "b/dog"):
        put_image(tmp_path / name / "1.png")
    job = {"source": {"concat": [{"source": {"image_folder": name}} for name in "ab"]}}
    assert "different classes" in feedline.attempt(job).stderr
    job["source"]["concat"][1]["source"]["image_folder"] = {"path": "b", "class_indexing": {"dog": 1}}
    result = feedline.attempt(job)
    assert (result.returncode, result.stderr) == (0, "")


def test_zip_pairs_the_rows_that_a_filter_keeps(feedline, low, high):
    job = {"source": {"zip": [{**low, "stages": [{"filter": {"not_equal": 1}}]}, renamed(high)]}}
    assert [values(feedline, job, column=name) for name in "xy"] == [[[0, 2, 3]], [[100, 101, 102]]]


def test_explain_gives_no_row_count_that_only_a_run_would_tell(feedline, low, high):
    part = {**low, "stages": [{"filter": {"at_least": 1}}, {"take": 2}]}
    job = {"source": {"concat": [part, high]}}
    assert values(feedline, job) == [[1, 2, *range(100, 110)]]
    assert "no fixed number of rows" in feedline.call("feedline", "explain", feedline.job_file(job)).stdout


def test_what_cannot_be_combined_is_refused_at_planning(feedline, low, high):
    cases = [
        ({"concat": [low, renamed(high)]}, [], "'x' in job 0 but 'y' in job 1"),
        ({"concat": [low, {**high, "stages": [{"type_cast": "int8"}]}]}, [], "int8[-1] in job 1"),
        ({"concat": [{**low, "stages": ["repeat"]}, high]}, [], "job 0 never ends"),
        ({"concat": [{**low, "seed": 3}]}, [], "only the outermost job has a seed"),
        ({"concat": []}, [], "at least one job"),
        ({"zip": [low, high]}, [], "repeats the column 'x'"),
        ({"zip": [{**low, "on_error": "skip"}, renamed(high)]}, [], "would pair the wrong ones"),
        (
            {"mix": [{**low, "stages": [{"filter": {"at_least": 1}}, {"take": 2}]}]},
            [],
            "only be read in sequence",
        ),
        ({"zip": [low, renamed(high)]}, ["cache"], "put a cache in each of its jobs"),
        ({"mix": {"jobs": [low, high], "weights": [1]}}, [], "1 weights for 2 jobs"),
    ]
    for source, stages, expected in cases:
        assert expected in feedline.failure({"source": source, "stages": stages}, status=2)
