"""Names of tables and columns as people write them: qualified, perhaps quoted, in any case."""

import re
from collections.abc import Iterable

from dawnline.core.connections.probes import ProbeError
from dawnline.core.project.names import unknown

_PART = re.compile(
    r"""\s*(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[([^\]]+)\]|([^."`\[]*[^."`\[\s]))\s*(\.|\Z)"""
)


def name_parts(written: str) -> tuple[str, ...]:
    """`sales."Big.Orders"` has the parts `sales` and `Big.Orders`."""
    parts: list[str] = []
    position = 0
    while found := _PART.match(written, position):
        double, back, bracket, bare, dot = found.groups("")
        parts.append(double.replace('""', '"') or back.replace("``", "`") or bracket or bare)
        if not dot:
            return tuple(parts)
        position = found.end()
    raise ProbeError(f"{written!r} is not a name; write it like orders or sales.orders")


def spelling(wanted: tuple[str, ...], known: Iterable[tuple[str, ...]]) -> tuple[str, ...] | None:
    """The known name that is spelt the same, or else the one that differs only in case."""
    alike = sorted({name for name in known if list(map(str.lower, name)) == list(map(str.lower, wanted))})
    if wanted in alike:
        return wanted
    if len(alike) > 1:
        raise ProbeError(f"{'.'.join(wanted)} could be {' or '.join(map('.'.join, alike))}")
    return alike[0] if alike else None


def column_named(written: str, columns: Iterable[str], what: str = "column") -> str:
    known = list(columns)
    if written in known:
        return written
    if found := spelling(name_parts(written), [(name,) for name in known]):
        return found[0]
    raise ProbeError(unknown(what, written, known))
