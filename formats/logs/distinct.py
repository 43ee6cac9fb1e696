"""The kernel that finds the distinct values among spans of text, with a hash table."""

import secrets
from typing import NamedTuple

import numpy as np

from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..primitives import LANES, copy, high_product, unsigned, wide
from .spans import BACKSLASH, DASH, SPACE, span_at
from .windows import MARGIN, find, four_words, peek, same, skip

# Visitors choose what is logged, so they must not be able to choose values that collide.
_SEEDS = np.frombuffer(secrets.token_bytes(32), np.uint64)
_FEW = 8
_LAST_ASCII = 127


class Distinct(NamedTuple):
    """One column's values, numbered in order of appearance."""

    codes: np.ndarray
    """Each record's number, or -1 for an empty value or `-`."""
    offsets: np.ndarray
    data: np.ndarray
    is_plain: bool
    """All is ASCII, with no control character and no backslash."""


def distinct_values(text: np.ndarray, spans: np.ndarray) -> Distinct:
    count = len(spans)
    table = np.zeros(1 << count.bit_length() + 1, np.int32)
    codes, offsets = np.empty(count, np.int32), np.empty(count + 1, np.int32)
    # Spans do not overlap, but for the one byte that stands for a URL's root.
    room = np.empty(len(text) + count + MARGIN, np.uint8)
    count, is_plain = _number(text, spans, _SEEDS, table, codes, offsets, room)
    return Distinct(codes, offsets[: count + 1].copy(), room[: offsets[count]].copy(), is_plain)


@borrowing_kernel
def _number(
    text: np.ndarray,
    spans: np.ndarray,
    seeds: np.ndarray,
    table: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    data: np.ndarray,
) -> tuple[int, bool]:
    """Copy each value once to `data`. Gives their count, and `Distinct.is_plain`."""
    count = offsets[0] = size = 0
    mask, code = len(table) - 1, 0
    for record in range(len(spans)):
        start, stop = span_at(text, spans, record)
        if stop - start <= 1 and (stop <= start or peek(text, start) == DASH):
            codes[record] = -1
            continue
        # A column with few values, such as the method, mostly repeats its last.
        if not (0 < count <= _FEW and _is_at(text, start, stop, offsets, data, code)):
            place = wide(_hash(text, start, stop, seeds)) & mask
            code = table[unsigned(place)] - 1
            while code >= 0 and not _is_at(text, start, stop, offsets, data, code):
                place = (place + 1) & mask
                code = table[unsigned(place)] - 1
            if code < 0:
                code, count = count, count + 1
                table[unsigned(place)] = count
                offsets[unsigned(count)] = size = copy(data, size, text, start, stop - start)
        codes[record] = code
    return count, skip(data, SPACE, _LAST_ASCII, 0, size) == size == find(data, BACKSLASH, 0, size)


@borrowing_part
def _is_at(
    text: np.ndarray, start: int, stop: int, offsets: np.ndarray, data: np.ndarray, code: int
) -> bool:
    known, size = wide(offsets[unsigned(code)]), stop - start
    return offsets[unsigned(code + 1)] - known == size and same(text, start, data, known, size)


@borrowing_part
def _hash(text: np.ndarray, start: int, stop: int, seeds: np.ndarray) -> np.uint64:
    """Products of secretly masked words, with their halves folded together, as in wyhash."""
    mixed = seeds[0] + np.uint64(stop - start)
    while start < stop:
        one, two, three, four = four_words(text, start, stop)
        one, two, three, four = one ^ mixed, two ^ seeds[1], three ^ seeds[2], four ^ seeds[3]
        mixed = one * two ^ high_product(one, two) ^ three * four ^ high_product(three, four)
        start += LANES
    return mixed
