"""How the new input of a round is divided among workers."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from ..formats.brokers.settings import is_broker
from ..formats.chunks import Split
from ..results.ledger import Intake

_TASK_BYTES = 16 << 20
_TASK_FILES = 250


class Piece(NamedTuple):
    intake: Intake
    split: Split
    sequence: int
    """The intake's place among all that the output has had."""
    name: str
    """What the user calls the file."""


class Task(NamedTuple):
    """What one worker reads. The same input and settings give the same `identity`."""

    identity: str
    pieces: list[Piece]


def identity_of(salt: str, work: object) -> str:
    return hashlib.sha256(f"{salt}{work}".encode()).hexdigest()[:16]


def tasks_of(pieces: Iterable[Piece], salt: str, apart: bool) -> list[Task]:
    """Small files go many to a task, so that they share spool files, unless kept `apart`."""
    groups: list[list[Piece]] = []
    size = _TASK_BYTES
    for piece in pieces:
        if apart or size >= _TASK_BYTES or len(groups[-1]) >= _TASK_FILES or is_broker(piece.name):
            groups.append([])
            size = 0
        groups[-1].append(piece)
        size += piece.intake.file.size
    return [Task(identity_of(salt, group), group) for group in groups]
