"""Lightning's Trainer with a loader, in each place that a checkpoint can be made."""

import os
from pathlib import Path

import feedline as ds
import lightning
import numpy as np
import pytest
import torch
from feedline._runner import Runner
from feedline.torch import DataLoader
from lightning.pytorch.callbacks import ModelCheckpoint
from support.datasets import firsts, numbers, photo_folder
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

pytestmark = [pytest.mark.usefixtures("own_settings"), pytest.mark.filterwarnings("ignore:::lightning")]


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained, self.evaluated = [], []

    def training_step(self, batch):
        self.trained.append(batch[0].tolist())
        return self.weight * batch[0].sum()

    def validation_step(self, batch):
        self.evaluated.append(batch[0].tolist())

    test_step = predict_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def shuffled():
    return numbers(11, shuffle=True).batch(3)


def drop_in(kind=DataLoader):
    torch.manual_seed(0)
    return kind(torch.utils.data.TensorDataset(torch.arange(11)), 3, shuffle=True)


def trainer(*callbacks, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", callbacks=list(callbacks), **quiet, **options)


def fit(data, checkpoint=None, saving=None, validation=None, **options):
    model = Recorder()
    saver = ModelCheckpoint("." if saving else "unused", "{step}", save_top_k=-1, **saving or {})
    loader = data.to_torch() if isinstance(data, ds.Dataset) else data
    trainer(saver, **options).fit(model, loader, validation, ckpt_path=checkpoint)
    return model.trained


def three_epochs():
    data = shuffled()
    return [batch for _ in range(3) for batch in firsts(data)]


@pytest.mark.parametrize(
    ("saving", "steps"),
    [({"every_n_train_steps": 1}, [1, 3, 4, 5, 6, 8, 11]), ({"every_n_epochs": 1}, [4, 8])],
    ids=["after a batch", "after an epoch"],
)
def test_it_resumes_with_the_batches_that_would_have_followed(saving, steps):
    expected = three_epochs()
    assert fit(shuffled(), saving=saving, max_epochs=3) == expected
    for step in steps:
        assert fit(shuffled(), f"step={step}.ckpt", max_epochs=3) == expected[step:], step


def test_a_run_that_counts_steps_resumes_from_an_epochs_end():
    expected = fit(shuffled(), saving={"every_n_epochs": 1}, max_steps=12)
    assert fit(shuffled(), "step=4.ckpt", max_steps=12) == expected[4:] == three_epochs()[4:]


def test_it_resumes_from_a_checkpoint_that_follows_validation():
    options = {"validation": numbers(4).batch(2).to_torch(), "val_check_interval": 2, "max_epochs": 3}
    expected = three_epochs()
    assert fit(shuffled(), saving={"save_on_train_epoch_end": False}, **options) == expected
    for step in 2, 4, 6:
        assert fit(shuffled(), f"step={step}.ckpt", **options) == expected[step:], step


def test_an_endless_dataset_resumes_but_for_the_batch_that_lightning_reads_ahead():
    expected = fit(shuffled().repeat(), saving={"every_n_train_steps": 5}, max_steps=9)
    assert fit(shuffled().repeat(), "step=5.ckpt", max_steps=8) == expected[6:]
    expected = fit(shuffled().repeat().take(9), saving={"every_n_train_steps": 6}, max_epochs=1)
    assert fit(shuffled().repeat().take(9), "step=6.ckpt", max_epochs=1) == expected[6:]


@pytest.mark.parametrize("make", [shuffled, drop_in])
def test_the_state_is_loaded_although_lightning_has_estimated_its_steps(monkeypatch, make):
    configure = Recorder.configure_optimizers
    monkeypatch.setattr(
        Recorder,
        "configure_optimizers",
        lambda self: self.trainer.estimated_stepping_batches and configure(self),
    )
    batches = fit(make(), saving={"every_n_train_steps": 2}, max_epochs=1)
    assert fit(make(), "step=2.ckpt", max_epochs=1) == batches[2:]


@pytest.mark.parametrize(
    ("saving", "options"),
    [
        ({"every_n_train_steps": 1}, {"max_epochs": 3}),
        ({"every_n_train_steps": 1}, {"max_epochs": 3, "limit_train_batches": 2}),
        ({"every_n_epochs": 1}, {"max_epochs": 3}),
        ({"every_n_epochs": 1}, {"max_steps": 12}),
        ({"save_on_train_epoch_end": False}, {"max_epochs": 3, "val_check_interval": 2}),
    ],
    ids=["after a batch", "with short epochs", "after an epoch", "by steps", "after validation"],
)
def test_a_dataloader_resumes_from_every_checkpoint(saving, options):
    if "val_check_interval" in options:
        options = {**options, "validation": numbers(4).batch(2).to_torch()}
    expected = fit(drop_in(), saving=saving, **options)
    assert expected == fit(drop_in(torch.utils.data.DataLoader), **options)
    steps = sorted(int(path.stem.removeprefix("step=")) for path in Path().glob("step=*.ckpt"))
    assert len(steps) >= 3
    for step in steps[:-1]:
        assert fit(drop_in(), f"step={step}.ckpt", **options) == expected[step:], step


def test_a_generator_keeps_the_order_from_a_model_that_draws(monkeypatch):
    monkeypatch.setattr(Recorder, "on_train_batch_start", lambda *_: int(torch.rand(())))

    def make():
        dataset = torch.utils.data.TensorDataset(torch.arange(11))
        return DataLoader(dataset, 3, shuffle=True, generator=torch.Generator().manual_seed(1))

    expected = fit(make(), saving={"every_n_train_steps": 2}, max_epochs=3)
    for step in 2, 4:
        assert fit(make(), f"step={step}.ckpt", max_epochs=3) == expected[step:], step


def test_seeding_the_workers_does_not_keep_batches_from_the_library(monkeypatch, tmp_path):
    monkeypatch.setenv("PL_SEED_WORKERS", "1")
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("a worker was started"))
    loader = DataLoader(ImageFolder(photo_folder(tmp_path / "a"), ToTensor()), 4, num_workers=2)
    assert len(fit(loader, max_epochs=1)) == 3 and loader.worker_init_fn


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return ((row,) for row in range(11))


def test_a_dataloader_without_a_length_keeps_the_batch_that_lightning_reads_ahead():
    expected = fit(DataLoader(Stream(), 3), saving={"every_n_train_steps": 1}, max_epochs=2)
    for step in 1, 3, 4, 6:
        assert fit(DataLoader(Stream(), 3), f"step={step}.ckpt", max_epochs=2) == expected[step:], step


def test_the_files_are_not_listed_again_for_each_epoch(monkeypatch):
    starts = []
    start = Runner.__init__
    monkeypatch.setattr(Runner, "__init__", lambda *given, **more: starts.append(0) or start(*given, **more))
    fit(shuffled(), validation=numbers(4).batch(2).to_torch(), max_epochs=4)
    assert len(starts) == 2


@pytest.mark.parametrize("method", ["validate", "test", "predict"])
def test_evaluation_sees_each_row_once(method):
    model = Recorder()
    getattr(trainer(), method)(model, ds.NumpySlicesDataset(np.arange(5), shuffle=False).batch(2).to_torch())
    assert model.evaluated == [[0, 1], [2, 3], [4]]
