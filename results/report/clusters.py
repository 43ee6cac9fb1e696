"""The micro-clusters at some evenly spaced snapshots, laid out on one map."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...algorithms.columns import numbers
from ...algorithms.pstream.snapshots import STATES, centres_and_scale
from ...algorithms.segments.naming import segment_name
from .reducers import Spaced
from .scope import Scope
from .wording import axis_times, figure, figures_apart, place

_MOST_ROWS_READ = 1_000_000
_FRAMES = 32
_MAPPED = 100
_NAMED_FEATURES = 3


class Snapshots(NamedTuple):
    frames: list[pa.Table]
    lasts: dict[int, pa.Table]
    """The last full snapshot of each model that was asked for."""


def read_snapshots(scope: Scope, models: dict[str, set[int]]) -> dict[str, Snapshots]:
    spaced = {stream: Spaced(_FRAMES) for stream in scope.streams}
    lasts = {stream: {model: Spaced(1) for model in models[stream]} for stream in scope.streams}
    most_rows = None if any(models.values()) else _MOST_ROWS_READ
    for stream, rows in scope.history("snapshots", most_rows):
        spaced[stream].add(rows)
        owners = numbers(rows["model"])
        for model in models[stream].intersection(np.unique(owners).tolist()):
            lasts[stream][model].add(rows.filter(owners == model).select())
    return {
        stream: Snapshots(
            [_newest_model(rows) for rows in spaced[stream].tables()],
            {model: held.tables()[-1] for model, held in lasts[stream].items() if held.tables()},
        )
        for stream in scope.streams
    }


def _newest_model(rows: pa.Table) -> pa.Table:
    newest = rows.filter(pc.equal(rows["model"], pc.max(rows["model"])))
    return newest.sort_by([("size", "descending"), ("cluster", "ascending")])


def cluster_map(
    frames: list[pa.Table], features: list[str], noun: str, are_visits: bool
) -> dict[str, Any]:
    """The largest clusters of every frame, on the two principal axes of them all."""
    mapped = pa.concat_tables(frame.slice(0, _MAPPED) for frame in frames)
    centres, scale = centres_and_scale(mapped)
    weights = np.concatenate([_shares(frame)[:_MAPPED] for frame in frames])
    middle = np.average(centres / scale, axis=0, weights=weights)
    offsets = centres / scale - middle
    offsets /= np.abs(offsets).max() or 1
    axes, explained = _principal_axes(offsets, weights)
    if are_visits:
        names = [segment_name(centre, features) for centre in centres.tolist()]
    else:
        telling = np.argsort(-np.abs(offsets), axis=1, kind="stable")[:, :_NAMED_FEATURES]
        names = [
            ", ".join(f"{features[index]} = {figure(centre[index])}" for index in sorted(indices))
            for centre, indices in zip(centres.tolist(), telling.tolist(), strict=True)
        ]
    # As words, so that long category names are stored once however many clusters have them.
    words: dict[str, int] = {}
    columns = {
        "id": mapped["cluster"].to_pylist(),
        "size": mapped["size"].to_pylist(),
        "probability": numbers(mapped["probability"]).round(2).tolist(),
        "state": _states(mapped).tolist(),
        "main": centres.argmax(axis=1).tolist(),
        "name": [[words.setdefault(word, len(words)) for word in n.split(" ")] for n in names],
        **dict(zip("xy", (offsets @ axes).round(5).T.tolist(), strict=True)),
    }
    heads = pa.concat_tables(frame.slice(0, 1) for frame in frames)
    places = heads.select(["position", "time", "model"])
    ends = np.cumsum([0, *(min(frame.num_rows, _MAPPED) for frame in frames)])
    return {
        "x": marks(heads),
        "words": list(words),
        "categories": features if are_visits else None,
        "axes": [_axis_name(axis, features) for axis in axes.T],
        "explained": explained,
        "frames": [
            {
                "at": place(head["time"], head["position"], noun),
                "model": head["model"],
                "total": int(numbers(frame["size"]).sum()),
                "states": np.bincount(_states(frame), minlength=len(STATES)).tolist(),
                **{name: values[start:end] for name, values in columns.items()},
            }
            for frame, head, start, end in zip(
                frames, places.to_pylist(), ends, ends[1:], strict=False
            )
        ],
    }


def marks(rows: pa.Table) -> list[Any]:
    """Where rows lie on a chart: at their times if they have them, else at their positions."""
    if rows["time"].null_count:
        return rows["position"].to_pylist()
    return axis_times(numbers(rows["time"]))


def moved_features(old: pa.Table, new: pa.Table, features: list[str]) -> list[dict[str, Any]]:
    """The means that differ most between two models, if by a tenth of the feature's spread."""
    (before, old_spread), (after, new_spread) = _moments(old), _moments(new)
    spread = np.hypot(old_spread, new_spread) / np.sqrt(2)
    moves = np.abs(after - before) / np.maximum(spread, 1e-9 * np.abs(before) + 1e-300)
    return [
        {"name": features[index], "before": before[index], "after": after[index]}
        | {"spelled": figures_apart(before[index], after[index])}
        for index in np.argsort(-moves, kind="stable")[:_NAMED_FEATURES]
        if moves[index] >= 0.1
    ]


def _moments(snapshot: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    centres, scale = centres_and_scale(snapshot)
    shares = _shares(snapshot)
    mean = shares @ centres
    within = shares @ numbers(snapshot["radius"]) ** 2 / len(scale) * scale**2
    return mean, np.sqrt(shares @ (centres - mean) ** 2 + within)


def _shares(snapshot: pa.Table) -> np.ndarray:
    sizes = numbers(snapshot["size"])
    return sizes / sizes.sum()


def _states(rows: pa.Table) -> np.ndarray:
    return numbers(pc.index_in(rows["state"], pa.array(STATES)))


def _principal_axes(offsets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Two columns, and the share of the variance that they show."""
    weighted = offsets * np.sqrt(weights)[:, None]
    varied = np.argsort(-(weighted**2).sum(axis=0), kind="stable")[:256]
    variances, vectors = np.linalg.eigh(weighted[:, varied].T @ weighted[:, varied])
    best = vectors[:, ::-1][:, :2]
    axes = np.zeros((offsets.shape[1], 2))
    axes[varied, : best.shape[1]] = best
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    total = (weighted**2).sum()
    return axes, min(float(variances[-2:].sum() / total), 1) if total else 1.0


def _axis_name(axis: np.ndarray, features: list[str]) -> list[str]:
    """The features that grow most towards the low end and towards the high end."""
    low, high = axis.argmin(), axis.argmax()
    return [features[low] if axis[low] < -0.2 else "", features[high] if axis[high] > 0 else ""]
