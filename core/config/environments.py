"""Reads the names and flags of the entries in `environments`, and chooses one.

Every command does this before it opens the state, so this module does not import pydantic, which is slow.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dawnline.core.common.command_hints import ENVIRONMENT_VARIABLE
from dawnline.core.common.errors import UsageError
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import fold, unknown_name_message
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping, read_yaml
from dawnline.core.config.files import SETTINGS_FILE

ENTRY_KEYS = ("default", "protected", "renamed_from")  # An entry's other keys are settings.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")  # It becomes a part of a folder's name.
_TRUE = ("true", "yes", "on", "t", "y", "1")
_FALSE = ("false", "no", "off", "f", "n", "0")


@dataclass(frozen=True, slots=True)
class Environment:
    """Holds one entry of `environments`."""

    name: str
    is_default: bool
    is_protected: bool
    renamed_from: str | None
    entry: YamlMapping = field(compare=False, repr=False)  # as it is written, so it may hold secrets


def read_environments(written: YamlMapping, report: Mistakes) -> dict[str, Environment]:
    """Return the entries of dawnline.yaml by name."""
    entries = written.get("environments", YamlBlank())
    if isinstance(entries, YamlBlank):
        return {}
    if not isinstance(entries, YamlMapping):
        cause = "environments: expected names with settings, like {dev: {}, prod: {default: true}}"
        report.add(written.place("environments"), cause)
        return {}
    found: dict[str, Environment] = {}
    for name in entries:
        environment = _read_entry(name, entries, report)
        if environment:
            for earlier in found.values():
                if conflict := _conflict(environment, earlier):
                    report.add(entries.place(name), f"environments: {conflict}")
            found[name] = environment
    return found


def environments_in(root: Path) -> dict[str, Environment]:
    """Return the entries that can be read from the project's file. Mistakes are ignored."""
    written = read_yaml(root, SETTINGS_FILE, Mistakes())
    return read_environments(written, Mistakes()) if written else {}


def choose_environment(environments: Mapping[str, Environment], name: str | None) -> Environment | None:
    """Return the entry with exactly this name. Without a name, return the default entry, if there is one."""
    if name is None or (name == "" and not environments):
        return next((each for each in environments.values() if each.is_default), None)
    if name in environments:
        return environments[name]
    if not environments:
        raise UsageError(
            f"unknown environment {name!r}: {SETTINGS_FILE} has no `environments`."
            f" Leave out --env, and unset {ENVIRONMENT_VARIABLE}"
        )
    if not name:
        raise UsageError(f"{ENVIRONMENT_VARIABLE} is empty: unset it, or name {' or '.join(environments)}")
    raise UsageError(unknown_name_message("environment", name, environments))


def require_environment(environments: Mapping[str, Environment], name: str | None) -> Environment | None:
    """Choose an entry for a command that acts. Only a project without environments gets None."""
    chosen = choose_environment(environments, name)
    if environments and chosen is None:
        raise UsageError(
            f"name an environment ({', '.join(environments)}) with `dawnline --env NAME COMMAND`"
            f" or {ENVIRONMENT_VARIABLE}, because none is the default"
        )
    return chosen


def _read_entry(name: str, entries: YamlMapping, report: Mistakes) -> Environment | None:
    place = entries.place(name)
    entry = entries[name]
    if isinstance(entry, YamlBlank):
        entry = YamlMapping(place.file, place.line)
    if not _NAME.fullmatch(name):
        report.add(place, "environments: a name has up to 40 letters, digits, _ and -, like dev or eu-prod")
        return None
    if not isinstance(entry, YamlMapping):
        report.add(place, f"environments.{name}: expected keys with values, like {{default: true}}")
        return None
    old_name = entry.get("renamed_from", YamlBlank())
    if isinstance(old_name, YamlBlank):
        old_name = None
    elif not (isinstance(old_name, str) and _NAME.fullmatch(old_name)) or old_name in entries:
        cause = "renamed_from: expected the name of an environment that is no longer in this file"
        report.add(entry.place("renamed_from"), cause)
        old_name = None
    is_default = _read_flag(entry, "default", report)
    is_protected = _read_flag(entry, "protected", report)
    return Environment(name, is_default, is_protected, old_name, entry)


def _read_flag(entry: YamlMapping, key: str, report: Mistakes) -> bool:
    value = entry.get(key, YamlBlank())
    word = str(value).lower()
    if not isinstance(value, YamlBlank) and word not in (*_TRUE, *_FALSE):
        report.add(entry.place(key), f"{key}: expected true or false")
    return word in _TRUE


def _conflict(environment: Environment, earlier: Environment) -> str | None:
    """Return why two entries cannot be in one file, if there is a reason."""
    both = f"{earlier.name!r} and {environment.name!r}"
    if fold(environment.name) == fold(earlier.name):
        return f"{both} differ only in case"
    if environment.is_default and earlier.is_default:
        return f"{both} both say `default: true`, but only one entry may"
    if environment.renamed_from and environment.renamed_from == earlier.renamed_from:
        return f"{both} cannot both be renamed from {environment.renamed_from!r}"
    return None
