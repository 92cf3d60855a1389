"""More data than memory."""

import re
from pathlib import Path

import pytest
from support.cache import MIB, ROWS, interruption, picture_job, write_picture
from support.programs import BIN, in_own_mounts
from support.tfrecords import write_examples


@pytest.mark.parametrize(
    ("options", "cache", "fix"), [([], {"size": 1}, "`size`"), (["--memory", "1M"], {}, "--memory")]
)
def test_four_times_the_limit_keeps_what_fits_and_warns_once(server, uncached, options, cache, fix):
    server.start(*options)
    run = server.run(server.job(**cache), epochs=3)
    kept = server.cache()["memory_rows"]
    assert run.digests == uncached
    assert 20 <= kept <= 23
    assert run.memory_hits == [0, kept, kept] and run.misses == [ROWS, ROWS - kept, ROWS - kept]
    (warning,) = run.warnings
    assert (
        re.search(rf"2\d of {ROWS} rows fit, and all would take about 4.\d MiB", warning) and fix in warning
    )
    info = server.info()
    assert 0 < info["memory_used"] <= info["memory_reserved"] <= info["memory_peak"] <= MIB
    assert len(server.run(server.job(**cache)).warnings) == 1


def test_raising_size_as_the_warning_says_lets_the_cache_grow(server):
    server.start()
    server.run(server.job(size=1))
    run = server.run(server.job(size=5), epochs=2)
    assert run.memory_hits[0] >= 20 and run.misses[1] == 0 and run.warnings == []


def test_the_pages_that_the_server_holds_are_those_it_reports(server):
    pid = server.start()
    server.run(server.job())
    files = [link for link in Path(f"/proc/{pid}/fd").iterdir() if "memfd:" in str(link.resolve())]
    assert sum(file.stat().st_blocks * 512 for file in files) == server.info()["memory_reserved"]


def test_the_index_counts_against_the_budget(server, tmp_path):
    write_examples(tmp_path / "records", ({"id": i} for i in range(2000)))
    server.start("--memory", "8K")
    job = {"source": {"tfrecord": {"files": str(tmp_path / "records")}}, "stages": ["cache"]}
    run = server.run(job)
    assert run.digests == server.run({**job, "stages": []}).digests
    assert len(run.warnings) == 1 and "index of 2000 rows needs 52.0 KiB" in run.warnings[0]
    assert server.caches() == []


def test_the_rows_of_old_files_go_first_and_then_the_longest_unused(server, tmp_path):
    def run_on_new_pictures(name, first_seed):
        for number in range(20):
            write_picture(tmp_path / name / f"{number}.png", first_seed + number)
        assert not any("full" in line for line in server.run(picture_job(tmp_path / name, {})).warnings)

    def sources():
        return sorted(Path(cache["source"]).name for cache in server.caches())

    server.start("--memory", "3M")
    for number, name in enumerate(["oldest", "edited", "edited", "third"]):
        run_on_new_pictures(name, 100 * number)
    assert sources() == ["edited", "oldest", "third"]
    assert server.run(picture_job(tmp_path / "edited", {})).misses == [0]
    run_on_new_pictures("fourth", 400)
    assert sources() == ["edited", "fourth", "third"]


def test_a_cache_in_use_is_neither_evicted_nor_pruned(server, uncached):
    server.start("--memory", "5M")
    busy = server.pause_in_mid_epoch(server.job(), epochs=2, after=80)
    assert "--memory" in server.run(server.job(before=["invert"])).warnings[-1]
    assert server.ask("--prune")["caches"] == 1
    assert server.cache()["clients"] == 1
    run = server.finish(busy)
    assert (run.digests, run.misses, run.warnings) == (uncached[:2], [ROWS, 0], [])
    assert "Freed 1 idle cache on port" in server.admin("--prune")
    assert server.caches() == [] and server.info()["memory_reserved"] == 0


def start_in_faked_cgroup(server, spare, env=None):
    """A tree in a private mount: 100 MiB, of which `spare` is left beyond the margin, whatever is stored."""
    fake = """
        cd /sys/fs/cgroup && mkdir memory
        echo $0 | tee memory.max > memory/memory.limit_in_bytes
        echo $1 | tee memory.current > memory/memory.usage_in_bytes
        exec "$2" --start
    """
    command = ["sh", "-c", fake, 100 * MIB, 68 * MIB - spare, BIN / "cache_admin"]
    assert server.execute(in_own_mounts({"/sys/fs/cgroup": "1m"}, *command), env).returncode == 0


@pytest.mark.parametrize("pruned", [False, True])
def test_the_room_of_a_dropped_cache_is_given_out_once_before_the_kernel_shows_it(server, pruned):
    start_in_faked_cgroup(server, 20 * MIB, interruption("close"))
    server.run(server.job())
    freed = server.info()["memory_reserved"]
    cgroup = Path(f"/proc/{server.info()['pid']}/root/sys/fs/cgroup")
    for name in ("memory.current", "memory/memory.usage_in_bytes"):
        (cgroup / name).write_text(str(68 * MIB))
    try:
        if pruned:
            server.admin("--prune")
        server.run(server.job(before=[{"resize": {"size": 160}}]))
        assert 0.8 * freed < server.cache()["memory_bytes"] <= freed
    finally:
        server.kill()


def test_the_budget_follows_the_cgroup(server, uncached):
    start_in_faked_cgroup(server, 8192)
    assert server.info()["memory_allowed"] == 80 * MIB
    run = server.run(server.job())
    assert run.digests == uncached[:1]
    assert len(run.warnings) == 1 and "cgroup has 100.0 MiB and little is left" in run.warnings[0]
    assert server.cache()["memory_rows"] == 0


def test_idle_caches_make_way_before_descriptors_run_out(server):
    assert server.execute(["prlimit", "--nofile=60", BIN / "cache_admin", "--start"]).returncode == 0
    for size in range(104, 112):
        run = server.run(server.job(before=[{"center_crop": {"size": size}}] * 2), epochs=2)
        assert run.warnings == [] and run.misses[1] == 0
    assert len(server.caches()) == 3
