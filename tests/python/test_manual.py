"""Every example in README.md and docs/ is run, and every file, link and option that they name exists.

A new example needs no new test, unless it is JSON of a new kind. If it names a new file,
add that to support/manual.py.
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

import numpy as np
import pytest
from support.c_examples import run_c
from support.images import assert_same, noise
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
from support.mock_stores import files_of
from support.programs import BIN, ROOT, TIMEOUT
from support.stores import mock_s3, network, offline, set_variables  # noqa: F401
from support.tfrecords import write_examples

# These build or install feedline, or need a cluster or a login session.
NOT_RUN = re.compile(
    r"(make|cmake|cpack|pip|git|cd|sudo|systemctl|srun|export MASTER=.*"
    r"|.*fashion-mnist|.*\bbench/.*|.*pkg-config.*|.*[._]ray\b.*)(\s|$)"
)
MPI_ON_LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl": "self",
}
TRAINER = "import feedline\nassert list(feedline.attach('sweep'))\n"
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


@pytest.fixture(autouse=True)
def bucket_of_samples(request):
    """The examples of a page that has URLs run offline, where `s3://datasets` holds the samples."""
    given = getattr(getattr(request.node, "callspec", None), "params", {})
    page = given["block"].page if "block" in given else given.get("page")
    if (
        "samples" in request.fixturenames
        and page
        and any(re.search("(s3|gs|hf)://", each.text) for each in blocks(pages=[page]))
    ):
        server = request.getfixturevalue("mock_s3")
        request.getfixturevalue("samples")
        server.name, server.files = "datasets", files_of(Path.cwd())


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


def example_with(language, words):
    (block,) = (block for block in blocks(language) if words in block.text)
    return block.text


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("block", blocks("c"), ids=str)
def test_c_runs_through_the_samples(feedline, block):
    steps, _ = run_c(feedline, block.text)
    assert sum(step["shape"][0] for step in steps) == len(list(Path("photos").glob("*/*"))) > 0


@pytest.mark.usefixtures("samples")
def test_c_gives_what_its_page_says(feedline):
    steps, _ = run_c(feedline, example_with("c", "train_step("))
    assert [step["shape"][1:] for step in steps] == [[3, 224, 224]]
    steps, _ = run_c(feedline, example_with("c", "count_bytes("))
    sizes = [path.stat().st_size for path in sorted(Path("data/train").glob("*/*"))]
    assert [size for step in steps for size in step["integers"]] == sizes
    _, profile = run_c(feedline, example_with("c", "fl_iterator_profile("))
    calls = {stage["name"]: stage["calls"] for stage in profile["stages"]}
    assert calls["decode"] >= len(sizes) and profile["summary"].startswith("The bottleneck is")


def check_report(feedline, shown):
    """Of a first epoch with a cache, in batches of 64."""
    np.save("rows.npy", np.arange(shown["epochs"][0]["samples"]))
    result = feedline.attempt({"source": {"npy": {"x": "rows.npy"}}, "stages": ["cache", {"batch": 64}]})
    printed = json.loads(result.stdout)
    for epoch in shown["epochs"] + printed["epochs"]:
        epoch.update({key: type(epoch[key]).__name__ for key in ("seconds", "digest")})
    assert json.dumps(printed) == json.dumps(shown)


def check_schema(feedline, shown):
    row = {}
    for name, column in shown["columns"].items():
        shape = [3 if size == -1 else size for size in column.get("shape", [-1] * column["rank"])]
        row[name] = noise(*shape).astype(column["type"])
    record = {name: array.tobytes() if array.dtype == np.uint8 else array for name, array in row.items()}
    write_examples("records", [record] * (shown["numRows"] + 1))
    source = {"tfrecord": {"files": "records", "schema": json.dumps(shown)}}
    items = feedline.items({"source": source, "stages": [{"batch": shown["numRows"] + 1}]})
    assert items.keys() == row.keys()
    for name, (batch,) in items.items():
        assert_same(batch, np.stack([row[name]] * shown["numRows"]))


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_json_is_what_feedline_prints_or_reads(feedline, block):
    shown = json.loads(block.text)
    checks = [check for key, check in (("epochs", check_report), ("columns", check_schema)) if key in shown]
    assert checks, "JSON of a new kind needs a check here"
    checks[0](feedline, shown)


def test_the_example_of_resuming_has_true_numbers():
    import feedline

    def data(ranks, rank, size):
        return feedline.NumpySlicesDataset(np.arange(23), shuffle=False).shard(ranks, rank).batch(size)

    def text(batches):
        return " ".join(f"[{' '.join(map(str, batch))}]" for (batch,) in batches)

    page = (ROOT / "docs" / "architecture.md").read_text()
    for rank in range(4):
        before = data(4, rank, 2)
        batches = iter(before)
        first, state = next(batches), before.state_dict()
        assert f"| {rank} | {text([first])} | {text(batches)} |" in page
        assert f'`"position": {state["position"]}`' in page
    for rank in range(3):
        after = data(3, rank, 3)
        after.load_state_dict(state)
        assert f"| {rank} | {text(data(3, rank, 3))} | {text(after)} |" in page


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
