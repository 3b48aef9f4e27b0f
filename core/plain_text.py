"""Makes what a task printed, or a user typed, safe to show on a terminal."""

import re

ESCAPE_SEQUENCE = (
    r"(?P<colour>\x1b\[[0-9;:]*m)"
    r"|\x1b\[[0-?]*[ -/]*[@-~]"  # cursor moves, erasing, modes
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links, the clipboard
    r"|\x1b[ -/]*[0-Z\\`-~]"  # character sets, resets
    r"|\x07"
)
_ESCAPE = re.compile(ESCAPE_SEQUENCE)
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
# Besides controls: line separators, marks that reorder text, and bytes that did not decode.
_UNPRINTABLE = re.compile(
    r"\x1b(?!\[[0-9;:]*m)|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_RESET = "\x1b[0m"


def inert(text: str, *, colour: bool) -> str:
    r"""`text` with nothing left that a terminal would act on, except newlines, tabs and, if asked, colours.

    Escape sequences are dropped, a line redrawn with `\r` or backspaces is given in its last state, and
    any other control character is spelt out, as in `\x00`. No colour outlasts the text.
    """
    if text.isprintable():
        return text
    text = _ESCAPE.sub(r"\g<colour>" if colour else "", text)
    if "\r" in text or "\b" in text:
        text = "\n".join(_rubbed_out(_last_drawn(line)) for line in text.split("\n"))
    text = _UNPRINTABLE.sub(lambda found: _spelt(found[0]), text)
    codes = _COLOUR.findall(text)
    if codes and not colour:  # dropping one sequence can join the halves of another
        return text.replace("\x1b", _spelt("\x1b"))
    if codes and codes[-1] not in (_RESET, "\x1b[m"):
        body = text.rstrip("\n")
        return body + _RESET + text[len(body) :]
    return text


def one_line(text: str) -> str:
    """`text` as it can stand in a cell of a table."""
    return text if text.isprintable() else inert(text, colour=False).replace("\n", " ").replace("\t", " ")


def shortened(text: str, width: int) -> str:
    """Return `text`, cut with an ellipsis if it has more than `width` characters."""
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


def _last_drawn(line: str) -> str:
    drawings = line.split("\r")
    last = len(drawings) - 1
    while last and not _COLOUR.sub("", drawings[last]).strip():
        last -= 1
    # A colour set by an earlier drawing still holds.
    before = _COLOUR.findall(drawings[0])[:1] + _COLOUR.findall(drawings[last - 1]) if last else []
    return "".join([*before, drawings[last], *_COLOUR.findall("".join(drawings[last + 1 :]))])


def _rubbed_out(line: str) -> str:
    if "\b" not in line:
        return line
    kept: list[str] = []
    for piece in re.findall(rf"{_COLOUR.pattern}|.", line):
        if piece == "\b":
            del kept[-1:]
        else:
            kept.append(piece)
    return "".join(kept)


def _spelt(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:  # a byte that `surrogateescape` let through
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"
