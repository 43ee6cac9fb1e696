"""Decides when a streaming job starts its next round: after the last commit, if there is work."""

from dataclasses import replace
from typing import NamedTuple

from ..algorithms.settings import microseconds
from ..results.draining import is_drain_requested, note_drained
from ..results.store import Draft, Head
from .intake import listed_files, with_input
from .jobs import Job
from .planning import Round, is_due
from .tasks import Task


class Watch(NamedTuple):
    """What is kept from one look at the inputs to the next. Times are wall-clock µs."""

    began: int
    polled: int = 0
    awaited: str | None = None
    """The version of the output that the round under way follows."""
    ending: bool = False
    ended: bool = False


def next_round(
    job: Job, root: str, watch: Watch, now: int
) -> tuple[Watch, tuple[Round, list[Task]] | None]:
    """One round is under way at a time, so a slow job reads less often and never piles work up."""
    options = job.options
    is_time = now >= watch.polled + microseconds(options.commit_every)
    asked_to_end = not watch.ending and is_drain_requested(root)
    if watch.ended or not (watch.awaited or is_time or asked_to_end):
        return watch, None
    head = Head.require(root)
    manifest = head.manifest
    if head.version == watch.awaited:
        return watch, None
    if watch.ending and manifest.checkpoint.final:
        note_drained(root)
        return watch._replace(ended=True), None

    # Silence counts only while this job has been listening.
    silence = now - max(manifest.active_at or 0, watch.began)
    this = Round(job, Draft.after(head), manifest, watch.ending, forced=True)
    if manifest.backlog:
        return watch._replace(awaited=head.version), (replace(this, silence=silence), [])
    if not (is_time or asked_to_end or watch.ending):
        return watch._replace(awaited=None), None
    this, tasks = with_input(
        replace(this, ends_input=asked_to_end or watch.ending), listed_files(options)
    )
    if not (this.ledger or this.receipts or this.ends_input):
        this = replace(this, silence=silence)
        if options.finalize_after and silence >= microseconds(options.finalize_after):
            this, tasks = with_input(replace(this, ends_input=True), listed_files(options))
        elif not is_due(this):
            return watch._replace(polled=now, awaited=None), None
    return watch._replace(polled=now, awaited=head.version, ending=this.ends_input), (this, tasks)
