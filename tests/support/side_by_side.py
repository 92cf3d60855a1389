"""Evaluating one expression with `ds` as mindspore.dataset and as feedline."""

import struct

import mindspore
import numpy as np
from PIL import Image

from support.datasets import photo_folder
from support.images import noise


def write_sources(folder):
    photo_folder(folder / "photos")
    (folder / "a.txt").write_text("one\n\n two \n  \nthrée")
    (folder / "b.txt").write_text("four\nfive\n\n")
    for name in ("mnist", "cifar10", "cifar100"):
        (folder / name).mkdir()
    for prefix, count in ("train", 6), ("t10k", 4):
        images = struct.pack(">4I", 2051, count, 28, 28) + noise(count, 28, 28, seed=count).tobytes()
        (folder / f"mnist/{prefix}-images-idx3-ubyte").write_bytes(images)
        labels = struct.pack(">2I", 2049, count) + bytes(number % 3 for number in range(count))
        (folder / f"mnist/{prefix}-labels-idx1-ubyte").write_bytes(labels)
    # MindSpore reads CIFAR in blocks of 1,000 rows, and takes a file's length from its name.
    files = {"cifar10/data_batch_1": 10_000, "cifar10/test_batch": 10_000, "cifar100/test": 10_000}
    for seed, (name, count) in enumerate(files.items()):
        labels = 1 + ("100" in name)
        rows = np.random.default_rng(seed).integers(0, 256, (count, labels + 3072), np.uint8)
        rows[:, :labels] %= 10
        rows.tofile(folder / f"{name}.bin")


def names_for(ds, folder, data):
    """What an expression may use."""

    class Backwards(ds.Sampler):
        def __iter__(self):
            return reversed(range(self.dataset_size))

    def rows(dataset):
        return list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))

    def after(value, *changes):
        for change in changes:
            change(value)
        return value

    def photos(**options):
        return ds.ImageFolderDataset(str(folder / "photos"), **options)

    def image_numbers(dataset):
        listing = [row["image"].tobytes() for row in rows(photos(shuffle=False))]
        return [listing.index(row["image"].tobytes()) for row in rows(dataset)]

    def hooked(step_size, *hooks):
        """What those hooks of a map are told in two epochs."""
        calls = []

        def note(self, context):
            calls.append([context.cur_epoch_num, context.cur_step_num_in_epoch, context.cur_step_num])

        callback = type("Hooked", (ds.DSCallback,), dict.fromkeys(hooks, note))(step_size)
        mapped = ds.NumpySlicesDataset(np.arange(5)).map(lambda x: x, callbacks=callback)
        iterator = mapped.create_tuple_iterator(num_epochs=2, output_numpy=True)
        return len([*iterator, *iterator]), calls

    photo = np.asarray(Image.open(data / "imagenet/group0/n01514859_hen.JPEG").resize((90, 61)))
    return {
        "ds": ds,
        "lines": lambda *names, **options: ds.TextFileDataset(
            [str(folder / name) for name in names], **options
        ),
        "V": ds.vision,
        "T": ds.transforms,
        "ms": mindspore,
        "np": np,
        "folder": str(folder),
        "records": str(data / "tfrecord/mindspore"),
        "jpeg": np.fromfile(data / "imagenet/group0/n01440764_tench.JPEG", np.uint8),
        "photo": photo,
        "pillow": Image.fromarray(photo),
        "grid": np.arange(24, dtype=np.int32).reshape(4, 6),
        "Backwards": Backwards,
        "rows": rows,
        "after": after,
        "hooked": hooked,
        "photos": photos,
        "labels": lambda dataset: [int(row["label"]) for row in rows(dataset)],
        "picked": lambda sampler: image_numbers(photos(sampler=sampler)),
        "image_numbers": image_numbers,
        "count": lambda n=6, name="x": ds.NumpySlicesDataset(np.arange(n), [name], shuffle=False),
        "table": lambda: ds.NumpySlicesDataset(
            {"a": np.arange(4), "b": np.arange(4.0) + 10, "c": np.arange(8).reshape(4, 2)}, shuffle=False
        ),
        "ragged": lambda: ds.GeneratorDataset(
            lambda: ((np.arange(n), np.int32(n)) for n in (1, 4, 2, 6, 3, 5)), ["x", "n"]
        ),
    }


def plain(value, ds):
    """Datasets as their rows, dicts in order, and tensors and Pillow images marked as such."""
    if isinstance(value, ds.Dataset):
        value = list(value.create_dict_iterator(num_epochs=1, output_numpy=True))
    if isinstance(value, dict):
        return [[key, plain(item, ds)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [plain(item, ds) for item in value]
    if isinstance(value, mindspore.Tensor):
        return ["Tensor", value.asnumpy()]
    if isinstance(value, Image.Image):
        return ["Pillow", np.asarray(value)]
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    return value if isinstance(value, int | float | str | np.dtype | None) else type(value).__name__


def outcome(expression, names):
    try:
        return plain(eval(expression, dict(names)), names["ds"])
    except Exception as error:
        return error


def brief(value):
    return " ".join(repr(value).replace("--", "").split())[:400]


def difference(ours, theirs, tolerance):
    """In words, or None."""
    if isinstance(theirs, Exception):
        same = isinstance(ours, type(theirs))
    elif isinstance(theirs, list):
        if isinstance(ours, list) and len(ours) == len(theirs):
            return next(filter(None, map(difference, ours, theirs, [tolerance] * len(ours))), None)
        same = False
    elif isinstance(theirs, np.ndarray) and isinstance(ours, np.ndarray):
        if theirs.dtype.kind == "U":
            same = ours.tolist() == theirs.tolist()
        elif (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"ours is {ours.dtype}{list(ours.shape)}, theirs {theirs.dtype}{list(theirs.shape)}"
        else:
            gaps = np.abs(ours.astype(float) - theirs)
            if not (gaps <= tolerance).all():
                return f"{(gaps > tolerance).mean():.1%} of the values differ, by up to {gaps.max()}"
            same = True
    else:
        same = type(ours) is type(theirs) and ours == theirs
    return None if same else f"ours: {brief(ours)}\ntheirs: {brief(theirs)}"
