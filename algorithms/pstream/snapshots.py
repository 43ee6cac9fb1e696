"""The snapshots table: its columns, and how positions and times point into it."""

import re
from datetime import datetime

import numpy as np
import pyarrow as pa

from ..columns import numbers
from ..errors import InputError
from ..settings import as_micros

STATES = WEAK, TRANSITIONAL, STRONG = ("weak", "transitional", "strong")

SNAPSHOTS = pa.schema(
    [
        ("position", pa.int64()),
        ("model", pa.int64()),
        ("cluster", pa.int64()),
        ("full", pa.bool_()),
        ("size", pa.int64()),
        ("centre", pa.list_(pa.float64())),
        ("radius", pa.float64()),
        ("probability", pa.float64()),
        ("state", pa.string()),
        ("scale", pa.list_(pa.float64())),
    ]
)
"""`centre` is in the input's units. Distances, `radius` among them, are measured after dividing
each feature by `scale`, which is null without scaling. A `time` column may follow."""

Moment = int | datetime | str
"""A position or a time, or either as text. A time without a zone is UTC."""


def locate(snapshots: pa.Table, moment: Moment) -> tuple[np.ndarray, int]:
    """Each row's position or time, whichever `moment` is, and the moment on the same scale."""
    if isinstance(moment, str):
        moment = _parse(moment.strip())
    if not isinstance(moment, datetime):
        return numbers(snapshots["position"]), int(moment)
    if "time" not in snapshots.column_names or snapshots["time"].null_count:
        raise InputError("these tuples have no times; give a position instead")
    return numbers(snapshots["time"]), as_micros(moment)


def centres_and_scale(snapshots: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The rows' centres in the input's units, and what each feature is divided by."""
    centres = numbers(snapshots["centre"].combine_chunks().flatten())
    centres = centres.reshape(snapshots.num_rows, -1)
    return centres, np.array(snapshots["scale"][0].as_py() or np.ones(centres.shape[1]))


def _parse(text: str) -> int | datetime:
    try:
        return int(text) if re.fullmatch(r"\d+(_\d+)*", text) else datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{text!r} is neither a position, such as 50000, nor a time, such as "
            "2024-05-01T12:00:00Z"
        ) from None
