import threading
import time
import traceback
import weakref

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from PIL import Image, ImageOps
from support.datasets import firsts, numbers, photo_folder
from support.images import assert_same, noise


@pytest.fixture
def photos(tmp_path):
    return ds.ImageFolderDataset(photo_folder(tmp_path / "a"), shuffle=False)


def test_functions_mix_with_ops_and_may_write_to_their_input(photos):
    def darken(image):
        image //= 2
        return image

    data = photos.map([vision.Decode(), darken, vision.HorizontalFlip(), lambda x: x[2:], vision.HWC2CHW()])
    for number, (image, _) in zip(range(12), data, strict=True):
        assert_same(image, (noise(24, 32, 3, seed=number) // 2)[2:, ::-1].transpose(2, 0, 1))


def test_after_to_pil_functions_get_pillow_images_and_resizing_is_pillows(photos):
    data = photos.map(
        [vision.Decode(to_pil=True), ImageOps.mirror, ImageOps.invert, vision.Resize((6, 8)), ImageOps.flip]
    )
    expected = ImageOps.invert(Image.fromarray(noise(24, 32, 3))).resize((8, 6), Image.BILINEAR).rotate(180)
    assert np.abs(next(iter(data))[0].astype(int) - np.asarray(expected)).max() <= 1


def test_outputs_keep_their_places_or_come_first():
    data = ds.NumpySlicesDataset({"a": [1], "b": [2], "c": [3]})

    def only(dataset):
        return {
            name: int(value) for name, value in next(dataset.create_dict_iterator(output_numpy=True)).items()
        }

    assert list(only(data.map(lambda c, b: (c + b, b), ["c", "b"], ["sum", "b"])).items()) == [
        ("a", 1),
        ("b", 2),
        ("sum", 5),
    ]
    assert list(only(data.map(lambda b, c: b * c, ["b", "c"], "product")).items()) == [
        ("product", 6),
        ("a", 1),
    ]
    assert list(only(data.map(transforms.Duplicate(), "c", ["c", "d"]))) == ["c", "d", "a", "b"]
    assert list(only(data.map(transforms.TypeCast(np.int8), output_columns="z"))) == ["z", "b", "c"]
    assert len(data.filter(lambda c, a: c - a == 2, ["c", "a"])) == 1
    with pytest.raises(RuntimeError, match="more outputs"):
        only(data.map(lambda a: (a, a)))


def test_combinators_hold_functions():
    chosen = firsts(
        numbers(200).map(
            transforms.RandomChoice(
                [lambda x: 0 * x, transforms.Compose([lambda x: 0 * x, transforms.Fill(1)])]
            )
        )
    )
    assert 70 < chosen.count(1) == 200 - chosen.count(0) < 130


class OddError(KeyError):
    pass


def fails_on_class_one(image, label):
    if label == 1:
        raise OddError("no such label")
    return image, label


def test_an_exception_keeps_its_type_and_traceback_and_gains_the_file(photos):
    rows = iter(photos.map(fails_on_class_one, ["image", "label"]))
    assert [int(next(rows)[1]) for _ in range(4)] == [0] * 4
    with pytest.raises(
        OddError, match=r"class1/004.png: fails_on_class_one: OddError: 'no such label'"
    ) as caught:
        next(rows)
    assert isinstance(caught.value, RuntimeError)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].line == 'raise OddError("no such label")'


def test_an_exception_with_arguments_of_its_own_keeps_its_type():
    class BadRow(ValueError):
        def __init__(self, row, reason):
            super().__init__(f"{row} is {reason}")
            self.row = row

    def fail(x):
        raise BadRow(int(x), "odd")

    with pytest.raises(BadRow, match="row 0.*0 is odd") as caught:
        firsts(numbers(3).map(fail))
    assert (caught.value.row, caught.value.args) == (0, ("0 is odd",))


def test_several_columns_in_a_list_are_explained():
    with pytest.raises(RuntimeError, match="as a tuple"):
        firsts(numbers(3).map(lambda x: [x, [x]]))


def test_skipped_rows_do_not_all_keep_their_arrays_until_their_batch_is_delivered():
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.SKIP)
    ds.config.set_num_parallel_workers(1)
    inputs = []

    def count_alive(x):
        inputs.append(weakref.ref(x))
        if x < 200:
            raise ValueError("bad")
        return sum(each() is not None for each in inputs)

    with pytest.warns(RuntimeWarning, match="ValueError: bad") as heard:
        ((alive,),) = firsts(iter(numbers(201).map(count_alive).batch(2)))
    assert len(heard) == 200 and alive < 20


def test_stop_iteration_in_a_function_does_not_end_the_epoch():
    with pytest.raises(RuntimeError, match="StopIteration"):
        firsts(numbers(3).map(lambda x: next(iter(()))))


def test_bad_rows_are_warned_of_when_skipped(photos):
    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.SKIP)
    data = photos.map(fails_on_class_one, ["image", "label"])
    with pytest.warns(RuntimeWarning, match="class1/00[4-7].png.*no such label") as heard:
        assert [int(label) for _, label in data] == [0] * 4 + [2] * 4
    assert [warning.filename for warning in heard] == [__file__] * 4
    assert data.stats()["epochs"][-1]["errors"] == 4


def test_a_generators_exception_is_never_skipped():
    def rows():
        yield 1
        raise OSError(5, "the disk has gone")

    ds.config.set_error_samples_mode(ds.config.ErrorSamplesMode.SKIP)
    with pytest.raises(OSError, match="rows, row 1: .*the disk has gone") as caught:
        firsts(ds.GeneratorDataset(rows, "x"))
    assert caught.value.errno == 5


def test_a_generator_object_whose_rows_cannot_be_kept_is_read_once_and_then_refused():
    class Row(list):
        __reduce_ex__ = None

    data = ds.GeneratorDataset((Row([x]) for x in range(3)), "x")
    assert firsts(list(data)) == [0, 1, 2]
    with pytest.raises(RuntimeError, match="only once"):
        firsts(data)


def test_a_source_with_one_worker_is_never_called_twice_at_once():
    class Reusing:
        def __init__(self):
            self.row = np.zeros(1000, int)

        def __len__(self):
            return 60

        def __getitem__(self, index):
            self.row[...] = index
            time.sleep(0.001)
            return self.row

    ds.config.set_num_parallel_workers(6)
    assert [set(row) for row in firsts(ds.GeneratorDataset(Reusing(), "x", shuffle=False))] == [
        {x} for x in range(60)
    ]


def test_a_worker_keeps_its_thread_locals():
    local = threading.local()

    def count(x):
        local.calls = getattr(local, "calls", 0) + 1
        return local.calls

    ds.config.set_num_parallel_workers(1)
    assert firsts(numbers(5).map(count)) == [1, 2, 3, 4, 5]


def test_an_op_called_inside_a_function_draws_from_the_rows_seed():
    crop = vision.RandomCrop(1)

    def epoch(workers):
        ds.config.set_num_parallel_workers(workers)
        return firsts(numbers(20).map(lambda x: crop(noise(50, 50, 3))))

    assert epoch(1) == epoch(4)
    assert len({str(pixel) for pixel in epoch(2)}) > 15


def test_a_cache_follows_a_function_only_with_a_version(server, photos):
    def sizes(function):
        data = photos.map(function).cache()
        return firsts(data), data.stats()["epochs"][-1]["cache"]["misses"]

    with pytest.raises(RuntimeError, match="declares no version"):
        sizes(transforms.not_random(lambda x: x.size))
    first, misses = sizes(transforms.not_random(lambda x: x.size, version=1))
    assert misses == 12
    assert sizes(transforms.not_random(lambda x: x.size, version=1)) == (first, 0)
    assert sizes(transforms.not_random(lambda x: x.size, version=2)) == (first, 12)
    assert sizes(transforms.not_random(lambda x: x.ndim, version=1)) == ([1] * 12, 12)


def test_decrypt_reads_each_file(tmp_path):
    folder = photo_folder(tmp_path / "a")
    for path in folder.glob("*/*"):
        path.write_bytes(path.read_bytes()[::-1])
    data = ds.ImageFolderDataset(
        folder, shuffle=False, decode=True, decrypt=lambda path: (folder / path).read_bytes()[::-1]
    )
    image, _ = next(iter(data))
    assert_same(image, noise(24, 32, 3))


def test_a_maps_step_hook_decides_what_the_rows_up_to_the_next_become():
    class Counting(ds.DSCallback):
        calls = 0

        def ds_step_begin(self, context):
            self.calls += 1

    counting = Counting(step_size=2)
    data = numbers(5).map(lambda x: x + 100 * counting.calls, callbacks=counting).batch(5)
    assert (len(data), data.output_shapes(), counting.calls) == (1, [[5]], 0)
    assert [firsts(data), firsts(data)] == [[[100, 101, 202, 203, 304]], [[400, 401, 502, 503, 604]]]


def test_random_ops_between_step_hooks_draw_anew_for_each_row_and_epoch():
    class Idle(ds.DSCallback):
        def ds_step_end(self, context): ...

    data = numbers(4).map(lambda x, rng: rng.random(), callbacks=Idle())
    assert len({*firsts(data), *firsts(data)}) == 8
