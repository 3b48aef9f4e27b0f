"""Reads CSV files into the workbench as text, and explains what is wrong with them."""

import re
import shutil
from itertools import islice
from pathlib import Path

from dawnline.core.tasks.compare.columns import CompareError, literal, quoted
from dawnline.core.tasks.compare.sides.csv_header import NO_HEADER_HINT
from dawnline.core.tasks.compare.sides.csv_layout import CsvLayout, find_layout, tidy_lines
from dawnline.core.tasks.compare.sides.side import Origin
from dawnline.core.tasks.compare.workbench import Workbench, csv_reader

_FIRST_LINES = 200
# What DuckDB says of mixed line ends, and of a line of spaces.
_UNTIDY = r"invalid state|unterminated quote|Expected Number of Columns"
_ENCODING_HINT = "save it as UTF-8, or name its encoding, as in encoding: gbk"


class CsvFiles:
    """Each file is read once, into a table of its text."""

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        self.origin = origin
        self.workbench = workbench
        self.names: list[str] = []  # of the columns; an empty file without a header has none
        self.layouts: dict[Path, CsvLayout] = {}
        self.blank_rows = 0
        self._parts: list[tuple[str, str]] = []  # For each file, a query and a test for its blank rows.

    def query(self, width: int, *, with_blank_rows: bool) -> str:
        """Return a query for the rows of all the files. `width` is used if no file has columns."""
        nulls = ", ".join(f"null::varchar as {cell_name(position)}" for position in range(width))
        parts = [query if with_blank_rows else f"{query} where not ({blank})" for query, blank in self._parts]
        return " union all ".join(parts) or f"select {nulls} where false"

    def add(self, file: Path) -> None:
        """Add its rows. A file after the first must have the same columns."""
        try:
            text, layout = self._examined(file)
            if layout.names:
                self._add_rows(text, layout)
        except UnicodeError as error:
            raise CompareError(
                f"{file.name} is not {self.origin.csv.encoding or 'UTF-8'} text: {_ENCODING_HINT}"
            ) from error
        except CompareError as error:
            raise CompareError(f"{file.name}: {_explained(str(error))}") from error
        self.layouts[file] = layout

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

    def _add_rows(self, file: Path, layout: CsvLayout) -> None:
        cells = [f"f{n}" for n in range(len(layout.names))]
        raw = self._cells_of(file, layout, cells)
        blank = f"trim(concat({', '.join(cells)}), E' \\t') = ''"
        blanks, *filled = self.workbench.row(
            f"select count(*) filter ({blank}), {', '.join(f'count({cell})' for cell in cells)} from {raw}"
        )
        kept = {
            name or f"column {n + 1}": cells[n] for n, name in enumerate(layout.names) if name or filled[n]
        }
        if self.names and set(self.names) != set(kept):
            hint = f"; {NO_HEADER_HINT}" if layout.header_line else ""
            raise CompareError(f"its columns are not those of the first file: {', '.join(kept)}{hint}")
        self.names = self.names or list(kept)
        values = ", ".join(f"{kept[name]} as {cell_name(n)}" for n, name in enumerate(self.names))
        self._parts.append((f"select {values} from {raw}", blank if blanks else "false"))
        self.blank_rows += blanks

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


def cell_name(position: int) -> str:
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
