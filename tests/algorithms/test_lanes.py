"""The operations on several floats at a time, against NumPy."""

import numba
import numpy as np
import pytest

from driftmine.algorithms.lanes import LANES, WORD, lane_zeros, lowest, marks


@numba.njit
def search(values, first, count, limit):
    return lowest(values, count), marks(values, first, count, limit / 2, limit)


def test_searches_see_the_first_values_and_no_others():
    random = np.random.default_rng(0)
    for count in range(1, 2 * WORD + 3):
        values = lane_zeros(count)
        values[:] = random.integers(0, 9, len(values))
        values[:count] += 1
        for first in range(0, count, WORD):
            part = values[:count][first : first + WORD]
            bits = sum(1 << int(n) for n in np.flatnonzero((part >= 3) & (part <= 6)))
            least, found = search(values, first, count, 6.0)
            assert (least, found % 2**WORD) == (values[:count].min(), bits)


@pytest.mark.parametrize("columns", [1, LANES, LANES + 1])
def test_rows_have_room_for_whole_lanes(columns):
    zeros = lane_zeros(3, columns)
    assert zeros.shape == (3, LANES if columns <= LANES else 2 * LANES)
    assert zeros.flags.c_contiguous
    assert not zeros.any()
