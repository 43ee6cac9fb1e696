"""The whole `clickstream` command"""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from driftmine.results import open_output

from .. import inputs, tools
from ..harness import Bench, BenchError, Result, Trial, agree, call, job, note, run_once

LINES, DEFAULT_LINES = 10_000_000, 2_000_000
GOACCESS_LINES, BEAM_LINES, IDLE_LINES = 300_000, 40_000, 10
LEAST_DEFAULT_RATE = 250_000


class Logs(NamedTuple):
    whole: Path
    goaccess: Path
    beam: Path
    idle: Path


def prepare(bench: Bench) -> tuple[dict[str, Logs], Path]:
    lines = bench.size(LINES)
    whole = {
        "combined": inputs.generated(bench, "log", lines, "log"),
        "common": inputs.nasa_tiled(bench, lines),
    }
    heads = bench.size(GOACCESS_LINES), 5_000 if bench.quick else BEAM_LINES, IDLE_LINES
    logs = {
        layout: Logs(log, *(inputs.head(bench, log, size) for size in heads))
        for layout, log in whole.items()
    }
    return logs, inputs.generated(bench, "log", bench.size(DEFAULT_LINES), "log")


def main_job(log: Path, output: Path) -> Trial:
    return job("clickstream", log, output, "--hits", "all", "--max-session", "none")


def run(bench: Bench, files: tuple[dict[str, Logs], Path]) -> None:
    logs, default_log = files
    rows = [row for layout in logs for row in _against_peers(bench, layout, logs[layout])]
    bench.compare(f"{bench.size(LINES):,} lines, `--hits all --max-session none`", "Lines", rows)
    note(
        "`combined` is generated; `common` is the NASA log repeated in time, with bytes outside "
        "ASCII percent-encoded. Times are of whole processes. driftmine also learns categories, "
        "lists each session's pages, runs three miners and writes every output. DuckDB (all "
        "cores) and row-wise Beam (one core) make only sessions and vectors, from the categories "
        "that driftmine learned; the cap on a session's length is off because they have none. "
        "GoAccess makes its usual report, and no sessions. GoAccess reads the first "
        f"{bench.size(GOACCESS_LINES):,} lines and Beam the first {_lines(logs['common'].beam):,}; "
        "their times are scaled to the whole log, with start-up counted once. Each peer that ran "
        "agrees with driftmine: on every session's start, end, hits and vector, or on the hits."
    )
    lines = bench.size(DEFAULT_LINES)
    trial = job("clickstream", default_log, bench.scratch("default"))
    result = bench.measure({"default": trial})["default"].of(lines)
    note(
        f"With no option, {lines:,} combined lines take {result.seconds:.1f} s and "
        f"{result.megabytes:,.0f} MB: {result.rate:,.0f} lines/s. Target {LEAST_DEFAULT_RATE:,}: "
        f"{bench.verdict(result.rate >= LEAST_DEFAULT_RATE)}."
    )


def _against_peers(
    bench: Bench, layout: str, logs: Logs
) -> list[tuple[str, Result, str, Result, float]]:
    whole, first, scratch = bench.scratch(layout), bench.scratch(f"{layout}-first"), bench.scratch
    parquet, rows, report = scratch("duckdb.parquet"), scratch("beam.jsonl"), scratch("report.json")

    def sharing_categories(log: Path, output: Path) -> Trial:
        return replace(main_job(log, output), afterwards=lambda: _save_categories(output))

    def beam(log: Path) -> Trial:
        return call("rowwise_beam.sessions", log=log, categories=_categories(first), output=rows)

    run_once(sharing_categories(logs.beam, first))  # This also compiles the kernels.
    query = {"log": logs.whole, "layout": layout, "categories": _categories(whole)}
    results = bench.measure(
        {
            "driftmine": sharing_categories(logs.whole, whole),
            "DuckDB": call("duckdb_sql.sessions", "duckdb", **query, output=parquet),
            "idle GoAccess": tools.goaccess(logs.idle, layout, report),
            "GoAccess": tools.goaccess(logs.goaccess, layout, report),
            "idle Beam": beam(logs.idle),
            "Beam": beam(logs.beam),
        }
    )
    same_sessions("row-wise Beam", _sessions(first), pyarrow.json.read_json(rows))
    if not results["DuckDB"].missing:
        same_sessions("DuckDB", _sessions(whole), pq.read_table(parquet))
    if not results["GoAccess"].missing:
        same_hits(bench, logs.goaccess, layout)

    lines = bench.size(LINES)
    ours = results["driftmine"].of(lines)
    goaccess, rowwise = (
        results[name].of(_lines(log)).extended(results[f"idle {name}"], lines)
        for name, log in (("GoAccess", logs.goaccess), ("Beam", logs.beam))
    )
    return [
        (layout, ours, "DuckDB SQL", results["DuckDB"].of(lines), 2),
        (layout, ours, "GoAccess", goaccess, 6),
        (layout, ours, "Row-wise Beam", rowwise, 50),
    ]


def same_hits(bench: Bench, log: Path, layout: str) -> None:
    """GoAccess refuses a few odd requests that driftmine reads, so those are set aside."""
    report, refused, rest, output = map(bench.scratch, ("hits.json", "refused", "rest.log", "rest"))
    refused.write_bytes(b"")
    run_once(tools.goaccess(log, layout, report, f"--invalid-requests={refused}"))
    counts = json.loads(report.read_text(errors="replace"))["general"]
    if counts["failed_requests"] > counts["total_requests"] / 1_000:
        raise BenchError(f"GoAccess refused {counts['failed_requests']:,} lines of {log.name}")
    odd, lines = set(refused.read_bytes().splitlines()), log.read_bytes().splitlines()
    rest.write_bytes(b"".join(line + b"\n" for line in lines if line not in odd))
    run_once(main_job(rest, output))
    hits = open_output(output).summary["accepted"]
    agree("Our hits and GoAccess's", hits, counts["valid_requests"])
    note(f"{layout}: both count {hits:,} hits, without {len(odd)} lines that GoAccess refuses.")


def same_sessions(peer: str, ours: pa.Table, theirs: pa.Table) -> None:
    mine, other = _counted(ours), _counted(theirs)
    if not mine or mine != other:
        raise BenchError(
            f"{(mine - other).total():,} of our {mine.total():,} sessions, such as "
            f"{next(iter(mine - other), None)}, are not among the {other.total():,} of {peer}, "
            f"which has {next(iter(other - mine), None)}"
        )


def _counted(sessions: pa.Table) -> Counter[tuple[int, ...]]:
    columns = [sessions[name].cast(pa.int64()).to_pylist() for name in ("start", "end", "hits")]
    vectors = sessions["vector"].to_numpy()
    return Counter((*row, *vector.tolist()) for *row, vector in zip(*columns, vectors, strict=True))


def _sessions(output: Path) -> pa.Table:
    return open_output(output).table("sessions", columns=["start", "end", "hits", "vector"])


def _categories(output: Path) -> Path:
    return output.with_suffix(".categories.json")


def _save_categories(output: Path) -> None:
    rows = open_output(output).table("categories").sort_by("category").to_pylist()
    _categories(output).write_text(json.dumps([(n, row["globs"]) for n, row in enumerate(rows)]))


def _lines(log: Path) -> int:
    return log.read_bytes().count(b"\n")
