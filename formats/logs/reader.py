"""Reads any file of requests: a web log in text or JSON, or an event table."""

import logging
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...algorithms.errors import InputError
from ..chunks import ENDING_BYTES, REJECTED, Chunk, Split
from ..lines import (
    SPLIT_BYTES,
    TOO_LONG,
    LineBlock,
    blocks_with_returns,
    line_blocks,
    text_splits,
)
from ..sources import is_compressed
from ..storage import storage_for
from ..tally import Example, Tally
from .dictionaries import text_column
from .json_documents import is_document, object_blocks
from .recognition import HEAD_BYTES, Format, Recogniser, data_rows, sample
from .records import build_records
from .settings import LogSettings
from .spans import Lines, as_spans, merged, split_lines, unmatched
from .w3c import W3CFormat

MISFIT = "the line does not fit the format"

TOLERATED = 20
"""A file fails if it has more unreadable lines than this, and than readable ones."""

_BLOCK_BYTES = 8 << 20  # several kernels pass over a block, so it should stay in the cache
_SMALL_BYTES = 1 << 20
_MOST_W3C_SPLITS = 4
_NONE_REJECTED = REJECTED.empty_table()

_log = logging.getLogger(__name__)


class _Block(NamedTuple):
    lines: Lines
    end: int
    too_long: bool = False
    ending: bytes = b""


class _Opened(NamedTuple):
    format: Format
    blocks: Iterator[_Block]
    is_document: bool = False


class LogReader:
    """Recognises each file's format by itself, and gives records as in `requests.REQUESTS`."""

    def __init__(self, settings: LogSettings | None = None) -> None:
        self.settings = LogSettings.part_of(settings) if settings else LogSettings()
        self._recogniser = Recogniser(self.settings)
        self._warned: set[tuple[str, str]] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return LogReader, (self.settings,)

    def format_of(self, path: str) -> str:
        """The name of the format that the file is read as."""
        opened = self._open(Split(path), HEAD_BYTES)
        if opened is None:
            return next((chunk.format for chunk in self._tables.read(Split(path))), "event table")
        return opened.format.name

    def splits(self, path: str, start: int = 0, growing: bool = False) -> list[Split]:
        size = storage_for(path).info(path).size
        if size <= _SMALL_BYTES:
            return [Split(path, start, None, growing and not is_compressed(path))]
        opened = self._open(Split(path, growing=growing), HEAD_BYTES)
        if opened is None:
            return self._tables.splits(path, start, growing)
        part = size if opened.is_document else SPLIT_BYTES
        if isinstance(opened.format, W3CFormat):
            # Each part looks through all that comes before it for the last #Fields line.
            part = max(part, size // _MOST_W3C_SPLITS + 1)
        return text_splits(path, start, growing, part)

    def read(self, split: Split) -> Iterator[Chunk]:
        opened = self._open(split, _BLOCK_BYTES)
        if opened is None:
            yield from self._tables.read(split)
            return
        tally = Tally(split, "lines", TOLERATED)
        for block in opened.blocks:
            yield self._chunk(split.path, block, opened.format, tally)
        tally.check_at_end()

    @cached_property
    def _tables(self) -> Any:
        from ..tables.events import EventReader

        return EventReader(self.settings)

    def _open(self, split: Split, block_bytes: int) -> _Opened | None:
        """The split's format and its lines, or None if the file is an event table."""
        try:
            head, blocks = _head_and_blocks(split, block_bytes)
        except InputError:
            if self._tables.recognises(split.path):
                return None
            raise
        if is_document(head):
            found = self._recogniser.in_document(split)
            return _Opened(found, (_Block(*block) for block in object_blocks(split)), True)
        seen = self._recogniser.at_a_glance(split, head)
        may_be_table = head.lstrip()[:1] not in (b"", b"{")
        if seen is None and may_be_table and self._tables.recognises(split.path):
            return None
        return _Opened(
            seen or self._recogniser.by_search(split), _in_lines(blocks, not split.start)
        )

    def _chunk(self, path: str, block: _Block, found: Format, tally: Tally) -> Chunk:
        lines = block.lines
        if block.too_long:
            lines = Lines(lines.text, np.array([[0, len(lines.text) - 1, 1]], np.int32), 1)
        rows = np.zeros(1, np.int64) if block.too_long else data_rows(lines)
        scan = merged(lines.text, []) if block.too_long else found.scan(lines, rows)
        self._warn_of_missing_fields(path, found)
        try:
            records, faults = build_records(scan, found.dialect, self.settings.timezone)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if len(scan.rows) < len(rows):
            faults[TOO_LONG if block.too_long else MISFIT] = unmatched(rows, scan)
        faults = {reason: bad for reason, bad in faults.items() if len(bad)}
        skipped = {
            "header" if isinstance(found, W3CFormat) else "comment": len(lines.bounds) - len(rows),
            "blank": lines.total - len(lines.bounds),
        }
        skipped = {reason: count for reason, count in skipped.items() if count}
        rejected = rejected_lines(lines, faults)
        chunk = Chunk(
            records, block.end, lines.total, rejected, skipped, found.name, ending=block.ending
        )
        tally.add(chunk, self._example(lines, faults))
        return chunk

    def _example(self, lines: Lines, faults: dict[str, np.ndarray]) -> Example:
        middle = {reason: lines.raw(rows[len(rows) // 2]) for reason, rows in faults.items()}
        complaint = self._recogniser.complaint
        return lambda reason: (complaint if reason == MISFIT else sample)(middle[reason])

    def _warn_of_missing_fields(self, path: str, found: Format) -> None:
        """Not an error, since the map may be meant for other files of the same folder."""
        for role, name in found.missing.items():
            if (found.name, role) not in self._warned:
                self._warned.add((found.name, role))
                _log.warning(
                    "%s: no field %s in this format (%s); --field %s does not apply to it",
                    path,
                    name,
                    found.name,
                    role,
                )


def _head_and_blocks(split: Split, block_bytes: int) -> tuple[bytes, Iterator[LineBlock]]:
    """The file's first lines and the split's blocks, for which a whole file is opened only once."""
    blocks = blocks_with_returns(split, block_bytes)
    if split.start == 0 and split.stop is None:
        first = list(islice(blocks, 1))
        blocks = chain(iter(first), blocks)
    else:
        first = list(islice(line_blocks(Split(split.path, growing=split.growing), HEAD_BYTES), 1))
    text = first[0].text if first else b""
    return text[: text.find(b"\n", HEAD_BYTES - 1) + 1 or None], blocks


def _in_lines(blocks: Iterator[LineBlock], begins_file: bool) -> Iterator[_Block]:
    # A later split passes over part of a line, so where its first block begins is not known.
    start = 0 if begins_file else None
    for block in blocks:
        is_verbatim = start == block.end - len(block.text) and len(block.text) >= ENDING_BYTES
        ending, start = block.text[-ENDING_BYTES:] if is_verbatim else b"", block.end
        yield _Block(split_lines(block.data), block.end, block.too_long, ending)


def rejected_lines(lines: Lines, faults: dict[str, np.ndarray]) -> pa.Table:
    if not faults:
        return _NONE_REJECTED
    rows = np.concatenate(list(faults.values()))
    order = np.argsort(rows, kind="stable")
    causes = np.repeat(np.arange(len(faults)), [len(part) for part in faults.values()])[order]
    bounds = lines.bounds[rows[order]]
    raw = text_column(lines.text, as_spans(bounds[:, 0], bounds[:, 1]))
    columns = [
        bounds[:, 2],
        pa.array(list(faults)).take(causes),
        raw.dictionary_decode().fill_null("-"),
    ]
    return pa.table(columns, schema=REJECTED)
