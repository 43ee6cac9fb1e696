import math
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmine.algorithms.columns import vectors
from driftmine.algorithms.errors import InputError, SettingsError
from driftmine.algorithms.segments.model import AUTO_PREFIX, CosineSegments
from driftmine.algorithms.segments.naming import segment_name
from driftmine.algorithms.segments.sweep import search, sweep
from oracles import segments as oracle

PRESETS = ["default", "paper"]
SIMILARITIES = st.sampled_from([0, 0.5, 0.6, math.sqrt(0.5), 0.8, 0.95, 1])
TABLES = st.integers(1, 7).flatmap(
    lambda width: st.lists(
        st.lists(st.sampled_from([0, 0, 0, 1, 1, 2, 3, 4, 50]), min_size=width, max_size=width),
        min_size=1,
        max_size=60,
    )
)


def visits(count, width=12, types=5, hits=6, seed=0):
    random = np.random.default_rng(seed)
    profiles = random.dirichlet(np.full(width, 0.2), types)
    return random.multinomial(hits, profiles[random.integers(types, size=count)])


def labels_of(model, rows):
    table = model.update(pa.table({"vector": vectors(np.array(rows))}))["labels"]
    return list(zip(table["segment"].to_pylist(), table["segments"].to_pylist(), strict=True))


def assert_follows_the_definition(rows, **settings):
    segments, labels = oracle.segment(rows, **settings)
    model = CosineSegments(**settings)
    assert labels_of(model, rows) == labels
    found = model.segments().to_pydict()
    assert found["segment"] == list(range(len(segments)))
    assert found["size"] == [segment.size for segment in segments]
    assert found["members"] == [segment.members for segment in segments]
    np.testing.assert_allclose(found["vector"], [segment.mean for segment in segments], atol=1e-9)

    counters, primaries = model.describe(), Counter(primary for primary, _ in labels)
    assert (counters["zero_vectors"], counters["overflow"]) == (primaries[None], primaries[-1])
    assert counters["overlapping"] == sum(len(matches) > 1 for _, matches in labels)

    asked = [row[::-1] for row in rows]
    answers = [oracle.match(row, segments, settings["similarity"]) for row in asked]
    assert model.predict(asked).tolist() == [-1 if n is None else n for n, _ in answers]
    assert model.memberships(asked) == [matches for _, matches in answers]


@pytest.mark.parametrize("preset", PRESETS)
@given(rows=TABLES, similarity=SIMILARITIES, cap=st.sampled_from([1, 3, 1_000, 1_000]))
def test_small_tables_follow_the_definition(preset, rows, similarity, cap):
    assert_follows_the_definition(rows, similarity=similarity, preset=preset, max_segments=cap)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("similarity", "width", "hits"), [(0.9, 21, 9), (0.55, 40, 3), (1, 5, 4)])
def test_many_overlapping_segments_follow_the_definition(preset, similarity, width, hits):
    rows = visits(400, width, types=30, hits=hits).tolist()
    assert_follows_the_definition(rows, similarity=similarity, preset=preset)


@pytest.mark.parametrize("scale", [1, 0.1, 1e-90, 1e90])
def test_similarity_one_groups_parallel_vectors_at_any_scale(scale):
    rows = np.outer(np.arange(1, 5_001), [0.3, 0.7, 1.1]) * scale
    model = CosineSegments(similarity=1).partial_fit(rows).partial_fit([[0.3, 0.7, 1.1001]])
    assert model.segments()["size"].to_pylist() == [5_000, 1]


def test_similarity_zero_gives_one_segment():
    assert CosineSegments(similarity=0).partial_fit(np.eye(4)).segments()["size"].to_pylist() == [4]


@pytest.mark.parametrize(("preset", "second"), [("default", [0, 7]), ("paper", [0.5, 4])])
def test_a_tie_goes_to_the_lower_id_and_the_preset_decides_who_moves(preset, second):
    model = CosineSegments(similarity=0.7, preset=preset)
    assert labels_of(model, [[3, 0], [0, 7], [1, 1]])[2] == (0, [0, 1])
    assert model.segments()["vector"].to_pylist() == [[2, 0.5], second]


def test_at_the_cap_every_vector_is_still_counted_and_labelled():
    model = CosineSegments(similarity=0.9, max_segments=1)
    labels = labels_of(model, [[1, 0], [0, 1], [0, 0], [2, 0]])
    assert labels == [(0, [0]), (-1, []), (None, []), (0, [0])]
    assert (model.describe()["overflow"], model.describe()["zero_vectors"]) == (1, 1)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "uint64", "float32"])
def test_vectors_of_any_numeric_type_come_back_with_their_labels(dtype):
    rows = visits(50)
    records = pa.table({"vector": vectors(rows.astype(dtype)), "note": np.arange(50)}).slice(7)
    labels = CosineSegments(similarity=0.8).update(records)["labels"]
    assert labels.select(["vector", "note"]) == records
    assert labels["segments"].type == pa.list_(pa.int64())
    assert labels["segment"].to_pylist() == [n for n, _ in oracle.segment(rows[7:], 0.8)[1]]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_sweep_counts_what_the_definition_finds(preset):
    rows = visits(120).tolist()
    trials = sweep(rows, preset=preset)
    assert [trial.angle for trial in trials] == list(range(0, 91, 10))
    for trial in trials:
        segments, labels = oracle.segment(rows, math.cos(math.radians(trial.angle)), preset)
        segments.sort(key=lambda segment: -segment.size)
        sizes = [segment.size for segment in segments]
        pairs = combinations(segments[: min(trial.leading, 12)], 2)
        closest = max((oracle.cosine(a.mean, b.mean) for a, b in pairs), default=0)
        assert trial.closest == pytest.approx(closest)
        assert trial.segments == len(segments)
        assert trial.overlapping == sum(len(matches) > 1 for _, matches in labels)
        assert sum(sizes[: trial.leading - 1]) < 108 <= sum(sizes[: trial.leading])


def test_the_search_finds_the_angle_at_which_overlap_begins():
    # The third vector is 26.57° from the first and 63.43° from the second.
    found = search([[1, 0], [0, 1], [2, 1]])
    assert found.angle == pytest.approx(math.degrees(math.atan(2)), abs=0.01)
    assert (found.segments, found.overlapping) == (2, 0)


def test_the_search_stays_below_a_right_angle():
    found = search(np.eye(3))
    assert 89.9 < found.angle < 90 and found.segments == 3


def test_auto_is_fixed_by_the_prefix_alone():
    rows = visits(AUTO_PREFIX)
    model = CosineSegments().partial_fit(rows[:-1])
    assert (model.waiting, model.describe()["similarity"]) == (AUTO_PREFIX - 1, None)
    later = np.vstack([rows[-1:], visits(3_000, types=40, seed=1)])
    model.partial_fit(later)
    assert model.similarity == CosineSegments().partial_fit(rows).similarity
    fixed = CosineSegments(similarity=model.similarity).partial_fit(rows[:-1]).partial_fit(later)
    assert model.segments() == fixed.segments()


@pytest.mark.parametrize(("common", "hits"), [(0, 8), (3, 5_000)])
def test_auto_finds_planted_types_whether_far_apart_and_noisy_or_close_and_tight(common, hits):
    random = np.random.default_rng(0)
    profiles = 0.1 + common + 4 * np.eye(5)
    planted = random.integers(5, size=AUTO_PREFIX)
    rows = random.multinomial(hits, (profiles / profiles.sum(1))[planted])
    found = np.array([segment for segment, _ in labels_of(CosineSegments(), rows)])
    largest = [Counter(planted[found == segment]) for segment, _ in Counter(found).most_common(5)]
    majorities = dict(kinds.most_common(1)[0] for kinds in largest)
    assert len(majorities) == 5
    assert sum(majorities.values()) > 0.9 * AUTO_PREFIX


def test_a_stream_of_zero_vectors_has_no_segment():
    model = CosineSegments().partial_fit(np.zeros((3, 2)))
    assert model.segments().num_rows == 0
    assert model.predict([[1, 1]]).tolist() == [-1]
    assert model.finish()["labels"]["segment"].null_count == 3


def test_named_columns_are_matched_by_name_and_name_the_segments():
    model = CosineSegments(similarity=0.9).partial_fit(pd.DataFrame({"news": [3], "sport": [1]}))
    model.partial_fit(pa.table({"sport": [1], "news": [3]})).learn_one({"sport": 2})
    assert model.copy().segments()["name"].to_pylist() == ["news 75% + sport 25%", "sport 100%"]
    with pytest.raises(InputError, match="no column 'music'"):
        model.learn_one({"music": 1})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, -1], "column 2: -1.0 is not a count"),
        ([1e200, 1], r"column 1: 1e\+200 is not a count"),
        ([0, 1e-200], "column 2: 1e-200 is not a count"),
        ([1, math.nan], "column 2: nan is missing or not finite"),
        ([1, None], "column 2: None is not a number"),
        ([1, "2"], "column 2: '2' is not a number"),
        ([1, 2, 3], "3 columns; the model has 2"),
    ],
)
def test_a_bad_vector_is_refused_with_its_place(row, message):
    model = CosineSegments().partial_fit([[1, 2]])
    with pytest.raises(InputError, match=message):
        model.partial_fit([row])
    with pytest.raises(InputError, match=message):
        model.learn_one(row)
    assert model.waiting == 1


@pytest.mark.parametrize("similarity", [-0.1, 1.01, "nan", "high", True])
def test_a_bad_similarity_is_refused_with_the_range(similarity):
    with pytest.raises(SettingsError, match="from 0 to 1, or auto"):
        CosineSegments(similarity=similarity)


@pytest.mark.parametrize(
    ("vector", "name"),
    [
        ([31, 62, 7, 0], "b 62% + a 31%"),
        ([1, 1, 1, 1], "a 25% + b 25% + c 25%"),
        ([0, 0, 0, 0], "no hits"),
    ],
)
def test_names(vector, name):
    assert segment_name(vector, "abcd") == name


@pytest.mark.parametrize(("cell", "message"), [(-1, "is not a count"), (None, "is missing")])
def test_a_bad_whole_number_in_a_stream_is_refused_with_its_place(cell, message):
    column = pa.array([[1, 2], [3, 4], [5, cell]], pa.list_(pa.int32(), 2))
    with pytest.raises(InputError, match=f"row 3, column 2: .* {message}"):
        CosineSegments().update(pa.table({"vector": column}))
