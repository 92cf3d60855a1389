"""The augmentation policies: every outcome is one that Pillow gives, and comes as often as it should."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from support.chances import assert_drawn_from, draws
from support.colours import photograph

FILL = (10, 200, 30)
USUAL = {"shear": 0.3, "shift": lambda side: 150 / 331 * side, "degrees": 30, "factor": 0.9, "bits": 4}
WIDE = {"shear": 0.99, "shift": lambda side: 32, "degrees": 135, "factor": 0.99, "bits": 6}


def moves(reach, resample=Image.NEAREST):
    """Each takes an image and a strength from -1 to 1."""

    def affine(image, xy=0, x0=0, yx=0, y0=0):
        return image.transform(image.size, Image.AFFINE, (1, xy, x0, yx, 1, y0), resample, fillcolor=FILL)

    def enhance(enhancer):
        return lambda image, s: enhancer(image).enhance(1 + s * reach["factor"])

    return {
        "identity": lambda image, s: image,
        "shear_x": lambda image, s: affine(image, xy=s * reach["shear"]),
        "shear_y": lambda image, s: affine(image, yx=s * reach["shear"]),
        "translate_x": lambda image, s: affine(image, x0=int(s * reach["shift"](image.width))),
        "translate_y": lambda image, s: affine(image, y0=int(s * reach["shift"](image.height))),
        "rotate": lambda image, s: image.rotate(float(s * reach["degrees"]), resample, fillcolor=FILL),
        "brightness": enhance(ImageEnhance.Brightness),
        "color": enhance(ImageEnhance.Color),
        "contrast": enhance(ImageEnhance.Contrast),
        "sharpness": enhance(ImageEnhance.Sharpness),
        "posterize": lambda image, s: ImageOps.posterize(image, round(8 - abs(s) * reach["bits"])),
        "solarize": lambda image, s: ImageOps.solarize(image, float(255 * (1 - abs(s)))),
        "auto_contrast": lambda image, s: ImageOps.autocontrast(image),
        "equalize": lambda image, s: ImageOps.equalize(image),
    }


def after(outcomes, options):
    """The outcomes once one of `options`, each (move, strength, chance), is made in either direction."""
    return [
        (move(image, sign * strength), chance * share / 2)
        for image, chance in outcomes
        for move, strength, share in options
        for sign in (1, -1)
    ]


@pytest.fixture(scope="module")
def photo(data):
    return photograph(data, 30, (37, 22))


def test_trivial_augment_makes_any_move_at_any_strength(feedline, photo):
    options = [(move, Fraction(step, 30), 1) for move in moves(WIDE).values() for step in range(31)]
    results = draws(feedline, photo, 6000, {"trivial_augment_wide": {"fill_value": FILL}})
    assert_drawn_from(results, after([(Image.fromarray(photo), 1)], options))


def test_rand_augment_makes_two_independent_moves(feedline, photo):
    options = [(move, Fraction(9, 30), 1) for move in moves(USUAL).values()]
    results = draws(feedline, photo, 6000, {"rand_augment": {"fill_value": FILL}})
    assert_drawn_from(results, after(after([(Image.fromarray(photo), 1)], options), options))


@pytest.mark.parametrize("policy", ["imagenet", "cifar10", "svhn"])
def test_auto_augment_follows_the_published_policy(feedline, photo, policy):
    named = {**moves(USUAL), "invert": lambda image, s: ImageOps.invert(image)}
    outcomes = []
    table = np.loadtxt(Path(__file__).parent / "policies" / f"{policy}.txt", "U16", skiprows=1)
    for pair in table.reshape(25, 2, 3):
        reached = [(Image.fromarray(photo), 1)]
        for name, chance, step in pair:
            made = (named[name], Fraction(int(step), 9), float(chance))
            reached = after(reached, [made, (named["identity"], 0, 1 - float(chance))])
        outcomes += reached
    assert_drawn_from(
        draws(feedline, photo, 5000, {"auto_augment": {"policy": policy, "fill_value": FILL}}), outcomes
    )


@pytest.mark.parametrize(("name", "resample"), [("bilinear", Image.BILINEAR), ("cubic", Image.BICUBIC)])
def test_interpolation_reaches_the_warps(feedline, photo, name, resample):
    options = [(move, Fraction(7, 10), 1) for move in moves(USUAL, resample).values()]
    outcomes = np.int16([image for image, _ in after([(Image.fromarray(photo), 1)], options)])
    settings = {
        "num_ops": 1,
        "magnitude": 7,
        "num_magnitude_bins": 11,
        "interpolation": name,
        "fill_value": FILL,
    }
    for result in draws(feedline, photo, 200, {"rand_augment": settings}):
        assert np.abs(outcomes - result).max(axis=(1, 2, 3)).min() <= 1
