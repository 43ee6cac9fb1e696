"""The three miners and the click vectors, each as a stateful step keyed by stream.

All take `pyarrow.Table`s or plain rows, in any order and any windows, and give tables in the
global window. Records are learned in the order of `position` if they have one, else of `time`
(equal times in the order of their content), else of `order`. A record with none of these takes its
Beam timestamp as `time`. An optional `stream` field keeps models apart.

Bounded input is released when it ends. Unbounded input is released each time the watermark passes
a multiple of `release_every`, so Beam timestamps must be the records' own times unless `ticks` are
given. A record that comes after its time was released goes to the `late` output.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from ..algorithms.columns import TEXT, whole, with_columns
from ..algorithms.errors import InputError
from ..algorithms.grouping import split_by
from ..algorithms.miner import LABELS, Miner
from ..algorithms.pstream.model import PStream
from ..algorithms.pstream.settings import ClusterSettings
from ..algorithms.segments.model import CosineSegments
from ..algorithms.segments.settings import SegmentSettings
from ..algorithms.sessions.settings import VectorSettings
from ..algorithms.sessions.vectors import ClickVectorizer
from ..algorithms.settings import MinerSettings, microseconds, parse_duration
from ..algorithms.tdmcs.model import TDMCS, CodedTDMCS
from ..algorithms.tdmcs.settings import PatternSettings
from . import metrics
from .elements import Composite, ToBatches, required
from .feeding import drive_alone
from .ordered import Message, ReleaseInOrder, records_messages

S = TypeVar("S", bound=MinerSettings)

Collections = dict[str, beam.PCollection]


class Mine(Composite, Generic[S]):
    """A stateful step with one miner."""

    step: ClassVar[str]
    outputs: ClassVar[tuple[str, ...]]
    shows_current: ClassVar[bool] = False
    miner: ClassVar[type[Miner[Any]]]
    _bare: ClassVar[str | None] = None

    def __init__(
        self,
        settings: S | None = None,
        *,
        release_every: str | timedelta = "1m",
        ticks: beam.PCollection | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._settings = self.miner.settings_type.with_options(settings, options)
        self._slice, self._ticks = parse_duration(release_every), ticks

    @classmethod
    def miner_for(cls, ticks: beam.PCollection | None) -> type[Miner[Any]]:
        return cls.miner

    @staticmethod
    def conform(records: pa.Table) -> pa.Table:
        raise NotImplementedError

    @staticmethod
    def named(out: Collections) -> Any:
        """The step's outputs, with `late` and `state`, as the tuple that users get."""
        raise NotImplementedError

    def expand(self, elements: beam.PCollection) -> Any:
        release = ReleaseInOrder(
            {self.step: partial(self.miner_for(self._ticks), self._settings)},
            partial(drive_alone, shows_current=self.shows_current),
            self.outputs,
            microseconds(self._slice),
            self._ticks,
        )
        return self.named(by_stream(elements, self.conform, self._bare) | "Mine" >> release)


def by_stream(
    elements: beam.PCollection, conform: Callable[[pa.Table], pa.Table], bare: str | None = None
) -> beam.PCollection:
    """Tables or rows as the messages of a stateful step that is keyed by stream."""
    return (
        elements
        | "To batches" >> ToBatches(conform, bare)
        | "Key by stream" >> beam.FlatMap(_stream_messages)
    )


def _stream_messages(records: pa.Table) -> Iterator[Message]:
    for stream, part in split_by(records, records["stream"]):
        yield from records_messages(stream, part)


def _with_vectors(records: pa.Table) -> pa.Table:
    column = required(records, "vector")
    if not pa.types.is_fixed_size_list(column.type):
        try:
            width = pc.max(pc.list_value_length(column)).as_py()
            column = whole(column).cast(pa.list_(pa.float64(), width))
        except pa.ArrowException:
            raise InputError("every `vector` must be a list of numbers of one length") from None
    return with_columns(records, vector=column)


class VectorOutputs(NamedTuple):
    vectors: beam.PCollection
    """The sessions, with `position` and `vector`."""
    categories: beam.PCollection
    """stream, category (its place in the vector), name, globs; repeated as the stream goes on."""
    late: beam.PCollection
    state: beam.PCollection


class ClickVectors(Mine[VectorSettings]):
    """Numbers each stream's sessions in closing order, and counts their hits by page category.

    Input: the sessions of `Sessionize`. Options: `category=["NAME=GLOB", ...]`, or
    `max_categories` to learn from the first 2,000 sessions, which wait until then.
    """

    step, miner = "vectors", ClickVectorizer
    outputs = (LABELS, "categories", "current_categories")
    shows_current = True

    @staticmethod
    def conform(records: pa.Table) -> pa.Table:
        for name in ("pages", "page_hits", "hits"):
            required(records, name)
        return records

    @staticmethod
    def named(out: Collections) -> VectorOutputs:
        return VectorOutputs(out[LABELS], out["current_categories"], out["late"], out["state"])


class SegmentOutputs(NamedTuple):
    labels: beam.PCollection
    """The input records, with `position`, `segment` and `segments`."""
    segments: beam.PCollection
    """stream, position, segment, size, members, vector; the greatest position is the latest."""
    late: beam.PCollection
    state: beam.PCollection


class FindSegments(Mine[SegmentSettings]):
    """Groups count vectors by cosine similarity.

    Input: records with a `vector`, or bare lists of numbers. Options: those of `CosineSegments`.
    """

    step, miner = "segments", CosineSegments
    outputs = (LABELS, "segments", "current_segments")
    _bare = "vector"
    shows_current = True
    conform = staticmethod(_with_vectors)

    @staticmethod
    def named(out: Collections) -> SegmentOutputs:
        return SegmentOutputs(out[LABELS], out["current_segments"], out["late"], out["state"])


class PatternOutputs(NamedTuple):
    patterns: beam.PCollection
    """stream, position, items, count, decayed, support, lift, status: a report at each step, at
    each `report_every` boundary and at the end of the input."""
    current: beam.PCollection
    """The same as of the last record, when a tick asks for it."""
    late: beam.PCollection
    state: beam.PCollection


class FindPatterns(Mine[PatternSettings]):
    """Reports the closed frequent itemsets of a decaying sliding window (TDMCS).

    Input: records with `items`, or sessions with `pages`, or bare lists of items.
    Options: those of `TDMCS`.
    """

    step, miner = "patterns", TDMCS
    outputs = ("patterns", "current_patterns")
    _bare = "items"

    @classmethod
    def miner_for(cls, ticks: beam.PCollection | None) -> type[Miner[Any]]:
        """Only the jobs give ticks, and their files take dictionaries as they take text."""
        return TDMCS if ticks is None else CodedTDMCS

    @staticmethod
    def conform(records: pa.Table) -> pa.Table:
        is_session = "pages" in records.column_names and "items" not in records.column_names
        name = "pages" if is_session else "items"
        items = required(records, name)
        if items.type != pa.list_(TEXT):
            try:
                items = items.cast(pa.list_(pa.string())).cast(pa.list_(TEXT))
            except pa.ArrowException:
                raise InputError(f"every record's `{name}` must be a list of items") from None
        # A session that is not numbered yet needs the rest of its content to settle its order.
        kept = ["stream", "position", "time", "order"]
        if is_session and "position" not in records.column_names:
            kept += ["start", "hits"]
        return records.select([n for n in kept if n in records.column_names]).append_column(
            "items", items
        )

    @staticmethod
    def named(out: Collections) -> PatternOutputs:
        return PatternOutputs(out["patterns"], out["current_patterns"], out["late"], out["state"])


class ClusterOutputs(NamedTuple):
    labels: beam.PCollection
    """The input records, with `position`, `model`, `tier` and `cluster`."""
    models: beam.PCollection
    """stream, model, position: a row each time a model takes over."""
    snapshots: beam.PCollection
    """The micro-clusters at checkpoints, at `report_every` boundaries and at the end."""
    current: beam.PCollection
    """A full snapshot as of the last record, when a tick asks for it."""
    late: beam.PCollection
    state: beam.PCollection


class FindClusters(Mine[ClusterSettings]):
    """Clusters uncertain tuples and notices when they shift (P-Stream).

    Input: records with a `vector` and optionally a `probability`, or bare lists of numbers.
    Options: those of `PStream`.
    """

    step, miner = "clusters", PStream
    outputs = (LABELS, "models", "snapshots", "current_snapshots")
    _bare = "vector"

    @staticmethod
    def conform(records: pa.Table) -> pa.Table:
        if "probability" in records.column_names:
            probability = records["probability"].cast(pa.float64()).fill_null(1.0)
            records = with_columns(records, probability=probability)
        return _with_vectors(records)

    @staticmethod
    def named(out: Collections) -> ClusterOutputs:
        _ = out["models"] | "Count changes" >> beam.Map(_count_model_changes)
        return ClusterOutputs(*(out[name] for name in (*FindClusters.outputs, "late", "state")))


def _count_model_changes(models: pa.Table) -> None:
    metrics.count("model_changes", pc.sum(pc.greater(models["position"], 1)).as_py())
