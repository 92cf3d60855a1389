"""Users' code in worker processes: what runs there, and what happens when it fails."""

import gc
import multiprocessing
import os
import signal
import threading
import time
import traceback
import weakref
from pathlib import Path

import feedline as ds
import numpy as np
import pytest
from support.datasets import finish, firsts, numbers, start_python
from support.processes import assert_gone


class Rows:
    def __init__(self, make, count=40):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def rows(make, count=40, workers=2, columns="x", **options):
    options = {"shuffle": False, **options}
    return ds.GeneratorDataset(Rows(make, count), columns, num_parallel_workers=workers, **options)


def meeting(count):
    """Gives the process's id, but only once that many calls are in progress together."""
    barrier = multiprocessing.get_context("fork").Barrier(count)

    def meet(*_):
        time.sleep(0.001)  # A thread claims several quick rows at once, and could not meet itself.
        barrier.wait(30)
        return os.getpid()

    return meet


def per_batch(function):
    return lambda column, info: ([function() for _ in column],)


STEPS = {
    "source": lambda function, workers: rows(function, 30, workers),
    "map": lambda function, workers: numbers(30).map(
        function, num_parallel_workers=workers, python_multiprocessing=True
    ),
    "per_batch_map": lambda function, workers: numbers(30).batch(
        1, num_parallel_workers=workers, per_batch_map=per_batch(function), python_multiprocessing=True
    ),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_step_gets_as_many_processes_as_it_asks_for(step):
    ds.config.set_num_parallel_workers(1)
    processes = set(np.ravel(firsts(STEPS[step](meeting(5), 5))))
    assert len(processes) == 5 and os.getpid() not in processes
    assert_gone(processes)


def test_a_plain_function_gets_as_many_threads_as_it_asks_for():
    ds.config.set_num_parallel_workers(1)
    assert set(firsts(numbers(30).map(meeting(5), num_parallel_workers=5))) == {os.getpid()}
    ds.config.set_num_parallel_workers(8)
    inside, counts = set(), []

    def count(x):
        inside.add(threading.get_ident())
        time.sleep(0.002)
        counts.append(len(inside))
        inside.remove(threading.get_ident())
        return x

    firsts(numbers(40).map(count, num_parallel_workers=3))
    assert max(counts) <= 3


def test_one_worker_or_no_multiprocessing_stays_in_this_process():
    for options in {"workers": 1}, {"workers": 3, "python_multiprocessing": False}:
        assert set(firsts(rows(lambda _: os.getpid(), **options))) == {os.getpid()}


def test_a_generator_runs_once_in_one_process():
    def generate():
        yield from ((number, os.getpid()) for number in range(9))

    data = ds.GeneratorDataset(generate, ["x", "process"], num_parallel_workers=3).batch(20)
    for _ in range(2):
        ((x, processes),) = iter(data)
        assert x.tolist() == list(range(9))
        assert len(set(processes)) == 1 and os.getpid() not in processes


def test_every_kind_of_column_goes_there_and_back():
    samples = [np.arange(6, dtype=kind).reshape(2, 3) for kind in ("u1", "i8", "f2", "f8")]
    samples += [np.array(True), np.array(["é", "two"]), np.zeros((0, 4), "f4"), np.arange(3 << 20)]
    data = rows(samples.__getitem__, len(samples)).map(lambda x: x, python_multiprocessing=True)
    for (got,), want in zip(data, samples, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_state_in_the_object_is_each_workers_own():
    class Stateful(Rows):
        def __getitem__(self, index):
            self.current = index
            time.sleep(0.001)
            return self.current

    assert firsts(ds.GeneratorDataset(Stateful(None), "x", num_parallel_workers=4, shuffle=False)) == [
        *range(40)
    ]


def test_a_file_that_is_open_already_has_a_position_in_each_worker(tmp_path):
    (tmp_path / "bytes").write_bytes(bytes(range(40)))
    lock = threading.Lock()  # Like the file, it cannot be pickled.
    with open(tmp_path / "bytes", "rb", buffering=0) as file:

        def read(index):
            with lock:
                file.seek(index)
                time.sleep(0.001)
                return file.read(1)[0]

        assert firsts(rows(read, workers=4)) == list(range(40))
        assert file.tell() == 0


def test_a_dataset_may_hold_a_proxy_whose_object_is_gone():
    source = Rows(int)
    source.owner = weakref.proxy(Rows(int))
    assert firsts(ds.GeneratorDataset(source, "x", num_parallel_workers=2, shuffle=False)) == list(range(40))


def test_a_worker_that_starts_late_finds_a_file_where_its_buffer_ends(tmp_path):
    (tmp_path / "numbers").write_bytes(np.arange(100_000).tobytes())
    with open(tmp_path / "numbers", "rb") as file:
        file.read(8)

        def read(index):
            while index == 20 and not (tmp_path / "moved").exists():
                time.sleep(0.01)
            if index == 20 and not (tmp_path / "crashed").exists():
                (tmp_path / "crashed").touch()
                os._exit(1)
            file.seek(0)
            return np.frombuffer(file.read(400_000), np.int64)[-1]

        results = rows(read).create_tuple_iterator(num_epochs=1, output_numpy=True)
        next(results)
        file.seek(300_000)
        (tmp_path / "moved").touch()
        assert [int(row[0]) for row in results] == [49_999] * 39


def test_a_generator_may_start_processes_of_its_own():
    def generate():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            yield from pool.map(abs, [-1, -2])

    assert firsts(ds.GeneratorDataset(generate, "x", num_parallel_workers=2)) == [1, 2]


def test_learning_the_columns_opens_nothing_in_the_trainer():
    opened = []

    def lazily(index):
        opened.append(index)
        return {"x": index, "y": 1 // (index + 1)}

    assert rows(lazily, columns=None).get_col_names() == ["x", "y"]
    assert numbers(3).map(lambda x: {"z": lazily(x)["x"]}, python_multiprocessing=True).get_col_names() == [
        "z"
    ]
    assert opened == []
    with pytest.raises(ZeroDivisionError):
        rows(lambda index: lazily(-1), columns=None)


def test_what_changes_between_epochs_is_seen():
    source = Rows(None, 4)
    iterator = ds.GeneratorDataset(source, "x", num_parallel_workers=2).create_tuple_iterator(
        output_numpy=True
    )
    for epoch in range(3):
        source.make = lambda _, epoch=epoch: epoch
        assert firsts(iterator) == [epoch] * 4


def test_a_managers_proxy_works_in_every_worker():
    with multiprocessing.get_context("fork").Manager() as manager:
        shared = manager.dict({number: -number for number in range(200)})
        assert firsts(rows(lambda index: shared[index], 200, 4)) == [-number for number in range(200)]


def test_workers_see_no_gpu_and_leave_no_file_or_descriptor(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")

    def look(_):
        return len(os.environ["CUDA_VISIBLE_DEVICES"]) + Path("/proc/self/maps").read_text().count("/dev/shm")

    gc.collect()
    in_shm, before = Path("/proc/self/maps").read_text().count("/dev/shm"), len(os.listdir("/proc/self/fd"))
    data = rows(look, 50)
    kept = [list(data) for _ in range(3)]
    assert {int(row[0]) for row in kept[2]} == {in_shm}
    assert len(os.listdir("/proc/self/fd")) <= before


def crashing(folder, row, times, how=lambda: os.kill(os.getpid(), signal.SIGKILL)):
    def make(index):
        tries = folder / "tries"
        if index == row:
            with tries.open("a") as file:
                file.write("x")
            if len(tries.read_text()) <= times:
                how()
        return index

    return make


def test_a_worker_that_crashes_is_replaced_and_its_row_tried_again(tmp_path):
    assert firsts(rows(crashing(tmp_path, 7, 1))) == list(range(40))
    assert (tmp_path / "tries").read_text() == "xx"


def test_a_generator_goes_on_after_a_crash(tmp_path):
    make = crashing(tmp_path, 7, 1)
    data = ds.GeneratorDataset(lambda: map(make, range(12)), "x", num_parallel_workers=2)
    assert firsts(data) == list(range(12))


@pytest.mark.parametrize(
    ("how", "cause"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9.*memory"), (lambda: os._exit(3), "status 3")],
)
def test_a_row_that_kills_two_workers_is_bad_and_named(tmp_path, how, cause):
    data = rows(crashing(tmp_path, 7, 100, how))
    with pytest.raises(RuntimeError, match=f"Rows, row 7.*died twice.*{cause}"):
        firsts(data)
    assert (tmp_path / "tries").read_text() == "xx"
    ds.config.set_error_samples_mode(ds.ErrorSamplesMode.SKIP)
    with pytest.warns(RuntimeWarning, match="row 7"):
        assert firsts(data) == [number for number in range(40) if number != 7]


def test_a_pass_survives_the_loss_of_all_its_processes():
    data = rows(
        lambda index: (time.sleep(0.002), (index, os.getpid(), os.getppid()))[1], 400, columns=[*"abc"]
    )
    got = []
    for index, worker, template in data:
        got.append(int(index))
        if index == 3:
            os.kill(int(template), signal.SIGKILL)
            assert_gone([int(worker)])
    assert got == list(range(400))


def test_an_exception_keeps_its_type_members_cause_and_traceback():
    class Local(KeyError):
        def __init__(self, code, lock):
            super().__init__(f"code {code}")
            self.code, self.lock = code, lock

    def deep_inside(index):
        try:
            open("no such file")  # noqa: SIM115
        except OSError as error:
            raise Local(index, threading.Lock()) from error

    with pytest.raises(Local, match="Rows, row 0.*code 0") as caught:
        firsts(rows(deep_inside))
    assert caught.value.code == 0
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.name, last.line) == ("deep_inside", "raise Local(index, threading.Lock()) from error")
    entry = caught.tb
    while entry.tb_next:
        entry = entry.tb_next
    # IPython searches for each entry's instruction, and without end if there is none.
    assert entry.tb_lasti >= 0 and last.colno is None
    cause = caught.value.__cause__
    assert (type(cause), cause.errno, cause.filename) == (FileNotFoundError, 2, "no such file")
    assert "deep_inside" in "".join(traceback.format_exception(caught.value))


def fail_with_a_class_from_a_late_import():
    import netrc

    raise netrc.NetrcParseError("bad")


@pytest.mark.parametrize(
    "fail",
    [lambda: np.zeros(2).sum(3), lambda: os.rename("no", "such"), fail_with_a_class_from_a_late_import],
)
def test_an_exception_that_pickles_itself_keeps_its_type_and_text(fail):
    with pytest.raises(Exception) as got:
        firsts(rows(lambda index: fail()))
    with pytest.raises(Exception) as want:
        fail()
    assert isinstance(got.value, want.type) and str(want.value) in str(got.value)


STUCK = """
    import os, time
    print("once", end=" ")  # There is no __main__ guard, and this is still in the buffer at the fork.
    class Stuck:
        def __len__(self): return 9
        def __getitem__(self, index):
            os.write(1, b"%d %d\\n" % (os.getpid(), os.getppid()))
            time.sleep(1000)
    list(ds.GeneratorDataset(Stuck(), "x", num_parallel_workers=2))
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_the_trainer(number):
    trainer = start_python(STUCK)
    words = (trainer.stdout.readline() + trainer.stdout.readline()).split()
    assert words[0] == "once"
    processes = set(map(int, words[1:]))
    for process in [trainer.pid, *(processes if number == signal.SIGINT else ())]:  # As a terminal does.
        os.kill(process, number)
    result = finish(trainer, 60)
    assert (result.returncode, result.stdout) == (-number, "")
    assert result.stderr.count("Traceback") == (number == signal.SIGINT)
    assert len(processes) == 3
    assert_gone(processes)


def test_a_pass_may_be_collected_while_its_thread_takes_a_workers_exception(monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "85")  # So that a use of freed memory crashes.
    program = """
        import gc, os, threading, time
        gc.disable()
        trainer, collected, (reading, writing) = os.getpid(), threading.Event(), os.pipe()
        class Collecting(Exception):
            def __init__(self):
                if os.getpid() == trainer:
                    gc.collect()
                    collected.set()
        class Rows:
            def __len__(self): return 2
            def __getitem__(self, index):
                if index == 1:
                    os.read(reading, 1)
                    raise Collecting
                return index
        data = ds.GeneratorDataset(Rows(), "x", num_parallel_workers=2, shuffle=False)
        cycle = [iter(data)]
        cycle.append(cycle)
        next(cycle[0])
        del cycle, data
        os.write(writing, b"x")
        assert collected.wait(30)
        time.sleep(0.2)
    """
    result = finish(start_python(program))
    assert (result.returncode, result.stderr) == (0, "")


def test_a_pass_that_is_abandoned_while_its_workers_start_leaves_no_zombie():
    program = """
        import ctypes, os, time
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # It inherits orphans, as a container's first process does.
        for _ in range(8):
            next(iter(ds.GeneratorDataset(list(range(999)), "x", num_parallel_workers=8)))
        while True:
            try:
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                break
            time.sleep(0.01)
    """
    assert finish(start_python(program), 60).returncode == 0


def test_an_abandoned_pass_takes_its_processes_along():
    data = rows(lambda _: os.getpid(), 10**6)
    first = int(next(iter(data))[0])
    second = int(next(iter(data))[0])
    assert_gone([first])
    del data
    gc.collect()
    assert_gone([second])


def test_a_save_does_not_overwrite_what_a_worker_reads(tmp_path):
    numbers(4).save("out", file_type="npy")
    before = Path("out/x.npy").read_bytes()
    with pytest.raises(RuntimeError, match="x.npy"):
        rows(lambda index: np.load("out/x.npy")[index] + 1, 4).save("out", file_type="npy", force=True)
    assert Path("out/x.npy").read_bytes() == before


def test_spawned_workers_give_the_same_rows(tmp_path):
    (tmp_path / "drawn.py").write_text(
        "import random, sys\n"
        "class Drawn:\n"
        "    def __len__(self): return 6\n"
        "    def __getitem__(self, index): return random.random(), hasattr(sys, 'is_forked')\n"
    )
    result = finish(
        start_python("""
            import sys
            sys.path.insert(0, ".")
            from drawn import Drawn
            sys.is_forked, results = True, []
            for method in "fork", "spawn":
                ds.config.set_multiprocessing_start_method(method)
                results += ds.GeneratorDataset(Drawn(), ["x", "y"], num_parallel_workers=2).batch(6)
            print((results[0][0] == results[1][0]).all(), results[0][1].all(), results[1][1].any())
        """)
    )
    assert (result.stdout, result.stderr) == ("True True False\n", "")
