"""Pictures for the colour ops."""

import numpy as np
from PIL import Image


def photograph(data, number, size):
    """A real photograph, shrunk to (width, height)."""
    file = sorted((data / "imagenet").glob("*/*"))[number]
    return np.asarray(Image.open(file).convert("RGB").resize(size))
