"""The weights of the transactions in a few overlapping windows.

Weights are whole numbers, relative to the end of an epoch that depends only on the position. Sums
of them are exact in any order, so a report is the same to the last bit however it was reached.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .decay import total_weight
from .settings import PatternSettings

MOST_WINDOWS = 62
"""Sets of windows are the bits of one integer."""

_TOLERANCE = 1e-9
_WEIGHT_BITS = 60
# Weights fall by no more than this within an epoch, which costs 6 of their bits.
_EPOCH_DECAY = 64
_BLOCK = 1024


class Windows(NamedTuple):
    """Window w is the transactions from `starts[w]` up to `stops[w]` of one span."""

    starts: np.ndarray
    stops: np.ndarray
    weights: np.ndarray
    """Of each transaction of the span."""
    totals: np.ndarray
    """W, in the unit of `weights`."""
    units: np.ndarray
    """What the window's newest transaction weighs."""

    def thresholds(self, support: float) -> np.ndarray:
        return np.ceil(self.totals * (support * (1 - _TOLERANCE))).astype(np.int64)


def groups(positions: Iterable[int], settings: PatternSettings) -> Iterator[list[int]]:
    """Split the positions of reports into groups that one search can serve."""
    length = epoch_length(settings)
    for _, members in groupby(positions, lambda position: (position - 1) // length):
        epoch = list(members)
        for start in range(0, len(epoch), MOST_WINDOWS):
            yield epoch[start : start + MOST_WINDOWS]


def weigh(positions: list[int], settings: PatternSettings) -> Windows:
    """The windows that end at one group of positions."""
    factor, ends = settings.decay_factor, np.array(positions)
    before = max(0, positions[0] - settings.window)
    starts, stops = np.maximum(ends - settings.window, 0) - before, ends - before
    if factor == 1:
        ones = np.ones(stops[-1], np.int64)
        return Windows(starts, stops, ones, stops - starts, np.ones(len(ends)))
    unit = 2.0 ** (_WEIGHT_BITS - math.ceil(math.log2(total_weight(factor, settings.window))))
    youngest = -positions[-1] % epoch_length(settings)
    exact = _powers(factor, youngest, int(stops[-1]), unit)[::-1]
    weights = np.rint(exact).astype(np.int64)
    running = np.concatenate(([0], weights.cumsum()))
    return Windows(starts, stops, weights, running[stops] - running[starts], exact[stops - 1])


def epoch_length(settings: PatternSettings) -> int:
    rate = -math.log(settings.decay_factor)
    longest = 2 * settings.window
    return max(1, min(longest, int(math.log(_EPOCH_DECAY) / rate))) if rate else longest


def _powers(factor: float, first: int, count: int, unit: float) -> np.ndarray:
    """`unit` · f^age for `count` ages from `first`, with one multiplication each."""
    blocks = range(first // _BLOCK, (first + count) // _BLOCK + 1)
    coarse = [unit * factor ** (block * _BLOCK) for block in blocks]
    with np.errstate(under="ignore"):
        return np.outer(coarse, factor ** np.arange(_BLOCK)).ravel()[first % _BLOCK :][:count]
