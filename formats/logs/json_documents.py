"""JSON whose objects are not one to a line: pretty-printed, or the elements of one array."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from ...algorithms.compiled import borrowing_kernel
from ...algorithms.errors import LimitError
from ..chunks import Split
from ..lines import BLOCK_BYTES, LONGEST_LINE
from ..sources import open_uncompressed
from .json_scan import CLOSE, CLOSE_LIST, OPEN, OPEN_LIST
from .spans import COMMA, QUOTE, SPACE, Lines, string_end
from .windows import with_margin

_BEGINNING = re.compile(rb'\s*(\[\s*(\{|\]\s*$|$)|\{\s*$|\{[^\n]*\n\s*")')


def is_document(head: bytes) -> bool:
    return bool(_BEGINNING.match(head))


def object_blocks(split: Split, size: int = BLOCK_BYTES) -> Iterator[tuple[Lines, int]]:
    """Blocks of outermost objects, each with the offset after its last one."""
    offset, rest = split.start, b""
    with open_uncompressed(split.path, offset) as file:
        while more := file.read(size):
            text = rest + more
            if offset == 0 and text.startswith(codecs.BOM_UTF8):
                offset, text = len(codecs.BOM_UTF8), text.removeprefix(codecs.BOM_UTF8)
            data = with_margin(np.frombuffer(text, np.uint8))
            bounds = np.empty((len(text) // 2 + 1, 3), np.int32)
            count, taken = _find_objects(data, bounds)
            offset, rest = offset + taken, text[taken:]
            if count:
                yield Lines(data, bounds[:count], count), offset
            if len(rest) > LONGEST_LINE:
                raise LimitError(
                    f"{split.path}: the JSON object at byte {offset:,} does not end within "
                    f"{LONGEST_LINE:,} bytes"
                )
    if rest and not split.growing:
        bounds = np.array([[0, len(rest), 1]], np.int32)
        yield Lines(with_margin(np.frombuffer(rest, np.uint8)), bounds, 1), offset + len(rest)


@borrowing_kernel
def _find_objects(text: np.ndarray, bounds: np.ndarray) -> tuple[int, int]:
    """Gives the count of whole objects, and where the first that is not whole begins."""
    count = depth = start = at = 0
    while at < len(text):
        byte = text[at]
        at += 1
        if byte == QUOTE:
            at = string_end(text, at, len(text)) + 1
        elif byte == OPEN:
            depth += 1
        elif byte == CLOSE and depth > 0:
            depth -= 1
            if depth == 0:
                bounds[count, 0], bounds[count, 1], bounds[count, 2] = start, at, count + 1
                count += 1
                start = at
        elif start == at - 1 and (byte <= SPACE or byte in (COMMA, OPEN_LIST, CLOSE_LIST)):
            start = at
    return count, start
