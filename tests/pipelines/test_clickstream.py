import gzip
import json
import random
import stat
import subprocess
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from driftmine.algorithms.synthetic.logs import generate_log
from driftmine.results import open_output
from support.runs import (
    assert_same_results,
    assert_same_rows,
    file_states,
    mine,
    rows_in_folder,
    run,
    summary_of,
    tables_of,
)

LINE = '{} - - [01/Jul/2025:00:00:{:02d} +0000] "GET {} HTTP/1.1" 200 5\n'


def test_every_line_and_hit_is_accounted_for(one_run, log_lines):
    summary, sessions = summary_of(one_run), rows_in_folder(one_run, "sessions")
    assert summary["lines"] == len(log_lines)
    assert summary["accepted"] == sum(row["hits"] for row in sessions)
    assert summary["pending"] == 0
    assert summary["filtered"] == sum(summary["reasons"]["filtered"].values())
    assert sorted(row["position"] for row in sessions) == list(range(1, len(sessions) + 1))
    assert all(sum(row["vector"]) == row["hits"] for row in sessions)
    assert sum(row["size"] for row in rows_in_folder(one_run, "segments")) == len(sessions)
    for table, count in summary["tables"].items():
        assert rows_in_folder(one_run, table) == open_output(one_run).table(table).to_pylist()
        assert len(rows_in_folder(one_run, table)) == count


def test_shuffled_and_split_files_give_the_same_tables(one_run, log_lines, tmp_path, output):
    lines = random.Random(1).sample(log_lines, len(log_lines))
    (tmp_path / "b.log").write_bytes(b"".join(lines[:5_000]))
    (tmp_path / "a.log.gz").write_bytes(gzip.compress(b"".join(lines[5_000:20_000]), 1))
    (tmp_path / "c.log").write_bytes(b"".join(lines[20_000:]))
    assert_same_results(mine("clickstream", tmp_path, output=output), one_run)


def test_many_small_files_keep_their_streams_and_their_formats(log_lines, tmp_path):
    lines = log_lines[:3_000]
    lines[1_000:1_500] = [b"example.com:443 " + line for line in lines[1_000:1_500]]
    for folder, size in (("few", 500), ("many", 50)):
        (tmp_path / folder).mkdir()
        for start in range(0, len(lines), size):
            name = f"{'shop' if start < 2_000 else 'blog'}.log.{start:04d}"
            (tmp_path / folder / name).write_bytes(b"".join(lines[start : start + size]))
    options = "--stream-by=input", "--hits=all", "--visitor-key", tmp_path / "key"
    few, many = (
        mine("clickstream", tmp_path / folder, *options, output=tmp_path / f"{folder}-out")
        for folder in ("few", "many")
    )
    assert_same_results(many, few)
    hits = Counter()
    for session in rows_in_folder(many, "sessions"):
        hits[session["stream"]] += session["hits"]
    for rejected in rows_in_folder(many, "rejected"):
        hits[Path(rejected["source"]).name.partition(".")[0]] += 1
    assert hits == {"shop": 2_000, "blog": 1_000}


@pytest.mark.parametrize(
    "options",
    [
        "--batch-rows 700 --shards 5 --direct_num_workers 3",
        "--slice-megabytes 0.08 --direct_num_workers 1",
        # With no Prism to be found, DirectRunner neither downloads one nor picks another engine.
        "--runner DirectRunner --prism_location /no/such/prism",
        "--runner BundleBasedDirectRunner",
    ],
)
def test_batches_workers_and_runners_make_no_difference(one_run, whole_log, output, options):
    assert_same_results(mine("clickstream", whole_log, *options.split(), output=output), one_run)


def test_each_stream_is_mined_as_if_it_were_alone(tmp_path):
    lines = b"".join(generate_log(9_000, days=1, hosts=3)).splitlines(keepends=True)
    (tmp_path / "all.log").write_bytes(b"".join(lines))
    (tmp_path / "shop1.example.com.log").write_bytes(
        b"".join(line for line in lines if line.startswith(b"shop1."))
    )
    together = mine("clickstream", tmp_path / "all.log", "--stream-by=host", output=tmp_path / "a")
    alone = mine("clickstream", tmp_path / "shop1*", "--stream-by=input", output=tmp_path / "b")
    assert len(open_output(together).streams) == 3
    every = tables_of(together)
    for name, rows in tables_of(alone).items():
        if name != "rejected":
            own = [row for row in every[name] if row["stream"] == "shop1.example.com"]
            assert_same_rows(own, rows, name)


def test_no_address_query_or_key_is_in_the_output(tmp_path):
    lines = [LINE.format("203.0.113.77", second, "/page?token=hunter2") for second in range(30)]
    (tmp_path / "access.log").write_text("".join(lines))
    run("clickstream", tmp_path / "access.log", "--output", tmp_path / "out", "--incremental")
    run("clickstream", "--output", tmp_path / "out", "--finalize")
    key = tmp_path / "out.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    stored = (
        b"".join(file_states(tmp_path / "out").values()) + str(tables_of(tmp_path / "out")).encode()
    )
    assert b"/page" in stored
    for secret in (b"203.0.113.77", b"hunter2", key.read_bytes().strip()):
        assert secret not in stored
    other = mine("clickstream", tmp_path / "access.log", output=tmp_path / "other")
    assert (
        tables_of(other)["sessions"][0]["visitor"]
        != tables_of(tmp_path / "out")["sessions"][0]["visitor"]
    )


def test_a_bad_line_is_kept_with_its_place_and_reason(tmp_path):
    good = LINE.format("192.0.2.1", 1, "/")
    (tmp_path / "access.log").write_text(
        good * 3 + "\nnonsense\n" + good.replace("Jul", "Jux") + good
    )
    output = mine("clickstream", tmp_path / "access.log", output=tmp_path / "out")
    rejected = rows_in_folder(output, "rejected")
    assert [(row["source"], row["place"]) for row in rejected] == [
        (str(tmp_path / "access.log"), place) for place in (5, 6)
    ]
    assert rejected[0]["record"] == "nonsense"
    summary = summary_of(output)
    assert (summary["accepted"], summary["rejected"], summary["skipped"]) == (4, 2, 1)
    assert set(summary["reasons"]["rejected"]) == {row["reason"] for row in rejected}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.log", None, "no such file"),
        ("prose.log", b"It was a dark and stormy night.\n" * 50, "nearest format"),
        (
            "cut.log.gz",
            gzip.compress(LINE.format("a", 1, "/").encode() * 9_000)[:-200],
            "truncated",
        ),
    ],
    ids=["missing", "unreadable", "truncated"],
)
def test_bad_input_fails_clearly_and_leaves_earlier_results(
    tmp_path, capsys, name, content, message
):
    (tmp_path / "good.log").write_text(LINE.format("192.0.2.1", 1, "/"))
    before = tables_of(mine("clickstream", tmp_path / "good.log", output=tmp_path / "out"))
    if content:
        (tmp_path / name).write_bytes(content)
    mine("clickstream", tmp_path / name, "--overwrite", output=tmp_path / "out", code=1)
    error = capsys.readouterr().err
    assert name in error
    assert message in error
    assert "Traceback" not in error
    assert tables_of(tmp_path / "out") == before


def test_results_are_replaced_only_when_asked(tmp_path, capsys):
    for name in "ab":
        (tmp_path / f"{name}.log").write_text(LINE.format("192.0.2.1", 1, f"/{name}"))
    output = mine("clickstream", tmp_path / "a.log", output=tmp_path / "out")
    (output / "sessions" / "notes.txt").write_text("the user's own")
    before = file_states(output)
    mine("clickstream", tmp_path / "b.log", output=output, code=1)
    assert "--overwrite" in capsys.readouterr().err
    assert file_states(output) == before
    mine("clickstream", tmp_path / "b.log", "--overwrite", output=output)
    assert [row["pages"] for row in rows_in_folder(output, "sessions")] == [["/b"]]
    assert (output / "sessions" / "notes.txt").exists()


@pytest.mark.parametrize("content", ["", LINE.format("192.0.2.1", 1, "/logo.png")])
def test_an_empty_result_is_explained(tmp_path, capsys, content):
    (tmp_path / "access.log").write_text(content)
    run("clickstream", tmp_path / "access.log", "--output", tmp_path / "out")
    assert ("--hits all" if content else "no records") in capsys.readouterr().out
    assert summary_of(tmp_path / "out")["lines"] == len(content.splitlines())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--support 2", "at most 1"),
        ("--gap soon", "such as 90s"),
        ("--similarity 1.5", "from 0 to 1"),
        ("--micro-clusters 0", "at least"),
        ("--category shop", "NAME=GLOB"),
        ("--suport 0.1", "did you mean --support"),
        ("--visitor-key {out}/key", "outside the output"),
    ],
)
def test_bad_settings_fail_before_the_job_starts(whole_log, tmp_path, capsys, options, message):
    out = tmp_path / "out"
    run("clickstream", whole_log, "--output", out, *options.format(out=out).split(), code=2)
    assert message in capsys.readouterr().err
    assert not (out / "summary.json").exists()


def test_a_config_holds_every_option_and_the_command_line_wins(tmp_path):
    (tmp_path / "access.log").write_text(LINE.format("192.0.2.1", 1, "/shop/hat"))
    (tmp_path / "job.toml").write_text(
        f"""
        inputs = ["{tmp_path}/access.log"]
        output = "{tmp_path}/out"
        max-session = "none"
        gap = "10m"
        category = ["shop=/shop/*"]
        [beam]
        direct_num_workers = 1
        """
    )
    run("clickstream", "--config", tmp_path / "job.toml", "--gap", "5m")
    summary = summary_of(tmp_path / "out")
    assert (summary["settings"]["gap"], summary["settings"]["max_session"]) == ("5m", "none")
    assert summary["streams"]["all"]["vectors"]["categories"] == ["shop", "other"]


def test_standard_input_through_the_real_command(tmp_path):
    text = LINE.format("192.0.2.1", 1, "/\x1b[31m[bold]") + "nonsense\n" + LINE.format("b", 2, "/")
    command = [sys.executable, "-m", "driftmine.pipelines", "clickstream", "-", "--output", "out"]
    done = subprocess.run(command, input=text, text=True, capture_output=True, cwd=tmp_path)
    assert done.returncode == 0
    assert all(
        line.startswith(("Compiling", "Reading", "Mining")) for line in done.stderr.splitlines()
    )
    assert "[bold]" in done.stdout
    assert "\x1b" not in done.stdout
    assert [row["source"] for row in rows_in_folder(tmp_path / "out", "rejected")] == ["-"]


def test_nasa_has_the_known_sessions(data, tmp_path):
    options = ["--hits", "all", "--max-session", "none"]
    output = mine("clickstream", data / "nasa-july-1995.log.gz", *options, output=tmp_path / "out")
    hits = open_output(output).table("sessions")["hits"].to_pylist()
    assert (sum(hits), len(hits), max(hits)) == (200_000, 19_192, 1_179)


def test_nasas_largest_segments_are_distinct_and_named(data, tmp_path, capsys):
    run("clickstream", data / "nasa-july-1995.log.gz", "--output", tmp_path / "out")
    printed = capsys.readouterr().out
    segments = sorted(rows_in_folder(tmp_path / "out", "segments"), key=lambda row: -row["size"])
    assert 5 <= len(segments) <= 50
    directions = [np.array(row["vector"]) / np.linalg.norm(row["vector"]) for row in segments[:8]]
    assert max(one @ other for one, other in combinations(directions, 2)) < 0.7
    assert len({row["name"].split()[0] for row in segments[:8]}) == 8
    for expected in ("Segments", "/shuttle/countdown", "Patterns", "Model changes", "asset"):
        assert expected in printed
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["lines"] == 200_000
