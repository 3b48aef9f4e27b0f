"""Formats phrases that many messages share."""

from collections.abc import Sequence


def count(number: int, noun: str = "instance") -> str:
    """Return a number with its noun, such as "1 node" or "1,200 nodes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_names(names: Sequence[str], most: int = 5) -> str:
    """Return the first names and how many others there are, such as "a, b and 3 more"."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed
