"""A plain PyTorch loop on Fashion-MNIST's PNG folders. Only the first epoch decodes them.

python examples/make_fashion_mnist.py fashion && python examples/train_torch.py fashion
"""

import sys

import feedline as ds
import torch
from feedline import vision
from torch import nn

EPOCHS = 2
device = "cuda" if torch.cuda.is_available() else "cpu"


def batches(split: str) -> ds.Dataset:
    data = ds.ImageFolderDataset(f"{sys.argv[1]}/png/{split}", shuffle=split == "train")
    return data.map(vision.Decode(mode="gray")).cache().map(vision.ToTensor()).batch(128)


train, test = batches("train").to_torch(device), batches("test").to_torch(device)

torch.manual_seed(0)
model = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, len(train.classes)))
optimizer = torch.optim.Adam(model.to(device).parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=EPOCHS * len(train))

for epoch in range(EPOCHS):
    for images, labels in train:
        loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    hits = train.stats()["epochs"][-1]["cache"]["memory_hits"]
    print(f"epoch {epoch}: loss {loss.item():.3f}, {hits} cache hits")

with torch.inference_mode():
    correct = sum((model(images).argmax(1) == labels).sum().item() for images, labels in test)
print(f"test accuracy: {correct / len(test.dataset):.4f}")
