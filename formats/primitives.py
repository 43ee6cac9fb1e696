"""Operations on byte arrays for kernels, which Numba lacks: each handles many bytes at a time.

None checks its bounds, so callers pass ranges that lie within the arrays.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..algorithms.compiled import address_of

BYTE, WORD = ir.IntType(8), ir.IntType(64)
_ADDRESS = BYTE.as_pointer()
LANES = 32
LOOK_AHEAD = 32
"""How many records ahead it pays to `prefetch`."""

wide = cast(Callable[[Any], int], np.int64)
"""An array's element as a 64-bit number, so that a helper is compiled for that type alone."""
unsigned = cast(Callable[[Any], int], np.uint64)
"""An index that Numba need not test for being negative."""


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def window_at(
    context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: int = LANES
) -> Any:
    """The next bytes as a vector."""
    address = address_of(context, builder, kind, array, start)
    return builder.load(builder.bitcast(address, ir.VectorType(BYTE, lanes).as_pointer()), align=1)


def spread(builder: Any, byte: Any, like: Any) -> Any:
    """A vector of the size of `like`, with the byte in each lane."""
    lane = ir.IntType(32)
    single = builder.insert_element(like.type(ir.Undefined), builder.trunc(byte, BYTE), lane(0))
    return builder.shuffle_vector(single, single, ir.VectorType(lane, like.type.count)(None))


def bits_where(builder: Any, window: Any, comparison: str, other: Any) -> Any:
    """A bit for each lane in which the comparison holds, with a byte or another window."""
    other = other if other.type == window.type else spread(builder, other, window)
    holds = builder.icmp_unsigned(comparison, window, other)
    return builder.bitcast(holds, ir.IntType(window.type.count))


def _places(context: Any, builder: Any, kind: Any, array: Any, byte: Any, start: Any) -> Any:
    window = window_at(context, builder, kind, array, start)
    return builder.zext(bits_where(builder, window, "==", byte), WORD)


@intrinsic
def places(typing: Any, text: Any, byte: Any, start: Any) -> Any:
    """`places(text, byte, start)`: bit n is set if `text[start + n]` is `byte`, for n < `LANES`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _places(context, builder, text, *values)

    return types.int64(text, types.int64, types.int64), emit


@intrinsic
def find_within(typing: Any, text: Any, byte: Any, start: Any, stop: Any) -> Any:
    """`find_within(text, byte, start, stop)`: the first `byte` in [start, stop), else `stop`.

    It never reads past the array's end, and so needs no margin.
    Most fields are short, so their first bytes are searched without the cost of calling memchr.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, byte, start, stop = values
        address = address_of(context, builder, text, array, start)
        size = context.make_array(text)(context, builder, array).nitems
        place = cgutils.alloca_once_value(builder, WORD(64))
        with builder.if_then(builder.icmp_signed("<=", start, builder.sub(size, WORD(LANES)))):
            bits = _places(context, builder, text, array, byte, start)
            builder.store(builder.cttz(bits, cgutils.false_bit), place)
        count = builder.sub(stop, start)
        missed = builder.icmp_signed("==", builder.load(place), WORD(64))
        with builder.if_then(builder.and_(missed, builder.icmp_signed(">", count, WORD(0)))):
            wanted = builder.trunc(byte, ir.IntType(32))
            hit = call(builder, "memchr", _ADDRESS, address, wanted, count)
            distance = builder.sub(builder.ptrtoint(hit, WORD), builder.ptrtoint(address, WORD))
            builder.store(builder.select(cgutils.is_null(builder, hit), count, distance), place)
        found = builder.add(start, builder.load(place))
        return builder.select(builder.icmp_signed("<", found, stop), found, stop)

    return types.int64(text, types.int64, types.int64, types.int64), emit


@intrinsic
def same_within(
    typing: Any, text: Any, start: Any, other: Any, other_start: Any, count: Any
) -> Any:
    """`same_within(text, start, other, other_start, count)`: whether `count` bytes are equal."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left = address_of(context, builder, text, values[0], values[1])
        right = address_of(context, builder, other, values[2], values[3])
        order = call(builder, "memcmp", ir.IntType(32), left, right, values[4])
        return cgutils.is_null(builder, order)

    return types.boolean(text, types.int64, other, types.int64, types.int64), emit


@intrinsic
def copy(typing: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """`copy(target, at, source, start, count)`: copy bytes, and give the place after them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to = address_of(context, builder, target, values[0], values[1])
        origin = address_of(context, builder, source, values[2], values[3])
        cgutils.raw_memmove(builder, to, origin, values[4], 1)
        return builder.add(values[1], values[4])

    return types.int64(target, types.int64, source, types.int64, types.int64), emit


@intrinsic
def eight_bytes(typing: Any, text: Any, start: Any) -> Any:
    """`eight_bytes(text, start)`: the next eight bytes as one number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, text, *values)
        return builder.load(builder.bitcast(address, WORD.as_pointer()), align=1)

    return types.int64(text, types.int64), emit


@intrinsic
def prefetch(typing: Any, text: Any, start: Any) -> Any:
    """`prefetch(text, start)`: have the processor fetch bytes that will soon be read."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        read, keep_near, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        address = address_of(context, builder, text, *values)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep_near, data)
        return context.get_dummy_value()

    return types.none(text, types.int64), emit


@intrinsic
def high_product(typing: Any, left: Any, right: Any) -> Any:
    """`high_product(left, right)`: the upper half of the product of two unsigned 64-bit numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, double) for value in values))
        return builder.trunc(builder.lshr(product, double(64)), WORD)

    return types.uint64(types.uint64, types.uint64), emit
