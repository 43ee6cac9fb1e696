"""Decimal numbers as the nearest floats, for kernels. A number that is in any doubt is NaN."""

from fractions import Fraction

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from ...algorithms.compiled import borrowing_part
from ..primitives import eight_bytes, high_product, wide

_ZERO, _NINE, _MINUS, _PLUS, _LETTER_E = b"09-+e"
_LOWER_CASE_BIT = 0x20
_HIGH_HALVES = ~0x0F0F0F0F0F0F0F0F
_MOST_DIGITS = 19
_TENS = np.array([10**power for power in range(9)], np.uint64)
_REACH = 64

_POWERS = [Fraction(10) ** power for power in range(-_REACH, _REACH + 1)]
_SCALES = np.array([2.0 ** np.frexp(float(power))[1] for power in _POWERS])
_BITS = np.array(
    [
        divmod(int(power / Fraction(scale) * 2**128), 2**64)
        for power, scale in zip(_POWERS, _SCALES, strict=True)
    ],
    np.uint64,
)
"""Each power of ten is its scale times these 128 bits, as a fraction that was rounded down."""


@borrowing_part
def number_at(text: np.ndarray, at: int, mark: int) -> tuple[float, int]:
    """The number such as `-1.5e3` that begins at `at`, and its end. The text ends in a line feed.

    `mark` is the decimal mark. Only what JSON allows is read, so not `+1`, `01`, `.5` or `1.`.
    """
    negative = text[np.uint64(at)] == _MINUS
    first = at + negative
    digits, at = _digits(text, first, np.uint64(0))
    count, power = at - first, 0
    starts_with_zero = text[np.uint64(first)] == _ZERO
    valid = count == 1 or (count > 1 and not starts_with_zero)
    if text[np.uint64(at)] == mark:
        point = at
        digits, at = _eights(text, point + 1, digits)
        power = point + 1 - at
        valid &= power < 0
        count -= power + starts_with_zero
        while count > _MOST_DIGITS and starts_with_zero and text[point + 1] == _ZERO:
            count, point = count - 1, point + 1
    if text[np.uint64(at)] | _LOWER_CASE_BIT == _LETTER_E:
        sign = text[at + 1]
        first = at + 1 + (sign in (_MINUS, _PLUS))
        exponent, at = _digits(text, first, np.uint64(0))
        valid &= 0 < at - first < 4
        power += -wide(exponent) if sign == _MINUS else wide(exponent)
    if not valid or count > _MOST_DIGITS or abs(power) > _REACH:
        return np.nan, at
    return _nearest(digits, power) * (1 - 2 * negative), at


@borrowing_part
def _digits(text: np.ndarray, at: int, number: np.uint64) -> tuple[np.uint64, int]:
    while _ZERO <= text[np.uint64(at)] <= _NINE:
        number = number * np.uint64(10) + np.uint64(text[np.uint64(at)] - _ZERO)
        at += 1
    return number, at


@borrowing_part
def _eights(text: np.ndarray, at: int, number: np.uint64) -> tuple[np.uint64, int]:
    """Like `_digits`, up to eight at a time. They are joined in pairs, fours and eights."""
    while at + 8 <= len(text):
        run = eight_bytes(text, at) ^ 0x3030303030303030
        others = (run | (run + 0x0606060606060606)) & _HIGH_HALVES
        count = 8
        if others:
            count = trailing_zeros(others) >> 3
            run = run << 8 << 56 - 8 * count
        run = (run * 10 + (run >> 8)) & 0x00FF00FF00FF00FF
        run = (run * 100 + (run >> 16)) & 0x0000FFFF0000FFFF
        run = (run * 10_000 + (run >> 32)) & 0xFFFFFFFF
        number = number * _TENS[np.uint64(count)] + np.uint64(run)
        at += count
        if others:
            return number, at
    return _digits(text, at, number)


@borrowing_part
def _nearest(digits: np.uint64, power: int) -> float:
    """`digits` times ten to the `power`, by the method of Eisel and Lemire."""
    if not digits:
        return 0.0
    place, shift, one = np.uint64(power + _REACH), leading_zeros(digits), np.uint64(1)
    digits <<= shift
    carried = high_product(digits, _BITS[place, 1])
    low = digits * _BITS[place, 0] + carried
    high = high_product(digits, _BITS[place, 0]) + np.uint64(low < carried)
    # The true product is less than 2 above these 128 bits. If both bounds round alike, so does it.
    # A last bit of 1 stands for whatever follows the upper half.
    least, most = high | np.uint64(low > 0), high + np.uint64(low > ~np.uint64(2)) | one
    if float(least) != float(most):
        return np.nan
    return float(least) * _SCALES[place] / float(one << shift)
