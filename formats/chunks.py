"""The contract between the readers and the jobs that drive them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

ENDING_BYTES = 1 << 16
REJECTED = pa.schema([("line", pa.int64()), ("reason", pa.string()), ("record", pa.string())])


@dataclass(frozen=True)
class Split:
    """The records of one file that begin in [start, stop).

    Offsets count uncompressed bytes in a text file, and rows in a Parquet or Avro file. Reading
    a file in any splits gives the records that reading it whole gives.
    """

    path: str
    start: int = 0
    stop: int | None = None
    growing: bool = False
    """The file may still be written to, so a last line with no line end is left unread."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive lines (or rows) of a split: each is a record, rejected, or skipped."""

    records: pa.Table
    end: int
    """The offset after the last line. A split that starts there continues the file."""
    lines: int
    rejected: pa.Table = field(default_factory=REJECTED.empty_table)
    """`line` counts from 1 at the chunk's first line; `reason` is one of a few fixed phrases."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Lines that hold no record, by reason: `header`, `blank`, `comment`."""
    format: str = ""
    """The name of the format that the file was read as."""
    reaches_ahead: bool = False
    """Its records may hold later lines, so reading cannot stop here and go on afresh."""
    ending: bytes = b""
    """The `ENDING_BYTES` before `end` as the file has them, if the reader has them at hand."""


class Reader(Protocol):
    """Reads one kind of record from any file that holds it. Readers can be pickled."""

    def splits(self, path: str, start: int = 0, growing: bool = False) -> list[Split]:
        """The file from `start` on, in as many parts as workers can usefully read apart."""

    def read(self, split: Split) -> Iterator[Chunk]:
        """The split in chunks of bounded size, which are the same on every reading."""
