"""The files that random jobs read. Each writer fills a folder, and returns the datasets in it."""

import io
import json
import struct
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image
from support.detection_sets import voc_xml
from support.images import noise
from support.looking import put_files
from support.mindrecords import index_of, write_file
from support.nested import LISTS
from support.parquet import IMAGE, OLD_IMAGES, PLAIN_IMAGES, write
from support.tars import dali_index, energon_index, write_samples
from support.tfrecords import COMPRESSORS, example, frame, sequence_example, write_records
from support.tokens import write_jsonl, write_megatron

CLASSES = 4
WINDOW_SHAPE = (34, 36, 3)
SCHEMA = {"columns": {"image": {"type": "uint8", "rank": 1}, "label": {"type": "int32", "rank": 0}}}


class Dataset(NamedTuple):
    options: dict  # Of its source.
    rows: int
    weight: int = 1


def _pixels(random, *shape):
    return noise(*shape, seed=random.getrandbits(32))


def _damaged(random, jpeg):
    """In the midst of its compressed data, so that it still decodes."""
    at = random.randrange(jpeg.index(b"\xff\xda") + 20, len(jpeg) - 40)
    patch = random.choice([bytes(random.randrange(255) for _ in range(8)), bytes(20), b""])
    return jpeg[:at] + patch + jpeg[at + random.choice([1, 8, 30]) :]


def _picture(random, may_be_damaged=True):
    """A file's bytes and its extension."""
    height, width = random.randint(40, 190), random.randint(40, 190)
    image = Image.fromarray(_pixels(random, height // 6, width // 6, 3)).resize((width, height))
    kind = random.choice(["plain", "damaged"] * 4 + ["L", "CMYK", "progressive", "png", "webp"])
    file = io.BytesIO()
    if kind in ("png", "webp"):
        image.save(file, kind)
        return file.getvalue(), kind
    image.convert(kind if kind in ("L", "CMYK") else "RGB").save(
        file,
        "jpeg",
        quality=random.choice([60, 90]),
        subsampling=random.randrange(3),
        progressive=kind == "progressive",
        restart_marker_blocks=random.choice([0] * 7 + [1, 3, 7]),
    )
    is_damaged = kind == "damaged" and may_be_damaged
    return _damaged(random, file.getvalue()) if is_damaged else file.getvalue(), "jpg"


def _picture_sets(random, folder):
    """The name, weight and files of each. All have the same classes, so that they may be combined."""
    for name, rows, weight in ("large", 23, 3), ("small", 17, 3), ("bad", 29, 2), ("single", 1, 1):
        files = {}
        for number in range(rows):
            # A damaged JPEG stops a job that writes, so some sets have none.
            content, extension = _picture(random, name in ("large", "bad"))
            if name == "bad" and number % 6 == 2:
                content = random.choice([content[: len(content) // 2], b"<html>", b""])
            files[f"class{number % 3}/{name}{number}.{extension}"] = content
        put_files(folder / name, files)
        for label in range(3):
            (folder / name / f"class{label}").mkdir(exist_ok=True)
        yield name, weight, list(files)


def image_folders(random, folder):
    return [
        Dataset({"path": str(folder / name)}, len(files), weight)
        for name, weight, files in _picture_sets(random, folder)
    ]


def file_lists(random, folder):
    datasets = []
    for name, weight, files in _picture_sets(random, folder):
        lines = [f"{name}/{file},{number % CLASSES}\n" for number, file in enumerate(files)]
        (folder / f"{name}.csv").write_text("image,label\n" + "".join(lines))
        datasets.append(Dataset({"path": str(folder / f"{name}.csv")}, len(files), weight))
    return datasets


def cocos(random, folder):
    """Each image has one object, whose category serves as its label."""
    datasets = []
    for name, weight, files in _picture_sets(random, folder):
        images = [{"id": id, "file_name": file} for id, file in enumerate(files)]
        objects = [
            {"image_id": id, "category_id": id % CLASSES, "bbox": [1, 2, 30, 30]} for id in range(len(files))
        ]
        (folder / f"{name}.json").write_text(json.dumps({"images": images, "annotations": objects}))
        options = {"images": str(folder / name), "annotations": str(folder / f"{name}.json")}
        datasets.append(Dataset(options, len(files), weight))
    return datasets


def vocs(random, folder):
    rows, files = 19, {}
    for number in range(rows):
        content, extension = _picture(random)
        objects = [(f"class{number % 3}", [1, 2, 30, 30], 0)]
        files[f"JPEGImages/{number}.{extension}"] = content
        files[f"Annotations/{number}.xml"] = voc_xml(0, 0, objects).encode()
    put_files(folder, files)
    labels = {f"class{label}": label for label in range(3)}
    return [Dataset({"path": str(folder), "split": "all", "class_indexing": labels}, rows)]


def _nested_records(random, folder):
    """Beside the image and its label: strings, steps of numbers, steps of strings, and nulls."""

    def some(make):
        return [make() for _ in range(random.randrange(4))]

    def strings():
        return some(lambda: random.choice([b"", b"\0", b"word\0", random.randbytes(300)]))

    def present(**features):
        return {name: value for name, value in features.items() if random.random() < 0.8}

    rows, records = 21, []
    for _ in range(rows):
        context = {"image": _picture(random, False)[0], "label": random.randrange(CLASSES)}
        context |= present(
            words=strings(), score=random.random(), text=[b"x" * random.choice([1, 900]), b"y"]
        )
        records.append(
            sequence_example(context, present(steps=some(lambda: some(random.random)), blobs=some(strings)))
        )
    types = {"words": "string", "steps": "float32", "blobs": "uint8"}
    columns = {name: {"type": dtype, "rank": 1} for name, dtype in types.items()}
    columns |= {
        "score": {"type": "float32", "rank": 0, "shape": []},
        "text": {"type": "string", "rank": 1, "shape": [2]},
    }
    # As a list, so that `image` stays the first column.
    schema = {"columns": [{"name": name, **column} for name, column in (SCHEMA["columns"] | columns).items()]}
    options = {"schema": json.dumps(schema), "lists": LISTS, "nullable": list(columns)}
    return Dataset({"files": str(write_records(folder / "nested.tfrecord", records)), **options}, rows, 6)


def tfrecords(random, folder):
    datasets, counts = [], [9, 0, 1, 16]
    for name, compression in ("plain", None), ("gzip", "GZIP"), ("bad", None), ("badgzip", "GZIP"):
        is_bad = name.startswith("bad")
        for part, count in enumerate(counts):
            records = []
            for number in range(count):
                record = frame(example({"image": _picture(random)[0], "label": random.randrange(CLASSES)}))
                records.append(record[:-4] + b"bad!" if is_bad and number % 5 == 3 else record)
            (folder / f"{name}-{part}.tfrecord").write_bytes(COMPRESSORS[compression](b"".join(records)))
        options = {"files": f"{folder / name}-*", "schema": json.dumps(SCHEMA)}
        datasets.append(Dataset(options, sum(counts), 1 if is_bad else 2))
    return [*datasets, _nested_records(random, folder)]


def archives(random, folder):
    """Labels are a field or a key of JSON. Of the plain archives, one has DALI's index and one Energon's."""
    datasets, counts = [], [9, 0, 1, 16]
    columns = {"image": "jpg;png;webp", "label": {"from": "cls;json.label", "type": "int32"}}
    for name, suffix in ("plain", "tar"), ("gzip", "tar.gz"), ("bad", "tar"):
        for part, count in enumerate(counts):
            samples = []
            for number in range(count):
                (content, extension), label = _picture(random), random.randrange(CLASSES)
                labels = random.choice([{"cls": label}, {"json": json.dumps({"label": label})}])
                samples.append(
                    {extension: content} | ({"cls": "?"} if name == "bad" and number % 5 == 3 else labels)
                )
            write_samples(folder / f"{name}-{part}.{suffix}", samples)
        options = {"files": f"{folder / name}-{{0..3}}.{suffix}", "columns": columns}
        datasets.append(Dataset(options, sum(counts), 1 if name == "bad" else 2))
    (folder / "plain-0.idx").write_bytes(dali_index(folder / "plain-0.tar"))
    (folder / "plain-3.tar.idx").write_bytes(energon_index(folder / "plain-3.tar"))
    return datasets


def mindrecords(random, folder):
    """A set of each version, one without its indexes, and one with damaged lengths."""
    schema, counts, datasets = {"image": {"type": "bytes"}, "label": {"type": "int32"}}, [9, 0, 1, 16], []
    for name, version in ("new", "3.0"), ("old", "2.0"), ("bad", "3.0"):
        names = [f"{name}{number}" for number in range(len(counts))]
        for path, count in zip(map(folder.joinpath, names), counts, strict=True):
            rows = [{"image": _picture(random)[0], "label": random.randrange(CLASSES)} for _ in range(count)]
            offsets = write_file(path, schema, rows, version, names, group_rows=3, page_size=256 << 10)
            with path.open("r+b") as file:
                for _, blob in offsets[3::5] if name == "bad" else ():
                    file.seek(blob)
                    file.write(b"bad!")
            if name == "old":
                index_of(path).unlink()
        datasets.append(Dataset({"files": str(folder / names[2])}, sum(counts), 1 if name == "bad" else 2))
    return datasets


def arrays(random, folder):
    """They overflow a cache of 1 MiB."""
    rows = 31
    np.save(folder / "x.npy", _pixels(random, rows, 150, 140, 3))
    np.save(folder / "y.npy", np.arange(rows, dtype=np.int32) % CLASSES)
    images, labels = np.asfortranarray(np.load(folder / "x.npy")), np.load(folder / "y.npy").astype(">i4")
    np.savez(folder / "both.npz", image=images, label=labels)
    return [
        Dataset({"columns": {"image": str(folder / image), "label": str(folder / label)}}, rows, weight)
        for image, label, weight in (("x.npy", "y.npy", 3), ("both.npz", "both.npz", 1))
    ]


def tables(random, folder):
    """Images are padded, so that their pages get outlines. A label of -1 is a bad row."""
    datasets, counts = [], [9, 0, 1, 16]
    features = {"label": {"names": [f"class{label}" for label in range(CLASSES)], "_type": "ClassLabel"}}
    layouts = {"plain": PLAIN_IMAGES, "old": OLD_IMAGES, "bad": {"compression": "zstd"}, "nested": {}}
    for name, layout in layouts.items():
        for part, count in enumerate(counts):
            images = [{"bytes": _picture(random)[0] + bytes(8192), "path": None} for _ in range(count)]
            labels = [-1 if name == "bad" and n % 5 == 3 else random.randrange(CLASSES) for n in range(count)]
            columns = {"image": pa.array(images, IMAGE), "label": pa.array(labels, pa.int32())}
            if name == "nested":
                lists = [random.choice([None, [], [b"a\0", None], [b""]]) for _ in range(count)]
                columns["notes"] = pa.array(lists, pa.list_(pa.binary()))
            write(folder / f"{name}-{part}.parquet", columns, features, **layout | {"row_group_size": 7})
        datasets.append(Dataset({"files": f"{folder / name}-*"}, sum(counts), 1 if name == "bad" else 2))
    return datasets


def mnist(random, folder):
    rows = 19
    images, labels = _pixels(random, rows, 28, 28), _pixels(random, rows) % CLASSES
    for name, array in ("train-images-idx3-ubyte", images), ("train-labels-idx1-ubyte", labels):
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        (folder / name).write_bytes(header + array.tobytes())
    return [Dataset({"path": str(folder)}, rows)]


def _cifar(random, folder, counts, labels):
    for name, count in counts.items():
        records = _pixels(random, count, labels + 32 * 32 * 3)
        records[:, :labels] %= CLASSES
        (folder / name).write_bytes(records.tobytes())
    return [Dataset({"path": str(folder), "usage": "all"}, sum(counts.values()))]


def cifar10(random, folder):
    return _cifar(random, folder, {f"data_batch_{number}.bin": number + 1 for number in range(1, 6)}, 1)


def cifar100(random, folder):
    return _cifar(random, folder, {"train.bin": 15, "test.bin": 6}, 2)


def json_lines(random, folder):
    rows = [{"image": _pixels(random, 33, 35, 3).tolist(), "label": n % CLASSES} for n in range(19)]
    columns = {"image": {"type": "uint8"}, "label": {"type": "int32"}}
    for ending in "", ".gz", ".zst":
        write_jsonl(folder / f"0.jsonl{ending}", rows[:8])
        write_jsonl(folder / f"1.jsonl{ending}", rows[8:])
    return [
        Dataset({"files": str(folder / f"?.jsonl{ending}"), "columns": columns}, len(rows))
        for ending in ("", ".gz", ".zst")
    ]


def token_windows(random, folder):
    """Each window is a picture, and its first target is a label."""
    rows, length = 18, int(np.prod(WINDOW_SHAPE))
    tokens = _pixels(random, rows + 1, length, 1).ravel()[:-5].copy()
    tokens[1::length] %= CLASSES
    write_megatron(folder / "0", np.split(tokens[:9000], [10, 5000]))
    np.save(folder / "1.npy", tokens[9000:])
    return [Dataset({"files": str(folder / "?.*"), "length": length, "with_targets": True}, rows)]
