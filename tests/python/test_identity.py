"""What tells one function or object from another, for the cache."""

import collections
import dataclasses
import enum
import functools
import itertools
import mmap
import multiprocessing
import os
import pathlib
import re
import sqlite3
import subprocess
import sys
import threading
import time
import types

import numpy as np
import pytest
from feedline import _native
from feedline._identity import identity_of
from PIL import Image


class Holder:
    def __init__(self, value):
        self.value = value

    def __call__(self, x):
        return x + self.value


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Forgetful(Holder):
    def __getstate__(self):
        return {}


class Listed(list):
    pass


def defined(text, k):
    scope = {"__name__": "script", "np": np, "functools": functools}
    exec(text.replace("K", str(k)), scope)
    return scope["f"]


def module_with(k):
    module = types.ModuleType("my_settings")
    module.size, module.unused = k, os.urandom(8)
    return lambda x: x[: module.size]


def cyclic(k):
    rows = [{"k": k} for _ in range(50)]
    for row in rows:
        row["all"] = rows
    return rows


def ring_of_sets(k):
    a, b = Holder(k), Holder(0)
    a.friends = b.friends = {a, b}
    return b


def decorated(k):
    return np.errstate(all="ignore")(lambda x: x + k)


SOURCES = {
    "constant": "f = lambda x: x.resize((K, 32))",
    "nested code": "f = lambda xs: [x + K for x in xs]",
    "default": "def f(x, k=K): return x + k",
    "keyword default": "def f(x, *, k=K): return x + k",
    "global": "size = K\ndef f(x): return x[:size]",
    "helper": "def g(x): return x * K\ndef f(x): return g(x)",
    "remembering helper": "@functools.cache\ndef g(x): return x * K\ndef f(x): return g(x)",
    "recursion": "def f(x): return f(x - 1) if x else K",
    "base class": "class A:\n def g(self): return K\nclass B(A): pass\nf = B()",
    "class attribute": "class A:\n size = K\n def __call__(self): return self.size\nf = A()",
    "property": "class A:\n @property\n def size(self): return K\nf = A()",
    "static method": "class A:\n @staticmethod\n def size(): return K\nf = A()",
    "tally that is read": "n = K\ndef f(x):\n global n\n n += 1\n return n",
    "list that is read": "seen = [K]\ndef f(x):\n seen.append(x)\n return len(seen)",
    "tally of the tally": "a, b = K, []\ndef f(x):\n b.append(a)\n return b",
    "library function": "f = [np.sin, np.cos][K - 1]",
    "library attribute": "f = eval('lambda x: np.' + ['sin', 'cos'][K - 1])",
}
MAKERS = {
    **{name: functools.partial(defined, text) for name, text in SOURCES.items()},
    "closure": lambda k: lambda x: x + k,
    "partial": lambda k: functools.partial(np.add, k),
    "keyword of a partial": lambda k: functools.partial(np.roll, shift=k),
    "decorated by a library": decorated,
    "object": Holder,
    "bound method": lambda k: Holder(k).__call__,
    "method in C": lambda k: {"a": k}.get,
    "slots": Slotted,
    "state that pickle leaves out": Forgetful,
    "list subclass": lambda k: Listed([k]),
    "module": module_with,
    "type of a number": lambda k: [1, 1.0][k - 1],
    "array": lambda k: np.arange(5) * k,
    "shape": lambda k: np.zeros(4).reshape(k, -1),
    "type of an array": lambda k: [np.zeros(2, ["i4", "f4"][k - 1])],
    "end of a large array": lambda k: np.r_[np.zeros(2_000_000), k].reshape(1, -1),
    "objects in an array": lambda k: np.array([{"a": k}, None]),
    "masked array": lambda k: np.ma.array([1, 2], mask=[k == 1, False]),
    "end of a long list": lambda k: [(str(each), each) for each in range(5000)] + [("", k)],
    "order of keys": lambda k: dict.fromkeys(["ab", "ba"][k - 1]),
    "set": lambda k: {"a", "b", k},
    "ordered dict": lambda k: collections.OrderedDict(a=k),
    "deque": lambda k: collections.deque([k]),
    "named tuple": lambda k: collections.namedtuple("Pair", "a b")(0, k),
    "dataclass": lambda k: dataclasses.make_dataclass("Size", [("k", int, k)])(),
    "enum": lambda k: enum.Enum("Mode", "a b")(k),
    "path": lambda k: pathlib.Path(f"/data/{k}"),
    "pattern": lambda k: re.compile("a" * k),
    "image": lambda k: Image.new("L", (2, 2), k),
    "range": range,
    "shared value": lambda k: multiprocessing.Value("i", k),
    "cycle": cyclic,
    "cycle through sets": ring_of_sets,
    "deep": lambda k: functools.reduce(lambda inner, _: Holder(inner), range(3000), k),
    "beside a lock": lambda k: Holder((threading.Lock(), threading.Event(), sys.stderr, k)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_it_follows_all_that_can_be_seen(make):
    assert identity_of(make(1)) == identity_of(make(1)) != identity_of(make(2))


SCRIPT = """
import dataclasses, logging, threading, numpy as np
from feedline._identity import identity_of
@dataclasses.dataclass(frozen=True)
class Tag:
    name: str
class Rows:
    words = {"a", "b", "c", "d", ("e", frozenset("fgh"))}
    def __init__(self):
        self.tags = {Tag(name) for name in "abcdef"}
        self.lock, self.log, self.rng = threading.RLock(), logging.getLogger("x"), np.random.default_rng()
        self.nested = [{"x", "y", "z"}, np.arange(3)]
    def __getitem__(self, index):
        from PIL import Image
        return index in {"p", "q", "r"}
print(identity_of(Rows()))
"""


def test_it_is_the_same_for_any_process_hash_seed_and_script(tmp_path):
    found = set()
    for seed in range(3):
        script = tmp_path / f"train{seed}.py"
        script.write_text("\n" * seed + "import PIL.Image\n" * seed + SCRIPT)
        env = {**os.environ, "PYTHONHASHSEED": str(seed)}
        found.add(subprocess.run([sys.executable, script], env=env, capture_output=True, check=True).stdout)
    assert len(found) == 1 and len(found.pop()) == 65


def test_counting_calls_and_opening_a_handle_change_nothing(tmp_path):
    (tmp_path / "rows").write_bytes(b"abc")
    seen, count = [], 0

    class Rows:
        made = 0

        def __init__(self):
            self.path, self.file, self.calls = tmp_path / "rows", None, 0

        def handle(self):
            if self.file is None:
                self.file = open(self.path, "rb")  # noqa: SIM115
            return self.file

        def __getitem__(self, index):
            nonlocal count
            count += 1
            self.calls += 1
            Rows.made += 1
            seen.append(index)
            return os.pread(self.handle().fileno(), 1, index)

    rows = Rows()
    before = identity_of(rows)
    assert rows[1] == b"b" and identity_of(rows) == before
    rows.file.close()


@pytest.mark.parametrize("kind", ["file", "database", "mapping"])
def test_an_open_handle_stands_for_what_it_reads(tmp_path, kind):
    def identity(name):
        with open(tmp_path / name, "rb") as file:
            handle = {
                "file": lambda: file,
                "database": lambda: sqlite3.connect(tmp_path / name),
                "mapping": lambda: mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ),
            }[kind]()
            found = identity_of(Holder(handle))
            handle.close()
            return found

    for name in "ab":
        sqlite3.connect(tmp_path / name).execute(f"create table {name} (x)").connection.close()
    assert identity("a") == identity("a") != identity("b")


@pytest.mark.parametrize("kind", ["handle", "large array"])
def test_a_write_through_a_mapping_counts_though_it_leaves_the_times(tmp_path, kind):
    writer = np.memmap(tmp_path / "rows", "u1", "w+", shape=100 if kind == "handle" else 1 << 26)
    found = []
    with open(tmp_path / "rows", "rb") as file:
        reader = Holder(file if kind == "handle" else np.memmap(file, "u1", "r"))
        for writer[7] in (1, 2, 1):
            found.append(identity_of(reader))
    assert found[0] == found[2] != found[1]


def test_handles_of_files_that_have_changed_places_differ(tmp_path):
    def identity():
        with open(tmp_path / "a" / "rows", "rb") as file:
            return identity_of(Holder(file))

    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "rows").write_text(name)
        os.utime(tmp_path / name / "rows", (1, 1))
    before = identity()
    for old, new in ("ac", "ba", "cb"):
        (tmp_path / old).rename(tmp_path / new)
    assert identity() != before


def test_what_cannot_be_looked_into_is_like_nothing_else():
    first, second = (each for each in "a"), (each for each in "a")
    assert identity_of(first) == identity_of(first) != identity_of(second)
    assert len({identity_of(each for each in "a") for _ in range(5)}) == 5


def test_an_object_that_fails_when_it_is_looked_at_is_like_nothing_else():
    class Touchy(collections.deque):
        def __iter__(self):
            yield 1 // 0

    first = Touchy()
    assert identity_of(first) == identity_of(first) != identity_of(Touchy())


def test_a_relative_path_counts_with_the_folder_that_it_is_in(tmp_path, monkeypatch):
    found = collections.defaultdict(set)
    for folder, path in itertools.product("ab", ("data/train", "/data/train")):
        (tmp_path / folder / "data").mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        found[path].add(identity_of(Holder(path)))
    assert {path: len(each) for path, each in found.items()} == {"data/train": 2, "/data/train": 1}


def test_the_environment_counts_where_it_is_read(monkeypatch):
    def identity(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return identity_of(lambda x: x[: int(os.environ["SIZE"])])

    assert identity(SIZE="1") == identity(OTHER="1") != identity(SIZE="2")


def test_a_module_that_is_imported_in_a_function_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    found = []
    for size in (1, 1, 2):
        (tmp_path / "late_helper.py").write_text(f"def size(): return {size}")
        found.append(identity_of(defined("def f():\n from late_helper import size\n return size()", 0)))
        del sys.modules["late_helper"]
    assert found[0] == found[1] != found[2]


def test_a_large_mapped_file_is_known_without_being_read(tmp_path):
    path = tmp_path / "tokens"
    with open(path, "wb") as file:
        file.truncate(1 << 40)
    while not _native.file_is_at_rest(bytes(path)):  # As where times are whole seconds.
        time.sleep(0.1)
    first, second = (np.memmap(path, "u2", "r") for _ in range(2))
    before = identity_of(first)
    assert before == identity_of(second) and identity_of(first[1:]) != identity_of(first[:-1])
    with open(path, "r+b") as file:
        file.write(b"changed")
    assert identity_of(first[: 1 << 25]) != identity_of(first[1 : 1 + (1 << 25)])
