"""PyTorch under Ray Train. Run it again with other --workers, and it goes on at the row where it stopped.

python examples/train_ray.py fashion/png/train runs --workers 2 --steps 100
python examples/train_ray.py fashion/png/train runs --workers 3
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import feedline as ds
import ray.train
import ray.train.torch
import torch
from feedline import vision
from torch import nn

SIDE = 28


def save(rank: int, checkpoint: dict[str, Any]) -> None:
    """Every worker reports. One's state of the data stands for all."""
    with tempfile.TemporaryDirectory() as folder:
        torch.save(checkpoint, Path(folder, "checkpoint.pt"))
        stored = ray.train.Checkpoint.from_directory(folder) if rank == 0 else None
        ray.train.report({"step": checkpoint["step"]}, checkpoint=stored)


def train(options: dict[str, Any]) -> None:
    context = ray.train.get_context()
    data = ds.ImageFolderDataset(options["data"], with_index=True).shard("auto")
    pixels = [vision.Decode(mode="gray"), vision.Resize((SIDE, SIDE)), vision.ToTensor()]
    batches = data.map(pixels, "image").batch(options["batch"] // context.get_world_size())
    loader = batches.to_torch(ray.train.torch.get_device())

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(SIDE * SIDE, 128), nn.ReLU(), nn.Linear(128, len(data.get_class_indexing()))
    )
    parallel = ray.train.torch.prepare_model(model)
    optimizer = torch.optim.Adam(parallel.parameters())
    step, visits = 0, torch.zeros(len(loader.dataset), device=ray.train.torch.get_device())
    if stored := ray.train.get_checkpoint():
        with stored.as_directory() as folder:
            checkpoint = torch.load(Path(folder, "checkpoint.pt"), map_location=visits.device)
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        loader.load_state_dict(checkpoint["data"])
        step = checkpoint["step"]
        visits += checkpoint["visits"] * (context.get_world_rank() == 0)

    for _ in range(loader.state_dict()["epoch"], options["epochs"]):
        for images, labels, rows in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(parallel(images), labels).backward()
            optimizer.step()
            visits[rows] += 1
            if (step := step + 1) == options["steps"]:
                break
        if step == options["steps"]:
            break

    torch.distributed.all_reduce(visits)
    parts = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "data": loader.state_dict()}
    save(context.get_world_rank(), {**parts, "step": step, "visits": visits})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=os.path.abspath, help="an image folder")
    parser.add_argument(
        "storage", type=os.path.abspath, help="a folder for checkpoints that all machines share"
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch", type=int, default=120, help="of all the workers together")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--steps", type=int, help="stop after this step")
    options = parser.parse_args()
    result = ray.train.torch.TorchTrainer(
        train,
        train_loop_config=vars(options),
        scaling_config=ray.train.ScalingConfig(
            num_workers=options.workers, use_gpu=torch.cuda.is_available()
        ),
        run_config=ray.train.RunConfig("feedline", options.storage),
    ).fit()
    with result.checkpoint.as_directory() as folder:
        checkpoint = torch.load(Path(folder, "checkpoint.pt"), map_location="cpu")
    least, most = map(int, checkpoint["visits"].aminmax())
    print(f"step {checkpoint['step']}: each row has been trained on {least} to {most} times")


if __name__ == "__main__":
    main()
