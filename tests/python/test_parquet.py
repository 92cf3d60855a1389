import feedline as ds
import numpy as np
import pytest
from support.images import encode, noise
from support.parquet import write, write_images

PIXELS = [noise(5, 6, 3, seed=seed) for seed in range(9)]


@pytest.fixture
def pets(tmp_path):
    files = [encode(pixels, "PNG") for pixels in PIXELS]
    write_images(tmp_path / "train-0.parquet", files[:7], [n % 2 for n in range(7)], ["cat", "dog"])
    write_images(tmp_path / "test-0.parquet", files[7:], [-1, -1], ["cat", "dog"])


def test_rows_are_shuffled_and_dealt_equally(pets):
    data = ds.ParquetDataset("train-*", with_index=True)
    assert (len(data), data.get_class_indexing()) == (7, {"cat": 0, "dog": 1})
    rows = list(data.map(ds.vision.Decode(), "image"))
    assert sorted(index for *_, index in rows) == list(range(7)) != [index for *_, index in rows]
    assert all(np.array_equal(image, PIXELS[index]) and label == index % 2 for image, label, index in rows)
    assert [len(ds.ParquetDataset("train-*", num_shards=3, shard_id=rank)) for rank in range(3)] == [3, 3, 3]


def test_refusals_are_in_python_s_words(pets):
    with pytest.raises((ValueError, RuntimeError), match="mix_splits=True"):
        list(ds.ParquetDataset("*.parquet"))
    with pytest.raises(RuntimeError, match="test-0.parquet, record 0: column 'label' has no label"):
        list(ds.ParquetDataset("test-*", shuffle=False))
    data = ds.ParquetDataset("*.parquet", "label", shuffle=False, nullable="label", mix_splits=True)
    assert [part.tolist() for part in next(iter(data.batch(3)))] == [[-1, -1, 0], [False, False, True]]
    with pytest.raises(ValueError, match="^files must name"):
        ds.ParquetDataset([])


def test_text_and_tokens(tmp_path):
    path = write(tmp_path / "a", {"text": ["naïve", ""], "tokens": [[1, 2], [3]]})
    text, tokens = next(iter(ds.ParquetDataset(path, shuffle=False).padded_batch(2)))
    assert (text.tolist(), tokens.tolist()) == (["naïve", ""], [[1, 2], [3, 0]])
