"""The `driftmine` command. It imports only what the chosen command needs."""

import argparse
import difflib
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

from ..algorithms.errors import DriftmineError, SettingsError
from .process import after_imports, take_over, without_cloud_connectors


class Command(NamedTuple):
    purpose: str
    example: str
    settings: str
    """The settings class, as module:name."""
    run: str
    positional: tuple[str, ...]
    takes_beam_options: bool = False


def _job(purpose: str, example: str, settings: str) -> Command:
    return Command(purpose, example, f"options:{settings}", "commands.mine:run", ("inputs",), True)


def _reader(name: str, purpose: str, example: str, *positional: str) -> Command:
    settings = f"commands.settings:{name.title()}Options"
    return Command(purpose, example, settings, f"commands.{name}:run", positional)


COMMANDS = {
    "clickstream": _job(
        "Find visitor segments, page patterns and behaviour shifts in web logs.",
        "access.log.gz --output out",
        "ClickstreamOptions",
    ),
    "patterns": _job(
        "Find the items that go together now in a stream of baskets.",
        "baskets.csv --window 20000 --support 0.005 --output out",
        "PatternsOptions",
    ),
    "clusters": _job(
        "Cluster a stream of numeric rows, and find when it shifts.",
        "readings.csv --probability confidence --time time --output out",
        "ClustersOptions",
    ),
    "drain": _reader(
        "drain",
        "Have a streaming job read what is left, finalize and end.",
        "gs://results/site",
        "folder",
    ),
    "report": _reader(
        "report",
        "Write an output's findings and charts as one HTML file.",
        "out --since 2026-03-01 --to march.html",
        "folder",
    ),
    "query": _reader(
        "query",
        "Group the micro-clusters of one moment into k macro-clusters.",
        "out -k 5 --at 2026-03-01T14:00",
        "folder",
    ),
    "evolution": _reader(
        "evolution",
        "Show how each model's clusters grew, moved and changed state.",
        "out --since 50000 --until 80000",
        "folder",
    ),
    "rules": _reader(
        "rules",
        "List association rules: who has these items also has that one.",
        "out --min-confidence 0.3 --min-lift 2",
        "folder",
    ),
    "changes": _reader(
        "changes",
        "List the patterns that emerged, grew, shrank and faded.",
        "out --since 2026-03-01 --until 2026-03-08",
        "folder",
    ),
    "support": _reader(
        "support",
        "Count how often some items occur together in the latest window.",
        "out /pricing /signup",
        "folder",
        "items",
    ),
    "export": _reader(
        "export",
        "Write a table of an output as JSON Lines, CSV or Parquet.",
        "out segments --format csv --to segments.csv",
        "folder",
        "table",
    ),
    "inspect": _reader(
        "inspect",
        "Show what clickstream would make of a log, and suggest a config.",
        "access.log.gz",
        "file",
    ),
    "generate": _reader(
        "generate",
        "Write a synthetic log, Gaussian stream or basket stream.",
        "log --lines 100000 --to access.log.gz",
        "kind",
    ),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit codes: 0 done, 1 the input or the output is at fault, 2 the command line is."""
    is_own_process = arguments is None
    if is_own_process:
        take_over()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or arguments[0] not in COMMANDS:
        _overview().parse_args(arguments[:1] or ["--help"])
    name, *rest = arguments
    try:
        settings, extra = parse(name, rest)
        if is_own_process and extra == [[]]:
            with without_cloud_connectors():
                import_module("apache_beam")
        run = _load(COMMANDS[name].run)
        if is_own_process:
            after_imports()
        run(settings, *extra)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DriftmineError, OSError) as error:
        from .terminal_text import printable

        print(f"driftmine {name}: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1
    except KeyboardInterrupt:
        kept = "; the last commit stands" if COMMANDS[name].takes_beam_options else ""
        print(f"\ndriftmine {name}: stopped{kept}", file=sys.stderr, flush=True)
        os._exit(130)  # Beam's worker threads cannot be interrupted
    return 0


def parse(name: str, arguments: Sequence[str]) -> tuple[Any, list[Any]]:
    """A command's settings and, if it takes them, Beam's flags."""
    from .arguments import beam_flags, option, parser_for, read_config, usage

    command = COMMANDS[name]
    settings = _load(command.settings)
    beam_note = "\nBeam's own options, such as --runner, are taken as they are.\n"
    parser = parser_for(
        settings,
        command.positional,
        prog=f"driftmine {name}",
        usage=f"driftmine {name} {usage(settings, command.positional)}",
        description=f"{command.purpose}\n\nexample:\n  driftmine {name} {command.example}\n"
        + (beam_note if command.takes_beam_options else ""),
    )
    given, unknown = parser.parse_known_intermixed_args(arguments)
    flags: list[str] = []
    if unknown and command.takes_beam_options:
        from .engine import split_flags

        flags, arguments = split_flags(arguments, keep=map(option, settings.model_fields))
        given, unknown = parser.parse_known_intermixed_args(arguments)
    if unknown:
        near = difflib.get_close_matches(unknown[0], map(option, settings.model_fields), n=1)
        hint = f"did you mean {near[0]}?" if near else "see --help"
        fault = "is not an option" if unknown[0].startswith("-") else "is one argument too many"
        raise SettingsError(f"{unknown[0]} {fault}; {hint}")
    values = {key: value for key, value in vars(given).items() if value != []}
    config = read_config(values.pop("config")) if "config" in values else {}
    if name == "inspect" and config:
        # It takes the config that was written for the job.
        for key in {"beam", *_load(COMMANDS["clickstream"].settings).model_fields}:
            if key not in settings.model_fields:
                config.pop(key, None)
    if not command.takes_beam_options:
        return settings(**config | values), []
    if configured := beam_flags(config.pop("beam", {})):
        from .engine import split_flags

        if strangers := split_flags(configured)[1]:
            raise SettingsError(f"[beam] {strangers[0].strip('-')}: not one of Beam's options")
    return settings(**config | values), [[*configured, *flags]]


def _load(place: str) -> Any:
    module, _, name = place.partition(":")
    return getattr(import_module(f".{module}", __package__), name)


def _overview() -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        prog="driftmine",
        description="Segments, patterns and behaviour shifts from web logs and event streams.",
        epilog=f"example: driftmine clickstream {COMMANDS['clickstream'].example}",
    )
    parser.add_argument("--version", action="version", version=version("driftmine"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.purpose)
    return parser
