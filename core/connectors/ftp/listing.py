"""Parses the lines in which FTP servers list a folder."""

import re
from enum import Enum, auto
from typing import NamedTuple

from dawnline.core.interfaces.prober import ProbeError

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_UNIX = re.compile(
    r"(?P<kind>[-a-z])[-a-zA-Z]{9}.*? (?P<size>\d+) +"
    rf"(?P<time>{_MONTH} +\d\d? +(?:\d\d?:\d\d|\d\d\d\d)|\d\d\d\d-\d\d-\d\d \d\d:\d\d) (?P<name>.+)"
)
_WINDOWS = re.compile(r"(?P<time>[-\d]{8,10} +\d\d:\d\d(?:[AP]M)?) +(?:<DIR>|(?P<size>\d+)) +(?P<name>.+)")
_ADMITS_GAPS = re.compile(r"truncated|incomplete|too many|(unable|failed) to read", re.IGNORECASE)
# These are Pure-FTPd's default limits, in new and in old versions. Its replies may be in other languages.
_USUAL_LIMITS = (10_000, 2_000)


class FtpEntryKind(Enum):
    """Says whether an entry is a file, a folder or a link."""

    FILE = auto()
    FOLDER = auto()
    LINK = auto()


class FtpEntry(NamedTuple):
    """Describes one entry of a folder. `time` is as the server writes it."""

    name: str
    kind: FtpEntryKind
    size: int | None
    time: str


def is_partial(last_reply: str, lines: int) -> bool:
    """Return whether the reply that ends a listing says that the server left something out."""
    words = re.sub(r'".*"', "", last_reply)  # Some servers quote the folder's name.
    if _ADMITS_GAPS.search(words):
        return True
    return lines in _USUAL_LIMITS and str(lines) in words and "matches total" not in words


def read_facts(line: str) -> FtpEntry | None:
    """Parse a line of MLSD. Return None for the folder itself and for its parent."""
    text, _, name = line.partition(" ")
    facts = dict(fact.partition("=")[::2] for fact in text.lower().split(";"))
    if facts.get("type") in ("cdir", "pdir") or name in (".", ".."):
        return None
    kinds = {"file": FtpEntryKind.FILE, "dir": FtpEntryKind.FOLDER}
    kind = kinds.get(facts.get("type", ""), FtpEntryKind.LINK)
    return FtpEntry(name, kind, int(facts["size"]) if "size" in facts else None, facts.get("modify", ""))


def read_columns(line: str) -> FtpEntry | None:
    """Parse a line of LIST. Return None if it names nothing in the folder."""
    if found := _UNIX.fullmatch(line):
        kind = {"d": FtpEntryKind.FOLDER, "l": FtpEntryKind.LINK}.get(found["kind"], FtpEntryKind.FILE)
    elif found := _WINDOWS.fullmatch(line):
        kind = FtpEntryKind.FILE if found["size"] else FtpEntryKind.FOLDER
    elif line.startswith("total "):
        return None
    else:
        raise ProbeError(f"the server lists folders in an unknown form: {line!r}")
    name = found["name"].partition(" -> ")[0] if kind is FtpEntryKind.LINK else found["name"]
    size = int(found["size"]) if found["size"] else None
    return None if name in (".", "..") else FtpEntry(name, kind, size, found["time"])
