"""Finds the columns and partitions of a table that a DuckDB query can read. In doubt, it gives them all."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn

_METHODS: dict[type, str] = {
    exp.EQ: "equal",
    exp.LT: "less_than",
    exp.LTE: "less_or_equal",
    exp.GT: "greater_than",
    exp.GTE: "greater_or_equal",
}


class Condition(NamedTuple):
    """A condition on a partition key, which every row that the query keeps meets."""

    key: str
    method: str  # a method of Paimon's PredicateBuilder
    value: object


def columns_and_partitions(
    query: str, columns: Sequence[TableColumn], keys: Sequence[str]
) -> tuple[list[TableColumn], tuple[Condition, ...]]:
    """Return the columns and partition conditions. There is at least one column, to count the rows by."""
    select = _plain_select(query)
    if not select:
        return list(columns), ()
    partition = {column.name.lower(): column for column in columns if column.name in keys}
    where = select.args.get("where")
    return _named(query, select, columns), tuple(_conditions(where.this, partition) if where else ())


def _plain_select(query: str) -> exp.Select | None:
    """Parse the query. Return None unless it reads a single table once, under its columns' own names."""
    try:
        select = sqlglot.parse_one(query, read="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    tables = list(select.find_all(exp.Table))
    if not isinstance(select, exp.Select) or len(tables) != 1 or tables[0].alias_column_names:
        return None
    is_alone = len(list(select.find_all(exp.Query))) == 1
    return select if is_alone and not select.find(exp.Join, exp.Pivot, exp.TableSample) else None


def _named(query: str, select: exp.Select, columns: Sequence[TableColumn]) -> list[TableColumn]:
    known = {column.name.lower() for column in columns}
    has_star = any(not isinstance(star.parent, exp.Count) for star in select.find_all(exp.Star))
    # A name that is not a column's may stand for the whole row.
    has_unknown_name = any(each.name.lower() not in known for each in select.find_all(exp.Column))
    if has_star or has_unknown_name or select.find(exp.Columns, exp.PositionalColumn):
        return list(columns)
    # The text is searched, because a column's name can also parse as a keyword.
    words = {column: re.escape(column.name.replace('"', '""')) for column in columns}
    named = [
        c for c, word in words.items() if re.search(rf"(?<![a-z_]){word}(?![a-z_])", query, re.IGNORECASE)
    ]
    return named or [columns[0]]


def _conditions(test: exp.Expr, keys: Mapping[str, TableColumn]) -> Iterator[Condition]:
    test = test.unnest()
    if isinstance(test, exp.And):
        for part in test.flatten():
            yield from _conditions(part, keys)
        return
    if not isinstance(test.this, exp.Column) or test.this.table:
        return
    key = keys.get(test.this.name.lower())
    if key is None:
        return
    if isinstance(test, exp.In):
        values = tuple(_value(each, key) for each in test.expressions)
        if values and None not in values:
            yield Condition(key.name, "is_in", values)
        return
    bounds = {_METHODS[type(test)]: test.expression} if type(test) in _METHODS else {}
    if isinstance(test, exp.Between) and not test.args.get("symmetric"):
        bounds = {"greater_or_equal": test.args["low"], "less_or_equal": test.args["high"]}
    for method, bound in bounds.items():
        if (value := _value(bound, key)) is not None:
            yield Condition(key.name, method, value)


def _value(written: exp.Expr, key: TableColumn) -> object:
    """Return a literal's value, or None unless DuckDB and Paimon compare it with the key in the same way."""
    if key.type == "DATE" and isinstance(written, exp.Cast) and written.is_type("date"):
        written = written.this
    if not isinstance(written, exp.Literal):
        return None
    text = written.name
    if key.kind is ColumnKind.TEXT and written.is_string and not key.declared.startswith("CHAR"):
        return text
    if key.is_integer and re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    if key.type == "DATE" and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    return None
