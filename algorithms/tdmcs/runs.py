"""Gathers runs of an array, many times as fast as Arrow's `take` does for lists and text."""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compiled import address_of, borrowing_kernel

_BLOCK = 64


def take_runs(
    values: np.ndarray, bounds: np.ndarray, chosen: np.ndarray, size: int, lead: int = 0
) -> np.ndarray:
    """`values[bounds[i]:bounds[i + 1]]` for each chosen i, `size` in all, after `lead` zeros."""
    source = np.concatenate((values.view(np.uint8), np.zeros(_BLOCK, np.uint8)))
    # Arrow's pool reuses its memory, which spares a page fault for every few runs.
    width = values.itemsize
    out = np.frombuffer(pa.allocate_buffer((lead + int(size)) * width + _BLOCK), np.uint8)
    out[: lead * width] = 0
    _copy_runs(source, bounds.astype(np.int64) * width, chosen, out[lead * width :])
    return out[:-_BLOCK].view(values.dtype)


@intrinsic
def _copy_block(context: Any, source: Any, start: Any, out: Any, at: Any) -> Any:
    def generate(target: Any, builder: Any, _: Any, values: Any) -> Any:
        def address(kind: Any, array: Any, offset: Any) -> Any:
            first = address_of(target, builder, kind, array, offset)
            return builder.bitcast(first, ir.VectorType(ir.IntType(8), _BLOCK).as_pointer())

        block = builder.load(address(source, *values[:2]), align=1)
        builder.store(block, address(out, *values[2:]), align=1)
        return target.get_dummy_value()

    return types.none(source, types.int64, out, types.int64), generate


@borrowing_kernel
def _copy_runs(source: np.ndarray, bounds: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Whole blocks are copied, and the next run overwrites what was too much."""
    at = 0
    for run in chosen:
        start = bounds[run]
        size = bounds[run + 1] - start
        for done in range(0, size, _BLOCK):
            _copy_block(source, start + done, out, at + done)
        at += size
