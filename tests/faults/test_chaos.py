"""Eight clients on one server, through kills, stops, restarts, shortages of memory and changes to files."""

import json
import os
import random
import shutil
import signal
import time

from support.cache import (
    MIB,
    has_ended,
    is_sanitized,
    open_files,
    own_memory,
    picture_job,
    process_state,
    resume_if_stopped,
    wait_until,
    write_picture,
)
from support.cgroups import FakedCgroup
from support.faults import IS_THOROUGH
from support.programs import TIMEOUT

CLIENTS, EPOCHS = 8, 3
VERSIONS = 8 if IS_THOROUGH else 2
FAULTS = 10_000 if IS_THOROUGH else 60
# What a job is told if its session, or its server, went before it had started, or its list as it read that.
EXCUSES = ("session", "cache server", "list.csv: the file has changed")


class Chaos:
    def __init__(self, server):
        self.server, self.random = server, random.Random(0)
        self.options = ["--memory", "6M", "--spilldir", server.spill, "--persist"]
        self.cgroup = FakedCgroup(server)
        self.pid = self.cgroup.start_server(*self.options)
        self.session = server.new_session()
        self.data = shutil.copytree(server.pictures, server.feedline.folder / "data")
        self.version, self.digests = 0, {}
        self.versions_seen = [[] for _ in range(CLIENTS)]  # Since each client was started.
        self.write_list()
        self.clients = [self.launch(number) for number in range(CLIENTS)]
        self.finished = 0

    def write_list(self):
        """Version v lacks some of the files, has one of its own, and has other labels."""
        if not (own := self.data / "extra" / f"{self.version}.png").exists():
            write_picture(own, 1000 + self.version)
        paths = sorted(self.data.glob("class*/*"))
        del paths[self.version :: 17]
        paths.insert(self.version, own)
        lines = "".join(f"{path},{(number + self.version) % 3}\n" for number, path in enumerate(paths))
        (self.data / "fresh").write_text(lines)
        shutil.copy(self.data / "fresh", self.data / f"{self.version}.csv")
        (self.data / "fresh").rename(self.data / "list.csv")

    def job(self, number, cache, listing="list.csv"):
        before = [[], ["invert"], ["horizontal_flip"]][number % 3]
        source = {"file_list": str(self.data / listing)}
        return {**picture_job(None, cache, before), "source": source, "seed": number}

    def expected(self, number, version):
        if (number, version) not in self.digests:
            job = self.job(number, None, f"{version}.csv")
            self.digests[number, version] = self.server.feedline.digests(job, "--epochs", EPOCHS)
        return self.digests[number, version]

    def launch(self, number):
        self.versions_seen[number] = [self.version]
        cache = {"session_id": self.session, "spilling": number % 2 == 0}
        return self.server.launch(self.job(number, cache), "--workers", 1 + number % 3, epochs=EPOCHS)

    def collect(self, number):
        client = self.clients[number]
        stdout, stderr = client.communicate(timeout=TIMEOUT)
        self.server.processes.remove(client)
        if client.returncode == 0:
            digests = [epoch["digest"] for epoch in json.loads(stdout)["epochs"]]
            assert any(digests == self.expected(number, each) for each in self.versions_seen[number])
            self.finished += 1
        elif client.returncode != -signal.SIGKILL:
            assert client.returncode == 1 and any(words in stderr for words in EXCUSES), stderr
            assert not stdout or not json.loads(stdout)["epochs"], "the cache ended a job that had started"

    def kill_client(self):
        self.random.choice(self.clients).kill()

    def stop_client(self):
        client = self.random.choice(self.clients)
        client.send_signal(signal.SIGSTOP)
        wait_until(lambda: client.poll() is not None or process_state(client.pid) == "T")
        time.sleep(0.03)
        resume_if_stopped(client)

    def stop_server(self):
        os.kill(self.pid, signal.SIGSTOP)
        time.sleep(0.03)
        os.kill(self.pid, signal.SIGCONT)

    def drop_session(self):
        self.server.admin("-d", self.session)
        self.session = self.server.new_session()

    def restart_server(self):
        os.kill(self.pid, self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        wait_until(lambda: has_ended(self.pid))
        self.pid = self.cgroup.start_server(*self.options)

    def press_memory(self):
        self.cgroup.leave_free(0)
        time.sleep(0.03)
        self.cgroup.leave_free(self.cgroup.LIMIT)

    def change_list(self):
        self.version = self.random.randrange(VERSIONS)
        for seen in self.versions_seen:
            seen.append(self.version)
        self.write_list()

    def change_files(self):
        """Their times, modes and inodes, under the jobs' feet. Their bytes stay."""
        for path in self.random.sample(sorted(self.data.glob("class*/*")), 12):
            shutil.copy(path, self.data / "fresh")
            changes = [os.utime, lambda path: path.chmod(0o600), (self.data / "fresh").rename]
            self.random.choice(changes)(path)

    def drop_cache(self):
        if caches := self.server.caches():
            self.server.attempt("--drop_cache", self.random.choice(caches)["id"])

    def strike(self, may_restart):
        faults = [
            self.kill_client,
            self.stop_client,
            self.stop_server,
            self.drop_session,
            self.restart_server,
            self.press_memory,
            self.change_list,
            self.change_files,
            self.drop_cache,
        ]
        self.random.choices(faults, [4, 4, 1, 1, 2 * may_restart, 1, 2, 2, 1])[0]()
        time.sleep(self.random.uniform(0, 0.04))
        for number, client in enumerate(self.clients):
            if client.poll() is not None:
                self.collect(number)
                self.clients[number] = self.launch(number)


def test_every_finished_epoch_is_right_and_the_server_ends_as_it_began(server):
    # Otherwise glibc keeps the megabytes that LMDB has freed, which would hide a leak.
    server.feedline.env["GLIBC_TUNABLES"] = "glibc.malloc.mmap_threshold=131072"
    fresh = server.start("--spilldir", server.spill, "--persist")
    descriptors, memory = len(open_files(fresh)), server.info()["memory_reserved"]
    heap = own_memory(fresh)
    server.admin("--stop")
    chaos = Chaos(server)
    # One server lives through the second half, so that what it leaks adds up.
    for number in range(FAULTS):
        chaos.strike(may_restart=number < FAULTS // 2)
    for number in range(CLIENTS):
        chaos.collect(number)
    print(chaos.finished, "runs finished")
    assert chaos.finished > 0
    server.admin("-d", chaos.session)
    wait_until(lambda: server.info()["memory_reserved"] == memory)
    wait_until(lambda: len(open_files(chaos.pid)) <= descriptors)
    assert is_sanitized() or own_memory(chaos.pid) < heap + MIB // 4
