"""Writes and reads the comment beside an imported node's name. It identifies the job even after edits."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass

_COMMENT = "# imported:"


@dataclass(frozen=True, slots=True)
class SourceComment:
    """Identifies an imported job by hashes. The code calls it the node's mark."""

    content: str  # the hash of the whole job
    traits: tuple[str, ...] = ()  # A job that shares one of these hashes is a changed version of this job.

    @property
    def comment(self) -> str:
        return f"{_COMMENT} {'-'.join((self.content, *self.traits))}"


def mark_of(content: object, *traits: object) -> SourceComment:
    return SourceComment(_digest(content), tuple(dict.fromkeys(map(_digest, traits))))


def mark_in(line: str) -> SourceComment | None:
    """Return the mark in a comment such as `# imported: 1a2b3c4d-5e6f7a8b`, if the line has one."""
    found = re.search(rf"{_COMMENT} (\w+)((?:-\w+)*)", line)
    return found and SourceComment(found[1], tuple(found[2].split("-")[1:]))


def _digest(facts: object) -> str:
    text = unicodedata.normalize("NFC", json.dumps(facts, ensure_ascii=False))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
