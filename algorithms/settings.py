"""What all settings share: validation with plain messages, and durations such as `30m`."""

import difflib
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
)

from .errors import SettingsError

_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_BOUND_WORDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_LONGEST_DAYS = 36_500
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_duration(value: object) -> timedelta:
    """Read `90s`, `30m`, `1.5h` or `7d`."""
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():f}s"
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([dhms])", str(value).strip().lower())
    seconds = float(match[1]) * _UNIT_SECONDS[match[2]] if match else 0
    if not 1 <= seconds <= _LONGEST_DAYS * _UNIT_SECONDS["d"]:
        raise ValueError(
            f"must be a duration from 1s to {_LONGEST_DAYS}d, such as 90s, 30m, 24h or 7d"
        )
    return timedelta(seconds=round(seconds))


def format_duration(duration: timedelta | None) -> str:
    """The shortest spelling that `parse_duration` reads back."""
    if duration is None:
        return "none"
    seconds = round(duration.total_seconds())
    return next(f"{seconds // n}{unit}" for unit, n in _UNIT_SECONDS.items() if seconds % n == 0)


def _parse_optional_duration(value: object) -> timedelta | None:
    return None if str(value).lower() == "none" else parse_duration(value)


def with_zone(time: datetime) -> datetime:
    """A time without a zone is UTC."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def as_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def as_micros(time: datetime) -> int:
    return microseconds(with_zone(time) - _EPOCH)


def microseconds(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1)


Duration = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
OptionalDuration = Annotated[
    timedelta | None, BeforeValidator(_parse_optional_duration), PlainSerializer(format_duration)
]


class Settings(BaseModel):
    """Frozen, validated settings.

    Each field is also a command-line option and a key of the TOML config, and its description is
    the option's help. Values may therefore arrive as text.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, defer_build=True
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError(type(self)._explain(error)) from None

    @classmethod
    def with_options(cls, settings: Self | None, options: Mapping[str, Any]) -> Self:
        """The given settings, or the defaults, with some values changed."""
        if settings is not None and not options:
            return settings
        return cls(**{**(dict(settings) if settings else {}), **options})

    @classmethod
    def part_of(cls, whole: "Settings") -> Self:
        """These settings, taken from a wider set that includes them."""
        return cls(**{name: getattr(whole, name) for name in cls.model_fields})

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        lines: dict[str, str] = {}
        for fault in error.errors():
            name = str(fault["loc"][0]) if fault["loc"] else ""
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
            if not name:
                lines[reason] = reason
            elif name not in cls.model_fields:
                near = difflib.get_close_matches(name, cls.model_fields, n=1)
                hint = f"; did you mean {near[0]}?" if near else ""
                lines[name] = f"{name} is not a setting{hint}"
            elif fault["type"] == "missing":
                lines[name] = f"{name} is needed: {cls.model_fields[name].description}"
            elif name in lines:  # one fault for each alternative of a union
                lines[name] += f", or {reason.removeprefix('must be ')}"
            else:
                lines[name] = f"{name} = {fault['input']!r}: {cls._valid_range(name) or reason}"
        return "\n".join(lines.values())

    @classmethod
    def _valid_range(cls, name: str) -> str:
        field = cls.model_fields[name]
        bounds = [
            f"{words} {getattr(rule, bound):,}"
            for bound, words in _BOUND_WORDS.items()
            for rule in field.metadata
            if getattr(rule, bound, None) is not None
        ]
        number = "a whole number" if field.annotation in (int, int | None) else "a number"
        return f"must be {number} {' and '.join(bounds)}" if bounds else ""


class MinerSettings(Settings):
    """What every miner takes."""

    report_every: OptionalDuration = Field(
        timedelta(days=1),
        description="Also report and snapshot at these event-time boundaries (UTC), or none.",
    )
