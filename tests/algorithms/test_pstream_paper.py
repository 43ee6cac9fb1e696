"""The paper preset against its plain statement, and the paper's lemma and theorems."""

import math
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmine.algorithms import ClusterSettings, PStream
from driftmine.algorithms.columns import vectors
from driftmine.algorithms.miner import merge_rows
from driftmine.algorithms.pstream.state import Rules
from oracles.pstream import Paper, pstream, pyramid

EXTREMES = {"strong", "weak"}


def mine(points, probabilities, **settings):
    model = PStream(**settings)
    records = pa.table({"vector": vectors(np.array(points, float)), "probability": probabilities})
    return merge_rows([model.update(records), model.finish()])


def restless(seed, count, width):
    """Three clusters that jump twice, with repeated tuples and probabilities of every kind."""
    random = np.random.default_rng(seed)
    homes = random.integers(3, size=count) + 3 * (np.arange(count) * 3 // count)
    points = random.normal(0, 20, (9, width))[homes] + random.normal(size=(count, width))
    for row in np.flatnonzero(random.random(count - 1) < 0.1):
        points[row + 1] = points[row]
    return points, random.uniform(0.01, 1, count) ** np.array([0.2, 1, 4])[homes % 3]


@st.composite
def thresholds(draw):
    least = draw(st.floats(0.01, 0.3))
    strong = math.sqrt(least) + draw(st.floats(0.05, 0.95)) * (1 - math.sqrt(least))
    top = min(math.sqrt(strong * least), strong**2)
    weak = least + draw(st.floats(0.05, 0.999)) * (top - least)
    return {"min_probability": least, "strong_probability": strong, "weak_probability": weak}


def assert_equals_oracle(rows, expected):
    labels = rows["labels"].select(["model", "tier", "cluster"]).to_pydict().values()
    assert list(zip(*labels, strict=True)) == expected.labels
    assert [
        (row["model"], row["position"]) for row in rows["models"].to_pylist()
    ] == expected.models
    found = rows["snapshots"].sort_by([(n, "ascending") for n in ("position", "model", "cluster")])
    columns = found.to_pydict()
    keys = sorted(expected.snapshots)
    assert list(zip(columns["position"], columns["model"], columns["cluster"], strict=True)) == keys
    assert all(columns["full"])
    for name in ("size", "state"):
        assert columns[name] == [expected.snapshots[key][name] for key in keys]
    for name in ("centre", "radius", "probability"):
        values = [expected.snapshots[key][name] for key in keys]
        np.testing.assert_allclose(columns[name], values, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("variant", ["P", "CP", "OP"])
def test_the_paper_preset_equals_the_definitions(seed, variant):
    points, probabilities = restless(seed, 600, width=(2, 4, 7)[seed % 3])
    paper = Paper(5 + seed, relaxation=(4, 1.5, 30, 4)[seed % 4], error=0.4, full_every=70)
    paper.nearest_only, paper.merges = variant == "CP", variant == "OP"
    rows = mine(
        points,
        probabilities,
        preset="paper",
        micro_clusters=paper.slots,
        relaxation=paper.relaxation,
        sampling_error=paper.error,
        snapshot_tuples=paper.full_every,
        candidate_choice="nearest" if paper.nearest_only else "rules",
        outlier_handling="merge" if paper.merges else "tiers",
    )
    assert_equals_oracle(rows, pstream(points.tolist(), probabilities.tolist(), paper))


def test_it_equals_them_at_the_papers_own_settings_across_model_changes():
    points, probabilities = restless(2, 3_000, width=3)
    expected = pstream(points.tolist(), probabilities.tolist(), Paper(20, full_every=1_000))
    assert len(expected.models) > 1
    assert {tier for _, tier, _ in expected.labels} == {1, 2, None}
    assert_equals_oracle(mine(points, probabilities, preset="paper", micro_clusters=20), expected)


def test_known_values():
    settings = ClusterSettings(preset="paper")
    assert (settings.weak_below, settings.relaxed_by) == (0.18, 4)
    assert Rules.of(settings).needed == pytest.approx(988.6, abs=0.05)


@pytest.mark.parametrize("count", [1, 37, 1_500])
def test_sp_stream_keeps_the_pyramid_of_snapshots(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    rows = mine(points, np.ones(count), snapshot_schedule="pyramid", mix_shift=0)["snapshots"]
    assert sorted(set(rows["position"].to_pylist())) == pyramid(count, depth=5)


def histories(snapshots):
    """Each cluster's rows in order."""
    rows = snapshots.sort_by([("cluster", "ascending"), ("position", "ascending")]).to_pylist()
    return [list(group) for _, group in groupby(rows, lambda row: row["cluster"])]


def worst_turn(size, falling, limits):
    """A cluster that is barely strong (or weak), then fed the most harmful probability."""
    start, then = limits["strong_probability"], limits["min_probability"]
    if not falling:
        start, then = limits["weak_probability"] * (1 - 1e-8), 1.0
    start, count = [start] * size, 700
    seeds = [[1], [2], [3]]
    return seeds + [[0]] * (size + count), [0.999] * 3 + start + [then] * count


def states_by_size(size, falling, limits, **settings):
    rows = mine(*worst_turn(size, falling, limits), micro_clusters=4, **limits, **settings)
    return {row["size"]: row["state"] for row in histories(rows["snapshots"])[3]}


@given(thresholds(), st.integers(1, 12), st.booleans())
def test_lemma_1_and_theorems_5_and_6(limits, size, falling):
    least, strong, weak = limits.values()
    states = states_by_size(size, falling, limits, snapshot_tuples=1)
    first, last = ("strong", "weak") if falling else ("weak", "strong")
    assert (states[size], states[size + 1]) == (first, "transitional")
    soonest = size * math.log(strong / weak) / math.log(weak / least if falling else 1 / strong)
    # The bound holds, and this worst case comes within one tuple of it.
    turned = [n - size for n in states if n > size and states[n] == last]
    assert soonest - 1e-3 <= turned[0] <= soonest + 1.001 if turned else soonest > 699


@given(thresholds(), st.integers(1, 40), st.booleans(), st.sampled_from(["default", "paper"]))
def test_theorem_7_in_the_worst_case(limits, size, falling, preset):
    states = states_by_size(size, falling, limits, preset=preset, snapshot_tuples=10**6)
    assert all({a, b} != EXTREMES for a, b in pairwise(states.values()))


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("seed", [3, 4])
def test_theorem_7_on_a_stream_whose_probabilities_swing(preset, seed):
    points, _ = restless(seed, 6_000, width=3)
    phases = np.log(np.arange(6_000) % 2_000 + 1) // 1.7
    rows = mine(points, np.where(phases % 2, 0.05, 1), micro_clusters=12, preset=preset)
    states = [[row["state"] for row in history] for history in histories(rows["snapshots"])]
    assert any(set(history) >= EXTREMES for history in states)
    assert all({a, b} != EXTREMES for history in states for a, b in pairwise(history))


def step(model, point, probability):
    """What one tuple adds to the SSQ and to the number of strong clusters."""

    def measures():
        rows = model.clusters().to_pylist()
        ssq = sum(row["size"] * row["radius"] ** 2 for row in rows)
        return np.array([ssq, sum(row["state"] == "strong" for row in rows)])

    before = measures()
    model.learn_one(point, probability)
    return measures() - before


def test_theorems_2_and_3():
    """From the same clusters, the rules add at most 2M times the SSQ, and no fewer strong ones."""
    dearer = stronger = 0
    for seed in range(120):
        random, relaxation = np.random.default_rng(seed), (1.5, 4, 20)[seed % 3]
        # Copies of the seeds build equal clusters under both strategies; 100 radii accept all.
        points = np.repeat(random.normal(size=(8, 3)), random.integers(1, 6, 8), axis=0)
        probabilities = random.uniform(0.45, 1, len(points))
        arrival = random.normal(size=3), random.uniform(0.05, 1)
        settings = {"micro_clusters": 8, "relaxation": relaxation, "acceptance_radii": 100}
        ruled, plain = (
            step(
                PStream(preset="paper", candidate_choice=choice, **settings).partial_fit(
                    points, probabilities
                ),
                *arrival,
            )
            for choice in ("rules", "nearest")
        )
        assert 0 < ruled[0] <= 2 * relaxation * plain[0]
        assert ruled[1] >= plain[1]
        dearer += ruled[0] > plain[0]
        stronger += ruled[1] > plain[1]
    assert dearer > 20 and stronger > 5


@pytest.mark.parametrize(("slots", "width"), [(9, 8), (16, 13), (70, 10)])
@pytest.mark.parametrize("merges", [False, True])
def test_tuples_that_repeat_some_features_follow_the_definitions(slots, width, merges):
    points, probabilities = restless(slots, 400, width)
    random = np.random.default_rng(width)
    for row in range(1, len(points)):
        repeated = random.random(width) < random.choice([0, 0.9, 1])
        points[row, repeated] = points[row - 1, repeated]
    paper = Paper(slots, error=0.4, full_every=70, merges=merges)
    rows = mine(
        points,
        probabilities,
        preset="paper",
        micro_clusters=slots,
        sampling_error=0.4,
        snapshot_tuples=70,
        outlier_handling="merge" if merges else "tiers",
    )
    assert_equals_oracle(rows, pstream(points.tolist(), probabilities.tolist(), paper))


def test_a_new_model_measures_a_repeated_tuple_afresh():
    points, probabilities = (values.repeat(3, axis=0) for values in restless(1, 400, 8))
    rows = mine(
        points,
        probabilities,
        preset="paper",
        micro_clusters=9,
        sampling_error=0.4,
        snapshot_tuples=70,
    )
    assert rows["models"].num_rows > 2
    paper = Paper(9, error=0.4, full_every=70)
    assert_equals_oracle(rows, pstream(points.tolist(), probabilities.tolist(), paper))
