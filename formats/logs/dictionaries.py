"""Spans of text as dictionary columns, so that all later work is done once per distinct value."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.columns import TEXT, numbers
from .distinct import distinct_values
from .spans import BACKSLASH, SPACE

_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|u00([01][0-9a-fA-F])|(["\\bfnrtv]))')
_ESCAPED = dict(zip(b'"\\bfnrtv', b'"\\\b\f\n\r\t\v', strict=True))
_UNPRINTABLE = re.compile("[\x00-\x1f\udc80-\udcff]")


def text_column(text: np.ndarray, spans: np.ndarray, escaped: bool = False) -> pa.Array:
    """The spans of a text that has a margin, as valid UTF-8. An empty value or `-` is null.

    `escaped`: the server writes some bytes with a backslash, as in `\\"` and `\\xe9`.
    """
    codes, offsets, data, is_plain = distinct_values(text, spans)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    values = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
    present = None
    if not (is_present := codes >= 0).all():
        present = pa.py_buffer(np.packbits(is_present, bitorder="little"))
        np.maximum(codes, 0, out=codes)
    buffers = [present, pa.py_buffer(codes)]
    column = pa.DictionaryArray.from_buffers(TEXT, len(codes), buffers, values)
    return column if is_plain else _mended(column, data, offsets, escaped)


def printable(raw: bytes) -> str:
    """Bytes as text, with control characters and whatever is not UTF-8 percent-encoded."""
    text = raw.decode(errors="surrogateescape")
    return _UNPRINTABLE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)


def rewritten(column: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    """The column with each distinct value changed."""
    before = column.dictionary.to_pylist()
    after = [change(value) for value in before]
    return column if after == before else with_values(column, pa.array(after, pa.string()))


def with_values(column: pa.Array, values: pa.Array) -> pa.Array:
    """The column with another dictionary, whose entries may repeat or be null."""
    distinct = values.dictionary_encode()
    codes = distinct.indices.take(column.indices)
    return pa.DictionaryArray.from_arrays(codes, distinct.dictionary, safe=False)


def joined(left: pa.Array, separator: str, right: pa.Array, needs_both: bool = False) -> pa.Array:
    """Two columns as one, which is null where the left is, or with `needs_both` where either is."""
    stride = len(right.dictionary) + 1
    right_codes = numbers(right.indices.fill_null(stride - 1).cast(pa.int64()))
    pairs = pc.add(pc.multiply(left.indices.cast(pa.int64()), stride), right_codes)
    distinct = pairs.dictionary_encode()
    firsts, seconds = np.divmod(numbers(distinct.dictionary), stride)
    first = left.dictionary.take(firsts)
    second = right.dictionary.take(pa.array(seconds, mask=seconds == stride - 1))
    nulls = "emit_null" if needs_both else "skip"
    values = pc.binary_join_element_wise(first, second, separator, null_handling=nulls)
    return with_values(distinct, values)


def _mended(column: pa.Array, data: np.ndarray, offsets: np.ndarray, escaped: bool) -> pa.Array:
    odd = data < SPACE
    if escaped:
        odd |= data == BACKSLASH
    try:
        column.dictionary.validate(full=True)
    except pa.ArrowInvalid:
        odd |= data > 127
    chosen = np.logical_or.reduceat(odd, offsets[:-1])
    if not chosen.any():
        return column
    raw, mask = column.dictionary.view(pa.binary()), pa.array(chosen)
    mended = [
        printable(_ESCAPE.sub(_unescaped, value) if escaped else value).encode()
        for value in raw.filter(mask).to_pylist()
    ]
    values = pc.replace_with_mask(raw, mask, pa.array(mended, pa.binary()))
    return with_values(column, values.view(pa.string()))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([_ESCAPED[escape[3][0]] if escape[3] else int(escape[1] or escape[2], 16)])
