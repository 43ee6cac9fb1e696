"""The last step of a round: turn what the workers staged into one commit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from pydantic import TypeAdapter

from ..algorithms.columns import concat
from ..algorithms.errors import StateError
from ..algorithms.hits.proxies import proxy_advice
from ..algorithms.segments.naming import segment_name
from ..algorithms.settings import microseconds
from ..formats.schemas import VIEWS
from ..formats.storage import exists, storage_for
from ..results.files import store
from ..results.ledger import Ledger
from ..results.manifest import Manifest, Part, SavedModels
from ..results.output import Output
from ..results.parts import PartWriter
from ..results.store import STATE, Draft, Head, read_parts, saved_models
from ..results.summary import summarise
from ..transforms.writing import StoredModel
from .notifying import notify
from .planning import Plan, Round
from .process import release_memory
from .receipts import lines_before
from .retention import within_retention

_FILES_NAMED = 5
NAMED_VIEWS = ("categories", "segments")
"""Written by the commit itself, because segments are named after categories."""


class Staged(NamedTuple):
    parts: Sequence[Part]
    models: Sequence[StoredModel]
    views: Sequence[tuple[str, pa.Table]]


def sorted_out(items: Iterable[tuple[str, Any]]) -> Staged:
    """Workers' outputs, each tagged `part`, `model` or with the name of a view."""
    kinds = defaultdict(list)
    for kind, item in items:
        kinds[kind].append(item)
    views = [(name, table) for name in NAMED_VIEWS for table in kinds[name]]
    return Staged(kinds["part"], kinds["model"], views)


def commit_round(plan: Plan, staged: Staged) -> Head:
    this, manifest = plan.round, plan.manifest
    draft, options = this.draft, this.job.options
    if head := draft.check_unopposed():
        return head
    if plan.mines:
        keys = sum(
            len(this.job.keys(stage, manifest.streams)) * len(steps)
            for stage, steps in this.job.stages.items()
        )
        if len(staged.models) != keys:
            raise StateError(f"the runner went on with {len(staged.models)} of {keys} models")
        manifest = _with_models(manifest, draft, staged.models)
    ledger = Ledger.read(draft.root, this.ledger or manifest.ledger)
    if this.ledger:
        ledger = _ledger_after(ledger, plan)
        data = ledger.model_dump_json().encode()
        manifest = manifest.but(ledger=store(draft.root, draft.new_path("ledger"), data))
    replayable = options.continues and this.job.timed
    manifest = within_retention(
        manifest, microseconds(options.replay_reach) if replayable else None
    )

    earlier = read_parts(draft.root, this.base)
    kept = [part for part in earlier if _stays(part, this, manifest, plan.mines)]
    superseded = {part.file.path for part in set(earlier) - set(kept)}
    new = [*staged.parts, *_view_parts(draft, staged.views)]
    models = saved_models(draft.root, manifest.checkpoint)
    notes = [*this.notes, *_notes(manifest, ledger)]
    summary = summarise(manifest, [*kept, *new], models, this.job.timed, options.streaming, notes)
    if options.notify:
        notify(options, draft.root, earlier, new)
    head = draft.commit(manifest, summary, kept, new, [*this.superseded, *superseded])
    if not manifest.backlog and (plan.manifest.checkpoint.final or not options.streaming):
        leave_report(head)
    return head


def leave_report(head: Head) -> None:
    """Write this commit's report, unless that has been done."""
    storage, marker = storage_for(head.root), f"{head.root}/{STATE}/reported"
    run = head.summary["commit"]["run"].encode()
    if not exists(marker) or storage.read(marker) != run:
        from ..results.report.build import build_report

        if head.manifest.checkpoint.number > 1:
            release_memory()
        storage.write(f"{head.root}/report.html", build_report(Output(head)).encode())
        storage.write(marker, run)


def _notes(manifest: Manifest, ledger: Ledger) -> Iterator[str]:
    # The reason may quote a raw line, so it goes to the log and not into the output.
    for path in sorted(ledger.refused)[:_FILES_NAMED]:
        yield f"{path} cannot be read, and is passed over until it changes; the log says why."
    for path in [] if manifest.checkpoint.final else sorted(ledger.unfinished)[:_FILES_NAMED]:
        yield f"{path} ends in an unfinished line, which waits for its end or for --finalize."
    if advice := proxy_advice(manifest.counts.clients, manifest.counts.lines):
        yield advice
    if manifest.streams in (["(no host)"], ["(no stream)"]):
        yield f"No record has the field that --stream-by needs: all are in {manifest.streams[0]}."


def _stays(part: Part, this: Round, manifest: Manifest, mined: bool) -> bool:
    if part.table == "rejected":
        return True
    # A part from after the base checkpoint is there only when a replay has rewound to it.
    if part.commit > this.base.checkpoint.number or (mined and part.table in VIEWS):
        return False
    retention, frontier = this.job.options.snapshot_retention, manifest.checkpoint.frontier
    if part.table != "snapshots" or not retention or part.last is None or frontier is None:
        return True
    return part.last >= frontier - microseconds(retention)


def _with_models(manifest: Manifest, draft: Draft, models: Sequence[StoredModel]) -> Manifest:
    steps: dict[str, SavedModels] = defaultdict(SavedModels)
    for step, key, stored, description, _ in sorted(models, key=lambda model: model[:2]):
        steps[step].stored[key], steps[step].descriptions[key] = stored, description
    data = TypeAdapter(dict[str, SavedModels]).dump_json(steps)
    checkpoint = manifest.checkpoint.but(
        models=store(draft.root, draft.new_path("index"), data),
        model_files=sorted({model.stored.path for model in models}),
        due=min((model.due for model in models if model.due is not None), default=None),
    )
    return manifest.but(history=[*manifest.history[:-1], checkpoint])


def _ledger_after(ledger: Ledger, plan: Plan) -> Ledger:
    before = lines_before(plan.readings)
    read, whole = {}, {r.intake.file: not r.intake.file.size for r in plan.readings}
    for reading in sorted(plan.readings, key=lambda reading: reading.start):
        if reading.source:
            lines = before[reading.intake.file.path, reading.start] + reading.lines
            read[reading.intake] = reading.source._replace(lines=lines)
            whole[reading.intake.file] = reading.whole
    return ledger.after(read, whole).refusing(plan.refused)


def _view_parts(draft: Draft, views: Sequence[tuple[str, pa.Table]]) -> list[Part]:
    tables = {
        name: concat(pieces)
        for name in NAMED_VIEWS
        if (pieces := [table for view, table in views if view == name])
    }
    if "segments" in tables:
        categories, segments = tables["categories"], tables["segments"]
        names = defaultdict(list)
        for row in categories.select(["stream", "name"]).to_pylist():
            names[row["stream"]].append(row["name"])
        rows = segments.select(["stream", "vector"]).to_pylist()
        titles = [segment_name(row["vector"], names[row["stream"]]) for row in rows]
        tables["segments"] = segments.append_column("name", pa.array(titles))
    parts = []
    for name, table in tables.items():
        writer = PartWriter(name)
        writer.append(table)
        parts += writer.flush(draft)
    return parts
