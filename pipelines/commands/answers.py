"""What the commands that question an output share."""

import sys
from typing import Any

import pyarrow as pa
from rich.console import Console

from ...algorithms.columns import TIME
from ...algorithms.errors import InputError
from ...algorithms.tdmcs.settings import NO_FILTERS
from ...results.exporting import write_table
from ...results.output import Output
from ...results.report.wording import NOUNS
from ..arguments import option
from ..terminal_tables import say


def terminal() -> Console:
    return Console(highlight=False)


def record_noun(output: Output) -> str:
    return NOUNS[output.summary["command"]]


def write_rows(rows: pa.Table, form: str, **shared: Any) -> None:
    """The rows on standard output, each beginning with the `shared` values."""
    for index, (name, value) in enumerate(shared.items()):
        scalar = pa.scalar(value, TIME if name.endswith("time") else None)
        rows = rows.add_column(index, name, pa.repeat(scalar, rows.num_rows))
    pieces = (rows.slice(start, 65_536) for start in range(0, rows.num_rows, 65_536))
    write_table(pieces, rows.schema, form, sys.stdout.buffer)


def note_hidden(console: Console, total: int, shown: int) -> None:
    if total > shown:
        say(console, f"{total - shown:,} more with --top {total} or --format csv", "dim", indent=2)


def pattern_filters(output: Output) -> list[str]:
    """The options that kept some patterns out of the output's reports."""
    settings = output.summary["settings"]
    return [
        option(name)
        for name, off in NO_FILTERS.items()
        if (settings[name] or None) != (off or None)
    ]


def refuse_filtered(output: Output, what: str, instead: str = "") -> None:
    if filters := pattern_filters(output):
        raise InputError(
            f"{output.root} was mined with {' and '.join(filters)}, so its reports lack patterns "
            f"that {what} need; mine again without{instead}"
        )
