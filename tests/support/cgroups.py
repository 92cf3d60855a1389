"""Memory limits for a server: one that the kernel enforces, and one that is only files."""

import contextlib
import os
from pathlib import Path

import pytest

from support.cache import MIB, wait_until
from support.programs import BIN, in_own_mounts


def own_cgroups():
    """This process's directory in each hierarchy that may limit memory, with the name of the limit."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if "memory" in controllers.split(","):
            yield Path(f"/sys/fs/cgroup/memory{path}"), "memory.limit_in_bytes"
        elif not controllers:
            yield Path(f"/sys/fs/cgroup{path}"), "memory.max"


def held_bytes(group):
    """What the kernel cannot take back without swap. The versions have different names for the first."""
    figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    return sum(int(figures.get(name, 0)) for name in ("rss", "anon", "shmem"))


def is_removed(group):
    with contextlib.suppress(OSError):
        group.rmdir()
    return not group.exists()


@contextlib.contextmanager
def real_cgroup(limit):
    """A new cgroup below this process's own: the start of a command line in it, and what it has unused."""
    for parent, limit_name in own_cgroups():
        group = parent / f"feedline-test-{os.getpid()}"
        try:
            group.mkdir()
        except OSError:
            continue
        try:
            if (group / limit_name).exists():
                (group / limit_name).write_text(str(limit))
                yield (
                    ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")],
                    lambda group=group: limit - held_bytes(group),
                )
                return
        finally:
            wait_until(lambda group=group: is_removed(group))
    pytest.skip("this machine does not let a test make a memory cgroup")


class FakedCgroup:
    """Of 320 MiB, so its margin is 32. It shows as free whatever the test says, however much is stored."""

    LIMIT = 320 * MIB

    def __init__(self, server):
        self.server, self.usage = server, server.feedline.folder / "usage"
        self.leave_free(self.LIMIT)

    def leave_free(self, size):
        (fresh := self.usage.with_suffix(".new")).write_text(str(self.LIMIT - size))
        fresh.rename(self.usage)

    def start_server(self, *options):
        """Gives its process ID."""
        fake = """
            cd /sys/fs/cgroup && mkdir memory
            echo $0 | tee memory.max > memory/memory.limit_in_bytes
            ln -s "$1" memory.current && ln -s "$1" memory/memory.usage_in_bytes
            shift && exec "$@"
        """
        command = ["sh", "-c", fake, self.LIMIT, self.usage, BIN / "cache_admin", "--start", *options]
        result = self.server.execute(in_own_mounts({"/sys/fs/cgroup": "1m"}, *command))
        assert result.returncode == 0, result.stderr
        return self.server.info()["pid"]
