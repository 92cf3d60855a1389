"""Trainers, producers and servers that stall or die."""

import signal

import numpy as np
import pytest
from support.cache import interruption, open_files, wait_until
from support.streams import TRAINER, contents, digests, ending, failure, reach_pause, report, steps

NEVER = 100_000  # As a timeout: the test must pass without it.


def test_a_killed_trainer_is_dropped_at_once(sweep):
    job = sweep.long_job()
    producer = sweep.serve(job, 3, "--epochs", 2, "--timeout", NEVER)
    others = [sweep.run(epochs=2) for _ in range(2)]
    victim = reach_pause(sweep.trainer("read=3", "pause"))
    victim.kill()
    assert [report(other) for other in others] == [contents(sweep.feedline.run(job, "--epochs", 2))] * 2
    assert f"process {victim.pid} has died" in ending(producer)[1]


def test_a_forked_child_hides_no_death(sweep):
    producer = sweep.serve(sweep.long_job(), 1, "--timeout", NEVER)
    reach_pause(sweep.trainer("read=1", "fork", "pause"), lines=2).kill()
    assert "has died" in failure(producer)

    producer = sweep.trainer("serve=sweep", "read=1", "fork", "pause", job=sweep.long_job())
    trainer = sweep.run()
    reach_pause(producer, lines=2).kill()
    assert "has lost its producer" in failure(trainer)


def test_a_trainer_killed_before_the_start_is_not_waited_for(sweep):
    producer = sweep.serve(sweep.long_job(), 2, "--epochs", 1, "--timeout", NEVER)
    victim = sweep.run()
    sweep.await_stream(attached=1)
    victim.kill()
    assert report(sweep.run()) == report(producer)


def test_stopped_trainers_time_out_and_never_see_wrong_bytes(sweep):
    job = sweep.long_job()
    producer = sweep.serve(job, 3, "--epochs", 2, "--timeout", 1)
    stopped = sweep.run(epochs=2)
    sweep.await_stream(attached=1)
    stopped.send_signal(signal.SIGSTOP)
    sleeper = sweep.trainer("read=3", "pause", "read=20", "epoch")
    runner = sweep.run(epochs=2)
    first_line = sleeper.stdout.readline()
    sleeper.send_signal(signal.SIGSTOP)
    assert report(runner) == contents(sweep.feedline.run(job, "--epochs", 2))
    warnings = ending(producer)[1]
    outputs = {}
    for process in (stopped, sleeper):
        process.send_signal(signal.SIGCONT)
        assert f"process {process.pid} is stopped and has kept the others waiting for 1 s" in warnings
        outputs[process], message = ending(process, 1)
        assert "went on without this trainer" in message and "--timeout" in message
    assert ending(sweep.trainer("read=3", "read=20", job=job))[0].startswith(first_line + outputs[sleeper])


def test_a_busy_trainer_is_kept_for_longer_than_the_timeout(sweep):
    producer = sweep.serve(sweep.long_job(), 2, "--epochs", 2, "--timeout", 2)
    busy, quick = sweep.trainer("read=1", "pause", "seek=1", "epoch"), sweep.run(epochs=2)
    reach_pause(busy)
    while f"waiting for the trainer in process {busy.pid}, which runs" not in (
        line := producer.stderr.readline()
    ):
        assert line and "drops" not in line
    print(file=busy.stdin, flush=True)
    served = report(producer)
    assert report(quick) == served and digests(steps(busy)) == digests(served)[1:]


def test_a_batch_that_is_overwritten_while_being_copied_is_not_delivered(sweep, tmp_path):
    np.save(tmp_path / "wide.npy", np.arange(8, dtype=np.uint8).repeat(3 << 20).reshape(8, -1))
    producer = sweep.serve(
        {"source": {"npy": {"columns": {"x": "wide.npy"}}}}, 2, "--epochs", 1, "--timeout", 1
    )
    victim = sweep.trainer("read=1", env=interruption("block", 1, signal.SIGSTOP))
    assert report(sweep.run()) == report(producer)
    victim.send_signal(signal.SIGCONT)
    assert "went on without this trainer" in failure(victim)


def test_trainers_that_pause_together_are_kept_however_much_each_prefetches(sweep):
    job = sweep.long_job()
    producer = sweep.serve(job, 2, "--epochs", 2, "--timeout", 1)
    trainers = [
        sweep.trainer("read=1", "pause", "seek=1", "epoch", job={**TRAINER, "stages": stages})
        for stages in ([], [{"project": {"columns": ["x", "index"]}}, {"take": 999}, {"type_cast": "uint8"}])
    ]
    for trainer in trainers:
        reach_pause(trainer)
    # A second stream's timeout proves that the first has waited for longer than its own.
    witness = sweep.serve(job, 2, "--timeout", 2, name="witness")
    sweep.trainer("epoch", job={"source": {"stream": {"name": "witness"}}})
    assert "still waiting for 1 of its 2 trainers" in witness.stderr.readline()
    for trainer in trainers:
        print(file=trainer.stdin, flush=True)
    assert [digests(steps(trainer)) for trainer in trainers] == [digests(report(producer))[1:]] * 2


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_lost_producer_is_an_error_for_all(sweep, signal_number):
    job = sweep.long_job()
    producer = sweep.serve(job, 3)
    trainers = [sweep.run(epochs=2), sweep.run(epochs=2), sweep.trainer("read=3", "pause", "epoch")]
    reach_pause(trainers[-1])
    producer.send_signal(signal_number)
    for trainer in trainers:
        assert "has lost its producer" in failure(trainer)
    wait_until(lambda: sweep.server.info()["memory_reserved"] == 0)
    again = sweep.serve(job, 1, "--epochs", 1)
    assert report(sweep.run()) == report(again)


def test_a_producer_lost_between_epochs_is_an_error_too(sweep):
    producer = sweep.trainer("serve=sweep", "epoch", "pause", job=sweep.long_job())
    trainer = sweep.run(epochs=2)
    reach_pause(producer).kill()
    assert "has lost its producer" in failure(trainer)


def test_a_producer_whose_trainers_all_die_fails(sweep):
    producer = sweep.serve(sweep.long_job(), 1)
    reach_pause(sweep.trainer("read=1", "pause")).kill()
    assert "every trainer of the stream 'sweep' has died or stalled" in failure(producer)


def test_a_running_stream_outlives_its_server(sweep, tmp_path):
    sweep.long_job()
    # These rows make the ring grow once the server has gone.
    np.save(tmp_path / "wide.npy", np.random.default_rng(2).integers(0, 256, (3, 3 << 20), dtype=np.uint8))
    parts = [{"source": {"npy": {"columns": {"x": name}}}} for name in ("x.npy", "wide.npy")]
    job = {"source": {"concat": parts}}
    producer = sweep.serve(job, 3, "--epochs", 1, "--timeout", NEVER)
    other, victim, gate = sweep.run(), *(sweep.trainer("read=1", "pause", "epoch") for _ in range(2))
    reach_pause(victim)
    sweep.server.kill()
    victim.kill()
    ending(gate)
    assert report(other) == contents(sweep.feedline.run(job))
    assert ending(producer)[1].count("has gone; the stream 'sweep' carries on") == 1


def test_losing_the_server_ends_the_wait_for_trainers(sweep):
    job = sweep.long_job()
    waiting, unseen = sweep.serve(job, 2, "--epochs", 1), sweep.serve(job, 1, name="unseen")
    trainer = sweep.run()
    sweep.await_stream(attached=1)
    sweep.await_stream(name="unseen")
    sweep.server.admin("--stop")
    assert report(trainer) == contents(sweep.feedline.run(job))
    assert "starts without 1 of its 2 trainers" in ending(waiting)[1]
    assert "no trainer can find the stream 'unseen' now" in failure(unseen)


def test_a_server_keeps_nothing_of_an_ended_stream(sweep):
    pid = sweep.server.start()
    producer = sweep.serve(sweep.long_job(), 1, "--epochs", 1)
    assert report(sweep.run()) == report(producer)
    wait_until(lambda: not any("memfd" in name for name in open_files(pid)))
