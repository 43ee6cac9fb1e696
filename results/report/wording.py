"""Numbers, times and names as the report spells them."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

NOUNS = {"clickstream": "session", "patterns": "basket", "clusters": "tuple"}
"""What each job calls a record."""
_LONGEST_NAME = 160


def percent(share: float) -> str:
    """With as many digits as a reader needs.

    >>> [percent(share) for share in (0, 0.0004, 0.042, 0.31, 0.998, 1)]
    ['0%', '<0.1%', '4.2%', '31%', '99.8%', '100%']
    """
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1 - 1e-9:
        return ">99.9%"
    is_fine = share < 0.0995 or share >= 0.995
    return f"{share:.1%}".replace(".0%", "%") if is_fine else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float, digits: int = 3) -> str:
    is_long = 10**digits - 1 <= abs(value) < 1e12
    return f"{value:,.0f}" if is_long else f"{value:,.{digits}g}"


def figures_apart(before: float, after: float) -> tuple[str, str]:
    """With enough digits to tell them apart.

    >>> figures_apart(1013.21, 1013.38)
    ('1,013.2', '1,013.4')
    """
    spellings = [(figure(before, digits), figure(after, digits)) for digits in range(3, 16)]
    return next((pair for pair in spellings if pair[0] != pair[1]), spellings[0])


def moment(time: datetime, year: bool = False) -> str:
    return f"{time.day} {time:%B}{f' {time.year}' if year else ''} {time:%H:%M}"


def place(time: datetime | None, position: int, noun: str) -> str:
    """A point of a stream: its time if it has one."""
    return moment(time) if time else f"{noun} {position:,}"


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (60, 5_400, 86_400, 3e5)]
    ['1 minute', '90 minutes', '1 day', '3.5 days']
    """
    for unit, length in (("day", 86_400), ("hour", 3_600)):
        if seconds >= 2 * length or seconds == length:
            return f"{round(seconds / length, 1):g} {unit}{'' if seconds == length else 's'}"
    return counted(round(seconds / 60), "minute")


def period(seconds: float) -> str:
    """The same after "each"."""
    return duration(seconds).removeprefix("1 ")


def listed(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def shown(name: str) -> str:
    """Text from the input, of bounded length and without control or direction characters."""
    name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    return name if name.isprintable() else "".join(c if c.isprintable() else "�" for c in name)


def axis_times(micros: np.ndarray) -> list[str]:
    """Without a zone, so that a browser shows them as they are, in UTC."""
    return np.datetime_as_string(micros.astype("datetime64[us]"), "s").tolist()
