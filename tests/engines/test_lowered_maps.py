"""torchvision's and timm's transforms in a dataset's map()."""

import pickle

import feedline as ds
import numpy as np
import pytest
import torch
from feedline import vision
from PIL import Image
from support.lowering import assert_alike, folder_of, one_thread, scene  # noqa: F401
from timm.data import create_transform
from torchvision import transforms as v1
from torchvision.transforms import v2

pytestmark = pytest.mark.usefixtures("own_settings")

PIXELS = np.array([scene(24, 32, number) for number in range(3)])


@pytest.fixture
def photos(tmp_path):
    return ds.ImageFolderDataset(folder_of(tmp_path / "a", PIXELS).root, shuffle=False)


def assert_gives(data, transform, inputs=None):
    expected = [np.asarray(transform(each)) for each in inputs or map(Image.fromarray, PIXELS)]
    assert_alike([row[0] for row in data], expected)


def is_native(data):
    return not data._job.parameters("call")


@pytest.mark.parametrize(
    "transform",
    [
        v1.Compose([v1.Resize(17), v1.CenterCrop(12), v1.ToTensor(), v1.Normalize([0.5], [0.2])]),
        v2.Compose([v2.Pad(2), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
        create_transform(16),
        v1.Resize(9),
        v2.Grayscale(),
    ],
    ids=["v1", "v2", "timm", "single", "grey"],
)
def test_wherever_the_image_is_decoded(photos, transform):
    for data in [
        photos.map([vision.Decode(to_pil=True), transform]),
        photos.map([vision.Decode(), vision.ToPIL(), transform, vision.ToNumpy()], "image"),
        photos.map(vision.Decode()).filter(lambda label: True, "label").map(transform, "image", "x"),
        ds.NumpySlicesDataset({"x": PIXELS}, shuffle=False).map([v1.ToPILImage(), transform]),
    ]:
        assert is_native(data)
        assert_gives(data, transform)


@pytest.mark.parametrize("transform", [v1.ToTensor(), v2.ToImage()])
def test_transforms_that_take_arrays(photos, transform):
    data = photos.map([vision.Decode(mode="gray"), transform])
    assert is_native(data)
    assert_gives(
        data, transform, [np.array(Image.fromarray(each).convert("L"))[..., None] for each in PIXELS]
    )


def test_another_column_and_random_steps(photos):
    transform = v1.Compose([v1.RandomApply([v1.RandomInvert(1)]), v1.PILToTensor()])
    data = photos.project(["label", "image"]).take(1).repeat(40).map([vision.Decode(), transform], "image")
    assert "random_apply" in repr(data) and is_native(data)
    assert {int(image[0, 0, 0]) for _, image in data} == {PIXELS[0, 0, 0, 0], 255 - PIXELS[0, 0, 0, 0]}


def test_the_rest_stays_a_function_and_gets_the_same_form(photos):
    stack = v1.Lambda(lambda crops: np.stack([crop.convert("L") for crop in crops]))
    transform = v1.Compose([v1.Resize(16), v1.FiveCrop(8), stack])
    data = photos.map([vision.Decode(to_pil=True), transform, np.flipud])
    assert "resize:" in repr(data) and not is_native(data)
    assert_gives(data, lambda image: np.flipud(transform(image)))
    assert_gives(photos.map([vision.Decode(), v1.ToTensor(), torch.neg]), lambda image: -v1.ToTensor()(image))


def test_an_image_of_unknown_form_is_left_to_the_transform(photos):
    floats = list(PIXELS.astype(np.float32))
    for data in [
        photos.map([vision.Decode(), np.float32]),
        ds.NumpySlicesDataset({"x": floats}, shuffle=False),
    ]:
        assert_gives(data.map(v1.ToTensor()), v1.ToTensor(), floats)
    clear = np.concatenate([PIXELS, PIXELS[..., :1]], 3)
    data = ds.NumpySlicesDataset({"x": clear}, shuffle=False).map([vision.ToPIL(), v1.Resize(9)])
    assert_gives(data, v1.Resize(9), list(map(Image.fromarray, clear)))


def test_a_change_between_epochs_is_followed(photos):
    transform = v1.Compose([v1.Resize(8)])
    data = photos.map([vision.Decode(), transform]).take(3)
    assert_gives(data, transform)
    transform.transforms[0].size = 12
    assert_gives(data, transform)
    transform.transforms.append(v1.Lambda(np.flipud))
    assert_gives(data, transform)


def test_a_lowered_map_can_be_pickled(photos):
    transform = v1.Compose([v1.Resize(8), v1.Pad(-1)])
    assert_gives(pickle.loads(pickle.dumps(photos.map([vision.Decode(), transform]))), transform)


def test_a_state_from_before_lowering_resumes():
    """Release 0.1 saved this after one row."""
    data = ds.NumpySlicesDataset({"x": PIXELS}, shuffle=False).map([vision.ToPIL(), v1.Resize(9)])
    data.load_state_dict(
        {
            "version": 1,
            "job": "bf7b5e455ec705a1259501ea442efeab",
            "epoch": 0,
            "shards": 1,
            "batch_size": 0,
            "pass": 0,
            "position": 1,
            "machines": 1,
        }
    )
    assert_gives(data, v1.Resize(9), list(map(Image.fromarray, PIXELS[1:])))
