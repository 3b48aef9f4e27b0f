"""Finds the dbt program, and turns a stored project into a call of it."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from dawnline.core.common.env_references import ENV_REFERENCE, default_of, resolve_env_references
from dawnline.core.common.errors import UsageError
from dawnline.core.common.outside_data import split_data
from dawnline.core.tasks.dbt.call import DbtCall
from dawnline.core.tasks.dbt.definition import DbtProject
from dawnline.core.tasks.dbt.profiles import find_profiles_dir

# pip and uv write `#!PYTHON`. If that path is long or has a space, they start Python from /bin/sh.
_PYTHON_OF_SCRIPT = re.compile(
    r"""#!(?:/bin/sh\n'''exec' ["']?)?(/[^\n"']*/python[\d.]*)["']?(?:\n| "\$0")"""
)
_ENTRY_POINT = re.compile(r"^from dbt\.cli\.main import cli$", re.MULTILINE)
_JINJA = re.compile(r"\{[{%#]")


class MissingDbtError(UsageError):
    """Reports that the dbt program cannot be found."""


def call_of(
    project: DbtProject,
    root: Path,
    environment: Mapping[str, str],
    evaluate: Callable[[str], str],
    env_values: Iterable[str],
) -> DbtCall:
    """`evaluate` gives the value of an expression. `env_values` is the node's `env`, with its references."""

    def resolved(text: str) -> str:
        return resolve_env_references(text, environment)

    folder = root / project.folder
    named = root / os.path.expanduser(resolved(project.profiles_dir)) if project.profiles_dir else None
    values = map_texts(json.loads(project.vars), evaluate)
    references = ENV_REFERENCE.findall(" ".join([json.dumps(values), *env_values]))
    return DbtCall(
        executable=_find_executable(resolved(project.executable), root, environment),
        folder=str(folder),
        profiles_dir=str(find_profiles_dir(named, folder, environment)),
        target=project.target and resolved(project.target),
        vars=json.dumps(map_texts(values, _var_text), ensure_ascii=False),
        secret_variables=sorted({*references, *project.secret_variables}),
        inner_folder=project.inner_folder,
    )


def python_of(executable: str) -> str | None:
    """Return the Python that the program starts dbt in, or None if it is not dbt's own script."""
    try:
        with open(executable, errors="replace") as file:
            start = file.read(2000)
    except OSError:
        return None
    python = _PYTHON_OF_SCRIPT.match(start)
    return python[1] if python and _ENTRY_POINT.search(start) else None


def map_texts(value: Any, convert: Callable[[str], Any]) -> Any:
    """Return a copy of JSON data in which each text is converted."""
    if isinstance(value, dict):
        return {key: map_texts(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value


def _find_executable(name: str, root: Path, environment: Mapping[str, str]) -> str:
    is_path = "/" in name
    wanted = str(root / os.path.expanduser(name)) if is_path else name
    if found := shutil.which(wanted, path=environment.get("PATH")):
        return os.path.abspath(found)
    problem = f"{name} is not a program" if is_path else f"{name} is not on the PATH"
    raise MissingDbtError(f"cannot find dbt: {problem}; install dbt, and name it in `executable`")


def _var_text(value: str) -> str:
    """Return the text that dbt gets. dbt runs the Jinja in a var, so outside data must have none."""
    pieces = split_data(value, _with_env_var_calls)
    if any(piece.is_data and _JINJA.search(piece.text) for piece in pieces):
        raise UsageError("a value for dbt's vars has {{, {% or {# in it, which dbt would run as code")
    return "".join(piece.text for piece in pieces)


def _with_env_var_calls(text: str) -> str:
    """Let dbt read each `${env:NAME}` by itself, so that the value is on no command line."""

    def call(reference: re.Match[str]) -> str:
        default = default_of(reference[0])
        if default is None:
            return f"{{{{ env_var({reference[1]!r}) }}}}"
        return f"{{{{ env_var({reference[1]!r}, '') or {default!r} }}}}"

    return ENV_REFERENCE.sub(call, text).replace("$${", "${")
