"""Lowered transforms against torchvision's and timm's own."""

import random

import numpy as np
import pytest
import torch
from feedline import _lowering
from PIL import Image
from support.lowering import (
    assert_alike,
    assert_same_rows,
    folder_of,
    in_memory,
    is_native,
    one_thread,  # noqa: F401
    rows,
    scene,
)
from timm.data import auto_augment, create_transform, random_erasing, transforms
from torchvision import datasets
from torchvision import transforms as v1
from torchvision.transforms import v2

pytestmark = [
    pytest.mark.usefixtures("own_settings"),
    pytest.mark.filterwarnings("ignore:The transform `ToTensor"),
]

STATISTICS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIZES = [(40, 56), (57, 41), (150, 31), (30, 171), (17, 19), (49, 35), (24, 24)]
NAMES = {"Mode": v1.InterpolationMode, "timm": transforms, "random_erasing": random_erasing}

both_versions = pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])


def composed(T, text):
    return T.Compose(eval(f"[{text}]", {**globals(), **vars(T), **NAMES, "T": T}))


@pytest.fixture
def folder(tmp_path):
    return folder_of(tmp_path / "a", [scene(*size) for size in SIZES])


@pytest.mark.parametrize(
    "transform",
    [
        v1.Compose([v1.Resize(256), v1.CenterCrop(224), v1.ToTensor(), v1.Normalize(*STATISTICS)]),
        v2.Compose(
            [
                v2.Resize(232),
                v2.CenterCrop(224),
                v2.ToImage(),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(*STATISTICS),
            ]
        ),
        create_transform(224, interpolation="bicubic", crop_pct=0.95),
        create_transform(160, crop_mode="squash", use_prefetcher=True),
    ],
    ids=["v1", "v2", "timm", "timm's prefetcher"],
)
def test_evaluation_recipes_give_the_very_same_values_on_photographs(data, transform):
    dataset = datasets.ImageFolder(data / "imagenet", transform)
    assert is_native(dataset)
    for index, row in enumerate(rows(dataset)):
        assert_alike(row, dataset[index])


EXACT = [
    *(
        f"Resize({size}, Mode.{name})"
        for size in (25, (33, 12))
        for name in ("NEAREST", "BILINEAR", "BICUBIC")
    ),
    "Resize([25], Mode.LANCZOS), Resize(70, Mode.BOX), Resize(21, 2), PILToTensor()",
    "CenterCrop((21, 36)), Pad((1, 2, 3, 4), (9, 8, 7)), Pad((3, 1), padding_mode='reflect'), Pad(2, 200)",
    "Pad(3, padding_mode='symmetric'), PILToTensor(), Pad([2], padding_mode='edge'), ToPILImage()",
    "RandomHorizontalFlip(1), RandomVerticalFlip(0), Grayscale(), ToTensor(), Normalize((0.1,), (0.3,))",
    "ToTensor(), CenterCrop(30), Normalize(*STATISTICS), RandomVerticalFlip(1)",
    "ToTensor(), ConvertImageDtype(torch.half)",
    "Grayscale(3), PILToTensor(), ConvertImageDtype(torch.float32), Normalize(*STATISTICS, inplace=True)",
    "RandomInvert(1), RandomPosterize(5, 1), RandomSolarize(99.5, 1), RandomAutocontrast(1)",
    "RandomAdjustSharpness(2.5, 1), RandomEqualize(1), ColorJitter(contrast=(1.4, 1.4)), RandomGrayscale(1)",
    "PILToTensor(), RandomInvert(1), RandomPosterize(5, 1), RandomSolarize(100, 1), RandomEqualize(1)",
    "RandomRotation((21, 21), expand=True, fill=(1, 2, 3))",
    "RandomApply([Compose([Resize(9), Pad(1)])], 1), RandomChoice([Pad(1), Pad(2)], [0, 1])",
]
WITHIN_A_LEVEL = [
    "PILToTensor(), Resize(25)",
    "PILToTensor(), Resize((70, 12))",
    "PILToTensor(), Grayscale()",
    "PILToTensor(), RandomAutocontrast(1)",
    "PILToTensor(), RandomAdjustSharpness(0.3, 1)",
    "GaussianBlur((3, 7), 1.5)",
    "RandomRotation((-33, -33), Mode.BICUBIC, fill=77)",
    "RandomAffine((10, 10), scale=(1.2, 1.2), shear=(5, 5, -9, -9), interpolation=Mode.BILINEAR)",
]


@both_versions
@pytest.mark.parametrize("text", EXACT + WITHIN_A_LEVEL)
def test_fixed_transforms(folder, T, text):
    folder.transform = composed(T, text)
    assert is_native(folder), _lowering.explain(folder, False)
    assert_same_rows(folder, int(text in WITHIN_A_LEVEL))


@pytest.mark.parametrize(
    "text",
    [
        "ToImage()",
        "ToImage(), CenterCrop(20), ToDtype(torch.float32, scale=True), Normalize(*STATISTICS)",
        "ToImage(), ToPureTensor()",
        "ToImage(), ToDtype(torch.uint8, scale=True), ToDtype(torch.float64)",
        "PILToTensor(), ToDtype(torch.float32), Normalize([120], [60]), ToImage()",
        "timm.ToNumpy()",
        "timm.MaybeToTensor(), timm.MaybePILToTensor()",
    ],
)
@pytest.mark.parametrize("channels", [slice(None), 0], ids=["RGB", "grey"])
def test_forms(text, channels):
    text = text.replace("*STATISTICS", "[0.4], [0.2]") if channels == 0 else text
    dataset = in_memory([scene(26, 31)[..., channels]], composed(v2, text))
    assert is_native(dataset), _lowering.explain(dataset, False)
    assert_same_rows(dataset)


class OwnPad(v1.Pad):
    def forward(self, image):
        return super().forward(super().forward(image))


def patched(transform):
    transform.forward = lambda image: image
    return transform


def hooked(transform):
    transform.register_forward_hook(lambda module, inputs, output: inputs[0])
    return transform


@both_versions
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("OwnPad(1)", "not one of"),
        ("patched(Pad(1))", "forward has been replaced"),
        ("hooked(Pad(1))", "hooks"),
        ("Lambda(lambda image: image.getchannel(0))", "no native step"),
        ("Resize(20, max_size=30)", "max_size"),
        ("Resize(20, Mode.HAMMING)", "hamming"),
        ("Pad(-2)", "padding"),
        ("RandomRotation((9, 9), center=(3, 3))", "center"),
        ("ColorJitter(hue=(0.2, 0.2))", "rounded"),
        ("RandomApply([Grayscale()], 1)", "changes the image's form"),
        ("RandomApply([OwnPad(1)], 1)", "OwnPad in it"),
        ("PILToTensor(), Resize(9, antialias=False)", "antialiased"),
        ("ToTensor(), Resize(9)", "float32"),
        ("ToTensor(), Normalize([0.5], [0.5]), CenterCrop(60)", "padding would be normalized"),
        ("ToTensor(), Normalize([120], [60])", "0 to 255"),
        ("ToTensor(), ToPILImage()", "float32"),
        ("v2.ToImage(), v1.CenterCrop(9)", "not of v2"),
    ],
)
def test_the_rest_runs_as_it_is_and_gets_the_same_form(folder, T, text, reason):
    folder.transform = composed(T, f"RandomVerticalFlip(1), {text}, T.RandomHorizontalFlip(1)")
    lines = _lowering.explain(folder, False)
    assert lines[:2] == ["ImageFolder: native", "  RandomVerticalFlip: native"]
    assert reason in lines[-2] and "since it follows" in lines[-1]
    assert not _lowering.lower(folder, None).is_whole
    assert_same_rows(folder)


def test_a_patched_class_runs_as_it_is(folder, monkeypatch):
    folder.transform = v1.Compose([v1.Pad(1), v1.CenterCrop(9)])
    monkeypatch.setattr(v1.CenterCrop, "forward", lambda self, image: image)
    assert_same_rows(folder)


MOVES = sorted(set(auto_augment.NAME_TO_OP) - {"Desaturate", "GaussianBlur", "GaussianBlurRand"})


@pytest.mark.parametrize("name", MOVES)
def test_each_of_timms_moves_at_fixed_levels(name):
    image = Image.fromarray(scene(37, 45))
    is_warp = name.startswith(("Rotate", "Shear", "Translate"))
    for level, resample in [(0, 2), (3, 3), (7.5, 2), (10, 3), (13, 2)]:
        hparams = {"translate_const": 11, "img_mean": (9, 99, 199), "interpolation": resample}
        op = auto_augment.AugmentOp(name, 1, level, {**hparams, "magnitude_max": 11.7})
        dataset = in_memory([image], op)
        assert is_native(dataset)
        random.seed(0)
        outcomes = np.unique([op(image) for _ in range(12)], axis=0).astype(int)
        distances = np.array([np.abs(outcomes - row[0]).max((1, 2, 3)) for row in rows(dataset, [0] * 12)])
        assert distances.min(1).max() <= is_warp and distances.min(0).max() <= is_warp


def features(images):
    """In levels, so that rounding moves none by more than one."""
    values = np.array([np.asarray(image, np.float32) for image in images])
    values = values if values.shape[-1] == 3 else 255 * np.moveaxis(values, 1, -1)
    spots = values[:, 1::5, 1::5].reshape(len(values), -1)
    slopes = [np.abs(np.diff(values, axis=axis)).mean((1, 2)) / 2 for axis in (1, 2)]
    spans = [values[:, 2, -3] - values[:, 2, 2], values[:, -3, 2] - values[:, 2, 2]]
    return np.hstack([spots, values.mean((1, 2)), values.std((1, 2)), *slopes, *np.divide(spans, 2)])


def distance(ones, others):
    """The largest of Kolmogorov and Smirnov's, where values one level apart count as equal."""
    ones, others = np.sort(ones, 0).T, np.sort(others, 0).T
    return max(
        (np.arange(1, len(a) + 1) / len(a) - np.searchsorted(b, a + 1.01, "right") / len(b)).max()
        for pair in zip(ones, others, strict=True)
        for a, b in (pair, pair[::-1])
    )


def assert_same_distribution(make, right, wrongs, count=1200):
    """Each of `wrongs` changes one argument, and must be told from the original."""
    pixels = scene(24, 30)
    random.seed(0), np.random.seed(0), torch.manual_seed(0)
    original = in_memory([pixels], make(right))
    assert is_native(original), _lowering.explain(original, False)
    drawn = [original[0][0] for _ in range(count)]
    assert_alike(rows(original)[0][0], drawn[0], np.inf)
    limit = 2.5 * (1.25 / count) ** 0.5  # Chance passes it for one feature in 100,000.

    def distance_of(text):
        return distance(
            features(drawn),
            features(row[0] for row in rows(in_memory([pixels], make(text)), [0] * 4 * count)),
        )

    assert distance_of(right) < limit
    for old, new in wrongs.items():
        assert old in right and distance_of(right.replace(old, new)) > limit, new


RANDOM = {
    "RandomResizedCrop((16, 20), (0.2, 0.9), (0.5, 1.5))": {"0.2": "0.4", "1.5": "0.8"},
    "RandomResizedCrop(16, (0.9, 1), (0.3, 0.4), Mode.BICUBIC)": {"0.4": "0.5"},
    "PILToTensor(), RandomResizedCrop(16), ToPILImage()": {"16": "16, (0.3, 1)"},
    "RandomCrop(20, (1, 5, 9, 0), fill=200)": {"1, 5, 9, 0": "1, 9, 5, 0", "200": "0"},
    "RandomCrop(20, (6, 1), padding_mode='reflect')": {"reflect": "constant"},
    "RandomCrop((34, 26), 1, pad_if_needed=True)": {"1,": "6,"},
    "ToTensor(), RandomCrop(12), RandomHorizontalFlip(0.3), RandomVerticalFlip(0.8)": {
        "0.3": "0.5",
        "0.8": "0.6",
    },
    "ColorJitter(0.4, 0.3)": {"0.4": "0.2", "0.3": "0.7"},
    "ColorJitter(saturation=0.5, hue=0.1)": {"0.5": "0.1", "0.1": "0.2"},
    "PILToTensor(), ColorJitter(0.4, 0.4, 0.4, (0, 0.2)), ToPILImage()": {"(0, 0.2)": "(-0.2, 0)"},
    "RandomRotation((0, 50), Mode.BILINEAR)": {"0, 50": "-50, 0"},
    "PILToTensor(), RandomRotation(30, fill=99), ToPILImage()": {"30": "50"},
    "RandomAffine(0, (0.3, 0.05), interpolation=Mode.BILINEAR)": {"0.3, 0.05": "0.05, 0.3"},
    "RandomAffine((0, 20), scale=(0.7, 1.1), shear=30)": {"0, 20": "-20, 0", "0.7": "0.9", "30": "5"},
    "GaussianBlur(7, (0.1, 3))": {"0.1": "1"},
    "RandomGrayscale(0.3), RandomInvert(0.2), RandomSolarize(99, 0.4)": {
        "0.3": "0.6",
        "0.2": "0.5",
        "0.4": "0.1",
    },
    "ToTensor(), RandomErasing(0.8, (0.1, 0.3), (0.2, 0.6), (1, 0, 0.5))": {"0.8": "0.4", "0.2, 0.6": "2, 3"},
    "ToTensor(), RandomErasing(value='random')": {"'random'": "0"},
    "RandAugment(3, 14, fill=[128] * 3)": {"3, 14": "1, 14", "14": "28", "128": "0"},
    "TrivialAugmentWide(interpolation=Mode.BILINEAR)": {"TrivialAugmentWide(": "RandAugment(1, "},
    "PILToTensor(), TrivialAugmentWide(), ToPILImage()": {"Wide(": "Wide(2"},
    "AutoAugment(AutoAugmentPolicy.CIFAR10)": {"CIFAR10": "SVHN"},
    "RandomApply([RandomInvert(1)], 0.3), RandomChoice([Grayscale(3), Pad(0)], [1, 3])": {
        "0.3": "0.5",
        "1, 3": "1, 1",
    },
    "RandomOrder([RandomInvert(1), Pad(3)])": {"RandomOrder": "Compose"},
}


@both_versions
@pytest.mark.parametrize("text", RANDOM)
def test_random_transforms_have_the_same_distribution(T, text):
    assert_same_distribution(lambda text: composed(T, text), text, RANDOM[text])


# Without the crop, which would drown the rest.
STILL = "scale=(1, 1), ratio=(1.25, 1.25), hflip=0, mean=(0.4, 0.4, 0.4), std=(1, 1, 1), "
RECIPES = {
    "hflip=0.5, color_jitter=0.4, re_prob=0.25, re_mode='pixel'": {"0.5": "0.2", "0.25": "0.6"},
    STILL + "auto_augment='rand-m9-mstd0.5-inc1', interpolation='bicubic'": {"m9": "m4", "inc1": "inc1-n4"},
    STILL + "auto_augment='rand-m5-n3-p0.9-mstd101', interpolation='random'": {
        "-mstd101": "",
        "p0.9": "p0.4",
    },
    STILL + "auto_augment='original-mstd0.5'": {"original": "v0"},
    STILL + "color_jitter=0.5, color_jitter_prob=0.6, grayscale_prob=0.2": {"0.6": "0.2", "0.2": "0.5"},
}


@pytest.mark.parametrize("text", RECIPES)
def test_timms_recipes_have_the_same_distribution(text):
    assert_same_distribution(
        lambda text: eval(f"create_transform((24, 30), is_training=True, {text})"), text, RECIPES[text]
    )


@pytest.mark.parametrize(
    ("text", "wrongs"),
    [
        (
            "auto_augment.AugmentOp('ColorIncreasing', 0.8, 6, {'magnitude_std': 3, 'magnitude_max': 7})",
            {"0.8": "0.5", "': 3": "': 1", "7": "10"},
        ),
        ("ToTensor(), random_erasing.RandomErasing(0.9, 0.1, 0.4, 2, 4, device='cpu')", {"2, 4": "0.3, 0.5"}),
    ],
)
def test_timms_parts_have_the_same_distribution(text, wrongs):
    assert_same_distribution(lambda text: composed(v1, text), text, wrongs)


@both_versions
def test_resizing_tensors_stays_within_a_level_on_photographs(data, T):
    dataset = datasets.ImageFolder(data / "imagenet", T.Compose([T.PILToTensor(), T.Resize(200)]))
    dataset.samples = dataset.samples[::8]
    assert is_native(dataset)
    assert_same_rows(dataset, 1)
