import feedline as ds
import pytest
from feedline import vision
from support.images import encode, noise
from support.tars import read_samples, write_samples


@pytest.fixture(autouse=True)
def archives(tmp_path):
    for shard in range(2):
        numbers = range(5 * shard, 5 * shard + 5)
        samples = [{"png": encode(noise(4, 4, 3, seed=n), "PNG"), "json": f'{{"n": {n}}}'} for n in numbers]
        write_samples(tmp_path / f"a-{shard:02}.tar", samples, 5 * shard)


def test_it_is_shuffled_and_sharded_like_any_dataset():
    columns = {"image": ("jpg", "png"), "label": "json.n"}
    ranks = [ds.WebDataset("a-{00..01}.tar", columns, num_shards=2, shard_id=rank) for rank in range(2)]
    rows = [row for data in ranks for row in data.map(vision.Decode())]
    order = [int(label) for _, label in rows]
    assert list(map(len, ranks)) == [5, 5] and sorted(order) == list(range(10)) != order
    assert all((image == noise(4, 4, 3, seed=int(label))).all() for image, label in rows)


def test_it_is_saved_as_it_was_read(tmp_path):
    data = ds.WebDataset("a-00.tar::a-01.tar", shuffle=False, with_keys=True)
    assert data.get_col_names() == ["png", "json", "__key__"]
    data.save("out/b", 3, "webdataset")
    copies = sorted(tmp_path.glob("out/*.tar"))
    assert len(copies) == 3 and read_samples(*copies) == read_samples("a-00.tar", "a-01.tar")


@pytest.mark.parametrize(
    ("files", "message"), [("a-{00..02}.tar", "a-02.tar"), ("pipe:cat a-00.tar", "runs no command")]
)
def test_files_that_cannot_be_read_are_refused_at_once(files, message):
    with pytest.raises(ValueError, match=message):
        ds.WebDataset(files)
