"""The report's model changes, each with what changed."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...algorithms.columns import numbers
from ...algorithms.settings import as_micros
from ..shifts import Shift
from .clusters import Snapshots, marks, moved_features
from .scope import Scope
from .timeline import Timeline
from .wording import axis_times, percent, period, place, shown

EXPLAINED = 30
"""Only the last so many changes are."""
_MARKED = 500
_CATEGORIES = 4


def model_changes(scope: Scope, models: pa.Table) -> pa.Table:
    """The rows of one stream's `models` that are changes in the range, in order."""
    return scope.in_range(models.filter(numbers(models["position"]) > 1)).sort_by("position")


def drift_section(changes: pa.Table, explained: list[dict[str, Any]]) -> dict[str, Any]:
    marked = changes.slice(max(changes.num_rows - _MARKED, 0))
    earlier = marked.slice(0, marked.num_rows - len(explained))
    first = changes.num_rows - len(explained) + 1
    return {
        "count": changes.num_rows,
        "changes": [change | {"number": n} for n, change in enumerate(explained, first)],
        "chart": {
            "x": marks(earlier) + [change["mark"] for change in explained],
            "first": changes.num_rows - marked.num_rows + 1,
        },
    }


def visit_change(model: dict[str, Any], shift: Shift) -> dict[str, Any]:
    return {
        "at": place(shift.began, shift.position, "session"),
        "mark": axis_times(np.array([as_micros(shift.began)]))[0],
        "noticed": place(shift.noticed, shift.position, "session"),
        "position": shift.position,
        "why": _why(model, "session"),
        "moves": [
            {"name": shown(change.category), "before": change.before, "after": change.after}
            | {"spelled": (percent(change.before), percent(change.after))}
            for change in shift.changes[:_CATEGORIES]
        ],
    }


def tuple_change(
    model: dict[str, Any], snapshots: Snapshots, features: list[str]
) -> dict[str, Any]:
    old, new = (snapshots.lasts.get(number) for number in (model["model"] - 1, model["model"]))
    time, position = model["time"], model["position"]
    return {
        "at": place(time, position, "tuple"),
        "mark": axis_times(np.array([as_micros(time)]))[0] if time else position,
        "noticed": None,
        "position": position,
        "why": _why(model, "tuple"),
        "moves": moved_features(old, new, features) if old and new else [],
    }


def _why(model: dict[str, Any], noun: str) -> str:
    if model["reason"] == "outliers":
        fitted = f"Only {percent(model['accepted_share'])}" if model["accepted_share"] else "None"
        return (
            f"{fitted} of the recent {noun}s fitted the old "
            f"clusters, where {percent(model['expected_share'])} were expected to."
        )
    return f"The mean of the recent {noun}s moved by {model['shift']:.0%} of their spread."


def tuple_timelines(scope: Scope) -> dict[str, Timeline]:
    """The tuples of each stream that has any in the range; label 1 is an outlier."""
    parts, timelines = scope.parts("assignments"), {}
    is_timed = any(part.first is not None for part in parts)
    mark = "time" if is_timed else "position"
    for stream, rows in scope.scan(parts):
        if stream not in timelines:
            timelines[stream] = Timeline(parts, 2)
        is_outside = numbers(rows["tier"].fill_null(0)) != 1
        timelines[stream].add(numbers(rows[mark]) - (not is_timed), is_outside.astype(np.int64))
    return timelines


def fit_section(timeline: Timeline) -> dict[str, Any]:
    """How many tuples the model in force did not take, over time."""
    series = timeline.series(np.arange(2))
    middles, totals = series.starts + series.width // 2, series.counts.sum(axis=1)
    return {
        "count": int(totals.sum()),
        "is_timed": timeline.is_timed,
        "share": series.counts[:, 1].sum() / totals.sum(),
        "bin": period(series.width / 1e6) if timeline.is_timed else f"{series.width:,} tuples",
        "chart": {
            "x": axis_times(middles) if timeline.is_timed else middles.tolist(),
            "totals": totals.tolist(),
            "unfitted": series.counts[:, 1].tolist(),
        },
    }
