"""The kernels under the selection of hits agree with the standard library."""

import hashlib
import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftmine.algorithms.hits import marks
from driftmine.algorithms.hits.blake2 import keyed_hashes

PATTERNS = {
    marks.PATH: "^/",
    marks.QUERY: r"\?",
    marks.DOT: r"\.",
    marks.UNTIDY: "[#;%]|//",
    marks.MAY_HOLD_ID: "/([0-9]|[0-9a-fA-F]{8})",
}
PATHS = st.lists(st.sampled_from([*"//?.#;%7aFgé", "abcdefA"]), max_size=8).map("".join)


@pytest.mark.parametrize("key_size", [0, 1, 32, 64])
def test_hashes_are_blake2b_at_every_length(key_size):
    random = np.random.default_rng(key_size)
    key, texts = random.bytes(key_size), [random.bytes(size) for size in random.permutation(400)]
    expected = [hashlib.blake2b(text, key=key, digest_size=8, person=b"user") for text in texts]
    hashes = keyed_hashes(pa.array([b"before", *texts])[1:], key, b"user")
    assert hashes.tolist() == [int.from_bytes(one.digest(), "little") for one in expected]


@given(st.lists(PATHS, max_size=5))
def test_marks_are_what_their_patterns_find(paths):
    found = marks.Marks(pa.array(["/", *paths])[1:])
    for mark, pattern in PATTERNS.items():
        assert found.have(mark).tolist() == [bool(re.search(pattern, path)) for path in paths]
