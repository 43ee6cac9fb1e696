"""A stream's snapshots and pattern reports at a position or time, from as few files as possible.

A stream's positions rise from commit to commit, and with time, so bisection finds the right files.
"""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..algorithms.columns import numbers
from ..algorithms.errors import InputError
from ..algorithms.pstream.snapshots import locate
from ..formats.avro.records import Records
from .manifest import Part
from .output import Output
from .summary import rfc3339

Moment = int | datetime
"""A position, or a time with a zone."""

_MAKERS = {"clusters": "clickstream or clusters", "patterns": "clickstream or patterns"}


class Report(NamedTuple):
    position: int
    time: datetime | None
    patterns: pa.Table


class _Found(NamedTuple):
    commit: int
    position: int
    pieces: list[tuple[int, Records]]
    """Each with its part's place in the table."""


def mined_stream(output: Output, step: str, stream: str | None) -> str:
    """The named or only stream, if its `clusters` or `patterns` model has learned anything."""
    command = output.summary["command"]
    if command not in ("clickstream", step):
        raise InputError(
            f"{output.root} was made by `driftmine {command}`, and has no {step}; "
            f"they come from {_MAKERS[step]}"
        )
    stream = output.one_stream(stream)
    if not output.summary["streams"][stream].get(step, {}).get("position"):
        raise InputError(
            f"nothing of stream {stream!r} is mined yet; its records wait for more input, or for "
            f"`driftmine {command} --finalize`"
        )
    return stream


def dimension_names(output: Output, stream: str) -> list[str]:
    """What each place in the stream's vectors and centres stands for."""
    if output.summary["command"] == "clickstream":
        return output.summary["streams"][stream]["vectors"]["categories"]
    return output.summary["settings"]["features"]


def snapshot(output: Output, stream: str, at: Moment | None = None) -> pa.Table:
    """The rows of the last full snapshot at or before `at`; by default, of the clusters now."""
    return _last_at(output, "snapshots", stream, at)


def report(output: Output, stream: str, at: Moment | None = None) -> Report:
    """The last pattern report at or before `at`; by default, the patterns now."""
    settings = output.summary["settings"]
    step = settings["step"] or max(1, settings["window"] // 10)
    now = output.summary["streams"][stream]["patterns"]["position"]
    # A report without patterns has no rows, but the settings tell where reports fell.
    due = 0
    if at is None or isinstance(at, int):
        due = now if at is None or at >= now else at - at % step
    rows = _last_at(output, "patterns", stream, at, may_be_empty=due > 0)
    if not rows.num_rows or rows["position"][0].as_py() < due:
        return Report(due, None, rows.slice(0, 0))
    return Report(rows["position"][0].as_py(), rows["time"][0].as_py(), rows)


def snapshots_between(
    output: Output, stream: str, start: Moment | None = None, end: Moment | None = None
) -> pa.Table:
    """The snapshot rows from `start` to `end`, both included, with the clusters as they are now."""
    now = snapshot(output, stream)
    commits = _commits(output, "snapshots")
    if start is not None and (before := _search(output, "snapshots", stream, start)):
        commits = [parts for parts in commits if parts[0].commit >= before.commit]
    kept = [_within(now, start, end)]
    for parts in commits:
        passed_end = False
        for records in _read(output, parts, stream):
            rows = records.select()
            passed_end |= _within(rows, None, end).num_rows < rows.num_rows
            is_repeat = numbers(rows["position"]) == now["position"][0].as_py()
            is_repeat &= numbers(rows["model"]) == now["model"][0].as_py()
            kept.append(_within(rows.filter(~is_repeat), start, end))
        if passed_end:
            break
    found = pa.concat_tables(kept)
    if not found.num_rows:
        raise InputError(f"no snapshot lies in this range; {_extent(output, 'snapshots', stream)}")
    return found


def place(position: int, time: datetime | None) -> str:
    return f"position {position:,}" + (f" ({rfc3339(time)})" if time else "")


def whole_only(rows: Records) -> Records:
    """Without the rows of snapshots that hold only some clusters."""
    return rows.filter(numbers(rows["full"])) if "full" in rows.column_names else rows


def _last_at(
    output: Output, table: str, stream: str, at: Moment | None, may_be_empty: bool = False
) -> pa.Table:
    now = output.table(f"current_{table}", stream)
    if at is None or _within(now, None, at).num_rows:
        return now
    found = _search(output, table, stream, at)
    if found is None and not may_be_empty:
        kind = "full snapshot" if table == "snapshots" else "report"
        moment = rfc3339(at) if isinstance(at, datetime) else f"position {at:,}"
        raise InputError(
            f"there is no {kind} at or before {moment}; {_extent(output, table, stream)}"
        )
    if found is None:
        return now.slice(0, 0)
    return pa.concat_tables(rows.select() for _, rows in sorted(found.pieces, key=itemgetter(0)))


def _search(output: Output, table: str, stream: str, at: Moment) -> _Found | None:
    """The last whole snapshot or report by `at`. Each file that is read rules out others."""
    places = {part: place for place, part in enumerate(output.parts(table))}
    parts = sorted(places, key=lambda part: (part.commit, _times(part)))
    found: _Found | None = None
    while parts:
        part = parts.pop(len(parts) // 2)
        for rows in map(whole_only, output.read_part(part, stream)):
            marks, moment = locate(rows, at)
            if (too_late := rows.filter(marks > moment)).num_rows:
                bound = part.commit, _earliest(too_late, inf)
                parts = [other for other in parts if (other.commit, _times(other)[0]) <= bound]
            if (rows := rows.filter(marks <= moment)).num_rows:
                positions = numbers(rows["position"])
                last = _Found(part.commit, positions.max(), [])
                found = last if found is None or last[:2] > found[:2] else found
                if last[:2] == found[:2]:
                    rows = rows.filter(positions == last.position)
                    found.pieces.append((places[part], rows))
                    bound = part.commit, _earliest(rows, -inf)
                    parts = [other for other in parts if (other.commit, _times(other)[1]) >= bound]
    return found


def _times(part: Part) -> tuple[float, float]:
    return (-inf, inf) if part.first is None or part.last is None else (part.first, part.last)


def _earliest(rows: Records, if_untimed: float) -> float:
    return if_untimed if rows["time"].null_count else int(numbers(rows["time"]).min())


def _extent(output: Output, table: str, stream: str) -> str:
    now = output.table(f"current_{table}", stream, ["position", "time"])
    first = now
    for parts in _commits(output, table):
        stored = [
            whole_only(rows).select(now.column_names) for rows in _read(output, parts, stream)
        ]
        if any(stored):
            first = pa.concat_tables(stored).sort_by("position")
            break
    ends = [
        f"the {name} is at {place(**rows.slice(0, 1).to_pylist()[0])}"
        for name, rows in (("first", first), ("latest", now))
        if rows.num_rows
    ]
    return ", and ".join(ends) or "none has any rows"


def _commits(output: Output, table: str) -> list[list[Part]]:
    parts = sorted(output.parts(table), key=lambda part: part.commit)
    return [list(group) for _, group in groupby(parts, lambda part: part.commit)]


def _read(output: Output, parts: list[Part], stream: str) -> Iterator[Records]:
    for part in parts:
        yield from output.read_part(part, stream)


def _within(rows: pa.Table, start: Moment | None, end: Moment | None) -> pa.Table:
    for moment, compare in ((start, np.greater_equal), (end, np.less_equal)):
        if moment is not None and rows.num_rows:
            rows = rows.filter(compare(*locate(rows, moment)))
    return rows
