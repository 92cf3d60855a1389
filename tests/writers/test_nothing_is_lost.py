"""No input is overwritten, an old output stays until the new one is whole, and ranks do not clash."""

import json
import os

import numpy as np
import pytest
from support.cache import wait_until
from support.folders import class_folders, put_image
from support.launchers import on
from support.outputs import photos, read_examples, tree
from support.programs import load_dump
from support.tables import listed, values
from support.tfrecords import write_examples

OUTPUTS = [{"tfrecord": {"path": "out/a", "shards": 4}}, {"npy": "out"}, {"image_folder": "out"}]


def job_for(feedline, output, side):
    encode = [] if "npy" in output else ["encode_png"]
    stages = ["decode", {"resize": [side, side]}, *encode]
    return {"source": {"image_folder": "in"}, "shard": "auto", "stages": stages, "output": output}


@pytest.fixture(params=OUTPUTS, ids=lambda output: next(iter(output)))
def replacing(feedline, request):
    """A job that replaces an output, with the old files and the new."""
    photos(feedline.folder / "in", 12)
    job, out = job_for(feedline, request.param, 5), feedline.folder / "out"
    feedline.run(job)
    new = tree(out)
    feedline.run(job_for(feedline, request.param, 4), "--force")
    assert tree(out) != new
    return job, tree(out), new


def test_force_that_fails_or_is_stopped_leaves_the_old_output_as_it_was(feedline, replacing):
    job, old, new = replacing
    out = feedline.folder / "out"
    entries = sorted(os.listdir(out))
    feedline.run(job, "--force", "--stop-after", 9)
    assert (tree(out), sorted(os.listdir(out))) == (old, entries)
    (feedline.folder / "in/eel/9999.jpg").write_bytes(b"bad")
    assert "9999.jpg" in feedline.failure(job, "--force")
    assert (tree(out), sorted(os.listdir(out))) == (old, entries)


def test_the_last_rank_swaps_the_new_output_in(feedline, replacing):
    job, old, new = replacing
    out = feedline.folder / "out"
    for rank in (2, 1):
        feedline.run(job, "--force", env=on(3, rank))
        assert old.items() <= tree(out).items()
    feedline.run(job, "--force", env=on(3, 0))
    assert tree(out) == new and not list(out.glob(".*.new"))


def test_force_that_is_killed_leaves_the_old_output_and_the_next_run_clears_up(feedline, tmp_path):
    job = {"source": listed(x=range(4)), "output": {"tfrecord": {"path": "out/a", "shards": 2}}}
    feedline.run(job)
    endless = feedline.job_file(
        {
            **job,
            "stages": [{"repeat": 10**9}],
            "output": {"tfrecord": {"path": "out/a", "compression": "gzip"}},
        }
    )
    with feedline.start("feedline", "run", endless, "--force", "--workers", 1) as process:
        wait_until(lambda: list(tmp_path.glob("out/.a.feedline.new/.*partial0")))
        process.kill()
    assert values(feedline, {"source": {"tfrecord": "out/*"}}) == [[0, 1, 2, 3]]
    feedline.run({**job, "source": listed(x=[7, 8])}, "--force")
    assert values(feedline, {"source": {"tfrecord": "out/*"}}) == [[7, 8]] and not list(
        tmp_path.glob("out/.*.new")
    )


def test_the_same_job_with_force_keeps_its_output_readable(feedline):
    job = {"source": listed(x=range(6)), "output": {"tfrecord": {"path": "out/a", "shards": 3}}}
    feedline.run(job)
    feedline.run(job, "--force", "--stop-after", 3)
    assert values(feedline, {"source": {"tfrecord": "out/*"}}) == [list(range(6))]


@pytest.fixture
def inputs(feedline, tmp_path):
    class_folders(tmp_path / "photos", ["cat"])
    (tmp_path / "list.csv").write_text("image,label\nphotos/cat/photos0.png,0\n")
    feedline.run(
        {
            "source": {"image_folder": {"path": "photos", "manifest": "manifest"}},
            "output": {"tfrecord": "records/a"},
        }
    )
    np.save(tmp_path / "x.npy", np.arange(3))
    (tmp_path / "link.npy").symlink_to("x.npy")
    os.link(tmp_path / "x.npy", tmp_path / "twin.npy")


@pytest.mark.parametrize("option", ["--save-state", "--trace"])
@pytest.mark.parametrize(
    ("source", "path"),
    [
        ({"npy": {"x": "x.npy"}}, "link.npy"),
        ({"npy": {"x": "link.npy"}}, "twin.npy"),
        ({"image_folder": "photos"}, "photos/cat/photos1.png"),
        ({"image_folder": {"path": "photos", "manifest": "manifest"}}, "manifest"),
        ({"file_list": "list.csv"}, "list.csv"),
        ({"concat": [{"source": {"file_list": "list.csv"}}]}, "photos/cat/photos0.png"),
        ({"tfrecord": "records/a-*"}, "records/a-00000-of-00001.tfrecord"),
        ({"tfrecord": "records/a-*"}, "records/a.schema.json"),
    ],
)
def test_a_state_or_a_trace_never_overwrites_an_input(feedline, inputs, tmp_path, option, source, path):
    before = (tmp_path / path).read_bytes()
    assert "which the job reads" in feedline.failure({"source": source}, option, path, status=2)
    assert (tmp_path / path).read_bytes() == before


def test_a_preview_a_new_job_and_a_dump_never_do(feedline, inputs, tmp_path):
    (tmp_path / "dumped/x").mkdir(parents=True)
    np.save(tmp_path / "dumped/x/000001.npy", np.arange(3))
    dump = feedline.job_file(
        {"source": {"npy": {"x": "dumped/x/000001.npy"}}, "stages": [{"dump": "dumped"}]}
    )
    look = feedline.job_file({"source": {"image_folder": "photos"}, "stages": ["decode"]})
    before = tree(tmp_path)
    for words in (
        ["run", dump],
        ["preview", look, "-o", "photos/cat/photos0.png"],
        ["init", "list.csv", "-o", "list.csv", "--force"],
    ):
        result = feedline.call("feedline", *words)
        assert result.returncode == 2 and "which the job reads" in result.stderr
    assert tree(tmp_path) == before


def test_force_never_removes_another_outputs_files_that_the_job_reads(feedline, tmp_path):
    feedline.run({"source": listed(x=range(3)), "output": {"npy": "out"}})
    before = tree(tmp_path / "out")
    job = {"source": {"npy": {"y": "out/x.npy"}}, "output": {"npy": "out"}}
    assert "which the job reads" in feedline.failure(job, "--force", status=2)
    assert tree(tmp_path / "out") == before


def test_a_second_run_sees_a_change_behind_a_manifest_or_in_the_classes(feedline, inputs, tmp_path):
    job = {
        "source": {"image_folder": {"path": "photos", "manifest": "manifest"}},
        "output": {"tfrecord": "records/a"},
    }
    copy = {"source": {"tfrecord": "records/a-*"}, "output": {"image_folder": "copy"}}
    assert feedline.run(job)[0]["samples"] == 0 and feedline.run(copy)[0]["samples"] == 2
    put_image(tmp_path / "photos/cat/photos0.png", 99)
    (tmp_path / "records/a.classes.json").write_text(json.dumps({"version": 1, "classes": ["kitten"]}))
    for changed in (job, copy):
        assert "source has changed" in feedline.failure(changed)


def test_ranks_that_pick_their_own_rows_write_no_row_twice_and_never_to_one_path(feedline):
    for rank in range(3):
        shard = {"num_shards": 3, "shard_id": rank}
        feedline.run({"source": listed(x=range(7)), "shard": shard, "output": {"tfrecord": f"out/{rank}"}})
    assert sorted(values(feedline, {"source": {"tfrecord": "out/*"}})[0]) == list(range(7))
    results = [
        feedline.attempt(
            {"source": listed(x=[rank]), "output": {"tfrecord": "one/a"}}, "--force", env=on(2, rank)
        )
        for rank in range(2)
    ]
    assert [result.returncode for result in results] == [0, 1] and "a path of its own" in results[1].stderr
    assert values(feedline, {"source": {"tfrecord": "one/*"}}) == [[0]]


def test_two_ranks_never_write_one_name_even_with_force(feedline, tmp_path):
    image = put_image(tmp_path / "a.png").read_bytes()
    write_examples(tmp_path / "records", [{"image": image, "file_name": "b.png"}] * 2)
    job = {"source": {"tfrecord": "records"}, "shard": "auto", "output": {"image_folder": "out"}}
    results = [feedline.attempt(job, "--force", env=on(2, rank)) for rank in range(2)]
    assert [result.returncode for result in results] == [0, 1] and "exists already" in results[1].stderr


def test_ranks_and_a_resumed_run_keep_each_others_dumps_and_traces(feedline, tmp_path):
    job = {"source": listed(x=range(8)), "shard": "auto", "stages": [{"dump": "dumped"}]}
    for words in (["--stop-after", 1, "--save-state", "state"], ["--resume", "state"]):
        for rank in range(2):
            feedline.run(job, *words, "--trace", "trace.json", env=on(2, rank))
    assert [row.item() for row in load_dump(tmp_path / "dumped")["x"]] == list(range(8))
    names = ["trace.rank0.2.json", "trace.rank0.json", "trace.rank1.2.json", "trace.rank1.json"]
    assert sorted(path.name for path in tmp_path.glob("trace*")) == names


def test_an_output_that_the_first_release_began_is_finished(feedline, tmp_path):
    """The ledger is that release's, but for the job's hash, which has the version of `file_list` in it."""
    header = (
        b"feedline output 1\njob 8294b4ac2ed376dde96c891e216a03e0\nsource ffc6b8759fe927cafdf49c17d36b6bdc\n"
    )
    entry = bytes.fromhex("64b1ac1bbafe72b63c000000000000000000000000000000")
    first = write_examples(tmp_path / "out/a-00000-of-00003.tfrecord", [{"x": 1}, {"x": 2}])
    (tmp_path / "out/.a.feedline").write_bytes(header.ljust(128, b"\0") + entry)
    assert "is missing" in feedline.failure({"source": {"tfrecord": "out/*"}})
    job = {"source": listed(x=range(1, 7)), "output": {"tfrecord": {"path": "out/a", "shards": 3}}}
    assert [feedline.run(job)[0]["samples"] for _ in range(2)] == [4, 0]
    assert read_examples(first) == [{"x": [1]}, {"x": [2]}]
    assert values(feedline, {"source": {"tfrecord": "out/*"}}) == [[1, 2, 3, 4, 5, 6]]


@pytest.mark.parametrize(
    ("source", "job_hash"),
    [
        ({"image_folder": "photos"}, "e541c61ed5aa3f7f9ba22edcb449cd2e"),
        ({"tfrecord": "records/a-*"}, "6b754a331039d889f4413b63b16bac81"),
        ({"npy": {"x": "x.npy"}}, "1249be71a5af66b865a12d992875eb84"),
    ],
)
def test_a_job_has_the_hash_that_the_first_release_gave_it(feedline, inputs, tmp_path, source, job_hash):
    """Caches go by it too. A new parameter without `.is_addition` would change it."""
    job = {"source": source, "stages": ["shuffle"], "output": {"tfrecord": "out/a"}}
    feedline.run(job)
    with open(tmp_path / "out/.a.feedline", "r+b") as ledger:
        ledger.write(f"feedline output 1\njob {job_hash}\nsource {0:032}\n".encode().ljust(128, b"\0"))
    assert "the job's source has changed" in feedline.failure(job)
