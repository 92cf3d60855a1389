"""Lightning's Trainer with a loader, in each place that a checkpoint can be made."""

import feedline as ds
import lightning
import numpy as np
import pytest
import torch
from feedline._runner import Runner
from lightning.pytorch.callbacks import ModelCheckpoint
from support.datasets import firsts, numbers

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


def trainer(*callbacks, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", callbacks=list(callbacks), **quiet, **options)


def fit(data, checkpoint=None, saving=None, validation=None, **options):
    model = Recorder()
    saver = ModelCheckpoint("." if saving else "unused", "{step}", save_top_k=-1, **saving or {})
    trainer(saver, **options).fit(model, data.to_torch(), validation, ckpt_path=checkpoint)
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


def test_lightning_forgets_the_state_after_estimating_its_steps(monkeypatch):
    """docs/coming-from.md warns of this. When it fails, Lightning has been mended."""
    configure = Recorder.configure_optimizers
    monkeypatch.setattr(
        Recorder,
        "configure_optimizers",
        lambda self: self.trainer.estimated_stepping_batches and configure(self),
    )
    batches = fit(shuffled(), saving={"every_n_train_steps": 2}, max_epochs=1)
    assert fit(shuffled(), "step=2.ckpt", max_epochs=1) == batches[:2]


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
