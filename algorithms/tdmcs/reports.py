"""Reports: the closed patterns of windows as table rows, within the limit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import LimitError, SettingsError
from .mining import BYTES_PER_PATTERN, ITEMS_PER_PATTERN, mine
from .rows import tabulate
from .settings import PatternSettings
from .transactions import Transactions
from .weights import Windows, groups, weigh

_SUPPORTS_TO_SUGGEST = (
    *(tenths / 10 for tenths in range(9, 0, -1)),
    *(digit / 10**power for power in range(2, 7) for digit in (5, 3, 2, 1)),
)


class History(NamedTuple):
    """The transactions of a stream that end at `position`."""

    transactions: Transactions
    position: int

    def span(self, positions: list[int], settings: PatternSettings) -> tuple[Transactions, Windows]:
        windows = weigh(positions, settings)
        stop = self.transactions.size - (self.position - positions[-1])
        return self.transactions.between(stop - len(windows.weights), stop), windows


Search = Callable[[], pa.Table]


def searches(
    history: History, positions: list[int], settings: PatternSettings, coded: bool
) -> Iterator[Search]:
    """Calls that can run side by side. They give the reports by position and then by items."""

    def search(group: list[int]) -> pa.Table:
        tables, size, probed = [], len(group), False
        while group:
            transactions, windows = history.span(group[:size], settings)
            closed = mine(transactions, windows, settings)
            if closed is not None:
                tables.append(tabulate(closed, windows, group[:size], settings, coded))
                group = group[size:]
            elif len(windows.starts) == 1:
                raise LimitError(_explain_limit(history, group[0], positions[0], settings))
            elif not probed and not _fits(history, positions[-1], settings):
                # Refused now, before the reports that lead up to the explosion fill the memory.
                raise LimitError(_explain_limit(history, positions[-1], positions[0], settings))
            else:
                size, probed = len(windows.starts) // 2, True
        return pa.concat_tables(tables)

    return (partial(search, group) for group in groups(positions, settings))


def last_report(history: History, settings: PatternSettings, coded: bool = False) -> pa.Table:
    return next(searches(history, [history.position], settings, coded))()


def _fits(history: History, position: int, settings: PatternSettings) -> bool:
    return mine(*history.span([position], settings), settings) is not None


def _explain_limit(history: History, position: int, first: int, settings: PatternSettings) -> str:
    name = "error" if settings.borderline else "support"
    samples = {position, *np.linspace(first, history.position, 5, dtype=int).tolist()}
    advice = _working_support(history, samples, settings)
    if settings.borderline:
        advice += ", or leave out the borderline patterns"
    return (
        f"the window that ends at transaction {position:,} has too many closed patterns at {name} "
        f"{settings.least_support:g}: the limit is {settings.max_patterns:,}, of "
        f"{ITEMS_PER_PATTERN} items and {BYTES_PER_PATTERN:,} bytes on average. "
        f"Try {advice}. A max_length or a higher "
        "max_patterns also helps"
    )


def _working_support(history: History, samples: set[int], settings: PatternSettings) -> str:
    """The least round support that leaves room to spare, in the windows that end at `samples`."""
    roomy = {"max_patterns": max(1, settings.max_patterns // 5), "error": None}
    working = 1.0
    for support in _SUPPORTS_TO_SUGGEST:
        try:
            trial = PatternSettings.with_options(settings, roomy | {"support": support})
        except SettingsError:
            break
        if trial.least_support <= settings.least_support or not all(
            _fits(history, at, trial) for at in samples
        ):
            break
        working = support
    return f"support {working:g}" + (" with the default error" if settings.error else "")
