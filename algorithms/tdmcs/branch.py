"""The search below one root item, on bit sets of the transactions that hold the root.

An itemset grows by later items only, and takes in at once those that all its transactions hold:
the paper's closure operator h∘g. If an earlier item is in all of them, another branch finds the
same closure. Every step carries the windows for which it still matters, as the bits of an integer.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..compiled import borrowing_part
from .bits import NOWHERE, count_bits, first_without, highest_bit, sum_chosen

START, STOP, THRESHOLD, COUNT, WEIGHT = range(5)
ROW, HOPED = range(2)
FIRST, CURSOR, END, LENGTH = range(4)

SAMPLE = 12
"""So many transactions leave few items that all of them hold by chance."""


class Branch(NamedTuple):
    """Working memory for one root. Transactions are numbered among those that hold it."""

    members: np.ndarray
    """The item of each of the first rows of `sets`."""
    weights: np.ndarray
    inside: np.ndarray
    """The windows that each transaction is in, as bits."""
    windows: np.ndarray
    """START, STOP and THRESHOLD of each window, and the COUNT and WEIGHT of the itemset in it."""
    candidates: np.ndarray
    """A stack of lists: a ROW of `sets`, and the windows in which it is HOPED to be frequent."""
    levels: np.ndarray
    """For each depth: FIRST, CURSOR and END of its candidates, and the LENGTH of its itemset."""
    path: np.ndarray
    """The itemset at hand, as rows of `sets`."""
    suspects: np.ndarray
    """The rows that may be in its closure in some window, as bits."""
    sample: np.ndarray
    running: np.ndarray
    """Its count and its weight before each word."""
    decays: bool
    max_length: int


class Found(NamedTuple):
    """The closed itemsets, in arrays whose sizes limit the search."""

    ends: np.ndarray
    """Itemset i is `items[ends[i]:ends[i + 1]]`."""
    items: np.ndarray
    windows: np.ndarray
    """Those in which each itemset is closed and frequent, as bits."""
    rows: np.ndarray
    """A count and a weight for each of those, by itemset and then by window."""
    sizes: np.ndarray
    """How many itemsets and rows there are."""
    singles: np.ndarray
    """The weight of each item in each window."""


@borrowing_part
def descend(branch: Branch, flags: np.ndarray, sets: np.ndarray, count: int, found: Found) -> bool:
    """Record the root's closed itemsets, or return False when there is no room for them.

    The first of the `count` candidates is the root. `sets` has the rows of the items, then from its
    end one for the itemset at each depth. `flags` has the items' bits by block of 64 items and by
    transaction. Candidates are walked backwards, so an itemset grows only by items that were
    already weighed with its parent.
    """
    candidates, levels = branch.candidates, branch.levels
    levels[0, FIRST], levels[0, CURSOR], levels[0, END], levels[0, LENGTH] = 0, 1, count, 0
    depth: Any = np.int64(0)  # a literal 0 would compile the helpers twice
    while depth >= 0:
        if levels[depth, CURSOR] == levels[depth, FIRST]:
            depth -= 1
            continue
        levels[depth, CURSOR] -= 1
        at = levels[depth, CURSOR]
        row, hoped = candidates[at, ROW], candidates[at, HOPED]
        here, parent, item = sets[-1 - depth], sets[-depth if depth else row], sets[row]
        for word in range(len(here)):
            here[word] = parent[word] & item[word]
        _find_suspects(branch, flags, here, hoped)
        unique = _not_found_elsewhere(branch, sets, here, depth, hoped)
        weighed = unique if depth else hoped  # lift needs every root's weight
        if not weighed:
            continue
        frequent = _weigh(branch, here, weighed)
        candidates[at, HOPED] &= frequent | ~weighed
        if not depth:
            for window in range(len(branch.windows)):
                found.singles[branch.members[row], window] = branch.windows[window, WEIGHT]
        if not unique & frequent:
            continue
        if 2 * levels[depth, END] - at > len(candidates):
            return False
        closed = _extend(branch, sets, here, depth, unique & frequent)
        length = levels[depth + 1, LENGTH]
        if closed and length <= branch.max_length and not _record(branch, length, closed, found):
            return False
        if length < branch.max_length:
            depth += 1
    return True


@borrowing_part
def _find_suspects(branch: Branch, flags: np.ndarray, here: np.ndarray, among: int) -> None:
    """Rule out most items by a few transactions of each window, which many windows share."""
    windows, suspects, sample = branch.windows, branch.suspects, branch.sample
    for block in range(len(flags)):
        suspects[block] = 0
    while among:
        newest = highest_bit(among)
        start, stop = windows[newest, START], windows[newest, STOP]
        word, size = start >> 6, 0
        rest = here[word] & (-1 << (start & 63))
        while size < SAMPLE and (rest or word < stop >> 6):
            if rest:
                sample[size] = (word << 6) + trailing_zeros(rest)
                rest &= rest - 1
                size += 1
            else:
                word += 1
                rest = here[np.uint64(word)]
        while size and sample[size - 1] >= stop:
            size -= 1
        among ^= 1 << newest
        if size:
            among &= ~branch.inside[sample[size - 1]]
            for at in range(size, SAMPLE):  # a loop of fixed length is the quickest below
                sample[at] = sample[0]
            for block in range(len(flags)):
                common = -1
                for at in range(SAMPLE):
                    common &= flags[block, np.uint64(sample[at])]
                suspects[block] |= common


@borrowing_part
def _not_found_elsewhere(
    branch: Branch, sets: np.ndarray, here: np.ndarray, depth: int, alive: int
) -> int:
    """The windows of `alive` in which the itemset's closure has no earlier item."""
    suspects, row = branch.suspects, branch.candidates[branch.levels[depth, CURSOR], ROW]
    for at in range(branch.levels[depth, LENGTH]):
        own = branch.path[at]
        suspects[np.uint64(own >> 6)] &= ~(1 << (own & 63))
    for block in range(row >> 6, -1, -1):
        earlier = suspects[block] & (~(-1 << (row & 63)) if block == row >> 6 else -1)
        while earlier and alive:
            bit = highest_bit(earlier)
            earlier ^= 1 << bit
            alive &= ~_implied(branch, here, sets[(block << 6) + bit], alive)
    return alive


@borrowing_part
def _implied(branch: Branch, here: np.ndarray, item: np.ndarray, among: int) -> int:
    """The windows in which every transaction with the itemset also holds the item."""
    implied = among
    while among:
        witness = first_without(here, item, branch.windows[trailing_zeros(among), START])
        if witness == NOWHERE:
            break
        refuted = branch.inside[np.uint64(witness)]
        implied &= ~refuted
        among &= -2 << highest_bit(refuted)
    return implied


@borrowing_part
def _weigh(branch: Branch, here: np.ndarray, among: int) -> int:
    """Note the itemset's count and weight in these windows; return those where it is frequent."""
    windows, running = branch.windows, branch.running
    count = weight = 0
    first, last = windows[trailing_zeros(among), START] >> 6, windows[highest_bit(among), STOP] >> 6
    for word in range(np.uint64(first), np.uint64(last + 1)):
        running[word, 0], running[word, 1] = count, weight
        count += count_bits(here[word])
        if branch.decays:
            weight += sum_chosen(branch.weights, word, here[word])
    frequent = 0
    while among:
        window = trailing_zeros(among)
        among &= among - 1
        count_before, weight_before = _below(branch, here, windows[window, START])
        count, weight = _below(branch, here, windows[window, STOP])
        count, weight = count - count_before, weight - weight_before
        windows[window, COUNT], windows[window, WEIGHT] = count, weight
        frequent |= (weight >= windows[window, THRESHOLD]) << window
    return frequent


@borrowing_part
def _below(branch: Branch, here: np.ndarray, stop: int) -> tuple[int, int]:
    word = np.uint64(stop >> 6)
    some = here[word] & ~(-1 << (stop & 63))
    count = branch.running[word, 0] + count_bits(some)
    if branch.decays:
        return count, branch.running[word, 1] + sum_chosen(branch.weights, word, some)
    return count, count


@borrowing_part
def _extend(branch: Branch, sets: np.ndarray, here: np.ndarray, depth: int, alive: int) -> int:
    """Close the itemset and list its candidates; return the windows in which it is closed."""
    candidates, levels = branch.candidates, branch.levels
    branch.path[levels[depth, LENGTH]] = candidates[levels[depth, CURSOR], ROW]
    closed, length, end = alive, levels[depth, LENGTH] + 1, levels[depth, END]
    for at in range(levels[depth, CURSOR] + 1, levels[depth, END]):
        row, hoped = candidates[at, ROW], candidates[at, HOPED] & alive
        if not hoped:
            continue
        is_suspect = branch.suspects[row >> 6] >> (row & 63) & 1
        implied = _implied(branch, here, sets[row], hoped) if is_suspect else 0
        if implied == alive:
            branch.path[length] = row
            length += 1
        else:
            closed &= ~implied
            candidates[end, ROW], candidates[end, HOPED] = row, hoped
            end += 1
    levels[depth + 1, FIRST], levels[depth + 1, LENGTH] = levels[depth, END], length
    levels[depth + 1, CURSOR] = levels[depth + 1, END] = end
    return closed


@borrowing_part
def _record(branch: Branch, length: int, closed: int, found: Found) -> bool:
    itemset, row = found.sizes[0], found.sizes[1]
    start, rows, windows = found.ends[itemset], found.rows, branch.windows
    if (
        itemset == len(found.windows)
        or row + count_bits(closed) > len(rows)
        or start + length > len(found.items)
    ):
        return False
    for at in range(length):
        found.items[start + at] = branch.members[branch.path[at]]
    found.ends[itemset + 1], found.windows[itemset] = start + length, closed
    while closed:
        window = trailing_zeros(closed)
        closed &= closed - 1
        rows[row, 0], rows[row, 1] = windows[window, COUNT], windows[window, WEIGHT]
        row += 1
    found.sizes[0], found.sizes[1] = itemset + 1, row
    return True
