"""Finds what is new in the inputs, and divides it into tasks."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..algorithms.errors import InputError, LimitError
from ..formats.brokers.kafka import Kafka
from ..formats.brokers.settings import KAFKA, PUBSUB, is_broker
from ..formats.chunks import Split
from ..formats.sources import find_inputs
from ..formats.storage import FileInfo
from ..results.files import store
from ..results.ledger import Intake, Ledger, Source
from ..results.store import root_of
from .planning import Round
from .pulling import pull_subscription
from .tasks import Piece, Task, tasks_of

_STDIN = "standard-input"
_MESSAGES_IN_A_TASK = 500_000


def listed_files(options: Any) -> list[FileInfo]:
    """The files that the inputs name, without the job's own. A watched place may be empty."""
    root, patterns = (
        root_of(options.output),
        [p for p in options.inputs if p != "-" and not is_broker(p)],
    )
    if options.streaming:
        patterns = list(filter(_has_files, patterns))
    found = find_inputs(patterns)
    files = [f for f in found if not root_of(f.path).startswith((f"{root}/", f"{root}.key"))]
    if found and not files and not options.streaming:
        raise InputError(f"every input is inside the output, {root}; choose another --output")
    return files


def _has_files(pattern: str) -> bool:
    with suppress(InputError):
        return bool(find_inputs([pattern]))
    return False


@contextmanager
def input_files(options: Any) -> Iterator[list[FileInfo]]:
    """`listed_files`, and standard input, which is kept in a file meanwhile."""
    files = listed_files(options)
    if "-" not in options.inputs:
        yield files
        return
    with tempfile.TemporaryDirectory(prefix="driftmine-") as folder:
        with open(os.path.join(folder, _STDIN), "wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        yield [*files, *find_inputs([copy.name])]


def with_input(this: Round, files: Sequence[FileInfo]) -> tuple[Round, list[Task]]:
    """The round with the tasks that read what is new in these files and in the brokers."""
    job, draft = this.job, this.draft
    before = Ledger.read(draft.root, this.base.ledger)
    ledger, pieces = _file_pieces(this, before, files)
    for address in filter(KAFKA.fullmatch, job.options.inputs):
        ledger, more = _kafka_pieces(this, ledger, address)
        pieces += more
    salt = f"{job.options.reading_values()}{this.base.key_fingerprint}{this.base.crawler_list}"
    salt += f"{draft.base_version}"
    for address in filter(PUBSUB.fullmatch, job.options.inputs):
        this = pull_subscription(this, address, salt)
    if pieces or (ledger.refused, ledger.partitions) != (before.refused, before.partitions):
        data = ledger.model_dump_json().encode()
        this = replace(this, ledger=store(draft.root, draft.new_path("ledger"), data))
    # A streaming job passes over a file that it cannot read, which must not take others with it.
    return this, tasks_of(pieces, salt, apart=job.options.streaming)


def _file_pieces(
    this: Round, ledger: Ledger, files: Sequence[FileInfo]
) -> tuple[Ledger, list[Piece]]:
    job, options = this.job, this.job.options
    faults: dict[FileInfo, str] | None = {} if options.streaming else None
    if this.base.ledger or options.continues:
        ledger, intakes = ledger.survey(files, job.scope, job.timed, not this.ends_input, faults)
    else:
        intakes = [Intake(file, job.scope(file.path)) for file in files]
    pieces = []
    for sequence, intake in enumerate(intakes, ledger.readings):
        path = intake.file.path
        is_stdin = os.path.basename(path) == _STDIN
        try:
            splits = job.reader.splits(path, intake.start, not (this.ends_input or is_stdin))
        except (InputError, LimitError, FileNotFoundError) as error:
            if faults is None:
                raise
            faults[intake.file], splits = str(error), []
        pieces += [Piece(intake, split, sequence, "-" if is_stdin else path) for split in splits]
    for fault in (faults or {}).values():
        logging.getLogger(__name__).error("%s", fault)
    return ledger.refusing(faults or {}).but(readings=ledger.readings + len(intakes)), pieces


def _kafka_pieces(this: Round, ledger: Ledger, address: str) -> tuple[Ledger, list[Piece]]:
    offsets = {path: source.offset for path, source in ledger.partitions.items()}
    partitions, pieces = dict(ledger.partitions), []
    for unread in Kafka(this.job.options).unread(address, offsets):
        path, stop = unread.path, unread.stop or 0
        lines = partitions[path].lines if path in partitions else 0
        partitions[path] = Source("", 0, "", "", unread.start, lines, path)
        intake = Intake(FileInfo(path, stop, ""), "", partitions[path])
        for start in range(unread.start, stop, _MESSAGES_IN_A_TASK):
            split = Split(path, start, min(start + _MESSAGES_IN_A_TASK, stop))
            pieces.append(Piece(intake, split, 0, path))
    return ledger.but(partitions=partitions), pieces
