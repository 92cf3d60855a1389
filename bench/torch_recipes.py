"""configs/imagenet_trivial_augment.yaml and configs/dino_multi_crop.yaml, in torchvision v2."""

import random
from typing import Any

from common import Pipeline, folder_labels
from torch_parts import Step, batch_normalizer, data_loader, torch_decoder, torch_version

RECIPES = ("recipe", "dino")
CLASSES, SIGMA = 1000, (0.1, 2.0)


def trivial_augment(pil: bool) -> tuple[Step, Step]:
    """What a worker does to an image, and what the main process does to a batch."""
    from torchvision.transforms import v2

    steps = [
        v2.RandomResizedCrop(176, antialias=True),
        v2.RandomHorizontalFlip(),
        v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR),
        *([v2.PILToTensor()] if pil else []),
    ]
    normalize, erase = batch_normalizer(), v2.RandomErasing(p=0.1, inplace=True)
    mix = v2.RandomChoice(
        [v2.MixUp(alpha=0.2, num_classes=CLASSES), v2.CutMix(alpha=1.0, num_classes=CLASSES)]
    )

    def finish(batch: Any) -> Any:
        images = normalize(batch[0])
        for image in images:
            erase(image)
        return mix(images, batch[1])

    return v2.Compose(steps), finish


def dino(pil: bool) -> tuple[Step, Step]:
    """Likewise. Pillow images get Pillow's own blur, as in DINO's code: torchvision's is slower on them."""
    from PIL import ImageFilter
    from torchvision.transforms import v2

    def pillow_blur(image: Any) -> Any:
        return image.filter(ImageFilter.GaussianBlur(random.uniform(*SIGMA)))

    def view(size: int, scale: tuple[float, float], blur_chance: float, *more: Step) -> Any:
        return v2.Compose(
            [
                v2.RandomResizedCrop(size, scale, interpolation=v2.InterpolationMode.BICUBIC, antialias=True),
                v2.RandomHorizontalFlip(),
                v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], p=0.8),
                v2.RandomGrayscale(p=0.2),
                v2.RandomApply([pillow_blur if pil else v2.GaussianBlur(9, SIGMA)], p=blur_chance),
                *more,
                *([v2.PILToTensor()] if pil else []),
            ]
        )

    views = [view(224, (0.4, 1.0), 1.0), view(224, (0.4, 1.0), 0.1, v2.RandomSolarize(128, p=0.2))]
    views += [view(96, (0.05, 0.4), 0.5)] * 8
    normalize = batch_normalizer()
    return lambda image: [make(image) for make in views], lambda batch: (*map(normalize, batch[0]), batch[1])


def torch_recipe(workload: str, files: list[str], workers: int, pil: bool) -> Pipeline:
    augment, finish = (dino if workload == "dino" else trivial_augment)(pil)
    loader = data_loader(files, [torch_decoder(pil), augment], folder_labels(files), workers, shuffle=True)
    return torch_version(pil), map(finish, loader)
