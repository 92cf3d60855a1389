#!/usr/bin/env python3
"""tidy.py BUILD PASSED FILE...: run clang-tidy on each file that has not passed as it is now.

The folder PASSED has an empty file for each verdict, named by a hash of all that it depends on.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def describe(entry: dict[str, str]) -> str:
    """The compiler's flags and every file that it reads, in words that suit any checkout."""
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    rule = subprocess.check_output([*words, "-M"], cwd=entry["directory"], text=True)
    paths = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    return " ".join([*words, *(f"{path}:{digest(path)}" for path in paths)]).replace(str(ROOT), "")


def main(build: str, passed: str, *files: str) -> bool:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    settings = subprocess.check_output(["clang-tidy", "--version"], text=True) + digest(ROOT / ".clang-tidy")
    Path(passed).mkdir(parents=True, exist_ok=True)

    def passes(file: str) -> bool:
        # For a file that the build lacks, clang-tidy guesses the flags, so its verdict is not kept.
        builds = [describe(entry) for entry in entries if entry["file"] == str(ROOT / file)]
        verdict = Path(passed, hashlib.sha256(json.dumps([settings, builds]).encode()).hexdigest())
        if verdict.exists():
            return True
        # Given several files, the analyzer's va_list checks take other functions for va_start() at random.
        is_clean = subprocess.run(["clang-tidy", "-p", build, "--quiet", file]).returncode == 0
        if is_clean and builds:
            verdict.touch()
        return is_clean

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(passes, files)))


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
