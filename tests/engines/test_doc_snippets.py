"""The manual's Python examples that need an engine, run as they are written."""

import pickle
import re
import subprocess

import feedline as ds
import numpy as np
import pytest
import torch
from feedline import transforms, vision
from PIL import Image
from support.datasets import finish, firsts, numbers, photo_folder, start_python
from support.images import noise
from support.manual import PAGES, RAY_PAGE, blocks, needs_engine, run_python, samples  # noqa: F401
from support.programs import ROOT
from support.tfrecords import write_examples
from torchvision import transforms as T

COMING_FROM, DEVICES = ((ROOT / "docs" / f"{name}.md").read_text() for name in ("coming-from", "devices"))
IMPORTS = "import feedline as ds\nfrom feedline import transforms, vision\n"

RUN_TENSORFLOW = """
import pickle, sys
snippet, *cells = sys.argv[1:]
exec(snippet)
batches = list(loader)
data = tf.data.Dataset.range(10)
results = [[item.numpy().tolist() for item in eval(cell)] for cell in cells]
sys.stdout.buffer.write(pickle.dumps((batches, results)))
"""


def section(page, title):
    return re.search(rf"^(#+) {title}\n(.*?)(?=^\1 |\Z)", page, re.M | re.S)[2]


def snippets(text):
    return re.findall(r"```python\n(.*?)```", text, re.S)


def cells(title):
    return re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|$", section(COMING_FROM, title), re.M)


def loader_of(snippet, names):
    exec(IMPORTS + snippet, names)
    return names.pop("loader")


@pytest.fixture
def files(own_settings, tmp_path):
    photos = sorted(photo_folder(tmp_path / "data" / "val").glob("*/*"))
    (tmp_path / "data" / "train").symlink_to("val")
    examples = [{"image": photo.read_bytes(), "label": number} for number, photo in enumerate(photos)]
    write_examples(tmp_path / "data" / "val-0", examples[:7])
    write_examples(tmp_path / "data" / "val-1", examples[7:])


@pytest.mark.usefixtures("files")
def test_each_dataloader_and_its_counterpart_give_the_same_batches():
    names = {}
    loaders = [loader_of(each, names) for each in snippets(section(COMING_FROM, "From PyTorch's DataLoader"))]
    assert len(loaders) == 6
    for theirs, ours in zip(loaders[::2], loaders[1::2], strict=True):
        torch.testing.assert_close(list(ours), list(theirs), rtol=0, atol=1.001 / 255 / 0.25)


@pytest.mark.parametrize(("theirs", "ours"), cells("Transforms"))
def test_each_transform_and_its_counterpart_agree(theirs, ours):
    pixels = noise(48, 64, 3)
    expected = np.array(eval(theirs, {"T": T})(Image.fromarray(pixels)))
    got = eval(ours, {"vision": vision, "transforms": transforms})(pixels)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if "Rand" not in ours:
        np.testing.assert_allclose(got.astype(int), expected, rtol=0, atol=1)


@pytest.mark.usefixtures("files")
def test_tf_data_and_its_counterparts_give_the_same_items(tensorflow_python):
    theirs, ours = snippets(section(COMING_FROM, "From tf.data"))
    their_cells, our_cells = zip(*cells("Methods"), strict=True)
    output = subprocess.check_output([tensorflow_python, "-c", RUN_TENSORFLOW, theirs, *their_cells])
    batches, results = pickle.loads(output)
    for got, expected in zip(loader_of(ours, {}), batches, strict=True):
        np.testing.assert_allclose(got[0], expected[0], rtol=0, atol=1.001 / 255)
        np.testing.assert_array_equal(got[1], expected[1], strict=True)
    names = {"data": numbers(10), "transforms": transforms}
    assert [firsts(eval(cell, names)) for cell in our_cells] == results


def test_the_names_in_the_prose_exist():
    prose = re.sub(r"```.*?```", "", COMING_FROM, flags=re.S)
    mentioned = set(re.findall(r"`((?:ds|data|vision)\.[\w.]+)`", prose))
    assert len(mentioned) > 10
    assert all(callable(eval(name, {"ds": ds, "data": numbers(1), "vision": vision})) for name in mentioned)


@pytest.mark.usefixtures("files")
def test_the_snippets_about_devices():
    for_torch, for_jax = snippets(DEVICES)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    images, _ = next(iter(loader_of(for_torch, {"device": device})))
    assert (images.shape, images.dtype) == ((4, 3, 224, 224), torch.float32)
    report = "print([(str(x.dtype), x.shape) for x, _ in loader])"
    result = finish(start_python(f"import jax\n{IMPORTS}{for_jax}{report}"))
    assert result.stdout == f"{[('bfloat16', (4, 3, 224, 224))] * 3}\n", result.stderr


@pytest.mark.usefixtures("own_settings", "samples")
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if needs_engine(page) and page.stem not in ("coming-from", "devices", RAY_PAGE.stem)
    ],
    ids=lambda page: page.name,
)
def test_the_other_pages_run(feedline, page):
    if not any("patch_mindspore" in block.text for block in blocks("python", pages=[page])):
        run_python(feedline, page)
        return
    # The patch lasts as long as its process.
    first = (
        f"import sys; sys.path.append({str(ROOT / 'tests')!r}); from support.manual import Path, run_python"
    )
    result = finish(start_python(f"run_python(None, Path({str(page)!r}))", first))
    assert result.returncode == 0, result.stderr
