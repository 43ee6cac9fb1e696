"""What a stateful step does with a key's models when its timer fires."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from ..algorithms.miner import Rows
from ..algorithms.overlap import ahead

_WORTH_A_THREAD = 10_000


class Machine(Protocol):
    """The stream interface of `Miner` and `Sessionizer`."""

    def updates(self, records: pa.Table) -> Iterator[Rows]: ...
    def advance(self, time: int) -> Rows: ...
    def next_boundary(self) -> int | None: ...
    def finish(self) -> Rows: ...
    def current(self) -> Rows: ...
    def describe(self) -> dict[str, Any]: ...
    def to_bytes(self) -> bytes: ...
    def from_bytes(self, data: bytes) -> "Machine": ...


class Ending(NamedTuple):
    """What follows the records of one firing."""

    until: int | None
    """No record before this time (µs) is still to come."""
    final: bool
    commits: bool
    """A job is about to commit, and wants each model's current report."""


Models = dict[str, Machine]
"""By step."""

Program = Callable[[Models, pa.Table | None, Ending], Iterable[Rows]]


def drive(
    machine: Machine, batches: Iterable[pa.Table | None], ending: Ending, shows_current: bool
) -> Iterator[Rows]:
    """With `shows_current`, the current report also follows any new record and the input's end."""
    was_fed = False
    for records in batches:
        if records is not None and records.num_rows:
            was_fed = True
            yield from machine.updates(records)
    if ending.final:
        yield machine.finish()
    elif ending.until is not None:
        yield machine.advance(ending.until)
    if ending.commits or (shows_current and (was_fed or ending.final)):
        yield {f"current_{name}": table for name, table in machine.current().items()}


def drive_alone(
    models: Models, records: pa.Table | None, ending: Ending, shows_current: bool = False
) -> Iterable[Rows]:
    """The `Program` of a step with one model."""
    (machine,) = models.values()
    return together(records, drive(machine, [records], ending, shows_current))


def together(records: pa.Table | None, *drives: Iterator[Rows]) -> Iterable[Rows]:
    """The rows of independent drives, which run beside the later steps if there is much to do."""
    is_long = records is not None and records.num_rows > _WORTH_A_THREAD
    return ahead(*drives) if is_long else chain(*drives)
