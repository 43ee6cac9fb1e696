"""The compiled pass that matches vectors with segments."""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..compiled import borrowing_kernel, inlined
from ..lanes import LANES, WORD, load, marks, rank, save, spread

TOLERANCE = 1e-12
"""Cosines this close count as equal, so that λ = 1 groups parallel vectors."""

UNMATCHED = -1
"""The label of a vector that matches no segment and founds none."""

ZERO = -2
"""The label of a zero vector, which has no direction."""


class Segments(NamedTuple):
    """Segment s is column s of `sums` and entry s of the other arrays; the rest is zero.

    There is room for whole lanes of them.
    """

    sums: np.ndarray
    """Category by segment. A segment's feature vector is its sums over the vectors absorbed."""
    inverse_lengths: np.ndarray
    sizes: np.ndarray
    members: np.ndarray


class Rule(NamedTuple):
    similarity: float
    """λ."""
    max_segments: int
    learns: bool
    updates_every_match: bool


class Labels(NamedTuple):
    """Row r matched the segments `matches[offsets[r]:offsets[r + 1]]`."""

    primary: np.ndarray
    offsets: np.ndarray
    matches: np.ndarray

    @property
    def overlapping(self) -> int:
        """How many rows matched more than one segment."""
        return int(np.count_nonzero(self.offsets[1:] - self.offsets[:-1] > 1))


class Sparse(NamedTuple):
    """Room for one vector's non-zero entries, padded with zeros to a multiple of four."""

    categories: np.ndarray
    hits: np.ndarray


@borrowing_kernel
def assign(
    rows: np.ndarray,
    start: int,
    segments: Segments,
    count: int,
    rule: Rule,
    labels: Labels,
    vector: Sparse,
    scores: np.ndarray,
) -> tuple[int, int]:
    """Label rows from `start` on. Returns the next row and the new number of segments.

    It stops early when `segments` or `labels.matches` may be too small for the next row.
    """
    sums, inverse_lengths, sizes, members = segments
    primary, offsets, matches = labels
    categories, hits = vector
    for row in range(start, len(rows)):
        first = end = offsets[row]
        if count == len(sizes) or first + count >= len(matches):
            return row, count
        entries, length = _gather(rows, row, categories, hits)
        best = ZERO
        if entries:
            _score(sums, inverse_lengths, count, categories, hits, entries, scores)
            least, slack = rule.similarity * length, TOLERANCE * length
            best, end = _match(scores, count, least - slack, slack, matches, first)
        if rule.learns:
            if best == UNMATCHED and count < rule.max_segments:
                best = matches[end] = count
                end += 1
                count += 1
            for place in range(np.uint64(first), np.uint64(end)):
                members[np.uint64(matches[place])] += 1
                if rule.updates_every_match and matches[place] != best:
                    _absorb(sums, inverse_lengths, np.uint64(matches[place]), rows, row)
            if best >= 0:
                sizes[best] += 1
                _absorb(sums, inverse_lengths, np.uint64(best), rows, row)
        primary[row] = best
        offsets[row + 1] = end
    return len(rows), count


@inlined
def _gather(
    rows: np.ndarray, row: int, categories: np.ndarray, hits: np.ndarray
) -> tuple[int, float]:
    """Collect a row's non-zero entries. Returns their number, and the row's length."""
    entries, squares = 0, 0.0
    for category in range(rows.shape[1]):
        value = rows[row, category]
        # Always written and only sometimes kept: a branch here would be mispredicted.
        categories[np.uint64(entries)] = category
        hits[np.uint64(entries)] = value
        entries += value != 0
        squares += value * value
    for padding in range(3):
        hits[entries + padding] = 0
    return entries, math.sqrt(squares)


@inlined
def _score(
    sums: np.ndarray,
    inverse_lengths: np.ndarray,
    count: int,
    categories: np.ndarray,
    hits: np.ndarray,
    entries: int,
    scores: np.ndarray,
) -> None:
    """Each segment's cos θ times the vector's length, adding four categories in a sweep."""
    for segment in range(0, count, LANES):
        score = spread(0.0)
        for at in range(0, entries, 4):
            a = spread(hits[at]) * load(sums, (categories[at], segment))
            b = spread(hits[at + 1]) * load(sums, (categories[at + 1], segment))
            c = spread(hits[at + 2]) * load(sums, (categories[at + 2], segment))
            d = spread(hits[at + 3]) * load(sums, (categories[at + 3], segment))
            score += (a + b) + (c + d)
        save(scores, segment, score * load(inverse_lengths, segment))


@inlined
def _match(
    scores: np.ndarray, count: int, least: float, slack: float, matches: np.ndarray, end: int
) -> tuple[int, int]:
    """Append the segments that score at least `least`. Returns the best, and the new end."""
    best, to_beat = UNMATCHED, -1
    for first in range(0, count, WORD):
        matching = marks(scores, first, count, least, np.inf)
        while matching:
            segment = first + trailing_zeros(matching)
            matching &= matching - 1
            matches[np.uint64(end)] = segment
            end += 1
            score = scores[np.uint64(segment)]
            if rank(score) > to_beat:
                best, to_beat = segment, rank(score + slack)
    return best, end


@inlined
def _absorb(
    sums: np.ndarray, inverse_lengths: np.ndarray, segment: np.uint64, rows: np.ndarray, row: int
) -> None:
    squares = 0.0
    for category in range(rows.shape[1]):
        total = sums[category, segment] + rows[row, category]
        sums[category, segment] = total
        squares += total * total
    inverse_lengths[segment] = 1 / math.sqrt(squares)
