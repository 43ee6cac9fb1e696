"""One set of checks that every miner passes."""

import copy
import gc
import pickle
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from driftmine.algorithms import TDMCS, CosineSegments, PStream
from driftmine.algorithms.columns import TIME, vectors
from driftmine.algorithms.errors import InputError, NotTrainedError, StateError
from driftmine.algorithms.miner import merge_rows
from driftmine.algorithms.packing import pack, unpack

COUNT = 4_321
WIDTH = 6
DAY = 86_400_000_000
CUTS = [0, 1, 2, 2, 9, 500, 1_999, 2_000, 2_001, 3_000, 3_777, COUNT]
"""Batch edges around the warm-up's end, on and off the report steps, with an empty batch."""


def counts(count, seed=0):
    """Count vectors of four kinds, which all change halfway."""
    random = np.random.default_rng(seed)
    profiles = random.dirichlet(np.full(WIDTH, 0.4), 8)
    kinds = random.integers(4, size=count) + 4 * (np.arange(count) > count // 2)
    return random.multinomial(12, profiles[kinds])


def points(count, seed=0):
    return counts(count, seed) + np.random.default_rng(seed).normal(0, 0.3, (count, WIDTH))


def baskets(count, seed=0):
    return 10 * np.arange(WIDTH) + np.minimum(counts(count, seed), 3)


def point_records(rows):
    probabilities = 0.02 + np.abs(rows[:, 0]) % 0.98
    return pa.table({"vector": vectors(rows), "probability": probabilities})


def basket_records(rows):
    return pa.table({"items": vectors(rows).cast(pa.list_(pa.string()))})


def vector_forms(rows):
    frame = pd.DataFrame(rows, columns=list("abcdef"))
    return [rows, rows.tolist(), frame, pa.table(frame), frame.to_dict("records")]


def basket_forms(rows):
    return [rows, rows.tolist(), pd.Series(rows.tolist()), basket_records(rows)["items"]]


class Case(NamedTuple):
    new: Callable
    draw: Callable
    """A NumPy array with a row for each record."""
    records: Callable
    """Those rows as `update` takes them."""
    forms: Callable
    """Those rows in each form that `partial_fit` takes."""
    result: Callable
    other_reads: Callable
    bad_row: object


SEGMENTS = Case(
    CosineSegments,
    counts,
    lambda rows: pa.table({"vector": vectors(rows)}),
    vector_forms,
    lambda model: model.segments().drop_columns("name"),
    lambda model, rows: (model.predict(rows), model.memberships(rows), model.similarity),
    [np.nan] * WIDTH,
)
CLUSTERS = Case(
    partial(PStream, micro_clusters=12),
    points,
    point_records,
    vector_forms,
    lambda model: model.clusters(),
    lambda model, rows: (model.predict(rows), model.snapshots(), model.evolution()),
    [np.nan] * WIDTH,
)
PATTERNS = Case(
    partial(TDMCS, window=1_000, step=500, support=0.1),
    baskets,
    basket_records,
    basket_forms,
    lambda model: model.patterns(),
    lambda model, rows: (model.rules(), model.predict(rows.tolist())),
    None,
)
MINERS = {"segments": SEGMENTS, "clusters": CLUSTERS, "patterns": PATTERNS}


def variant(case, **settings):
    return case._replace(new=partial(case.new, **settings))


CASES = MINERS | {
    "segments-paper": variant(SEGMENTS, similarity=0.9, preset="paper", max_segments=20),
    "clusters-scaled": variant(CLUSTERS, scale="standard"),
    "clusters-paper": variant(CLUSTERS, preset="paper"),
    "patterns-borderline": variant(PATTERNS, borderline=True, error=0.05, decay="none"),
}

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
every_miner = pytest.mark.parametrize("case", MINERS.values(), ids=MINERS)


def stream(case, timed):
    records = case.records(case.draw(COUNT))
    if not timed:
        return records
    # Several days, with ties, one empty day, and records right on a boundary.
    times = np.sort(np.random.default_rng(1).integers(5 * 24, size=COUNT)) * (DAY // 24)
    return records.append_column("time", pa.array(times + DAY * (times > 2 * DAY), TIME))


def assert_same_table(found, expected):
    assert found.schema == expected.schema
    for name in expected.column_names:
        left, right = found[name].combine_chunks(), expected[name].combine_chunks()
        if left.equals(right):
            continue
        if pa.types.is_nested(left.type):
            assert left.value_lengths() == right.value_lengths(), name
            left, right = left.flatten(), right.flatten()
        assert pa.types.is_floating(left.type), name
        np.testing.assert_allclose(left, right, rtol=1e-9, atol=1e-9, err_msg=name)


def in_fixed_order(table):
    """The patterns of one report come in no promised order."""
    if "items" not in table.column_names:
        return table
    keys = list(zip(table["position"].to_pylist(), table["items"].to_pylist(), strict=True))
    return table.take(sorted(range(len(keys)), key=keys.__getitem__))


def assert_same_rows(parts, expected):
    found = merge_rows(parts)
    assert expected and found.keys() == expected.keys()
    for name, table in expected.items():
        assert_same_table(in_fixed_order(found[name]), in_fixed_order(table))


def in_one_batch(case, records):
    model = case.new()
    return merge_rows([model.update(records), model.finish()]), model.describe()


def assert_batches_equal_one(case, records, between):
    """`between(model, next_batch, parts)` runs before each batch, and gives the model to go on."""
    model, parts = case.new(), []
    for start, stop in pairwise(CUTS):
        model = between(model, records[start:stop], parts)
        parts.append(model.update(records[start:stop]))
    expected, description = in_one_batch(case, records)
    assert_same_rows([*parts, model.finish()], expected)
    assert model.describe() == description
    assert description["position"] == COUNT
    assert model.finish() == {}


@every_case
@pytest.mark.parametrize("timed", [False, True])
def test_batch_sizes_do_not_matter(case, timed):
    assert_batches_equal_one(case, stream(case, timed), lambda model, *_: model)


@every_case
def test_timers_decide_when_reports_come_and_not_what_they_hold(case):
    records, model, parts = stream(case, timed=True), case.new(), []
    times = records["time"].cast(pa.int64()).to_numpy()
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(times // (DAY // 2))) + 1, COUNT]):
        parts += [model.advance(int(times[start]) - 1), model.advance(int(times[start]))]
        assert (model.next_boundary() or np.inf) > times[start]
        parts.append(model.update(records[start:stop]))
    parts += [model.advance(int(times[-1]) + 9 * DAY), model.finish()]
    assert_same_rows(parts, in_one_batch(case, records)[0])


@every_case
@pytest.mark.parametrize("timed", [False, True])
def test_saving_and_loading_at_any_point_does_not_matter(case, timed, tmp_path):
    def restart(model, *_):
        model.save(tmp_path / "model")
        return type(model).load(tmp_path / "model")

    assert_batches_equal_one(case, stream(case, timed), restart)


@every_case
def test_pickling_at_any_point_does_not_matter(case):
    assert_batches_equal_one(
        case, stream(case, timed=True), lambda model, *_: pickle.loads(pickle.dumps(model))
    )


def test_labels_are_not_read_by_pandas_as_the_columns_they_replace():
    frame = pd.DataFrame({"segment": ["old"] * 3}, index=pd.Index([7, 8, 9], name="key"))
    records = pa.Table.from_pandas(frame).append_column("vector", vectors(counts(3)))
    model = CosineSegments(similarity=0.9)
    labels = merge_rows([model.update(records), model.finish()])["labels"].to_pandas()
    assert labels["segment"].dtype == np.int64
    assert labels["key"].tolist() == [7, 8, 9]


@every_case
def test_reading_never_changes_a_model(case):
    def read(model, *_):
        before = model.to_bytes()
        model.current(), model.describe(), model.next_boundary()
        if model.position or model.waiting:
            case.result(model), case.other_reads(model, case.draw(5))
        assert model.to_bytes() == before
        return model

    assert_batches_equal_one(case, stream(case, timed=True), read)


@every_case
def test_a_refused_batch_changes_nothing(case):
    def offend(model, batch, _):
        before, good = model.to_bytes(), case.draw(3).tolist()
        column = batch.schema.field(0)
        spoilt = batch.set_column(0, column, pa.nulls(len(batch), column.type))
        attempts = [
            partial(model.partial_fit, [*good, case.bad_row]),
            partial(model.learn_one, case.bad_row),
            partial(model.update, pa.table({"unknown": [1]})),
        ]
        if len(batch):
            attempts.append(partial(model.update, pa.concat_tables([batch, spoilt])))
        for attempt in attempts:
            with pytest.raises(InputError):
                attempt()
        assert model.to_bytes() == before
        return model

    assert_batches_equal_one(case, stream(case, timed=True), offend)


@every_case
@pytest.mark.parametrize("count", [50, 2_500])
def test_learn_one_equals_partial_fit_on_every_form(case, count):
    rows, single = case.draw(count), case.new()
    for number, row in enumerate(rows):
        single.learn_one([row, row.tolist(), tuple(row)][number % 3])
        if number == 20:
            single = single.copy()
    expected = case.result(single)
    assert expected.num_rows
    for form in case.forms(rows):
        model = case.new()
        assert model.partial_fit(form[:7]).partial_fit(form[:0]).partial_fit(form[7:]) is model
        assert_same_table(case.result(model), expected)
        assert model.describe() == single.describe()


@every_case
def test_inputs_are_neither_changed_nor_kept(case):
    rows = case.draw(300)
    for form, pristine in zip(case.forms(rows), copy.deepcopy(case.forms(rows)), strict=True):
        case.new().partial_fit(form).finish()
        assert form.equals(pristine) if hasattr(form, "equals") else np.array_equal(form, pristine)

    reusing, fresh, buffer = case.new(), case.new(), np.empty_like(rows[:100])
    for batch in np.split(rows, 3):
        for model, memory in ((reusing, buffer), (fresh, batch.copy())):
            memory[:] = batch
            model.partial_fit(memory).update(case.records(memory))
            model.learn_one(memory[0])
        buffer[:] = 1
    assert_same_table(case.result(reusing), case.result(fresh))


@every_miner
def test_an_untrained_model_says_so(case):
    model = case.new().partial_fit([]).copy()
    for read in (case.result, lambda model: case.other_reads(model, case.draw(2))):
        with pytest.raises(NotTrainedError, match="has seen no record"):
            read(model)
    assert (model.current(), model.advance(DAY), model.finish()) == ({}, {}, {})
    assert model.describe()["position"] == 0


@every_miner
def test_damaged_and_foreign_files_are_refused(case, tmp_path):
    model, path = case.new().partial_fit(case.draw(2_100)), tmp_path / "model"
    data, version = model.to_bytes(), model.format_version
    foreign = [other.new().to_bytes() for other in MINERS.values() if other is not case]
    newer = pack(model.kind, version + 1, unpack(model.kind, version, data))
    for content in (b"", b"a,b\n1,2\n", data[:40], data[: len(data) // 2], newer, *foreign):
        path.write_bytes(content)
        with pytest.raises(StateError, match=str(path)):
            type(model).load(path)


@every_miner
def test_a_flipped_bit_is_refused_or_harmless(case):
    model = case.new().partial_fit(case.draw(2_100))
    data, refused = model.to_bytes(), 0
    for place in [*range(0, 600, 3), *np.linspace(600, len(data) - 1, 100, dtype=int)]:
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        try:  # padding holds no information, so it may differ
            assert type(model).from_bytes(bytes(damaged)).to_bytes() == data
        except StateError:
            refused += 1
    assert refused > 150


@pytest.mark.slow
@every_miner
def test_ten_million_records_overflow_nothing_and_need_no_more_memory(case):
    batches = [case.draw(100_000, seed) for seed in range(5)]
    case.new().partial_fit(batches[0])  # compiles, which is very slow while memory is traced
    model, held = case.new(), []
    tracemalloc.start()
    try:
        for _ in range(20):
            for batch in batches:
                model.partial_fit(batch)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes())
    finally:
        tracemalloc.stop()
    assert max(held[12:]) < max(held[:8]) + 200_000
    assert model.position == 10_000_000
    result = case.result(model.copy())
    assert result.num_rows
    for name in result.column_names:
        column = result[name].combine_chunks()
        values = (column.flatten() if pa.types.is_nested(column.type) else column).drop_null()
        if pa.types.is_floating(values.type):
            assert np.isfinite(values).all(), name
        elif pa.types.is_integer(values.type):
            assert all(0 <= value <= 10_000_000 for value in values.to_pylist()), name
