"""A newcomer's likeliest mistakes. The message must name the fix, as it is written in Python."""

import feedline as ds
import pytest
from feedline import transforms, vision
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
