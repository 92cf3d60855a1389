"""Both directions against the `webdataset` package."""

import feedline as ds
import numpy as np
import webdataset
from support.images import noise


def test_what_its_writer_wrote(tmp_path):
    samples = [
        {
            "__key__": f"{'long/' * 30 * n}é{n}",
            "png": noise(5, 6, 3, seed=n),
            "cls": n,
            "txt": f"caption {n}\n",
            "json": {"size": [n, 0.5]},
            "npy": np.arange(n, dtype=np.float32),
        }
        for n in range(7)
    ]
    with webdataset.ShardWriter(str(tmp_path / "a-%03d.tar"), maxcount=3, verbose=0) as writer:
        for sample in samples:
            writer.write(sample)
    columns = ["png", "cls", "txt", "json.size", "npy", "__key__"]
    data = ds.WebDataset(tmp_path / "a-{000..002}.tar", columns, shuffle=False).map(ds.vision.Decode())
    for row, sample in zip(data, samples, strict=True):
        expected = [sample["json"]["size"] if name == "json.size" else sample[name] for name in columns]
        np.testing.assert_equal(list(row), expected)


def test_what_feedline_wrote(tmp_path):
    columns = {
        "image": noise(5, 4, 6, 3),
        "label": np.arange(5),
        "caption": np.array(list("abcdé")),
        "w": np.eye(5),
    }
    data = ds.NumpySlicesDataset(columns, shuffle=False).map(ds.vision.EncodePng(), "image")
    data.save(tmp_path / "a", 2, "webdataset")
    shards = str(tmp_path / "a-{00000..00001}-of-00002.tar")
    rows = (
        webdataset.WebDataset(shards, shardshuffle=False)
        .decode("rgb8")
        .to_tuple("png", "cls", "caption.txt", "w.npy")
    )
    np.testing.assert_equal(
        [list(column) for column in zip(*rows, strict=True)], list(map(list, columns.values()))
    )
