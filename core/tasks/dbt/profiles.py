"""Finds dbt's profiles.yml, and the secrets in it. A deploy never stores that file."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from dawnline.core.common.errors import UsageError
from dawnline.core.common.masking import Mask
from dawnline.core.common.secret_parts import SECRET_NAME, secret_parts

PROFILES_FILE = "profiles.yml"
# env_var('NAME') or env_var('NAME', 'DEFAULT')
ENV_VAR_CALL = re.compile(r"""env_var\(\s*['"](\w+)['"](?:\s*,\s*(?:default\s*=\s*)?['"]([^'"]*)['"])?""")


class BrokenProfileError(UsageError):
    """Reports that profiles.yml cannot be read. Unlike dbt's own message, it quotes nothing from the file."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}" if line else f"{path}: {cause}")
        self.line = line
        self.cause = cause


def find_profiles_dir(named: Path | None, dbt_project: Path, environment: Mapping[str, str]) -> Path:
    """Look where dbt looks when it is started in the folder `dbt_project`."""
    if named:
        return named
    if from_variable := environment.get("DBT_ENGINE_PROFILES_DIR") or environment.get("DBT_PROFILES_DIR"):
        return dbt_project / from_variable
    return dbt_project if (dbt_project / PROFILES_FILE).exists() else Path("~/.dbt").expanduser()


def read_profiles(folder: Path) -> str:
    path = folder / PROFILES_FILE
    try:
        text = path.read_text("utf-8-sig")
        yaml.safe_load(text)
    except OSError as error:
        cause = f"cannot read this file: {error.strerror}; `profiles_dir` names its folder"
        raise BrokenProfileError(path, 0, cause) from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = "bad YAML; check the indentation and the quotes of this line, and of the line above"
        raise BrokenProfileError(path, mark.line + 1 if mark else 0, cause) from None
    return text


class ProfileMask:
    """Hides the secrets of the profiles, and other secrets, in what dbt prints."""

    def __init__(self, profiles: str, environment: Mapping[str, str], others: Mapping[str, str]) -> None:
        """`others` maps references such as `${env:NAME}` to their values."""
        secrets: set[str] = set()
        public: set[str] = set()
        for key, text in _values(yaml.load(profiles, yaml.BaseLoader), ""):
            for name, value in _with_variables(key, text, environment):
                if SECRET_NAME.search(name):
                    secrets.add(value)
                else:  # A path or a URL may have a token in it.
                    public.add(value)
                    secrets.update(secret_parts(value))
        # A password that is also the user's name cannot be hidden: the gaps would give it away.
        numbered = {f"\0{number}\0": value for number, value in enumerate(secrets - public)}
        self._mask = Mask({**numbered, **others})

    def __call__(self, text: str) -> str:
        return re.sub(r"\0\d+\0", "***", self._mask(text))

    def is_in(self, content: bytes) -> bool:
        return self._mask.first_whole_secret(content.decode(errors="ignore")) is not None


def _values(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for inner_key, item in value.items():
            yield from _values(item, inner_key)
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, key)
    elif isinstance(value, str):
        yield key, value


def _with_variables(key: str, text: str, environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each value that a key may have, with a name that tells whether it is secret."""
    calls = ENV_VAR_CALL.findall(text)
    if not calls:
        yield key, text
    for variable, default in calls:
        for value in filter(None, (environment.get(variable), default)):
            yield f"{key} {variable}", value
