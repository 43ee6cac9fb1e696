"""An Avro container file into Arrow tables."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import fastavro
import pyarrow as pa

from ...algorithms.errors import InputError
from .blocks import batches_of_blocks, unpacked
from .fields import flat_fields
from .records import Records, damage_reported


def can_read(writer_schema: Any) -> bool:
    """Whether the schema is a record of numbers, times, text, enums and arrays of those."""
    return flat_fields(writer_schema) is not None


def read_avro(file: BinaryIO, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """A seekable file's rows, in batches. A file without rows gives one empty table."""
    return (records.select(columns) for records in read_records(file))


def read_records(file: BinaryIO) -> Iterator[Records]:
    """The batches of `read_avro`, with no column decoded yet."""
    place = getattr(file, "name", "Avro input")
    with damage_reported(place):
        reader = fastavro.block_reader(file)
        fields = flat_fields(reader.writer_schema)
        if fields is None:
            raise InputError(f"{place}: the Avro records are not flat")
        for blocks in batches_of_blocks(file, reader):
            yield Records.of(place, fields, unpacked(blocks), sum(block.rows for block in blocks))
