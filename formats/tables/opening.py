"""Opens a file as a table, by its content and whatever its name."""

import re
from typing import Literal

from ...algorithms.errors import InputError, LimitError
from ..chunks import Split
from ..lines import LONGEST_LINE
from ..sources import open_uncompressed
from .delimited import DelimitedTable
from .dialect import HEAD_LINES, check_titles, find_dialect
from .json_lines import COMMENT, JsonLinesTable
from .rows import decode, text_blocks
from .settings import TableSettings
from .table import SAMPLE_BYTES, Table

Kind = Literal["parquet", "avro", "json", "text"]
_JSON = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*(["{\[\]]|-?[\d.]+\s*[,\]]|$))')
_CONTROLS = bytes([*range(0x09), *range(0x0E, 0x1B)])
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Head:
    """The beginning of a file."""

    def __init__(self, path: str, growing: bool = False) -> None:
        self.path, self.growing = path, growing
        with open_uncompressed(path) as file:
            signature = file.read(4)
        if signature in _WORKBOOKS:
            raise InputError(f"{path}: a workbook or a zip archive; save or unpack it as CSV")
        binary: dict[bytes, Kind] = {b"PAR1": "parquet", b"Obj\x01": "avro"}
        self.lines = [] if signature in binary else self._first_lines()
        self.kind: Kind = binary.get(signature) or ("json" if _is_json(self.lines) else "text")

    @property
    def text(self) -> list[str]:
        return [decode(line) for line in self.lines]

    def table(self, settings: TableSettings) -> Table:
        if self.kind == "parquet":
            from .parquet import ParquetTable

            return ParquetTable(self.path)
        if self.kind == "avro":
            from .avro import AvroTable

            return AvroTable(self.path)
        if self.kind == "json":
            return JsonLinesTable(self.path, self.lines, self.growing)
        dialect = find_dialect(self.text, settings.separator, settings.header)
        check_titles(self.path, self.text, dialect)
        return DelimitedTable(self.path, self.lines, dialect, self.growing)

    def _first_lines(self) -> list[bytes]:
        lines: list[bytes] = []
        for block in text_blocks(Split(self.path, 0, LONGEST_LINE, self.growing), SAMPLE_BYTES):
            if block.too_long and not lines:
                raise LimitError(
                    f"{self.path}: the first line is longer than the limit of {LONGEST_LINE:,} "
                    f"bytes. It begins with {decode(block.text[:80])!r}"
                )
            if block.too_long or len(lines) >= HEAD_LINES:
                break
            lines += block.text.split(b"\n", HEAD_LINES)[:-1]
        lines = lines[:HEAD_LINES]
        text = b"".join(lines)
        controls = len(text) - len(text.translate(None, _CONTROLS))
        if controls > 8 and controls * 20 > len(text):
            raise InputError(
                f"{self.path}: not UTF-8 text, Parquet or Avro. It begins with {lines[0][:40]!r}"
            )
        return lines


def _is_json(lines: list[bytes]) -> bool:
    marks = [bool(_JSON.match(line)) for line in lines if line.strip() and not COMMENT.match(line)]
    return bool(marks) and (marks[0] or 2 * sum(marks) > len(marks))
