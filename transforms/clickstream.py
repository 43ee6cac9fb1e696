"""Sessions to segments, patterns and clusters: the three miners side by side."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa

from ..algorithms.columns import concat, with_columns
from ..algorithms.miner import LABELS, Rows
from ..algorithms.pstream.settings import ClusterSettings
from ..algorithms.segments.settings import SegmentSettings
from ..algorithms.sessions.settings import VectorSettings
from ..algorithms.sessions.vectors import unit_length
from ..algorithms.settings import microseconds, parse_duration
from ..algorithms.tdmcs.settings import PatternSettings
from .elements import Composite
from .feeding import Ending, Models, drive, together
from .miners import (
    ClickVectors,
    ClusterOutputs,
    FindClusters,
    FindPatterns,
    FindSegments,
    Mine,
    PatternOutputs,
    SegmentOutputs,
    VectorOutputs,
    by_stream,
)
from .ordered import ReleaseInOrder

_CARRIED = ["stream", "position", "time", "visitor", "start", "end", "hits", "pages"]
_KINDS: tuple[type[Mine[Any]], ...] = (ClickVectors, FindSegments, FindPatterns, FindClusters)
STEPS = tuple(kind.step for kind in _KINDS)


class MiningSettings(VectorSettings, SegmentSettings, PatternSettings, ClusterSettings):
    """All that `MineSessions` takes."""


class MiningOutputs(NamedTuple):
    sessions: beam.PCollection
    """Each session with its position, vector, probability, segments, model, tier and cluster."""
    vectors: VectorOutputs
    segments: SegmentOutputs
    patterns: PatternOutputs
    clusters: ClusterOutputs


class MineSessions(Composite):
    """Runs `ClickVectors` and all three miners on the sessions of `Sessionize`.

    Options: those of the four transforms.
    """

    def __init__(
        self,
        settings: MiningSettings | None = None,
        *,
        release_every: str | timedelta = "1m",
        ticks: beam.PCollection | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._settings = MiningSettings.with_options(settings, options)
        self._slice, self._ticks = parse_duration(release_every), ticks

    def expand(self, sessions: beam.PCollection) -> MiningOutputs:
        # Models that last only in the runner's state stay in the steps that its savepoints name.
        is_lasting = self._ticks is None and not sessions.is_bounded
        outputs = self._in_four_steps(sessions) if is_lasting else self._in_one_step(sessions)
        labelled = outputs[-1].labels | "Restore counts" >> beam.Map(_as_sessions)
        return MiningOutputs(labelled, *outputs)

    def _in_one_step(self, sessions: beam.PCollection) -> list[Any]:
        """This spares three shuffles, and lets the miners of a stream work at the same time."""
        out = by_stream(sessions, ClickVectors.conform) | "Mine" >> ReleaseInOrder(
            {
                kind.step: partial(kind.miner_for(self._ticks), self._section(kind))
                for kind in _KINDS
            },
            _drive_all,
            [f"{kind.step}_{name}" for kind in _KINDS for name in kind.outputs],
            microseconds(self._slice),
            self._ticks,
        )
        return [
            kind.named(
                {name: out[f"{kind.step}_{name}"] for name in kind.outputs}
                | {"late": out["late"], "state": out["state"]}
            )
            for kind in _KINDS
        ]

    def _in_four_steps(self, sessions: beam.PCollection) -> list[Any]:
        def step(kind: type[Mine[Any]]) -> beam.PTransform:
            return kind.step.title() >> kind(self._section(kind), release_every=self._slice)

        vectors = sessions | step(ClickVectors)
        patterns = vectors.vectors | step(FindPatterns)
        segments = vectors.vectors | "Drop evidence" >> beam.Map(_as_counts) | step(FindSegments)
        clusters = segments.labels | "Unit length" >> beam.Map(_as_tuples) | step(FindClusters)
        return [vectors, segments, patterns, clusters]

    def _section(self, kind: type[Mine[Any]]) -> Any:
        return kind.miner.settings_type.part_of(self._settings)


def _drive_all(models: Models, sessions: pa.Table | None, ending: Ending) -> Iterator[Rows]:
    def driven(kind: type[Mine[Any]], batches: Any) -> Iterator[Rows]:
        for rows in drive(models[kind.step], batches, ending, kind.shows_current):
            yield {f"{kind.step}_{name}": table for name, table in rows.items()}

    def labels(kind: type[Mine[Any]], made: list[Rows]) -> list[pa.Table]:
        name = f"{kind.step}_{LABELS}"
        tables = [rows[name] for rows in made if name in rows]
        return [concat(tables)] if tables else []

    def segments_and_clusters() -> Iterator[Rows]:
        segmented = list(driven(FindSegments, map(_as_counts, vectors)))
        yield from segmented
        tuples = map(_as_tuples, labels(FindSegments, segmented))
        yield from driven(FindClusters, map(FindClusters.conform, tuples))

    counted = list(driven(ClickVectors, [sessions]))
    yield from counted
    vectors = labels(ClickVectors, counted)
    patterns = driven(FindPatterns, map(FindPatterns.conform, vectors))
    yield from together(sessions, patterns, segments_and_clusters())


def _as_counts(sessions: pa.Table) -> pa.Table:
    return sessions.select([*_CARRIED, "vector", "probability"])


def _as_tuples(sessions: pa.Table) -> pa.Table:
    tuples = sessions.append_column("clicks", sessions["vector"])
    return with_columns(tuples, vector=unit_length(sessions["vector"]))


def _as_sessions(tuples: pa.Table) -> pa.Table:
    return with_columns(tuples, vector=tuples["clicks"]).drop_columns("clicks")
