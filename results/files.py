"""Checksummed references to what an output keeps."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from ..algorithms.errors import StateError
from ..formats.storage import storage_for


class Stored(NamedTuple):
    """Some bytes of a file. In a manifest the path is relative, so that an output can be moved."""

    path: str
    start: int
    size: int
    checksum: int

    def under(self, root: str) -> "Stored":
        return self._replace(path=f"{root}/{self.path}")

    def read(self) -> bytes:
        try:
            data = storage_for(self.path).read(self.path, self.start, self.size)
        except FileNotFoundError:
            raise StateError(f"{self.path} is missing; restore it from a backup") from None
        if len(data) != self.size or crc32(data) != self.checksum:
            raise StateError(f"{self.path} is damaged; restore it from a backup")
        return data


def store(root: str, path: str, *pieces: bytes) -> Stored:
    """Write a file, which may come in pieces."""
    storage_for(root).write(f"{root}/{path}", *pieces)
    checksum = reduce(lambda so_far, piece: crc32(piece, so_far), pieces, 0)
    return Stored(path, 0, sum(map(len, pieces)), checksum)


def store_together(root: str, path: str, pieces: Iterable[bytes]) -> list[Stored]:
    """Write pieces as one file, from which each can be read alone."""
    pieces = list(pieces)
    storage_for(root).write(f"{root}/{path}", *pieces)
    stored, start = [], 0
    for piece in pieces:
        stored.append(Stored(path, start, len(piece), crc32(piece)))
        start += len(piece)
    return stored
