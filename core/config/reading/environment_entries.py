"""Checks the entries of `environments` against the plain settings and against each other."""

from collections.abc import Mapping

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import closest_name, unknown_name_message
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping
from dawnline.core.config.environments import Environment
from dawnline.core.config.keys.environment import EnvironmentSection
from dawnline.core.config.overlay import DEFAULT_ONLY_KEYS, overlaid

_NAMED_SETTINGS = ("variables", "pools", "connections", "channels")


def check_entries(written: YamlMapping, environments: Mapping[str, Environment], report: Mistakes) -> None:
    """Check what does not depend on the chosen environment. Values are checked after they are merged."""
    known_keys = EnvironmentSection.keys()
    names_by_database: dict[str, str] = {}
    for name, environment in environments.items():
        entry = environment.entry
        for key in [key for key in entry if key not in known_keys]:
            report.add(entry.place(key), unknown_name_message("key", key, known_keys))
            report.skip(str(entry.pop(key)))
        _warn_about_near_misses(written, environment, report)
        settings = overlaid(written, environment)
        url = settings.get("database")
        if isinstance(url, str) and not isinstance(url, YamlBlank) and "${env:" not in url:
            first_name = names_by_database.setdefault(url.strip(), name)
            if first_name != name:
                cause = f"{first_name} and {name} cannot share one state; end one URL with ?schema=NAME"
                report.add(settings.place("database"), f"database: {cause}")
    if environments and not any(each.is_default for each in environments.values()):
        for key in DEFAULT_ONLY_KEYS:
            if not isinstance(written.get(key, YamlBlank()), YamlBlank):
                cause = "no environment uses this, because none is the default; move it into an entry"
                report.warn(written.place(key), f"{key}: {cause}")


def _warn_about_near_misses(written: YamlMapping, environment: Environment, report: Mistakes) -> None:
    """Warn about a name such as `shema`. It adds a setting, and leaves `schema` as production has it."""
    for key in _NAMED_SETTINGS:
        own = environment.entry.get(key)
        inherited = written.get(key)
        if not (isinstance(own, YamlMapping) and isinstance(inherited, YamlMapping)):
            continue
        unchanged = [name for name in inherited if name not in own]
        for name in own:
            if name not in inherited and (meant := closest_name(name, unchanged, cutoff=0.8)):
                cause = f"{environment.name} adds {name!r} and keeps {meant!r}; did you mean {meant!r}?"
                report.warn(own.place(name), f"{key}: {cause}")
