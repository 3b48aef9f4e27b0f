"""The comment beside an imported node's name, by which its source is recognised even after edits."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass

_COMMENT = "# imported:"


@dataclass(frozen=True, slots=True)
class Mark:
    content: str
    traits: tuple[str, ...] = ()  # a job that has one of them is the same job, changed

    @property
    def comment(self) -> str:
        return f"{_COMMENT} {'-'.join((self.content, *self.traits))}"


def mark_of(content: object, *traits: object) -> Mark:
    return Mark(_digest(content), tuple(dict.fromkeys(map(_digest, traits))))


def mark_in(line: str) -> Mark | None:
    found = re.search(rf"{_COMMENT} (\w+)((?:-\w+)*)", line)
    return found and Mark(found[1], tuple(found[2].split("-")[1:]))


def _digest(facts: object) -> str:
    text = unicodedata.normalize("NFC", json.dumps(facts, ensure_ascii=False))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
