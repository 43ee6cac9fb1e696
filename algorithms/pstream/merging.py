"""OP-Stream's way with an outlier, which is CluStream's: free a slot for it in the one model."""

import math

import numpy as np

from ..compiled import borrowing_kernel, borrowing_part
from .checkpoints import retire
from .clusters import NONE, move, stalest
from .distances import measure_gaps
from .state import Log, Rules, Tier


@borrowing_kernel
def free_slot(tier: Tier, runs: np.ndarray, rules: Rules, log: Log) -> None:
    """Delete a cluster that has long been idle, or else merge the closest two."""
    run = runs[0]
    gone, kept, least = stalest(tier), NONE, np.inf
    if run.position - tier.clusters[gone].joined_at < rules.horizon:
        for slot in range(tier.filled[0]):
            square = measure_gaps(tier, slot)
            if square < least:
                kept, gone, least = slot, 0, square
                while tier.gaps[gone] != least:
                    gone += 1
        if tier.clusters[gone].id < tier.clusters[kept].id:
            kept, gone = gone, kept
        merge(tier, kept, gone, rules.strong)
    run.position += 1  # its last row belongs to the tuple that displaces it
    retire(tier, gone, run, rules, log)
    run.position -= 1
    tier.filled[0] -= 1
    move(tier, tier.filled[0], tier, gone)


@borrowing_part
def merge(tier: Tier, kept: int, gone: int, strong: float) -> None:
    """Add one cluster's tuples to another's."""
    cluster, other = tier.clusters[kept], tier.clusters[gone]
    share, square = other.size / (cluster.size + other.size), 0.0
    for feature in range(len(tier.centres)):
        gap = tier.centres[feature, gone] - tier.centres[feature, kept]
        tier.centres[feature, kept] += gap * share
        square += gap * gap
    cluster.scatter += other.scatter + square * cluster.size * share
    cluster.size += other.size
    cluster.surplus += other.surplus
    cluster.probability = strong * math.exp(cluster.surplus / cluster.size)
    if other.joined_at > cluster.joined_at:
        cluster.joined_at = other.joined_at
