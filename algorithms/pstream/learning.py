"""The online part of P-Stream: the loop over tuples, with the default preset."""

import math

import numpy as np

from ..compiled import borrowing_kernel, borrowing_part, inlined
from .checkpoints import has_room, is_due, retire, store, store_all
from .clusters import NONE, absorb, find_home, found, move, seed, stalest, typical_radius
from .distances import measure
from .expiry import close_round, has_shifted, note_accepted, refusals_piled_up, start_round
from .state import Batch, Log, Mix, Record, Rules, Stop, Tier

LONGEST_ROUNDS = 3
"""A round goes on while refusals are in excess, up to this many times its length."""
LEAST_ADMITTED = 3
"""The tuples that a cluster of tier 2 needs to replace one of tier 1."""
ESTABLISHED = 30
"""From this size on, a cluster keeps its slot when another needs one to become strong."""


@borrowing_kernel
def learn(
    batch: Batch, start: int, first: Tier, second: Tier, mix: Mix, runs: np.ndarray, rules: Rules,
    log: Log,
) -> tuple[int, int]:  # fmt: skip
    """Learn tuples from row `start`. Returns the next row, and the reason to stop there."""
    run = runs[0]
    snapshot_at = (run.position // rules.snapshot_interval + 1) * rules.snapshot_interval
    for row in range(start, len(batch.points)):
        if not has_room(log, first):
            return row, Stop.PAUSED
        point, gain = batch.points[row], math.log(batch.probabilities[row] / rules.strong)
        filling = first.filled[0] < len(first.clusters)
        # After a shift in the mix, one last tuple makes sure that the next model is not empty.
        shifted = has_shifted(run, rules)
        least, slot = measure(first, point), NONE
        if not shifted:
            slot = seed(first, point, run) if filling else find_home(first, least, gain, run, rules)
        accepted = slot != NONE
        if rules.merges and not accepted:
            return row, Stop.NEEDS_SLOT
        run.position += 1
        if accepted:
            if run.may_sow and not filling:
                slot = sow(first, slot, point, gain, run, rules, log)
            absorb(first, slot, point, gain, run.position, rules.strong)
            batch.tiers[row], batch.clusters[row] = 1, first.clusters[slot].id
        else:
            batch.clusters[row] = place_refused(second, point, gain, run, rules)
            batch.tiers[row] = 2

        reshaped = filling and first.filled[0] == len(first.clusters)
        if not rules.merges:
            if refusals_piled_up(accepted, run, rules) or shifted:
                return row + 1, Stop.EXPIRED
            if accepted:
                note_accepted(mix, point, run)
            if run.round_seen >= rules.needed * (LONGEST_ROUNDS if run.excess else 1):
                end_round(first, second, mix, run, rules, log)
                reshaped = first.filled[0] == len(first.clusters)
        if reshaped:
            run.typical_radius = typical_radius(first)

        if run.position == snapshot_at:
            snapshot_at += rules.snapshot_interval
            store_all(first, run, log)
        elif rules.per_cluster_rows and (accepted or reshaped):
            low, high = (0, first.filled[0]) if reshaped else (slot, slot + 1)
            for changed in range(low, high):
                if is_due(first.clusters[changed], rules):
                    store(first, changed, run, log)
    return len(batch.points), Stop.PAUSED


@borrowing_part
def sow(
    first: Tier, home: int, point: np.ndarray, gain: float, run: Record, rules: Rules, log: Log
) -> int:
    """Start a strong cluster in an idle slot, if a likely tuple has none within reach.

    Rules 1 and 2 only help where a cluster is already near to strong. Returns the tuple's slot.
    """
    cluster = first.clusters[home]
    wasted = gain > 0 and cluster.surplus + gain < 0 and cluster.size >= ESTABLISHED
    if not (wasted and first.squares[home]):
        return home
    for slot in range(first.filled[0]):
        other = first.clusters[slot]
        idle = run.position - other.joined_at > rules.needed / 2
        if idle and other.surplus < 0 and other.size < ESTABLISHED:
            retire(first, slot, run, rules, log)
            found(first, slot, point, run)
            return slot
    run.may_sow = False
    return home


@inlined
def place_refused(second: Tier, point: np.ndarray, gain: float, run: Record, rules: Rules) -> int:
    """Offer tier 2 a tuple that tier 1 refused. Returns its cluster's id, or NONE."""
    slot = find_home(second, measure(second, point), gain, run, rules)
    if slot == NONE:
        slot = second.filled[0]
        # Only half the slots, so that the next model has room for what has not changed.
        if slot >= len(second.clusters) // 2:
            slot = stalest(second)
            if second.clusters[slot].joined_at >= run.calm_at:
                return NONE
        found(second, slot, point, run)
    absorb(second, slot, point, gain, run.position, rules.strong)
    return second.clusters[slot].id


@inlined
def end_round(first: Tier, second: Tier, mix: Mix, run: Record, rules: Rules, log: Log) -> None:
    """Unless the mix has shifted, let the busy clusters of tier 2 replace the idlest of tier 1."""
    close_round(mix, run)
    if has_shifted(run, rules):
        return
    for slot in range(second.filled[0]):
        size, place = second.clusters[slot].size, idlest(first)
        if size >= LEAST_ADMITTED and size > 2 * first.clusters[place].round_size:
            retire(first, place, run, rules, log)
            move(second, slot, first, place)
    run.may_sow = rules.by_rules
    start_round(first, second, run)


@borrowing_part
def idlest(tier: Tier) -> int:
    """The cluster with the fewest tuples in this round, and of several the smallest."""
    least = 0
    for slot in range(tier.filled[0]):
        cluster, other = tier.clusters[slot], tier.clusters[least]
        tied = cluster.round_size == other.round_size
        if cluster.size < other.size if tied else cluster.round_size < other.round_size:
            least = slot
    return least
