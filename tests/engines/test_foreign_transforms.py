"""Pillow's, torchvision's and Albumentations' transforms in map(), between native ops."""

import albumentations
import feedline as ds
import numpy as np
import pytest
import torch
from feedline import vision
from PIL import Image, ImageFilter, ImageOps
from support.datasets import photo_folder
from support.images import noise
from torchvision import transforms as v1
from torchvision.transforms import v2

pytestmark = pytest.mark.usefixtures("own_settings")

PIXELS = [noise(24, 32, 3, seed=number) for number in range(12)]


@pytest.fixture
def photos(tmp_path):
    ds.config.set_num_parallel_workers(4)
    return ds.ImageFolderDataset(photo_folder(tmp_path / "a"), shuffle=False)


def images_of(data):
    return np.concatenate([batch[0] for batch in data.batch(5)])


def test_pillow(photos):
    def outline(image):
        return image.filter(ImageFilter.CONTOUR)

    ops = [vision.Decode(), vision.Invert(), vision.ToPIL(), outline, ImageOps.flip, vision.HorizontalFlip()]
    expected = [np.array(outline(Image.fromarray(255 - each)))[::-1, ::-1] for each in PIXELS]
    np.testing.assert_array_equal(images_of(photos.map(ops)), expected)


@pytest.mark.parametrize(
    "transform",
    [
        v1.Compose([v1.Resize(16), v1.CenterCrop(12), v1.ToTensor(), v1.Normalize([0.5], [0.2])]),
        v2.Compose([v2.Resize(16), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
        v2.Compose([v2.ToImage(), v2.ToDtype(torch.bfloat16, scale=True)]),
    ],
    ids=["v1", "v2", "bfloat16"],
)
def test_a_whole_torchvision_pipeline(photos, transform):
    data = photos.map([vision.Decode(to_pil=True), vision.VerticalFlip(), transform]).batch(12)
    expected = torch.stack([transform(Image.fromarray(each[::-1])) for each in PIXELS])
    torch.testing.assert_close(next(iter(data.to_torch()))[0], expected, rtol=0, atol=0)


def test_torchvision_on_tensors_and_on_batches(photos):
    blur = v2.GaussianBlur(3, sigma=1.0)
    data = photos.map([vision.Decode(), vision.HWC2CHW(), torch.from_numpy, blur, vision.Rescale(2, 0)])
    data = data.batch(12).map([torch.from_numpy, v2.functional.horizontal_flip])
    expected = [2 * blur(torch.tensor(each).permute(2, 0, 1)).float().flip(-1) for each in PIXELS]
    np.testing.assert_array_equal(next(iter(data))[0], torch.stack(expected))


@pytest.mark.parametrize("transform", [v2.Resize(16, max_size=20), v2.Compose([v2.RandomPerspective(p=1)])])
def test_torchvision_is_not_left_to_pass_over_arrays_in_silence(photos, transform):
    with pytest.raises(TypeError, match=r"vision\.ToPIL\(\)"):
        images_of(photos.map([vision.Decode(), transform]))


def test_albumentations(photos):
    transform = albumentations.Compose(
        [albumentations.Transpose(p=1), albumentations.MedianBlur((3, 3), p=1)]
    )
    ops = [vision.Decode(), vision.Invert(), transform, vision.HWC2CHW()]
    expected = [transform(image=255 - each)["image"].transpose(2, 0, 1) for each in PIXELS]
    np.testing.assert_array_equal(images_of(photos.map(ops)), expected)


def test_ones_own_albumentations_transform(photos):
    class Halve(albumentations.ImageOnlyTransform):
        def apply(self, image, **parameters):
            return image // 2

    np.testing.assert_array_equal(images_of(photos.map([vision.Decode(), Halve(p=1)])), np.array(PIXELS) // 2)


def test_albumentations_moves_a_mask_with_its_image_and_gives_tensors():
    from albumentations.pytorch import ToTensorV2

    ds.config.set_num_parallel_workers(4)
    steps = [albumentations.RandomCrop(8, 8), albumentations.HorizontalFlip(), ToTensorV2()]
    data = ds.NumpySlicesDataset({"photo": PIXELS, "mask": np.array(PIXELS)[..., 1]}).repeat(10)
    data = data.map(albumentations.Compose(steps), ["photo", "mask"]).batch(120)
    ((images, masks),) = data.to_torch()
    assert images.shape == (120, 3, 8, 8) and len(masks.unique(dim=0)) > 100
    assert torch.equal(images[:, 1], masks)
