"""The Beam metrics, all in the namespace `driftmine`."""

import apache_beam as beam

from ..formats.chunks import Chunk


def count(name: str, amount: int) -> None:
    beam.metrics.Metrics.counter("driftmine", name).inc(amount)


def count_lines(chunk: Chunk) -> None:
    count("lines", chunk.lines)
    count("rejected", chunk.rejected.num_rows)


def note_state_size(size: int) -> None:
    beam.metrics.Metrics.distribution("driftmine", "state_bytes").update(size)
