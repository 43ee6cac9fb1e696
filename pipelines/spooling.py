"""The first phase of a run: read the input, and keep its records in storage, indexed by time."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..algorithms.columns import concat, numbers, repeated, with_columns
from ..algorithms.errors import InputError, LimitError
from ..algorithms.grouping import dense_keys
from ..algorithms.overlap import ahead
from ..algorithms.packing import table_to_bytes
from ..formats.brokers.settings import is_broker
from ..formats.chunks import Chunk
from ..results.files import store
from ..results.ledger import source_of
from ..results.manifest import Counts, Deliveries, Spool
from ..results.spools import write_spool
from ..results.store import Draft
from ..transforms import metrics
from . import progress
from .frontier import latest_times
from .jobs import Job
from .receipts import Reading, Receipt, stored_receipts
from .tasks import Piece, Task

_SPOOL_BYTES = 8 << 20
_GATHERED_BYTES = 2 << 20
_ORDER_BITS = 40


def spool_task(task: Task, job: Job, draft: Draft) -> Iterator[Receipt]:
    """A streaming job goes on without a file that it cannot read, and tries again if it changes."""
    file = task.pieces[0].intake.file
    try:
        yield from (receipt.but(file=file) for receipt in _spool(task, job, draft))
    except (InputError, LimitError) as error:
        if not job.options.streaming or is_broker(file.path):
            raise
        logging.getLogger(__name__).error("%s", error)
        yield Receipt(file=file, refused=True)


def _spool(task: Task, job: Job, draft: Draft) -> Iterator[Receipt]:
    earlier = list(stored_receipts(draft, task.identity))
    first, offset, lines = earlier[-1].resume if earlier else (0, None, 0)
    progress.note_read(task.pieces[:first], sum(receipt.counts.lines for receipt in earlier))
    yield from earlier
    batch = Batch(job, draft, task.identity, len(earlier))
    for index, piece in enumerate(task.pieces[first:], first):
        split = piece.split if offset is None else replace(piece.split, start=offset)
        chunks = job.read(split)
        # An archive cannot be split, so it is unpacked and parsed beside the other work.
        for chunk in ahead(chunks) if split.stop is None and len(task.pieces) == 1 else chunks:
            batch.add(piece, chunk, lines)
            offset, lines = chunk.end, lines + chunk.lines
            progress.note_read([piece], chunk.lines, offset)
            if batch.size >= _SPOOL_BYTES and not chunk.reaches_ahead:
                yield batch.flush((index, offset, lines))
        source, whole = source_of(piece.intake, offset) if offset is not None else (None, False)
        batch.readings.append(Reading(piece.intake, piece.split.start, lines, source, whole))
        progress.note_read([piece], 0)
        offset, lines = None, 0
    if first < len(task.pieces):
        yield batch.flush((len(task.pieces), None, 0))


def check_streams(streams: Sequence[str] | set[str], limit: int) -> None:
    if len(streams) > limit:
        some = ", ".join(map(repr, sorted(streams)[:3]))
        raise LimitError(
            f"the input has more than {limit:,} streams ({some}, ...), and each gets models of its "
            "own; check what divides it into streams, or raise --max-streams"
        )


class Batch:
    """What has been read since the last receipt."""

    def __init__(self, job: Job, draft: Draft, identity: str, number: int) -> None:
        self._job, self._draft, self._identity, self.number = job, draft, identity, number
        self._streams: set[str] = set()
        self._gathered: list[pa.Table] = []
        self._gathered_size, self._source = 0, ""
        self._kind: tuple[str, pa.Schema] | None = None
        self._clear()

    def _clear(self) -> None:
        self._records: list[pa.Table] = []
        self._rejected: list[pa.Table] = []
        self._counts = Counts()
        self.readings: list[Reading] = []
        self._size = 0

    @property
    def size(self) -> int:
        return self._size + self._gathered_size

    def add(self, piece: Piece, chunk: Chunk, lines_before: int) -> None:
        metrics.count_lines(chunk)
        self._counts += Counts(
            lines=chunk.lines,
            rejected=Counter(chunk.rejected["reason"].to_pylist()),
            skipped=chunk.skipped,
            formats={chunk.format: chunk.lines},
        )
        if chunk.records.num_rows:
            self._gather(piece, chunk.records)
        if rows := chunk.rejected.num_rows:
            rejected = {
                "path": repeated(piece.split.path, rows),
                "source": repeated(piece.name, rows),
                "start": np.full(rows, piece.split.start),
                "place": pc.add(chunk.rejected["line"], lines_before),
                "reason": chunk.rejected["reason"],
                "record": chunk.rejected["record"],
            }
            self._rejected.append(pa.table(rejected))
            self._size += chunk.rejected.nbytes

    def _gather(self, piece: Piece, records: pa.Table) -> None:
        """Records of small files are prepared together, since each call has a fixed cost."""
        if not self._job.timed:
            order = numbers(records["order"]) + (piece.sequence << _ORDER_BITS)
            records = with_columns(records, order=order)
        kind = self._job.scope(piece.name), records.schema
        if kind != self._kind:
            self._prepare()
        self._kind, self._source = kind, piece.name
        self._gathered.append(records)
        self._gathered_size += records.get_total_buffer_size()
        if self._gathered_size >= _GATHERED_BYTES:
            self._prepare()

    def _prepare(self) -> None:
        if not self._gathered:
            return
        gathered, self._gathered, self._gathered_size = self._gathered, [], 0
        records = gathered[0] if len(gathered) == 1 else concat(gathered).combine_chunks()
        records, counts = self._job.prepare(records, self._source)
        metrics.count("filtered", sum(counts.filtered.values()))
        self._counts += counts
        if records.num_rows:
            self._records.append(records)
            self._streams.update(dense_keys(records["stream"])[1].to_pylist())
            check_streams(self._streams, self._job.options.max_streams)
            self._size += records.nbytes

    def flush(
        self, resume: tuple[int, int | None, int], deliveries: Deliveries | None = None
    ) -> Receipt:
        self._prepare()
        root, spool, latest, rejected = self._draft.root, Spool(blocks=[]), [], None
        if self._records:
            records = concat(self._records)
            path = self._draft.new_path("spool")
            spool = write_spool(root, path, records, self._job.options.batch_rows)
            latest = latest_times(numbers(records["time"])) if self._job.timed else []
        if self._rejected:
            data = table_to_bytes(concat(self._rejected), "lz4")
            rejected = store(root, self._draft.new_path("rejected"), data)
        receipt = Receipt(
            spool=spool,
            streams=sorted(self._streams),
            latest=latest,
            counts=self._counts,
            rejected=rejected,
            readings=self.readings,
            deliveries=deliveries,
            resume=resume,
        )
        path = self._draft.path(f"{self.number}.receipt", self._identity)
        store(root, path, receipt.model_dump_json().encode())
        self.number += 1
        self._clear()
        return receipt
