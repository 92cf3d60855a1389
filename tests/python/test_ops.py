import inspect
import pickle
import subprocess
import sys

import cv2
import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from PIL import Image
from support.images import assert_same, encode, noise
from support.programs import ROOT

IMAGE = noise(20, 30, 3)


def test_ops_can_be_called_on_arrays():
    assert_same(vision.Decode()(encode(IMAGE, "PNG")), IMAGE)
    assert_same(vision.Crop((1, 2), (3, 4))(IMAGE), IMAGE[1:4, 2:6])
    assert_same(
        vision.Resize((5, 7), vision.Inter.NEAREST)(IMAGE),
        cv2.resize(IMAGE, (7, 5), interpolation=cv2.INTER_NEAREST),
    )
    assert_same(
        vision.Pad(1, padding_mode=vision.Border.EDGE)(IMAGE), np.pad(IMAGE, ((1, 1), (1, 1), (0, 0)), "edge")
    )
    assert_same(transforms.Slice(-1, slice(None, None, -2))(IMAGE), IMAGE[-1:, ::-2])
    assert_same(transforms.OneHot(3)(1), np.array([0, 1, 0]))
    assert_same(transforms.Concatenate(append=np.array([7, 8]))(np.array([1])), np.array([1, 7, 8]))
    assert_same(
        transforms.Compose([vision.ToPIL(), Image.Image.getbbox, lambda *box: box[2]])(IMAGE)[0]
        + np.zeros((), int),
        np.int64(30),
    )
    assert isinstance(vision.Resize(4)(Image.fromarray(IMAGE)), Image.Image)
    images, labels = vision.MixUpBatch()(np.stack([IMAGE, ~IMAGE]), np.eye(2))
    assert (images.shape, labels.sum().round(4)) == ((2, 20, 30, 3), 2)
    with pytest.raises(RuntimeError, match="center_crop"):
        vision.CenterCrop(2)(np.arange(3))


def test_further_columns_move_with_the_image():
    image, mask = vision.RandomCrop(5)(IMAGE, IMAGE[..., 0])
    assert_same(mask, image[..., 0])


def test_the_seed_decides_the_draws_of_a_call():
    def draws():
        ds.config.set_seed(4)
        return [vision.RandomCrop(1)(IMAGE).tolist() for _ in range(3)]

    first = draws()
    assert draws() == first
    assert first[0] != first[1]


NEEDED = {
    "size": 8,
    "coordinates": (1, 1),
    "mean": [1],
    "std": [2],
    "rescale": 2,
    "shift": 1,
    "padding": 2,
    "degrees": 20,
    "kernel_size": 3,
    "length": 2,
    "move": "rotate",
    "reach": 30,
    "bits": 3,
    "threshold": 99,
    **{f"{what}_factor": 0.4 for what in ("brightness", "contrast", "saturation", "sharpness", "hue")},
    "degree": 2,
    "translate": (0.1, 0),
    "scale": 2,
    "shear": 5,
    "policy": [[(vision.Invert(), 1)]],
    **dict.fromkeys(("top", "left", "height", "width"), 4),
    "data_type": np.float32,
    "num_classes": 256,
    "shape": [-1, 30, 3],
    "axis": 0,
    "target_size": 16,
    "pad_width": 1,
    "pad_shape": [21, 31, 3],
    "fill_value": 1,
    "transforms": [vision.Invert()],
    "views": {"a": [vision.Invert()]},
}
SPECIAL = {
    "BroadcastTo": {"shape": [2, 20, 30, 3]},
    "Clip": {"max": 9},
    "UniformAugment": {"num_ops": 1},
    "NormalizePad": {"mean": [100], "std": [50]},
    "RandomResize": {"size": [8, 9]},
    "Resize": {"size": NEEDED["size"]},
}
OTHER_INPUT = {
    "Decode",
    "RandomCropDecodeResize",
    "Annotate",
    "MakeBoxes",
    "DropSmallBoxes",
    "RandomIoUCrop",
    "MixUpBatch",
    "CutMixBatch",
    "DecodeRaw",
    "Dump",
    "OneHot",
    "ParseTensor",
    "Slice",
}
CLASSES = [
    each
    for module in (vision, transforms)
    for name in module.__all__
    if hasattr(each := getattr(module, name), "_name") and name not in OTHER_INPUT
]


@pytest.mark.parametrize("op_class", CLASSES, ids=lambda each: each.__name__)
def test_an_op_gives_the_same_after_a_function_as_after_decode(op_class, tmp_path):
    """The planner knows the types in one case, and nothing in the other."""
    required = [
        name for name, each in inspect.signature(op_class).parameters.items() if each.default is each.empty
    ]
    op = pickle.loads(
        pickle.dumps(
            op_class(**{name: NEEDED[name] for name in required} | SPECIAL.get(op_class.__name__, {}))
        )
    )
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    before = [vision.Decode(), *[vision.HWC2CHW()] * (op_class is vision.RandomErasing)]
    known, unknown = (
        next(iter(ds.ImageFolderDataset(tmp_path).map([*before, *between, op])))
        for between in ([], [np.copy])
    )
    for mine, other in zip(known, unknown, strict=True):
        assert_same(mine, other)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: vision.Resize(), TypeError, "size"),
        (lambda: vision.Resize(2.5), TypeError, "whole number"),
        (lambda: vision.Resize(-1), ValueError, "at least"),
        (lambda: vision.RandomHorizontalFlip(p=0.5), TypeError, "prob"),
        (lambda: vision.RandomHorizontalFlip(2), ValueError, "at most 1"),
        (lambda: vision.Normalize([1], [0]), ValueError, "std"),
        (lambda: transforms.TypeCast(3), TypeError, "data type"),
        (lambda: transforms.Compose([3]), TypeError, "callable"),
    ],
)
def test_bad_arguments_are_refused_where_they_are_written(make, error, words):
    with pytest.raises(error, match=words):
        make()


@pytest.mark.parametrize("module", ["vision", "transforms"])
def test_the_stub_is_up_to_date(module):
    made = subprocess.run(
        [sys.executable, ROOT / "scripts" / "make_stubs.py", module],
        capture_output=True,
        text=True,
        check=True,
    )
    assert made.stdout == (ROOT / "python" / "feedline" / f"{module}.pyi").read_text(), "run `make generated`"
