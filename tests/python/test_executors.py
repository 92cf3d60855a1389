"""Dataset.save(executor=), on the executors of concurrent.futures. tests/engines/test_ray.py has Ray's."""

import multiprocessing
import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from support.cache import wait_until
from support.datasets import numbers
from support.executors import Inline, losing, twice_at_once, twice_in_turn
from support.outputs import photos, read_examples, tree

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

OUTPUTS = {
    "tfrecord": ("a", 4),
    "webdataset": ("a", 4),
    "mindrecord": ("a", 4),
    "image_folder": ("", 1),
    "npy": ("", 1),
}


@pytest.fixture
def pictures(feedline):
    photos(feedline.folder / "in", 40)
    return ds.ImageFolderDataset("in").map([vision.Decode(), vision.RandomResizedCrop(8)], "image")


def encoded(data):
    return ds.load({**data.to_json(), "stages": [*data.to_json()["stages"], "encode_jpeg"]})


def alone(data, *arguments, **options):
    """What one process writes to `out`, with its ledger."""
    data.save(*arguments, **options)
    files = tree(Path("out"))
    shutil.rmtree("out")
    return files


def values(stem="out/a"):
    return [row["x"][0] for file in sorted(Path().glob(f"{stem}-*")) for row in read_examples(file)]


def forks(count=2):
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"))


@pytest.mark.parametrize("kind", OUTPUTS)
def test_the_files_equal_one_processs_however_often_the_tasks_run(pictures, kind):
    data = pictures if kind == "npy" else encoded(pictures)
    name, count = OUTPUTS[kind]
    expected = alone(data, f"out/{name}", count, kind)
    with ThreadPoolExecutor(3) as threads:
        for executor in (threads, Inline(twice_at_once), late := Inline(twice_in_turn)):
            shutil.rmtree("out", ignore_errors=True)
            data.save(f"out/{name}", count, kind, executor=executor)
            assert tree(Path("out")) == expected
    assert len(late.tasks) == {"image_folder": 2, "npy": 1}.get(kind, count)
    stamps = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}
    for task in late.tasks:
        task()
    assert {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")} == stamps


def test_a_lambda_and_the_settings_travel_to_a_fresh_process_in_another_folder(feedline):
    photos(feedline.folder / "in", 12)
    ds.config.set_seed(7)
    shift = np.int32(100)
    data = ds.ImageFolderDataset("in").map(lambda x, rng: x + shift + rng.integers(1000), "label")
    expected = alone(data, "out/a", 3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), os.chdir, ("/",)) as pool:
        data.save("out/a", 3, executor=pool)
        assert pool.submit(os.getcwd).result() == "/"
    assert tree(Path("out")) == expected


def test_tasks_write_the_whole_whatever_launcher_has_started_them(become):
    data = numbers(10).shard("auto")
    become(2, 3)
    data.save("out/a", 4, executor=Inline())
    assert values() == list(range(10))


@pytest.mark.parametrize("kind", ["tfrecord", "image_folder"])
def test_a_second_run_does_only_what_is_missing(pictures, kind):
    data, arguments = encoded(pictures), (f"out/{OUTPUTS[kind][0]}", OUTPUTS[kind][1], kind)
    expected = alone(data, *arguments)
    with pytest.raises(OSError, match="the machine was lost"):
        data.save(*arguments, executor=Inline(losing(1)))
    with pytest.raises(RuntimeError, match="not been finished"):
        len(ds.TFRecordDataset("out/a-*") if kind == "tfrecord" else ds.ImageFolderDataset("out"))
    kept = {path: path.stat().st_ino for path in Path("out").rglob("[!.]*") if path.is_file()}
    for tasks in (1, 0):
        with pytest.warns(RuntimeWarning, match="keeping") as heard:
            data.save(*arguments, executor=(executor := Inline()))
        assert (len(executor.tasks), len(heard)) == (tasks, 1)
        assert tree(Path("out")) == expected
    assert kept and {path: path.stat().st_ino for path in kept} == kept


def test_one_process_and_an_executor_finish_each_others_output(feedline, pictures):
    job = {**encoded(pictures).to_json(), "output": {"tfrecord": {"path": "out/a", "shards": 4}}}
    expected = alone(encoded(pictures), "out/a", 4)
    feedline.run(job, "--stop-after", 25)
    with pytest.warns(RuntimeWarning, match="keeping 2 of 4"), pytest.raises(OSError):
        encoded(pictures).save("out/a", 4, executor=Inline(losing(0)))
    assert feedline.run(job)[0]["samples"] == 10
    assert tree(Path("out")) == expected


def test_a_killed_task_leaves_nothing_behind_and_a_function_with_a_version_goes_on():
    def double(x):
        if x == 25 and (marks := list(Path().glob("*.armed"))):
            marks[0].unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * x

    np.save("x.npy", np.arange(30))
    data = ds.load({"source": {"npy": {"x": "x.npy"}}}).map(transforms.not_random(double, version=1))
    expected = alone(data, "out/a", 3)
    Path("once.armed").touch()
    with forks(1) as pool, pytest.raises(BrokenProcessPool):
        data.save("out/a", 3, executor=pool)
    with forks(1) as pool, pytest.warns(RuntimeWarning, match="keeping 2 of 3"):
        data.save("out/a", 3, executor=pool)
    assert tree(Path("out")) == expected and values() == list(range(0, 60, 2))
    assert not [path for path in Path("out").iterdir() if path.is_dir()]


def test_force_keeps_the_old_output_until_the_new_one_is_whole():
    numbers(6).save("out/a", 2)
    old = tree(Path("out"))
    data = numbers(6).map(lambda x: x + 10)
    with pytest.raises(RuntimeError, match="force"):
        data.save("out/a", 3, executor=(refused := Inline()))
    with pytest.raises(OSError):
        data.save("out/a", 3, force=True, executor=Inline(losing(2)))
    assert (tree(Path("out")), refused.tasks) == (old, [])
    data.save("out/a", 3, force=True, executor=(late := Inline(twice_at_once)))
    late.tasks[0]()
    assert values() == list(range(10, 16))
    assert sorted(os.listdir("out"))[0:2] == [".a.feedline", "a-00000-of-00003.tfrecord"]


# At row 3 the function says so, and waits for the file `go`.
ORPHANED = """
import concurrent.futures, multiprocessing, os, time, feedline as ds
def add(x):
    while x == 3 and not os.path.exists("go"):
        open("waiting", "w").close()
        time.sleep(0.01)
    return x + 100
class Pool(concurrent.futures.ProcessPoolExecutor):
    def submit(self, *arguments):
        return super().submit(watched, *arguments)
def watched(function, *arguments):
    try:
        return function(*arguments)
    except RuntimeError as error:
        print(error, flush=True)
        raise
data = ds.NumpySlicesDataset({"x": list(range(6))}, shuffle=False).map(add, "x")
data.save("out/a", 3, executor=Pool(1, multiprocessing.get_context("fork")))
"""


def test_the_task_of_a_killed_run_neither_holds_up_the_next_nor_writes_into_it():
    def add(x):
        return x + 200

    command = [sys.executable, "-c", ORPHANED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as driver:
        try:
            wait_until(Path("waiting").exists)
            data = ds.NumpySlicesDataset({"x": list(range(6))}, shuffle=False).map(add, "x")
            with pytest.raises(RuntimeError, match="another process is writing"):
                data.save("out/a", 3, force=True, executor=Inline())
            driver.kill()
            driver.wait()
            data.save("out/a", 3, force=True, executor=Inline())
            expected = tree(Path("out"))
            Path("go").touch()
            assert "is not going on" in driver.stdout.readline()
        finally:
            os.killpg(driver.pid, signal.SIGKILL)
    assert tree(Path("out")) == expected and values() == list(range(200, 206))


@pytest.mark.parametrize("mode", ["SKIP", "REPLACE"])
def test_bad_rows_come_in_one_report_in_order(feedline, mode):
    photos(feedline.folder / "in", 12)
    for file in sorted(Path("in").glob("*/*"))[1::4]:
        file.write_bytes(b"no image")
    ds.config.set_error_samples_mode(ds.ErrorSamplesMode[mode])
    data = ds.ImageFolderDataset("in", shuffle=False).map([vision.Decode(), vision.Resize((4, 4))], "image")
    with pytest.warns(RuntimeWarning) as each:
        expected = alone(data, "out/a", 4)
    with pytest.warns(RuntimeWarning) as heard:
        data.save("out/a", 4, executor=Inline(twice_in_turn))
    (report,) = heard
    title, *lines = str(report.message).split("\n  ")
    assert title == f"3 bad rows were {'skipped' if mode == 'SKIP' else 'replaced'}:"
    assert lines == [str(warning.message) for warning in each] and report.filename == __file__
    assert tree(Path("out")) == expected


def test_a_bad_row_stops_the_run_with_its_name():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError, match="row 4"):
        numbers(9).map(lambda x: 1 // (int(x) - 4)).save("out/a", 3, executor=pool)
    assert Path("out/a-00000-of-00003.tfrecord").exists() and not Path("out/a.schema.json").exists()


def test_the_source_is_listed_once(feedline):
    photos(feedline.folder / "in", 6)
    data = ds.ImageFolderDataset("in", shuffle=False)
    expected = alone(data, "out/a", 2)

    def add_a_file(number, task):
        shutil.copy("in/cat/0000.jpg", f"in/cat/0000-{number}.jpg")
        return task()

    data.save("out/a", 2, executor=Inline(add_a_file))
    assert tree(Path("out")) == expected


def test_a_task_that_sees_other_files_is_refused():
    np.save("x.npy", np.arange(6))

    def grow(number, task):
        np.save("x.npy", np.arange(7))
        return task()

    with pytest.raises(RuntimeError, match="other files.*the same data"):
        ds.load({"source": {"npy": {"x": "x.npy"}}}).save("out/a", 2, executor=Inline(grow))


def test_a_task_on_a_machine_without_the_output_says_so():
    def elsewhere(number, task):
        os.rename("out", "gone")
        try:
            return task()
        finally:
            os.rename("gone", "out")

    with pytest.raises(RuntimeError, match="no folder 'out/'.*share"):
        numbers(4).save("out/a", 2, executor=Inline(elsewhere))


def test_a_forced_task_never_overwrites_what_its_function_reads():
    numbers(4).save("out/a")
    old = tree(Path("out"))
    data = numbers(4).map(lambda x: x + len(Path("out/a-00000-of-00001.tfrecord").read_bytes()) * (x == 3))
    with forks(1) as pool, pytest.raises(RuntimeError, match="a-00000-of-00001"):
        data.save("out/a", 2, force=True, executor=pool)
    assert tree(Path("out")) == old


def test_rows_in_sequence_are_written_here_with_the_reason():
    data = ds.GeneratorDataset(lambda: ((x,) for x in range(5)), ["x"])
    with pytest.warns(RuntimeWarning, match="one process must write.*after `generator`") as heard:
        data.save("out/a", 2, executor=(executor := Inline()))
    assert (values(), executor.tasks, len(heard)) == (list(range(5)), [], 1)


def test_threads_never_call_a_function_at_once_that_asks_for_one_worker():
    inside = threading.Lock()

    def lonely(x):
        assert inside.acquire(blocking=False)
        threading.Event().wait(0.002)
        inside.release()
        return x

    with ThreadPoolExecutor(4) as pool:
        numbers(16).map(lonely, num_parallel_workers=1).save("out/a", 4, executor=pool)
    assert values() == list(range(16))
    with pytest.raises(TypeError, match="cannot send .*lonely.*lock"):
        numbers(16).map(lonely).save("other/a", 4, executor=Inline())


def test_jobs_that_take_no_callback_are_asked():
    """As submitit's are."""

    class Job:
        def __init__(self, future):
            self.done, self.result, self.cancel = future.done, future.result, future.cancel

    class Scheduler(ThreadPoolExecutor):
        def submit(self, *arguments):
            return Job(super().submit(*arguments))

    with Scheduler(2) as scheduler:
        numbers(8).save("out/a", 4, executor=scheduler)
    assert values() == list(range(8))
    with pytest.raises(TypeError, match="executor must have submit"):
        numbers(8).save("other/a", executor=4)


def test_a_terminal_gets_one_bar(monkeypatch, capfd):
    with warnings.catch_warnings(action="error"):
        numbers(8).save("quiet/a", 4, executor=Inline())
    assert capfd.readouterr().err == ""
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        numbers(8).save("out/a", 4, executor=Inline())
        drawn = ""
        while not drawn.endswith("\r\033[K"):
            drawn += screen.read(4096).decode()
    assert "\n" not in drawn and "[##########          ]  50% 2/4 parts" in drawn and "100% 4/4" in drawn
