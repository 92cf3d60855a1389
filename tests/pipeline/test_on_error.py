import json

import numpy as np
import pytest
from support.folders import GREY_STEP, indices, numbered_folder

BAD = (2, 3, 11)
GOOD = [number for number in range(12) if number not in BAD]


@pytest.fixture
def job(tmp_path):
    return {"source": numbered_folder(tmp_path / "data", 12, BAD), "stages": ["decode"]}


@pytest.mark.parametrize("workers", [1, 7])
def test_the_first_bad_file_ends_the_run_by_default(feedline, job, workers):
    result = feedline.attempt({**job, "stages": ["decode", {"batch": 12}]}, "--workers", workers)
    assert (result.returncode, result.stdout) == (1, "")
    assert "class/0002.png" in result.stderr and "0003" not in result.stderr


def test_skipped_rows_are_counted_and_named_and_batches_stay_full(feedline, job):
    job = {**job, "on_error": "skip", "stages": ["decode", {"batch": 4}]}
    assert indices(feedline, job) == [GOOD[:4], GOOD[4:8], GOOD[8:]]
    result = feedline.attempt(job, "--epochs", 2)
    assert [(epoch["samples"], epoch["errors"]) for epoch in json.loads(result.stdout)["epochs"]] == [
        (9, 3)
    ] * 2
    for line, number in zip(result.stderr.splitlines(), BAD * 2, strict=True):
        assert f"{number:04}.png" in line


def test_take_counts_good_rows_after_an_op_and_positions_before_one(feedline, job):
    job = {**job, "on_error": "skip"}
    assert indices(feedline, {**job, "stages": ["decode", {"take": 4}]}) == GOOD[:4]
    assert indices(feedline, {**job, "stages": [{"take": 5}, "decode"]}) == [0, 1, 4]


def test_a_substitute_is_a_whole_good_row(feedline, job):
    job = {**job, "on_error": "replace"}
    items = feedline.items(job, "--epochs", 4)
    order = np.array(items["index"]).reshape(4, 12)
    assert (order[:, GOOD] == GOOD).all()
    assert set(order[:, BAD].flat) <= set(GOOD)
    assert len({tuple(substitutes) for substitutes in order[:, BAD]}) > 1
    assert [image[0, 0, 0] for image in items["image"]] == list(order.ravel() * GREY_STEP)
    assert [(epoch["samples"], epoch["errors"]) for epoch in feedline.run(job)] == [(12, 3)]


def test_substitutes_do_not_depend_on_the_number_of_ranks(feedline, job):
    job = {**job, "on_error": "replace", "shuffle": True}
    whole = indices(feedline, job, "--epochs", 2)
    for rank in range(3):
        shard = {"num_shards": 3, "shard_id": rank}
        assert indices(feedline, {**job, "shard": shard}, "--epochs", 2) == whole[rank::3]


def test_substitutes_come_only_from_the_rows_that_the_job_keeps(feedline, job):
    job = {**job, "on_error": "replace", "stages": [{"take": 4}, "decode"]}
    for shard in (False, "auto"):
        assert set(indices(feedline, {**job, "shard": shard}, "--epochs", 10)) == {0, 1}


def test_rows_that_come_in_sequence_are_replaced_by_a_neighbour_and_resume_exactly(feedline, job):
    stages = [{"filter": {"column": "index", "at_least": 2}}, {"take": 10}, "decode"]
    job = {**job, "on_error": "replace", "stages": stages}
    expected = [4, 4, 4, 5, 6, 7, 8, 9, 10, 10]
    assert feedline.run(job)[0]["samples"] == len(expected)
    assert indices(feedline, {**job, "stages": [*stages, {"batch": 5}]}) == [expected[:5], expected[5:]]
    singly = {**job, "stages": [*stages, {"batch": 1}]}
    for stop in range(1, 10):
        feedline.run(singly, "--stop-after", stop, "--save-state", "state")
        assert indices(feedline, singly, "--resume", "state") == [[index] for index in expected[stop:]]
    assert "none can stand in" in feedline.failure({**job, "stages": [stages[0], {"take": 2}, "decode"]})


def test_replace_gives_up_when_every_row_is_bad(feedline, tmp_path):
    job = {
        "source": numbered_folder(tmp_path / "bad", 3, range(3)),
        "stages": ["decode"],
        "on_error": "replace",
    }
    message = feedline.failure(job)
    assert "substitutes were bad too" in message and "0000.png" in message


def test_skipping_under_a_shard_warns_and_points_to_replace(feedline, job):
    job = {**job, "on_error": "skip", "shard": {"num_shards": 2, "shard_id": 0}}
    assert "use `on_error: replace`" in feedline.attempt(job).stderr


def test_control_characters_in_a_files_name_stay_text(feedline, job, tmp_path):
    (tmp_path / "data" / "class" / "0\x1b[2J\n.png").write_bytes(b"")
    assert "0\\x1b[2J\\x0a.png" in feedline.failure(job)
