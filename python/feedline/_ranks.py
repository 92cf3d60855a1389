"""What an engine already knows of the ranks. No engine is imported or initialised to find it."""

from __future__ import annotations

import contextlib
import sys

_STORE_MILLISECONDS = 60_000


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
    # Ray Train, with a trainer that starts neither. Its public call may warn outside a worker.
    if train := sys.modules.get("ray.train.v2._internal.execution.train_fn_utils"):
        with contextlib.suppress(RuntimeError):
            context = train.get_train_fn_utils().get_context()
            return context.get_world_rank(), context.get_world_size()
    return None


def _first_value(key: str, value: str) -> str:
    """What the first rank to come has left in the process group's store. It waits for no other rank."""
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return str(torch.distributed_c10d._get_default_store().compare_set(key, "", value).decode())
    client = getattr(getattr(sys.modules.get("jax._src.distributed"), "global_state", None), "client", None)
    if client:
        with contextlib.suppress(RuntimeError):  # The key is taken.
            client.key_value_set(key, value)
        return str(client.blocking_key_value_get(key, _STORE_MILLISECONDS))
    return value


def compare_seeds(key: int, value: int) -> None:
    """The library has compared the ranks on this machine. A store reaches the others."""
    if key and _first_value(f"feedline/seeds/{key}", str(value)) != str(value):
        raise RuntimeError(
            "this rank has another seed than the first, so their shards would overlap and miss rows; "
            "give all ranks the same seed, and do not add the rank to it"
        )
