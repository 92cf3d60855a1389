"""The loaders that read tar archives, on `train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import AREA, BATCH, MEAN, RATIO, SIZE, STD, Pipeline
from torch_parts import batch_normalizer, torch_version


def webdataset_loader(files: list[str], workers: int) -> Pipeline:
    """As torch_peer.py: torchvision decodes in the workers, which hand over uint8 batches."""
    import torch
    import webdataset
    from torchvision import io
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    crop, flip = v2.RandomResizedCrop(SIZE, AREA, RATIO, antialias=True), v2.RandomHorizontalFlip()

    def augment(sample: dict[str, Any]) -> tuple[Any, int]:
        encoded = torch.frombuffer(bytearray(sample["jpg"]), dtype=torch.uint8)
        return flip(crop(io.decode_image(encoded, mode=io.ImageReadMode.RGB))), int(sample["cls"])

    data = webdataset.WebDataset(files, resampled=True, shardshuffle=False).shuffle(4 * BATCH).map(augment)
    loader = torch.utils.data.DataLoader(data, batch_size=BATCH, num_workers=workers)
    normalize = batch_normalizer()
    return f"webdataset {webdataset.__version__}, {torch_version(False)}", (
        (normalize(x), y) for x, y in loader
    )


def dali_archives(files: list[str], workers: int) -> Pipeline:
    """CPU operators only, as dali_peer.py."""
    import nvidia.dali
    from nvidia.dali import fn, pipeline_def, types

    def graph() -> Any:
        x, y = fn.readers.webdataset(
            paths=files,
            index_paths=[str(Path(file).with_suffix(".idx")) for file in files],
            ext=["jpg;png", "cls"],
            missing_component_behavior="error",
            random_shuffle=True,
            initial_fill=4 * BATCH,
        )
        x = fn.decoders.image_random_crop(x, random_area=AREA, random_aspect_ratio=RATIO, num_attempts=10)
        x = fn.resize(x, size=[SIZE, SIZE], interp_type=types.INTERP_LINEAR, antialias=True)
        return fn.crop_mirror_normalize(
            x, mean=MEAN, std=STD, mirror=fn.random.coin_flip(), dtype=types.FLOAT, output_layout="CHW"
        ), y

    def run() -> Iterator[Any]:
        pipe = pipeline_def(graph, batch_size=BATCH, num_threads=workers, device_id=None, exec_dynamic=True)()
        while True:
            yield pipe.run()

    return f"dali {nvidia.dali.__version__}", run()
