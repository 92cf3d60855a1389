"""cache_admin's flags, output and exit codes, which scripts written for MindSpore rely on."""

import os
import pty
import re
import shlex
import signal

import pytest
from support.cache import ROWS, has_ended
from support.programs import ROOT, TIMEOUT

HEADER = "     Session    Cache Id  Mem cached Disk cached  Avg cache size  Numa hit"


def test_start_and_stop_say_what_scripts_look_for(server):
    lines = server.admin("--start").splitlines()
    assert lines[0] == "Cache server startup completed successfully!"
    pid = int(re.fullmatch(rf".*process id (\d+) .*listening on port {server.port}\.", lines[1])[1])
    assert lines[2:4] == ["", "Recommendation:"] and str(server.runtime / "log") in lines[4]
    assert pid == server.info()["pid"]

    again = server.attempt("--start")
    assert again.returncode == 1 and "Cache server is already up and running" in again.stderr
    assert server.admin("--stop") == f"Cache server on port {server.port} has been stopped successfully.\n"
    assert has_ended(pid) and server.leftovers() == []


@pytest.mark.parametrize(
    "command", ["--stop", "-g", "-d 1", "--list_sessions", "--server_info", "--top", "--prune"]
)
def test_without_a_server_commands_fail(server, command):
    result = server.attempt(*command.split())
    assert (result.returncode, result.stdout) == (1, "")
    assert f"Server on port {server.port} is not reachable or has been shutdown already" in result.stderr


def test_of_racing_starts_one_wins(server):
    racers = [server.feedline.start("cache_admin", "--start") for _ in range(8)]
    errors = [racer.communicate()[1] for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0] + [1] * 7
    assert sum("already up and running" in error for error in errors) == 7


def test_sessions_are_made_listed_and_dropped(server):
    server.start("--spilldir", server.spill)
    title = f"Listing sessions for server on port {server.port}\n\n"
    assert server.admin("--list_sessions") == title + "No active sessions.\n"
    made = [server.feedline.call(name, "-g") for name in ("cache_admin", "dataset-cache", "cache_admin")]
    assert all(result.stderr == "" for result in made)
    pattern = rf"Session created for server on port {server.port}: (\d+)\n"
    low, middle, high = sorted(int(re.fullmatch(pattern, result.stdout)[1]) for result in made)

    server.run(server.job(session_id=middle, size=1, spilling=True))
    cache = server.cache()
    listing = server.admin("--list_sessions")
    assert listing.startswith(title + HEADER + "\n")
    first, second, third = listing.splitlines()[3:]
    assert first == f"{low:12}{'n/a':>12}{'n/a':>12}{'n/a':>12}{'n/a':>16}{'n/a':>10}"
    assert len(second) == len(HEADER) and third.split()[0] == str(high)
    session, _, in_memory, on_disk, average = map(int, second.split()[:5])
    assert (session, in_memory, on_disk) == (middle, cache["memory_rows"], cache["disk_rows"])
    assert 127 * 112 * 3 < average < 127 * 129 * 3

    partly = server.attempt("-d", low, low, high)
    assert partly.returncode == 1 and f"session {low} is not found" in partly.stderr
    assert partly.stdout == f"Drop session {low} successfully for server on port {server.port}\n"
    assert server.ask("--destroy_session", f"{middle} {high}") == {"destroyed": [middle, high]}
    assert server.ask("--list_sessions") == {"sessions": []}


def test_server_info_has_mindspores_layout(server):
    server.admin("-w", 1, "--start", "-s", server.spill, "-l", 2, "-m", 8, "-r", 0.5, "-h", "127.0.0.1")
    rule = "-" * 70
    rows = {"hostname": "127.0.0.1", "port": server.port, "number of workers": 1, "log level": 2}
    table = [f"{name:<20}{value!s:<50}" for name, value in {**rows, "spill dir": server.spill}.items()]
    top = ["Cache Server Configuration: ", rule, f"{'config name':<20}{'value':<50}", rule]
    expected = [*top, *table, rule, "Active sessions: "]
    assert server.admin("--server_info").splitlines() == [*expected, "No active sessions."]
    low, high = sorted([server.new_session(), server.new_session()])
    *same, sessions, pointer = server.admin("--server_info").splitlines()
    assert (same, sessions) == (expected, f"{low}  {high}  ") and "--list_sessions" in pointer


@pytest.mark.parametrize("size", ["64M", "64mb", "64MiB", "65536K", "67108864", "67108864B", "0.0625G"])
def test_a_size_may_be_written_in_many_ways(server, size):
    server.start("--memory", size)
    assert server.info()["memory_allowed"] == 64 << 20


def test_json_has_the_documented_fields(server):
    server.start("--memory", "1.5G", "--disk", "512M")
    session = server.new_session()
    server.run(server.job(session_id=session), epochs=2)
    info = server.info()
    assert (info["memory_allowed"], info["disk_allowed"], info["spill_dir"]) == (3 << 29, 512 << 20, None)
    cache = {
        **{"rows": ROWS, "memory_rows": ROWS, "disk_rows": 0, "memory_bytes": info["memory_used"]},
        **{"disk_bytes": 0, "clients": 0, "hits": ROWS, "misses": ROWS, "source": str(server.pictures)},
    }
    cache |= {"id": int(server.admin("--list_sessions").split()[-5]), "outdated": False}
    cache |= {"steps": "image_folder, decode", "age_seconds": pytest.approx(0, abs=TIMEOUT)}
    for command in ("--list_sessions", "--top"):
        assert server.ask(command) == {"sessions": [{"id": session, "caches": [cache]}]}
    assert server.ask("--prune") == {"caches": 1, "memory_bytes": info["memory_reserved"], "disk_bytes": 0}
    assert server.info()["memory_peak"] == info["memory_reserved"]
    assert server.ask("--stop") == {"stopped": True}


def test_one_cache_is_dropped_even_while_it_is_in_use(server, uncached):
    server.start()
    server.run(server.job(before=[{"resize": {"size": [110, 120]}}]))
    busy = server.pause_in_mid_epoch(server.job(), epochs=2)
    assert re.search(
        r"age \d+\w, steps: image_folder, decode, resize\(size=110,120\)\n", server.admin("--top")
    )
    idle, used = sorted(server.caches(), key=lambda cache: cache["clients"])
    assert server.ask("--drop_cache", used["id"])["memory_bytes"] >= used["memory_bytes"]
    assert [cache["id"] for cache in server.caches()] == [idle["id"]]
    run = server.finish(busy)
    assert run.digests == uncached[:2] and "dropped this job's cache" in run.warnings[-1]
    assert f"cache {used['id']} is not found" in server.attempt("--drop_cache", used["id"]).stderr
    assert "Freed 1 cache on port" in server.admin("--drop_cache", idle["id"])
    assert server.info()["memory_reserved"] == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("", "Usage"),
        ("-p 2000", "no command"),
        ("--start --stop", "second command"),
        ("--start -w 1 --workers 1", "more than once"),
        ("--start -p", "--port needs"),
        ("--start -p abc", "got 'abc'"),
        ("--start -p 1024", "1025 to 65535"),
        ("--start -p 65536", "1025 to 65535"),
        ("--start --port=2000", "unknown argument"),
        ("--start surplus", "unknown argument"),
        ("--list_session", "did you mean '--list_sessions'"),
        ("--start -h localhost", "127.0.0.1"),
        ("--start -w 0", "--workers needs"),
        ("--list_sessions -l 5", "0 to 4"),
        ("--start -m 0", "--shared_memory_size needs"),
        ("--start -r 0", "above 0"),
        ("--start -r 1.1", "at most 1"),
        ("--start -s relative", "absolute"),
        ("--start -s /no/such/directory", "/no/such/directory"),
        ("--start --memory 8X", "such as 8G"),
        ("--start --disk -1G", "such as 8G"),
        ("--start --persist", "--spilldir"),
        ("--drop_cache", "--drop_cache needs"),
        ("-d", "--destroy_session needs"),
        ("-d 4294967296", "--destroy_session needs"),
    ],
)
def test_bad_usage_exits_with_1_and_says_why(server, arguments, said):
    result = server.attempt(*arguments.split())
    assert (result.returncode, result.stdout) == (1, "") and said in result.stderr
    assert server.leftovers() == []


def test_help_goes_to_stderr(server):
    result = server.attempt("--help")
    assert (result.returncode, result.stdout) == (0, "") and "--generate_session" in result.stderr


def test_the_environment_gives_defaults_and_flags_win(server):
    for name in ("MS_CACHE_PORT", "MS_CACHE_HOST", "GLOG_v"):
        result = server.attempt("--start", env={name: "nonsense"})
        assert result.returncode == 1 and name in result.stderr
    server.admin("--start", f"-p {server.port}", env={"MS_CACHE_PORT": "1025", "GLOG_v": "3"})
    assert (server.info()["port"], server.info()["log_level"]) == (server.port, 3)


def test_too_much_memory_is_cut_with_a_warning(server):
    assert server.admin("--start", "--memory", "1000T").splitlines()[2].startswith("WARNING: --memory is cut")


def test_top_redraws_on_a_terminal(server):
    server.start()
    server.run(server.job(), epochs=2)
    assert re.search(rf" {ROWS} +100% +4.2 MiB +0 bytes +50% +0 +0 +/", server.admin("--top"))
    screen, terminal = pty.openpty()
    with server.feedline.start("cache_admin", "--top", stdout=terminal) as top:
        os.close(terminal)
        shown = b""
        while shown.count(b"Hit rate") < 2:
            shown += os.read(screen, 4096)
        top.terminate()
    os.close(screen)
    assert shown.count(b"\x1b[H") == 2


def test_the_systemd_units_command_serves_in_the_foreground_until_sigterm(server):
    unit = (ROOT / "configs" / "feedline-cache.service").read_text()
    program, *arguments = shlex.split(re.search("^ExecStart=(.*)", unit, re.M)[1])
    arguments = [str(server.spill) if "%C" in argument else argument for argument in arguments]
    process = server.feedline.start(os.path.basename(program), *arguments)
    server.processes.append(process)
    assert "startup completed" in process.stdout.readline()
    assert server.info()["pid"] == process.pid
    process.send_signal(signal.SIGTERM)
    assert "stopping on signal" in process.communicate()[1]
    assert process.returncode == 0 and not server.socket.exists()
