"""The report's reducers and its test for trends, against plain Python and simulation."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmine.results.report.patterns import _commonest
from driftmine.results.report.reducers import Sample, Spaced, Tally
from driftmine.results.report.significance import RISK, is_change, window_variance


def weights(end, length, window, factor):
    own = [factor ** (end - at) if 0 <= end - at < window else 0 for at in range(1, length + 1)]
    return np.array(own) / sum(own)


@given(st.integers(1, 60), st.integers(0, 60), st.integers(1, 50), st.sampled_from([0.5, 0.97, 1]))
def test_the_variance_is_that_of_the_two_windows_weights(earlier, apart, window, factor):
    later = earlier + apart
    old, new = (weights(end, later, window, factor) for end in (earlier, later))
    expected = ((old - new) ** 2).sum()
    assert window_variance(earlier, later, window, factor) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("share", [0.005, 0.05, 0.4])
@pytest.mark.parametrize(
    ("earlier", "later", "window", "factor"),
    [(20, 60, 500, 1), (100, 300, 500, 0.998), (200, 400, 200, 0.97)],
)
def test_chance_is_rarely_called_a_change(share, earlier, later, window, factor):
    trials = 10_000
    present = np.random.default_rng(0).random((trials, later)) < share
    before, after = (present @ weights(end, later, window, factor) for end in (earlier, later))
    variance = window_variance(earlier, later, window, factor)
    alarms = sum(is_change(*pair, variance, 1) for pair in zip(before, after, strict=True))
    assert alarms <= 2 * RISK * trials


def test_a_change_must_be_both_sure_and_large():
    assert is_change(0.10, 0.14, 2 / 8_000, 500)
    assert is_change(0.14, 0.10, 2 / 8_000, 500)
    assert not is_change(0.10, 0.14, 2 / 800, 500)
    assert not is_change(0.10, 0.11, 2 / 8_000_000, 500)


@given(st.lists(st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 2)), min_size=1), min_size=1))
def test_a_tally_counts_like_a_counter(batches):
    tally = Tally(3)
    for batch in batches:
        tally.add(*np.array(batch).T)
    expected = Counter(pair for batch in batches for pair in batch)
    assert list(zip(*tally.entries(), strict=True)) == sorted((*k, n) for k, n in expected.items())


def test_a_large_tally_counts_like_a_counter():
    tally, values = Tally(), np.random.default_rng(0).integers(0, 300_000, 400_000)
    for batch in np.split(values, 8):
        tally.add(batch)
    found, _, counts = tally.entries()
    assert dict(zip(found.tolist(), counts.tolist(), strict=True)) == Counter(values.tolist())


@given(st.lists(st.integers(1, 500), min_size=1), st.integers(1, 9), st.randoms())
def test_spaced_positions_do_not_depend_on_order_or_batches(positions, size, random):
    at_once, in_pieces = Spaced(6), Spaced(6)
    at_once.add(pa.table({"position": positions}))
    random.shuffle(positions)
    for start in range(0, len(positions), size):
        in_pieces.add(pa.table({"position": positions[start : start + size]}))
    assert in_pieces.tables() == at_once.tables()
    kept = [table["position"].to_pylist() for table in in_pieces.tables()]
    assert (kept[0][0], kept[-1][0]) == (min(positions), max(positions))
    assert len(kept) <= 7
    assert all(rows == [rows[0]] * positions.count(rows[0]) for rows in kept)


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 50)), min_size=1), st.integers(1, 9))
def test_trimming_in_pieces_keeps_what_trimming_once_does(rows, size):
    spaced = Spaced(3, lambda table: table.sort_by("value")[:4])
    table = pa.table(list(zip(*rows, strict=True)), ["position", "value"])
    for start in range(0, len(rows), size):
        spaced.add(table[start : start + size])
    assert [kept["value"].to_pylist() for kept in spaced.tables()] == [
        sorted(value for at, value in rows if at == position)[:4] for position in sorted(dict(rows))
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_commonest_patterns_settle_ties_by_their_order(seed):
    chance = np.random.default_rng(seed)
    rows = [
        {"items": ["a"] * chance.integers(1, 30), "support": chance.integers(9) / 9, "row": row}
        for row in range(3_000)
    ]
    expected, items = [], 0
    for row in sorted(rows, key=lambda row: -row["support"]):
        if items < 20_000:
            expected.append(row)
            items += len(row["items"])
    assert _commonest(pa.Table.from_pylist(rows)).to_pylist() == expected


@pytest.mark.parametrize("promised", [0, 808, 1_000])
def test_a_sample_is_even_and_bounded(promised):
    sample = Sample(100, promised=promised)
    for start in range(1, 1_001, 50):
        sample.add(pa.table({"position": np.arange(start, start + 50)}))
    assert sample.table()["position"].to_pylist() == list(range(16, 1_001, 16))
