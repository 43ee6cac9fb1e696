"""What the kernels work on: the rules that follow from the settings, and a model's arrays."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..lanes import lane_zeros
from .settings import ClusterSettings

GROUP = 4
"""The features whose squared differences are added up first, in a distance from a tuple."""

CLUSTER = np.dtype(
    [
        ("id", "i8"),
        ("size", "i8"),  # n
        ("scatter", "f8"),  # the sum of squared distances from the centre
        ("surplus", "f8"),  # the sum of log(p / α), which is not negative in a strong cluster
        ("probability", "f8"),  # EP
        ("joined_at", "i8"),  # the position of its last tuple
        ("round_size", "i8"),  # its tuples in this round
        ("stored_size", "i8"),  # its size in its last snapshot row
    ]
)

RUN = np.dtype(
    [
        ("position", "i8"),
        ("model", "i8"),  # MID
        ("last_id", "i8"),
        ("typical_radius", "f8"),
        ("expected", "f8"),  # the share of tuples that tier 1 should accept (p); 0 if unknown
        ("round_seen", "i8"),  # total
        ("round_accepted", "i8"),  # Mnormal
        ("round_second", "i8"),  # Mnormal'
        ("past_seen", "i8"),  # in this model's finished rounds
        ("past_accepted", "i8"),
        ("excess", "f8"),  # refusals above the allowance since `calm_at`
        ("calm_at", "i8"),
        ("accepted_since_calm", "i8"),
        ("round_squares", "f8"),  # squared distances of the round's tuples from `Mix.origin`
        ("past_squares", "f8"),
        ("shift", "f8"),  # how far the last round's mean lay from the earlier rounds'
        ("may_sow", "?"),  # whether an idle slot may be left in this round
        ("until_checkpoint", "i8"),  # MinCheckTime - Cnormal; 0 while there is none
        ("full_at", "i8"),  # the position of the last full snapshot of a model in force
    ],
    align=True,
)

_STORED = ("id", "size", "scatter", "surplus")
ROW = np.dtype(
    [
        ("position", "i8"),
        ("model", "i8"),
        ("full", "?"),
        *((field, CLUSTER[field]) for field in _STORED),
    ],
    align=True,
)

Record = Any
"""One element of a structured array. Kernels change it in place."""


class Stop(IntEnum):
    """Why a loop over tuples has returned."""

    PAUSED = 0
    """The tuples are used up, or the log is full."""
    EXPIRED = 1
    NEEDS_SLOT = 2


class Batch(NamedTuple):
    """Tuples, and the labels that they are given. A negative cluster marks an outlier."""

    points: np.ndarray
    probabilities: np.ndarray
    tiers: np.ndarray
    clusters: np.ndarray


class Rules(NamedTuple):
    """The settings as the kernels need them."""

    paper: bool
    by_rules: bool
    merges: bool
    per_cluster_rows: bool
    shared_checkpoints: bool
    snapshot_interval: int
    horizon: int  # the tuples after which OP-Stream may delete an idle cluster
    strong: float  # α
    weak_surplus: float  # log(β / α)
    strong_patience: float  # Theorem 5: log(α / β) / log(β / θ)
    weak_patience: float  # Theorem 6: log(α / β) / log(1 / α)
    relaxation: float  # M
    radii: float  # τ
    error: float  # ε
    needed: float  # S
    mix_shift: float

    @classmethod
    def of(cls, settings: ClusterSettings) -> "Rules":
        strong, weak = settings.strong_probability, settings.weak_below
        error, paper = settings.sampling_error, settings.preset == "paper"
        checkpoints = settings.snapshot_schedule == "checkpoints"
        needed = 3 * (1 + error) / error**2 * math.log(2 / settings.sampling_risk)
        return cls(
            paper=paper,
            by_rules=settings.candidate_choice == "rules",
            merges=settings.outlier_handling == "merge",
            per_cluster_rows=checkpoints and not paper,
            shared_checkpoints=checkpoints and paper,
            snapshot_interval=settings.snapshot_interval if checkpoints else 1,
            horizon=settings.snapshot_interval,
            strong=strong,
            # The margin keeps a cluster at exactly β from turning weak by rounding.
            weak_surplus=math.log(weak / strong) * (1 + 1e-10),
            strong_patience=math.log(strong / weak) / math.log(weak / settings.min_probability),
            weak_patience=math.log(strong / weak) / math.log(1 / strong),
            relaxation=float(settings.relaxed_by),
            radii=float(settings.acceptance_radii),
            error=error,
            needed=needed if paper else max(needed, 10.0 * settings.micro_clusters),
            mix_shift=float(settings.mix_shift),
        )


class Tier(NamedTuple):
    """Micro-clusters in slots 0 to `filled[0]`."""

    clusters: np.ndarray
    centres: np.ndarray  # a row per feature, so that distances to all slots vectorise
    filled: np.ndarray
    gaps: np.ndarray  # scratch: each cluster's squared distance from one of them
    squares: np.ndarray  # the same from `last_point`
    terms: np.ndarray  # what each group of features adds to `squares`
    last_point: np.ndarray  # the tuple last measured; NaN if there is none

    @classmethod
    def empty(cls, slots: int, width: int) -> "Tier":
        floats = lane_zeros(width + 2 + width // GROUP, slots)
        centres, (gaps, squares), terms = floats[:width], floats[width:][:2], floats[width + 2 :]
        clusters, filled = np.zeros(slots, CLUSTER), np.zeros(1, np.int64)
        return cls(clusters, centres, filled, gaps, squares, terms, np.full(width, np.nan))

    def copy(self) -> "Tier":
        return Tier(*(part.copy() for part in self))

    def take_over(self, source: "Tier", slots: np.ndarray) -> None:
        """Replace all clusters by these of another tier."""
        count = self.filled[0] = len(slots)
        source.clusters.take(slots, out=self.clusters[:count], mode="clip")
        self.centres[:, :count] = source.centres.take(slots, axis=1)
        self.last_point[:] = np.nan

    def state(self, name: str) -> dict[str, np.ndarray]:
        count = self.filled[0]
        fields = {field: self.clusters[field][:count] for field in CLUSTER.names or ()}
        fields["centres"] = self.centres[:, :count]
        return {f"{name}.{field}": values for field, values in fields.items()}

    def restore(self, name: str, state: dict[str, Any]) -> None:
        count = self.filled[0] = len(state[f"{name}.id"])
        self.centres[:, :count] = state[f"{name}.centres"]
        for field in CLUSTER.names or ():
            self.clusters[field][:count] = state[f"{name}.{field}"]


class Mix(NamedTuple):
    """Sums of a model's accepted tuples, taken from the first of them so that nothing cancels."""

    origin: np.ndarray
    round_sum: np.ndarray
    past_sum: np.ndarray


class Log(NamedTuple):
    """Snapshot rows on their way out of a kernel."""

    rows: np.ndarray
    centres: np.ndarray
    filled: np.ndarray

    @classmethod
    def empty(cls, rows: int, width: int) -> "Log":
        return cls(np.empty(rows, ROW), np.empty((rows, width)), np.zeros(1, np.int64))

    def add(self, tier: Tier, run: Record, full: bool) -> None:
        """Write a row for each cluster of a tier."""
        start, count = int(self.filled[0]), int(tier.filled[0])
        rows, clusters = self.rows[start : start + count], tier.clusters[:count]
        rows["position"], rows["model"], rows["full"] = run["position"], run["model"], full
        for field in _STORED:
            rows[field] = clusters[field]
        self.centres[start : start + count] = tier.centres[:, :count].T
        self.filled[0] = start + count

    def written(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows[: self.filled[0]], self.centres[: self.filled[0]]
