import ctypes
import gc
import os
import signal

import feedline as ds
import pytest
from feedline import vision
from support.cache import wait_until
from support.datasets import finish, numbers, photo_folder, start_python

# Far less than any of the sleeps below, so a process that waits for one is caught.
PATIENCE = 60

STUCK = {
    "map": "ds.NumpySlicesDataset(np.arange(99)).map(stuck)",
    "generator": "ds.GeneratorDataset(lambda: map(stuck, range(99)), 'x')",
    "per_batch_map": "ds.NumpySlicesDataset(np.arange(99)).batch(2, per_batch_map=stuck)",
}


@pytest.mark.parametrize("dataset", STUCK.values(), ids=STUCK)
def test_ctrl_c_ends_a_wait_and_the_process_even_if_a_function_never_returns(dataset):
    process = start_python(f"""
        import os, time
        def stuck(*values):
            os.write(1, b"stuck\\n")
            time.sleep(3600)
        next(iter({dataset}))
    """)
    assert process.stdout.readline() == "stuck\n"
    process.send_signal(signal.SIGINT)
    result = finish(process, PATIENCE)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")


def test_a_daemon_thread_that_outlives_its_iterator_at_exit_is_quiet():
    script = """
        import atexit, threading
        running = threading.Event()
        def loop():
            for _ in ds.NumpySlicesDataset(np.arange(9)).repeat():
                running.set()
        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        running.wait()
        atexit._run_exitfuncs()
        thread.join()
    """
    result = finish(start_python(script), PATIENCE)
    assert (result.returncode, result.stderr) == (0, "")


def test_exit_is_quiet_with_iterators_in_every_state():
    result = finish(
        start_python("""
        import itertools, threading
        rows = ds.NumpySlicesDataset(np.arange(9999))
        sampled = ds.NumpySlicesDataset(np.arange(9), sampler={1: 0, 2: 0}.keys()).repeat()
        counted = ds.GeneratorDataset(lambda: itertools.count(), "x")
        joined = counted + rows.rename("column_0", "x")
        kept = [iter(data) for data in (rows, rows.map(np.sqrt).repeat(), sampled, counted, joined)]
        batches = [next(each) for each in kept]
        unused = rows.map(abs).create_dict_iterator(output_numpy=True)
        threading.Thread(target=lambda: [0 for _ in rows.map(abs).repeat() if False], daemon=True).start()
    """),
        PATIENCE,
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_a_forked_child_can_iterate_and_an_inherited_pass_fails():
    result = finish(
        start_python("""
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        data = ds.NumpySlicesDataset(np.arange(5000), shuffle=False).map(np.negative).batch(10)
        rows = iter(data)
        next(rows)
        for _ in range(5):
            if os.fork() == 0:
                try:
                    next(rows)
                except RuntimeError as error:
                    print("fork" in str(error), sum(len(x) for x, in data))
                sys.exit()
            assert os.wait()[1] == 0
        print(sum(len(x) for x, in rows))
    """),
        PATIENCE,
    )
    assert (result.stdout, result.stderr) == ("True 5000\n" * 5 + "4990\n", "")


def worker_threads():
    names = []
    for task in os.listdir("/proc/self/task"):
        try:
            with open(f"/proc/self/task/{task}/comm") as file:
                names.append(file.read())
        except (FileNotFoundError, ProcessLookupError):
            continue
    return sum(name.startswith("feedline") for name in names)


def test_an_abandoned_dataset_stops_its_workers_even_in_a_cycle():
    class Module:
        def __init__(self):
            self.data = numbers(10_000).map(self.transform)

        def transform(self, x):
            return x

    for _ in range(10):
        next(iter(Module().data))
        next(iter(numbers(10_000)))
    wait_until(lambda: gc.collect() >= 0 and worker_threads() == 0)


def test_the_workers_of_a_native_pipeline_never_enter_python(tmp_path):
    """A thread must have a state to take the GIL, and a worker keeps its state once it has one."""

    def states_added_by(data):
        before = thread_states()
        rows = iter(data)
        next(rows)
        return thread_states() - before

    photos = ds.ImageFolderDataset(photo_folder(tmp_path / "a")).map(vision.Decode()).batch(4)
    assert not states_added_by(photos)
    assert not states_added_by(numbers(99, shuffle=None, sampler=dict.fromkeys(range(99)).keys()).batch(9))
    assert states_added_by(photos.map(abs))


def thread_states():
    api = ctypes.PyDLL(None)
    for name in ("PyInterpreterState_Main", "PyInterpreterState_ThreadHead", "PyThreadState_Next"):
        getattr(api, name).restype = ctypes.c_void_p
    numbers, state = set(), api.PyInterpreterState_ThreadHead(ctypes.c_void_p(api.PyInterpreterState_Main()))
    while state:
        numbers.add(api.PyThreadState_GetID(ctypes.c_void_p(state)))
        state = api.PyThreadState_Next(ctypes.c_void_p(state))
    return numbers


def test_importing_it_imports_no_engine_and_starts_no_thread():
    result = finish(
        start_python("""
        import os, sys
        print(sorted({"torch", "jax", "mindspore", "PIL", "subprocess"} & set(sys.modules)))
        names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
        print(any(name.startswith("feedline") for name in names))
    """)
    )
    assert result.stdout == "[]\nFalse\n"


def test_a_crash_in_a_function_reaches_the_programs_own_handler():
    result = finish(
        start_python("""
        import ctypes, faulthandler, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.enable()
        def culprit(x):
            ctypes.string_at(0)
        next(iter(ds.NumpySlicesDataset(np.arange(9)).map(culprit)))
    """),
        PATIENCE,
    )
    assert result.returncode == -signal.SIGSEGV and "in culprit" in result.stderr
