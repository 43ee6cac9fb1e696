"""Whole files: real samples, files that grow, and files that cannot be read."""

import gzip
import json
import pickle
from datetime import UTC, datetime, timedelta

import pytest

from driftmine.algorithms.errors import InputError, LimitError
from driftmine.formats.chunks import Split
from driftmine.formats.lines import LONGEST_LINE, text_splits
from driftmine.formats.logs.json_documents import object_blocks
from driftmine.formats.logs.reader import MISFIT, TOO_LONG, LogReader
from driftmine.formats.logs.settings import LogSettings
from oracles import log_lines as write
from oracles.log_files import chunks_of, read_lines, rows_of, saved

START = datetime(2024, 1, 1, tzinfo=UTC)
REQUESTS = [write.Request(START + timedelta(seconds=n), f"/{n}") for n in range(300)]
GOOD = [write.combined(request) for request in REQUESTS]
BAD = "2024/01/01 00:00:00 [error] 7#7: open() failed"


def test_samples_give_their_publishers_values(data):
    files = sorted(data.glob("log-samples/filebeat/*/*-expected.json"))
    assert len(files) == 7
    for file in files:
        rows = rows_of(chunks_of(str(file).removesuffix("-expected.json")))
        for row, event in zip(rows, json.loads(file.read_text()), strict=True):
            event = {key: value for key, value in event.items() if value not in ("-", "")}
            query = f"?{event['url.query']}" if "url.query" in event else ""
            target = event["url.path"] + query if "url.path" in event else event.get("url.original")
            chain = event.get(
                "nginx.access.remote_ip_list", [event["source.address"].split("%")[0]]
            )
            forwarded = row["forwarded_for"].split(", ") if "forwarded_for" in row else []
            assert [*forwarded, row["client"]] == chain
            assert row["time"] == datetime.fromisoformat(event["@timestamp"])
            assert row.get("target") == target
            assert row.get("method") == event.get("http.request.method")
            assert row.get("status") == event.get("http.response.status_code")
            assert row.get("referrer") == event.get("http.request.referrer")
            # The publisher also turns a real `+` into a space.
            agents = row.get("agent", ""), event.get("user_agent.original", "")
            assert agents[0].replace("+", " ") == agents[1].replace("+", " ")


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("aws/loadbalancer*", "AWS ALB"),
        ("aws/classic*", "AWS ELB"),
        ("aws/cloudfront_*", "AWS CloudFront"),
        ("aws/cloudfront-*", "W3C extended"),
        ("gcp-lb/*", "Google Cloud load balancer"),
    ],
)
def test_cloud_samples_are_recognised_and_whole(data, pattern, name):
    files = list((data / "log-samples").glob(pattern))
    assert {LogReader().format_of(str(file)) for file in files} == {name}
    for chunk in (chunk for file in files for chunk in chunks_of(file)):
        assert len(chunk.rejected) == 0
        for row in rows_of([chunk]):
            assert row["target"].startswith("/") and row["method"] == "GET"
            assert ":" not in row["client"] + row["host"] and "%" not in row.get("agent", "")


@pytest.mark.parametrize("name", ["nasa-july-1995.log.gz", "apache-combined-2015.log.gz"])
def test_real_logs_equal_a_plain_reading(data, name):
    lines = gzip.decompress((data / name).read_bytes()).split(b"\n")[:-1]
    chunks = list(LogReader().read(Split(str(data / name))))
    assert sum(len(chunk.records) for chunk in chunks) == len(lines)
    rows = rows_of(chunks)
    for number, line in enumerate(lines):
        if line.isascii() and (number % 10 == 0 or line.count(b" ") != 9 or line.count(b'"') != 2):
            found = map(rows[number].get, ("time", "client", "target", "status", "agent"))
            assert tuple(found) == write.read_combined(line.decode())


@pytest.mark.parametrize("content", [b"", b"\n\n", b"[]\n", gzip.compress(b""), b"#Version: 1.0\n"])
def test_an_empty_file_has_no_records(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    assert rows_of(chunks_of(tmp_path / "a")) == []


def test_a_file_saved_on_windows_gives_the_same_records(tmp_path):
    (tmp_path / "a").write_bytes(
        2 * ("\ufeff" + "\r\n".join(GOOD[:3]) + "\r\n").encode() + GOOD[3].encode()
    )
    assert rows_of(chunks_of(tmp_path / "a")) == read_lines(tmp_path, GOOD[:3] + GOOD[:4])


def test_every_line_is_accounted_for(tmp_path):
    lines = [BAD, "", "# note", *GOOD[:5], b"\xff", "-", "x" * (LONGEST_LINE + 1), GOOD[5]]
    first, long, last = chunks_of(saved(tmp_path, lines))
    assert first.skipped == {"blank": 1, "comment": 1}
    assert first.rejected.to_pydict() == {
        "line": [1, 9, 10],
        "reason": [MISFIT] * 3,
        "record": [BAD, "%FF", "-"],
    }
    assert long.rejected["reason"].to_pylist() == [TOO_LONG]
    assert (len(first.records), len(last.records)) == (5, 1)


@pytest.mark.parametrize(
    "lines",
    [
        GOOD[:3],
        ["#Fields: " + write.IIS_FIELDS, *map(write.w3c, REQUESTS[:3])],
        [json.dumps(write.caddy(request)) for request in REQUESTS[:3]],
        [json.dumps(write.google(request), indent=1) for request in REQUESTS[:3]],
    ],
)
def test_a_growing_file_gives_each_record_once(tmp_path, lines):
    content, path = "\n".join([*lines, ""]).encode(), tmp_path / "growing"
    reader, chunks = LogReader(), []
    for size in [*range(0, len(content), 7), len(content)]:
        path.write_bytes(content[:size])
        for split in reader.splits(str(path), chunks[-1].end if chunks else 0, growing=True):
            chunks += reader.read(split)
    assert [row["target"] for row in rows_of(chunks)] == ["/0", "/1", "/2"]
    assert not any(len(chunk.rejected) for chunk in chunks)


def test_splits_give_the_records_of_the_whole_file(tmp_path):
    path = saved(tmp_path, [BAD] * 3 + [write.alb(request) for request in REQUESTS])
    rows = rows_of(chunks_of(path, text_splits(path, size=5_000)))
    assert rows == [request.row("referrer") for request in REQUESTS]


def test_json_objects_may_cross_blocks(tmp_path):
    objects = [{"a": '}"{\\', "n": n} for n in range(20)]
    blocks = object_blocks(Split(saved(tmp_path, [json.dumps(objects, indent=1)])), size=7)
    assert [json.loads(lines.raw(n)) for lines, _ in blocks for n in range(lines.total)] == objects


def test_a_json_object_that_never_ends_is_refused(tmp_path):
    with pytest.raises(LimitError, match="does not end"):
        chunks_of(saved(tmp_path, ["{", '"a": "' + "x" * 2 * LONGEST_LINE]))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([BAD], r"sample line:\n.*\[error\].*\nThe nearest format is"),
        ([write.alb(REQUESTS[0]).replace(" 366 ", " ")], "nearest format is AWS ALB"),
        (GOOD[:100] + [BAD] * 101, r"101 of 201 lines cannot be read as common(.|\n)*\[error\]"),
        ([line.replace("Jan", "Ene") for line in GOOD], "time is missing or not valid"),
        (['{"when": 1, "page": "/", "user": "a"}'], "--field time=KEY. The keys are: when, page"),
        (["#Fields: date time cs-uri-stem", "2024-01-01 00:00:00 /"], "#Fields has no c-ip"),
        ([bytes(range(256)) * 9], "not a log"),
    ],
)
def test_a_mostly_unreadable_file_is_refused(tmp_path, lines, cause):
    with pytest.raises(InputError, match=r"access\.log: (.|\n)*" + cause):
        read_lines(tmp_path, lines)


def test_a_mistake_in_a_pasted_format_is_not_hidden(tmp_path):
    with pytest.raises(InputError, match="nearest format is the given log format"):
        read_lines(tmp_path, GOOD, log_format='%h %l %u %t %D "%r"')


def test_some_bad_lines_do_not_fail_a_file(tmp_path):
    assert len(read_lines(tmp_path, [BAD, GOOD[0], BAD, BAD])) == 1
    assert len(read_lines(tmp_path, [BAD] * 2_000 + GOOD * 7)) == 2_100
    path = saved(tmp_path, GOOD + [BAD] * 50)
    [appended] = chunks_of(path, [Split(path, sum(len(line) + 1 for line in GOOD))])
    assert len(appended.rejected) == 50


def test_a_hopeless_file_is_refused_before_its_end(tmp_path):
    path = saved(tmp_path, [*GOOD, "x\n" * 200_000])
    with pytest.raises(InputError, match="cannot be read"):
        next(LogReader().read(Split(path)))


def test_one_reader_reads_logs_and_tables_after_pickling(tmp_path):
    reader = pickle.loads(pickle.dumps(LogReader(LogSettings(timezone="Asia/Tokyo"))))
    table = saved(tmp_path, ["user,time,page", "ann,2024-01-01 09:00:00,/0"], "events.csv")
    for path in (table, saved(tmp_path, GOOD[:1])):
        [row] = rows_of(chunk for split in reader.splits(path) for chunk in reader.read(split))
        assert (row["time"], row["target"]) == (START, "/0")
    assert "csv" in reader.format_of(table).lower()


@pytest.mark.parametrize(
    ("before", "line_end", "last", "is_at_hand"),
    [
        (b"", b"\n", b"\n", True),
        (b"", b"\r\n", b"\r\n", True),
        (b"\xef\xbb\xbf", b"\n", b"\n", False),
        (b"", b"\n", b"", False),
    ],
)
def test_a_chunks_ending_is_the_files_own_bytes(tmp_path, before, line_end, last, is_at_hand):
    line = b'192.0.2.1 - - [01/Jul/2025:00:00:01 +0000] "GET /%d HTTP/1.1" 200 5'
    text = before + line_end.join(line % number for number in range(2_000)) + last
    (tmp_path / "a.log.gz").write_bytes(gzip.compress(text))
    (chunk,) = LogReader().read(Split(str(tmp_path / "a.log.gz")))
    assert chunk.ending == (text[-65_536:] if is_at_hand else b"")


def test_an_added_line_feed_is_not_taken_for_the_one_that_was_passed_over(tmp_path):
    line = b'\n192.0.2.1 - - [01/Jul/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5'
    (tmp_path / "a.log").write_bytes(text := line * 4_000)
    (chunk,) = LogReader().read(Split(str(tmp_path / "a.log"), len(text) // 2))
    assert chunk.records.num_rows == 2_000
    assert text.endswith(chunk.ending)


def test_a_query_field_is_not_added_to_a_url_that_has_a_query(tmp_path):
    lines = ["#Fields: date time c-ip cs-uri cs-uri-query sc-status"] + [
        f"2024-01-01 00:00:01 192.0.2.1 {url} q=1 200"
        for url in ("/a", "http://h/a?q=1", "http://h?q=1")
    ]
    (chunk,) = LogReader().read(Split(saved(tmp_path, lines)))
    assert chunk.records["target"].to_pylist() == ["/a?q=1", "/a?q=1", "/"]
