"""Python's save() to a bucket, where functions make a job's files differ from run to run."""

import signal
import subprocess
import sys

import pytest
from support.bucket_outputs import objects, open_uploads
from support.cache import is_sanitized, wait_until
from support.launchers import on
from support.outputs import tree
from support.programs import BIN, TIMEOUT
from support.tables import values

pytestmark = pytest.mark.skipif(is_sanitized(), reason="no ordinary Python can load a sanitized build")

# The function adds $ADDS. It fails at the row $FAILS, and at the row $WAITS waits for the file `go`.
RANKS = """
import os, sys, time, feedline as ds
def add(x):
    if x == int(os.environ.get("FAILS", -1)):
        raise ValueError("the function has failed")
    while x == int(os.environ.get("WAITS", -1)) and not os.path.exists("go"):
        open("waiting", "w").close()
        time.sleep(0.01)
    return x + int(os.environ["ADDS"])
data = ds.NumpySlicesDataset({"x": list(range(6))}, shuffle=False).map(add, "x").shard("auto")
data.save(sys.argv[1], 3, force="force" in sys.argv)
"""


def start(feedline, program, *arguments, **variables):
    env = {
        **feedline.env,
        "PYTHONPATH": str(BIN.parent / "python"),
        **{n: str(v) for n, v in variables.items()},
    }
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.Popen(command, cwd=feedline.folder, env=env, stderr=subprocess.PIPE, text=True)


def outcome(process):
    messages = process.communicate(timeout=TIMEOUT)[1]
    return process.returncode, messages


def test_the_files_of_a_function_all_come_from_one_run(feedline, bucket):
    path, reading = f"{bucket.url}/out/a", {"source": {"tfrecord": f"{bucket.url}/out/a-*"}}

    def run(*words, **variables):
        ranks = [start(feedline, RANKS, path, *words, **variables, **on(2, rank)) for rank in range(2)]
        return [status for status, _ in map(outcome, ranks)]

    assert run(ADDS=10, FAILS=5) == [0, 1]
    assert "not been finished" in feedline.failure(reading)
    status, messages = outcome(start(feedline, RANKS, path, ADDS=20, **on(2, 1)))
    assert status == 1 and "a function with no version" in messages
    assert run("force", ADDS=30) == [0, 0]
    assert values(feedline, reading) == [list(range(30, 36))]
    assert [name for name in objects(bucket) if name[0] == "."] == [".a.feedline"]


def test_a_forced_run_stops_an_earlier_one_of_the_same_function(feedline, bucket, proxy):
    path = f"{bucket.url}/out/a"
    with start(feedline, RANKS, path, ADDS=10, WAITS=4) as first:
        try:
            # The rows before the one that waits may share its task, so no file need be there yet.
            wait_until(lambda: first.poll() is not None or (feedline.folder / "waiting").exists())
            wait_until(lambda: first.poll() is not None or ".a.feedline" in objects(bucket))
            status, messages = outcome(start(feedline, RANKS, path, ADDS=20))
            assert status == 1 and "another process is writing" in messages
            assert outcome(start(feedline, RANKS, path, "force", ADDS=20))[0] == 0
        finally:
            (feedline.folder / "go").touch()
        status, messages = outcome(first)
    assert status == 1 and "has taken over" in messages
    assert values(feedline, {"source": {"tfrecord": f"{path}-*"}}) == [list(range(20, 26))]


def test_ctrl_c_ends_a_save_whose_store_has_stalled_and_aborts_its_upload(feedline, bucket, proxy):
    program = "import sys, numpy as np, feedline as ds\n"
    program += (
        "ds.NumpySlicesDataset({'x': np.zeros((9, 1 << 20), np.uint8)}).save(sys.argv[1], file_type='npy')"
    )

    def stall(request):
        if request.query.get("partNumber") == "2":
            process.send_signal(signal.SIGINT)
        return "stall" if "partNumber" in request.query else None

    proxy.fault = stall
    process = start(feedline, program, f"{bucket.url}/out")
    assert "KeyboardInterrupt" in outcome(process)[1]
    assert open_uploads(bucket, ["out/x.npy"]) == []


def test_file_writer_writes_and_replaces_what_it_would_on_disk(feedline, bucket):
    program = """
import sys
from feedline.mindrecord import FileWriter
for folder in ("out", sys.argv[1]):
    for count in (3, 5):
        writer = FileWriter(f"{folder}/a.mindrecord", 2, overwrite=True)
        writer.set_header_size(1 << 14), writer.set_page_size(1 << 15)
        writer.add_schema({"x": {"type": "int32"}})
        writer.write_raw_data([{"x": n} for n in range(count)])
        writer.commit()
        del writer
"""
    assert outcome(start(feedline, program, f"{bucket.url}/out")) == (0, "")
    assert objects(bucket) == tree(feedline.folder / "out")
