"""`feedline run --stop-after`, `--save-state` and `--resume`."""

import json
import shutil

import numpy as np
import pytest
from support.folders import numbered_folder
from support.launchers import on
from support.tables import numbers, table

AUGMENT = ["decode", {"random_crop": {"size": 3, "padding": 3}}, {"random_apply": {"stages": ["invert"]}}]


@pytest.fixture
def job(tmp_path):
    source = numbered_folder(tmp_path / "data", 31)
    return {"source": source, "shuffle": True, "shard": "auto", "stages": [*AUGMENT, {"batch": 2}]}


def images_by_row(items):
    indices, images = (np.concatenate(items[name]) for name in ("index", "image"))
    valid = np.concatenate(items["valid"]) if "valid" in items else slice(None)
    return [(int(index), image.tobytes()) for index, image in zip(indices[valid], images[valid], strict=True)]


def test_a_resumed_run_gives_the_batches_that_would_have_followed(feedline, job):
    job["stages"] += [{"one_hot": {"num_classes": 2, "column": "label"}}, "mix_up_batch"]
    whole = feedline.items(job, "--epochs", 3)["image"]
    stopped = feedline.run(job, "--epochs", 3, "--stop-after", 21, "--save-state", "state")
    assert [epoch["batches"] for epoch in stopped] == [16, 5]
    for arguments, end in (([], 32), (["--epochs", 2], 48)):
        resumed = feedline.items(job, "--resume", "state", *arguments)["image"]
        assert [batch.tobytes() for batch in resumed] == [batch.tobytes() for batch in whole[21:end]]


def test_a_run_that_ends_saves_the_start_of_the_next_epoch(feedline, job):
    feedline.run(job, "--save-state", "state")
    assert feedline.digests(job, "--resume", "state") == feedline.digests(job, "--epochs", 2)[1:]


@pytest.mark.parametrize("as_stage", [False, True])
def test_an_epoch_passes_through_three_numbers_of_ranks(feedline, job, as_stage):
    expected = images_by_row(feedline.items(job))
    shard = {"with_valid": True}
    seen = []
    for leg, (count, size, steps) in enumerate([(3, 2, 2), (2, 5, 1), (4, 1, 99)]):
        stages = [*AUGMENT, *([{"shard": shard}] if as_stage else []), {"batch": size}]
        variant = {**job, "shard": False if as_stage else shard, "stages": stages}
        for rank in range(count):
            arguments = ["--stop-after", steps, "--save-state", f"state{leg}-{rank}"]
            arguments += ["--resume", f"state{leg - 1}-1"] if leg else []
            seen += images_by_row(feedline.items(variant, *arguments, env=on(count, rank)))
        assert len({path.read_text() for path in feedline.folder.glob(f"state{leg}-*")}) == 1
    assert sorted(seen) == sorted(expected)


def test_a_state_is_small_and_follows_the_data_to_another_place(feedline, job, tmp_path):
    feedline.run(job, "--stop-after", 3, "--save-state", "state")
    text = (tmp_path / "state").read_text()
    assert len(text) < 1000 and json.loads(text)["position"] == 6
    expected = feedline.digests(job, "--resume", "state")
    shutil.copytree(tmp_path / "data", tmp_path / "copy")
    moved = ("--set", "source.image_folder.path=copy", "--resume", "state")
    assert feedline.digests(job, *moved) == expected
    (tmp_path / "copy" / "class" / "0003.png").unlink()
    assert "other files" in feedline.failure(job, *moved, status=2)


def test_compressed_files_resume_on_any_number_of_ranks(feedline):
    job = {"source": table(feedline, [{"x": x} for x in range(20)], "t", "GZIP"), "shard": "auto"}
    feedline.run(job, "--stop-after", 3, "--save-state", "state", env=on(2, 0))
    assert np.ravel(feedline.items(job, "--resume", "state", env=on(2, 1))["x"]).tolist() == [*range(13, 20)]
    ranks = [np.ravel(feedline.items(job, "--resume", "state", env=on(7, n))["x"]) for n in range(7)]
    assert np.concatenate(ranks).tolist() == [*range(3, 10), *range(13, 20)]


@pytest.mark.parametrize(
    "stage",
    [
        {"filter": {"less_than": 15}},
        {
            "bucket_batch_by_length": {
                "column_names": "x",
                "bucket_boundaries": [5],
                "bucket_batch_sizes": [2, 2],
            }
        },
    ],
)
def test_a_stage_that_leaves_gaps_is_named_when_the_ranks_change(feedline, stage):
    job = {"source": numbers(feedline, range(20)), "shard": {"remainder": "exact"}, "stages": [stage]}
    feedline.run(job, "--stop-after", 1, "--save-state", "state", env=on(2, 0))
    assert f"'{next(iter(stage))}'" in feedline.failure(job, "--resume", "state", status=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "upgrade feedline"),
        ({"version": None}, "not a state"),
        ({"position": -1}, "damaged"),
        ({"position": 2**63 - 1}, "damaged"),
        ({"machines": 0}, "damaged"),
        ({"held_by": "\x1b[2J", "dealing": "", "progress": [1] * 9}, "damaged"),
        ({"held_by": "\x1b[2J", "dealing": "", "progress": [1]}, "'\\x1b[2J'"),
    ],
)
def test_a_damaged_state_is_refused(feedline, job, tmp_path, change, message):
    feedline.run(job, "--stop-after", 1, "--save-state", "state")
    state = tmp_path / "state"
    state.write_text(json.dumps({**json.loads(state.read_text()), **change}))
    assert message in feedline.failure(job, "--resume", "state", status=2)


def test_files_that_hold_no_state_are_named(feedline, job, tmp_path):
    (tmp_path / "empty").touch()
    for path in ("missing", "empty", "data", "data/class/0000.png", "/dev/zero"):
        assert f"cannot resume from '{path}'" in feedline.failure(job, "--resume", path, status=2)


def test_a_state_with_nowhere_to_go_is_reported_before_the_run(feedline, job, tmp_path):
    job["stages"].append({"dump": {"path": "dumped"}})
    for path in ("missing/state", "data", ""):
        assert f"cannot save the state as '{path}'" in feedline.failure(job, "--save-state", path)
    assert not (tmp_path / "dumped").exists()


def test_a_failed_run_keeps_the_old_state_and_a_link_stays_a_link(feedline, job, tmp_path):
    (tmp_path / "state").write_text("old")
    (tmp_path / "link").symlink_to("state")
    feedline.failure(job, "--set", "stages.random_crop.size=99", "--save-state", "link")
    assert (tmp_path / "state").read_text() == "old"
    feedline.run(job, "--stop-after", 0, "--save-state", "link")
    assert (tmp_path / "link").is_symlink() and json.loads((tmp_path / "state").read_text())["position"] == 0
    assert [path.name for path in tmp_path.glob("state*")] == ["state"]


def test_a_job_with_an_output_has_no_state(feedline):
    job = {"source": numbers(feedline, range(3)), "output": {"npy": {"path": "out"}}}
    assert "needs no state" in feedline.failure(job, "--save-state", "state", status=2)
