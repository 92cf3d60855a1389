"""A DataLoader's cache."""

import itertools
import multiprocessing
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from feedline.torch import DataLoader
from PIL import Image
from support.datasets import finish, photo_folder, start_python
from support.torch_rows import Rows, assert_equal, detection, draw, seeded
from torch.utils import data
from torchvision import datasets, transforms

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def logged(index):
    with open("calls", "a") as file:
        file.write("x")
    return detection(index)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_cache_keeps_a_datasets_rows_until_it_changes(server, workers):
    def calls(loader):
        Path("calls").write_text("")
        assert_equal(
            sorted(itertools.chain(*loader), key=lambda row: row[1]["id"]), [*map(detection, range(22))]
        )
        return len(Path("calls").read_text())

    def make(cache):
        return DataLoader(Rows(logged), 4, True, num_workers=workers, collate_fn=list, cache=cache)

    loader = make(True)
    assert [calls(loader), calls(loader), calls(make(True))] == [22, 0, 22]
    assert [epoch["cache"] for epoch in loader.stats()["epochs"]] == [
        {"memory_hits": hits, "disk_hits": 0, "misses": 22 - hits} for hits in (0, 22)
    ]
    for _ in loader:
        loader.dataset.size = 2
    assert calls(loader) == 22
    assert [calls(make("v1")), calls(make("v1")), calls(make("v2"))] == [22, 0, 22]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_dataset_that_draws_is_refused_by_the_cache(server, workers):
    with pytest.raises(RuntimeError, match="Rows draws random numbers"):
        list(DataLoader(Rows(draw), 4, num_workers=workers, cache=True))


class Scaled:
    def __init__(self):
        self.factor, self.shared = 1, multiprocessing.Value("i", 1)

    def __len__(self):
        return 12

    def __getitem__(self, index):
        return index * self.factor * self.shared.value


def values(loader):
    return [each for batch in loader for each in batch.tolist()]


def test_a_change_in_mid_pass_takes_effect_and_spoils_no_row(server):
    loader, got = DataLoader(Scaled(), 4, cache="v1"), []
    for batch in loader:
        got += batch.tolist()
        loader.dataset.factor = 7
    assert got == [*range(4), *range(28, 84, 7)]
    assert values(DataLoader(Scaled(), 4, cache="v1")) == [*range(12)]


def test_a_change_inside_a_long_list_is_found_by_the_next_pass(server):
    loader = DataLoader([*range(200)], 50, cache="v1")
    for _ in loader:
        loader.dataset[199] = -1
    with pytest.warns(RuntimeWarning, match="their cache is dropped"):
        assert values(loader)[199] == -1
    assert values(DataLoader([*range(200)], 50, cache="v1")) == [*range(200)]


def test_a_change_inside_a_long_list_is_found_when_the_loader_or_the_program_ends(server):
    code = """
import sys
from feedline.torch import DataLoader
loaders = [DataLoader([*range(200)], 50, cache=version) for version in ("deleted", "kept")]
for loader in loaders:
    for _ in loader:
        loader.dataset[199] = -1
del loaders[0]
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "their cache is dropped" in done.stderr
    for version in ("deleted", "kept"):
        assert values(DataLoader([*range(200)], 50, cache=version)) == [*range(200)]


def test_persistent_workers_notice_a_shared_value(server):
    loader = DataLoader(Scaled(), 4, num_workers=1, persistent_workers=True, cache=True)
    assert values(loader) == values(loader) == [*range(12)]
    assert loader.stats()["epochs"][-1]["cache"]["memory_hits"] == 12
    loader.dataset.shared.value = 2
    assert values(loader) == [*range(0, 24, 2)]


def test_what_a_worker_init_fn_does_to_the_dataset_counts(server):
    for k in (2, 3):

        def prepare(number, k=k):
            data.get_worker_info().dataset.factor = k

        loader = DataLoader(Scaled(), 4, num_workers=1, worker_init_fn=prepare, cache="v1")
        assert values(loader) == [*range(0, 12 * k, k)]


def test_a_lowered_folder_keeps_its_files_if_its_pixels_do_not_fit(server, feedline, tmp_path):
    steps = [transforms.Resize(1500), transforms.RandomCrop(24), transforms.ToTensor()]
    for number in range(8):
        (folder := tmp_path / "images" / str(number % 3)).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (1200, 1200), (number, 90, 9)).save(folder / f"{number}.jpg")
    assert feedline.call("cache_admin", "--stop").returncode == 0
    assert feedline.call("cache_admin", "--start", "--memory", "24M").returncode == 0
    images = datasets.ImageFolder(tmp_path / "images", transforms.Compose(steps))
    plain, loader = (DataLoader(images, 4, True, generator=seeded(), cache=cache) for cache in (False, True))
    assert_equal([*loader, *loader], [*plain, *plain])
    assert loader.stats()["epochs"][-1]["cache"]["memory_hits"] == 8
    assert [stage["name"] for stage in loader.stats()["profile"]["stages"]][:2] == ["function_files", "cache"]


def test_importing_torchvision_first_splits_no_cache(server, tmp_path):
    program = f"""
        data = ds.ImageFolderDataset({str(photo_folder(tmp_path / "photos"))!r}, decode=True).cache()
        list(iter(data))
        print(data.stats()["epochs"][0]["cache"]["misses"])
    """
    assert finish(start_python(program)).stdout == "12\n"
    assert finish(start_python(program, first="import torchvision")).stdout == "0\n"


@pytest.mark.parametrize("rest", [[], [lambda image: image + random.random()]], ids=["whole", "partly"])
def test_a_lowered_folder_gives_and_resumes_the_same_batches_with_any_options(server, tmp_path, rest):
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(10, 40, 50, 3), dtype="u1")):
        (folder := tmp_path / "images" / str(number % 3)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.jpg")
    steps = [transforms.Resize(36), transforms.RandomCrop(24), transforms.ToTensor(), *rest]
    images = datasets.ImageFolder(tmp_path / "images", transforms.Compose(steps))
    plain = DataLoader(images, 4, True, generator=seeded())
    want = [*plain, *plain]
    for options in (
        {"num_workers": 2, "persistent_workers": True, "worker_init_fn": np.random.seed},
        {"num_workers": 1, "collate_fn": lambda rows: data.default_collate(rows)},
        {},
    ):
        loader, resumed = (
            DataLoader(images, 4, True, generator=seeded(), cache=True, **options) for _ in "ab"
        )
        got = [*loader, next(iter(loader))]
        resumed.load_state_dict(loader.state_dict())
        assert_equal([*got, *resumed], want)
    assert loader.stats()["epochs"][0]["cache"]["memory_hits"] == 10
