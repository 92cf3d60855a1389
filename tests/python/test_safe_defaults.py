"""What Python adds to the library's rules: functions, derived datasets, and listings that are kept."""

import contextlib
import itertools
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
import warnings

import feedline as ds
import numpy as np
import pytest
from support.cache import wait_until
from support.datasets import numbers
from support.folders import class_folders, put_image
from support.outputs import tree
from support.tables import listed
from support.tfrecords import write_examples

pytestmark = pytest.mark.filterwarnings("ignore:only 1 of the")


def rows(data):
    return [x for item in data for x in item[0].ravel().tolist()]


def alone(x):
    return ds.NumpySlicesDataset({"x": x.reshape(1)})


def written(pattern="out/t-*"):
    return ds.TFRecordDataset(pattern, shuffle=False)


def read_before():
    data = written()
    rows(data)
    return ds.GeneratorDataset(lambda: iter(data), ["x"])


def opened_in_silence(x):
    try:
        with open("out/t-00001-of-00002.tfrecord", "rb"):
            return x
    except RuntimeError:
        return x


READERS = {
    "flat_map": lambda: written().flat_map(alone),
    "inside flat_map": lambda: numbers(2).flat_map(lambda x: written()),
    "per_batch_map": lambda: written().batch(2, per_batch_map=lambda x, info: (x,)),
    "filtered concat": lambda: written().filter(lambda x: x > 1) + numbers(2),
    "two deep": lambda: written().flat_map(alone).flat_map(alone),
    "a generator": read_before,
    "open": lambda: numbers(3).map(opened_in_silence),
}


@pytest.mark.parametrize("way", READERS)
@pytest.mark.parametrize("mode", list(ds.config.ErrorSamplesMode))
def test_a_save_never_overwrites_what_it_reads_through_python(tmp_path, way, mode):
    numbers(6).save("out/t", num_files=2)
    before = tree(tmp_path / "out")
    ds.config.set_error_samples_mode(mode)
    is_hidden = way in ("inside flat_map", "a generator", "open")
    with pytest.raises(RuntimeError, match="which the job reads" if is_hidden else "inside the input"):
        READERS[way]().save("out/t", num_files=2, force=True)
    assert tree(tmp_path / "out") == before
    READERS[way]().save("out/other" if is_hidden else "elsewhere/t", force=True)


def test_a_save_never_overwrites_an_array_that_it_has_mapped():
    numbers(6).save("out", file_type="npy")
    with pytest.raises(RuntimeError, match="which the job reads"):
        ds.NumpySlicesDataset({"x": np.load("out/x.npy", mmap_mode="r")[:3]}).save(
            "out", file_type="npy", force=True
        )
    assert np.load("out/x.npy").tolist() == list(range(6))


@pytest.mark.parametrize(
    "make",
    [
        lambda n: ds.GeneratorDataset(lambda: iter(range(n)), ["x"]),
        lambda n: written("in/t-*").filter(lambda x: x < n),
    ],
)
def test_a_second_save_through_a_function_needs_force(make):
    numbers(6).save("in/t")
    make(2).save("out/t")
    with pytest.raises(RuntimeError, match="force"):
        make(3).save("out/t")
    make(3).save("out/t", force=True)
    assert rows(written()) == [0, 1, 2]


def test_a_second_save_sees_a_file_that_changed_after_the_dataset_was_listed(tmp_path):
    class_folders(tmp_path / "in", "a")
    data = ds.ImageFolderDataset("in")
    data.save("out/t")
    put_image(tmp_path / "in/a/in0.png", 99)
    with pytest.raises(RuntimeError, match="source has changed"):
        data.save("out/t")


DERIVED = {
    "flat_map": lambda data: data.flat_map(alone),
    "per_batch_map": lambda data: data.batch(2, per_batch_map=lambda x, info: (x,)),
    "sizes": lambda data: data.batch(lambda info: info.get_batch_num() + 1),
    "concat": lambda data: data.filter(lambda x: x < 4) + data.filter(lambda x: x >= 4),
}


@pytest.mark.parametrize("step", DERIVED)
def test_a_save_by_several_ranks_has_each_row_once(become, step):
    for rank in (1, 0, 2):
        become(rank, 3)
        DERIVED[step](numbers(7).shard("auto")).save("out/t", num_files=2)
    become(0, 1)
    assert [row[0].tolist() for row in written()] == list(range(7))


def test_ranks_with_generators_of_their_own_are_refused_one_path(become):
    def own():
        return ds.GeneratorDataset(lambda: iter(range(int(os.environ["RANK"]), 6, 2)), ["x"])

    become(0, 2)
    with pytest.raises(RuntimeError, match="a path of its own"):
        own().shard("auto").save("out/t")
    own().save("out/t", force=True)
    become(1, 2)
    with pytest.raises(RuntimeError, match="a path of its own"):
        own().save("out/t", force=True)


def test_a_function_of_the_labels_filters_before_the_shard(become, tmp_path):
    class_folders(tmp_path / "in", "abc", 5)
    seen = []
    for rank in range(3):
        become(rank, 3)
        data = ds.ImageFolderDataset("in", decode=True, with_index=True).shard("auto")
        kept = (
            data.map(lambda label: label - 1, "label")
            .filter(lambda label: label >= 0, "label")
            .project("index")
        )
        assert len(kept) == 4
        seen += rows(kept)
        with pytest.raises(RuntimeError, match="input_columns.*reads images"):
            len(data.filter(lambda image, label, index: label > 0))
    assert set(seen) == set(range(5, 15))


@pytest.mark.parametrize(
    "step",
    [
        lambda data: data.filter(lambda x: random.random() < 0.5),
        lambda data: data.filter(lambda x, rng: rng.random() < 0.5),
        lambda data: data.flat_map(alone),
        lambda data: data.batch(2, per_batch_map=lambda x, info: (x,)).filter(lambda x: x[0] > 3),
    ],
)
def test_steps_that_leave_ranks_unequal_are_refused_unless_take_evens_them(become, step):
    become(1, 2)
    data = step(numbers(200).shard("auto"))
    with pytest.raises(RuntimeError, match='leaves the shards unequal.*remainder="exact"'):
        next(iter(data))
    assert sum(1 for _ in data.repeat().take(150)) == 150
    assert rows(step(numbers(200).shard("auto", remainder="exact")))


@pytest.mark.parametrize("shuffle", [True, False])
def test_mindspores_shards_warn_only_where_their_batches_differ(tmp_path, shuffle):
    write_examples(tmp_path / "records", [{"x": x} for x in range(65)])

    def lengths(size, **options):
        shards = [
            ds.TFRecordDataset("records", shuffle=shuffle, num_shards=2, shard_id=r, **options)
            for r in (0, 1)
        ]
        return [sum(1 for _ in shard.batch(size)) for shard in shards]

    with pytest.warns(RuntimeWarning, match="shard_equal_rows=True"):
        assert lengths(8) == [5, 4]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (lengths(5), lengths(8, shard_equal_rows=True)) == ([7, 7], [5, 5])


@pytest.mark.filterwarnings("ignore:.*ZeroDivisionError")
def test_replace_keeps_a_generators_count_and_each_row_is_the_callers():
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.REPLACE)
    data = ds.GeneratorDataset(lambda: iter(range(10)), ["x"]).map(lambda x: x + 0 // (int(x) % 3))
    seen = []
    for (x,) in data:
        seen.append(int(x))
        x[...] = -1
    assert seen == rows(data.batch(4)) == [1, 1, 2, 2, 4, 5, 5, 7, 8, 8]


def test_a_split_by_a_computed_group(tmp_path):
    for number in range(60):
        put_image(tmp_path / "in/scan" / f"patient{number % 20}_{number}.png")
    data = ds.ImageFolderDataset("in", with_path=True, decode=True)
    data = data.map(lambda path: os.path.basename(str(path)).split("_")[0], "path", "patient")
    train, validation = (rows(part.project("patient")) for part in data.split([0.7, 0.3], by="patient"))
    assert len(train + validation) == 60 and train and validation and not set(train) & set(validation)


def test_classes_are_united_or_refused_after_a_filter_too(tmp_path):
    for name, classes in (("x", "ab"), ("y", "abc"), ("z", "de")):
        class_folders(tmp_path / name, classes)
    x, y, z = (ds.ImageFolderDataset(name) for name in "xyz")
    for first in (x, x.filter(lambda label: label == 0, "label")):
        assert (first + y).get_class_indexing() == {"a": 0, "b": 1, "c": 2}
        with pytest.raises(RuntimeError, match="different classes"):
            next(iter(first + z))
    with pytest.warns(RuntimeWarning, match="unless a function has numbered them anew"):
        assert sorted(set(rows((x + z.map(lambda label: label + 2, "label")).project("label")))) == [
            0,
            1,
            2,
            3,
        ]


def grow_folder(tmp_path, number):
    put_image(tmp_path / "in/a" / f"{99 - number}.png", number)
    return ds.ImageFolderDataset("in", with_index=True)


def grow_records(tmp_path, number):
    write_examples(tmp_path / f"part{99 - number}", [{"x": number}])
    return ds.TFRecordDataset("part*", with_index=True)


def grow_list(tmp_path, number):
    with open(tmp_path / "list.txt", "a") as file:
        print(put_image(tmp_path / f"{number}.png").name, file=file)
    return ds.load(
        {"source": {"concat": [{"source": {"file_list": {"path": "list.txt", "with_index": True}}}]}}
    )


@pytest.mark.parametrize("grow", [grow_folder, grow_records, grow_list])
def test_length_passes_and_states_agree_whatever_files_arrive(tmp_path, grow):
    data = [grow(tmp_path, number) for number in range(4)][-1].project("index")
    derived = data.batch(2, per_batch_map=lambda x, info: (x,))
    assert len(data) == 4
    grow(tmp_path, 4)
    state = data.state_dict()
    assert len(grow(tmp_path, 5)) == 6
    data.load_state_dict(state)
    ds.config.set_num_parallel_workers(3)
    for items in (data, data.create_tuple_iterator(num_epochs=1, output_numpy=True), data.batch(3), derived):
        assert sorted(rows(items)) == [0, 1, 2, 3]


def test_the_parts_of_a_split_share_one_listing(tmp_path):
    for number in range(20):
        grow_folder(tmp_path, number)
    train, validation = ds.ImageFolderDataset("in", shuffle=False, decode=True).split([0.5, 0.5])
    seen = [image.max() for image, _ in train]
    grow_folder(tmp_path, 20)
    assert sorted(seen + [image.max() for image, _ in validation]) == list(range(20))


def test_an_array_that_is_written_anew_is_an_error_and_no_other_length():
    np.save("x.npy", np.arange(4))
    data = ds.load({"source": {"npy": {"x": "x.npy"}}})
    assert len(data) == 4
    np.save("x.npy", np.arange(5))
    with pytest.raises(RuntimeError, match="make the dataset again"):
        rows(data)


@pytest.mark.parametrize("own_seed", [None, 8])
def test_a_process_with_no_seed_takes_that_of_a_pickled_dataset(feedline, own_seed):
    ds.config.set_seed(7)
    sent = pickle.dumps(numbers(30, shuffle=True))
    script = "import feedline, pickle, sys\n" + f"feedline.config.set_seed({own_seed})\n" * bool(own_seed)
    script += "print([int(x) for x, in pickle.load(sys.stdin.buffer)])"
    output = subprocess.check_output([sys.executable, "-c", script], input=sent, env=feedline.env)
    ds.config.set_seed(own_seed or 7)
    assert output.decode().strip() == str(rows(numbers(30, shuffle=True)))


def test_a_resumed_epoch_with_another_seed_ends_or_is_left_while_functions_run():
    def seeded(seed):
        job = {"engine_seed": seed, "source": listed(x=range(40)), "shuffle": True}
        return ds.load(job).map(lambda x: x + 0).batch(4)

    whole, data = rows(seeded(1)), seeded(1)
    next(iter(data))
    state = [data.state_dict() for _ in data][2]
    for _ in range(20):
        resumed = seeded(2)
        resumed.load_state_dict(state)
        batches = iter(resumed)
        next(batches), next(batches)
        del batches
        resumed.load_state_dict(state)
        assert [x for (batch,) in resumed if not time.sleep(0.001) for x in batch.tolist()] == whole[12:]
        assert sorted(rows(resumed)) == list(range(40))


def test_a_filter_before_the_shard_follows_what_changes_between_epochs(become):
    become(0, 2)
    data = numbers(16).shard("auto").filter(lambda x: x < limit, "x")
    for limit in (4, 8, 12):
        assert rows(data) == list(range(0, limit, 2))


def test_ctrl_c_ends_a_filter_that_planning_tries(become):
    calls = itertools.count()

    def keep(x):
        if next(calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.001)
        return True

    become(0, 2)
    with pytest.raises(KeyboardInterrupt):
        len(numbers(100_000).shard("auto").filter(keep, "x"))
    wait_until(lambda: all(thread.name != "feedline-plan" for thread in threading.enumerate()))
    assert next(calls) < 50_000


def test_a_filtered_concat_may_have_steps_that_need_its_filter_or_its_batches(tmp_path):
    class_folders(tmp_path / "in", "ab", 4)
    data = ds.ImageFolderDataset("in", shuffle=False, decode=True)
    ones = data.filter(lambda label: label == 1, "label")
    part = ones.split([3, 1])[0].filter(lambda label: True, "label")
    assert rows((part + data).project("label")) == [1] * 3 + [0] * 4 + [1] * 4
    first, second = (
        each.batch(2).map(ds.transforms.OneHot(2), "label").map(ds.vision.MixUpBatch(), ["image", "label"])
        for each in (ones, data)
    )
    assert sum(1 for _ in first + second) == 6


@pytest.mark.filterwarnings("ignore:the old output")
@pytest.mark.parametrize("has_old", [False, True])
@pytest.mark.parametrize("failed", [(0, 1), (1, 0)])
@pytest.mark.parametrize("again", [(0, 1), (1, 0)])
def test_ranks_never_publish_the_files_of_two_runs(become, has_old, failed, again):
    def save(rank, function, **options):
        become(rank, 2)
        numbers(8).map(function).shard("auto").save("out/t", num_files=2, **options)

    if has_old:
        numbers(3).save("out/t")
    for rank in failed:
        with pytest.raises(ZeroDivisionError) if rank == 1 else contextlib.nullcontext():
            save(rank, lambda x, rank=rank: x + 100 // (1 - rank), force=has_old)
    with pytest.raises(RuntimeError, match="force"):
        save(again[0], lambda x: x + 200)
    for amount in (200, 300):
        for rank in again:
            save(rank, lambda x, amount=amount: x + amount, force=True)
        become(0, 1)
        assert rows(written()) == list(range(amount, amount + 8))


def test_a_cache_after_with_valid_changes_no_later_functions_draws(server):
    same = ds.transforms.not_random(lambda x: x, version=1)
    data = ds.load({"source": listed(x=range(8))}).shard(2, 0, with_valid=True).map(same, "x")
    plain, cached = (rows(each.map(lambda x, rng: rng.random(), "x")) for each in (data, data.cache()))
    assert cached == plain and len(set(plain)) == 4
