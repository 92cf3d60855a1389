"""Spilling and persistence, on good disks and bad."""

import os
import random
import shutil
import signal

import pytest
from support.cache import MIB, ROWS, Outcome
from support.programs import BIN, in_own_mounts


def spill_file(server):
    (file,) = server.spill.rglob("*.rows")
    return file


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def empty(file):
    os.truncate(file, 0)


def overwrite(file):
    with file.open("r+b") as stream:
        stream.write(random.Random(1).randbytes(file.stat().st_size))


def flip_one_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    with file.open("r+b") as stream:
        stream.write(content)


DAMAGE = [truncate, empty, overwrite, flip_one_bit]


def test_four_times_the_limit_is_served_from_memory_and_disk(server, uncached):
    server.start("--spilldir", server.spill, "--memory", "1M")
    run = server.run(server.job(spilling=True), epochs=3)
    cache = server.cache()
    assert (run.digests, run.misses, run.warnings) == (uncached, [ROWS, 0, 0], [])
    assert run.memory_hits[1:] == [cache["memory_rows"]] * 2 and run.disk_hits[1:] == [cache["disk_rows"]] * 2
    assert cache["memory_bytes"] <= MIB and 3 * MIB < cache["disk_bytes"] <= spill_file(server).stat().st_size
    assert spill_file(server).read_bytes()[:16] == b"feedrows" + (2).to_bytes(8, "little")
    assert server.run(server.job()).misses == [0]
    server.admin("--stop")
    assert server.leftovers() == []


def test_nothing_spills_unless_the_job_asks(server):
    server.start("--spilldir", server.spill)
    server.run(server.job(size=1))
    assert server.cache()["disk_rows"] == 0 and list(server.spill.rglob("*.rows")) == []


def test_spilled_rows_are_hinted_before_they_are_read(server, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("this needs strace")
    server.start("--spilldir", server.spill)
    job = server.job(size=1, spilling=True)
    server.run(job)
    trace = ["strace", "-f", "-s0", "-o", tmp_path / "trace", "-e", "trace=fadvise64,pread64"]
    command = [BIN / "feedline", "run", server.feedline.job_file(job), "--json", "--digest", "--workers", "1"]
    # The leak checker cannot work under strace.
    run = Outcome(
        server.execute([*trace, "-P", spill_file(server), *command], {"LSAN_OPTIONS": "detect_leaks=0"})
    )
    hinted, leads = [], []
    for line in (tmp_path / "trace").read_text().splitlines():
        arguments = line.partition("(")[2].partition(")")[0].split(", ")
        if "fadvise64(" in line:
            hinted.append(arguments[1])
        elif "pread64(" in line:
            leads.append(len(hinted) - hinted.index(arguments[3]))
    assert len(leads) == run.disk_hits[0] > 70
    assert sorted(leads)[len(leads) // 2] > 8


def check_that_only_spilling_stops(server, uncached, fix):
    run = server.run(server.job(size=1, spilling=True), epochs=2)
    cache = server.cache()
    assert run.digests == uncached[:2]
    assert 15 < cache["disk_rows"] == run.disk_hits[1] and cache["disk_bytes"] <= MIB
    assert run.misses[1] == ROWS - cache["memory_rows"] - cache["disk_rows"]
    assert len(run.warnings) == 1 and f"of {ROWS} rows fit" in run.warnings[0] and fix in run.warnings[0]


def test_the_disk_budget_only_stops_the_spilling(server, uncached):
    server.start("--spilldir", server.spill, "--disk", "1M")
    check_that_only_spilling_stops(server, uncached, "--disk")


def start_on_small_disk(server, *options):
    command = [BIN / "cache_admin", "--start", "--spilldir", server.spill, *options]
    assert server.execute(in_own_mounts({server.spill: "1m"}, *command)).returncode == 0


def test_a_full_disk_only_stops_the_spilling(server, uncached):
    start_on_small_disk(server)
    check_that_only_spilling_stops(server, uncached, "the disk is full")


def test_a_full_disk_does_not_stop_a_persistent_server_from_using_memory(server, uncached):
    start_on_small_disk(server, "--persist")
    run = server.run(server.job(session_id=server.new_session()), epochs=2)
    assert (run.digests, run.misses) == (uncached[:2], [ROWS, 0])
    assert len(run.warnings) == 1 and "the disk is full" in run.warnings[0]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_spill_file_gives_misses_and_heals(server, uncached, damage):
    server.start("--spilldir", server.spill)
    job = server.job(size=1, spilling=True)
    server.run(job)
    damage(spill_file(server))
    run = server.run(job, epochs=2)
    assert run.digests == uncached[:2]
    assert run.misses[0] > 0 and run.misses[1] == 0
    assert len(run.warnings) == 1 and "damaged" in run.warnings[0]


@pytest.mark.parametrize("damage", [None, truncate, flip_one_bit])
def test_spilled_rows_that_are_read_straight_into_a_batch_are_checked_too(server, damage):
    server.start("--spilldir", server.spill)
    stages = [
        "decode",
        {"resize": {"size": [101, 103]}},
        {"cache": {"size": 1, "spilling": True}},
        {"batch": 8},
    ]
    job = {**server.job(), "stages": stages}
    server.run(job)
    if damage:
        damage(spill_file(server))
    run = server.run(job, epochs=2)
    assert run.digests == server.run({**job, "stages": [*stages[:2], stages[3]]}, epochs=2).digests
    assert run.disk_hits[1] > 60 and run.misses[1] == 0
    assert len(run.warnings) == bool(run.misses[0]) == bool(damage)


def start_persistent(server, *options):
    return server.ask("--start", "--spilldir", server.spill, "--persist", *options)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("cache", [{}, {"size": 1, "spilling": True}])
def test_sessions_and_rows_come_back(server, uncached, killed, cache):
    start_persistent(server)
    session, unused = server.new_session(), server.new_session()
    job = server.job(session_id=session, **cache)
    server.run(job)
    server.kill() if killed else server.admin("--stop")
    assert start_persistent(server)["warnings"] == []
    assert server.info()["sessions"] == sorted([session, unused])
    assert server.cache()["disk_rows"] == ROWS
    run = server.run(job, epochs=2)
    assert (run.digests, run.misses, run.warnings) == (uncached[:2], [0, 0], [])
    assert run.disk_hits[0] == ROWS
    assert run.memory_hits[1] == server.cache()["memory_rows"] >= (20 if cache else ROWS)


def test_a_crash_of_server_and_writer_in_mid_record_keeps_the_finished_rows(server, uncached):
    start_persistent(server)
    # Each row is three writes: to memory, to the file, and its entry in the file.
    server.launch_interrupted(server.job(), "write", signal.SIGKILL, "--workers", 1, after=3 * 10 + 2)
    server.kill()
    start_persistent(server)
    run = server.run(server.job())
    assert (run.digests, run.disk_hits, run.warnings) == (uncached[:1], [10], [])


def test_a_writer_that_outlives_its_server_does_not_disturb_the_next(server, uncached):
    start_persistent(server)
    stale = server.launch_interrupted(server.job(), "write", signal.SIGSTOP, "--workers", 1, after=3 * 10 + 2)
    server.kill()
    start_persistent(server)
    server.run(server.job())
    assert server.finish(stale).digests == uncached[:1]
    server.admin("--stop")
    start_persistent(server)
    run = server.run(server.job())
    assert (run.digests, run.misses, run.warnings) == (uncached[:1], [0], [])


def test_a_persistent_cache_gives_up_its_memory_but_keeps_its_rows(server, uncached):
    start_persistent(server, "--memory", "5M")
    server.run(server.job())
    assert server.run(server.job(before=["invert", "horizontal_flip"])).warnings == []
    run = server.run(server.job())
    assert (run.digests, run.disk_hits) == (uncached[:1], [ROWS])


def test_a_dropped_session_stays_dropped(server):
    start_persistent(server)
    session = server.new_session()
    server.run(server.job(session_id=session))
    server.admin("-d", session)
    server.kill()
    start_persistent(server)
    assert server.info()["sessions"] == [] and list(server.spill.rglob("*.rows")) == []


def test_forgetting_persist_once_deletes_nothing(server):
    start_persistent(server)
    server.run(server.job())
    server.admin("--stop")
    server.start("--spilldir", server.spill)
    assert server.caches() == []
    server.admin("--stop")
    start_persistent(server)
    assert server.run(server.job()).misses == [0]


@pytest.mark.parametrize("damage", [*DAMAGE, os.unlink])
def test_a_spill_file_damaged_between_servers_gives_misses(server, uncached, damage):
    start_persistent(server)
    job = server.job(session_id=server.new_session())
    server.run(job)
    server.admin("--stop")
    damage(spill_file(server))
    start_persistent(server)
    run = server.run(job)
    assert run.digests == uncached[:1] and run.misses[0] > 0 and len(run.warnings) <= 1
    server.admin("--stop")
    start_persistent(server)
    assert server.run(job).misses == [0]


def keep_only_the_meta_pages(file):
    """LMDB then follows them past the end of the file, and gets SIGBUS."""
    os.truncate(file, 2 * os.sysconf("SC_PAGESIZE"))


def change_the_label(file):
    file.write_bytes(file.read_bytes().replace(b"pictures", b"Pictures"))


@pytest.mark.parametrize("damage", [empty, overwrite, keep_only_the_meta_pages, change_the_label])
def test_a_damaged_catalogue_is_set_aside(server, uncached, damage):
    start_persistent(server)
    server.run(server.job(session_id=server.new_session()))
    server.admin("--stop")
    (catalogue,) = server.spill.rglob("catalogue.mdb")
    damage(catalogue)
    said = server.admin("--start", "--spilldir", server.spill, "--persist")
    assert "WARNING: the catalogue was damaged and is set aside" in said and "set aside" in server.log()
    assert [path.name for path in catalogue.parent.iterdir()] == ["catalogue.mdb.damaged"]
    assert server.run(server.job(session_id=server.new_session())).digests == uncached[:1]


def test_a_catalogue_damaged_under_a_running_server_is_written_anew(server):
    start_persistent(server)
    first = server.new_session()
    keep_only_the_meta_pages(next(server.spill.rglob("catalogue.mdb")))
    second = server.new_session()
    server.kill()
    start_persistent(server)
    assert server.info()["sessions"] == sorted([first, second])
