"""MindSpore's handle on a session of the cache server."""

from __future__ import annotations

import os
from typing import NamedTuple

from . import _checks, _job, _versions

_HOST = "127.0.0.1"


class CacheStat(NamedTuple):
    num_mem_cached: int
    """Rows in memory."""
    num_disk_cached: int
    """Rows that are only on disk."""
    avg_cache_sz: int
    """Bytes in a row, on average."""


class DatasetCache:
    """A cache in a session from `cache_admin -g`, for a source's or a map's `cache=`.

    `size` is its memory limit in MiB, and 0 leaves that to the server. With `spilling`, the rows that do not
    fit go to the server's spill directory. `num_connections` and `prefetch_size` have no effect.
    """

    def __init__(
        self,
        session_id: int,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
    ) -> None:
        self.session_id = _checks.whole("session_id", session_id, 1, _checks.UINT32_MAX)
        self.size = _checks.whole("size", size, 0)
        self.spilling = _checks.flag("spilling", spilling)
        self.hostname = hostname
        self.port = _checks.optional_whole("port", port, 1025, 65535)
        self.num_connections = _checks.optional_whole(
            "num_connections", num_connections, 1, _checks.INT32_MAX
        )
        self.prefetch_size = _checks.optional_whole("prefetch_size", prefetch_size, 1, _checks.INT32_MAX)
        if hostname is not None and _checks.of_type("hostname", hostname, str) != _HOST:
            raise RuntimeError(
                f"the cache server is on this machine, so hostname must be {_HOST}, got {hostname!r}"
            )
        self._id = 0

    def _stage(self) -> _job.Node:
        return _job.node(
            "cache",
            session_id=self.session_id,
            port=self.port,
            size=self.size or None,
            spilling=self.spilling or None,
        )

    def _note_use(self, cache_id: int) -> None:
        self._id = cache_id

    def get_stat(self) -> CacheStat:
        """What the server holds for the pipeline that last ran with this cache."""
        import subprocess

        if not self._id:
            raise RuntimeError("the cache has not been used yet; iterate over its dataset first")
        admin = os.path.join(os.path.dirname(__file__), "bin", "cache_admin")
        port = ["--port", str(self.port)] if self.port else []
        listing = subprocess.run([admin, "--list_sessions", *port], capture_output=True, text=True)
        if listing.returncode != 0:
            raise RuntimeError(listing.stderr.strip())
        for fields in map(str.split, listing.stdout.replace("n/a", "0").splitlines()):
            if fields[:2] == [str(self.session_id), str(self._id)]:
                return CacheStat(*map(int, fields[2:5]))
        raise RuntimeError(f"the server no longer has this cache in session {self.session_id}")


def cached(job: _job.Job, cache: DatasetCache | None) -> _job.Job:
    if cache is None:
        return job
    stage = _checks.of_type("cache", cache, DatasetCache)._stage()
    return _versions.for_cache(job).then(stage)._replace(caches=(*job.caches, cache._note_use))
