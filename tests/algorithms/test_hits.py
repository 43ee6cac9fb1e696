import hashlib
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatchcase

import pyarrow as pa
import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA
from hypothesis import given, settings
from hypothesis import strategies as st

from driftmine.algorithms.errors import SettingsError
from driftmine.algorithms.hits import crawlers, globs
from driftmine.algorithms.hits.pages import LONGEST_PAGE
from driftmine.algorithms.hits.proxies import proxy_advice
from driftmine.algorithms.hits.select import select_hits
from driftmine.algorithms.hits.settings import HitSettings
from driftmine.algorithms.hits.streams import input_name
from driftmine.algorithms.sessions.traits import HITS, Trait
from driftmine.formats.requests import REQUESTS
from oracles import hits as oracle

KEY = b"a key for tests"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def table(rows):
    rows = [{"time": i, "target": "/", "client": "192.0.2.1"} | row for i, row in enumerate(rows)]
    names = {"time", "target", "client"}.union(*rows)
    return pa.Table.from_pylist(rows, pa.schema(f for f in REQUESTS if f.name in names))


def select(rows, key=KEY, source="", **options):
    return select_hits(table(rows), HitSettings(**options), key, source)


def column(name, rows, **options):
    return select(rows, **options).hits[name].to_pylist()


segments = st.sampled_from(["a", "", "12", "b-7", "x.css", "X.PNG", "robots.txt", "c;jsessionid=9"])
pairs = st.sampled_from(["p=1", "p=2", "q=", "xp=3", "q", "v=a.css", "r=/?p=4"])
targets = st.builds(
    "{}/{}{}{}".format,
    st.sampled_from(["", "", "https://example.org:8443"]),
    st.lists(segments, max_size=4).map("/".join),
    st.just("") | st.lists(pairs, max_size=4).map(lambda found: "?" + "&".join(found)),
    st.sampled_from(["", "", "#top", "#a?p=5"]),
)
requests = st.lists(
    st.fixed_dictionaries(
        {
            "target": targets | st.sampled_from(["/", "/a", "/robots.txt", None]),
            "client": st.sampled_from(["192.0.2.1", "192.0.2.2", "2001:db8::1", "a.example", None]),
            "agent": st.sampled_from([BROWSER, BROWSER + "1", CRAWLER, None]),
            "method": st.sampled_from(["GET", "GET", "POST", "HEAD", None]),
            "status": st.sampled_from([200, 200, 200, 206, 304, 301, 302, 404, 500, 101, None]),
        }
    ),
    max_size=30,
)


@given(requests)
def test_every_request_is_accepted_or_counted_under_its_reason(rows):
    selection = select(rows)
    reasons = Counter(map(oracle.reason, rows))
    assert selection.accepted == reasons.pop(None, 0)
    assert selection.filtered == reasons
    assert selection.hits.schema == HITS
    selection.hits.validate(full=True)
    hits = selection.hits.to_pylist()
    assert [hit["page"] for hit in hits if hit["traits"] & Trait.ACCEPTED] == [
        oracle.page(row["target"]) for row in rows if oracle.reason(row) is None
    ]
    assert len(hits) == selection.accepted + reasons["error"] + reasons["robots.txt"]
    listed = selection.hits["page"].combine_chunks().dictionary.to_pylist()
    assert sorted(listed) == sorted({hit["page"] for hit in hits})


@given(st.lists(targets, min_size=1), st.sets(st.sampled_from("pq")), st.booleans())
def test_pages_equal_the_plain_statement(found, kept, collapse):
    options = {"keep_parameter": list(kept), "page_ids": "collapse" if collapse else "keep"}
    pages = column("page", [{"target": target} for target in found], hits="all", **options)
    assert pages == [oracle.page(target, kept, collapse) for target in found]


@given(requests, st.integers(0, 30))
def test_hits_do_not_depend_on_batches(rows, cut):
    def hits(part):
        return select_hits(part, HitSettings(), KEY).hits.to_pylist()

    whole = table(rows)
    head, tail = whole.slice(0, cut), whole.slice(min(cut, len(rows)))
    assert hits(head) + hits(tail) == hits(whole) == hits(pa.concat_tables([head, tail]))


@given(requests, st.sampled_from(["none", "host"]))
def test_an_absent_column_is_the_same_as_an_empty_one(rows, stream_by):
    empty = dict.fromkeys(REQUESTS.names[2:])
    sparse = [{name: value for name, value in row.items() if value} for row in rows]
    for row, filled in zip(rows, sparse, strict=True):
        filled |= {"target": row["target"], "client": row["client"]}
        full, bare = (select([one], stream_by=stream_by) for one in (empty | row, filled))
        assert full.hits.select(HITS.names).to_pylist() == bare.hits.to_pylist()
        assert full.hits["visit"].to_pylist() == bare.hits["visitor"].to_pylist()


@pytest.mark.parametrize(
    ("target", "page"),
    [
        ("/item/1111/", "/item/:id/"),
        ("/item/9999.html", "/item/:id.html"),
        ("/1/2/3/4/5", "/:id/:id/:id/:id/:id"),
        ("/order/123e4567-e89b-12d3-a456-426614174000/pay", "/order/:id/pay"),
        ("/commit/0123456789abcdef0123", "/commit/:id"),
        ("/shuttle/missions/sts-71/", "/shuttle/missions/sts-71/"),
        ("/docs/3.11/decade", "/docs/3.11/decade"),
        ("/caf%c3%a9/%7Eann/a%20b", "/café/~ann/a b"),
        ("/a%2Fb%3Fc/%ff/%0a", "/a%2Fb%3Fc/%FF/%0A"),
        ("http://example.org?x=1", "/"),
        ("add_to_cart", "add_to_cart"),
        ("export 2/3 #1.png", "export 2/3 #1.png"),
        ("Was this useful?", "Was this useful?"),
        ("example.org/reset?token=1", "example.org/reset"),
        ("/" + "é" * 5000, "/" + "é" * (LONGEST_PAGE - 1)),
    ],
    ids=lambda text: text[:30],
)
def test_known_pages(target, page):
    assert column("page", [{"target": target}]) == [page]


def test_all_hits_turns_off_the_filters_but_not_exclusions():
    rows = [
        {"target": None, "status": 400},
        {"target": "/styles.css?ver=3"},
        {"agent": CRAWLER},
        {"target": "/health/1?deep=1"},
    ]
    assert select(rows).filtered == {"no request": 1, "asset": 1, "crawler": 1}
    assert column("page", rows, hits="all", exclude="/health/*") == ["-", "/styles.css", "/"]


@pytest.mark.parametrize("glob", ["/item/7", "/item/:id", "*[?]view=raw"])
def test_exclusions_see_the_path_and_the_page(glob):
    rows = [{"target": "/item/7" + "?view=raw" * ("raw" in glob)}, {"target": "/items"}]
    assert select(rows, exclude=glob, keep_parameter="view").filtered == {"excluded": 1}


def test_traits():
    rows = [
        {"agent": BROWSER, "referrer": "https://example.org/", "status": 200},
        {"user": "ann"},
        {"target": "/robots.txt", "status": 404},
        {"target": "/.env", "status": 403},
        {"target": "/wp-admin/", "status": 200},
        {"target": "/favicon.ico", "status": 404},
    ]
    assert column("traits", rows) == [
        Trait.ACCEPTED | Trait.WITH_AGENT | Trait.WITH_REFERRER,
        Trait.ACCEPTED | Trait.IDENTIFIED,
        Trait.ROBOTS | Trait.ERROR,
        Trait.ERROR | Trait.PROBE,
        Trait.ACCEPTED,
    ]
    assert column("traits", rows[-1:], hits="all") == [Trait.ACCEPTED | Trait.ASSET]


def test_a_visitor_is_the_user_or_else_the_address_and_agent():
    rows = [
        {"user": "ann", "client": "192.0.2.1", "agent": "a"},
        {"user": "ann", "client": "192.0.2.2", "agent": "b"},
        {"client": "192.0.2.1", "agent": "a"},
        {"client": "192.0.2.1", "agent": "a"},
        {"client": "192.0.2.1", "agent": "b"},
        {"client": "192.0.2.2", "agent": "a"},
        {"client": "ann"},
    ]
    visitors = column("visitor", rows)
    assert [visitors.index(visitor) for visitor in visitors] == [0, 0, 2, 2, 4, 5, 6]
    assert column("visitor", [{"client": "ann"}]) == visitors[-1:]
    assert not set(visitors) & set(column("visitor", rows, key=b"another key"))


def test_the_hash_is_fixed_because_it_is_stored():
    digest = hashlib.blake2b(b"192.0.2.1\na", key=KEY, digest_size=8, person=b"client").digest()
    assert column("visitor", [{"agent": "a"}]) == [int.from_bytes(digest, "little")]


def test_session_ids_and_probabilities_pass_through():
    rows = [
        {"user": user, "session": session, "probability": probability}
        for user, session, probability in [("a", "1", 0.5), ("a", "1", None), ("a", "2", 1.0)]
    ]
    rows += [{"user": "b", "session": "1"}, {"user": "b"}]
    visits = column("visit", rows)
    assert [visits.index(visit) for visit in visits] == [0, 0, 2, 3, 4]
    assert column("probability", rows)[:3] == pytest.approx([0.5, float("nan"), 1], nan_ok=True)


def test_nothing_private_survives_even_in_unused_buffers():
    private = dict.fromkeys(("client", "agent", "referrer", "session", "forwarded_for"), "SECRET")
    found = ["/a?SECRET", "/a#SECRET", "/a;jsessionid=SECRET", "http://SECRET@b/", "/SECRET.png"]
    rows = [private | {"target": target} for target in found] + [{"user": "SECRET"}]
    hits = select(rows, keep_parameter="page").hits
    assert hits.num_rows == 5
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, hits.schema) as writer:
        writer.write_table(hits)
    assert b"SECRET" not in sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("trust", "client", "header", "address"),
    [
        ((), "10.0.0.1", "203.0.113.5", "10.0.0.1"),
        ("1", "10.0.0.1", None, "10.0.0.1"),
        ("1", "10.0.0.1", "203.0.113.5", "203.0.113.5"),
        ("1", "10.0.0.1", "198.51.100.66, 203.0.113.5", "203.0.113.5"),
        ("2", "10.0.0.1", "198.51.100.66,203.0.113.5,+10.0.0.2", "203.0.113.5"),
        ("2", "10.0.0.1", "203.0.113.5", "203.0.113.5"),
        ("1", "10.0.0.1", "203.0.113.5:4711", "203.0.113.5"),
        ("1", "10.0.0.1", "::ffff:203.0.113.5", "203.0.113.5"),
        ("1", "10.0.0.1", "[2001:DB8::1]:443", "2001:db8::1"),
        ("1", "10.0.0.1", "fe80::1%eth0", "fe80::1"),
        ("1", "10.0.0.1", "198.51.100.66, unknown", "10.0.0.1"),
        ("private", "10.0.0.1", "10.6.6.6, 203.0.113.5, 192.168.0.9", "203.0.113.5"),
        ("private", "203.0.113.5", "198.51.100.66", "203.0.113.5"),
        ("private", "::ffff:10.0.0.1", "203.0.113.5", "203.0.113.5"),
        ("private", "unix:", "203.0.113.5", "203.0.113.5"),
        (["::1", "198.51.100.0/24"], "::1", "203.0.113.5, 198.51.100.7", "203.0.113.5"),
    ],
)
def test_forwarded_addresses(trust, client, header, address):
    rows = [{"client": client, "forwarded_for": header}, {"client": address}]
    proxied, direct = column("visitor", rows, trust_proxy=trust)
    assert proxied == direct == column("visitor", [{"client": address}])[0]


def test_advice_is_given_when_few_addresses_send_nearly_all():
    def advice(rows, **options):
        return proxy_advice(select(rows, **options).busiest_clients, len(rows))

    proxied = [{"client": f"10.0.0.{i % 3}"} for i in range(290)]
    direct = [{"client": f"192.0.2.{i % 100}"} for i in range(300)]
    assert "97% of the requests come from 3 addresses" in advice(proxied + direct[:10])
    assert len(select(direct).busiest_clients) == 20
    assert advice(proxied + direct) is None
    assert advice(proxied[:20]) is None
    assert advice(proxied, trust_proxy=1) is None
    assert advice([row | {"user": "ann"} for row in proxied]) is None
    assert "come from 3 addresses" in advice([*proxied, {"user": "ann"}])


def test_streams():
    rows = [{"host": "a.example", "stream": "x"}, {"host": None, "stream": "y"}]
    assert column("stream", [{"host": "a.example"}]) == ["all"]
    assert column("stream", rows) == column("stream", rows, stream_by="field") == ["x", "y"]
    assert column("stream", rows, stream_by="host") == ["a.example", "(no host)"]
    assert column("stream", rows, stream_by="input", source="gs://b/shop.log.2") == ["shop"] * 2
    assert column("stream", [{}], stream_by="field") == ["(no stream)"]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("access", ["access.log", "/logs/access.log.1.gz", "access.2.log", "access.log-20240131"]),
        ("access", ["access-2024-01-31.log.zst", "2024-01-31_access.log", "access.log.2024-01"]),
        ("access", ["access.log-2024013112.gz", "access.log-1706659200", "access.log.old"]),
        ("access_log", ["access_log", "access_log.2024-01-31.txt", "access_log.1706659200"]),
        ("web-1", ["web-1.log", "web-1.log.3.bz2"]),
        ("access-shop", ["access-2024-01-31-shop.log"]),
        ("u_ex", ["u_ex240131.log", "u_ex24020100_x.log"]),
        ("EMLARXS9EXAMPLE", ["EMLARXS9EXAMPLE.2019-11-14-20.RT4KCN4SGK9.gz"]),
        ("all", ["-", "2024-01-31.log"]),
    ],
)
def test_rotated_files_keep_their_stream(name, files):
    assert {input_name(file) for file in files} == {name}


def test_the_crawler_list_is_read_under_an_ascii_locale(monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    program = (
        "import pyarrow; from driftmine.algorithms.hits.crawlers import are_crawlers; "
        "print(are_crawlers(pyarrow.array(['Googlebot/2.1']))[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"True\n"


def test_every_example_of_the_crawler_list_is_found_twice():
    examples = [agent for entry in CRAWLER_USER_AGENTS_DATA for agent in entry["instances"]]
    for _ in ("matched", "remembered"):
        found = crawlers.are_crawlers(pa.array([BROWSER, "", *examples]))
        assert found.tolist() == [False, False] + [True] * len(examples)
    assert crawlers.crawler_list_version()[0].isdigit()


@settings(max_examples=400)
@given(st.text("ab/*?[]!-^.\\é", max_size=7), st.lists(st.text("ab/[]!-^.\\é\n", max_size=3)))
def test_globs_equal_fnmatch(glob, pages):
    pages = [*pages, glob, *"ab/[]!-^.\\é"]
    found = globs.match_any(pa.array(pages), [glob])
    assert found.tolist() == [fnmatchcase(page, glob) for page in pages]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trust_proxy": "yes"}, "number of proxies"),
        ({"trust_proxy": "0"}, "1 to 16"),
        ({"trust_proxy": ["1", "10.0.0.0/8"]}, "either"),
        ({"keep_parameter": "page=1"}, "name of a query parameter"),
        ({"exclude": ["/a"] * 1001}, "at most 1,000 globs"),
    ],
)
def test_bad_settings_are_explained(options, message):
    with pytest.raises(SettingsError, match=message):
        HitSettings(**options)
