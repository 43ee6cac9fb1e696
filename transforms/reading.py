"""Log files and log lines to hits."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa

from ..algorithms.hits.select import select_hits
from ..algorithms.hits.settings import HitSettings
from ..formats.chunks import Chunk, Split
from ..formats.logs.messages import MessageParser
from ..formats.logs.reader import LogReader
from ..formats.logs.settings import LogSettings
from ..formats.sources import find_inputs
from .elements import Composite, InBatches, unwindowed
from .metrics import count, count_lines
from .parcels import of_tables
from .visitor_key import create_key, read_key


class ReadingSettings(LogSettings, HitSettings):
    """All that `ReadHits` and `ParseHits` take."""


class HitOutputs(NamedTuple):
    hits: beam.PCollection
    """Tables for `Sessionize`: stream, time, visitor (a keyed hash), page, traits."""
    rejected: beam.PCollection
    """Tables of the lines that cannot be read: source, reason, record."""


class _ToHits(Composite):
    def __init__(self, visitor_key: str, settings: ReadingSettings | None, **options: Any) -> None:
        super().__init__()
        self._settings = ReadingSettings.with_options(settings, options)
        self._key_path = str(visitor_key)
        create_key(self._key_path)

    def _select(self, chunks: beam.PCollection) -> HitOutputs:
        select = _Select(HitSettings.part_of(self._settings), self._key_path)
        out = chunks | "Select" >> beam.ParDo(select).with_outputs("rejected", main="hits")
        return HitOutputs(of_tables(out.hits), of_tables(out.rejected))


class ReadHits(_ToHits):
    """Reads logs and event tables of any known format, and keeps the hits that count.

    Input: the pipeline. Output: `HitOutputs`, bounded, in the global window and in no order.
    Beam metrics count the lines, and those filtered and rejected.

    Args:
        inputs: paths, globs, folders or `gs://` URLs.
        visitor_key: the file with the secret that visitors are hashed with; created if missing.
        settings: or keyword options, such as `hits="all"`, `log_format`, `stream_by="host"`.
    """

    def __init__(
        self,
        inputs: str | Sequence[str],
        visitor_key: str,
        settings: ReadingSettings | None = None,
        **options: Any,
    ) -> None:
        super().__init__(visitor_key, settings, **options)
        self._files = find_inputs([inputs] if isinstance(inputs, str) else list(map(str, inputs)))

    def expand(self, begin: beam.pvalue.PBegin) -> HitOutputs:
        reader = LogReader(self._settings)
        return self._select(
            begin
            | "Files" >> beam.Create([file.path for file in self._files], reshuffle=False)
            | "Split" >> beam.FlatMap(_splits, reader)
            | "Spread" >> beam.Reshuffle()
            | "Read" >> beam.FlatMap(_read, reader)
        )


class ParseHits(_ToHits):
    """Like `ReadHits`, for a collection of log lines as `str` or `bytes`, bounded or not.

    Each line is recognised by itself, so formats that need a header (W3C, CSV) cannot be used.
    """

    def __init__(
        self, visitor_key: str, settings: ReadingSettings | None = None, **options: Any
    ) -> None:
        super().__init__(visitor_key, settings, **options)

    def expand(self, lines: beam.PCollection) -> HitOutputs:
        parse = _Parse(MessageParser(self._settings))
        return self._select(unwindowed(lines) | "Parse" >> beam.ParDo(parse))


def _splits(path: str, reader: LogReader) -> list[Split]:
    return reader.splits(path)


def _read(split: Split, reader: LogReader) -> Iterator[tuple[str, Chunk]]:
    for chunk in reader.read(split):
        yield split.path, chunk


class _Parse(InBatches):
    def __init__(self, parser: MessageParser) -> None:
        self._parser = parser

    def item(self, line: str | bytes, timestamp: Any) -> bytes:
        return line.encode(errors="surrogateescape") if isinstance(line, str) else line

    def batch(self, lines: list[bytes]) -> list[tuple[str, Chunk]]:
        return [("", chunk) for chunk in self._parser.parse(lines)]


class _Select(beam.DoFn):
    def __init__(self, settings: HitSettings, key_path: str) -> None:
        self._settings, self._key_path = settings, key_path

    def setup(self) -> None:
        self._key = read_key(self._key_path)

    def process(self, read: tuple[str, Chunk]) -> Iterator[Any]:
        source, chunk = read
        chosen = select_hits(chunk.records, self._settings, self._key, source)
        count_lines(chunk)
        count("filtered", sum(chosen.filtered.values()))
        if chosen.hits.num_rows:
            yield chosen.hits
        if rows := chunk.rejected.num_rows:
            rejected = chunk.rejected.drop_columns("line")
            yield beam.pvalue.TaggedOutput(
                "rejected", rejected.add_column(0, "source", pa.repeat(source, rows))
            )
