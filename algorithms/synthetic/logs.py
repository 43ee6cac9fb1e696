"""Access logs of an invented shop, with planted visitor types, page sets and one shift."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, field_validator

from ..settings import Settings, as_datetime, with_zone
from . import website as site
from .traffic import CRAWLER, QUERIES, SCANNER, SOURCES, TARGETS, draw_kinds, draw_requests, zipf

_BLOCK_LINES = 50_000
_LINES_PER_VISIT = 12
"""A little under the mean, so that one draw of visits nearly always fills a block."""
_CORRUPT_SHARE = 1 / 20_000
_SCANNERS = 40
_DAY = 86_400
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"


class GeneratedLogSettings(Settings):
    lines: int = Field(400_000, ge=0, le=10**11, description="How many lines to write.")
    seed: int = Field(0, ge=0, description="The same seed gives the same log.")
    days: float = Field(7, ge=0.01, le=3_650, description="The days in which visits begin.")
    start: datetime = Field(
        datetime(2025, 3, 3, tzinfo=UTC), description="When the log begins; UTC if it has no zone."
    )
    hosts: int = Field(
        1, ge=1, le=1_000, description="Virtual hosts. More than one gives vhost_combined lines."
    )
    shift_at: float = Field(
        0.6, ge=0, le=1, description="The share of visits before behaviour shifts; 1 for no shift."
    )

    @field_validator("start")
    @classmethod
    def _in_utc(cls, start: datetime) -> datetime:
        if not 1971 <= start.year <= 2200:
            raise ValueError("must be a time in the years 1971 to 2200")
        return with_zone(start).astimezone(UTC)


class LogTruth(NamedTuple):
    """What a generated log holds. Every host has the same types and the same shift."""

    types: tuple[site.VisitorType, ...]
    new_type: site.VisitorType | None
    """The one of `types` that appears at `shift_time`."""
    page_sets: tuple[tuple[str, ...], ...]
    shift_time: datetime | None
    hosts: tuple[str, ...]


def log_truth(**options: Any) -> LogTruth:
    """What `generate_log` plants with these options. `lines` and `seed` make no difference."""
    settings = GeneratedLogSettings(**options)
    shifts = settings.shift_at < 1
    types = site.TYPES if shifts else site.USUAL_TYPES
    second = int(np.interp(settings.shift_at, *_rhythm(settings)))
    return LogTruth(
        types,
        site.NEW_TYPE if shifts else None,
        tuple(planted.page_set for planted in types),
        as_datetime(second * 10**6) if shifts else None,
        ("www.example.com", *(f"shop{n}.example.com" for n in range(1, settings.hosts))),
    )


def generate_log(lines: int, seed: int = 0, **options: Any) -> Iterator[bytes]:
    """Exactly `lines` combined-format lines in time order, in blocks of whole lines.

    `options` are the other fields of `GeneratedLogSettings`.
    """
    return _blocks(GeneratedLogSettings(lines=lines, seed=seed, **options))


def _blocks(settings: GeneratedLogSettings) -> Iterator[bytes]:
    random, rhythm = np.random.default_rng(settings.seed), _rhythm(settings)
    hosts = log_truth(**dict(settings)).hosts
    held: list[pa.Table] = []
    for done in range(0, settings.lines, _BLOCK_LINES):
        stop = min(done + _BLOCK_LINES, settings.lines)
        fresh = _draw_block(random, settings, rhythm, done, stop)
        requests = pa.concat_tables([*held, fresh]).combine_chunks().sort_by("time")
        # Visits run on into the next block's time, so their later requests wait for it.
        edge = int(np.interp(stop / settings.lines, *rhythm)) if stop < settings.lines else np.inf
        ready = int(np.searchsorted(requests["time"], edge))
        held = [requests.slice(ready)]
        for first in range(0, ready, 2 * _BLOCK_LINES):
            yield _text(random, requests[first : min(first + 2 * _BLOCK_LINES, ready)], hosts)


def _rhythm(settings: GeneratedLogSettings) -> tuple[np.ndarray, np.ndarray]:
    """The share of visits begun by each of a series of seconds. Traffic peaks at 15:00 UTC."""
    steps = round(settings.days * 96) + 1
    seconds = settings.start.timestamp() + np.linspace(0, settings.days * _DAY, steps + 1)
    rates = 1 + 0.7 * np.cos(2 * np.pi * (seconds[1:] / _DAY - 15 / 24))
    return np.cumsum([0, *rates]) / rates.sum(), seconds


def _draw_block(
    random: np.random.Generator,
    settings: GeneratedLogSettings,
    rhythm: tuple[np.ndarray, np.ndarray],
    done: int,
    stop: int,
) -> pa.Table:
    """The requests of the visits that begin in the time of lines `done` to `stop`."""
    visits = (stop - done) // _LINES_PER_VISIT + 1
    while True:
        progress = random.uniform(done, stop, visits) / settings.lines
        kinds = draw_kinds(random, progress >= settings.shift_at)
        requests = draw_requests(random, kinds)[: stop - done]
        if len(requests) == stop - done:
            break
        visits *= 2
    # The power makes regulars of the low numbers, who return many times.
    visitors = (random.random(visits) ** 1.5 * (settings.lines / _LINES_PER_VISIT + 1)).astype(int)
    visitors[kinds == CRAWLER] = -1 - visitors[kinds == CRAWLER] % len(site.CRAWLERS)
    visitors[kinds == SCANNER] = -1 - len(site.CRAWLERS) - visitors[kinds == SCANNER] % _SCANNERS
    hosts = random.choice(settings.hosts, visits, p=zipf(settings.hosts))
    visit = requests["visit"]
    return pa.table(
        {
            "time": np.interp(progress, *rhythm).astype(np.int64)[visit] + requests["second"],
            "visitor": visitors[visit],
            "host": hosts[visit],
            **{name: requests[name] for name in ("target", "query", "status", "referrer")},
        }
    )


def _identity(visitor: int) -> tuple[str, str]:
    """An address from the ranges kept for documentation and benchmarks, and a user agent."""
    browser = site.BROWSERS[visitor % len(site.BROWSERS)]
    if visitor < -len(site.CRAWLERS):
        return f"203.0.113.{-visitor}", browser
    if visitor < 0:
        return f"192.0.2.{-visitor}", site.CRAWLERS[visitor]
    if visitor % 7 == 0 or visitor >= 1 << 17:
        return f"2001:db8:{(visitor >> 16) + 1:x}::{visitor & 0xFFFF:x}:1", browser
    spread = visitor * 40_503 % (1 << 17)
    return f"198.{18 + (spread >> 16)}.{spread >> 8 & 255}.{spread & 255}", browser


def _stamp(minute: int) -> str:
    time = as_datetime(minute * 60 * 10**6)
    month = _MONTHS[3 * time.month - 3 : 3 * time.month]  # %b would follow the locale
    return f" - - [{time.day:02}/{month}/{time.year}:{time.hour:02}:{time.minute:02}:"


def _text(random: np.random.Generator, requests: pa.Table, hosts: tuple[str, ...]) -> bytes:
    time, visitor, host, target, query, status, referrer = map(np.asarray, requests.columns)
    minutes, minute = np.unique(time // 60, return_inverse=True)
    visitors, who = np.unique(visitor, return_inverse=True)
    addresses, agents = zip(*map(_identity, visitors.tolist()), strict=True)
    statuses, outcome = np.unique(status, return_inverse=True)
    size = np.where(status == 200, 900 + target.astype(int) * 7_919 % 40_000, 153 * (status != 304))
    inner = referrer >= len(SOURCES)
    origins = [*SOURCES, *(f"https://{name}" for name in hosts)]
    corrupt = random.random(len(time)) < _CORRUPT_SHARE

    def column(texts: Any, places: np.ndarray, lost: np.ndarray | None = corrupt) -> pa.Array:
        return pa.array(texts, pa.string()).take(pa.array(places, mask=lost))

    # A corrupt line is one that breaks off inside its time, as after a crash.
    lines = pc.binary_join_element_wise(
        column([f"{name}:443 " if len(hosts) > 1 else "" for name in hosts], host, None),
        column(addresses, who, None),
        column([_stamp(each) for each in minutes.tolist()], minute, None),
        column([f'{second:02} +0000] "GET ' for second in range(60)], time % 60),
        column(TARGETS, target),
        column(QUERIES, query),
        column([f' HTTP/1.1" {code} ' for code in statuses], outcome),
        pa.array(size, mask=corrupt).cast(pa.string()),
        column(
            [f' "{origin}' for origin in origins], np.where(inner, len(SOURCES) + host, referrer)
        ),
        column([""] * len(SOURCES) + TARGETS, referrer),
        column([f'" "{agent}"' for agent in agents], who),
        "\n",
        "",
        null_handling="replace",
    )
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()
