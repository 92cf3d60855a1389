"""A torchvision pipeline at its fastest: workers hand over uint8, which is normalized by the batch."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from common import BIAS, SCALE, SHORT, index_batches

Step = Callable[[Any], Any]


def torch_version(pil: bool) -> str:
    import PIL
    import torch
    import torchvision

    version = f"torch {torch.__version__}, torchvision {torchvision.__version__}"
    return f"{version}, pillow {PIL.__version__}" if pil else version


def torch_decoder(pil: bool, png: bool = False, draft: bool = False) -> Step:
    """It also keeps torch to one thread, before any image is decoded."""
    import PIL.Image
    import torch
    from torchvision import io

    def decode(path: str) -> Any:
        if pil:
            image = PIL.Image.open(path)
            if draft:
                image.draft(None, (SHORT, SHORT))
            return image if image.mode == "RGB" else image.convert("RGB")
        decoder = io.decode_png if png else io.decode_jpeg
        return decoder(io.read_file(path), mode=io.ImageReadMode.RGB)

    torch.set_num_threads(1)
    return decode


def data_loader(
    sources: list[Any], steps: list[Step], labels: list[int], workers: int, shuffle: bool
) -> Iterator[Any]:
    import torch

    class Images(torch.utils.data.Dataset):
        def __getitem__(self, i: int) -> tuple[Any, int]:
            sample = sources[i]
            for step in steps:
                sample = step(sample)
            return sample, labels[i]

    sampler = index_batches(len(sources), shuffle)
    loader: Iterable[Any] = torch.utils.data.DataLoader(
        Images(), batch_sampler=sampler, num_workers=workers, persistent_workers=True
    )
    return iter(loader)


def batch_normalizer() -> Step:
    import torch

    scale, bias = (torch.tensor(v).view(3, 1, 1) for v in (SCALE, BIAS))
    return lambda images: images.float().mul_(scale).add_(bias)
