"""Parquet files as tables. Offsets count rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from ...algorithms.errors import InputError
from ..chunks import Split
from ..sources import is_compressed, open_uncompressed
from .nested import dotted, schema_paths, table_column
from .rows import Rows, rows_within
from .table import Table, Wanted

SPLIT_ROWS = 1 << 20


class ParquetTable(Table):
    format = "parquet"

    def __init__(self, path: str) -> None:
        if is_compressed(path):
            raise InputError(f"{path}: a Parquet file inside an archive; unpack it first")
        with _open(path) as file:
            self._footer = file.metadata
            self._paths = dotted(schema_paths(file.schema_arrow))
            groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
            self._bounds = list(accumulate((group.num_rows for group in groups), initial=0))
            stored_bytes = sum(group.total_byte_size for group in groups)
        super().__init__(path, list(self._paths))
        self._row_bytes = max(8 * len(self.names), stored_bytes // max(1, self._bounds[-1]), 64)

    def splits(self, start: int) -> list[Split]:
        starts = [start]
        for bound in self._bounds[:-1]:
            if bound - starts[-1] >= SPLIT_ROWS:
                starts.append(bound)
        return [
            *(Split(self.path, *part) for part in pairwise(starts)),
            Split(self.path, starts[-1]),
        ]

    def rows(self, split: Split, wanted: Wanted) -> Iterator[Rows]:
        columns, size = wanted.columns, wanted.size
        stop = self._bounds[-1] if split.stop is None else split.stop
        spans = enumerate(pairwise(self._bounds))
        groups = [n for n, (first, end) in spans if first < stop and end > split.start]
        if not groups or not columns:
            return
        paths = {name: self._paths[name] for name in columns}
        stored = list(dict.fromkeys(path[0] for path in paths.values()))
        with _open(self.path, self._footer) as file:
            batches = file.iter_batches(max(1, size // self._row_bytes), groups, stored, False)
            tables = (
                pa.table({n: table_column(b, path) for n, path in paths.items()}) for b in batches
            )
            yield from rows_within(split, self._bounds[groups[0]], tables)


@contextmanager
def _open(path: str, footer: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    with open_uncompressed(path) as file:
        try:
            yield pq.ParquetFile(file, metadata=footer, buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{path}: the Parquet file is truncated or damaged ({error})"
            ) from error
