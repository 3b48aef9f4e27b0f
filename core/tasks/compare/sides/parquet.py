"""Parquet files.

DuckDB gives a column one type in all the files of a list, and rounds the values that do not fit it. So only
files of the same schema are read together, and their types are united here.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, literal, quoted
from dawnline.core.tasks.compare.forms import exact_type
from dawnline.core.tasks.compare.readings import Reading
from dawnline.core.tasks.compare.sides.files import files_of
from dawnline.core.tasks.compare.sides.local import LocalSide
from dawnline.core.tasks.compare.sides.side import Origin
from dawnline.core.tasks.compare.workbench import Workbench, unglobbed

_MOST_DIGITS = 38  # DuckDB reads a wider decimal as a double.
_FOLDER_KEY = re.compile(r"([^/=]+)=[^/]*/")
_FILE = "dawnline file"


class _Field(NamedTuple):
    """A node of a file's schema."""

    name: str
    children: int | None
    digits: int | None  # of a decimal
    physical_type: str | None


@dataclass(frozen=True, slots=True)
class _Group:
    """Files that have the same schema."""

    relation: str
    columns: dict[str, Column]  # by their names in lower case


class ParquetSide(LocalSide):
    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._groups: list[_Group] = []
        self._sql_types: dict[str, str] = {}  # for the columns whose type differs between the files

    def open(self) -> None:
        paths = files_of(self.origin)
        schemas = self.workbench.run(
            f"""select list(file_name order by file_name) as files, fields from (
                select file_name, list((name, num_children, precision, type) order by column_id) as fields,
                    list((converted_type, logical_type, scale, repetition_type) order by column_id) as t
                from parquet_schema({_listed(paths)}) group by file_name
            ) group by fields, t order by files[1]"""
        )
        self._groups = [
            self._group(list(map(Path, files)), list(starmap(_Field, fields))) for files, fields in schemas
        ]
        names = dict.fromkeys(name for group in self._groups for name in group.columns)
        self.columns = [self._united(name) for name in names]
        self.expose([paths[0].stem])

    def relation(self) -> str:
        if len(self._groups) == 1:
            return self._groups[0].relation
        selects = []
        for group in self._groups:
            values = [value for column in self.columns for value in self._values(group, column)]
            selects.append(f"select {', '.join(values)} from {group.relation}")
        return f"({' union all '.join(selects)})"

    def exposed_columns(self) -> str:
        return ", ".join(quoted(column.name) for column in self.columns)

    def value_of(self, column: Column) -> str:
        if column.kind is Kind.NUMERAL:
            return _numeral_name(column)
        return f"{quoted(column.name)}::time" if column.type == "TIME" else super().value_of(column)

    def _group(self, paths: Sequence[Path], fields: Sequence[_Field]) -> _Group:
        top_level = list(_top_level(fields))
        int96_type = self._int96_type(
            paths, [each.name for each in top_level if each.physical_type == "INT96"]
        )
        relation = self._with_folders(paths, [each.name for each in top_level], f"int96_as = '{int96_type}'")
        digits = {each.name: each.digits or 0 for each in top_level}
        columns = {}
        for column in self.described(relation):
            if digits.get(column.name, 0) > _MOST_DIGITS:
                declared = f"a decimal of {digits[column.name]} digits"
                columns[column.name.lower()] = replace(column, kind=Kind.UNREADABLE, declared=declared)
            else:
                columns[column.name.lower()] = _without_zone(column)
        return _Group(relation, columns)

    def _int96_type(self, paths: Sequence[Path], names: Sequence[str]) -> str:
        """Hive's timestamps may have nanoseconds, or reach the year 9999. No type of DuckDB's holds both."""
        if not names:
            return "timestamp"
        nanoseconds = " or ".join(f"epoch_ns({quoted(name)}.time) % 1000 <> 0" for name in names)
        distant = " or ".join(f"year({quoted(name)}.date) not between 1678 and 2261" for name in names)
        has_nanoseconds, is_distant = self.workbench.row(
            f"""select bool_or({nanoseconds}), bool_or({distant})
            from read_parquet({_listed(paths)}, hive_partitioning = false, int96_as = 'struct')"""
        )
        if has_nanoseconds and is_distant:
            self.warnings.append(
                f"{', '.join(names)}: nanoseconds were not compared, as some years are outside 1678 to 2261"
            )
        return "timestamp_ns" if has_nanoseconds and not is_distant else "timestamp"

    def _with_folders(self, paths: Sequence[Path], own_names: Sequence[str], options: str) -> str:
        """Under a pattern with `*`, a folder like dt=1 gives a column, unless the file has that column."""
        files = f"{_listed(paths)}, {options}"
        plain = f"read_parquet({files}, hive_partitioning = false)"
        if "*" not in (self.origin.table or ""):
            return plain
        own = {name.lower() for name in own_names}
        if own.isdisjoint(key.lower() for key in _FOLDER_KEY.findall(str(paths[0]))):
            return f"read_parquet({files})"
        added = self.described(f"read_parquet({files})")[len(own_names) :]
        names = [quoted(column.name) for column in added if column.name.lower() not in own]
        if not names:
            return plain
        folders = self.workbench.new_name()
        self.workbench.run(
            f"""create table {folders} as select distinct {quoted(_FILE)}, {", ".join(names)}
            from read_parquet({files}, filename = {literal(_FILE)})"""
        )
        return f"""(select * exclude ({quoted(_FILE)})
            from read_parquet({files}, hive_partitioning = false, filename = {literal(_FILE)})
            join {folders} using ({quoted(_FILE)}))"""

    def _united(self, name: str) -> Column:
        """Return one column for all the files."""
        found = [group.columns[name] for group in self._groups if name in group.columns]
        first = found[0]
        if unreadable := [each for each in found if each.kind is Kind.UNREADABLE]:
            return replace(unreadable[0], name=first.name)
        typed = [each for each in found if each.kind is not Kind.NOTHING] or found
        types = {each.type for each in typed}
        if len(types) == 1:
            return replace(typed[0], name=first.name)
        kinds = {each.kind for each in typed}
        if kinds == {Kind.FLOATING}:
            return Column.carried_as(first.name, "DOUBLE")
        if kinds == {Kind.EXACT} and (exact := exact_type(types)):
            return Column.carried_as(first.name, exact)
        self._sql_types[first.name] = common = self._common_type(first.name, types)
        if kinds <= {Kind.EXACT, Kind.FLOATING}:
            return Column.numeral(first.name, " and ".join(sorted(types)))
        return Column.carried_as(first.name, common)

    def _common_type(self, name: str, types: set[str]) -> str:
        nulls = " union all ".join(f"select null::{type}" for type in sorted(types))
        try:
            return self.described(f"({nulls})")[0].declared
        except CompareError as error:
            listed = " and ".join(sorted(types))
            raise CompareError(f"the column {name} is {listed} in different files") from error

    def _values(self, group: _Group, column: Column) -> Iterator[str]:
        """Yield the column under its own name, and then as numerals if no one type holds all its numbers."""
        name = quoted(column.name)
        own = group.columns.get(column.name.lower())
        if own and own.kind is Kind.NOTHING:
            own = None
        type = self._sql_types.get(column.name, column.type)
        if own is None:
            yield f"null::{type} as {name}"
        elif column.name in self._sql_types and own.type != type:
            yield f"{_cast_without_loss(own, type)} as {name}"
        else:
            yield f"{name}::{type} as {name}"
        if column.kind is Kind.NUMERAL:
            numeral = Reading(name, own, self.role).numeral() if own else "null"
            yield f"({numeral})::varchar as {_numeral_name(column)}"


def _listed(paths: Sequence[Path]) -> str:
    return f"[{', '.join(literal(unglobbed(path)) for path in paths)}]"


def _numeral_name(column: Column) -> str:
    return quoted(f"dawnline numerals of {column.name}")


def _cast_without_loss(column: Column, type: str) -> str:
    name = quoted(column.name)
    before = literal(f"the column {column.name} has different types in the files, and {type} cannot hold ")
    is_kept = f"try_cast(try_cast({name} as {type}) as {column.type}) is not distinct from {name}"
    return f"case when {is_kept} then {name}::{type} else error({before} || {name}::varchar) end"


def _top_level(fields: Sequence[_Field]) -> Iterator[_Field]:
    """Yield each column, with the most digits of any decimal in it. The first field is the root."""
    rest = iter(fields[1:])
    for column in rest:
        most = column.digits or 0
        pending = column.children or 0
        while pending:
            inner = next(rest)
            pending += (inner.children or 0) - 1
            most = max(most, inner.digits or 0)
        yield column._replace(digits=most)


def _without_zone(column: Column) -> Column:
    """Writers mark any time of day as UTC."""
    return Column.carried_as(column.name, "TIME") if column.declared == "TIME WITH TIME ZONE" else column


SIDE = ParquetSide
