"""A Lightning Trainer on Fashion-MNIST's TFRecord files. Its checkpoints hold the place in the data.

python examples/make_fashion_mnist.py fashion && python examples/train_lightning.py fashion
python examples/train_lightning.py fashion checkpoints/epoch=1-step=400.ckpt    # goes on in mid-epoch
"""

import sys
from typing import Any

import feedline as ds
import lightning
import torch
from feedline import transforms, vision
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

EPOCHS = 2


def batches(split: str) -> ds.Dataset:
    files = f"{sys.argv[1]}/tfrecord/{split}-*"
    rows = ds.TFRecordDataset(files, columns_list=["image", "label"], shuffle=split == "train")
    data = rows.map(vision.Decode(mode="gray"), "image").map(transforms.Squeeze(), "label").cache()
    return data.map(vision.ToTensor(), "image").batch(200)


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        images, labels = batch
        return nn.functional.cross_entropy(self.layers(images), labels)

    def test_step(self, batch: list[torch.Tensor]) -> None:
        images, labels = batch
        self.log("accuracy", (self.layers(images).argmax(1) == labels).float().mean())

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters())
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


torch.manual_seed(0)
train = batches("train").to_torch()
model = Classifier()
checkpoints = ModelCheckpoint("checkpoints", every_n_train_steps=200, save_top_k=-1)
trainer = lightning.Trainer(max_epochs=EPOCHS, devices=1, callbacks=[checkpoints], logger=False)
trainer.fit(model, train, ckpt_path=sys.argv[2] if len(sys.argv) > 2 else None)
(results,) = trainer.test(model, batches("test").to_torch(), verbose=False)
print(f"test accuracy: {results['accuracy']:.4f}")
