"""The kernels for regular rows and for short words, against Python's own parsers."""

import csv
import io
import json
import random
import struct
from decimal import Decimal, localcontext

import numpy as np
import pyarrow as pa
import pytest

from driftmine.algorithms.errors import InputError
from driftmine.formats.logs.reader import LogReader
from driftmine.formats.logs.settings import LogSettings
from driftmine.formats.tables.regular import FIELD, NUMBER, Pattern, read_regular
from driftmine.formats.tables.settings import TupleSettings
from driftmine.formats.tables.tuples import TupleReader
from driftmine.formats.tables.words import short_words
from support.table_reading import read_file


def spellings(count):
    chance = random.Random(5)
    for _ in range(count):
        value = chance.uniform(-1, 1) * 10.0 ** chance.randint(-30, 30)
        yield from (repr(value), f"{value:.18e}", f"{chance.gauss(0, 5):.6f}")
        yield f"{chance.randrange(10 ** chance.randint(1, 20))}e{chance.randint(-70, 70)}"
        with localcontext(prec=200):
            halfway = (Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2
        yield f"{halfway:.{chance.randint(15, 18)}e}"
    yield from ("0", "-0", "-0.0", "0e60", "9007199254740993", "9007199254740992.5", "1e23")
    yield from ("9999999999999999999", "18446744073709551616", "0." + "0" * 30 + "17", "1E+2")
    yield from ("+1", "01", ".5", "1.", "1e400", "1e-400", "5e-324", "1e0001")


def test_numbers_have_the_bits_that_python_gives():
    written, left = list(spellings(10_000)), []

    def parse(rows):
        left.extend(rows.to_pylist())
        return {"x": pa.array([float(row) for row in rows.to_pylist()])}

    rows = pa.array([f"{text}\n".encode() for text in written])
    found = read_regular(rows, Pattern([b"", b"\n"], [NUMBER], {"x": 0}), parse)["x"].to_pylist()
    assert [struct.pack("d", x) for x in found] == [struct.pack("d", float(x)) for x in written]
    assert 0 < len(left) < len(written) / 5


def test_fractions_of_any_length_need_no_other_parser():
    chance = random.Random(2)
    written = [f"{chance.gauss(0, 5):.{1 + n % 17}f}" for n in range(20_000)]
    rows = pa.array([f"{text}\n".encode() for text in written])
    found = read_regular(rows, Pattern([b"", b"\n"], [NUMBER], {"x": 0}), pytest.fail)
    assert found["x"].to_pylist() == list(map(float, written))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_fields_are_those_that_python_wrote(quoting):
    chance = random.Random(3)
    pieces = ["a", "é", "\\", ",", " ", "\t", "\n", "x" * 29, '"']
    weights = [10] * 8 + [1]
    table = [
        ["".join(chance.choices(pieces, weights, k=chance.randrange(6))) for _ in "abc"]
        for _ in range(500)
    ]

    def line(row):
        csv.writer(text := io.StringIO(), quoting=quoting, lineterminator="\n").writerow(row)
        return text.getvalue().encode()

    def parse(rows):
        assert len(rows) < len(table) / 4
        cells = [next(csv.reader([row.decode()])) for row in rows.to_pylist()]
        return {name: pa.array([row[n].encode() for row in cells]) for n, name in enumerate("abc")}

    pattern = Pattern([b"", b",", b",", b"\n"], [FIELD] * 3, {"a": 0, "b": 1, "c": 2})
    found = read_regular(pa.array(map(line, table)), pattern, parse)
    for n, name in enumerate("abc"):
        assert found[name].to_pylist() == [row[n].encode() for row in table]


@pytest.mark.parametrize("odd", ["+2", " 2", '"2"', "2.", "02", "2e", "-", "", "2x", "0x2"])
def test_an_odd_row_keeps_its_place_among_regular_ones(tmp_path, odd):
    rows = [f'"s{n % 2}",{n}.5,{odd if n == 7 else n},note {n}' for n in range(20)]
    (path := tmp_path / "t.csv").write_text("\n".join(["site,x,y,note", *rows]))
    reading = read_file(TupleReader(TupleSettings(stream_field="site")), path)
    is_number = odd in ("+2", " 2", '"2"', "2.", "02")
    kept = [n for n in range(20) if n != 7 or is_number]
    assert reading.column("vector") == [[n + 0.5, 2 if n == 7 else n] for n in kept]
    assert reading.column("stream") == [f"s{n % 2}" for n in kept]
    assert len(reading.rejected) == 20 - len(kept)


def test_json_lines_that_are_spelled_otherwise_keep_their_places(tmp_path):
    records = [
        {"at": 1_700_000_000 + n, "site": "é" if n == 3 else "a", "x": n / 7, "v": [n, -n / 3]}
        for n in range(20)
    ]
    lines = [json.dumps(record, sort_keys=n == 9) for n, record in enumerate(records)]
    (path := tmp_path / "t.jsonl").write_text("\n".join(lines))
    reading = read_file(TupleReader(TupleSettings(time="at", stream_field="site")), path)
    assert reading.column("vector") == [[record["x"], *record["v"]] for record in records]
    assert reading.column("stream") == [record["site"] for record in records]
    assert [time.timestamp() for time in reading.column("time")] == [r["at"] for r in records]


def test_short_words_are_those_that_python_splits():
    chance = random.Random(1)
    words = [b"1", b"12345678", b"\xff" * 8, b"-", "é".encode(), b"01"]
    gaps = [b" ", b"\t", b"  ", b"\r", b"\x0b"]
    lines = [
        b"".join(chance.choice(words) + chance.choice(gaps) for _ in range(n % 5)) + b"\n"
        for n in range(300)
    ]
    assert short_words(pa.array(lines)).to_pylist() == [line.split() for line in lines]
    assert short_words(pa.array([b"1 123456789\n"])) is None
    assert short_words(pa.array([b"1\0 2\n"])) is None


def test_an_event_table_takes_an_offset_as_its_zone(tmp_path):
    (path := tmp_path / "events.csv").write_text("user,time,page\nann,2024-01-01 05:30:00,/\n")
    [record] = read_file(LogReader(LogSettings(timezone="+05:30")), path).records
    assert record["time"].isoformat() == "2024-01-01T00:00:00+00:00"


def test_baskets_are_not_taken_for_a_log(tmp_path):
    baskets = (" ".join(map(str, range(1, size))) for size in range(2, 30))
    (path := tmp_path / "baskets.dat").write_text("\n".join(baskets))
    with pytest.raises(InputError, match=r"not a log(.|\n)*driftmine patterns"):
        read_file(LogReader(), path)


def test_short_rows_get_no_room_for_a_wide_pattern():
    rows, width = pa.array([b"{}\n"] * 1_000_000), 1_000_000
    pattern = Pattern([b","] * (width + 1), [NUMBER] * width, {"x": 0})
    assert read_regular(rows, pattern, lambda all_rows: {"x": all_rows})["x"] is rows
