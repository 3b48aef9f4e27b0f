"""Converts the rule of a DataWorks check node, which is JSON in its script, to a `check`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.datasources import connection_type
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.readable_schedules import exact_duration

_PATH_KEYS = ("path", "filePath", "fileName", "file", "objectKey", "object", "ossPath", "ftpPath")
_SCHEME = re.compile(r"^(\w+)://")  # oss://
_PARTITION_PAIR = re.compile(
    r"(\w+)\s*=\s*['\"]?"  # dt= or dt='
    r"((?:\$\[[^]]*\]|[^/,'\"])+)"  # the value; a / or a comma ends it, except inside $[...]
)
_EMPTY_OR_EXISTS = re.compile(r"|(?:partition|file|path|object|dir|directory|folder)?exists?")
_TIME_OF_DAY = re.compile(r"\b([01]?\d|2[0-3]):([0-5]\d)")  # 06:30


@dataclass(frozen=True, slots=True)
class CheckRule:
    """Holds the keys of a `check`, and the data source that it needs."""

    source: str  # the name of the DataWorks data source, or empty
    connection_type: str
    keys: dict[str, Any]


def read_rule(command: str, code: str, datasource: Fields, warn: Callable[[str], None]) -> CheckRule:
    """Convert the rule. Raise UsageError if it is unclear, because a guess could start children too early."""
    is_only_a_path = command == "ossinspect" and not code.lstrip().startswith("{")
    rule = Fields({"path": code.strip()}) if is_only_a_path else _parse(code)
    if re.search("sync|realtime|task", rule.word("checkType")):
        raise UsageError("it checks a real-time sync task, and the export lacks the Kafka topic and group")
    path = rule.text(*_PATH_KEYS)
    # Several places may name the kind of data source. The first known name wins.
    type_names = [rule.word("dataSourceType"), datasource.word("type"), *_SCHEME.findall(path)]
    type_names += re.findall("odps|maxcompute|osshdfs|hdfs|oss|ftp", rule.word("checkType") + command)
    default_kind = None if path or any(type_names) else "maxcompute"
    known_kinds = filter(None, map(connection_type, type_names))
    kind = next(known_kinds, default_kind)
    if kind is None:
        raise UsageError("its kind of data source is not one that Dawnline can check")
    if kind in ("maxcompute", "paimon", "postgres", "mysql"):
        keys = _partition(rule)
    elif path:
        server = r"^\w+://[^/]*" if kind == "hdfs" else r"^\w+://[^/]*/?"  # An HDFS path keeps its first /.
        keys = {"path": re.sub(server, "", path)}
        if kind in ("oss", "s3") and path.endswith("/"):
            keys["folder_object"] = True
    else:
        raise UsageError("its rule names no path")
    source = rule.raw.get("dataSource")
    keys |= _condition(rule) | _limits(rule, warn)
    return CheckRule(source if isinstance(source, str) else "", kind, keys)


def _parse(code: str) -> Fields:
    try:
        tree = json.loads(code, parse_int=str, parse_float=str)
    except ValueError:
        tree = None
    if not isinstance(tree, dict):
        raise UsageError("its rule is not a JSON object")
    return Fields(tree)


def _partition(rule: Fields) -> dict[str, Any]:
    """Return the `table` and `partition` keys. Exports write a partition as `dt=1/hh=2` or as objects."""
    table = rule.text("table", "tableName")
    qualified = rule.text("tableGuid").partition(".")[2]  # odps.shop.orders gives shop.orders.
    written = rule.raw.get("partitions") or rule.raw.get("partition") or []
    pairs: list[tuple[str, str]] = []
    for item in written if isinstance(written, list) else [written]:
        if isinstance(item, str):
            pairs += _PARTITION_PAIR.findall(item)
        elif isinstance(item, dict):
            each = Fields(item)
            if "value" in item:
                pairs.append((each.text("name", "key"), each.text("value")))
            else:
                pairs += [(column, each.text(column)) for column in item]
    is_complete = all(column and value for column, value in pairs)
    if not (table or qualified) or not pairs or not is_complete:
        raise UsageError("its rule names no table and partition")
    if len(dict(pairs)) < len(pairs):
        raise UsageError("it waits for several partitions, and a check waits for one")
    return {"table": qualified if qualified.endswith(table) else table, "partition": dict(pairs)}


def _condition(rule: Fields) -> dict[str, Any]:
    """Return the keys for the rule's condition. It needs none if the data only has to exist."""
    condition = rule.part("condition")
    kind = condition.word("kind")
    is_about_changes = re.search("modif|updat|chang", kind)  # as in "notModified" or "noUpdate"
    if is_about_changes and (minutes := _number(condition.raw, "minute|duration")):
        return {"unchanged_for": exact_duration(minutes * 60)}
    if not _EMPTY_OR_EXISTS.fullmatch(kind):
        raise UsageError(f"Dawnline cannot check its condition {condition.text('kind')}")
    return {}


def _limits(rule: Fields, warn: Callable[[str], None]) -> dict[str, Any]:
    """Return the keys that say how often the check tries, and when it gives up."""
    stop = rule.part("stopStrategy")
    settings = {"stop": stop.raw, "config": rule.raw.get("config")}
    keys: dict[str, Any] = {}
    if minutes := _number(settings, "interval"):
        keys["every"] = exact_duration(min(minutes, 30) * 60)
    times_of_day = (_TIME_OF_DAY.search(value) for _, value in _leaves(settings))
    stop_time = next(filter(None, times_of_day), None)
    max_checks = _number(settings, "loop|times|count|checks")
    if stop_time and "loop" not in stop.word("kind"):
        keys["until"] = f"{stop_time[1]:0>2}:{stop_time[2]}"
    elif max_checks:
        keys["max_checks"] = max_checks
    elif stop:
        warn("gives up after 24 hours, as its stopStrategy has no count or time; set `max_checks` or `until`")
    return keys


def _number(tree: Mapping[str, Any], key_pattern: str) -> int:
    """Find a number by a word in its key. DataWorks does not publish the exact names of these settings."""
    values = (value for key, value in _leaves(tree) if re.search(key_pattern, key, re.IGNORECASE))
    return next((int(value) for value in values if re.fullmatch("[0-9]{1,6}", value)), 0)


def _leaves(tree: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the key and the value of each text in nested objects."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif isinstance(value, str):
            yield key, value
