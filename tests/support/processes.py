"""Looking at a program's processes from outside."""

import time
from pathlib import Path


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_gone(processes):
    assert processes
    deadline = time.monotonic() + 30
    while any(map(is_running, processes)):
        assert time.monotonic() < deadline, f"still running: {list(filter(is_running, processes))}"
        time.sleep(0.02)
