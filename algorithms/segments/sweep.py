"""Ways to choose λ: the paper's sweep and search, and the rule behind `auto`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import SettingsError
from .kernel import UNMATCHED
from .segmentation import Segmentation, read_sample
from .settings import SegmentSettings

PAPER_ANGLES = range(0, 91, 10)
AUTO_ANGLES = range(15, 61, 5)
COVERED_PERCENT = 90
MOST_LEADING = 12
DISTINCT = math.cos(math.radians(45))
"""Segments with a lower cosine than this differ plainly, however low λ is."""
_SEARCH_STEPS = 16


class Trial(NamedTuple):
    """What one pass over a sample found at one λ."""

    angle: float
    """In degrees."""
    similarity: float
    """λ, the angle's cosine."""
    segments: int
    leading: int
    """How many of the largest segments hold 90% of the vectors that have a segment."""
    closest: float
    """The highest cosine between two of the 12 largest leading segments; 0 if there is no pair."""
    overlapping: int
    """Vectors that joined more than one segment."""
    overflow: int
    """Vectors that matched nothing after `max_segments` was reached."""


def sweep(vectors: Any, angles: Iterable[float] = PAPER_ANGLES, **settings: Any) -> list[Trial]:
    """Segment the vectors afresh at each angle, as in the paper's Table 1.

    `settings` are `preset` and `max_segments`.
    """
    rows, checked = read_sample(vectors), SegmentSettings(**settings)
    return [_try_angle(rows, angle, checked) for angle in angles]


def search(vectors: Any, **settings: Any) -> Trial:
    """The paper's bisection for a wide angle at which no vector joins two segments.

    It starts at 45° and never tries 90°. Overlap is not monotone in the angle, so a wider one may
    exist. If every angle tried has overlap, the answer is the trial at 0°.
    """
    rows, checked = read_sample(vectors), SegmentSettings(**settings)
    found, narrow, wide = None, 0.0, 90.0
    for _ in range(_SEARCH_STEPS):
        trial = _try_angle(rows, (narrow + wide) / 2, checked)
        if trial.overlapping:
            wide = trial.angle
        else:
            found, narrow = trial, trial.angle
    return found or _try_angle(rows, 0, checked)


def most_readable(trials: Sequence[Trial]) -> Trial:
    """Of the trials with few leading segments, the narrowest in which those are distinct.

    Failing that, the one that comes nearest; and if none has few, the widest.
    """

    def likeness(trial: Trial) -> tuple[float, float]:
        return max(trial.closest - max(trial.similarity, DISTINCT), 0), trial.angle

    few = [trial for trial in trials if trial.leading <= MOST_LEADING and not trial.overflow]
    return min(few, key=likeness, default=max(trials))


def leading_segments(sizes: np.ndarray) -> int:
    """How many of the largest segments hold 90% of the vectors."""
    covered = np.sort(sizes)[::-1].cumsum()
    total = int(covered[-1]) if len(covered) else 0
    return int((100 * covered).searchsorted(COVERED_PERCENT * total)) + 1 if total else 0


def _highest_cosine(means: np.ndarray) -> float:
    units = means / np.sqrt((means * means).sum(axis=1, keepdims=True))
    cosines = units @ units.T
    cosines.flat[:: len(units) + 1] = 0
    # Rounded, so that no machine's way of adding can tip a comparison.
    return round(float(cosines.max(initial=0)), 12)


def _try_angle(rows: np.ndarray, angle: float, settings: SegmentSettings) -> Trial:
    if not 0 <= angle <= 90:
        raise SettingsError(f"angle = {angle!r}: must be from 0 to 90 degrees")
    # Rounded far inside the tolerance, so that 60° is 0.5 and 90° is 0.
    similarity = round(math.cos(math.radians(angle)), 15)
    found = Segmentation(rows.shape[1], similarity, settings)
    labels = found.learn(rows)
    sizes = found.sizes
    leading = leading_segments(sizes)
    largest = (-sizes).argsort(kind="stable")[: min(leading, MOST_LEADING)]
    return Trial(
        angle,
        similarity,
        found.count,
        leading,
        closest=_highest_cosine(found.means[largest]),
        overlapping=labels.overlapping,
        overflow=int(np.count_nonzero(labels.primary == UNMATCHED)),
    )
