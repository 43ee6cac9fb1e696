"""Reads rows of numbers as the uncertain tuples that P-Stream clusters."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.columns import TEXT, TIME, numbers, offsets_and_bytes, vectors
from ..chunks import Chunk, Split
from .delimited import DelimitedTable
from .features import Feature, choose_features, find_features
from .opening import Head
from .reading import Roles, in_file_order, mostly_readable
from .rows import Rows
from .settings import TupleSettings
from .table import CHUNK_BYTES, Table, Wanted
from .values import list_parts, strings

BAD_FEATURE = "a feature is missing or not a finite number"
TOTALS = "the row holds totals"
_TOTAL = r"(grand |sub)?(totals?|sum|average|mean):?"
_TOTALS_ROW = rf'(?i)^[\s",;|]*{_TOTAL}[" ]*[,;|\t]'
_BEGINS_NUMBER = np.isin(np.arange(256), list(b"-0123456789"))


class TupleReader:
    """Gives `vector`, `probability` and `order`, with `time` and `stream` if they are mapped."""

    def __init__(
        self, settings: TupleSettings, notes: Sequence[str] = (), chunk_bytes: int = CHUNK_BYTES
    ) -> None:
        self.settings = settings
        self.notes = tuple(notes)
        """What the user should be told: each column that `for_inputs` left out, and why."""
        self.chunk_bytes = chunk_bytes

    def for_inputs(self, paths: Sequence[str], growing: bool = False) -> "TupleReader":
        """This reader with `settings.features` fixed, by the first file that has rows."""
        for path in paths:
            table = Head(path, growing).table(self.settings)
            if _has_rows(table):
                features, notes = self._features(table)
                names = tuple(feature.name for feature in features)
                settings = self.settings.model_copy(update={"features": names})
                return TupleReader(settings, notes, self.chunk_bytes)
        return self

    def splits(self, path: str, start: int = 0, growing: bool = False) -> list[Split]:
        return Head(path, growing).table(self.settings).splits(start)

    def read(self, split: Split) -> Iterator[Chunk]:
        return mostly_readable(split, in_file_order(split, self._chunks(split)))

    def _features(self, table: Table) -> tuple[list[Feature], list[str]]:
        settings = self.settings
        options = {
            "--probability": settings.probability,
            "--time": settings.time,
            "--stream-field": settings.stream_field,
        }
        taken = {table.require(name, option) for option, name in options.items() if name}
        if settings.features:
            return find_features(table, settings.features), []
        return choose_features(table, taken)

    def _chunks(self, split: Split) -> Iterator[Chunk]:
        table = Head(split.path, split.growing).table(self.settings)
        if not _has_rows(table):
            for rows in table.rows(split, Wanted(table.names, self.chunk_bytes)):
                if rows.kept.any():  # written this instant, so the next run reads them
                    break
                rows.narrow()
                yield rows.chunk(self._no_records(), table.format)
            return
        features, _ = self._features(table)
        probability = self.settings.probability and table.find(self.settings.probability)
        numeric = [*(feature.column for feature in features), *filter(None, [probability])]
        roles = Roles(table, self.settings, dict.fromkeys(numeric))
        check_totals = _may_end_in_totals(table)
        for rows in roles.rows(split, (), self.chunk_bytes):
            if check_totals and len(rows):
                rows.reject(_are_totals(rows.source), TOTALS)
            vector = _vectors(rows, features, roles)
            chances = roles.probabilities(rows, probability) if probability else np.ones(len(rows))
            columns = {"vector": vector, "probability": chances, "order": rows.line}
            yield rows.chunk({**columns, **roles.time_and_stream(rows)}, table.format)

    def _no_records(self) -> dict[str, pa.Array]:
        """The columns of a file that has only its header so far."""
        columns = {
            "vector": pa.list_(pa.float64(), max(1, len(self.settings.features))),
            "probability": pa.float64(),
            "order": pa.int64(),
            **({"time": TIME} if self.settings.time else {}),
            **({"stream": TEXT} if self.settings.stream_field else {}),
        }
        return {name: pa.array([], kind) for name, kind in columns.items()}


def _has_rows(table: Table) -> bool:
    return any(map(len, table.sample.values()))


def _may_end_in_totals(table: Table) -> bool:
    """A spreadsheet's totals would be a far outlier, unless `Total` is just a usual label."""
    labels = strings(table.sample[table.names[0]])
    usual = pc.match_substring_regex(labels, f"(?i)^{_TOTAL}$").true_count > 1
    return isinstance(table, DelimitedTable) and not usual


def _are_totals(lines: pa.Array) -> np.ndarray:
    offsets, text = offsets_and_bytes(lines)
    found = ~_BEGINS_NUMBER.take(text.take(offsets[:-1]))
    if found.any():
        found[found] = numbers(pc.match_substring_regex(lines.filter(found), _TOTALS_ROW))
    return found


def _vectors(rows: Rows, features: list[Feature], roles: Roles) -> pa.Array:
    points = np.empty((len(rows), len(features)))
    lists: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for target, (_, name, element, width) in zip(points.T, features, strict=True):
        cells = rows.cells[name]
        if element is None:
            target[:] = roles.numbers(cells, name)
            continue
        if name not in lists:
            offsets, values = list_parts(cells)
            whole = np.diff(offsets) == width
            # A list of another length points at the padding.
            padded = np.append(roles.numbers(values, name), np.full(width, np.nan))
            lists[name] = np.where(whole, offsets[:-1], len(values)), padded
        starts, padded = lists[name]
        target[:] = padded[starts + element]
    if not (finite := np.isfinite(points)).all():
        rows.reject(~finite.all(axis=1), BAD_FEATURE)
    return vectors(points)
