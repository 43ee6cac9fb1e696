"""What spooling leaves behind: proof of how far each task has come, and the rejected lines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import pyarrow as pa

from ..algorithms.columns import numbers
from ..algorithms.packing import table_from_bytes
from ..formats.storage import FileInfo, storage_for
from ..results.files import Stored
from ..results.ledger import Intake, Source
from ..results.manifest import Counts, Deliveries, Record, Spool
from ..results.store import Draft


class Reading(NamedTuple):
    """A piece that has been read to its end."""

    intake: Intake
    start: int
    lines: int
    source: Source | None
    whole: bool


class Receipt(Record):
    """Proof that part of a task is spooled, from which an interrupted run goes on."""

    spool: Spool = Spool(blocks=[])
    streams: Sequence[str] = ()
    latest: Sequence[int] = ()
    counts: Counts = Counts()
    rejected: Stored | None = None
    readings: Sequence[Reading] = ()
    deliveries: Deliveries | None = None
    resume: tuple[int, int | None, int] = (0, None, 0)
    """The task's next piece, the offset reached in it, and its lines so far."""
    file: FileInfo | None = None
    refused: bool = False
    """`file` cannot be read, so none of its receipts counts."""


def stored_receipts(draft: Draft, identity: str) -> Iterator[Receipt]:
    for number in count():
        path = f"{draft.root}/{draft.path(f'{number}.receipt', identity)}"
        try:
            yield Receipt.model_validate_json(storage_for(path).read(path))
        except FileNotFoundError:
            return


def lines_before(readings: Iterable[Reading]) -> dict[tuple[str, int], int]:
    """For each piece, by path and start: how many lines of its file come before it."""
    before = {}
    totals: dict[str, int] = {}
    for intake, start, lines, _, _ in sorted(readings, key=lambda reading: reading.start):
        path = intake.file.path
        before[path, start] = totals.get(path, intake.known.lines if intake.known else 0)
        totals[path] = before[path, start] + lines
    return before


def rejected_rows(stored: Stored, before: dict[tuple[str, int], int]) -> pa.Table:
    """Spooled rejects with their line in the whole file, known only once every piece is read."""
    rows = table_from_bytes(stored.read())
    pieces = zip(rows["path"].to_pylist(), rows["start"].to_pylist(), strict=True)
    places = numbers(rows["place"]) + [before[piece] for piece in pieces]
    return rows.drop_columns("place").append_column("place", pa.array(places))
