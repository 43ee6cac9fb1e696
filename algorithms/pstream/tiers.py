"""The two tiers of one stream: runs the kernels, and turns what they write into tables."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..columns import lists, read_only
from ..miner import LABELS, Rows
from .clusters import NONE, assign
from .expiry import LEAST_EXPECTED
from .learning import learn
from .merging import free_slot
from .printed import LEAST_ESTIMATE, learn_as_printed
from .settings import ClusterSettings
from .snapshots import SNAPSHOTS, STATES
from .state import RUN, Batch, Log, Mix, Rules, Stop, Tier

MODELS = pa.schema(
    [
        ("model", pa.int64()),
        ("position", pa.int64()),
        ("reason", pa.string()),
        ("since", pa.int64()),
        ("accepted_share", pa.float64()),
        ("expected_share", pa.float64()),
        ("shift", pa.float64()),
    ]
)
"""`reason` is start, outliers or mix. The evidence against the old model runs from position
`since`: it accepted `accepted_share` of those tuples, or their mean moved by `shift`."""

_LABELS = pa.schema(dict.fromkeys(["model", "tier", "cluster"], pa.int64()))
_LOG_CELLS = 1 << 18


class Tiers:
    def __init__(self, settings: ClusterSettings, width: int, scale: np.ndarray | None) -> None:
        self.rules = Rules.of(settings)
        self.scale = scale
        self.first = Tier.empty(settings.micro_clusters, width)
        self.second = Tier.empty(settings.micro_clusters, width)
        self.mix = Mix(*np.zeros((3, width)))
        self._runs = np.zeros(1, RUN)
        self.run = self._runs[0]
        self.run["model"] = 1

    def learn(self, points: np.ndarray, probabilities: np.ndarray) -> Rows:
        """Learn checked tuples, and give their labels, model changes and snapshot rows."""
        count, width = points.shape
        tiers, clusters, models = np.empty((3, count), np.int64)
        batch = Batch(self._scaled(points), read_only(probabilities), tiers, clusters)
        changes = [] if self.run["position"] else [{"model": 1, "position": 1, "reason": "start"}]
        log = Log.empty(6 * len(self.first.clusters) + _LOG_CELLS // width, width)
        loop = learn_as_printed if self.rules.paper else learn
        row, stored = 0, []
        while row < count:
            start = row
            row, stop = loop(
                batch, start, self.first, self.second, self.mix, self._runs, self.rules, log
            )
            models[start:row] = self.run["model"]
            if stop == Stop.NEEDS_SLOT:
                free_slot(self.first, self._runs, self.rules, log)
            elif stop == Stop.EXPIRED:
                changes.append(self._explain_expiry())
                log.add(self.first, self.run, full=True)
                self._promote()
                if self.rules.per_cluster_rows:
                    log.add(self.first, self.run, full=False)
            if log.filled[0] and (stop == Stop.PAUSED or row == count):
                stored.append(self._table(log))
                log.filled[0] = 0
        outliers = clusters == NONE
        mask = outliers if outliers.any() else None
        labels = [pa.array(models), pa.array(tiers, mask=mask), pa.array(clusters, mask=mask)]
        tables = {LABELS: pa.Table.from_arrays(labels, schema=_LABELS)}
        if changes:
            tables["models"] = pa.Table.from_struct_array(pa.array(changes, pa.struct(MODELS)))
        if stored:
            tables["snapshots"] = pa.Table.from_batches(stored)
        return tables

    def snapshot(self) -> pa.Table:
        """Tier 1 in full. This is no checkpoint: later rows fall due as they would without it."""
        log = Log.empty(len(self.first.clusters), len(self.first.centres))
        log.add(self.first, self.run, full=True)
        return pa.Table.from_batches([self._table(log)])

    def assign(self, points: np.ndarray) -> np.ndarray:
        ids = np.empty(len(points), np.int64)
        assign(self.first.copy(), self._scaled(points), self.run["typical_radius"], self.rules, ids)
        return ids

    def state(self) -> dict[str, Any]:
        return {
            "run": self._counters(),
            "scale": self.scale,
            **self.mix._asdict(),
            **self.first.state("first"),
            **self.second.state("second"),
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name, value in state["run"].items():
            self.run[name] = value
        self.mix = Mix(*(state[name] for name in Mix._fields))
        self.first.restore("first", state)
        self.second.restore("second", state)

    def _explain_expiry(self) -> dict[str, Any]:
        run, rules = self._counters(), self.rules
        shifted = 0 < rules.mix_shift < run["shift"]
        if rules.paper or shifted:
            seen, accepted = run["round_seen"], run["round_accepted"]
        else:
            seen, accepted = run["position"] - run["calm_at"], run["accepted_since_calm"]
        return {
            "model": run["model"] + 1,
            "position": run["position"],
            "reason": "mix" if shifted else "outliers",
            "since": run["position"] - seen + 1,
            "accepted_share": accepted / seen,
            "expected_share": max(run["expected"], 0 if rules.paper else LEAST_EXPECTED),
            "shift": run["shift"] if shifted else None,
        }

    def _promote(self) -> None:
        """Make tier 2 the next model. By default, lone tuples from before the trouble stay out."""
        run, old = self.run, self._counters()
        heirs = self.second.clusters[: self.second.filled[0]]
        kept = self.rules.paper | (heirs["size"] > 1) | (heirs["joined_at"] >= old["calm_at"])
        heirs["round_size"], heirs["stored_size"] = 0, heirs["size"]
        self.first.take_over(self.second, kept.nonzero()[0])
        self.second.filled[0] = 0
        self._runs.view(np.uint8).fill(0)
        run["model"], run["last_id"] = old["model"] + 1, old["last_id"]
        run["position"] = run["calm_at"] = old["position"]
        run["full_at"] = old["full_at"]
        if self.rules.paper:
            refused = old["round_seen"] - old["round_accepted"]
            run["expected"] = max(old["round_second"] / refused, LEAST_ESTIMATE)

    def _counters(self) -> dict[str, Any]:
        return dict(zip(RUN.names or (), self.run.item(), strict=True))

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        return read_only(points if self.scale is None else points / self.scale)

    def _table(self, log: Log) -> pa.RecordBatch:
        """A copy of the log's rows, as `SNAPSHOTS`."""
        rows, centres = log.written()
        sizes, surplus = rows["size"].copy(), rows["surplus"]
        states = (surplus >= 0).view(np.int8) + (surplus >= sizes * self.rules.weak_surplus)
        if self.scale is None:
            centres, scales = centres.copy(), pa.nulls(len(rows), SNAPSHOTS.field("scale").type)
        else:
            centres, scales = centres * self.scale, lists(np.tile(self.scale, (len(rows), 1)))
        columns = [
            *(pa.array(rows[field].copy()) for field in ("position", "model", "id", "full")),
            pa.array(sizes),
            lists(centres),
            pa.array(np.sqrt(rows["scatter"] / sizes)),
            pa.array((self.rules.strong * np.exp(surplus / sizes)).round(12)),
            pa.array(STATES, pa.string()).take(pa.array(states)),
            scales,
        ]
        return pa.RecordBatch.from_arrays(columns, schema=SNAPSHOTS)
