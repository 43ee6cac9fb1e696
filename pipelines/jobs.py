"""What differs between the three jobs: their reader, their records and their miners."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any, ClassVar, NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from ..algorithms.columns import repeated
from ..algorithms.hits.select import select_hits
from ..algorithms.hits.settings import HitSettings
from ..algorithms.hits.streams import ONLY_STREAM, input_name
from ..algorithms.pstream.settings import ClusterSettings
from ..algorithms.sessions.settings import SessionSettings
from ..algorithms.sessions.traits import Trait
from ..algorithms.tdmcs.settings import PatternSettings
from ..formats.brokers.kafka import Kafka
from ..formats.brokers.messages import joined, read_as_json_lines
from ..formats.brokers.settings import is_broker
from ..formats.chunks import Chunk, Reader, Split
from ..results.manifest import Counts
from ..results.summary import SESSIONS_STEP
from ..transforms.clickstream import STEPS, MineSessions, MiningSettings
from ..transforms.miners import (
    ClusterOutputs,
    Collections,
    FindClusters,
    FindPatterns,
    PatternOutputs,
)
from ..transforms.sessions import Sessionize
from ..transforms.visitor_key import read_key


class Mined(NamedTuple):
    tables: Collections
    states: list[beam.PCollection]


@dataclass
class Job:
    options: Any
    reader: Reader
    shards: int
    stages: ClassVar[Mapping[str, Sequence[str]]]
    """Each stateful transform's name, with the steps whose models it holds."""

    @property
    def timed(self) -> bool:
        return self.options.time is not None

    def scope(self, path: str) -> str:
        return ""

    def read(self, split: Split) -> Iterator[Chunk]:
        if not is_broker(split.path):
            return self.reader.read(split)
        return starmap(self.parse_messages, Kafka(self.options).read(split))

    def parse_messages(self, messages: Sequence[bytes], end: int) -> Chunk:
        return joined(read_as_json_lines(self.reader, messages), end)

    def prepare(self, records: pa.Table, source: str) -> tuple[pa.Table, Counts]:
        """The records as they are stored and mined, each with its stream."""
        if "stream" not in records.column_names:
            stream = repeated(ONLY_STREAM, records.num_rows)
            records = records.append_column("stream", stream)
        if self.timed:
            records = records.drop_columns("order")
        return records, Counts(records=records.num_rows)

    def accepted(self, records: pa.Table) -> pa.Table:
        return records

    def keys(self, stage: str, streams: Sequence[str]) -> Sequence[str]:
        return streams

    def mine(
        self, records: beam.PCollection, ticks: Collections, carried: beam.PCollection
    ) -> Mined:
        raise NotImplementedError


class PatternsJob(Job):
    stages: ClassVar = {"patterns": ["patterns"]}

    def mine(
        self, records: beam.PCollection, ticks: Collections, carried: beam.PCollection
    ) -> Mined:
        found = records | FindPatterns(
            PatternSettings.part_of(self.options), ticks=ticks["patterns"]
        )
        return Mined(_pattern_tables(found), [found.state])


class ClustersJob(Job):
    stages: ClassVar = {"clusters": ["clusters"]}

    def mine(
        self, records: beam.PCollection, ticks: Collections, carried: beam.PCollection
    ) -> Mined:
        found = records | FindClusters(
            ClusterSettings.part_of(self.options), ticks=ticks["clusters"]
        )
        return Mined(_cluster_tables(found), [found.state])


@dataclass
class ClickstreamJob(Job):
    key_path: str
    stages: ClassVar = {SESSIONS_STEP: [SESSIONS_STEP], "miners": STEPS}

    def __getstate__(self) -> dict[str, Any]:
        """The key must never enter a job graph."""
        return {name: value for name, value in vars(self).items() if name != "_key"}

    @cached_property
    def _key(self) -> bytes:
        return read_key(self.key_path)

    @cached_property
    def _hit_settings(self) -> HitSettings:
        return HitSettings.part_of(self.options)

    @property
    def timed(self) -> bool:
        return True

    def scope(self, path: str) -> str:
        return input_name(path) if self.options.stream_by == "input" else ""

    def parse_messages(self, messages: Sequence[bytes], end: int) -> Chunk:
        from ..formats.logs.messages import MessageParser

        return joined(MessageParser(self.options).parse(messages), end)

    def prepare(self, records: pa.Table, source: str) -> tuple[pa.Table, Counts]:
        chosen = select_hits(records, self._hit_settings, self._key, source)
        return chosen.hits, Counts(
            records=chosen.accepted, filtered=chosen.filtered, clients=chosen.busiest_clients
        )

    def accepted(self, records: pa.Table) -> pa.Table:
        return records.filter(pc.bit_wise_and(records["traits"], int(Trait.ACCEPTED)).cast("bool"))

    def keys(self, stage: str, streams: Sequence[str]) -> Sequence[str]:
        return [str(shard) for shard in range(self.shards)] if stage == SESSIONS_STEP else streams

    def mine(
        self, records: beam.PCollection, ticks: Collections, carried: beam.PCollection
    ) -> Mined:
        made = records | Sessionize(
            SessionSettings.part_of(self.options),
            shards=self.shards,
            ticks=ticks[SESSIONS_STEP],
            carried=carried,
        )
        settings = MiningSettings.part_of(self.options)
        found = made.sessions | MineSessions(settings, ticks=ticks["miners"])
        tables = {
            "sessions": found.sessions,
            "categories": found.vectors.categories,
            "segments": found.segments.segments,
            **_pattern_tables(found.patterns),
            **_cluster_tables(found.clusters),
        }
        return Mined(tables, [made.state, found.vectors.state])


def _pattern_tables(found: PatternOutputs) -> Collections:
    return {"patterns": found.patterns, "current_patterns": found.current}


def _cluster_tables(found: ClusterOutputs) -> Collections:
    return {
        "assignments": found.labels,
        "models": found.models,
        "snapshots": found.snapshots,
        "current_snapshots": found.current,
    }
