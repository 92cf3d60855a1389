"""Files of tokens and of lines, and what packing is to make of documents."""

import gzip
import json
import struct

import numpy as np
import pyarrow as pa

CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "float64": 6, "float32": 7, "uint16": 8}
COMPRESSORS = {
    "": bytes,
    ".gz": lambda content: gzip.compress(content, 1, mtime=0),
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def documents(lengths, first=1, dtype=np.int32):
    """No token comes twice, and none is 0."""
    return np.split(np.arange(first, first + sum(lengths)).astype(dtype), np.cumsum(lengths)[:-1])


def random_lengths(count, longest, seed=0):
    """Mostly short, with some that are empty."""
    return (np.random.default_rng(seed).random(count) ** 3 * (longest + 1)).astype(int).tolist()


def index_bytes(lengths, starts, dtype):
    offsets = (np.cumsum([0, *lengths])[:-1] * np.dtype(dtype).itemsize).astype("<i8")
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, CODES[np.dtype(dtype).name], len(lengths), len(starts))
    return header + np.array(lengths, "<i4").tobytes() + offsets.tobytes() + np.array(starts, "<i8").tobytes()


def write_megatron(prefix, sequences, starts=None):
    """`starts` has the sequence that each document starts at, and their count. By default, each one."""
    tokens = np.concatenate(sequences)
    starts = range(len(sequences) + 1) if starts is None else starts
    tokens.tofile(f"{prefix}.bin")
    with open(f"{prefix}.idx", "wb") as file:
        file.write(index_bytes([len(each) for each in sequences], starts, tokens.dtype))
    return str(prefix)


def write_jsonl(path, rows):
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path.write_bytes(COMPRESSORS.get(path.suffix, bytes)(content))
    return str(path)


def as_lines(path, lists):
    """A source with the same column as `tokens` gives, whose lengths are unknown."""
    write_jsonl(path, [{"tokens": each.tolist()} for each in lists])
    return {"jsonl": {"files": str(path), "columns": {"tokens": {"type": "int32"}}}}


def joined_and_cut(lists, length):
    """The rows, each as its pieces."""
    rows, room = [], 0
    for rest in map(list, lists):
        while rest:
            if room == 0:
                rows.append([])
                room = length
            rows[-1].append(rest[:room])
            rest, room = rest[room:], max(room - len(rest), 0)
    return rows


def fewest_rows_by_best_fit(lengths, length):
    """Longest first, as the textbooks have it."""
    rooms = []
    for size in sorted((each % length for each in lengths if each % length), reverse=True):
        room = min((room for room in rooms if room >= size), default=length)
        rooms.remove(room) if room < length else None
        rooms.append(room - size)
    return len(rooms) + sum(each // length for each in lengths)


def pieces_of(tokens, segment_ids, positions, pad=0):
    """A row's pieces. It checks the numbering and the padding."""
    pieces = [tokens[segment_ids == number].tolist() for number in range(1, segment_ids.max() + 1)]
    padding = len(tokens) - sum(map(len, pieces))
    assert all(pieces) and segment_ids.dtype == positions.dtype == np.int32
    assert tokens.tolist() == sum(pieces, []) + [pad] * padding
    assert positions.tolist() == [at for piece in pieces for at in range(len(piece))] + [0] * padding
    return pieces


def rows_of(items):
    """Those of Feedline.items(), each as its pieces."""
    columns = (items.get(name, []) for name in ("tokens", "segment_ids", "positions"))
    return [pieces_of(*row) for row in zip(*columns, strict=True)]
