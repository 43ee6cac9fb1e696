"""The P-Stream library"""

from functools import partial
from pathlib import Path

import numpy as np

from .. import inputs, tools
from ..harness import Bench, call, fastest, note

GAUSSIANS, KDD = 400_000, 494_021
CLUSTREAM_TUPLES, DBSTREAM_TUPLES = 8_000, 30_000
MOA_HORIZON = 1_000
"""MOA's default. ClusTree then forgets so fast that it ends with 5 to 15 clusters at any height."""
LONG_HORIZON = 1_000_000


def prepare(bench: Bench) -> dict[str, Path]:
    return {
        "Gaussians, 20 dimensions": inputs.gaussian_tuples(bench, bench.size(GAUSSIANS)),
        "KDD Cup 99": inputs.kdd_tuples(bench, bench.size(KDD)),
    }


def run(bench: Bench, files: dict[str, Path]) -> None:
    rows, few = [], bench.size(DBSTREAM_TUPLES)
    for work, path in files.items():
        tuples, columns = np.load(path, mmap_mode="r").shape
        fewest = 1_000 if bench.quick else CLUSTREAM_TUPLES
        moa = partial(tools.java, "Moa", path, columns - 1)
        peers = bench.measure(
            {
                "driftmine": call("library.clusters", path=path),
                "MOA ClusTree, height 3": moa("ClusTree", tuples, 3, MOA_HORIZON),
                "MOA ClusTree, height 5, long horizon": moa("ClusTree", tuples, 5, LONG_HORIZON),
                "MOA CluStream": moa("CluStream", fewest, 100, MOA_HORIZON),
                "River DBSTREAM": call(
                    "packages.river", "river", name="DBSTREAM", path=path, stop=few
                ),
            }
        )
        ours = peers.pop("driftmine")
        for name, peer in peers.items():
            detail = " ({records:,} tuples, {clusters} clusters)"
            label = name if peer.missing else name + detail.format(**peer.answer)
            rows.append((work, ours, label, peer, 8 if name == fastest(peers) else None))
    bench.compare("100 micro-clusters", "Tuples", rows)
    note(
        "The algorithms differ, so results are not compared. P-Stream also weighs probabilities, "
        "labels each tuple and makes snapshots; the peers only learn. P-Stream compares a tuple "
        "with all 100 micro-clusters, and ClusTree with at most 3 on each level. At height 3 "
        "ClusTree keeps under 10; at height 5 with a long horizon, about 100. Slow peers get the "
        "stream's first tuples. KDD Cup 99 is scaled to the range 0 to 1 for all. The JVM is "
        "warmed, and no time includes start-up or reading. The target is against the fastest peer."
    )
