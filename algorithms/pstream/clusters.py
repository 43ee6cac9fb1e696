"""Kernels for one tier: the choice of a candidate, and changes to micro-clusters."""

import math
from typing import cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..compiled import borrowing_kernel, borrowing_part, inlined
from ..lanes import WORD, marks, rank
from .distances import forget_point, measure, measure_again, measure_gaps
from .state import Record, Rules, Tier

# Numba would compile each callee again for a plain -1.
NONE = cast(int, np.int64(-1))
TYPICAL_QUANTILE = 0.7
SINGLETON_BOUND = 2.0
"""A cluster with no spread has a radius of at most this many typical radii."""


@borrowing_part
def choose(tier: Tier, least: float, gain: float, rules: Rules) -> tuple[int, int]:
    """The candidate under Rules 1 to 3, and the nearest cluster. `gain` is log(p / α)."""
    limit = least * rules.relaxation if rules.by_rules else least
    nearest = turns = stays = cheapest = NONE
    to_turn = to_stay = lowest_cost = never = rank(np.inf)
    for first in range(0, tier.filled[0], WORD):
        near = marks(tier.squares, first, tier.filled[0], -np.inf, limit)
        while near:
            slot = first + trailing_zeros(near)
            near &= near - 1
            square, cluster = tier.squares[np.uint64(slot)], tier.clusters[np.uint64(slot)]
            # `&`, because the branches of `and` would be mispredicted.
            if (nearest == NONE) & (rank(square) == rank(least)):
                nearest = slot
            staying = rank(square) if cluster.surplus + gain >= 0 else never
            turning = staying if cluster.surplus < 0 else never
            cost = rank(cluster.probability * square)
            if turning < to_turn:
                turns, to_turn = slot, turning
            if staying < to_stay:
                stays, to_stay = slot, staying
            if cost < lowest_cost:
                cheapest, lowest_cost = slot, cost
    if not rules.by_rules:
        return nearest, nearest
    if turns != NONE:
        return turns, nearest
    if stays != NONE:
        return stays, nearest
    # Rule 2 failed, so a strong cluster would not stay strong.
    return (nearest if tier.clusters[cheapest].surplus >= 0 else cheapest), nearest


@inlined
def squared_radius(tier: Tier, slot: int) -> float:
    """R². A cluster of one tuple, or of equal ones, takes half the way to its neighbour."""
    cluster = tier.clusters[slot]
    return cluster.scatter / cluster.size if cluster.scatter else measure_gaps(tier, slot) / 4


@inlined
def accepts(tier: Tier, slot: int, square: float, typical: float, rules: Rules) -> bool:
    """Whether a tuple at this squared distance lies within τ radii. `typical` is 0 if unknown."""
    needed = square / (rules.radii * rules.radii)
    if needed <= typical * typical:
        return True
    bound = SINGLETON_BOUND * typical
    if typical and not tier.clusters[slot].scatter and needed > bound * bound:
        return False
    return needed <= squared_radius(tier, slot)


@borrowing_part
def find_home(tier: Tier, least: float, gain: float, run: Record, rules: Rules) -> int:
    """The slot of the cluster that takes the tuple just measured, or NONE."""
    if not tier.filled[0]:
        return NONE
    slot, nearest = choose(tier, least, gain, rules)
    while not accepts(tier, slot, tier.squares[np.uint64(slot)], run.typical_radius, rules):
        if rules.paper or slot == nearest:
            return NONE
        slot = nearest
    return slot


@borrowing_part
def seed(tier: Tier, point: np.ndarray, run: Record) -> int:
    """The slot for the tuple just measured, in a tier that fills: an equal centre's, or new."""
    count = tier.filled[0]
    for slot in range(count):
        if not tier.squares[slot]:
            return slot
    found(tier, count, point, run)
    return count


@borrowing_part
def found(tier: Tier, slot: int, point: np.ndarray, run: Record) -> None:
    """Put an empty cluster at the point, in the next free slot or over an old one, for `absorb`."""
    if slot == tier.filled[0]:
        tier.filled[0] += 1
    run.last_id += 1
    cluster = tier.clusters[slot]
    cluster.id = run.last_id
    cluster.size = cluster.round_size = cluster.stored_size = 0
    cluster.scatter = cluster.surplus = 0.0
    for feature in range(len(point)):
        tier.centres[feature, slot] = point[feature]


@borrowing_part
def absorb(
    tier: Tier, slot: int, point: np.ndarray, gain: float, position: int, strong: float
) -> None:
    """Add the tuple just measured. Moments stay centred (Welford), the probability a logarithm."""
    cluster = tier.clusters[slot]
    cluster.size += 1
    cluster.round_size += 1
    cluster.joined_at = position
    share, square = 1 / cluster.size, 0.0
    for feature in range(len(point)):
        gap = point[feature] - tier.centres[feature, np.uint64(slot)]
        tier.centres[feature, np.uint64(slot)] += gap * share
        square += gap * gap
    measure_again(tier, point, np.uint64(slot))
    cluster.scatter += square * (1 - share)
    cluster.surplus += gain
    cluster.probability = strong * math.exp(cluster.surplus * share)


@borrowing_part
def move(source: Tier, slot: int, target: Tier, place: int) -> None:
    forget_point(target)
    target.clusters[place] = source.clusters[slot]
    for feature in range(len(source.centres)):
        target.centres[feature, place] = source.centres[feature, slot]


@borrowing_part
def typical_radius(tier: Tier) -> float:
    """The radius that most of a tier's clusters do not exceed."""
    count, ordered = tier.filled[0], tier.squares
    forget_point(tier)
    for slot in range(count):
        square, place = squared_radius(tier, slot), slot
        while place and ordered[place - 1] > square:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = square
    return math.sqrt(ordered[int(count * TYPICAL_QUANTILE)])


@borrowing_kernel
def assign(
    tier: Tier, points: np.ndarray, typical: float, rules: Rules, found_ids: np.ndarray
) -> None:
    """The id of each point's nearest cluster, or NONE if that cluster would refuse it."""
    for row in range(len(points)):
        least = measure(tier, points[row])
        nearest = choose(tier, least, 0.0, rules)[1]
        inside = accepts(tier, nearest, least, typical, rules)
        found_ids[row] = tier.clusters[nearest].id if inside else NONE


@borrowing_part
def stalest(tier: Tier) -> int:
    """The cluster that has gone longest without a tuple."""
    oldest = 0
    for slot in range(tier.filled[0]):
        if tier.clusters[slot].joined_at < tier.clusters[oldest].joined_at:
            oldest = slot
    return oldest
