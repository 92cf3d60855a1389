"""floors.c as a peer. Its input is already in memory, and it resizes and normalizes nothing."""

import ctypes
import itertools
import random
import threading
from pathlib import Path
from typing import Any

from common import BATCH, BUILD, SHORT, SIZE, Pipeline, ahead, center_box, index_batches, random_box

DIFFERENT_BATCHES = 64
ROW_BYTES = SIZE * SIZE * 3


class Crop(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        *((name, ctypes.c_uint) for name in ("top", "left", "height", "width")),
    )


def crop_of(path: str, data: bytes, is_random: bool) -> Crop:
    from PIL import Image

    with Image.open(path) as image:
        width, height = image.size
    side = min(height, width) * SIZE // SHORT
    rows, columns = random_box(height, width) if is_random else center_box(height, width, side, side)
    return Crop(
        data, len(data), rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start
    )


def floor(workload: str, files: list[str], workers: int) -> Pipeline:
    library, local = ctypes.CDLL(str(BUILD / "lib" / "libbench_floors.so")), threading.local()
    picks = list(itertools.islice(index_batches(len(files), True), DIFFERENT_BATCHES))

    def decode(crops: Any) -> Any:
        library.decode_crops(crops, BATCH)
        return (crops,)

    def gather(numbers: Any) -> Any:
        if not hasattr(local, "batch"):
            local.batch = ctypes.create_string_buffer(BATCH * ROW_BYTES)
        library.gather(local.batch, rows, ctypes.c_size_t(ROW_BYTES), numbers, BATCH)
        return (numbers,)

    if workload == "hits":
        rows = random.randbytes(len(files) * ROW_BYTES)
        return "memcpy", ahead(gather, itertools.cycle([(ctypes.c_int * BATCH)(*p) for p in picks]), workers)
    data = [Path(file).read_bytes() for file in files]
    batches = [(Crop * BATCH)(*(crop_of(files[i], data[i], workload == "train") for i in p)) for p in picks]
    return "libjpeg-turbo", ahead(decode, itertools.cycle(batches), workers)
