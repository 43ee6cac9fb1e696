"""Files by path or `gs://` URL, through the few operations that the project needs."""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol


class FileInfo(NamedTuple):
    path: str
    size: int
    version: str
    """Changes whenever the file does."""


class Storage(Protocol):
    """A missing file is a `FileNotFoundError`, and any other failure an `OSError`."""

    def open(self, path: str) -> BinaryIO:
        """A seekable reader."""

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes: ...

    def write(self, path: str, *pieces: bytes) -> None:
        """Create or replace a file, whole or not at all."""

    def swap(self, path: str, expected: str | None, data: bytes, private: bool = False) -> bool:
        """Write only if the file's version is `expected` (None: only if there is no such file)."""

    def read_versioned(self, path: str) -> tuple[bytes, str]:
        """The content, and the version that `swap` expects."""

    def move(self, source: str, target: str) -> None: ...

    def delete(self, path: str) -> None:
        """Remove a file if it exists."""

    def info(self, path: str) -> FileInfo: ...

    def walk(self, folder: str) -> Iterator[FileInfo]:
        """Every file below a folder, in no order; nothing if there is no such folder."""


def is_remote(path: str) -> bool:
    return path.startswith("gs://")


def storage_for(path: str) -> Storage:
    if is_remote(path):
        from .cloud_storage import CloudStorage

        return CloudStorage.shared()
    return LocalStorage()


def exists(path: str) -> bool:
    try:
        storage_for(path).info(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


class LocalStorage:
    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(size)

    def write(self, path: str, *pieces: bytes, private: bool = False) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        partial = f"{path}.{secrets.token_hex(4)}.partial"
        mode = 0o600 if private else 0o666
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
        finally:
            self.delete(partial)

    def swap(self, path: str, expected: str | None, data: bytes, private: bool = False) -> bool:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with _folder(path) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if (self.read_versioned(path)[1] if os.path.exists(path) else None) != expected:
                return False
            self.write(path, data, private=private)
            os.fsync(folder)
            return True

    def read_versioned(self, path: str) -> tuple[bytes, str]:
        data = self.read(path)
        return data, hashlib.sha256(data).hexdigest()

    def move(self, source: str, target: str) -> None:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        os.replace(source, target)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(path)

    def info(self, path: str) -> FileInfo:
        status = os.stat(path)
        return FileInfo(path, status.st_size, f"{status.st_ino}-{status.st_mtime_ns}")

    def walk(self, folder: str) -> Iterator[FileInfo]:
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(FileNotFoundError):
                    yield self.info(os.path.join(parent, name))


@contextmanager
def _folder(path: str) -> Iterator[int]:
    descriptor = os.open(Path(path).parent, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
