"""Handles the references `${env:NAME}` and `${env:NAME:-DEFAULT}`, and the escape `$${`.

Definitions and parameter values keep both as written, so that they can be stored without secrets. The
references in a text are resolved once, just before the text is used. The marks around outside data
(see `outside_data.py`) are removed in the same step.
"""

import re
from collections.abc import Mapping

from dawnline.core.common.errors import UsageError
from dawnline.core.common.outside_data import MARKED_DATA, unmark_data

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# ${env:NAME} or ${env:NAME:-DEFAULT}, but not $${env:NAME}. Its only group is NAME.
ENV_REFERENCE = re.compile(r"(?<!\$)\$\{env:(\w+)(?::-[^{}\n]*)?\}")
PARAMETER_PATTERN = re.compile(
    r"\$\$\{"  # the escape $${, for which group 1 is None
    r"|\$\{([^{}\n]*)\}"  # ${name}
)
_ESCAPE_OR_REFERENCE = re.compile(
    r"\$\$\{"  # the escape $${, for which `name` is None
    r"|\$\{env:(?P<name>[^}]*)(?P<closing_brace>\}?)"  # ${env:NAME}, even if it is malformed
)
_TO_RESOLVE = re.compile(f"{_ESCAPE_OR_REFERENCE.pattern}|(?P<data>{MARKED_DATA.pattern})")


def check_references(text: str) -> str:
    """Return the text unchanged. Raise UsageError if a `${env:` in it is malformed."""
    for mark in _ESCAPE_OR_REFERENCE.finditer(text):
        if mark["name"] is None:
            continue
        name, has_default, _ = mark["name"].partition(":-")
        if not VARIABLE_NAME.fullmatch(name) or not (has_default or mark["closing_brace"]):
            raise UsageError("write ${env:NAME}, with only letters, digits and _ in NAME")
        if not ENV_REFERENCE.fullmatch(mark[0]):
            raise UsageError("write ${env:NAME:-DEFAULT}, where DEFAULT is one line of text without { or }")
    return text


def default_of(reference: str) -> str | None:
    """Return the DEFAULT of `${env:NAME:-DEFAULT}`, or None for `${env:NAME}`."""
    _, has_default, default = reference.removesuffix("}").partition(":-")
    return default if has_default else None


def with_known_variables(text: str, environ: Mapping[str, str], unknown: str | None = None) -> str:
    """Resolve the references that have a value. Replace each other one with `unknown`, if that is given."""

    def resolve(reference: re.Match[str]) -> str:
        if reference[1] in environ or default_of(reference[0]) is not None:
            return resolve_env_references(reference[0], environ)
        return reference[0] if unknown is None else unknown

    return ENV_REFERENCE.sub(resolve, text)


def resolve_env_references(text: str, environ: Mapping[str, str]) -> str:
    """Return the text with its references resolved. It may hold secrets, so never store or show it."""

    def resolve(mark: re.Match[str]) -> str:
        if mark["data"]:
            return unmark_data(mark["data"])
        name = mark["name"]
        if name is None:
            return "${"
        name, has_default, default = name.partition(":-")
        if has_default:  # As in the shell, the default also replaces an empty value.
            check_references(mark[0])
            return environ.get(name) or default
        if name not in environ:
            raise UsageError(f"the environment variable {name} is not set")
        return environ[name]

    return _TO_RESOLVE.sub(resolve, text)


def parameter_names_in(text: str) -> list[str]:
    """Return the name in each `${name}`. The name of `${env:NAME}` is "env:NAME"."""
    return [mark[1] for mark in PARAMETER_PATTERN.finditer(text) if mark[1] is not None]


def fill_parameters(text: str, values: Mapping[str, str]) -> str:
    """Replace each `${name}` in one pass. Next, call `resolve_env_references` or `for_display`."""
    return PARAMETER_PATTERN.sub(lambda mark: values.get(mark[1], mark[0]), text)


def for_display(text: str) -> str:
    """Return the text for screens and JSON: `$${` becomes `${`, and `${env:NAME}` stays as written."""
    return unmark_data(text.replace("$${", "${"))
