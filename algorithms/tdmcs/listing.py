"""Itemsets of item numbers, put in order and spelled out as Arrow lists of text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import numbers, offsets_and_bytes
from ..compiled import borrowing_kernel
from .runs import take_runs


class Itemsets(NamedTuple):
    """Itemset i is `items[ends[i]:ends[i + 1]]`. Both `names` and each itemset are sorted."""

    ends: np.ndarray
    items: np.ndarray
    names: pa.StringArray

    def alphabetical_order(self) -> np.ndarray:
        lengths = np.diff(self.ends)
        order = np.argsort(lengths)
        firsts = np.bincount(lengths, minlength=1).cumsum()
        counts = np.empty(len(self.names) + 1, np.int64)
        _radix_sort(self.ends, self.items, order, firsts, counts, np.empty_like(order))
        return order

    def count_among(self, names: tuple[str, ...]) -> np.ndarray:
        """How many of these items each itemset holds."""
        held = numbers(pc.is_in(self.names, pa.array(names, pa.string())))[self.items]
        return np.diff(np.concatenate(([0], held.cumsum()))[self.ends])

    def text_sizes(self) -> np.ndarray:
        """The bytes that each itemset takes in Arrow."""
        sizes = numbers(pc.binary_length(self.names))[self.items] + 4
        return np.diff(np.concatenate(([0], sizes.cumsum()))[self.ends])

    def coded(self, chosen: np.ndarray) -> pa.ListArray:
        """The chosen itemsets, as lists of indices into a dictionary of the names."""
        ends = self._ends_of(chosen)
        items = take_runs(self.items, self.ends, chosen, ends[-1])
        values = pa.DictionaryArray.from_arrays(items, self.names, safe=False)
        return pa.ListArray.from_arrays(ends, values)

    def spelled(self, chosen: np.ndarray) -> pa.ListArray:
        """The chosen itemsets, as lists of text."""
        words, ends = self.names.take(self.items), self._ends_of(chosen)
        bounds, text = offsets_and_bytes(words)
        edges = take_runs(np.diff(bounds), self.ends, chosen, ends[-1], lead=1)
        np.cumsum(edges, dtype=np.int32, out=edges)
        text = take_runs(text, bounds[self.ends], chosen, edges[-1])
        values = pa.StringArray.from_buffers(ends[-1], pa.py_buffer(edges), pa.py_buffer(text))
        return pa.ListArray.from_arrays(ends, values)

    def _ends_of(self, chosen: np.ndarray) -> np.ndarray:
        ends = np.zeros(len(chosen) + 1, np.int32)
        np.diff(self.ends).astype(np.int32).take(chosen).cumsum(dtype=np.int32, out=ends[1:])
        return ends


def by_name(ends: np.ndarray, items: np.ndarray, names: pa.Array) -> tuple[Itemsets, np.ndarray]:
    """Itemsets with their items numbered by name, and each item's old number."""
    order = numbers(pc.sort_indices(names)).astype(np.int64)
    keys = np.repeat(np.arange(len(ends) - 1) << 32, np.diff(ends))
    keys |= np.argsort(order)[items]
    keys.sort()
    return Itemsets(ends, keys.astype(np.int32), names.take(order)), order


@borrowing_kernel
def _radix_sort(
    ends: np.ndarray,
    items: np.ndarray,
    order: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Sort from the last place to the first. Those in `order[firsts[p]:]` have a place p."""
    for place in range(len(firsts) - 2, -1, -1):
        longer = order[firsts[place] :]
        if len(longer) < 2:
            continue
        for item in range(len(counts)):
            counts[item] = 0
        for itemset in longer:
            counts[items[ends[itemset] + place] + 1] += 1
        for item in range(1, len(counts)):
            counts[item] += counts[item - 1]
        for itemset in longer:
            item = items[ends[itemset] + place]
            spare[counts[item]] = itemset
            counts[item] += 1
        for at in range(len(longer)):
            longer[at] = spare[at]
