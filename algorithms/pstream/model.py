"""P-Stream as a model of one stream of uncertain tuples."""

import math
from array import array
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..columns import matrix, numbers, vectors
from ..errors import InputError
from ..matrices import Layout, read_row
from ..miner import LABELS, Miner, Rows, merge_rows
from .evolution import Evolution, evolution
from .outbox import History, joined, split_unsettled, thin_pyramid, without_repeats
from .query import Clustering, query
from .settings import ClusterSettings
from .snapshots import Moment
from .tiers import Tiers
from .tuples import LARGEST, SCALE_PREFIX, learn_scale, read_points, read_probabilities

_BUFFERED_TUPLES = 2_048
_BLOCK_ROWS = 1 << 15
_BLOCK_SNAPSHOT_ROWS = 1 << 16
_HISTORY_SNAPSHOTS = 200


class PStream(Miner[ClusterSettings]):
    """Clusters a stream of tuples that each exist with a probability (Dai, Zhao and Sun, 2009).

    Tuples join micro-clusters, preferring those that they make or keep strong. Tuples that the
    model refuses gather in a second tier, which takes over when the model no longer fits.

    >>> model = PStream().partial_fit([[0, 0], [0, 2], [9, 9], [9, 7], [9, 8]], probability=0.9)
    >>> model.query(2).macro_clusters.select(["size", "centre"]).to_pylist()
    [{'size': 3, 'centre': [9.0, 8.0]}, {'size': 2, 'centre': [0.0, 1.0]}]
    >>> model.predict([[1, 1], [8, 8]], k=2).tolist()
    [2, 1]
    """

    kind = "clusters"
    settings_type = ClusterSettings

    def __init__(self, settings: ClusterSettings | None = None, **options: Any) -> None:
        super().__init__(settings, **options)
        self._layout: Layout | None = None
        self._tiers: Tiers | None = None
        self._raised = self._outliers = 0
        self._held: pa.Table | None = None
        self._history: History | None = None
        self._buffer, self._buffered_probabilities = array("d"), array("d")

    def partial_fit(self, points: Any, probability: Any = 1.0) -> Self:
        """Learn a table of tuples: NumPy, pandas, Arrow, or a list of lists or dicts.

        `probability` is one number for all of them, or one for each.
        """
        self._catch_up()
        rows, layout = read_points(points, self._layout)
        probabilities = read_probabilities(probability, len(rows))
        self._layout = layout
        self._learn_checked(rows, probabilities)
        return self

    def learn_one(self, point: Any, probability: float = 1.0) -> None:
        """Learn one tuple: a dict or a sequence."""
        values, layout = read_row(point, self._layout)
        if self._layout is None or math.hypot(*values) > LARGEST:
            read_points([values], layout)
        if type(probability) is not float or not 0 < probability <= 1:
            probability = read_probabilities(probability, 1)[0]
        self._layout = layout
        self._buffer += values
        self._buffered_probabilities.append(probability)
        if len(self._buffered_probabilities) >= _BUFFERED_TUPLES:
            self._catch_up()

    def predict(self, points: Any, k: int | None = None) -> np.ndarray:
        """Each point's nearest micro-cluster, or -1 if that would refuse it. Nothing is learned.

        With `k`, its macro-cluster in `query(k, strong_only=False)`.
        """
        tiers = self._settled()._current_tiers()
        rows, _ = read_points(points, self._layout)
        if k is None:
            return tiers.assign(rows)
        return query(tiers.snapshot(), k, strong_only=False).predict(rows)

    def predict_one(self, point: Any, k: int | None = None) -> int:
        return int(self.predict([point], k)[0])

    def clusters(self) -> pa.Table:
        """The micro-clusters as they are now: a full snapshot."""
        return self._settled().current()["snapshots"]

    def snapshots(self) -> pa.Table:
        """`clusters`, after the recent rows stored during `partial_fit` and `learn_one`.

        The rows of about 200 full snapshots are kept. `update` hands over every row instead.
        """
        model = self._settled()
        now = model.clusters()
        past = joined(model._history.whole() if model._history else None, model._held)
        return joined(past and without_repeats(past, now), now)

    def query(self, k: int, at: Moment | None = None, *, strong_only: bool = True) -> Clustering:
        """The `k` macro-clusters now, or in the last of the `snapshots` at or before `at`."""
        rows = self.clusters() if at is None else self.snapshots()
        return query(rows, k, at, strong_only=strong_only)

    def evolution(self, start: Moment | None = None, end: Moment | None = None) -> Evolution:
        """How the clusters changed across the `snapshots` from `start` to `end`."""
        return evolution(self.snapshots(), start, end)

    def update(self, records: pa.Table) -> Rows:
        """Learn `vector` and `probability` (else 1); give `labels`, `models` and `snapshots`."""
        if records.num_rows:
            if "vector" not in records.column_names or not pa.types.is_fixed_size_list(
                records["vector"].type
            ):
                raise InputError("the tuples need a `vector` column of fixed-size lists of numbers")
            _, layout = read_points(records["vector"], self._layout)
            read_probabilities(_probabilities(records), records.num_rows)
            self._layout = layout
        return super().update(records)

    def describe(self) -> dict[str, Any]:
        shared, tiers = super().describe(), self._tiers
        return shared | {
            "model": int(tiers.run["model"]) if tiers else 0,
            "micro_clusters": int(tiers.first.filled[0]) if tiers else 0,
            "outliers": self._outliers,
            "raised_probabilities": self._raised,
            "scale": None if tiers is None or tiers.scale is None else tiers.scale.tolist(),
        }

    def _current_tiers(self, scale: np.ndarray | None = None) -> Tiers:
        if self._tiers is None:
            assert self._layout is not None
            self._tiers = Tiers(self.settings, self._layout.width, scale)
        return self._tiers

    def _keep_history(self) -> History:
        if self._history is None:
            self._history = History(_HISTORY_SNAPSHOTS * self.settings.micro_clusters)
        return self._history

    def _learn_checked(self, rows: np.ndarray, probabilities: np.ndarray) -> None:
        self._keep_history()
        block = self._block_rows()
        for start in range(0, len(rows), block):  # bounds the output, which nobody reads
            part = slice(start, start + block)
            super().update(
                pa.table({"vector": vectors(rows[part]), "probability": probabilities[part]})
            )

    def _block_rows(self) -> int:
        """How many tuples to learn at once, if each may store a full snapshot."""
        settings = self.settings
        dense = settings.preset == "paper" or settings.snapshot_schedule == "pyramid"
        between = 1 if dense else settings.snapshot_interval
        return min(_BLOCK_ROWS, between * _BLOCK_SNAPSHOT_ROWS // settings.micro_clusters)

    def _catch_up(self) -> None:
        if self._buffer:
            cells, probabilities = self._buffer, np.frombuffer(self._buffered_probabilities)
            self._buffer, self._buffered_probabilities = array("d"), array("d")
            self._learn_checked(np.frombuffer(cells).reshape(len(probabilities), -1), probabilities)

    def _prefix_size(self) -> int:
        return 0 if self.settings.scale == "none" else SCALE_PREFIX

    def _calibrate(self, prefix: pa.Table) -> None:
        self._current_tiers(learn_scale(_points(prefix), self.settings.scale))

    def _learn(self, records: pa.Table) -> Rows:
        tiers, least = self._current_tiers(), self.settings.min_probability
        probabilities = _probabilities(records)
        if "probability" in records.column_names and records["probability"].null_count:
            # Batches with and without the column have waited for the warm-up together.
            probabilities = np.nan_to_num(probabilities, nan=1.0)
        self._raised += int(np.count_nonzero(probabilities < least))
        rows = tiers.learn(_points(records), np.maximum(probabilities, least, dtype=float))
        self._outliers += rows[LABELS]["cluster"].null_count
        if self.settings.snapshot_schedule == "checkpoints":
            self._reported_at = max(self._reported_at, int(tiers.run["full_at"]))
        return rows

    def _learn_piece(self, records: pa.Table, times: np.ndarray | None) -> Rows:
        """Hold back the rows that a later snapshot may replace, so that none is given twice."""
        pyramid = self.settings.snapshot_schedule == "pyramid"
        block = self._block_rows() if pyramid else records.num_rows
        parts = []
        for start in range(0, records.num_rows, block):
            piece_times = None if times is None else times[start : start + block]
            parts.append(super()._learn_piece(records.slice(start, block), piece_times))
            rows, self._held = joined(self._held, parts[-1].pop("snapshots", None)), None
            if rows and pyramid:
                rows, self._held = None, thin_pyramid(rows, self._position)
            elif rows and self._reported_at != self._position:
                rows, self._held = split_unsettled(rows, self._position)
            parts.append(self._hand_over(rows))
        return merge_rows(parts)

    def _report_once(self) -> Rows:
        snapshot = super()._report_once().get("snapshots")
        if snapshot is None:
            return {}
        held, self._held = self._held, None
        return self._hand_over(joined(held and without_repeats(held, snapshot), snapshot))

    def _hand_over(self, rows: pa.Table | None) -> Rows:
        if not rows:
            return {}
        if self._history:
            self._history.add(rows)
        return {"snapshots": rows}

    def _report(self) -> Rows:
        return {"snapshots": self._current_tiers().snapshot()}

    def _batch_size(self) -> int:
        # As printed, P-Stream may store every cluster at every tuple.
        return 2_000 if self.settings.preset == "paper" else 24_000

    def _state(self) -> dict[str, Any]:
        return {
            "layout": self._layout,
            "raised": self._raised,
            "outliers": self._outliers,
            "held": joined(self._held),
            "keeps_history": self._history is not None,
            "history": self._history.stored() if self._history else None,
            **(self._tiers.state() if self._tiers else {}),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._raised, self._outliers = state["raised"], state["outliers"]
        self._held = state["held"]
        if state["layout"]:
            width, names = state["layout"]
            self._layout = Layout(width, names and tuple(names))
        if state["keeps_history"]:
            self._keep_history().add(state["history"])
        if "run" in state:
            self._current_tiers(state["scale"]).restore(state)


def _points(records: pa.Table) -> np.ndarray:
    return matrix(records["vector"]).astype(np.float64, copy=False)


def _probabilities(records: pa.Table) -> np.ndarray:
    given = "probability" in records.column_names
    return numbers(records["probability"]) if given else np.ones(records.num_rows)
