"""A quick look at each path, which spares most of them the patterns that cannot match."""

import numpy as np
import pyarrow as pa

from ..columns import offsets_and_bytes
from ..compiled import borrowing_kernel

PATH = 1
"""It begins with a slash."""
QUERY = 2
DOT = 4
UNTIDY = 8
"""It holds `#`, `;`, `%` or `//`."""
MAY_HOLD_ID = 16
"""A segment begins with a digit, or with eight hexadecimal digits."""

_SLASH, _DIGIT, _HEX = 32, 64, 128
_MEMBERS = {
    QUERY: b"?",
    DOT: b".",
    UNTIDY: b"#;%",
    _SLASH: b"/",
    _DIGIT: b"0123456789",
    _HEX: b"0123456789abcdefABCDEF",
}
_OF_BYTE = np.array(
    [sum(mark for mark, members in _MEMBERS.items() if byte in members) for byte in range(256)],
    np.uint8,
)
_TWO_SLASHES = _SLASH << 8 | _SLASH
_SLASH_AND_DIGIT = _SLASH << 8 | _DIGIT
_EIGHT_HEX = int.from_bytes([_HEX] * 8, signed=True)


class Marks:
    """What each of some texts holds."""

    def __init__(self, texts: pa.Array) -> None:
        self._bits = np.empty(len(texts), np.uint8)
        _mark_each(*offsets_and_bytes(texts), self._bits)

    def have(self, marks: int) -> np.ndarray:
        """Which texts have all of these marks."""
        return self._bits & marks == marks


@borrowing_kernel
def _mark_each(offsets: np.ndarray, data: np.ndarray, marks: np.ndarray) -> None:
    for index in range(len(marks)):
        start, stop = offsets[index], offsets[index + 1]
        found = recent = 0  # `recent` holds the marks of the last eight bytes
        for at in range(start, stop):
            follows_slash = recent >> 56 & _SLASH != 0
            recent = recent << 8 | _OF_BYTE[data[np.uint64(at)]]
            is_id = (recent & _SLASH_AND_DIGIT == _SLASH_AND_DIGIT) | (
                follows_slash & (recent & _EIGHT_HEX == _EIGHT_HEX)
            )
            found |= recent | UNTIDY * (recent & _TWO_SLASHES == _TWO_SLASHES) | MAY_HOLD_ID * is_id
        is_path = start < stop and _OF_BYTE[data[start]] == _SLASH
        marks[index] = found | PATH * is_path
