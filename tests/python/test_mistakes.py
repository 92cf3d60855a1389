"""A newcomer's likeliest mistakes. The message must name the fix, as it is written in Python."""

import re
import warnings
from pathlib import Path

import feedline as ds
import numpy as np
import pytest
from feedline import transforms, vision
from support.datasets import numbers
from support.mistakes import write_dataset


def files(folder="train", **options):
    return ds.ImageFolderDataset(folder, shuffle=False, **options)


def images(*steps):
    return files().map([vision.Decode(), *steps])


MISTAKES = {
    "wrong path": (lambda: files("trian"), ["there is no folder '/", "/trian'"]),
    "a file as the folder": (lambda: files("train-0"), ["is a file; dataset_dir is the folder"]),
    "a folder as the job": (lambda: ds.load("train"), ["ImageFolderDataset reads a folder"]),
    "no images": (lambda: files("empty"), ["holds no images", "FOLDER/CLASS/NAME.jpg"]),
    "damaged file": (lambda: files("broken", decode=True), ["broken/cat/0.png", "remove it"]),
    "misspelt op": (lambda: vision.Resise(4), ["did you mean vision.Resize?"]),
    "wrong module": (lambda: transforms.Resize(4), ["did you mean vision.Resize?"]),
    "the other wrong module": (lambda: vision.Compose([]), ["did you mean transforms.Compose?"]),
    "torchvision's name": (lambda: vision.ColorJitter(), ["vision.RandomColorAdjust"]),
    "torchvision's argument": (lambda: vision.RandomHorizontalFlip(p=1), ["no argument 'p'; it takes prob"]),
    "no brackets": (lambda: files().map(vision.Decode), ["write Decode(), with the brackets"]),
    "two sizes": (lambda: vision.Resize(224, 224), ["(224, 224)"]),
    "no decode": (lambda: files().map(vision.Resize(4)), ["add vision.Decode() before it"]),
    "no decode before batch": (lambda: files().batch(4), ["add vision.Decode() and vision.Resize("]),
    "unequal shapes": (lambda: images().batch(2), ["class0/2.png", "add vision.Resize((height, width))"]),
    "channels first": (
        lambda: images(vision.ToTensor(), vision.Normalize([0.5] * 3, [0.5] * 3)),
        ["set `is_hwc=False`"],
    ),
    "misspelt column": (lambda: files().map(vision.Decode(), "images"), ["did you mean 'image'?"]),
    "wrong column": (
        lambda: ds.TFRecordDataset("train-0").map(vision.Decode()),
        ["the images are in 'photo', so set `input_columns`"],
    ),
    "no server": (lambda: files(cache=ds.DatasetCache(5)), ["`cache_admin --start", "`cache_admin -g`"]),
    "cached randomness": (lambda: images(vision.RandomCrop(2)).cache(), ["move the cache before it"]),
    "cached function": (lambda: images(abs).cache(), ["transforms.not_random(function, version=...)"]),
}


@pytest.mark.parametrize(("make", "expected"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_answered_with_its_fix(tmp_path, make, expected):
    write_dataset(tmp_path)
    with pytest.raises((AttributeError, RuntimeError, TypeError, ValueError)) as raised:
        next(iter(make()))
    message = str(raised.value)
    assert all(words in message for words in expected) and "line 1" not in message, message


def test_the_text_of_a_users_exception_is_not_reworded(tmp_path):
    def refuse(image):
        raise ValueError("add decode `to: true`")

    write_dataset(tmp_path)
    with pytest.raises(ValueError, match="add decode `to: true`"):
        next(iter(files().map(refuse)))


def test_a_users_names_are_not_reworded(tmp_path):
    name = "add decode `column` (the job, line 1) [exception 0] "
    (tmp_path / name / "cat").mkdir(parents=True)
    (tmp_path / name / "cat" / "0.png").write_bytes(b"no image")
    for data in files(name, decode=True), files(name).map(vision.Decode(), name):
        with pytest.raises(RuntimeError) as raised:
            next(iter(data))
        assert name in str(raised.value)


def test_workers_word_their_advice_for_python_too():
    # Only a row tells what a function gives.
    data = numbers(3).map([lambda x: np.zeros(5, np.uint8), vision.Resize(4)])
    with pytest.raises(RuntimeError, match=r"resize: .*add vision.Decode\(\) before it"):
        next(iter(data))


def test_a_job_file_is_answered_in_its_own_words_even_inside_a_function(tmp_path):
    write_dataset(tmp_path)
    (tmp_path / "job.yaml").write_text("source: {image_folder: train}\nstages: [resize: 4]")
    heard = []

    def try_the_job(x):
        with pytest.raises(RuntimeError) as raised:
            next(iter(ds.load("job.yaml")))
        heard.append(str(raised.value))
        return np.zeros(5, np.uint8)

    with pytest.raises(RuntimeError, match=r"add vision.Decode\(\)"):
        next(iter(numbers(1).map([try_the_job, vision.Resize(4)])))
    assert heard[0].startswith("job.yaml, line 2: resize: ") and "add decode before it" in heard[0]


def test_an_exception_keeps_its_type_however_long_the_files_name(tmp_path):
    def refuse(image):
        raise KeyError("no such thing")

    folder = tmp_path.joinpath(*["a" * 250] * 9)
    (folder / "cat").mkdir(parents=True)
    (folder / "cat" / "0.png").write_bytes(b"bytes")
    with pytest.raises(KeyError):
        next(iter(files(folder).map(refuse)))


def test_an_exception_keeps_its_type_when_every_substitute_fails_too():
    ds.config.set_error_samples_mode(ds.ErrorSamplesMode.REPLACE)
    with pytest.raises(ZeroDivisionError, match="substitutes were bad too"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        next(iter(numbers(3).map(lambda x: 1 // 0)))


def test_every_entry_of_the_table_of_advice_is_in_some_message():
    root = Path(__file__).parents[2]
    entries = re.findall(r'^    \{ "(.+?)", "', (root / "base/dialect.c").read_text(), re.MULTILINE)
    folders = ("formats", "readers", "ops", "writers", "pipeline")
    sources = "".join(path.read_text() for folder in folders for path in (root / folder).rglob("*.c"))
    assert len(entries) > 10 and [entry for entry in entries if entry not in sources] == []


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("real/{0..1}", "no file matches '.*real/1'"), ("g/**/0", "no file matches"), ("re*", "is a folder")],
)
def test_a_pattern_is_checked_at_once_and_as_a_job_reads_it(tmp_path, pattern, message):
    for folder in "real", "g":
        (tmp_path / folder).mkdir()
    (tmp_path / "real" / "0").touch()
    (tmp_path / "g" / "link").symlink_to("../real")  # `**` follows no link.
    with pytest.raises(ValueError, match=message):
        ds.TFRecordDataset(pattern)
