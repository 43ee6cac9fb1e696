"""The searches and the numbering under the log reader agree with plain Python."""

import ctypes
import mmap

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmine.algorithms.columns import read_only
from driftmine.formats.chunks import Split
from driftmine.formats.logs.dictionaries import text_column
from driftmine.formats.logs.layouts import known_formats
from driftmine.formats.logs.reader import LogReader
from driftmine.formats.logs.spans import SPAN, split_lines
from driftmine.formats.logs.windows import MARGIN, find, find_far, same, skip, with_margin

RUNS = st.builds(bytes.__mul__, st.sampled_from([b"a", b"b", b"-", b"7"]), st.integers(0, 70))
TEXTS = st.lists(RUNS, max_size=4).map(b"".join)


def array(text):
    return with_margin(np.frombuffer(text, np.uint8))


@numba.njit
def searches(text, other, start, stop):
    return (
        find(text, 97, start, stop),
        find_far(text, 97, start, stop),
        find(text, (45, 98), start, stop),
        skip(text, 97, 98, start, stop),
        same(text, start, other, start, stop - start),
    )


@given(TEXTS, st.data())
def test_searches_see_their_range_and_no_more(text, data):
    start, stop, changed = (data.draw(st.integers(0, len(text))) for _ in range(3))
    start, stop = sorted([start, stop])
    other = text[:changed] + b"!" + text[changed + 1 :]
    expected = [
        next((at for at in range(start, stop) if text[at] in wanted), stop)
        for wanted in (b"a", b"a", b"-b", b"-7")
    ]
    is_same = text[start:stop] == other[start:stop]
    assert searches(array(text), array(other), start, stop) == (*expected, is_same)


@pytest.mark.parametrize("spare", [0, 1, MARGIN - 1, MARGIN])
def test_text_is_moved_only_from_the_end_of_a_page(spare):
    page = np.frombuffer(mmap.mmap(-1, mmap.PAGESIZE), np.uint8)
    page[:] = ord("a")
    text = page[: len(page) - spare]
    safe = with_margin(text)
    assert np.shares_memory(safe, text) == (spare >= MARGIN)
    assert safe.tobytes() == text.tobytes()


def _before_a_closed_page(text):
    """A copy after whose margin any read ends the process."""
    size = (len(text) + MARGIN) // mmap.PAGESIZE * mmap.PAGESIZE + mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    closed = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(closed, mmap.PAGESIZE, 0) == 0
    memory[:size] = ord('"')
    copy = memory[size - MARGIN - len(text) : size - MARGIN]
    copy[:] = text
    return read_only(copy)


@pytest.mark.parametrize(
    "line",
    [
        b'192.0.2.1 - - [01/Jul/2025:00:00:01 +0000] "GET /a?b HTTP/1.1" 200 5 "-" "Some agent"',
        b'{"time": "2025-07-01T00:00:01Z", "remote_addr": "192.0.2.1", "request_uri": "/a\\"b"}',
    ],
)
def test_a_line_cut_anywhere_is_read_within_the_margin(tmp_path, monkeypatch, line):
    path, reader = tmp_path / "a.log", LogReader()
    for cut in range(1, len(line) + 1):
        path.write_bytes((line + b"\n") * 20 + line[:cut])
        (expected,) = reader.read(Split(str(path)))
        with monkeypatch.context() as patched:
            patched.setattr("driftmine.formats.logs.spans.with_margin", _before_a_closed_page)
            (found,) = reader.read(Split(str(path)))
        assert found.records.num_rows >= 20
        assert (found.records, found.rejected) == (expected.records, expected.rejected)


@given(st.lists(TEXTS, min_size=1, max_size=20), st.lists(st.integers(0, 19), max_size=80))
def test_values_are_numbered_in_order_of_appearance(pool, picks):
    values = [pool[pick % len(pool)] for pick in picks]
    spans = np.zeros(len(values), SPAN)
    spans["stop"] = np.cumsum([len(value) for value in values])
    spans["start"][1:] = spans["stop"][:-1]
    column = text_column(array(b"".join(values)), spans)
    expected = [None if value in (b"", b"-") else value.decode() for value in values]
    assert column.to_pylist() == expected
    assert column.dictionary.to_pylist() == list(dict.fromkeys(filter(None, expected)))


def test_a_line_is_scanned_alike_among_any_others():
    head = b"192.0.2.1 - - [29/Feb/2024:00:00:00 +0000] "
    kinds = [
        head + b'"GET /a HTTP/1.1" 200 5 "http://b" "c"',
        head + b'"GET /a" b" c HTTP/1.1" 200 5 "-" "d"',
        head + b'"GET /short HTTP/1.1" 200 5',
        head + b'"GET /cut',
        b"example.com " + head + b'"GET /e HTTP/1.1" 200 5',
        b"junk",
    ]
    combined = known_formats({}, None)[0]

    def records(texts):
        lines = split_lines(np.frombuffer(b"\n".join([*texts, b""]), np.uint8))
        text, spans, rows = combined.scan(lines, np.arange(len(texts)))
        found = [None] * len(texts)
        for record, row in enumerate(rows):
            cut = {role: text[slice(*of[record].item())].tobytes() for role, of in spans.items()}
            found[row] = {role: value for role, value in cut.items() if value}
        return found

    alone = [records([kind])[0] for kind in kinds]
    assert [record is not None for record in alone] == [True, True, True, False, True, False]
    picks = np.random.default_rng(1).integers(len(kinds), size=500)
    assert records([kinds[pick] for pick in picks]) == [alone[pick] for pick in picks]
