"""Reads the node keys under `meta: {dawnline: ...}` in a dbt project."""

import json
import re
from typing import Any

from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.yaml_tree import KeySource, YamlBlank, YamlList, YamlMapping
from dawnline.core.tasks.dbt.reading.files import PROJECT_FILE, DbtFiles
from dawnline.core.tasks.dbt.reading.manifest import Resource


def meta_keys(resource: Resource, files: DbtFiles, report: Mistakes) -> YamlMapping:
    if resource.meta is None:
        return keys_at(Place(files.shown(resource.file), 1), {})
    place = _place_of_meta(resource, files)
    if isinstance(resource.meta, dict):
        return keys_at(place, resource.meta)
    report.add(place, f"meta.dawnline of {resource.name!r}: expected node keys, like {{retries: 2}}")
    return keys_at(place, {})


def keys_at(place: Place, values: dict[str, Any]) -> YamlMapping:
    """Return values as if a workflow file had them, all at one place."""
    keys = YamlMapping(*place)
    for key, value in values.items():
        keys[key] = _as_written(place, value)
        keys.sources[key] = KeySource(place.line, file=place.file)
    return keys


def _as_written(place: Place, value: Any) -> Any:
    if isinstance(value, dict):
        return keys_at(place, value)
    if isinstance(value, list):
        items = YamlList(_as_written(place, item) for item in value)
        items.lines = [place.line] * len(items)
        return items
    if value is None:
        return YamlBlank("")
    return value if isinstance(value, str) else json.dumps(value)


def _place_of_meta(resource: Resource, files: DbtFiles) -> Place:
    """Find the word `dawnline`. dbt does not say where a config was written."""
    for path in filter(None, (resource.file, resource.properties_file, PROJECT_FILE)):
        text = files.text(path)
        entry = re.search(rf"""name: *['"]?{re.escape(resource.name)}\b""", text)
        position = text.find("dawnline", entry.end() if entry and path != PROJECT_FILE else 0)
        if position >= 0:
            return Place(files.shown(path), text.count("\n", 0, position) + 1)
    return Place(files.shown(resource.file), 1)
