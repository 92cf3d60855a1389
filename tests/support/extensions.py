"""A copy of the library with more in it: the examples of CONTRIBUTING.md, and tests/storage/extras/."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.programs import BIN, ROOT

GUIDE = ROOT / "CONTRIBUTING.md"
BUILD = BIN.parent
LIBRARY = "libfeedline.so.0"
REGISTRIES = {"ENTRY": "pipeline/registry.def", "STORE": "storage/stores.def"}
TARGETS = {"feedline_base.dir", "feedline_cache.dir", "feedline_objects.dir"}


def _words(command):
    return shlex.split(command["command"])


def _object_of(command):
    return Path(command["directory"], _words(command)[_words(command).index("-o") + 1])


def _build(folder):
    """With the build's own flags and objects, so that only the registries and the new files are compiled."""
    from support.manual import blocks  # It needs Pillow, which not every user of conftest.py has.

    files = sorted((ROOT / "tests" / "storage" / "extras").glob("*.c"))
    mentions = GUIDE.read_text() + "".join(file.read_text() for file in files)
    for block in blocks("c", pages=[GUIDE]):
        files.append(folder / f"example{block.line}.c")
        files[-1].write_text(block.text)
    for macro, name in REGISTRIES.items():
        lines = re.findall(rf"`({macro}\(\w+\))`", mentions)
        (folder / name).parent.mkdir()
        (folder / name).write_text("".join(f"{line}\n" for line in lines) + (ROOT / name).read_text())
        files.append(folder / f"{macro}.c")
        files[-1].write_text((ROOT / name).with_name("registry.c").read_text())

    commands = json.loads((BUILD / "compile_commands.json").read_text())
    commands = [each for each in commands if TARGETS & set(_object_of(each).parts)]
    registries = [each for each in commands if Path(each["file"]).name == "registry.c"]
    compiler = _words(registries[0])[: _words(registries[0]).index("-o")]
    subprocess.run([*compiler, "-Werror", "-iquote", folder, "-c", *files], cwd=folder, check=True)

    objects = [*folder.glob("*.o"), *(_object_of(each) for each in commands if each not in registries)]
    # glibc's ldd aborts on a library that has auxiliary filters, so it is asked about the command.
    loaded = re.findall(r"(\S+) => (.+) \(", subprocess.check_output(["ldd", BIN / "feedline"], text=True))
    needed = [path for name, path in loaded if name != LIBRARY]
    # Someone who follows the guide has the examples in their tree too.
    linking = ["-shared", "-o", LIBRARY, "-Wl,--allow-multiple-definition,--strip-debug", *objects, *needed]
    subprocess.run([*compiler, *linking], cwd=folder, check=True)


@pytest.fixture(scope="session")
def extended_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended") / "lib"
    folder.mkdir()
    for late in (BUILD / "lib").glob("libfeedline_*.so"):
        (folder / late.name).symlink_to(late)
    _build(folder)
    return folder


@pytest.fixture
def extended(feedline, extended_library, monkeypatch):
    """Makes the test's programs use that library."""
    feedline.env["LD_LIBRARY_PATH"] = str(extended_library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(extended_library))
