"""The online part of P-Stream as the paper has it: `--preset paper`."""

import math

import numpy as np

from ..compiled import borrowing_kernel, borrowing_part
from .checkpoints import has_room, store_all
from .clusters import NONE, absorb, find_home, seed
from .distances import measure
from .expiry import start_round
from .state import Batch, Log, Mix, Record, Rules, Stop, Tier

PILOT = 100
"""Q: the tuples from which the share that a model accepts is first estimated."""
LEAST_ESTIMATE = 0.01


@borrowing_kernel
def learn_as_printed(
    batch: Batch, start: int, first: Tier, second: Tier, _: Mix, runs: np.ndarray, rules: Rules,
    log: Log,
) -> tuple[int, int]:  # fmt: skip
    """The paper's main loop, with the arguments and results of `learning.learn`."""
    run, slots = runs[0], len(first.clusters)
    for row in range(start, len(batch.points)):
        if not has_room(log, first):
            return row, Stop.PAUSED
        point, gain = batch.points[row], math.log(batch.probabilities[row] / rules.strong)
        filling = first.filled[0] < slots
        tier, slot = first, place(first, point, gain, run, rules)
        accepted = slot != NONE
        if not accepted:
            if rules.merges:
                return row, Stop.NEEDS_SLOT
            tier, slot = second, place(second, point, gain, run, rules)
            run.round_second += slot != NONE
        run.position += 1
        batch.tiers[row], batch.clusters[row] = 1 if accepted else 2, NONE
        if slot != NONE:
            absorb(tier, slot, point, gain, run.position, rules.strong)
            batch.clusters[row] = tier.clusters[slot].id
        if not (filling or rules.merges) and round_failed(first, second, accepted, run, rules):
            return row + 1, Stop.EXPIRED
        watched = rules.shared_checkpoints and first.filled[0] == slots
        due = watched and at_checkpoint(first, accepted, run, rules)
        if due or run.position % rules.snapshot_interval == 0:
            store_all(first, run, log)
    return len(batch.points), Stop.PAUSED


@borrowing_part
def place(tier: Tier, point: np.ndarray, gain: float, run: Record, rules: Rules) -> int:
    least = measure(tier, point)
    if tier.filled[0] < len(tier.clusters):
        return seed(tier, point, run)
    return find_home(tier, least, gain, run, rules)


@borrowing_part
def round_failed(first: Tier, second: Tier, accepted: bool, run: Record, rules: Rules) -> bool:
    """Model_Outdated_Process: of S / ((1 - ε)p) tuples, more than S must be accepted."""
    run.round_seen += 1
    run.round_accepted += accepted
    length = rules.needed / ((1 - rules.error) * run.expected) if run.expected else PILOT
    if run.round_seen < length:
        return False
    if run.expected and run.round_accepted <= rules.needed:
        return True
    run.expected = max(run.round_accepted / run.round_seen, LEAST_ESTIMATE)
    start_round(first, second, run)
    return False


@borrowing_part
def at_checkpoint(tier: Tier, accepted: bool, run: Record, rules: Rules) -> bool:
    """CheckPoint_Process: whether all clusters are to be stored now."""
    due = accepted and run.until_checkpoint == 1
    if due or not run.until_checkpoint:
        run.until_checkpoint = checkpoint_interval(tier, rules)
    elif accepted:
        run.until_checkpoint -= 1
    return due


@borrowing_part
def checkpoint_interval(tier: Tier, rules: Rules) -> int:
    """MinCheckTime, in accepted tuples; 0 if every cluster is transitional."""
    least = np.inf
    for slot in range(tier.filled[0]):
        cluster = tier.clusters[slot]
        if cluster.surplus >= 0:
            least = min(least, cluster.size * rules.strong_patience)
        elif cluster.surplus < cluster.size * rules.weak_surplus:
            least = min(least, cluster.size * rules.weak_patience)
    return 0 if least == np.inf else int(max(least, 1.0))
