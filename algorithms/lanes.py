"""Eight floats as one value, for kernels that compare a record with many clusters.

`+`, `-` and `*` work lane by lane and round as they do on single floats, so every processor gives
the same bits. LLVM maps them to the vector instructions that it has. Nothing checks its bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .compiled import borrowing_part

LANES = 8
WORD = 64
"""The floats that `marks` tests at a time."""
_ALIGNMENT = 64
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)
_ORDER = ir.VectorType(_INDEX, LANES)


def lane_zeros(*shape: int) -> np.ndarray:
    """Zeros whose rows are rounded up to whole lanes, and begin on cache lines."""
    shape = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    room = np.zeros(math.prod(shape) + LANES)
    skipped = -room.ctypes.data % _ALIGNMENT // room.itemsize
    return room[skipped : skipped - LANES].reshape(shape)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _lane_by_lane(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def typed(_: Any) -> Any:
        return lambda left, right: _LANES if left == right == _LANES else None

    @lower_builtin(operation, _LANES, _LANES)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)


_lane_by_lane(operator.add, "fadd")
_lane_by_lane(operator.iadd, "fadd")
_lane_by_lane(operator.sub, "fsub")
_lane_by_lane(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    place = cgutils.unpack_tuple(builder, values[1]) if kind.ndim > 1 else [values[1]]
    first = cgutils.get_item_pointer(context, builder, kind, array, place)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _place(array: Any) -> Any:
    return types.UniTuple(types.int64, array.ndim) if array.ndim > 1 else types.int64


def _spread(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INDEX(0))
    return builder.shuffle_vector(single, single, _ORDER(None))


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@intrinsic
def load(typing: Any, array: Any, place: Any) -> Any:
    """`load(array, place)`: `array[place]` and the floats that follow it in its row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _LANES(array, _place(array)), emit


@intrinsic
def save(typing: Any, array: Any, place: Any, lanes: Any) -> Any:
    """`save(array, place, lanes)`: the inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(array, _place(array), _LANES), emit


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """`spread(value)`: one float in every lane."""
    return _LANES(types.float64), lambda _, builder, __, values: _spread(builder, *values)


@intrinsic
def squared(typing: Any, lanes: Any) -> Any:
    """`squared(lanes)`: each float times itself."""
    return _LANES(_LANES), lambda _, builder, __, values: builder.fmul(*values, *values)


@intrinsic
def only_first(typing: Any, lanes: Any, count: Any) -> Any:
    """`only_first(lanes, count)`: infinity in every lane but the first `count`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = _spread(builder, values[1])
        kept = builder.icmp_signed("<", count.type(list(range(LANES))), count)
        return builder.select(kept, values[0], _VECTOR(math.inf))

    return _LANES(_LANES, types.int64), emit


@intrinsic
def lesser(typing: Any, left: Any, right: Any) -> Any:
    """`lesser(left, right)`: the smaller of the two in each lane."""
    return _LANES(_LANES, _LANES), lambda _, builder, __, values: _lesser(builder, *values)


@intrinsic
def smallest(typing: Any, lanes: Any) -> Any:
    """`smallest(lanes)`: the least of the floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [least], step = values, LANES
        while step := step // 2:
            partners = _ORDER([lane ^ step for lane in range(LANES)])
            least = _lesser(builder, least, builder.shuffle_vector(least, least, partners))
        return builder.extract_element(least, _INDEX(0))

    return types.float64(_LANES), emit


@intrinsic
def at_most(typing: Any, left: Any, right: Any) -> Any:
    """`at_most(left, right)`: bit n is set if `left <= right` in lane n."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_LANES, _LANES), emit


@intrinsic
def rank(typing: Any, value: Any) -> Any:
    """`rank(value)`: an integer that sorts like a float that is not negative: its bits.

    A search for the least or greatest waits on each comparison, and those of integers are quicker.
    """
    return types.int64(types.float64), lambda _, builder, __, values: builder.bitcast(
        *values, ir.IntType(64)
    )


@borrowing_part
def marks(values: np.ndarray, first: int, count: int, low: float, high: float) -> int:
    """Bit n is set if `low <= values[first + n] <= high`, for `WORD` values or up to `count`."""
    bits, step, left = 0, 0, count - first if count - first < WORD else WORD
    while step < left:
        lanes = load(values, first + step)
        bits |= (at_most(spread(low), lanes) & at_most(lanes, spread(high))) << step
        step += LANES
    return bits & ~(-2 << left - 1)


@borrowing_part
def lowest(values: np.ndarray, count: int) -> float:
    """The least of the first `count` values, or infinity if there is none."""
    least, first = spread(np.inf), 0
    while first < count:
        least = lesser(least, only_first(load(values, first), count - first))
        first += LANES
    return smallest(least)
