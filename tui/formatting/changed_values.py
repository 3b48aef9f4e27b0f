"""Describes the parameter values that have changed since instances ran, for commands and the console."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dawnline.core.workspace.views import ChangedValue


def changed_value_lines(changes: Sequence["ChangedValue"], most: int) -> list[str]:
    """Return one line for each parameter of a node, and one for each variable of the project.

    There are at most `most` lines. If that is too few, the last line counts the rest.
    """
    groups: dict[tuple[str, str], list[ChangedValue]] = defaultdict(list)
    for change in changes:
        # `old` is None for a project variable or a removed parameter. These get one line for all nodes.
        node = "" if change.old is None else change.node
        groups[node, change.name].append(change)
    lines = [_line(group) for group in groups.values()]
    if len(lines) > most:
        return [*lines[: most - 1], f"{len(lines) - most + 1} more values have changed"]
    return lines


def _line(group: list["ChangedValue"]) -> str:
    first = group[0]
    where = first.instance if len(group) == 1 else f"{first.instance} and {len(group) - 1:,} more"
    if first.old is None:
        return f"{first.name} has changed or is gone in the live version ({where})"
    return f"{first.name} was {first.old!r}, and is {first.live!r} in the live version ({where})"
