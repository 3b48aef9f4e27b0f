"""The rule of a check node, which is JSON in its script, as a `check`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dawnline.core.errors import UsageError
from dawnline.core.project.importers.flowspec.datasources import connection_type
from dawnline.core.project.importers.flowspec.fields import Fields
from dawnline.core.project.importers.friendly import exact_duration

_PATH_KEYS = ("path", "filePath", "fileName", "file", "objectKey", "object", "ossPath", "ftpPath")


@dataclass(frozen=True, slots=True)
class Rule:
    source: str
    kind: str  # of connection
    keys: dict[str, Any]


def read_rule(command: str, code: str, datasource: Fields, warn: Callable[[str], None]) -> Rule:
    """Raises UsageError if it is not understood: a guess could release the children too early."""
    rule = (
        Fields({"path": code.strip()})
        if command == "ossinspect" and code.lstrip()[:1] != "{"
        else _parse(code)
    )
    if re.search("sync|realtime|task", rule.word("checkType")):
        raise UsageError("it checks a real-time sync task, and the export lacks the Kafka topic and group")
    path = rule.text(*_PATH_KEYS)
    words = [rule.word("dataSourceType"), datasource.word("type"), *re.findall(r"^(\w+)://", path)]
    words += re.findall("odps|maxcompute|osshdfs|hdfs|oss|ftp", rule.word("checkType") + command)
    kind = next(filter(None, map(connection_type, words)), None if path or any(words) else "maxcompute")
    if kind is None:
        raise UsageError("its kind of data source is not one that Dawnline can check")
    if kind in ("maxcompute", "paimon", "postgres", "mysql"):
        keys = _partition(rule)
    elif path:
        keys = {"path": re.sub(r"^\w+://[^/]*" + "/?" * (kind != "hdfs"), "", path)}
        if kind in ("oss", "s3") and path.endswith("/"):
            keys["folder_object"] = True
    else:
        raise UsageError("its rule names no path")
    source = rule.raw.get("dataSource")
    return Rule(
        source if isinstance(source, str) else "", kind, keys | _condition(rule) | _limits(rule, warn)
    )


def _parse(code: str) -> Fields:
    try:
        tree = json.loads(code, parse_int=str, parse_float=str)
    except ValueError:
        tree = None
    if not isinstance(tree, dict):
        raise UsageError("its rule is not a JSON object")
    return Fields(tree)


def _partition(rule: Fields) -> dict[str, Any]:
    table = rule.text("table", "tableName")
    qualified = rule.text("tableGuid").partition(".")[2]
    written = rule.raw.get("partitions") or rule.raw.get("partition") or []
    pairs: list[tuple[str, str]] = []
    for item in written if isinstance(written, list) else [written]:
        if isinstance(item, str):
            pairs += re.findall(r"(\w+)\s*=\s*['\"]?((?:\$\[[^]]*\]|[^/,'\"])+)", item)
        elif isinstance(item, dict):
            each = Fields(item)
            is_pair = "value" in item
            pairs += (
                [(each.text("name", "key"), each.text("value"))]
                if is_pair
                else [(k, each.text(k)) for k in item]
            )
    if not (table or qualified) or not pairs or not all(map(all, pairs)):
        raise UsageError("its rule names no table and partition")
    if len(dict(pairs)) < len(pairs):
        raise UsageError("it waits for several partitions, and a check waits for one")
    return {"table": qualified if qualified.endswith(table) else table, "partition": dict(pairs)}


def _condition(rule: Fields) -> dict[str, Any]:
    condition = rule.part("condition")
    kind = condition.word("kind")
    if re.search("modif|updat|chang", kind) and (minutes := _number(condition.raw, "minute|duration")):
        return {"unchanged_for": exact_duration(minutes * 60)}
    if not re.fullmatch(r"|(?:partition|file|path|object|dir|directory|folder)?exists?", kind):
        raise UsageError(f"its condition {condition.text('kind')} has no counterpart")
    return {}


def _limits(rule: Fields, warn: Callable[[str], None]) -> dict[str, Any]:
    stop = rule.part("stopStrategy")
    settings = {"stop": stop.raw, "config": rule.raw.get("config")}
    keys: dict[str, Any] = {}
    if minutes := _number(settings, "interval"):
        keys["every"] = exact_duration(min(minutes, 30) * 60)
    clocks = (re.search(r"\b([01]?\d|2[0-3]):([0-5]\d)", value) for _, value in _leaves(settings))
    clock, loops = next(filter(None, clocks), None), _number(settings, "loop|times|count|checks")
    if clock and "loop" not in stop.word("kind"):
        keys["until"] = f"{clock[1]:0>2}:{clock[2]}"
    elif loops:
        keys["max_checks"] = loops
    elif stop:
        warn("gives up after 24 hours, as its stopStrategy has no count or time; set `max_checks` or `until`")
    return keys


def _number(tree: Mapping[str, Any], name: str) -> int:
    """The names of these settings are not published, so they are known by a word in them."""
    values = (value for key, value in _leaves(tree) if re.search(name, key, re.IGNORECASE))
    return next((int(value) for value in values if re.fullmatch("[0-9]{1,6}", value)), 0)


def _leaves(tree: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif isinstance(value, str):
            yield key, value
