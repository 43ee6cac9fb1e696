"""Checks on the tuples that P-Stream is given, and the scaling of their features."""

from typing import Any

import numpy as np

from ..errors import InputError, LimitError
from ..matrices import Layout, read_matrix

LARGEST = 1e100
"""Beyond this, sums of squares could overflow."""
MOST_FEATURES = 4_096
SCALE_PREFIX = 2_000
_SMALLEST_SCALE = 1e-30


def read_points(data: Any, layout: Layout | None) -> tuple[np.ndarray, Layout | None]:
    points, layout = read_matrix(data, layout, largest=LARGEST)
    if layout and layout.width > MOST_FEATURES:
        raise LimitError(
            f"the tuples have {layout.width:,} features; the most is {MOST_FEATURES:,}"
        )
    return points, layout


def read_probabilities(given: Any, count: int) -> np.ndarray:
    """One probability per tuple, from as many or from one for all."""
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the probabilities are not all numbers: {error}") from None
    if values.shape not in ((), (count,)):
        raise InputError(f"there are {count:,} tuples, and probabilities of shape {values.shape}")
    values = np.broadcast_to(values, count)
    valid = (values > 0) & (values <= 1)
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"row {row + 1}: the probability is {values[row]}; it must be above 0 and at most 1"
        )
    return values


def learn_scale(points: np.ndarray, method: str) -> np.ndarray:
    """What each feature is divided by. One that does not vary keeps its unit."""
    ranges = np.ptp(points, axis=0)
    spreads = ranges if method == "range" else points.std(axis=0)
    return np.where(ranges > _SMALLEST_SCALE, spreads, 1.0)
