"""Kernels for squared distances (D²) within a tier.

The lanes run across clusters, so no sum is reordered. Real tuples often repeat features of the one
before, so a tier keeps what each group of features added to its last distances.
"""

import numpy as np

from ..compiled import borrowing_part
from ..lanes import LANES, load, lowest, rank, save, spread, squared
from .state import GROUP, Tier


@borrowing_part
def measure(tier: Tier, point: np.ndarray) -> float:
    """Fill `tier.squares` with the squared distance to each cluster, and return the least."""
    centres, last, count = tier.centres, tier.last_point, tier.filled[0]
    groups, is_new = len(tier.terms), False
    for group in range(groups):
        at = GROUP * group
        if differs(last, point, at, at + GROUP):
            is_new = True
            w, x = spread(point[np.uint64(at)]), spread(point[np.uint64(at + 1)])
            y, z = spread(point[np.uint64(at + 2)]), spread(point[np.uint64(at + 3)])
            for slot in range(0, count, LANES):
                a, b = load(centres, (at, slot)) - w, load(centres, (at + 1, slot)) - x
                c, d = load(centres, (at + 2, slot)) - y, load(centres, (at + 3, slot)) - z
                save(tier.terms, (group, slot), (a * a + b * b) + (c * c + d * d))
    if is_new or differs(last, point, GROUP * groups, len(point)):
        for feature in range(len(point)):
            last[feature] = point[feature]
        for slot in range(0, count, LANES):
            squares = spread(0.0)
            for group in range(groups):
                squares += load(tier.terms, (group, slot))
            for at in range(GROUP * groups, len(point)):
                squares += squared(load(centres, (at, slot)) - spread(point[np.uint64(at)]))
            save(tier.squares, slot, squares)
    return lowest(tier.squares, count)


@borrowing_part
def differs(last: np.ndarray, point: np.ndarray, low: int, high: int) -> bool:
    changes = 0
    for feature in range(np.uint64(low), np.uint64(high)):
        changes |= rank(last[feature]) ^ rank(point[feature])
    return changes != 0


@borrowing_part
def measure_again(tier: Tier, point: np.ndarray, slot: np.uint64) -> None:
    """`measure` for one cluster whose centre has moved since this point was measured."""
    centres, groups, square = tier.centres, len(tier.terms), 0.0
    for group in range(groups):
        at = GROUP * group
        w, x, y, z = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2), np.uint64(at + 3)
        a, b = centres[w, slot] - point[w], centres[x, slot] - point[x]
        c, d = centres[y, slot] - point[y], centres[z, slot] - point[z]
        tier.terms[group, slot] = term = (a * a + b * b) + (c * c + d * d)
        square += term
    for feature in range(np.uint64(GROUP * groups), np.uint64(len(point))):
        a = centres[feature, slot] - point[feature]
        square += a * a
    tier.squares[slot] = square


@borrowing_part
def forget_point(tier: Tier) -> None:
    """Have `measure` start afresh, as it must after centres change.

    `absorb` measures its cluster again instead. `found` and `merge` leave it to the `absorb` and
    the `move` that follow them.
    """
    for feature in range(len(tier.last_point)):
        tier.last_point[feature] = np.nan


@borrowing_part
def measure_gaps(tier: Tier, slot: int) -> float:
    """Fill `tier.gaps` with the squared distance to each other cluster, and return the least."""
    centres, count = tier.centres, tier.filled[0]
    for other in range(0, count, LANES):
        squares = spread(0.0)
        for feature in range(len(centres)):
            own = spread(centres[feature, np.uint64(slot)])
            squares += squared(load(centres, (feature, other)) - own)
        save(tier.gaps, other, squares)
    tier.gaps[slot] = np.inf
    return lowest(tier.gaps, count)
