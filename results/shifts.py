"""What changed in the visits when a new model took over, and from when."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..algorithms.columns import numbers, ragged
from ..formats.avro.records import Rows
from .output import Output

COMPARED_SESSIONS = 3_000
_FEWEST_SESSIONS = 30
_LEAST_CHANGE = 0.03
_COLUMNS = ["position", "end", "vector"]


class CategoryChange(NamedTuple):
    category: str
    before: float
    after: float
    """The category's mean share of a visit's hits."""


class Shift(NamedTuple):
    model: int
    position: int
    noticed: datetime
    began: datetime
    """The time that best divides the visits around the model change."""
    changes: list[CategoryChange]
    """The greatest first. Those under 3 points, or within chance, are left out."""


def category_shares(sessions: pa.Table) -> np.ndarray:
    """A row for each session: the share of its hits in each category."""
    counts = numbers(ragged(sessions["vector"])[1]).reshape(sessions.num_rows, -1)
    return counts / counts.sum(axis=1, keepdims=True)


class Surroundings:
    """Gathers the sessions around some model changes, in any order, and explains the changes."""

    def __init__(self, changes: list[dict[str, Any]], models: pa.Table, names: list[str]) -> None:
        self._changes, self._names = changes, names
        self._spans = np.array([_span(change, models) for change in changes]).reshape(-1, 2)
        self._near: list[pa.Table] = []

    def needs(self, first: int, last: int) -> bool:
        """Whether any session between these positions is compared."""
        return bool(np.any((self._spans[:, 0] <= last) & (self._spans[:, 1] >= first)))

    def add(self, sessions: Rows) -> None:
        if not self._changes:
            return
        positions = numbers(sessions["position"])
        if self.needs(positions.min(), positions.max()):
            begun = np.searchsorted(np.sort(self._spans[:, 0]), positions, "right")
            ended = np.searchsorted(np.sort(self._spans[:, 1]), positions)
            self._near.append(sessions.filter(begun > ended).select(_COLUMNS))

    def shifts(self) -> list[Shift]:
        if not self._near:
            return [_unexplained(change) for change in self._changes]
        sessions = pa.concat_tables(self._near).sort_by("position")
        rows = np.searchsorted(numbers(sessions["position"]), self._spans + np.array([0, 1]))
        return [
            _explain(change, sessions[start:stop], self._names)
            for change, (start, stop) in zip(self._changes, rows, strict=True)
        ]


def shifts(output: Output, stream: str, models: list[dict[str, Any]] | None = None) -> list[Shift]:
    """Explain each row of `models` after the first model; by default those of the whole stream."""
    every = output.table("models", stream).sort_by("position")
    rows = every.to_pylist() if models is None else models
    changes = [model for model in rows if model["position"] > 1]
    if not changes:
        return []
    names = output.summary["streams"][stream]["vectors"]["categories"]
    around, read = Surroundings(changes, every, names), 0
    parts = sorted(output.parts("sessions"), key=lambda part: (part.commit, part.first, part.last))
    for part in parts:
        # One stream's parts hold consecutive positions, so the far ones need not be read.
        if len(output.summary["streams"]) > 1 or around.needs(read + 1, read + part.rows):
            for sessions in output.read_part(part, stream):
                around.add(sessions)
        read += part.rows
    return around.shifts()


def _span(change: dict[str, Any], models: pa.Table) -> tuple[int, int]:
    """The first and last position of the sessions that are compared."""
    at, positions = change["position"], numbers(models["position"])
    doubted = numbers(pc.coalesce(models["since"], models["position"]))
    first = positions[positions < at].max(initial=(change["since"] or at) - COMPARED_SESSIONS)
    return first, max(at, doubted[positions > at].min(initial=at + COMPARED_SESSIONS))


def _unexplained(model: dict[str, Any]) -> Shift:
    return Shift(model["model"], model["position"], model["time"], model["time"], [])


def _explain(model: dict[str, Any], around: pa.Table, names: list[str]) -> Shift:
    if around.num_rows < 2 * _FEWEST_SESSIONS:
        return _unexplained(model)
    at, shares = model["position"], category_shares(around)
    cut = _best_cut(shares, int(np.searchsorted(numbers(around["position"]), at, "right")))
    before, after = shares[:cut], shares[cut:]
    change = after.mean(axis=0) - before.mean(axis=0)
    noise = np.sqrt(before.var(axis=0) / len(before) + after.var(axis=0) / len(after))
    changes = [
        CategoryChange(names[index], before[:, index].mean(), after[:, index].mean())
        for index in np.argsort(-np.abs(change), kind="stable")
        if abs(change[index]) >= max(_LEAST_CHANGE, 4 * noise[index])
    ]
    return Shift(model["model"], at, model["time"], around["end"][cut].as_py(), changes)


def _best_cut(shares: np.ndarray, latest: int) -> int:
    """The least-squares change point of the mean, no later than the model change."""
    count = len(shares)
    cuts = np.arange(
        _FEWEST_SESSIONS, max(min(latest, count - _FEWEST_SESSIONS), _FEWEST_SESSIONS) + 1
    )
    sums = np.cumsum(shares - shares.mean(axis=0), axis=0)[cuts - 1]
    return int(cuts[np.argmax((sums**2).sum(axis=1) / (cuts * (count - cuts)))])
