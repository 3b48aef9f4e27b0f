"""Turns of phrase that messages share."""


def count(number: int, noun: str = "instance") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
