"""The report's patterns: grouped, followed over time, and tested for trends."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.columns import numbers
from ...algorithms.tdmcs.lookup import Lookup
from ...formats.avro.records import Records, Rows
from .reducers import Spaced
from .scope import Scope
from .significance import is_change, window_variance
from .wording import place, shown

_MOST_ROWS_READ = 3_000_000
_REPORTS = 24
_ITEMS_PER_REPORT = 20_000
_LISTED = 500
_LISTED_BYTES = 100_000
_SAME_RECORDS = 0.6

Itemset = tuple[str, ...]


class Pattern(NamedTuple):
    items: Itemset
    support: float | None
    """In the last report, as are the next two; None if it is too rare to be there."""
    records: int | None
    lift: float | None
    before: float | None
    """The support in the baseline report."""
    trend: str
    """Emerging, rising, falling, fading, or empty."""
    change: float
    """The least that the support has moved, if there is a trend."""


class _Report:
    """The commonest patterns at one position."""

    def __init__(self, rows: pa.Table, settings: dict[str, Any]) -> None:
        self.position, self.time = rows["position"][0].as_py(), rows["time"][0].as_py()
        self.lookup = Lookup(rows)
        self._rows = rows
        is_cut = _item_counts(rows).sum() >= _ITEMS_PER_REPORT
        self.floor = settings["support"]
        """No pattern that is missing has more support than this."""
        if settings["max_length"] or settings["without_item"]:
            self.floor = 1.0
        elif is_cut or rows.num_rows == settings["top_k"]:
            self.floor = min(self.lookup.supports)

    @cached_property
    def lifts(self) -> dict[Itemset, float | None]:
        itemsets = map(tuple, self._rows["items"].to_pylist())
        return dict(zip(itemsets, self._rows["lift"].to_pylist(), strict=True))

    def support(self, items: Itemset) -> float | None:
        row = self.lookup.closure(items)
        return None if row is None else self.lookup.supports[row]

    def frequent(self) -> list[Itemset]:
        flagged = zip(self.lookup.itemsets, self.lookup.frequent, strict=True)
        return [items for items, is_frequent in flagged if is_frequent]


def pattern_sections(scope: Scope, noun: str) -> dict[str, dict[str, Any]]:
    """By stream, for those that have a report in the range."""
    kept = {stream: Spaced(_REPORTS, _commonest) for stream in scope.streams}
    frequent: Counter[tuple[str, int]] = Counter()
    for stream, rows in scope.history("patterns", _MOST_ROWS_READ):
        kept[stream].add(rows)
        position, count = _last_count(rows, scope.output.summary["settings"])
        frequent[stream, position] += count
    summary, sections = scope.output.summary, {}
    for stream, spaced in kept.items():
        facts = summary["streams"][stream].get("patterns", {})
        # A report without patterns has no rows, so the last rows may be out of date.
        if spaced.tables() and (scope.until or not facts["explanation"]):
            reports = [_Report(rows, summary["settings"]) for rows in spaced.tables()]
            sections[stream] = _section(reports, summary["settings"], facts["decay_factor"], noun)
            sections[stream]["count"] = frequent[stream, reports[-1].position]
    return sections


def _last_count(rows: Rows, settings: dict[str, Any]) -> tuple[int, int]:
    """The position of a batch's last report, and how many frequent patterns it has there."""
    positions = numbers(rows["position"])
    is_counted = positions == positions.max()
    if settings["borderline"]:
        is_counted &= numbers(pc.equal(rows["status"], "frequent"))
    return int(positions.max()), int(np.count_nonzero(is_counted))


def _item_counts(rows: Rows) -> np.ndarray:
    if isinstance(rows, Records):
        return rows.lengths("items")
    return numbers(pc.list_value_length(rows["items"]))


def _commonest(rows: Rows) -> Rows:
    counts = _item_counts(rows)
    if counts.sum() <= _ITEMS_PER_REPORT:
        return rows
    supports = numbers(rows["support"])
    # A stable sort is several times slower, so it is spared the rows that cannot be among these.
    least = supports[_filling(np.argsort(-supports), counts)[-1]]
    rivals = np.flatnonzero(supports >= least)
    return rows.take(_filling(rivals[np.argsort(-supports[rivals], kind="stable")], counts))


def _filling(order: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return order[: np.searchsorted(counts[order].cumsum(), _ITEMS_PER_REPORT) + 1]


def _section(
    reports: list[_Report], settings: dict[str, Any], factor: float, noun: str
) -> dict[str, Any]:
    window, last = settings["window"], reports[-1]
    # The first windows of a stream are nearly empty, and their supports are mostly noise.
    reports = [r for r in reports if r.position >= min(window, last.position / 3)]
    baseline = reports[0]
    variance = window_variance(baseline.position, last.position, window, factor)
    patterns = _tested(baseline, last, variance if baseline is not last else 0)
    groups = _grouped(_listed(patterns), baseline, last)
    names: dict[str, int] = {}

    def row(pattern: Pattern) -> dict[str, Any]:
        return {
            "items": [names.setdefault(item, len(names)) for item in pattern.items],
            "support": _rounded(pattern.support),
            "count": pattern.records,
            "lift": _rounded(pattern.lift, 7) if len(pattern.items) > 1 else None,
            "before": _rounded(pattern.before),
            "trend": pattern.trend,
            "change": _rounded(pattern.change),
            "line": [_rounded(report.support(pattern.items), 3) for report in reports],
        }

    rows = [row(group[0]) | {"similar": [row(other) for other in group[1:]]} for group in groups]
    leaders = [group[0] for group in groups]
    moving = sorted((p for p in leaders if p.trend), key=lambda p: -abs(p.change))
    return {
        "listed": sum(map(len, groups)),
        "window": min(window, last.position),
        "at": place(last.time, last.position, noun),
        "baseline": place(baseline.time, baseline.position, noun) if baseline is not last else None,
        "floors": (baseline.floor, last.floor),
        "leaders": leaders,
        "rising": [pattern for pattern in moving if pattern.change > 0],
        "falling": [pattern for pattern in moving if pattern.change < 0],
        "chart": {
            "items": list(map(shown, names)),
            "rows": rows,
            "positions": [report.position for report in reports],
            "floor": last.floor,
        },
    }


def _tested(baseline: _Report, last: _Report, variance: float) -> list[Pattern]:
    """The frequent patterns of the last report, and those of the baseline that faded."""
    current = last.frequent()
    gone = [items for items in baseline.frequent() if last.lookup.closure(items) is None]
    patterns = []
    for items in current + gone:
        row, before = last.lookup.closure(items), baseline.support(items)
        after = None if row is None else last.lookup.supports[row]
        # A missing pattern is given all the support that it could have.
        old, new = before or baseline.floor, after or last.floor
        is_sure = (before or new > old) and (after or new < old)
        trend = ""
        if is_sure and is_change(old, new, variance, len(current) + len(gone)):
            rises, falls = "rising" if before else "emerging", "falling" if after else "fading"
            trend = rises if new > old else falls
        if trend or after:
            records = None if row is None else last.lookup.counts[row]
            change = new - old if trend else 0
            patterns.append(
                Pattern(items, after, records, last.lifts.get(items), before, trend, change)
            )
    return patterns


def _excess(pattern: Pattern) -> float:
    """The support beyond what the items would have together by chance."""
    return (pattern.support or 0) * (1 - 1 / (pattern.lift or 1))


def _listed(patterns: list[Pattern]) -> list[Pattern]:
    """As many as fit, taken in turn by change, by support and by support beyond chance."""
    orders = [
        sorted(patterns, key=lambda p: (-abs(p.change), -(p.support or 0), p.items)),
        sorted(patterns, key=lambda p: (-(p.support or 0), p.items)),
        sorted(patterns, key=lambda p: (-_excess(p), p.items)),
    ]
    listed: list[Pattern] = []
    seen: set[str] = set()
    size = 0
    for pattern in dict.fromkeys(p for turn in zip(*orders, strict=True) for p in turn):
        size += sum(4 if item in seen else _stored_bytes(item) for item in pattern.items)
        seen.update(pattern.items)
        if len(listed) == _LISTED or (listed and size > _LISTED_BYTES):
            break
        listed.append(pattern)
    return listed


def _stored_bytes(item: str) -> int:
    name = shown(item)
    return len(name.encode()) + 5 * sum(map(name.count, '<"\\'))


def _grouped(patterns: list[Pattern], baseline: _Report, last: _Report) -> list[list[Pattern]]:
    """Patterns that share an item and mostly the same records, each group's most telling first."""
    groups: list[list[Pattern]] = []
    holding: dict[str, list[int]] = {}
    for pattern in sorted(patterns, key=lambda p: (-round(_excess(p), 9), -len(p.items), p.items)):
        near = sorted({index for item in pattern.items for index in holding.get(item, ())})
        for group in (groups[index] for index in near):
            if _alike(group[0], pattern, baseline, last):
                group.append(pattern)
                break
        else:
            for item in pattern.items:
                holding.setdefault(item, []).append(len(groups))
            groups.append([pattern])
    return groups


def _alike(one: Pattern, other: Pattern, baseline: _Report, last: _Report) -> bool:
    """Whether 60% of the records that hold either hold both. A trend is never hidden."""
    if other.trend and one.change * other.change <= 0:
        return False
    now = one.support and other.support
    first, second = (one.support, other.support) if now else (one.before, other.before)
    if not first or not second or min(first, second) < _SAME_RECORDS * max(first, second):
        return False
    both = (last if now else baseline).support(one.items + other.items) or 0
    return both >= _SAME_RECORDS * (first + second - both)


def _rounded(value: float | None, digits: int = 4) -> float | None:
    return None if value is None else float(f"{min(value, 1e300):.{digits}g}")
