"""Small datasets for the commands that look at data."""

import io
import json

import numpy as np
from PIL import Image


def tinted(seed, height=40, width=56):
    """Each channel and each image has a mean and a spread of its own."""
    random = np.random.default_rng(seed)
    return random.integers(
        random.integers(0, 90, 3), random.integers(120, 257, 3), (height, width, 3), np.uint8
    )


def encoded(pixels, kind="JPEG", mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def put_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def report(feedline, *arguments, status=0):
    result = feedline.call("feedline", *arguments, "--json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)
