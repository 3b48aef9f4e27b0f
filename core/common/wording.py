"""Formats phrases that many messages share."""


def count(number: int, noun: str = "instance") -> str:
    """Return a number with its noun, such as "1 node" or "1,200 nodes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
