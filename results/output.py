"""Reads the last commit of an output."""

import difflib
import io
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from .. import algorithms
from ..algorithms.columns import numbers
from ..algorithms.errors import InputError, StateError
from ..algorithms.settings import as_micros, with_zone
from ..formats.avro.reading import read_records
from ..formats.avro.records import Records, SomeRows
from ..formats.schemas import TABLES, TABLES_OF
from .manifest import Part
from .store import Head, root_of, saved_models

if TYPE_CHECKING:
    import pandas


def open_output(folder: str | os.PathLike[str]) -> "Output":
    """The results in a folder or under a `gs://` prefix, as of their last commit."""
    return Output(Head.require(root_of(folder)))


class Output:
    """One commit's tables and models. A job may go on writing meanwhile."""

    def __init__(self, head: Head) -> None:
        self._head = head
        # Read at once, because the next commit removes the list.
        self._parts = head.parts

    @property
    def root(self) -> str:
        return self._head.root

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return self._head.summary

    @property
    def tables(self) -> tuple[str, ...]:
        return TABLES_OF[self.summary["command"]]

    @property
    def streams(self) -> list[str]:
        """Those with the most records first."""
        return sorted(self.summary["streams"], key=lambda stream: (-self.records(stream), stream))

    def records(self, stream: str) -> int:
        """How many of a stream's sessions, baskets or tuples have been mined."""
        steps = self.summary["streams"][stream].values()
        return min((step["position"] for step in steps), default=0)

    def one_stream(self, stream: str | None) -> str:
        """The stream of this name, or the only one."""
        streams = self.streams
        if stream in streams or (stream is None and len(streams) == 1):
            return stream or streams[0]
        if not streams:
            raise InputError(f"{self.root} has no records yet")
        fault = f"has {len(streams):,} streams" if stream is None else f"has no stream {stream!r}"
        more = ", ..." if len(streams) > 10 else ""
        raise InputError(
            f"{self.root} {fault}; choose with --stream: {', '.join(streams[:10])}{more}"
        )

    def schema(self, table: str) -> pa.Schema:
        if table not in self.tables:
            near = difflib.get_close_matches(table, self.tables, n=1)
            hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(self.tables)}"
            raise InputError(f"{self.root} has no table {table!r}; {hint}")
        return TABLES[table]

    def parts(
        self, table: str, since: datetime | None = None, until: datetime | None = None
    ) -> list[Part]:
        """Those that may have rows with `since` <= `time` < `until`."""
        self.schema(table)
        return [
            part
            for part in self._parts
            if part.table == table
            and not (since and part.last is not None and part.last < as_micros(since))
            and not (until and part.first is not None and part.first >= as_micros(until))
        ]

    def files(self, table: str) -> list[str]:
        """The table's Avro files, for loading elsewhere."""
        return [part.file.under(self.root).path for part in self.parts(table)]

    def table(
        self,
        table: str,
        stream: str | None = None,
        columns: Sequence[str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> pa.Table:
        """A table, or only one stream's rows, or those with `since` <= `time` < `until`."""
        batches = list(self.batches(table, stream, columns, since, until))
        empty = self.schema(table).empty_table()
        return pa.concat_tables(batches) if batches else empty.select(columns or empty.column_names)

    def pandas(self, table: str, stream: str | None = None, **choices: Any) -> "pandas.DataFrame":
        return self.table(table, stream, **choices).to_pandas()

    def batches(
        self,
        table: str,
        stream: str | None = None,
        columns: Sequence[str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[pa.Table]:
        """`table` a piece at a time, in bounded memory."""
        if stream is not None:
            self.one_stream(stream)
        names = self.schema(table).names
        if unknown := [name for name in columns or () if name not in names]:
            raise InputError(f"{table} has no column {unknown[0]!r}; it has {', '.join(names)}")
        since, until = _aware(since), _aware(until)
        wanted = pa.schema([TABLES[table].field(name) for name in columns or names])
        for part in self.parts(table, since, until):
            if part.first is None and (since or until):
                raise InputError(f"the rows of {table} have no time to choose them by")
            for rows in self.read_part(part, stream):
                if (rows := in_range(rows, since, until)).num_rows:
                    yield rows.select(wanted.names).cast(wanted)

    def read_part(self, part: Part, stream: str | None = None) -> Iterator[Records]:
        """Its rows or one stream's, in batches that are decoded as far as they are looked at."""
        for rows in read_records(io.BytesIO(self._read(part))):
            if (rows := rows if stream is None else self.of_stream(rows, stream)).num_rows:
                yield rows

    def of_stream(self, rows: Records, stream: str) -> Records:
        if len(self.summary["streams"]) == 1:
            return rows
        return rows.filter(numbers(pc.equal(rows["stream"], stream)))

    def model(self, step: str, stream: str | None = None) -> Any:
        """A stream's `vectors`, `segments`, `patterns` or `clusters` model, as a library object."""
        kinds = {"vectors": "ClickVectorizer", "segments": "CosineSegments"}
        kinds |= {"patterns": "TDMCS", "clusters": "PStream"}
        stream = self.one_stream(stream)
        saved = saved_models(self.root, self._head.manifest.checkpoint)
        if step not in kinds or step not in saved or stream not in saved[step].stored:
            found = ", ".join(name for name in kinds if name in saved) or "none yet"
            raise InputError(f"{self.root} has no {step!r} model; it has {found}")
        stored = saved[step].stored[stream].under(self.root)
        return getattr(algorithms, kinds[step]).from_bytes(stored.read())

    def label(self, sessions: Any, stream: str | None = None) -> pa.Table:
        """Label new sessions by a stream's stored models, which learn nothing from them.

        `sessions` is lists of URLs or paths, one for each hit. Or it is an Arrow or pandas table
        with such lists in `pages`, or with a row for each hit in `session` and `page`. Pages are
        normalised and filtered as in the run. A `vector` column, as in the `sessions` table, is
        taken as it is.

        Gives a row for each session: its `session` if it had one, `vector`, best `segment`, that
        segment's `name`, all matching `segments`, and `cluster`. What matches nothing is null.
        """
        from .labelling import label

        return label(self, sessions, stream)

    def _read(self, part: Part) -> bytes:
        try:
            return part.file.under(self.root).read()
        except StateError:
            latest = Head.read(self.root)
            if latest is None or latest.version == self._head.version or part in latest.parts:
                raise
            raise OutdatedError(
                f"a newer commit replaced {part.table} in {self.root}; open the output again"
            ) from None


def in_range(rows: SomeRows, since: datetime | None, until: datetime | None) -> SomeRows:
    """The rows with `since` <= `time` < `until`."""
    for compare, bound in ((pc.greater_equal, since), (pc.less, until)):
        if bound:
            rows = rows.filter(numbers(compare(rows["time"], bound).fill_null(False)))
    return rows


def _aware(time: datetime | str | None) -> datetime | None:
    """A time without a zone is UTC."""
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    return with_zone(time) if time else None


class OutdatedError(StateError):
    """A table was replaced after the output was opened."""
