"""Writes the differences to a table of the user's: one row each, in place of the instance's last ones."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import closing

from dawnline.core.connections.database import BusyError, DatabaseError, Session
from dawnline.core.connections.table_names import name_parts
from dawnline.core.connections.types import database_of
from dawnline.core.project.sql_text import fill_sql
from dawnline.core.tasks.compare.columns import CompareError, quoted
from dawnline.core.tasks.compare.differences import Difference, Differences, DifferingRow
from dawnline.core.tasks.compare.progress import Progress
from dawnline.core.tasks.compare.sides.side import Origin
from dawnline.core.tasks.compare.work import CompareWork

_COLUMNS = ("difference", "row_key", "changed_columns", "source_row", "target_row")
_STATEMENT_LENGTH = 400_000  # characters; MaxCompute takes 2 MB


class Storer:
    def __init__(self, origin: Origin, work: CompareWork) -> None:
        self._origin = origin
        self._session: Session | None = None
        name = origin.table or "data_comparison_" + re.sub(r"\W", "_", work.node).lower()
        self._table = quoted(*name_parts(name), quote="`" if origin.type in ("mysql", "maxcompute") else '"')
        self._instance = self._literal(work.instance)

    def store(self, differences: Differences, progress: Progress) -> None:
        origin = self._origin
        try:
            with closing(database_of(origin.type).connect(origin.settings, origin.root)) as self._session:
                for statement in self._statements(differences):
                    progress.go_on()
                    progress.read("stored", self._session.run(statement, keep=0).changed or 0)
        except BusyError:
            raise
        except DatabaseError as error:
            raise CompareError(f"cannot store the differences in {self._table}: {error}") from error

    def interrupt(self) -> None:
        if self._session:
            self._session.interrupt()

    def _statements(self, differences: Differences) -> Iterator[str]:
        table, kind = self._table, self._origin.type
        if kind == "maxcompute":  # it has no transactions, and deletes only from special tables
            columns = ", ".join(f"{name} string" for name in _COLUMNS)
            yield f"create table if not exists {table} ({columns}) partitioned by (instance string)"
            value = re.sub(r"[^\w:@.-]", "_", self._instance[1:-1], flags=re.ASCII)
            part = f"partition (instance = '{value}')"
            yield f"alter table {table} drop if exists {part}"
            yield from self._inserts(f"insert into table {table} {part}", "", differences)
            return
        text = "longtext character set utf8mb4" if kind == "mysql" else "text"
        columns = ", ".join(f"{name} {text}" for name in ("instance", *_COLUMNS))
        yield f"create table if not exists {table} ({columns})"
        yield "begin"
        yield f"delete from {table} where instance = {self._instance}"
        head = f"insert into {table} (instance, {', '.join(_COLUMNS)})"
        yield from self._inserts(head, f"{self._instance}, ", differences)
        yield "commit"

    def _inserts(self, head: str, first: str, differences: Differences) -> Iterator[str]:
        rows: list[str] = []
        length = 0
        for row in differences.everything():
            rows.append(f"({first}{', '.join(map(self._literal, _cells(row, differences)))})")
            if (length := length + len(rows[-1])) > _STATEMENT_LENGTH:
                yield f"{head} values {', '.join(rows)}"
                rows, length = [], 0
        if rows:
            yield f"{head} values {', '.join(rows)}"

    def _literal(self, text: str | None) -> str:
        return "null" if text is None else fill_sql("'${text}'", {"text": text}, self._origin.type)


def _cells(row: DifferingRow, differences: Differences) -> tuple[str | None, ...]:
    rows = differences.rows
    return (
        row.difference,
        _object(rows.key, row.key),
        json.dumps(row.changed, ensure_ascii=False),
        None if row.difference is Difference.ONLY_TARGET else _object(rows.columns, row.source),
        None if row.difference is Difference.ONLY_SOURCE else _object(rows.columns, row.target),
    )


def _object(names: Sequence[str], values: Sequence[str | None]) -> str:
    return json.dumps(dict(zip(names, values, strict=True)), ensure_ascii=False)
