"""Tells a log's format from its first lines, or says why it cannot."""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import Protocol

import numpy as np

from ...algorithms.errors import InputError
from ..chunks import Split
from ..lines import LONGEST_LINE, line_blocks
from .dictionaries import printable
from .json_documents import object_blocks
from .json_formats import JsonFormat, is_known, json_format, listed, sample_values
from .json_scan import OPEN
from .layouts import PASTED, TextFormat, known_formats, pasted_format
from .records import Dialect, build_records
from .settings import LogSettings
from .spans import HASH, Lines, Scan, split_lines
from .w3c import W3CFormat, headless_formats, is_w3c

HEAD_BYTES = 1 << 16
_HEAD_LINES = 20
_HEAD_OBJECTS = 8
_SPREAD_LINES = 1_000
_SEARCHED_BLOCKS = 4
_SHOWN_BYTES = 300
_ONLY_NUMBERS = re.compile(rb"[-+\d.eE]+([ \t,;]+[-+\d.eE]+)*")


class Format(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def dialect(self) -> Dialect: ...

    @property
    def missing(self) -> Mapping[str, str]:
        """The part of the user's field map that names no field of this format."""

    def scan(self, lines: Lines, rows: np.ndarray) -> Scan:
        """The records among the lines `rows`."""


def data_rows(lines: Lines) -> np.ndarray:
    """The lines that are not comments."""
    if not lines.has_comments:
        return np.arange(len(lines.bounds))
    return np.flatnonzero(lines.initials() != HASH)


def sample(line: bytes) -> str:
    cut = "..." if len(line) > _SHOWN_BYTES else ""
    return f"A sample line:\n  {printable(line[:_SHOWN_BYTES])}{cut}"


class Recogniser:
    def __init__(self, settings: LogSettings) -> None:
        self._settings = settings
        self._field_map = settings.field_map

    @cached_property
    def text_formats(self) -> list[TextFormat]:
        """A pasted format takes the place of the usual ones, which would hide a mistake in it."""
        pasted, time_format = self._settings.log_format, self._settings.time_format
        formats = [*known_formats(self._field_map, time_format), *headless_formats(self._field_map)]
        if pasted is None:
            return formats
        others = [known for known in formats if known.name.startswith("AWS")]
        return [pasted_format(pasted, self._field_map, time_format), *others]

    def at_a_glance(self, split: Split, head: bytes) -> Format | None:
        """The format that the first line and most of the next are in, if there is one."""
        lines = split_lines(np.frombuffer(head, np.uint8))
        rows = data_rows(lines)[:_HEAD_LINES]
        if is_w3c(head):
            return W3CFormat(split, self._field_map)
        if not len(rows):
            return None
        is_json = lines.text[lines.bounds[rows[0], 0]] == OPEN
        for candidate in self.text_formats:
            if is_json and candidate.name != PASTED:
                continue
            fitting = candidate.scan(lines, rows).rows
            if 2 * len(fitting) > len(rows) and fitting[0] == rows[0]:
                return candidate
        try:
            found = self._json(lines, rows[:_HEAD_OBJECTS]) if is_json else None
        except InputError:
            return None
        return found if found and (is_known(found.name) or not found.missing) else None

    def by_search(self, split: Split) -> Format:
        """The format of the most lines in the file's first blocks, for a file that begins oddly."""
        complaint = None
        whole = Split(split.path, growing=split.growing)
        for block in islice(line_blocks(whole), _SEARCHED_BLOCKS):
            if block.too_long:
                complaint = (
                    complaint or f"Lines may have {LONGEST_LINE:,} bytes. {sample(block.text)}"
                )
                continue
            if is_w3c(block.text):
                return W3CFormat(split, self._field_map)
            lines = split_lines(block.data)
            rows = _spread(data_rows(lines))
            if not len(rows):
                continue
            counts = [len(candidate.scan(lines, rows).rows) for candidate in self.text_formats]
            if np.count_nonzero(lines.text[lines.bounds[rows, 0]] == OPEN) > max(counts):
                if found := self._whole_json(split.path, lines):
                    return found
            elif max(counts):
                best = self.text_formats[counts.index(max(counts))]
                if 2 * max(counts) > len(rows) or self._gives_records(best, lines, rows):
                    return best
            complaint = complaint or self.complaint(lines.raw(rows[len(rows) // 2]))
        if complaint:
            raise InputError(
                f"{split.path}: not a log or an event table that can be read. {complaint}"
            )
        return self.text_formats[0]

    def in_document(self, split: Split) -> Format:
        """The format of a file of pretty-printed JSON, or of one array."""
        whole = Split(split.path, growing=split.growing)
        for lines, _ in islice(object_blocks(whole), 1):
            if found := self._whole_json(split.path, lines):
                return found
            first = b" ".join(lines.raw(0).split())
            raise InputError(f"{split.path}: the JSON holds no valid object. {sample(first)}")
        return self.text_formats[0]

    def complaint(self, line: bytes) -> str:
        """A line that cannot be read, the format that it is nearest to, and what to do."""
        if line.startswith(b"{"):
            return f"{sample(line)}\nThe nearest format is JSON Lines: one whole request a line."
        if _ONLY_NUMBERS.fullmatch(line):
            return (
                f"{sample(line)}\nIt holds only numbers. Baskets are read by `driftmine patterns`, "
                "and rows of measurements by `driftmine clusters`."
            )
        lines = split_lines(np.frombuffer(line + b"\n", np.uint8))
        nearest = max(self.text_formats, key=lambda candidate: candidate.nearness(lines, 0))
        return (
            f"{sample(line)}\nThe nearest format is {nearest.name}:\n  {nearest.outline}\n"
            "Give a log's own layout with --log-format, or name a table's columns with --field."
        )

    def _gives_records(self, candidate: Format, lines: Lines, rows: np.ndarray) -> bool:
        """A few lines of any file may have the right number of fields by chance."""
        scan = candidate.scan(lines, rows)
        try:
            return bool(build_records(scan, candidate.dialect, self._settings.timezone).table)
        except InputError:  # a date that can be read in two ways is still a date
            return True

    def _whole_json(self, path: str, lines: Lines) -> Format | None:
        """The format of a block of JSON, in which a key that the user names may be rare."""
        rows = _spread(data_rows(lines))
        text = lines.text.tobytes()
        places = [text.find(f'{key.split(".")[-1]}"'.encode()) for key in self._field_map.values()]
        with_keys = (lines.bounds[:, 0].searchsorted(places, "right") - 1).clip(0)
        rows = np.union1d(rows, with_keys)
        try:
            found = self._json(lines, rows)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if found and not is_known(found.name):
            for role, key in found.missing.items():
                keys = listed(sample_values(lines, rows))
                raise InputError(f"{path}: the JSON has no key {key}, for {role}. It has: {keys}")
        return found

    def _json(self, lines: Lines, rows: np.ndarray) -> JsonFormat | None:
        values = sample_values(lines, rows)
        return json_format(values, self._field_map, self._settings.time_format) if values else None


def _spread(rows: np.ndarray) -> np.ndarray:
    """The first rows, and some from all over."""
    return np.union1d(rows[:_HEAD_LINES], rows[:: (len(rows) // _SPREAD_LINES) | 1])
