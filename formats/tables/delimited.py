"""CSV, TSV and other text tables."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...algorithms.columns import numbers, whole
from ..chunks import Split
from ..lines import text_splits
from ..sources import open_uncompressed
from .dialect import Dialect
from .records import WRONG_WIDTH, record_blocks
from .regular import FIELD, NUMBER, Pattern, read_regular
from .rows import Rows, decode, joined, pieces, text_blocks
from .table import Table, Wanted
from .words import words_of

UNNAMED = "unnamed column "
_FORMATS = {",": "csv", "\t": "tsv", " ": "space-separated"}


class DelimitedTable(Table):
    def __init__(self, path: str, head: list[bytes], dialect: Dialect, growing: bool) -> None:
        super().__init__(path, _names(dialect), growing)
        self.format = _FORMATS.get(dialect.separator, "csv")
        self.has_header = dialect.header is not None
        self.dialect = dialect
        self._header = head[dialect.header_line] + b"\n" if self.has_header else None
        self._multiline = any(line.count(b'"') % 2 for line in head)

    def splits(self, start: int) -> list[Split]:
        parts = text_splits(self.path, start, self.growing)
        # Where records span lines, each part would have to scan all that comes before it.
        return [Split(self.path, start, None, parts[0].growing)] if self._multiline else parts

    def rows(self, split: Split, wanted: Wanted) -> Iterator[Rows]:
        columns, size = wanted.columns, wanted.size
        separator, width = self.dialect.separator, self.dialect.width
        top = preamble(self.path, self.dialect.body_line)
        if split.start == 0 and split.stop != 0 and len(top):
            top.narrow()
            top.cells = dict.fromkeys(columns, pa.array([], pa.binary()))
            yield top
        if separator == " ":
            body = Split(self.path, max(split.start, top.end), split.stop, split.growing)
            yield from (self._aligned(Rows.of_lines(b), columns) for b in text_blocks(body, size))
            return
        for rows, tidy in record_blocks(split, top.end, separator, width, size):
            self._skip_headers(rows)
            tidy = tidy if rows.kept.all() else tidy.filter(rows.kept)
            rows.narrow()
            rows.cells = self._cells(tidy, wanted)
            yield rows

    def _skip_headers(self, rows: Rows) -> None:
        """Files that were joined with `cat` repeat theirs."""
        if self._header:
            rows.skip(pc.equal(rows.source, self._header), "header")

    def _cells(self, records: pa.Array, wanted: Wanted) -> dict[str, pa.Array]:
        separator, mark = self.dialect.separator, "," if wanted.decimal == "comma" else "."
        if not len(records) or separator in f"{mark}+-" or separator.isalnum():
            return self._parse(records, wanted)
        numeric, columns = set(wanted.numeric), set(wanted.columns)
        pattern = Pattern(
            [b"", *[separator.encode()] * (len(self.names) - 1), b"\n"],
            [NUMBER if name in numeric else FIELD for name in self.names],
            {name: place for place, name in enumerate(self.names) if name in columns},
            mark,
        )
        return read_regular(records, pattern, lambda others: self._parse(others, wanted))

    def _parse(self, records: pa.Array, wanted: Wanted) -> dict[str, pa.Array]:
        columns, _, numeric, decimal = wanted
        if not len(records):
            return dict.fromkeys(columns, records)
        text = joined(records)

        def parse(floats: Collection[str]) -> dict[str, pa.Array]:
            table = csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(
                    use_threads=False, block_size=len(text) + 1, column_names=self.names
                ),
                csv.ParseOptions(delimiter=self.dialect.separator, newlines_in_values=True),
                csv.ConvertOptions(
                    column_types={
                        **dict.fromkeys(columns, pa.binary()),
                        **dict.fromkeys(floats, pa.float64()),
                    },
                    include_columns=list(dict.fromkeys(columns)),
                    decimal_point="," if decimal == "comma" else ".",
                ),
            )
            return dict(zip(table.column_names, map(whole, table.columns), strict=True))

        with suppress(pa.ArrowInvalid):
            return parse(numeric)
        return parse(())

    def _aligned(self, rows: Rows, columns: Sequence[str]) -> Rows:
        """Fields between runs of spaces, which Arrow's CSV reader does not take."""
        self._skip_headers(rows)
        rows.skip(pc.starts_with(rows.source, "#"), "comment")
        fields = words_of(rows)
        rows.reject(numbers(fields.value_lengths()) != self.dialect.width, WRONG_WIDTH)
        starts = numbers(fields.offsets)[:-1][rows.kept]
        rows.narrow()
        places = {name: place for place, name in enumerate(self.names)}
        for name in columns:
            rows.cells[name] = pc.ascii_trim(fields.values.take(starts + places[name]), '"')
        return rows


def preamble(path: str, count: int) -> Rows:
    """The first lines of a file, all skipped."""
    lines = []
    if count:
        with open_uncompressed(path) as file:
            lines = [file.readline() for _ in range(count)]
    offsets = np.cumsum([0, *map(len, lines)])
    rows = Rows(pieces(b"".join(lines), offsets), int(offsets[-1]))
    shown = [decode(line).strip("\ufeff \t\r\n") for line in lines]
    rows.skip(np.array([not line for line in shown], bool), "blank")
    rows.skip(np.array([line.startswith(("#", "%")) for line in shown], bool), "comment")
    rows.skip(rows.kept, "header")
    return rows


def _names(dialect: Dialect) -> list[str]:
    """A distinct name for every column."""
    if dialect.header is None:
        return [str(number) for number in range(1, dialect.width + 1)]
    names: dict[str, None] = {}
    for number, cell in enumerate([*dialect.header, *[""] * dialect.width][: dialect.width], 1):
        name = " ".join(cell.split()) or f"{UNNAMED}{number}"
        while name in names:
            name = f"{name} (column {number})"
        names[name] = None
    return list(names)
