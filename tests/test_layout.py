"""The check on includes and file calls that `make lint` runs."""

import subprocess
import sys

import pytest
from support.programs import ROOT

HEADERS = ["base/text.h", "formats/image.h", "readers/data_file.h", "cache/client.h", "pipeline/state.h"]


def check(root, file, line):
    (root / "docs").symlink_to(ROOT / "docs")
    for name in [*HEADERS, file]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"#include <stdio.h>\n{line}\n")
    command = [sys.executable, ROOT / "scripts" / "check_layout.py", file]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    return result.returncode, result.stderr


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("ops/image/new.c", '#include "formats/image.h"'),
        ("cache_admin/new.c", '#include "cache/client.h"'),
        ("cli/new.c", '#include "feedline/feedline.h"'),
        ("readers/new.c", 'fl_stat(path); def->open(params); /* Not stat(). */ warn("open()");'),
        ("writers/new.c", "int fd = open(path, 0);"),
    ],
)
def test_an_include_that_the_table_lists_passes(tmp_path, file, line):
    assert check(tmp_path, file, line) == (0, "")


@pytest.mark.parametrize(
    ("file", "line", "expected"),
    [
        ("base/new.c", '#include "formats/image.h"', "base/new.c:2: base/ may not include from formats/"),
        ("writers/new.h", '#include "readers/data_file.h"', "writers/ may not include from readers/"),
        ("cache_server/new.c", "#  include <pipeline/state.h>", "may not include from pipeline/"),
        ("cli/sheet/new.c", '#include "../../formats/image.h"', "cli/ may not include from formats/"),
        ("python/extension/new.c", '#include "base/text.h"', "python/ may not include from base/"),
        (
            "readers/new.c",
            "/*\n */ if (stat(path, &status))",
            "readers/new.c:3: readers/ may not call stat()",
        ),
        ("formats/new.c", "fl_read_at(fd, bytes, 1, 0, &got);", "formats/ may not call fl_read_at()"),
        ("plugins/new.c", "", "plugins/ has no row"),
    ],
)
def test_any_other_fails_with_its_place(tmp_path, file, line, expected):
    status, message = check(tmp_path, file, line)
    assert status == 1 and expected in message


def test_modules_may_not_include_each_other_through_any_chain(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "cache_server").mkdir()

    def check_all(includes):
        for name, header in includes.items():
            (tmp_path / "cache_server" / name).write_text(f'#include "cache_server/{header}"\n')
        files = [f"cache_server/{name}" for name in includes]
        command = [sys.executable, ROOT / "scripts" / "check_layout.py", *files]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return result.returncode, result.stderr.replace("cache_server/", "")

    chain = {"a.c": "a.h", "a.h": "b.h", "b.c": "c.h"}
    assert check_all(chain) == (0, "")
    status, message = check_all({**chain, "c.c": "a.h"})
    assert status == 1 and "a -> b -> c -> a" in message
