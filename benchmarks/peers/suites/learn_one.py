"""One record at a time"""

from pathlib import Path

from .. import inputs
from ..harness import Bench, call, fastest, note

RECORDS, RIVER_RECORDS = 100_000, 5_000
RIVER = {
    "KMeans": {"n_clusters": 25, "seed": 0},
    "STREAMKMeans": {"n_clusters": 25, "chunk_size": 100, "seed": 0},
    "DBSTREAM": {},
    "DenStream": {"epsilon": 0.5},
}


def prepare(bench: Bench) -> dict[str, Path]:
    tuples = inputs.gaussian_tuples(bench, bench.size(RECORDS))
    baskets = inputs.baskets(bench, "T10I4D100K.dat.gz")
    return {"PStream": tuples, "CosineSegments": tuples, "TDMCS": baskets}


def run(bench: Bench, files: dict[str, Path]) -> None:
    few = {"path": files["PStream"], "stop": 1_000 if bench.quick else RIVER_RECORDS}
    ours = {
        miner: call("library.learn_one", miner=miner, path=path, stop=bench.size(RECORDS))
        for miner, path in files.items()
    }
    theirs = {
        name: call("packages.river", "river", name=name, signed=False, **few, **settings)
        for name, settings in RIVER.items()
    }
    results = bench.measure(ours | theirs)
    river = {name: results[name] for name in RIVER}
    best = fastest(river) or "KMeans"
    rows = [(miner, results[miner], f"River {best}", river[best], 2) for miner in files]
    bench.compare("`learn_one`", "Records", rows)
    rates = [f"{name} {peer.rate:,.0f}/s" for name, peer in river.items() if not peer.missing]
    note(
        "Dicts of 20 magnitudes from 25 Gaussians; TDMCS gets T10I4 baskets, and mines once at the "
        f"end. Our times include a closing read of the result. River, on the first {few['stop']:,} "
        f"and with k = 25 where it needs one: {', '.join(rates) or 'not run'}."
    )
