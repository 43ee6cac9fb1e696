"""What the report says, against the tables and against what was planted. No browser is used."""

# ruff: noqa: F811 (the imported fixtures)

import json
import re
from collections import Counter
from datetime import datetime, timedelta

import pytest

from driftmine.algorithms.synthetic.logs import log_truth
from driftmine.results import open_output
from driftmine.results.report.build import build_report
from driftmine.results.report.content import report_content
from driftmine.results.report.scope import Scope
from driftmine.results.shifts import shifts
from support.reports import (  # noqa: F401
    MARKUP,
    START,
    baskets,
    hosts,
    log_line,
    marked_up,
    mine_generated,
    mine_text,
    shifting,
    tuples,
)
from support.runs import run


def view_of(folder, **choices):
    return report_content(open_output(folder), **choices)["views"][0]


def sentences(view):
    return [finding.text for finding in view["findings"]]


def pattern_rows(view):
    """By items, with the items of the row that stands for each."""
    chart = view["patterns"]["chart"]

    def spelled(row):
        return tuple(chart["items"][item] for item in row["items"])

    return {
        spelled(row): row | {"leader": spelled(leader)}
        for leader in chart["rows"]
        for row in [leader, *leader["similar"]]
    }


def test_the_first_finding_is_the_planted_shift(shifting):
    view = view_of(shifting)
    assert re.match(
        r"From 7 March \S+, /offers rose from \d(\.\d)?% to [34]\d%", sentences(view)[0]
    )
    (change,) = view["drift"]["changes"]
    began = datetime.fromisoformat(f"{change['mark']}Z")
    assert abs(began - log_truth().shift_time) < timedelta(minutes=30)
    assert began == shifts(open_output(shifting), "all")[0].began
    planted = pattern_rows(view)[tuple(sorted(log_truth().new_type.page_set))]
    assert planted["trend"] == "emerging"


def test_a_steady_log_has_no_trend(tmp_path):
    view = view_of(mine_generated(tmp_path, 120_000, "--window", 3_000, shift_at=1))
    rows = pattern_rows(view).values()
    assert len(rows) > 100
    assert not any(row["trend"] for row in rows)
    assert not any(card["trend"] for card in view["segments"]["leading"])
    assert "No pattern rose or fell by more than chance explains." in sentences(view)
    assert view["gaps"] == []


@pytest.mark.parametrize("days", [(None, None), (2, 5)])
def test_segments_agree_with_the_sessions(shifting, days):
    since, until = (day and START + timedelta(days=day) for day in days)
    output = open_output(shifting)
    sessions = output.table("sessions", since=since, until=until).to_pylist()
    categories = output.summary["streams"]["all"]["vectors"]["categories"]
    section = view_of(shifting, since=since, until=until)["segments"]
    cards, sizes = section["leading"], Counter(row["segment"] for row in sessions)
    assert {row["id"]: row["size"] for row in cards + section["tail"]} == sizes
    assert list(map(sum, section["chart"]["counts"]))[:-1] == [card["size"] for card in cards]
    assert section["hits"] == sum(row["hits"] for row in sessions)

    def share_of_hits(rows, name):
        return sum(r["vector"][categories.index(name)] for r in rows) / sum(r["hits"] for r in rows)

    for card in cards:
        own = [row for row in sessions if row["segment"] == card["id"]]
        for entry in card["profile"]:
            assert entry["share"] == pytest.approx(share_of_hits(own, entry["name"]))
            assert entry["site"] == pytest.approx(share_of_hits(sessions, entry["name"]))
        seen = Counter(page for row in own for page in set(row["pages"]))
        assert [page["share"] for page in card["pages"]] == [
            count / len(own) for _, count in seen.most_common(5)
        ]
        assert all(page["share"] == seen[page["name"]] / len(own) for page in card["pages"])
        assert card["overlaps"] == [
            None if other is card else sum(other["id"] in r["segments"] for r in own) / len(own)
            for other in cards
        ]


def test_a_range_leaves_out_a_shift_that_lies_outside_it(shifting):
    early = view_of(shifting, until=START + timedelta(days=4))
    assert early["drift"]["count"] == 0
    assert not early["patterns"]["rising"]
    noticed = shifts(open_output(shifting), "all")[0].noticed
    assert sentences(view_of(shifting, since=noticed))[0] == sentences(view_of(shifting))[0]
    assert "No session closed in this range" in build_report(open_output(shifting), until=START)


def test_patterns_emerge_fade_and_are_grouped(baskets):
    rows = pattern_rows(view_of(baskets))
    assert rows["lime", "nachos", "salsa"]["trend"] == "emerging"
    assert (rows["tea",]["trend"], rows["tea",]["support"]) == ("fading", None)
    assert rows["bread",]["trend"] == rows["=1+1", "@cmd;-2"]["trend"] == ""
    assert rows["bread",]["line"] == pytest.approx([0.5] * len(rows["bread",]["line"]), abs=0.01)
    for row in open_output(baskets).table("current_patterns").to_pylist():
        assert rows[tuple(row["items"])]["support"] == pytest.approx(row["support"], rel=1e-3)
        assert rows[tuple(row["items"])]["count"] == row["count"]


def test_a_row_stands_only_for_patterns_of_mostly_the_same_sessions(shifting):
    visits = [set(pages) for pages in open_output(shifting).table("sessions")["pages"].to_pylist()]
    rows = pattern_rows(view_of(shifting))
    folded = {items: row["leader"] for items, row in rows.items() if row["leader"] != items}
    assert len(folded) > 50
    for pair in folded.items():
        holding = [[visit.issuperset(items) for items in pair] for visit in visits[-3_000:]]
        assert sum(map(all, holding)) > 0.5 * sum(map(any, holding))


def test_a_pattern_that_a_filter_hid_is_not_said_to_emerge(tmp_path):
    # At first `a` comes only with `b`, so its closure is too long to be reported.
    text = "a b\nc\n" * 500 + "a\nc\n" * 500
    options = ["--window", 500, "--max-length", 1]
    rows = pattern_rows(view_of(mine_text(tmp_path, "patterns", text, *options, name="b.dat")))
    assert (rows["a",]["before"], rows["a",]["trend"]) == (None, "")


def test_a_change_of_tuples_names_the_feature_that_moved(tuples):
    view = view_of(tuples)
    move = view["drift"]["changes"][-1]["moves"][0]
    assert (move["name"], move["after"] - move["before"]) == ("load", pytest.approx(5, abs=0.2))
    frames, output = view["clusters"]["chart"]["frames"], open_output(tuples)
    assert frames[0]["model"] < frames[-1]["model"]
    last = output.table("current_snapshots").to_pylist()
    assert dict(zip(frames[-1]["id"], frames[-1]["size"], strict=True)) == {
        row["cluster"]: row["size"] for row in last
    }
    assert frames[-1]["states"][2] == sum(row["state"] == "strong" for row in last)
    tiers = output.table("assignments")["tier"].to_pylist()
    assert sum(view["fit"]["chart"]["unfitted"]) == len(tiers) - tiers.count(1)


def test_timed_tuples_have_a_range_and_gaps(tmp_path):
    seconds = [*range(3_000), *range(9_000, 12_000)]
    lines = [f"{(START + timedelta(seconds=n)).isoformat()},{n % 7},{n % 11}" for n in seconds]
    text = "\n".join(["at,x,y", *lines])
    folder = mine_text(tmp_path, "clusters", text, "--time", "at", name="readings.csv")
    assert [gap.seconds for gap in view_of(folder)["gaps"]] == [6_000]
    since = START + timedelta(seconds=10_000)
    assert view_of(folder, since=since)["records"] == 2_000
    assert "No tuple falls in this range" in build_report(open_output(folder), until=START)


def test_the_largest_streams_are_shown_and_the_rest_listed(hosts):
    output = open_output(hosts)
    content = report_content(output)
    listed = [(view["name"], view["records"]) for view in content["views"]] + content["others"]
    assert listed == [(stream, output.records(stream)) for stream in output.streams]
    assert len(content["others"]) == 2
    alone = build_report(output, output.streams[-1])
    assert [stream for stream in output.streams if stream in alone] == output.streams[-1:]
    assert view_of(hosts, stream=output.streams[1]) == content["views"][1]


def test_a_large_last_commit_is_read_only_for_streams_that_need_it(tmp_path):
    def rows(stream, count):
        return f'{{"s": "{stream}", "items": ["a"]}}\n' * count

    options = ["--stream-field", "s", "--window", 100]
    mine_text(tmp_path, "patterns", rows("old", 90), "--incremental", *options, name="1.jsonl")
    text = rows("old", 15) + rows("new", 50)
    output = open_output(
        mine_text(tmp_path, "patterns", text, "--finalize", *options, name="2.jsonl")
    )

    def positions(stream, most_rows):
        history = Scope(output, [stream], None, None).history("patterns", most_rows)
        return sorted(at for _, batch in history for at in batch["position"].to_pylist())

    assert positions("old", None) == [*range(10, 101, 10), 105]
    assert positions("old", 1) == [*range(10, 91, 10), 105]
    assert positions("new", 1) == [*range(10, 51, 10)]


def test_a_gap_is_found(marked_up):
    (gap,) = view_of(marked_up)["gaps"]
    assert gap == (START + timedelta(hours=5), START + timedelta(hours=7))


def test_markup_stays_text_and_addresses_stay_out(marked_up):
    page = (marked_up / "report.html").read_text()
    assert open_output(marked_up).summary["rejected"] == 1
    assert not any(text in page for text in [*MARKUP, "198.51.100.77", "10.9.0."])
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert set(data["views"][0]["patterns"]["items"]) == set(MARKUP)
    assert "Copyright" in page
    assert len(page.encode()) < 5_000_000


@pytest.mark.parametrize(
    ("command", "name", "text", "options", "said"),
    [
        ("clickstream", "a.log", "", [], "holds no usable records"),
        ("clickstream", "a.log", log_line(0, 1, "/a.png"), [], "Every request was filtered out"),
        ("clickstream", "a.log", log_line(0, 1, "/"), [], "1 session ·"),
        ("clickstream", "a.log", log_line(0, 1, "/"), ["--incremental"], "been mined yet"),
        ("patterns", "a.dat", "1 2\n", [], "no earlier report"),
        ("patterns", "a.dat", "1\n2\n3\n", ["--support", 0.9], "Nothing stands out"),
        ("clusters", "a.csv", "x\n1\n1\n", [], "Map of the clusters"),
        ("clusters", "a.csv", "x,y\n1,2\n3,4\n", ["--incremental"], "has not ended"),
    ],
)
def test_tiny_and_unfinished_outputs(tmp_path, command, name, text, options, said):
    assert said in build_report(
        open_output(mine_text(tmp_path, command, text, *options, name=name))
    )


def test_the_command_replaces_only_its_own_file(shifting, tuples, tmp_path, capsys):
    (shifting / "report.html").write_text("old")
    run("report", shifting, "--since", "2025-03-08")
    assert "from 8 March 2025 00:00" in (shifting / "report.html").read_text()
    (other := tmp_path / "mine.html").write_text("old")
    run("report", shifting, "--to", other, code=2)
    assert other.read_text() == "old"
    run("report", shifting, "--to", other, "--overwrite")
    assert other.read_text().startswith("<!doctype html>")
    run("report", tuples, "--since", "2025-03-08", code=1)
    assert "have no times" in capsys.readouterr().err
