"""The `patterns` and `clusters` commands, and their transforms, against the library"""

from pathlib import Path

from driftmine.results import open_output

from .. import inputs
from ..harness import Bench, Result, agree, call, job, note

CASES = (
    ("patterns", "baskets", "dat", 3_000_000),
    ("clusters", "gaussians", "parquet", 4_000_000),
    ("clusters", "gaussians", "csv", 1_000_000),
)
OPTIONS = {"patterns": (), "clusters": ("--probability", "probability")}
COUNTED = {"patterns": "patterns", "clusters": "snapshots"}


def prepare(bench: Bench) -> list[Path]:
    return [inputs.generated(bench, kind, bench.size(n), ending) for _, kind, ending, n in CASES]


def run(bench: Bench, files: list[Path]) -> None:
    rows: list[tuple[str, Result, str, Result, float | None]] = []
    for (command, _, ending, _), path in zip(CASES, files, strict=True):
        output, table = bench.scratch(command), COUNTED[command]
        library, whole, transform = bench.measure(
            {
                "library": call("library.like_command", command=command, path=path),
                "command": job(command, path, output, *OPTIONS[command]),
                "transform": call(
                    "transform.like_command", command=command, path=path, output=table
                ),
            }
        ).values()
        summary, records = open_output(output).summary, library.answer["records"]
        agree(
            f"The records and {table} of the command and the library",
            (summary["accepted"], summary["tables"][table]),
            (records, library.answer["rows"][table]),
        )
        rows_made = (each.answer["rows"][table] for each in (transform, library))
        agree(f"The {table} of the transform and the library", *rows_made)
        work = f"`{command}`, {records:,} in .{ending}"
        rows.append((work, whole.of(records), "The library", library, 0.5))
        rows.append(("Its transform", transform, "The library", library, None))
    bench.compare("Default settings", "Records", rows)
    note(
        "A command's time includes start-up, reading and writing; the library's is mining alone. "
        "A transform gets tables from memory on FnApiRunner, and writes nothing. "
        "All make the same number of rows."
    )
