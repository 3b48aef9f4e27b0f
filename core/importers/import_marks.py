"""Writes and reads a *mark*: the comment `# imported: 1a2b3c4d-5e6f7a8b` beside an imported node's name.

A mark holds hashes of the original job. So a later import can tell whether a job is new, changed or already
imported, even if the user has edited or renamed its node.
"""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass

_COMMENT = "# imported:"


@dataclass(frozen=True, slots=True)
class ImportMark:
    """Identifies an imported job by hashes."""

    content_hash: str  # the hash of the whole job
    # These are hashes of parts of the job, such as its name. A job that shares one is a version of this job.
    identity_hashes: tuple[str, ...] = ()

    @property
    def comment(self) -> str:
        return f"{_COMMENT} {'-'.join((self.content_hash, *self.identity_hashes))}"


def mark_of(content: object, *identities: object) -> ImportMark:
    return ImportMark(_digest(content), tuple(dict.fromkeys(map(_digest, identities))))


def mark_in(line: str) -> ImportMark | None:
    """Return the mark in a comment such as `# imported: 1a2b3c4d-5e6f7a8b`, if the line has one."""
    found = re.search(rf"{_COMMENT} (\w+)((?:-\w+)*)", line)
    return found and ImportMark(found[1], tuple(found[2].split("-")[1:]))


def _digest(value: object) -> str:
    text = unicodedata.normalize("NFC", json.dumps(value, ensure_ascii=False))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
