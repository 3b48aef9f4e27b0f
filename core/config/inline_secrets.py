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

from dawnline.core.common.env_references import ENV_REFERENCE, default_of, resolve_env_references
from dawnline.core.common.errors import UsageError
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.urls import secret_spans
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping, read_yaml
from dawnline.core.config.files import SETTINGS_FILE

KeyPath = Sequence[str | int]

# ${dawnline.yaml:PATH} or ${dawnline.yaml:PATH#PART}. The two groups are PATH and PART.
_REFERENCE = re.compile(rf"\$\{{{re.escape(SETTINGS_FILE)}:([^}}#]*)(?:#([^}}]*))?\}}")
_RESERVED = re.compile(r"[%.#{}$]")  # In a key of PATH, these are escaped as in a URL.
_URL_PUNCTUATION = re.compile("[:@=]")


def conceal(text: str, path: KeyPath) -> str:
    """Return the text to store for the setting at `path`, whose whole value is secret.

    A value that consists only of `${env:NAME}` holds no secret itself, so it is stored as it is.
    The default in `${env:NAME:-DEFAULT}` is a secret.
    """
    return _reference(path) if _written_out(text) else text


def conceal_in_url(url: str, path: KeyPath) -> str:
    """Return the text to store for a database URL.

    Only its secret parts are replaced, so that a change to its host takes effect only after a deploy.
    """
    spans = _find_secret_parts(url)
    if spans is None:
        return conceal(url, path)
    stored = url
    for part, (start, end) in reversed(spans.items()):
        if _written_out(url[start:end]):
            stored = stored[:start] + _reference(path, f"#{part}") + stored[end:]
    # A default may hold several parts of the URL, as in `${env:LOGIN:-ann:secret}`.
    defaults = (default_of(found[0]) or "" for found in ENV_REFERENCE.finditer(stored))
    return _reference(path) if any(map(_URL_PUNCTUATION.search, defaults)) else stored


class Secrets:
    """Resolves the references in stored settings. It reads the file once, so make a new one for each use."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._root = root
        self._environ = environ

    def reveal(self, setting: str) -> str:
        """Return the setting as a client needs it. Never store or show the result."""
        return resolve_env_references(self.as_written(setting), self._environ)

    def as_written(self, setting: str) -> str:
        """Return the setting as the file has it. Never store or show the result."""
        return _REFERENCE.sub(self._text_in_file, setting)

    def values_by_reference(self, settings: Iterable[str]) -> dict[str, str]:
        """Return the secret value of each `${dawnline.yaml:...}` in these settings, by the reference."""
        return {found[0]: self.reveal(found[0]) for text in settings for found in _REFERENCE.finditer(text)}

    @cached_property
    def _file(self) -> YamlMapping:
        keys = read_yaml(self._root, SETTINGS_FILE, Mistakes())
        if keys is None:
            raise UsageError(f"a secret is in {SETTINGS_FILE}, which cannot be read: see `dawnline validate`")
        return keys

    def _text_in_file(self, reference: re.Match[str]) -> str:
        """Return the text in the file that a reference stands for."""
        path = [unquote(step) for step in reference[1].split(".")]
        part = reference[2]
        value: object = self._file
        for step in path:
            if isinstance(value, list):
                value = {str(position): item for position, item in enumerate(value)}
            value = value.get(step) if isinstance(value, dict) else None
        if isinstance(value, str) and not isinstance(value, YamlBlank):
            if part is None:
                return value
            url = value.strip()
            spans = _find_secret_parts(url) or {}
            if part in spans:
                start, end = spans[part]
                return url[start:end]
        raise UsageError(
            f"{SETTINGS_FILE} no longer has the secret at {'.'.join(path)}: put it back, or deploy the files"
        )


def _written_out(text: str) -> str:
    """Return the part of the text that is in the file itself, and not in an environment variable."""
    return ENV_REFERENCE.sub(lambda found: default_of(found[0]) or "", text)


def _find_secret_parts(url: str) -> dict[str, tuple[int, int]] | None:
    """Return the start and the end of each secret part of the URL, such as `password`."""
    # Each `${env:NAME}` is replaced by as many zeros, because digits are valid in any part of a URL.
    return secret_spans(ENV_REFERENCE.sub(lambda found: "0" * len(found[0]), url))


def _reference(path: KeyPath, part: str = "") -> str:
    steps = (_RESERVED.sub(lambda found: f"%{ord(found[0]):02X}", str(step)) for step in path)
    return f"${{{SETTINGS_FILE}:{'.'.join(steps)}{part}}}"
