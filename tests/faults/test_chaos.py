"""Eight clients on one server, while they and it are killed, stopped and restarted at random."""

import json
import os
import random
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
)
from support.faults import IS_THOROUGH
from support.programs import TIMEOUT

CLIENTS, EPOCHS = 8, 3
FAULTS = 1000 if IS_THOROUGH else 60
# What a job is told if its session, or its server, went before it had started.
EXCUSES = ("session", "cache server")


class Chaos:
    def __init__(self, server):
        self.server, self.random = server, random.Random(0)
        self.options = ["--memory", "6M", "--spilldir", server.spill, "--persist"]
        self.pid = server.start(*self.options)
        self.session = server.new_session()
        self.digests = [
            server.feedline.digests(self.job(n, None), "--epochs", EPOCHS) for n in range(CLIENTS)
        ]
        self.clients = [self.launch(number) for number in range(CLIENTS)]
        self.finished = 0

    def job(self, number, cache):
        before = [[], ["invert"], ["horizontal_flip"]][number % 3]
        return {**picture_job(self.server.pictures, cache, before), "seed": number}

    def launch(self, number):
        cache = {"session_id": self.session, "spilling": number % 2 == 0}
        return self.server.launch(self.job(number, cache), "--workers", 1 + number % 3, epochs=EPOCHS)

    def collect(self, number):
        client = self.clients[number]
        stdout, stderr = client.communicate(timeout=TIMEOUT)
        self.server.processes.remove(client)
        if client.returncode == 0:
            assert [epoch["digest"] for epoch in json.loads(stdout)["epochs"]] == self.digests[number]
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
        self.pid = self.server.start(*self.options)

    def strike(self, may_restart):
        faults = [
            self.kill_client,
            self.stop_client,
            self.stop_server,
            self.drop_session,
            self.restart_server,
        ]
        self.random.choices(faults, [4, 4, 1, 1, 2 * may_restart])[0]()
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
