"""Write Fashion-MNIST as PNG class folders and as TFRecord files, with only the standard library.

    OUTPUT/png/train/0_t-shirt/00001.png     and png/test
    OUTPUT/tfrecord/train-00000-of-00004     and test-*, with the features `image` (a PNG) and `label`

The original files come with `apt install dataset-fashion-mnist`.
"""

import argparse
import gzip
import struct
import zlib
from pathlib import Path

CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
SIDE = 28
SHARDS = 4


def png(pixels: bytes) -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    grey_header = struct.pack(">IIBBBBB", SIDE, SIDE, 8, 0, 0, 0, 0)
    unfiltered_rows = b"".join(b"\0" + pixels[start : start + SIDE] for start in range(0, len(pixels), SIDE))
    chunks = (
        chunk(b"IHDR", grey_header) + chunk(b"IDAT", zlib.compress(unfiltered_rows)) + chunk(b"IEND", b"")
    )
    return b"\x89PNG\r\n\x1a\n" + chunks


def field(number: int, content: bytes) -> bytes:
    """A protobuf field that holds less than 16 KiB."""
    high, low = divmod(len(content), 128)
    return bytes([number << 3 | 2, *([low | 128, high] if high else [low])]) + content


def example(image: bytes, label: int) -> bytes:
    features = {b"image": field(1, field(1, image)), b"label": field(3, field(1, bytes([label])))}
    return field(1, b"".join(field(1, field(1, name) + field(2, value)) for name, value in features.items()))


def crc32c_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC32C_TABLE = [crc32c_of_byte(byte) for byte in range(256)]


def with_checksum(content: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in content:
        crc = CRC32C_TABLE[crc & 0xFF ^ byte] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record(content: bytes) -> bytes:
    return with_checksum(struct.pack("<Q", len(content))) + with_checksum(content)


def read_split(source: Path, prefix: str) -> list[tuple[bytes, int]]:
    pixels = gzip.decompress((source / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((source / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
    return [(png(pixels[i * SIDE**2 : (i + 1) * SIDE**2]), label) for i, label in enumerate(labels)]


def write_class_folders(rows: list[tuple[bytes, int]], root: Path) -> None:
    # Readers number the classes in the order of their names.
    folders = [root / f"{label}_{name}" for label, name in enumerate(CLASSES)]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    for index, (image, label) in enumerate(rows):
        (folders[label] / f"{index:05}.png").write_bytes(image)


def write_tfrecords(rows: list[tuple[bytes, int]], prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    for shard in range(SHARDS):
        part = rows[shard * len(rows) // SHARDS : (shard + 1) * len(rows) // SHARDS]
        Path(f"{prefix}-{shard:05}-of-{SHARDS:05}").write_bytes(
            b"".join(record(example(*row)) for row in part)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path, help="the folder to write")
    parser.add_argument(
        "--source",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        help="where the *-ubyte.gz files are",
    )
    arguments = parser.parse_args()
    for split, prefix in ("train", "train"), ("test", "t10k"):
        try:
            rows = read_split(arguments.source, prefix)
        except FileNotFoundError as error:
            parser.error(f"there is no {error.filename}; install dataset-fashion-mnist, or give --source")
        write_class_folders(rows, arguments.output / "png" / split)
        write_tfrecords(rows, arguments.output / "tfrecord" / split)
        print(f"{split}: {len(rows)} images")


if __name__ == "__main__":
    main()
