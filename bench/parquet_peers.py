"""Parquet files of an image folder, and the loaders that read them, on `train`.

As a program, with pyarrow: parquet_peers.py PHOTOS OUT SHARDS plain|defaults.
"""

import json
import sys
from pathlib import Path
from typing import Any

from common import AREA, RATIO, SIZE, Pipeline, index_batches
from torch_parts import batch_normalizer, torch_version

LAYOUTS: dict[str, dict[str, Any]] = {
    # As `datasets` has written since 4.6: pages of about 1 MB.
    "plain": {
        "compression": "none",
        "use_dictionary": False,
        "write_page_index": True,
        "write_batch_size": 1,
    },
    # As it wrote before 4.1: a hundred images in one Snappy page.
    "defaults": {"row_group_size": 100},
}


def write_files(photos: Path, out: Path, shards: int, layout: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    classes, paths = sorted(folder.name for folder in photos.iterdir()), sorted(photos.glob("*/*"))
    features = {"image": {"_type": "Image"}, "label": {"names": classes, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    for shard in range(shards):
        own = paths[shard::shards]
        # A name after its end tells each copy of a photograph apart, or a dictionary would keep only one.
        images = [{"bytes": path.read_bytes() + path.name.encode(), "path": path.name} for path in own]
        table = pa.table(
            {"image": images, "label": [classes.index(path.parent.name) for path in own]}, metadata=metadata
        )
        pq.write_table(table, out / f"train-{shard:05}-of-{shards:05}.parquet", **LAYOUTS[layout])


def datasets_loader(files: list[str], workers: int) -> Pipeline:
    """At its fastest: from its own Arrow copy of the files, with torchvision decoding as in torch_peer.py."""
    import datasets
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    crop, flip = v2.RandomResizedCrop(SIZE, AREA, RATIO, antialias=True), v2.RandomHorizontalFlip()

    def augment(batch: dict[str, Any]) -> dict[str, Any]:
        encoded = (torch.frombuffer(bytearray(image["bytes"]), dtype=torch.uint8) for image in batch["image"])
        images = [flip(crop(io.decode_image(file, mode=io.ImageReadMode.RGB))) for file in encoded]
        return {"image": images, "label": batch["label"]}

    data = datasets.Dataset.from_parquet(files).cast_column("image", datasets.Image(decode=False))
    loader = torch.utils.data.DataLoader(
        data.with_transform(augment), batch_sampler=index_batches(len(data), True), num_workers=workers
    )
    normalize = batch_normalizer()
    version = f"datasets {datasets.__version__}, {torch_version(False)}"
    return version, ((normalize(batch["image"]), batch["label"]) for batch in loader)


if __name__ == "__main__":
    write_files(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
