"""Keeps the secrets that are written in dawnline.yaml out of the stored definitions.

Loading replaces each with a reference to its place, such as `${dawnline.yaml:connections.crm.password}`,
or `${dawnline.yaml:connections.crm.url#password}` for a part of a URL. Only the reference is stored,
and the file is read again where the value is used.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from dawnline.core.common.env_references import ENV_REFERENCE, reveal
from dawnline.core.common.errors import UsageError
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.urls import secret_spans
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping, read_yaml
from dawnline.core.config.files import SETTINGS_FILE

KeyPath = Sequence[str | int]

_REFERENCE = re.compile(rf"\$\{{{re.escape(SETTINGS_FILE)}:([^}}#]*)(?:#([^}}]*))?\}}")
_RESERVED = re.compile(r"[%.#{}$]")


def conceal(text: str, path: KeyPath) -> str:
    """Return the text to store for the setting at `path`, whose whole value is secret."""
    return _reference(path) if ENV_REFERENCE.sub("", text) else text


def conceal_in_url(url: str, path: KeyPath) -> str:
    """Return the text to store for a database URL.

    Only its secret parts are replaced, so that a change to its host takes effect only after a deploy.
    """
    spans = _spans(url)
    if spans is None:
        return conceal(url, path)
    for part, (start, end) in reversed(spans.items()):
        if ENV_REFERENCE.sub("", url[start:end]):
            url = url[:start] + _reference(path, f"#{part}") + url[end:]
    return url


class Secrets:
    """Resolves the references in stored settings. It reads the file once, so make a new one for each use."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._root = root
        self._environ = environ

    def reveal(self, setting: str) -> str:
        """Return the setting as a client needs it. Never store or show the result."""
        return reveal(_REFERENCE.sub(self._written, setting), self._environ)

    def behind(self, settings: Iterable[str]) -> dict[str, str]:
        """Return each reference to the file that is in these settings, with its value."""
        return {found[0]: self.reveal(found[0]) for text in settings for found in _REFERENCE.finditer(text)}

    @cached_property
    def _file(self) -> YamlMapping:
        keys = read_yaml(self._root, SETTINGS_FILE, Mistakes())
        if keys is None:
            raise UsageError(f"a secret is in {SETTINGS_FILE}, which cannot be read: see `dawnline validate`")
        return keys

    def _written(self, reference: re.Match[str]) -> str:
        """Return the text in the file that a reference stands for."""
        path = [unquote(step) for step in reference[1].split(".")]
        part = reference[2]
        value: object = self._file
        for step in path:
            entries = {str(n): item for n, item in enumerate(value)} if isinstance(value, list) else value
            value = entries.get(step) if isinstance(entries, dict) else None
        if isinstance(value, str) and not isinstance(value, YamlBlank):
            if part is None:
                return value
            if span := (_spans(value.strip()) or {}).get(part):
                return value.strip()[slice(*span)]
        raise UsageError(
            f"{SETTINGS_FILE} no longer has the secret at {'.'.join(path)}: put it back, or deploy the files"
        )


def _spans(url: str) -> dict[str, tuple[int, int]] | None:
    """Return where the URL's secrets are. Digits, which fit any part of a URL, replace each variable."""
    return secret_spans(ENV_REFERENCE.sub(lambda found: "0" * len(found[0]), url))


def _reference(path: KeyPath, part: str = "") -> str:
    steps = (_RESERVED.sub(lambda found: f"%{ord(found[0]):02X}", str(step)) for step in path)
    return f"${{{SETTINGS_FILE}:{'.'.join(steps)}{part}}}"
