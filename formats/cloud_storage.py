"""Google Cloud Storage behind the `Storage` protocol. A file's version is its generation."""

import errno
import io
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any, BinaryIO, TypeVar

import google.auth
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, RefreshError
from google.cloud.storage import Blob, Client
from google.cloud.storage.retry import DEFAULT_RETRY

from .storage import FileInfo

FIRST_READ_BYTES = 256 << 10
LARGEST_READ_BYTES = 16 << 20

_SWAPS = "driftmine-swaps"
_REMEMBERED_SWAPS = 32
_LOG_IN = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"

# Otherwise each client fetches its buckets' metadata in a thread, only to label traces.
os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")

Result = TypeVar("Result")


class CloudStorage:
    """Safe to share among threads. Each request is retried for up to `deadline` seconds.

    Files are read as they are stored, even those marked `Content-Encoding: gzip`, so that sizes
    and offsets agree. With STORAGE_EMULATOR_HOST set, no credentials are looked for.
    """

    def __init__(self, deadline: float = 120) -> None:
        self._emulator = os.environ.get("STORAGE_EMULATOR_HOST")
        self._deadline = deadline
        self._retry = DEFAULT_RETRY.with_timeout(deadline).with_delay(0.2, 16, 2)
        # The client's own retries are off: `_attempt` repeats whole steps instead.
        self._once: dict[str, Any] = {"retry": None, "timeout": min(60, deadline)}
        self._thread = threading.local()

    @staticmethod
    def shared() -> "CloudStorage":
        """This process's instance. A forked child must not use its parent's connections."""
        return _shared(os.getpid(), os.environ.get("STORAGE_EMULATOR_HOST"))

    def open(self, path: str) -> BinaryIO:
        """A seekable reader of the file as it is now; it fails rather than mix two versions."""
        file = self.info(path)
        download = partial(self._download, path, generation=int(file.version))
        return io.BufferedReader(_RangeReader(file, download))

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        if size == 0:  # HTTP has no empty range.
            self.info(path)
            return b""
        return self._download(path, start, size)

    def read_versioned(self, path: str) -> tuple[bytes, str]:
        def download() -> tuple[bytes, str]:
            blob = self._blob(path)
            return blob.download_as_bytes(raw_download=True, **self._once), str(blob.generation)

        return self._attempt(path, download)

    def write(self, path: str, *pieces: bytes) -> None:
        data = b"".join(pieces)
        self._attempt(path, lambda: self._upload(self._blob(path), data))

    def swap(self, path: str, expected: str | None, data: bytes, private: bool = False) -> bool:
        """See `Storage.swap`. The bucket decides who may read, so `private` has no effect.

        An upload can succeed while its answer is lost, and be replaced before it is retried. So
        the file's metadata lists its latest swaps, and a retry looks for its own among them.
        """
        token = secrets.token_hex(8)

        def exchange() -> bool:
            version, swaps = self._swaps(path)
            if version != expected:
                return token in swaps
            blob = self._blob(path)
            blob.metadata = {_SWAPS: " ".join([*swaps, token][-_REMEMBERED_SWAPS:])}
            blob.cache_control = "no-store"
            try:
                self._upload(blob, data, if_generation_match=int(expected or 0))
            except exceptions.PreconditionFailed:
                version, swaps = self._swaps(path)
                if version == expected:  # Some other condition, such as a policy of the bucket.
                    raise
                return token in swaps
            return True

        return self._attempt(path, exchange)

    def move(self, source: str, target: str) -> None:
        """Copy, then delete. If it stops between the two, calling it again completes it."""
        generation = int(self.info(source).version)
        if source == target:
            return

        def copy(token: str | None) -> str | None:
            original = self._blob(source, generation)
            return self._blob(target).rewrite(original, token, **self._once)[0]

        token = None
        while token := self._attempt(source, partial(copy, token), target):
            pass
        self._delete(source, generation)

    def delete(self, path: str) -> None:
        self._delete(path, None)

    def info(self, path: str) -> FileInfo:
        return _file_info(self._attempt(path, lambda: self._described(path)))

    def walk(self, folder: str) -> Iterator[FileInfo]:
        bucket, name = _split(folder)
        prefix = f"{name.removesuffix('/')}/" if name else ""

        def page(token: str | None) -> tuple[list[Blob], str | None]:
            fields = "items(name,size,generation),nextPageToken"
            listing = self._client().list_blobs(
                bucket, prefix=prefix, page_token=token, fields=fields, **self._once
            )
            with suppress(exceptions.NotFound):
                return list(next(listing.pages)), listing.next_page_token
            return [], None

        token = None
        while True:
            blobs, token = self._attempt(folder, partial(page, token))
            # Names that end in a slash are the markers of empty folders.
            yield from (_file_info(blob) for blob in blobs if not blob.name.endswith("/"))
            if not token:
                return

    def _attempt(self, path: str, step: Callable[[], Result], target: str | None = None) -> Result:
        """Run a step that is safe to repeat until it passes or fails for good."""
        try:
            return self._retry(step)()
        except Exception as error:  # Google's and the HTTP libraries share no base class.
            raise OSError(*self._explain(error), path, None, target) from error

    def _explain(self, error: Exception) -> tuple[int, str]:
        """An error number, from which `OSError` picks its subclass, and the cause."""
        if isinstance(error, exceptions.RetryError):
            return (
                errno.EIO,
                f"Cloud Storage still failed after {self._deadline:g} s: {error.cause}",
            )
        if isinstance(error, exceptions.NotFound):
            return errno.ENOENT, "No such object or bucket"
        if isinstance(error, DefaultCredentialsError):
            return errno.EACCES, f"No Google Cloud credentials: {_LOG_IN} ({error})"
        if isinstance(error, RefreshError | exceptions.Unauthorized):
            return errno.EACCES, f"The Google Cloud credentials were refused: {_LOG_IN} ({error})"
        denied = isinstance(error, exceptions.Forbidden)
        return errno.EACCES if denied else errno.EIO, f"Cloud Storage: {error}"

    @cached_property
    def _credentials(self) -> Any:
        if self._emulator:
            return AnonymousCredentials()
        return google.auth.default(scopes=Client.SCOPE)[0]

    def _client(self) -> Client:
        """One for each thread, so that no number of threads can exhaust a pool of connections."""
        if not hasattr(self._thread, "client"):
            host = self._emulator
            endpoint = f"http://{host}" if host and "://" not in host else host
            self._thread.client = Client(
                None, self._credentials, client_options={"api_endpoint": endpoint}
            )
        return self._thread.client

    def _blob(self, path: str, generation: int | None = None) -> Blob:
        bucket, name = _split(path)
        if not name:
            raise exceptions.NotFound("a bucket is not a file")
        return self._client().bucket(bucket).blob(name, generation=generation)

    def _described(self, path: str) -> Blob:
        blob = self._blob(path)
        blob.reload(**self._once)
        return blob

    def _swaps(self, path: str) -> tuple[str | None, list[str]]:
        try:
            blob = self._described(path)
        except exceptions.NotFound:
            return None, []
        return str(blob.generation), (blob.metadata or {}).get(_SWAPS, "").split()

    def _upload(self, blob: Blob, data: bytes, **conditions: int) -> None:
        kind = "application/json" if blob.name.endswith(".json") else "application/octet-stream"
        blob.upload_from_string(data, kind, **conditions, **self._once)

    def _download(
        self, path: str, start: int, size: int | None, generation: int | None = None
    ) -> bytes:
        # Only a download with no range has its checksum compared.
        span = (
            {"start": start or None} if size is None else {"start": start, "end": start + size - 1}
        )

        def download() -> bytes:
            with suppress(exceptions.RequestRangeNotSatisfiable):
                blob = self._blob(path, generation)
                return blob.download_as_bytes(raw_download=True, **span, **self._once)
            return b""

        return self._attempt(path, download)

    def _delete(self, path: str, generation: int | None) -> None:
        def remove() -> None:
            with suppress(exceptions.NotFound, exceptions.PreconditionFailed):
                self._blob(path).delete(if_generation_match=generation, **self._once)

        self._attempt(path, remove)


class _RangeReader(io.RawIOBase):
    """Downloads little after a seek, and twice as much each time that reading goes straight on."""

    def __init__(self, file: FileInfo, download: Callable[[int, int], bytes]) -> None:
        self.name = file.path
        self._size = file.size
        self._download = download
        self._position = 0
        self._held = memoryview(b"")
        self._held_from = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Seek before the start", self.name)
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._held_from < len(self._held):
            self._fetch(len(buffer))
        piece = self._held[self._position - self._held_from :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def close(self) -> None:
        self._held = memoryview(b"")
        super().close()

    def _fetch(self, wanted: int) -> None:
        straight_on = self._position == self._held_from + len(self._held)
        size = max(wanted, FIRST_READ_BYTES, 2 * len(self._held) if straight_on else 0)
        size = min(size, LARGEST_READ_BYTES, self._size - self._position)
        try:
            data = self._download(self._position, size)
        except FileNotFoundError as error:
            cause = "Replaced or deleted while it was being read"
            raise OSError(errno.ESTALE, cause, self.name) from error
        if len(data) != size:
            raise OSError(errno.EIO, f"Asked for {size} bytes and got {len(data)}", self.name)
        self._held, self._held_from = memoryview(data), self._position


@cache
def _shared(process: int, emulator: str | None) -> CloudStorage:
    return CloudStorage()


def _split(path: str) -> tuple[str, str]:
    bucket, _, name = path.removeprefix("gs://").partition("/")
    return bucket, name


def _file_info(blob: Blob) -> FileInfo:
    return FileInfo(f"gs://{blob.bucket.name}/{blob.name}", blob.size or 0, str(blob.generation))
