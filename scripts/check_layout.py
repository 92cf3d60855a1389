"""check_layout.py FILE...: hold C files, named from the root, to the rules in docs/architecture.md."""

import graphlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = "docs/architecture.md"
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')
# These reach bytes only through storage/, so that every source works with every store.
WITHOUT_FILE_SYSTEM = {"readers", "formats"}
FILE_SYSTEM_CALL = re.compile(
    r"(?<![\w.>])(f?open|openat|creat|p?read|p?write|close|[fl]?stat|fstatat|statx|f?access(?:at)?|(?:fd)?opendir"
    r"|scandir(?:at)?|glob|fts_open|nftw|realpath|readlink(?:at)?|getcwd|rename|unlink|mkdir|mko?stemp|gzopen"
    r"|fl_open_to_read|fl_read_at|fl_write_at|fl_read_file|fl_value_load|fl_make_directories)\("
)
COMMENT_OR_TEXT = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


def read_table() -> dict[str, set[str]]:
    """What each folder may include."""
    section = Path(PAGE).read_text(encoding="utf-8").split("\n## Folders\n")[1].split("\n## ")[0]
    allowed: dict[str, set[str]] = {}
    for row in re.findall(r"^\|(.*?)\|(.*?)\|", section, re.MULTILINE):
        folders, includes = (re.findall(r"`(\w+)/`", cell) for cell in row)
        allowed |= {folder: {folder, "include", *includes} for folder in folders}
    return allowed


def folder_of(header: str, includer: Path) -> str | None:
    """None for a header that is not the project's."""
    for path in (includer.parent / header, Path(header)):
        if path.is_file() and not path.is_absolute():
            return Path(os.path.normpath(path)).parts[0]
    return None


def faults_in(file: Path, allowed: dict[str, set[str]]) -> Iterator[str]:
    own = file.parts[0]
    if own not in allowed:
        yield f"{file}: {own}/ has no row in {PAGE}"
        return
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        included = INCLUDE.match(line)
        folder = included and folder_of(included[1], file)
        if folder and folder not in allowed[own]:
            yield f"{file}:{number}: {own}/ may not include from {folder}/; see {PAGE}"
    if own in WITHOUT_FILE_SYSTEM:
        code = COMMENT_OR_TEXT.sub(
            lambda found: "\n" * found[0].count("\n"), file.read_text(encoding="utf-8")
        )
        for call in FILE_SYSTEM_CALL.finditer(code):
            number = code.count("\n", 0, call.start()) + 1
            yield f"{file}:{number}: {own}/ may not call {call[1]}(); use storage/access.h"


def cycles_among(files: list[Path]) -> Iterator[str]:
    """Between modules, each of which is an x.c with its x.h."""
    uses: dict[str, set[str]] = {}
    for file in files:
        module = str(file.with_suffix(""))
        headers = re.findall(r'^#include "(.+)\.h"', file.read_text(encoding="utf-8"), re.MULTILINE)
        uses.setdefault(module, set()).update(set(headers) - {module})
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield f"these include each other: {' -> '.join(cycle)}; see {PAGE}"
            uses[cycle[0]].remove(cycle[1])


def main() -> None:
    allowed = read_table()
    faults = [fault for name in sys.argv[1:] for fault in faults_in(Path(name), allowed)]
    faults += cycles_among([Path(name) for name in sys.argv[1:]])
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
