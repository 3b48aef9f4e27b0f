"""Prints sentences, wrapped to the width of the terminal."""

import shutil
import sys
import textwrap

from dawnline.core.common.command_hints import with_environment
from dawnline.tui.cli.output import note, say

_LEAST_ROOM = 30


def paragraph(text: str, style: str = "", *, lead: str = "") -> None:
    """Print `lead` and the text. Later lines are indented as far as `lead`, and no word or id is split."""
    from rich.cells import cell_len

    indent = cell_len(lead)
    room = max(_LEAST_ROOM, shutil.get_terminal_size().columns - indent)
    for number, line in enumerate(textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)):
        say(" " * indent if number else lead, (line, style))


def wrapped_note(text: str) -> None:
    """Print a remark to standard error. In a file or a pipe it stays one line."""
    if sys.stderr.isatty():
        room = max(_LEAST_ROOM, shutil.get_terminal_size().columns)
        text = textwrap.fill(with_environment(text), room, break_long_words=False, break_on_hyphens=False)
    note(text)
