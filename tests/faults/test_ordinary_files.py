"""Files, names and accounts as people really have them give the result of clean ones."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.cache import picture_job, write_pictures
from support.programs import BIN, TIMEOUT
from support.tfrecords import write_examples

NAMES = ["two words", "été 写真", os.fsdecode(b"caf\xe9"), "a[1]*?{b}", "~tilde", "-dash", "$(x) 'q\" #: %s"]
JOB = """\
source:
  image_folder:
    path: data
shuffle: true
stages:
  - decode
  - center_crop: 8
  - batch: 4
"""
NOBODY = 65534


@pytest.fixture
def clean(feedline):
    write_pictures(feedline.folder / "data", 6)
    return feedline.digests(JOB)


def records_job(folder):
    write_examples(folder / "records", [{"id": number} for number in range(20)])
    return {"source": {"tfrecord": {"files": str(folder / "records")}}, "shuffle": True}


def test_a_job_and_a_schema_saved_on_windows(feedline, tmp_path, clean):
    def save(name, text):
        (tmp_path / name).write_text(f"\n{text}\n\n", "utf-8-sig", newline="\r\n")
        return tmp_path / name

    assert feedline.digests(save("job.yaml", JOB)) == clean
    schema = json.dumps({"columns": {"id": {"type": "int32", "rank": 0}}}, indent="\t")
    job = records_job(tmp_path)
    job["source"]["tfrecord"]["schema"] = save("schema.json", schema)
    assert sorted(int(row) for row in feedline.items(job)["id"]) == list(range(20))


@pytest.mark.parametrize("name", [" a ", "a\tb", "a\nb\x1b\x7f\x85", "a\\x09"], ids=ascii)
def test_the_tools_find_a_jobs_folder_whatever_its_name_holds(feedline, tmp_path, name):
    write_pictures(tmp_path / name, 6)
    job = feedline.job_file(picture_job(name, None) | {"stages": ["decode"]})
    result = feedline.call("feedline", "verify", job)
    assert result.returncode == 0 and "6 rows checked" in result.stdout, result.stderr
    assert "\x1b" not in result.stdout + result.stderr


def test_a_no_break_space_in_a_job_is_named(feedline):
    assert "no-break space" in feedline.failure(JOB.replace("source:\n", "source:\xa0\n"), status=2)


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_unusual_names(feedline, running_server, tmp_path, clean, name):
    folder = (tmp_path / "data").rename(tmp_path / name)
    for path in sorted(folder.glob("*/*")) + sorted(folder.iterdir()):
        path.rename(path.with_name(f"{path.stem}{name}{path.suffix.upper()}"))
    for stages in (JOB, JOB.replace("- decode\n", "- decode\n  - cache\n")):
        assert feedline.digests(stages, "--set", f"source.image_folder.path={name}") == clean
    assert feedline.call("cache_admin", "--list_sessions", "--json").stdout.count('"rows"') == 1
    job = records_job(tmp_path)
    expected = feedline.digests(job)
    (tmp_path / "records").rename(folder / name)
    assert feedline.digests(job, "--set", f"source.tfrecord.files={name}/{name}") == expected


def test_a_path_may_start_at_home(feedline, tmp_path, clean):
    assert feedline.digests(JOB.replace("data", "~/data"), env={"HOME": str(tmp_path)}) == clean


def test_clutter_among_the_images(feedline, tmp_path, clean):
    for name in (
        "Thumbs.db",
        "README.md",
        "class0/Thumbs.db",
        "class0/._000.png",
        ".ipynb_checkpoints/0.png",
    ):
        (tmp_path / "data" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "data" / name).write_text("clutter")
    assert feedline.digests(JOB) == clean


@pytest.mark.parametrize("home", [None, "missing", "read-only"])
def test_another_user_with_read_only_data_no_usable_home_and_a_long_tmpdir(feedline, home):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        for part in ("bin", "lib"):
            ignored = shutil.ignore_patterns("*test*")
            shutil.copytree(BIN.parent / part, folder / part, symlinks=True, ignore=ignored)
        jobs = [picture_job(write_pictures(folder / "data", 6), cache={}), records_job(folder)]
        expected = [feedline.digests(job) for job in (picture_job(folder / "data"), jobs[1])]
        long = folder.joinpath(*["long-name" * 10] * 3)
        for path, mode in ((long, 0o777), (folder / "run", 0o777), (folder / "read-only", 0o555)):
            path.mkdir(parents=True)
            path.chmod(mode)
        files = [shutil.copy(feedline.job_file(job), folder) for job in jobs]
        folder.chmod(0o555)
        variables = {
            "TMPDIR": long,
            "MS_CACHE_PORT": str(feedline.port),
            "FEEDLINE_RUNTIME_DIR": folder / "run" / "own",
        }
        variables |= {"HOME": folder / home} if home else {}
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

        def call(program, *arguments):
            command = [folder / "bin" / program, *arguments]
            return subprocess.run(
                command, cwd=folder, env=variables, capture_output=True, timeout=TIMEOUT, **user
            )

        try:
            results = [call("feedline", "run", file, "--json", "--digest") for file in files]
        finally:
            stopped = call("cache_admin", "--stop")
            folder.chmod(0o700)
        assert [result.returncode for result in (*results, stopped)] == [0, 0, 0], results
        assert [[json.loads(result.stdout)["epochs"][0]["digest"]] for result in results] == expected
