"""Datasets that outlive their server or session, or that are held but not read."""

import os
import warnings

import feedline as ds
import pytest
from support.cache import (
    ROWS,
    holds_cache_memory,
    pictures,  # noqa: F401
    wait_until,
    write_picture,
    write_pictures,
)
from support.cache import server as idle_server  # noqa: F401
from support.cgroups import FakedCgroup
from support.datasets import finish, start_python


@pytest.fixture
def server(idle_server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", str(idle_server.runtime))
    return idle_server


def decoded(folder):
    return ds.ImageFolderDataset(str(folder), shuffle=False, decode=True)


def sums(rows):
    return [int(image.sum()) for image, _ in rows]


def misses(data):
    sums(iter(data))
    return data.stats()["epochs"][-1]["cache"]["misses"]


def use_in_every_way(data):
    passes = [sums(iter(data)), sums(data.create_tuple_iterator(num_epochs=1, output_numpy=True))]
    data.set_epoch(5)
    data.load_state_dict(data.state_dict())
    return [*passes, sums(iter(data)), sums(iter(data.take(ROWS)))]


@pytest.mark.parametrize("setup", ["session", "spilling"])
def test_a_dataset_warns_once_of_a_dead_server_and_uses_the_next(server, setup):
    expected = sums(iter(decoded(server.pictures)))
    server.start("--spilldir", server.spill)
    options = {"session_id": server.new_session()} if setup == "session" else {"spilling": True}
    data = decoded(server.pictures).cache(**options)
    assert sums(iter(data)) == expected
    server.kill()
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert use_in_every_way(data) == [expected] * 4
        assert len(said) == 1 and "without the cache" in str(said[0].message)
        with pytest.raises(RuntimeError, match="cache_admin --start"):
            sums(iter(decoded(server.pictures).cache(**options)))
        server.start()
        wait_until(lambda: misses(data) == 0)
        assert use_in_every_way(data) == [expected] * 4 and len(said) == 1
    assert server.info()["sessions"] == [options.get("session_id", 0)]


def test_a_dropped_session_stays_dropped_and_raises_nothing(server):
    server.start()
    session = server.new_session()
    data = decoded(server.pictures).cache(session_id=session)
    expected = sums(iter(data))
    server.admin("-d", session)
    with pytest.warns(RuntimeWarning, match="without the cache") as said:
        assert use_in_every_way(data) == [expected] * 4
    assert len(said) == 1 and server.info()["sessions"] == []


def test_an_idle_dataset_lets_go_of_a_dead_servers_memory(server):
    server.start()
    program = f"""
import feedline as ds, sys, time
data = ds.ImageFolderDataset({str(server.pictures)!r}, decode=True).cache()
print(len([*iter(data)]), flush=True)
time.sleep(600)
"""
    with start_python(program) as process:
        try:
            assert process.stdout.readline() == f"{ROWS}\n" and holds_cache_memory(process.pid)
            server.kill()
            wait_until(lambda: not holds_cache_memory(process.pid))
        finally:
            process.kill()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("other", ["folder", "version"])
def test_a_dataset_that_is_only_held_leaves_the_budget_to_one_that_is_read(server, tmp_path, other):
    folder = write_pictures(tmp_path / "held", 40)
    server.start("--memory", "3000K")
    held = decoded(folder).cache()
    expected = sums(iter(held))
    assert misses(held) == 0
    target = folder if other == "version" else tmp_path / "other"
    for number in range(40):
        write_picture(target / f"class{number % 3}" / f"{number:03}.png", 100 + number)
    read = decoded(target).cache()
    wait_until(lambda: misses(read) == 0)
    assert server.info()["memory_peak"] <= 3000 << 10
    if other == "folder":
        assert 0 < min(cache["memory_rows"] for cache in server.caches()) < 30
        assert sums(iter(held)) == expected


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("persist", [False, True])
def test_a_row_in_use_stays_while_all_others_are_taken_back(server, persist):
    expected = sums(iter(decoded(server.pictures)))
    cgroup = FakedCgroup(server)
    cgroup.start_server(*(["--spilldir", server.spill, "--persist"] if persist else []))
    cached = decoded(server.pictures).cache()
    assert misses(cached) == ROWS
    full, left = server.info()["memory_reserved"], []

    def take_memory(label):
        """The row's picture is still in the cache, and is copied only after this."""
        if not left:
            cgroup.leave_free(0)
            wait_until(lambda: server.cache()["memory_rows"] == 0)
            left.append(server.info()["memory_reserved"])
        return label

    ds.config.set_num_parallel_workers(1)
    data = cached.map(take_memory, "label")
    assert sums(iter(data)) == expected and left[0] < full / 8
    counts = data.stats()["epochs"][-1]["cache"]
    assert (counts["memory_hits"], counts["disk_hits" if persist else "misses"]) == (1, ROWS - 1)
    cgroup.leave_free(cgroup.LIMIT)
    wait_until(lambda: misses(data) == 0 and server.cache()["memory_rows"] == ROWS)


def test_a_held_dataset_keeps_its_rows_when_its_files_are_touched(server, tmp_path):
    folder = write_pictures(tmp_path / "data", 6)
    server.start()
    data = decoded(folder).cache()
    expected = sums(iter(data))
    for path in folder.glob("*/*"):
        os.utime(path)
    again = data.take(6)
    assert misses(again) == 0 and sums(iter(again)) == expected


def test_an_idle_dataset_holds_no_more_than_the_next_epoch(tmp_path):
    write_pictures(tmp_path / "data", 8)
    program = """
import feedline as ds, time
ds.config.set_num_parallel_workers(1)
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
def read():
    ops = [ds.vision.Resize((224, 224)), ds.vision.ToTensor()]
    data = ds.ImageFolderDataset("data", decode=True).map(ops, "image").batch(4)
    for _ in data:
        pass
    return data
first, before = read(), resident()
held = [read() for _ in range(4)]
time.sleep(0.3)
print((resident() - before) / 4)
"""
    result = finish(start_python(program))
    assert float(result.stdout) < 25, result.stderr
