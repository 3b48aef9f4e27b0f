"""Lays an environment's entry over the settings of dawnline.yaml. Each key keeps the line that it is on."""

from dawnline.core.common.names import fold
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping
from dawnline.core.config.environments import ENTRY_KEYS, Environment
from dawnline.core.config.inline_secrets import KeyPath

DEFAULT_ONLY_KEYS = ("database", "executor", "heartbeat")  # Only the default entry inherits these.
_ADDRESS_KEYS = ("host", "port", "database")  # In a connection, these override the parts of its `url`.


def overlaid(written: YamlMapping, environment: Environment | None) -> YamlMapping:
    """Return the settings of one environment, or the plain settings for None. `written` is not changed."""
    merged = written.without(["environments"]).editable_copy()
    if environment is None:
        return merged
    if not environment.is_default:
        merged = merged.without(DEFAULT_ONLY_KEYS)
    entry = environment.entry.without([*ENTRY_KEYS, "environments"])
    for key, value in entry.items():
        if isinstance(value, YamlBlank):
            continue
        inherited = _inherited(merged, key)
        if isinstance(value, YamlMapping) and inherited is not None:
            value = _merge_named(key, value, inherited)
        merged[key] = value
        merged.sources[key] = entry.sources[key]
    return merged


def path_in_file(environment: Environment | None, path: KeyPath) -> KeyPath:
    """Return where the file has the value that `overlaid` put at `path`."""
    if environment is None:
        return path
    value: object = environment.entry
    for step in path:
        value = value.get(str(step)) if isinstance(value, dict) else None
    if value is None or isinstance(value, YamlBlank):
        return path
    return ("environments", environment.name, *path)


def _inherited(settings: YamlMapping, key: str) -> YamlMapping | None:
    """Return the keys that an entry's mapping is merged with, or None if it replaces the setting."""
    value = settings.get(key)
    if key in DEFAULT_ONLY_KEYS:
        return None
    if key == "retention" and isinstance(value, str):  # `90d` is short for `{instances: 90d}`.
        keys = YamlMapping(*settings.place(key))
        keys["instances"] = value
        keys.sources["instances"] = settings.sources[key]
        return keys
    return value if isinstance(value, YamlMapping) else None


def _merge_named(key: str, own: YamlMapping, inherited: YamlMapping) -> YamlMapping:
    """Merge a mapping by name. Each named section in it, such as a connection, is merged key by key."""
    merged = own.merged_over(inherited)
    for name, section in own.items():
        base = inherited.get(name)
        if isinstance(section, YamlMapping) and isinstance(base, YamlMapping):
            if key == "connections":
                base = _inherited_by_connection(section, base)
            merged[name] = section.merged_over(base)
    return merged


def _inherited_by_connection(own: YamlMapping, base: YamlMapping) -> YamlMapping:
    if "type" in own and fold(str(own["type"])) != fold(str(base.get("type"))):
        return base.without(base)  # Another type has other keys.
    if "url" in own:  # An inherited `host` would send the entry's URL to the other environment's server.
        return base.without(_ADDRESS_KEYS)
    return base
