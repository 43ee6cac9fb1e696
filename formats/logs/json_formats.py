"""The JSON logs that are known by their keys, and JSON of any other shape."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ...algorithms.errors import InputError
from .directives import ROLE_NAMES
from .json_scan import Keys, scan_objects, wanted_keys
from .records import Dialect
from .spans import SLASH, Lines, Scan, are_filled, column_of

Names = Mapping[str, Sequence[str]]


def _spellings(*groups: str) -> tuple[str, ...]:
    """Each name as `user_id`, `userId`, `UserId`, `userid` and `user-id`, best name first."""
    spelled = []
    for name in " ".join(groups).split():
        title = name.title().replace("_", "")
        spelled += [name, name[0] + title[1:], title, title.lower(), name.replace("_", "-")]
    return tuple(dict.fromkeys(spelled))


_KNOWN: dict[str, tuple[str, Names]] = {
    "Google Cloud load balancer": (
        "httpRequest.requestUrl",
        {
            "time": ["timestamp"],
            "target": ["httpRequest.requestUrl"],
            "client": ["httpRequest.remoteIp"],
            "agent": ["httpRequest.userAgent"],
            "referrer": ["httpRequest.referer"],
            "method": ["httpRequest.requestMethod"],
            "status": ["httpRequest.status"],
        },
    ),
    "Caddy": (
        "request.uri",
        {
            "time": ["ts", "time", "timestamp"],
            "target": ["request.uri"],
            "client": ["request.remote_ip", "request.remote_addr", "request.client_ip"],
            "forwarded_for": ["request.headers.X-Forwarded-For"],
            "agent": ["request.headers.User-Agent"],
            "referrer": ["request.headers.Referer"],
            "method": ["request.method"],
            "status": ["status"],
            "host": ["request.host"],
        },
    ),
    "Traefik": (
        "RequestPath",
        {
            "time": ["StartUTC", "StartLocal", "time"],
            "target": ["RequestPath"],
            "client": ["ClientAddr", "ClientHost"],
            "forwarded_for": ["request_X-Forwarded-For"],
            "agent": ["request_User-Agent"],
            "referrer": ["request_Referer"],
            "method": ["RequestMethod"],
            "status": ["DownstreamStatus", "OriginStatus"],
            "host": ["RequestHost"],
        },
    ),
}
"""For each: the key that it is known by, and the keys of each role, best first."""

_EVENTS: Names = {
    "time": _spellings(
        "time_iso8601 time_local timestamp @timestamp event_time event_timestamp time ts datetime",
        "date_time occurred_at created_at msec date",
    ),
    "target": _spellings(
        "request_uri page page_path path url page_url page_location uri",
        "event event_name event_type action screen",
    ),
    "client": _spellings(*ROLE_NAMES["client"], "remote_ip client_ip ip ip_address client"),
    "forwarded_for": _spellings(*ROLE_NAMES["forwarded_for"], "x_forwarded_for forwarded_for xff"),
    "agent": _spellings("http_user_agent user_agent agent ua"),
    "referrer": _spellings("http_referer http_referrer referer referrer"),
    "host": _spellings(*ROLE_NAMES["host"], "vhost hostname"),
    "user": _spellings(
        "user_id user uid visitor_id visitor customer_id distinct_id anonymous_id user_pseudo_id"
    ),
    "session": _spellings("session_id session visit_id"),
    "probability": ("probability",),
}
ACCESS: Names = {
    **_EVENTS,
    "request": ("request",),
    "query": ROLE_NAMES["query"],
    "method": _spellings("request_method http_method method"),
    "status": _spellings("status status_code response_status http_status"),
}
"""Events may use `method` and `status` for other things, so only an access log has these."""

_REQUEST_LINE = re.compile(r"[A-Z]+ \S.* HTTP/")


@dataclass(frozen=True)
class JsonFormat:
    name: str
    keys: Keys
    dialect: Dialect
    missing: Mapping[str, str]

    def scan(self, lines: Lines, rows: np.ndarray) -> Scan:
        text, spans, found = scan = scan_objects(lines, rows, self.keys)
        # A server's other messages may share the file.
        are_requests = np.zeros(len(found), bool)
        for role in spans.keys() & {"request", "target", "client", "user"}:
            are_requests |= are_filled(spans[role])
        if "request" in spans:
            # Some logs call the bare path `request`.
            requests = spans["request"]
            filled = np.flatnonzero(are_filled(requests))
            bare = filled[text[requests["start"][filled]] == SLASH]
            spans["target"] = column_of(spans, "target", len(found))
            spans["target"][bare], requests[bare] = requests[bare], (0, 0)
        return scan.only(are_requests)


def sample_values(lines: Lines, rows: np.ndarray) -> dict[str, Any]:
    """A value for each dotted key of the lines that are JSON objects."""
    values: dict[str, Any] = {}
    for row in rows:
        try:
            text = lines.raw(row).decode(errors="replace").replace("\\x", "\\u00")
            values.update(_flattened(json.loads(text, strict=False), ""))
        except (ValueError, RecursionError):
            continue
    return values


def json_format(
    values: Mapping[str, Any], field_map: Mapping[str, str], time_format: str | None
) -> JsonFormat:
    """The format of objects with these sample values. `InputError` says what they lack."""
    name, names = next(
        ((name, names) for name, (key, names) in _KNOWN.items() if key in values),
        ("JSON access log", ACCESS)
        if _is_access_log(values, field_map)
        else ("JSON events", _EVENTS),
    )
    missing = {role: key for role, key in field_map.items() if key not in values}
    chosen = {role: tuple(keys) for role, keys in names.items()}
    for role, key in field_map.items():
        chosen[role] = (key, *chosen.get(role, ())) if role in missing else (key,)
    if "target" in field_map and "target" not in missing:
        is_line = _REQUEST_LINE.match(str(values[field_map["target"]]))
        chosen["request"] = chosen.pop("target") if is_line else ()
    for roles in (("time",), ("target", "request"), ("user", "client", "forwarded_for")):
        if not any(key in values for role in roles for key in chosen.get(role, ())):
            role = roles[0].replace("target", "page")
            raise InputError(
                f"no key of the JSON holds the {role}; name it with --field {role}=KEY. "
                f"The keys are: {listed(values)}"
            )
    omits_referrer = name in _KNOWN or any(key in values for key in chosen["referrer"])
    dialect = Dialect(escaped=False, time_format=time_format, omits_referrer=omits_referrer)
    return JsonFormat(name, _keys(tuple(chosen.items())), dialect, missing)


def is_known(format_name: str) -> bool:
    return format_name in _KNOWN


def listed(values: Mapping[str, Any]) -> str:
    return ", ".join(key[:60] for key in list(values)[:40])


def _is_access_log(values: Mapping[str, Any], field_map: Mapping[str, str]) -> bool:
    status = next((values[key] for key in ACCESS["status"] if key in values), "")
    has_client = "client" in field_map or any(key in values for key in ACCESS["client"])
    has_request = _REQUEST_LINE.match(str(values.get("request"))) or "request_method" in values
    return bool(has_request or (has_client and re.fullmatch(r"\d{3}(\.0)?", str(status))))


@lru_cache(maxsize=16)
def _keys(role_names: tuple[tuple[str, tuple[str, ...]], ...]) -> Keys:
    return wanted_keys(dict(role_names))


def _flattened(value: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        if isinstance(inner, dict):
            yield from _flattened(inner, f"{prefix}{key}.")
        else:
            yield prefix + key, inner
