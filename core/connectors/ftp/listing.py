"""Parses the lines in which FTP servers list a folder."""

import re
from enum import Enum, auto
from typing import NamedTuple

from dawnline.core.interfaces.prober import ProbeError

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# -rw-r--r-- 1 ftp ftp 4096 Mar 10 02:00 orders.csv
_UNIX = re.compile(
    r"(?P<kind>[-a-z])[-a-zA-Z]{9}.*? (?P<size>\d+) +"
    rf"(?P<time>{_MONTH} +\d\d? +(?:\d\d?:\d\d|\d\d\d\d)|\d\d\d\d-\d\d-\d\d \d\d:\d\d) (?P<name>.+)"
)
# 03-10-26  02:00AM  4096 orders.csv
_WINDOWS = re.compile(r"(?P<time>[-\d]{8,10} +\d\d:\d\d(?:[AP]M)?) +(?:<DIR>|(?P<size>\d+)) +(?P<name>.+)")
_INCOMPLETE_WORDS = re.compile(r"truncated|incomplete|too many|(unable|failed) to read", re.IGNORECASE)
# By default, new and old versions of Pure-FTPd list at most this many entries. Its reply may not be in
# English, so `is_partial` also looks for these numbers in the reply.
_PURE_FTPD_LIMITS = (10_000, 2_000)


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


def is_partial(last_reply: str, line_count: int) -> bool:
    """Return whether the reply that ends a listing says that the server left something out."""
    words = re.sub(r'".*"', "", last_reply)  # Some servers quote the folder's name.
    if _INCOMPLETE_WORDS.search(words):
        return True
    return line_count in _PURE_FTPD_LIMITS and str(line_count) in words and "matches total" not in words


def parse_mlsd_line(line: str) -> FtpEntry | None:
    """Parse a line like `type=file;size=12; a.csv`. Return None for the folder itself and its parent."""
    text, _, name = line.partition(" ")
    pairs = (fact.partition("=") for fact in text.lower().split(";"))
    facts = {key: value for key, _, value in pairs}
    if facts.get("type") in ("cdir", "pdir") or name in (".", ".."):
        return None
    kinds = {"file": FtpEntryKind.FILE, "dir": FtpEntryKind.FOLDER}
    kind = kinds.get(facts.get("type", ""), FtpEntryKind.LINK)
    size = int(facts["size"]) if "size" in facts else None
    return FtpEntry(name, kind, size, facts.get("modify", ""))


def parse_list_line(line: str) -> FtpEntry | None:
    """Parse a line in Unix or Windows format. Return None for `.`, `..` and the line with the total."""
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
