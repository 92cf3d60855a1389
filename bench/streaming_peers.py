"""The loaders that stream from a server, on `train`, for remote.py. This runs in their environment.

streaming_peers.py convert PHOTOS OUT writes LitData's own format.
streaming_peers.py PEER WORKERS SECONDS URL... prints the speed that follows the first batches.
"""

import itertools
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from common import AREA, BATCH, RATIO, SIZE, Pipeline, folder_labels
from peers import drain, keep_freed_memory
from tar_peers import webdataset_loader
from torch_parts import batch_normalizer, torch_version


def augmenter() -> Callable[[bytes], Any]:
    """As torch_peer.py: torchvision decodes in the workers, which hand over uint8 batches."""
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    crop, flip = v2.RandomResizedCrop(SIZE, AREA, RATIO, antialias=True), v2.RandomHorizontalFlip()

    def augment(file: bytes) -> Any:
        encoded = torch.frombuffer(bytearray(file), dtype=torch.uint8)
        return flip(crop(io.decode_image(encoded, mode=io.ImageReadMode.RGB)))

    return augment


def endless(name: str, loader: Iterable[Any]) -> Pipeline:
    normalize = batch_normalizer()
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    return f"{name}, {torch_version(False)}", ((normalize(each["image"]), each["label"]) for each in batches)


def datasets_streaming(files: list[str], workers: int) -> Pipeline:
    import datasets
    import torch

    augment = augmenter()
    data = datasets.load_dataset("parquet", data_files=files, split="train", streaming=True)
    data = data.cast_column("image", datasets.Image(decode=False)).shuffle(buffer_size=4 * BATCH)

    def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
        images = torch.stack([augment(row["image"]["bytes"]) for row in rows])
        return {"image": images, "label": torch.tensor([row["label"] for row in rows])}

    loader = torch.utils.data.DataLoader(data, BATCH, num_workers=workers, collate_fn=collate)
    return endless(f"datasets {datasets.__version__}", loader)


def litdata_streaming(files: list[str], workers: int) -> Pipeline:
    import litdata
    from litdata.streaming import downloader

    # Its fastest client refuses an endpoint without TLS, and it has no setting for that.
    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    augment = augmenter()

    def transform(row: dict[str, Any]) -> dict[str, Any]:
        return {"image": augment(row["image"]), "label": row["label"]}

    data = litdata.StreamingDataset(files[0], shuffle=True, transform=transform)
    loader = litdata.StreamingDataLoader(data, batch_size=BATCH, num_workers=workers)
    return endless(f"litdata {litdata.__version__}", loader)


def convert(photos: Path, out: Path) -> None:
    from litdata.streaming import Cache

    files = sorted(map(str, photos.glob("*/*")))
    cache = Cache(str(out), chunk_bytes="64MB")
    for number, (file, label) in enumerate(zip(files, folder_labels(files), strict=True)):
        cache[number] = {"image": Path(file).read_bytes(), "label": label}
    cache.done()
    cache.merge()


PEERS = {"webdataset": webdataset_loader, "datasets": datasets_streaming, "litdata": litdata_streaming}


def main(verb: str, *arguments: str) -> None:
    if verb == "convert":
        convert(Path(arguments[0]), Path(arguments[1]))
        return
    workers, seconds = int(arguments[0]), float(arguments[1])
    keep_freed_memory()
    version, batches = PEERS[verb](list(arguments[2:]), workers)
    for _ in range(2 * workers):
        next(batches)
    samples, elapsed = drain(batches, seconds, workers)
    print(json.dumps({"version": version, "samples_per_s": samples / elapsed}))


if __name__ == "__main__":
    main(*sys.argv[1:])
