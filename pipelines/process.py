"""The imports and the memory of a process that runs one command."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


class _Absent:
    """Makes optional packages look absent, where others would import them for nothing."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._names:
            raise ModuleNotFoundError(f"the driftmine command does without {name}", name=name)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def take_over() -> None:
    # Arrow, Beam and Numba import these wherever they are installed, which takes a second.
    sys.meta_path.insert(0, _Absent("pandas", "scipy"))
    # Imports make many objects and no garbage, and the data is in arrays.
    gc.set_threshold(1_000_000, 50, 100)
    # Else Arrow's own pool gives its free memory back at once, and has to fault it in again.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "1000")
    # Its threads spin for a while after each call, and no matrix here is worth sharing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A thread that returns from a kernel waits this long for one that runs Python.
    sys.setswitchinterval(0.0005)
    atexit.register(gc.freeze)
    # Else each large array is mapped anew, and the system spends a fifth of a job on its pages.
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(_TRIM_THRESHOLD, 128 << 20)
        tune(_MMAP_THRESHOLD, 32 << 20)
        # Arrow and each thread would keep free memory of their own, which others cannot use.
        tune(_ARENA_MAX, max(1, cores() // 2))
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def after_imports() -> None:
    """Spare the collector from ever looking at the code that has been loaded."""
    gc.freeze()


def release_memory() -> None:
    """Between the phases of a long job, whose allocators would each keep their own peak."""
    import pyarrow as pa

    gc.collect()
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


@contextmanager
def without_cloud_connectors() -> Iterator[None]:
    """For importing Beam ahead of a local job, which uses none of its connectors."""
    finder = _Absent(
        "google.cloud", "google.api_core", "google.auth", "apache_beam.io.gcp.bigquery"
    )
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
