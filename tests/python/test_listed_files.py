"""The files that a lowered dataset lists, which are not examined before they are read."""

import random

from support.cache import interruption
from support.datasets import finish, start_python

READ = """
import glob, pathlib
import numpy as np
from feedline._lowering.images import Files, files_source
from feedline._lowering.windows import Tally, Windows

paths = sorted(glob.glob("*.jpg"))
order = np.arange(len(paths))[::-1]
rows = Windows(files_source([Files([(path, 0) for path in paths])]), ())
read = [np.asarray(row[0]).tobytes() for row in rows.run(order, order, None, 1, Tally())]
assert read == [pathlib.Path(paths[index]).read_bytes() for index in order]
print(any("feedline-read" in open(name).read() for name in glob.glob("/proc/self/task/*/comm")))
"""


def test_files_of_any_size_come_whole_and_slow_ones_are_read_ahead(feedline, monkeypatch):
    draws = random.Random(0)
    sizes = [0, 1, 2**18 - 1, 2**18, 2**18 + 1, *(draws.randrange(400_000) for _ in range(200))]
    for number, size in enumerate(sizes):
        (feedline.folder / f"{number:03}.jpg").write_bytes((b"\xff\xd8" + draws.randbytes(size))[:size])
    for name, value in interruption("slow_read", 2).items():
        monkeypatch.setenv(name, value)
    result = finish(start_python(READ))
    assert result.stdout == "True\n", result.stderr
