"""Reading a node's `compare`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePath

from dawnline.core.project.compare_definitions import (
    ColumnMetric,
    ColumnRule,
    CompareTask,
    CsvOptions,
    Dataset,
    RowsRule,
    SqlMetric,
)
from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.keys.compare import (
    CompareSection,
    DatasetSection,
    MetricSection,
    RowsSection,
    StoreSection,
)
from dawnline.core.project.names import fold
from dawnline.core.project.reading.settings_file import Scope
from dawnline.core.project.references import names_of
from dawnline.core.project.report import Report
from dawnline.core.project.sql_text import names_in
from dawnline.core.project.yaml_tree import Keys

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "tsv"}
_CSV_KEYS = ("delimiter", "header", "header_line", "encoding", "null_as", "decimal", "date_format")
_KEYWORD = re.compile(r"\s*where\b", re.IGNORECASE)


class CompareReader:
    def __init__(self, written: Keys, known: Collection[str], scope: Scope, report: Report) -> None:
        """`written` are the node's keys, and `known` the names that `${name}` may have."""
        self._written, self._known, self._report = written, known, report
        self._connections = scope.settings.connections

    def read(self, section: CompareSection) -> CompareTask:
        source, target = self._dataset("source", section.source), self._dataset("target", section.target)
        metrics = tuple(
            metric
            for position, each in enumerate(section.metrics)
            for metric in self._metrics(position, each, source, target)
        )
        if not (section.row_count or metrics or section.rows):
            self._add("it needs at least one of 'row_count', 'metrics' and 'rows'")
        elif section.row_count or section.rows or any(each.kind == "column" for each in metrics):
            for role, side in (("source", section.source), ("target", section.target)):
                if side and side.connection and not (side.table or side.file):
                    self._add(f"{role}: the key 'table' is missing", role)
        least = max(each.min_rows for each in (section, section.row_count, section.rows) if each)
        row_count = section.row_count.within if section.row_count else None
        rows = self._rows(section.rows) if section.rows else None
        return CompareTask(source, target, section.shard_key, least, row_count, metrics, rows)

    def _dataset(self, role: str, side: DatasetSection | None) -> Dataset:
        if side is None:
            self._add(f"the key {role!r} is missing")
            return Dataset()
        connection = self._connection(side.connection, role)
        if (side.connection is None) == (side.file is None) or (side.file and side.table):
            self._add(f"{role}: give either 'connection' and 'table', or 'file'", role)
        elif connection and "table" not in CONNECTION_TYPES[self._connections[connection].type].checks:
            types = ", ".join(name for name, each in CONNECTION_TYPES.items() if "table" in each.checks)
            self._add(f"{role}: {connection} has no tables; a side is on {types}", role, "connection")
        kind = side.file and (side.format or _FORMATS.get(PurePath(side.file).suffix.lower()))
        if side.file and not kind:
            self._add(f"{role}: the file's name does not end in .parquet, .csv or .tsv: give 'format'", role)
        elif kind not in ("csv", "tsv"):
            for key in side.model_fields_set.intersection(_CSV_KEYS):
                self._add(f"{role}: {key!r} is for CSV files", role, key)
        elif side.header is False and side.header_line:
            self._add(f"{role}: 'header_line' cannot be used with 'header: false'", role, "header_line")
        for key in ("table", "file"):
            self._check_names(names_of(getattr(side, key) or ""), role, key)
        where = side.where and _without_keyword(side.where)
        if where == "":
            self._add(f"{role}: 'where' has no condition", role, "where")
        self._check_sql(where or "", connection, role, "where")
        delimiter = side.delimiter or ("\t" if kind == "tsv" else None)
        nulls, formats = tuple(map(str, side.null_as)), tuple(side.date_format)
        csv = CsvOptions(
            delimiter, side.header_line, side.encoding, nulls, side.decimal, formats, side.header
        )
        return Dataset(connection, side.table, side.file, kind, where, csv)

    def _metrics(
        self, position: int, metric: MetricSection, source: Dataset, target: Dataset
    ) -> Iterator[ColumnMetric | SqlMetric]:
        within = metric.within
        if "within" in metric.model_fields_set and not within.amount:
            within = replace(within, strict=True)
        if metric.source_sql and metric.target_sql:
            self._check_sql(metric.source_sql, source.connection, "metrics", position, "source_sql")
            self._check_sql(metric.target_sql, target.connection, "metrics", position, "target_sql")
            name = metric.name or f"metric {position + 1}"
            yield SqlMetric(name, metric.source_sql, metric.target_sql, within, metric.leniency)
            return
        of = tuple(dict.fromkeys(metric.of))
        name_of_one = metric.name if len(of) == len(metric.column) == 1 else None
        for column in metric.column or (None,):
            yield ColumnMetric(of, column, metric.target, name_of_one, within, metric.leniency)

    def _rows(self, rows: RowsSection) -> RowsRule:
        keys = list(map(fold, rows.key))
        for name in rows.exclude:
            if fold(name) in keys:
                self._add(f"rows: {name} is in the key, so it cannot be excluded", "rows", "exclude")
        columns = {name: ColumnRule(each.target, each.leniency) for name, each in rows.columns.items()}
        store = self._store(rows.store) if rows.store else None
        key = tuple(dict.fromkeys(rows.key))
        return RowsRule(key, rows.mode, rows.within, columns, tuple(rows.exclude), rows.leniency, store)

    def _store(self, store: StoreSection) -> Dataset:
        connection = self._connection(store.connection, "rows", "store")
        if connection and not CONNECTION_TYPES[kind := self._connections[connection].type].runs_sql:
            self._add(f"store: {connection} is a {kind} connection, which cannot run SQL", "rows", "store")
        self._check_names(names_of(store.table or ""), "rows", "store", "table")
        return Dataset(connection, store.table)

    def _connection(self, word: str | None, *path: str) -> str | None:
        place = self._written.place("compare", *path, "connection")
        return word and self._report.look_up(place, "connection", word, self._connections)

    def _check_sql(self, text: str, connection: str | None, *path: str | int) -> None:
        dialect = self._connections[connection].type if connection else "duckdb"
        self._check_names([name for name, _ in names_in(text, dialect)], *path)

    def _check_names(self, names: list[str], *path: str | int) -> None:
        for name in names:
            self._report.check_parameter(self._written.place("compare", *path), name, self._known)

    def _add(self, cause: str, *path: str | int) -> None:
        self._report.add(self._written.place("compare", *path), f"compare: {cause}")


def _without_keyword(where: str) -> str:
    found = _KEYWORD.match(where)
    return where[found.end() if found else 0 :].strip().rstrip(";").rstrip()
