"""One state file for several ranks, and saving on a signal."""

import json
import signal

import numpy as np
import pytest
from support.cache import wait_until
from support.launchers import on
from support.programs import TIMEOUT
from support.tables import listed

JOB = {"source": listed(x=range(60)), "shuffle": True, "shard": "auto"}
SHARED = ["--resume", "state", "--save-state", "state"]


def rows(feedline, job, count, rank, *arguments):
    return np.ravel(feedline.items(job, *arguments, env=on(count, rank)).get("x", [])).tolist()


@pytest.mark.parametrize("ranks", [[0, 1, 2], [2, 0, 0, 1, 1, 2]])
def test_ranks_save_to_the_file_that_they_resumed_from_at_their_own_pace(feedline, tmp_path, ranks):
    seen = [
        x
        for rank in range(2)
        for x in rows(feedline, JOB, 2, rank, "--stop-after", 6, "--save-state", "state")
    ]
    for rank in ranks:
        seen += rows(feedline, JOB, 3, rank, *SHARED, "--stop-after", 4)
    state = json.loads((tmp_path / "state").read_text())
    assert (state["version"], state["position"]) == (1, len(seen))
    assert sorted(seen + rows(feedline, JOB, 1, 0, "--resume", "state")) == list(range(60))


def test_ranks_that_save_at_the_same_moment_all_count(feedline, tmp_path):
    feedline.run(JOB, "--stop-after", 0, "--save-state", "state")
    job = feedline.job_file(JOB)
    processes = [
        feedline.start("feedline", "run", job, *SHARED, "--stop-after", 2, env=on(12, rank))
        for rank in range(12)
    ]
    assert [process.communicate(timeout=TIMEOUT)[1] for process in processes] == [""] * 12
    assert json.loads((tmp_path / "state").read_text())["position"] == 24
    assert not list(tmp_path.glob(".state*"))


def test_ranks_with_places_of_their_own_share_a_file(feedline):
    job = {**JOB, "shard": {"remainder": "exact"}, "stages": [{"filter": {"less_than": 30}}]}
    seen = [
        x
        for rank in range(2)
        for x in rows(feedline, job, 2, rank, "--stop-after", 3, "--save-state", "state")
    ]
    seen += [x for rank in range(2) for x in rows(feedline, job, 2, rank, "--resume", "state")]
    assert sorted(seen) == list(range(30))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("count", [1, 2])
def test_a_signal_saves_where_each_rank_stands(feedline, tmp_path, number, count):
    job = {
        "source": listed(x=range(1009)),
        "shard": "auto",
        "stages": ["repeat", {"dump": {"path": "begun", "limit": 1}}],
    }
    delivered = []
    for rank in range(count):
        words = ["run", feedline.job_file(job), "--json", "--save-state", "state"]
        with feedline.start("feedline", *words, env=on(count, rank)) as process:
            wait_until(lambda rank=rank: len(list(tmp_path.glob("begun/x/*"))) > rank)
            process.send_signal(number)
            delivered.append(json.loads(process.communicate(timeout=TIMEOUT)[0])["epochs"][0]["samples"])
        assert process.returncode == -number
    for rank, done in enumerate(delivered):
        own = range(rank, 1009 + (count > 1), count)
        assert rows(feedline, job, count, rank, "--resume", "state", "--stop-after", 1) == [
            own[done % len(own)] % 1009
        ]


def test_ranks_at_different_places_cannot_change_their_number(feedline):
    feedline.run(JOB, "--stop-after", 0, "--save-state", "state")
    for rank in range(2):
        feedline.run(JOB, *SHARED, "--stop-after", 3 + rank, env=on(2, rank))
    assert "stopped at different places; resume on 2" in feedline.failure(JOB, "--resume", "state", status=2)


def test_a_trace_does_not_overwrite_the_state(feedline):
    assert "overwrite the state" in feedline.failure(JOB, "--save-state", "a", "--trace", "a", status=2)


@pytest.mark.parametrize("count", [2, 3])
def test_one_rank_may_save_for_all_leg_after_leg(feedline, count):
    feedline.run(JOB, "--stop-after", 0, "--save-state", "state")
    seen = []
    for _ in range(3):
        seen += rows(feedline, JOB, 2, 1, "--resume", "state", "--stop-after", 4)
        seen += rows(feedline, JOB, 2, 0, *SHARED, "--stop-after", 4)
    seen += [x for rank in range(count) for x in rows(feedline, JOB, count, rank, "--resume", "state")]
    assert sorted(seen) == list(range(60))
