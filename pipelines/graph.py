"""The part of the graph that batch and streaming jobs share: from a plan to staged files."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa

from ..algorithms.hits.streams import ONLY_STREAM
from ..algorithms.sessions.sessionizer import stored_hits
from ..results.spools import Cut
from ..results.store import Draft, saved_models, unless_superseded
from ..results.summary import SESSIONS_STEP
from ..transforms import metrics
from ..transforms.ticks import Tick
from ..transforms.writing import StageModels, StageParts
from .committing import NAMED_VIEWS, commit_round, sorted_out
from .jobs import Job
from .planning import Plan
from .receipts import lines_before, rejected_rows


def mine_and_stage(
    plans: beam.PCollection, job: Job, draft: Callable[[], Draft]
) -> list[beam.PCollection]:
    """Collections of tagged items, all of which `commit` needs."""
    work = plans | "Hand out" >> beam.FlatMap(_hand_out).with_outputs(
        *job.stages, "carried", "late", "rejected", main="cuts"
    )
    records = work.cuts | "Spread" >> beam.Reshuffle() | "Load" >> beam.FlatMapTuple(_load)
    mined = job.mine(records, {name: work[name] for name in job.stages}, work.carried)
    staged = []
    for name, rows in (mined.tables | {"late": work.late, "rejected": work.rejected}).items():
        if name in NAMED_VIEWS:
            staged.append(rows | f"Tag {name}" >> beam.Map(tagged, name))
        else:
            staged.append(rows | f"Stage {name}" >> beam.ParDo(StageParts(name, draft)))
    for name, models in zip(job.stages, mined.states, strict=True):
        staged.append(models | f"Stage {name} models" >> beam.ParDo(StageModels(draft)))
    return staged


def commit(plan: Plan, items: Iterable[tuple[str, Any]]) -> None:
    if plan.commits:
        commit_round(plan, sorted_out(items))
    else:
        plan.round.draft.discard()


def tagged(item: Any, name: str) -> tuple[str, Any]:
    return name, item


def _hand_out(plan: Plan) -> Iterator[Any]:
    draft, output = plan.round.draft, beam.pvalue.TaggedOutput
    with unless_superseded(draft.root, draft.base_version):
        for cut in plan.late:
            late = plan.round.job.accepted(cut.load(draft.root))
            metrics.count("late", late.num_rows)
            yield output("late", late)
        before = lines_before(plan.readings)
        for stored in plan.rejected:
            rows = rejected_rows(stored.under(draft.root), before)
            yield output(
                "rejected", rows.append_column("stream", pa.repeat(ONLY_STREAM, len(rows)))
            )
        if plan.mines:
            # Made first, because they may fail, and records must never go without their ticks.
            yield from list(_ticks(plan))
            yield from ((cut, draft) for cut in plan.loads)


def _load(cut: Cut, draft: Draft) -> Iterator[pa.Table]:
    with unless_superseded(draft.root, draft.base_version):
        yield cut.load(draft.root)


def _ticks(plan: Plan) -> Iterator[Any]:
    """A tick for each key of each stage, tagged by stage, that starts it from its stored models."""
    job, root = plan.round.job, plan.round.draft.root
    saved = saved_models(root, plan.round.base.checkpoint)
    tick = Tick(
        plan.until, plan.manifest.checkpoint.final, base=(root, plan.round.draft.base_version)
    )
    if SESSIONS_STEP in saved:
        # Open sessions are shared out anew, so that the number of shards may change.
        for place in saved.pop(SESSIONS_STEP).stored.values():
            if (hits := stored_hits(place.under(root).read())) is not None:
                yield beam.pvalue.TaggedOutput("carried", hits)
    for stage, steps in job.stages.items():
        for key in job.keys(stage, plan.manifest.streams):
            restore = {
                step: saved[step].stored[key].under(root)
                for step in steps
                if step in saved and key in saved[step].stored
            }
            yield beam.pvalue.TaggedOutput(stage, (key, tick._replace(restore=restore)))
