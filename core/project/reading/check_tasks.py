"""Reading a node's `check`."""

import re
from collections.abc import Collection, Iterator

from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.definitions import CheckTask, Connection
from dawnline.core.project.keys.workflow import CheckSection
from dawnline.core.project.reading.settings_file import Scope
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.references import names_of
from dawnline.core.project.report import Report
from dawnline.core.project.sql_text import names_in

_OBJECTS = ("path", "table", "topic", "sql")
_COMPANIONS = {"partition": "table", "group": "topic", "folder_object": "path"}


def read_check(
    draft: Draft, check: CheckSection, known: Collection[str], scope: Scope, report: Report
) -> CheckTask:
    written, connections = draft.written, scope.settings.connections
    name = check.connection and report.look_up(
        written.place("check", "connection"), "connection", check.connection, connections
    )
    connection = connections[name] if name else None
    if name or not check.connection:
        for key, cause in _mistakes(check, list(written["check"] or ()), connection):
            report.add(written.place("check", key) if key else written.place("check"), f"check: {cause}")
    texts = {key: getattr(check, key) or "" for key in ("path", "table", "topic", "group")}
    texts["partition"] = "\n".join(check.partition.values())
    found = {key: names_of(text) for key, text in texts.items()}
    found["sql"] = [each for each, _ in names_in(check.sql or "", connection.type if connection else "")]
    for key, names in found.items():
        for each in names:
            report.check_parameter(written.place("check", key), each, known)
    return CheckTask(name or None, **check.model_dump(exclude={"connection"}))


def _mistakes(
    check: CheckSection, given: Collection[str], connection: Connection | None
) -> Iterator[tuple[str | None, str]]:
    """Each with the key at which it stands."""
    objects = [key for key in _OBJECTS if key in given]
    if len(objects) != 1:
        has = f"; this has {' and '.join(objects)}" * bool(objects)
        yield None, f"a check waits for one 'path', 'table', 'topic' or 'sql'{has}"
        return
    (wanted,) = objects
    for key, companion in _COMPANIONS.items():
        if key in given and wanted != companion:
            yield key, f"{key!r} goes with {companion!r}"
        elif key not in given and wanted == companion != "path":
            yield wanted, f"{wanted!r} needs a {key!r}" + ', like {dt: "${bizdate}"}' * (key == "partition")
    if check.unchanged_for and wanted not in ("path", "table"):
        yield "unchanged_for", "'unchanged_for' is for files and partitions"
    kind = CONNECTION_TYPES[connection.type] if connection else None
    if wanted not in (kind.checks if kind else ("path",)):
        types = ", ".join(name for name, each in CONNECTION_TYPES.items() if wanted in each.checks)
        has = f"{connection.name} is {connection.type}" if connection else "this has none"
        yield wanted, f"{wanted!r} needs a 'connection' of type {types}; {has}"
    elif check.path and re.match(r"\w+://", check.path):
        where = (
            "the bucket is the connection's" if kind and kind.is_object_store else "the connection says where"
        )
        yield "path", f"a path has no scheme, host or bucket: {where}"
    elif check.folder_object and not (kind and kind.is_object_store and (check.path or "").endswith("/")):
        yield "folder_object", "'folder_object' is for a path that ends in / in an object store"
