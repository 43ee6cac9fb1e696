"""Sessions of a stream of hits, closed as time passes."""

from collections.abc import Iterator
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from ..columns import concat
from ..miner import Rows
from ..packing import pack, unpack
from .probability import existence_probability
from .sessions import END_OF_TIME, Probability, close_sessions
from .settings import SessionSettings
from .traits import Trait

_KIND, _FORMAT_VERSION = "sessionizer", 1


class Sessionizer:
    """Holds the open sessions. It has the stream interface of the miners."""

    def __init__(
        self, settings: SessionSettings, probability: Probability = existence_probability
    ) -> None:
        self.settings = settings
        self.hits: pa.Table | None = None
        self._probability = probability
        self._next_closing: int | None = None

    def update(self, records: pa.Table) -> Rows:
        """Take hits, in any order."""
        self.hits = records if self.hits is None else concat([self.hits, records])
        return {}

    def updates(self, records: pa.Table) -> Iterator[Rows]:
        yield self.update(records)

    def advance(self, time: int) -> Rows:
        """Give the sessions that close before `time` (µs), all hits before which have come."""
        if self.hits is None:
            return {}
        sessions, carried, self._next_closing = close_sessions(
            self.hits, self.settings, time, self._probability
        )
        self.hits = carried if carried.num_rows else None
        return {"sessions": sessions}

    def next_boundary(self) -> int | None:
        return None if self._next_closing is None else self._next_closing + 1

    def finish(self) -> Rows:
        return self.advance(END_OF_TIME)

    def current(self) -> Rows:
        return {}

    def describe(self) -> dict[str, Any]:
        if self.hits is None or "count" not in self.hits.column_names:
            return {"open_hits": 0}
        is_accepted = pc.bit_wise_and(self.hits["traits"], int(Trait.ACCEPTED)).cast(pa.bool_())
        return {"open_hits": pc.sum(self.hits["count"].filter(is_accepted), min_count=0).as_py()}

    def to_bytes(self) -> bytes:
        return pack(_KIND, _FORMAT_VERSION, {"hits": self.hits})

    def from_bytes(self, data: bytes) -> Self:
        """A sessionizer with this one's settings and the stored open sessions."""
        restored = type(self)(self.settings, self._probability)
        restored.hits = stored_hits(data)
        return restored


def stored_hits(data: bytes) -> pa.Table | None:
    """The hits that stand for a stored sessionizer's open sessions."""
    return unpack(_KIND, _FORMAT_VERSION, data)["hits"]
