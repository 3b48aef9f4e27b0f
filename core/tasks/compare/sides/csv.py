"""CSV files, whose columns are text until they meet the other side's."""

import re
from collections.abc import Collection, Mapping, Sequence

from dawnline.core.project.names import fold
from dawnline.core.tasks.compare.columns import NUMBERS, Column, CompareError, Kind, quoted
from dawnline.core.tasks.compare.readings import Reading
from dawnline.core.tasks.compare.sides.csv_files import CsvFiles, cell_name
from dawnline.core.tasks.compare.sides.csv_header import (
    NO_HEADER_HINT,
    HeaderEvidence,
    evidence_from_names,
    has_values,
)
from dawnline.core.tasks.compare.sides.files import files_of
from dawnline.core.tasks.compare.sides.local import LocalSide
from dawnline.core.tasks.compare.sides.side import Answer, Origin
from dawnline.core.tasks.compare.workbench import Workbench
from dawnline.core.wording import count


class CsvSide(LocalSide):
    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._table, self._stem = workbench.new_name(), ""
        self._files = CsvFiles(origin, workbench)
        self._guesses: list[str] = []
        self._others: Mapping[str, Column] = {}
        self._custom_sql = ""

    def open(self) -> None:
        files = files_of(self.origin)
        for file in files:
            self._files.add(file)
        self._guesses = [
            f"the header of {file.name} was taken to be line {layout.header_line}"
            for file, layout in self._files.layouts.items()
            if layout.titles
        ]
        self.warnings += self._guesses
        self._stem = files[0].stem
        self._set_columns(self._files.names or ["column 1"])

    @property
    def blank_rows(self) -> int:
        return self._files.blank_rows

    @property
    def has_sure_header(self) -> bool:
        options = self.origin.csv
        is_evident = any(layout.is_header_evident for layout in self._files.layouts.values())
        return bool(options.header or options.header_line or is_evident)

    def check_header(self, known: Collection[str], other_header: Collection[str], *, is_alone: bool) -> None:
        """Refuse a header that may be a row. `is_alone` says that the other side has no names to go by."""
        if self.origin.csv.header or self.origin.csv.header_line:
            return
        file, layout = next(iter(self._files.layouts.items()))
        evidence = evidence_from_names(layout.names, known, other_header)
        if evidence is HeaderEvidence.CLEAR:
            return
        doubt = (
            f"line {layout.header_line} of {file.name} may be a row and not a header; "
            f"{NO_HEADER_HINT}, and otherwise header: true"
        )
        cannot_know = is_alone or not any(each.has_rows for each in self._files.layouts.values())
        if self.has_sure_header:  # a word above numbers is nearly always a header
            if evidence is HeaderEvidence.NONE and not is_alone:
                self.warnings.append(doubt)
        elif evidence is HeaderEvidence.WEAK or (cannot_know and not has_values(layout.names)):
            self.warnings.append(doubt)
        else:
            raise CompareError(f"the {self.role}: {doubt}")

    def take_names(self, names: Sequence[str]) -> None:
        """Give the columns of a file without a header the names of the other side's, in their order."""
        for file, layout in self._files.layouts.items():
            if len(names) > 1 and list(map(fold, layout.first_cells)) == list(map(fold, names)):
                raise CompareError(f"the {self.role}: {file.name} begins with a header; remove header: false")
        if not self._files.names:
            self._set_columns(names)
            return
        own = [column.name for column in self.columns]
        self._set_columns([*names[: len(own)], *own[len(names) :]])

    def settle_blank_rows(self, *, keep: bool) -> None:
        if keep:
            self._create_view(with_blank_rows=True)
        else:
            self.warnings.append(f"left out {count(self.blank_rows, 'blank row')}")

    def all_text_of(self, column: Column) -> str:
        """Return a relation that has the column as c0, before the filter."""
        return f"(select {self.value_of(column)} as c0 from {self._table})"

    def learn(self, others: Mapping[str, Column]) -> None:
        """Rows may have been taken for titles, unless a key or a table's columns bear the header out."""
        self._others = others
        is_sure = self.origin.expected or any(each.kind is not Kind.UNTYPED for each in others.values())
        if self._guesses and not is_sure:
            raise CompareError(f"the {self.role}: {self._guesses[0]}; say where it is with header_line")

    def relation(self) -> str:
        """For `where` and custom SQL, the columns that they name are typed like the other side's."""
        typed = (
            f"{self._typed(n, column)} as {quoted(column.name)}" for n, column in enumerate(self.columns)
        )
        return f"(select {', '.join(typed)}, * from {self._table})"

    def value_of(self, column: Column) -> str:
        return cell_name(self.columns.index(column))

    def ask(self, sql: str) -> Answer:
        self._custom_sql = sql
        self.expose([self._stem])
        return super().ask(sql)

    def _typed(self, position: int, column: Column) -> str:
        reading, other = Reading(cell_name(position), column, self.role), self._others.get(column.name)
        name = quoted(column.name)[1:-1].lower()
        if name not in f"{self.origin.where or ''} {self._custom_sql}".lower():
            return reading.sql
        if other is None or other.kind is Kind.UNTYPED:
            is_numeric = self._is_aggregated(name) and reading.holds_only_numbers(self.workbench, self._table)
            return self._as_decimal(reading) if is_numeric else reading.sql
        if other.kind is Kind.FLOATING:
            return reading.floating(other.type)
        if other.kind in NUMBERS:  # not the other side's own type, which would round
            return self._as_decimal(reading)
        if other.kind is Kind.MOMENT:
            return reading.moment("TIMESTAMPTZ" if other.has_zone else "TIMESTAMP")
        return reading.boolean() if other.kind is Kind.BOOLEAN else reading.sql

    def _is_aggregated(self, name: str) -> bool:
        """Return whether custom SQL takes the column's sum, average, minimum or maximum."""
        call = rf'\b(sum|avg|min|max)\s*\(\s*(distinct\s+)?(\w+\.)?"?{re.escape(name)}"?\s*\)'
        return bool(re.search(call, self._custom_sql, re.IGNORECASE))

    def _as_decimal(self, reading: Reading) -> str:
        type = reading.decimal_type(self.workbench, self._table)
        if type is None:
            raise CompareError(
                f"the {self.role}'s column {reading.column.name} needs more than 38 digits, "
                "too many for SQL to calculate with exactly: compare its rows"
            )
        return f"({reading.numeral()})::{type}"

    def _set_columns(self, names: Sequence[str]) -> None:
        self.columns = [Column(name, "text", Kind.UNTYPED, "VARCHAR", self.origin.csv) for name in names]
        self._create_view(with_blank_rows=False)

    def _create_view(self, *, with_blank_rows: bool) -> None:
        query = self._files.query(len(self.columns), with_blank_rows=with_blank_rows)
        self.workbench.run(f"create or replace view {self._table} as {query}")


SIDE = CsvSide
