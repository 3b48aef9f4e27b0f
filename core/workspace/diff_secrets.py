"""Keeps passwords out of the diffs of SQL and commands, which people paste into pull requests."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from dawnline.core.common.env_references import ENV_REFERENCE, default_of
from dawnline.core.common.masking import Mask
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.yaml_tree import read_yaml
from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.importers.credentials import is_named_as_secret, replace_secrets

_HIDDEN = "***"
_SECRET_URL_KEYS = {"channels", "heartbeat"}  # Below these keys, the whole of a URL is secret.
# In SQL, a name such as `date_key` is nearly always a column.
_COLUMN_KEY = re.compile(
    r"(?!.*(?:api|access|private|secret|auth|master|account|license|encryption|signing|ssh|app)).*key", re.I
)


class DiffSecrets:
    """Hides the secrets that dawnline.yaml holds in these folders, and whatever is written as a password."""

    def __init__(self, roots: Iterable[Path]) -> None:
        files = (read_yaml(root, SETTINGS_FILE, Mistakes()) for root in roots)
        values = {value for file in files for value in _secrets_in(file, ()) if "${" not in value}
        # A mask needs another reference for each secret.
        self._mask = Mask({f"\0{number}\0": value for number, value in enumerate(values)})

    def __call__(self, text: str) -> str:
        text = re.sub(r"\0\d+\0", _HIDDEN, self._mask(text))
        return replace_secrets(text, lambda name, value: value if _COLUMN_KEY.fullmatch(name) else _HIDDEN)


def _secrets_in(value: object, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets_in(item, (*path, str(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, path)
    elif isinstance(value, str) and path:
        value = ENV_REFERENCE.sub(lambda found: default_of(found[0]) or found[0], value)
        is_secret_url = "://" in value and not _SECRET_URL_KEYS.isdisjoint(path)
        if is_secret_url or (is_named_as_secret(path[-1], value) and not _COLUMN_KEY.fullmatch(path[-1])):
            yield value
        yield from _written_as_passwords(value)


def _written_as_passwords(text: str) -> list[str]:
    found: list[str] = []

    def record(name: str, secret: str) -> str:
        if not _COLUMN_KEY.fullmatch(name):
            found.extend((secret, unquote(secret)))
        return secret

    replace_secrets(text, record)
    return found
