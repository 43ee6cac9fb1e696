"""A user's records (NumPy, pandas, Arrow, lists, dicts) as a checked matrix of floats."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .columns import matrix, read_only
from .errors import InputError

_SHOWN_NAMES = 8


class Layout(NamedTuple):
    """The columns of a model's records, as its first records had them."""

    width: int
    names: tuple[str, ...] | None = None

    def label(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column + 1}"


def read_matrix(
    data: Any, layout: Layout | None = None, missing: float | None = None, largest: float = math.inf
) -> tuple[np.ndarray, Layout | None]:
    """One read-only row of finite float64 values per record, and the layout of the columns.

    With a `layout`, named columns are matched by name and others by place. `missing` stands for a
    key that a dict lacks; without it, that is an error. No records leave the layout as it was.
    A value beyond ±`largest` is refused. The rows may share memory with `data`.
    """
    rows, names = _numbers_and_names(data, layout, missing)
    if rows.ndim and not len(rows):
        return read_only(np.empty((0, layout.width if layout else 0))), layout
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(
            f"expected a table with one row of numbers per record, not shape {rows.shape}"
        )
    layout = layout or Layout(rows.shape[1], names)
    if names and layout.names and names != layout.names:
        _check_names(names, layout.names)
        rows = rows[:, [names.index(name) for name in layout.names]]
    if rows.shape[1] != layout.width:
        raise InputError(f"the records have {rows.shape[1]} columns; the model has {layout.width}")
    return read_only(_finite_floats(rows, layout, largest)), layout


def read_row(
    row: Any, layout: Layout | None = None, missing: float | None = None
) -> tuple["array[float]", Layout]:
    """`read_matrix` for one record (a dict, a sequence or a pandas row), at little cost."""
    if layout is not None:
        try:
            values = _plain_values(row, layout, missing)
            if len(values) == layout.width and math.isfinite(math.hypot(*values)):
                return array("d", values), layout
        except (TypeError, OverflowError):
            pass  # the general path below converts the record, or says what is wrong with it
    rows, layout = read_matrix([row], layout, missing)
    assert layout is not None
    return array("d", rows.tobytes()), layout


def refuse_cells(rows: np.ndarray, bad: np.ndarray, layout: Layout, reason: str) -> None:
    """Name the first cell that `bad` marks, if there is one."""
    if bad.any():
        row, column = divmod(int(bad.argmax()), layout.width)
        raise InputError(
            f"row {row + 1}, {layout.label(column)}: {rows.item(row, column)!r} {reason}"
        )


def _plain_values(row: Any, layout: Layout, missing: float | None) -> Sequence[Any]:
    kind = type(row)
    if layout.names and isinstance(row, dict):
        names = _as_names(tuple(row))
        if names == layout.names:
            return list(row.values())
        cells = dict.fromkeys(layout.names, missing)
        cells.update(zip(names, row.values(), strict=True))  # an unknown key makes the row too long
        return list(cells.values())
    if kind is np.ndarray:
        return row.tolist()
    return row if kind is list or kind is tuple else ()


@lru_cache(maxsize=64)
def _as_names(keys: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(map(str, keys))


def _numbers_and_names(
    data: Any, layout: Layout | None, missing: float | None
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    if isinstance(data, pa.Table | pa.RecordBatch):
        if data.num_columns == 1 and pa.types.is_nested(data.schema.types[0]):
            return _numbers_and_names(data.column(0), layout, missing)
        columns = [column.to_numpy(zero_copy_only=False) for column in data.columns]
        return _from_columns(data.schema.names, columns)
    if isinstance(data, pa.Array | pa.ChunkedArray):
        if pa.types.is_fixed_size_list(data.type) and not data.null_count:
            return matrix(data), None
        data = data.to_pylist()
    if hasattr(data, "iloc") and data.ndim == 2:
        # pandas numbers the columns of a frame that has no names.
        unnamed = list(data.columns) == list(range(data.shape[1]))
        return data.to_numpy(), None if unnamed else _distinct(data.columns)
    if isinstance(data, Mapping):
        return _from_columns(data, [np.asarray(column) for column in data.values()])
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float), np.nan), None
    if hasattr(data, "toarray"):
        return data.toarray(), None
    if hasattr(data, "__array__"):
        return np.asarray(data), None
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise InputError(f"expected a table of numbers, not {type(data).__name__}")
    records = list(data)
    if records and all(hasattr(record, "keys") for record in records):
        return _from_dicts(records, layout, missing)
    return _from_lists(records), None


def _from_columns(
    names: Iterable[Any], columns: list[np.ndarray]
) -> tuple[np.ndarray, tuple[str, ...]]:
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
        raise InputError("expected columns of one length; for a single record, use learn_one")
    plain = [c if c.dtype.kind in "biuf" else np.array(list(c), object) for c in columns]
    return np.column_stack(plain), _distinct(names)


def _from_dicts(
    records: list[Any], layout: Layout | None, missing: float | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    named = [{str(key): value for key, value in record.items()} for record in records]
    known = layout.names if layout and layout.names else ()
    names = tuple(dict.fromkeys([*known, *(name for record in named for name in record)]))
    if known:
        _check_names(names, known)
    return _from_lists([[record.get(name, missing) for name in names] for record in named]), names


def _from_lists(records: list[Any]) -> np.ndarray:
    try:
        rows = np.array(records)
    except ValueError:
        lengths = [len(record) if hasattr(record, "__len__") else 0 for record in records]
        odd = next((n for n, length in enumerate(lengths) if length != lengths[0]), None)
        if odd is None:
            raise InputError("expected one number in each cell, and found a list") from None
        raise InputError(
            f"row {odd + 1} has {lengths[odd]} values; row 1 has {lengths[0]}"
        ) from None
    # One string would turn every number beside it into text, and hide the faulty cell.
    return np.array(records, object) if rows.dtype.kind in "SU" else rows


def _finite_floats(rows: np.ndarray, layout: Layout, largest: float) -> np.ndarray:
    if rows.dtype.kind not in "biuf":
        if rows.dtype.kind in "mM":
            raise InputError("the records hold times; expected numbers")
        usable = np.vectorize(_is_number, otypes=[bool])(rows)
        refuse_cells(rows, ~usable, layout, "is not a number")
    floats = np.ascontiguousarray(rows, np.float64)
    # One pass clears nearly all input of both faults.
    if rows.dtype.kind not in "biu" and not np.einsum("ij,ij->", floats, floats) < largest**2:
        refuse_cells(floats, ~np.isfinite(floats), layout, "is missing or not finite")
        refuse_cells(floats, np.abs(floats) > largest, layout, f"is beyond ±{largest:g}")
    return floats


def _is_number(value: Any) -> bool:
    try:
        return not isinstance(value, np.datetime64 | np.timedelta64) and bool(array("d", [value]))
    except (TypeError, OverflowError):
        return False


def _distinct(names: Iterable[Any]) -> tuple[str, ...]:
    counts = Counter(map(str, names))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"several columns are named {_listed(repeated)}")
    return tuple(counts)


def _check_names(found: tuple[str, ...], known: tuple[str, ...]) -> None:
    if extra := sorted(set(found) - set(known)):
        raise InputError(
            f"the model has no column {_listed(extra)}; its first records fixed the columns as "
            f"{_listed(known)}"
        )
    if absent := sorted(set(known) - set(found)):
        raise InputError(f"the records lack the model's column {_listed(absent)}")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else ""
    return ", ".join(map(repr, names[:_SHOWN_NAMES])) + more
