"""The hashes of base/hash.h and cache/checksum.h, worked out anew from xxHash."""

import ctypes
import ctypes.util
import struct

MASK = 2**64 - 1


class Hash128(ctypes.Structure):
    _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]


xxhash = ctypes.CDLL(ctypes.util.find_library("xxhash"))
xxhash.XXH3_128bits.restype, xxhash.XXH3_128bits.argtypes = Hash128, [ctypes.c_char_p, ctypes.c_size_t]
xxhash.XXH3_64bits_withSeed.restype = ctypes.c_uint64
xxhash.XXH3_64bits_withSeed.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]


def chained(*fields):
    """Each field is bytes, a number, a text or None."""
    state = bytes(16)
    for field in fields:
        if isinstance(field, int):
            field = struct.pack("=q", field)
        elif not isinstance(field, bytes):
            field = b"" if field is None else field.encode() + b"\0"
        state = bytes(xxhash.XXH3_128bits(state + bytes(xxhash.XXH3_128bits(field, len(field))), 32))
    return state


def checksummed(value):
    return value + chained(value)


def mixed(value):
    """SplitMix64's last step."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
    return value ^ value >> 31


def seeded_checksum(content, *numbers):
    seed, *rest = numbers
    for number in rest:
        seed = mixed(mixed(seed + 0x9E3779B97F4A7C15 & MASK) ^ number)
    return xxhash.XXH3_64bits_withSeed(content, len(content), seed)
