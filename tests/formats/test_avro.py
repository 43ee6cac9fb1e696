import datetime
import io
import itertools
import random
import subprocess
import sys

import fastavro
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmine.algorithms.columns import TIME, vectors
from driftmine.algorithms.errors import InputError
from driftmine.formats.avro import records as avro_records
from driftmine.formats.avro.reading import can_read, read_avro, read_records
from driftmine.formats.avro.writing import BLOCK_BYTES, AvroFile, avro_schema

EDGES = [sign * 2**bits + step for sign in (1, -1) for bits in range(6, 63, 7) for step in (-1, 0)]
LONGS = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([*EDGES, -(2**63), 2**63 - 1])
TEXTS = st.text(max_size=8) | st.just("é" * 70)
TIMES = st.datetimes(timezones=st.just(datetime.UTC))
VALUES = {
    pa.int64(): LONGS,
    pa.float64(): st.floats(),
    pa.bool_(): st.booleans(),
    pa.string(): TEXTS,
    TIME: TIMES,
}
VALUES |= {pa.list_(kind): st.lists(values, max_size=4) for kind, values in VALUES.items()}
FOREIGN = [
    ("long", LONGS),
    ("int", st.integers(-(2**31), 2**31 - 1)),
    ("double", st.floats()),
    ("float", st.floats(width=32)),
    ("boolean", st.booleans()),
    ({"type": "string", "avro.java.string": "String"}, TEXTS),
    ({"type": "enum", "symbols": ["a", "b", "c"]}, st.sampled_from("abc")),
    ({"type": "int", "logicalType": "date"}, st.dates()),
    ({"type": "int", "logicalType": "time-millis"}, st.times()),
    ({"type": "long", "logicalType": "time-micros"}, st.times()),
    ({"type": "long", "logicalType": "timestamp-millis"}, TIMES),
    ({"type": "long", "logicalType": "timestamp-micros"}, TIMES),
    ({"type": "long", "logicalType": "local-timestamp-micros"}, st.datetimes()),
    ({"type": "long", "logicalType": "unheard-of"}, LONGS),
]


@pytest.fixture(scope="module", params=["kernel", "rows"])
def decoder(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(avro_records, "ROW_READER_BYTES", -1 if request.param == "kernel" else 2**62)
        yield


def written(schema, *tables):
    file = AvroFile("row", schema)
    for table in tables:
        file.append(table)
    assert file.rows == sum(map(len, tables))
    return b"".join(file.finish())


def read(data, columns=None):
    return pa.concat_tables(read_avro(io.BytesIO(data), columns))


def rows_of(data):
    return list(fastavro.reader(io.BytesIO(data)))


def comparable(value):
    """NaN equals itself, and 0.0 differs from -0.0."""
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return value.hex() if isinstance(value, float) else value


def record(**fields):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": "row", "fields": fields}


def by_fastavro(schema, rows, **options):
    file = io.BytesIO()
    fastavro.writer(file, schema, rows, sync_marker=b"0123456789abcdef", **options)
    return file.getvalue()


def longs(*numbers):
    file = io.BytesIO()
    for number in numbers:
        fastavro.schemaless_writer(file, "long", number)
    return file.getvalue()


def with_block(schema, count, records):
    header = by_fastavro(schema, [])
    return header + longs(count, len(records)) + records + header[-16:]


@st.composite
def tables(draw):
    fields, columns, size = [], [], draw(st.integers(0, 12))
    for number, kind in enumerate(draw(st.lists(st.sampled_from(list(VALUES)), min_size=1))):
        fields.append(pa.field(f"c{number}", kind, draw(st.booleans())))
        values = VALUES[kind] | st.none() if fields[-1].nullable else VALUES[kind]
        columns.append(pa.array(draw(st.lists(values, min_size=size, max_size=size)), kind))
    return pa.table(columns, schema=pa.schema(fields))


@st.composite
def foreign_files(draw):
    def maybe_null(kind, values):
        unions = [([kind, "null"], values | st.none()), (["null", kind], values | st.none())]
        return draw(st.sampled_from([(kind, values), *unions]))

    kinds, strategies = {}, {}
    for number, (kind, values) in enumerate(draw(st.lists(st.sampled_from(FOREIGN), min_size=1))):
        if "symbols" in kind:
            kind = kind | {"name": f"enum{number}"}
        if draw(st.booleans()):
            kind, values = maybe_null(kind, values)
            kind, values = {"type": "array", "items": kind}, st.lists(values, max_size=3)
        kinds[f"c{number}"], strategies[f"c{number}"] = maybe_null(kind, values)
    rows = draw(st.lists(st.fixed_dictionaries(strategies), max_size=8))
    codec = draw(st.sampled_from(["null", "deflate", "snappy", "bzip2", "xz"]))
    return by_fastavro(record(**kinds), rows, codec=codec, sync_interval=60)


@given(tables(), st.integers(0, 12))
def test_records_are_the_bytes_that_fastavro_writes(table, cut):
    data = written(table.schema, table[:cut], table[cut:])
    expected = io.BytesIO()
    schema = fastavro.parse_schema(avro_schema("row", table.schema))
    for row in table.to_pylist():
        fastavro.schemaless_writer(expected, schema, row)
    blocks = fastavro.block_reader(io.BytesIO(data))
    assert b"".join(block.bytes_.getvalue() for block in blocks) == expected.getvalue()
    assert comparable(rows_of(data)) == comparable(table.to_pylist())


@given(tables())
def test_a_table_comes_back_with_its_schema(decoder, table):
    again = read(written(table.schema, table))
    assert again.schema == table.schema
    assert comparable(again.to_pylist()) == comparable(table.to_pylist())


@given(foreign_files(), st.randoms())
def test_any_flat_file_reads_as_fastavro_reads_it(decoder, data, chance):
    expected, table = rows_of(data), read(data)
    assert comparable(table.to_pylist()) == comparable(expected)
    names = chance.sample(table.column_names, chance.randint(1, table.num_columns))
    some = read(data, names)
    assert some.column_names == names
    assert comparable(some.to_pylist()) == comparable(table.select(names).to_pylist())


@given(foreign_files(), st.randoms())
def test_chosen_rows_decode_as_they_do_among_all(decoder, data, chance):
    (records,), expected = read_records(io.BytesIO(data)), rows_of(data)
    is_kept = np.array([chance.random() < 0.7 for _ in expected], bool)
    expected = list(itertools.compress(expected, is_kept))
    order = chance.choices(range(len(expected)), k=len(expected))
    chosen, expected = (
        records.filter(is_kept).take(np.array(order, int)),
        [expected[n] for n in order],
    )
    assert comparable(chosen.select().to_pylist()) == comparable(expected)
    for field in filter(lambda field: pa.types.is_list(field.type), chosen.select().schema):
        lengths = [len(row[field.name] or ()) for row in expected]
        assert chosen.lengths(field.name).tolist() == lengths


@pytest.mark.parametrize("seed", range(4))
def test_records_of_any_size_are_written_whole(decoder, seed):
    chance = random.Random(seed)
    sizes = [0, 63, 64, 65, *(2 * BLOCK_BYTES - chance.randrange(200) for _ in range(3)), 5 << 20]
    rows = [
        {"text": chance.choice("abc") * size, "last": size}
        | {"items": ["é" * chance.randrange(40)] * (chance.choice(sizes) // 40)}
        for size in chance.sample(sizes, len(sizes))
    ]
    table = pa.Table.from_pylist(rows)
    data = written(table.schema, table)
    assert rows_of(data) == rows
    assert read(data).equals(table)


WORDS = pa.DictionaryArray.from_arrays(pa.array([2, None, 0, 1], pa.int8()), ["a", None, "é"])
HIDING = pa.ListArray.from_arrays(
    [0, 1, 3, 4], [1, None, 3, 4], mask=pa.array([False, True, False])
)


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        (pa.int64(), pa.array([1, None, -128], pa.int8())),
        (pa.int64(), pa.array([1, 2**32 - 1], pa.uint32())),
        (pa.int64(), pa.chunked_array([[1, 2], [], [None, 3]], pa.int64())),
        (pa.float64(), pa.array([0.5, None, 1.25], pa.float32())),
        (TIME, pa.array([1, None, 3], pa.timestamp("s", "UTC"))),
        (pa.string(), WORDS),
        (
            pa.string(),
            pa.chunked_array([pa.array(list(x)).dictionary_encode() for x in ("ab", "c")]),
        ),
        (pa.string(), pa.array([None, None], pa.string()).dictionary_encode()),
        (pa.string(), pa.DictionaryArray.from_arrays([1, 0], pa.array(["a", "b", "c"])[1:])),
        (pa.string(), pa.array(["a", None, ""], pa.large_string())),
        (pa.string(), pa.array(["", ""])),
        (pa.list_(pa.string()), pa.nulls(3)),
        (pa.list_(pa.int64()), vectors(np.arange(300, dtype=np.int32).reshape(3, 100))),
        (pa.list_(pa.int64()), pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int16(), 2))),
        (pa.list_(pa.int64()), pa.array([[1], [], [2, 3]], pa.large_list(pa.int64()))),
        (pa.list_(pa.int64()), HIDING),
        (pa.list_(pa.string()), pa.array([[], []])),
        (pa.list_(pa.string()), pa.ListArray.from_arrays([0, 1, 1, 3], WORDS.take([0, 2, 0]))),
    ],
)
def test_a_column_may_come_in_any_layout(kind, column):
    table = pa.table({"extra": pa.nulls(len(column)), "x": column})
    data = written(pa.schema({"x": kind, "absent": kind}), table, table[1:])
    values = column.to_pylist()
    assert rows_of(data) == [{"x": value, "absent": None} for value in values + values[1:]]


@pytest.mark.parametrize(
    ("kind", "columns", "cause"),
    [
        (pa.int64(), {"x": [1, None]}, "holds a null"),
        (pa.string(), {"x": WORDS[2:]}, "holds a null"),
        (pa.int64(), {"y": [1]}, "is missing"),
        (pa.int64(), {"x": [1.5]}, "does not fit"),
        (pa.int64(), {"x": pa.array([2**63], pa.uint64())}, "does not fit"),
        (pa.list_(pa.int64()), {"x": [1]}, "does not fit"),
        (pa.list_(pa.int64()), {"x": [[1, None]]}, "a list holds a null"),
    ],
)
def test_a_column_that_does_not_fit_is_refused_and_adds_nothing(kind, columns, cause):
    file = AvroFile("row", pa.schema([("first", pa.int64()), pa.field("x", kind, False)]))
    with pytest.raises(ValueError, match=f"'x'.*{cause}"):
        file.append(pa.table(columns))
    assert (file.rows, rows_of(b"".join(file.finish()))) == (0, [])


def test_a_large_file_has_even_blocks_and_is_read_in_batches():
    numbers = pa.array(np.random.default_rng(0).integers(0, 2**62, 200_000))
    table = pa.table({"number": numbers, "text": numbers.cast(pa.string())})
    data = written(table.schema, table)
    assert data == written(table.schema, *(table[at : at + 7001] for at in range(0, 200_000, 7001)))
    *full, last = (
        len(block.bytes_.getvalue()) for block in fastavro.block_reader(io.BytesIO(data))
    )
    assert len(full) == 5 and last < BLOCK_BYTES
    assert all(BLOCK_BYTES <= size < BLOCK_BYTES + 40 for size in full)
    batches = list(read_avro(io.BytesIO(data)))
    assert len(batches) == 2
    assert pa.concat_tables(batches).equals(table)


def test_arrays_in_several_runs_and_with_negative_counts(decoder):
    schema = record(items={"type": "array", "items": "long"}, after="long")
    data = with_block(schema, 1, longs(2, 10, 11, -2, 3, 12, 300, 1, 14, 0, 99))
    expected = [{"items": [10, 11, 12, 300, 14], "after": 99}]
    assert read(data).to_pylist() == rows_of(data) == expected


def test_an_enum_may_be_named_again(decoder):
    schema = record(a={"type": "enum", "name": "n.e", "symbols": ["x", "y"]}, b=["null", "n.e"])
    rows = [{"a": "y", "b": None}, {"a": "x", "b": "y"}]
    assert read(by_fastavro(schema, rows)).to_pylist() == rows


@pytest.mark.parametrize(
    "schema",
    [
        "long",
        record(),
        record(x="bytes"),
        record(x="null"),
        record(x=["long", "string"]),
        record(x=["null", "long", "string"]),
        record(x=["null", "row"]),
        record(x={"type": "map", "values": "long"}),
        record(x={"type": "array", "items": {"type": "array", "items": "long"}}),
        record(x=record(y="long") | {"name": "inner"}),
    ],
)
def test_what_is_not_flat_is_declined(schema):
    assert can_read(record(x="long")) and not can_read(schema)
    with pytest.raises(InputError, match="not flat"):
        read(by_fastavro(schema, []))


def test_an_unknown_column_is_named():
    with pytest.raises(InputError, match="no column 'y'"):
        read(by_fastavro(record(x="long"), []), ["y"])


@pytest.mark.parametrize(
    ("kind", "count", "records"),
    [
        ("long", 2, longs(300)),
        ("long", 1, longs(1, 2)),
        ("long", -1, longs(1)),
        ("long", 2**60, longs(1)),
        ("long", 1, b"\x80"),
        ("int", 1, longs(2**31)),
        ("double", 1, bytes(7)),
        ("string", 1, longs(2**62) + b"a"),
        ("string", 1, longs(-3) + b"abc"),
        ("string", 1, longs(1) + b"\xff"),
        (["null", "long"], 1, longs(2, 1)),
        ({"type": "enum", "name": "e", "symbols": ["a"]}, 1, longs(1)),
        ({"type": "enum", "name": "e", "symbols": ["a"]}, 1, longs(-1)),
        ({"type": "array", "items": "long"}, 1, longs(2**62, 1)),
        ({"type": "array", "items": "long"}, 1, longs(-(2**63), 1, 1)),
        ({"type": "array", "items": "long"}, 1, longs(1, 1)),
    ],
)
def test_impossible_records_are_refused(decoder, kind, count, records):
    with pytest.raises(InputError, match="damaged"):
        read(with_block(record(x=kind), count, records))


MIXED = record(a=["null", "string"], b={"type": "array", "items": ["double", "null"]}, c="int")
MIXED_ROWS = [{"a": "é" * n or None, "b": [0.5, None][: n % 3], "c": 9**n} for n in range(8)] * 9


def test_a_cut_or_changed_snappy_block_never_reads_as_other_rows(decoder):
    data = by_fastavro(MIXED, MIXED_ROWS, codec="snappy")
    header = len(by_fastavro(MIXED, [], codec="snappy"))
    for place in range(len(data)):
        if place != header:  # A header alone is a whole file.
            with pytest.raises(InputError):
                read(data[:place])
    for place in range(header, len(data)):
        with pytest.raises(InputError):
            read(data[:place] + bytes([data[place] ^ 0x15]) + data[place + 1 :])


def test_random_damage_is_refused_or_read_as_fastavro_reads_it(decoder):
    chance, data = random.Random(0), by_fastavro(MIXED, MIXED_ROWS)
    header, refused = len(by_fastavro(MIXED, [])), 0
    for _ in range(500):
        damaged = bytearray(data)
        damaged[chance.randrange(header, len(data))] = chance.randrange(256)
        try:
            rows = read(damaged).to_pylist()
        except InputError:
            refused += 1
        else:
            assert comparable(rows) == comparable(rows_of(damaged))
    assert 100 < refused < 500


def test_a_small_file_is_read_without_numba(tmp_path):
    (tmp_path / "a.avro").write_bytes(by_fastavro(MIXED, MIXED_ROWS))
    program = (
        "import sys; from driftmine.formats.avro.reading import read_avro\n"
        "print(sum(map(len, read_avro(open(sys.argv[1], 'rb')))), 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.avro"])
    assert output.split() == [b"72", b"False"]
