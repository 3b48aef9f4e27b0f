"""Reads the names of tables and columns as people write them: with a schema, with quotes, in any case."""

import re
from collections.abc import Iterable

from dawnline.core.common.names import unknown_name_message
from dawnline.core.interfaces.prober import ProbeError
from dawnline.core.interfaces.sql_dialect import SqlDialect

# This matches one part of a name, and the dot after it.
_PART = re.compile(
    r'\s*(?:"((?:[^"]|"")+)"'  # "a b"
    r"|`((?:[^`]|``)+)`"  # `a b`
    r"|\[([^\]]+)\]"  # [a b]
    r'|([^."`\[]*[^."`\[\s]))'  # a
    r"\s*(\.|\Z)"
)
_PLAIN_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


def name_parts(written: str, dialect: SqlDialect | None = None) -> tuple[str, ...]:
    """Split a name into its parts: `sales."Big.Orders"` gives `sales` and `Big.Orders`.

    In a dialect that `has_upper_case_names`, it gives `SALES` and `Big.Orders`.
    """
    parts: list[str] = []
    position = 0
    while found := _PART.match(written, position):
        double, backtick, bracket, bare, dot = found.groups("")
        if dialect and dialect.has_upper_case_names and _PLAIN_WORD.fullmatch(bare):
            bare = bare.upper()
        parts.append(double.replace('""', '"') or backtick.replace("``", "`") or bracket or bare)
        if not dot:
            return tuple(parts)
        position = found.end()
    raise ProbeError(f"{written!r} is not a name; write it like orders or sales.orders")


def find_known_name(wanted: tuple[str, ...], known: Iterable[tuple[str, ...]]) -> tuple[str, ...] | None:
    """Return the known name that is spelt the same, or else the one that differs only in case."""
    matches = sorted({name for name in known if list(map(str.lower, name)) == list(map(str.lower, wanted))})
    if wanted in matches:
        return wanted
    if len(matches) > 1:
        raise ProbeError(f"{'.'.join(wanted)} could be {' or '.join(map('.'.join, matches))}")
    return matches[0] if matches else None


def column_named(written: str, columns: Iterable[str], what: str = "column") -> str:
    """Return the column that a written name means, or raise ProbeError."""
    known = list(columns)
    if written in known:
        return written
    if found := find_known_name(name_parts(written), [(name,) for name in known]):
        return found[0]
    raise ProbeError(unknown_name_message(what, written, known))
