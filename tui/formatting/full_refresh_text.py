"""Words the warning about a full refresh, for the console and for commands."""

from collections.abc import Iterable

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import first_names


def full_refresh_warning(nodes: Iterable[str]) -> str:
    names = list(dict.fromkeys(nodes))
    tables = "table" if len(names) == 1 else "tables"
    return one_line(f"A full refresh rebuilds the {tables} of {first_names(names, 3)} from nothing.")
