"""The TDMCS model of one stream of transactions."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from operator import call
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from ..columns import ITEMS, Column, numbers, read_only, whole
from ..errors import InputError, LimitError, SettingsError
from ..miner import Miner, Rows, merge_rows
from ..ordering import in_order
from .changes import compare_reports
from .decay import total_weight
from .inputs import as_column, as_items
from .reports import History, Search, last_report, searches
from .rules import derive_rules, recommend
from .settings import NO_FILTERS, PatternSettings
from .supports import Support, commonest_item, measure, measure_subsets
from .transactions import Transactions, encode, join
from .weights import Windows, epoch_length

_MOST_PIECES = 64
_MOST_BUFFERED = 4_096
_LEAST_SLICE = 1 << 15
_STEPS_IN_BATCH = 48
_SEARCHES_AT_ONCE = 2
_READING_OPTIONS = ("support", "error", "borderline", "max_patterns", *NO_FILTERS)


class TDMCS(Miner[PatternSettings]):
    """Closed frequent patterns of the last `window` transactions, the newer weighing more.

    The options are those of `PatternSettings`. Every result is exact. The model holds only the
    window; docs/patterns.md lists how that and the thresholds depart from the paper.

    >>> model = TDMCS(decay=0.8, support=0.5).partial_fit([[1, 3], [2, 3], [1, 2, 3]])
    >>> model.patterns()["items"].to_pylist()
    [['3'], ['2', '3'], ['1', '3']]
    """

    kind = "tdmcs"
    settings_type = PatternSettings
    _coded: ClassVar[bool] = False

    def __init__(self, settings: PatternSettings | None = None, **options: Any) -> None:
        super().__init__(settings, **options)
        # Replaced, never changed in place, so that a refused batch is easy to undo.
        self._pieces: tuple[Transactions, ...] = ()
        self._buffered: list[list[str]] = []

    def partial_fit(self, transactions: Any) -> Self:
        """Add transactions to the window. Nothing is mined until a result is read.

        Takes iterables of items (strings or whole numbers), an Arrow list column, a table with an
        `items` column, a matrix of item numbers, or a one-hot matrix or table of booleans.
        """
        self._add(as_column(transactions, self.position))
        return self

    def learn_one(self, transaction: Iterable[Any]) -> None:
        """Add one transaction: its items, or a mapping from items to flags or counts."""
        self._buffered.append(as_items(transaction, self._position + len(self._buffered) + 1))
        if len(self._buffered) >= _MOST_BUFFERED:
            self._catch_up()

    def update(self, records: pa.Table) -> Rows:
        """Learn the `items` column, and give the `patterns` at each multiple of `step`."""
        if "items" not in records.column_names:
            raise InputError(f"TDMCS needs a column 'items', and found {records.column_names}")
        self._catch_up()
        before: dict[str, Any] = vars(self) | {"_waiting": []}
        try:
            return super().update(records)
        except BaseException:
            vars(self).update(before)
            raise

    def updates(self, records: pa.Table) -> Iterator[Rows]:
        records = in_order(records)
        for start, stop in self._cuts(self.position, records.num_rows, self._batch_size()):
            yield self.update(records[start:stop])

    def patterns(self, **options: Any) -> pa.Table:
        """The closed patterns of the window as it is now, by falling support.

        `support`, `error`, `borderline`, `max_patterns` and the filters may differ from the
        model's for this call. The decay factor stays the model's.
        """
        if unknown := set(options) - set(_READING_OPTIONS):
            known = ", ".join(_READING_OPTIONS)
            raise SettingsError(f"{min(unknown)} is not an option of patterns; it takes {known}")
        settings = self.settings
        if options:
            fixed: dict[str, Any] = {"decay": settings.decay_factor, "half_life": None}
            if "support" in options:
                fixed["error"] = None
            settings = PatternSettings.with_options(settings, fixed | options)
        report = last_report(self._history(), settings)
        return report.take(np.argsort(-numbers(report["support"]), kind="stable"))

    def support(self, itemset: Iterable[Any]) -> Support:
        """The count, decayed support and support of any itemset, frequent or not."""
        return measure(*self._weighed(), sorted(set(as_items(itemset))))

    def subsets(self, itemset: Iterable[Any]) -> pa.Table:
        """The count, decayed support and support of each non-empty subset of an itemset."""
        return measure_subsets(*self._weighed(), sorted(set(as_items(itemset))))

    def rules(self, **options: Any) -> pa.Table:
        """The window's association rules, whatever the filters. See `derive_rules`."""
        return derive_rules(self.patterns(borderline=False, **NO_FILTERS), **options)

    def predict(self, baskets: Any, top: int = 5, min_confidence: float = 0.1) -> list[list[str]]:
        """For each basket, the other items that the rules expect in it, surest first."""
        rules = self.rules(min_confidence=min_confidence)
        pieces = encode(as_column(baskets))
        return recommend(rules, (row for piece in pieces for row in piece.to_lists()), top)

    def changes(self, earlier: "pa.Table | TDMCS", **options: Any) -> pa.Table:
        """What changed since an unfiltered report or a model's copy. See `compare_reports`."""
        before = earlier.patterns(**NO_FILTERS) if isinstance(earlier, TDMCS) else earlier
        return compare_reports(before, self.patterns(**NO_FILTERS), **options)

    def describe(self) -> dict[str, Any]:
        """Adds f, W, and an `explanation` if a report would now be empty."""
        factor, held = self.settings.decay_factor, min(self.position, self.settings.window)
        return super().describe() | {
            "transactions_in_window": held,
            "decay_factor": factor,
            "weight": total_weight(factor, held),
            "explanation": self._why_empty(),
        }

    def _why_empty(self) -> str | None:
        if not self._position:
            return "No transaction has arrived yet."
        commonest = commonest_item(*self._weighed())
        if commonest is None:
            return "Every transaction in the window is empty."
        (item, support), least = commonest, self.settings.least_support
        if support < least * (1 - 1e-9):
            return (
                f"No item reaches support {least:g}: the commonest, {item!r}, has {support:.3g}. "
                "Lower the support, or group the items into fewer kinds."
            )
        filters = self.settings.pattern_filters
        filters.pop("top_k", None)
        try:
            if not filters or self.patterns(top_k=1).num_rows:
                return None
        except LimitError:
            return None
        named = ", ".join(f"{name} = {value}" for name, value in filters.items())
        return f"There are patterns at support {least:g}, but none passes the filters: {named}."

    def _catch_up(self) -> None:
        if self._buffered:
            self._add(pa.array(self._buffered, ITEMS))
            self._buffered = []

    def _add(self, column: Column) -> None:
        self._keep(encode(column, self._position))
        if len(column):
            self._position += len(column)
            self._time = None

    def _feed(self, records: pa.Table) -> Rows:
        """Records are not cut at time boundaries, whose reports share the searches of the steps."""
        if "time" not in records.column_names:
            return super()._feed(records)
        times = numbers(records["time"])
        return merge_rows([self.advance(int(times[0])), self._learn_piece(records, times)])

    def _learn(self, records: pa.Table) -> Rows:
        coming = self._searches(records["items"], self._report_positions(records))
        tables: list[pa.Table] = []
        with ThreadPoolExecutor(_SEARCHES_AT_ONCE) as pool:
            while some := list(islice(coming, _SEARCHES_AT_ONCE)):
                tables += pool.map(call, some) if len(some) > 1 else map(call, some)
        return {"patterns": pa.concat_tables(tables)} if tables else {}

    def _report_positions(self, records: pa.Table) -> np.ndarray:
        """The multiples of the step, and the last position before each time boundary."""
        step, period = self.settings.report_step, self._period()
        counts = np.arange(step - self._position % step, records.num_rows + 1, step)
        if period and "time" in records.column_names:
            passes = np.diff(numbers(records["time"]) // period) > 0
            counts = np.union1d(counts, np.flatnonzero(passes) + 1)
        return self._position + counts

    def _searches(self, items: pa.ChunkedArray, due: np.ndarray) -> Iterator[Search]:
        """Move the window on a slice at a time. Each search can then run by itself."""
        window = self.settings.window
        for start, stop in self._cuts(self._position, len(items), max(4 * window, _LEAST_SLICE)):
            before, after = self._position + start, self._position + stop
            pieces = encode(items[start:stop], before)
            positions = due[slice(*due.searchsorted([before, after], side="right"))].tolist()
            if not positions:
                self._keep(pieces)
                continue
            history = History(join([*self._pieces, *pieces]), after)
            self._pieces, self._reported_at = (history.transactions.last(window),), positions[-1]
            yield from searches(history, positions, self.settings, self._coded)

    def _cuts(self, position: int, count: int, most: int) -> Iterable[tuple[int, int]]:
        """Ranges of the next records that end where epochs do, since a search ends there too."""
        size = most - most % epoch_length(self.settings) or most
        return pairwise([0, *range(size - position % size, count, size), count] if count else [])

    def _report(self) -> Rows:
        history = History(self._window(), self._position)
        return {"patterns": last_report(history, self.settings, self._coded)}

    def _history(self) -> History:
        return History(self._settled()._window(), self._position)

    def _weighed(self) -> tuple[Transactions, Windows]:
        return self._history().span([self._position], self.settings)

    def _keep(self, pieces: list[Transactions]) -> None:
        self._pieces = (*self._pieces, *pieces)
        held = sum(piece.size for piece in self._pieces)
        if len(self._pieces) > _MOST_PIECES or held > 2 * self.settings.window:
            self._window()

    def _window(self) -> Transactions:
        self._pieces = (join(self._pieces, self.settings.window),)
        return self._pieces[0]

    def _batch_size(self) -> int:
        return min(_STEPS_IN_BATCH * self.settings.report_step, 1_000_000)

    def _state(self) -> dict[str, Any]:
        if not self._pieces:
            return {}
        offsets, items, names = self._window()
        return {"offsets": offsets, "items": items, "names": pa.table({"name": names})}

    def _restore(self, state: dict[str, Any]) -> None:
        if state:
            offsets, items = read_only(state["offsets"]), read_only(state["items"])
            self._pieces = (Transactions(offsets, items, whole(state["names"]["name"])),)


class CodedTDMCS(TDMCS):
    """For the jobs: the stream interface gives its text in dictionaries, a fraction of the size."""

    _coded = True
