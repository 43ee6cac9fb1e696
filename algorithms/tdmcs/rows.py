"""What one search found as the rows of reports: filtered, by position and then by items."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros

from ..columns import numbers
from ..compiled import borrowing_kernel
from .bits import count_bits
from .mining import Closed
from .settings import PatternSettings
from .weights import Windows

_STATUSES = pa.array(["borderline", "frequent"])
_GREATEST_LIFT = 1e300


class _Rows(NamedTuple):
    itemset: np.ndarray
    transactions: np.ndarray
    weight: np.ndarray
    expected: np.ndarray
    """The product of the items' supports."""


def tabulate(
    closed: Closed, windows: Windows, positions: list[int], settings: PatternSettings, coded: bool
) -> pa.Table:
    """With `coded`, the text of `items` and `status` is in dictionaries."""
    rows, sizes = _chosen(closed, settings)
    itemsets, count = closed.itemsets, len(rows.weight)
    decayed, support, frequent = np.empty(count), np.empty(count), np.empty(count, bool)
    scales = windows.units, windows.totals, windows.thresholds(settings.support)
    _scale(sizes, scales, rows.weight, (decayed, support, rows.expected, frequent))
    items = itemsets.coded(rows.itemset) if coded else itemsets.spelled(rows.itemset)
    has_lift = np.packbits(np.diff(numbers(items.offsets)) > 1, bitorder="little")
    lift = pa.Array.from_buffers(
        pa.float64(), count, [pa.py_buffer(has_lift), pa.py_buffer(rows.expected)]
    )
    return pa.table(
        {
            "position": np.repeat(positions, sizes),
            "items": items,
            "count": rows.transactions,
            "decayed": decayed,
            "support": support,
            "status": _statuses(frequent, coded),
            "lift": lift,
        }
    )


def _chosen(closed: Closed, settings: PatternSettings) -> tuple[_Rows, np.ndarray]:
    """The rows that pass the filters, and how many each window has."""
    itemsets, order = closed.itemsets, closed.itemsets.alphabetical_order()
    if settings.min_length > 1 or settings.with_item or settings.without_item:
        passes = np.diff(itemsets.ends) >= settings.min_length
        passes &= itemsets.count_among(settings.with_item) == len(settings.with_item)
        passes &= itemsets.count_among(settings.without_item) == 0
        order = order[passes[order]]
    sizes = np.zeros(closed.singles.shape[1], np.int64)
    _count_rows(closed.windows[order], sizes)
    starts, row_counts = sizes.cumsum() - sizes, np.bitwise_count(closed.windows)
    firsts = row_counts.cumsum(dtype=np.int64) - row_counts
    rows = _Rows(*(np.empty(sizes.sum(), kind) for kind in (np.int64,) * 3 + (np.float64,)))
    found = itemsets.ends, itemsets.items, closed.windows, firsts, closed.rows
    _deal(order, found, closed.singles, np.empty(len(sizes)), starts.copy(), rows)
    if settings.top_k is None:
        return rows, sizes
    best_first = np.lexsort((-rows.weight, np.repeat(starts, sizes)))
    place = np.arange(sizes.sum()) - np.repeat(starts, sizes)
    kept = np.sort(best_first[place < settings.top_k])
    return _Rows(*(column[kept] for column in rows)), sizes.clip(max=settings.top_k)


def _statuses(frequent: np.ndarray, coded: bool) -> pa.Array:
    if coded:
        return pa.DictionaryArray.from_arrays(frequent.astype(np.int32), _STATUSES, safe=False)
    if frequent.all():
        return pa.repeat(_STATUSES[1], len(frequent))
    return _STATUSES.take(frequent.view(np.int8))


@borrowing_kernel
def _count_rows(windows: np.ndarray, sizes: np.ndarray) -> None:
    for window in range(len(sizes)):
        size = 0
        for itemset in range(len(windows)):
            size += windows[itemset] >> window & 1
        sizes[window] = size


@borrowing_kernel
def _deal(
    order: np.ndarray,
    found: tuple[np.ndarray, ...],
    singles: np.ndarray,
    expected: np.ndarray,
    cursors: np.ndarray,
    rows: _Rows,
) -> None:
    """Give each itemset in turn the next row of each of its windows."""
    ends, items, windows, firsts, sums = found
    for itemset in order:
        for window in range(len(expected)):
            expected[window] = 1
        for item in items[ends[itemset] : ends[itemset + 1]]:
            for window in range(len(expected)):
                expected[window] *= singles[item, window]
        rest = windows[itemset]
        for at in range(np.uint64(firsts[itemset]), np.uint64(firsts[itemset] + count_bits(rest))):
            place = np.uint64(trailing_zeros(rest))
            rest &= rest - 1
            row = np.uint64(cursors[place])
            cursors[place] += 1
            rows.itemset[row], rows.expected[row] = itemset, expected[place]
            rows.transactions[row], rows.weight[row] = sums[at, 0], sums[at, 1]


@borrowing_kernel
def _scale(
    sizes: np.ndarray,
    scales: tuple[np.ndarray, ...],
    weights: np.ndarray,
    columns: tuple[np.ndarray, ...],
) -> None:
    """Make the columns that follow from the weights. `lift` comes in as the expected support."""
    (units, totals, thresholds), (decayed, support, lift, frequent) = scales, columns
    start = 0
    for window in range(len(sizes)):
        unit, total, threshold = units[window], totals[window], thresholds[window]
        for row in range(np.uint64(start), np.uint64(start + sizes[window])):
            weight = weights[row]
            decayed[row], support[row] = weight / unit, weight / total
            lift[row] = min(weight / total / lift[row], _GREATEST_LIFT)
            frequent[row] = weight >= threshold
        start += sizes[window]
