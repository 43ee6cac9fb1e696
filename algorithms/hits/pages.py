"""Request targets as pages: what is kept of a URL, and what kind of thing it asks for."""

import re
from enum import IntFlag
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import numbers
from . import globs
from .marks import DOT, MAY_HOLD_ID, PATH, QUERY, UNTIDY, Marks
from .settings import HitSettings
from .text import matches, rewritten, sizes

LONGEST_PAGE = 512
"""A page is cut to this many characters."""
NO_PAGE = "-"
ID = ":id"

_NO_PAGE, _ROBOTS = pa.scalar(NO_PAGE), pa.scalar("/robots.txt")
_ASSET_ENDINGS = (
    "css|js|mjs|map|wasm|webmanifest|swf|class"
    "|png|gif|jpe?g|webp|avif|svgz?|ico|cur|bmp|xbm|tiff?|heic"
    "|woff2?|ttf|otf|eot"
    "|mp[34g]|mpeg|m4[asv]|m3u8|mpd|ts|vtt|webm|og[agv]|wav|avi|mov|flv|aac|flac|au"
)
_ASSET = rf"(?i)\.(?:{_ASSET_ENDINGS})$"
_FETCHED_BY_BROWSERS = [pa.scalar("/manifest.json"), pa.scalar("/browserconfig.xml")]
_PROBE = (
    r"(?i)/\.(?:env|git|svn|aws|ssh|ht|ds_store)|/wp-(?:login|admin|config|content|includes)"
    r"|xmlrpc\.php|phpmyadmin|phpinfo|phpunit|/administrator|/admin\.php|/actuator|/manager/html"
    r"|fckeditor|/etc/passwd|\.\./|\.(?:sql|bak)$"
)
_ORIGIN = r"^[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*/?"
# A question mark alone is no query: an event may be called "Was this useful?".
_EVENT_QUERY = r"(?is)\?\S.*|;jsessionid=.*"
_ID = r"/(?:\d+|[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:xdigit:]]{16,})"
_ID_SEGMENT = _ID + r"(/|$|\.[A-Za-z]+$)"
# Escapes of # % / ; ? stay, because decoding them would change the URL's structure.
_ESCAPES = re.compile(r"(?:%(?!2[35f]|3[bf])[0-9a-f]{2})+", re.IGNORECASE)


class Kind(IntFlag):
    MISSING = 1
    EXCLUDED = 2
    ROBOTS = 4
    ASSET = 8


class Pages(NamedTuple):
    names: pa.Array
    kinds: np.ndarray
    paths: pa.Array
    """The tidy paths, whose ids are not collapsed."""


def pages_of(targets: pa.Array, settings: HitSettings) -> Pages:
    """The page and `Kind` of each target. A target with no leading slash is an event's name."""
    marks = Marks(targets)
    if not marks.have(PATH).all():
        targets = rewritten(targets, ~marks.have(PATH), _without_origin)
        marks = Marks(targets)
    paths = rewritten(targets, ~marks.have(PATH), _without_event_query)
    paths = rewritten(paths, marks.have(PATH | QUERY), _without_query)
    if marks.have(QUERY).any():
        # Many targets differ in their query alone, so the rest is done once for each path.
        distinct = paths.dictionary_encode()
        found = _pages(distinct.dictionary, Marks(distinct.dictionary), settings)
        names, kinds, paths = (part.take(numbers(distinct.indices)) for part in found)
    else:
        names, kinds, paths = _pages(paths, marks, settings)

    if settings.keep_parameter:
        names = _with_parameters(names, targets, settings.keep_parameter)
    too_long = sizes(names) > LONGEST_PAGE
    names = rewritten(names, too_long, lambda long: pc.utf8_slice_codeunits(long, 0, LONGEST_PAGE))
    if settings.exclude:
        kinds[globs.match_any(names, settings.exclude)] |= Kind.EXCLUDED.value
    return Pages(names, kinds, paths)


def are_probes(paths: pa.Array, among: np.ndarray) -> np.ndarray:
    """Which of those `among` are paths that vulnerability scanners try on every site."""
    return matches(paths, _PROBE, among & numbers(pc.starts_with(paths, "/")))


def _pages(paths: pa.Array, marks: Marks, settings: HitSettings) -> Pages:
    """The pages of targets that have no query."""
    if marks.have(PATH | UNTIDY).any():
        paths = rewritten(paths, marks.have(PATH | UNTIDY), _tidy)
        marks = Marks(paths)
    kinds = np.zeros(len(paths), np.uint8)
    for kind, found in (
        (Kind.MISSING, numbers(pc.equal(paths, _NO_PAGE))),
        (Kind.ROBOTS, numbers(pc.equal(paths, _ROBOTS))),
        (Kind.ASSET, matches(paths, _ASSET, marks.have(PATH | DOT))),
        *((Kind.ASSET, numbers(pc.equal(paths, path))) for path in _FETCHED_BY_BROWSERS),
        (Kind.ASSET, numbers(pc.starts_with(paths, "/.well-known/"))),
        (Kind.EXCLUDED, globs.match_any(paths, settings.exclude)),
    ):
        kinds |= found * np.uint8(kind)
    if settings.page_ids == "keep":
        return Pages(paths, kinds, paths)
    return Pages(rewritten(paths, marks.have(PATH | MAY_HOLD_ID), _collapse_ids), kinds, paths)


def _without_origin(targets: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(targets, _ORIGIN, "/", max_replacements=1)


def _without_query(paths: pa.Array) -> pa.Array:
    return pc.list_element(pc.split_pattern(paths, "?", max_splits=1), 0)


def _without_event_query(events: pa.Array) -> pa.Array:
    events = pc.replace_substring_regex(events, _EVENT_QUERY, "")
    return pc.if_else(pc.equal(events, ""), _NO_PAGE, events)


def _tidy(paths: pa.Array) -> pa.Array:
    paths = pc.replace_substring_regex(paths, r"(?s)#.*|;[^/#]*", "")
    paths = pc.replace_substring_regex(paths, "//+", "/")
    return pa.array([_ESCAPES.sub(_decode, path) for path in paths.to_pylist()], pa.string())


def _decode(escapes: re.Match[str]) -> str:
    text = unquote(escapes[0], errors="surrogateescape")
    return text if text.isprintable() else escapes[0].upper()


def _collapse_ids(paths: pa.Array) -> pa.Array:
    def collapse(chosen: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(chosen, _ID_SEGMENT, rf"/{ID}\1")

    # A match takes the slash that follows it, so ids side by side need a second pass.
    paths = collapse(paths)
    return rewritten(paths, Marks(paths).have(MAY_HOLD_ID), collapse)


def _with_parameters(pages: pa.Array, targets: pa.Array, names: tuple[str, ...]) -> pa.Array:
    """Append the first value of each named parameter, in the order of the names."""
    kept = [
        pc.extract_regex(
            targets, rf"^[^?#]*\?(?:[^#]*?[&;])??(?P<pair>{globs.literal(name)}=[^&;#]*)"
        ).flatten()[0]
        for name in names
    ]
    separators = pa.repeat("?", len(pages))
    for pair in kept:
        pages = pc.coalesce(pc.binary_join_element_wise(pages, pair, separators), pages)
        separators = pc.if_else(pc.is_valid(pair), "&", separators)
    return pages
