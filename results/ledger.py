"""Which input has been read. A file is known by its content, so it may be renamed or compressed."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from pydantic import Field

from ..algorithms.errors import InputError
from ..formats.brokers.settings import is_broker
from ..formats.chunks import ENDING_BYTES
from ..formats.sources import is_compressed, open_uncompressed
from ..formats.storage import FileInfo, exists, storage_for
from .files import Stored
from .manifest import Record

_SAMPLE = ENDING_BYTES
_COUNTED_IN_ROWS = (b"PAR1", b"Obj\x01")
_OPENINGS_AT_ONCE = 8


class Source(NamedTuple):
    """The part of some file that has been read."""

    scope: str
    """Equal files in different scopes (streams) are different inputs."""
    length: int
    """In uncompressed bytes."""
    head: str
    tail: str
    """Digests of its first and last bytes."""
    offset: int
    """Where its reader goes on."""
    lines: int
    path: str
    """Where it was when it was read."""


class Intake(NamedTuple):
    """A file with something to read."""

    file: FileInfo
    scope: str
    known: Source | None = None
    head: tuple[int, str] | None = None
    """How it began when it was found, to notice if it is rotated while it is read."""

    @property
    def start(self) -> int:
        return self.known.offset if self.known else 0


class Ledger(Record):
    sources: list[Source] = Field(default_factory=list)
    finished: dict[str, tuple[int, str]] = Field(default_factory=dict)
    """The size and version of files that need no second look while those stay the same."""
    unfinished: dict[str, tuple[int, str]] = Field(default_factory=dict)
    """The same for files that were read up to a half-written last line."""
    refused: dict[str, tuple[int, str]] = Field(default_factory=dict)
    """The same for files that a streaming job could not read."""
    partitions: dict[str, Source] = Field(default_factory=dict)
    """Kafka's, by `address#number`. Only `offset` and `lines` have a meaning."""
    readings: int = 0
    """How many intakes there have been, which orders the records that have no time."""

    @classmethod
    def read(cls, root: str, stored: Stored | None) -> "Ledger":
        return cls.model_validate_json(stored.under(root).read()) if stored else cls()

    def survey(
        self,
        files: Sequence[FileInfo],
        scope_of: Callable[[str], str],
        timed: bool,
        growing: bool,
        faults: dict[FileInfo, str] | None = None,
    ) -> tuple["Ledger", list[Intake]]:
        """The ledger as of this listing, and the files with something new, each content once.

        Times make any two logs differ. Short files without them may begin alike by chance, so
        they count as one only if one has taken the other's place or is named after it.
        With `faults`, a file that cannot be read is entered there, and is not an error.
        """
        by_head = defaultdict(list)
        for source in self.sources:
            by_head[source.scope, source.head].append(source)

        def recognise(file: FileInfo) -> tuple[Intake, bytes] | None:
            try:
                return _recognise(file, scope_of(file.path), by_head, timed)
            except InputError as error:
                if faults is None:
                    raise
                faults[file] = str(error)
                return None

        stamps = {file.path: file[1:] for file in files}
        unfinished = {p: s for p, s in self.unfinished.items() if growing and stamps.get(p) == s}
        refused = {
            p: r for p, r in self.refused.items() if faults is not None and stamps.get(p) == r
        }
        settled = {p for p, s in self.finished.items() if stamps.get(p) == s} | {
            *unfinished,
            *refused,
        }
        with ThreadPoolExecutor(_OPENINGS_AT_ONCE) as pool:
            found = pool.map(recognise, [file for file in files if file.path not in settled])
            intakes = _without_copies([pair for pair in found if pair], timed)
        unsure = {*unfinished, *refused, *(file.path for file in faults or ())}
        unsure |= {intake.file.path for intake in intakes}
        finished = {path: stamp for path, stamp in stamps.items() if path not in unsure}
        return self.but(finished=finished, unfinished=unfinished, refused=refused), intakes

    def refusing(self, files: Iterable[FileInfo]) -> "Ledger":
        return self.but(refused=self.refused | {file.path: file[1:] for file in files})

    def after(self, read: Mapping[Intake, Source], whole: Mapping[FileInfo, bool]) -> "Ledger":
        partitions = {source.path: source for source in read.values() if is_broker(source.path)}
        files = {intake: source for intake, source in read.items() if not is_broker(source.path)}
        # A source that is only a header may begin any number of files, so it stays.
        grown = {i.known for i in files if i.known and i.known.length > _SAMPLE}
        seen = {file: is_whole for file, is_whole in whole.items() if not is_broker(file.path)}
        return self.but(
            sources=[*(source for source in self.sources if source not in grown), *files.values()],
            finished=self.finished | {file.path: file[1:] for file in seen if seen[file]},
            unfinished=self.unfinished | {file.path: file[1:] for file in seen if not seen[file]},
            partitions=self.partitions | partitions,
        )


def source_of(intake: Intake, offset: int, ending: bytes) -> tuple[Source, bool]:
    """What is known of a file that was read up to `offset`, and whether that was all of it.

    The last chunk's `ending` spares unpacking an archive a second time.
    """
    path = intake.file.path
    if is_broker(path):
        return Source("", 0, "", "", offset, 0, path), True
    with open_uncompressed(path) as file:
        head = file.read(_SAMPLE)
    if intake.head and _digest(head[: intake.head[0]]) != intake.head[1]:
        raise InputError(f"{path} was replaced while it was read; nothing is lost, so run again")
    length = offset
    if head.startswith(_COUNTED_IN_ROWS):
        length = storage_for(path).info(path).size
    tail = ending or _bytes_before(path, length, head)[0]
    head_digest = _digest(head[: _head_size(min(length, len(head)))])
    source = Source(intake.scope, length, head_digest, _digest(tail), offset, 0, path)
    return source, length >= intake.file.size or is_compressed(path)


def _recognise(
    file: FileInfo, scope: str, by_head: dict[tuple[str, str], list[Source]], timed: bool
) -> tuple[Intake, bytes] | None:
    """The file's intake and its first line or so, or None if it holds nothing new."""
    with open_uncompressed(file.path) as opened:
        head = opened.read(_SAMPLE)
    sizes = [1 << power for power in range(len(head).bit_length())]
    candidates = [s for size in sizes for s in by_head.get((scope, _digest(head[:size])), ())]
    intake = Intake(file, scope, None, (len(head), _digest(head)))
    doubt = False
    for source in sorted(candidates, key=lambda source: -source.length):
        tail, has_more = _bytes_before(file.path, source.length, head)
        if _digest(tail) == source.tail:
            if not timed and source.length < _SAMPLE and _is_lookalike(file.path, source):
                continue
            return (intake._replace(known=source), head[:4096]) if has_more else None
        if source.length > _SAMPLE == len(head):
            if len(tail) < _SAMPLE:
                return None  # an earlier copy of a file that has been read further
            doubt = True
    if doubt:
        raise InputError(
            f"{file.path} begins like a file that was read before, but goes on differently, so "
            "what is new in it cannot be told; put only the new records in a file, or start anew "
            "with --overwrite"
        )
    return (intake, head[:4096]) if head else None


def _is_lookalike(path: str, source: Source) -> bool:
    if path.startswith(source.path) or not exists(source.path):
        return False
    with open_uncompressed(source.path) as original:
        return _digest(original.read(source.length)) == source.tail


def _without_copies(found: list[tuple[Intake, bytes]], timed: bool) -> list[Intake]:
    """Drop each file that only repeats the start of another, as while a log is compressed."""
    kept: list[tuple[Intake, bytes]] = []
    for intake, head in sorted(found, key=lambda pair: (pair[0].scope, pair[1]), reverse=True):
        for index in reversed(range(len(kept))):
            other, other_head = kept[index]
            if other.scope != intake.scope or not other_head.startswith(head):
                kept.append((intake, head))
                break
            if longer := _longer_if_copies(other, intake, timed):
                kept[index] = (longer, other_head)
                break
        else:
            kept.append((intake, head))
    return sorted(intake for intake, _ in kept)


def _longer_if_copies(one: Intake, other: Intake, timed: bool) -> Intake | None:
    first_path, last_path = sorted((one.file.path, other.file.path))
    is_short = min(one.file.size, other.file.size) < _SAMPLE
    if not timed and is_short and not last_path.startswith(first_path):
        return None
    with open_uncompressed(one.file.path) as first, open_uncompressed(other.file.path) as second:
        while (ours := first.read(_SAMPLE)) == (theirs := second.read(_SAMPLE)):
            if not ours:
                return min(one, other)
    return one if ours.startswith(theirs) else other if theirs.startswith(ours) else None


def _bytes_before(path: str, end: int, head: bytes) -> tuple[bytes, bool]:
    """The sample that ends at an offset (less of a shorter file), and whether more follows."""
    if end < len(head) or len(head) < _SAMPLE:
        return head[max(0, end - _SAMPLE) : end], end < len(head)
    with open_uncompressed(path, end - _SAMPLE) as file:
        return file.read(_SAMPLE), bool(file.read(1))


def _head_size(length: int) -> int:
    """A power of two, so that a new file has to be hashed at only a few lengths."""
    return 1 << length.bit_length() >> 1


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
