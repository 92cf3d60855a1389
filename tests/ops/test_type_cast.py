"""type_cast between every two types. NumPy has no bfloat16, so exact fractions stand in for it."""

from fractions import Fraction

import numpy as np
from support.arrays import INTEGERS, NUMBERS, check_cases, random_array


def casts(*types):
    return [{"type_cast": name} for name in types]


def nearest_bfloat16(array):
    def nearest(value):
        exact = Fraction(value)
        spacing = Fraction(2) ** (abs(exact.numerator).bit_length() - exact.denominator.bit_length() - 7)
        return float(round(exact / spacing) * spacing)

    return np.array([nearest(value) for value in array.tolist()])


def test_every_pair_of_types_follows_numpy(feedline):
    rng, cases = np.random.default_rng(0), []
    for old in NUMBERS:
        for new in NUMBERS:
            array = random_array(rng, 50, old)
            if array.dtype.kind == "f" and new in INTEGERS:  # NumPy leaves those out of range to the CPU.
                array = array.clip(0 if new.startswith("u") else -128, 127)
            with np.errstate(over="ignore"):
                cases.append((array, casts(new), array.astype(new)))
    cases.append((np.int16([300, -1]), [{"to_type": "uint8"}], np.uint8([44, 255])))
    check_cases(feedline, cases)


def test_bfloat16_converts_to_and_from_every_type(feedline):
    rng, cases = np.random.default_rng(1), []
    small = np.arange(0, 127, 0.5)
    for name in NUMBERS:
        array = random_array(rng, 200, name)
        cases.append((array, casts("bfloat16", "float64"), nearest_bfloat16(array)))
        cases.append((small, casts("bfloat16", name), small.astype(name)))
    ties = np.array([(tie << 53) + offset for tie in (257, 259) for offset in (-1, 0, 1)])
    for array in (ties, -ties, ties.astype(np.uint64), np.float32([257, 259, -257, 257.01])):
        cases.append((array, casts("bfloat16", "float64"), nearest_bfloat16(array)))
    check_cases(feedline, cases)


def test_float16_rounds_every_tie_to_even(feedline):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16)
    ties = halves + np.diff(halves.astype(np.float64), append=65536) / 2
    cases = [(halves, casts("float32"), halves.astype(np.float32))]
    for exact in (ties, -ties.astype(np.float32)):
        array = np.concatenate([exact, np.nextafter(exact, 0), np.nextafter(exact, 2 * exact)])
        with np.errstate(over="ignore"):
            cases.append((array, casts("float16"), array.astype(np.float16)))
    check_cases(feedline, cases)
