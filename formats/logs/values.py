"""Kernels that narrow a record's spans to their values, and read its status and time."""

import numpy as np

from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..primitives import wide
from .spans import (
    COLON,
    COMMA,
    DASH,
    DOT,
    NINE,
    SLASH,
    SPACE,
    ZERO,
    Spans,
    column_of,
    span_at,
)
from .windows import constant, find, peek, same

NO_STATUS = -1
NO_TIME = np.iinfo(np.int64).min

_PLUS, _PERCENT, _QUESTION_MARK, _AT, _OPEN, _CLOSE = b"+%?@[]"
_LOWER_A, _LOWER_Z, _LOWER_CASE_BIT = ord("a"), ord("z"), 0x20
_WORDS = constant(b"HTTP/://")
_MONTHS = np.array(
    [int.from_bytes(name) for name in b"jan feb mar apr may jun jul aug sep oct nov dec".split()]
)
_LOWER_CASE = int.from_bytes([_LOWER_CASE_BIT] * 3)
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_POWERS = 10 ** np.arange(7)
_PROTOCOL_SIZE = len("HTTP/1.1")
_SHORTEST_TIME = len("10/Oct/2000:13:55:36 -0700")
_NOT_A_NUMBER = -(10**6)


def narrow(text: np.ndarray, spans: Spans, count: int) -> None:
    """Take request lines, URLs and lists of addresses apart, in place. Needs a margin."""

    def own(role: str) -> np.ndarray:
        spans[role] = column_of(spans, role, count)
        return spans[role]

    if "request" in spans:
        has_urls = _split_requests(text, spans.pop("request"), own("method"), own("target"))
    else:
        has_urls = "target" in spans
    if "query" in spans:
        _trim_queries(text, own("target"), spans["query"])
    if has_urls:
        _split_urls(text, spans["target"], own("host"))
    _split_clients(text, own("client"), own("forwarded_for"))


@borrowing_kernel
def read_statuses(text: np.ndarray, spans: np.ndarray, statuses: np.ndarray) -> None:
    for record in range(len(spans)):
        start, stop = span_at(text, spans, record)
        stop = find(text, DOT, start, stop)  # a data frame writes 200.0
        status = _number(text, start, stop) if 0 < stop - start <= 3 else NO_STATUS
        statuses[record] = max(status, NO_STATUS)


@borrowing_kernel
def read_times(text: np.ndarray, spans: np.ndarray, times: np.ndarray) -> None:
    """The times in the access logs' own form. Neighbours mostly differ in their seconds alone."""
    minute, minute_start, minute_size = NO_TIME, 0, 0
    for record in range(len(spans)):
        start, stop = span_at(text, spans, record)
        size = stop - start
        second = _number(text, start + 18, start + 20) if size >= _SHORTEST_TIME else -1
        times[record] = NO_TIME
        if 0 <= second <= 60:
            if not (
                size == minute_size
                and same(text, start, text, minute_start, 18)
                and same(text, start + 20, text, minute_start + 20, size - 20)
            ):
                minute = _without_seconds(text, start, stop)
                minute_start, minute_size = start, size
            if minute != NO_TIME:
                times[record] = minute + second * 1_000_000


@borrowing_kernel
def _split_requests(
    text: np.ndarray, requests: np.ndarray, methods: np.ndarray, targets: np.ndarray
) -> bool:
    """Gives whether some target is not a path."""
    has_urls = False
    for record in range(len(requests)):
        start, stop = span_at(text, requests, record)
        method, target = methods[record], targets[record]
        if start < stop:
            start, stop, target.start, target.stop = _request(text, start, stop)
            if method.start == method.stop:
                method.start, method.stop = start, stop
        has_urls |= target.start < target.stop and peek(text, target.start) != SLASH
    return has_urls


@borrowing_kernel
def _split_urls(text: np.ndarray, targets: np.ndarray, hosts: np.ndarray) -> None:
    for record in range(len(targets)):
        target, host = targets[record], hosts[record]
        start, stop = span_at(text, targets, record)
        if start < stop and peek(text, start) != SLASH:
            start, stop, target.start, target.stop = _url(text, start, stop)
            if host.start == host.stop:
                host.start, host.stop = start, stop


@borrowing_kernel
def _trim_queries(text: np.ndarray, targets: np.ndarray, queries: np.ndarray) -> None:
    for record in range(len(targets)):
        target, query = targets[record], queries[record]
        if query.stop > query.start:
            query.start += peek(text, query.start) == _QUESTION_MARK
            if find(text, _QUESTION_MARK, target.start, target.stop) < target.stop:
                query.stop = query.start


@borrowing_kernel
def _split_clients(text: np.ndarray, clients: np.ndarray, chains: np.ndarray) -> None:
    for record in range(len(clients)):
        client, chain = clients[record], chains[record]
        start, stop = span_at(text, clients, record)
        if start == stop:
            start, stop = wide(chain.start), wide(chain.stop)
            chain.stop = start
        else:
            # Whether an address is IPv4 or IPv6 is hard to predict, so one test passes both.
            odd = find(text, (COMMA, SPACE, _OPEN, _PERCENT), start, stop)
            if min(odd, _port(text, start, stop)) == stop:
                continue
        chain_stop, client.start, client.stop = _client(text, start, stop)
        if chain.start == chain.stop:
            chain.start, chain.stop = start, chain_stop


@borrowing_part
def _request(text: np.ndarray, start: int, stop: int) -> tuple[int, int, int, int]:
    """The method and the target of `GET /a b HTTP/1.1`. Junk has neither."""
    method_stop = start
    while method_stop < stop and (
        _LOWER_A <= peek(text, method_stop) | _LOWER_CASE_BIT <= _LOWER_Z
        or peek(text, method_stop) == DASH
    ):
        method_stop += 1
    if method_stop - start < 2 or method_stop == stop or peek(text, method_stop) != SPACE:
        return 0, 0, 0, 0
    while peek(text, stop - 1) == SPACE:
        stop -= 1
    last_word = max(stop - _PROTOCOL_SIZE, method_stop)
    if find(text, SPACE, last_word, stop) < stop:
        last_word = stop
    while last_word > method_stop and peek(text, last_word - 1) != SPACE:
        last_word -= 1
    has_protocol = stop - last_word >= 5 and same(text, last_word, _WORDS, 0, 5)
    if has_protocol:
        stop = last_word
        while peek(text, stop - 1) == SPACE:
            stop -= 1
    first = method_stop
    while first < stop and peek(text, first) == SPACE:
        first += 1
    if not has_protocol and find(text, SLASH, first, stop) == stop:
        return 0, 0, 0, 0
    return start, method_stop, first, stop


@borrowing_part
def _url(text: np.ndarray, start: int, stop: int) -> tuple[int, int, int, int]:
    """The host and the path of an absolute URL. Anything else is all path."""
    colon = find(text, COLON, start, min(stop, start + len("https:")))
    if stop - colon < 3 or not same(text, colon, _WORDS, 5, 3):
        return 0, 0, start, stop
    host = colon + 3
    path = find(text, (SLASH, _QUESTION_MARK), host, stop)
    while find(text, _AT, host, path) < path:
        host = find(text, _AT, host, path) + 1
    if path == stop or peek(text, path) != SLASH:
        return host, path, colon + 1, colon + 2  # the root, borrowed from `://`
    return host, path, path, stop


@borrowing_part
def _client(text: np.ndarray, start: int, stop: int) -> tuple[int, int, int]:
    """Where the addresses before the last of a list stop, and the last without port or zone."""
    chain_stop, comma = start, find(text, COMMA, start, stop)
    while comma < stop:
        chain_stop, start = comma, comma + 1
        comma = find(text, COMMA, start, stop)
    while start < stop and peek(text, start) == SPACE:
        start += 1
    if start < stop and peek(text, start) == _OPEN:
        start += 1
        stop = find(text, _CLOSE, start, stop)
    else:
        stop = _port(text, start, stop)
    return chain_stop, start, find(text, _PERCENT, start, stop)


@borrowing_part
def _port(text: np.ndarray, start: int, stop: int) -> int:
    """The place of the address's only colon, else `stop`."""
    colon = find(text, COLON, start, stop)
    return max(colon, stop * (find(text, COLON, colon + 1, stop) < stop))


@borrowing_part
def _number(text: np.ndarray, start: int, stop: int) -> int:
    number = 0
    while start < stop:
        if not ZERO <= peek(text, start) <= NINE:
            return _NOT_A_NUMBER
        number, start = number * 10 + (peek(text, start) - ZERO), start + 1
    return number


@borrowing_part
def _without_seconds(text: np.ndarray, at: int, stop: int) -> int:
    """`10/Oct/2000:13:55:36.5 -0700`, less its 36, in microseconds since 1970."""
    zone = stop - 5
    if peek(text, at + 2) != SLASH or peek(text, at + 6) != SLASH or peek(text, zone - 1) != SPACE:
        return NO_TIME
    name = (peek(text, at + 3) << 16 | peek(text, at + 4) << 8 | peek(text, at + 5)) | _LOWER_CASE
    month = 0
    while month < 12 and _MONTHS[month] != name:
        month += 1
    day, year = _number(text, at, at + 2), _number(text, at + 7, at + 11)
    hour, minute = _number(text, at + 12, at + 14), _number(text, at + 15, at + 17)
    offset = _number(text, zone + 1, stop)
    digits = min(zone - at - 22, 6)
    fraction = _number(text, at + 21, at + 21 + digits)
    fraction *= _POWERS[6 - max(digits, 0)]
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if (
        month == 12
        or not 1 <= day <= _DAYS_BEFORE[month + 1] - _DAYS_BEFORE[month] + (leap and month == 1)
        or not (year >= 1970 and 0 <= hour < 24 and 0 <= minute < 60)
        or not (0 <= offset < 2400 and offset % 100 < 60 and peek(text, zone) in (_PLUS, DASH))
        or (digits >= 0 and (peek(text, at + 20) != DOT or fraction < 0))
    ):
        return NO_TIME
    leap_days = (year - 1969) // 4 - (year - 1901) // 100 + (year - 1601) // 400
    days = 365 * (year - 1970) + leap_days + _DAYS_BEFORE[month] + (leap and month > 1) + day - 1
    ahead = (offset // 100 * 60 + offset % 100) * (1 if peek(text, zone) == _PLUS else -1)
    return ((days * 24 + hour) * 60 + minute - ahead) * 60_000_000 + fraction
