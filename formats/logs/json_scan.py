"""The kernels that pick the wanted keys' values out of JSON objects, without building the rest."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...algorithms.columns import read_only
from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..primitives import LANES, places, prefetch, unsigned, wide
from .json_escapes import move_value
from .spans import (
    BACKSLASH,
    COLON,
    COMMA,
    NO_SLOT,
    QUOTE,
    READ_AHEAD,
    SHORTEST_RECORD,
    SPACE,
    SPAN,
    Lines,
    Scan,
    long_enough,
    unescaped_quote,
)
from .windows import MARGIN, constant, find, peek, same

DEEPEST = 100
OPEN, CLOSE, OPEN_LIST, CLOSE_LIST = b"{}[]"

_NODE = np.dtype([(name, np.int32) for name in ("parent", "start", "size", "slot", "rank", "also")])
_CHOICE = np.dtype([(name, np.int32) for name in ("start", "stop", "rank", "used")])
"""The best value so far for a slot, and whether any object has had one."""
_UNWANTED, _ROOT = 0, 1
_BUCKETS = 1 << 12
_LETTER_N = ord("n")
_ENDS_VALUE = np.isin(np.arange(256), list(b",}] \t\r\n"))


class Keys(NamedTuple):
    """The wanted keys as a tree. A node fills a slot unless one of lower rank has done so."""

    roles: tuple[str, ...]
    """The role of each slot."""
    nodes: np.ndarray
    names: np.ndarray
    buckets: np.ndarray
    """A hash table of the nodes, by parent and name."""


def wanted_keys(role_names: Mapping[str, Sequence[str]]) -> Keys:
    """`a.b` is found both as a key with a dot and as a key of a nested object."""
    nodes = [[0, 0, 0, NO_SLOT, 0, 0], [0, 0, 0, NO_SLOT, 0, 0]]
    known: dict[tuple[int, bytes], int] = {}
    names, buckets = bytearray(), np.zeros(_BUCKETS, np.int16)

    def child(parent: int, name: bytes) -> int:
        if (parent, name) not in known:
            place = _bucket.py_func(parent, len(name), name[0], name[-1])  # type: ignore[attr-defined]
            while buckets[place]:
                place = (place + 1) % _BUCKETS
            known[parent, name] = buckets[place] = len(nodes)
            nodes.append([parent, len(names), len(name), NO_SLOT, 0, 0])
            names.extend(name)
        return known[parent, name]

    for slot, dotted_names in enumerate(role_names.values()):
        for rank, dotted in enumerate(dotted_names):
            for path in _paths(dotted):
                node = _ROOT
                for name in path:
                    node = child(node, name.encode())
                if nodes[node][3] != NO_SLOT:
                    nodes.append(list(nodes[node]))
                    nodes[node][5] = len(nodes) - 1
                nodes[node][3:5] = slot, rank
    tree = np.array(list(map(tuple, nodes)), _NODE)
    return Keys(tuple(role_names), tree, constant(bytes(names)), buckets)


def scan_objects(lines: Lines, rows: np.ndarray, keys: Keys) -> Scan:
    """The wanted values of those of the lines `rows` that are one whole JSON object."""
    roles, nodes, names, buckets = keys
    rows = long_enough(lines, rows)
    columns, fits = np.zeros((len(roles), len(rows)), SPAN), np.zeros(len(rows), bool)
    work = np.empty(DEEPEST, np.int64), np.zeros(len(roles), _CHOICE)
    # A value is copied once for each role that its key has.
    copies = 1 + np.count_nonzero(nodes["also"])
    values = np.empty(copies * len(lines.text) + MARGIN, np.uint8)
    size = _scan(
        lines.text, lines.bounds, rows, nodes, names, buckets, *work, columns, fits, values
    )
    spans = {roles[slot]: columns[slot] for slot in np.flatnonzero(work[1]["used"])}
    return Scan(read_only(values[:size]), spans, rows).only(fits)


def _paths(dotted: str) -> Iterator[list[str]]:
    parts = dotted.split(".")
    for nested in range(len(parts)):
        if all(path := [*parts[:nested], ".".join(parts[nested:])]):
            yield path


@borrowing_part
def _bucket(parent: int, size: int, first: int, last: int) -> int:
    return (parent * 977 + size * 211 + first * 31 + last * 7) & (_BUCKETS - 1)


@borrowing_kernel
def _scan(
    text: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    names: np.ndarray,
    buckets: np.ndarray,
    parents: np.ndarray,
    choices: np.ndarray,
    columns: np.ndarray,
    fits: np.ndarray,
    values: np.ndarray,
) -> int:
    """Gives the size of the objects' `values`.

    These are copied while the line is in the processor's cache, so later steps read far less.
    """
    size = 0
    for record in range(len(rows)):
        at, stop = wide(bounds[rows[record], 0]), wide(bounds[rows[record], 1])
        if stop - at < SHORTEST_RECORD or peek(text, at) != OPEN or peek(text, stop - 1) != CLOSE:
            continue
        for slot in range(len(choices)):
            choices[slot].start, choices[slot].stop, choices[slot].rank = 0, 0, _BUCKETS
        depth, parent, node, is_first = 1, _ROOT, _UNWANTED, True
        at += 1
        while at < stop and 0 < depth < DEEPEST:
            byte, first = peek(text, at), at
            at += 1
            prefetch(text, at + READ_AHEAD)
            if byte == QUOTE:
                first, last = at, unescaped_quote(text, find(text, QUOTE, at, stop), stop)
                at = last + 1
                while at < stop and peek(text, at) <= SPACE:
                    at += 1
                if at < stop and peek(text, at) == COLON:
                    at += 1
                    while at < stop and peek(text, at) <= SPACE:
                        at += 1
                    node, is_first = _UNWANTED, True
                    if parent != _UNWANTED:
                        node = _child(text, first, last, parent, nodes, names, buckets)
                    continue
                if at >= stop or not _ENDS_VALUE[unsigned(peek(text, at))]:
                    break
                while at < stop and (peek(text, at) == COMMA or peek(text, at) <= SPACE):
                    at += 1
            elif byte == OPEN:
                if node == _UNWANTED:
                    at = _past_object(text, at, stop)
                if at == first + 1:
                    parents[depth], parent, node = parent, node, _UNWANTED
                    depth += 1
                continue
            elif byte == CLOSE:
                depth -= 1
                parent, node = parents[depth], _UNWANTED
                continue
            elif byte <= SPACE or byte == OPEN_LIST or _ENDS_VALUE[byte]:
                continue
            else:
                while not _ENDS_VALUE[unsigned(peek(text, at))]:
                    at += 1
                last = first if byte == _LETTER_N else at
            filler = node if last > first else _UNWANTED
            while filler != _UNWANTED and nodes[unsigned(filler)].slot != NO_SLOT:
                key = nodes[unsigned(filler)]
                choice = choices[unsigned(key.slot)]
                if key.rank <= choice.rank:
                    choice.rank, choice.stop = key.rank, last
                    if is_first:
                        choice.start = first
                filler = wide(key.also)
            is_first &= last == first
        if depth == 0 and at == stop:
            fits[record] = True
            for slot in range(len(choices)):
                choice, span = choices[slot], columns[slot, record]
                if choice.start < choice.stop:
                    choice.used, span.start = True, size
                    span.stop = size = move_value(
                        text, wide(choice.start), wide(choice.stop), values, size
                    )
    return size


@borrowing_part
def _past_object(text: np.ndarray, start: int, stop: int) -> int:
    """The place after the object whose keys begin at `start`, or `start` if it is not plain."""
    at, depth, was_in_string = start, 1, 0
    while at < stop and at + LANES <= len(text) and not places(text, BACKSLASH, at):
        # A byte is in a string if an odd number of quotes come before it.
        in_string = places(text, QUOTE, at) ^ was_in_string
        for shift in (1, 2, 4, 8, 16):
            in_string ^= in_string << shift
        opens = places(text, OPEN, at)
        braces = (opens | places(text, CLOSE, at)) & ~in_string
        while braces:
            place = trailing_zeros(braces)
            depth += 1 if opens >> place & 1 else -1
            if depth == 0:
                return at + place + 1
            braces &= braces - 1
        at, was_in_string = at + LANES, in_string >> (LANES - 1) & 1
    return start


@borrowing_part
def _child(
    text: np.ndarray,
    first: int,
    last: int,
    parent: int,
    nodes: np.ndarray,
    names: np.ndarray,
    buckets: np.ndarray,
) -> int:
    size = last - first
    place = _bucket(parent, size, peek(text, first), peek(text, last - 1))
    while buckets[unsigned(place)]:
        node = nodes[unsigned(buckets[unsigned(place)])]
        if (
            node.size == size
            and node.parent == parent
            and same(text, first, names, node.start, size)
        ):
            return wide(buckets[unsigned(place)])
        place = (place + 1) & (_BUCKETS - 1)
    return _UNWANTED
