"""What one search found as the rows of reports: filtered, by position and then by items."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..columns import ITEMS
from ..compiled import borrowing_kernel
from .bits import lowest_bit
from .mining import Closed
from .settings import PatternSettings
from .weights import Windows

SCHEMA = pa.schema(
    {
        "position": pa.int64(),
        "items": ITEMS,
        "count": pa.int64(),
        "decayed": pa.float64(),
        "support": pa.float64(),
        "status": pa.string(),
        "lift": pa.float64(),
    }
)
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
    itemsets, weight = closed.itemsets, rows.weight.astype(np.float64)
    support = weight / windows.totals.astype(np.float64).repeat(sizes)
    with np.errstate(divide="ignore", over="ignore"):
        lift = np.minimum(support / rows.expected, _GREATEST_LIFT)
    frequent = rows.weight >= windows.thresholds(settings.support).repeat(sizes)
    columns = [
        np.repeat(positions, sizes),
        itemsets.coded(rows.itemset) if coded else itemsets.spelled(rows.itemset),
        rows.transactions,
        weight / windows.units.repeat(sizes),
        support,
        _statuses(frequent, coded),
        pa.array(lift, mask=(np.diff(itemsets.ends) == 1).take(rows.itemset)),
    ]
    return pa.Table.from_arrays(columns, SCHEMA.names)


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
    _deal(order, itemsets.ends, itemsets.items, closed[1:], firsts, starts.copy(), rows)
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
    ends: np.ndarray,
    items: np.ndarray,
    closed: tuple[np.ndarray, np.ndarray, np.ndarray],
    firsts: np.ndarray,
    cursors: np.ndarray,
    rows: _Rows,
) -> None:
    """Give each itemset in turn the next row of each of its windows."""
    windows, found, singles = closed
    for itemset in order:
        rest, source = windows[itemset], np.uint64(firsts[itemset])
        while rest:
            window, expected = np.uint64(lowest_bit(rest)), 1.0
            for at in range(np.uint64(ends[itemset]), np.uint64(ends[itemset + 1])):
                expected *= singles[np.uint32(items[at]), window]
            row = np.uint64(cursors[window])
            rows.itemset[row], rows.expected[row] = itemset, expected
            rows.transactions[row], rows.weight[row] = found[source, 0], found[source, 1]
            cursors[window] += 1
            source += np.uint64(1)
            rest &= rest - 1
