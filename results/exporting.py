"""Tables as JSON Lines, CSV and Parquet, converted a column at a time."""

import json
from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from ..algorithms.columns import ragged, whole

_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_ESCAPED_IN_JSON = r'[\x00-\x1f"\\]'


def write_table(batches: Iterable[pa.Table], schema: pa.Schema, form: str, file: BinaryIO) -> None:
    {"jsonl": _write_json_lines, "csv": _write_csv, "parquet": _write_parquet}[form](
        batches, schema, file
    )


def write_lines(pieces: Iterable[pa.Array | str], file: BinaryIO) -> None:
    """A line for each row of the pieces, side by side."""
    lines = _joined(*pieces, "\n")
    if len(lines):
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _write_json_lines(batches: Iterable[pa.Table], schema: pa.Schema, file: BinaryIO) -> None:
    for batch in batches:
        pieces: list[pa.Array | str] = []
        for name, column in zip(schema.names, batch.columns, strict=True):
            pieces += [f"{', ' if pieces else '{'}{json.dumps(name)}: ", _json(whole(column))]
        write_lines([*pieces, "}"], file)


def _write_csv(batches: Iterable[pa.Table], schema: pa.Schema, file: BinaryIO) -> None:
    from pyarrow import csv

    with csv.CSVWriter(file, _for_csv(schema.empty_table()).schema) as writer:
        for batch in batches:
            writer.write_table(_for_csv(batch))


def _write_parquet(batches: Iterable[pa.Table], schema: pa.Schema, file: BinaryIO) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_table(batch)


def _for_csv(table: pa.Table) -> pa.Table:
    return pa.table([_cell(whole(column)) for column in table.columns], names=table.column_names)


def _cell(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        return _rfc3339(column)
    if pa.types.is_list(column.type):
        return pc.if_else(column.is_valid(), _json(column), None)
    if pa.types.is_string(column.type):
        # A spreadsheet would run such a cell as a formula.
        encoded = column.dictionary_encode()
        safe = pc.replace_substring_regex(
            encoded.dictionary, _FORMULA_START, r"'\1", max_replacements=1
        )
        return safe.take(encoded.indices)
    return column


def _json(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        text = _joined('"', _rfc3339(column), '"')
    elif pa.types.is_list(column.type):
        offsets, values = ragged(column)
        lists = pa.ListArray.from_arrays(offsets, _json(values), mask=column.is_null())
        text = _joined("[", pc.binary_join(lists, ", "), "]")
    elif pa.types.is_string(column.type):
        encoded = column.dictionary_encode()
        text = _quoted(encoded.dictionary).take(encoded.indices)
    elif pa.types.is_floating(column.type):
        digits = pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
        # So that a reader that infers types finds a float in every row.
        text = pc.if_else(
            pc.ascii_is_decimal(pc.ascii_ltrim(digits, "-")), _joined(digits, ".0"), digits
        )
    else:
        text = column.cast(pa.string())
    return text.fill_null("null")


def _quoted(texts: pa.Array) -> pa.Array:
    is_odd = pc.match_substring_regex(texts, _ESCAPED_IN_JSON)
    odd = [json.dumps(text, ensure_ascii=False) for text in texts.filter(is_odd).to_pylist()]
    return pc.replace_with_mask(_joined('"', texts, '"'), is_odd, pa.array(odd, pa.string()))


def _rfc3339(times: pa.Array) -> pa.Array:
    text = pc.replace_substring(times.cast(pa.timestamp("us")).cast(pa.string()), " ", "T")
    return _joined(pc.replace_substring(text, ".000000", ""), "Z")


def _joined(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")
