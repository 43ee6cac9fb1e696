"""The decoder for a few records, which needs no compiled kernel."""

import io
from typing import Any

import fastavro
import numpy as np
import pyarrow as pa

from .fields import PADDING, Field


class RowByRow:
    def __init__(self, data: np.ndarray, rows: int, fields: list[Field]) -> None:
        plain = [{"name": field.name, "type": field.plain_type} for field in fields]
        schema = fastavro.parse_schema({"type": "record", "name": "row", "fields": plain})
        stream = io.BytesIO(data[:-PADDING].tobytes())
        self._fields = fields
        self._rows: list[Any] = [
            fastavro.schemaless_reader(stream, schema, None) for _ in range(rows)
        ]
        if stream.read(1):
            raise ValueError("a block's records do not fit its size")

    def column(self, index: int, rows: np.ndarray | slice) -> pa.Array:
        field = self._fields[index]
        chosen = self._rows[rows] if isinstance(rows, slice) else [self._rows[n] for n in rows]
        kind = pa.list_(field.stored_type) if field.is_array else field.stored_type
        return pa.array([row[field.name] for row in chosen], kind)

    def lengths(self, index: int, rows: np.ndarray | slice) -> np.ndarray:
        return np.diff(self.column(index, rows).offsets)
