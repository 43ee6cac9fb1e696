"""One depth-first search for the closed itemsets of several overlapping windows.

Each item in turn is the root of the itemsets whose rarest item it is. The transactions that hold
the root become one bit set for each item that is common among them, so that sparse data and dense
data alike end up in short, well-filled rows of bits.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import borrowing_part, kernel
from .bits import count_bits, transpose
from .branch import HOPED, ROW, START, STOP, Branch, Found, descend
from .span import FULL_SHARE, Span


class Roots(NamedTuple):
    """Working memory for setting up each root's branch."""

    tally: np.ndarray
    touched: np.ndarray
    """Which blocks of 64 items have a tally."""
    rows: np.ndarray
    """Each item's row among the bit sets. If the span has flags, every item is a member."""
    word_shares: np.ndarray
    """The greatest share among each word's transactions."""
    square: np.ndarray
    """64 words."""


@kernel
def search(span: Span, roots: Roots, branch: Branch, found: Found) -> bool:
    """Find every closed frequent itemset, or return False when there is no room for them."""
    for root in range(len(span.frequent)):
        start, stop = span.holder_offsets[root], span.holder_offsets[root + 1]
        holders = span.holders[start:stop]
        if root and _same(holders, span.holders[span.holder_offsets[root - 1] : start]):
            # A twin of the last root, as the items of one long basket are, has nothing of its own.
            for window in range(len(span.windows)):
                found.singles[root, window] = found.singles[root - 1, window]
            continue
        _fill_branch(span, holders, roots.word_shares, branch)
        few = span.flags.shape[1] > 0
        count = len(span.frequent) if few else _choose_members(span, holders, roots, branch.members)
        words = (len(holders) >> 6) + 1
        flags = np.empty(((count + 63) >> 6, words << 6), np.int64)
        sets = np.empty((count + min(count, len(holders)) + 1, words), np.int64)
        _fill_flags(span, holders, roots.rows, flags)
        _fill_sets(flags, sets, count, roots.square)
        listed = _list_candidates(span, sets, roots.rows[root], count, roots.word_shares, branch)
        if not descend(branch, flags, sets, listed, found):
            return False
        for row in range(0 if few else count):
            roots.rows[branch.members[row]] = -1
    return True


@borrowing_part
def _same(left: np.ndarray, right: np.ndarray) -> bool:
    if len(left) != len(right):
        return False
    at = 0
    while at < len(left) and left[at] == right[at]:
        at += 1
    return at == len(left)


@borrowing_part
def _choose_members(span: Span, holders: np.ndarray, roots: Roots, members: np.ndarray) -> int:
    """List the items that may be frequent together with the root."""
    tally, touched = roots.tally, roots.touched
    for transaction in holders:
        share = span.shares[transaction]
        for item in span.items[span.offsets[transaction] : span.offsets[transaction + 1]]:
            tally[item] += share
            touched[np.uint64(item >> 6)] = True
    count = 0
    for block in range(len(touched)):
        if touched[block]:
            touched[block] = False
            for item in range(block << 6, min((block + 1) << 6, len(tally))):
                if tally[item] >= FULL_SHARE:
                    members[count], roots.rows[item] = item, count
                    count += 1
                tally[item] = 0
    return count


@borrowing_part
def _fill_flags(span: Span, holders: np.ndarray, rows: np.ndarray, flags: np.ndarray) -> None:
    """The members that each holder has. Those past the last holder have none."""
    copied = len(holders) if span.flags.shape[1] else 0
    for block in range(len(flags)):
        for number in range(copied):
            flags[block, number] = span.flags[holders[number], block]
        for number in range(copied, flags.shape[1]):
            flags[block, np.uint64(number)] = 0
    for number in range(copied, len(holders)):
        transaction = holders[number]
        for item in span.items[span.offsets[transaction] : span.offsets[transaction + 1]]:
            row = rows[item]
            flags[np.uint64(max(row, 0) >> 6), number] |= (row >= 0) << (row & 63)


@borrowing_part
def _fill_sets(flags: np.ndarray, sets: np.ndarray, count: int, square: np.ndarray) -> None:
    """Turn 64 transactions by 64 items at a time, which costs no more for long transactions."""
    for block in range(len(flags)):
        some = sets[block << 6 : min((block + 1) << 6, count)]
        for word in range(sets.shape[1]):
            transpose(flags[block], word, square)
            for row in range(len(some)):
                some[row, word] = square[row]


@borrowing_part
def _list_candidates(
    span: Span, sets: np.ndarray, first: int, count: int, word_shares: np.ndarray, branch: Branch
) -> int:
    """List the root's row, which is `first`, and the later ones that may be frequent with it."""
    listed, frequent = 0, span.frequent[branch.members[first]]
    for row in range(first, count):
        holds, bound = sets[row], 0
        for word in range(len(holds)):
            bound += count_bits(holds[word]) * word_shares[word]
        if bound >= FULL_SHARE:
            hoped = frequent & span.frequent[branch.members[row]]
            branch.candidates[listed, ROW], branch.candidates[listed, HOPED] = row, hoped
            listed += 1
    return listed


@borrowing_part
def _fill_branch(span: Span, holders: np.ndarray, word_shares: np.ndarray, branch: Branch) -> None:
    for word in range((len(holders) >> 6) + 1):
        greatest = 0
        for number in range(np.uint64(word << 6), np.uint64(min((word + 1) << 6, len(holders)))):
            transaction = holders[number]
            branch.weights[number] = span.weights[transaction]
            branch.inside[number] = span.inside[transaction]
            greatest = max(greatest, span.shares[transaction])
        word_shares[word] = greatest
    for edge in (START, STOP):
        number = 0
        for window in range(len(span.windows)):
            while number < len(holders) and holders[number] < span.windows[window, edge]:
                number += 1
            branch.windows[window, edge] = number
