"""What several contenders need, so that they get the same input and answer in the same way."""

import hashlib
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

Answer = dict[str, Any]


def read_baskets(path: str, stop: int) -> list[tuple[int, ...]]:
    with open(path) as file:
        return [tuple(map(int, line.split())) for line in islice(file, stop)]


def as_dicts(path: str, stop: int, signed: bool) -> list[dict[str, float]]:
    """Segments take no negative numbers."""
    points = np.load(path, mmap_mode="r")[:stop, :-1]
    points = points if signed else np.abs(points)
    names = [f"x{n}" for n in range(points.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in points.tolist()]


def digest(itemsets: Iterable[tuple[Iterable[Any], int]]) -> str:
    """The same for the same itemsets and counts, in any order."""
    rows = sorted((sorted(map(int, items)), count) for items, count in itemsets)
    if not rows:
        raise ValueError("no itemset was found, so there is nothing to compare")
    return f"{len(rows)} itemsets, {hashlib.sha256(repr(rows).encode()).hexdigest()[:16]}"
