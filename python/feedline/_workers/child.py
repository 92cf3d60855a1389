"""Making a forked copy of the trainer harmless to it."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import signal
import stat
import sys
import warnings
from typing import Any

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_REUSED_BLOCK = 32 << 20

_HIDDEN_DEVICES = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}


_forked_engine: Any = None  # It stays set in the copy.


def _running_mindspore() -> Any:
    """Its calls for a fork, or None. They would start it, which fixes its device and takes over Ctrl-C."""
    native: Any = sys.modules.get("mindspore._c_expression")
    devices = native and native.DeviceContextManager.get_instance()
    is_running = devices and any(map(devices.get_device_context, ("CPU", "GPU", "Ascend")))
    return native.fork_utils if is_running else None


def fork() -> int:
    """Unless MindSpore is told, a worker would wait for ever for the threads that run its operators."""
    global _forked_engine
    _forked_engine = engine = _running_mindspore()
    if engine:
        engine.prepare_before_fork()
    process = -1
    try:
        with warnings.catch_warnings(action="ignore"):  # Python and JAX warn of any fork beside threads.
            process = os.fork()
    finally:
        if engine and process != 0:
            engine.parent_at_fork()
    return process


def leave_signals_to_trainer() -> None:
    """Ctrl-C and a scheduler's warning reach the whole process group, and are the trainer's to act on."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGALRM, signal.SIGCHLD}:
        if callable(signal.getsignal(number)):
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The library's threads block them all, and one may fork.


def hide_devices() -> None:
    os.environ.update(_HIDDEN_DEVICES)


def file_positions() -> dict[int, int]:
    """Of the files that are open for reading, by descriptor."""
    positions = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # It was the listing's own.
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            if stat.S_ISREG(os.fstat(descriptor).st_mode) and flags & os.O_ACCMODE == os.O_RDONLY:
                positions[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return positions


def unshare_files(at_fork: dict[int, int]) -> None:
    """A fork shares each open file's position, so two processes would read each other's rows."""
    for descriptor, position in file_positions().items():
        with contextlib.suppress(OSError):  # It cannot be opened again.
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            own = os.open(f"/proc/self/fd/{descriptor}", flags & ~os.O_NOFOLLOW)
            os.lseek(own, at_fork.get(descriptor, position), os.SEEK_SET)
            os.dup2(own, descriptor, inheritable=os.get_inheritable(descriptor))
            os.close(own)


def prepare_worker(template: int) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != template:
        os._exit(1)
    leave_signals_to_trainer()
    unshare_files({})
    # Each row needs much the same memory as the last, so giving it back would only cost page faults.
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BLOCK)
    libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED_BLOCK)
    if _forked_engine:
        _forked_engine.child_at_fork()
    # The workers are the parallelism, and an inherited pool of threads is gone.
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(0)


def set_worker_info(number: int, count: int, seed: int, dataset: Any) -> None:
    """What torch.utils.data.get_worker_info() gives."""
    worker: Any = sys.modules.get("torch.utils.data._utils.worker")
    if worker:
        worker._worker_info = worker.WorkerInfo(id=number, num_workers=count, seed=seed, dataset=dataset)
        # In a worker, default_collate would otherwise stack each batch in a file of /dev/shm.
        torch, collate = sys.modules["torch"], sys.modules["torch.utils.data._utils.collate"]
        if collate.default_collate_fn_map[torch.Tensor] is collate.collate_tensor_fn:
            collate.default_collate_fn_map[torch.Tensor] = lambda batch, **_: torch.stack(batch)
