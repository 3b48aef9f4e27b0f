"""Decodes a file that is being imported, such as a crontab, and reports text that is not UTF-8."""

from collections.abc import Callable

from dawnline.core.common.errors import Mistake, ProjectError


def source_text(name: str, read: Callable[[], bytes]) -> str:
    """Return the text with LF line ends. Raise ProjectError if it cannot be read."""
    try:
        text = read().decode("utf-8-sig")
    except OSError as error:
        raise ProjectError([Mistake(name, 0, f"cannot read it: {error.strerror}")]) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ProjectError([Mistake(name, line, "this is not UTF-8 text; save the file as UTF-8")]) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ProjectError([Mistake(name, line, "there is a NUL byte here; save the file as UTF-8 text")])
    return with_lf(text)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
