"""The search for a report, over files that are cut and ordered as a cluster may leave them."""

import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pyarrow as pa
import pytest

from driftmine.formats.schemas import TABLES
from driftmine.results import history
from driftmine.results.output import Output
from driftmine.results.parts import PartWriter

START = datetime(2026, 3, 1, tzinfo=UTC)
LAST = 60


def patterns(chance, is_timed):
    """Several positions share a time, and some have no report."""
    return [
        {"stream": stream, "position": position, "items": [str(n)], "count": 1, "decayed": 1.0}
        | {"time": START + timedelta(hours=position // 3) if is_timed else None}
        | {"support": 0.5, "lift": None, "status": "frequent"}
        for position in range(1, LAST)
        for stream in "ab"
        for n in range(chance.randrange(4))
    ]


def output_of(folder, rows, chance):
    parts = []
    for commit in range(4):
        own = [row for row in rows if row["position"] // 15 == commit]
        disorder = chance.choice([0, 3, 30])
        own.sort(key=lambda row: row["position"] + disorder * chance.random())
        while own:
            size, writer = chance.randint(1, 12), PartWriter("patterns")
            table = pa.Table.from_pylist(own[:size], TABLES["patterns"])
            writer.append(table.drop_columns("time") if table["time"].null_count else table)
            name = f"{len(parts)}.avro"
            draft = SimpleNamespace(root=str(folder), number=commit, new_path={"staged": name}.get)
            parts, own = parts + writer.flush(draft), own[size:]
    chance.shuffle(parts)
    summary = {"command": "patterns", "settings": {"step": LAST}}
    summary["streams"] = {stream: {"patterns": {"position": LAST}} for stream in "ab"}
    return Output(SimpleNamespace(root=str(folder), parts=parts, summary=summary))


@pytest.mark.parametrize("seed", range(6))
def test_the_last_report_by_a_moment_is_found_whole(tmp_path, seed):
    chance, is_timed = random.Random(seed), seed > 1
    rows = patterns(chance, is_timed)
    output, own = output_of(tmp_path, rows, chance), [row for row in rows if row["stream"] == "a"]
    stored = output.table("patterns", "a").to_pylist()
    for row in chance.sample(own, 12):
        for name in ("position", "time") if is_timed else ("position",):
            last = max(other["position"] for other in own if other[name] <= row[name])
            found = history.report(output, "a", row[name]).patterns.to_pylist()
            expected = [other for other in own if other["position"] == last]
            assert sorted(found, key=lambda pattern: pattern["items"]) == expected
            assert found == [other for other in stored if other["position"] == last]
