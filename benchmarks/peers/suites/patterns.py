"""The TDMCS library"""

from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from .. import inputs, tools
from ..contenders.shared import digest
from ..harness import Bench, agree, call, note


class Case(NamedTuple):
    file: str
    window: int
    support: float
    spmf_transactions: int = 0
    """The first window, or as much of it as SPMF learns in bearable time."""


CASES = {
    "msnbc": Case("msnbc990928.seq.gz", 100_000, 0.001, 100_000),
    "retail": Case("retail.dat.gz", 20_000, 0.002, 5_000),
    "T10I4": Case("T10I4D100K.dat.gz", 20_000, 0.002),
    "mushroom": Case("mushroom.dat.gz", 2_000, 0.1),
}
TARGETS = {10: 2, 1_000: 10}
"""The least ratio to pyfim, by the reports in a window."""
SPMF_TARGET = 50
MOST_REPORTS, MOST_PYFIM_WINDOWS, CHECKED = 500, 30, 3
DECAYS = ("none", "auto")


def prepare(bench: Bench) -> dict[str, Path]:
    return {name: inputs.baskets(bench, case.file) for name, case in CASES.items()}


def run(bench: Bench, files: dict[str, Path]) -> None:
    for reports in TARGETS:
        rows = [
            row for name, path in files.items() for row in _pyfim_rows(bench, name, path, reports)
        ]
        bench.compare(f"A report every N/{reports:,}", "Transactions", rows)
    cases = "; ".join(f"{name} {case.window:,}, {case.support}" for name, case in CASES.items())
    note(
        f"N and θ: {cases}. Timing starts when the window is full, and covers up to {MOST_REPORTS} "
        f"reports. pyfim mines up to {MOST_PYFIM_WINDOWS} of those windows afresh, evenly spaced, "
        "without decay or lift, in one thread; TDMCS runs two searches at a time. Where pyfim "
        f"ran, its itemsets and counts in {CHECKED} windows equal those of `decay=none`."
    )
    rows = [row for name, path in files.items() for row in _spmf_rows(bench, name, path)]
    bench.compare(f"From an empty window, a report every N/{max(TARGETS):,}", "Transactions", rows)
    note(
        "Both start empty and learn the same transactions. Where SPMF ran, they end with equal "
        "frequent itemsets and counts. CloStream keeps every closed itemset, however rare, and "
        "slows as it goes, so the ratio grows with the input. It has one thread against our two, "
        "makes no reports and has no decay."
    )


def _pyfim_rows(bench: Bench, name: str, path: Path, reports: int) -> list[Any]:
    _, window, support, _ = CASES[name]
    step = window // reports
    last = window + step * (CHECKED if bench.quick else MOST_REPORTS)
    positions = range(window + step, min(last, path.read_bytes().count(b"\n")) + 1, step)
    sample = list(positions[:: ceil(len(positions) / MOST_PYFIM_WINDOWS)])
    checked = sample[:: ceil(len(sample) / CHECKED)]
    shape = {"path": path, "window": window, "step": step}
    ours = {**shape, "support": support, "stop": positions[-1]}
    theirs = {**shape, "least": _least(support, window), "positions": sample, "checked": checked}
    trials = {
        "none": call("library.patterns", **ours, decay="none", checked=checked),
        "auto": call("library.patterns", **ours),
        "pyfim": call("packages.pyfim", "fim", **theirs),
    }
    results = bench.measure(trials)
    if not results["pyfim"].missing:
        digests = (results[who].answer["digests"] for who in ("none", "pyfim"))
        agree(f"Our itemsets of {name} and pyfim's", *digests)
    return [
        (f"{name}, decay {decay}", results[decay], "pyfim", results["pyfim"], TARGETS[reports])
        for decay in DECAYS
    ]


def _spmf_rows(bench: Bench, name: str, path: Path) -> list[Any]:
    _, window, support, count = CASES[name]
    if not count:
        return []
    count //= 10 if bench.quick else 1
    ours = {"path": path, "stop": count, "window": window, "step": window // max(TARGETS)}
    trials = {
        decay: call("library.first_window", **ours, support=support, decay=decay)
        for decay in DECAYS
    }
    results = bench.measure(
        trials | {"spmf": tools.java("Spmf", path, count, _least(support, count))}
    )
    spmf = results["spmf"]
    if not spmf.missing:
        digests = results["none"].answer["digest"], digest(spmf.answer["itemsets"])
        agree(f"Our itemsets of {name} and SPMF's", *digests)
    work = f"{name}, first {count:,}, decay"
    return [
        (f"{work} {decay}", results[decay], "SPMF CloStream", spmf, SPMF_TARGET) for decay in DECAYS
    ]


def _least(support: float, transactions: int) -> int:
    return ceil(round(support * transactions, 6))
