"""Text columns as distinct values and codes, so that work is done once for each value."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import numbers, offsets_and_bytes, whole
from ..grouping import numbered

_EMPTY = pa.array([""], pa.string())


class Coded(NamedTuple):
    """Row i holds `values[codes[i]]`. A missing value is the empty string."""

    values: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, table: pa.Table, name: str) -> "Coded":
        """A column of a table, which may lack it."""
        if name not in table.column_names:
            return cls.constant("", table.num_rows)
        column = whole(table[name])
        if not pa.types.is_dictionary(column.type):
            column = column.cast(pa.string()).dictionary_encode()
        values, codes = column.dictionary.cast(pa.string()), column.indices
        if values.null_count:
            values = values.fill_null("")
        if codes.null_count:
            values, codes = pa.concat_arrays([values, _EMPTY]), codes.fill_null(len(values))
        return cls(values, numbers(codes))

    @classmethod
    def constant(cls, value: str, rows: int) -> "Coded":
        return cls(pa.array([value], pa.string()), np.zeros(rows, np.int32))

    def at(self, rows: np.ndarray) -> "Coded":
        """The rows at these increasing places."""
        return Coded(self.values, chosen_rows(self.codes, rows))

    def spread(self, facts: np.ndarray) -> np.ndarray:
        """A fact about each value as one about each row."""
        if len(facts) and (facts == facts[0]).all():
            return np.full(len(self.codes), facts[0])
        return facts.take(self.codes)

    def present(self) -> np.ndarray:
        """Which rows hold a value."""
        return self.spread(sizes(self.values) > 0)

    def compact(self) -> "Coded":
        """The same rows, with each value once and none unused."""
        if len(self.values) == 1 and len(self.codes):
            return Coded(self.values, self.codes.astype(np.int32, copy=False))
        used = np.flatnonzero(np.bincount(self.codes, minlength=len(self.values)))
        distinct = chosen_rows(self.values, used).dictionary_encode()
        renumbered = np.zeros(len(self.values), np.int32)
        renumbered[used] = numbers(distinct.indices)
        return Coded(distinct.dictionary, renumbered.take(self.codes))

    def to_arrow(self) -> pa.DictionaryArray:
        values, codes = self.compact()
        return pa.DictionaryArray.from_arrays(codes, values, safe=False)


def distinct_pairs(
    first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two halves of each distinct pair of codes, and the pair that each row holds."""
    width = int(second.max(initial=0)) + 1
    codes, pairs = numbered(first.astype(np.int64) * width + second)
    return *np.divmod(pairs, width), codes


def chosen_rows(column: Any, rows: np.ndarray) -> Any:
    """A NumPy or Arrow array at these increasing places, which are often all of them."""
    return column if len(rows) == len(column) else column.take(rows)


def sizes(values: pa.Array) -> np.ndarray:
    offsets = offsets_and_bytes(values)[0]
    return offsets[1:] - offsets[:-1]


def matches(values: pa.Array, pattern: str, among: np.ndarray | None = None) -> np.ndarray:
    """Which values hold a match of an RE2 pattern. Only those `among` are tried."""
    rows = np.arange(len(values)) if among is None else np.flatnonzero(among)
    found = np.zeros(len(values), bool)
    if len(rows):  # Arrow compiles the pattern in each call
        found[rows] = numbers(pc.match_substring_regex(chosen_rows(values, rows), pattern))
    return found


def rewritten(
    values: pa.Array, chosen: np.ndarray, change: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """The values with a costly change made to the chosen ones only."""
    if not chosen.any():
        return values
    mask = pa.array(chosen)
    return pc.replace_with_mask(values, mask, change(values.filter(mask)))
