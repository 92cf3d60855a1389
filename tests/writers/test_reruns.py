"""Interruptions, full disks, ranks, and what is already there."""

import json
import os
import random
import resource
import shutil
import subprocess
import time

import pytest
from support.cache import wait_until
from support.folders import put_image
from support.outputs import photos, tree
from support.programs import BIN, TIMEOUT, in_own_mounts
from support.tfrecords import write_examples

ENCODED = ["decode", "random_horizontal_flip", "encode_jpeg"]
JOBS = {
    "tfrecord": {"stages": ENCODED, "output": {"tfrecord": {"path": "out/a", "shards": 7}}},
    "pixels": {
        "stages": ["decode"],
        "output": {"tfrecord": {"path": "out/a", "shards": 7, "compression": "gzip"}},
    },
    "in_sequence": {
        "on_error": "skip",
        "stages": [*ENCODED, {"skip": 1}],
        "output": {"tfrecord": {"path": "out/a", "shards": 3}},
    },
    "npy": {"stages": ["decode", {"random_resized_crop": 16}], "output": {"npy": "out"}},
    "image_folder": {"stages": ENCODED, "output": {"image_folder": "out"}},
}


def job_of(feedline, kind, count=30):
    return {"source": photos(feedline.folder / "in", count), "shuffle": True, "shard": "auto", **JOBS[kind]}


def undisturbed(feedline, job):
    feedline.run(job, "--workers", 1)
    files = tree(feedline.folder / "out")
    shutil.rmtree(feedline.folder / "out")
    return files


def inodes(folder):
    return {
        name: ((folder / name).stat().st_ino, (folder / name).stat().st_mtime_ns)
        for name in tree(folder, False)
    }


def visible_files(folder):
    return {
        os.path.relpath(os.path.join(parent, name), folder)
        for parent, _, names in os.walk(folder)
        for name in names
        if not name.startswith(".")
    }


@pytest.mark.parametrize("kind", JOBS)
def test_a_job_killed_at_random_moments_ends_with_the_same_files(feedline, kind):
    job, out = job_of(feedline, kind, 120), feedline.folder / "out"
    expected, rng = undisturbed(feedline, job), random.Random(kind)
    # Counting files, and not seconds, puts the kills among the writes on any machine.
    for enough in sorted(rng.choices(range(len(expected) - 1), k=4)):
        with feedline.start("feedline", "run", feedline.job_file(job)) as process:
            wait_until(lambda n=enough: process.poll() is not None or len(visible_files(out)) >= n)
            time.sleep(rng.random() / 500)
            process.kill()
        assert tree(out, hidden=False).items() <= expected.items()
    feedline.run(job, "--workers", 3)
    assert tree(out) == expected


@pytest.mark.parametrize(
    ("kind", "lost", "rows"),
    [
        ("tfrecord", ["a-00000-of-00007.tfrecord", "a-00006-of-00007.tfrecord"], 9),
        ("pixels", ["a-00002-of-00007.tfrecord", "a-00004-of-00007.tfrecord"], 8),
        ("image_folder", ["cat/0003.jpg", "eel/0029.jpg"], 2),
    ],
)
def test_a_second_run_computes_only_what_is_missing_or_cut_short(feedline, kind, lost, rows):
    job, out = job_of(feedline, kind), feedline.folder / "out"
    feedline.run(job)
    expected, before = tree(out), inodes(out)
    (out / lost[0]).unlink()
    os.truncate(out / lost[1], 10)
    assert feedline.run(job)[0]["samples"] == rows
    assert tree(out) == expected
    assert {name for name, inode in inodes(out).items() if inode != before[name]} == set(lost)
    assert feedline.run(job)[0]["samples"] == 0
    assert feedline.run(job, "--force")[0]["samples"] == 30
    assert tree(out) == expected


@pytest.mark.parametrize("kind", JOBS)
def test_ranks_write_what_one_process_does(feedline, kind):
    job = job_of(feedline, kind)
    expected = undisturbed(feedline, job)
    slurm = [{"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": "4"} for rank in (2, 0, 3, 1)]
    samples = [feedline.run(job, env=env)[0]["samples"] for env in slurm]
    assert tree(feedline.folder / "out") == expected
    assert sum(samples) == 30 - (kind == "in_sequence")
    assert min(samples) > 0 or kind in ("npy", "in_sequence")


@pytest.mark.parametrize("kind", ["tfrecord", "image_folder"])
def test_mpirun_with_force_replaces_another_jobs_output(feedline, kind):
    job = job_of(feedline, kind)
    expected = undisturbed(feedline, job)
    feedline.run({**job, "seed": 1})
    loopback = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self", "--host", "localhost:3"]
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", *loopback, "-n", "3"]
    command = [*launcher, BIN / "feedline", "run", feedline.job_file(job), "--force"]
    subprocess.run(command, cwd=feedline.folder, env=feedline.env, check=True, timeout=TIMEOUT)
    assert tree(feedline.folder / "out") == expected


def test_a_shard_with_its_own_numbers_picks_rows(feedline):
    job = {**job_of(feedline, "tfrecord"), "shard": {"num_shards": 3, "shard_id": 1}}
    assert feedline.run(job)[0]["samples"] == 10
    assert len(list(feedline.folder.glob("out/*.tfrecord"))) == 7
    before = tree(feedline.folder / "out")
    for options in ([], ["--force"]):
        assert "a path of its own" in feedline.failure(job, "--set", "shard.shard_id=2", *options)
    assert tree(feedline.folder / "out") == before


def test_two_processes_never_write_the_same_file(feedline):
    job = {"source": photos(feedline.folder / "in", 3), "stages": [{"repeat": 10**8}, {"project": "label"}]}
    job["output"] = {"tfrecord": {"path": "out/a", "compression": "gzip"}}
    with feedline.start("feedline", "run", feedline.job_file(job), "--workers", 1) as first:
        try:
            wait_until(lambda: first.poll() is not None or list(feedline.folder.glob("out/.*partial0")))
            assert "another process is writing" in feedline.failure(job)
            assert "another process is writing" in feedline.failure({**job, "seed": 1}, "--force")
        finally:
            first.kill()


@pytest.mark.parametrize("kind", ["tfrecord", "npy", "image_folder"])
def test_another_jobs_output_needs_force(feedline, kind):
    job, out = job_of(feedline, kind), feedline.folder / "out"
    other = {**job, "source": photos(feedline.folder / "other", 9, ["ant"])}
    if kind == "tfrecord":
        other["output"] = {"tfrecord": {"path": "out/a", "shards": 2}}
    expected = undisturbed(feedline, job)
    feedline.run(other)
    put_image(out / ".mine")
    before = tree(out)
    assert "--force" in feedline.failure(job)
    assert tree(out) == before
    feedline.run(job, "--force")
    assert tree(out) == {**expected, ".mine": before[".mine"]} and not (out / "ant").exists()

    put_image(feedline.folder / "in/cat/0000.jpg")
    assert "source has changed" in feedline.failure(job)
    for name in tree(out, hidden=False):
        (out / name).unlink()
    feedline.run(job)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("tfrecord", "a-00001-of-00002.tfrecord"), ("npy", "label.npy"), ("image_folder", "cat/0000.jpg")],
)
def test_files_that_feedline_did_not_write_need_force(feedline, kind, name):
    job, out = job_of(feedline, kind), feedline.folder / "out"
    expected = undisturbed(feedline, job)
    theirs = {path: put_image(out / path).read_bytes() for path in (name, "ab-00000-of-00001.tfrecord")}
    assert "--force" in feedline.failure(job)
    assert tree(out) == theirs
    feedline.run(job, "--force")
    del theirs[name]
    assert tree(out) == {**expected, **theirs}


def test_a_write_that_fails_loses_nothing_finished(feedline):
    job = {
        "source": photos(feedline.folder / "in", 9),
        "output": {"tfrecord": {"path": "out/a", "shards": 3}},
    }
    (feedline.folder / "in/eel/0008.jpg").write_bytes(bytes(20_000))
    expected = undisturbed(feedline, job)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = feedline.call("feedline", "run", feedline.job_file(job), preexec_fn=limit)
    assert result.returncode == 1 and "'out/a-00002-of-00003.tfrecord': File too large" in result.stderr
    finished = [
        ".a.feedline",
        ".a.feedline.unfinished",
        "a-00000-of-00003.tfrecord",
        "a-00001-of-00003.tfrecord",
    ]
    assert list(tree(feedline.folder / "out")) == finished
    assert feedline.run(job)[0]["samples"] == 3
    assert tree(feedline.folder / "out") == expected


@pytest.mark.parametrize("kind", ["tfrecord", "image_folder"])
def test_a_full_disk_is_named_and_loses_nothing_finished(feedline, kind):
    job = {**job_of(feedline, kind), "source": photos(feedline.folder / "in", 30, side=128)}
    expected = undisturbed(feedline, job)
    (feedline.folder / "out").mkdir()
    script = """
        head -c 960k /dev/zero > out/.ballast
        "$@"; echo $? >&2
        rm out/.ballast && cp -r out when_full && "$@" && cp -r out at_last
    """
    command = ["sh", "-c", script, "sh", BIN / "feedline", "run", feedline.job_file(job), "--json"]
    result = subprocess.run(
        in_own_mounts({feedline.folder / "out": "1m"}, *command),
        cwd=feedline.folder,
        env=feedline.env,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert "No space left on device; make room and run the job again" in result.stderr
    assert "\n1\n" in result.stderr
    finished = tree(feedline.folder / "when_full", hidden=False)
    assert finished and finished.items() < expected.items()
    assert json.loads(result.stdout)["epochs"][0]["samples"] <= 30 - len(finished)
    assert tree(feedline.folder / "at_last") == expected


def test_a_bad_row_stops_the_job_before_its_shard_has_a_name(feedline):
    job = {**job_of(feedline, "tfrecord"), "shuffle": False}
    (feedline.folder / "in/cat/0015.jpg").write_bytes(b"")
    assert "0015.jpg" in feedline.failure(job)
    assert list(tree(feedline.folder / "out")) == [
        ".a.feedline",
        ".a.feedline.unfinished",
        "a-00000-of-00007.tfrecord",
    ]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ({"image_folder": "in"}, {"image_folder": "in"}),
        ({"image_folder": "in"}, {"image_folder": "new/../link/small"}),
        ({"image_folder": "link"}, {"tfrecord": "in/train"}),
        ({"image_folder": "in/cat"}, {"image_folder": "in"}),
        ({"concat": [{"source": {"image_folder": "in"}}]}, {"npy": "in/cat/arrays"}),
        ({"tfrecord": "data/*"}, {"tfrecord": "data/small"}),
        ({"tfrecord": "**/*.tfrecord"}, {"tfrecord": "data/deep/small"}),
        ({"tfrecord": "data/a-00000-of-00001.tfrecord"}, {"tfrecord": {"path": "data/a", "shards": 2}}),
        ({"tfrecord": "data/a-*-of-00001.*"}, {"tfrecord": {"path": "data/a", "shards": 2}}),
    ],
)
def test_an_output_inside_the_input_is_refused_even_with_force(feedline, source, output):
    put_image(feedline.folder / "in/cat/a.png")
    (feedline.folder / "link").symlink_to("in")
    write_examples(feedline.folder / "data/a-00000-of-00001.tfrecord", [{"x": 1}])
    before = [tree(feedline.folder / name) for name in ("in", "data")]
    assert "inside the input" in feedline.failure({"source": source, "output": output}, "--force", status=2)
    assert [tree(feedline.folder / name) for name in ("in", "data")] == before


@pytest.mark.parametrize("source", [{"file_list": "list.csv"}, {"image_folder": "links"}])
def test_force_never_removes_input_that_a_list_or_a_link_leads_to(feedline, source):
    feedline.run({"source": photos(feedline.folder / "in", 3), "output": {"image_folder": "out"}})
    (feedline.folder / "list.csv").write_text("image,label\nout/cat/0000.jpg,0\n")
    (feedline.folder / "links/cat").mkdir(parents=True)
    (feedline.folder / "links/cat/a.jpg").symlink_to("../../out/cat/0000.jpg")
    before = tree(feedline.folder / "out")
    job = {"source": source, "output": {"image_folder": "out"}}
    assert "which the job reads" in feedline.failure(job, "--force", status=2)
    assert tree(feedline.folder / "out") == before


def test_an_output_beside_the_input_is_allowed(feedline):
    write_examples(feedline.folder / "data/a-00000-of-00001.tfrecord", [{"x": 1}])
    feedline.run({"source": {"tfrecord": "data/a-*"}, "output": {"tfrecord": "data/ab"}})
    feedline.run({"source": {"tfrecord": "data/**/a-*"}, "output": {"tfrecord": "data2/a"}})


def named_rows(feedline, rows):
    image = put_image(feedline.folder / "a.png").read_bytes()
    examples = [{"image": image, "class_name": folder, "file_name": name} for folder, name in rows]
    write_examples(feedline.folder / "records", examples)
    return {"source": {"tfrecord": "records"}, "output": {"image_folder": "deep/er/out"}}


def test_text_from_a_column_stays_inside_the_folder(feedline):
    paths = {
        ("a", "../../../b.png"): "a/b.png",
        ("a", f"{feedline.folder}/deep/c.png"): "a/c.png",
        ("a", "x/../../../d.png"): "a/d.png",
        ("a", ".."): "a/_...png",
        ("a", ""): "a/00000004.png",
        ("a", "e\0/f\0.png"): "a/f_.png",
        ("..", "g.png"): "_../g.png",
        ("../..", "h.png"): "_.._../h.png",
        ("", ".feedline"): "_/_.feedline.png",
    }
    feedline.run(named_rows(feedline, paths))
    assert set(tree(feedline.folder / "deep", hidden=False)) == {f"er/out/{path}" for path in paths.values()}


def test_a_link_in_the_output_is_not_followed(feedline):
    job = named_rows(feedline, [("a", "b.png")])
    (feedline.folder / "deep/er/out").mkdir(parents=True)
    (feedline.folder / "deep/er/out/a").symlink_to("../..")
    assert "cannot write" in feedline.failure(job, "--force")
    assert os.listdir(feedline.folder / "deep") == ["er"]


def test_two_rows_of_one_name_are_an_error_every_time(feedline):
    job = named_rows(feedline, [("a", "b.png")] * 2)
    for options in ([], [], ["--force"]):
        assert "record 1: 'deep/er/out/a/b.png' exists already" in feedline.failure(job, *options)
    feedline.run({**job, "output": {"image_folder": {"path": "deep/er/out", "numbered": True}}}, "--force")
    assert list(tree(feedline.folder / "deep/er/out", hidden=False)) == ["a/00000000.png", "a/00000001.png"]
