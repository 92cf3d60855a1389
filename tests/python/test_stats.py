"""Dataset.stats()"""

import json
import time

import feedline as ds
import numpy as np
import pytest
from support.looking import report
from support.outputs import photos


def outline(profile):
    return [{**stage, "seconds": None} for stage in profile["stages"] if stage["name"] != "batching"]


def test_it_gives_what_the_command_does(feedline):
    stages = ["decode", {"resize": [8, 8]}, {"batch": 4}]
    job = feedline.job_file({"source": photos(feedline.folder / "in", 10), "stages": stages})
    theirs = report(feedline, "run", job, "--profile", "--epochs", 2)
    data = ds.load(job)
    assert data.stats() == {"epochs": [], "profile": None}
    for _ in range(2):
        assert sum(1 for _ in data) == 3
    ours = json.loads(json.dumps(data.stats()))
    for epoch in ours["epochs"] + theirs["epochs"]:
        assert epoch.pop("seconds") > 0
    for epoch in ours["epochs"]:
        assert epoch["storage"].pop("retries") == epoch["storage"].pop("wait_seconds") == 0
    assert ours["epochs"] == theirs["epochs"]
    assert ours["profile"].keys() == theirs["profile"].keys()
    # Python prefetches into a third epoch.
    for mine, other in zip(outline(ours["profile"]), outline(theirs["profile"]), strict=True):
        assert mine.pop("calls") >= other.pop("calls") and mine == other


def test_a_slow_function_is_named_while_the_loop_runs():
    def ponder(value):
        time.sleep(0.02)
        return value

    data = ds.NumpySlicesDataset(np.arange(8)).map(ponder).batch(8)
    for _ in data:
        profile = data.stats()["profile"]
    assert "ponder" in profile["summary"] and "the job, line" not in json.dumps(profile)
    (stage,) = (stage for stage in profile["stages"] if "ponder" in stage.get("function", ""))
    assert stage["calls"] == 8 and stage["seconds"] >= 0.1


def test_a_long_jobs_sample_stands_for_all_its_rows():
    ds.config.set_num_parallel_workers(1)
    # Whole runs are sampled, and with batches of one no clock decides how many rows a run has.
    data = ds.NumpySlicesDataset(np.arange(12_000)).map(lambda value: value).batch(1)
    assert sum(1 for _ in data) == 12_000
    (stage,) = (stage for stage in data.stats()["profile"]["stages"] if "lambda" in stage.get("function", ""))
    assert stage["calls"] == pytest.approx(12_000, rel=0.03)
