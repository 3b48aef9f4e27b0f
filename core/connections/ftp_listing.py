"""The lines in which FTP servers list a folder."""

import re
from enum import Enum, auto
from typing import NamedTuple

from dawnline.core.connections.probes import ProbeError

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_UNIX = re.compile(
    r"(?P<kind>[-a-z])[-a-zA-Z]{9}.*? (?P<size>\d+) +"
    rf"(?P<time>{_MONTH} +\d\d? +(?:\d\d?:\d\d|\d\d\d\d)|\d\d\d\d-\d\d-\d\d \d\d:\d\d) (?P<name>.+)"
)
_WINDOWS = re.compile(r"(?P<time>[-\d]{8,10} +\d\d:\d\d(?:[AP]M)?) +(?:<DIR>|(?P<size>\d+)) +(?P<name>.+)")
_ADMITS_GAPS = re.compile(r"truncated|incomplete|too many|(unable|failed) to read", re.IGNORECASE)
# Pure-FTPd's default limit, in new and in old versions. It can be built to reply in other languages.
_USUAL_LIMITS = (10_000, 2_000)


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()


class Entry(NamedTuple):
    name: str
    kind: Kind
    size: int | None
    time: str


def is_partial(last_reply: str, lines: int) -> bool:
    """Tell from the reply that ends a listing whether the server left something out."""
    words = re.sub(r'".*"', "", last_reply)  # Some servers quote the folder's name.
    if _ADMITS_GAPS.search(words):
        return True
    return lines in _USUAL_LIMITS and str(lines) in words and "matches total" not in words


def read_facts(line: str) -> Entry | None:
    """A line of MLSD. None for the folder itself and its parent."""
    text, _, name = line.partition(" ")
    facts = dict(fact.partition("=")[::2] for fact in text.lower().split(";"))
    if facts.get("type") in ("cdir", "pdir") or name in (".", ".."):
        return None
    kind = {"file": Kind.FILE, "dir": Kind.FOLDER}.get(facts.get("type", ""), Kind.LINK)
    return Entry(name, kind, int(facts["size"]) if "size" in facts else None, facts.get("modify", ""))


def read_columns(line: str) -> Entry | None:
    """A line of LIST. None for one that names nothing in the folder."""
    if found := _UNIX.fullmatch(line):
        kind = {"d": Kind.FOLDER, "l": Kind.LINK}.get(found["kind"], Kind.FILE)
    elif found := _WINDOWS.fullmatch(line):
        kind = Kind.FILE if found["size"] else Kind.FOLDER
    elif line.startswith("total "):
        return None
    else:
        raise ProbeError(f"the server lists folders in an unknown form: {line!r}")
    name = found["name"].partition(" -> ")[0] if kind is Kind.LINK else found["name"]
    size = int(found["size"]) if found["size"] else None
    return None if name in (".", "..") else Entry(name, kind, size, found["time"])
