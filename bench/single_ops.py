#!/usr/bin/env python3
"""Time each image op against torchvision v2's on one thread, and print CPU time per image as Markdown.

torchvision gets a uint8 tensor in either memory layout or a Pillow image, whichever is fastest. feedline runs
a job with the op, and the same job without it, which only reads each row from a file and delivers it. The
difference is the op's time.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from common import MEAN, STD, job_command, jpegs_under
from environments import TOOLS, python_with
from peers import keep_freed_memory
from torch_parts import torch_decoder

PHOTOS, SIDE, CLASSES, ROUNDS = 16, 256, 1000, 5


class Case(NamedTuple):
    stage: Any
    theirs: Callable[..., Any]
    takes: str = "pixels"  # Or "floats", as [C, H, W]; a "batch" of those; or "files".


def geometry_cases(v2: Any) -> list[Case]:
    f, linear, cubic = v2.functional, v2.InterpolationMode.BILINEAR, v2.InterpolationMode.BICUBIC
    nearest = v2.InterpolationMode.NEAREST
    affine = {"degrees": 20, "translate": [-0.1, 0.1, -0.1, 0.1], "scale": [0.8, 1.2], "shear": 10}
    their_affine = (20, (0.1, 0.1), (0.8, 1.2), 10)
    return [
        Case({"resize": {"size": 224, "antialias": True}}, v2.Resize(224)),
        Case({"resize": {"size": 96, "antialias": True}}, v2.Resize(96)),
        Case({"resize": {"size": 224, "interpolation": "cubic", "antialias": True}}, v2.Resize(224, cubic)),
        Case({"resize": {"size": 224, "interpolation": "nearest"}}, v2.Resize(224, nearest)),
        Case(
            {"random_resize": {"min_size": 160, "max_size": 320, "antialias": True}},
            v2.RandomResize(160, 320),
        ),
        Case({"random_resized_crop": {"size": 224, "antialias": True}}, v2.RandomResizedCrop(224)),
        Case({"crop": {"coordinates": [9, 9], "size": 224}}, lambda x: f.crop(x, 9, 9, 224, 224)),
        Case({"center_crop": 224}, v2.CenterCrop(224)),
        Case({"random_crop": 224}, v2.RandomCrop(224)),
        Case({"pad": 16}, v2.Pad(16)),
        Case({"pad": {"padding": 16, "padding_mode": "reflect"}}, v2.Pad(16, padding_mode="reflect")),
        Case("horizontal_flip", f.horizontal_flip),
        Case("vertical_flip", f.vertical_flip),
        Case({"random_rotation": 30}, v2.RandomRotation(30)),
        Case({"random_rotation": {"degrees": 30, "resample": "linear"}}, v2.RandomRotation(30, linear)),
        Case({"random_affine": affine}, v2.RandomAffine(*their_affine)),
        Case({"random_affine": {**affine, "resample": "linear"}}, v2.RandomAffine(*their_affine, linear)),
    ]


def colour_cases(v2: Any) -> list[Case]:
    f, jitter = v2.functional, {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}
    return [
        *(
            Case({"random_color_adjust": {name: v}}, v2.ColorJitter(**{name: v}))
            for name, v in jitter.items()
        ),
        Case({"random_color_adjust": jitter}, v2.ColorJitter(**jitter)),
        Case("random_color", v2.ColorJitter(saturation=0.9)),
        Case("random_sharpness", lambda x: f.adjust_sharpness(x, 1.5)),
        Case({"random_posterize": 4}, lambda x: f.posterize(x, 4)),
        Case({"random_solarize": 128}, lambda x: f.solarize(x, 128)),
        Case("invert", f.invert),
        Case("equalize", f.equalize),
        Case("auto_contrast", f.autocontrast),
        Case("grayscale", v2.Grayscale()),
        Case({"random_grayscale": 1}, v2.RandomGrayscale(1)),
        Case({"gaussian_blur": {"kernel_size": 3, "sigma": 1}}, v2.GaussianBlur(3, 1)),
        Case({"random_gaussian_blur": 23}, v2.GaussianBlur(23)),
        Case("auto_augment", v2.AutoAugment()),
        Case("rand_augment", v2.RandAugment()),
        Case("trivial_augment_wide", v2.TrivialAugmentWide()),
    ]


def other_cases(v2: Any) -> list[Case]:
    import torch

    to_floats, decode = v2.ToDtype(torch.float32, scale=True), torch_decoder(pil=False)
    return [
        Case("decode", decode, "files"),
        Case("to_tensor", lambda x: to_floats(v2.functional.to_image(x))),
        Case({"normalize": {"mean": MEAN, "std": STD, "is_hwc": False}}, v2.Normalize(MEAN, STD), "floats"),
        Case({"random_erasing": 1}, v2.RandomErasing(1), "floats"),
        Case(
            {"random_erasing": {"prob": 1, "value": "random"}}, v2.RandomErasing(1, value="random"), "floats"
        ),
        Case("mix_up_batch", v2.MixUp(num_classes=CLASSES), "batch"),
        Case({"cut_mix_batch": "nchw"}, v2.CutMix(num_classes=CLASSES), "batch"),
    ]


def prepare_inputs(photos: list[Path], folder: Path) -> dict[str, dict[str, list[Any]]]:
    """Save feedline's in `folder`. Return torchvision's arguments, by what a case takes and by form."""
    import numpy as np
    import torch
    from PIL import Image, ImageOps

    (folder / "files" / "class").mkdir(parents=True)
    for number, photo in enumerate(photos):
        (folder / "files" / "class" / f"{number}.jpg").write_bytes(photo.read_bytes())
    images = [ImageOps.fit(Image.open(photo).convert("RGB"), (SIDE, SIDE)) for photo in photos]
    pixels = torch.from_numpy(np.stack([np.asarray(image) for image in images]))
    planes, labels = pixels.permute(0, 3, 1, 2), torch.arange(len(photos))
    floats = planes.contiguous().float()
    for name, tensor in {"pixels": pixels, "floats": floats, "labels": labels}.items():
        np.save(folder / f"{name}.npy", tensor.numpy())
    forms = {"Pillow": images, "tensor": planes.contiguous(), "channels-last tensor": planes}
    return {
        "pixels": {name: [(image,) for image in form] for name, form in forms.items()},
        "floats": {"tensor": [(image,) for image in floats]},
        "batch": {"tensor": [(floats, labels)]},
        "files": {"tensor": [(str(photo),) for photo in photos]},
    }


def their_seconds(case: Case, inputs: list[Any], budget: float) -> float:
    calls, start = 0, time.process_time()
    while (spent := time.process_time() - start) < budget:
        for arguments in inputs:
            result = case.theirs(*arguments)
            # A tensor's crop copies nothing until it is used. A change of layout is not charged.
            if hasattr(result, "permute") and not result.permute(1, 2, 0).is_contiguous():
                result.contiguous()
        calls += PHOTOS
    return spent / calls


def our_seconds(case: Case, folder: Path, repeats: int) -> float:
    stages = [{"repeat": repeats}, *([case.stage] if case.stage else [])]
    source: dict[str, Any] = {"npy": {"columns": {"image": f"{case.takes}.npy"}}}
    if case.takes == "files":
        source = {"image_folder": {"path": "files"}}
    elif case.takes == "batch":
        source = {"npy": {"columns": {"image": "floats.npy", "label": "labels.npy"}}}
        stages[1:1] = [{"one_hot": {"num_classes": CLASSES, "column": "label"}}, {"batch": PHOTOS}]
    command = job_command(folder, {"source": source, "stages": stages}, "--workers", 1)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / (repeats * PHOTOS)


def table_row(case: Case, forms: dict[str, list[Any]], folder: Path, budget: float) -> str:
    repeats = max(round(2 * budget / PHOTOS / our_seconds(case, folder, 32)), 4)
    whole, idle = [], []
    rivals: list[tuple[float, str]] = []
    for _ in range(ROUNDS):
        whole.append(our_seconds(case, folder, repeats))
        # torchvision's decoding includes reading the file.
        idle.append(0 if case.takes == "files" else our_seconds(case._replace(stage=None), folder, repeats))
        rivals += [(their_seconds(case, inputs, budget), name) for name, inputs in forms.items()]
    ours, (theirs, form) = min(whole) - min(idle), min(rivals)
    stage = json.dumps(case.stage).replace('"', "").removeprefix("{").removesuffix("}")
    times = " | ".join(f"{seconds * 1e6:,.0f}" for seconds in (min(whole), ours, theirs))
    ratio = f"{theirs / ours:.1f}×" if ours > 0 else "too fast to measure"
    return f"| `{stage}` | {times} | {form} | {ratio} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG photographs, at any depth")
    parser.add_argument("--tools", type=Path, default=TOOLS)
    parser.add_argument(
        "--only", default="", help="time only the ops that have this in their name or arguments"
    )
    parser.add_argument(
        "--seconds", type=float, default=0.04, help="of CPU time, for each of torchvision's rounds"
    )
    options = parser.parse_args()
    photos = jpegs_under(options.photos)
    if len(photos) < PHOTOS or options.seconds <= 0:
        parser.error(f"need a folder with {PHOTOS} or more JPEG photographs, and --seconds above 0")
    if not find_spec("torchvision"):
        python = python_with("torch", options.tools)
        os.execv(python, [str(python), *sys.argv])

    import torch
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    keep_freed_memory()
    cases = geometry_cases(v2) + colour_cases(v2) + other_cases(v2)
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as name:
        folder = Path(name)
        inputs = prepare_inputs(photos[:: len(photos) // PHOTOS][:PHOTOS], folder)
        print(
            f"| Op, in µs for {SIDE} × {SIDE} RGB | Whole job | feedline | torchvision | Its input | Ratio |"
        )
        print("|---|--:|--:|--:|---|--:|")
        for case in cases:
            if options.only in str(case.stage):
                print(table_row(case, inputs[case.takes], folder, options.seconds), flush=True)


if __name__ == "__main__":
    main()
