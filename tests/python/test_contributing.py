"""The examples that CONTRIBUTING.md adds, built into a copy of the library."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from jsonschema import Draft7Validator
from support.datasets import finish, start_python
from support.manual import blocks
from support.programs import BIN, ROOT

GUIDE = ROOT / "CONTRIBUTING.md"
BUILD = BIN.parent
LIBRARY = "libfeedline.so.0"
SOURCE = {"fixed_records": {"path": "records", "size": 2}}


def output_of(command):
    words = shlex.split(command["command"])
    return Path(command["directory"], words[words.index("-o") + 1])


def build_extended_library(folder):
    """With the build's own flags and objects, so that only the registry and the new files are compiled."""
    entries = "".join(f"{entry}\n" for entry in re.findall(r"`(ENTRY\(\w+\))`", GUIDE.read_text()))
    (folder / "pipeline").mkdir()
    (folder / "pipeline" / "registry.def").write_text(
        entries + (ROOT / "pipeline" / "registry.def").read_text()
    )
    files = [ROOT / "pipeline" / "registry.c"]
    for block in blocks("c", pages=[GUIDE]):
        files.append(folder / f"example{block.line}.c")
        files[-1].write_text(block.text)
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    (compiling,) = (shlex.split(each["command"]) for each in commands if each["file"] == str(files[0]))
    compiler = compiling[: compiling.index("-o")]
    subprocess.run([*compiler, "-Werror", "-iquote", folder, "-c", *files], cwd=folder, check=True)

    objects = [output_of(each) for each in commands if each["file"] != str(files[0])]
    objects = [
        path
        for path in objects
        if {"feedline_base.dir", "feedline_cache.dir", "feedline_objects.dir"} & set(path.parts)
    ]
    needed = re.findall(r"=> (.+) \(", subprocess.check_output(["ldd", BUILD / "lib" / LIBRARY], text=True))
    # Someone who follows the guide has the examples in their tree too.
    linking = [
        "-shared",
        "-o",
        LIBRARY,
        "-Wl,--allow-multiple-definition",
        *folder.glob("*.o"),
        *objects,
        *needed,
    ]
    subprocess.run([*compiler, *linking], cwd=folder, check=True)


def test_a_file_and_a_registry_line_reach_the_command_the_schema_and_python(feedline, tmp_path, monkeypatch):
    build_extended_library(tmp_path)
    feedline.env["LD_LIBRARY_PATH"] = str(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    names = {}
    for block in blocks("python", pages=[GUIDE]):
        exec(block.text, names)
    names["test_binarize_matches_numpy"](feedline)
    names["test_each_record_is_a_row"](feedline, tmp_path)
    names["test_rows_follow_each_other_and_are_written_once"](feedline, tmp_path)

    tables = feedline.call("feedline", "ops", "--json", text=False).stdout
    schema = subprocess.check_output([sys.executable, ROOT / "scripts" / "make_job_schema.py"], input=tables)
    is_valid = Draft7Validator(json.loads(schema)).is_valid
    assert [is_valid({"source": SOURCE, "stages": [{"binarize": n}]}) for n in (255, 256)] == [True, False]

    steps = "[ds.transforms.Reshape([1, 2]), ds.vision.Binarize(threshold=ord('d'))]"
    result = finish(
        start_python(f"print([x.tolist() for x, in ds.load(dict(source={SOURCE})).map({steps})])")
    )
    assert result.stdout == "[[[0, 0]], [[0, 255]], [[255, 255]]]\n", result.stderr
