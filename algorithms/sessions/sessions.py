"""Sessions from a table of hits, and what has to be carried until more hits come."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import TIME, concat, numbers, read_only, repeated, whole, with_columns
from ..errors import InputError
from ..grouping import alphabetical, dense_keys, group_rows, trim_dictionaries
from ..settings import microseconds
from . import kernels
from .probability import existence_probability
from .settings import SessionSettings
from .traits import EVIDENCE, Trait

END_OF_TIME = 2**62

Probability = Callable[[pa.Table], np.ndarray]
"""Gives each row of a table of sessions its existence probability."""


class Closing(NamedTuple):
    sessions: pa.Table
    """stream, visitor, start, end, time (when it closed), hits, capped, pages, page_hits,
    probability, and a count for each trait."""
    carried: pa.Table
    """Hits that stand for the open sessions and recent evidence. Add them to the next hits."""
    next_closing: int | None = None


def close_sessions(
    hits: pa.Table,
    settings: SessionSettings,
    until: int = END_OF_TIME,
    probability: Probability = existence_probability,
) -> Closing:
    """The sessions that close before `until` (µs), given every hit before then, in any order."""
    visits = _Visits(hits, settings)
    is_closed = visits.closing < until
    sessions = visits.sessions(is_closed, probability)
    if until == END_OF_TIME:
        return Closing(sessions, hits.slice(0, 0))
    next_closing = None if is_closed.all() else int(visits.closing[~is_closed].min())
    return Closing(sessions, visits.carry(~is_closed, until), next_closing)


def close_inner_sessions(
    hits: pa.Table, settings: SessionSettings, probability: Probability = existence_probability
) -> Closing:
    """The sessions of one time window that no hit outside it can change.

    The other hits are carried as they are, because the length cap may fall among them.
    """
    visits = _Visits(hits, settings)
    first, last = visits.hits.time.min(), visits.hits.time.max()
    # Sessions parted only by the cap depend on each other, and count as one run.
    visitor, gap = visits.spans.visitor, visits.gap
    begins_run = np.ones(len(visitor), bool)
    begins_run[1:] = (visitor[1:] != visitor[:-1]) | (visits.start[1:] - visits.end[:-1] >= gap)
    run = np.cumsum(begins_run) - 1
    is_edge_run = np.zeros(len(visitor), bool)
    is_edge_run[run[(visits.start - gap < first) | (visits.end + gap > last)]] = True
    is_edge = is_edge_run[run]
    is_carried = visits.rows_of(is_edge)
    carried = [visits.table.take(visits.order[is_carried]), visits.evidence(~is_carried)]
    return Closing(visits.sessions(~is_edge, probability), concat(map(trim_dictionaries, carried)))


class _Visits:
    """Hits in order of visitor and time, cut into sessions."""

    def __init__(self, hits: pa.Table, settings: SessionSettings) -> None:
        self.table = hits.combine_chunks()
        self.gap = microseconds(settings.gap)
        longest = microseconds(settings.max_session) if settings.max_session else END_OF_TIME
        self.order, offsets = self._order()
        time = self._sorted(self.table["time"])
        self.hits = kernels.Hits(
            read_only(offsets),
            time,
            self._sorted(self._filled("last", self.table["time"])) if self._has("last") else time,
            self._sorted(self._filled("count", 1))
            if self._has("count")
            else read_only(np.ones(len(time), np.int64)),
            self._sorted(self.table["traits"]),
        )
        self.spans = kernels.find_spans(self.hits, self.gap, longest)
        self.start, self.end = time[self.spans.first_row], self.spans.end
        self.closing = np.minimum(self.end + self.gap, self.start + longest)

    def sessions(self, wanted: np.ndarray, probability: Probability) -> pa.Table:
        counts = kernels.count_traits(self.hits, self.spans, self.closing, self.gap, len(Trait))
        counts = counts[wanted].T.copy()
        start, end, closing = self.start[wanted], self.end[wanted], self.closing[wanted]
        first_rows = self.order[self.spans.first_row[wanted]]
        first_hits = self.table.select(["stream", "visitor"]).take(first_rows)
        pages, page_hits = self._pages(wanted)
        traits = {str(trait.name).lower(): counts[bit] for bit, trait in enumerate(Trait)}
        columns = {
            "stream": first_hits["stream"],
            "visitor": first_hits["visitor"],
            "start": pa.array(start, TIME),
            "end": pa.array(end, TIME),
            "time": pa.array(closing, TIME),
            "hits": traits.pop("accepted"),
            "capped": closing < end + self.gap,
            "pages": pages,
            "page_hits": page_hits,
        }
        sessions = pa.table(columns | traits)
        likely = _checked(probability(sessions), sessions.num_rows) if wanted.any() else np.ones(0)
        if self._has("probability"):
            given = self._least_given_probability()[wanted]
            likely = np.where(np.isnan(given), likely, given)
        return sessions.append_column("probability", pa.array(likely))

    def rows_of(self, chosen_sessions: np.ndarray) -> np.ndarray:
        return np.append(chosen_sessions, False)[self.spans.session_of_row]

    def evidence(self, rows: np.ndarray) -> pa.Table:
        """The evidence among some rows, as hits that are not accepted."""
        traits = self.hits.traits & np.uint16(EVIDENCE)
        rows = rows & (traits != 0)
        return with_columns(self.table.take(self.order[rows]), traits=traits[rows])

    def carry(self, is_open: np.ndarray, until: int) -> pa.Table:
        """Fold each open session to a row for each page, and keep the evidence still of use."""
        hits, session = self.hits, self.spans.session_of_row
        rows = self.rows_of(is_open)
        members = with_columns(
            self.table.take(self.order[rows]),
            time=pa.array(self.start[session[rows]], TIME),
            last=pa.array(self.end[session[rows]], TIME),
            count=hits.weight[rows],
            traits=hits.traits[rows] & ~np.uint16(EVIDENCE),
        )
        since = np.full(len(hits.visitor_offsets) - 1, until - self.gap)
        np.minimum.at(since, self.spans.visitor[is_open], self.start[is_open] - self.gap)
        since = np.repeat(since, np.diff(hits.visitor_offsets))
        rows = (hits.time >= since) & (hits.traits & np.uint16(EVIDENCE) != 0)
        # Evidence too old for any later session needs no time of its own.
        time = pa.array(np.where(hits.time < until - self.gap, since, hits.time)[rows], TIME)
        no_page = repeated("", len(time))
        evidence = with_columns(
            self.evidence(rows), time=time, last=time, count=hits.weight[rows], page=no_page
        )
        return _folded(concat([members, evidence]))

    def _has(self, column: str) -> bool:
        return column in self.table.column_names

    def _filled(self, column: str, default: object) -> pa.ChunkedArray:
        return pc.coalesce(self.table[column], default)

    def _sorted(self, column: pa.ChunkedArray) -> np.ndarray:
        return read_only(numbers(column)[self.order])

    def _order(self) -> tuple[np.ndarray, np.ndarray]:
        visitor = self.table["visitor"]
        keys, distinct = dense_keys(
            self._filled("visit", visitor) if self._has("visit") else visitor
        )
        streams, names = alphabetical(self.table["stream"])
        if len(names) > 1:
            keys, distinct = dense_keys(keys.astype(np.int64) * len(names) + streams)
        times = numbers(self.table["time"])
        if np.all(times[1:] >= times[:-1]):
            return group_rows(keys, len(distinct))
        by_time = np.argsort(times, kind="stable")
        by_visitor, offsets = group_rows(keys[by_time], len(distinct))
        return by_time[by_visitor], offsets

    def _pages(self, wanted: np.ndarray) -> tuple[pa.Array, pa.Array]:
        """Each wanted session's distinct pages in alphabetical order, and its hits on each."""
        ranks, names = alphabetical(self.table["page"])
        places = np.append(np.where(wanted, np.cumsum(wanted) - 1, -1), -1).astype(np.int32)
        offsets, pages, page_hits = kernels.list_pages(
            places[self.spans.session_of_row],
            ranks[self.order],
            self.hits.weight,
            int(wanted.sum()),
            len(names),
        )
        texts = pa.DictionaryArray.from_arrays(pages, names, safe=False)
        lists = pa.ListArray.from_arrays
        return lists(offsets, texts), lists(offsets, page_hits)

    def _least_given_probability(self) -> np.ndarray:
        least = np.full(len(self.start) + 1, np.nan)
        np.fmin.at(least, self.spans.session_of_row, self._sorted(self.table["probability"]))
        return least[:-1]


def _checked(probabilities: object, count: int) -> np.ndarray:
    values = np.asarray(probabilities, np.float64)
    if values.shape != (count,) or not np.all((values > 0) & (values <= 1)):
        raise InputError("the probability function must give each session a number in (0, 1]")
    return values


def _folded(hits: pa.Table) -> pa.Table:
    totals = {"count": "sum", "probability": "min"}
    totals = {name: how for name, how in totals.items() if name in hits.column_names}
    keys = [name for name in hits.column_names if name not in totals]
    hits = pa.table([whole(column) for column in hits.columns], names=hits.column_names)
    folded = hits.group_by(keys, use_threads=False).aggregate(list(totals.items()))
    names = {f"{name}_{how}": name for name, how in totals.items()}
    return trim_dictionaries(folded.rename_columns(names))
