"""One build of the extension under other releases of Python than the one that built it."""

import shutil
import subprocess
import textwrap

import pytest
from support.installing import output_of
from support.programs import BIN, ROOT
from support.versions import versions  # noqa: F401

RELEASES = ["3.11", "3.12", "3.14"]
PATIENCE = 30


@pytest.fixture
def python(versions):  # noqa: F811
    def run(release, *parts):
        """What the program prints. It must end well, and say nothing else."""
        command = [versions / f"python{release}/bin/python", "-c", "\n".join(map(textwrap.dedent, parts))]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


@pytest.mark.parametrize("headers", RELEASES[1:])
def test_newer_headers_give_an_extension_that_keeps_count_in_3_11(python, versions, tmp_path, headers):  # noqa: F811
    """`python -c` finds the package in the current folder first."""
    package, libraries = tmp_path / "feedline", BIN.parent / "lib"
    shutil.copytree(ROOT / "python/feedline", package)
    folders = ROOT, ROOT / "include", versions / f"python{headers}/include/python{headers}"
    output_of(
        *("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", *(f"-I{folder}" for folder in folders)),
        *ROOT.glob("python/extension/*.c"),
        *(
            f"-L{libraries}",
            "-Xlinker",
            f"-rpath={libraries}",
            "-lfeedline",
            "-o",
            package / "_native.abi3.so",
        ),
    )
    program = """
        import gc, sys, numpy as np, feedline as ds
        def references_after(passes):
            for _ in range(passes):
                assert [x for x, in ds.NumpySlicesDataset([1, 2], shuffle=False).map(np.negative)] == [-1, -2]
            gc.collect()
            sys._clear_type_cache()
            return np.array([sys.getrefcount(each) for each in (None, True, False, NotImplemented, ())])
        before = references_after(10)
        print(ds._native.__file__, abs(references_after(200) - before).max() < 100)
    """
    assert python("3.11", program) == f"{package}/_native.abi3.so True\n"


DATASETS = """
    import time, numpy as np, feedline as ds
    rows = ds.NumpySlicesDataset(np.arange(99), shuffle=False)
    mapped = rows.map(np.negative)
"""
# One process each, since a running function keeps the program's other variables from being freed.
LEFT_UNFINISHED = {
    "map": "mapped",
    "generator": "ds.GeneratorDataset(range(99).__iter__, 'x', shuffle=False)",
    "nested": "mapped.batch(1, per_batch_map=lambda x, info: (x,))",
    "stuck": "rows.map(lambda x: x if x < 50 else time.sleep(3600))",
}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("imported", ["before exit", "in the handler"])
@pytest.mark.parametrize("dataset", LEFT_UNFINISHED.values(), ids=LEFT_UNFINISHED)
def test_datasets_run_in_a_late_exit_handler_and_python_ends(python, release, imported, dataset):
    """Handlers run last to first, so this one follows feedline's own."""
    early, late = (DATASETS, "") if imported == "before exit" else ("", textwrap.dedent(DATASETS))
    handler = (
        f"{late}\nunfinished = iter({dataset})\nprint(sum(x for x, in mapped), next(unfinished)[0].item())"
    )
    output = python(release, f"import atexit; atexit.register(exec, {handler!r}, globals())", early)
    assert output == f"{-sum(range(99))} 0\n"


@pytest.mark.parametrize("release", RELEASES)
def test_a_pass_is_refused_once_python_runs_no_more_threads(python, release):
    program = """
        import atexit, os
        class Last:
            def __init__(self):
                self.rows = iter(mapped)
                next(self.rows)
            def __del__(self, write=os.write):
                try:
                    list(self.rows)
                except (RuntimeError, ImportError) as error:  # Wording it may need an import.
                    write(1, str(error).encode())
        atexit.register(lambda: globals().update(last=Last()))
    """
    assert "shutting down" in python(release, program, DATASETS)


@pytest.mark.parametrize("release", RELEASES)
def test_worker_processes_give_rows_and_exceptions(python, release):
    program = """
        import traceback, warnings
        warnings.simplefilter("error")
        def divide(x):
            return 1 // (50 - int(x))
        try:
            for x, in rows.map(divide, python_multiprocessing=True, num_parallel_workers=2):
                last = x
        except ZeroDivisionError as error:
            print(last, traceback.extract_tb(error.__traceback__)[-1].name)
    """
    assert python(release, DATASETS, program) == "1 divide\n"
