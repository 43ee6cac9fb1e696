"""What the three miners share: the warm-up prefix, time boundaries, saving and loading."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pyarrow as pa

from .columns import TIME, concat, numbers, with_columns
from .errors import NotTrainedError, StateError
from .ordering import in_order
from .packing import pack, unpack
from .settings import MinerSettings, microseconds

S = TypeVar("S", bound=MinerSettings)

Rows = dict[str, pa.Table]
"""Output rows by table name."""

LABELS = "labels"
"""The table of `Rows` that has one row for each record learned."""


def merge_rows(parts: Iterable[Rows]) -> Rows:
    tables = defaultdict(list)
    for part in parts:
        for name, table in part.items():
            if table.num_rows:
                tables[name].append(table)
    return {name: concat(pieces) for name, pieces in tables.items()}


class Miner(ABC, Generic[S]):
    """A model of one ordered stream, whose results never depend on how the stream is batched.

    `update`, `advance` and `finish` are the stream interface, which the Beam transforms drive.
    They return the output rows that have become final.
    """

    kind: ClassVar[str]
    format_version: ClassVar[int] = 1
    settings_type: type[S]
    reports_periodically: ClassVar[bool] = True

    def __init__(self, settings: S | None = None, **options: Any) -> None:
        self.settings: S = self.settings_type.with_options(settings, options)
        self._position = 0
        self._reported_at = 0
        self._time: int | None = None
        self._waiting: list[pa.Table] = []
        self._waiting_count = 0

    @property
    def position(self) -> int:
        """How many records the model has learned."""
        self._catch_up()
        return self._position

    @property
    def waiting(self) -> int:
        """How many records wait for the warm-up prefix to fill."""
        self._catch_up()
        return self._waiting_count

    def update(self, records: pa.Table) -> Rows:
        """Learn the next records, in order.

        A `time` column is optional. Columns that the model does not use come back in the
        `labels` table, beside each record's `position` and labels.
        """
        self._catch_up()
        if not records.num_rows:
            return {}
        if self._position:
            return self._feed(records)
        # A copy, because the caller may reuse the memory of records that have to wait.
        waits = self._waiting_count + records.num_rows < self._prefix_size()
        self._waiting.append(records.take(np.arange(records.num_rows)) if waits else records)
        self._waiting_count += records.num_rows
        return {} if waits else self._release_waiting()

    def updates(self, records: pa.Table) -> Iterator[Rows]:
        """Sort records and learn them, a batch at a time so that no output is large."""
        records, size = in_order(records), self._batch_size()
        for start in range(0, records.num_rows, size):
            yield self.update(records.slice(start, size))

    def advance(self, time: int) -> Rows:
        """Note that no record before `time` (µs) is to come, and report if a boundary passed."""
        self._catch_up()
        due = self.next_boundary()
        return self._report_once() if due is not None and due <= time else {}

    def next_boundary(self) -> int | None:
        """The time (µs) at which `advance` would report, if it would."""
        period = self._period()
        if period is None or self._time is None or self._reported_at == self._position:
            return None
        return (self._time // period + 1) * period

    def finish(self) -> Rows:
        """End the input: learn the records that wait, and give the closing report."""
        self._catch_up()
        released = self._release_waiting()
        return merge_rows([released, self._report_once()])

    def current(self) -> Rows:
        """The report as of the last record learned. The model does not change."""
        return self._stamp(self._report(), None) if self.position else {}

    def describe(self) -> dict[str, Any]:
        """Counters and learned settings, as JSON values."""
        return {"position": self.position, "waiting": self.waiting}

    def to_bytes(self) -> bytes:
        self._catch_up()
        shared = {
            "settings": self.settings.model_dump(mode="json"),
            "position": self._position,
            "reported_at": self._reported_at,
            "time": self._time,
            "waiting": concat(self._waiting) if self._waiting else None,
        }
        own = {f"model.{name}": value for name, value in self._state().items()}
        return pack(self.kind, self.format_version, shared | own)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        values = unpack(cls.kind, cls.format_version, data)
        model = cls(**values["settings"])
        model._position, model._reported_at = values["position"], values["reported_at"]
        model._time = values["time"]
        if values["waiting"] is not None:
            model._waiting, model._waiting_count = [values["waiting"]], values["waiting"].num_rows
        own = {name[6:]: value for name, value in values.items() if name.startswith("model.")}
        model._restore(own)
        return model

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, which is replaced whole or not at all."""
        partial = Path(f"{path}.partial")
        partial.write_bytes(self.to_bytes())
        partial.replace(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except StateError as error:
            raise StateError(f"{path}: {error}") from None

    def copy(self) -> Self:
        return self.from_bytes(self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickling the attributes would part arrays that share their memory."""
        return self.from_bytes, (self.to_bytes(),)

    def _settled(self) -> Self:
        """The model to read results from: this one, or a copy that has learned what waits."""
        if self.waiting:
            settled = self.copy()
            settled._release_waiting()
            return settled
        if not self._position:
            name = type(self).__name__
            raise NotTrainedError(f"{name} has seen no record; call partial_fit or learn_one first")
        return self

    def _period(self) -> int | None:
        every = self.settings.report_every
        return microseconds(every) if every and self.reports_periodically else None

    def _release_waiting(self) -> Rows:
        if not self._waiting:
            return {}
        records = concat(self._waiting)
        self._waiting, self._waiting_count = [], 0
        if self._prefix_size():
            self._calibrate(records.slice(0, self._prefix_size()))
        return self._feed(records)

    def _feed(self, records: pa.Table) -> Rows:
        if "time" not in records.column_names:
            return merge_rows([self._learn_piece(records, None)])
        times, period = numbers(records["time"]), self._period()
        cuts = np.flatnonzero(np.diff(times // period)) + 1 if period else ()
        parts = []
        for start, stop in pairwise([0, *cuts, len(times)]):
            parts.append(self.advance(int(times[start])))
            parts.append(self._learn_piece(records.slice(start, stop - start), times[start:stop]))
        return merge_rows(parts)

    def _learn_piece(self, records: pa.Table, times: np.ndarray | None) -> Rows:
        rows = self._learn(records)
        labels = rows.pop(LABELS, None)
        self._position += records.num_rows
        self._time = None if times is None else int(times[-1])
        rows = self._stamp(rows, times)
        if labels is not None:
            positions = np.arange(self._position - records.num_rows, self._position) + 1
            columns = dict(zip(labels.column_names, labels.columns, strict=True))
            # pandas' notes on the input would misdescribe the columns that labels replace.
            records = records.replace_schema_metadata()
            rows[LABELS] = with_columns(records, **columns | {"position": positions})
        return rows

    def _report_once(self) -> Rows:
        if self._reported_at == self._position:
            return {}
        self._reported_at = self._position
        return self._stamp(self._report(), None)

    def _stamp(self, rows: Rows, times: np.ndarray | None) -> Rows:
        """Give each row the time of the record at its position; `times` end at the last record."""
        if self._time is None:
            return rows
        known = np.array([self._time]) if times is None else times
        return {
            name: table.append_column(
                "time",
                pa.array(known[(numbers(table["position"]) - self._position - 1)], TIME),
            )
            for name, table in rows.items()
        }

    def _catch_up(self) -> None:
        """Learn the records that `learn_one` has buffered, if the model buffers any."""

    def _batch_size(self) -> int:
        return 65_536

    def _prefix_size(self) -> int:
        """How many records `_calibrate` needs; 0 if nothing is learned from a prefix."""
        return 0

    def _calibrate(self, prefix: pa.Table) -> None:
        """Learn settings from the first records, which `_learn` then receives as well."""

    @abstractmethod
    def _learn(self, records: pa.Table) -> Rows:
        """Learn records that follow `_position`, which the caller then advances.

        Every table but `labels` has a `position` column that points into these records. A model
        that gives its full report here sets `_reported_at` to that report's position.
        """

    @abstractmethod
    def _report(self) -> Rows:
        """The full report at `_position`. It changes nothing that is stored."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """What `pack` stores: the model's logical state, without caches."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """The inverse of `_state`."""
