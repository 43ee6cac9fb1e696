"""Reports of TDMCS against the definitions, and against known answers."""

import gzip
import random
import re
from collections import defaultdict
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmine.algorithms import TDMCS, LimitError, PatternSettings
from driftmine.algorithms.columns import TEXT, TIME
from driftmine.algorithms.miner import merge_rows
from driftmine.algorithms.tdmcs import span
from driftmine.algorithms.tdmcs.model import CodedTDMCS
from oracles import patterns as oracle

PAPER = [[1, 3, 4], [2, 3, 5], [1, 2, 3, 5], [2, 3, 4, 5]]
DAY = 86_400_000_000


def records(transactions):
    rows = [[str(item) for item in items] for items in transactions]
    return pa.table({"items": pa.array(rows, pa.list_(pa.string()))})


def stream(model, transactions, cuts=()):
    edges = [0, *sorted(cuts), len(transactions)]
    parts = [model.update(records(transactions[start:stop])) for start, stop in pairwise(edges)]
    return merge_rows([*parts, model.finish()]).get("patterns")


def by_position(table):
    reports = defaultdict(dict)
    for row in table.to_pylist() if table else ():
        position, items, *values = row.values()
        assert tuple(items) not in reports[position]
        reports[position][tuple(items)] = tuple(values)
    return reports


def expected_report(transactions, settings):
    error = settings.borderline_support if settings.borderline else None
    return oracle.report(
        transactions, settings.window, settings.decay_factor, settings.support, error
    )


def assert_exact(table, transactions, settings):
    found, step = by_position(table), settings.report_step
    for position in {*range(step, len(transactions), step), len(transactions)}:
        report, expected = (
            found.pop(position, {}),
            expected_report(transactions[:position], settings),
        )
        assert report.keys() == expected.keys()
        for items, (count, decayed, support, status, lift) in expected.items():
            assert report[items][::3] == (count, status)
            assert report[items][1:3] == pytest.approx((decayed, support), rel=1e-9)
            assert report[items][4] == (lift and pytest.approx(lift, rel=1e-9))
    assert not found


def random_transactions(seed, count, items):
    """Items whose rates, and whose ties to other items, change as the stream goes on."""
    draw, transactions = random.Random(seed), []
    for number in range(count):
        if number % 40 == 0:
            rates = [draw.choice([0, 0.1, 0.5, 0.9, 1]) for _ in range(items)]
            leader, follower = draw.randrange(items), draw.randrange(items)
        basket = [item for item in range(items) if draw.random() < rates[item]]
        transactions.append(basket + [follower] * (leader in basket))
    return transactions


def read_last(path, count):
    return [
        line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()[-count:]
    ]


def test_the_papers_example():
    report = TDMCS(decay=0.8, support=0.1).partial_fit(PAPER).patterns()
    assert ["".join(items) for items in report["items"].to_pylist()] == [
        *("3", "235", "34", "13", "2345", "1235", "134")
    ]
    assert report["decayed"].to_pylist() == pytest.approx(
        [2.952, 2.44, 1.512, 1.312, 1, 0.8, 0.512]
    )


def test_the_last_msnbc_visits(data):
    visits = read_last(data / "msnbc990928.seq.gz", 10_000)
    report = by_position(TDMCS(decay=0.999).partial_fit(visits).patterns())[10_000]
    assert len(report) == 72
    assert report["1",][:2] == pytest.approx((3_124, 367.736344), abs=1e-6)
    assert report["1", "2"][:2] == pytest.approx((791, 94.544841), abs=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_every_report_equals_the_definition(seed):
    draw = random.Random(seed)
    count = draw.choice([6, 40, 200])
    window = draw.randint(1, count)
    settings = PatternSettings(
        window=window,
        step=draw.choice([1, draw.randint(1, window), window]),
        support=draw.choice([0.01, 0.1, 0.25, 0.5, 1]),
        decay=draw.choice(["auto", "none", "recall", 0.5, 0.9, 0.99]),
        borderline=draw.random() < 0.3,
    )
    transactions = random_transactions(seed, count, draw.randint(1, 7))
    table = stream(TDMCS(settings), transactions)
    assert_exact(table, transactions, settings)
    assert stream(TDMCS(settings), transactions, draw.choices(range(count), k=5)) == table


@pytest.mark.parametrize("decay", ["none", 0.99])
@pytest.mark.parametrize("items", [100, 600])
def test_many_items_in_sparse_transactions(items, decay, monkeypatch):
    monkeypatch.setattr(span, "FEW_ITEMS", 256)
    draw = random.Random(items)
    transactions = [
        draw.sample(range(items), 3) + draw.sample(range(5), 2) + [-1, -2] * (number % 9 == 0)
        for number in range(500)
    ]
    settings = PatternSettings(window=260, step=100, support=0.003, decay=decay)
    table = stream(TDMCS(settings), transactions)
    assert (len(set(table["items"].combine_chunks().values.to_pylist())) > span.FEW_ITEMS) == (
        items == 600
    )
    assert_exact(table, transactions, settings)


@pytest.mark.parametrize("seed", range(6))
def test_long_windows_of_items_that_almost_imply_each_other(seed, monkeypatch):
    """Rare exceptions escape the sample of transactions, and come and go with the windows."""
    draw = random.Random(seed)
    monkeypatch.setattr(span, "FEW_ITEMS", seed % 2 * span.FEW_ITEMS)
    transactions = [
        [item for item in items if draw.random() > 0.01] + [draw.randrange(10, 160)]
        for items in random_transactions(seed, 700, 6)
    ]
    settings = PatternSettings(
        window=draw.randint(130, 260),
        step=draw.randint(15, 64),
        support=draw.choice([0.004, 0.1]),
        decay=draw.choice(["none", "auto", 0.99]),
    )
    assert_exact(stream(TDMCS(settings), transactions), transactions, settings)


@given(st.lists(st.lists(st.text("aé\0 ", max_size=2), max_size=5), min_size=1, max_size=12))
def test_any_text_is_an_item(transactions):
    settings = PatternSettings(window=5, step=2, support=0.2)
    assert_exact(stream(TDMCS(settings), transactions), transactions, settings)


@pytest.mark.parametrize("decay", [1e-300, 0.01])
def test_weights_that_vanish_still_count_for_closure(decay):
    transactions = [["a"]] + [["a", "b"]] * 300
    report = by_position(TDMCS(decay=decay).partial_fit(transactions).patterns())[301]
    assert {items: row[0] for items, row in report.items()} == {("a",): 301, ("a", "b"): 300}


def test_a_support_right_on_the_threshold_is_frequent():
    model = TDMCS(decay="none", support=0.07).partial_fit([["a"]] * 7 + [["b"]] * 6 + [[]] * 87)
    assert model.patterns()["items"].to_pylist() == [["a"]]


@pytest.mark.parametrize(
    "filters",
    [
        {"top_k": 4},
        {"min_length": 3},
        {"max_length": 2},
        {"with_item": ("1", "2")},
        {"with_item": "absent"},
        {"without_item": (0, 3)},
        {"top_k": 2, "min_length": 2, "max_length": 3, "without_item": "1"},
    ],
    ids=str,
)
def test_filters_select_among_the_closed_patterns(filters):
    transactions = random_transactions(3, 160, 7)
    settings = PatternSettings(window=60, step=5, support=0.05, decay="none", **filters)
    found = by_position(stream(TDMCS(settings), transactions))
    for position in range(5, 161, 5):
        report = expected_report(transactions[:position], settings)
        passing = [
            items
            for items in sorted(report, key=lambda items: (-report[items][0], items))
            if settings.min_length <= len(items) <= (settings.max_length or 99)
            and set(settings.with_item) <= set(items)
            and not set(settings.without_item) & set(items)
        ]
        assert list(found[position]) == sorted(passing[: settings.top_k])


def test_dictionaries_chunks_and_slices_are_read_as_their_text():
    transactions = random_transactions(5, 90, 6)
    chunks = []
    for start in range(0, 90, 30):
        plain = records([["junk"], *transactions[start : start + 30]])["items"].chunk(0)
        names = ["unused", None, *sorted(set(plain.values.to_pylist()), reverse=bool(start))]
        indices = [names.index(item) for item in plain.values.to_pylist()]
        # Every name is there twice, and the two are used in turn.
        indices = [index + len(names) * (at % 2) for at, index in enumerate(indices)]
        items = pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), names * 2)
        chunks.append(pa.ListArray.from_arrays(plain.offsets, items)[1:])
    column = pa.chunked_array(chunks, pa.list_(TEXT))
    model = TDMCS(window=20, step=9)
    assert_exact(
        model.update(pa.table({"items": column}))["patterns"], transactions, model.settings
    )


def test_a_time_boundary_reports_once_and_stamps_its_rows():
    times = pa.array([1, 2, DAY, 2 * DAY], TIME)
    table = TDMCS(window=4, step=3).update(records(PAPER).append_column("time", times))["patterns"]
    assert table["position"].to_pylist() == [2] * 3 + [3] * 5
    assert table["time"].cast(pa.int64()).to_pylist() == [2] * 3 + [DAY] * 5


@pytest.mark.parametrize("seed", range(8))
def test_batches_report_at_steps_and_time_boundaries(seed):
    draw, transactions = random.Random(seed), random_transactions(seed, 300, 5)
    times = sorted(draw.randrange(30 * DAY) for _ in transactions)
    settings = PatternSettings(
        window=40, step=draw.randint(1, 9), support=0.2, error=0.1, borderline=seed % 2
    )
    timed = records(transactions).append_column("time", pa.array(times, TIME))
    tables = []
    for model in (TDMCS(settings), CodedTDMCS(settings)):
        cut = draw.randrange(300)
        parts = [*model.updates(timed[:cut]), *model.updates(timed[cut:])]
        tables.append(merge_rows(parts)["patterns"])
    plain, coded = tables
    assert coded["items"].type == pa.list_(TEXT) and coded.cast(plain.schema) == plain

    due = [
        position
        for position, (time, later) in enumerate(pairwise([*times, times[-1]]), 1)
        if position % settings.report_step == 0 or later // DAY > time // DAY
    ]
    expected = [
        (position, list(items), times[position - 1])
        for position in due
        for items in sorted(expected_report(transactions[:position], settings))
    ]
    columns = plain["position"], plain["items"], plain["time"].cast(pa.int64())
    assert list(zip(*(column.to_pylist() for column in columns), strict=True)) == expected


def test_a_batch_longer_than_one_slice():
    transactions = random_transactions(1, 70_000, 3)
    whole = stream(TDMCS(window=900, step=700), transactions)
    assert whole == stream(TDMCS(window=900, step=700), transactions, [30_001, 65_000])


def test_very_long_transactions_in_a_short_window():
    crawls = [range(30_000), range(10_000, 40_000), range(5)]
    report = TDMCS().partial_fit(crawls).patterns()
    assert sorted(map(len, report["items"].to_pylist())) == [5, 20_000, 30_000, 30_000]
    assert max(report["lift"].to_pylist()) == 1e300


def test_ever_new_items_do_not_pile_up():
    model, sizes = TDMCS(window=50), []
    for start in range(10_000, 30_000, 500):
        model.update(records([[item, "home"] for item in range(start, start + 500)]))
        sizes.append(sum(len(piece.names) for piece in model._pieces))
    assert max(sizes) <= 551
    assert b"29949" not in model.to_bytes() and b"29950" in model.to_bytes()


def test_the_limit_is_on_each_report_and_a_refusal_changes_nothing():
    transactions = random_transactions(2, 200, 7)
    options = {"window": 50, "step": 2, "support": 0.02}
    table = stream(TDMCS(**options), transactions)
    sizes = {position: len(report) for position, report in by_position(table).items()}
    most = max(sizes.values())
    assert stream(TDMCS(**options, max_patterns=most), transactions) == table

    model = TDMCS(**options, max_patterns=most - 1)
    model.update(records(transactions[:3]))
    before, times = model.to_bytes(), pa.array(range(0, 197 * DAY, DAY), TIME)
    first = min(position for position, size in sizes.items() if size == most)
    with pytest.raises(LimitError, match=f"ends at transaction {first} "):
        model.update(records(transactions[3:]))
    with pytest.raises(LimitError):
        model.update(records(transactions[3:]).append_column("time", times))
    assert model.to_bytes() == before


def test_an_explosion_suggests_a_support_that_works(data):
    chess = records(read_last(data / "chess.dat.gz", 3_196))
    with pytest.raises(LimitError, match="too many closed patterns") as refusal:
        TDMCS(support=0.05).update(chess)
    model = TDMCS(support=re.search(r"Try support (0\.\d+)", str(refusal.value))[1])
    assert model.update(chess)["patterns"].num_rows > 1_000
    assert model.finish()["patterns"].num_rows
    assert TDMCS(support=0.05, max_length=2).update(chess)["patterns"].num_rows
