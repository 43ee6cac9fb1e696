"""Rows on their way from a file to a chunk, with an account of every line that is dropped."""

import codecs
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from ...algorithms.columns import numbers, offsets_and_bytes, whole
from ..chunks import REJECTED, Chunk, Split
from ..lines import BLOCK_BYTES, KEPT_OF_LONG_LINE, TOO_LONG, LineBlock, line_blocks

_LINE_FEED = 10
_NONE_REJECTED = REJECTED.empty_table()


class Rows:
    """Consecutive rows. A row counts under the first reason for which it is dropped."""

    def __init__(
        self, source: pa.Array | pa.Table, end: int, bounds: np.ndarray | None = None
    ) -> None:
        """`bounds` holds the lines before each row and after the last, if a row can span lines."""
        bounds = np.arange(len(source) + 1) if bounds is None else bounds
        self.source = source
        """The rows as the file has them: their bytes, or a table."""
        self.cells: dict[str, pa.Array] = {}
        self.line = bounds[:-1] + 1
        self.kept = np.ones(len(source), bool)
        self.end = end
        self.lines = int(bounds[-1])
        self._skipped: Counter[str] = Counter()
        self._rejected = [_NONE_REJECTED]

    @classmethod
    def of_lines(cls, block: LineBlock) -> "Rows":
        ends = np.flatnonzero(block.data == _LINE_FEED) + 1
        rows = cls(pieces(block.text, np.append(0, ends)), block.end)
        if block.too_long:
            rows.reject(rows.kept, TOO_LONG)
        return rows

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def rejected(self) -> pa.Table:
        return pa.concat_tables(self._rejected).sort_by("line")

    def skip(self, which: np.ndarray | pa.Array, reason: str) -> None:
        if count := len(self._drop(which)):
            self._skipped[reason] += count

    def reject(self, which: np.ndarray | pa.Array, reason: str) -> None:
        dropped = self._drop(which)
        if len(dropped):
            columns = [self.line[dropped], pa.repeat(reason, len(dropped)), self._show(dropped)]
            self._rejected.append(pa.table(columns, schema=REJECTED))

    def narrow(self) -> None:
        """Forget the dropped rows, so that the columns still to be made need no place for them."""
        if not self.kept.all():
            self.source = self.source.filter(self.kept)
            self.cells = {name: cells.filter(self.kept) for name, cells in self.cells.items()}
            self.line = self.line[self.kept]
            self.kept = self.kept[self.kept]

    def chunk(self, columns: Mapping[str, pa.Array | np.ndarray], format: str) -> Chunk:
        """The rows still kept, as records. Each column has a value for every row."""
        records = pa.table(dict(columns))
        return Chunk(
            records if self.kept.all() else records.filter(self.kept),
            self.end,
            self.lines,
            self.rejected,
            dict(self._skipped),
            format,
        )

    def _drop(self, which: np.ndarray | pa.Array) -> np.ndarray:
        mask = which if isinstance(which, np.ndarray) else numbers(which.fill_null(False))
        dropped = np.flatnonzero(mask & self.kept)
        self.kept[dropped] = False
        return dropped

    def _show(self, rows: np.ndarray) -> list[str]:
        values = self.source.take(rows)
        if isinstance(values, pa.Table):
            shown = [json.dumps(row, default=str) for row in _printable(values).to_pylist()]
        else:
            shown = [decode(line.removesuffix(b"\n")) for line in values.to_pylist()]
        return [text[: 10 * KEPT_OF_LONG_LINE] for text in shown]


def text_blocks(split: Split, size: int = BLOCK_BYTES) -> Iterator[LineBlock]:
    """`line_blocks`, without the byte order marks of files that were appended to others."""
    for block in line_blocks(split, size):
        if codecs.BOM_UTF8[:1] in block.text:
            block = block._replace(text=block.text.replace(b"\n" + codecs.BOM_UTF8, b"\n"))
        yield block


def rows_within(split: Split, end: int, tables: Iterable[pa.Table]) -> Iterator[Rows]:
    """What lies in the split, of consecutive tables that begin after `end` rows."""
    for table in tables:
        first, end = end, end + len(table)
        stop = end if split.stop is None else min(end, split.stop)
        if stop > max(first, split.start):
            rows = Rows(table[max(0, split.start - first) : stop - first], stop)
            rows.cells = dict(zip(table.column_names, map(whole, rows.source.columns), strict=True))
            yield rows
        if stop < end:
            return


def _printable(table: pa.Table) -> pa.Table:
    """Python's dates cover less than Arrow's, so Arrow spells them."""
    columns = [c.cast(pa.string()) if pa.types.is_temporal(c.type) else c for c in table.columns]
    return pa.table(columns, table.column_names)


def decode(text: bytes) -> str:
    """Bytes that are not UTF-8 stay visible and distinct, as `\\xe9`."""
    return text.decode("utf-8", "backslashreplace")


def pieces(data: bytes | np.ndarray, offsets: np.ndarray) -> pa.Array:
    """The bytes between neighbouring offsets, without a copy."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def joined(lines: pa.Array) -> pa.Buffer:
    """The inverse of `pieces`."""
    offsets, data = offsets_and_bytes(lines)
    return pa.py_buffer(data[offsets[0] : offsets[-1]])
