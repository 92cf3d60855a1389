"""Small datasets for the Python package's tests."""

import subprocess
import sys
import textwrap

import numpy as np
from PIL import Image

from support.images import noise
from support.programs import TIMEOUT


def photo_folder(folder, count=12, size=(24, 32)):
    """Row N, in the listing's order, is noise(*size, 3, seed=N) in class N * 3 // count."""
    for number in range(count):
        path = folder / f"class{number * 3 // count}" / f"{number:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(*size, 3, seed=number)).save(path)
    return folder


def numbers(count, **options):
    import feedline

    return feedline.NumpySlicesDataset(np.arange(count), "x", **{"shuffle": False, **options})


def firsts(items):
    """The first column of each item, as lists."""
    return [item[0].tolist() for item in items]


def start_python(program, first=""):
    command = [
        sys.executable,
        "-c",
        f"{first}\nimport numpy as np, feedline as ds\n".lstrip() + textwrap.dedent(program),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process, timeout=TIMEOUT):
    with process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
