"""Atomic commits to an output folder.

A commit is the replacement of `summary.json`, on condition that nobody else has replaced it. All
else is written before under new names, and removed afterwards once nothing points to it.
"""

import dataclasses
import fcntl
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from ..algorithms.errors import DriftmineError, InputError, StateError
from ..formats.schemas import TABLES
from ..formats.storage import exists, is_remote, storage_for
from .files import Stored, store
from .manifest import FORMAT_VERSION, Checkpoint, Manifest, Part, SavedModels

SUMMARY = "summary.json"
STATE = "_state"
_COMMITTED = f"{STATE}/committed"
_NUMBERED = re.compile(r"(\d{8})-[0-9a-f]+-[^/]*$")
_INTENT = "intent.json"


class ConcurrentRunError(StateError):
    """Another run has the output."""


def root_of(output: str | os.PathLike[str]) -> str:
    output = os.fspath(output)
    return output.rstrip("/") if is_remote(output) else os.path.abspath(os.path.expanduser(output))


@dataclasses.dataclass(frozen=True)
class Head:
    """The last commit of an output."""

    root: str
    version: str
    summary: dict[str, Any]

    @classmethod
    def read(cls, root: str) -> "Head | None":
        path = f"{root}/{SUMMARY}"
        try:
            data, version = storage_for(root).read_versioned(path)
        except (FileNotFoundError, NotADirectoryError):
            if not exists(f"{root}/{_COMMITTED}"):
                return None
            if exists(path):
                return cls.read(root)
            raise StateError(
                f"{path} is missing; restore it, or start anew with --overwrite"
            ) from None
        try:
            summary = json.loads(data)
            found = int(summary["commit"]["format"])
            Stored(*summary["commit"]["manifest"])
        except (ValueError, KeyError, TypeError):
            raise StateError(
                f"{path} is damaged, or is not driftmine's; restore it, or start anew with "
                "--overwrite"
            ) from None
        if found != FORMAT_VERSION:
            raise StateError(
                f"{root} has format {found}, and this release reads format {FORMAT_VERSION}; "
                "upgrade driftmine"
            )
        return cls(root, version, summary)

    @classmethod
    def require(cls, root: str) -> "Head":
        """The last commit, with its manifest and parts read before a later commit removes them."""
        while head := cls.read(root):
            with unless_superseded(root, head.version):
                _ = head.parts
                return head
        raise InputError(f"{root} holds no results: there is no summary.json in it")

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.model_validate_json(self._manifest_file.under(self.root).read())

    @cached_property
    def parts(self) -> list[Part]:
        return read_parts(self.root, self.manifest)

    @property
    def _manifest_file(self) -> Stored:
        return Stored(*self.summary["commit"]["manifest"])

    def tidy(self) -> None:
        """Remove what this commit superseded, and what runs that can no longer commit left."""
        storage = storage_for(self.root)
        if not exists(f"{self.root}/{_COMMITTED}"):
            storage.write(f"{self.root}/{_COMMITTED}", b"")
        kept = self.manifest.state_files() | {self._manifest_file.path}
        for path, number in numbered_files(self.root, STATE):
            if number > self.manifest.checkpoint.number or path in kept:
                continue
            if path.endswith(_INTENT):
                self._settle_intent(path)
            storage.delete(f"{self.root}/{path}")

    def _settle_intent(self, path: str) -> None:
        storage = storage_for(self.root)
        with suppress(FileNotFoundError):
            touched = set(json.loads(storage.read(f"{self.root}/{path}")))
            for stray in touched - {part.file.path for part in self.parts}:
                if _NUMBERED.fullmatch(stray.partition("/")[2]):
                    storage.delete(f"{self.root}/{stray}")


def read_parts(root: str, manifest: Manifest) -> list[Part]:
    rows = json.loads(manifest.parts.under(root).read()) if manifest.parts else []
    return [Part(table, commit, Stored(*file), *rest) for table, commit, file, *rest in rows]


def saved_models(root: str, checkpoint: Checkpoint) -> dict[str, SavedModels]:
    if checkpoint.models is None:
        return {}
    return TypeAdapter(dict[str, SavedModels]).validate_json(checkpoint.models.under(root).read())


def numbered_files(root: str, folder: str) -> Iterator[tuple[str, int]]:
    """The files that runs have written in a folder of the output, each with its commit."""
    for file in storage_for(root).walk(f"{root}/{folder}"):
        if match := _NUMBERED.fullmatch(file.path[len(root) + len(folder) + 2 :]):
            yield f"{folder}/{match[0]}", int(match[1])


def all_table_files(root: str) -> list[str]:
    return [path for table in TABLES for path, _ in numbered_files(root, table)]


@dataclasses.dataclass(frozen=True)
class Draft:
    """A commit in the making."""

    root: str
    number: int
    base_version: str | None
    """The version of `summary.json` that it follows."""
    run: str = dataclasses.field(default_factory=lambda: secrets.token_hex(4))

    @classmethod
    def after(cls, head: Head) -> "Draft":
        return cls(head.root, head.manifest.checkpoint.number + 1, head.version)

    @classmethod
    def afresh(cls, root: str, overwrite: bool) -> "Draft":
        """The first commit. It is numbered after any that it replaces, even if that is damaged."""
        if not overwrite:
            return cls(root, 1, None)
        earlier = [
            number for path, number in numbered_files(root, STATE) if path.endswith("manifest")
        ]
        return cls(root, max(earlier, default=0) + 1, _summary_version(root))

    def path(self, name: str, owner: str | None = None) -> str:
        return f"{STATE}/{self.number:08d}-{owner or self.run}-{name}"

    def new_path(self, ending: str) -> str:
        """A name of its own, so that a retried bundle cannot touch what the first try wrote."""
        return self.path(f"{secrets.token_hex(6)}.{ending}")

    def commit(
        self,
        manifest: Manifest,
        summary: dict[str, Any],
        kept: Sequence[Part],
        staged: Sequence[Part],
        superseded: Iterable[str],
    ) -> Head:
        """Publish staged parts beside the kept ones. It is safe to call again after a failure."""
        storage = storage_for(self.root)
        if head := self.check_unopposed():
            return head
        published = [
            part._replace(commit=self.number, file=part.file._replace(path=_public(part)))
            for part in staged
        ]
        touched = [*(part.file.path for part in published), *superseded]
        store(self.root, self.path(_INTENT), json.dumps(touched).encode())
        parts = store(self.root, self.new_path("parts"), json.dumps([*kept, *published]).encode())
        data = manifest.but(parts=parts).model_dump_json().encode()
        pointer = {"number": self.number, "run": self.run, "format": FORMAT_VERSION}
        pointer["manifest"] = store(self.root, self.new_path("manifest"), data)
        text = json.dumps(summary | {"commit": pointer}, indent=2, ensure_ascii=False) + "\n"
        try:
            for source, target in zip(staged, published, strict=True):
                self._publish(source.file.path, target.file.path)
            storage.swap(f"{self.root}/{SUMMARY}", self.base_version, text.encode())
            head = self.check_unopposed()
        except (OSError, ConcurrentRunError):
            self._withdraw(published)
            raise
        assert head is not None
        head.tidy()
        return head

    def discard(self) -> None:
        """Remove what a run wrote that found nothing to commit."""
        for path, number in numbered_files(self.root, STATE):
            if number == self.number and (f"-{self.run}-" in path or path.endswith(".receipt")):
                storage_for(self.root).delete(f"{self.root}/{path}")

    def check_unopposed(self) -> Head | None:
        """Refuse if another run has committed meanwhile. Gives the head if this draft is it."""
        if _summary_version(self.root) == self.base_version:
            return None
        head = Head.read(self.root)
        if head and head.summary["commit"]["run"] == self.run:
            return head
        raise ConcurrentRunError(
            f"another run committed to {self.root} while this one worked; this one changed "
            "nothing, and can be started again"
        )

    def _publish(self, source: str, target: str) -> None:
        try:
            storage_for(self.root).move(f"{self.root}/{source}", f"{self.root}/{target}")
        except FileNotFoundError:
            if not exists(f"{self.root}/{target}"):
                raise

    def _withdraw(self, published: Sequence[Part]) -> None:
        """After losing to another run, whose tidying may have come too early to see these files."""
        try:
            with suppress(OSError):
                self.check_unopposed()
        except ConcurrentRunError:
            head = Head.read(self.root)
            for part in set(published) - set(head.parts if head else ()):
                storage_for(self.root).delete(f"{self.root}/{part.file.path}")
            raise


@contextmanager
def unless_superseded(root: str, base_version: str | None) -> Iterator[None]:
    """Pass over a failure of work that can no longer be committed.

    A runner that goes back to a checkpoint repeats such work, whose files may be gone.
    """
    try:
        yield
    except (DriftmineError, OSError):
        if _summary_version(root) == base_version:
            raise


def _summary_version(root: str) -> str | None:
    try:
        return storage_for(root).read_versioned(f"{root}/{SUMMARY}")[1]
    except FileNotFoundError:
        return None


def _public(part: Part) -> str:
    return f"{part.table}/{part.file.path.removeprefix(STATE + '/').removesuffix('.staged')}.avro"


@contextmanager
def exclusive(root: str) -> Iterator[None]:
    """Refuse a second local run at once. The system drops the lock when a process dies.

    A bucket has no such lock; there the second run is refused when it commits.
    """
    if is_remote(root):
        yield
        return
    os.makedirs(f"{root}/{STATE}", exist_ok=True)
    with open(f"{root}/{STATE}/lock", "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConcurrentRunError(
                f"another run is writing to {root}; this one changed nothing"
            ) from None
        yield
