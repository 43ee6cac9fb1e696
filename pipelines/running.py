"""Runs a job to its end, a round at a time."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..algorithms.errors import SettingsError
from ..formats.brokers.settings import PUBSUB
from ..results.draining import forget_drain
from ..results.store import Draft, Head, exclusive, root_of
from . import progress
from .batch import build_round
from .committing import Staged, commit_round, leave_report
from .engine import Engine
from .following import Watch, next_round
from .intake import input_files, listed_files, with_input
from .jobs import Job
from .planning import Round, plan_round
from .preparation import first_round
from .process import release_memory
from .pulling import acknowledge
from .tasks import Task

_POLL_SECONDS = 0.25


class Outcome(NamedTuple):
    head: Head
    new_lines: int
    changed: bool


def run_job(
    options: Any, beam_flags: Sequence[str] = (), on_commit: Callable[[Head], None] | None = None
) -> Outcome:
    """Run `ClickstreamOptions`, `PatternsOptions` or `ClustersOptions`, and wait for the end.

    `on_commit` hears of each commit of a local streaming job.
    """
    engine, root = Engine(beam_flags, options.streaming), root_of(options.output)
    if "-" in options.inputs and not engine.is_local:
        raise SettingsError("a cluster cannot read standard input; put the lines in a file")
    # A streaming job on a cluster finalizes from a worker, which this process must not lock out.
    lock = nullcontext() if options.streaming and not engine.is_local else exclusive(root)
    with input_files(options) as files, lock:
        this, before = first_round(options, files, options.shards or engine.default_shards)
        if not options.streaming:
            head = _run_batch(engine, this, files, before)
        elif engine.is_local:
            head = _follow(engine, this.job, _begin_stream(this), on_commit)
        else:
            from .streaming import build_stream

            _begin_stream(this)
            engine.run(lambda pipeline: build_stream(pipeline, this.job, root))
            head = Head.require(root)
    lines_before = before.summary["lines"] if before else 0
    changed = before is None or head.version != before.version
    return Outcome(head, head.summary["lines"] - lines_before, changed)


def submit_job(options: Any, beam_flags: Sequence[str]) -> Any:
    """Hand the whole job to the runner as one pipeline, and return its result without waiting."""
    from .streaming import build_stream

    engine, files = Engine(beam_flags, options.streaming), listed_files(options)
    this, _ = first_round(options, files, options.shards or engine.default_shards)
    if options.streaming:
        _begin_stream(this)
        return engine.submit(lambda pipeline: build_stream(pipeline, this.job, this.draft.root))
    this, tasks = with_input(replace(this, sliced=False), files)
    return engine.submit(partial(build_round, this.job), this, tasks, this.draft)


def _run_batch(engine: Engine, this: Round, files: Sequence[Any], head: Head | None) -> Head:
    options, root = this.job.options, this.draft.root
    with progress.shown(options.quiet) as display:
        this, tasks = with_input(this, files)
        unfinished = this.base.backlog or (this.ends_input and not this.base.checkpoint.final)
        if this.ledger or this.receipts or this.forced or unfinished:
            display.start_reading([piece for task in tasks for piece in task.pieces])
            head = _run_round(engine, this, tasks)
        assert head is not None
        while head.manifest.backlog:
            display.note_committed(head.manifest)
            release_memory()
            has_more_input = this.holds
            this = Round(
                this.job, Draft.after(head), head.manifest, this.ends_input, notes=this.notes
            )
            this, tasks = with_input(this, files) if has_more_input else (this, [])
            head = _run_round(engine, this, tasks)
    for address in filter(PUBSUB.fullmatch, options.inputs):
        acknowledge(root, head.manifest, address)
    leave_report(head)
    return head


def _begin_stream(this: Round) -> Head:
    """Commit the settings, so that every later round has a commit to follow."""
    forget_drain(this.draft.root)
    plan = plan_round(replace(this, holds=True), [])
    manifest = plan.manifest.but(backlog=this.base.backlog)
    return commit_round(replace(plan, manifest=manifest, mines=False), Staged([], [], []))


def _follow(engine: Engine, job: Job, head: Head, on_commit: Callable[[Head], None] | None) -> Head:
    """Beam's Python runners cannot run the unbounded graph, so here each round is a pipeline."""
    watch = Watch(time.time_ns() // 1_000)
    while not watch.ended:
        watch, work = next_round(job, head.root, watch, time.time_ns() // 1_000)
        if work is None:
            time.sleep(_POLL_SECONDS)
            continue
        head = _run_round(engine, *work)
        if on_commit:
            on_commit(head)
        release_memory()
    return head


def _run_round(engine: Engine, this: Round, tasks: Sequence[Task]) -> Head:
    try:
        engine.run(partial(build_round, this.job), this, tasks, this.draft)
    except Exception:
        # The winner of a race removes the loser's files, which shows up as any kind of error.
        if not this.draft.check_unopposed():
            raise
    return Head.require(this.draft.root)
