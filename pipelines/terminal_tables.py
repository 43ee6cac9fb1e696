"""Tables and prose for people. A terminal gets them wrapped; a pipe gets each row on one line."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..results.report.wording import counted as counted
from .terminal_text import plain

_GAP = "  "
_NARROWEST_TEXT = 20
_ITEMS_SHOWN = 12


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    _print_hanging(console, " " * indent, text, style)


def heading(console: Console, text: str) -> None:
    console.print()
    say(console, text, "bold")


def print_table(
    console: Console,
    title: str,
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    texts: int = 1,
) -> None:
    """Numbers to the right, and the last `texts` columns to the left. Only the last one wraps."""
    heading(console, title)
    body = [[plain(cell).plain for cell in row] for row in rows]
    if not body:
        return
    widths = [max(map(cell_len, column)) for column in zip(headers, *body, strict=True)]
    for row, style in [(headers, "dim"), *((row, "") for row in body)]:
        cells = []
        for index, cell in enumerate(row):
            padding = " " * (widths[index] - cell_len(cell))
            cells.append(cell + padding if index >= len(row) - texts else padding + cell)
        _print_hanging(console, _GAP.join(["", *cells[:-1], ""]), cells[-1].rstrip(), style)


def when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def share(part: float) -> str:
    """Never rounds a little to nothing."""
    return "<0.1%" if 0 < part < 0.0005 else f"{part:.1%}"


def lift_text(lift: float | None) -> str:
    return "" if lift is None else f"{lift:.1f}" if lift < 1000 else ">999"


def _print_hanging(console: Console, start: str, text: str, style: str) -> None:
    lines, indent = [plain(text)], cell_len(start)
    if console.is_terminal:
        lines = list(lines[0].wrap(console, max(_NARROWEST_TEXT, console.width - indent)))
    for line in lines:
        console.print(Text((start + line.plain).rstrip(), style), soft_wrap=True)
        start = " " * indent


def together(items: Sequence[str]) -> str:
    more = f" + {len(items) - _ITEMS_SHOWN:,} more" if len(items) > _ITEMS_SHOWN else ""
    return " + ".join(items[:_ITEMS_SHOWN]) + more
