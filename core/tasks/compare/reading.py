"""Turns the keys of a node's `compare` into its definition, and reports the mistakes in them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePath

from dawnline.core.common.env_references import parameter_names_in
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import fold
from dawnline.core.common.yaml_tree import YamlMapping
from dawnline.core.config.reading.settings_file import ProjectContext
from dawnline.core.interfaces.connector import CONNECTORS, all_connectors
from dawnline.core.sql.parameters import names_in
from dawnline.core.tasks.compare.definition import (
    ColumnMetric,
    ColumnRule,
    CompareTask,
    CsvOptions,
    Dataset,
    RowsRule,
    SqlMetric,
)
from dawnline.core.tasks.compare.dialects import dialect_of
from dawnline.core.tasks.compare.keys import (
    CompareSection,
    DatasetSection,
    MetricSection,
    RowsSection,
    StoreSection,
)

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "tsv"}
_CSV_KEYS = ("delimiter", "header", "header_line", "encoding", "null_as", "decimal", "date_format")
_LEADING_WHERE = re.compile(r"\s*where\b", re.IGNORECASE)


class CompareReader:
    """Reads the `compare` of one node."""

    def __init__(
        self,
        written: YamlMapping,
        parameter_names: Collection[str],
        context: ProjectContext,
        report: Mistakes,
    ) -> None:
        """`written` holds the node's keys. `parameter_names` are the names that `${name}` may use."""
        self._written = written
        self._parameter_names = parameter_names
        self._report = report
        self._connections = context.settings.connections

    def read(self, section: CompareSection) -> CompareTask:
        source = self._dataset("source", section.source)
        target = self._dataset("target", section.target)
        metrics = tuple(
            metric
            for position, each in enumerate(section.metrics)
            for metric in self._metrics(position, each, source, target)
        )
        if not (section.row_count or metrics or section.rows):
            self._add_mistake("it needs at least one of 'row_count', 'metrics' and 'rows'")
        elif section.row_count or section.rows or any(each.kind == "column" for each in metrics):
            for role, side in (("source", section.source), ("target", section.target)):
                if side and side.connection and not (side.table or side.file):
                    self._add_mistake(f"{role}: the key 'table' is missing", role)
        min_rows = max(each.min_rows for each in (section, section.row_count, section.rows) if each)
        row_count = section.row_count.within if section.row_count else None
        rows = self._rows(section.rows) if section.rows else None
        return CompareTask(source, target, section.shard_key, min_rows, row_count, metrics, rows)

    def _dataset(self, role: str, side: DatasetSection | None) -> Dataset:
        if side is None:
            self._add_mistake(f"the key {role!r} is missing")
            return Dataset()
        connection = self._connection(side.connection, role)
        if (side.connection is None) == (side.file is None) or (side.file and side.table):
            self._add_mistake(f"{role}: give either 'connection' and 'table', or 'file'", role)
        elif connection and not CONNECTORS[self._connections[connection].type].can_compare:
            types = ", ".join(each.name for each in all_connectors() if each.can_compare)
            self._add_mistake(f"{role}: {connection} has no tables; a side is on {types}", role, "connection")
        file_format = side.file and (side.format or _FORMATS.get(PurePath(side.file).suffix.lower()))
        if side.file and not file_format:
            self._add_mistake(
                f"{role}: the file's name does not end in .parquet, .csv or .tsv: give 'format'", role
            )
        elif file_format not in ("csv", "tsv"):
            for key in side.model_fields_set.intersection(_CSV_KEYS):
                self._add_mistake(f"{role}: {key!r} is for CSV files", role, key)
        elif side.header is False and side.header_line:
            self._add_mistake(
                f"{role}: 'header_line' cannot be used with 'header: false'", role, "header_line"
            )
        for key in ("table", "file"):
            self._check_parameters(parameter_names_in(getattr(side, key) or ""), role, key)
        where = side.where and _without_keyword(side.where)
        if where == "":
            self._add_mistake(f"{role}: 'where' has no condition", role, "where")
        self._check_sql(where or "", connection, role, "where")
        csv = CsvOptions(
            delimiter=side.delimiter or ("\t" if file_format == "tsv" else None),
            header_line=side.header_line,
            encoding=side.encoding,
            null=tuple(map(str, side.null_as)),
            decimal=side.decimal,
            date_format=tuple(side.date_format),
            header=side.header,
        )
        return Dataset(connection, side.table, side.file, file_format, where, csv)

    def _metrics(
        self, position: int, metric: MetricSection, source: Dataset, target: Dataset
    ) -> Iterator[ColumnMetric | SqlMetric]:
        within = metric.within
        # If the user wrote `within: exact`, not even the rounding of floats is allowed.
        if "within" in metric.model_fields_set and not within.amount:
            within = replace(within, strict=True)
        if metric.source_sql and metric.target_sql:
            self._check_sql(metric.source_sql, source.connection, "metrics", position, "source_sql")
            self._check_sql(metric.target_sql, target.connection, "metrics", position, "target_sql")
            name = metric.name or f"metric {position + 1}"
            yield SqlMetric(name, metric.source_sql, metric.target_sql, within, metric.leniency)
            return
        of = tuple(dict.fromkeys(metric.of))
        # The user's name is used only if the metric gives a single line in the report.
        single_name = metric.name if len(of) == len(metric.column) == 1 else None
        for column in metric.column or (None,):
            yield ColumnMetric(of, column, metric.target, single_name, within, metric.leniency)

    def _rows(self, rows: RowsSection) -> RowsRule:
        keys = list(map(fold, rows.key))
        for name in rows.exclude:
            if fold(name) in keys:
                self._add_mistake(f"rows: {name} is in the key, so it cannot be excluded", "rows", "exclude")
        columns = {name: ColumnRule(each.target, each.leniency) for name, each in rows.columns.items()}
        store = self._store(rows.store) if rows.store else None
        key = tuple(dict.fromkeys(rows.key))
        return RowsRule(key, rows.mode, rows.within, columns, tuple(rows.exclude), rows.leniency, store)

    def _store(self, store: StoreSection) -> Dataset:
        connection = self._connection(store.connection, "rows", "store")
        if connection:
            connector = CONNECTORS[self._connections[connection].type]
            if not connector.runs_sql:
                cause = f"store: {connection} is a {connector.name} connection, which cannot run SQL"
                self._add_mistake(cause, "rows", "store")
        self._check_parameters(parameter_names_in(store.table or ""), "rows", "store", "table")
        return Dataset(connection, store.table)

    def _connection(self, word: str | None, *path: str) -> str | None:
        """Return the connection's name as dawnline.yaml spells it. Report an unknown name."""
        place = self._written.place("compare", *path, "connection")
        return word and self._report.look_up(place, "connection", word, self._connections)

    def _check_sql(self, text: str, connection: str | None, *path: str | int) -> None:
        dialect = dialect_of(self._connections[connection] if connection else None)
        self._check_parameters([name for name, _ in names_in(text, dialect)], *path)

    def _check_parameters(self, names: list[str], *path: str | int) -> None:
        for name in names:
            self._report.check_parameter(self._written.place("compare", *path), name, self._parameter_names)

    def _add_mistake(self, cause: str, *path: str | int) -> None:
        self._report.add(self._written.place("compare", *path), f"compare: {cause}")


def _without_keyword(where: str) -> str:
    """Return the condition without a leading WHERE or a closing semicolon."""
    found = _LEADING_WHERE.match(where)
    return where[found.end() if found else 0 :].strip().rstrip(";").rstrip()
