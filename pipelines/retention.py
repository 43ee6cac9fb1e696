"""Which commits and records are kept, and going back to one of them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ..algorithms.errors import StateError
from ..algorithms.settings import as_datetime, as_micros, format_duration
from ..results.manifest import Checkpoint, Manifest, Spool
from ..results.spools import cuts
from ..results.summary import rfc3339


def within_retention(manifest: Manifest, retention: int | None) -> Manifest:
    """Forget the commits that no replay may start from, and the records that only they need."""
    history, frontier = manifest.history, manifest.checkpoint.frontier
    if retention is None:
        history = history[-1:]
    elif frontier is not None:
        history = history[_last_before(history, frontier - retention) or 0 :]
    spools = [spool for spool in manifest.spools if _is_needed(spool, history[0])]
    return manifest.but(history=history, spools=spools)


def _is_needed(spool: Spool, oldest: Checkpoint) -> bool:
    if spool.arrived > oldest.number:
        return True
    if spool.drained is not None and spool.drained <= oldest.number:
        return False
    return any(cuts(spool, oldest.frontier, None))


def _last_before(history: Sequence[Checkpoint], time: int) -> int | None:
    before = [
        n for n, point in enumerate(history) if point.frontier is None or point.frontier <= time
    ]
    return max(before, default=None)


def rewound(manifest: Manifest, time: datetime, number: int, retention: timedelta) -> Manifest:
    """The manifest as of the last commit before a time, with all records since then to be mined."""
    index = _last_before(manifest.history, as_micros(time))
    if index is None:
        earliest = rfc3339(as_datetime(manifest.history[0].frontier or 0))
        raise StateError(
            f"replay_from = {rfc3339(time)} is beyond retention "
            f"({format_duration(retention)}): the earliest time to replay from "
            f"is {earliest}. To take in older records, mine all input again with --overwrite"
        )
    start = manifest.history[index]
    spools = []
    for spool in manifest.spools:
        if spool.arrived > start.number:
            spool = spool.but(arrived=number, floor=start.frontier)
        if spool.drained is not None and spool.drained > start.number:
            spool = spool.but(drained=None)
        spools.append(spool)
    return manifest.but(history=manifest.history[: index + 1], spools=spools)
