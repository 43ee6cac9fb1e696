"""Sets of transactions as rows of 64-bit words."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from ..compiled import address_of, borrowing_part

NOWHERE = 1 << 62

_WORDS = ir.VectorType(ir.IntType(64), 64)
"""LLVM splits it among whatever vector registers the processor has."""


@intrinsic
def count_bits(context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, words: builder.ctpop(words[0])


@intrinsic
def highest_bit(context: Any, word: Any) -> Any:
    def generate(target: Any, builder: Any, _: Any, words: Any) -> Any:
        zeros = builder.ctlz(words[0], target.get_constant(types.boolean, False))
        return builder.sub(target.get_constant(types.int64, 63), zeros)

    return types.int64(types.int64), generate


def _square(target: Any, builder: Any, kind: Any, array: Any, number: Any) -> Any:
    """The address of a contiguous array's words from 64 · `number` on."""
    first = address_of(target, builder, kind, array, builder.shl(number, number.type(6)))
    return builder.bitcast(first, _WORDS.as_pointer())


@intrinsic
def transpose(context: Any, source: Any, number: Any, square: Any) -> Any:
    """Put 64 words, from 64 · `number` on, into `square` with their bits' rows as columns."""

    def generate(target: Any, builder: Any, _: Any, values: Any) -> Any:
        words = builder.load(_square(target, builder, source, *values[:2]), align=8)
        for size in (32, 16, 8, 4, 2, 1):  # swap ever smaller quarters across the diagonal
            low = sum(1 << bit for bit in range(64) if not bit & size)
            stays = _WORDS([low << (row & size) for row in range(64)])
            lanes = [row ^ size if row & size else 64 + (row ^ size) for row in range(64)]
            moved = builder.shuffle_vector(
                builder.lshr(words, _WORDS([size] * 64)),
                builder.shl(words, _WORDS([size] * 64)),
                ir.VectorType(ir.IntType(32), 64)(lanes),
            )
            words = builder.xor(moved, builder.and_(builder.xor(moved, words), stays))
        builder.store(words, _square(target, builder, square, values[2], values[1].type(0)), 8)
        return target.get_dummy_value()

    return types.none(source, types.int64, square), generate


@intrinsic
def sum_chosen(context: Any, source: Any, number: Any, word: Any) -> Any:
    """The sum of those of 64 numbers, from 64 · `number` on, whose bit is set in `word`."""

    def generate(target: Any, builder: Any, _: Any, values: Any) -> Any:
        numbers = builder.load(_square(target, builder, source, *values[:2]), align=8)
        chosen = builder.bitcast(values[2], ir.VectorType(ir.IntType(1), 64))
        kind = ir.FunctionType(_WORDS.element, [_WORDS])
        add = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.add.v64i64")
        return builder.call(add, [builder.select(chosen, numbers, _WORDS(None))])

    return types.int64(source, types.int64, types.int64), generate


@borrowing_part
def first_without(members: np.ndarray, others: np.ndarray, start: int) -> int:
    """The first member, from `start` on, that is not among the others."""
    keep = -1 << (start & 63)
    for word in range(start >> 6, len(members)):
        lacking = members[np.uint64(word)] & ~others[np.uint64(word)] & keep
        if lacking:
            return (word << 6) + trailing_zeros(lacking)
        keep = -1
    return NOWHERE
