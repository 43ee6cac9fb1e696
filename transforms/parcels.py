"""Tables as the bytes that cross a shuffle or wait in state."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import apache_beam as beam
import pyarrow as pa

from ..algorithms.grouping import trim_dictionaries
from ..algorithms.packing import table_from_bytes, table_to_bytes

_PIECE_BYTES = 8 << 20
_TICKET_BYTES = 8
_tickets = itertools.count()
_held: dict[bytes, pa.Table] | None = None


class TableCoder(beam.coders.Coder):
    """Arrow's own format. Beam samples the size of elements, and would pickle each to learn it."""

    def encode(self, table: pa.Table) -> bytes:
        return table_to_bytes(table)

    def decode(self, data: bytes) -> pa.Table:
        return table_from_bytes(data)

    def estimate_size(self, table: pa.Table) -> int:
        return table.get_total_buffer_size()

    def to_type_hint(self) -> type:
        return pa.Table


beam.coders.registry.register_coder(pa.Table, TableCoder)


def of_tables(collection: beam.PCollection) -> beam.PCollection:
    """Declare the element type where Beam cannot infer it."""
    collection.element_type = pa.Table
    return collection


def in_pieces(table: pa.Table) -> Iterator[pa.Table]:
    """Slices that stay far below what a runner allows for an element or a state value."""
    # A ticket is small anyway, and each slice's dictionaries would have to be joined again.
    size = table.nbytes if _held is None else 0
    rows = max(1, table.num_rows * _PIECE_BYTES // max(size, 1))
    return (table.slice(start, rows) for start in range(0, table.num_rows, rows))


def wrap(table: pa.Table) -> bytes:
    if _held is None:
        return table_to_bytes(trim_dictionaries(table))
    ticket = next(_tickets).to_bytes(_TICKET_BYTES)
    _held[ticket] = table
    return ticket


def unwrap(parcel: bytes) -> pa.Table:
    if _held is not None and len(parcel) == _TICKET_BYTES:
        return _held.pop(parcel)
    return table_from_bytes(parcel)


@contextmanager
def by_reference() -> Iterator[None]:
    """Pass tickets in place of copies.

    Only for a bounded pipeline whose workers all live in this process and never repeat a bundle.
    """
    global _held
    _held = {}
    try:
        yield
    finally:
        _held = None
