"""The examples in README.md and docs/, and a folder that has the files they name."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from support.detection_sets import coco_document, write_coco
from support.images import encode, noise
from support.mindrecords import write_set
from support.parquet import write_images
from support.programs import ROOT
from support.tars import write_samples
from support.tfrecords import write_examples
from support.tokens import documents, write_jsonl, write_megatron

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RAY_PAGE = ROOT / "docs" / "ray.md"  # Its examples start Ray, and so run only in tests/engines/ray_cases.py.
USUAL_JOB = {"source": {"image_folder": "data/train"}, "stages": ["decode", {"resize": [8, 8]}, {"batch": 4}]}
# For a page's examples that give only stages, where an image folder lacks their columns.
FRAGMENT_SOURCES = {
    "annotations.md": {"tfrecord": {"files": "scenes"}},
    "stages.md": {"npy": {"tokens": "tokens.npy", "boxes": "boxes.npy"}},
}


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks(*languages, pages=PAGES):
    """Of these languages, or of all."""
    found = []
    for page in pages:
        text = page.read_text()
        for match in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
            found.append(Block(page, text.count("\n", 0, match.start()) + 1, match[1], match[2]))
    return [block for block in found if block.language in languages or not languages]


def parse_yaml(text):
    """By YAML 1.2, as editors do."""
    from ruamel.yaml import YAML  # The engines' environment lacks it.

    return YAML(typ="safe").load(text)


def whole_job(block):
    """The example, with a source if it has none."""
    job = parse_yaml(block.text)
    job = {"stages": job} if isinstance(job, list) else job
    return {"source": FRAGMENT_SOURCES.get(block.page.name, USUAL_JOB["source"]), **job}


def needs_engine(page):
    return page == RAY_PAGE or any(
        re.search(r"^[^#]*(torch|jax|patch_mindspore)", block.text, re.M)
        for block in blocks("python", pages=[page])
    )


def _write_samples(folder):
    pixels = noise(40, 48, 3)
    jpeg, mask = encode(pixels, "JPEG"), encode(pixels[..., 0], "PNG")
    files = {
        **{f"data/train/{name}/{n}.jpg": jpeg for name in ("cat", "dog", "kitten") for n in range(4)},
        **dict.fromkeys(["a.jpg", "b.jpg", "imagenet/val/a.JPEG", "VOC2012/JPEGImages/a.jpg"], jpeg),
        "val.txt": b"a.JPEG 65\n",
        "leaves.csv": b"image,diseases\na.jpg,scab rust\nb.jpg,scab\n",
        "VOC2012/SegmentationClass/a.png": mask,
        "VOC2012/ImageSets/Segmentation/train.txt": b"a\n",
        **{f"data/cifar/data_batch_{n}.bin": bytes(1 + 32 * 32 * 3) for n in range(1, 6)},
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    write_coco(folder / "data/coco", coco_document(), "train2017")
    for name in ("data/val", "data/photos", "data/drawings", "data/imagenet21k", "photos", "build/samples"):
        shutil.copytree(folder / "data" / "train", folder / name)
    record = {
        "image/encoded": jpeg,
        "image/class/label": 1,
        "label": 1,
        "weight": 0.5,
        "boxes": [0.5],
        "caption": "a",
    }
    write_examples(folder / "data" / "train-0", [record] * 4)
    for name in ("train-000.tar", "train-001.tar"):
        write_samples(
            folder / "shards" / name, [{"jpg": jpeg, "cls": 1, "txt": "a", "json": '{"width": 48}'}] * 2
        )
    schema = {"image": {"type": "bytes"}, "label": {"type": "int32"}}
    write_set(folder / "data" / "train.mindrecord", schema, [{"image": jpeg, "label": 1}] * 4, [2, 2])
    box = {"xmin": 0.1, "ymin": 0.1, "xmax": 0.9, "ymax": 0.9, "labels": 1}
    write_examples(folder / "scenes", [{"image": jpeg, "mask": mask, **box}])
    for name, shape in {"x_train": (2, 3), "y_train": (2,), "tokens": (2, 5), "boxes": (2, 3, 4)}.items():
        np.save(folder / name, np.ones(shape, np.int32))
    np.savez_compressed(folder / "mnist.npz", x_train=np.ones((2, 3)), y_train=[0, 1], y_test=[0])
    write_images(folder / "pets/data/train-00000-of-00001.parquet", [jpeg] * 4, [0, 1] * 2, ["cat", "dog"])
    for name in ("docs", "mnt/ssd", "corpus", "code", "nano"):
        (folder / name).mkdir(parents=True)
    for name in ("corpus/train", "code/train"):
        write_megatron(folder / name, documents([900, 3000, 50], dtype=np.uint16))
    np.arange(3000, dtype=np.uint16).tofile(folder / "nano/train.bin")
    write_jsonl(folder / "corpus/0.jsonl.zst", [{"text": "A line.", "ids": [1], "meta": {"url": "a"}}] * 4)
    for name in ("configs", "examples", "include"):
        shutil.copytree(ROOT / name, folder / name)


@pytest.fixture
def samples(feedline, monkeypatch):
    """Fills the test's folder, makes it the home directory, and stops a server that an example starts."""
    _write_samples(feedline.folder)
    with tempfile.TemporaryDirectory(prefix="feedline-test-", dir="/tmp") as runtime:
        monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", runtime)
        feedline.env.update(FEEDLINE_RUNTIME_DIR=runtime, HOME=str(feedline.folder))
        yield
        feedline.call("cache_admin", "--stop")


@contextlib.contextmanager
def producer_for(feedline, text):
    """An example that attaches to the stream "sweep" needs someone to serve it."""
    if "sweep" not in text:
        yield
        return
    job = feedline.job_file(USUAL_JOB)
    with feedline.start("feedline", "serve", job, "--name", "sweep", "--consumers", 1) as process:
        try:
            yield
        finally:
            process.kill()


def run_python(feedline, page):
    """The page's blocks in order, and then a step of each dataset that they made."""
    import feedline as ds

    examples = blocks("python", pages=[page])
    text = "".join(block.text for block in examples)
    names = {}
    if "import feedline" not in text:
        names = {"feedline": ds, "vision": ds.vision, "data": ds.load(USUAL_JOB), "checkpoint": None}
    with producer_for(feedline, text):
        for block in examples:
            exec(compile("\n" * block.line + block.text, page, "exec"), names)
        for each in names.values():
            assert not isinstance(each, ds.Dataset) or next(iter(each))
