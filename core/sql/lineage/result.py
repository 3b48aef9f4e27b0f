"""Defines the results of reading a script: its lineage, or an error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dawnline.core.common.errors import UsageError


class UnreadableSqlError(UsageError):
    """The tables of a script cannot be found."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


class TableOverride(NamedTuple):
    """Holds one table from a comment such as `--@extra_input=orders`."""

    key: str
    table: str
    line: int


@dataclass(frozen=True, slots=True)
class Routine:
    """Describes a macro or a function. Its tables count where it is called, and not where it is defined."""

    parameters: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    table_parameters: tuple[str, ...] = ()  # the parameters that name a table to read
    calls: tuple[str, ...] = ()  # the functions that its body calls
    is_opaque: bool = False  # Its body uses tables, but cannot be parsed.
    is_temporary: bool = False


def routines_reached(function: str, routines: Mapping[str, Routine]) -> dict[str, Routine]:
    """Return the routine of that name and all that it calls, directly or through others."""
    names = [function] if function in routines else []
    for name in names:  # the list grows as the loop finds more
        names += [called for called in routines[name].calls if called in routines and called not in names]
    return {name: routines[name] for name in names}


@dataclass(frozen=True, slots=True)
class Lineage:
    """Lists the tables of a script, sorted and in lower case. Each maps to the line that first names it."""

    inputs: dict[str, int]  # the tables that the script reads without having written them first
    outputs: dict[str, int]

    # These are subsets of the inputs.
    own: frozenset[str]  # The script writes them after it has read them.
    moved: frozenset[str]  # The script only renames or attaches them.

    # These are subsets of the outputs.
    defined: frozenset[str]  # The script creates them without rows.
    defined_and_read: frozenset[str]  # The script creates them without rows, and also reads them.
    published: frozenset[str]  # They get rows that were written under another name, or as files.
    swapped: frozenset[str]  # They are published by exchanging names with each other.

    other_names: dict[str, tuple[str, ...]]  # what a name may also mean, further down the search path
    renamed_schemas: dict[tuple[str, str], int]  # the line of each rename, by old and new name
    partition_parents: dict[str, str]  # for each partition that the script creates, its parent table
    routines: dict[str, Routine]  # the routines that the script defines
    calls: dict[str, int]  # every function that the script calls, with the line of its first call
    overridden: frozenset[str]  # the tables that a comment adds or leaves out
