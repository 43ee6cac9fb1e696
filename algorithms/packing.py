"""Tables and model state as bytes: Arrow IPC, versioned and checksummed."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from zlib_ng.zlib_ng import crc32

from .errors import StateError


def table_to_bytes(table: pa.Table, compression: str | None = None) -> bytes:
    return table_to_buffer(table, compression).to_pybytes()


def table_to_buffer(table: pa.Table, compression: str | None = None) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def table_from_bytes(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def pack(kind: str, version: int, values: Mapping[str, Any]) -> bytes:
    """Store named NumPy arrays, Arrow tables, bytes and JSON values as one Arrow stream."""
    entries = [(name, *_encode(value)) for name, value in values.items()]
    columns = dict(zip(("name", "encoding", "data"), zip(*entries, strict=True), strict=True))
    header = {"kind": kind, "version": str(version), "checksum": _checksum(entries)}
    return table_to_bytes(pa.table(columns, metadata=header))


def unpack(kind: str, version: int, data: bytes) -> dict[str, Any]:
    """Read what `pack` wrote. The arrays are fresh and writable."""
    try:
        table = table_from_bytes(data)
        table.validate(full=True)
        header = {key.decode(): value.decode() for key, value in table.schema.metadata.items()}
        entries = [(row["name"], row["encoding"], row["data"]) for row in table.to_pylist()]
        found_kind, found_version = header["kind"], int(header["version"])
        intact = header["checksum"] == _checksum(entries)
    except (pa.ArrowException, OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise StateError(f"this is not a stored {kind} model, or it is damaged") from error
    if not intact:
        raise StateError(f"the stored {kind} model is damaged: its checksum does not match")
    if found_kind != kind:
        raise StateError(f"this is a stored {found_kind} model, not a {kind} model")
    if found_version != version:
        raise StateError(
            f"the stored {kind} model has format {found_version}, and this release reads format "
            f"{version}; upgrade driftmine"
        )
    return {name: _decode(encoding, data) for name, encoding, data in entries}


def _encode(value: Any) -> tuple[str, bytes]:
    if isinstance(value, np.ndarray):
        flat = pa.table({"values": value.ravel()}, metadata={"shape": json.dumps(value.shape)})
        return "array", table_to_bytes(flat)
    if isinstance(value, pa.Table):
        return "table", table_to_bytes(value)
    if isinstance(value, bytes):
        return "bytes", value
    return "json", json.dumps(value).encode()


def _decode(encoding: str, data: bytes) -> Any:
    if encoding == "array":
        flat = table_from_bytes(data)
        return flat["values"].to_numpy().reshape(json.loads(flat.schema.metadata[b"shape"])).copy()
    if encoding == "table":
        return table_from_bytes(data)
    return data if encoding == "bytes" else json.loads(data)


def _checksum(entries: list[tuple[str, str, bytes]]) -> str:
    checksum = 0
    for name, encoding, data in entries:
        checksum = crc32(data, crc32(f"{name}:{encoding}".encode(), checksum))
    return f"{checksum:08x}"
