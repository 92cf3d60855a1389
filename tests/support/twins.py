"""The same rows in each format, on disk and in a bucket, and what a proxy has seen fetched of them."""

import gzip
import re

import numpy as np
import pytest

from support.parquet import write
from support.programs import Feedline

ROWS, ROW_BYTES, FILES = 384, 40_000, 4
SIZE = ROWS * ROW_BYTES
IMAGES = 96  # Larger than those rows, since each object takes long to upload.
SOURCES = {
    "folder": lambda at: {"image_folder": f"{at}/folder"},
    "list": lambda at: {"file_list": {"path": f"{at}/folder/list.csv"}},
    "tar": lambda at: {"webdataset": f"{at}/tar/*.tar"},
    "indexed tar": lambda at: {"webdataset": f"{at}/indexed/*.tar"},
    "tfrecord": lambda at: {"tfrecord": {"files": f"{at}/tfrecord/*-of-*", "raw": True}},
    "gzip": lambda at: {"tfrecord": {"files": f"{at}/gzip/*", "raw": True}},
    "mindrecord": lambda at: {"mindrecord": f"{at}/mindrecord/x0"},
    "parquet": lambda at: {"parquet": f"{at}/parquet/*"},
    "snappy": lambda at: {"parquet": f"{at}/snappy/*"},
    "zstd": lambda at: {"parquet": f"{at}/zstd/*"},
    "npy": lambda at: {"npy": {"x": f"{at}/rows.npy"}},
}
LAYOUTS = {
    "parquet": {
        "compression": "none",
        "use_dictionary": False,
        "write_page_index": True,
        "write_batch_size": 1,
    },
    "snappy": {"row_group_size": 12},
    "zstd": {"compression": "zstd", "use_dictionary": False, "write_batch_size": 1},
}


@pytest.fixture(scope="session")
def twins(network, minio, tmp_path_factory):
    """The folder, and its URL."""
    work = tmp_path_factory.mktemp("twins")
    root, rows = work / "set", np.random.default_rng(0).integers(0, 256, (ROWS, ROW_BYTES), np.uint8)
    names = [f"{n * 3 // ROWS}/{n:03}.jpg" for n in range(ROWS)]
    for folder, count in ((work / "folder", ROWS), (root / "folder", IMAGES)):
        chosen = names[:: ROWS // count]
        for name, content in zip(chosen, rows.reshape(count, -1), strict=True):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(b"\xff\xd8\xff" + content[3:].tobytes())
        (folder / "list.csv").write_text("".join(f"{name},{name[0]}\n" for name in chosen))
    np.save(root / "rows.npy", rows)
    for output, folder in (("webdataset", "indexed"), ("tfrecord", "tfrecord"), ("mindrecord", "mindrecord")):
        output = {output: {"path": root / folder / "x", "shards": FILES}}
        Feedline(work, 1).run({"source": SOURCES["folder"](work), "output": output})
    for folder in ("tar", "gzip"):
        (root / folder).mkdir()
    for file in root.glob("indexed/*.tar"):
        (root / "tar" / file.name).hardlink_to(file)
    for file in root.glob("tfrecord/*-of-*"):
        (root / "gzip" / file.name).write_bytes(gzip.compress(file.read_bytes(), 0))
    for folder, options in LAYOUTS.items():
        for number, part in enumerate(np.split(np.arange(ROWS), FILES)):
            images = [{"bytes": rows[n].tobytes(), "path": names[n]} for n in part]
            table, features = {"image": images, "label": part}, {"image": {"_type": "Image"}}
            write(root / folder / f"{number}.parquet", table, features, **options)
    with network.entered():
        return root, minio.new_bucket().upload(root)


def jobs(twins, kind, **rest):
    return [{"source": SOURCES[kind](at), **rest} for at in twins]


def reads(proxy):
    """Of each read so far, its first byte and its size. One that was raced counts once."""
    sizes = {}
    for request in filter(lambda request: request.is_read, proxy.requests):
        key = request.path, request.headers.get("range", "bytes=0")
        sizes[key] = max(sizes.get(key, 0), request.sent)
    return [(int(re.match(r"bytes=(\d+)", asked)[1]), size) for (_, asked), size in sizes.items()]


def fetched(proxy):
    """Since it was last asked."""
    total = sum(size for _, size in reads(proxy))
    proxy.requests.clear()
    return total
