"""A cache three times the limit of a faked cgroup, whose usage is what the server and the job really hold."""

import contextlib
import os
import threading
from pathlib import Path

import pytest
from support.cache import MIB, ROWS, is_sanitized, own_memory, picture_job
from support.programs import BIN, in_own_mounts

LIMIT, SIDE = 64 * MIB, 840
ENLARGE = [{"resize": {"size": [SIDE, SIDE], "interpolation": "nearest"}}]


def shared_memory(pid):
    total = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += link.stat().st_blocks * 512 if "memfd:" in os.readlink(link) else 0
    return total


class UsageFile:
    """A pipe that tells each reader how much the members hold at that moment."""

    def __init__(self, path):
        self.path, self.server, self.members, self.peak, self.is_over = path, None, [], 0, False
        os.mkfifo(path)
        self.thread = threading.Thread(target=self.answer)
        self.thread.start()

    def measure(self):
        usage = shared_memory(self.server) if self.server else 0
        for pid in self.members:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                usage += own_memory(pid)
        self.peak = max(self.peak, usage)
        return usage

    def answer(self):
        while not self.is_over:
            with self.path.open("w") as reader:
                # The next reader gets a pipe of its own, and so a new figure.
                os.mkfifo(fresh := self.path.with_suffix(".new"))
                fresh.rename(self.path)
                reader.write(str(self.measure()))

    def close(self):
        self.is_over = True
        with open(self.path, "rb+", buffering=0):
            self.thread.join()


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's own memory would fill the cgroup")
@pytest.mark.parametrize("spilling", [False, True])
def test_the_trainer_keeps_room_to_live(server, tmp_path, spilling):
    assert ROWS * SIDE * SIDE * 3 >= 3 * LIMIT
    fake = """
        cd /sys/fs/cgroup && mkdir memory
        echo $0 | tee memory.max > memory/memory.limit_in_bytes
        ln -s "$1" memory.current && ln -s "$1" memory/memory.usage_in_bytes
        exec "$2" --start --spilldir "$3"
    """
    command = ["sh", "-c", fake, LIMIT, tmp_path / "usage", BIN / "cache_admin", server.spill]
    with contextlib.closing(UsageFile(tmp_path / "usage")) as usage:
        try:
            assert server.execute(in_own_mounts({"/sys/fs/cgroup": "1m"}, *command)).returncode == 0
            usage.server = server.info()["pid"]
            trainer = server.launch(server.job(ENLARGE, spilling=spilling), "--workers", 2, epochs=2)
            usage.members = [usage.server, trainer.pid]
            run, kept = server.finish(trainer), server.cache()["memory_rows"]
            usage.measure()
        finally:
            usage.server = None
            server.attempt("--stop")
    assert run.digests == server.feedline.digests(picture_job(server.pictures, None, ENLARGE), "--epochs", 2)
    assert kept > 0 and usage.peak < LIMIT * 3 // 4
    assert run.misses == [ROWS, 0 if spilling else ROWS - kept]
    assert ["cgroup has 64.0 MiB" in warning for warning in run.warnings] == ([] if spilling else [True])
