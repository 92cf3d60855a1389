"""A change to a dataset costs only the rows that it touches."""

import os
import shutil
import signal

import numpy as np
import pytest
from support.cache import MIB, picture_job, write_picture, write_pictures
from support.parquet import write_images
from support.tfrecords import write_examples

COUNT = 24
ROW_BYTES = 127 * 128 * 3


def checked(server, job, *arguments):
    """A run that gives what the job gives without its cache."""
    stages = [stage for stage in job["stages"] if "cache" not in stage]
    run = server.run(job, *arguments)
    assert run.digests == server.feedline.digests({**job, "stages": stages})
    return run


def misses(server, job):
    run = checked(server, job)
    assert run.warnings == []
    return run.misses[0]


def files_of(folder):
    return sorted(folder.glob("*/*"))


@pytest.mark.parametrize("keeping", ["memory", "spill", "restarts"])
def test_each_change_to_a_folder_costs_its_rows(server, tmp_path, keeping):
    folder = write_pictures(tmp_path / "data", COUNT)
    options = ["--spilldir", server.spill, *(["--persist"] if keeping == "restarts" else [])]
    server.start(*options, *(["--memory", "300K"] if keeping == "spill" else []))

    def after_change(at=folder):
        if keeping == "restarts":
            server.admin("--stop")
            server.start(*options)
        return misses(server, picture_job(at, {"spilling": keeping == "spill"}))

    assert after_change() == COUNT
    for number in (100, 101):
        write_picture(folder / "class0" / f"0-{number}.png", number)
    assert after_change() == 2
    files_of(folder)[5].unlink()
    write_picture(files_of(folder)[7], 102)
    assert after_change() == 1
    os.link(files_of(folder)[0], tmp_path / "backup")
    for number, path in enumerate(files_of(folder)):
        path.chmod(0o600) if number % 2 else os.utime(path)
    assert after_change() == 0
    assert len(server.caches()) == 1
    assert after_change(folder.rename(tmp_path / "moved")) == 0
    shutil.copytree(tmp_path / "moved", tmp_path / "copy")
    write_picture(tmp_path / "copy" / "class1" / "new.png", 103)
    assert after_change(tmp_path / "copy") == 1
    info = server.info()
    assert max(info["memory_used"], info["disk_used"]) < (COUNT + 5) * ROW_BYTES
    assert len(list(server.spill.rglob("*.rows"))) == (keeping != "memory")


def test_unchanged_files_are_not_even_opened(server, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("this needs strace")
    folder = write_pictures(tmp_path / "data", 6)
    server.start()
    server.run(picture_job(folder, {}))

    def opened():
        calls = server.feedline.system_calls("openat", picture_job(folder, {}))
        return {path.name for path in files_of(folder) if path.name in calls}

    write_picture(folder / "class0" / "new.png", 50)
    os.utime(folder / "class1" / "001.png")
    assert [opened(), opened()] == [{"new.png", "001.png"}, set()]


@pytest.mark.parametrize("persist", [False, True])
def test_labels_names_and_numbers_follow_the_listing_and_cost_no_row(server, tmp_path, persist):
    folder = write_pictures(tmp_path / "data", 6)
    server.start(*(["--spilldir", server.spill, "--persist"] if persist else []))

    def job(at):
        source = {"path": at, "with_path": True, "with_names": True, "with_index": True}
        stages = ["decode", {"center_crop": 100}, "cache", {"batch": 4}]
        return {"source": {"image_folder": source}, "stages": stages}

    assert misses(server, job(folder)) == 6
    write_picture(folder / "a class that comes first" / "a longer name than the others.png", 50)
    assert [misses(server, job(folder)), misses(server, job(folder))] == [1, 0]
    if persist:
        server.admin("--stop")
        server.start("--spilldir", server.spill, "--persist")
    assert misses(server, job(folder.rename(tmp_path / "d"))) == 0


@pytest.mark.parametrize("column", ["label", "index"])
def test_a_value_that_a_step_reads_is_part_of_its_row(server, tmp_path, column):
    folder = write_pictures(tmp_path / "data", 12)
    stages = ["decode", {"type_cast": {"data_type": "float32", "column": column}}, "cache"]
    job = {"source": {"image_folder": {"path": folder, "with_index": True}}, "stages": stages}
    server.start()
    assert misses(server, job) == 12
    write_picture(folder / "class1a" / "new.png", 50)
    assert misses(server, job) == 1 + 4
    write_picture(folder / "a" / "new.png", 51)
    run = checked(server, job)
    assert run.misses == [14] and len(run.warnings) == 1 and "labels that a step" in run.warnings[0]


@pytest.mark.parametrize("in_job", [False, True])
def test_each_change_to_a_list_costs_its_entries(server, tmp_path, in_job):
    for number in range(9):
        write_picture(tmp_path / f"{number}.png", number)

    def after_listing(entries):
        names, captions = [f"{number}.png" for number in entries], list(entries.values())
        (tmp_path / "list.csv").write_text("".join(map("{},{}\n".format, names, captions)))
        source = {"path": "list.csv", "columns": {"image": "file", "caption": "string"}}
        if in_job:
            columns = {"image": ("file", names), "caption": ("string", captions)}
            source = {"columns": {name: {"type": of, "values": all} for name, (of, all) in columns.items()}}
        return misses(server, {"source": {"file_list": source}, "stages": ["decode", "cache"]})

    server.start()
    assert after_listing(dict.fromkeys(range(1, 7), "cat")) == 6
    assert after_listing({0: "a much longer one", **dict.fromkeys(range(6, 1, -1), "dog"), 7: "x"}) == 2


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_container_keeps_its_unchanged_shards_and_records(server, tmp_path, compression):
    def write(shard, ids):
        write_examples(tmp_path / f"part-{shard}", [{"id": number} for number in ids], compression)

    job = {"source": {"tfrecord": "part-*"}, "stages": [{"type_cast": "float32"}, "cache"]}
    write("b", range(50))
    write("c", range(50, 100))
    server.start()
    assert misses(server, job) == 100
    write("a", range(100, 110))
    assert misses(server, job) == 10
    write("c", [*range(50, 70), 999, *range(75, 100)])
    (tmp_path / "part-a").unlink()
    assert misses(server, job) == 1


def test_a_containers_rows_follow_its_class_names(server, tmp_path):
    server.feedline.run(
        {"source": {"image_folder": write_pictures(tmp_path / "data", 6)}, "output": {"tfrecord": "out/t"}}
    )
    source = {"files": "out/*", "class_indexing": {"class0": 0, "class1": 1, "class2": 2}}
    job = {"source": {"tfrecord": source}, "stages": ["decode", "cache"]}
    server.start()
    before = checked(server, job)
    (names,) = (tmp_path / "out").glob("*classes*")
    names.write_text(names.read_text().replace("s0", "sx").replace("s1", "s0").replace("sx", "s1"))
    after = checked(server, job)
    assert after.digests != before.digests and after.misses == [4]


def test_the_parts_of_a_concat_keep_their_rows_and_their_own_steps(server, tmp_path):
    folder = write_pictures(tmp_path / "data", 6)
    parts = [{"source": {"image_folder": folder}, "stages": ["decode", *own]} for own in ([], ["invert"])]
    job = {"source": {"concat": {"jobs": parts}}, "stages": ["cache"]}
    server.start()
    assert misses(server, job) == 12
    os.utime(files_of(folder)[2])
    write_picture(folder / "class0" / "0.png", 50)
    assert misses(server, job) == 2


def test_arrays_keep_their_unchanged_rows(server, tmp_path):
    job = {"source": {"npy": {"x": "x.npy"}}, "stages": [{"type_cast": "float32"}, "cache"]}
    values = np.arange(40).reshape(20, 2)
    np.save(tmp_path / "x.npy", values)
    server.start()
    assert misses(server, job) == 20
    np.save(tmp_path / "x.npy", [[-1, -1], *values[2:]])
    assert misses(server, job) == 1


def test_a_job_on_the_old_files_is_undisturbed_and_hands_on_what_it_stores(server, tmp_path):
    folder = write_pictures(tmp_path / "data", COUNT)
    job = picture_job(folder, {})
    expected = server.run(picture_job(folder), epochs=2).digests
    server.start()
    old = server.launch_interrupted(job, "claim", signal.SIGSTOP, "--workers", 1, epochs=2, after=10)
    write_picture(folder / "class0" / "0.png", 50)
    server.run({**job, "shuffle": False, "stages": ["decode", "cache", {"take": 1}]})
    caches = sorted((cache["outdated"], cache["rows"], cache["memory_rows"]) for cache in server.caches())
    assert caches == [(False, COUNT + 1, 10), (True, COUNT, 9)]
    assert "(outdated)" in server.admin("--top")
    run = server.finish(old)
    assert (run.digests, run.misses, run.warnings) == (expected, [COUNT, 0], [])
    assert server.cache()["memory_rows"] == COUNT + 1 and misses(server, job) == 0


@pytest.mark.parametrize("persist", [False, True])
def test_the_rows_of_old_files_make_way(server, tmp_path, persist):
    folder = tmp_path / "data"
    room = ["--spilldir", server.spill, "--persist", "--disk", "1500K"] if persist else []
    server.start("--memory", "1500K", *room)
    for version in range(3):
        for number in range(COUNT):
            write_picture(folder / "all" / f"{number}.png", 100 * version + number)
        run = server.run(picture_job(folder, {}), "--workers", 1, epochs=3)
        assert run.misses[2] == 0 and run.digests == server.run(picture_job(folder), epochs=3).digests
    assert server.info()["memory_peak"] <= 1500 << 10
    assert sum(file.stat().st_blocks * 512 for file in server.spill.rglob("*.rows")) < 1.5 * MIB


def test_a_full_cache_keeps_what_it_has_through_a_change(server, tmp_path):
    folder = write_pictures(tmp_path / "data", COUNT)
    job = picture_job(folder, {"size": 1})
    server.start()
    server.run(job)
    kept = server.cache()["memory_rows"]
    for path in files_of(folder):
        os.utime(path)
    assert kept < COUNT and checked(server, job).memory_hits == [kept]


def test_a_near_miss_is_explained_once(server, tmp_path):
    folder = write_pictures(tmp_path / "data", 3)

    def said(*before, **cache):
        return server.run(picture_job(folder, cache, before)).warnings

    server.start()
    assert said({"resize": 110}) == []
    (line,) = said({"resize": 120})
    assert "nearly matches, but it has resize(size=110) where this job has resize(size=120)" in line
    assert said({"resize": 120}) == []
    assert "it lacks the step invert" in said({"resize": 120}, "invert")[0]
    assert "it is in session 0" in said({"resize": 110}, session_id=server.new_session())[0]
    assert said("horizontal_flip", "vertical_flip", {"resize": 130}) == []


def test_a_spilling_cache_loses_no_row_to_the_index_of_its_heir(server, tmp_path):
    """Its rows are so short that they fill memory to the last page."""
    np.save(tmp_path / "x.npy", np.arange(3000 * 50).reshape(3000, 50))
    server.start("--spilldir", server.spill, "--memory", "600K")
    name = "x.npy"
    for step, expected in enumerate([3000, 0, 0, 0]):
        assert (
            misses(server, {"source": {"npy": {"x": name}}, "stages": [{"cache": {"spilling": True}}]})
            == expected
        )
        name = (tmp_path / name).rename(tmp_path / f"{step}.npy").name
    assert 0 < max(cache["memory_rows"] for cache in server.caches()) < 3000


@pytest.mark.parametrize("form", ["webdataset", "parquet", "mindrecord"])
def test_every_container_keeps_its_unchanged_shards(server, tmp_path, form):
    def write(name, first_seed):
        seeds = range(first_seed, first_seed + 4)
        for seed in seeds:
            write_picture(tmp_path / name / "class" / f"{seed}.png", seed)
        if form == "parquet":
            files = [path.read_bytes() for path in files_of(tmp_path / name)]
            write_images(tmp_path / "out" / f"{name}.parquet", files, [0] * 4, ["class"])
        else:
            server.feedline.run({"source": {"image_folder": name}, "output": {form: f"out/{name}"}})

    (tmp_path / "out").mkdir()
    pattern = {"webdataset": "*.tar", "parquet": "*.parquet", "mindrecord": "[a-c]"}[form]

    def job(folder):
        return {"source": {form: f"{folder}/{pattern}"}, "stages": ["decode", "cache"]}

    server.start()
    write("b", 0)
    write("c", 10)
    assert misses(server, job("out")) == 8
    write("a", 20)
    assert misses(server, job("out")) == 4
    shutil.copytree(tmp_path / "out", tmp_path / "copy")
    assert misses(server, job("copy")) == 0
