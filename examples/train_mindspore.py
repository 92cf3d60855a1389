"""MindSpore's Model on Fashion-MNIST's PNG folders. Only the first epoch decodes them.

python examples/make_fashion_mnist.py fashion && python examples/train_mindspore.py fashion
"""

import sys

import feedline as ds  # was: import mindspore.dataset as ds
import mindspore
from feedline import vision
from mindspore import nn, train

EPOCHS = 2


def batches(split: str) -> ds.Dataset:
    data = ds.ImageFolderDataset(f"{sys.argv[1]}/png/{split}", shuffle=split == "train")
    return data.map(vision.Decode(mode="gray")).cache().map(vision.ToTensor()).batch(128)


data = batches("train")

mindspore.set_context(mode=mindspore.GRAPH_MODE)
mindspore.set_seed(0)
network = nn.SequentialCell(nn.Flatten(), nn.Dense(784, 128), nn.ReLU(), nn.Dense(128, data.num_classes()))
rates = nn.cosine_decay_lr(0.0, 0.005, EPOCHS * len(data), 1, EPOCHS * len(data))
optimizer = nn.Adam(network.trainable_params(), rates)
model = train.Model(network, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})

model.train(EPOCHS, data)  # For sink mode, pass data.to_mindspore().
for epoch, figures in enumerate(data.stats()["epochs"]):
    print(f"epoch {epoch}: {figures['cache']['memory_hits']} cache hits")
print(f"test accuracy: {model.eval(batches('test'))['accuracy']:.4f}")
