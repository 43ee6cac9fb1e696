"""The unbounded graph: a clock starts rounds, and event-time timers carry each through the steps.

All the elements of a round have its Beam timestamp, and record time is only a column. The runner
therefore never sees a late element, and drops none, however old the records are.
"""

import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam import coders
from apache_beam.transforms import userstate

from ..algorithms.errors import StateError
from ..results.draining import ended_marker
from ..results.store import Draft, Head, root_of, unless_superseded
from ..transforms.clock import Clock
from ..transforms.gather import GatherRounds
from .following import Watch, next_round
from .graph import commit, mine_and_stage, tagged
from .jobs import Job
from .planning import Plan, plan_round
from .spooling import spool_task
from .tasks import Task


def build_stream(pipeline: beam.Pipeline, job: Job, root: str) -> None:
    started = (
        pipeline
        | "Clock" >> Clock(ended_marker(root))
        | "Start rounds" >> beam.ParDo(_StartRounds(job, root)).with_outputs("tasks", main="rounds")
    )
    receipts = (
        started.tasks | "Spread tasks" >> beam.Reshuffle() | "Spool" >> beam.FlatMap(_spool, job)
    )
    plans = (
        (started.rounds, receipts)
        | "Gather receipts" >> GatherRounds()
        | "Plan" >> beam.FlatMap(_plan)
    )
    staged = mine_and_stage(plans, job, partial(_next_draft, root))
    _ = (
        (plans | "Tag plan" >> beam.Map(tagged, "plan"), *staged)
        | "Gather files" >> GatherRounds()
        | "Commit" >> beam.Map(_commit, job.options)
    )


class _StartRounds(beam.DoFn):
    WATCH = userstate.ReadModifyWriteStateSpec("watch", coders.FastPrimitivesCoder())

    def __init__(self, job: Job, root: str) -> None:
        self._job, self._root = job, root

    def process(
        self, _: tuple[str, bytes], state: Any = beam.DoFn.StateParam(WATCH)
    ) -> Iterator[Any]:
        now, stored = time.time_ns() // 1_000, state.read()
        watch, work = next_round(self._job, self._root, Watch(*stored or [now]), now)
        state.write(list(watch))
        if work:
            this, tasks = work
            yield "round", (this, len(tasks))
            yield from (beam.pvalue.TaggedOutput("tasks", (task, this.draft)) for task in tasks)


def _spool(work: tuple[Task, Draft], job: Job) -> Iterator[tuple[str, Any]]:
    task, draft = work
    with unless_superseded(draft.root, draft.base_version):
        yield from (("receipt", receipt) for receipt in spool_task(task, job, draft))
        yield "done", task.identity


def _plan(items: list[tuple[str, Any]]) -> Iterator[Plan]:
    for this, tasks in (item for kind, item in items if kind == "round"):
        with unless_superseded(this.draft.root, this.draft.base_version):
            if (done := sum(kind == "done" for kind, _ in items)) != tasks:
                raise StateError(f"the runner went on after {done} of a round's {tasks} tasks")
            yield plan_round(this, [item for kind, item in items if kind == "receipt"])


def _next_draft(root: str) -> Draft:
    """Names files for the commit after the last, which is the only one that can still be made."""
    return Draft.after(Head.require(root))


def _commit(items: list[tuple[str, Any]], options: Any) -> None:
    if not items and not Head.require(root_of(options.output)).manifest.checkpoint.final:
        _finalize(options)
    for plan in (item for kind, item in items if kind == "plan"):
        with unless_superseded(plan.round.draft.root, plan.round.draft.base_version):
            commit(plan, items)


def _finalize(options: Any) -> None:
    """The job is draining, and its own steps have ended, so this worker runs `--finalize`."""
    final = options.model_copy(
        update={"streaming": False, "finalize": True, "inputs": (), "quiet": True}
    )
    program = "import pickle, sys; run, options = pickle.load(sys.stdin.buffer); run(options)"
    from .running import run_job

    subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps((run_job, final)), check=True
    )
