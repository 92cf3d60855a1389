"""Small things that MindSpore's scripts do, with samplers, text and ops."""

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision


def numbers(count, **options):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], **options)


def firsts(data):
    return [row[0].tolist() for row in data]


def test_a_sampler_picks_among_a_distributed_childs_rows():
    sampler = ds.SubsetSampler([2, 0])
    sampler.add_child(ds.DistributedSampler(2, 1, shuffle=False))
    assert firsts(numbers(8, sampler=sampler)) == [5, 1]


def test_a_sampler_is_reset_between_passes():
    class Stepping(ds.Sampler):
        row = 0

        def __iter__(self):
            return iter([self.row])

        def reset(self):
            self.row += 1

    data = numbers(8, sampler=Stepping()).repeat(3)
    assert len(data) == 3 and firsts(data) + firsts(data) == list(range(6))


def test_text_is_padded_with_text():
    data = ds.GeneratorDataset([(np.array(["a"]),), (np.array(["", "bc"]),)], ["x"], shuffle=False)
    assert firsts(data.padded_batch(2, pad_info={"x": ([3], "<pad>")})) == [
        [["a", "<pad>", "<pad>"], ["", "bc", "<pad>"]]
    ]
    with pytest.raises(RuntimeError, match="cannot be padded with text"):
        firsts(numbers(2).padded_batch(2, pad_info={"x": (None, "-")}))


def test_an_empty_array_of_text_keeps_its_shape():
    ((empty,),) = ds.GeneratorDataset([(np.empty((0, 4), str),)], ["x"])
    assert (empty.shape, empty.dtype.kind) == ((0, 4), "U")


def test_columns_may_be_joined_inside_a_combinator():
    twice = [transforms.Duplicate(), transforms.Concatenate()]
    for op in transforms.RandomApply(twice, 1), transforms.RandomChoice([transforms.Compose(twice)]):
        assert firsts(ds.NumpySlicesDataset([[1, 2]]).map(op)) == [[1, 2, 1, 2]]


def test_frames_from_python_are_flipped_in_a_pipeline():
    clips = np.arange(2 * 3 * 4 * 5 * 3, dtype=np.uint8).reshape(2, 3, 4, 5, 3)
    data = ds.NumpySlicesDataset(clips, shuffle=False)
    assert firsts(data.map(vision.HorizontalFlip())) == clips[..., ::-1, :].tolist()
    assert firsts(data.batch(2).map(vision.VerticalFlip())) == [clips[:, :, ::-1].tolist()]


def test_to_tensor_warns_of_a_type_that_holds_no_fractions():
    data = ds.NumpySlicesDataset(np.uint8([[[[0], [254], [255]]]])).map(vision.ToTensor(np.int32))
    with pytest.warns(RuntimeWarning, match="choose a float type"):
        assert firsts(data) == [[[[0, 0, 1]]]]


def test_bytes_stay_bytes_through_the_cache_only_under_the_patch(server):
    class Patched(ds.NumpySlicesDataset):
        _as_mindspore = True

    for source, expected in (Patched, [[b"ab"], [b"c"]]), (ds.NumpySlicesDataset, [["ab"], ["c"]]):
        data = source(np.array([[b"ab"], [b"c"]]), shuffle=False).map(lambda x: x).cache(version=1)
        for _ in range(2):
            assert firsts(data.create_tuple_iterator(num_epochs=1, output_numpy=True)) == expected
        assert [each["cache"]["memory_hits"] for each in data.stats()["epochs"]] == [0, 2]


def test_under_the_patch_no_usage_reads_both_parts_with_a_warning(tmp_path):
    class Patched(ds.Cifar10Dataset):
        _as_mindspore = True

    for name in *(f"data_batch_{number}" for number in range(1, 6)), "test_batch":
        (tmp_path / f"{name}.bin").write_bytes(bytes(3073))
    with pytest.warns(RuntimeWarning, match="both training and test rows"):
        assert len(Patched(tmp_path)) == 6
