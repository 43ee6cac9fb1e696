"""Beam's options and runner, and the product's errors as they come back from a runner."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.options import pipeline_options
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from ..algorithms import errors
from ..transforms.parcels import by_reference
from .beam_tuning import CachedOptions, Repeater, lent, staying_in_process, tuned
from .process import cores

_CLUSTER_SHARDS = 64
_STEP = re.compile(r" \[while running '.*'\]", re.DOTALL)
_OUR_ERROR = r"driftmine\.[\w.]+Error: "
_REMOTE_ERROR = re.compile(rf"{_OUR_ERROR}((?:(?!{_OUR_ERROR}).)*?) \[while running '", re.DOTALL)


def split_flags(arguments: Sequence[str], keep: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """Beam's own flags with their values, and the other arguments, `keep` among them."""
    # It warns that it discards a job server's own options, which it passes on all the same.
    logging.getLogger(pipeline_options.__name__).setLevel(logging.ERROR)
    parser = pipeline_options._BeamArgumentParser(allow_abbrev=False, add_help=False)
    for options in {
        c.__name__: c for c in pipeline_options.PipelineOptions.__subclasses__()
    }.values():
        options._add_argparse_args(parser)
    ours = set(keep)
    actions = {flag: a for flag, a in parser._option_string_actions.items() if flag not in ours}
    # A job server has options of its own, such as Flink's --parallelism, that only it can check.
    runner = parser.parse_known_args(arguments)[0].runner or ""
    has_more = bool(re.search("portable|flink|spark|prism", runner, re.IGNORECASE))
    flags: list[str] = []
    others: list[str] = []
    wants_value = may_take_number = False
    for argument in arguments:
        name = argument.partition("=")[0]
        is_runners = has_more and re.fullmatch(r"--\w+", name) and name not in ours | {"--config"}
        is_value = wants_value or (may_take_number and argument.isdecimal())
        (flags if is_value or name in actions or is_runners else others).append(argument)
        is_bare = not is_value and "=" not in argument
        wants_value = is_bare and name in actions and actions[name].nargs != 0
        may_take_number = is_bare and bool(is_runners) and name not in actions
    return flags, others


def _flags_for(runner: str, unbounded: bool) -> list[str]:
    """What a runner needs to give right results. A job server does not say which runner it is."""
    flags = ["--streaming"] if unbounded else []
    if runner and "dataflow" not in runner:
        # When Prism splits a slow bundle of a stateful step, it processes some elements twice.
        flags.append("--experiments=prism_disable_sdf_split")
        if unbounded:
            # Else Flink holds output that a checkpoint interrupts until another element comes.
            flags.append("--finish_bundle_before_checkpointing")
    return flags


def same(value: Any) -> Any:
    return value


class Engine:
    """The runner that the flags name. By default, threads on all cores of this process.

    That default is Beam's `FnApiRunner`. `DirectRunner` would first try to download Prism.
    """

    def __init__(self, flags: Sequence[str], streaming: bool = False) -> None:
        runner = (
            CachedOptions(list(flags)).view_as(pipeline_options.StandardOptions).runner or ""
        ).lower()
        self.is_default, self.is_local = not runner, not runner or "direct" in runner
        unbounded = streaming and not self.is_local
        self.options = CachedOptions([*flags, *_flags_for(runner, unbounded)])
        direct = self.options.view_as(pipeline_options.DirectOptions)
        if self.is_default and not any(flag.startswith("--direct_num_workers") for flag in flags):
            direct.direct_num_workers = cores()
        # With two shards for each worker, only half of a round's hits are being sorted at a time.
        workers = direct.direct_num_workers or cores()
        self.default_shards = 2 * workers if self.is_local else _CLUSTER_SHARDS
        self._in_process = (
            self.is_default
            and direct.direct_running_mode == "in_memory"
            and not direct.direct_runner_bundle_repeat
        )
        self._repeater = Repeater()
        if self.is_default:
            # It warns that threads gain nothing, but the kernels run without the interpreter lock.
            logging.getLogger(FnApiRunner.__module__).setLevel(logging.ERROR)
        # The error is reported once, by whoever catches it.
        logging.getLogger("apache_beam.runners.common").setLevel(logging.CRITICAL)

    def submit(self, build: Callable[..., None], *values: Any) -> Any:
        """Start the graph of `build(pipeline, *getters)`, with a getter for each value.

        An engine runs one graph, so in this process only the values change from run to run.
        """
        with tuned():
            if not self._in_process:
                runner = FnApiRunner() if self.is_default else None
                return self._start(runner, build, [partial(same, value) for value in values])
            with staying_in_process(), by_reference(), lent(values, id(self)) as getters:
                if self._repeater.graph is None:
                    return self._start(self._repeater, build, getters)
                return self._repeater.run_via_runner_api(self._repeater.graph, self.options)

    def _start(self, runner: Any, build: Callable[..., None], getters: Sequence[Any]) -> Any:
        pipeline = beam.Pipeline(runner, self.options)
        build(pipeline, *getters)
        return pipeline.run(test_runner_api=False)

    def run(self, build: Callable[..., None], *values: Any) -> None:
        try:
            state = self.submit(build, *values).wait_until_finish()
        except errors.DriftmineError as error:
            error.args = (_STEP.sub("", str(error)),)
            raise
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):  # such as a full disk
                raise error.__context__ from None
            if messages := _REMOTE_ERROR.findall(str(error)):
                raise errors.DriftmineError(messages[-1]) from error
            if str(error).startswith("Pipeline "):
                raise errors.DriftmineError(
                    f"{str(error).splitlines()[0]}; see the runner's log"
                ) from error
            raise
        if state not in (None, beam.runners.runner.PipelineState.DONE):
            raise errors.DriftmineError(f"the Beam job ended as {state}; see the runner's log")
