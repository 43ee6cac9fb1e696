"""The blocks of an Avro container file, decompressed and joined into batches."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import cramjam
import fastavro
import numpy as np
from zlib_ng.zlib_ng import crc32

from .fields import CHECKSUM_BYTES, PADDING

BATCH_BYTES = 4 << 20

_SYNC_BYTES = 16
_MOST_SNAPPY_GAIN = 22
"""At best, three bytes of Snappy stand for 64."""


class Block(NamedTuple):
    rows: int
    size: int
    """Of its records."""
    content: bytes
    is_snappy: bool


def batches_of_blocks(file: BinaryIO, reader: Any) -> Iterator[list[Block]]:
    """At least one batch. `reader` is fastavro's reader of blocks, which has read the header."""
    batch: list[Block] = []
    size, end = 0, file.tell()
    for block in _snappy_blocks(file) if reader.codec == "snappy" else map(_inflated, reader):
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
        if not 0 <= block.rows <= block.size:
            raise ValueError("a block's count of records does not fit its size")
        batch.append(block)
        size, end = size + block.size, file.tell()
    if file.tell() != end:
        raise ValueError("it ends within a block")
    yield batch


def unpacked(blocks: list[Block]) -> np.ndarray:
    """Their records, and then `PADDING`."""
    data, at = np.empty(sum(block.size for block in blocks) + PADDING, np.uint8), 0
    for block in blocks:
        content, records = memoryview(block.content), data[at : at + block.size].data
        if block.is_snappy:
            cramjam.snappy.decompress_raw_into(content[:-CHECKSUM_BYTES], records)
            if crc32(records) != int.from_bytes(content[-CHECKSUM_BYTES:], "big"):
                raise ValueError("a block's checksum is wrong")
        else:
            records[:] = content
        at += block.size
    data[at:] = 0
    return data


def _snappy_blocks(file: BinaryIO) -> Iterator[Block]:
    """fastavro would copy each several times, and pass over its checksum."""
    file.seek(-_SYNC_BYTES, io.SEEK_CUR)
    marker = file.read(_SYNC_BYTES)
    while True:
        try:
            rows: Any = fastavro.schemaless_reader(file, "long", None)
            stored: Any = fastavro.schemaless_reader(file, "long", None)
        except EOFError:
            return
        content = file.read(max(stored, 0))
        size = cramjam.snappy.decompress_raw_len(content)
        if file.read(_SYNC_BYTES) != marker or size > _MOST_SNAPPY_GAIN * stored:
            raise ValueError("a block is not of the size that it states")
        yield Block(rows, size, content, True)


def _inflated(block: Any) -> Block:
    records = block.bytes_.getvalue()
    return Block(block.num_records, len(records), records, False)
