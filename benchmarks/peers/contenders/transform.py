"""driftmine's transforms in a pipeline of a user's own, on tables that are already in memory."""

from collections import Counter
from time import perf_counter

import apache_beam as beam
import pyarrow as pa
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from driftmine.transforms import FindClusters, FindPatterns

from .library import BATCH, WARM_UP, command_records
from .shared import Answer

# The runner's workers are in this process, so neither has to be pickled into the graph.
_tables: list[pa.Table] = []
_made = Counter[str]()


def like_command(command: str, path: str, output: str) -> Answer:
    """From building the graph to its end, with the rows of one output counted."""
    records = command_records(command, path)
    records = records.append_column("order", pa.arange(0, len(records)))
    transform = FindPatterns if command == "patterns" else FindClusters
    for table in (records[:WARM_UP], records):
        _tables[:] = (table[at:][:BATCH] for at in range(0, len(table), BATCH))
        _made.clear()
        start = perf_counter()
        with beam.Pipeline(FnApiRunner()) as pipeline:
            found = pipeline | beam.Impulse() | beam.FlatMap(_given) | transform()
            _ = getattr(found, output) | beam.Map(_count, output)
    return {"seconds": perf_counter() - start, "records": len(records), "rows": _made}


def _given(_: bytes) -> list[pa.Table]:
    return _tables


def _count(rows: pa.Table, name: str) -> None:
    _made[name] += len(rows)
