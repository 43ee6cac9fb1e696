"""Hits to sessions: sharded by visitor, made in event-time windows, stitched at the edges."""

import zlib
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.utils.timestamp import Duration, Timestamp
from apache_beam.utils.windowed_value import PaneInfoTiming

from ..algorithms.columns import numbers, with_columns
from ..algorithms.grouping import dense_keys, split_by
from ..algorithms.ordering import joined_in_order
from ..algorithms.sessions.probability import existence_probability
from ..algorithms.sessions.sessionizer import Sessionizer
from ..algorithms.sessions.sessions import Probability, close_inner_sessions
from ..algorithms.sessions.settings import SessionSettings
from ..algorithms.sessions.traits import HITS, Trait
from ..algorithms.settings import microseconds, parse_duration
from ..results.summary import SESSIONS_STEP
from .elements import Composite, ToBatches, required, text
from .feeding import drive_alone
from .ordered import Message, ReleaseInOrder, records_messages
from .parcels import in_pieces, unwrap, wrap

_NEVER_EXPIRES = Duration(seconds=10**12)


class SessionOutputs(NamedTuple):
    sessions: beam.PCollection
    """Tables: stream, visitor, start, end, time (when it closed), hits, pages, page_hits,
    probability, and the counts that the probability is made from."""
    late: beam.PCollection
    """Tables of the hits that came after their time was released. Empty for bounded input."""
    state: beam.PCollection
    """The open sessions, when a tick asks for them."""


class Sessionize(Composite):
    """Groups each visitor's hits into sessions.

    Input: the tables of `ReadHits`, or tables or plain rows with `visitor`, `page` and `time`
    (else the Beam timestamp), and optionally `stream` and `probability`. They may come in any
    order and any windows. Output: `SessionOutputs`, in the global window.

    Bounded input is grouped in fixed windows of length `window`, and the sessions that touch a
    window's edge are stitched. On unbounded input a timer closes sessions each time the watermark
    passes a multiple of `release_every`, so Beam timestamps must be the hits' own times unless
    `ticks` are given.

    Args:
        settings: or keyword options, `gap="30m"` and `max_session="24h"` (None: no cap).
        probability: a function from a table of sessions to their existence probabilities.
        shards: how many parts the visitors are divided into, and so the most workers of use.
        carried: hit tables that stand for the sessions left open by an earlier run.
    """

    def __init__(
        self,
        settings: SessionSettings | None = None,
        *,
        probability: Probability = existence_probability,
        shards: int = 8,
        window: str | timedelta = "7d",
        release_every: str | timedelta = "1m",
        ticks: beam.PCollection | None = None,
        carried: beam.PCollection | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._settings = SessionSettings.with_options(settings, options)
        self._probability, self._shards = probability, shards
        self._window, self._slice = parse_duration(window), parse_duration(release_every)
        self._ticks, self._carried = ticks, carried

    def expand(self, elements: beam.PCollection) -> SessionOutputs:
        hits = elements | "To batches" >> ToBatches(_conform)
        sessions = []
        if hits.is_bounded:
            inner = self._in_windows(hits)
            sessions.append(inner.sessions | "Inner sessions" >> _unwindowed())
            edges = inner.edges | "Edges" >> _unwindowed()
        else:
            # Windows as short as a streaming slice would hold no whole session.
            edges = hits | "Shard" >> beam.FlatMap(_shard_messages, self._shards)
        if self._carried is not None:
            carried = self._carried | "Shard carried" >> beam.FlatMap(_shard_messages, self._shards)
            edges = (edges, carried) | "Add carried" >> beam.Flatten()
        stitched = edges | "Stitch" >> ReleaseInOrder(
            {SESSIONS_STEP: partial(Sessionizer, self._settings, self._probability)},
            drive_alone,
            ["sessions"],
            microseconds(self._slice),
            self._ticks,
        )
        sessions.append(stitched["sessions"] | "Wrap" >> beam.FlatMap(_parcels))
        merged = sessions | "All sessions" >> beam.Flatten() | "Unwrap" >> beam.Map(unwrap)
        return SessionOutputs(merged, stitched["late"], stitched["state"])

    def _in_windows(self, hits: beam.PCollection) -> Any:
        windows = beam.window.FixedWindows(self._window.total_seconds())
        return (
            hits
            | "Shard" >> beam.FlatMap(_shard_by_window, self._shards, microseconds(self._window))
            | "Window" >> beam.WindowInto(windows, allowed_lateness=_NEVER_EXPIRES)
            | "Group" >> beam.GroupByKey().with_input_types(tuple[str, bytes])
            | "Close inner sessions"
            >> beam.ParDo(_CloseInner(self._settings, self._probability)).with_outputs(
                "edges", main="sessions"
            )
        )


def _unwindowed() -> beam.PTransform:
    return beam.WindowInto(beam.window.GlobalWindows())


def _conform(hits: pa.Table) -> pa.Table:
    required(hits, "time")
    required(hits, "visitor")
    hits = with_columns(hits, page=text(required(hits, "page"), ""))
    if "traits" not in hits.column_names:
        traits = np.full(hits.num_rows, Trait.ACCEPTED | Trait.IDENTIFIED, np.uint16)
        hits = hits.append_column("traits", pa.array(traits))
    if "probability" in hits.column_names:
        hits = with_columns(hits, probability=hits["probability"].cast(pa.float64()))
    # Only the readers' `visit` is a hash of the visitor too; a user's field may mean anything.
    is_hashed = hits["visitor"].type == pa.uint64()
    has_visits = is_hashed and pa.field("visit", pa.uint64()) in hits.schema
    names = [*HITS.names, *(["visit"] if has_visits else []), "probability"]
    return hits.select([name for name in names if name in hits.column_names])


def _shards_of(hits: pa.Table, shards: int) -> np.ndarray:
    if hits["visitor"].type == pa.uint64():
        visitors, count = numbers(hits["visitor"]), np.uint64(shards)
        # NumPy divides by a constant several times faster than it takes a remainder.
        return (visitors - visitors // count * count).view(np.int64)
    keys, visitors = dense_keys(hits["visitor"])
    return np.array([zlib.crc32(str(name).encode()) % shards for name in visitors.to_pylist()])[
        keys
    ]


def _shard_messages(hits: pa.Table, shards: int) -> Iterator[Message]:
    for shard, part in split_by(hits, _shards_of(hits, shards)):
        yield from records_messages(str(shard), part)


def _shard_by_window(hits: pa.Table, shards: int, window_micros: int) -> Iterable[Any]:
    cells = numbers(hits["time"]) // window_micros * shards + _shards_of(hits, shards)
    for cell, part in split_by(hits, cells):
        window, shard = divmod(cell, shards)
        element = str(shard), wrap(part)
        yield beam.window.TimestampedValue(element, Timestamp(micros=window * window_micros))


class _CloseInner(beam.DoFn):
    def __init__(self, settings: SessionSettings, probability: Probability) -> None:
        self._settings, self._probability = settings, probability

    def process(
        self, group: tuple[str, Iterable[bytes]], pane: Any = beam.DoFn.PaneInfoParam
    ) -> Iterator[Any]:
        shard, parts = group
        hits = joined_in_order(map(unwrap, parts)).combine_chunks()  # which frees the parts
        # A late pane is only part of its window, so all of it is left to the stitching.
        if pane.timing != PaneInfoTiming.LATE:
            sessions, hits, _ = close_inner_sessions(hits, self._settings, self._probability)
            if sessions.num_rows:
                yield from _parcels(sessions)
        for message in records_messages(shard, hits):
            yield beam.pvalue.TaggedOutput("edges", message)


def _parcels(sessions: pa.Table) -> Iterator[bytes]:
    return map(wrap, in_pieces(sessions))
