"""Takes repeated work out of building and running a Beam pipeline in this process.

Beam builds an argument parser for each look at an option, inspects every method of a DoFn each
time that it asks whether it has state, walks all loaded modules to weigh each cached state value,
and compresses each pickled DoFn with bzip2. Together that is most of a small job's time.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

from apache_beam.internal import cloudpickle_pickler
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, worker_handlers
from apache_beam.runners.worker import statesampler
from apache_beam.transforms import userstate


class CachedOptions(PipelineOptions):
    """Views share their values with the options, so one view of each kind is enough."""

    def view_as(self, cls: type) -> Any:
        views = self.__dict__.setdefault("_views", {})
        if cls not in views:
            views[cls] = super().view_as(cls)
        return views[cls]


class Repeater(FnApiRunner):
    """Keeps the graph that it ran, because building one takes longer than a small round."""

    graph: Any = None

    def run_via_runner_api(self, pipeline_proto: Any, options: PipelineOptions) -> Any:
        self.graph = pipeline_proto
        return super().run_via_runner_api(pipeline_proto, options)


_LENT: dict[int, Sequence[Any]] = {}


@contextmanager
def lent(values: Sequence[Any], owner: int) -> Iterator[list[Callable[[], Any]]]:
    """Getters for a graph in this process, which give whatever their owner lends at the time."""
    _LENT[owner] = values
    try:
        yield [partial(_borrow, owner, index) for index in range(len(values))]
    finally:
        del _LENT[owner]


def _borrow(owner: int, index: int) -> Any:
    return _LENT[owner][index]


_SPECS: dict[type, Any] = {}


@contextmanager
def tuned() -> Iterator[None]:
    """For the jobs' own graphs only, in which a DoFn's class settles its state and timers."""
    inspect = userstate.get_dofn_specs

    def remembered(dofn: Any) -> Any:
        if type(dofn) not in _SPECS:
            _SPECS[type(dofn)] = inspect(dofn)
        return _SPECS[type(dofn)]

    with (
        _replaced(userstate, "get_dofn_specs", remembered),
        _replaced(worker_handlers, "STATE_CACHE_SIZE_MB", 0),
    ):
        yield


class _Untimed(statesampler.StateSampler):
    """Has no thread to time the steps, for whose waking each bundle would wait up to 0.2 s."""

    def start(self) -> None:
        statesampler.set_current_tracker(self)

    def stop_if_still_running(self) -> None:
        statesampler.set_current_tracker(None)


@contextmanager
def staying_in_process() -> Iterator[None]:
    """For a graph that no other process will read."""
    as_it_is = SimpleNamespace(compress=lambda data, compresslevel: data, decompress=bytes)
    with (
        _replaced(cloudpickle_pickler, "bz2", as_it_is),
        _replaced(statesampler, "StateSampler", _Untimed),
    ):
        yield


@contextmanager
def _replaced(module: object, name: str, value: object) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, original)
