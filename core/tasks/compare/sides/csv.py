"""CSV files, whose columns are text until they meet the other side's."""

import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

from dawnline.core.project.names import fold
from dawnline.core.tasks.compare.columns import NUMBERS, Column, CompareError, Kind, literal, quoted
from dawnline.core.tasks.compare.readings import Reading
from dawnline.core.tasks.compare.sides.csv_header import (
    NO_HEADER_HINT,
    HeaderEvidence,
    evidence_from_names,
    has_values,
)
from dawnline.core.tasks.compare.sides.csv_layout import CsvLayout, find_layout, tidy_lines
from dawnline.core.tasks.compare.sides.files import files_of
from dawnline.core.tasks.compare.sides.local import LocalSide
from dawnline.core.tasks.compare.sides.side import Answer, Origin
from dawnline.core.tasks.compare.workbench import Workbench, csv_reader
from dawnline.core.wording import count

_FIRST_LINES = 200
# What DuckDB says of mixed line ends, and of a line of spaces.
_UNTIDY = r"invalid state|unterminated quote|Expected Number of Columns"
_ENCODING_HINT = "save it as UTF-8, or name its encoding, as in encoding: gbk"


class CsvSide(LocalSide):
    """The file is read once, into a table of its text."""

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._table, self._stem = workbench.new_name(), ""
        self.blank_rows = 0
        self._parts: list[tuple[str, str]] = []  # For each file, a query and a test for its blank rows.
        self._layouts: dict[Path, CsvLayout] = {}
        self._guesses: list[str] = []
        self._others: Mapping[str, Column] = {}
        self._custom_sql = ""

    def open(self) -> None:
        files = files_of(self.origin)
        names: list[str] = []
        for file in files:
            own = self._read(file, names or None)
            names = names or own
        self._stem = files[0].stem
        self._set_columns(names or ["column 1"])

    @property
    def has_sure_header(self) -> bool:
        options = self.origin.csv
        is_evident = any(layout.is_header_evident for layout in self._layouts.values())
        return bool(options.header or options.header_line or is_evident)

    def check_header(self, known: Collection[str], other_header: Collection[str], *, is_alone: bool) -> None:
        """Refuse a header that may be a row. `is_alone` says that the other side has no names to go by."""
        if self.has_sure_header:
            return
        file, layout = next(iter(self._layouts.items()))
        evidence = evidence_from_names(layout.names, known, other_header)
        if evidence is HeaderEvidence.CLEAR:
            return
        doubt = (
            f"line {layout.header_line} of {file.name} may be a row and not a header; "
            f"{NO_HEADER_HINT}, and otherwise header: true"
        )
        cannot_know = is_alone or not any(each.has_rows for each in self._layouts.values())
        if evidence is HeaderEvidence.WEAK or (cannot_know and not has_values(layout.names)):
            self.warnings.append(doubt)
        else:
            raise CompareError(f"the {self.role}: {doubt}")

    def take_names(self, names: Sequence[str]) -> None:
        """Give the columns of a file without a header the names of the other side's, in their order."""
        for file, layout in self._layouts.items():
            if len(names) > 1 and list(map(fold, layout.first_cells)) == list(map(fold, names)):
                raise CompareError(f"the {self.role}: {file.name} begins with a header; remove header: false")
        if not self._parts:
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
        return _cell(self.columns.index(column))

    def ask(self, sql: str) -> Answer:
        self._custom_sql = sql
        self.expose([self._stem])
        return super().ask(sql)

    def _typed(self, position: int, column: Column) -> str:
        reading, other = Reading(_cell(position), column, self.role), self._others.get(column.name)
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
        nulls = ", ".join(f"null::varchar as {_cell(position)}" for position in range(len(self.columns)))
        parts = [query if with_blank_rows else f"{query} where not ({blank})" for query, blank in self._parts]
        query = " union all ".join(parts) or f"select {nulls} where false"
        self.workbench.run(f"create or replace view {self._table} as {query}")

    def _read(self, file: Path, names: list[str] | None) -> list[str]:
        """Adds its rows. A file after the first must have the same `names`."""
        try:
            text, layout = self._examined(file)
            own = self._add_rows(text, layout, names) if layout.names else []
        except UnicodeError as error:
            raise CompareError(
                f"{file.name} is not {self.origin.csv.encoding or 'UTF-8'} text: {_ENCODING_HINT}"
            ) from error
        except CompareError as error:
            raise CompareError(f"{file.name}: {_explained(str(error))}") from error
        self._layouts[file] = layout
        if layout.titles:
            self._guesses.append(f"the header of {file.name} was taken to be line {layout.header_line}")
            self.warnings.append(self._guesses[-1])
        return own

    def _examined(self, file: Path) -> tuple[Path, CsvLayout]:
        options = self.origin.csv
        if options.encoding not in (None, "utf-8", "utf-8-sig"):
            original, file = file, self.workbench.new_file()
            with (
                original.open(encoding=options.encoding, newline="") as old,
                file.open("w", encoding="utf-8", newline="") as new,
            ):
                shutil.copyfileobj(old, new)
        with file.open(encoding="utf-8-sig", newline="") as text:
            lines = list(islice(text, _FIRST_LINES + (options.header_line or 0)))
        return file, find_layout(lines, options, self.origin.expected)

    def _add_rows(self, file: Path, layout: CsvLayout, names: list[str] | None) -> list[str]:
        cells = [f"f{n}" for n in range(len(layout.names))]
        raw = self._cells_of(file, layout, cells)
        blank = f"trim(concat({', '.join(cells)}), E' \\t') = ''"
        blanks, *filled = self.workbench.row(
            f"select count(*) filter ({blank}), {', '.join(f'count({cell})' for cell in cells)} from {raw}"
        )
        kept = {
            name or f"column {n + 1}": cells[n] for n, name in enumerate(layout.names) if name or filled[n]
        }
        if names is not None and set(names) != set(kept):
            hint = f"; {NO_HEADER_HINT}" if layout.header_line else ""
            raise CompareError(f"its columns are not those of the first file: {', '.join(kept)}{hint}")
        values = ", ".join(f"{kept[name]} as {_cell(n)}" for n, name in enumerate(names or kept))
        self._parts.append((f"select {values} from {raw}", blank if blanks else "false"))
        self.blank_rows += blanks
        return list(kept)

    def _cells_of(self, file: Path, layout: CsvLayout, cells: list[str]) -> str:
        """A table of them. Past a title or a header of several lines, DuckDB may silently find no row."""
        table, nulls = self.workbench.new_name(), ", ".join(map(literal, ("", *self.origin.csv.null)))
        header = f"header = true, skip = {layout.header_line - 1}" if layout.header_line else "header = false"
        options = f"""{header}, delim = {literal(layout.delimiter)},
            nullstr = [{nulls}], allow_quoted_nulls = {layout.quotes_all}"""
        if layout.header_end <= 1:
            try:
                self.workbench.run(f"create table {table} as from {csv_reader(file, cells, options)}")
            except CompareError as error:
                if not re.search(_UNTIDY, str(error)):
                    raise
            else:
                return table
        copy = self.workbench.new_file()
        with file.open(encoding="utf-8-sig", newline="") as old, copy.open("w", encoding="utf-8") as new:
            for line in tidy_lines(old, layout):
                self.workbench.progress.go_on()
                new.write(line)
        options += r", new_line = '\n'"
        self.workbench.run(f"create table {table} as from {csv_reader(copy, cells, options)}")
        copy.unlink()
        return table


def _cell(position: int) -> str:
    """No name in a header ends in a space."""
    return quoted(f"cell {position + 1} ")


def _explained(message: str) -> str:
    """DuckDB's advice names options of its own."""
    line = found[0].replace("Line: ", "line ") + ": " if (found := re.search(r"Line: \d+", message)) else ""
    if found := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        more = int(found[2]) > int(found[1])
        return (
            f"{line}it has {'more' if more else 'fewer'} cells than the expected {found[1]}; if the header "
            "or what separates the columns was misread, give header_line or delimiter"
        )
    if "Invalid unicode" in message:
        return f"{line}this is not UTF-8 text: {_ENCODING_HINT}"
    if "unterminated quote" in message:
        return f"{line}a quote is not closed"
    if "invalid state" in message:
        return "it has a stray quote"
    return message


SIDE = CsvSide
