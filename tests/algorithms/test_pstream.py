"""The default preset: what it stores, when it changes models, and what it refuses."""

import doctest
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from driftmine.algorithms import ClusterSettings, InputError, LimitError, PStream, SettingsError
from driftmine.algorithms.columns import TIME, concat, matrix, numbers, vectors
from driftmine.algorithms.miner import merge_rows
from driftmine.algorithms.pstream import model as model_module
from driftmine.algorithms.pstream.query import snapshot_at
from driftmine.algorithms.synthetic.gaussians import generate_gaussians

HOUR = 3_600_000_000
VARIANTS = {
    "default": {},
    "CP": {"candidate_choice": "nearest"},
    "OP": {"outlier_handling": "merge"},
    "SP": {"snapshot_schedule": "pyramid"},
    "paper": {"preset": "paper"},
    "paper-OP": {"preset": "paper", "outlier_handling": "merge"},
    "paper-SP": {"preset": "paper", "snapshot_schedule": "pyramid"},
}


def gaussians(tuples, **shape):
    return concat(generate_gaussians(tuples, **shape)).combine_chunks()


def mine(stream, **settings):
    model = PStream(**settings)
    return merge_rows([model.update(stream), model.finish()])


def changes(rows):
    return rows["models"].to_pylist()[1:]


def eventful(tuples):
    """Partial jumps, noise and runs of equal tuples, so that every path is taken."""
    stream = gaussians(tuples, clusters=6, dimensions=9, jump_every=tuples // 4, jump_share=0.5,
                       noise=0.03)  # fmt: skip
    rows = np.arange(tuples)
    repeats = np.maximum.accumulate(
        np.where(np.random.default_rng(0).random(tuples) < 0.2, 0, rows)
    )
    return stream.set_column(0, "vector", stream["vector"].take(repeats))


def test_the_example():
    assert doctest.testmod(model_module) == (0, 3)


def test_every_row_describes_the_tuples_labelled_with_its_cluster():
    stream = eventful(12_000)
    rows = mine(stream, micro_clusters=30)
    points, probabilities = matrix(stream["vector"]), numbers(stream["probability"])
    members = defaultdict(list)
    for row, cluster in enumerate(rows["labels"]["cluster"].to_pylist()):
        members[cluster].append(row)
    last_sizes, models = {}, {}
    for row in rows["snapshots"].to_pylist():
        own = [n for n in members[row["cluster"]] if n < row["position"]]
        assert row["size"] == len(own)
        assert np.abs(points[own].mean(axis=0) - row["centre"]).max() < 1e-9
        assert abs(points[own].var(axis=0).sum() ** 0.5 - row["radius"]) < 1e-9
        assert abs(np.exp(np.log(probabilities[own]).mean()) - row["probability"]) < 1e-9
        assert models.setdefault(row["cluster"], row["model"]) == row["model"]
        last_sizes[row["cluster"]] = row["size"]
    assert len(changes(rows)) >= 3
    in_first_tier = rows["labels"].filter(numbers(rows["labels"]["tier"].fill_null(0)) == 1)
    for cluster in set(in_first_tier["cluster"].to_pylist()):
        assert last_sizes[cluster] == len(members[cluster])


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_rows_are_unique_and_identical_however_the_stream_is_cut(variant):
    random, stream = np.random.default_rng(1), eventful(1_200)
    times = np.sort(random.integers(150, size=len(stream))) // 3 * HOUR
    stream = stream.append_column("time", pa.array(times, TIME))
    settings = {"micro_clusters": 10, "sampling_error": 0.25, "report_every": "1h", **variant}
    expected, model, parts = mine(stream, **settings), PStream(**settings), []
    cuts = sorted({*range(15), *random.integers(len(stream), size=30).tolist(), len(stream)})
    for start, stop in pairwise(cuts):
        parts += [model.advance(int(times[start])) if start % 2 else {}]
        parts += [model.update(stream[start:stop])]
        model = model.copy() if start % 3 == 0 else model
    found = merge_rows([*parts, model.finish()])
    assert all(found[name].equals(table) for name, table in expected.items())
    snapshots = found["snapshots"]
    assert len(snapshots.group_by(["position", "model", "cluster"]).aggregate([])) == len(snapshots)
    assert np.array_equal(numbers(snapshots["time"]), times[numbers(snapshots["position"]) - 1])


@pytest.mark.parametrize("share", [1, 0.2])
def test_each_jump_is_flagged_once_and_soon(share):
    rows = mine(gaussians(100_000, jump_share=share, seed=201))
    found = changes(rows)
    assert [change["position"] // 1_000 for change in found] == list(range(10, 100, 10))
    assert all(abs(change["since"] - 10_000 * n) < 200 for n, change in enumerate(found, 1))
    assert all(c["accepted_share"] < 0.9 * c["expected_share"] for c in found)
    assert rows["snapshots"].num_rows < 0.2 * 100_000


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_stationary_stream_keeps_its_model_and_has_strong_clusters_everywhere(noise):
    stream = gaussians(150_000, jump_every=None, noise=noise, seed=202)
    rows = mine(stream)
    assert not changes(rows)
    assert rows["snapshots"].num_rows < 0.05 * len(stream)
    last = snapshot_at(rows["snapshots"]).to_pylist()
    strong = [row["cluster"] for row in last if row["state"] == "strong" and row["size"] >= 30]
    covered = numbers(stream["label"])[np.isin(numbers(rows["labels"]["cluster"]), strong)]
    assert set(covered) >= set(range(25))


def visits(seed, shift):
    """Unit click vectors of six profiles. After 10,000, a third of the visits may follow one."""
    random = np.random.default_rng(seed)
    profiles = random.dirichlet(np.full(14, 0.12), 7)
    kinds = random.integers(6, size=30_000)
    if shift is not None:
        kinds[10_000:][random.random(20_000) < 1 / 3] = shift
    clicks = random.multinomial(random.geometric(0.3, len(kinds)), profiles[kinds])
    points = clicks / np.linalg.norm(clicks, axis=1, keepdims=True)
    return pa.table({"vector": vectors(points), "probability": random.uniform(0.3, 0.95, 30_000)})


def test_web_visits_change_the_model_only_when_behaviour_shifts():
    flagged = 0
    for seed in range(10):
        assert not changes(mine(visits(seed, None)))
        positions = [change["position"] for change in changes(mine(visits(seed, shift=6)))]
        assert len(positions) <= 1 and all(position > 10_000 for position in positions)
        flagged += any(position < 13_000 for position in positions)
    assert flagged >= 9  # a random profile may be much like the old mix


def test_a_new_mix_of_known_tuples_is_a_shift_unless_that_is_turned_off():
    random = np.random.default_rng(0)
    kinds = np.r_[random.integers(5, size=5_000), random.choice([0, 0, 0, 1, 2, 3, 4], 5_000)]
    stream = pa.table({"vector": vectors(np.eye(5)[kinds])})
    (change,) = changes(mine(stream))
    assert (change["reason"], change["since"], change["position"]) == ("mix", 5_001, 6_001)
    points = np.eye(5)[kinds]
    past, recent = points[:5_000], points[5_000:6_000]
    spread = np.sqrt((past.var(axis=0).sum() + recent.var(axis=0).sum()) / 2)
    assert change["shift"] == pytest.approx(np.linalg.norm(recent.mean(0) - past.mean(0)) / spread)
    assert not changes(mine(stream, mix_shift=0))


def test_a_step_from_one_constant_to_another_is_a_shift():
    (change,) = changes(mine(pa.table({"vector": vectors(np.repeat([[1.0], [2.0]], 3_000, 0))})))
    assert (change["reason"], change["since"]) == ("mix", 3_001)


def test_a_small_new_cluster_is_admitted_without_a_model_change():
    stream = gaussians(20_000, jump_share=0.04, seed=203)
    rows = mine(stream)
    assert not changes(rows)
    tiers = numbers(rows["labels"]["tier"].fill_null(0))
    assert np.mean(tiers[10_000:10_500] == 1) < 0.98 < np.mean(tiers[13_000:] == 1)


def test_moments_do_not_cancel_far_from_the_origin():
    points = np.random.default_rng(0).normal(size=(5_000, 3))
    near, far = (PStream(micro_clusters=8).partial_fit(points + away) for away in (0, 1e8))
    assert near.clusters()["size"] == far.clusters()["size"]
    np.testing.assert_allclose(near.clusters()["radius"], far.clusters()["radius"], atol=1e-5)


def test_equal_tuples_form_one_cluster_and_low_probabilities_are_raised():
    model = PStream().partial_fit(np.full((3_000, 2), 0.1), probability=1e-300)
    (row,) = model.clusters().to_pylist()
    assert (row["size"], row["centre"], row["radius"]) == (3_000, [0.1, 0.1], 0)
    assert (row["probability"], row["state"]) == (0.05, "weak")
    assert model.describe()["raised_probabilities"] == 3_000


@pytest.mark.parametrize("scale", ["standard", "range"])
def test_scaling_makes_units_irrelevant(scale):
    points = matrix(gaussians(5_000, clusters=5, dimensions=3)["vector"])
    points = np.column_stack([points, np.full(len(points), 0.1)])
    units = np.array([1, 2.0**20, 2.0**-10, 1])
    plain, mixed = (PStream(scale=scale).partial_fit(points * unit) for unit in (1, units))
    assert plain.clusters()["radius"] == mixed.clusters()["radius"]
    centres = [np.array(model.clusters()["centre"].to_pylist()) for model in (plain, mixed)]
    np.testing.assert_allclose(centres[0] * units, centres[1])
    assert np.array_equal(plain.predict(points, k=5), mixed.predict(points * units, k=5))


def test_predict_gives_the_nearest_cluster_or_says_outlier():
    stream = gaussians(3_000, clusters=3, dimensions=4)
    model = PStream(micro_clusters=10).partial_fit(stream["vector"], stream["probability"])
    clusters = model.clusters()
    assert model.predict(clusters["centre"]).tolist() == clusters["cluster"].to_pylist()
    assert model.predict_one([50, 50, 50, 50]) == -1


@pytest.mark.parametrize(
    ("vector", "probability", "message"),
    [
        ([1, 2], 0.0, "row 2: the probability is 0.0"),
        ([1, 2], 1.5, "row 2: the probability is 1.5"),
        ([1, 2], None, "row 2: the probability is nan"),
        ([1, np.inf], 1.0, "row 2, column 2: inf"),
        ([-1e200, 2], 1.0, "row 2, column 1: -1e\\+200 is beyond"),
    ],
)
def test_a_bad_tuple_is_named_and_changes_nothing(vector, probability, message):
    model = PStream().partial_fit([[0, 0]])
    before, points = model.to_bytes(), np.array([[0, 1], vector], float)
    with pytest.raises(InputError, match=message):
        model.update(pa.table({"vector": vectors(points), "probability": [1.0, probability]}))
    with pytest.raises(InputError, match=message):
        model.partial_fit(points, [1.0, probability])
    with pytest.raises(InputError, match=message.replace("row 2", "row 1")):
        model.learn_one(vector, probability)
    assert model.to_bytes() == before


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="2 tuples, and probabilities of shape"):
        PStream().partial_fit([[0], [1]], [1, 1, 1])
    with pytest.raises(LimitError, match="5,000 features"):
        PStream().learn_one(np.zeros(5_000))


def test_the_thresholds_must_leave_room_for_transitional_clusters():
    with pytest.raises(SettingsError, match=r"above 0\.05 and below 0\.1871"):
        ClusterSettings(weak_probability=0.2)
    with pytest.raises(SettingsError, match=r"must be above 0\.2236"):
        ClusterSettings(strong_probability=0.2)
    assert 0.05 < ClusterSettings(strong_probability=0.4).weak_below < (0.4 * 0.05) ** 0.5


def test_generated_gaussians_jump_drift_and_hold_noise_as_asked():
    def means(part):
        points, labels = matrix(part["vector"]), numbers(part["label"])
        return np.array([points[labels == label].mean(axis=0) for label in range(10)])

    def moves(**shape):
        stream = gaussians(20_000, clusters=10, **shape)
        assert stream.equals(gaussians(20_000, clusters=10, **shape))
        return np.linalg.norm(means(stream[:10_000]) - means(stream[10_000:]), axis=1)

    assert (moves() > 0.5).all()
    assert (moves(jump_share=0.2) > 0.5).sum() == 2
    np.testing.assert_allclose(moves(jump_every=None, drift=0.3), 0.3, atol=0.03)
    noisy = gaussians(20_000, noise=0.1, min_probability=0.4)
    assert np.mean(numbers(noisy["label"]) == -1) == pytest.approx(0.1, abs=0.01)
    assert numbers(noisy["probability"]).min() == pytest.approx(0.4, abs=0.001)
    with pytest.raises(SettingsError, match="clusters = 0"):
        generate_gaussians(10, clusters=0)


@pytest.mark.parametrize("handling", ["tiers", "merge"])
def test_distances_kept_from_the_last_tuple_equal_those_of_a_loaded_model(handling):
    random = np.random.default_rng(3)
    points = random.normal(size=(900, 10)) + 6 * (np.arange(900) // 300)[:, None]
    for row in range(1, len(points)):
        repeated = random.random(10) < random.choice([0, 0.9, 1])
        points[row, repeated] = points[row - 1, repeated]
    records = pa.table({"vector": vectors(points), "probability": random.uniform(0.3, 1, 900)})
    settings = {"micro_clusters": 11, "sampling_error": 0.4, "outlier_handling": handling}
    kept, loaded = PStream(**settings), PStream(**settings)
    kept.update(records)
    for start in range(0, len(records), 3):
        loaded = loaded.copy()
        loaded.update(records.slice(start, 3))
    assert loaded.clusters() == kept.clusters()
