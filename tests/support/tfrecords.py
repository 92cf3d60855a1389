"""A TFRecord writer that shares nothing with the reader."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np

COMPRESSORS = {
    None: bytes,
    "GZIP": lambda data: gzip.compress(data, compresslevel=1, mtime=0),
    "ZLIB": lambda data: zlib.compress(data, 1),
}
BYTES_LIST, FLOAT_LIST, INT64_LIST = 1, 2, 3


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    packed = struct.pack("<Q", length)
    return packed + masked_crc(packed)


def frame(payload):
    return header(len(payload)) + payload + masked_crc(payload)


def varint(number):
    number = int(number) % 2**64
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def field(number, content):
    """A length-delimited protobuf field."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(values):
    """A Feature of bytes, text, floats or integers, one or many. None gives one with no list."""
    if values is None:
        return b""
    if isinstance(values, bytes | str):
        values = [values]
    if isinstance(values, list | tuple) and values and isinstance(values[0], bytes | str):
        strings = (value.encode() if isinstance(value, str) else value for value in values)
        return field(BYTES_LIST, b"".join(field(1, string) for string in strings))
    array = np.ravel(values)
    if array.dtype.kind == "f":
        kind, packed = FLOAT_LIST, array.astype("<f4").tobytes()
    else:
        kind, packed = INT64_LIST, b"".join(map(varint, array.tolist()))
    return field(kind, field(1, packed) if packed else b"")


def entry(name, encoded_feature):
    return field(1, field(1, name.encode()) + field(2, encoded_feature))


def example(features):
    return field(1, b"".join(entry(name, feature(values)) for name, values in features.items()))


def write_records(path, payloads, compression=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(COMPRESSORS[compression](b"".join(map(frame, payloads))))
    return path


def write_examples(path, examples, compression=None):
    """`examples` are dicts of what feature() takes; `compression` is None, "GZIP" or "ZLIB"."""
    return write_records(path, map(example, examples), compression)


def sequence_example(context, feature_lists):
    """`feature_lists` gives each name its steps, each of which is what feature() takes."""
    entries = (
        entry(name, b"".join(field(1, feature(step)) for step in steps))
        for name, steps in feature_lists.items()
    )
    return example(context) + field(2, b"".join(entries))


def tensor_proto(data_type, shape, values):
    """A TensorProto of TensorFlow's DataType number, where `values` are its remaining fields."""
    return (
        b"\x08"
        + varint(data_type)
        + field(2, b"".join(field(2, b"\x08" + varint(n)) for n in shape))
        + values
    )
