"""Between plain rows and the column batches that the transforms work on."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.transforms.window import GlobalWindow
from apache_beam.utils.timestamp import MIN_TIMESTAMP, Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from ..algorithms.columns import TEXT, TIME, repeated, whole, with_columns
from ..algorithms.errors import InputError
from ..algorithms.hits.streams import ONLY_STREAM
from ..formats.times import parse_times
from .parcels import of_tables

_BATCH_ROWS = 16_384
_ORDER_COLUMNS = {"position", "time", "order"}


class Composite(beam.PTransform):
    """A transform of several inputs or outputs, which Beam's type hints cannot express."""

    def default_type_hints(self) -> Any:
        return beam.typehints.decorators.IOTypeHints.empty()


class ToRows(beam.PTransform):
    """Turns each `pyarrow.Table` into a dict for each row. Times become aware datetimes."""

    def expand(self, tables: beam.PCollection) -> beam.PCollection:
        return tables | "Rows" >> beam.FlatMap(_rows).with_output_types(dict[str, Any])


def _rows(table: pa.Table) -> list[dict[str, Any]]:
    return table.to_pylist()


class ToBatches(beam.PTransform):
    """Gives tables in the global window, each with `stream` and an order, from tables or rows.

    A row is a dict, a named tuple, a `beam.Row` or a dataclass. Anything else is the value of the
    column `bare`. A row with no `time`, `order` or `position` takes its Beam timestamp as `time`.
    """

    def __init__(self, conform: Callable[[pa.Table], pa.Table], bare: str | None = None) -> None:
        super().__init__()
        self._conform, self._bare = conform, bare

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        return of_tables(
            unwindowed(elements) | "Batch" >> beam.ParDo(_Batch(self._conform, self._bare))
        )


def unwindowed(elements: beam.PCollection) -> beam.PCollection:
    """In the global window, since state under merging windows is silently wrong."""
    if elements.windowing.is_default():
        return elements
    return elements | "Unwindow" >> beam.WindowInto(beam.window.GlobalWindows())


class InBatches(beam.DoFn):
    """Works on a bundle's elements many at a time. Outputs take their earliest timestamp."""

    def item(self, element: Any, timestamp: Timestamp) -> Any:
        raise NotImplementedError

    def batch(self, items: list[Any]) -> Iterable[Any]:
        raise NotImplementedError

    def start_bundle(self) -> None:
        self._items: list[Any] = []
        self._earliest = MIN_TIMESTAMP

    def process(self, element: Any, timestamp: Any = beam.DoFn.TimestampParam) -> Iterator[Any]:
        self._earliest = min(self._earliest, timestamp) if self._items else timestamp
        self._items.append(self.item(element, timestamp))
        if len(self._items) >= _BATCH_ROWS:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[WindowedValue]:
        items, self._items = self._items, []
        for output in self.batch(items) if items else ():
            yield WindowedValue(output, self._earliest, [GlobalWindow()])


class _Batch(InBatches):
    def __init__(self, conform: Callable[[pa.Table], pa.Table], bare: str | None) -> None:
        self._conform, self._bare = conform, bare

    def process(self, element: Any, timestamp: Any = beam.DoFn.TimestampParam) -> Iterator[Any]:
        if not isinstance(element, pa.Table | pa.RecordBatch):
            yield from super().process(element, timestamp)
        elif element.num_rows:
            yield self._prepared(pa.table(element))

    def batch(self, rows: list[dict[str, Any]]) -> list[pa.Table]:
        return [self._prepared(_table(rows))]

    def item(self, element: Any, timestamp: Timestamp) -> dict[str, Any]:
        if isinstance(element, Mapping):
            row = dict(element)
        elif hasattr(element, "_asdict"):
            row = element._asdict()
        elif dataclasses.is_dataclass(element) and not isinstance(element, type):
            row = dataclasses.asdict(element)
        elif self._bare:
            row = {self._bare: element}
        else:
            raise InputError(f"expected a row or a pyarrow.Table, not a {type(element).__name__}")
        if _ORDER_COLUMNS.isdisjoint(row) and timestamp != MIN_TIMESTAMP:
            row["time"] = timestamp
        if isinstance(row.get("time"), Timestamp):
            row["time"] = row["time"].to_utc_datetime().replace(tzinfo=UTC)
        return row

    def _prepared(self, table: pa.Table) -> pa.Table:
        if _ORDER_COLUMNS.isdisjoint(table.column_names):
            raise InputError(
                "Beam elements have no order of their own: give each record a `time` or an "
                "`order` field, or a Beam timestamp"
            )
        if "time" in table.column_names and table["time"].type != TIME:
            table = with_columns(table, time=_times(table["time"]))
        if "time" in table.column_names and table["time"].null_count:
            raise InputError("a record's `time` is missing, or is not a date and time")
        if "stream" not in table.column_names:
            table = table.append_column("stream", repeated(ONLY_STREAM, table.num_rows))
        return self._conform(with_columns(table, stream=text(table["stream"], ONLY_STREAM)))


def _times(column: pa.ChunkedArray) -> pa.Array:
    """Numbers are seconds since 1970, as in Beam, unless they are too large for that."""
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    in_seconds = is_number and (pc.max(column).as_py() or 0) < 1e11
    return parse_times(column, time_format="seconds" if in_seconds else None)


def _table(rows: list[dict[str, Any]]) -> pa.Table:
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        try:
            columns[name] = pa.array([row.get(name) for row in rows])
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(f"the rows' `{name}` values do not form a column: {error}") from None
    return pa.table(columns)


def text(column: pa.ChunkedArray, missing: str) -> pa.ChunkedArray | pa.Array:
    """Any column as dictionary-encoded text."""
    if column.type == TEXT and not column.null_count:
        return column
    return whole(column.cast(pa.string()).fill_null(missing)).dictionary_encode()


def required(table: pa.Table, name: str) -> pa.ChunkedArray:
    if name not in table.column_names or table[name].null_count:
        found = ", ".join(table.column_names)
        raise InputError(f"every record needs a `{name}`; these have the fields {found}")
    return table[name]
