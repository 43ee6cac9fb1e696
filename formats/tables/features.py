"""Decides which columns of a table are the features."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.errors import InputError, LimitError
from .delimited import UNNAMED
from .table import MOST_COLUMNS, Table
from .values import is_list, is_number, list_parts, looks_numeric, strings

_NOT_MEASUREMENTS = {
    "an id": rf"(.* )?id|index|idx|row|row (no|number)|unnamed 0|{UNNAMED}1|index level \d+",
    "a time (see --time)": r"(.* )?(timestamp|datetime|date)|(event )?time|ts|epoch",
    "a probability (see --probability)": r"(existence )?(probability|prob)",
    "a label": r"(true )?(label|class|cluster)",
}
_WITH_UNIT = r"^\s*-?\d[\d.,]*( [\pL°/]{1,4}| ?([kcm]?[gm]|ms|°[CF]))\s*$"


class Feature(NamedTuple):
    name: str
    column: str
    element: int | None = None
    """For a column of lists, the place in the list; `width` is their length."""
    width: int = 1


def choose_features(table: Table, taken: Collection[str]) -> tuple[list[Feature], list[str]]:
    """The numeric columns that measure something, and a note on the others."""
    features: list[Feature] = []
    left_out: dict[str, list[str]] = {}
    for name in table.names:
        if name not in taken:
            if reason := _why_not(name, table.sample[name]):
                _refuse_units(table, name)
                left_out.setdefault(reason, []).append(name)
            else:
                features += _of_column(table, name)
    notes = [
        f"Not a feature, because it {why}: {', '.join(names)}." for why, names in left_out.items()
    ]
    if not features:
        raise InputError(
            f"{table.path}: no column holds numbers to cluster on; name some with --features. "
            + " ".join([table.describe(), *notes])[:1000]
        )
    return _checked(table, features), notes


def find_features(table: Table, entries: Sequence[str]) -> list[Feature]:
    """The columns named, in that order. An entry is a name, or names and ranges between commas."""
    features: list[Feature] = []
    for entry in entries:
        parts = [entry] if "," in entry and entry in table.names else entry.split(",")
        for part in filter(None, map(str.strip, parts)):
            features += _named(table, part)
    if not features:
        raise InputError("--features names no column")
    if twice := [name for name, n in Counter(f.name for f in features).items() if n > 1]:
        raise InputError(f"{table.path}: --features names the column {twice[0]!r} twice")
    return _checked(table, features)


def _named(table: Table, part: str) -> Iterator[Feature]:
    span = re.fullmatch(r"(\d{1,5}) ?- ?(\d{1,5})", part)
    element = re.fullmatch(r"(.+)\[(\d{1,5})\]", part)
    if part not in table.names and span and int(span[1]) <= int(span[2]):
        for number in range(int(span[1]), int(span[2]) + 1):
            yield from _of_column(table, table.require(str(number), "--features"))
    elif part not in table.names and element and (column := table.find(element[1])):
        width = _list_width(table.sample[column])
        if int(element[2]) >= width:
            raise InputError(f"{table.path}: no {part}, for the lists there have {width} numbers")
        yield Feature(part, column, int(element[2]), width)
    else:
        yield from _of_column(table, table.require(part, "--features"))


def _of_column(table: Table, name: str) -> list[Feature]:
    if not is_list(table.sample[name].type):
        return [Feature(name, name)]
    width = _list_width(table.sample[name])
    return [Feature(f"{name}[{place}]", name, place, width) for place in range(width)]


def _list_width(lists: pa.Array) -> int:
    return int(np.bincount(np.diff(list_parts(lists)[0])).argmax())


def _why_not(name: str, sample: pa.Array) -> str | None:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).casefold()
    for what, pattern in _NOT_MEASUREMENTS.items():
        if re.fullmatch(pattern, words):
            return f"is named like {what}"
    numeric = looks_numeric(list_parts(sample)[1] if is_list(sample.type) else sample)
    if not numeric.any():
        return "holds no numbers"
    return "holds a number in under half of the first rows" if numeric.mean() < 0.5 else None


def _refuse_units(table: Table, name: str) -> None:
    """Such a column is meant as a feature, but 1 kg and 900 g cannot be compared as they are."""
    if is_number(table.sample[name].type):
        return
    cells = strings(table.sample[name])
    with_unit = cells.filter(pc.match_substring_regex(cells, _WITH_UNIT))
    if 2 * len(with_unit) > len(cells):
        raise InputError(
            f"{table.path}: column {name} has units in its cells, as in {with_unit[0].as_py()!r}. "
            "Remove them, or name the other columns with --features"
        )


def _checked(table: Table, features: list[Feature]) -> list[Feature]:
    if len(features) > MOST_COLUMNS:
        raise LimitError(f"{table.path}: {len(features):,} features; the limit is {MOST_COLUMNS:,}")
    return features
