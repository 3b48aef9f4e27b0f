"""Reads the Parquet file that holds a report's differing rows, in order of key.

Its columns are `difference`, `changed_columns`, the key's columns, and then two for each other column: the
source's value and the target's. Values are text. Columns are read by position, because their names may clash.
DuckDB is slow to import, so it is imported only when rows are asked for.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from dawnline.core.common.errors import RefusedError
from dawnline.core.tasks.compare.columns import literal, quoted
from dawnline.core.tasks.compare.report import RowsResult

if TYPE_CHECKING:
    import duckdb

_FIRST_ROWS = 5
_LONGEST_CELL = 2000  # A page shows at most this many characters of a value.
# This matches what a spreadsheet would run as a formula. Chinese Excel also accepts full-width signs.
_FORMULA_START = r"^\s*[=+@＝＋＠－-]|^[\t\r]"
_PLAIN_NUMBER = r"-[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?"  # -1.5 begins like a formula, but is safe.


class Difference(StrEnum):
    """Says how a row differs."""

    ONLY_SOURCE = "only_source"
    ONLY_TARGET = "only_target"
    CHANGED = "changed"


@dataclass(frozen=True, slots=True)
class DifferingRow:
    """One row that differs, with its values on both sides."""

    difference: Difference
    changed: tuple[str, ...]  # the names of the columns that differ
    key: tuple[str | None, ...]
    source: tuple[str | None, ...]  # in the order of the report's `columns`
    target: tuple[str | None, ...]


def headings(key: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Return the column names of the file of differences."""
    pairs = [f"{name} ({role})" for name in columns for role in ("source", "target")]
    return ["difference", "changed_columns", *key, *pairs]


def _shortened(cell: str) -> str:
    """Return SQL that cuts a long value, and adds its full length."""
    rest = f"'… (' || length({cell}) || ' characters)'"
    return f"if(length({cell}) > {_LONGEST_CELL}, left({cell}, {_LONGEST_CELL}) || {rest}, {cell})"


class Differences:
    """Gives access to the differing rows of one report.

    Any thread may use it. Each call opens the file again, and holds only the rows that it returns.
    """

    def __init__(self, path: Path, rows: RowsResult, fetch: Callable[[], None] = lambda: None) -> None:
        """`fetch` copies the file to this machine, if a worker wrote it."""
        self.path = path
        self.rows = rows
        self._fetch = fetch
        self.first_page: list[DifferingRow] | None = None  # A caller that has read it already may set it.
        self._headings = headings(rows.key, rows.columns)
        self._cells = [f"v{position}" for position in range(len(self._headings) - 2)]

    @property
    def relation(self) -> str:
        """Return a DuckDB relation with the columns `difference`, `changed`, `v0`, `v1` and so on."""
        from dawnline.core.tasks.compare.scratch_database import escape_glob

        names = ", ".join(["difference", "changed", *self._cells])
        return f"read_parquet({literal(escape_glob(self.path))}, hive_partitioning = false) d({names})"

    def count(self, only: Difference | None = None, column: str | None = None) -> int:
        """Return the number of differing rows. `only` and `column` filter them as they do in `page`."""
        if column is not None:
            return self.rows.by_column.get(column, 0)
        if only is Difference.ONLY_TARGET and self.rows.mode == "contained":
            return 0
        return getattr(self.rows, only) if only else self.rows.difference

    def page(
        self, start: int, size: int, only: Difference | None = None, column: str | None = None
    ) -> list[DifferingRow]:
        """Return a page of rows. `only` selects one kind of difference, and `column` one changed column."""
        condition = f"difference = {literal(only)}" if only else "true"
        if column is not None:
            condition = f"list_contains(changed, {literal(column)})"
        with self._connected() as connection:
            row_numbers = list(range(start, start + size))
            if condition != "true":  # Find the row numbers first, which reads only the two small columns.
                query = f"select file_row_number from {self.relation} where {condition}"
                matches = connection.execute(f"{query} limit {size} offset {start}").fetchall()
                row_numbers = [number for (number,) in matches]
            if not row_numbers:
                return []
            # One lambda is much quicker to plan than an expression for each of many columns.
            cells = f"list_transform([{', '.join(self._cells)}], lambda cell: {_shortened('cell')})"
            found = connection.execute(
                f"select difference, changed, {cells} from {self.relation}"
                f" where file_row_number between {row_numbers[0]} and {row_numbers[-1]} and {condition}"
            ).fetchall()
        return [self._row((difference, changed, *texts)) for difference, changed, texts in found]

    def first_rows(self) -> list[DifferingRow]:
        """Return the few rows that a summary shows."""
        return self.page(0, _FIRST_ROWS) if self.first_page is None else self.first_page

    def all_rows(self) -> Iterator[DifferingRow]:
        with self._connected() as connection:
            connection.execute(f"from {self.relation}")
            while found := connection.fetchmany(1000):
                yield from map(self._row, found)

    def export(self, file: Path) -> None:
        """Write a CSV in which no cell is a formula. A byte-order mark tells spreadsheets it is UTF-8."""
        cells = ["difference", "nullif(array_to_string(changed, ', '), '')", *self._cells]
        heading = [f"safe({literal(name)})" for name in self._headings]
        with self._connected() as connection, TemporaryDirectory(prefix="dawnline-export-") as folder:
            connection.execute(
                f"""create macro safe(x) as case when regexp_matches(x, '{_FORMULA_START}')
                and not regexp_full_match(x, '{_PLAIN_NUMBER}') then '''' || x else x end"""
            )
            (names,) = connection.execute(f"select {', '.join(heading)}").fetchall()
            # The rows go to another file first, so that `file` is untouched until all have been read.
            body = Path(folder, "body.csv")
            connection.execute(
                f"copy (select {', '.join(f'safe({cell})' for cell in cells)} from {self.relation})"
                f" to {literal(str(body))} (format csv, header false)"
            )
            try:
                with file.open("wb") as output, body.open("rb") as rows:
                    output.write((",".join(map(quoted, names)) + "\n").encode("utf-8-sig"))
                    shutil.copyfileobj(rows, output)
            except OSError as error:
                raise RefusedError(f"cannot write {file}: {error.strerror}") from error

    def _row(self, found: Sequence[object]) -> DifferingRow:
        difference, changed, *cells = found
        assert isinstance(changed, list)
        texts = [None if cell is None else str(cell) for cell in cells]
        key_width = len(self.rows.key)
        key = tuple(texts[:key_width])
        source = tuple(texts[key_width::2])
        target = tuple(texts[key_width + 1 :: 2])
        return DifferingRow(Difference(str(difference)), tuple(changed), key, source, target)

    @contextmanager
    def _connected(self) -> Iterator["duckdb.DuckDBPyConnection"]:
        import duckdb

        from dawnline.core.tasks.compare.scratch_database import SLOW_OPTIMIZERS, open_duckdb

        self._fetch()
        if not self.path.exists():
            raise RefusedError(f"the file of differing rows has been deleted: {self.path}")
        settings = {"memory_limit": "500MB", "threads": "2", "temp_directory": ""}
        try:
            with open_duckdb(settings | {"disabled_optimizers": SLOW_OPTIMIZERS}) as connection:
                yield connection
        except duckdb.Error as error:
            raise RefusedError(f"cannot read the differing rows: {str(error).splitlines()[0]}") from error
