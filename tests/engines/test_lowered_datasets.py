"""Lowered datasets against torchvision's and timm's own."""

import os
import random
import warnings

import numpy as np
import pytest
import timm.data
import torch
from feedline import _lowering
from feedline._lowering import windows
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from support.images import encode, noise
from support.lowering import (
    assert_alike,
    assert_same_batches,
    assert_same_rows,
    folder_of,
    in_memory,
    is_native,
    one_thread,  # noqa: F401
    rows,
    scene,
)
from torch.utils.data import ConcatDataset, Subset, TensorDataset, default_collate
from torchvision import datasets
from torchvision import transforms as T

pytestmark = pytest.mark.usefixtures("own_settings")

FIXED = T.Compose([T.Resize((12, 14)), T.ToTensor()])
RANDOM = T.Compose([T.Resize(20), T.RandomResizedCrop(12), T.ColorJitter(0.4), T.ToTensor()])
SCENES = [scene(20 + number, 30, number) for number in range(12)]


@pytest.fixture
def folder(tmp_path):
    return folder_of(tmp_path / "a", SCENES, FIXED, "jpg")


@pytest.fixture
def server(running_server, feedline, monkeypatch):
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", feedline.env["FEEDLINE_RUNTIME_DIR"])


@pytest.mark.parametrize(
    "batches",
    [[[3, 1, 3], [0, 11, -2], [5]], [[1], [2, 3, 4], [5, 6]], [[7, 7]], []],
    ids=["even", "uneven", "one", "none"],
)
def test_batches_are_default_collates(folder, batches):
    assert_same_batches(folder, batches)


@pytest.mark.parametrize("name", ["MNIST", "FashionMNIST", "KMNIST", "EMNIST", "CIFAR10", "CIFAR100"])
def test_datasets_in_memory(name):
    dataset = in_memory(noise(9, 8, 8, *[3] * name.startswith("CIFAR")), FIXED, getattr(datasets, name))
    assert_same_rows(dataset)
    assert_same_batches(dataset, [[8, 0], [2, 1]])


def test_timms_dataset_skips_a_bad_file_in_its_own_way(folder):
    dataset = timm.data.create_dataset("", str(folder.root), transform=FIXED)
    lowered = _lowering.lower(dataset, None)
    assert lowered.is_whole
    with open(dataset.reader.samples[4][0], "wb") as file:
        file.write(b"no image")
    assert_same_rows(dataset)
    assert_same_batches(dataset, [[3, 4], [4, 0]], lowered)


def test_subsets_and_concats_at_any_depth(folder, tmp_path):
    other = folder_of(tmp_path / "b", SCENES[::-2], FIXED)
    inner = Subset(
        ConcatDataset([Subset(folder, range(2, 9)), other, folder]), torch.tensor([24, 0, 8, -1, 7, 12])
    )
    dataset = ConcatDataset([inner, Subset(other, np.array([5, 1]))])
    assert_same_rows(dataset)
    assert_same_batches(dataset, [[7, 0, 1, 2], [3, 4, 5, 6]])


def test_a_concat_of_lowered_and_other_parts(folder):
    grey, plain = in_memory(noise(3, 8, 8), T.Pad(1)), TensorDataset(torch.arange(4))
    dataset = ConcatDataset([grey, plain, folder, in_memory(noise(2, 8, 8, seed=1), T.Pad(1))])
    assert not _lowering.lower(dataset, None).is_whole
    assert_same_rows(dataset)
    assert "TensorDataset: runs as it is, since there is no native source like it" in _lowering.explain(
        dataset, False
    )


def test_an_index_out_of_range_is_the_datasets_to_refuse(folder):
    with pytest.raises(IndexError):
        rows(Subset(folder, [1, 12]))
    with pytest.raises(IndexError):
        list(_lowering.lower(folder, None).batches([[0, -13]], [[0, 0]], 1))


def test_what_may_differ_is_not_lowered(folder, tmp_path, monkeypatch):
    class Own(datasets.ImageFolder):
        pass

    def reason(dataset):
        assert _lowering.lower(dataset, None) is None
        return _lowering.explain(dataset, False)[0]

    assert "not one of" in reason(Own(folder.root, FIXED))
    assert "loader" in reason(datasets.ImageFolder(folder.root, FIXED, loader=Image.open))
    assert "first transform" in reason(datasets.ImageFolder(folder.root, np.array))
    assert _lowering.lower(folder_of(tmp_path / "b", SCENES, FIXED, "bmp"), None).is_whole
    assert "only Pillow" in reason(folder_of(tmp_path / "c", [noise(5, 5, dtype=np.uint16)], FIXED))
    assert "RGB" in reason(timm.data.ImageDataset(str(folder.root), input_img_mode="L"))
    with monkeypatch.context() as patch:
        patch.setattr(datasets.folder, "pil_loader", Image.open)
        assert "loader" in reason(folder)
    monkeypatch.setattr(datasets.DatasetFolder, "__getitem__", lambda self, index: 0)
    assert "__getitem__" in reason(folder)


def test_each_pass_has_the_dataset_as_it_is_then(folder):
    grey = in_memory(noise(4, 8, 8), FIXED)

    def change_folder():
        folder.samples[1] = (folder.samples[7][0], 55)
        yield
        folder.samples = [list(sample) for sample in folder.samples[::-1]]
        yield
        folder.samples[0][1] = 66
        yield
        folder.transform = T.Compose([T.CenterCrop(9), T.ToTensor()])
        yield
        folder.transform.transforms[0].size = (5, 5)
        yield

    def change_grey():
        grey.data[1] = 9
        grey.targets[0] = 77
        yield
        grey.data = grey.data.transpose(1, 2)
        yield
        grey.data[0] = 3
        yield

    for dataset, changes in [(folder, change_folder()), (grey, change_grey())]:
        lowered = _lowering.lower(dataset, None)
        assert_same_batches(dataset, [[0, 1]], lowered)
        for _ in changes:
            lowered = _lowering.lower(dataset, None, lowered)
            assert_same_batches(dataset, [[0, 1]], lowered)


def test_targets_of_any_kind(folder):
    folder.samples = [(path, (label, 0.5)) for path, label in folder.samples]
    for folder.target_transform in (None, sum):
        assert not _lowering.lower(folder, None).is_whole
        assert_same_rows(folder)


def add_odd_files(folder):
    pixels = scene(21, 33)
    image = Image.fromarray(pixels)
    turned = Image.Exif()
    turned[0x0112] = 6
    paths = [path for path, _ in folder.samples]
    for path, kind in zip(paths, ["GIF", "TIFF", "PCX", "BMP"], strict=False):
        image.save(path, kind)
    image.convert("CMYK").save(paths[4], "JPEG")
    image.quantize(9).save(paths[5], "PNG", transparency=2)
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 2).save(paths[6], "PNG")
    image.save(paths[7], "JPEG", exif=turned)
    image.convert("LA").save(paths[8], "PNG")
    with open(paths[9], "wb") as file:
        file.write(encode(noise(40, 40, 3), "JPEG")[:-300])


def test_files_that_only_pillow_reads(folder, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    lowered = _lowering.lower(folder, None)
    add_odd_files(folder)
    assert lowered.is_whole and not _lowering.lower(folder, None).is_whole
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_same_rows(folder)
        assert_same_batches(folder, [[0, 10, 1, 11], [2, 3, 4, 5], [6, 7, 8, 9]], lowered)
        assert_same_batches(folder, [[0], [1, 2]], lowered)
    for first in (T.Resize(9), T.Pad(1)):
        folder.transform = T.Compose([first, ImageOps.exif_transpose])
        assert_same_rows(folder)


def test_the_public_test_images(data):
    dataset = datasets.ImageFolder(data / "imagenet", T.PILToTensor())
    paths = [path for path in sorted(data.rglob("*.*")) if path.suffix in (".png", ".jpg", ".webp")]
    dataset.samples = [(path, 0) for path in paths]
    lowered, compared = _lowering.lower(dataset, None), 0
    for index in range(len(paths)):
        try:
            expected = dataset[index]
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            continue
        assert torch.equal(next(lowered.rows([index], [0]))[0], expected[0]), paths[index]
        compared += 1
    assert compared > 150


@pytest.mark.parametrize(
    ("damage", "error"),
    [(os.remove, FileNotFoundError), (lambda path: os.truncate(path, 0), UnidentifiedImageError)],
)
def test_a_bad_file_raises_what_the_dataset_raises_and_spoils_no_other_batch(folder, damage, error):
    damage(folder.samples[3][0])
    batches = _lowering.lower(folder, None).batches([[0, 1], [2, 3], [4, 5]], [[0, 0]] * 3, 2)
    next(batches)
    with pytest.raises(error, match=os.path.basename(folder.samples[3][0])):
        next(batches)
    assert_alike(next(batches), default_collate([folder[4], folder[5]]))


def test_other_failures_are_the_originals(folder, monkeypatch):
    def fails(transform, error, message):
        folder.transform = T.Compose([transform, T.ToTensor()])
        with pytest.raises(error, match=message):
            next(_lowering.lower(folder, None).batches([[0, 11]], [[0, 0]], 1))

    fails(T.RandomCrop(25), ValueError, "Required crop size")
    fails(T.Pad(1), RuntimeError, "equal size")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    fails(T.CenterCrop(5), Image.DecompressionBombError, "exceeds")


def test_a_key_decides_a_rows_draws_wherever_it_is_made(folder, server, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    add_odd_files(folder)
    folder.transform = RANDOM
    indices, keys = [*range(12), 11, 11], [2**63 - 1 - each for each in (*range(12), 11, 99)]
    states = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    expected = default_collate(list(_lowering.lower(folder, None).rows(indices, keys)))
    assert torch.equal(expected[0][11], expected[0][12]) and len(expected[0].unique(dim=0)) == 13
    for cache in (None, {}, {}):
        lowered = _lowering.lower(folder, cache)
        (backwards,) = lowered.batches([indices[::-1]], [keys[::-1]], 3)
        assert_alike([each.flip(0) for each in backwards], expected)
        parts = lowered.batches([indices[:3], indices[3:]], [keys[:3], keys[3:]], 1)
        assert_alike([torch.cat(column) for column in zip(*parts, strict=True)], expected)
    assert states == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())
    if not (child := os.fork()):
        try:
            images = [row[0].numpy() for row in lowered.rows(indices, keys)]
            os._exit(
                int(
                    not np.array_equal(images, expected[0].numpy())
                    or not lowered.stats()["cache"]["memory_hits"]
                )
            )
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_the_cache_is_shared_and_never_stale(folder, server):
    def counts(earlier=None):
        lowered = _lowering.lower(folder, {}, earlier)
        assert_same_batches(folder, [list(range(6)), list(range(6, 12))], lowered)
        return lowered, list(lowered.stats()["cache"].values())

    first, found = counts()
    assert found == [0, 0, 12] and counts(first)[1] == counts()[1] == [12, 0, 0]
    Image.fromarray(SCENES[5]).save(folder.samples[0][0])
    assert counts(first)[1] == [11, 0, 1]
    assert counts()[1][2] > 0


def test_windows_of_one_shape_are_planned_once_and_fused(folder, monkeypatch):
    planned = []
    monkeypatch.setattr(windows, "Opened", lambda job, real=windows.Opened: planned.append(job) or real(job))
    folder.transform = T.Compose([T.Resize(16), T.CenterCrop(12), T.ToTensor(), T.Normalize([0.5], [0.2])])
    lowered = _lowering.lower(folder, None)
    planned.clear()
    for first in range(4):
        lowered = _lowering.lower(folder, None, lowered)
        assert_same_batches(folder, [[first, 9], [8, 7]], lowered)
    assert len(planned) == 1 and lowered.stats()["profile"]


def test_ranks_get_no_warning(folder, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert is_native(folder)
        assert_same_batches(folder, [[0, 1]])
