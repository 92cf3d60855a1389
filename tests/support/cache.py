"""A real cache server for one test, jobs to run against it, and the fixtures that provide them."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.programs import BIN, TIMEOUT, Feedline

MIB = 1 << 20
ROWS = 96  # Of about 45 KiB each: a little over 4 MiB.


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


def process_state(pid):
    """The letter that `ps` shows, or None if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def has_ended(pid):
    return process_state(pid) in (None, "Z", "X") and len(list(Path(f"/proc/{pid}/task").glob("*"))) <= 1


def resume_if_stopped(process):
    """A needless SIGCONT can cancel the stop that LeakSanitizer awaits at exit, which then never ends."""
    if process_state(process.pid) == "T":
        process.send_signal(signal.SIGCONT)


def open_files(pid):
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(link))
    return names


def kilobytes(path, field):
    return int(Path(path).read_text().split(f"\n{field}:")[1].split()[0])


def own_memory(pid):
    """The bytes that a process has resident and shares with no file. 0 once it has ended."""
    found = re.search(r"^RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


def holds_cache_memory(pid):
    return "memfd:feedline" in Path(f"/proc/{pid}/maps").read_text() + " ".join(open_files(pid))


def is_sanitized():
    return any(name in (BIN / "cache_server").read_bytes() for name in (b"__asan_init", b"__tsan_init"))


def write_picture(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (127, 112 + seed % 17, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path, compress_level=0)


def write_pictures(folder, count):
    for number in range(count):
        write_picture(folder / f"class{number % 3}" / f"{number:03}.png", number)
    return folder


def picture_job(folder, cache=None, before=()):
    """`cache` is the stage's parameters, or None for no cache."""
    return {
        "source": {"image_folder": {"path": folder}},
        "shuffle": True,
        "stages": [
            "decode",
            *before,
            *([] if cache is None else [{"cache": cache}]),
            {"random_crop": {"size": 104}},
            {"batch": {"batch_size": 8}},
        ],
    }


def interruption(point, after=0, signal_number=0):
    """The environment for preload/interrupt.c."""
    return {
        "LD_PRELOAD": str(BIN.parent / "lib" / "libinterrupt.so"),
        "INTERRUPT": f"{point} {after} {signal_number:d}",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


class Outcome:
    """A run that succeeded."""

    def __init__(self, result):
        assert result.returncode == 0, result.stderr
        epochs = json.loads(result.stdout)["epochs"]
        self.digests = [epoch["digest"] for epoch in epochs]
        self.memory_hits = [epoch["cache"]["memory_hits"] for epoch in epochs]
        self.disk_hits = [epoch["cache"]["disk_hits"] for epoch in epochs]
        self.misses = [epoch["cache"]["misses"] for epoch in epochs]
        self.warnings = result.stderr.splitlines()


class Server:
    def __init__(self, feedline, pictures, runtime):
        self.feedline = feedline
        self.pictures = pictures
        self.port = feedline.port
        self.runtime = runtime
        self.socket = runtime / f"cache_server_p{self.port}"
        self.spill = feedline.folder / "spill dir"
        self.spill.mkdir()
        self.processes = []
        feedline.env.pop("GLOG_v", None)
        feedline.env["FEEDLINE_RUNTIME_DIR"] = str(runtime)

    def attempt(self, *arguments, env=None):
        return self.feedline.call("cache_admin", *arguments, env=env)

    def admin(self, *arguments, env=None):
        result = self.attempt(*arguments, env=env)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def ask(self, *arguments):
        return json.loads(self.admin(*arguments, "--json"))

    def start(self, *options):
        return self.ask("--start", *options)["pid"]

    def execute(self, command, env=None):
        env = {**self.feedline.env, **(env or {})}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=TIMEOUT)

    def info(self):
        return self.ask("--server_info")

    def new_session(self):
        return self.ask("-g")["session_id"]

    def caches(self):
        return [cache for session in self.ask("--list_sessions")["sessions"] for cache in session["caches"]]

    def cache(self):
        (only,) = self.caches()
        return only

    def kill(self):
        pid = self.info()["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: has_ended(pid))

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.socket))
        return connection

    def log(self):
        return "".join(path.read_text() for path in sorted(self.runtime.glob("log/*")))

    def leftovers(self):
        """Everything but logs that is in the runtime and spill directories."""
        return [path for path in self.runtime.iterdir() if path.name != "log"] + list(self.spill.rglob("*"))

    def job(self, before=(), **cache):
        return picture_job(self.pictures, cache, before)

    def run(self, job, *arguments, epochs=1, env=None):
        return Outcome(self.feedline.attempt(job, "--epochs", epochs, *arguments, env=env))

    def launch(self, job, *arguments, epochs=1, env=None):
        """Start a run, for finish()."""
        file = self.feedline.job_file(job)
        process = self.feedline.start(
            "feedline", "run", file, "--json", "--digest", "--epochs", epochs, *arguments, env=env
        )
        self.processes.append(process)
        return process

    def launch_interrupted(self, job, point, signal_number, *arguments, epochs=1, after=20):
        """Start a run, and return once it has been stopped or killed at a point of preload/interrupt.c."""
        env = interruption(point, after, signal_number)
        process = self.launch(job, *arguments, epochs=epochs, env=env)
        event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert event.si_status == signal_number, process.communicate()
        return process

    def pause_in_mid_epoch(self, job, epochs=1, after=20):
        return self.launch_interrupted(job, "claim", signal.SIGSTOP, epochs=epochs, after=after)

    def finish(self, process):
        resume_if_stopped(process)
        stdout, stderr = process.communicate(timeout=TIMEOUT)
        return Outcome(subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr))

    def close(self):
        for process in self.processes:
            with process:
                process.kill()
        self.attempt("--stop")
        log = self.log()
        shutil.rmtree(self.runtime)
        # A detached server's stderr is its log.
        assert "Sanitizer" not in log and "runtime error" not in log, log


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    return write_pictures(tmp_path_factory.mktemp("pictures"), ROWS)


@pytest.fixture(scope="session")
def uncached(tmp_path_factory, pictures):
    """The digests of the first three epochs of Server.job() without its cache."""
    return Feedline(tmp_path_factory.mktemp("uncached"), 0).digests(picture_job(pictures), "--epochs", 3)


@pytest.fixture
def server(feedline, pictures):
    """Not yet started. A socket's path must be short, so its directory is not the test's."""
    handle = Server(feedline, pictures, Path(tempfile.mkdtemp(prefix="feedline-test-", dir="/tmp")))
    yield handle
    handle.close()
