"""What moves a stateful step's record time on: Beam's watermark, or a job's ticks."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindow
from apache_beam.utils.timestamp import Timestamp

from ..results.files import Stored
from .direct_holds import HoldsWatermark

END = GlobalWindow().max_timestamp().micros
"""The watermark passes this when a bounded input ends, or a streaming job drains."""

BEAT_MICROS = 500_000
"""The rounds of a streaming job begin at multiples of this."""

_MILLISECOND = 1_000
_DEEPEST = 200


class Tick(NamedTuple):
    """Has one key mine the records of one round, and hand over its models for the commit.

    A round's records and ticks share one Beam timestamp, which need not be any record's time.
    """

    until: int | None = None
    """No record before this time (µs) is still to come."""
    final: bool = False
    restore: dict[str, Stored] | None = None
    """The committed models to go on from, by step."""
    base: tuple[str, str | None] | None = None
    """The output and the version of it that the round follows."""

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Tick":
        until, final, restore, base = json.loads(data)
        restore = {step: Stored(*place) for step, place in (restore or {}).items()}
        return cls(until, final, restore, base and tuple(base))


def lag_after(*collections: beam.PCollection) -> int:
    """How much later (µs) a step's timers fire: a millisecond for each timed step before it.

    Prism may fire a timer before an earlier step's outputs of the same timestamp have come.
    """

    @cache
    def depth(collection: Any) -> int:
        step = getattr(collection, "producer", None)
        if step is None:
            return 0
        is_timed = isinstance(getattr(step.transform, "dofn", None), HoldsWatermark)
        return is_timed + max(map(depth, step.inputs), default=0)

    return min(max(map(depth, collections)), _DEEPEST) * _MILLISECOND


@dataclass(frozen=True)
class Pace:
    """When a step's timer fires, in Beam time."""

    slice_micros: int
    bounded: bool
    ticked: bool
    lag: int

    @property
    def end(self) -> int:
        return END - _DEEPEST * _MILLISECOND + self.lag

    def due(self, arrived: int, earliest: int = 0) -> int:
        """When to look at an element, given its Beam timestamp and its earliest record time."""
        # Never before its timestamp, since other elements of that timestamp may be on their way.
        if self.bounded or arrived >= self.end:
            return max(self.end, arrived)
        if self.ticked:
            return arrived // BEAT_MICROS * BEAT_MICROS + self.lag + _MILLISECOND
        return max(self.due_for(earliest + 1), arrived + min(self.lag, _MILLISECOND))

    def due_for(self, boundary: int | None) -> int:
        """When record time reaches a boundary: at the last instant of its slice."""
        if boundary is None or self.bounded or self.ticked:
            return self.end
        return min(-(-boundary // self.slice_micros) * self.slice_micros - 1 + self.lag, self.end)

    def by_watermark(self, now: int) -> Tick:
        if now >= self.end:
            return Tick(final=True)
        # Runners keep timestamps to the millisecond.
        return Tick((now + _MILLISECOND) // self.slice_micros * self.slice_micros)


def arm_by(time: int, due: Any, timer: Any) -> None:
    """Make a key's one timer fire at `time` at the latest."""
    armed = due.read()
    if armed is None or time < armed:
        due.write(time)
        timer.set(Timestamp(micros=time))


def reached(fired: Timestamp, due: Any, timer: Any) -> int | None:
    """The time that a key's timer was armed for, unless this is a firing of an older setting."""
    armed = due.read()
    if armed is not None and fired.micros <= armed - _MILLISECOND:
        timer.set(Timestamp(micros=armed))
        return None
    return armed
