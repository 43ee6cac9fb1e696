"""pyfim, River and scikit-learn. Each gets its input in memory, in the form that it likes best."""

from collections.abc import Sequence
from math import log
from time import perf_counter
from timeit import repeat
from typing import Any

from .shared import Answer, as_dicts, digest, read_baskets

_BIRCH_BATCH = 10_000
_BIRCH_THRESHOLDS = (0.25, 0.3, 0.35, 0.4, 0.45, 0.5)


def pyfim(
    path: str, window: int, step: int, least: int, positions: Sequence[int], checked: Sequence[int]
) -> Answer:
    """Mines the window that ends at each position, by the faster of Eclat and FP-growth."""
    import fim

    baskets = read_baskets(path, max(positions))

    def mine(method: Any, position: int) -> list[tuple[tuple[int, ...], int]]:
        return method(baskets[position - window : position], target="c", supp=-least, report="a")

    method = min(
        (fim.eclat, fim.fpgrowth),
        key=lambda method: min(repeat(lambda: mine(method, positions[0]), number=1, repeat=2)),
    )
    start = perf_counter()
    for position in positions:
        mine(method, position)
    seconds, digests = perf_counter() - start, {}
    for position in checked:
        found = {frozenset(items): count for items, count in mine(method, position)}
        # pyfim leaves out the itemset that every transaction holds.
        if everywhere := frozenset.intersection(*map(frozenset, baskets[:position][-window:])):
            found[everywhere] = window
        digests[position] = digest(found.items())
    return {"seconds": seconds, "records": len(positions) * step, "digests": digests}


def river(name: str, path: str, stop: int, signed: bool = True, **settings: Any) -> Answer:
    from river import cluster

    records = as_dicts(path, stop, signed)
    model, start = getattr(cluster, name)(**settings), perf_counter()
    for record in records:
        model.learn_one(record)
    seconds = perf_counter() - start
    found = len(model.micro_clusters) if name == "DBSTREAM" else None
    return {"seconds": seconds, "records": len(records), "clusters": found}


def birch(path: str, stop: int, clusters: int) -> Answer:
    """On unit vectors, with the threshold that gives nearest to so many clusters on a sample."""
    import numpy as np
    from sklearn.cluster import Birch
    from sklearn.preprocessing import normalize

    points = normalize(np.load(path, mmap_mode="r")[:stop])

    def fit(threshold: float, rows: Any) -> int:
        model = Birch(threshold=threshold, n_clusters=None, compute_labels=False)
        for first in range(0, len(rows), _BIRCH_BATCH):
            model.partial_fit(rows[first : first + _BIRCH_BATCH])
        return len(model.subcluster_centers_)

    threshold = min(_BIRCH_THRESHOLDS, key=lambda t: abs(log(fit(t, points[:2_000]) / clusters)))
    start = perf_counter()
    found = fit(threshold, points)
    return {"seconds": perf_counter() - start, "records": len(points), "clusters": found}
