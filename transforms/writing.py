"""Writes tables and models as the files of a commit in the making."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindow
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from ..results.files import Stored, store_together
from ..results.parts import PartWriter
from ..results.store import Draft
from .ordered import SavedModel

_FILE_BYTES = 32 << 20


class StoredModel(NamedTuple):
    step: str
    key: str
    stored: Stored
    description: dict[str, Any]
    due: int | None


class _Stage(beam.DoFn):
    """Gathers a bundle's elements into files, a round at a time, and outputs what it wrote.

    Only what a finished bundle outputs is committed, so a retry doubles nothing.
    """

    def __init__(self, draft: Callable[[], Draft]) -> None:
        self._draft = draft

    def add(self, element: Any) -> int:
        """Take an element, and give the bytes gathered."""
        raise NotImplementedError

    def flush(self) -> Iterator[tuple[str, Any]]:
        raise NotImplementedError

    def start_bundle(self) -> None:
        self._timestamp: Timestamp | None = None

    def process(self, element: Any, timestamp: Any = beam.DoFn.TimestampParam) -> Iterator[Any]:
        if timestamp != self._timestamp:
            yield from self.finish_bundle()
        self._timestamp = timestamp
        if self.add(element) >= _FILE_BYTES:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[WindowedValue]:
        timestamp, self._timestamp = self._timestamp, None
        if timestamp is not None:
            for written in self.flush():
                yield WindowedValue(written, timestamp, [GlobalWindow()])


class StageParts(_Stage):
    """Writes a table's rows to staged Avro files, and outputs `("part", Part)` for each."""

    def __init__(self, name: str, draft: Callable[[], Draft]) -> None:
        super().__init__(draft)
        self._name = name

    def start_bundle(self) -> None:
        super().start_bundle()
        self._writer = PartWriter(self._name)

    def add(self, rows: pa.Table) -> int:
        self._writer.append(rows)
        return self._writer.size

    def flush(self) -> Iterator[tuple[str, Any]]:
        return (("part", part) for part in self._writer.flush(self._draft()))


class StageModels(_Stage):
    """Writes models, many to a file, and outputs `("model", StoredModel)` for each."""

    def start_bundle(self) -> None:
        super().start_bundle()
        self._models: list[SavedModel] = []
        self._size = 0

    def add(self, model: SavedModel) -> int:
        self._models.append(model)
        self._size += len(model.data)
        return self._size

    def flush(self) -> Iterator[tuple[str, Any]]:
        models, draft, self._models, self._size = self._models, self._draft(), [], 0
        places = store_together(draft.root, draft.new_path("models"), (m.data for m in models))
        for model, place in zip(models, places, strict=True):
            description = json.loads(model.description)
            yield "model", StoredModel(model.step, model.key, place, description, model.due)
