"""JSON strings as the bytes that they stand for."""

import numpy as np

from ...algorithms.compiled import borrowing_part
from ..primitives import LANES
from .spans import BACKSLASH, QUOTE
from .windows import copy_window, find

_LETTER_U, _LETTER_X = b"ux"
_HEX = np.array([int(chr(b), 16) if chr(b) in "0123456789abcdefABCDEF" else 0 for b in range(256)])
_ESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)


@borrowing_part
def move_value(text: np.ndarray, at: int, stop: int, out: np.ndarray, free: int) -> int:
    """Copy a value to `out` without its escapes, and give the next free place.

    Bare quotes are dropped, so that a list of strings becomes `a,b`.
    """
    while at < stop:
        plain = find(text, (QUOTE, BACKSLASH), at, stop)
        for done in range(0, plain - at, LANES):
            copy_window(out, free + done, text, at + done)
        at, free = plain + 1, free + plain - at
        if at < stop and text[plain] == BACKSLASH:
            at, free = _unescape(text, at, stop, out, free)
    return free


@borrowing_part
def _unescape(text: np.ndarray, at: int, stop: int, out: np.ndarray, free: int) -> tuple[int, int]:
    """Write what the escape after a backslash stands for. nginx also writes `\\xHH`."""
    letter = text[at]
    digits = 4 if letter == _LETTER_U else 2 if letter == _LETTER_X else 0
    if digits == 0 or at + digits >= stop:
        out[free] = _ESCAPED[letter]
        return at + 1, free + 1
    point, at = _hex(text, at + 1, at + 1 + digits), at + 1 + digits
    if (
        point >> 10 == 0x36
        and at + 6 <= stop
        and text[at] == BACKSLASH
        and text[at + 1] == _LETTER_U
    ):
        low = _hex(text, at + 2, at + 6)
        if low >> 10 == 0x37:
            point, at = 0x10000 + ((point & 0x3FF) << 10 | low & 0x3FF), at + 6
    more = 0 if digits == 2 else (point > 0x7F) + (point > 0x7FF) + (point > 0xFFFF)
    out[free] = (0x1F80 >> more & 0xF0 if more else 0) | point >> 6 * more
    for index in range(1, more + 1):
        out[free + index] = 0x80 | point >> 6 * (more - index) & 0x3F
    return at, free + more + 1


@borrowing_part
def _hex(text: np.ndarray, start: int, stop: int) -> int:
    number = 0
    for at in range(start, stop):
        number = number * 16 + _HEX[text[at]]
    return number
