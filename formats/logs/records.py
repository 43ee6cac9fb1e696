"""From the spans that a scan found to a table of requests."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...algorithms.columns import TEXT, TIME, numbers
from ..requests import REQUESTS
from ..tally import BAD_TIME
from ..times import parse_times
from .dictionaries import joined, rewritten, text_column
from .spans import Scan, are_filled, column_of
from .values import NO_STATUS, NO_TIME, narrow, read_statuses, read_times

BAD_PROBABILITY = "the probability is not a number from 0 to 1"

_TEXT_ROLES = (*(column.name for column in REQUESTS if column.type == TEXT), "query")
_PORT = re.compile(r"^(\[.*\]|[^:]*):\d*$")


@dataclass(frozen=True)
class Dialect:
    """How a format spells its values."""

    escaped: bool = True
    time_format: str | None = None
    timezone: str | None = None
    """The zone of times that state none, where the format fixes it."""
    omits_referrer: bool = False
    """A line with an agent and no referrer is a request that had none, not a shorter format."""
    decoders: Mapping[str, Callable[[str], str | None]] = field(default_factory=dict)


class Records(NamedTuple):
    table: pa.Table
    faults: dict[str, np.ndarray]
    """The lines that were scanned and yet hold no record, by reason."""


def build_records(scan: Scan, dialect: Dialect, timezone: str) -> Records:
    text, spans, rows = scan
    narrow(text, spans, len(rows))
    used = {role for role, column in spans.items() if _holds_any(column)}
    times, statuses = np.empty(len(rows), np.int64), np.empty(len(rows), np.int16)
    read_times(text, column_of(spans, "time", len(rows)), times)
    read_statuses(text, column_of(spans, "status", len(rows)), statuses)
    _read_other_times(scan, times, "date" in used, dialect, timezone)

    columns: dict[str, np.ndarray] = {"time": times, "status": statuses}
    faults = {BAD_TIME: times == NO_TIME}
    if "probability" in used:
        columns["probability"], valid = _probabilities(_column(scan, "probability"))
        faults[BAD_PROBABILITY] = ~valid & ~faults[BAD_TIME]
    kept = ~(faults[BAD_TIME] | faults.get(BAD_PROBABILITY, False))
    if not kept.all():
        scan, columns = scan.only(kept), {role: values[kept] for role, values in columns.items()}

    arrays = _text_columns(scan, used, dialect)
    arrays["time"] = pa.array(columns["time"], TIME)
    lacking = columns["status"] == NO_STATUS
    arrays["status"] = pa.array(columns["status"], mask=lacking if lacking.any() else None)
    if "probability" in used:
        arrays["probability"] = pa.array(columns["probability"], from_pandas=True)
    logs_referrer = "referrer" in used or (dialect.omits_referrer and "agent" in used)
    if logs_referrer:
        arrays.setdefault("referrer", pa.nulls(len(scan.rows), TEXT))
    return Records(_table(arrays), {reason: rows[bad] for reason, bad in faults.items()})


def _table(arrays: dict[str, pa.Array]) -> pa.Table:
    """A column with no value is left out, but for the referrer, whose lack says something."""
    filled = {role for role, array in arrays.items() if array.null_count < len(array)}
    shown = filled | {"time", "target", "referrer", "user" if "user" in filled else "client"}
    schema = pa.schema([column for column in REQUESTS if column.name in shown & arrays.keys()])
    return pa.Table.from_arrays([arrays[role] for role in schema.names], schema=schema)


def _holds_any(column: np.ndarray) -> bool:
    return bool(are_filled(column[:1]).any() or are_filled(column).any())


def _column(scan: Scan, role: str, escaped: bool = False) -> pa.Array:
    return text_column(scan.text, column_of(scan.spans, role, len(scan.rows)), escaped)


def _text_columns(scan: Scan, used: set[str], dialect: Dialect) -> dict[str, pa.Array]:
    roles = [role for role in _TEXT_ROLES if role in used or role in ("target", "client")]
    columns = {role: _column(scan, role, dialect.escaped) for role in roles}
    if "query" in used:
        columns["target"] = joined(columns["target"], "?", columns.pop("query"))
    for role, decode in {"host": bare_host, **dialect.decoders}.items():
        if role in used:
            columns[role] = rewritten(columns[role], decode)
    return columns


def bare_host(host: str) -> str | None:
    return _PORT.sub(r"\1", host).lower() or None


def _read_other_times(
    scan: Scan, times: np.ndarray, has_date: bool, dialect: Dialect, timezone: str
) -> None:
    """Fill in the times that are not in the access logs' own form."""
    unread = times == NO_TIME
    if not unread.any():
        return
    scan = scan.only(unread)
    written = _column(scan, "time")
    if has_date:
        written = joined(_column(scan, "date"), " ", written, needs_both=True)
    distinct = parse_times(written.dictionary, dialect.timezone or timezone, dialect.time_format)
    times[unread] = numbers(distinct.view(pa.int64()).take(written.indices).fill_null(NO_TIME))


def _probabilities(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each record's probability (NaN where it has none), and whether it is valid."""
    distinct = np.array([*map(_probability, column.dictionary.to_pylist()), np.nan])
    values = distinct[numbers(column.indices.fill_null(-1))]
    return values, ~(values < 0)


def _probability(written: str) -> float:
    try:
        return value if 0 <= (value := float(written)) <= 1 else -1.0
    except ValueError:
        return -1.0
