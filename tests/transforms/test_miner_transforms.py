import random
from typing import NamedTuple

import apache_beam as beam
import pyarrow as pa
import pytest
from apache_beam.runners.direct.direct_userstate import BagRuntimeState
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.transforms.window import TimestampedValue

from driftmine.algorithms import TDMCS, CosineSegments, InputError, PStream, SettingsError
from driftmine.algorithms.columns import TIME
from driftmine.algorithms.miner import merge_rows
from driftmine.transforms import (
    FindClusters,
    FindPatterns,
    FindSegments,
    MineSessions,
    Sessionize,
    ToRows,
)
from support.beam_runs import run_pipeline
from support.hits import hit_table, random_hits
from support.runs import assert_same_rows

MINERS = {
    "patterns": (FindPatterns, TDMCS, {"window": 50, "step": 20, "support": 0.2}, ["patterns"]),
    "segments": (FindSegments, CosineSegments, {"similarity": 0.9}, ["labels"]),
    "clusters": (
        FindClusters,
        PStream,
        {"micro_clusters": 8, "snapshot_tuples": 60},
        ["labels", "models", "snapshots"],
    ),
}


def records(count):
    chance = random.Random(1)
    return [
        {
            "stream": chance.choice("ab"),
            "time": 1_000_000 + 7 * index,
            "items": chance.sample("uvwxyz", 3),
            "vector": [float(chance.randint(1, 9)) for _ in range(3)],
        }
        for index in range(count)
    ]


def by_library(kind, rows):
    _, miner, options, names = MINERS[kind]
    tables = {name: [] for name in names}
    for stream in "ab":
        own = [row for row in rows if row["stream"] == stream]
        table = pa.table(
            {
                "time": pa.array([row["time"] * 10**6 for row in own], TIME),
                "items": [row["items"] for row in own],
                "vector": pa.array([row["vector"] for row in own], pa.list_(pa.float64(), 3)),
            }
        )
        model = miner(report_every="10m", **options)
        found = merge_rows([model.update(table), model.finish()])
        for name in names:
            tables[name] += [row | {"stream": stream} for row in found[name].to_pylist()]
    return tables


def disordered(rows, delay=200):
    chance, stream = random.Random(2), Stream()
    arrivals = sorted(
        ((row["time"] + chance.randrange(delay), row) for row in rows), key=lambda a: a[0]
    )
    for start in range(0, len(arrivals), 25):
        stream.advance_watermark_to(arrivals[start][0] - delay)
        stream.add_elements(
            [TimestampedValue(row, row["time"]) for _, row in arrivals[start : start + 25]]
        )
    return stream.advance_watermark_to_infinity()


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("kind", MINERS)
def test_a_transform_on_shuffled_rows_equals_the_library_on_ordered_ones(kind, streaming):
    transform, _, options, names = MINERS[kind]
    rows = records(400)
    source = disordered(rows) if streaming else beam.Create(random.Random(3).sample(rows, 400))

    def build(pipeline):
        found = pipeline | source | transform(report_every="10m", release_every="2m", **options)
        return {name: getattr(found, name) for name in [*names, "late"]}

    out, expected = run_pipeline(build, streaming), by_library(kind, rows)
    assert out["late"] == []
    for name in names:
        assert expected[name]
        assert_same_rows(out[name], expected[name], name)


def test_timers_report_steps_and_boundaries_while_the_stream_is_quiet():
    stream = Stream().add_elements([TimestampedValue(["a", "b"], 60 + n) for n in range(5)])
    stream.advance_watermark_to(100_000).advance_watermark_to_infinity()

    def released_at(row, timestamp=beam.DoFn.TimestampParam):
        return row["position"], round(float(timestamp))

    def build(pipeline):
        found = pipeline | stream | FindPatterns(window=8, step=4, report_every="1h")
        return {"reports": found.patterns | ToRows() | beam.Map(released_at)}

    assert sorted(run_pipeline(build, streaming=True)["reports"]) == [(4, 120), (5, 3_600)]


def test_the_whole_chain_gives_the_same_in_streaming_as_in_batch():
    hits = sorted(random_hits(random.Random(7), 700, 3_000, 25), key=lambda hit: hit.time)
    batches = [hits[start : start + 100] for start in range(0, len(hits), 100)]
    stream = Stream()
    for batch in batches:
        stream.advance_watermark_to(batch[0].time)
        stream.add_elements([TimestampedValue(hit_table(batch), batch[0].time)])
    options = {"category": ["a=/a/*", "b=/b/*"], "similarity": 0.8, "window": 60, "support": 0.1}

    def chain(source):
        def build(pipeline):
            made = pipeline | source | Sessionize(gap="2m", shards=3, release_every="3m")
            found = made.sessions | MineSessions(report_every="10m", release_every="3m", **options)
            return {
                "sessions": found.sessions,
                "patterns": found.patterns.patterns,
                "snapshots": found.clusters.snapshots,
            }

        return build

    batch = run_pipeline(chain(beam.Create([hit_table(hits)])))
    live = run_pipeline(chain(stream.advance_watermark_to_infinity()), streaming=True)
    for name, rows in batch.items():
        assert len(rows) > 50
        assert_same_rows(live[name], rows, name)


def test_a_window_of_a_million_baskets_is_held_in_small_state_values(monkeypatch):
    items = pa.array([f"item {n % 1_009}" for n in range(3_000_000)]).dictionary_encode()
    baskets = pa.ListArray.from_arrays(range(0, 3_000_001, 3), items)
    times = pa.array(range(10**6, 121 * 10**6, 120), TIME)
    table, stream = pa.table({"time": times, "items": baskets}), Stream()
    stream.add_elements([TimestampedValue(table.slice(0, 999_000), 1)]).advance_watermark_to(120)
    stream.add_elements([TimestampedValue(table.slice(999_000), 120)])
    sizes, add = [], BagRuntimeState.add

    def measured(state, value):
        sizes.append(len(value[-1]))
        add(state, value)

    def build(pipeline):
        found = pipeline | stream.advance_watermark_to_infinity() | FindPatterns(**options)
        return {"patterns": found.patterns}

    options = {"window": 10**6, "step": 10**6, "support": 0.0005, "decay": "none"}
    monkeypatch.setattr(BagRuntimeState, "add", measured)
    singles = [row for row in run_pipeline(build, True)["patterns"] if len(row["items"]) == 1]
    assert sum(row["count"] for row in singles) == 3_000_000
    assert sum(sizes) > 40 << 20
    assert max(sizes) < 9 << 20


def test_a_metric_counts_model_changes():
    rows = [{"order": n, "vector": [n // 3_000 * 100 + n % 5 / 10]} for n in range(6_000)]
    pipeline = beam.Pipeline(FnApiRunner())
    _ = pipeline | beam.Create(rows, reshuffle=False) | FindClusters(micro_clusters=4)
    result = pipeline.run()
    result.wait_until_finish()
    counters = result.metrics().query()["counters"]
    assert [(each.key.metric.name, each.result) for each in counters] == [("model_changes", 1)]


class Basket(NamedTuple):
    order: int
    items: list


def test_named_tuples_in_an_order_give_the_papers_example():
    baskets = [[1, 3, 4], [2, 3, 5], [1, 2, 3, 5], [2, 3, 4, 5]]
    rows = [Basket(order, items) for order, items in enumerate(baskets)][::-1]

    def build(pipeline):
        found = pipeline | beam.Create(rows) | FindPatterns(support=0.1, decay=0.8)
        return {"patterns": found.patterns}

    decayed = {" ".join(row["items"]): row["decayed"] for row in run_pipeline(build)["patterns"]}
    assert decayed["3"] == pytest.approx(2.952)
    assert decayed["1 3 4"] == pytest.approx(0.512)


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ([[1.0, 2.0]], "no order"),
        ([{"order": 1, "size": 2}], "needs a `vector`"),
        ([{"order": 1, "vector": [1, 2]}, {"order": 2, "vector": [1]}], "one length"),
        ([{"time": "soon", "vector": [1]}], "`time`"),
        ([{"time": 1, "position": "top", "vector": [1]}], "`position` orders the records"),
        ([{"order": 1, "vector": [1]}, {"order": None, "vector": [1]}], "`order` orders"),
        ([pa.table({key: [1], "vector": [[1]]}) for key in ("time", "order")], "others by `time`"),
    ],
)
def test_rows_that_do_not_fit_are_explained(elements, message):
    with pytest.raises(InputError, match=message):
        run_pipeline(lambda p: {"labels": (p | beam.Create(elements) | FindClusters()).labels})


@pytest.mark.parametrize("field", ["order", "time"])
def test_ties_do_not_depend_on_arrival(field):
    rows = [{field: 1, "vector": [n % 2, 1 - n % 2], "probability": None} for n in (0, 1, 2)]

    def labels(rows):
        def build(pipeline):
            found = pipeline | beam.Create(rows, reshuffle=False) | FindSegments(similarity=0.9)
            return {"labels": found.labels}

        return sorted((row["position"], row["vector"]) for row in run_pipeline(build)["labels"])

    assert labels(rows) == labels([rows[1], rows[0], rows[2]])
    assert labels(rows) == [(1, [0, 1]), (2, [0, 1]), (3, [1, 0])]


def test_bad_settings_fail_when_the_transform_is_made():
    with pytest.raises(SettingsError, match="at most 1"):
        FindPatterns(support=2)
