"""`driftmine inspect`: what a job would make of the beginning of one file."""

import secrets
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..algorithms.columns import concat, numbers
from ..algorithms.hits.proxies import proxy_advice
from ..algorithms.hits.select import Selection, select_hits
from ..algorithms.hits.settings import CategorySettings, HitSettings
from ..algorithms.hits.streams import ONLY_STREAM
from ..algorithms.hits.text import Coded
from ..algorithms.sessions.categories import Categories
from ..algorithms.sessions.traits import Trait
from ..algorithms.settings import Settings
from ..formats.chunks import Chunk, Split
from ..formats.logs.reader import LogReader
from ..formats.logs.settings import LogSettings
from ..formats.sources import find_inputs
from .terminal_text import plain

HEAD_BYTES = 2 << 20
HEAD_LINES = 50_000
"""Bounds the head of a Parquet or Avro file, whose offsets count rows."""

_SHOWN_RECORDS = 3
_SHOWN_STREAMS = 10
_SHOWN_CHARACTERS = 120


def inspect_log(path: str, settings: Settings, console: Console, name: str = "") -> None:
    """Print the format, some records, the filters' effect and a config to start from.

    `settings` includes `LogSettings`, `HitSettings` and `CategorySettings`. Of a folder or a
    glob, the first file is read. `name` is shown in place of its path.
    """
    first, *others = find_inputs([path])
    chunks = _head(first.path, LogSettings.part_of(settings))
    lines = sum(chunk.lines for chunk in chunks)
    among = f" (the first of {len(others) + 1:,} files)" if others else ""
    _say(console, name or first.path + among)
    if not lines:
        _say(console, "The file is empty.")
        return
    _say(console, f"Format: {chunks[0].format}. Lines read from its beginning: {lines:,}.")

    requests = concat(chunk.records for chunk in chunks)
    hit_settings = HitSettings.part_of(settings)
    key = secrets.token_bytes(32)
    selection = select_hits(requests, hit_settings, key, first.path)
    if requests.num_rows:
        _show(console, "Records", _records(requests, hit_settings, key))
    _show(console, "Lines", _shares(_fates(chunks, selection), lines))
    for rejected in concat(chunk.rejected for chunk in chunks).slice(0, _SHOWN_RECORDS).to_pylist():
        _say(console, f"Rejected, as {rejected['reason']}: {_shortened(rejected['record'])}")
    if advice := proxy_advice(selection.busiest_clients, requests.num_rows):
        console.print(f"\n{advice}", style="yellow", markup=False, highlight=False)
    if selection.accepted:
        _show_hits(console, selection, settings)


def _head(path: str, settings: LogSettings) -> list[Chunk]:
    chunks, lines = [], 0
    for chunk in LogReader(settings).read(Split(path, 0, HEAD_BYTES)):
        chunks.append(chunk)
        lines += chunk.lines
        if lines >= HEAD_LINES:
            break
    return chunks


def _records(requests: pa.Table, settings: HitSettings, key: bytes) -> Table:
    """A few records from all over the head, one in each column, with what becomes of them."""
    rows = np.linspace(0, requests.num_rows - 1, min(_SHOWN_RECORDS, requests.num_rows), dtype=int)
    sample = requests.take(rows)
    records = (Column(overflow="fold") for _ in rows)
    table = Table(Column(no_wrap=True), *records, box=None, show_header=False)
    for name in sample.column_names:
        values = sample[name].cast(pa.string()).fill_null("-").to_pylist()
        if name == "time":
            values = [value.replace(".000000", "") for value in values]
        table.add_row(name, *(plain(_shortened(value)) for value in values))
    outcomes = (_outcome(sample.slice(row, 1), settings, key) for row in range(len(rows)))
    table.add_row("becomes", *outcomes, style="bold")
    return table


def _outcome(request: pa.Table, settings: HitSettings, key: bytes) -> Text:
    selection = select_hits(request, settings, key)
    if selection.accepted:
        return plain(f"a hit on {_shortened(selection.hits['page'][0].as_py())}")
    return plain(f"filtered: {next(iter(selection.filtered))}")


def _fates(chunks: list[Chunk], selection: Selection) -> dict[str, int]:
    others = Counter({f"filtered: {why}": count for why, count in selection.filtered.items()})
    for chunk in chunks:
        others.update(f"rejected: {why}" for why in chunk.rejected["reason"].to_pylist())
        others.update({f"skipped: {why}": count for why, count in chunk.skipped.items()})
    return {"accepted": selection.accepted, **dict((+others).most_common())}


def _show_hits(console: Console, selection: Selection, settings: Settings) -> None:
    is_accepted = (numbers(selection.hits["traits"]) & Trait.ACCEPTED.value) != 0
    hits = selection.hits.filter(is_accepted)
    streams = Counter(hits["stream"].to_pylist())
    if list(streams) != [ONLY_STREAM]:
        busiest = dict(streams.most_common(_SHOWN_STREAMS))
        _show(console, f"Hits by stream ({len(streams):,})", _shares(busiest, hits.num_rows))

    pages, codes = Coded.of(hits, "page").compact()
    counts = np.bincount(codes)
    chosen = CategorySettings.part_of(settings)
    categories = (
        Categories.from_rules(chosen.category)
        if chosen.category
        else Categories.learn(pages, counts, chosen.max_categories)
    )
    totals = np.bincount(categories.index_of(pages), counts, len(categories.names)).astype(int)
    by_name = dict(zip(categories.names, totals.tolist(), strict=True))
    _show(console, "Hits by category", _shares(by_name, hits.num_rows))
    console.print()
    for line in _config(settings, categories):
        _say(console, line)


def _config(settings: Settings, categories: Categories) -> list[str]:
    """The lines of a TOML config: the settings that were changed, and the categories."""
    lines = ["# Save this as driftmine.toml, edit it, and pass --config driftmine.toml."]
    for part in (LogSettings, HitSettings):
        changed = part.part_of(settings).model_dump(mode="json", exclude_defaults=True)
        lines += [f"{name} = {_toml(value)}" for name, value in changed.items()]
    lines += ["# The first rule that matches a page wins.", "category = ["]
    names = [name for name, _ in categories.pairs]
    for place, rule in enumerate(categories.rules):
        if place == 0 or names[place] != names[place - 1]:
            lines.append("   ")
        lines[-1] += f" {_toml(rule)},"
    return [*lines, "]"]


def _toml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    text = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text) + '"'


def _shares(counts: Mapping[str, int], total: int) -> Table:
    columns = Column(overflow="fold"), Column(justify="right"), Column(justify="right")
    table = Table(*columns, box=None, show_header=False)
    for name, count in counts.items():
        table.add_row(plain(_shortened(name)), f"{count:,}", f"{count / total:.1%}")
    return table


def _show(console: Console, title: str, table: Table) -> None:
    console.print(Text(f"\n{title}", style="bold"))
    console.print(table)


def _say(console: Console, line: str) -> None:
    """Unwrapped, so that it can be copied."""
    console.print(plain(line), soft_wrap=True)


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
