"""Cells as text or as numbers, however the file stores or spells them."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.columns import numbers, ragged
from ...algorithms.errors import InputError
from .rows import decode

Decimal = Literal["auto", "point", "comma"]

_PADDING = " \t\r\n\0\u00a0\u3000"
_FEW_VALUES = 1_000
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_WITH_POINT, _WITH_COMMA = (
    rf"^[+-]?(([1-9]\d?\d?({group}\d\d\d?)*{group}\d\d\d|\d+)({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?$"
    for group, mark in (("[, ']", r"\."), ("[. ']", ","))
)
_RESPELLINGS = (
    ("\u2212", "-"),
    ("\u2019", "'"),
    (r"^([+-]?)[$€£¥] ?| ?[$€£¥]$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([^-]*)-$", r"-\1"),
    (r"^(.*?) ?%$", r"\1e-2"),
)


def is_list(kind: pa.DataType) -> bool:
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def list_parts(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Like `ragged`, for any kind of list. A null list is empty, and a value is a list of one."""
    if not is_list(lists.type):
        return np.append(0, np.cumsum(numbers(lists.is_valid()))), lists.drop_null()
    kind = pa.list_(lists.type.value_type)
    lists = lists.cast(kind)
    return ragged(lists.fill_null(pa.scalar([], kind)) if lists.null_count else lists)


def from_python(values: list[Any]) -> pa.Array:
    """A column of JSON or Avro values. Where their types differ, it holds their text."""
    kinds = set(map(type, values)) - {type(None)}
    if list in kinds:
        lists = [v if isinstance(v, list) else [] if v is None else [v] for v in values]
        offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
        inner = [None if isinstance(v, list) else v for each in lists for v in each]
        return pa.ListArray.from_arrays(offsets, from_python(inner))
    if kinds == {dict}:
        return pa.nulls(len(values), pa.struct([]))
    if dict not in kinds and (len(kinds) < 2 or kinds == {int, float}):
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return pa.array(map(_spell, values), pa.binary())


def _spell(value: object) -> bytes | None:
    if value is None or isinstance(value, dict):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        value = int(value)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return value if isinstance(value, bytes) else text.encode("utf-8", "backslashreplace")


def strings(cells: pa.Array) -> pa.Array:
    """Cells as valid text in composed form, so that equal words are equal bytes."""
    if pa.types.is_dictionary(cells.type):
        return strings(cells.dictionary).take(cells.indices)
    if pa.types.is_nested(cells.type):
        return pa.nulls(len(cells), pa.string())
    if isinstance(cells.type, pa.BaseExtensionType):
        return strings(from_python([v and str(v) for v in cells.to_pylist()]))
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        integral = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        digits = cells.cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(
            pc.is_nan(cells), None, pc.if_else(integral, digits, cells.cast(pa.string()))
        )
    text = cells.cast(pa.string(), safe=False)
    unusual = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    if not unusual.true_count:
        return text
    raw = text.filter(unusual).view(pa.binary()).to_pylist()
    composed = [unicodedata.normalize("NFC", decode(value)).replace("\u00a0", " ") for value in raw]
    return pc.replace_with_mask(text, unusual, pa.array(composed, pa.string()))


def texts(
    cells: pa.Array,
    missing: tuple[str, ...] = ("",),
    rename: Callable[[pa.Array], pa.Array] | None = None,
) -> pa.DictionaryArray:
    """Cells as a TEXT column, without padding. The `missing` spellings are null."""
    if not (pa.types.is_dictionary(cells.type) or _is_plain(cells.type)):
        cells = strings(cells)
    coded = cells.dictionary_encode()
    words = pc.utf8_trim(strings(coded.dictionary), _PADDING)
    words = rename(words) if rename else words
    words = pc.if_else(pc.is_in(words, pa.array(missing)), None, words)
    return words.dictionary_encode().take(coded.indices)


def same_ids(ids: pa.Array) -> pa.Array:
    """Numeric ids in one spelling: a column with gaps is often saved as 17.0."""
    wide_digits = pc.and_(pc.utf8_is_digit(ids), pc.invert(pc.string_is_ascii(ids)))
    if wide_digits.true_count:
        ids = pc.if_else(wide_digits, pc.utf8_normalize(ids, "NFKC"), ids)
    if pc.ends_with(ids, ".0").true_count:
        ids = pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
    return ids


def _is_plain(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.string()) or pa.types.is_integer(kind)


def floats(cells: pa.Array, decimal: Decimal) -> np.ndarray:
    """Cells as numbers, NaN where there is none. With `auto`, a value such as 1,234 raises."""
    if pa.types.is_float64(cells.type):
        return numbers(cells)
    if is_number(cells.type):
        cells = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
        return numbers(cells.cast(pa.float64(), safe=False))
    if pa.types.is_temporal(cells.type):
        return np.full(len(cells), np.nan)
    text = cells.cast(pa.string(), safe=False) if cells.type == pa.binary() else strings(cells)
    pattern = _PLAIN_NUMBER if decimal != "comma" else r"^[+-]?\d+$"
    plain = numbers(pc.match_substring_regex(text.view(pa.binary()), pattern).fill_null(False))
    values = np.full(len(cells), np.nan)
    values[plain] = numbers(text.filter(plain).cast(pa.float64()))
    if not plain.all():
        coded = text.filter(~plain).fill_null("").dictionary_encode()
        values[~plain] = _spelled_numbers(coded.dictionary, decimal)[numbers(coded.indices)]
    return values


def implied_decimal(samples: list[pa.Array]) -> Decimal:
    """The decimal mark that the first values of a file prove, or else `auto`."""
    columns = [strings(cells) for cells in samples if not is_number(cells.type)]
    text = pa.chunked_array(columns, pa.string()).combine_chunks()
    with suppress(pa.ArrowInvalid):
        text.cast(pa.float64())  # no plain number speaks for a comma, so one for a point settles it
        if pc.match_substring_regex(text[:_FEW_VALUES], r"^-?\d+\.\d{4,}$").true_count:
            return "point"
    if not pc.any(pc.match_substring_regex(text, r"[.,]\d")).as_py():
        return "auto"
    _, point, comma = _readings(text.drop_null().unique())
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    return "auto" if only_point == only_comma else "point" if only_point > only_comma else "comma"


def looks_numeric(cells: pa.Array) -> np.ndarray:
    """Which cells are numbers with either decimal mark."""
    found = np.isfinite(floats(cells, "point"))
    return found if found.all() else found | np.isfinite(floats(cells, "comma"))


def _readings(text: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The text in one spelling, and whether each value is a number with a point, or a comma."""
    text = pc.utf8_trim(pc.utf8_normalize(strings(text), "NFKC"), _PADDING)
    if pc.any(pc.match_substring_regex(text, r"[\x{2212}\x{2019}$€£¥%)]|-$")).as_py():
        for pattern, replacement in _RESPELLINGS:
            text = pc.replace_substring_regex(text, pattern, replacement)
    point, comma = (numbers(pc.match_substring_regex(text, p)) for p in (_WITH_POINT, _WITH_COMMA))
    return text, point, comma


def _spelled_numbers(spelled: pa.Array, decimal: Decimal) -> np.ndarray:
    text, point, comma = _readings(spelled)
    if decimal == "auto":
        unsure = point & comma & numbers(pc.match_substring(text, ","))
        if unsure.any():
            raise InputError(
                f"the comma in {text[int(unsure.argmax())].as_py()!r} can mark thousands or "
                "decimals; say which is the decimal mark with --decimal point or --decimal comma"
            )
        comma = comma & ~point
    values = np.full(len(text), np.nan)
    for mark, which, groups in (("point", point, ", '"), ("comma", comma, ". '")):
        if decimal in (mark, "auto"):
            bare = text.filter(which)
            for group in groups:
                bare = pc.replace_substring(bare, group, "")
            values[which] = numbers(pc.replace_substring(bare, ",", ".").cast(pa.float64()))
    return values


def name_key(name: str) -> str:
    """A column name without case, spaces or punctuation: `User ID` is `user_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())
