import random

import pyarrow as pa
import pytest

from driftmine.algorithms.columns import TIME
from driftmine.algorithms.ordering import in_order, joined_in_order


@pytest.mark.parametrize("seed", range(20))
def test_equal_times_are_settled_by_content_as_python_sorts_it(seed):
    draw = random.Random(seed)
    rows = [
        (
            draw.randrange(1 + seed),
            draw.randrange(3),
            draw.choices("abc", k=draw.randrange(3)),
            [draw.choice([-1.5, 0.0, 2.0]) for _ in range(2)],
            draw.choice([0.5, 1.0]),
            draw.choice(["x", "y", "z"]),
        )
        for _ in range(draw.randrange(2, 400))
    ]
    kinds = {"time": TIME, "hits": pa.int64(), "pages": pa.list_(pa.string())}
    kinds |= {"vector": pa.list_(pa.float64(), 2), "probability": pa.float64()}
    kinds |= {"visitor": pa.dictionary(pa.int32(), pa.string())}

    def table(rows):
        return pa.table(list(map(list, zip(*rows, strict=True))), schema=pa.schema(kinds))

    pieces = [table(rows[start : start + 50]) for start in range(0, len(rows), 50)]
    assert in_order(joined_in_order(pieces)).to_pylist() == table(sorted(rows)).to_pylist()
