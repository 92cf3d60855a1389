"""to_torch() as a stand-in for a DataLoader."""

import gc
import json
import pickle

import feedline as ds
import numpy as np
import pytest
import torch
from feedline import transforms, vision
from feedline._runner import Runner
from support.datasets import firsts, numbers, photo_folder
from torch.utils.data import DataLoader, DistributedSampler, RandomSampler, Subset, WeightedRandomSampler
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

pytestmark = pytest.mark.usefixtures("own_settings")


def test_it_gives_what_a_dataloader_of_an_image_folder_gives(tmp_path):
    folder = photo_folder(tmp_path / "a")
    theirs = DataLoader(ImageFolder(folder, ToTensor()), batch_size=5)
    data = ds.ImageFolderDataset(folder, shuffle=False).map([vision.Decode(), vision.ToTensor()]).batch(5)
    ours = data.to_torch()
    torch.testing.assert_close(list(ours), list(theirs), rtol=0, atol=0)
    torch.testing.assert_close(next(iter(ours.dataset.to_torch()))[0], theirs.dataset[0][0], rtol=0, atol=0)
    assert (len(ours), len(ours.dataset), ours.batch_size) == (len(theirs), len(theirs.dataset), 5)
    assert ours.classes == ours.dataset.classes == theirs.dataset.classes


def test_a_shards_lengths_are_those_of_a_distributed_sampler():
    theirs = DataLoader(range(23), 3, sampler=DistributedSampler(range(23), 4, 3, shuffle=False))
    for data in numbers(23).shard(4, 3), numbers(23, num_shards=4, shard_id=3):
        ours = data.batch(3).to_torch()
        assert (len(ours), len(ours.sampler), len(ours.dataset)) == (len(theirs), len(theirs.sampler), 23)
        assert firsts(ours) == [batch.tolist() for batch in theirs]


def test_the_sampler_chooses_the_epoch():
    data = numbers(23, shuffle=True).batch(3)
    epochs = [firsts(data) for _ in range(3)]
    loader = data.to_torch()
    for epoch in 2, 0, 0, 1:
        loader.sampler.set_epoch(epoch)
        assert firsts(loader) == epochs[epoch]
    assert firsts(loader) == epochs[2] != epochs[1]


def test_the_dataset_has_the_rows_that_a_shard_has_dropped(tmp_path):
    """As in validate() of PyTorch's ImageNet example."""
    folder = photo_folder(tmp_path / "a", 14)
    data = ds.ImageFolderDataset(folder, shuffle=False).shard(4, 0, "drop")
    loader = data.map([vision.Decode(), vision.ToTensor()]).batch(2).to_torch()
    theirs, rest = ImageFolder(folder, ToTensor()), range(len(loader.sampler) * 4, len(loader.dataset))
    assert isinstance(loader, DataLoader) and list(rest) == [12, 13]
    for indices, workers in (rest, 0), ([7, 0, -1, 7, 8], 2):
        got, want = (
            list(DataLoader(Subset(each, indices), 2, num_workers=workers))
            for each in (loader.dataset, theirs)
        )
        torch.testing.assert_close(got, want, rtol=0, atol=0)
    assert pickle.loads(pickle.dumps(loader.dataset))[13][1] == theirs[13][1]
    with pytest.raises(IndexError, match="14 rows"):
        loader.dataset[14]
    with pytest.raises(TypeError, match="cannot be indexed"):
        ds.GeneratorDataset(lambda: iter([1]), "x").to_torch().dataset[0]


def test_python_rows_are_indexed_in_any_order():
    dataset = numbers(9).map(lambda x: x * 2).batch(2).to_torch().dataset
    assert [int(dataset[index][0]) for index in (8, 3, 4, 0, 8)] == [16, 6, 8, 0, 16]


SAMPLERS = {
    "distributed": lambda: DistributedSampler(range(23), 2, 1),
    "random": lambda: RandomSampler(range(23)),
    "own generator": lambda: WeightedRandomSampler(
        [1.0] * 23, 23, generator=torch.Generator().manual_seed(1)
    ),
}


@pytest.mark.parametrize("kind", SAMPLERS)
def test_torchs_sampler_is_a_sources_and_resumes(kind):
    def epochs(sampler, read):
        torch.manual_seed(0)
        for epoch in range(2):
            getattr(sampler, "set_epoch", id)(epoch + 5)  # Not the dataset's number.
            yield read()

    theirs, own = SAMPLERS[kind](), SAMPLERS[kind]()
    expected = list(epochs(theirs, lambda: list(theirs)))
    data, states = numbers(23, shuffle=None, sampler=own), []
    read = lambda: [states.append(data.state_dict()) or int(x) for (x,) in data]  # noqa: E731
    assert list(epochs(own, read)) == expected
    torch.manual_seed(9)
    resumed = numbers(23, shuffle=None, sampler=SAMPLERS[kind]())
    resumed.load_state_dict(json.loads(json.dumps(states[len(theirs) + 3])))
    assert firsts(resumed) == expected[1][4:]


def test_set_epoch_reaches_torchs_sampler():
    theirs, data = SAMPLERS["distributed"](), numbers(23, shuffle=None, sampler=SAMPLERS["distributed"]())
    for epoch in 3, 0, 1:
        theirs.set_epoch(epoch), data.set_epoch(epoch)
        assert firsts(data) == list(theirs)


def test_a_state_goes_through_a_checkpoint_file(tmp_path):
    loader, resumed = (numbers(23, shuffle=True).batch(3).to_torch() for _ in range(2))
    firsts(loader)
    batches = iter(loader)
    next(batches), next(batches)
    torch.save(loader.state_dict(), tmp_path / "state.pt")
    assert json.loads(json.dumps(loader.state_dict())) == loader.state_dict()
    resumed.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    resumed.sampler.set_epoch(1)
    rest = firsts(batches)
    assert (firsts(resumed), len(rest)) == (rest, 6)


@pytest.mark.parametrize(
    "name",
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64".split(),  # noqa: SIM905
)
def test_each_type_is_kept_except_that_a_whole_label_is_int64(name):
    data = ds.NumpySlicesDataset({"x": [0, 1], "label": [1, 0]}, shuffle=False)
    data = data.map(transforms.TypeCast(name), "x").map(transforms.TypeCast(name), "label")
    (batch,) = data.batch(2).to_torch(as_dict=True)
    kind = getattr(torch, name)
    assert {key: (value.dtype, value.tolist()) for key, value in batch.items()} == {
        "x": (kind, [0, 1]),
        "label": (kind if "float" in name else torch.int64, [1, 0]),
    }


def test_text_scalars_and_empty_columns():
    data = ds.GeneratorDataset([("née", 2.5, np.zeros((0, 4)))] * 2, ["name", "x", "boxes"])
    name, x, boxes = next(iter(data.to_torch()))
    assert (name, x.shape, x.item(), boxes.shape) == ("née", (), 2.5, (0, 4))
    name, x, boxes = next(iter(data.batch(2).to_torch()))
    assert (name, x.tolist(), boxes.shape) == (["née", "née"], [2.5, 2.5], (2, 0, 4))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_tensor_is_the_librarys_own_memory(monkeypatch, device):
    delivered = []
    deliver = Runner.next
    monkeypatch.setattr(Runner, "next", lambda *given: delivered.append(deliver(*given)) or delivered[-1])
    rows = np.zeros((8, 100_000), np.float32)
    for (batch,) in ds.NumpySlicesDataset(rows).batch(4).to_torch(device):
        assert batch.data_ptr() == np.asarray(delivered[-1][0]).ctypes.data
    assert len(delivered) == 3


@pytest.mark.parametrize("batched", [True, False])
def test_batches_may_be_overwritten_and_kept_and_the_cache_does_not_notice(
    feedline, running_server, monkeypatch, tmp_path, batched
):
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", feedline.env["FEEDLINE_RUNTIME_DIR"])
    folder = photo_folder(tmp_path / "a")
    expected = torch.tensor(np.stack([image for image, _ in ImageFolder(folder)]))
    data = ds.ImageFolderDataset(folder, shuffle=False).map(vision.Decode()).cache()
    data = data.map(transforms.Duplicate(), "image", ["image", "twin"])
    loader = (data.batch(4) if batched else data).to_torch(as_dict=True)
    kept = []
    for _ in range(4):
        for batch in loader:
            batch["image"].zero_()
            kept.append(batch["twin"])
    assert loader.stats()["epochs"][-1]["cache"]["memory_hits"] == 12
    del data, loader
    gc.collect()
    assert torch.equal(torch.stack(kept).view(4, *expected.shape), expected.expand(4, *expected.shape))


def test_a_loader_pickles_with_its_next_epoch():
    loader = numbers(23, shuffle=True).batch(3).to_torch("cpu", on_device=vision.Rescale(2, 0))
    firsts(loader), len(loader.dataset)
    assert firsts(pickle.loads(pickle.dumps(loader))) == firsts(loader)
