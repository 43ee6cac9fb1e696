"""The segments found at one λ, and the arrays that the kernel needs to extend them."""

from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..columns import Column, matrix, read_only
from ..errors import InputError
from ..lanes import LANES, lane_zeros
from ..matrices import Layout, read_matrix, refuse_cells
from .kernel import Labels, Rule, Segments, Sparse, assign
from .settings import SegmentSettings

SMALLEST, LARGEST = 1e-100, 1e100
"""The range of a non-zero count, within which no sum of squares overflows or vanishes."""

_CHECKED_CELLS = 1 << 15
_LEAST_CAPACITY = 7 * LANES
_USUAL_MATCHES = 8


def read_counts(data: Any, layout: Layout | None = None) -> tuple[np.ndarray, Layout | None]:
    """`read_matrix` for counts: a key that a dict lacks is 0, and nothing is negative."""
    rows, layout = read_matrix(data, layout, missing=0)
    cells = rows.ravel()
    for start in range(0, len(cells), _CHECKED_CELLS):  # in blocks that stay in the cache
        if layout and _out_of_range(cells[start : start + _CHECKED_CELLS]).any():
            reason = f"is not a count: it must be 0, or from {SMALLEST:g} to {LARGEST:g}"
            refuse_cells(rows, _out_of_range(rows), layout, reason)
    return rows, layout


def check_counts(column: Column, layout: Layout | None) -> Layout | None:
    """`read_counts` for a fixed-size list column, if only its faults and its layout are wanted."""
    is_whole = pa.types.is_integer(column.type.value_type) and not column.null_count
    # Whole numbers can be at fault only by their sign, or as nulls, which give NaN.
    is_sound = is_whole and matrix(column).min(initial=0) >= 0
    return read_counts(column[:1] if is_sound else column, layout)[1]


def read_sample(data: Any) -> np.ndarray:
    rows, _ = read_counts(data)
    if not len(rows):
        raise InputError("there are no vectors")
    return rows


def _out_of_range(cells: np.ndarray) -> np.ndarray:
    return ((cells < SMALLEST) & (cells != 0)) | (cells > LARGEST)


class Segmentation:
    def __init__(self, width: int, similarity: float, settings: SegmentSettings) -> None:
        self.rule = Rule(float(similarity), settings.max_segments, True, settings.preset == "paper")
        self.count = 0
        self._arrays = _vacant(width, _LEAST_CAPACITY)

    @property
    def sizes(self) -> np.ndarray:
        return self._arrays.sizes[: self.count].copy()

    @property
    def members(self) -> np.ndarray:
        return self._arrays.members[: self.count].copy()

    @property
    def means(self) -> np.ndarray:
        """The feature vectors, one row per segment."""
        absorbed = self.members if self.rule.updates_every_match else self.sizes
        return (self._arrays.sums[:, : self.count] / absorbed).T

    def learn(self, rows: np.ndarray) -> Labels:
        return self._assign(rows, self.rule)

    def match(self, rows: np.ndarray) -> Labels:
        return self._assign(rows, self.rule._replace(learns=False))

    def state(self) -> dict[str, Any]:
        sums = self._arrays.sums[:, : self.count]
        return {"sums": sums, "sizes": self.sizes, "members": self.members}

    def restored(self, state: dict[str, Any]) -> Self:
        sums = state["sums"]
        # Added in the kernel's order, so that a restart changes no bit of any later cosine.
        squares = np.cumsum(sums * sums, axis=0)[-1]
        self.count = len(squares)
        self._widen(Segments(sums, 1 / np.sqrt(squares), state["sizes"], state["members"]))
        return self

    def _assign(self, rows: np.ndarray, rule: Rule) -> Labels:
        rows, (total, width) = read_only(rows), rows.shape
        vector = Sparse(np.zeros(width + 3, np.int64), np.zeros(width + 3))
        primary, offsets = np.empty(total, np.int64), np.zeros(total + 1, np.int64)
        matches, row = np.empty(_USUAL_MATCHES * total + len(self._arrays.sizes), np.int64), 0
        while row < total:
            if self.count == len(self._arrays.sizes):
                self._widen(self._arrays)
            if offsets[row] + self.count >= len(matches):
                matches = np.append(matches, np.empty(len(matches) + self.count, np.int64))
            labels, scores = Labels(primary, offsets, matches), np.empty(len(self._arrays.sizes))
            row, self.count = assign(
                rows, row, self._arrays, self.count, rule, labels, vector, scores
            )
        return Labels(primary, offsets, matches[: offsets[-1]])

    def _widen(self, full: Segments) -> None:
        # An odd multiple, because rows a power of two apart compete for the same cache lines.
        capacity = max((2 * (self.count // LANES) + 1) * LANES, _LEAST_CAPACITY)
        self._arrays = _vacant(len(full.sums), capacity)
        for old, new in zip(full, self._arrays, strict=True):
            new[..., : self.count] = old


def _vacant(width: int, capacity: int) -> Segments:
    floats, counts = lane_zeros(width + 1, capacity), np.zeros((2, capacity), np.int64)
    return Segments(floats[:width], floats[width], counts[0], counts[1])
