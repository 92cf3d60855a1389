"""A small dataset for every source, to be read through a store."""

import gzip
import os
import struct

import numpy as np
import pytest

from support.detection_sets import coco_document, write_coco, write_voc
from support.mindrecords import SCHEMA, rows_of_every_type, write_set
from support.parquet import write
from support.tars import dali_index, write_samples
from support.tfrecords import write_examples
from support.tokens import documents, write_jsonl, write_megatron

ROWS = 60
SOURCES = {
    "image_folder": lambda at: {"image_folder": f"{at}/photos"},
    "file_list": lambda at: {"file_list": {"path": f"{at}/photos/list.csv"}},
    "coco": lambda at: {
        "coco": {
            "images": f"{at}/coco/train",
            "annotations": f"{at}/coco/annotations/instances_train.json",
            "masks": True,
        }
    },
    "voc": lambda at: {"voc": {"path": f"{at}/voc", "masks": True}},
    "mnist": lambda at: {"mnist": f"{at}/digits/"},
    "cifar": lambda at: {"cifar10": f"{at}/cifar"},
    "parquet": lambda at: {"parquet": f"{at}/tables/*.parquet"},
    "npy": lambda at: {"npy": {"x": f"{at}/large.npy", "y": f"{at}/small.npy"}},
    "tfrecord": lambda at: {"tfrecord": {"files": f"{at}/records/**/part-{{0..1}}*"}},
    "webdataset": lambda at: {"webdataset": f"{at}/archives/*"},
    "mindrecord": lambda at: {"mindrecord": f"{at}/mind/x0"},
    "tokens": lambda at: {"tokens": f"{at}/tokens/corpus"},
    "jsonl": lambda at: {"jsonl": f"{at}/lines/*"},
}
EVERY_SOURCE = pytest.mark.parametrize("kind", SOURCES)


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("tree") / "set", np.random.default_rng(0)
    names = [f"{'ab'[n % 2]}/{'deep/' * (n % 3)}{n} +.jpg" for n in range(ROWS)]
    files = {f"photos/{name}": rng.bytes(50) for name in names} | {
        "photos/list.csv": "".join(f"{name},{n % 5}\n" for n, name in enumerate(names)).encode(),
        "digits/raw/train-images-idx3-ubyte.gz": gzip.compress(
            struct.pack(">4I", 0x803, ROWS, 2, 2) + rng.bytes(4 * ROWS)
        ),
        "digits/raw/train-labels-idx1-ubyte": struct.pack(">2I", 0x801, ROWS) + rng.bytes(ROWS),
        "cifar/test_batch.bin": rng.bytes(3073 * ROWS),
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    write_coco(root / "coco", coco_document(ROWS))
    write_voc(root / "voc", count=ROWS + 1)
    np.save(root / "large.npy", rng.random((ROWS, 10_000)))
    write(
        root / "tables/a.parquet",
        {"x": [rng.bytes(20_000) for _ in range(ROWS)], "y": range(ROWS)},
        row_group_size=25,
    )
    np.save(root / "small.npy", np.arange(ROWS))
    write_examples(root / "records/part-0", [{"x": rng.bytes(20_000)} for _ in range(ROWS // 2)])
    write_examples(root / "records/more/part-1.gz", [{"x": rng.bytes(9)} for _ in range(ROWS // 2)], "GZIP")
    for name in ("0.tar", "1.tar", "2.tgz"):
        write_samples(
            root / "archives" / name, [{"bin": rng.bytes(20_000), "cls": n} for n in range(ROWS // 3)]
        )
    (root / "archives/0.idx").write_bytes(dali_index(root / "archives/0.tar"))
    write_set(root / "mind/x", SCHEMA, rows_of_every_type(ROWS), [ROWS - 2, 2])
    for name in ("tokens", "lines"):
        (root / name).mkdir()
    write_megatron(root / "tokens/corpus", documents(rng.integers(0, 5000, ROWS)))
    for name in ("0.jsonl", "1.jsonl.gz", "2.jsonl.zst"):
        write_jsonl(root / "lines" / name, [{"text": rng.bytes(30_000).hex()} for _ in range(ROWS // 3)])
    return root


def some_of(cases, step, start=0):
    """Every so many, or with FEEDLINE_THOROUGH all."""
    return list(cases) if os.environ.get("FEEDLINE_THOROUGH") else list(cases)[start % step :: step]


def outcome(feedline, source, env=None):
    (epoch,) = feedline.run({"source": source, "shuffle": {"by": "rows"}, "on_error": "skip"}, env=env)
    return epoch["samples"], epoch["errors"], epoch["digest"]
