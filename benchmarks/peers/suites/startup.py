"""Small jobs"""

import tempfile
from dataclasses import replace
from pathlib import Path

from .. import inputs
from ..harness import Bench, driftmine, job, note, print_table, run_once

LINES = 10_000


def prepare(bench: Bench) -> Path:
    return inputs.generated(bench, "log", LINES, "log")


def run(bench: Bench, log: Path) -> None:
    output = bench.scratch("small")
    small = job("clickstream", log, output)
    limited = {
        f"`clickstream`, {LINES:,} lines": (small, 4),
        "`query -k 5`": (driftmine("query", output, "-k", 5), 1),
        "`export sessions`": (driftmine("export", output, "sessions"), 1),
        "`--help`": (driftmine("--help"), 0.5),
    }
    for trial, _ in limited.values():
        run_once(trial)
    results = bench.measure({name: trial for name, (trial, _) in limited.items()})
    rows = [(name, results[name], limit) for name, (_, limit) in limited.items()]
    with tempfile.TemporaryDirectory() as empty:
        cold = run_once(replace(small, environment={"NUMBA_CACHE_DIR": empty}))
    rows.append(("`clickstream` with no compiled kernels (one run)", cold, 30))
    print_table(
        "Whole processes",
        ("Command", "Seconds", "MB", "Target", "Result"),
        [
            (
                name,
                f"{r.seconds:.2f}",
                f"{r.megabytes:.0f}",
                f"{n} s",
                bench.verdict(r.seconds <= n),
            )
            for name, r, n in rows
        ],
    )
    explained = "compil" in cold.answer["stderr"].lower()
    note(f"The first run says that it is compiling: {bench.verdict(explained)}.")
