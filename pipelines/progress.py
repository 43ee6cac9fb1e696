"""Progress on standard error: a bar in a terminal, else a line now and then.

Workers report through this module's functions, which reach the display only when they share its
process, as those of the default runner do.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import TYPE_CHECKING

from numba.core.event import Listener, install_listener
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from ..formats.brokers.settings import is_broker
from ..formats.sources import expansion
from ..results.manifest import Manifest

if TYPE_CHECKING:
    from .tasks import Piece

_QUIET_SECONDS = 2
_LINE_SECONDS = 10


class Display:
    def __init__(self) -> None:
        self._phase = "Starting"
        self._began, self._share = time.monotonic(), 0.0
        self._sizes: dict[object, float] = {}
        self._read: dict[object, float] = {}
        self._total, self._lines = 1.0, 0
        self._first_backlog: float | None = None

    def start_reading(self, pieces: Sequence["Piece"]) -> None:
        # Archives are taken to expand like the largest one of their kind.
        largest = {
            p.name[-3:]: p.split.path for p in sorted(pieces, key=lambda p: p.intake.file.size)
        }
        ratios = {
            ending: 1 if is_broker(path) else expansion(path) for ending, path in largest.items()
        }
        for piece in pieces:
            stop = piece.split.stop or piece.intake.file.size * ratios[piece.name[-3:]]
            self._sizes[piece.split] = max(stop - piece.split.start, 1)
        self._total = sum(self._sizes.values()) or 1
        self._begin("Reading")

    def note_read(self, pieces: Sequence["Piece"], lines: int, offset: int | None) -> None:
        self._lines += lines
        for piece in pieces:
            size = self._sizes.get(piece.split, 0)
            self._read[piece.split] = (
                size if offset is None else min(offset - piece.split.start, size)
            )

    def note_planned(self) -> None:
        if self._phase == "Reading":
            self._begin("Mining")

    def note_committed(self, manifest: Manifest) -> None:
        frontier = manifest.checkpoint.frontier or 0
        left = sum(
            block.memory * sum(mark >= frontier for mark in block.marks) / len(block.marks)
            for spool in manifest.spools
            if spool.drained is None
            for block in spool.blocks
        )
        if self._first_backlog is None:
            self._first_backlog = left
            self._begin("Mining")
        self._share = 1 - left / (self._first_backlog or 1)

    def _begin(self, phase: str) -> None:
        self._phase, self._began, self._share = phase, time.monotonic(), 0.0

    def status(self) -> tuple[float, str]:
        reading = self._phase == "Reading"
        share = sum(list(self._read.values())) / self._total if reading else self._share
        words = [f"{self._phase} {share:.0%}" if share else self._phase]
        if self._lines:
            words.append(f"{self._lines:,} lines read")
        if 0 < share < 1:
            left = (time.monotonic() - self._began) * (1 - share) / share
            words.append(f"{timedelta(seconds=round(left))} left")
        return share, ", ".join(words)

    def __rich__(self) -> Table:
        share, words = self.status()
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(1, share, width=30, pulse=not share), words)
        return row


class _FirstCompile(Listener):
    def __init__(self, console: Console) -> None:
        self._unsaid = ["Compiling for this machine, which takes up to half a minute, once."]
        self._console = console

    def on_start(self, event: object) -> None:
        if self._unsaid:
            self._console.print(self._unsaid.pop())

    def on_end(self, event: object) -> None:
        pass


_display = Display()


def note_read(pieces: Sequence["Piece"], lines: int, offset: int | None = None) -> None:
    """The pieces have been read up to an offset, or to their ends."""
    _display.note_read(pieces, lines, offset)


def note_planned() -> None:
    _display.note_planned()


@contextmanager
def shown(quiet: bool) -> Iterator[Display]:
    global _display
    _display = display = Display()
    console, done = Console(stderr=True, highlight=False), threading.Event()

    def show() -> None:
        if console.is_terminal and not done.wait(_QUIET_SECONDS):
            with Live(display, console=console, transient=True):
                done.wait()
        while not done.wait(_LINE_SECONDS):
            console.print(display.status()[1])

    thread = threading.Thread(target=show if not quiet else None, daemon=True)
    thread.start()
    try:
        with nullcontext() if quiet else install_listener("numba:compile", _FirstCompile(console)):
            yield display
    finally:
        done.set()
        thread.join()
