"""Makes what a task printed, or a user typed, safe to show on a terminal."""

import re

ESCAPE_SEQUENCE = (
    r"(?P<colour>\x1b\[[0-9;:]*m)"
    r"|\x1b\[[0-?]*[ -/]*[@-~]"  # cursor moves, erasing, modes
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links, the clipboard
    r"|\x1b[ -/]*[0-Z\\`-~]"  # character sets, resets
    r"|\x07"  # the bell
)
_ESCAPE = re.compile(ESCAPE_SEQUENCE)
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_UNPRINTABLE = re.compile(
    r"\x1b(?!\[[0-9;:]*m)"  # an ESC that does not start a colour
    r"|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f"  # the other control characters, except tab and newline
    r"\u2028-\u202e\u2066-\u2069"  # line separators, and marks that reorder text
    r"\ud800-\udfff]"  # bytes that did not decode
)
_CONTROL = re.compile(rf"[\t\n]|{_UNPRINTABLE.pattern}")
_RESET = "\x1b[0m"


def terminal_safe(text: str, *, colour: bool) -> str:
    r"""Remove everything that a terminal would act on, except newlines, tabs and, if asked, colours.

    Escape sequences are dropped. A line that was redrawn with `\r` or backspaces is given in its last state.
    Any other control character is escaped, as in `\x00`. Colours are reset at the end of the text.
    """
    if text.isprintable():
        return text
    text = _ESCAPE.sub(r"\g<colour>" if colour else "", text)
    if "\r" in text or "\b" in text:
        text = "\n".join(_apply_backspaces(_last_drawn(line)) for line in text.split("\n"))
    text = _UNPRINTABLE.sub(lambda found: _escaped(found[0]), text)
    colour_codes = _COLOUR.findall(text)
    if colour_codes and not colour:
        # A colour code is left because removing one sequence joined the two halves of another.
        return text.replace("\x1b", _escaped("\x1b"))
    if colour_codes and colour_codes[-1] not in (_RESET, "\x1b[m"):
        body = text.rstrip("\n")
        return body + _RESET + text[len(body) :]
    return text


def one_line(text: str) -> str:
    """Return `text` as one safe line, for a cell of a table."""
    if text.isprintable():
        return text
    return terminal_safe(text, colour=False).replace("\n", " ").replace("\t", " ")


def literal_text(text: str) -> str:
    r"""Return data as one safe line. Unlike `one_line`, it drops nothing: a tab is written as `\x09`."""
    if text.isprintable():
        return text
    return "".join(_escaped(each) if _CONTROL.match(each) else each for each in text)


def shortened(text: str, width: int) -> str:
    """Return `text`, cut with an ellipsis if it has more than `width` characters."""
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


def _last_drawn(line: str) -> str:
    r"""Return the last visible state of a line that was redrawn with `\r`, as a progress bar is."""
    drawings = line.split("\r")
    last = len(drawings) - 1
    while last and not _COLOUR.sub("", drawings[last]).strip():
        last -= 1
    # A colour that an earlier drawing set still applies.
    colours_before = []
    if last:
        colours_before = _COLOUR.findall(drawings[0])[:1] + _COLOUR.findall(drawings[last - 1])
    colours_after = _COLOUR.findall("".join(drawings[last + 1 :]))
    return "".join([*colours_before, drawings[last], *colours_after])


def _apply_backspaces(line: str) -> str:
    if "\b" not in line:
        return line
    kept: list[str] = []
    for piece in re.findall(rf"{_COLOUR.pattern}|.", line):
        if piece == "\b":
            del kept[-1:]
        else:
            kept.append(piece)
    return "".join(kept)


def _escaped(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:  # a byte that `surrogateescape` let through
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"
