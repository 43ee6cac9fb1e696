"""Measures trials in processes of their own, and prints comparisons."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
_STOPWATCH = Path(__file__).with_name("stopwatch.py")
_QUICK_DIVISOR = 50


class BenchError(Exception):
    """A contender failed, or two that compute the same thing disagree."""


@dataclass(frozen=True)
class Trial:
    command: Sequence[Any] = ()
    answers: bool = False
    """Its last line is JSON. `seconds` there replaces the time of the whole process."""
    environment: Mapping[str, str] = field(default_factory=dict)
    afterwards: Callable[[], object] | None = None
    missing: str | None = None
    """Why it cannot run."""


@dataclass(frozen=True)
class Result:
    seconds: float = 0
    megabytes: float = 0
    answer: Mapping[str, Any] = field(default_factory=dict)
    missing: str | None = None

    @property
    def rate(self) -> float:
        return self.answer["records"] / self.seconds

    def of(self, records: int) -> "Result":
        return replace(self, answer={**self.answer, "records": records})

    def extended(self, idle: "Result", records: int) -> "Result":
        """As if run on so many records, paying just once for the start-up that `idle` shows."""
        if self.missing:
            return self
        working = self.seconds - idle.seconds
        if working <= 0:
            return Result(missing="its input is too small to tell work from start-up")
        seconds = idle.seconds + working * records / self.answer["records"]
        return replace(self, seconds=seconds).of(records)


def driftmine(*arguments: Any) -> Trial:
    return Trial([Path(sys.executable).with_name("driftmine"), *arguments])


def job(command: str, source: Path, output: Path, *options: Any) -> Trial:
    return driftmine(command, source, "--output", output, "--overwrite", *options)


def call(function: str, needs: str | None = None, **arguments: Any) -> Trial:
    """A function of `contenders`, which may need a package of the `bench` extra."""
    if needs and not find_spec(needs):
        return Trial(missing=f"no module {needs}; install the `bench` extra")
    text = json.dumps(arguments, default=str)
    return Trial([sys.executable, "-m", f"{__package__}.contenders", function, text], answers=True)


def run_once(trial: Trial) -> Result:
    if trial.missing:
        return Result(missing=trial.missing)
    command = [str(word) for word in trial.command]
    done = subprocess.run(
        [sys.executable, "-I", "-S", _STOPWATCH, *command],
        cwd=ROOT,
        # An installed package has its bytecode, as the peers do; a checkout has to write it.
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **trial.environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise BenchError(f"`{' '.join(command)}` failed:\n{done.stderr[-2000:]}")
    *printed, last = done.stdout.rstrip().split("\n")
    measured = json.loads(last)
    answer = json.loads(printed[-2]) if trial.answers else {"stderr": done.stderr}
    if trial.afterwards:
        trial.afterwards()
    return Result(answer.get("seconds", measured["seconds"]), measured["megabytes"], answer)


def agree(what: str, ours: Any, theirs: Any) -> None:
    if not ours or ours != theirs:
        raise BenchError(f"{what} differ: {str(ours)[:300]} against {str(theirs)[:300]}")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    print(f"### {title}\n", lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n")


def note(text: str) -> None:
    print(text + "\n", flush=True)


@dataclass
class Bench:
    data: Path
    cache: Path
    quick: bool
    repeats: int
    verdicts: Counter[str] = field(default_factory=Counter)

    def size(self, full: int) -> int:
        return full // _QUICK_DIVISOR if self.quick else full

    def scratch(self, name: str) -> Path:
        folder = self.cache / ("quick-runs" if self.quick else "runs")
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def measure(self, trials: Mapping[Any, Trial], repeats: int | None = None) -> dict[Any, Result]:
        """Medians of rounds, each of which runs every trial once, in order."""
        rounds = [list(map(run_once, trials.values())) for _ in range(repeats or self.repeats)]
        return {
            name: replace(
                runs[-1],
                seconds=median(run.seconds for run in runs),
                megabytes=max(run.megabytes for run in runs),
            )
            for name, *runs in zip(trials, *rounds, strict=True)
        }

    def verdict(self, met: bool | None) -> str:
        word = {True: "met", False: "MISSED", None: "not run"}[met]
        self.verdicts[word] += 1
        return word

    def compare(
        self, title: str, unit: str, rows: Iterable[tuple[str, Result, str, Result, float | None]]
    ) -> None:
        """Each row is the work, our result, a peer's name and result, and the least ratio."""
        lines = []
        for work, ours, name, theirs, target in rows:
            start = work, f"{ours.rate:,.0f}", f"{ours.megabytes:,.0f}", name
            wanted = f"{target:.2g}x" if target else ""
            if theirs.missing:
                lines.append(
                    (*start, "", "", "", wanted, f"{self.verdict(None)}: {theirs.missing}")
                )
                continue
            ratio = ours.rate / theirs.rate
            figures = f"{theirs.rate:,.0f}", f"{theirs.megabytes:,.0f}", f"{ratio:,.2f}x"
            lines.append(
                (*start, *figures, wanted, self.verdict(ratio >= target) if target else "")
            )
        header = (
            "Work",
            f"{unit}/s",
            "MB",
            "Against",
            f"{unit}/s",
            "MB",
            "Ratio",
            "Target",
            "Result",
        )
        print_table(title, header, lines)


def fastest(results: Mapping[str, Result]) -> str | None:
    """The name of the peer to beat, if any ran."""
    ran = [name for name, result in results.items() if not result.missing]
    return max(ran, key=lambda name: results[name].rate, default=None)
