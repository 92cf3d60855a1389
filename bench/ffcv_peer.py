"""FFCV, from a packed file of its own that is made once. It resizes by area, and leaves the channels last."""

import itertools
from importlib.metadata import version
from pathlib import Path
from typing import Any

from common import BATCH, MEAN, RANDOM_CROP, SHORT, SIZE, STD, Pipeline, folder_labels

LONG_EPOCH = 200_000


def pack(path: Path, files: list[str], as_pixels: bool) -> None:
    import numpy as np
    from ffcv.fields import IntField, RGBImageField
    from ffcv.fields.rgb_image import IMAGE_MODES
    from ffcv.writer import DatasetWriter
    from PIL import Image

    def shrunk(file: str) -> Any:
        image = Image.open(file).convert("RGB")
        return image.resize([side * SHORT // min(image.size) for side in image.size])

    def keep_bytes(destination: Any, file: str, malloc: Any) -> None:
        """FFCV would encode it again, and then decode a smaller JPEG than the other loaders do."""
        data = np.fromfile(file, np.uint8)
        destination["mode"] = IMAGE_MODES["jpg"]
        destination["width"], destination["height"] = Image.open(file).size
        destination["data_ptr"], storage = malloc(data.size)
        storage[:] = data

    field = RGBImageField()
    if not as_pixels:
        field.encode = keep_bytes
    rows = list(zip(map(shrunk, files) if as_pixels else files, folder_labels(files), strict=True))
    DatasetWriter(str(path), {"image": field, "label": IntField()}, num_workers=1).from_indexed_dataset(rows)


def ffcv(workload: str, files: list[str], workers: int) -> Pipeline:
    import numpy as np
    from ffcv.fields import decoders
    from ffcv.loader import Loader, OrderOption
    from ffcv.transforms import NormalizeImage, RandomHorizontalFlip

    path = Path(files[0]).parents[2] / f"{workload}.beton"
    if not path.exists():
        pack(path, files, as_pixels=workload == "cached")
    steps = [decoders.CenterCropRGBImageDecoder((SIZE, SIZE), SIZE / SHORT)]
    if workload in RANDOM_CROP:
        steps = [decoders.RandomResizedCropRGBImageDecoder((SIZE, SIZE)), RandomHorizontalFlip()]
    steps.append(NormalizeImage(np.array(MEAN), np.array(STD), np.float32))
    loader = Loader(
        str(path),
        BATCH,
        workers,
        order=OrderOption.RANDOM if workload in RANDOM_CROP else OrderOption.SEQUENTIAL,
        indices=np.arange(LONG_EPOCH) % len(files),
        pipelines={"image": steps, "label": [decoders.IntDecoder()]},
    )
    return f"ffcv {version('ffcv')}", itertools.chain.from_iterable(itertools.repeat(loader))
