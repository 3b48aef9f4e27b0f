"""Turns the keys of a node's `check` into its definition, and reports the mistakes in them."""

import re
from functools import partial

from dawnline.core.common.env_references import parameter_names_in
from dawnline.core.config.reading.node_tables import TableReader
from dawnline.core.config.reading.task_reader import TaskReader
from dawnline.core.interfaces.connector import CONNECTORS, all_connectors
from dawnline.core.model.definitions import Connection
from dawnline.core.sql.parameters import names_in
from dawnline.core.tasks.check.definition import CheckTask
from dawnline.core.tasks.check.keys import CheckSection
from dawnline.core.tasks.script_warnings import warn_about_joined_comment

_TARGET_KEYS = ("path", "table", "topic", "sql")
# Each of these keys is allowed with only one kind of target. For example, `group` needs `topic`.
_TARGET_OF_KEY = {"partition": "table", "group": "topic", "folder_object": "path"}


class CheckReader(TaskReader[CheckSection, CheckTask]):
    """Makes a CheckTask, and checks that its connection supports that kind of check."""

    def read(self) -> CheckTask:
        keys = self.keys
        connection = None
        if keys.connection:
            connection = self.find_connection(keys.connection, self.place("connection"))
        if connection or not keys.connection:
            self._check_target(connection)
        self._check_parameters(connection)
        if connection and keys.sql:
            warn_about_joined_comment(
                self.draft.written["check"], "sql", self.dialect_of(connection), self.report
            )
        return CheckTask(connection.name if connection else None, **keys.model_dump(exclude={"connection"}))

    def read_tables(self, task: CheckTask, tables: TableReader) -> None:
        if task.connection and task.table:
            tables.read_table(task.connection, task.table, self.place("table"))
        if task.connection and task.sql:
            tables.read_query(
                task.sql, task.connection, partial(self.draft.written["check"].place_in_text, "sql")
            )

    def _check_target(self, connection: Connection | None) -> None:
        given = list(self.draft.written["check"] or ())
        targets = [key for key in _TARGET_KEYS if key in given]
        if len(targets) != 1:
            found = f"; this has {' and '.join(targets)}" if targets else ""
            self._add_mistake(f"a check waits for one 'path', 'table', 'topic' or 'sql'{found}")
            return
        (target,) = targets
        for key, required_target in _TARGET_OF_KEY.items():
            if key in given and target != required_target:
                self._add_mistake(f"{key!r} goes with {required_target!r}", key)
            elif key not in given and target == required_target and target != "path":
                example = ', like {dt: "${bizdate}"}' if key == "partition" else ""
                self._add_mistake(f"{target!r} needs a {key!r}{example}", target)
        if self.keys.unchanged_for and target not in ("path", "table"):
            self._add_mistake("'unchanged_for' is for files and partitions", "unchanged_for")
        self._check_connection(target, connection)

    def _check_connection(self, target: str, connection: Connection | None) -> None:
        connector = CONNECTORS[connection.type] if connection else None
        is_object_store = connector is not None and connector.is_object_store
        path = self.keys.path or ""
        if target not in (connector.checks if connector else ("path",)):
            types = ", ".join(each.name for each in all_connectors() if target in each.checks)
            found = f"{connection.name} is {connection.type}" if connection else "this has none"
            self._add_mistake(f"{target!r} needs a 'connection' of type {types}; {found}", target)
        elif re.match(r"\w+://", path):
            named = "bucket" if is_object_store else "server"
            self._add_mistake(
                f"a path has no scheme, host or bucket: the connection names the {named}", "path"
            )
        elif self.keys.folder_object and not (is_object_store and path.endswith("/")):
            self._add_mistake(
                "'folder_object' is for a path that ends in / in an object store", "folder_object"
            )

    def _check_parameters(self, connection: Connection | None) -> None:
        keys = self.keys
        texts = {key: getattr(keys, key) or "" for key in ("path", "table", "topic", "group")}
        texts["partition"] = "\n".join(keys.partition.values())
        found = {key: parameter_names_in(text) for key, text in texts.items()}
        found["sql"] = [name for name, _ in names_in(keys.sql or "", self.dialect_of(connection))]
        for key, names in found.items():
            for name in names:
                self.report.check_parameter(self.place(key), name, self.parameter_names)

    def _add_mistake(self, cause: str, *path: str) -> None:
        self.report.add(self.place(*path), f"check: {cause}")
