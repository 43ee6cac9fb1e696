"""Avro's types against Arrow's, for flat records."""

from enum import IntEnum
from typing import Any, NamedTuple

import fastavro
import pyarrow as pa

NEVER_NULL = -1
CHECKSUM_BYTES = 4
"""The CRC-32 of its records ends each Snappy block."""
PADDING = 64
"""Bytes after records in memory, so that the decoder need not check for their end at each byte."""


class Encoding(IntEnum):
    VARINT = 0
    DOUBLE = 1
    FLOAT = 2
    BOOLEAN = 3
    TEXT = 4


class Field(NamedTuple):
    """A field of a record: one value, or an array of them."""

    name: str
    encoding: Encoding
    value_type: pa.DataType
    symbols: list[str] | None
    """Of an enum."""
    is_array: bool
    null_branch: int
    """Which of a union's two branches is null, or `NEVER_NULL` without a union."""
    item_null_branch: int
    plain_type: Any
    """The Avro type without its logical type, so that fastavro returns the stored numbers."""

    @property
    def stored_type(self) -> pa.DataType:
        return pa.int64() if self.encoding == Encoding.VARINT else self.value_type

    def arrow(self) -> pa.Field:
        kind = pa.list_(self.value_type) if self.is_array else self.value_type
        return pa.field(self.name, kind, nullable=self.null_branch != NEVER_NULL)


_PRIMITIVES = {
    "long": (Encoding.VARINT, pa.int64()),
    "int": (Encoding.VARINT, pa.int32()),
    "double": (Encoding.DOUBLE, pa.float64()),
    "float": (Encoding.FLOAT, pa.float32()),
    "boolean": (Encoding.BOOLEAN, pa.bool_()),
    "string": (Encoding.TEXT, pa.string()),
    "enum": (Encoding.VARINT, pa.string()),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{word}"): pa.timestamp(unit, "UTC") for word, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{word}"): pa.timestamp(unit) for word, unit in _UNITS.items()},
}
_WRITTEN = {
    pa.int64(): "long",
    pa.float64(): "double",
    pa.bool_(): "boolean",
    pa.string(): "string",
    pa.timestamp("us", "UTC"): {"type": "long", "logicalType": "timestamp-micros"},
}


def avro_type(field: pa.Field) -> Any:
    """The type that a column is written as. Items of lists are never null: BigQuery has none."""
    is_list = pa.types.is_list(field.type)
    value = _WRITTEN.get(field.type.value_type if is_list else field.type)
    if value is None:
        raise TypeError(f"column {field.name!r}: {field.type} cannot be written as Avro")
    kind = {"type": "array", "items": value} if is_list else value
    return ["null", kind] if field.nullable else kind


def flat_fields(schema: Any) -> list[Field] | None:
    """The fields of a record, or None if it holds more than values and arrays of values."""
    if not isinstance(schema, dict) or schema["type"] != "record":
        return None
    # Expanding puts an enum's definition wherever its name stands.
    record: Any = fastavro.parse_schema(schema, expand=True, _ignore_default_error=True)
    fields = [_field(field["name"], field["type"]) for field in record["fields"]]
    flat = [field for field in fields if field is not None]
    return flat if flat and len(flat) == len(fields) else None


def _field(name: str, kind: Any) -> Field | None:
    value, null_branch = _without_null(kind)
    is_array, item_null_branch = value["type"] == "array", NEVER_NULL
    if is_array:
        value, item_null_branch = _without_null(value["items"])
    if value["type"] not in _PRIMITIVES:
        return None
    encoding, stored = _PRIMITIVES[value["type"]]
    value_type = _LOGICAL.get((value["type"], value.get("logicalType", "")), stored)
    symbols = value["symbols"] if value["type"] == "enum" else None
    plain: Any = value["type"] if symbols is None else "long"
    if is_array:
        plain = {"type": "array", "items": _with_null(plain, item_null_branch)}
    plain = _with_null(plain, null_branch)
    return Field(
        name, encoding, value_type, symbols, is_array, null_branch, item_null_branch, plain
    )


def _without_null(kind: Any) -> tuple[dict[str, Any], int]:
    if not isinstance(kind, list):
        return (kind if isinstance(kind, dict) else {"type": kind}), NEVER_NULL
    branches = [_without_null(branch)[0] for branch in kind]
    names = [branch["type"] for branch in branches]
    if len(names) != 2 or "null" not in names:
        return {"type": "union"}, NEVER_NULL
    return branches[1 - names.index("null")], names.index("null")


def _with_null(kind: Any, branch: int) -> Any:
    return {NEVER_NULL: kind, 0: ["null", kind], 1: [kind, "null"]}[branch]
