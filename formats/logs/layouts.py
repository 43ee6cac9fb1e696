"""The text formats that are known by heart, and how a list of fields becomes a layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from . import scan
from .directives import ROLE_NAMES, Piece, field_name, parse_format
from .records import Dialect
from .scan import Layout, scan_lines, steps_matched
from .spans import NO_SLOT, Lines, Scan, merged, unmatched
from .windows import constant

# Formats are written as for nginx. `$_` is a word of no interest, and a line may end at `|`.
ACCESS = (
    '[$time_local] "$request" $status $body_bytes_sent| '
    '"$http_referer" "$http_user_agent" "$trailing_addresses"'
)
_BALANCER = (
    "$time_iso8601 $elb $address_and_port $_ $_ $_ $_ $status $_ $_ $body_bytes_sent "
    '"$request"| "$http_user_agent"'
)
KNOWN = {
    "common or combined": (
        f"$remote_addr $ident $remote_user {ACCESS}",
        f"$some_addr - $user_with_spaces {ACCESS}",
        f"$leading_addresses $remote_addr $ident $remote_user {ACCESS}",
        f'"$http_x_forwarded_for" $remote_addr $ident $remote_user {ACCESS}',
        f"$host $remote_addr $ident $remote_user {ACCESS}",
        f"$host $leading_addresses $remote_addr $ident $remote_user {ACCESS}",
    ),
    "AWS ALB": (f"$type {_BALANCER}",),
    "AWS ELB": (_BALANCER,),
    "AWS S3": (
        '$bucket_owner $host [$time_local] $remote_addr $requester $_ $operation $_ "$request" '
        '$status $_ $body_bytes_sent $_ $_ $_| "$http_referer" "$http_user_agent"',
    ),
    "Apache SSL request": ('[$time_local] $remote_addr $_ $_ "$request" $body_bytes_sent',),
    "common or combined in syslog": (f"$prefix: $remote_addr $ident $remote_user {ACCESS}",),
}
"""Each line is read by the first of its format's layouts that it fits."""

PASTED = "the given log format"

_ALIASES = {
    "some_addr": "remote_addr",
    "address_and_port": "remote_addr",
    "user_with_spaces": "remote_user",
    "leading_addresses": "http_x_forwarded_for",
    "trailing_addresses": "http_x_forwarded_for",
}
_SHAPES = {
    **dict.fromkeys(("request", "http_user_agent", "user_with_spaces", "prefix"), scan.PHRASE),
    **dict.fromkeys((*ROLE_NAMES["client"], *ROLE_NAMES["forwarded_for"]), scan.LIST),
    **dict.fromkeys(("leading_addresses", "upstream_addr", "upstream_status"), scan.LIST),
    **dict.fromkeys(("some_addr", "upstream_response_time"), scan.LIST),
    "address_and_port": scan.PORTED,
}
_CHECKS = {
    **dict.fromkeys(("status", "body_bytes_sent", "bytes_sent"), scan.NUMBER),
    **dict.fromkeys(("sc-status", "sc-substatus", "s-port"), scan.NUMBER),
    **dict.fromkeys(("time_local", "time_iso8601", "msec", "date"), scan.DATED),
    **dict.fromkeys(("leading_addresses", "trailing_addresses"), scan.ADDRESSES),
    "some_addr": scan.PRESENT,
    "": scan.EMPTY,
}
_EXAMPLES = {"time_local": "10/Oct/2000:13:55:36 -0700", "time_iso8601": "2000-10-10T13:55:36"}


@dataclass(frozen=True)
class TextFormat:
    """Lines of delimited fields, in one or more layouts."""

    name: str
    outline: str
    """The first layout, for people to read."""
    layouts: Sequence[Layout]
    dialect: Dialect = field(default_factory=Dialect)
    missing: Mapping[str, str] = field(default_factory=dict)
    """The part of the user's field map that names no field of this format."""

    def scan(self, lines: Lines, rows: np.ndarray) -> Scan:
        scans = []
        for layout in self.layouts:
            scans.append(scan_lines(lines, rows, layout))
            if len(scans[-1].rows) == len(rows):
                break
            rows = unmatched(rows, scans[-1])
        return merged(lines.text, scans)

    def nearness(self, lines: Lines, row: int) -> int:
        """How many of the fields that tell formats apart a line has before it fails."""
        return max(_telling(layout, steps_matched(lines, row, layout)) for layout in self.layouts)


def known_formats(field_map: Mapping[str, str], time_format: str | None) -> list[TextFormat]:
    formats = []
    for name, templates in KNOWN.items():
        variants = [
            (parse_format(template.replace("|", "")), len(parse_format(template.split("|")[0])))
            for template in templates
        ]
        formats.append(text_format(name, variants, field_map, Dialect(time_format=time_format)))
    return formats


def pasted_format(pasted: str, field_map: Mapping[str, str], time_format: str | None) -> TextFormat:
    pieces: list[Piece] = []
    for piece in parse_format(pasted):
        if piece.name == "remote_port" and pieces and pieces[-1][:2] == ("remote_addr", ":"):
            pieces[-1] = Piece("address_and_port", piece.after)
        elif piece[:2] == ("remote_user", " ["):
            pieces.append(piece._replace(name="user_with_spaces"))
        else:
            pieces.append(piece)
    time_format = next((piece.time_format for piece in pieces if piece.time_format), time_format)
    dialect = Dialect(time_format=time_format)
    return text_format(PASTED, [(pieces, len(pieces))], field_map, dialect)


def text_format(
    name: str,
    variants: Sequence[tuple[Sequence[Piece], int]],
    field_map: Mapping[str, str],
    dialect: Dialect,
    role_names: Mapping[str, Sequence[str]] = ROLE_NAMES,
) -> TextFormat:
    """A format from its layouts' fields, and the number of them that each requires."""
    wanted = {role: list(names) for role, names in role_names.items()}
    names = {_ALIASES.get(piece.name, piece.name) for pieces, _ in variants for piece in pieces}
    missing = {role: name for role, name in field_map.items() if field_name(name) not in names}
    for role in field_map.keys() - missing.keys():
        wanted[role] = [field_name(field_map[role])]
        if role == "target" and wanted[role] != ["request"]:
            wanted.pop("request", None)
    layouts = [_layout(pieces, required, wanted) for pieces, required in variants]
    outline = "".join(
        (piece.name and "$") + _ALIASES.get(piece.name, piece.name) + piece.after
        for piece in variants[0][0]
    )
    return TextFormat(name, outline, layouts, dialect, missing)


def _layout(pieces: Sequence[Piece], required: int, wanted: Mapping[str, list[str]]) -> Layout:
    names = [_ALIASES.get(piece.name, piece.name) for piece in pieces]
    slots, role_slots = [NO_SLOT] * len(pieces), dict[str, int]()
    for role, candidates in wanted.items():
        index = next((names.index(name) for name in candidates if name in names), None)
        if index is not None:
            if slots[index] == NO_SLOT:
                slots[index] = len(role_slots)
            role_slots[role] = slots[index]
    steps, fixed = [], b""
    for index, (quoted, after) in enumerate(_unquoted(pieces)):
        piece = pieces[index]
        if not piece.name and not after:
            required -= 1
            continue
        shape = scan.QUOTED if quoted else _SHAPES.get(piece.name, scan.WORD)
        separator = after[:1] or _last_separator(pieces, shape)
        check = _CHECKS.get(piece.name, scan.ANY)
        inner = 0 if quoted else _inner_separators(piece, separator)
        text = after.encode()
        steps.append(
            (shape, check, slots[index], separator.encode()[0], inner, len(fixed), len(text))
        )
        fixed += text
    return Layout(np.array(steps, scan.STEP), constant(fixed), required, role_slots)


def _unquoted(pieces: Sequence[Piece]) -> list[tuple[bool, str]]:
    """For each field: whether it is in quotes, and the fixed text after it without any quote."""
    result: list[tuple[bool, str]] = []
    for piece in pieces:
        quoted = bool(result) and result[-1][1].endswith('"') and piece.after.startswith('"')
        if quoted:
            result[-1] = (result[-1][0], result[-1][1][:-1])
        result.append((quoted, piece.after[quoted:]))
    return result


def _last_separator(pieces: Sequence[Piece], shape: int) -> str:
    if shape == scan.PHRASE:
        return "\n"
    return "\t" if any("\t" in piece.after for piece in pieces) else " "


def _inner_separators(piece: Piece, separator: str) -> int:
    pattern = (piece.time_format or "").replace("%T", "::").replace("%F", "--")
    return _EXAMPLES.get(piece.name, pattern).count(separator)


def _telling(layout: Layout, matched: int) -> int:
    steps = layout.steps[:matched]
    return int(np.count_nonzero((steps["check"] != scan.ANY) | (steps["shape"] == scan.QUOTED)))
