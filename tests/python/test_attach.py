"""feedline.attach(), against the same job loaded in this process."""

import itertools
import json

import feedline as ds
import numpy as np
import pytest
from support.cache import picture_job, pictures  # noqa: F401


@pytest.fixture
def job(feedline, pictures):  # noqa: F811
    job = picture_job(pictures)
    job["stages"][-1] = {"batch": {"batch_size": 10}}
    return feedline.job_file(job)


@pytest.fixture
def serve(server, feedline, job):
    started = []

    def start(*options, consumers=1, file=job):
        started.append(
            feedline.start("feedline", "serve", file, "--name", "s", "--consumers", consumers, *options)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def contents(batches):
    return [[(array.dtype, array.shape, array.tobytes()) for array in batch] for batch in batches]


@pytest.fixture
def epochs(job):
    data = ds.load(job)
    return [contents(data) for _ in range(4)]


def test_each_pass_is_the_producers_next_epoch(serve, epochs):
    serve("--epochs", 2)
    data = ds.attach("s")
    assert [contents(list(data)) for _ in range(2)] == epochs[:2]
    assert [epoch["samples"] for epoch in data.stats()["epochs"]] == [96, 96]
    with pytest.raises(RuntimeError, match="served for 2 epochs"):
        list(data)


def test_facts_are_the_producers_even_after_it_has_ended(serve, job):
    def facts(data):
        rows = data._unbatched(whole=True)
        names = data.get_col_names(), data.classes, rows.classes
        return len(data), len(rows), data.get_batch_size(), data.output_shapes(), data.output_types(), names

    producer = serve("--epochs", 1)
    data = ds.attach("s")
    assert sum(1 for _ in data) == 10
    assert producer.wait() == 0
    assert facts(data) == facts(ds.load(job))
    assert facts(data)[:3] == (10, 96, 10)


def test_a_peek_takes_nothing_even_if_it_is_overwritten(serve, epochs):
    serve()
    data = ds.attach("s")
    assert data.output_shapes() == [[10, 104, 104, 3], [10]]
    for expected in epochs[:2]:
        next(iter(data))[0][:] = 0
        assert contents(data) == expected


def test_a_pass_left_early_forfeits_its_epoch(serve, epochs):
    serve()
    data = ds.attach("s")
    left = iter(data)
    assert contents(itertools.islice(left, 3)) == epochs[0][:3]
    assert contents(data) == epochs[1]
    with pytest.raises(RuntimeError, match="a later pass has taken"):
        next(left)
    data.set_epoch(0)
    with pytest.raises(RuntimeError, match="cannot go back"):
        next(iter(data))
    data.set_epoch(3)
    assert contents(data) == epochs[3]


def test_a_state_resumes_on_the_stream_served_again(serve, epochs, feedline, job):
    first = serve()
    data = ds.attach("s")
    assert data.state_dict()["epoch"] == 0
    list(data)
    list(itertools.islice(data, 4))
    state = json.loads(json.dumps(data.state_dict()))
    del data
    assert first.wait() == 0

    second = serve()
    data = ds.attach("s", timeout=100)
    data.load_state_dict(state)
    assert contents([next(iter(data))]) == epochs[1][4:5]
    assert [contents(data), contents(data)] == [epochs[1][4:], epochs[2]]
    del data
    assert second.wait() == 0

    serve("--set", "seed=1")
    with pytest.raises(RuntimeError, match="another job"):
        ds.attach("s").load_state_dict(state)


def test_a_state_is_refused_by_the_stream_of_another_number_of_shards(serve):
    first = serve("--set", "shard={num_shards: 3, shard_id: 0}")
    data = ds.attach("s")
    next(iter(data))
    state = data.state_dict()
    del data
    assert first.wait() == 0
    serve("--set", "shard={num_shards: 2, shard_id: 0}")
    with pytest.raises(RuntimeError, match="3 shards and this job has 2, but its stage 'stream'"):
        ds.attach("s").load_state_dict(state)


def test_a_length_follows_the_trainers_own_stages(serve):
    serve()
    data = ds.attach("s").project("label")
    counted = data.skip(1).repeat(2).shuffle(3).take(7).padded_batch(2)
    assert [len(data.take(3)), len(data.take(99)), len(data.repeat().take(25)), len(counted)] == [
        3,
        10,
        25,
        4,
    ]
    with pytest.raises(TypeError, match="once it has been read"):
        len(data.filter(lambda label: True).take(3))
    assert sum(1 for _ in counted) == 4


def test_a_stream_cannot_be_inside_another_source(serve):
    serve()
    data = ds.attach("s")
    for step in (data.concat, data.zip):
        with pytest.raises(RuntimeError, match="cannot be inside another source"):
            next(iter(step(data)))


def test_a_trainer_may_regroup_its_batches(serve, job):
    def joined(data):
        pairs = data.project("label").batch(2, per_batch_map=lambda labels, info: (np.concatenate(labels),))
        return [labels.tolist() for (labels,) in pairs]

    serve()
    assert joined(ds.attach("s")) == joined(ds.load(job))


def test_a_trainer_may_map_its_batches_and_use_mindspores_iterators(serve, job):
    def labels(data):
        rows = data.map(lambda label: label + 1, "label").create_dict_iterator(2, output_numpy=True)
        return [np.concatenate([row["label"] for row in rows]).tolist() for _ in range(2)]

    serve()
    assert labels(ds.attach("s")) == labels(ds.load(job))


def test_a_loaded_job_may_read_a_stream(serve, feedline, epochs):
    serve()
    data = ds.load(feedline.job_file({"source": {"stream": {"name": "s"}}}))
    next(iter(data))
    assert [contents(data), contents(data)] == epochs[:2]


def test_an_unknown_length_is_not_found_by_reading(serve, epochs):
    serve("--set", "on_error=skip")
    data = ds.attach("s")
    with pytest.raises(TypeError, match="on_error: replace"):
        len(data)
    assert contents(list(data)) == epochs[0]


def test_a_missing_or_lost_producer_is_an_exception(serve):
    with pytest.raises(RuntimeError, match="no stream is named 's'"):
        len(ds.attach("s", timeout=0))
    with pytest.raises(ValueError, match="timeout"):
        ds.attach("s", timeout=-1)
    producer = serve()
    data = ds.attach("s")
    next(iter(data))
    producer.kill()
    with pytest.raises(RuntimeError, match="lost its producer"):
        while True:
            list(data)
