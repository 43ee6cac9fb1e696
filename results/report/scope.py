"""The streams and the time range that a report covers, and one pass over a table for them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

from ...algorithms.columns import numbers
from ...algorithms.overlap import ahead
from ...formats.avro.records import Records, SomeRows
from ..history import whole_only
from ..manifest import Part
from ..output import Output, in_range

_NEARLY = 0.8


@dataclass(frozen=True)
class Scope:
    output: Output
    streams: list[str]
    since: datetime | None
    until: datetime | None

    @property
    def is_ranged(self) -> bool:
        return bool(self.since or self.until)

    def parts(self, table: str) -> list[Part]:
        """Those that may have rows in the range."""
        return self.output.parts(table, self.since, self.until)

    def read(self, parts: Sequence[Part]) -> Iterator[tuple[str, Records]]:
        """Each stream's rows a batch at a time, whatever their times."""
        for streams in ahead(self._batches(parts if self.streams else ())):
            yield from ((stream, rows) for stream, rows in streams if rows.num_rows)

    def _batches(self, parts: Sequence[Part]) -> Iterator[list[tuple[str, Records]]]:
        for part in parts:
            for rows in self.output.read_part(part):
                yield [(stream, self.output.of_stream(rows, stream)) for stream in self.streams]

    def in_range(self, rows: SomeRows) -> SomeRows:
        return in_range(rows, self.since, self.until)

    def scan(self, parts: Sequence[Part]) -> Iterator[tuple[str, Records]]:
        """`read`, but only the rows in the range."""
        for stream, rows in self.read(parts):
            if (rows := self.in_range(rows)).num_rows:
                yield stream, rows

    def small_table(self, table: str) -> dict[str, pa.Table]:
        """All of each stream's rows."""
        found = {stream: [self.output.schema(table).empty_table()] for stream in self.streams}
        for stream, rows in self.read(self.output.parts(table)):
            found[stream].append(rows.select())
        return {stream: pa.concat_tables(tables) for stream, tables in found.items()}

    def history(self, table: str, most_rows: int | None) -> Iterator[tuple[str, Records]]:
        """A table of reports or snapshots, and then its `current` view if that adds anything.

        Of a table with more than `most_rows`, some files may be passed over.
        """
        stored = dict.fromkeys(self.streams, 0)
        for part in self._worth_reading(table, most_rows, stored):
            for stream, batch in self.scan([part]):
                if (whole := whole_only(batch)).num_rows:
                    stored[stream] = max(stored[stream], int(numbers(whole["position"]).max()))
                    yield stream, whole
        for stream, batch in self.scan(self.parts(f"current_{table}")):
            if batch["position"][0].as_py() > stored[stream]:
                yield stream, batch

    def _worth_reading(
        self, table: str, most_rows: int | None, reached: dict[str, int]
    ) -> Iterator[Part]:
        """`reached` has each stream's last position in the parts that were given so far."""
        parts = sorted(self.parts(table), key=lambda part: (part.commit, part.last or 0))
        rows = sum(part.rows for part in parts)
        if most_rows is None or rows <= most_rows:
            yield from parts
        elif len(self.output.summary["streams"]) == 1:
            count = max(len(parts) * most_rows // rows, 4)
            spaced = np.unique(np.linspace(0, len(parts) - 1, count).round().astype(int))
            yield from (parts[index] for index in spaced)
        else:
            # The last commit holds all of every stream that was too small to be mined before.
            # Streams that are nearly complete without it get their end from the `current` view.
            last = [part for part in parts if part.commit == parts[-1].commit]
            yield from parts[: -len(last)]
            if (
                self.until
                or sum(part.rows for part in last) <= most_rows
                or any(at < _NEARLY * self.output.records(name) for name, at in reached.items())
            ):
                yield from last
