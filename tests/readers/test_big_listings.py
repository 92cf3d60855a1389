"""The parallel scan, and how processes share one."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.cache import interruption, resume_if_stopped, wait_until
from support.programs import TIMEOUT, in_own_namespaces

JOB = {"source": {"image_folder": {"path": "data", "with_path": True}}, "stages": [{"batch": 4096}]}


def put(path, content=b"x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize("folders", [[""], ["a", "a b", "a.b", "a/deep/er", "a/deep", "b", "\udcff"]])
def test_any_number_of_workers_lists_in_bytewise_order(feedline, tmp_path, folders):
    rng = random.Random(1)
    stems = ["", "n01440764_", "n01440764_0000000000000000", "é", "12345678"]
    names = {
        os.path.join(rng.choice(folders), rng.choice(stems) + tail + ".jpg")
        for tail in ("".join(rng.choices("01a\udcfe", k=rng.randint(1, 9))) for _ in range(3000))
    }
    for name in names:
        put(tmp_path / "data" / name)
    expected = sorted((b"data/" + os.fsencode(name) for name in names), key=lambda path: path.split(b"/", 2))
    for workers in (1, 7):
        assert feedline.items(JOB, "--workers", workers)["path"][0].tolist() == expected


def test_a_tree_of_many_folders_needs_few_descriptors(feedline, tmp_path):
    for number in range(300):
        put(tmp_path / "data" / str(number % 100) / str(number) / "1.jpg")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))}
    result = feedline.call("feedline", "run", feedline.job_file(JOB), "--json", "--workers", 4, **limit)
    assert json.loads(result.stdout)["epochs"][0]["samples"] == 300


class Ranks:
    """Runs on a folder of 20 files, which are held at chosen points so that no test depends on timing."""

    def __init__(self, feedline):
        self.feedline = feedline
        self.processes = []
        for number in range(20):
            self.add(number)

    def add(self, name):
        put(self.feedline.folder / "data" / "class" / f"{name}.jpg")

    def start(self, job=JOB, env=None):
        process = self.feedline.start("feedline", "run", self.feedline.job_file(job), "--json", env=env)
        self.processes.append(process)
        return process

    def held_at(self, point, after=1, job=JOB):
        process = self.start(job, interruption(point, after, signal.SIGSTOP))
        event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert event.si_code == os.CLD_STOPPED, process.communicate()
        return process

    def finish(self, process):
        resume_if_stopped(process)
        return process.communicate(timeout=TIMEOUT)

    def rows(self, process):
        stdout, stderr = self.finish(process)
        assert process.returncode == 0, stderr
        return json.loads(stdout)["epochs"][0]["samples"]


@pytest.fixture
def ranks(feedline):
    handle = Ranks(feedline)
    yield handle
    for process in handle.processes:
        with process:
            process.kill()


def test_ranks_share_a_scan_that_began_after_the_last_of_them_asked(ranks):
    scanner = ranks.held_at("scan", after=20)
    ranks.add("before the others ask")
    others = [ranks.held_at("join") for _ in range(3)]
    assert ranks.rows(scanner) == 21
    # Only a scan of their own would show them this one.
    ranks.add("after they have asked")
    assert [ranks.rows(other) for other in others] == [21, 21, 21]
    assert ranks.rows(ranks.start()) == 22


def test_ranks_hold_one_copy_of_the_listing(ranks):
    scanner = ranks.held_at("scan")
    other = ranks.held_at("join", job={**JOB, "stages": ["repeat"]})
    ranks.rows(scanner)
    other.send_signal(signal.SIGCONT)
    wait_until(lambda: "memfd:feedline-listing" in Path(f"/proc/{other.pid}/maps").read_text())


def test_ranks_share_a_scan_where_memfds_may_not_be_executable(tmp_path):
    """The setting belongs to a namespace of process IDs, so another test runs in one."""
    test = f"{__file__}::test_ranks_share_a_scan_that_began_after_the_last_of_them_asked"
    command = sys.executable, "-m", "pytest", "-pno:cacheprovider", f"--basetemp={tmp_path}/inner", test
    setting = ["sh", "-c", "echo 1 > /proc/sys/vm/memfd_noexec"]
    result = subprocess.run(
        in_own_namespaces("-pf --mount-proc", [setting], *command), capture_output=True, text=True
    )
    assert "1 passed" in result.stdout, result.stdout


def test_a_killed_scanner_is_replaced(ranks):
    scanner = ranks.held_at("scan")
    others = [ranks.held_at("join") for _ in range(2)]
    scanner.kill()
    assert [ranks.rows(other) for other in others] == [20, 20]


def test_a_stopped_scanner_is_not_waited_for_and_can_go_on(ranks):
    scanner = ranks.held_at("scan")
    others = [ranks.start() for _ in range(2)]
    assert [ranks.rows(other) for other in others] == [20, 20]
    assert ranks.rows(scanner) == 20


def test_jobs_that_list_different_files_do_not_share(ranks, tmp_path):
    put(tmp_path / "data" / "class" / "only.png")
    scanner = ranks.held_at("scan")
    job = {"source": {"image_folder": {"path": "data", "extensions": "png"}}}
    assert ranks.rows(ranks.start(job, interruption("join", 1, signal.SIGKILL))) == 1
    assert ranks.rows(scanner) == 21


def test_every_rank_hears_why_the_scan_failed(ranks, tmp_path):
    scanner = ranks.held_at("scan")
    (tmp_path / "data" / "class" / "up").symlink_to("..")
    for process in (scanner, ranks.held_at("join")):
        assert "'data/class/up': it is a link to a folder above it" in ranks.finish(process)[1]
