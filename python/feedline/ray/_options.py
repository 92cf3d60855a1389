"""What tasks and actors take from the options of ray.remote()."""

from __future__ import annotations

from typing import Any


def threads_for(options: dict[str, Any]) -> int:
    return max(int(options.get("num_cpus", 1)), 1)
