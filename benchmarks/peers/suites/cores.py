"""One core against two"""

import os
import shlex
from pathlib import Path
from typing import Any

from .. import inputs
from ..harness import Bench, Trial, note, run_once
from .clickstream import LINES, main_job


def prepare(bench: Bench) -> tuple[Path, Path]:
    log = inputs.generated(bench, "log", bench.size(LINES), "log")
    return log, inputs.head(bench, log, 5_000)


def run(bench: Bench, files: tuple[Path, Path]) -> None:
    (log, warm_up), lines = files, bench.size(LINES)
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        note(f"{bench.verdict(None)}: this machine has one core.")
        return

    def on(*chosen: int) -> list[Any]:
        own = bench.scratch(f"cores-{chosen[0]}")
        return ["taskset", "-c", ",".join(map(str, chosen)), *main_job(log, own).command]

    run_once(main_job(warm_up, bench.scratch("cores")))
    first, second = (shlex.join(map(str, on(core))) for core in cores[:2])
    apart = Trial(["sh", "-c", f"{first} & {second} && wait $!"])
    trials = {1: Trial(on(cores[0])), 2: Trial(on(*cores[:2])), "apart": apart}
    one, two, pair = bench.measure(trials).values()
    row = "Two cores", two.of(lines), "One core", one.of(lines), 1.6
    bench.compare(f"The main job on {lines:,} combined lines", "Lines", [row])
    note(
        "Two separate jobs, one on each core, together reach "
        f"{2 * one.seconds / pair.seconds:.2f} times one core: what this machine gives to work "
        "that shares nothing."
    )
