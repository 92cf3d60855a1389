"""A DataLoader's worker processes: their memory, failures and lifetime."""

import copy
import gc
import multiprocessing
import os
import pickle
import resource
import signal
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import pytest
import torch
from feedline.torch import DataLoader
from support.processes import assert_gone
from support.torch_rows import Rows, assert_equal, draw, large, seeded, train
from torch.utils import data

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_can_be_kept_and_written_to_and_cost_no_descriptor(workers):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    kept = []
    for images, labels in DataLoader(Rows(lambda index: (large(index), index), 120), 2, num_workers=workers):
        kept += [(images.add_(1), labels)] * (labels[0] % 3 > 0)
    assert all(torch.equal(images[1], large(labels[1]) + 1) for images, labels in kept) and len(kept) == 40
    assert len(os.listdir("/proc/self/fd")) <= before
    assert "/dev/shm/torch" not in Path("/proc/self/maps").read_text()


def test_a_read_only_array_arrives_writable():
    rows = Rows(lambda index: np.frombuffer(b"x" * 10 ** (5 * index), np.uint8), 2)
    (got,), (want,) = (
        kind(rows, 2, num_workers=1, collate_fn=list) for kind in (DataLoader, data.DataLoader)
    )
    assert_equal(got, want)
    assert all(row.flags.writeable for row in got)


def test_default_collate_inside_a_collate_fn_uses_no_dev_shm():
    assert not any(
        DataLoader(
            Rows(large), 4, num_workers=1, collate_fn=lambda rows: data.default_collate(rows).is_shared()
        )
    )


def test_memory_is_used_again_but_not_under_a_forked_child():
    batches = iter(DataLoader(Rows(large, 200), 2, num_workers=1))
    batch, (reading, writing) = next(batches), os.pipe()
    if (child := os.fork()) == 0:
        os.read(reading, 1)
        os._exit(int(batch.numpy()[0, 0, 0, 5]))
    del batch
    assert len({each.data_ptr() for each in batches}) < 10
    os.write(writing, b"x")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5


def test_an_exception_keeps_its_type_and_traceback_and_the_pass_goes_on():
    def make(index):
        return {}["key"] if index == 3 else index

    batches = iter(DataLoader(Rows(make, 6), 2, num_workers=2))
    next(batches)
    with pytest.raises(KeyError) as caught:
        next(batches)
    assert caught.value.__notes__ == ["in row 3 of Rows"]
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "make"
    assert [batch.tolist() for batch in batches] == [[4, 5]]
    with pytest.raises(ZeroDivisionError):
        next(iter(DataLoader(Rows(), num_workers=1, worker_init_fn=lambda number: 1 / number)))


@pytest.mark.parametrize("iterable", [False, True])
def test_a_crash_costs_nothing_and_a_second_names_the_row(tmp_path, iterable):
    def make(index):
        if index == 13 and len(list(tmp_path.glob("crash*"))) < crashes:
            (tmp_path / f"crash {os.getpid()}").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(index)

    class Iterated(data.IterableDataset):
        def __iter__(self):
            return map(make, range(data.get_worker_info().id, 22, 2))

    def run():
        return train(DataLoader(Iterated() if iterable else Rows(make), 4, num_workers=2, generator=seeded()))

    crashes = 0
    want = run()
    crashes = 1
    assert run() == want and len(list(tmp_path.glob("crash*"))) == 1
    crashes = 9
    with pytest.raises(
        RuntimeError, match=f"died twice on {'its batch 1' if iterable else 'row 13'} .*signal 9"
    ):
        run()
    assert len(list(tmp_path.glob("crash*"))) == 3


def test_a_timeout_is_heeded_and_an_abandoned_pass_ends_its_workers():
    loader = DataLoader(Rows(lambda index: time.sleep(1000 * index) or os.getpid()), num_workers=1, timeout=5)
    batches = iter(loader)
    worker = int(next(batches))
    with pytest.raises(RuntimeError, match="timed out after 5 seconds"):
        next(batches)
    assert_gone([worker])
    batches = iter(loader)
    worker = int(next(batches))
    del batches
    assert_gone([worker])


def test_persistent_workers_serve_a_pass_after_an_abandoned_one():
    loader = DataLoader(Rows(lambda index: (index, os.getpid())), 4, num_workers=2, persistent_workers=True)
    worker = int(next(iter(loader))[1][0])
    indices, processes = map(torch.cat, zip(*loader, strict=True))
    assert indices.tolist() == list(range(22)) and processes[0] == worker
    del loader
    gc.collect()
    assert_gone([worker])


def test_persistent_workers_are_replaced_after_ctrl_c(tmp_path):
    def make(index):
        if index == 5 and not (tmp_path / "stuck").exists():
            (tmp_path / "stuck").touch()
            time.sleep(1000)
        return index

    def interrupt():
        while not (tmp_path / "stuck").exists():
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    loader = DataLoader(Rows(make), 2, num_workers=2, persistent_workers=True, timeout=30)
    with pytest.raises(KeyboardInterrupt):
        batches = iter(loader)
        next(batches), next(batches)
        threading.Timer(0.2, interrupt).start()
        next(batches)
    assert train(loader) == list(range(22))


def test_a_loader_can_be_copied_and_its_workers_spawned():
    rows = data.TensorDataset(torch.arange(10))
    loader = DataLoader(rows, 4, num_workers=1, multiprocessing_context="spawn")
    want = list(data.DataLoader(rows, 4))
    assert_equal(list(loader), want)
    loader = DataLoader(rows, 4, num_workers=1, persistent_workers=True)
    next(iter(loader))
    assert_equal([list(copy.deepcopy(loader)), list(pickle.loads(pickle.dumps(loader)))], [want, want])
    assert [(epoch["samples"], epoch["batches"]) for epoch in loader.stats()["epochs"]] == [(4, 1)]


def test_a_program_that_asks_for_spawn_everywhere_gets_it():
    earlier = multiprocessing.get_start_method(True)
    multiprocessing.set_start_method("spawn", force=True)
    try:
        with pytest.raises(RuntimeError, match="cannot start a worker.*pickle"):
            list(DataLoader(Rows(lambda index: index), num_workers=1))
    finally:
        multiprocessing.set_start_method(earlier, force=True)


def test_running_out_of_descriptors_is_named():
    batches = iter(DataLoader(Rows(large), num_workers=1))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with pytest.raises(OSError, match="ulimit -n"):
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            next(batches)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
