"""Reads tables of events (who, when, what) as requests."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.columns import numbers, offsets_and_bytes
from ...algorithms.errors import DriftmineError, InputError
from ..chunks import Chunk, Split
from ..logs.dictionaries import rewritten, text_column, with_values
from ..logs.json_formats import ACCESS
from ..logs.records import BAD_PROBABILITY, bare_host
from ..logs.settings import LogSettings
from ..logs.spans import LINE_FEED, as_spans
from ..logs.values import narrow
from ..logs.windows import with_margin
from ..requests import REQUESTS
from .dialect import find_dialect
from .opening import Head
from .reading import Roles, mostly_readable
from .rows import Rows
from .settings import TableSettings
from .table import CHUNK_BYTES, Table
from .values import floats, name_key, same_ids, strings, texts

NO_VISITOR = "the user and the client are missing"

_MORE_NAMES = {
    "time": ("eventdate", "eventdatetime", "timestamputc", "createdat", "created"),
    "target": ("pagename", "pagetitle", "screenname", "activity", "target"),
    "user": ("username", "customer", "accountid", "memberid", "deviceid", "cookieid"),
    "client": ("clientipaddress", "remoteaddress"),
    "session": ("usersession", "gasessionid", "visit"),
}
_USUAL_NAMES = {
    role: (*map(name_key, ACCESS[role]), *_MORE_NAMES.get(role, ()))
    for role in REQUESTS.names
    if role in ACCESS
}
"""The names that JSON logs use for each role, and then those of spreadsheets, best first."""
_MISSING = ("", "-", "\\N", "NULL", "null")
_COLUMN_NAME = re.compile(r"(?!.*\d:\d\d)[^\"\[\]=]{0,64}")


class EventReader:
    """Gives records as in `requests.REQUESTS`."""

    def __init__(self, settings: LogSettings, chunk_bytes: int = CHUNK_BYTES) -> None:
        self.settings = settings
        self.chunk_bytes = chunk_bytes
        self._table_settings = TableSettings(
            timezone=settings.timezone, time_format=settings.time_format
        )

    def recognises(self, path: str) -> bool:
        """Whether the file is Parquet, Avro or a text table, as opposed to a log or JSON."""
        try:
            head = Head(path)
        except DriftmineError:
            return False
        if head.kind != "text":
            return head.kind != "json"
        if any(line.startswith(b"#Fields:") for line in head.lines):
            return False
        dialect = find_dialect(head.text, None, "auto")
        if dialect.header is None:
            mapped = self.settings.field_map.values()
            return dialect.width > 1 and bool(mapped) and all(map(str.isdecimal, mapped))
        known = {*_USUAL_NAMES["time"], *map(name_key, self.settings.field_map.values())}
        has_time = not known.isdisjoint(map(name_key, dialect.header))
        only_names = all(map(_COLUMN_NAME.fullmatch, dialect.header))
        return dialect.width > 1 and dialect.separator != " " and (only_names or has_time)

    def splits(self, path: str, start: int = 0, growing: bool = False) -> list[Split]:
        return Head(path, growing).table(self._table_settings).splits(start)

    def read(self, split: Split) -> Iterator[Chunk]:
        return mostly_readable(split, self._chunks(split))

    def _chunks(self, split: Split) -> Iterator[Chunk]:
        table = Head(split.path, split.growing).table(self._table_settings)
        if not table.names:
            return
        columns = self._columns(table)
        mapped = {"time": columns.pop("time"), "stream_field": columns.pop("stream", None)}
        roles = Roles(table, self._table_settings.model_copy(update=mapped))
        for rows in roles.rows(split, columns.values(), self.chunk_bytes):
            found = roles.time_and_stream(rows) | _requests(rows, columns)
            ordered = {name: found[name] for name in REQUESTS.names if name in found}
            yield rows.chunk(ordered, f"{table.format} events")

    def _columns(self, table: Table) -> dict[str, str]:
        """The column of each role that the table has."""
        given = {
            role: table.require(name, f"--field {_option(role)}")
            for role, name in self.settings.field_map.items()
        }
        usual = {role: table.first_of(names) for role, names in _USUAL_NAMES.items()}
        columns = {
            role: name for role, name in usual.items() if name and name not in given.values()
        }
        status = columns.get("status")
        if not (
            status and _statuses(table.sample[status]).null_count * 2 <= len(table.sample[status])
        ):
            # Events may use `status` and `method` for other things.
            columns.pop("status", None)
            columns.pop("method", None)
        columns |= given
        if "user" not in columns and "client" not in columns and "session" in columns:
            columns["user"] = columns["session"]
        for needed in (["time"], ["target"], ["user", "client"]):
            if not any(role in columns for role in needed):
                role = _option(needed[0])
                raise InputError(
                    f"{table.path}: no column holds the {role}; name it with "
                    f"--field {role}=COLUMN. {table.describe()}"
                )
        return columns


def _option(role: str) -> str:
    return role.replace("target", "page")


def _requests(rows: Rows, columns: dict[str, str]) -> dict[str, pa.Array]:
    found = {
        role: texts(rows.cells[name], _MISSING, same_ids if role in ("user", "session") else None)
        for role, name in columns.items()
        if role != "status"
    }
    for role in found.keys() & {"target", "client"}:
        found = _as_in_a_log(found.pop(role), role) | found
    if "host" in found:
        found["host"] = rewritten(found["host"], bare_host)
    if "status" in columns:
        found["status"] = _statuses(rows.cells[columns["status"]])
    if "probability" in found:
        written = found["probability"]
        values = pa.array(floats(written.dictionary, "auto")).take(written.indices)
        valid = pc.and_(pc.greater_equal(values, 0), pc.less_equal(values, 1))
        rows.reject(pc.invert(valid), BAD_PROBABILITY)
        found["probability"] = values
    unknown = [numbers(found[role].is_null()) for role in ("user", "client") if role in found]
    rows.reject(np.all(unknown, axis=0), NO_VISITOR)
    return found


def _statuses(cells: pa.Array) -> pa.Array:
    written = texts(cells)
    values = floats(strings(written.dictionary), "point")
    valid = (values >= 100) & (values < 1000)
    return pa.array(np.where(valid, values, 0).astype(np.int16), mask=~valid).take(written.indices)


def _as_in_a_log(column: pa.Array, role: str) -> dict[str, pa.Array]:
    """A URL as its path and host, or an address without its port, by the logs' own rules."""
    values = column.dictionary
    if not pc.any(pc.match_substring_regex(values, "://" if role == "target" else "[:,]")).as_py():
        return {role: column}
    offsets, data = offsets_and_bytes(values)
    text = with_margin(np.append(data, np.uint8(LINE_FEED)))
    spans = {role: as_spans(offsets[:-1], offsets[1:])}
    narrow(text, spans, len(values))
    roles = role, "host" if role == "target" else "forwarded_for"
    parts = {part: text_column(text, spans[part]).dictionary_decode() for part in roles}
    return {
        part: with_values(column, distinct)
        for part, distinct in parts.items()
        if part == role or distinct.null_count < len(distinct)
    }
