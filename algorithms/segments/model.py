"""Cosine segments as a model of one stream of count vectors."""

from array import array
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..columns import lists, matrix, vectors
from ..errors import InputError
from ..matrices import Layout, read_row
from ..miner import LABELS, Miner, Rows
from .kernel import UNMATCHED, ZERO, Labels
from .naming import segment_name
from .segmentation import LARGEST, SMALLEST, Segmentation, check_counts, read_counts
from .settings import SegmentSettings
from .sweep import AUTO_ANGLES, Trial, most_readable, sweep

AUTO_PREFIX = 2_000
_BUFFERED_CELLS = 1 << 16
_BLOCK_ROWS = 1 << 15


class CosineSegments(Miner[SegmentSettings]):
    """One-pass clustering of count vectors by the angle between them (Xu and Xie, 2014).

    A vector joins every segment whose mean has a cosine of at least λ with it, and founds a
    segment if there is none. Unlike in the paper, only the best match updates its mean, unless
    `preset="paper"`.

    >>> model = CosineSegments(similarity=0.9).partial_fit([[4, 0], [0, 2], [6, 1]])
    >>> model.segments()["vector"].to_pylist()
    [[5.0, 0.5], [0.0, 2.0]]
    >>> model.predict([[0, 9], [1, 1]]).tolist()
    [1, -1]
    """

    kind = "segments"
    settings_type = SegmentSettings
    reports_periodically = False

    def __init__(self, settings: SegmentSettings | None = None, **options: Any) -> None:
        super().__init__(settings, **options)
        self._layout: Layout | None = None
        self._found: Segmentation | None = None
        self._sweep: list[Trial] = []
        self._counters = {"zero_vectors": 0, "overflow": 0, "overlapping": 0}
        self._buffer = array("d")

    def partial_fit(self, counts: Any) -> Self:
        """Learn a table of count vectors: NumPy, pandas, Arrow, or a list of lists or dicts."""
        self._catch_up()
        rows, self._layout = read_counts(counts, self._layout)
        self._learn_checked(rows)
        return self

    def learn_one(self, counts: Any) -> None:
        """Learn one vector: a sequence, or a dict in which a missing category counts 0."""
        values, layout = read_row(counts, self._layout, missing=0)
        if not SMALLEST <= min(filter(None, values), default=1) <= max(max(values), 1) <= LARGEST:
            read_counts([values], layout)  # raises, naming the cell
        self._layout = layout
        self._buffer += values
        if len(self._buffer) >= _BUFFERED_CELLS:
            self._catch_up()

    def predict(self, counts: Any) -> np.ndarray:
        """Each vector's best matching segment, or -1 if it matches none. Nothing is learned."""
        return np.maximum(self._match(counts).primary, UNMATCHED)

    def memberships(self, counts: Any) -> list[list[int]]:
        """All the segments that each vector matches, in ascending order. Nothing is learned."""
        return _all_matches(self._match(counts)).to_pylist()

    def segments(self) -> pa.Table:
        """A row per segment: `segment`, `size`, `members`, its mean `vector`, and a `name`."""
        table = self._settled()._report()["segments"].drop_columns("position")
        assert self._layout is not None
        categories = self._layout.names or [f"#{n}" for n in range(self._layout.width)]
        names = [segment_name(vector, categories) for vector in table["vector"].to_pylist()]
        return table.append_column("name", pa.array(names, pa.string()))

    @property
    def similarity(self) -> float:
        """The λ behind the results. With `auto` it can change until the prefix is full."""
        return self._settled()._segmentation().rule.similarity

    def update(self, records: pa.Table) -> Rows:
        """Learn the `vector` column, and label each record with `segment` and `segments`."""
        if records.num_rows:
            column = records["vector"] if "vector" in records.column_names else None
            if column is None or not pa.types.is_fixed_size_list(column.type):
                raise InputError("the records need a `vector` column of fixed-size lists of counts")
            self._layout = check_counts(column, self._layout)
        return super().update(records)

    def describe(self) -> dict[str, Any]:
        shared = super().describe()
        fixed = None if self.settings.similarity == "auto" else self.settings.similarity
        return shared | {
            "similarity": self._found.rule.similarity if self._found else fixed,
            "segments": self._found.count if self._found else 0,
            **self._counters,
            **({"sweep": [trial._asdict() for trial in self._sweep]} if self._sweep else {}),
        }

    def _match(self, counts: Any) -> Labels:
        found = self._settled()._segmentation()
        return found.match(read_counts(counts, self._layout)[0])

    def _segmentation(self) -> Segmentation:
        if self._found is None:
            assert self._layout is not None
            similarity = self.settings.similarity
            if similarity == "auto":
                similarity = most_readable(self._sweep).similarity
            self._found = Segmentation(self._layout.width, similarity, self.settings)
        return self._found

    def _learn_checked(self, rows: np.ndarray) -> None:
        for start in range(0, len(rows), _BLOCK_ROWS):  # bounds the labels, which nobody reads
            super().update(pa.table({"vector": vectors(rows[start : start + _BLOCK_ROWS])}))

    def _catch_up(self) -> None:
        if self._buffer and self._layout:
            cells, self._buffer = self._buffer, array("d")
            self._learn_checked(np.frombuffer(cells).reshape(-1, self._layout.width))

    def _prefix_size(self) -> int:
        return AUTO_PREFIX if self.settings.similarity == "auto" else 0

    def _calibrate(self, prefix: pa.Table) -> None:
        self._sweep = sweep(prefix["vector"], AUTO_ANGLES, **dict(self.settings))

    def _learn(self, records: pa.Table) -> Rows:
        labels = self._segmentation().learn(matrix(records["vector"]).astype(float, copy=False))
        zero = labels.primary == ZERO
        self._counters["zero_vectors"] += int(np.count_nonzero(zero))
        self._counters["overflow"] += int(np.count_nonzero(labels.primary == UNMATCHED))
        self._counters["overlapping"] += labels.overlapping
        primary = pa.array(labels.primary, mask=zero if zero.any() else None)
        return {LABELS: pa.table({"segment": primary, "segments": _all_matches(labels)})}

    def _report(self) -> Rows:
        found = self._segmentation()
        columns = {
            "position": np.full(found.count, self._position),
            "segment": np.arange(found.count),
            "size": found.sizes,
            "members": found.members,
            "vector": lists(found.means),
        }
        return {"segments": pa.table(columns)}

    def _state(self) -> dict[str, Any]:
        state = {"layout": self._layout, "sweep": self._sweep, "counters": self._counters}
        if self._found is None:
            return state
        return state | {"similarity": self._found.rule.similarity} | self._found.state()

    def _restore(self, state: dict[str, Any]) -> None:
        self._sweep = [Trial(*trial) for trial in state["sweep"]]
        self._counters = state["counters"]
        if state["layout"]:
            width, names = state["layout"]
            self._layout = Layout(width, names and tuple(names))
        if "sums" in state:
            self._found = Segmentation(width, state["similarity"], self.settings).restored(state)


def _all_matches(labels: Labels) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(labels.offsets, pa.int32()), labels.matches)
