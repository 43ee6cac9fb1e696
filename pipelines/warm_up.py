"""Fills Numba's cache, as when an image is built: small inputs go through each job and format."""

import csv
import json
import tempfile
from pathlib import Path

from ..algorithms.errors import DriftmineError
from ..algorithms.pstream.model import PStream
from .cli import main


def warm_up() -> None:
    with tempfile.TemporaryDirectory(prefix="driftmine-") as name:
        for job in (_clickstream, _patterns, _clusters):
            folder = Path(name, job.__name__)
            folder.mkdir()
            job(folder)


def _clickstream(folder: Path) -> None:
    logs = [_generated("log", folder / f"log.{ending}") for ending in ("txt", "csv", "parquet")]
    lines = _generated("log", folder / "log.jsonl")
    # A document, unlike JSON Lines, has to be cut into objects. This one has escapes too.
    events = [json.loads(line) for line in lines.read_text().splitlines()]
    document = folder / "log.json"
    document.write_text(json.dumps(events, indent=1).replace("/", r"\/"))
    # This format has the query in a field of its own.
    w3c = folder / "log.w3c"
    w3c.write_text(
        "#Fields: date time c-ip cs-uri-stem cs-uri-query\n2025-01-01 00:00:00 ::1 / q\n"
    )
    output = folder / "out"
    _mine("clickstream", output, *logs, lines, document, w3c, "--incremental")
    _mine("clickstream", output, "--finalize")
    _run("export", output, "sessions", "--to", folder / "sessions.csv")


def _patterns(folder: Path) -> None:
    lines, long = _generated("baskets", folder / "baskets.txt"), folder / "long.csv"
    baskets = enumerate(map(str.split, lines.read_text().splitlines()))
    with long.open("w", newline="") as file:
        rows = [(number, item) for number, items in baskets for item in items]
        csv.writer(file).writerows([("basket", "item"), *rows])
    _mine("patterns", folder / "lines", lines, "--window=1000")
    _mine("patterns", folder / "long", long, "--basket=basket", "--item=item")


def _clusters(folder: Path) -> None:
    tuples = _generated("gaussians", folder / "tuples.csv")
    for preset in ("default", "paper"):
        _mine("clusters", folder / preset, tuples, f"--preset={preset}", "--micro-clusters=10")
    # Ever further points force clusters to merge. No job predicts, but a user's own pipeline may.
    points = [[2.0**power, 0] for power in range(20)]
    PStream(micro_clusters=4, outlier_handling="merge").partial_fit(points).predict(points)


def _generated(kind: str, path: Path) -> Path:
    _run("generate", kind, "--lines=3000", "--to", path)
    return path


def _mine(command: str, output: Path, *arguments: object) -> None:
    _run(command, *arguments, "--output", output, "--quiet")


def _run(*arguments: object) -> None:
    if main(list(map(str, arguments))):
        raise DriftmineError(f"the warm-up failed in `driftmine {arguments[0]}`")


if __name__ == "__main__":
    warm_up()
