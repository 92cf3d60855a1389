"""What jobs see of a healthy cache."""

import os
import shutil
import signal

import numpy as np
import pytest
from support.cache import (
    ROWS,
    Outcome,
    has_ended,
    is_sanitized,
    open_files,
    picture_job,
    wait_until,
    write_picture,
    write_pictures,
)
from support.programs import BIN, in_own_mounts
from support.tfrecords import write_examples


@pytest.mark.parametrize("workers", [1, 2, 7])
def test_cold_and_warm_epochs_give_the_uncached_bytes(server, uncached, workers):
    run = server.run(server.job(), "--workers", workers, epochs=3)
    assert run.digests == uncached
    assert run.misses == [ROWS, 0, 0]
    assert run.memory_hits == [0, ROWS, ROWS]
    cache = server.cache()
    assert (cache["hits"], cache["misses"], cache["memory_rows"]) == (2 * ROWS, ROWS, ROWS)


def test_a_second_process_has_no_misses_and_only_the_first_mentions_the_server(server, uncached):
    (note,) = server.run(server.job()).warnings
    assert "started a cache server" in note and "30 minutes" in note
    second = server.run(server.job(), env={"TMPDIR": str(server.feedline.folder)})
    assert (second.digests, second.misses, second.warnings) == (uncached[:1], [0], [])


def test_seed_and_shard_share_a_cache_but_other_steps_and_sessions_do_not(server):
    server.run(server.job())
    assert server.run({**server.job(), "seed": 5, "shard": {"num_shards": 2, "shard_id": 1}}).misses == [0]
    assert server.run(server.job(before=["invert"])).misses == [ROWS]
    assert server.run(server.job(session_id=server.new_session())).misses == [ROWS]
    assert [len(session["caches"]) for session in server.ask("--list_sessions")["sessions"]] == [2, 1]


def test_naming_the_first_column_shares_a_cache_and_naming_another_does_not(server):
    def misses(**column):
        return server.run(server.job(before=[{"type_cast": {"data_type": "int32", **column}}])).misses

    assert [misses(), misses(column="image"), misses(column="label")] == [[ROWS], [0], [ROWS]]


def test_a_replaced_file_gives_its_new_pixels(server, tmp_path):
    folder = write_pictures(tmp_path / "own", 6)
    before = server.run(picture_job(folder, {})).digests
    victim = folder / "class1" / "001.png"
    old = victim.stat()
    write_picture(victim, 18)
    os.utime(victim, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert victim.stat().st_size == old.st_size
    after = server.run(picture_job(folder, {})).digests
    assert before != after == server.run(picture_job(folder)).digests


def test_a_file_that_changes_during_a_run_is_not_stored(server, tmp_path):
    folder = write_pictures(tmp_path / "own", 6)
    server.start()
    job = {**picture_job(folder, {}), "shuffle": False}
    process = server.launch_interrupted(job, "claim", signal.SIGSTOP, "--workers", 1, after=1)
    write_picture(folder / "class2" / "005.png", 99)
    assert server.finish(process).misses == [6]
    assert server.cache()["memory_rows"] == 5


@pytest.mark.parametrize("mode", ["skip", "replace"])
def test_a_bad_row_and_its_substitute_are_not_stored(server, tmp_path, mode):
    folder = write_pictures(tmp_path / "own", 9)
    (folder / "class0" / "003.png").write_bytes(b"not a picture")
    expected = server.run({**picture_job(folder), "on_error": mode}, epochs=2).digests
    assert server.run({**picture_job(folder, {}), "on_error": mode}, epochs=2).digests == expected
    assert server.cache()["memory_rows"] == 8
    assert "003.png" in server.feedline.failure(picture_job(folder, {}))


def test_an_error_after_the_cache_names_the_file_on_a_hit_too(server):
    server.run(server.job())
    job = {**server.job(), "shuffle": False, "stages": ["decode", "cache", {"random_crop": {"size": 500}}]}
    assert "000.png" in server.feedline.failure(job)


def test_sixteen_clients_race_to_start_the_server_and_fill_one_cache(server, uncached):
    processes = [server.launch(server.job(), "--workers", 2) for _ in range(16)]
    runs = [server.finish(process) for process in processes]
    assert all(run.digests == uncached[:1] for run in runs)
    assert sum(len(run.warnings) for run in runs) == 1
    assert server.log().count("serves port") == 1
    assert ROWS <= sum(run.misses[0] for run in runs) <= 1.1 * ROWS
    cache = server.cache()
    assert cache["memory_rows"] == ROWS and cache["memory_bytes"] < 1.1 * ROWS * 127 * 120 * 3


def records_job(path, *stages):
    return {"source": {"tfrecord": {"files": str(path)}}, "shuffle": True, "stages": list(stages)}


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_tfrecord_is_filled_row_by_row_by_processes_together(server, tmp_path, compression):
    rng = np.random.default_rng(0)
    examples = [
        {
            "blob": rng.bytes(i % 50),
            "floats": rng.random(i % 7),
            "ids": np.arange(i % 4),
            "words": ["a", "bc"],
        }
        for i in range(400)
    ]
    write_examples(tmp_path / "records", examples, compression)
    job = records_job(tmp_path / "records", "cache")
    server.start()
    assert server.run(records_job(tmp_path / "records", "cache", {"take": 10})).misses == [10]
    assert server.cache()["memory_rows"] == 10
    runs = [server.finish(process) for process in [server.launch(job, epochs=2) for _ in range(4)]]
    expected = server.run(records_job(tmp_path / "records"), epochs=2).digests
    assert all(run.digests == expected for run in runs)
    assert 390 <= sum(sum(run.misses) for run in runs) <= 1.1 * 390


def test_index_and_padding_take_at_most_32_bytes_a_row(server):
    server.run(server.job())
    payload = sum(127 * (112 + number % 17) * 3 + 4 for number in range(ROWS))
    assert payload < server.cache()["memory_bytes"] <= payload + 32 * ROWS


def test_a_cache_larger_than_its_first_mapping_is_served(server):
    before = [{"resize": {"size": [384, 384]}}]
    run = server.run(server.job(before), "--workers", 1, epochs=2)
    assert run.misses == [ROWS, 0] and server.cache()["memory_bytes"] > 40 << 20
    assert run.digests == server.run(picture_job(server.pictures, None, before), epochs=2).digests


def test_it_needs_no_room_in_dev_shm(server):
    """The cache is larger than a container's /dev/shm, here a private mount."""
    before = [{"resize": {"size": [512, 512]}}]
    file = server.feedline.job_file(server.job(before))
    command = [BIN / "feedline", "run", file, "--json", "--digest", "--epochs", 2]
    run = Outcome(server.execute(in_own_mounts({"/dev/shm": "64m"}, *command)))
    assert run.misses == [ROWS, 0] and server.cache()["memory_bytes"] > 64 << 20
    assert run.digests == server.run(picture_job(server.pictures, None, before), epochs=2).digests


@pytest.mark.parametrize("spilling", [False, True])
def test_memory_hits_make_no_system_calls(server, tmp_path, spilling):
    if not shutil.which("strace") or is_sanitized():
        pytest.skip("this needs strace, and a build whose sanitizer makes no calls of its own")
    rows = 20000
    write_examples(tmp_path / "records", ({"id": i} for i in range(rows)))
    job = records_job(tmp_path / "records", {"cache": {"spilling": spilling}}, {"batch": 5000})
    server.start("--spilldir", server.spill)
    server.run(job)
    trace = tmp_path / "trace"
    command = [BIN / "feedline", "run", server.feedline.job_file(job), "--json", "--digest", "--epochs", "5"]
    # With one worker, the count does not depend on how often workers meet at the executor's lock.
    run = Outcome(server.execute(["strace", "-f", "-o", trace, *command, "--workers", "1"]))
    assert run.memory_hits == [rows] * 5
    # A call that another thread's call interrupts takes a second line.
    calls = [line for line in trace.read_text().splitlines() if " resumed>" not in line]
    assert len(calls) < 5 * rows / 50


def test_a_server_started_on_demand_inherits_nothing(server, tmp_path):
    with (tmp_path / "inherited").open("w") as inherited:
        file = server.feedline.job_file(server.job())
        assert server.feedline.call("feedline", "run", file, pass_fds=[inherited.fileno()]).returncode == 0
    pid = server.info()["pid"]
    assert not any(str(tmp_path) in name for name in open_files(pid))
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    assert os.getsid(pid) == pid
    with open(f"/proc/{pid}/oom_score_adj") as score:
        assert int(score.read()) == 1000


def test_a_server_started_on_demand_exits_when_idle(server):
    assert (
        "1 s without clients"
        in server.run(server.job(), env={"FEEDLINE_CACHE_IDLE_TIMEOUT": "1"}).warnings[0]
    )
    pid = int(server.log().split("as process ")[1].split(",")[0])
    wait_until(lambda: has_ended(pid))
    assert server.leftovers() == []


def test_a_job_that_relies_on_set_up_is_told_what_is_missing(server):
    assert "cache_admin --start" in server.feedline.failure(server.job(session_id=7))
    assert "--spilldir" in server.feedline.failure(server.job(spilling=True))
    server.start()
    assert "session 7 is not found" in server.feedline.failure(server.job(session_id=7))
    assert "no spill directory" in server.feedline.failure(server.job(spilling=True))


def test_the_port_in_a_job_wins_over_the_environment(server):
    server.start()
    server.run(server.job(port=server.port, session_id=server.new_session()), env={"MS_CACHE_PORT": "1025"})
    assert server.cache()["memory_rows"] == ROWS


def test_a_runtime_directory_that_others_can_enter_is_not_used(server, uncached):
    server.runtime.chmod(0o755)
    run = server.run(server.job())
    assert run.digests == uncached[:1]
    assert len(run.warnings) == 1 and "mode 700" in run.warnings[0]
    assert "mode 700" in server.attempt("--start").stderr
    assert server.leftovers() == []
