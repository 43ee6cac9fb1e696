"""Everything that the report says, as plain data. Each table is read once for all streams."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

import pyarrow as pa

from ...algorithms.errors import InputError, SettingsError
from ..output import Output
from ..shifts import Surroundings
from . import drift, segments
from .clusters import cluster_map, read_snapshots
from .findings import findings
from .patterns import pattern_sections
from .quality import quality_section
from .scope import Scope
from .wording import NOUNS, shown

STREAMS_SHOWN = 4
_STREAMS_LISTED = 1_000
_SECTIONS = ("segments", "patterns", "clusters", "fit", "drift")

Views = dict[str, dict[str, Any]]


def report_content(
    output: Output,
    stream: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> dict[str, Any]:
    """`views` has the findings and sections of each stream that is shown."""
    summary, streams = output.summary, output.streams
    chosen = streams[:STREAMS_SHOWN] if stream is None else [output.one_stream(stream)]
    scope = Scope(output, [name for name in chosen if output.records(name)], since, until)
    _check_range(scope)
    command, noun = summary["command"], NOUNS[summary["command"]]
    views: Views = {
        name: {"name": shown(name), "records": 0, "gaps": None} | dict.fromkeys(_SECTIONS)
        for name in scope.streams
    }
    with ThreadPoolExecutor(1) as pool:
        patterns = None if command == "clusters" else pool.submit(pattern_sections, scope, noun)
        if command != "patterns":
            _add_drift(scope, views, noun)
    if patterns:
        sections = patterns.result()
        for name, view in views.items():
            view["patterns"] = sections.get(name)
            view["no_patterns"] = summary["streams"][name].get("patterns", {}).get("explanation")
            if command == "patterns":
                view["records"] = None if scope.is_ranged else output.records(name)
    for view in views.values():
        view["findings"] = findings(view, summary, noun)
    # A report of one stream may be meant for its owner, who need not learn of the others.
    others = [name for name in streams if name not in views] if stream is None and views else []
    return {
        "summary": summary,
        "noun": noun,
        "since": since,
        "until": until,
        "views": list(views.values()),
        "stream_count": len(streams),
        "others": [(shown(name), output.records(name)) for name in others[:_STREAMS_LISTED]],
        "other_count": len(others),
        "quality": quality_section(summary),
    }


def _check_range(scope: Scope) -> None:
    if scope.since and scope.until and scope.since >= scope.until:
        raise SettingsError("--since must be before --until")
    summary = scope.output.summary
    is_timed = summary["command"] == "clickstream" or summary["mined_until"]
    if scope.is_ranged and scope.streams and not is_timed:
        raise InputError(
            f"the records in {scope.output.root} have no times, so --since and --until do not apply"
        )


def _add_drift(scope: Scope, views: Views, noun: str) -> None:
    models, are_visits = scope.small_table("models"), noun == "session"
    changes = {name: drift.model_changes(scope, rows) for name, rows in models.items()}
    last = {name: rows[-drift.EXPLAINED :].to_pylist() for name, rows in changes.items()}
    compared = {
        name: set() if are_visits else {row["model"] - back for row in rows for back in (0, 1)}
        for name, rows in last.items()
    }
    snapshots = read_snapshots(scope, compared)
    if are_visits:
        explained = _add_visits(scope, views, models, last)
    else:
        explained = {name: [] for name in views}
        for name, timeline in drift.tuple_timelines(scope).items():
            fit = drift.fit_section(timeline)
            views[name] |= {"fit": fit, "records": fit["count"], "gaps": timeline.gaps()}
    for name, view in views.items():
        frames = snapshots[name].frames
        features = _features(scope.output, name, len(frames[0]["centre"][0]) if frames else 0)
        if not are_visits:
            explained[name] = [drift.tuple_change(m, snapshots[name], features) for m in last[name]]
        if view["records"] or frames:
            view["drift"] = drift.drift_section(changes[name], explained[name])
        if frames:
            view["clusters"] = {"chart": cluster_map(frames, features, noun, are_visits)}


def _add_visits(
    scope: Scope, views: Views, models: dict[str, pa.Table], last: dict[str, list[dict[str, Any]]]
) -> dict[str, list[dict[str, Any]]]:
    """Adds the segments, and gives each stream's explained changes."""
    steps, parts = scope.output.summary["streams"], scope.parts("sessions")
    visits, around = {}, {}
    for name, table in scope.small_table("segments").items():
        categories = steps[name]["vectors"]["categories"]
        promised = 0 if scope.is_ranged else scope.output.records(name)
        visits[name] = segments.Visits(parts, table, categories, promised)
        around[name] = Surroundings(last[name], models[name], categories)
    # A change near an end of the range is explained by sessions outside it.
    needed = scope.output.parts("sessions") if any(last.values()) else parts
    for name, rows in scope.read(needed):
        around[name].add(rows)
        if (rows := scope.in_range(rows)).num_rows:
            visits[name].add(rows)
    for name, seen in visits.items():
        if seen.count:
            section = seen.section(steps[name]["segments"])
            views[name] |= {"segments": section, "records": seen.count}
            views[name]["gaps"] = seen.activity.gaps()
    return {name: list(map(drift.visit_change, last[name], around[name].shifts())) for name in last}


def _features(output: Output, stream: str, width: int) -> list[str]:
    steps, settings = output.summary["streams"][stream], output.summary["settings"]
    names = steps["vectors"]["categories"] if "vectors" in steps else settings.get("features") or []
    if len(names) != width:
        return [f"feature {number}" for number in range(1, width + 1)]
    # The columns of a table without a header are named by number.
    return [f"column {name}" if name.isdigit() else shown(name) for name in names]
