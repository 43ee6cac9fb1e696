"""The content of `summary.json`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ..algorithms.settings import as_datetime
from ..formats.schemas import TABLES_OF
from .manifest import Manifest, Part, SavedModels

SESSIONS_STEP = "sessions"


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def summarise(
    manifest: Manifest,
    parts: Sequence[Part],
    models: Mapping[str, SavedModels],
    timed: bool,
    streaming: bool,
    notes: Sequence[str],
) -> dict[str, Any]:
    counts, checkpoint = manifest.counts, manifest.checkpoint
    rows: Counter[str] = Counter()
    for part in parts:
        rows[part.table] += part.rows
    reasons = {
        name: dict(Counter(getattr(counts, name)).most_common())
        for name in ("filtered", "rejected", "skipped")
    }
    totals = {name: sum(by_reason.values()) for name, by_reason in reasons.items()}
    streams = {
        stream: {
            step: saved.descriptions[stream]
            for step, saved in models.items()
            if step != SESSIONS_STEP and stream in saved.descriptions
        }
        for stream in manifest.streams
    }
    if manifest.command == "clickstream":
        mined = sum(part.hits for part in parts)
    else:
        mined = sum(step["position"] for steps in streams.values() for step in steps.values())
    frontier = checkpoint.frontier if timed else None
    return {
        "command": manifest.command,
        "lines": counts.lines,
        "accepted": counts.lines - sum(totals.values()) - rows["late"],
        "filtered": totals["filtered"],
        "rejected": totals["rejected"],
        "late": rows["late"],
        "skipped": totals["skipped"],
        "pending": counts.records - rows["late"] - mined,
        "reasons": reasons,
        "formats": counts.formats,
        "streaming": streaming,
        "final": checkpoint.final,
        "backlog": manifest.backlog,
        "mined_until": None if frontier is None else rfc3339(as_datetime(frontier)),
        "committed_at": rfc3339(datetime.now(UTC).replace(microsecond=0)),
        "notes": [*notes, *_warm_up_notes(streams)],
        "tables": {table: rows[table] for table in TABLES_OF[manifest.command]},
        "settings": manifest.settings,
        "crawler_list": manifest.crawler_list,
        "streams": streams,
    }


def _warm_up_notes(streams: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> list[str]:
    waiting = [sum(step["waiting"] for step in steps.values()) for steps in streams.values()]
    if not any(waiting):
        return []
    return [
        f"{sum(waiting):,} records of {sum(map(bool, waiting)):,} stream(s) wait until their "
        "stream has 2,000 to learn its settings from, or until --finalize."
    ]
