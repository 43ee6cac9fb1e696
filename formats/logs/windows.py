"""Searches for kernels, which read `LANES` bytes at a time and may read past the range's end.

What lies there never changes a result. Testing for the array's end would cost a sixth of a
reader's time, so `MARGIN` readable bytes must follow every array that they search, as they do
after `with_margin` or `constant`.
"""

import mmap
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...algorithms.columns import read_only
from ...algorithms.compiled import address_of
from ..primitives import LANES, WORD, bits_where, call, spread, window_at

_FAR = 2 * LANES
MARGIN = 2 * _FAR


def with_margin(text: np.ndarray) -> np.ndarray:
    """The same bytes, read-only, in a place where `MARGIN` more can be read.

    Memory is protected by whole pages, so only text that ends close to a page's end is copied.
    """
    end = text.__array_interface__["data"][0] + len(text)
    if len(text) and -end % mmap.PAGESIZE >= MARGIN:
        return read_only(text)
    return constant(text.tobytes())[: len(text)]


def constant(text: bytes) -> np.ndarray:
    """The bytes followed by the margin, which thus survives being pickled or compiled in."""
    return np.frombuffer(text + bytes(MARGIN), np.uint8)


def _first(builder: Any, start: Any, stop: Any, bits_at: Callable[[Any], Any]) -> Any:
    """The first place in [start, stop) whose bit is set, else `stop`."""
    again, done = builder.append_basic_block(), builder.append_basic_block()
    with builder.goto_block(again):
        later = builder.phi(WORD)
    with builder.goto_block(done):
        result = builder.phi(WORD)
    # Most fields end in their first window, which is thus kept out of the loop.
    for at, next_block in ((start, again), (later, done)):
        bits = bits_at(at)
        passed = builder.zext(builder.cttz(bits, cgutils.false_bit), WORD)
        found = call(builder, "llvm.smin.i64", WORD, builder.add(at, passed), stop)
        following = builder.add(at, WORD(bits.type.width))
        builder.cbranch(builder.icmp_signed("<", found, following), done, again)
        later.add_incoming(following, builder.block)
        result.add_incoming(found, builder.block)
        builder.position_at_end(next_block)
    return result


@intrinsic
def peek(typing: Any, text: Any, at: Any) -> Any:
    """`peek(text, at)`: `text[at]` as a 64-bit number, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.load(address_of(context, builder, text, *values)), WORD)

    return types.int64(text, types.int64), emit


def _finder(lanes: int) -> Any:
    @intrinsic
    def find(typing: Any, text: Any, byte: Any, start: Any, stop: Any) -> Any:
        is_several = isinstance(byte, types.BaseTuple)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array, wanted, start, stop = values
            choices = cgutils.unpack_tuple(builder, wanted) if is_several else [wanted]

            def bits_at(at: Any) -> Any:
                window = window_at(context, builder, text, array, at, lanes)
                found = [bits_where(builder, window, "==", choice) for choice in choices]
                return reduce(builder.or_, found)

            return _first(builder, start, stop, bits_at)

        kind = types.UniTuple(types.int64, len(byte)) if is_several else types.int64
        return types.int64(text, kind, types.int64, types.int64), emit

    return find


find = _finder(LANES)
"""`find(text, byte, start, stop)`: the first place of `byte` in [start, stop), else `stop`.

`byte` may be a tuple, of which any will do.
"""
find_far = _finder(_FAR)
"""`find` for the end of a line or of a quoted text, which is seldom near."""


@intrinsic
def skip(typing: Any, text: Any, low: Any, high: Any, start: Any, stop: Any) -> Any:
    """`skip(text, low, high, start, stop)`: like `find`, for a byte outside `low` to `high`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, low, high, start, stop = values

        def bits_at(at: Any) -> Any:
            window = window_at(context, builder, text, array, at)
            above = builder.sub(window, spread(builder, low, window))
            return bits_where(builder, above, ">", builder.sub(high, low))

        return _first(builder, start, stop, bits_at)

    return types.int64(text, types.int64, types.int64, types.int64, types.int64), emit


@intrinsic
def same(typing: Any, text: Any, start: Any, other: Any, other_start: Any, count: Any) -> Any:
    """`same(text, start, other, other_start, count)`: whether `count` bytes are equal."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def bits_at(at: Any) -> Any:
            left = window_at(context, builder, text, values[0], builder.add(values[1], at))
            right = window_at(context, builder, other, values[2], builder.add(values[3], at))
            return bits_where(builder, left, "!=", right)

        return builder.icmp_signed("==", _first(builder, WORD(0), values[4], bits_at), values[4])

    return types.boolean(text, types.int64, other, types.int64, types.int64), emit


@intrinsic
def four_words(typing: Any, text: Any, start: Any, stop: Any) -> Any:
    """`four_words(text, start, stop)`: the next `LANES` bytes, as zeros from `stop` on."""
    result = types.UniTuple(types.uint64, 4)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, start, stop = values
        count = call(builder, "llvm.smin.i64", WORD, builder.sub(stop, start), WORD(LANES))
        window = window_at(context, builder, text, array, start)
        places = window.type(list(range(LANES)))
        inside = builder.icmp_signed("<", places, spread(builder, count, window))
        kept = builder.select(inside, window, window.type(None))
        words = builder.bitcast(kept, ir.VectorType(WORD, 4))
        each = [builder.extract_element(words, WORD(index)) for index in range(4)]
        return context.make_tuple(builder, result, each)

    return result(text, types.int64, types.int64), emit


@intrinsic
def copy_window(typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """`copy_window(target, at, source, start)`: copy `LANES` bytes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        window = window_at(context, builder, source, *values[2:])
        to = address_of(context, builder, target, *values[:2])
        builder.store(window, builder.bitcast(to, window.type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(target, types.int64, source, types.int64), emit
