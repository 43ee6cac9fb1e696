"""Decides which requests are hits, and strips them of all that identifies a person."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import TIME, numbers, whole
from ..sessions.traits import EVIDENCE, HITS, Trait
from .crawlers import are_crawlers
from .pages import NO_PAGE, Kind, are_probes, pages_of
from .proxies import behind_proxies
from .settings import HitSettings
from .streams import streams_of
from .text import Coded, chosen_rows
from .visitors import busiest_clients, visit_hashes, visitor_hashes

_PAGE_METHODS = ("GET", "POST", "")
_NOT_MODIFIED = 304


@dataclass(frozen=True)
class Selection:
    hits: pa.Table
    """Accepted hits and evidence, in the schema `HITS` and the order of the requests."""
    accepted: int
    filtered: dict[str, int]
    """Every other request, under the first reason that applies to it."""
    busiest_clients: dict[int, int]
    """Requests with no user id by hashed address, for `proxy_advice`."""


def select_hits(
    requests: pa.Table, settings: HitSettings, key: bytes, source: str = ""
) -> Selection:
    """The hits among a reader's requests. `key` keys the hashes, and `source` names the input.

    A request's fate depends on its own values only: a column that is absent is all null.
    """
    streams = streams_of(requests, settings, source)
    targets, users, clients, agents = (
        Coded.of(requests, name) for name in ("target", "user", "client", "agent")
    )
    addresses = clients
    if settings.trust_proxy:
        headers = Coded.of(requests, "forwarded_for")
        addresses = behind_proxies(clients, headers, settings.trust_proxy)
    pages = pages_of(targets.values, settings)
    kinds = targets.spread(pages.kinds)
    status = _status(requests)
    identified = users.present()

    barred = {
        "no visitor": ~(identified | addresses.present()),
        "excluded": _has(kinds, Kind.EXCLUDED),
    }
    not_views = {}
    if settings.hits == "pages":
        barred["no request"] = _has(kinds, Kind.MISSING)
        barred["crawler"] = agents.spread(are_crawlers(agents.values))
        not_views = _not_views(requests, kinds, status)
    filtered: dict[str, int] = {}
    eligible = _passing(np.ones(len(kinds), bool), barred, filtered)
    accepted = _passing(eligible, not_views, filtered)

    # A missing image is the site's fault, and says nothing about the visitor.
    failed = (status >= 400) & ~_has(kinds, Kind.ASSET | Kind.MISSING)
    has_failed = np.zeros(len(targets.values), bool)
    has_failed[targets.codes[failed]] = True
    traits = _bits(
        {
            Trait.ACCEPTED: accepted,
            Trait.ERROR: failed,
            Trait.ROBOTS: _has(kinds, Kind.ROBOTS),
            Trait.PROBE: failed & targets.spread(are_probes(pages.paths, has_failed)),
            Trait.IDENTIFIED: identified,
            Trait.WITH_AGENT: agents.present(),
            Trait.WITH_REFERRER: Coded.of(requests, "referrer").present(),
            Trait.ASSET: _has(kinds, Kind.ASSET),
        }
    )
    rows = np.flatnonzero(eligible & _has(traits, Trait.ACCEPTED | EVIDENCE))
    # Evidence needs no page, and a scanner's paths would only swell the dictionary.
    names = pa.concat_arrays([pages.names, pa.array([NO_PAGE])])
    page_codes = np.where(accepted, targets.codes, np.int32(len(names) - 1))
    visitors = visitor_hashes(users.at(rows), addresses.at(rows), agents.at(rows), key)
    hits = pa.table(
        [
            streams.at(rows).to_arrow(),
            chosen_rows(whole(requests["time"]), rows).cast(TIME),
            visitors,
            Coded(names, page_codes).at(rows).to_arrow(),
            chosen_rows(traits, rows),
        ],
        schema=HITS,
    )
    if "session" in requests.column_names:
        visits = visit_hashes(visitors, Coded.of(requests, "session").at(rows), key)
        hits = hits.append_column("visit", pa.array(visits))
    if "probability" in requests.column_names:
        given = requests["probability"].take(rows).fill_null(np.nan)
        hits = hits.append_column("probability", given)

    by_address = clients.at(np.flatnonzero(~identified)) if identified.any() else clients
    busiest = {} if settings.trust_proxy else busiest_clients(by_address, key)
    return Selection(hits, int(np.count_nonzero(accepted)), filtered, busiest)


def _status(requests: pa.Table) -> np.ndarray:
    if "status" not in requests.column_names:
        return np.full(requests.num_rows, 200, np.int16)
    return numbers(requests["status"].fill_null(200))


def _not_views(requests: pa.Table, kinds: np.ndarray, status: np.ndarray) -> dict[str, np.ndarray]:
    methods = Coded.of(requests, "method")
    for_page = numbers(pc.is_in(pc.ascii_upper(methods.values), pa.array(_PAGE_METHODS)))
    return {
        "robots.txt": _has(kinds, Kind.ROBOTS),
        "asset": _has(kinds, Kind.ASSET),
        "error": status >= 400,
        "redirect": (status >= 300) & (status != _NOT_MODIFIED),
        "no final response": status < 200,
        "method": methods.spread(~for_page),
    }


def _passing(
    rows: np.ndarray, reasons: dict[str, np.ndarray], filtered: dict[str, int]
) -> np.ndarray:
    """The rows to which no reason applies. Each other one is counted under its first."""
    for reason, applies in reasons.items():
        if count := int(np.count_nonzero(rows & applies)):
            filtered[reason] = count
            rows = rows & ~applies
    return rows


def _has(flags: np.ndarray, wanted: int) -> np.ndarray:
    return (flags & int(wanted)) != 0


def _bits(masks: dict[Trait, np.ndarray]) -> np.ndarray:
    return np.bitwise_or.reduce([mask * np.uint16(trait) for trait, mask in masks.items()])
