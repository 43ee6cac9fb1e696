"""Recognises the separator and the header of a text table from its first lines."""

import csv
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ...algorithms.errors import InputError

SEPARATORS = "\t;|,"
"""In order of preference on a tie: a comma may also be a decimal mark."""
SEPARATOR_HINT = re.compile(r'"?sep=([\t -~])"?')
"""A first line by which a file tells Excel its separator."""
HEAD_LINES = 200
_MOST_TITLE_ROWS = 30
_VALUE = re.compile(r"[-+(\u2212$€£¥]*[.,]?\d[\d\s.,:/'%)+\-eETZ$€£¥]*")
_MISSING = {"", "-", "?", "na", "n/a", "nan", "null", "none", "inf", "-inf", "infinity"}


class Dialect(NamedTuple):
    separator: str
    width: int
    header: list[str] | None
    header_line: int
    """From 0."""
    body_line: int
    """The first line that is not a title, a comment or the header, from 0."""
    titled: bool = False
    """Lines other than comments come before the table."""


class Row(NamedTuple):
    line: int
    next_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return next(n for n in range(len(self.cells), 0, -1) if self.cells[n - 1])

    @property
    def values(self) -> tuple[bool, ...]:
        """Which cells are numbers or dates."""
        return tuple(bool(_VALUE.fullmatch(cell)) for cell in self.cells)


def find_dialect(lines: list[str], separator: str | None, header: str) -> Dialect:
    return _dialect(tuple(lines), separator, header)


@lru_cache(maxsize=4)  # each part of a file asks again
def _dialect(head: tuple[str, ...], separator: str | None, header: str) -> Dialect:
    lines = list(head)
    if hint := SEPARATOR_HINT.fullmatch(lines[0] if lines else ""):
        separator, lines = separator or hint[1], ["", *lines[1:]]
    if separator:
        return _with_separator(lines, separator, header)[1]
    present = [mark for mark in SEPARATORS if any(mark in line for line in lines)]
    for marks in (present, " "):
        found = [_with_separator(lines, mark, header) for mark in marks]
        if found := [(fit, dialect) for fit, dialect in found if dialect.width > 1]:
            return max(found, key=lambda pair: pair[0])[1]
    return _with_separator(lines, ",", header)[1]


def check_titles(path: str, lines: list[str], dialect: Dialect) -> None:
    """A narrow line above rows with no header may be a title, or a header that was cut wrongly."""
    if dialect.titled and dialect.header is None:
        first = next(line for line in lines if line.strip() and not line.startswith("#"))
        raise InputError(
            f"{path}: {first[:80]!r} does not name the {dialect.width} columns below it. If it is "
            "a title, pass --header no; if it is the header, name its separator with --separator"
        )


def _with_separator(lines: list[str], separator: str, header: str) -> tuple[float, Dialect]:
    """The dialect, and how well it fits."""
    rows = parse_rows(lines, separator)
    plain = [row for row in rows if not lines[row.line].startswith(("#", "```"))] or rows
    if not rows:
        return 0, Dialect(separator, 0, None, 0, len(lines))
    # The later rows are past any titles, even in a short file.
    later = plain[len(plain) // 3 :]
    width = _commonest([len(row.cells) for row in later])
    body = [row for row in later if len(row.cells) == width]
    filled = _commonest([row.filled for row in body])
    plain_lines = {row.line for row in plain}
    full = [row for row in rows if _fits(row, width, filled, row.line in plain_lines)] or body
    named = None if header == "no" else _header(full, body[-20:], header == "yes")
    top = named or next(row for row in plain if len(row.cells) == width)
    above = [row for row in plain if row.line < top.line]
    if not named and any(any(row.values[:1]) for row in above):
        top, above = next(row for row in above if row.values[0]), []  # a damaged row, not a title
    fit = sum(len(row.cells) == width for row in plain) / len(plain)
    if named and not any(cell[:1].isdigit() for cell in named.cells):
        fit += 0.5
    names = [named.cells[0].lstrip("# ") or named.cells[0], *named.cells[1:]] if named else None
    body_line = top.next_line if named else top.line
    return fit, Dialect(
        separator, width, names, top.line, body_line, bool(above) and header != "no"
    )


def parse_rows(lines: list[str], separator: str) -> list[Row]:
    """The rows that hold anything."""
    if separator == " ":
        cut = [[cell.strip('"') for cell in line.removeprefix("#").split()] for line in lines]
        return [Row(n, n + 1, cells) for n, cells in enumerate(cut) if any(cells)]
    rows, line = [], 0
    while line < len(lines):
        cells, count = lines[line].split(separator), 1
        if '"' in lines[line]:
            rest = (text.replace("\r", " ") + "\n" for text in [*lines[line:], ""])
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                quoted = next(reader)
                if line + reader.line_num <= len(lines):  # else a quote is never closed
                    cells, count = quoted, reader.line_num
        if any(cells := list(map(str.strip, cells))):
            rows.append(Row(line, line + count, cells))
        line += count
    return rows


def _commonest(sizes: list[int]) -> int:
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size))


def _fits(row: Row, width: int, filled: int, plain: bool) -> bool:
    """Whether a row is as wide as the table, give or take empty cells at its end."""
    if not plain and (len(row.cells) != width or width == 1):
        return False
    return filled <= row.filled <= width and 2 * sum(map(bool, row.cells)) >= filled


def _header(full: list[Row], body: list[Row], forced: bool) -> Row | None:
    """Of the rows above the data, the one with the most names. Others are groups or units."""
    patterns = [row.values for row in body if row is not full[0]] or [full[0].values]
    usual = [2 * sum(column) > len(patterns) for column in zip(*patterns, strict=False)]
    if not any(usual):
        return full[0] if forced or not any(full[0].values) else None
    candidates = []
    for row in full[:_MOST_TITLE_ROWS]:
        cells = zip(row.cells, row.values, usual, strict=False)
        words = [not value and cell.lower() not in _MISSING for cell, value, due in cells if due]
        # Names may be numbers, as in `id,400,410`, but then the first is not, and none repeats.
        mixed = any(words) and row is full[0] and not row.values[0] and _unique(row)
        if 2 * sum(words) > len(words) or mixed or _numbered(row, body):
            candidates.append(row)
        elif any(row.values):
            break
    if candidates:
        return max(candidates, key=_name_count)
    return full[0] if forced else None


def _unique(row: Row) -> bool:
    return len(set(row.cells)) == len(row.cells)


def _name_count(row: Row) -> int:
    return len(
        {cell for cell, value in zip(row.cells, row.values, strict=True) if cell and not value}
    )


def _numbered(row: Row, body: list[Row]) -> bool:
    """Whether the cells are 0, 1, 2... above fractions, as pandas heads unnamed columns."""
    cells = row.cells[1:] if not row.cells[0] else row.cells
    counting = len(cells) > 1 and cells == [str(n) for n in range(len(cells))]
    return counting and all("." in other.cells[-1] for other in body if other is not row)
