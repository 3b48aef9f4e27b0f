"""Draws a progress bar with its numbers."""

from rich.text import Text


def progress_bar(done: int, total: int, width: int, style: str = "cyan") -> Text:
    """Return a bar whose two parts differ in thickness, so that it can be read without colour."""
    filled = width * done // total
    return Text.assemble(("━" * filled, style), ("┄" * (width - filled), "dim"), f" {done:,}/{total:,}")
