"""Generators as sources: read again, counted, split, joined and dealt."""

import itertools

import feedline as ds
import numpy as np
import pytest
from feedline import _replay, transforms


def counting(end, start=0):
    return ds.GeneratorDataset(lambda: iter(range(start, end)), ["x"])


def numbers(count, **options):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], **options or {"shuffle": False})


def firsts(data):
    return [row[0].tolist() for row in data]


def test_a_generator_object_is_counted_and_read_in_every_epoch():
    def refilling():
        row = np.zeros(2)
        for row[:] in range(3):
            yield row

    data = ds.GeneratorDataset(refilling(), ["x"])
    assert data.output_shapes() == [[2]] and data.get_dataset_size() == 3
    assert firsts(data) == firsts(data) == [[0, 0], [1, 1], [2, 2]]
    assert len(firsts(data.repeat(2))) == 6


def test_a_generator_object_that_is_too_large_to_keep_still_gives_one_epoch(monkeypatch):
    monkeypatch.setattr(_replay, "MOST_BYTES", 10 << 10)
    data = ds.GeneratorDataset(iter(range(100)), ["x"])
    with pytest.raises(TypeError, match="pass the function"):
        data.get_dataset_size()
    assert firsts(data) == list(range(100))
    with pytest.raises(RuntimeError, match="only once"):
        firsts(data)


def test_a_generator_object_that_has_failed_does_not_seem_shorter():
    data = ds.GeneratorDataset((1 // (2 - each) for each in range(4)), ["x"])
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            firsts(data)


@pytest.mark.parametrize("randomize", [False, True])
def test_a_generators_parts_are_disjoint_and_the_same_in_every_epoch(randomize):
    parts = counting(50).map(lambda x: x).split([0.8, 0.2], randomize)
    first, second = map(firsts, parts)
    assert (len(first), len(parts[1]), sorted(first + second)) == (40, 10, list(range(50)))
    assert (second == list(range(40, 50))) is not randomize
    assert firsts(parts[1]) == second


def test_a_generators_part_resumes():
    def part():
        return counting(30).split([20, 10])[0].batch(3)

    data = part()
    begun = firsts(itertools.islice(data, 2))
    resumed = part()
    resumed.load_state_dict(data.state_dict())
    assert begun + firsts(resumed) == firsts(part())


def test_a_generator_that_grows_after_its_split_is_refused():
    rows = list(range(4))
    part, _ = ds.GeneratorDataset(lambda: iter(rows), ["x"]).split([2, 2])
    rows.append(4)
    with pytest.raises(RuntimeError, match="more rows than the 4"):
        firsts(part)


@pytest.mark.parametrize("source", [numbers, counting])
def test_parts_of_shuffled_rows_do_not_leak(source):
    part, _ = source(40).shuffle(40).map(transforms.TypeCast(np.int32)).split([0.5, 0.5], randomize=False)
    first, second = firsts(part), firsts(part)
    assert first != second and sorted(first) == sorted(second) == list(range(20))


def test_a_concat_of_generators_is_dealt():
    data, shards = counting(3) + counting(8, 3), []
    for rank in range(3):
        data.use_sampler(ds.DistributedSampler(3, rank, shuffle=False))
        shards.append(firsts(data))
    assert shards == [[0, 3, 6], [1, 4, 7], [2, 5]]


@pytest.mark.parametrize(
    "wrap", [lambda rows: rows, lambda rows: lambda: iter(rows)], ids=["rows", "generator"]
)
@pytest.mark.parametrize("other", [np.float32(1), np.int32([1])], ids=["type", "rank"])
def test_a_concat_refuses_the_first_row_of_another_type(wrap, other):
    parts = [ds.GeneratorDataset(wrap([(each,)] * 50), ["x"], shuffle=False) for each in (np.int32(1), other)]
    rows = iter(parts[0] + parts[1])
    assert len(list(itertools.islice(rows, 50))) == 50
    with pytest.raises(RuntimeError, match=r"'x' is int32\[\] in job 0 but .* in job 1"):
        next(rows)


def test_rows_that_never_end_can_be_repeated():
    assert firsts(counting(2).repeat().map(lambda x: x).repeat().take(5)) == [0, 1, 0, 1, 0]


def test_a_repeated_generator_is_not_split_and_a_computed_column_splits_shuffled_rows():
    with pytest.raises(RuntimeError, match="needs rows by number"):
        counting(4).repeat(2).split([4, 4])
    grouped = numbers(40).shuffle(8).map(lambda x: (x, x // 4), "x", ["x", "group"])
    parts = [{x // 4 for x in firsts(part)} for part in grouped.split([0.5, 0.5], by="group")]
    assert not parts[0] & parts[1] and len(parts[0] | parts[1]) == 10


def test_an_empty_list_suits_any_part_of_a_concat():
    parts = [ds.GeneratorDataset([(row,)], ["x"]) for row in ([], [1])]
    assert firsts(parts[0] + parts[1]) == [[], [1]]
