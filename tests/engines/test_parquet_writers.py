"""Parquet files as `datasets` and DuckDB write them. Both run in a process of their own, and offline."""

import os
import pickle
import subprocess
import sys
from random import Random

import pyarrow.parquet as pq
from support.looking import report
from support.parquet import (
    assert_reads_as_pyarrow,
    columns_of,
    delivered_columns,
    expected_columns,
    varied_table,
    write,
)

OFFLINE = dict.fromkeys(["HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"], "1")
DATASETS = """
import pickle
import numpy as np
from datasets import Array2D, ClassLabel, Dataset, Features, Image, List, Value

rng = np.random.default_rng(0)
features = Features({
    "image": Image(),
    "label": ClassLabel(names=["cat", "émeu 🐦"]),
    "objects": {"bbox": List(List(Value("float32"), length=4)), "kind": List(ClassLabel(names=["a", "b"]))},
    "grid": Array2D((2, 3), "int16"),
    "caption": Value("string"),
})
rows = [
    {
        "image": rng.integers(0, 256, (60, 70 + n, 3), np.uint8),
        "label": n % 2,
        "objects": {"bbox": [[n, 0.5, 2, 3]] * (n % 3), "kind": [1] * (n % 3)},
        "grid": [[n, 1, 2], [3, 4, 5]],
        "caption": f"row {n}",
    }
    for n in range(40)
]
data = Dataset.from_list(rows, features=features)
data.to_parquet("train.parquet", batch_size=15)
pickle.dump([{**row, "image": np.asarray(row["image"])} for row in data], open("rows", "wb"))
"""
DUCKDB = """
import duckdb

db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
for version, codec in ("V1", "snappy"), ("V2", "zstd"), ("V2", "uncompressed"), ("V1", "lz4"), ("V1", "gzip"):
    options = f"FORMAT parquet, PARQUET_VERSION {version}, COMPRESSION {codec}, ROW_GROUP_SIZE 2048"
    large = "encode(repeat(md5(n::VARCHAR), 300)) AS large, uuid() AS id, n, n / 7 AS real"
    db.execute(f"COPY (FROM read_parquet('varied')) TO 'varied-{version}-{codec}.parquet' ({options})")
    db.execute(f"COPY (SELECT {large} FROM range(300) t(n)) TO 'large-{version}-{codec}.parquet' ({options})")
"""


def run(script, folder):
    variables = {**os.environ, **OFFLINE, "HF_HOME": str(folder / "hub")}
    subprocess.run([sys.executable, "-c", script], cwd=folder, env=variables, check=True)


def test_what_datasets_writes_is_read_as_it_reads_it(feedline, tmp_path):
    run(DATASETS, tmp_path)
    job = {"source": {"parquet": "train.parquet"}, "stages": ["decode"]}
    shapes = {column["name"]: column["shape"] for column in columns_of(feedline, job)}
    assert list(shapes) == ["image", "label", "objects.bbox", "objects.kind", "grid", "caption"]
    assert (shapes["objects.bbox"], shapes["grid"]) == ([-1, 4], [2, 3])
    items = feedline.items(job)
    for number, row in enumerate(pickle.loads((tmp_path / "rows").read_bytes())):
        row |= {f"objects.{name}": value for name, value in row["objects"].items()}
        row |= {"image": row["image"].tolist(), "caption": row["caption"].encode()}
        assert {name: items[name][number].tolist() for name in shapes} == {name: row[name] for name in shapes}
    assert [each["name"] for each in report(feedline, "inspect", "train.parquet")["classes"]] == [
        "cat",
        "émeu 🐦",
    ]


def test_what_duckdb_writes_is_read_as_it_was_given(feedline, tmp_path):
    """pyarrow is no reference for its deltas of int32, which may have 33 bits."""
    varied = varied_table(Random(0), 300).drop_columns(["float16", "digest"])
    write(tmp_path / "varied", varied)
    run(DUCKDB, tmp_path)
    assert len(list(tmp_path.glob("*.parquet"))) == 10
    for path in tmp_path.glob("varied-*"):
        assert delivered_columns(feedline, varied, {"source": {"parquet": path.name}}) == expected_columns(
            varied
        )
    for path in tmp_path.glob("large-*"):
        assert_reads_as_pyarrow(feedline, path, columns=["large", "n", "real"])
    job = {"source": {"parquet": {"files": path.name, "columns": ["id"]}}, "stages": [{"batch": 300}]}
    (ids,) = feedline.items(job)["id"]
    assert [row.tobytes() for row in ids] == [each.bytes for each in pq.read_table(path)["id"].to_pylist()]
