"""The bounded graph of one round: spool the new input, mine the next slice, and commit."""

from collections.abc import Callable, Iterator, Sequence

import apache_beam as beam

from ..results.store import Draft
from . import progress
from .engine import same
from .graph import commit, mine_and_stage
from .jobs import Job
from .planning import Plan, Round, plan_round
from .receipts import Receipt
from .spooling import spool_task
from .tasks import Task


def build_round(
    job: Job,
    pipeline: beam.Pipeline,
    this: Callable[[], Round],
    tasks: Callable[[], Sequence[Task]],
    draft: Callable[[], Draft],
) -> None:
    """The commit is a step of the graph, so the launcher may exit once the job is submitted."""
    receipts = (
        pipeline
        | "Start" >> beam.Impulse()
        | "Tasks" >> beam.FlatMap(_tasks, tasks)
        | "Spread tasks" >> beam.Reshuffle()
        | "Spool" >> beam.FlatMap(_spool, job, draft)
    )
    plan = (
        pipeline
        | "Start planning" >> beam.Impulse()
        | "Plan" >> beam.Map(_plan, this, beam.pvalue.AsList(receipts))
    )
    staged = (
        mine_and_stage(plan, job, draft)
        | "All staged" >> beam.Flatten()
        # FnApiRunner takes a flattened side input as ready when any one of its parts is.
        | "Wait for all" >> beam.Map(same)
    )
    _ = plan | "Commit" >> beam.Map(commit, beam.pvalue.AsIter(staged))


def _tasks(_: bytes, tasks: Callable[[], Sequence[Task]]) -> Sequence[Task]:
    return tasks()


def _spool(task: Task, job: Job, draft: Callable[[], Draft]) -> Iterator[Receipt]:
    return spool_task(task, job, draft())


def _plan(_: bytes, this: Callable[[], Round], receipts: Sequence[Receipt]) -> Plan:
    progress.note_planned()
    return plan_round(this(), receipts)
