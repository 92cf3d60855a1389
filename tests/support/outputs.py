"""Looking at what a job has written, with nothing of feedline's."""

import gzip
import json
import struct
import zlib

import numpy as np
from PIL import Image

from support.tfrecords import BYTES_LIST, FLOAT_LIST, masked_crc

DECOMPRESSORS = {"none": bytes, "gzip": gzip.decompress, "zlib": zlib.decompress}


def tree(folder, hidden=True):
    """Every file's bytes, by its path within the folder."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in files
        if hidden or not path.name.startswith(".")
    }


def photos(folder, count, classes=("cat", "dog", "eel"), side=24):
    """A source of noisy JPEGs of many sizes."""
    rng = np.random.default_rng(count)
    for number in range(count):
        path = folder / classes[number % len(classes)] / f"{number:04}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (*rng.integers(side // 2, side, 2), 3), np.uint8)).save(path)
    return {"image_folder": {"path": folder}}


def described(feedline, job):
    result = feedline.call("feedline", "explain", feedline.job_file(job), "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def _varints(data):
    while data:
        number, data = _take_varint(data)
        yield number - (number >> 63 << 64)


def _take_varint(data):
    length = next(i for i, byte in enumerate(data) if byte < 0x80) + 1
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[:length])), data[length:]


def _fields(data):
    while data:
        size, rest = _take_varint(data[1:])
        yield data[0] >> 3, rest[:size]
        data = rest[size:]


def _values(feature):
    ((kind, content),) = _fields(feature)
    parts = [part for _, part in _fields(content)]
    if kind == BYTES_LIST:
        return parts
    packed = b"".join(parts)
    return np.frombuffer(packed, "<f4").tolist() if kind == FLOAT_LIST else list(_varints(packed))


def read_examples(path, compression="none"):
    """Each record as {feature: list of values}, once its checksums have been checked."""
    data, examples = DECOMPRESSORS[compression](path.read_bytes()), []
    while data:
        (size,) = struct.unpack_from("<Q", data)
        payload = data[12 : 12 + size]
        assert (data[8:12], data[12 + size : 16 + size]) == (masked_crc(data[:8]), masked_crc(payload))
        ((_, features),) = _fields(payload)
        entries = (dict(_fields(entry)) for _, entry in _fields(features))
        examples.append({entry[1].decode(): _values(entry[2]) for entry in entries})
        data = data[16 + size :]
    return examples
