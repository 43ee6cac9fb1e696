"""driftmine's library. Inputs are in memory, and kernels loaded, before the clock starts."""

from collections import Counter
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa

from driftmine import algorithms
from driftmine.algorithms.columns import concat, numbers, vectors

from .shared import Answer, as_dicts, digest, read_baskets

BATCH = 65_536
_REPORTS_PER_BATCH = 250
WARM_UP = 5_000


def _stream(make: Callable[[], Any], table: pa.Table) -> Answer:
    """Every output row is made, as in a job."""
    warm = make()
    warm.update(table[:WARM_UP])
    warm.finish()
    model, made, start = make(), Counter[str](), perf_counter()
    for first in range(0, len(table), BATCH):
        made.update({name: len(rows) for name, rows in model.update(table[first:][:BATCH]).items()})
    made.update({name: len(rows) for name, rows in model.finish().items()})
    return {"seconds": perf_counter() - start, "records": len(table), "rows": made}


def _items(baskets: Sequence[Sequence[int]]) -> pa.Table:
    return pa.table({"items": pa.array(baskets).cast(pa.list_(pa.string()))})


def _read(reader: Any, path: str) -> list[pa.Table]:
    return [chunk.records for split in reader.splits(path) for chunk in reader.read(split)]


def clusters(path: str, micro_clusters: int = 100) -> Answer:
    rows = np.load(path)
    table = pa.table({"vector": vectors(rows[:, :-1].copy()), "probability": rows[:, -1].copy()})
    del rows
    return _stream(lambda: algorithms.PStream(micro_clusters=micro_clusters), table)


def segments(path: str, similarity: float) -> Answer:
    counts = np.load(path)
    algorithms.CosineSegments(similarity=similarity).partial_fit(counts[:WARM_UP]).segments()
    model, start = algorithms.CosineSegments(similarity=similarity), perf_counter()
    for first in range(0, len(counts), BATCH):
        model.partial_fit(counts[first : first + BATCH])
    found = len(model.segments())
    return {"seconds": perf_counter() - start, "records": len(counts), "clusters": found}


def patterns(path: str, stop: int, checked: Sequence[int] = (), **settings: Any) -> Answer:
    """Reports from the first full window on, with digests of those at the checked positions."""
    table, window, step = _items(read_baskets(path, stop)), settings["window"], settings["step"]
    model = algorithms.TDMCS(**settings).partial_fit(table[:window])
    model.copy().update(table[window : window + 2 * step])
    seconds, digests, batch = 0.0, {}, _REPORTS_PER_BATCH * step
    for first in range(window, len(table), batch):
        start = perf_counter()
        reports = model.update(table[first : first + batch])
        seconds += perf_counter() - start
        for position in checked:
            if first < position <= first + batch:
                digests[position] = _digest(reports["patterns"], position)
    return {"seconds": seconds, "records": len(table) - window, "digests": digests}


def first_window(path: str, stop: int, **settings: Any) -> Answer:
    """Every report of a model that starts empty, with a digest of the last."""
    table, batch = _items(read_baskets(path, stop)), _REPORTS_PER_BATCH * settings["step"]
    algorithms.TDMCS(**settings).update(table[: stop // 4])
    model, start = algorithms.TDMCS(**settings), perf_counter()
    for first in range(0, len(table), batch):
        reports = model.update(table[first : first + batch])
    seconds = perf_counter() - start
    return {"seconds": seconds, "records": len(table), "digest": _digest(reports["patterns"], stop)}


def _digest(reports: pa.Table, position: int) -> str:
    report = reports.filter(numbers(reports["position"]) == position)
    return digest(zip(report["items"].to_pylist(), report["count"].to_pylist(), strict=True))


def learn_one(miner: str, path: str, stop: int) -> Answer:
    """The closing read is timed too, since records may wait until then."""
    settings, read = {
        "PStream": ({}, "clusters"),
        "CosineSegments": ({"similarity": 0.95}, "segments"),
        "TDMCS": ({}, "patterns"),
    }[miner]
    if miner == "TDMCS":
        records: list[Any] = [list(map(str, basket)) for basket in read_baskets(path, stop)]
    else:
        records = as_dicts(path, stop, signed=False)
    for part in (records[:WARM_UP], records):
        model, start = getattr(algorithms, miner)(**settings), perf_counter()
        for record in part:
            model.learn_one(record)
        getattr(model, read)()
    return {"seconds": perf_counter() - start, "records": len(records)}


def like_command(command: str, path: str) -> Answer:
    """What the command mines at its default settings, without reading and writing."""
    miner = algorithms.TDMCS if command == "patterns" else algorithms.PStream
    return _stream(miner, command_records(command, path))


def command_records(command: str, path: str) -> pa.Table:
    from driftmine.formats.tables import baskets, settings, tuples

    if command == "patterns":
        return concat(_read(baskets.BasketReader(settings.BasketSettings()), path)).select(
            ["items"]
        )
    reader = tuples.TupleReader(settings.TupleSettings(probability="probability"))
    return concat(_read(reader.for_inputs([path]), path)).select(["vector", "probability"])


def read_log(path: str) -> Answer:
    """The second of two readings, each with a new reader."""
    from driftmine.formats.logs.reader import LogReader

    for _ in range(2):
        start = perf_counter()
        records = sum(map(len, _read(LogReader(), path)))
    return {"seconds": perf_counter() - start, "records": records}
