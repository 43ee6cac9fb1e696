"""The report's segments: their sizes over time, profiles, pages and overlaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.columns import numbers, ragged, whole
from ...algorithms.settings import as_datetime
from ...formats.avro.records import Records
from ..manifest import Part
from .reducers import Sample, Tally
from .significance import is_change
from .timeline import Series, Timeline
from .wording import axis_times, period, shown

_LEADING = 8
_LEAST_LEADING_SHARE = 0.005
_TAIL_LISTED = 100
_PROFILE_CATEGORIES = 5
_PAGES = 5
_SAMPLED_SESSIONS = 50_000


class Visits:
    """One stream's sessions, summed up. Label 0 is no segment, and label n + 1 is segment n."""

    def __init__(
        self, parts: Sequence[Part], segments: pa.Table, categories: list[str], promised: int
    ) -> None:
        """The first `promised` sessions of the stream are sure to be added."""
        self._names = ["No segment", *segments.sort_by("segment")["name"].to_pylist()]
        self._categories = categories
        labels = len(self._names)
        self._sizes, self._seconds = np.zeros(labels, np.int64), np.zeros(labels)
        self._hits = np.zeros((labels, len(categories)))
        self._by_time, self._overlaps = Timeline(parts, labels), Tally(labels)
        self._by_category = Timeline(parts, len(categories))
        self._sample = Sample(_SAMPLED_SESSIONS, ["segment", "pages"], promised)
        self._edges: list[int] = []
        self.activity = Timeline(parts)

    @property
    def count(self) -> int:
        return int(self._sizes.sum())

    def add(self, rows: Records) -> None:
        labels, width = numbers(rows["segment"]) + 1, len(self._names)
        starts, ends = numbers(rows["start"]), numbers(rows["end"])
        self._edges = [min([starts.min(), *self._edges]), max([ends.max(), *self._edges])]
        self._sizes += np.bincount(labels, minlength=width)
        self._seconds += np.bincount(labels, (ends - starts) / 1e6, width)
        vectors = numbers(ragged(rows["vector"])[1]).reshape(rows.num_rows, -1)
        for category, hits in enumerate(vectors.T):
            self._hits[:, category] += np.bincount(labels, hits, width)
        self._by_time.add(ends, labels)
        self._by_category.add(ends, vectors.argmax(axis=1))
        self.activity.add(np.r_[starts, ends[ends > starts]])
        offsets, matches = ragged(rows["segments"])
        self._overlaps.add(np.repeat(labels, np.diff(offsets)), numbers(matches) + 1)
        self._sample.add(rows)

    def section(self, facts: dict[str, Any]) -> dict[str, Any]:
        order = [int(n) for n in np.argsort(-self._sizes, kind="stable") if n and self._sizes[n]]
        leading = [
            n for n in order[:_LEADING] if self._sizes[n] >= _LEAST_LEADING_SHARE * self.count
        ]
        leading = leading or order[:_LEADING]
        tail = order[len(leading) :]
        groups = np.full(len(self._names), len(leading))
        groups[leading] = np.arange(len(leading))
        series = self._by_time.series(groups)
        by_category = self._by_category.series(np.arange(len(self._categories)))
        sample = self._sample.table()
        pages = _typical_pages(sample, leading)
        cards = [
            self._row(label)
            | {"profile": self._profile(label), "pages": pages[rank]}
            | {"trend": _trend(series, rank, by_category, int(self._hits[label].argmax()))}
            | {"overlaps": self._overlap(label, leading)}
            for rank, label in enumerate(leading)
        ]
        return {
            "count": len(order),
            "hits": int(self._hits.sum()),
            "first": as_datetime(int(self._edges[0])),
            "last": as_datetime(int(self._edges[1])),
            "similarity": facts["similarity"],
            "leading": cards,
            "tail": [self._row(label) for label in tail[:_TAIL_LISTED]],
            "tail_count": len(tail),
            "tail_share": self._sizes[tail].sum() / self.count,
            "unmatched": int(self._sizes[0]),
            "sampled": sample.num_rows if sample.num_rows < self.count else None,
            "bin": period(series.width / 1e6),
            "chart": {
                "x": axis_times(series.starts + series.width // 2),
                "names": [f"{card['id']}: {card['name']}" for card in cards] + ["All others"],
                "counts": series.counts.T.tolist(),
                "leading": len(leading),
                "similarity": facts["similarity"],
                "sweep": facts.get("sweep", []),
            },
        }

    def _row(self, label: int) -> dict[str, Any]:
        size = int(self._sizes[label])
        return {
            "id": label - 1,
            "name": shown(self._names[label]),
            "size": size,
            "share": size / self.count,
            "hits": self._hits[label].sum() / size,
            "minutes": self._seconds[label] / size / 60,
        }

    def _profile(self, label: int) -> list[dict[str, Any]]:
        own, site = (hits / hits.sum() for hits in (self._hits[label], self._hits.sum(axis=0)))
        return [
            {"name": shown(self._categories[index]), "share": own[index], "site": site[index]}
            for index in np.argsort(-own, kind="stable")[:_PROFILE_CATEGORIES]
            if own[index] >= 0.01
        ]

    def _overlap(self, label: int, leading: list[int]) -> list[float | None]:
        """The share of a segment's sessions that also match each leading segment."""
        primaries, matches, counts = self._overlaps.entries()
        own = primaries == label
        shares = np.bincount(matches[own], counts[own], len(self._names)) / self._sizes[label]
        return [None if other == label else float(shares[other]) for other in leading]


def _typical_pages(sample: pa.Table, leading: list[int]) -> list[list[dict[str, Any]]]:
    """Each segment's most visited pages, with the share of its sessions and of all that do."""
    offsets, visited = ragged(sample["pages"])
    encoded = whole(pc.dictionary_encode(visited))
    pages, names = numbers(encoded.indices), encoded.dictionary
    labels = numbers(sample["segment"]) + 1
    owners, everywhere = np.repeat(labels, np.diff(offsets)), np.bincount(pages)
    found = []
    for label in leading:
        counts = np.bincount(pages[owners == label], minlength=len(names))
        sessions = np.count_nonzero(labels == label)
        found.append(
            [
                {
                    "name": shown(names[page].as_py()),
                    "share": counts[page] / sessions,
                    "site": everywhere[page] / sample.num_rows,
                }
                for page in np.argsort(-counts, kind="stable")[:_PAGES]
                if counts[page]
            ]
        )
    return found


def _trend(
    by_segment: Series, rank: int, by_category: Series, category: int
) -> dict[str, float] | None:
    """A segment's change, if the sessions that mostly visit its main category changed with it.

    Its own share is not enough: that also falls when a like segment is founded beside it.
    """
    own, witness = _change(by_segment, rank), _change(by_category, category)
    if own and witness and (own[1] > own[0]) == (witness[1] > witness[0]):
        return {"before": own[0], "after": own[1]}
    return None


def _change(series: Series, group: int) -> tuple[float, float] | None:
    """A group's share of about the first and the last third of the sessions, if they differ."""
    totals = series.counts.sum(axis=1)
    middles = (np.cumsum(totals) - totals / 2) / totals.sum()
    early, late = middles < 1 / 3, middles > 2 / 3
    old, new = totals[early].sum(), totals[late].sum()
    if not old or not new:
        return None
    before, after = series.counts[early, group].sum() / old, series.counts[late, group].sum() / new
    changed = is_change(before, after, 1 / old + 1 / new, _LEADING)
    return (before, after) if changed else None
