"""The rank that an engine has already been given. No engine is imported or initialised to find it."""

from __future__ import annotations

import sys


def engine_rank() -> tuple[int, int] | None:
    """This process's rank and the count of ranks; None leaves them to the launcher's variables."""
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return torch.get_rank(), torch.get_world_size()
    # jax.process_index() would start the backends, after which the program could not configure them.
    state = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    if state and state.client:
        return state.process_id, state.num_processes
    # A TPU pod's backend knows its processes without jax.distributed.
    bridge = sys.modules.get("jax._src.xla_bridge")
    if bridge and bridge.backends_are_initialized() and bridge.process_count() > 1:
        return bridge.process_index(), bridge.process_count()
    return None
