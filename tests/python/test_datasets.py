import json
import pickle

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from PIL import Image
from support.datasets import firsts, numbers, photo_folder
from support.images import assert_same, noise
from support.tfrecords import write_examples


def training(folder):
    data = ds.ImageFolderDataset(folder).map(vision.Decode(), "image")
    ops = [vision.RandomResizedCrop(16, antialias=True), vision.RandomHorizontalFlip(), vision.ToTensor()]
    return data.map(ops, "image").map(transforms.OneHot(3), "label").batch(5)


def test_an_image_folder_gives_its_pixels_labels_and_facts(tmp_path):
    data = ds.ImageFolderDataset(photo_folder(tmp_path / "a"), shuffle=False, decode=True)
    for number, (image, label) in zip(range(12), data, strict=True):
        assert_same(image, noise(24, 32, 3, seed=number))
        assert_same(label, np.array(number // 4, np.int32))
    batches = data.batch(5).repeat(2)
    assert (len(batches), batches.get_batch_size(), batches.get_repeat_count()) == (6, 5, 2)
    assert batches.get_col_names() == ["image", "label"]
    assert batches.output_shapes() == [[5, 24, 32, 3], [5]]
    assert batches.output_shapes(estimate=True) == [[None, 24, 32, 3], [None]]
    assert batches.output_types() == [np.uint8, np.int32]
    assert (batches.num_classes(), batches.get_class_indexing()) == (
        3,
        {"class0": 0, "class1": 1, "class2": 2},
    )


def test_its_job_file_gives_the_same_bytes_in_the_command_and_when_loaded(feedline, tmp_path):
    ds.config.set_seed(9)
    data = training(photo_folder(tmp_path / 'a "b": #é😀\u2028'))
    ours = [image for _ in range(2) for image, _ in data]
    file = tmp_path / "job.yaml"
    file.write_text(data.to_yaml() + "  - dump: {path: dumped}\n")
    feedline.run(file, "--epochs", 2)
    theirs = [np.load(path) for path in sorted((tmp_path / "dumped" / "image").iterdir())]
    ds.config.set_seed(1)
    loaded = ds.load(file)
    extended = ds.load(file).take(-1)
    for others in (theirs, *([image for _ in range(2) for image, _ in each] for each in (loaded, extended))):
        for mine, other in zip(ours, others, strict=True):
            assert_same(mine, other)
    assert not np.array_equal(ours[0], ours[3])


def test_a_loaded_job_takes_overrides_and_its_errors_name_the_line(tmp_path):
    photo_folder(tmp_path / "007")
    file = tmp_path / "job.yaml"
    file.write_text(
        "\ufeffsource: {image_folder: missing}\nstages:\n  - decode\n  - resize: 8\n  - rescale: "
        "{rescale: .5, shift: 1e-7}\n  - batch: 4\n"
    )
    overrides = {
        "source.image_folder.path": "007",
        "stages.resize.size": (3, 2),
        "stages.batch.drop_remainder": True,
    }
    assert ds.load(file, overrides).skip(1).output_shapes()[0] == [4, 3, 2, 3]
    assert '"shift": 1e-07' in ds.load(file).to_yaml()
    with pytest.raises(RuntimeError, match=r"job.yaml, line 3: decode"):
        next(iter(ds.load(file, {**overrides, "stages.decode.column": "picture"})))
    file.write_text("source: {image_folder: a}\nstages:\n  - resise: 8\n")
    with pytest.raises(ValueError, match=r"job.yaml, line 3: unknown stage 'resise'; did you mean 'resize'"):
        ds.load(file)


def test_stages_match_their_plain_python_meaning():
    rows = list(range(10))
    data = numbers(10)
    assert firsts(data.skip(2).take(5).repeat(2).batch(4)) == [[2, 3, 4, 5], [6, 2, 3, 4], [5, 6]]
    assert firsts(data.filter(lambda x: x % 3 == 0)) == rows[::3]
    assert len(data.filter(lambda x: x % 3 == 0).batch(3)) == 2
    assert firsts(data + data.take(2)) == [*rows, 0, 1]
    assert firsts(data.shard(3, 1, "exact")) == rows[1::3]
    assert firsts(numbers(5, num_shards=3, shard_id=2)) == [2, 0]
    assert firsts(data.flat_map(lambda x: numbers(int(x) % 2 + 1)).take(5)) == [0, 0, 1, 0, 0]
    pairs = ds.zip((data.rename("x", "y").skip(7), data))
    assert [list(map(int, row)) for row in pairs.project(["x", "y"])] == [[0, 7], [1, 8], [2, 9]]
    first, second = data.split([0.7, 0.3])
    assert (sorted(firsts(first) + firsts(second)), len(second)) == (rows, 3)
    shuffled = firsts(data.shuffle(10))
    assert sorted(shuffled) == rows != shuffled


def test_datasets_that_are_read_in_sequence_can_be_combined_too():
    odd = numbers(10).filter(lambda x: x % 2)
    generated = ds.GeneratorDataset(lambda: (10 * x for x in range(3)), "x")
    assert firsts((odd + generated).batch(4)) == [[1, 3, 5, 7], [9, 0, 10, 20]]
    pairs = odd.zip(generated.rename("x", "y"))
    assert ([list(map(int, row)) for row in pairs], len(pairs)) == ([[1, 0], [3, 10], [5, 20]], 3)


def test_padding_and_buckets():
    data = ds.NumpySlicesDataset(
        {"tokens": [[1], [1, 2, 3], [4, 5], [6, 7, 8, 9]], "id": [0, 1, 2, 3]}, shuffle=False
    )
    assert firsts(data.padded_batch(2, pad_info={"tokens": ([4], -1)}))[0] == [[1, -1, -1, -1], [1, 2, 3, -1]]
    expected = [[[1, 0], [4, 5]], [[1, 2, 3, 0], [6, 7, 8, 9]]]
    assert firsts(data.bucket_batch_by_length(["tokens"], [3], [2, 2])) == expected
    by_function = data.bucket_batch_by_length(
        ["id", "tokens"], [6], [2, 2], lambda _, tokens: 2 * len(tokens)
    )
    assert (firsts(by_function), by_function.get_col_names()) == (expected, ["tokens", "id"])


def test_per_batch_map_gets_lists_and_a_function_may_choose_the_size():
    def add_place(xs, info):
        return [x + 100 * info.get_batch_num() + 1000 * info.get_epoch_num() for x in xs]

    data = numbers(5).batch(2, per_batch_map=add_place, input_columns=["x"])
    assert (len(data), data.get_batch_size()) == (3, 2)
    assert [firsts(data), firsts(data)] == [[[0, 1], [102, 103], [204]], [[1000, 1001], [1102, 1103], [1204]]]
    assert firsts(numbers(6).batch(lambda info: info.get_batch_num() + 1)) == [[0], [1, 2], [3, 4, 5]]


def test_tfrecord_takes_a_schema_as_an_object_or_a_file(tmp_path):
    write_examples(tmp_path / "a-0.tfrecord", [{"n": n, "name": f"né{n}", "xy": [0.5, n]} for n in range(6)])
    schema = ds.Schema()
    schema.add_column("xy", np.float16, [2, 1])
    schema.add_column("name", "string", [])
    xy, name = list(ds.TFRecordDataset("a-*.tfrecord", schema, shuffle=False))[3]
    assert_same(xy, np.array([[0.5], [3]], np.float16))
    assert name == "né3"
    (tmp_path / "schema.json").write_text(
        json.dumps({"numRows": 2, "columns": {"n": {"type": "int8", "rank": 0}}})
    )
    assert firsts(ds.TFRecordDataset("a-0.tfrecord", "schema.json", shuffle=False)) == [0, 1]
    assert firsts(ds.TFRecordDataset("a-0.tfrecord", "schema.json", num_samples=4, shuffle=False)) == [
        0,
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", "f2", "f8", "U3"])
def test_every_type_comes_back_as_it_went_in(dtype):
    values = np.arange(12).reshape(3, 4).T.astype(dtype)
    for data in (
        ds.NumpySlicesDataset(values, shuffle=False),
        ds.GeneratorDataset(lambda: iter(values), "x"),
    ):
        ((batch,),) = data.map(lambda x: x).batch(4)
        np.testing.assert_array_equal(batch, values)
        assert batch.dtype.kind == "U" or batch.dtype.name == values.dtype.name


def test_a_session_cache_is_filled_once_and_reports_its_rows(server, feedline, tmp_path):
    session = int(feedline.call("cache_admin", "-g").stdout.split()[-1])
    cache = ds.DatasetCache(session)
    data = ds.ImageFolderDataset(photo_folder(tmp_path / "a")).map(vision.Decode(), cache=cache)
    with pytest.raises(RuntimeError, match="not been used"):
        cache.get_stat()
    assert [sum(1 for _ in data) for _ in range(2)] == [12, 12]
    assert [epoch["cache"]["misses"] for epoch in data.stats()["epochs"]] == [12, 0]
    stat = cache.get_stat()
    assert (stat.num_mem_cached, stat.num_disk_cached) == (12, 0)
    assert 24 * 32 * 3 <= stat.avg_cache_sz < 24 * 32 * 3 + 256
    with pytest.raises(RuntimeError, match="session"):
        ds.ImageFolderDataset("a", cache=ds.DatasetCache(session % 1000 + 1)).create_dict_iterator(
            output_numpy=True
        )


def test_the_command_can_fill_the_cache_for_python(server, feedline, tmp_path):
    folder = photo_folder(tmp_path / "a")
    feedline.run({"source": {"image_folder": {"path": folder}}, "stages": ["decode", {"resize": 8}, "cache"]})
    data = ds.ImageFolderDataset(folder).map([vision.Decode(), vision.Resize(8)], "image").cache()
    assert sum(1 for _ in data) == 12
    assert data.stats()["epochs"][0]["cache"]["misses"] == 0


def test_a_new_iterator_serves_a_replaced_file(server, tmp_path):
    data = ds.ImageFolderDataset(photo_folder(tmp_path / "a"), shuffle=False, decode=True).cache()
    list(data)
    Image.fromarray(noise(5, 5, 3)).save(tmp_path / "a" / "class0" / "000.png")
    assert_same(next(data.create_dict_iterator(output_numpy=True))["image"], noise(5, 5, 3))


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: ds.ImageFolderDataset("missing"), ValueError),
        (lambda: ds.ImageFolderDataset(".", shuffle=True, sampler=[0]), RuntimeError),
        (lambda: ds.ImageFolderDataset(".", num_shards=2), RuntimeError),
        (lambda: ds.ImageFolderDataset(".", num_shards=2, shard_id=2), ValueError),
        (lambda: ds.ImageFolderDataset(".", shuffle="yes"), TypeError),
        (lambda: ds.TFRecordDataset("missing-*"), ValueError),
        (lambda: ds.DatasetCache("12"), TypeError),
        (lambda: ds.DatasetCache(12, hostname="example"), RuntimeError),
        (lambda: ds.PKSampler(2, num_class=2), NotImplementedError),
        (lambda: numbers(3).batch(0), ValueError),
        (lambda: numbers(3).batch(2.0), TypeError),
        (lambda: numbers(3).take(0), ValueError),
        (lambda: numbers(3).map(vision.Decode), ValueError),
        (lambda: numbers(3).map(abs, column_order=["x"]), TypeError),
        (lambda: numbers(3).split([1, 1]), RuntimeError),
        (lambda: numbers(3).to_yaml(), ValueError),
        (lambda: len(numbers(3).repeat()), TypeError),
    ],
)
def test_bad_arguments_raise_what_mindspore_raises(make, error):
    with pytest.raises(error):
        make()


def test_repr_shows_the_plan(tmp_path):
    text = repr(training(photo_folder(tmp_path / "a")).map(np.sqrt))
    assert all(
        word in text for word in ("image_folder", "shuffle: true", "random_resized_crop", "batch", "sqrt")
    )


def test_a_sampler_on_a_concat_or_a_split_reaches_the_datasets_made_from_it_and_pickles():
    joined = numbers(4) + ds.PaddedDataset([{"x": np.int64(-1)}])
    part = numbers(6).split([5, 1], randomize=False)[0]
    batches = [joined.batch(9), part.batch(9)]
    for data in joined, part:
        data.use_sampler(ds.DistributedSampler(2, 1, shuffle=False))
    assert list(map(firsts, batches)) == [[[1, 3]], [[1, 3, 0]]]
    assert list(map(firsts, pickle.loads(pickle.dumps(batches)))) == [[[1, 3]], [[1, 3, 0]]]
