"""Reads Parquet files as a side of a comparison.

DuckDB gives a column one type in all the files of a list, and rounds the values that do not fit it. So only
files of the same schema are read together, and this module chooses a type that suits all the groups.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn, literal, quoted
from dawnline.core.tasks.compare.common_types import exact_type
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase, escape_glob
from dawnline.core.tasks.compare.sides.files import files_of
from dawnline.core.tasks.compare.sides.local import LocalSide
from dawnline.core.tasks.compare.sides.side import Origin

_MOST_DIGITS = 38  # DuckDB reads a wider decimal as a double.
_FOLDER_KEY = re.compile(r"([^/=]+)=[^/]*/")  # It finds `dt` in sales/dt=2026-03-01/part.parquet.
_FILE_NAME_COLUMN = "dawnline file"
_LARGEST_ROW_GROUP = 2**21  # To read a range of rows, DuckDB reads the row groups that hold them.


class _ParquetField(NamedTuple):
    """A column in a file's schema, or a field that is nested in a column."""

    name: str
    children: int | None
    digits: int | None  # of a decimal
    physical_type: str | None


@dataclass(frozen=True, slots=True)
class _FileGroup:
    """Files that have the same schema."""

    relation: str
    columns: dict[str, TableColumn]  # by their names in lower case


class ParquetSide(LocalSide):
    """A Parquet file, or all the files that match a pattern."""

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._groups: list[_FileGroup] = []
        self._only_file: Path | None = None  # It is None for a pattern.
        self._sql_types: dict[str, str] = {}  # for the columns whose type differs between the files

    def open(self) -> None:
        paths = files_of(self.origin)
        if len(paths) == 1 and "*" not in (self.origin.table or ""):
            self._only_file = paths[0]
        # The inner query gives each file's schema. The outer query groups the files by schema.
        schemas = self.scratch.run(
            f"""select list(file_name order by file_name) as files, fields from (
                select file_name, list((name, num_children, precision, type) order by column_id) as fields,
                    list((converted_type, logical_type, scale, repetition_type) order by column_id) as t
                from parquet_schema({_path_list_sql(paths)}) group by file_name
            ) group by fields, t order by files[1]"""
        )
        self._groups = [
            self._read_group(list(map(Path, files)), list(starmap(_ParquetField, fields)))
            for files, fields in schemas
        ]
        names = dict.fromkeys(name for group in self._groups for name in group.columns)
        self.columns = [self._merged_column(name) for name in names]
        self.expose([paths[0].stem])

    def relation(self) -> str:
        if len(self._groups) == 1:
            return self._groups[0].relation
        selects = []
        for group in self._groups:
            values = [value for column in self.columns for value in self._select_items(group, column)]
            selects.append(f"select {', '.join(values)} from {group.relation}")
        return f"({' union all '.join(selects)})"

    def row_position(self) -> str | None:
        if self._only_file is None:
            return None
        rows, row_groups = self.scratch.row(
            f"select num_rows, num_row_groups from parquet_file_metadata({_path_list_sql([self._only_file])})"
        )
        return "file_row_number" if rows <= row_groups * _LARGEST_ROW_GROUP else None

    def exposed_columns(self) -> str:
        return ", ".join(quoted(column.name) for column in self.columns)

    def value_of(self, column: TableColumn) -> str:
        if column.kind is ColumnKind.NUMERAL:
            return _numeral_name(column)
        return f"{quoted(column.name)}::time" if column.type == "TIME" else super().value_of(column)

    def _read_group(self, paths: Sequence[Path], fields: Sequence[_ParquetField]) -> _FileGroup:
        top_level = list(_top_level_fields(fields))
        names = [each.name for each in top_level]
        int96_names = [each.name for each in top_level if each.physical_type == "INT96"]
        int96_type = self._int96_type(paths, int96_names)
        relation = self._relation_with_folder_columns(paths, names, f"int96_as = '{int96_type}'")
        digits = {each.name: each.digits or 0 for each in top_level}
        columns = {}
        for column in self.described(relation):
            if digits.get(column.name, 0) > _MOST_DIGITS:
                declared = f"a decimal of {digits[column.name]} digits"
                columns[column.name.lower()] = replace(column, kind=ColumnKind.UNREADABLE, declared=declared)
            else:
                columns[column.name.lower()] = _without_zone(column)
        return _FileGroup(relation, columns)

    def _int96_type(self, paths: Sequence[Path], names: Sequence[str]) -> str:
        """Return the type in which to read Hive's INT96 timestamps.

        They may have nanoseconds, or reach the year 9999. No type of DuckDB's holds both.
        """
        if not names:
            return "timestamp"
        nanoseconds = " or ".join(f"epoch_ns({quoted(name)}.time) % 1000 <> 0" for name in names)
        distant_years = " or ".join(f"year({quoted(name)}.date) not between 1678 and 2261" for name in names)
        has_nanoseconds, is_distant = self.scratch.row(
            f"""select bool_or({nanoseconds}), bool_or({distant_years})
            from read_parquet({_path_list_sql(paths)}, hive_partitioning = false, int96_as = 'struct')"""
        )
        if has_nanoseconds and is_distant:
            self.warnings.append(
                f"{', '.join(names)}: nanoseconds were not compared, as some years are outside 1678 to 2261"
            )
        return "timestamp_ns" if has_nanoseconds and not is_distant else "timestamp"

    def _relation_with_folder_columns(
        self, paths: Sequence[Path], own_names: Sequence[str], options: str
    ) -> str:
        """Return a relation for the files.

        Under a pattern with `*`, a folder like dt=1 adds a column, unless the file has that column.
        """
        files = f"{_path_list_sql(paths)}, {options}"
        without_folders = f"read_parquet({files}, hive_partitioning = false)"
        if "*" not in (self.origin.table or ""):
            return without_folders
        lower_names = {name.lower() for name in own_names}
        if lower_names.isdisjoint(key.lower() for key in _FOLDER_KEY.findall(str(paths[0]))):
            return f"read_parquet({files})"
        # A folder has the name of one of the file's columns, and DuckDB would use the folder's value.
        # So read the files without folders, and join the other folders' values by the file's name.
        folder_columns = self.described(f"read_parquet({files})")[len(own_names) :]
        names = [quoted(column.name) for column in folder_columns if column.name.lower() not in lower_names]
        if not names:
            return without_folders
        folders = self.scratch.new_name()
        self.scratch.run(
            f"""create table {folders} as select distinct {quoted(_FILE_NAME_COLUMN)}, {", ".join(names)}
            from read_parquet({files}, filename = {literal(_FILE_NAME_COLUMN)})"""
        )
        return f"""(select * exclude ({quoted(_FILE_NAME_COLUMN)})
            from read_parquet({files}, hive_partitioning = false, filename = {literal(_FILE_NAME_COLUMN)})
            join {folders} using ({quoted(_FILE_NAME_COLUMN)}))"""

    def _merged_column(self, name: str) -> TableColumn:
        """Return the column with a type that suits its values in all the files."""
        found = [group.columns[name] for group in self._groups if name in group.columns]
        first = found[0]
        for each in found:
            if each.kind is ColumnKind.UNREADABLE:
                return replace(each, name=first.name)
        typed = [each for each in found if each.kind is not ColumnKind.ONLY_NULL] or found
        types = {each.type for each in typed}
        if len(types) == 1:
            return replace(typed[0], name=first.name)
        kinds = {each.kind for each in typed}
        if kinds == {ColumnKind.FLOATING}:
            return TableColumn.of_type(first.name, "DOUBLE")
        if kinds == {ColumnKind.EXACT} and (exact := exact_type(types)):
            return TableColumn.of_type(first.name, exact)
        common = self._common_type(first.name, types)
        self._sql_types[first.name] = common
        if kinds <= {ColumnKind.EXACT, ColumnKind.FLOATING}:
            return TableColumn.numeral(first.name, " and ".join(sorted(types)))
        return TableColumn.of_type(first.name, common)

    def _common_type(self, name: str, types: set[str]) -> str:
        """Return the type that DuckDB chooses for a UNION of these types."""
        null_selects = " union all ".join(f"select null::{type}" for type in sorted(types))
        try:
            return self.described(f"({null_selects})")[0].declared
        except CompareError as error:
            listed = " and ".join(sorted(types))
            raise CompareError(f"the column {name} is {listed} in different files") from error

    def _select_items(self, group: _FileGroup, column: TableColumn) -> Iterator[str]:
        """Yield the SQL that selects a column from one group of files.

        If no single type holds all the column's numbers, also yield a second column with them as exact text.
        """
        name = quoted(column.name)
        own = group.columns.get(column.name.lower())
        if own and own.kind is ColumnKind.ONLY_NULL:
            own = None
        type = self._sql_types.get(column.name, column.type)
        if own is None:
            yield f"null::{type} as {name}"
        elif column.name in self._sql_types and own.type != type:
            yield f"{_cast_without_loss(own, type)} as {name}"
        else:
            yield f"{name}::{type} as {name}"
        if column.kind is ColumnKind.NUMERAL:
            numeral = Conversion(name, own, self.role).numeral() if own else "null"
            yield f"({numeral})::varchar as {_numeral_name(column)}"


def _path_list_sql(paths: Sequence[Path]) -> str:
    return f"[{', '.join(literal(escape_glob(path)) for path in paths)}]"


def _numeral_name(column: TableColumn) -> str:
    return quoted(f"dawnline numerals of {column.name}")


def _cast_without_loss(column: TableColumn, type: str) -> str:
    """Return SQL that casts the column, and raises an error for a value that the cast would change."""
    name = quoted(column.name)
    message_start = literal(
        f"the column {column.name} has different types in the files, and {type} cannot hold "
    )
    survives_round_trip = f"try_cast(try_cast({name} as {type}) as {column.type}) is not distinct from {name}"
    error_sql = f"error({message_start} || {name}::varchar)"
    return f"case when {survives_round_trip} then {name}::{type} else {error_sql} end"


def _top_level_fields(fields: Sequence[_ParquetField]) -> Iterator[_ParquetField]:
    """Yield each top-level column. Its `digits` are those of the widest decimal nested in it.

    `fields` lists the schema's tree depth first, and begins with the root.
    """
    rest = iter(fields[1:])
    for column in rest:
        most_digits = column.digits or 0
        unread_children = column.children or 0
        while unread_children:
            inner = next(rest)
            unread_children += (inner.children or 0) - 1
            most_digits = max(most_digits, inner.digits or 0)
        yield column._replace(digits=most_digits)


def _without_zone(column: TableColumn) -> TableColumn:
    """Drop the time zone from a time of day, because Parquet writers mark every one as UTC."""
    return TableColumn.of_type(column.name, "TIME") if column.declared == "TIME WITH TIME ZONE" else column
