"""`data.shuffle(by=...)`."""

import feedline as ds
import pytest
from support.blocks import column, sorted_classes
from support.datasets import numbers


def indices(data):
    return [int(index) for batch in data.project("index").batch(500) for index in batch[0]]


@pytest.mark.parametrize("by", ["rows", "blocks", "files"])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_it_takes_the_place_of_the_sources_own_shuffle(feedline, tmp_path, by, is_compressed):
    def read(**options):
        return ds.TFRecordDataset("part-*", columns_list=["label"], with_index=True, **options)

    job = {"source": sorted_classes(tmp_path, 5, 60, is_compressed=is_compressed), "stages": [{"batch": 500}]}
    job["shuffle"] = {"by": by, "buffer_size": 140}
    expected = column(feedline, job)
    assert indices(read().shuffle(140, by=by)) == expected
    assert indices(read(shuffle=False).rename("label", "y").shuffle(140, by=by)) == expected
    own = column(feedline, {**job, "shard": {"num_shards": 2, "shard_id": 1}})
    assert indices(read(num_shards=2, shard_id=1).shuffle(140, by=by)) == own
    assert indices(read().shuffle(140, by=by).shard(2, 1)) == own
    taken = indices(read(shuffle=False).take(90).shuffle(by=by))
    assert taken != sorted(taken) == list(range(90))


def test_by_files_a_loop_starts_before_the_files_are_counted(tmp_path):
    sorted_classes(tmp_path, 2, 3500, files=2)
    data = ds.TFRecordDataset("part-*").map(lambda label: label + 1, "label").shuffle(200, by="files")
    labels, _ = next(iter(data.take(32).batch(32)))
    assert set(labels.ravel()) == {1, 2}
    assert not list(tmp_path.glob("user-cache/feedline/*/*.index"))
    assert len(data) == 7000


def test_mistakes():
    with pytest.raises(TypeError, match="give a buffer_size"):
        numbers(5).shuffle()
    with pytest.raises(ValueError, match="blocks"):
        numbers(5).shuffle(by="block")
