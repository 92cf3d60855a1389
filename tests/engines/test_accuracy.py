"""A pretrained model must not be able to tell feedline's images from torchvision's."""

import feedline as ds
import pytest
import timm
import torch
from feedline import vision
from support.programs import ROOT
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms

pytestmark = pytest.mark.usefixtures("own_settings")

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def test_resnet18_gives_the_same_top_1_as_with_torchvisions_preprocessing(data):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    preprocessing = models.ResNet18_Weights.IMAGENET1K_V1.transforms()
    theirs = DataLoader(datasets.ImageFolder(data / "imagenet", preprocessing), 25)
    job = {"source.image_folder.path": data / "imagenet", "stages.batch.batch_size": 25}
    ours = ds.load(ROOT / "configs" / "imagenet_eval.yaml", job).to_torch()
    with torch.inference_mode():
        got, expected = (torch.cat([model(x).argmax(1) for x, _ in loader]) for loader in (ours, theirs))
    assert len(expected) == 250 and len(expected.unique()) > 200
    assert (got == expected).sum() >= 0.99 * len(expected)


@pytest.mark.parametrize(("side", "interpolation"), [(256, "BILINEAR"), (235, "BICUBIC")])
def test_with_a_rounded_offset_the_pixels_are_torchvisions(data, side, interpolation):
    steps = [transforms.Resize(side, transforms.InterpolationMode[interpolation]), transforms.CenterCrop(224)]
    steps += [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    theirs = datasets.ImageFolder(data / "imagenet", transforms.Compose(steps))
    ops = [vision.Decode(), vision.Resize(side, vision.Inter[interpolation], antialias=True)]
    ops += [vision.CenterCrop(224, round_offset=True), vision.ToTensor(), vision.Normalize(MEAN, STD, False)]
    ours = ds.ImageFolderDataset(data / "imagenet", shuffle=False).map(ops).to_torch()
    levels = [(a[0] - b[0]).abs().max().item() * 255 * min(STD) for a, b in zip(ours, theirs, strict=True)]
    assert max(levels) < 1.001
