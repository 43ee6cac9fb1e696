"""Lets one serial step use several cores."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")


def ahead(*sources: Iterable[T]) -> Iterator[T]:
    """The items of all sources, each of which makes its next in a thread while the caller works."""
    with ThreadPoolExecutor(len(sources)) as pool:
        coming = {pool.submit(next, source, None): source for source in map(iter, sources)}
        while coming:
            for made in wait(coming, return_when=FIRST_COMPLETED).done:
                source = coming.pop(made)
                if (item := made.result()) is not None:
                    coming[pool.submit(next, source, None)] = source
                    yield item
