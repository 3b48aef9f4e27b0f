"""Secrets that are written in dawnline.yaml itself.

Loading replaces each by a reference to its place, such as `${dawnline.yaml:connections.crm.password}`,
or `${dawnline.yaml:connections.crm.url#password}` for a part of a URL. Only the reference is stored,
and the file is read again where the value is used.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from dawnline.core.errors import UsageError
from dawnline.core.project.files import SETTINGS_FILE
from dawnline.core.project.references import ENV_REFERENCE, reveal
from dawnline.core.project.report import Report
from dawnline.core.project.urls import secret_spans
from dawnline.core.project.yaml_tree import Blank, Keys, read_yaml

KeyPath = Sequence[str | int]

_REFERENCE = re.compile(rf"\$\{{{re.escape(SETTINGS_FILE)}:([^}}#]*)(?:#([^}}]*))?\}}")
_RESERVED = re.compile(r"[%.#{}$]")


def conceal(text: str, path: KeyPath) -> str:
    """What to store for the setting at `path`, all of which is secret."""
    return _reference(path) if ENV_REFERENCE.sub("", text) else text


def conceal_in_url(url: str, path: KeyPath) -> str:
    """The same for a database URL. The rest of it is kept, so that a new host waits for a deploy."""
    spans = _spans(url)
    if spans is None:
        return conceal(url, path)
    for part, (start, end) in reversed(spans.items()):
        if ENV_REFERENCE.sub("", url[start:end]):
            url = url[:start] + _reference(path, f"#{part}") + url[end:]
    return url


class Secrets:
    """Resolves the references in stored settings. Make one for each use: it reads the file once."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._root, self._environ = root, environ

    def reveal(self, setting: str) -> str:
        """The setting as a client needs it. Never store or show the result."""
        return reveal(_REFERENCE.sub(self._written, setting), self._environ)

    def behind(self, settings: Iterable[str]) -> dict[str, str]:
        """The value of each reference to the file, by the reference."""
        return {found[0]: self.reveal(found[0]) for text in settings for found in _REFERENCE.finditer(text)}

    @cached_property
    def _file(self) -> Keys:
        keys = read_yaml(self._root, SETTINGS_FILE, Report())
        if keys is None:
            raise UsageError(f"a secret is in {SETTINGS_FILE}, which cannot be read: see `dawnline validate`")
        return keys

    def _written(self, reference: re.Match[str]) -> str:
        path, part = [unquote(step) for step in reference[1].split(".")], reference[2]
        value: object = self._file
        for step in path:
            entries = {str(n): item for n, item in enumerate(value)} if isinstance(value, list) else value
            value = entries.get(step) if isinstance(entries, dict) else None
        if isinstance(value, str) and not isinstance(value, Blank):
            if part is None:
                return value
            if span := (_spans(value.strip()) or {}).get(part):
                return value.strip()[slice(*span)]
        raise UsageError(
            f"{SETTINGS_FILE} no longer has the secret at {'.'.join(path)}: put it back, or deploy the files"
        )


def _spans(url: str) -> dict[str, tuple[int, int]] | None:
    """Digits stand in for each `${env:NAME}`, since they are at home in any part of a URL."""
    return secret_spans(ENV_REFERENCE.sub(lambda found: "0" * len(found[0]), url))


def _reference(path: KeyPath, part: str = "") -> str:
    steps = (_RESERVED.sub(lambda found: f"%{ord(found[0]):02X}", str(step)) for step in path)
    return f"${{{SETTINGS_FILE}:{'.'.join(steps)}{part}}}"
