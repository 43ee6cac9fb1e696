"""One stream's segments, patterns and model changes, as a job's summary shows them."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
from rich.console import Console

from ..algorithms.pstream.snapshots import STATES, centres_and_scale
from ..results.history import dimension_names
from ..results.output import Output
from ..results.shifts import shifts
from .terminal_tables import counted, lift_text, print_table, say, share, together, when

_ROWS_SHOWN = 10
_CHANGES_SHOWN = 5
_FEATURES_SHOWN = 12
_MUCH_OTHER = 0.3
_UNEQUAL_SPREAD = 100


def print_findings(console: Console, output: Output, stream: str, noun: str) -> None:
    steps = output.summary["streams"][stream]
    for step, show in (("segments", _segments), ("patterns", _patterns), ("clusters", _clusters)):
        if step in steps:
            show(console, output, stream, steps[step], noun)


def _segments(
    console: Console, output: Output, stream: str, facts: dict[str, Any], noun: str
) -> None:
    segments = output.table("segments", stream).sort_by([("size", "descending")]).to_pylist()
    shown, sessions = segments[:_ROWS_SHOWN], facts["position"]
    title = f"Segments: {len(segments):,} at similarity {facts['similarity']:.3g}"
    if len(shown) < len(segments):
        covered = sum(segment["size"] for segment in shown) / sessions
        title += f"; the largest {len(shown)} hold {covered:.0%} of the {noun}s"
    rows = [
        (
            *(str(row["segment"]), f"{row['size']:,}", share(row["size"] / sessions)),
            *(f"{sum(row['vector']):.1f}", row["name"]),
        )
        for row in shown
    ]
    print_table(console, title, ["id", f"{noun}s", "share", "hits", "where the hits go"], rows)
    if overflow := facts["overflow"]:
        _advise(
            console,
            f"{counted(overflow, noun)} ({share(overflow / sessions)}) matched no segment once "
            f"there were {len(segments):,}, and have segment -1. Lower --similarity, or raise "
            "--max-segments.",
        )
    hits = sum(np.multiply(row["vector"], row["size"]) for row in segments)
    if (other := np.asarray(hits)[-1] / np.sum(hits)) >= _MUCH_OTHER:
        _advise(
            console,
            f"{other:.0%} of the hits are in the category other. `driftmine inspect` suggests "
            "--category rules to start from.",
        )


def _patterns(
    console: Console, output: Output, stream: str, facts: dict[str, Any], noun: str
) -> None:
    report = output.table("current_patterns", stream).sort_by([("support", "descending")])
    window = min(facts["position"], output.summary["settings"]["window"])
    patterns = report.select(["items", "support", "lift"]).slice(0, 5_000).to_pylist()
    sets = _distinct([row for row in patterns if len(row["items"]) > 1])
    count = f"{report.num_rows:,}" if patterns else "none"
    print_table(
        console,
        f"Patterns: {count} in the last {counted(window, noun)}"
        + ("; the most striking by support and lift" if sets else ""),
        ["support", "lift", "items"],
        [
            (share(row["support"]), lift_text(row["lift"]), together(row["items"]))
            for row in sets or patterns[:_ROWS_SHOWN]
        ],
    )
    if sets:
        say(console, "Lift is how many times as often as by chance.", "dim", indent=2)
    elif patterns:
        _advise(console, "No two items are frequent together; a lower --support may find some.")
    elif facts.get("explanation"):
        _advise(console, facts["explanation"])


def _distinct(patterns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The most striking patterns, commonest first, of which each has at least half new items.

    Ranking by support alone would list the pairs of a few popular items.
    """
    seen: set[str] = set()
    chosen: list[dict[str, Any]] = []
    for row in sorted(patterns, key=lambda row: -row["support"] * math.log(row["lift"] or 1)):
        is_fresh = 2 * len(seen.intersection(row["items"])) <= len(row["items"])
        if is_fresh and len(chosen) < _ROWS_SHOWN:
            seen.update(row["items"])
            chosen.append(row)
    return sorted(chosen, key=lambda row: -row["support"])


def _clusters(
    console: Console, output: Output, stream: str, facts: dict[str, Any], noun: str
) -> None:
    now = output.table("current_snapshots", stream)
    models = output.table("models", stream).sort_by("position").to_pylist()[1:]
    shown, is_site = models[-_CHANGES_SHOWN:], output.summary["command"] == "clickstream"
    title = f"Model changes: {len(models):,}" if models else "Model changes: none"
    if len(shown) < len(models):
        title += f", the last {len(shown)} shown"
    if is_site:
        headers = ["began", f"noticed at {noun}", "share of a visit's hits, before and after"]
        print_table(console, title, headers, _shifts(output, stream, shown))
    else:
        timed = any(model["time"] for model in shown)
        rows = [
            [str(m["model"]), f"{m['position']:,}", *([when(m["time"])] if timed else []), _why(m)]
            for m in shown
        ]
        print_table(console, title, ["model", "position", *["time"] * timed, "why"], rows)
    states = now["state"].to_pylist()
    counts = ", ".join(f"{states.count(s):,} {s}" for s in reversed(STATES) if s in states)
    outliers = share(facts["outliers"] / facts["position"])
    say(console, f"Micro-clusters now: {counts}. Outliers: {outliers} of the {noun}s.", indent=2)
    if not is_site:
        _features(console, now, dimension_names(output, stream), output.summary["settings"])


def _shifts(output: Output, stream: str, models: list[dict[str, Any]]) -> list[list[str]]:
    rows = []
    for shift in shifts(output, stream, models):
        changes = [f"{c.category} {c.before:.0%} -> {c.after:.0%}" for c in shift.changes[:3]]
        first, *others = changes or ["no single category stands out"]
        rows += [[when(shift.began), f"{shift.position:,}", first], *(["", "", c] for c in others)]
    return rows


def _why(model: dict[str, Any]) -> str:
    if model["reason"] == "outliers":
        return f"the old model accepted {model['accepted_share']:.0%} of the recent tuples"
    return f"the tuples' mean moved by {model['shift']:.0%} of their spread"


def _features(console: Console, now: pa.Table, names: list[str], settings: dict[str, Any]) -> None:
    more = f" and {len(names) - _FEATURES_SHOWN:,} more" if len(names) > _FEATURES_SHOWN else ""
    say(
        console, f"Features ({len(names):,}): {', '.join(names[:_FEATURES_SHOWN])}{more}.", indent=2
    )
    spreads = centres_and_scale(now)[0].std(axis=0)
    if settings["scale"] == "none" and spreads.any():
        ratio = spreads.max() / np.quantile(spreads[spreads > 0], 0.5, method="lower")
        if ratio >= _UNEQUAL_SPREAD:
            _advise(
                console,
                f"Feature {names[spreads.argmax()]} varies {ratio:,.0f} times as much as the "
                "median one, which thus hardly counts. --scale standard weighs them alike.",
            )


def _advise(console: Console, text: str) -> None:
    say(console, text, "yellow", indent=2)
