"""Reads CSV files as a side of a comparison. Each column is text until it takes the other side's type."""

import re
from collections.abc import Collection, Mapping, Sequence

from dawnline.core.common.names import fold
from dawnline.core.common.wording import count
from dawnline.core.tasks.compare.columns import NUMBERS, ColumnKind, CompareError, TableColumn, quoted
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.csv_files import POSITION, CsvFiles, cell_name
from dawnline.core.tasks.compare.sides.csv_header import (
    NO_HEADER_HINT,
    HeaderEvidence,
    evidence_from_names,
    has_data_values,
)
from dawnline.core.tasks.compare.sides.files import files_of
from dawnline.core.tasks.compare.sides.local import LocalSide
from dawnline.core.tasks.compare.sides.side import Origin, QueryAnswer


class CsvSide(LocalSide):
    """A CSV file, or all the files that match a pattern."""

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._table = scratch.new_name()
        self._file_stem = ""
        self._files = CsvFiles(origin, scratch)
        self._header_guesses: list[str] = []  # a warning for each file whose header line was guessed
        self._other_columns: Mapping[str, TableColumn] = {}
        self._custom_sql = ""  # the query of the custom metric that is being run

    def open(self) -> None:
        files = files_of(self.origin)
        for file in files:
            self._files.add(file)
        self._header_guesses = [
            f"the header of {file.name} was taken to be line {layout.header_line}"
            for file, layout in self._files.layouts.items()
            if layout.title_rows
        ]
        self.warnings += self._header_guesses
        self._file_stem = files[0].stem
        self._set_columns(self._files.names or ["column 1"])

    @property
    def blank_rows(self) -> int:
        return self._files.blank_rows

    @property
    def has_certain_header(self) -> bool:
        """Return whether the user said that there is a header, or the rows of a file show it."""
        options = self.origin.csv
        is_evident = any(layout.is_header_evident for layout in self._files.layouts.values())
        return bool(options.header or options.header_line or is_evident)

    def check_header(
        self, known: Collection[str], other_header: Collection[str], *, other_has_no_names: bool
    ) -> None:
        """Warn or raise an error if the line that was read as the header may be a row of data.

        `evidence_from_names` explains `known` and `other_header`.
        """
        if self.origin.csv.header or self.origin.csv.header_line:
            return
        file, layout = next(iter(self._files.layouts.items()))
        evidence = evidence_from_names(layout.names, known, other_header)
        if evidence is HeaderEvidence.CLEAR:
            return
        message = (
            f"line {layout.header_line} of {file.name} may be a row and not a header; "
            f"{NO_HEADER_HINT}, and otherwise header: true"
        )
        cannot_know = other_has_no_names or not any(each.has_rows for each in self._files.layouts.values())
        if self.has_certain_header:  # A word above numbers is nearly always a header.
            if evidence is HeaderEvidence.NONE and not other_has_no_names:
                self.warnings.append(message)
        elif evidence is HeaderEvidence.WEAK or (cannot_know and not has_data_values(layout.names)):
            self.warnings.append(message)
        else:
            raise CompareError(f"the {self.role}: {message}")

    def copy_column_names(self, names: Sequence[str]) -> None:
        """Give the columns of a file without a header the names of the other side's, in their order."""
        for file, layout in self._files.layouts.items():
            if len(names) > 1 and list(map(fold, layout.first_cells)) == list(map(fold, names)):
                raise CompareError(f"the {self.role}: {file.name} begins with a header; remove header: false")
        if not self._files.names:
            self._set_columns(names)
            return
        own = [column.name for column in self.columns]
        self._set_columns([*names[: len(own)], *own[len(names) :]])

    def decide_blank_rows(self, *, keep: bool) -> None:
        if keep:
            self._create_view(with_blank_rows=True)
        else:
            self.warnings.append(f"left out {count(self.blank_rows, 'blank row')}")

    def all_text_of(self, column: TableColumn) -> str:
        """Return a relation that has the column as c0, before the filter."""
        return f"(select {self.value_of(column)} as c0 from {self._table})"

    def set_other_columns(self, others: Mapping[str, TableColumn]) -> None:
        """Refuse a guessed header line, unless a key or the other side's table confirms it.

        With a wrong guess, the rows of data above that line would never be compared.
        """
        self._other_columns = others
        is_confirmed = self.origin.expected or any(
            each.kind is not ColumnKind.UNTYPED for each in others.values()
        )
        if self._header_guesses and not is_confirmed:
            raise CompareError(
                f"the {self.role}: {self._header_guesses[0]}; say where it is with header_line"
            )

    def relation(self) -> str:
        """Return the rows. A column that `where` or custom SQL names has the other side's type."""
        if not (self.origin.where or self._custom_sql):  # Only the user's SQL needs the columns' names.
            return self._table
        typed = (
            f"{self._typed_value_sql(n, column)} as {quoted(column.name)}"
            for n, column in enumerate(self.columns)
        )
        return f"(select {', '.join(typed)}, * from {self._table})"

    def exposed_columns(self) -> str:
        return f"* exclude ({POSITION})"

    def row_position(self) -> str | None:
        return POSITION

    def value_of(self, column: TableColumn) -> str:
        return cell_name([each.name for each in self.columns].index(column.name))

    def query_value(self, sql: str) -> QueryAnswer:
        self._custom_sql = sql
        self.expose([self._file_stem])
        return super().query_value(sql)

    def _typed_value_sql(self, position: int, column: TableColumn) -> str:
        """Return SQL for a column. If the user's SQL names the column, give it a suitable type."""
        conversion = Conversion(cell_name(position), column, self.role)
        other = self._other_columns.get(column.name)
        name = quoted(column.name)[1:-1].lower()  # as it is spelt between quotes in SQL
        if name not in f"{self.origin.where or ''} {self._custom_sql}".lower():
            return conversion.sql
        if other is None or other.kind is ColumnKind.UNTYPED:
            if self._is_aggregated(name) and conversion.holds_only_numbers(self.scratch, self._table):
                return self._as_decimal(conversion)
            return conversion.sql
        if other.kind is ColumnKind.FLOATING:
            return conversion.floating(other.type)
        if other.kind in NUMBERS:  # The other side's own type would round.
            return self._as_decimal(conversion)
        if other.kind is ColumnKind.DATETIME:
            return conversion.timestamp("TIMESTAMPTZ" if other.has_zone else "TIMESTAMP")
        return conversion.boolean() if other.kind is ColumnKind.BOOLEAN else conversion.sql

    def _is_aggregated(self, name: str) -> bool:
        """Return whether custom SQL takes the column's sum, average, minimum or maximum."""
        # This matches a call like sum(amount) or MAX(distinct t."amount").
        call = rf'\b(sum|avg|min|max)\s*\(\s*(distinct\s+)?(\w+\.)?"?{re.escape(name)}"?\s*\)'
        return bool(re.search(call, self._custom_sql, re.IGNORECASE))

    def _as_decimal(self, conversion: Conversion) -> str:
        """Return SQL that reads the column's text as a decimal type that holds all its numbers."""
        type = conversion.decimal_type(self.scratch, self._table)
        if type is None:
            raise CompareError(
                f"the {self.role}'s column {conversion.column.name} needs more than 38 digits, "
                "too many for SQL to calculate with exactly: compare its rows"
            )
        return f"({conversion.numeral()})::{type}"

    def _set_columns(self, names: Sequence[str]) -> None:
        self.columns = [
            TableColumn(name, "text", ColumnKind.UNTYPED, "VARCHAR", self.origin.csv) for name in names
        ]
        self._create_view(with_blank_rows=False)

    def _create_view(self, *, with_blank_rows: bool) -> None:
        query = self._files.query(len(self.columns), with_blank_rows=with_blank_rows)
        self.scratch.run(f"create or replace view {self._table} as {query}")
