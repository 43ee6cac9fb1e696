"""The settings of the whole jobs. Each is a command-line option and a key of the TOML config."""

from datetime import datetime, timedelta
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from ..algorithms.hits.settings import HitSettings, Texts
from ..algorithms.pstream.settings import ClusterSettings
from ..algorithms.segments.settings import SegmentSettings
from ..algorithms.sessions.settings import SessionSettings, VectorSettings
from ..algorithms.settings import Duration, OptionalDuration, Settings, with_zone
from ..algorithms.tdmcs.settings import PatternSettings
from ..formats.brokers.settings import BrokerSettings, check_address, is_broker
from ..formats.logs.settings import LogSettings
from ..formats.tables.settings import BasketSettings, TupleSettings


class StreamingSettings(BrokerSettings):
    streaming: bool = Field(
        False, description="Keep running: watch the inputs, and commit as records come."
    )
    commit_every: Duration = Field(
        timedelta(seconds=30), description="How often a streaming job looks for new records."
    )
    idle_after: Duration = Field(
        timedelta(hours=2),
        description="After this long with no record, a streaming job lets record time follow the "
        "clock, so that sessions close. Keep it above the longest pause between deliveries.",
    )
    finalize_after: OptionalDuration = Field(
        None,
        description="After this long with no record, a streaming job finalizes and ends.",
    )


class RunSettings(StreamingSettings):
    """How a job is run. None of these changes what is mined from records that are not late."""

    command: ClassVar[str]
    shaping: ClassVar[tuple[type[Settings], ...]]
    """The sections that shape the stored state, and so cannot change between runs."""

    inputs: Texts = Field(
        (),
        description="Files, globs, folders, gs:// URLs, - for standard input, "
        "kafka://HOST:PORT/TOPIC or pubsub://projects/PROJECT/subscriptions/NAME.",
    )
    output: str = Field("", description="The folder or gs:// prefix for the results.")
    overwrite: bool = Field(False, description="Replace the results that the output holds.")
    incremental: bool = Field(
        False, description="Read only what is new, and go on from the output's stored state."
    )
    finalize: bool = Field(
        False, description="Like --incremental, and then end the input: mine all that is pending."
    )
    lateness: Duration = Field(
        timedelta(hours=1),
        description="Hold back records this close to the newest, since earlier ones may yet come.",
    )
    replay_from: datetime | None = Field(
        None,
        description="Mine again from the last retained commit before this time (UTC unless it "
        "has a zone), taking in the late records since then.",
    )
    retention: Duration | None = Field(
        None,
        description="How far back, in record time, --replay-from can reach. By default "
        "7d, and 1h with --streaming.",
    )
    snapshot_retention: OptionalDuration = Field(
        None, description="Delete snapshots older than this, or none to keep them all."
    )
    slice_megabytes: float = Field(
        64,
        ge=0.001,
        le=1e6,
        description="Mine and commit about this much of the records at a time.",
    )
    batch_rows: int = Field(
        131_072, ge=1, le=1_000_000, description="The most records in one Beam element."
    )
    shards: int = Field(
        0,
        ge=0,
        le=4_096,
        description="The most workers that make sessions at once. 0 is twice the cores "
        "locally, and 64 on a cluster.",
    )
    max_streams: int = Field(
        10_000, ge=1, le=1_000_000, description="Refuse an input with more streams than this."
    )
    quiet: bool = Field(False, description="Print no progress and no summary.")

    @property
    def continues(self) -> bool:
        """Whether the run goes on from stored state."""
        return self.incremental or self.streaming or self.finalize or self.replay_from is not None

    @property
    def ends_input(self) -> bool:
        return self.finalize or not self.continues

    @property
    def replay_reach(self) -> timedelta:
        return self.retention or (timedelta(hours=1) if self.streaming else timedelta(days=7))

    def shaping_values(self) -> dict[str, Any]:
        names = {name for section in self.shaping for name in section.model_fields}
        return self.model_dump(mode="json", include=names)

    def reading_values(self) -> dict[str, Any]:
        """All that can change what is read from an input."""
        return self.model_dump(mode="json", exclude=set(RunSettings.model_fields))

    @field_validator("replay_from")
    @classmethod
    def _in_utc(cls, time: datetime | None) -> datetime | None:
        return with_zone(time) if time else None

    @model_validator(mode="after")
    def _has_ends(self) -> Self:
        if not self.output:
            raise ValueError("say where the results go, with --output DIR")
        if not self.inputs and not (self.finalize or self.replay_from):
            raise ValueError("name at least one input: a file, a glob, a folder, a URL or -")
        if self.overwrite and self.replay_from:
            raise ValueError("replay_from needs the results that overwrite would replace")
        if self.streaming and (self.finalize or self.replay_from or "-" in self.inputs):
            raise ValueError("streaming goes with neither finalize, replay_from nor standard input")
        for address in filter(is_broker, self.inputs):
            check_address(address, "subscriptions")
            if getattr(self, "time", "") is None:
                raise ValueError("messages have no order of their own; name their time with --time")
        return self


class KeySettings(Settings):
    visitor_key: str | None = Field(
        None,
        description="The file with the secret that visitors are hashed with. It is created if it "
        "is missing. By default the output's name with .key added.",
    )


class ClickstreamOptions(
    RunSettings,
    KeySettings,
    LogSettings,
    HitSettings,
    SessionSettings,
    VectorSettings,
    SegmentSettings,
    PatternSettings,
    ClusterSettings,
):
    command = "clickstream"
    shaping = (
        *(HitSettings, SessionSettings, VectorSettings),
        *(SegmentSettings, PatternSettings, ClusterSettings),
    )


class PatternsOptions(RunSettings, BasketSettings, PatternSettings):
    command = "patterns"
    shaping = (PatternSettings,)

    def shaping_values(self) -> dict[str, Any]:
        return super().shaping_values() | {"time": self.time, "stream_field": self.stream_field}


class ClustersOptions(RunSettings, TupleSettings, ClusterSettings):
    command = "clusters"
    shaping = (ClusterSettings,)

    def shaping_values(self) -> dict[str, Any]:
        columns = {"features", "probability", "time", "stream_field"}
        return super().shaping_values() | self.model_dump(mode="json", include=columns)


JOBS: dict[str, type[RunSettings]] = {
    options.command: options for options in (ClickstreamOptions, PatternsOptions, ClustersOptions)
}
