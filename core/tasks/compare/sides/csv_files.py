"""Reads CSV files into the scratch database as text, and explains what is wrong with them."""

import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dawnline.core.tasks.compare.columns import CompareError, literal, quoted
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase, csv_reader
from dawnline.core.tasks.compare.sides.csv_header import NO_HEADER_HINT
from dawnline.core.tasks.compare.sides.csv_layout import CsvLayout, find_layout, normalize_lines
from dawnline.core.tasks.compare.sides.side import Origin

_FIRST_LINES = 200
_ENCODING_HINT = "save it as UTF-8, or name its encoding, as in encoding: gbk"
_LAYOUT_HINT = "if the header or what separates the columns was misread, give header_line or delimiter"
# The keys are the error types in DuckDB's table of rejected lines.
_REJECTIONS = {
    "TOO MANY COLUMNS": "it has more cells than the expected {width}; " + _LAYOUT_HINT,
    "MISSING COLUMNS": "it has fewer cells than the expected {width}; " + _LAYOUT_HINT,
    "INVALID ENCODING": "this is not UTF-8 text: " + _ENCODING_HINT,
    "UNQUOTED VALUE": "a quote is not closed",
    "INVALID STATE": "it has a stray quote",
    "LINE SIZE OVER MAXIMUM": "it is too long",
}
POSITION = '"row position "'  # It ends in a space, so no name in a header can be the same.


class CsvFiles:
    """The CSV files of one side. Each is read once, into a table of its text."""

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        self.origin = origin
        self.scratch = scratch
        self.names: list[str] = []  # the columns' names; an empty file without a header has none
        self.layouts: dict[Path, CsvLayout] = {}
        self.blank_rows = 0
        self._row_count = 0
        # For each file: its query, and SQL that is true for a blank row.
        self._parts: list[tuple[str, str]] = []

    def query(self, width: int, *, with_blank_rows: bool) -> str:
        """Return a query for the rows of all the files. `width` is used if no file has columns."""
        nulls = ", ".join(f"null::varchar as {cell_name(position)}" for position in range(width))
        parts = [query if with_blank_rows else f"{query} where not ({blank})" for query, blank in self._parts]
        return " union all ".join(parts) or f"select {nulls}, 0::bigint as {POSITION} where false"

    def add(self, file: Path) -> None:
        """Add a file's rows. A file after the first must have the same columns."""
        try:
            text, layout = self._text_and_layout(file)
            if layout.names:
                self._add_rows(text, layout)
        except UnicodeError as error:
            raise CompareError(
                f"{file.name} is not {self.origin.csv.encoding or 'UTF-8'} text: {_ENCODING_HINT}"
            ) from error
        except CompareError as error:
            raise CompareError(f"{file.name}: {error}") from error
        self.layouts[file] = layout

    def _text_and_layout(self, file: Path) -> tuple[Path, CsvLayout]:
        """Return the file, or a copy in UTF-8 if it has another encoding, and its layout."""
        options = self.origin.csv
        if options.encoding not in (None, "utf-8", "utf-8-sig"):
            original = file
            file = self.scratch.new_file()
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
        table = self._read_into_table(file, layout, cells)
        is_blank_sql = f"trim(concat({', '.join(cells)}), E' \\t') = ''"
        unnamed = [cell for cell, name in zip(cells, layout.names, strict=True) if not name]
        counts = "".join(f", count({cell})" for cell in unnamed)
        rows_in_file, blank_rows_in_file, *value_counts = self.scratch.row(
            f"select count(*), count(*) filter ({is_blank_sql}){counts} from {table}"
        )
        unused = {cell for cell, values in zip(unnamed, value_counts, strict=True) if not values}
        # A column with no name and no value is dropped. A delimiter at the end of each line makes one.
        cell_by_name = {
            name or f"column {n + 1}": cells[n]
            for n, name in enumerate(layout.names)
            if cells[n] not in unused
        }
        if self.names and set(self.names) != set(cell_by_name):
            hint = f"; {NO_HEADER_HINT}" if layout.header_line else ""
            raise CompareError(
                f"its columns are not those of the first file: {', '.join(cell_by_name)}{hint}"
            )
        self.names = self.names or list(cell_by_name)
        values = ", ".join(f"{cell_by_name[name]} as {cell_name(n)}" for n, name in enumerate(self.names))
        query = f"select {values}, rowid + {self._row_count} as {POSITION} from {table}"
        self._parts.append((query, is_blank_sql if blank_rows_in_file else "false"))
        self._row_count += rows_in_file
        self.blank_rows += blank_rows_in_file

    def _read_into_table(self, file: Path, layout: CsvLayout, cells: list[str]) -> str:
        """Read the file into a new table, and return the table's name."""
        table = self.scratch.new_name()
        nulls = ", ".join(map(literal, ("", *self.origin.csv.null)))
        header = f"header = true, skip = {layout.header_line - 1}" if layout.header_line else "header = false"
        options = f"""{header}, delim = {literal(layout.delimiter)},
            nullstr = [{nulls}], allow_quoted_nulls = {layout.quotes_every_cell}"""
        # Most files can be read as they are, which is much quicker than making a normalized copy. But after
        # a title or a header of several lines, DuckDB may silently find no row.
        if layout.header_end <= 1:
            with suppress(CompareError):  # For example, DuckDB refuses mixed line ends.
                self.scratch.run(f"create table {table} as from {csv_reader(file, cells, options)}")
                return table
        copy = self._normalized_copy(file, layout)
        options += r", new_line = '\n'"
        try:
            self.scratch.run(f"create table {table} as from {csv_reader(copy, cells, options)}")
        except CompareError as error:
            raise CompareError(self._first_bad_line(copy, cells, options) or str(error)) from error
        copy.unlink()
        return table

    def _normalized_copy(self, file: Path, layout: CsvLayout) -> Path:
        """Return a copy of the file whose lines have passed through `normalize_lines`.

        Bytes that are not UTF-8 are copied too, so that DuckDB can tell on which line they are.
        """
        copy = self.scratch.new_file()
        with (
            file.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as old,
            copy.open("w", encoding="utf-8", errors="surrogateescape") as new,
        ):
            for line in normalize_lines(old, layout):
                self.scratch.progress.raise_if_stopped()
                new.write(line)
        return copy

    def _first_bad_line(self, file: Path, cells: list[str], options: str) -> str | None:
        """Describe the first line that DuckDB rejects. Return None if no single line is to blame."""
        connection = self.scratch.new_connection()  # Each connection has its own table of rejected lines.
        reader = csv_reader(file, cells, f"{options}, store_rejects = true, rejects_limit = 1000")
        with suppress(CompareError):
            self.scratch.run(f"select count(columns(*)) from {reader}", connection)
            first = "select line, error_type from reject_errors order by line, byte_position limit 1"
            for line, kind in self.scratch.run(first, connection):
                return f"line {line}: {_REJECTIONS.get(kind, kind.lower()).format(width=len(cells))}"
        return None


def cell_name(position: int) -> str:
    """Return the name of a raw cell. It ends in a space, so no name in a header can be the same."""
    return quoted(f"cell {position + 1} ")
