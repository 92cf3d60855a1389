"""Every example in README.md and docs/ is run, and every file, link and option that they name exists.

A new example needs no new test. If it names a new file, add that to support/manual.py.
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.manual import (
    PAGES,
    USUAL_JOB,
    blocks,
    needs_engine,
    parse_yaml,
    producer_for,
    run_python,
    samples,  # noqa: F401
    whole_job,
)
from support.programs import BIN, ROOT, TIMEOUT

# These build or install feedline, or need a cluster or a login session.
NOT_RUN = re.compile(
    r"(make|cmake|cpack|pip|git|cd|sudo|systemctl|srun|export MASTER=.*"
    r"|.*fashion-mnist|.*\bbench/.*|.*pkg-config.*)(\s|$)"
)
MPI_ON_LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl": "self",
}
TRAINER = "import feedline\nassert list(feedline.attach('sweep'))\n"
C_NAMES = """#include <feedline/feedline.h>
fl_job *job; fl_error err; fl_iterator *iterator; fl_batch *batch; char *json;
void train_step(const DLTensor *images);
"""
ALL_PAGES = [*PAGES, ROOT / "CONTRIBUTING.md"]


def in_test_folder(text):
    return re.sub(r"(?<= )/(data|mnt)/", lambda match: f"{Path.cwd()}{match[0]}", text)


def commands(block):
    """A block without a language is a transcript, or a diagram."""
    if not block.language:
        return re.findall(r"^\$ (.*)", block.text, re.M)
    found, pending = [], ""
    for line in block.text.replace("\\\n", "").splitlines():
        pending += line + "\n"
        try:
            if shlex.split(pending, comments=True):
                found.append(pending.strip())
            pending = ""
        except ValueError:  # A quote goes on in the next line.
            continue
    return found


def runnable(block):
    return [command for command in commands(block) if not NOT_RUN.match(command)]


def test_each_language_has_a_test_here():
    """tests/test_install.py has the CMake package."""
    assert {block.language for block in blocks()} == {"", "c", "cmake", "json", "python", "sh", "yaml"}


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_a_job_runs(feedline, block):
    with producer_for(feedline, block.text):
        is_whole = "source" in parse_yaml(block.text)
        (epoch,) = feedline.run(in_test_folder(block.text) if is_whole else whole_job(block))
    assert epoch["samples"] > 0


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("block", list(filter(runnable, blocks("sh", ""))), ids=str)
def test_commands_run(feedline, block):
    script = "\n".join(runnable(block))
    # A job file that they name is the page's first.
    jobs = [job.text for job in blocks("yaml", pages=[block.page]) if re.search("^stages:", job.text, re.M)]
    for name in set(re.findall(r"(?<!-o) (\w+\.yaml)", script)) - set(re.findall(r"-o (\S+)", script)):
        Path(name).write_text(jobs[0] if jobs else json.dumps(USUAL_JOB))
    Path("train.py").write_text(TRAINER)
    for name in ("bin", "lib"):
        Path("build", name).symlink_to(BIN.parent / name)
    path = os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]])
    wait_for_each = 'for job in "${started[@]}"; do wait "$job"; done'
    script = re.sub(r" &(?=\s|$)", " & started+=($!);", in_test_folder(script))
    with subprocess.Popen(
        ["bash", "-exo", "pipefail", "-c", f"{script}\n{wait_for_each}"],
        env={**feedline.env, **MPI_ON_LOOPBACK, "PATH": path},
        start_new_session=True,
    ) as shell:
        try:
            assert shell.wait(TIMEOUT) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize(
    "page",
    sorted({block.page for block in blocks("python") if not needs_engine(block.page)}),
    ids=lambda page: page.name,
)
@pytest.mark.filterwarnings("ignore:started a cache server")
def test_python_runs(feedline, page):
    """tests/engines/test_doc_snippets.py has the other pages."""
    run_python(feedline, page)


@pytest.mark.parametrize("block", blocks("c"), ids=str)
def test_c_compiles(block):
    code = re.sub(r"^\.\.\.$", "", block.text, flags=re.M)
    code = code if code.startswith("static") else f"void example(void) {{\n{code}}}"
    command = ["cc", "-fsyntax-only", "-Werror", "-Wno-unused-result", "-I", ROOT / "include", "-xc", "-"]
    subprocess.run(command, input=C_NAMES + code, text=True, check=True)


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_json_parses(block):
    assert json.loads(block.text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_what_a_page_names_exists(feedline, page):
    text = page.read_text()
    prose = re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)
    missing = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        if not target.exists() or anchor and anchor not in anchors(target):
            missing.append(f"{path}#{anchor}")
    code = re.findall(r"`([^`]+)`", prose) + [
        line for block in blocks("sh", pages=[page]) for line in commands(block)
    ]
    for words in code:
        is_file = re.fullmatch(r"(\w+)/[a-z_/.0-9]+", words)
        if is_file and is_file[1] != "build" and (ROOT / is_file[1]).is_dir() and not (ROOT / words).exists():
            missing.append(words)
        target = re.match(r"make ([a-z][\w-]*)", words)
        if target and not re.search(
            rf"^([\w-]+ )*{target[1]}( [\w-]+)*:", (ROOT / "Makefile").read_text(), re.M
        ):
            missing.append(words)
        command = re.match(r"(feedline [a-z]+|cache_admin)\s", words)
        if command and (options := re.findall(r"(?<=\s)--[\w-]+", words.partition("#")[0])):
            usage = feedline.call(*command[1].split(), "--help", stderr=subprocess.STDOUT).stdout
            known = re.findall(r"--[\w-]+", usage)
            missing += [f"{command[1]} {option}" for option in options if option not in known]
    assert missing == []
