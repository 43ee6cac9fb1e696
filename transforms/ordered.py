"""The stateful step that holds the models of each key and feeds them records in order."""

import json
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam import coders
from apache_beam.transforms import userstate
from apache_beam.transforms.timeutil import TimeDomain
from zlib_ng.zlib_ng import crc32

from ..algorithms.columns import numbers, repeated
from ..algorithms.errors import DriftmineError
from ..algorithms.miner import Miner
from ..algorithms.ordering import joined_in_order
from ..results.store import unless_superseded
from . import direct_holds, metrics
from .elements import Composite
from .feeding import Ending, Machine, Models, Program
from .parcels import in_pieces, of_tables, unwrap, wrap
from .ticks import END, Pace, Tick, arm_by, lag_after, reached

# Far below Dataflow's limit of 80 MB for one state value.
_STATE_VALUE_BYTES = 4 << 20
_OFFSET_BITS = 40

Makers = Mapping[str, Callable[[], Machine]]
"""What makes a new model, by step."""


class SavedModel(NamedTuple):
    step: str
    key: str
    data: bytes
    description: str
    """JSON."""
    due: int | None
    """The record time at which the model next has something to give without new records."""


class _Entry(NamedTuple):
    arrived: int
    """The element's Beam timestamp."""
    earliest: int
    """The earliest record time in it."""
    is_tick: bool
    data: bytes


Message = tuple[str, tuple[int, bool, bytes]]


def records_messages(key: str, records: pa.Table) -> Iterator[Message]:
    for piece in in_pieces(records):
        earliest = int(numbers(piece["time"]).min()) if "time" in piece.column_names else 0
        yield key, (earliest, False, wrap(piece))


def _tick_message(keyed_tick: tuple[str, Tick]) -> Message:
    return keyed_tick[0], (0, True, keyed_tick[1].encode())


def _nothing(_: Message) -> list[Message]:
    return []


class _ReleaseInOrder(beam.DoFn, direct_holds.HoldsWatermark):
    """Buffers each key's records in a bag, and gives them to its models when one timer fires.

    The timer is set to the earliest time at which something is due, and re-armed after it fires.
    The models are read and written once for each firing, never for each element.
    """

    BUFFER = userstate.BagStateSpec(
        "buffer",
        coders.TupleCoder(
            [coders.VarIntCoder(), coders.VarIntCoder(), coders.BooleanCoder(), coders.BytesCoder()]
        ),
    )
    MODEL = userstate.BagStateSpec(
        "model", coders.TupleCoder([coders.VarIntCoder(), coders.BytesCoder()])
    )
    DUE = userstate.ReadModifyWriteStateSpec("due", coders.VarIntCoder())
    FRONTIER = userstate.ReadModifyWriteStateSpec("frontier", coders.VarIntCoder())
    RELEASE = userstate.TimerSpec("release", TimeDomain.WATERMARK)

    def __init__(self, makers: Makers, program: Program, pace: Pace) -> None:
        self._makers, self._program, self._pace = makers, program, pace

    def process(
        self,
        message: Message,
        timestamp: Any = beam.DoFn.TimestampParam,
        buffer: Any = beam.DoFn.StateParam(BUFFER),
        due: Any = beam.DoFn.StateParam(DUE),
        timer: Any = beam.DoFn.TimerParam(RELEASE),
    ) -> None:
        entry = _Entry(timestamp.micros, *message[1])
        buffer.add(tuple(entry))
        arm_by(self._pace.due(entry.arrived, entry.earliest), due, timer)

    @userstate.on_timer(RELEASE)
    def release(
        self,
        key: Any = beam.DoFn.KeyParam,
        fired: Any = beam.DoFn.TimestampParam,
        buffer: Any = beam.DoFn.StateParam(BUFFER),
        model: Any = beam.DoFn.StateParam(MODEL),
        due: Any = beam.DoFn.StateParam(DUE),
        frontier: Any = beam.DoFn.StateParam(FRONTIER),
        timer: Any = beam.DoFn.TimerParam(RELEASE),
    ) -> Iterator[Any]:
        now = reached(fired, due, timer)
        if now is None:
            return
        entries, is_last = list(map(_Entry._make, buffer.read())), now >= self._pace.end
        held = self._held(model)
        if frontier.read() == END:
            raise RuntimeError(f"the runner gave {key!r} records after the end of its input")
        if self._pace.ticked:
            ready = [e for e in entries if is_last or self._pace.due(e.arrived) <= now]
            kept = [e for e in entries if not is_last and self._pace.due(e.arrived) > now]
            models = yield from self._by_tick(key, ready, held)
        else:
            tick = self._pace.by_watermark(now)
            records, late, early = _parted(entries, frontier.read(), tick.until)
            kept = (
                [_Entry(now, *value) for _, value in records_messages(key, early)] if early else []
            )
            if late is not None:
                metrics.count("late", late.num_rows)
                yield beam.pvalue.TaggedOutput("late", late)
            models = self._models(held)
            yield from self._run(key, models, records, tick)
            if tick.until is not None:
                frontier.write(max(tick.until, frontier.read() or tick.until))

        stored = [m.to_bytes() for m in models.values() if self._pace.ticked or not is_last]
        for (step, machine), data in zip(models.items(), stored, strict=False):
            metrics.note_state_size(len(data))
            if self._pace.ticked:
                description = json.dumps(machine.describe())
                saved = SavedModel(step, key, data, description, machine.next_boundary())
                yield beam.pvalue.TaggedOutput("state", saved)
        for state in (buffer, model, due):
            state.clear()
        if is_last:
            frontier.write(END)
            return
        for entry in kept:
            buffer.add(tuple(entry))
        times = [self._pace.due_for(machine.next_boundary()) for machine in models.values()]
        times += [self._pace.due(e.arrived, e.earliest) for e in kept]
        arm_by(min(times, default=self._pace.end), due, timer)
        for number, data in enumerate(stored):
            for start in range(0, len(data), _STATE_VALUE_BYTES):
                model.add(
                    (number << _OFFSET_BITS | start, data[start : start + _STATE_VALUE_BYTES])
                )

    def _held(self, model: Any) -> dict[str, bytes]:
        pieces = sorted(model.read())
        return {
            step: b"".join(piece for place, piece in pieces if place >> _OFFSET_BITS == number)
            for number, step in enumerate(self._makers)
        }

    def _by_tick(
        self, key: str, entries: list[_Entry], held: dict[str, bytes]
    ) -> Generator[Any, None, Models]:
        tick = next((Tick.decode(entry.data) for entry in entries if entry.is_tick), None)
        if tick is None and entries:
            raise RuntimeError(f"the runner gave {key!r} records after the tick of their round")
        committed = None if tick is None else _committed(tick, held)
        if tick is None or committed is None:
            return {}
        models = self._models(committed)
        yield from self._run(key, models, _parted(entries, None, None)[0], tick)
        return models

    def _models(self, stored: dict[str, bytes]) -> Models:
        return {
            step: make().from_bytes(stored[step]) if stored.get(step) else make()
            for step, make in self._makers.items()
        }

    def _run(self, key: str, models: Models, records: pa.Table | None, tick: Tick) -> Iterator[Any]:
        ending = Ending(tick.until, tick.final, self._pace.ticked)
        try:
            for rows in self._program(models, records, ending):
                for name, table in rows.items():
                    if table.num_rows:
                        yield beam.pvalue.TaggedOutput(name, _with_stream(table, key))
        except DriftmineError as error:
            if not any(isinstance(machine, Miner) for machine in models.values()):
                raise
            raise type(error)(f"stream {key}: {error}") from None


def _committed(tick: Tick, held: dict[str, bytes]) -> dict[str, bytes] | None:
    """The models that the tick names, or None if a later commit has removed them."""
    with unless_superseded(*tick.base) if tick.base else nullcontext():
        # Held ones differ if the job is new, or if the runner has gone back to a checkpoint.
        return {
            step: held[step]
            if (len(held[step]), crc32(held[step])) == (stored.size, stored.checksum)
            else stored.read()
            for step, stored in (tick.restore or {}).items()
        }
    return None


def _parted(
    entries: list[_Entry], frontier: int | None, until: int | None
) -> tuple[pa.Table | None, pa.Table | None, pa.Table | None]:
    """The records that are due, those that came too late, and those that have to wait."""
    tables = [unwrap(entry.data) for entry in entries if not entry.is_tick]
    if not tables:
        return None, None, None
    records = joined_in_order(tables)
    if "time" not in records.column_names or (frontier is None and until is None):
        return records, None, None
    times = numbers(records["time"])
    is_late = times < (times.min() if frontier is None else frontier)
    is_early = ~is_late & (times > (times.max() if until is None else until - 1))
    due, late, early = (
        records if mask.all() else records.filter(mask) if mask.any() else None
        for mask in (~is_late & ~is_early, is_late, is_early)
    )
    return due, late, early


def _with_stream(table: pa.Table, key: str) -> pa.Table:
    if "stream" in table.column_names:
        return table
    return table.append_column("stream", repeated(key, table.num_rows))


class ReleaseInOrder(Composite):
    """Runs each key's models over `records_messages` elements, and outputs their tables by name.

    Besides `outputs` there are `late` (tables) and `state` (`SavedModel`).
    """

    def __init__(
        self,
        makers: Makers,
        program: Program,
        outputs: Sequence[str],
        slice_micros: int,
        ticks: beam.PCollection | None = None,
    ) -> None:
        super().__init__()
        self._makers, self._program, self._outputs = makers, program, outputs
        self._slice_micros, self._ticks = slice_micros, ticks

    def expand(self, messages: beam.PCollection) -> dict[str, beam.PCollection]:
        direct_holds.install()
        if self._ticks is None:
            # Only a Flatten of two keeps FnApiRunner from fusing stateful steps into one stage,
            # where it loses their timers.
            ticks = messages | "No ticks" >> beam.FlatMap(_nothing)
        else:
            ticks = self._ticks | "Encode ticks" >> beam.Map(_tick_message)
        messages = (messages, ticks) | "Gather" >> beam.Flatten()
        messages.element_type = beam.typehints.Tuple[str, beam.typehints.Tuple[int, bool, bytes]]
        pace = Pace(
            self._slice_micros, messages.is_bounded, self._ticks is not None, lag_after(messages)
        )
        release = _ReleaseInOrder(self._makers, self._program, pace)
        names = [*self._outputs, "late"]
        tagged = messages | "Release" >> beam.ParDo(release).with_outputs(*names, "state")
        return {name: of_tables(tagged[name]) for name in names} | {"state": tagged.state}
