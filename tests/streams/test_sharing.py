"""What trainers get from a stream. The expected values come from running the producer's job alone."""

import json
import shutil

import numpy as np
import pytest
from support.cache import MIB, ROWS, picture_job, wait_until
from support.streams import NAME, TRAINER, contents, digests, ending, failure, report, steps


def alone(sweep, job, epochs=1):
    return contents(sweep.feedline.run(job, "--epochs", epochs))


def test_trainers_that_start_before_the_server_get_the_producers_epochs(sweep):
    job = sweep.server.job()
    trainers = [sweep.run(epochs=3) for _ in range(3)]
    expected = alone(sweep, picture_job(sweep.server.pictures), epochs=3)
    producer = sweep.serve(job, 3, "--epochs", 3)
    assert [report(process) for process in (*trainers, producer)] == [expected] * 4
    assert expected[0]["samples"] == ROWS and len(set(digests(expected))) == 3
    wait_until(lambda: sweep.streams() == [])
    assert sweep.server.cache()["misses"] == ROWS


def test_hoarding_and_overwriting_harm_nobody(sweep):
    job = sweep.long_job()
    producer = sweep.serve(job, 3, "--epochs", 2)
    trainers = [sweep.trainer(*habit, "epoch", "epoch") for habit in (["hoard"], ["scribble"], [])]
    expected = digests(alone(sweep, job, epochs=2))
    for trainer in trainers:
        assert steps(trainer) == [{"digest": one, "bad": 0, "batches_per_epoch": 601} for one in expected]
    assert digests(report(producer)) == expected


def test_items_of_any_size_pass_while_the_ring_grows_and_wraps(sweep, tmp_path):
    rng = np.random.default_rng(1)
    (tmp_path / "files" / "all").mkdir(parents=True)
    for number in range(200):
        size = int(np.exp(rng.uniform(0, 5 + number / 20)))
        (tmp_path / "files" / "all" / f"{number:03}{'x' * (number % 7)}.jpg").write_bytes(rng.bytes(size))
    job = {"source": {"image_folder": {"path": tmp_path / "files", "with_path": True}}}
    producer = sweep.serve(job, 2, "--epochs", 3)
    trainers = [sweep.run(epochs=3) for _ in range(2)]
    assert [report(process) for process in (*trainers, producer)] == [alone(sweep, job, epochs=3)] * 3


def test_more_small_rows_than_the_ring_has_records(sweep, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(5000))
    job = {"source": {"npy": {"columns": {"x": "x.npy"}}}, "shuffle": True}
    sweep.serve(job, 2)
    trainers = [sweep.run(epochs=2) for _ in range(2)]
    assert [report(trainer) for trainer in trainers] == [alone(sweep, job, epochs=2)] * 2


def test_explain_shows_the_producers_columns_and_takes_no_seat(sweep):
    def explain(job):
        plan = json.loads(
            sweep.feedline.call("feedline", "explain", sweep.feedline.job_file(job), "--json").stdout
        )
        return plan["columns"], plan["batches_per_epoch"], plan["source"]["classes"], plan["source"]["rows"]

    job = picture_job(sweep.server.pictures)
    producer = sweep.serve(job, 1, "--epochs", 1)
    assert explain(TRAINER) == explain(job)
    assert explain(TRAINER)[1:] == (ROWS // 8, ["class0", "class1", "class2"], ROWS)
    assert report(sweep.run()) == report(producer)


@pytest.mark.parametrize(
    "stages",
    [
        [{"type_cast": {"data_type": "float32"}}],
        [{"type_cast": {"data_type": "int16"}}, {"skip": 2}, {"take": 5}],
        [{"take": 600}, {"batch": {"batch_size": 7}}],
    ],
)
def test_a_trainer_may_add_stages(sweep, stages):
    job = sweep.long_job()
    sweep.serve(job, 1)
    trainer = sweep.run(3, {**TRAINER, "stages": stages})
    assert report(trainer) == alone(sweep, {**job, "stages": job["stages"] + stages}, epochs=3)


def test_a_trainer_can_skip_ahead_but_not_go_back(sweep):
    job = sweep.long_job()
    sweep.serve(job, 1)
    trainer = sweep.trainer("read=600", "seek=1", "epoch", "seek=2", "seek=3", "epoch", "read=2", "seek=4")
    stdout, stderr = ending(trainer, 1)
    expected = digests(alone(sweep, job, epochs=4))
    assert digests(map(json.loads, stdout.splitlines()))[1:3] == [expected[1], expected[3]]
    assert "a stream cannot go back" in stderr


def test_without_epochs_the_producer_serves_until_the_last_trainer_leaves(sweep):
    job = sweep.long_job()
    producer = sweep.serve(job, 2)
    short, long = sweep.run(epochs=1), sweep.run(epochs=3)
    expected = alone(sweep, job, epochs=3)
    assert (report(short), report(long), report(producer)[:3]) == (expected[:1], expected, expected)


def test_asking_for_an_epoch_too_many_is_an_error(sweep):
    producer = sweep.serve(sweep.long_job(), 1, "--epochs", 2)
    assert "it was served for 2 epochs; raise the producer's --epochs" in failure(sweep.run(epochs=3))
    assert len(report(producer)) == 2


@pytest.fixture
def with_bad_row(sweep, tmp_path):
    folder = shutil.copytree(sweep.server.pictures, tmp_path / "pictures")
    (folder / "class1" / "040.png").write_bytes(b"no picture")
    return picture_job(str(folder))


def test_a_bad_row_is_everybodys_error(sweep, with_bad_row):
    processes = [sweep.serve(with_bad_row, 2), sweep.run(), sweep.run()]
    for process in processes:
        assert "class1/040.png" in failure(process)


def test_a_skipped_row_is_counted_by_the_trainers(sweep, with_bad_row):
    job = {**with_bad_row, "on_error": "skip"}
    sweep.serve(job, 1)
    (epoch,) = report(sweep.run())
    assert [epoch] == alone(sweep, job) and (epoch["samples"], epoch["errors"]) == (ROWS - 1, 1)


def test_a_program_that_serves_can_go_on_after_a_bad_batch(sweep, with_bad_row):
    producer = sweep.trainer(f"serve={NAME}", "epoch", "epoch", job=with_bad_row)
    trainer = sweep.trainer("epoch", "epoch")
    expected = steps(sweep.trainer("epoch", "epoch", job=with_bad_row))
    assert steps(trainer) == steps(producer) == expected
    assert [step["bad"] for step in expected] == [1, 1]


def test_cache_admin_lists_streams_and_counts_their_memory(sweep):
    server = sweep.server
    server.start()
    sessions = server.admin("--list_sessions")
    assert server.admin("--list_streams").endswith("No active streams.\n")
    name = 'a "b"\x1b[2J'
    job = {"source": {"stream": {"name": name}}}
    producer = sweep.serve(sweep.long_job(), 2, name=name)
    first = sweep.trainer("epoch", "pause", job=job)
    stream = sweep.await_stream(attached=1, state="waiting", consumers=2, batches=0, pid=producer.pid)
    assert stream["name"] == 'a "b"\\x1b[2J'
    second = sweep.trainer("epoch", "pause", job=job)
    stream = sweep.await_stream(attached=2, state="running", epochs=1)
    assert stream["batches"] >= 601 and MIB < stream["memory_bytes"] < 2 * MIB
    info = server.info()
    assert info["memory_reserved"] == info["memory_used"] == info["streams"][0]["memory_bytes"]
    for command in ("--list_streams", "--top"):
        line = server.admin(command).splitlines()[-1]
        assert line.split()[:4] == [str(producer.pid), "running", "2", "2"] and line.endswith(stream["name"])
    assert server.admin("--list_sessions") == sessions
    for process in (first, second, producer):
        ending(process)
    wait_until(lambda: server.info()["memory_reserved"] == 0)


def test_a_ring_takes_an_idle_caches_memory_and_stays_within_the_budget(sweep):
    server = sweep.server
    server.start("--memory", "5M")
    server.run(server.job())
    job = picture_job(server.pictures)
    job["stages"][-1] = {"batch": {"batch_size": ROWS}}
    sweep.serve(job, 1, "--epochs", 3)
    assert report(sweep.run(epochs=3)) == alone(sweep, job, epochs=3)
    assert server.caches() == [] and server.info()["memory_peak"] <= 5 * MIB


def test_a_job_whose_cache_has_filled_the_budget_can_be_served(sweep):
    server = sweep.server
    server.start("--memory", "1M")
    job = server.job()
    expected = contents(sweep.feedline.run(job))
    kept = server.cache()["memory_rows"]
    producer = sweep.serve(job, 1, "--epochs", 1)
    assert report(sweep.run()) == expected
    (epoch,) = json.loads(ending(producer)[0])["epochs"]
    assert 0 < epoch["cache"]["memory_hits"] == kept < ROWS
    wait_until(lambda: server.info()["memory_reserved"] <= MIB)


def test_a_batch_beyond_the_budget_is_refused_with_the_fix(sweep):
    sweep.server.start("--memory", "200K")
    message = failure(sweep.serve(picture_job(sweep.server.pictures), 1))
    assert f"does not fit in the stream '{NAME}'" in message and "a larger --memory" in message


def test_mistakes_are_named(sweep):
    job = sweep.long_job()
    assert "did you mean 'batch'" in failure(sweep.serve({**job, "stages": ["bacth"]}, 1), 2)
    assert "1 to 255 bytes" in failure(sweep.serve(job, 1, name="x" * 256), 2)
    assert "--consumers" in failure(sweep.serve(job, 257), 2)
    assert "no stream is named 'x'" in sweep.feedline.failure(
        {"source": {"stream": {"name": "x", "timeout": 0}}}
    )
    assert sweep.server.attempt("--server_info").returncode == 1

    producer = sweep.serve(job, 1)
    sweep.trainer("read=1", "pause")
    sweep.await_stream(state="running")
    assert f"process {producer.pid} already serves" in failure(sweep.serve(job, 1))
    assert "nobody can join it now" in sweep.feedline.failure(TRAINER)
    assert "remove the cache" in sweep.feedline.failure({**TRAINER, "stages": ["cache"]}, status=2)
