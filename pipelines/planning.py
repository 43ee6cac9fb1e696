"""Decides what one commit mines: the next slice of time, within a memory budget."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..algorithms.settings import microseconds
from ..formats.brokers.settings import is_broker
from ..formats.storage import FileInfo
from ..results.files import Stored
from ..results.manifest import Checkpoint, Manifest, Spool
from ..results.spools import Cut, cuts, time_that_fills
from ..results.store import Draft
from .frontier import frontier_after, frontier_at_end, later, latest_times, live_frontier
from .jobs import Job
from .receipts import Reading, Receipt
from .spooling import check_streams


@dataclass(frozen=True)
class Round:
    """One pipeline run, which ends in at most one commit."""

    job: Job
    draft: Draft
    base: Manifest
    ends_input: bool
    forced: bool = False
    """Mine and commit even if no record is new."""
    notes: Sequence[str] = ()
    superseded: Sequence[str] = ()
    """The files of the results that this run overwrites."""
    ledger: Stored | None = None
    """The ledger to add this round's readings to, if it reads any input."""
    receipts: Sequence[Receipt] = ()
    """For what was spooled before the round began."""
    holds: bool = False
    """More input is waiting, so time does not move on."""
    silence: int = 0
    """How long (µs) a streaming job has had no record."""
    sliced: bool = True
    """Whether another round can follow, to take what does not fit the memory budget."""


@dataclass(frozen=True)
class Plan:
    round: Round
    manifest: Manifest
    """The next manifest, but for what mining adds."""
    until: int | None
    mines: bool
    commits: bool
    loads: list[Cut]
    late: list[Cut]
    rejected: list[Stored]
    readings: list[Reading]
    refused: set[FileInfo]


def plan_round(this: Round, receipts: Sequence[Receipt]) -> Plan:
    base, previous, number = this.base, this.base.checkpoint, this.draft.number
    refused = {r.file for r in receipts if r.file and r.refused}
    receipts = [*this.receipts, *(r for r in receipts if r.file not in refused)]
    manifest = _with_arrivals(this, receipts)
    waiting = [spool for spool in manifest.spools if spool.drained is None]

    until, drains, backlog = _next_slice(this, manifest, waiting)
    if drains:
        lateness = microseconds(this.job.options.lateness)
        frontier = frontier_at_end(previous.frontier, manifest.latest, lateness)
        spools = [s.but(drained=number) if s.drained is None else s for s in manifest.spools]
    else:
        frontier, spools = until, manifest.spools
    can_mine = drains or until is not None
    loads = _loads(waiting, previous, until) if can_mine else []
    has_lines = manifest.counts.lines > base.counts.lines
    final = (drains and this.ends_input) or (previous.final and not has_lines and not loads)
    moves = this.forced or bool(loads) or frontier != previous.frontier or final > previous.final
    checkpoint = previous.but(number=number, frontier=frontier, final=final)
    return Plan(
        this,
        manifest.but(backlog=backlog, spools=spools, history=[*base.history, checkpoint]),
        until,
        mines=moves and can_mine,
        commits=moves
        or has_lines
        or bool(this.receipts)
        or backlog != base.backlog
        or _keeps_offsets(this),
        loads=loads,
        late=[
            cut
            for spool in spools
            if spool.arrived == number and spool.floor is not None
            for cut in cuts(spool, None, spool.floor)
        ],
        rejected=[receipt.rejected for receipt in receipts if receipt.rejected],
        readings=[reading for receipt in receipts for reading in receipt.readings],
        refused=refused,
    )


def is_due(this: Round) -> bool:
    """Whether the passing of time alone gives a streaming job something to do."""
    previous, goal = this.base.checkpoint, _goal(this, this.base)
    if goal is None or goal == previous.frontier:
        return False
    waiting = [spool for spool in this.base.spools if spool.drained is None]
    return bool(_loads(waiting, previous, goal)) or (previous.due or goal + 1) <= goal


def _keeps_offsets(this: Round) -> bool:
    """A first offset, such as the latest, must be kept even though nothing was read."""
    return bool(this.ledger) and any(map(is_broker, this.job.options.inputs))


def _with_arrivals(this: Round, receipts: Sequence[Receipt]) -> Manifest:
    base, floor = this.base, this.base.checkpoint.frontier
    arrivals = [
        r.spool.but(arrived=this.draft.number, floor=floor) for r in receipts if r.spool.blocks
    ]
    streams = sorted({*base.streams, *(stream for r in receipts for stream in r.streams)})
    check_streams(streams, this.job.options.max_streams)
    return base.but(
        counts=sum((receipt.counts for receipt in receipts), base.counts),
        streams=streams,
        latest=latest_times([*base.latest, *(each for r in receipts for each in r.latest)]),
        active_at=time.time_ns() // 1_000
        if any(r.counts.lines for r in receipts)
        else base.active_at,
        spools=[*base.spools, *arrivals],
        deliveries=base.remembering([r.deliveries for r in receipts if r.deliveries]),
    )


def _next_slice(
    this: Round, manifest: Manifest, waiting: Sequence[Spool]
) -> tuple[int | None, bool, bool]:
    """The time to mine until, whether instead all records are mined, and whether more are due."""
    frontier = this.base.checkpoint.frontier
    if this.holds:
        return frontier, False, not this.job.options.streaming
    takes_all = this.ends_input or not this.job.timed
    goal = None if takes_all else _goal(this, manifest)
    budget = this.job.options.slice_megabytes * 2**20 if this.sliced else math.inf
    full = time_that_fills(waiting, frontier, budget)
    if full is not None and (takes_all or (goal is not None and full < goal)):
        return full, False, True
    return goal, takes_all, False


def _goal(this: Round, manifest: Manifest) -> int | None:
    options, frontier = this.job.options, this.base.checkpoint.frontier
    lateness = microseconds(options.lateness)
    goal = frontier_after(frontier, manifest.latest, lateness)
    if not options.streaming or not manifest.latest:
        return goal
    silence = this.silence if this.silence >= microseconds(options.idle_after) else 0
    return later(goal, live_frontier(manifest.latest, manifest.active_at or 0, silence, lateness))


def _loads(waiting: Sequence[Spool], previous: Checkpoint, until: int | None) -> list[Cut]:
    return [
        cut
        for spool in waiting
        for cut in cuts(spool, later(spool.floor, previous.frontier), until)
    ]
