"""The kernels under the selection of hits agree with the standard library."""

import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from driftmine.algorithms.hits import marks

PATTERNS = {
    marks.PATH: "^/",
    marks.QUERY: r"\?",
    marks.DOT: r"\.",
    marks.UNTIDY: "[#;%]|//",
    marks.MAY_HOLD_ID: "/([0-9]|[0-9a-fA-F]{8})",
}
PATHS = st.lists(st.sampled_from([*"//?.#;%7aFgé", "abcdefA"]), max_size=8).map("".join)


@given(st.lists(PATHS, max_size=5))
def test_marks_are_what_their_patterns_find(paths):
    found = marks.Marks(pa.array(["/", *paths])[1:])
    for mark, pattern in PATTERNS.items():
        assert found.have(mark).tolist() == [bool(re.search(pattern, path)) for path in paths]
