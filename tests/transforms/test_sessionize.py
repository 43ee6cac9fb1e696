import random
from datetime import UTC, datetime

import apache_beam as beam
import pytest
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.transforms.window import Sessions, TimestampedValue

from driftmine.transforms import ParseHits, ReadHits, Sessionize, ToRows
from oracles.sessions import Hit, sessions_of
from support.beam_runs import run_pipeline
from support.hits import as_oracle_sessions, hit_table, random_hits


@pytest.mark.parametrize("seed", range(4))
def test_uncapped_sessions_equal_beams_own(seed):
    chance = random.Random(seed)
    gap, hits = chance.randint(20, 90), random_hits(chance, 1_500, 6_000, 15)
    rows = [
        {"stream": hit.stream, "visitor": f"user {hit.visitor}", "page": hit.page, "time": hit.time}
        for hit in hits
    ]

    def span(group, window=beam.DoFn.WindowParam):
        return *group[0], int(window.start), int(window.end), sorted(set(group[1])), len(group[1])

    def build(pipeline):
        created = pipeline | beam.Create(rows)
        theirs = (
            created
            | beam.Map(
                lambda r: TimestampedValue(((r["stream"], r["visitor"]), r["page"]), r["time"])
            )
            | beam.WindowInto(Sessions(gap))
            | beam.GroupByKey()
            | beam.Map(span)
        )
        ours = created | Sessionize(
            gap=f"{gap}s",
            max_session=None,
            shards=seed + 1,
            window=f"{chance.randint(200, 2_000)}s",
        )
        return {"theirs": theirs, "ours": ours.sessions | ToRows()}

    out = run_pipeline(build)
    ours = [
        (
            r["stream"],
            r["visitor"],
            r["start"].timestamp(),
            r["time"].timestamp(),
            r["pages"],
            r["hits"],
        )
        for r in out["ours"]
    ]
    assert sorted(ours) == sorted(out["theirs"])
    assert len(ours) > 500


def test_capped_sessions_with_evidence_equal_their_definition_in_batch():
    hits = random_hits(random.Random(5), 3_000, 6_000, 6)
    tables = [hit_table(hits[start::7]) for start in range(7)]

    def build(pipeline):
        made = (
            pipeline | beam.Create(tables) | Sessionize(gap="40s", max_session="90s", window="10m")
        )
        return {"sessions": made.sessions}

    assert as_oracle_sessions(run_pipeline(build)["sessions"]) == sessions_of(hits, 40, 90)


def test_streaming_sessions_equal_their_definition_under_disorder():
    chance = random.Random(6)
    hits = random_hits(chance, 800, 2_000, 6)
    arrivals = sorted((hit.time + chance.randrange(100), hit) for hit in hits)
    stream = Stream()
    for start in range(0, len(arrivals), 40):
        batch = [hit for _, hit in arrivals[start : start + 40]]
        stream.advance_watermark_to(arrivals[start][0] - 100)
        stream.add_elements([TimestampedValue(hit_table(batch), min(hit.time for hit in batch))])
    stream.advance_watermark_to_infinity()

    def build(pipeline):
        made = pipeline | stream | Sessionize(gap="40s", max_session="90s", shards=2)
        return {"sessions": made.sessions, "late": made.late}

    out = run_pipeline(build, streaming=True)
    assert as_oracle_sessions(out["sessions"]) == sessions_of(hits, 40, 90)
    assert out["late"] == []


def test_a_timer_closes_a_quiet_visitors_session_and_a_late_hit_is_kept():
    def visit(time):
        return [TimestampedValue({"visitor": "a", "page": "/"}, time)]

    stream = Stream().add_elements(visit(100)).advance_watermark_to(5_000)
    stream.add_elements(visit(150)).add_elements(visit(6_000)).advance_watermark_to_infinity()

    def released_at(row, timestamp=beam.DoFn.TimestampParam):
        return row["start"].timestamp(), float(timestamp)

    def build(pipeline):
        made = pipeline | stream | Sessionize()
        return {"sessions": made.sessions | ToRows() | beam.Map(released_at), "late": made.late}

    out = run_pipeline(build, streaming=True)
    assert sorted(out["sessions"]) == [(100, pytest.approx(1_920)), (6_000, pytest.approx(7_860))]
    assert [hit["time"] for hit in out["late"]] == [datetime.fromtimestamp(150, UTC)]


def test_rows_in_session_windows_are_rewindowed():
    hits = [Hit("all", 1, time, "/") for time in (0, 50, 100)]

    def build(pipeline):
        rows = (
            pipeline
            | beam.Create([beam.Row(visitor=hit.visitor, page=hit.page) for hit in hits[:1]] * 3)
            | beam.Map(lambda row: TimestampedValue(row, 10))
            | beam.WindowInto(Sessions(1))
        )
        return {"sessions": (rows | Sessionize()).sessions}

    assert [row["hits"] for row in run_pipeline(build)["sessions"]] == [3]


def test_other_fields_of_a_row_change_nothing():
    others = {"visit": "first", "count": 5, "last": "word"}
    rows = [{"visitor": name, "page": "/", "time": 10, **others} for name in "aabc"]

    def build(pipeline):
        return {"sessions": (pipeline | beam.Create(rows) | Sessionize(shards=1)).sessions}

    sessions = run_pipeline(build)["sessions"]
    assert {row["visitor"]: row["hits"] for row in sessions} == {"a": 2, "b": 1, "c": 1}


def test_files_and_single_lines_give_the_same_hits(tmp_path):
    lines = [
        '192.0.2.1 - - [01/Jul/2025:00:00:01 +0000] "GET /a?secret=1 HTTP/1.1" 200 5',
        '192.0.2.1 - - [01/Jul/2025:00:00:02 +0000] "GET /logo.png HTTP/1.1" 200 5',
        "not a log line",
        '192.0.2.2 - - [01/Jul/2025:00:00:03 +0000] "GET /b HTTP/1.1" 200 5',
    ]
    (tmp_path / "access.log").write_text("\n".join(lines))

    def build(pipeline):
        read = pipeline | ReadHits(str(tmp_path / "*.log"), tmp_path / "key")
        parsed = pipeline | beam.Create(lines) | ParseHits(tmp_path / "key")
        return {
            "read": read.hits,
            "parsed": parsed.hits,
            "bad": read.rejected,
            "bad lines": parsed.rejected,
        }

    out = run_pipeline(build)
    assert sorted(hit["page"] for hit in out["read"]) == ["/a", "/b"]
    assert sorted(out["parsed"], key=str) == sorted(out["read"], key=str)
    assert [row["record"] for row in out["bad"] + out["bad lines"]] == ["not a log line"] * 2
