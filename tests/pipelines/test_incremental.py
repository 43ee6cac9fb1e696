import gzip
import json
import resource
import shutil
from collections import Counter

import pytest

from driftmine.pipelines import running, spooling
from driftmine.pipelines.options import ClickstreamOptions
from driftmine.results import open_output
from driftmine.results.store import exclusive
from support.runs import assert_same_results, file_states, mine, rows_in_folder, summary_of

LINE = '192.0.2.{} - - [{:02d}/Jul/2025:{:02d}:{:02d}:00 +0000] "GET /{} HTTP/1.1" 200 5\n'


def day(number):
    """A hit every 10 minutes."""
    return "".join(LINE.format(n % 7, number, n // 6, n % 6 * 10, n % 3) for n in range(144))


def step(logs, output, *options, code=0):
    return mine("clickstream", logs, "--incremental", *options, output=output, code=code)


def test_growing_rotated_and_compressed_logs_give_the_tables_of_one_run(
    one_run, log_lines, tmp_path, output
):
    text, log = b"".join(log_lines), tmp_path / "access.log"
    cuts = [len(b"".join(log_lines[:count])) for count in (300, 9_000, 15_000, 24_000)]
    log.write_bytes(text[: cuts[0] + 17])
    step(tmp_path, output)
    assert summary_of(output)["lines"] == 300
    assert any("unfinished line" in note for note in summary_of(output)["notes"])

    log.write_bytes(text[: cuts[1]])
    step(tmp_path, output, "--shards", "3")
    assert summary_of(output)["pending"] == summary_of(output)["accepted"]
    assert any("wait until" in note for note in summary_of(output)["notes"])

    # Rotated after it grew some more, and caught while it is being compressed.
    (tmp_path / "access.log.1").write_bytes(text[: cuts[2]])
    (tmp_path / "access.log.1.gz").write_bytes(gzip.compress(text[: cuts[2]], 1))
    log.write_bytes(text[cuts[2] : cuts[3]])
    step(tmp_path, output)
    assert summary_of(output)["lines"] == 24_000

    (tmp_path / "access.log.1").unlink()
    (tmp_path / "access.log.1.gz").rename(tmp_path / "access.log.2.gz")
    (tmp_path / "earlier-copy").write_bytes(text[: cuts[1]])
    log.write_bytes(text[cuts[2] :])
    step(tmp_path, output)
    summary = summary_of(output)
    mined = sum(row["hits"] for row in rows_in_folder(output, "sessions"))
    assert 0 < summary["pending"] == summary["accepted"] - mined < mined
    assert rows_in_folder(output, "current_patterns")

    mine("clickstream", "--finalize", output=output)
    assert_same_results(output, one_run)


def test_a_repeated_run_changes_nothing(tmp_path):
    log, output = tmp_path / "access.log", tmp_path / "out"
    log.write_text(day(1) + "192.0.2.1 - - [half")
    for option in ("--incremental", "--finalize"):
        before = file_states(step(log, output, option))
        assert file_states(step(log, output, option)) == before
    assert [row["place"] for row in rows_in_folder(output, "rejected")] == [145]


def test_a_missed_day_is_kept_as_late_and_one_command_takes_it_in(tmp_path):
    logs, output = tmp_path / "logs", tmp_path / "out"
    logs.mkdir()
    options = ["--category", "zero=/0", "--similarity", "0.9", "--window", "50"]
    for number in (1, 2, 4, 5, 3):
        (logs / f"{number}.log").write_text(day(number))
        step(logs, output, *options)
    assert summary_of(output)["late"] == len(rows_in_folder(output, "late")) == 144
    expected = mine("clickstream", logs, *options, output=tmp_path / "expected")

    # The records come from the output's own state, so the logs may be gone by now.
    shutil.rmtree(logs)
    mine("clickstream", "--replay-from", "2025-07-03", "--finalize", output=output)
    assert_same_results(output, expected)
    assert rows_in_folder(output, "late") == []
    assert len(rows_in_folder(output, "sessions")) == summary_of(expected)["tables"]["sessions"]


def test_servers_that_overlap_within_the_margin_are_not_late(tmp_path):
    logs, output = tmp_path / "logs", tmp_path / "out"
    logs.mkdir()
    (logs / "a.log").write_text(day(1))
    step(logs, output, "--lateness", "2h")
    (logs / "b.log").write_text(
        LINE.format(9, 1, 22, 5, "within") + LINE.format(9, 1, 3, 5, "past")
    )
    step(logs, output, "--lateness", "2h")
    assert [row["page"] for row in rows_in_folder(output, "late")] == ["/past"]


def test_metrics_count_lines_rejects_late_records_and_state(tmp_path):
    log = tmp_path / "access.log"
    log.write_text(day(2))
    step(log, tmp_path / "out")
    log.write_text(day(2) + "nonsense\n" + day(1) + day(3))
    key, output = str(tmp_path / "visitors.key"), str(tmp_path / "out")
    options = ClickstreamOptions(inputs=str(log), output=output, visitor_key=key, incremental=True)
    found = running.submit_job(options, []).metrics().query()
    counts = Counter()
    for each in found["counters"]:
        counts[each.key.metric.name] += each.result
    assert (counts["lines"], counts["rejected"], counts["late"]) == (289, 1, 144)
    assert {each.key.metric.name for each in found["distributions"]} == {"state_bytes"}


def test_retention_bounds_the_state_and_refuses_an_older_replay(tmp_path, capsys):
    logs, output = tmp_path / "logs", tmp_path / "out"
    logs.mkdir()
    options = ["--retention", "1d", "--snapshot-retention", "2d", "--category", "zero=/0"]
    options += ["--similarity", "0.9"]
    counts = []
    for number in range(1, 7):
        (logs / f"{number}.log").write_text(day(number))
        step(logs, output, *options)
        counts.append(len(list((output / "_state").iterdir())))
    assert counts[-1] == counts[-2] == counts[-3]
    assert min(row["time"] for row in rows_in_folder(output, "snapshots")).day >= 4
    step(logs, output, *options, "--replay-from", "2025-07-02", code=1)
    assert "beyond retention" in capsys.readouterr().err


@pytest.mark.parametrize("year", ["2026", "2999"])
def test_one_wrong_timestamp_makes_nothing_late(tmp_path, year):
    logs, output = tmp_path / "logs", tmp_path / "out"
    logs.mkdir()
    (logs / "1.log").write_text(day(1) + LINE.format(1, 1, 0, 0, "").replace("2025", year))
    step(logs, output)
    for number in (2, 3):
        (logs / f"{number}.log").write_text(day(number))
        step(logs, output, *(["--finalize"] if number == 2 else []))
    assert summary_of(output)["late"] == 0


def test_settings_and_keys_that_do_not_fit_are_refused_by_name(tmp_path, capsys):
    log, output = tmp_path / "access.log", tmp_path / "out"
    log.write_text(day(1))
    before = file_states(step(log, output))
    step(log, output, "--gap", "10m", "--support", "0.2", code=1)
    error = capsys.readouterr().err
    assert "gap: stored '30m', given '10m'" in error
    assert "support" in error
    (tmp_path / "other.key").write_text("another secret of some length")
    for key, fault in (("other.key", "is not the key"), ("lost.key", "is missing")):
        step(log, output, "--visitor-key", tmp_path / key, code=1)
        assert f"visitor_key {tmp_path / key} {fault}" in capsys.readouterr().err
    assert file_states(output) == before


@pytest.mark.parametrize(
    "ending", ["manifest", "ledger", "parts", "index", "models", "spool", "summary.json"]
)
def test_damaged_state_is_detected_and_never_reset(tmp_path, capsys, ending):
    log, output = tmp_path / "access.log", tmp_path / "out"
    log.write_text(day(1))
    step(log, output)
    for path in output.rglob(f"*{ending}"):
        content = bytearray(path.read_bytes())
        content[0] ^= 1
        path.write_bytes(content)
    summary = (output / "summary.json").read_bytes()
    log.write_text(day(1) + day(2))
    step(log, output, code=1)
    assert f"{ending} is damaged" in capsys.readouterr().err
    assert (output / "summary.json").read_bytes() == summary
    if ending == "summary.json":
        (output / "summary.json").unlink()
        step(log, output, code=1)
        assert "summary.json is missing" in capsys.readouterr().err
        step(log, output, "--overwrite")
        assert summary_of(output)["lines"] == 288


def test_a_file_that_was_edited_after_it_was_read_is_refused(tmp_path, capsys):
    log, text = tmp_path / "access.log", "".join(map(day, range(1, 16)))
    log.write_text(text)
    step(log, tmp_path / "out")
    log.write_text(text[:-500] + day(20))
    step(log, tmp_path / "out", code=1)
    assert "goes on differently" in capsys.readouterr().err


def test_a_second_run_at_once_is_refused(tmp_path, capsys):
    (tmp_path / "access.log").write_text(day(1))
    with exclusive(str(tmp_path / "out")):
        step(tmp_path / "access.log", tmp_path / "out", code=1)
    assert "another run" in capsys.readouterr().err
    step(tmp_path / "access.log", tmp_path / "out")


def test_an_interrupted_backfill_goes_on_with_the_same_command(
    one_run, whole_log, output, monkeypatch
):
    def interrupt(*_):
        raise OSError("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr(running.progress.Display, "note_committed", interrupt)
        mine("clickstream", whole_log, "--slice-megabytes", "0.12", output=output, code=1)
    assert json.loads((output / "summary.json").read_text())["backlog"]
    mine("clickstream", whole_log, output=output)
    assert_same_results(output, one_run)


def test_an_interrupted_reading_is_not_done_again(
    one_run, log_lines, tmp_path, output, monkeypatch
):
    (tmp_path / "access.log.gz").write_bytes(gzip.compress(b"".join(log_lines), 1))
    monkeypatch.setattr("driftmine.formats.logs.reader._BLOCK_BYTES", 1 << 20)
    monkeypatch.setattr(spooling, "_SPOOL_BYTES", 1)
    read, add = [], spooling.Batch.add

    def fails_once(batch, piece, chunk, lines_before):
        read.append(chunk.lines)
        if len(read) == 4:
            raise OSError("interrupted")
        return add(batch, piece, chunk, lines_before)

    monkeypatch.setattr(spooling.Batch, "add", fails_once)
    mine("clickstream", tmp_path, output=output, code=1)
    mine("clickstream", tmp_path, output=output)
    assert sum(read) == len(log_lines) + read[3]
    assert_same_results(output, one_run)
    assert (
        rows_in_folder(output, "rejected")[-1]["place"]
        == rows_in_folder(one_run, "rejected")[-1]["place"]
    )


def test_a_write_that_fails_leaves_the_last_commit(one_run, log_lines, tmp_path, output, capsys):
    (tmp_path / "a.log").write_bytes(b"".join(log_lines[:2_000]))
    before = summary_of(step(tmp_path, output))
    (tmp_path / "b.log").write_bytes(b"".join(log_lines[2_000:]))

    def fails_with_room_for(size):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            step(tmp_path, output, "--finalize", code=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        return capsys.readouterr().err

    assert f"File too large: '{output}/_state/" in fails_with_room_for(20_000)
    assert summary_of(output) == before
    # The report is the largest file, and is written after the commit.
    report = (output / "report.html").read_bytes()
    assert "report.html" in fails_with_room_for(1_500_000)
    assert_same_results(step(tmp_path, output, "--finalize"), one_run)
    assert (output / "report.html").read_bytes() != report


@pytest.mark.parametrize(
    ("command", "header", "line", "options"),
    [
        ("patterns", "", "{a} {b} 9\n", "--window 60 --support 0.1"),
        ("patterns", "id,item,at\n", "{n},{a},{time}\n{n},x{b},{time}\n", "--window 60 --time at"),
        ("clusters", "x,y\n", "{a}.5,{b}\n", "--micro-clusters 8 --snapshot-tuples 70"),
        ("clusters", "x,y,at\n", "{a},{b},{time}\n", "--micro-clusters 8 --time at"),
    ],
    ids=["baskets", "timed baskets", "tuples", "timed tuples"],
)
def test_the_other_jobs_are_incremental_too(tmp_path, command, header, line, options):
    lines = [
        line.format(n=n, a=n * n % 7, b=n % 5 + 10, time=1_750_000_000 + 600 * n)
        for n in range(600)
    ]
    inputs, output, options = tmp_path / "in", tmp_path / "out", options.split()
    inputs.mkdir()
    for name, part in (("a", lines[:100]), ("a", lines[:350]), ("b", lines[350:])):
        (inputs / f"{name}.csv").write_text(header + "".join(part))
        mine(command, inputs, "--incremental", *options, output=output)
    mine(command, inputs, "--finalize", *options, output=output)
    assert_same_results(output, mine(command, inputs, *options, output=tmp_path / "expected"))
    assert open_output(output).records("all") == 600
