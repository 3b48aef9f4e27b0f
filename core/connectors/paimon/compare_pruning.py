"""Finds the columns and partitions of a Paimon table that a comparison's DuckDB query needs.

The rest of the table is then not read. If the query is too complex to analyse, the whole table is read.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn

_PREDICATE_METHODS: dict[type, str] = {
    exp.EQ: "equal",
    exp.LT: "less_than",
    exp.LTE: "less_or_equal",
    exp.GT: "greater_than",
    exp.GTE: "greater_or_equal",
}


class Condition(NamedTuple):
    """A condition on a partition key, such as dt = '2026-03-01'. Every row that the query keeps meets it."""

    key: str
    method: str  # a method of Paimon's PredicateBuilder
    value: object


def columns_and_partitions(
    query: str, columns: Sequence[TableColumn], keys: Sequence[str]
) -> tuple[list[TableColumn], tuple[Condition, ...]]:
    """Return the columns that the query needs, and its conditions on the partition `keys`.

    At least one column is returned, because rows cannot be counted without a column.
    """
    select = _plain_select(query)
    if not select:
        return list(columns), ()
    key_columns = {column.name.lower(): column for column in columns if column.name in keys}
    where = select.args.get("where")
    conditions = tuple(_conditions(where.this, key_columns)) if where else ()
    return _columns_used(query, select, columns), conditions


def _plain_select(query: str) -> exp.Select | None:
    """Parse the query. Return None unless it reads a single table once, and renames no column in FROM."""
    try:
        select = sqlglot.parse_one(query, read="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    tables = list(select.find_all(exp.Table))
    if not isinstance(select, exp.Select) or len(tables) != 1 or tables[0].alias_column_names:
        return None
    has_no_subquery = len(list(select.find_all(exp.Query))) == 1
    return select if has_no_subquery and not select.find(exp.Join, exp.Pivot, exp.TableSample) else None


def _columns_used(query: str, select: exp.Select, columns: Sequence[TableColumn]) -> list[TableColumn]:
    """Return the columns that the query may read."""
    known = {column.name.lower() for column in columns}
    has_star = any(not isinstance(star.parent, exp.Count) for star in select.find_all(exp.Star))
    # A name that is not a column's may stand for the whole row.
    has_unknown_name = any(each.name.lower() not in known for each in select.find_all(exp.Column))
    if has_star or has_unknown_name or select.find(exp.Columns, exp.PositionalColumn):
        return list(columns)
    # Search the query's text, because the parser may mistake a column's name for a keyword.
    named = [column for column in columns if _contains_name(query, column.name)]
    return named or [columns[0]]


def _contains_name(query: str, name: str) -> bool:
    """Return whether the query has the name as a whole word, with or without quotes."""
    word = re.escape(name.replace('"', '""'))
    return bool(re.search(rf"(?<![a-z_]){word}(?![a-z_])", query, re.IGNORECASE))


def _conditions(predicate: exp.Expr, keys: Mapping[str, TableColumn]) -> Iterator[Condition]:
    """Yield the parts of a WHERE clause that compare a partition key with literals and are joined by AND."""
    predicate = predicate.unnest()
    if isinstance(predicate, exp.And):
        for part in predicate.flatten():
            yield from _conditions(part, keys)
        return
    if not isinstance(predicate.this, exp.Column) or predicate.this.table:
        return
    key = keys.get(predicate.this.name.lower())
    if key is None:
        return
    if isinstance(predicate, exp.In):
        values = tuple(_literal_value(each, key) for each in predicate.expressions)
        if values and None not in values:
            yield Condition(key.name, "is_in", values)
        return
    bounds = {}
    if type(predicate) in _PREDICATE_METHODS:
        bounds = {_PREDICATE_METHODS[type(predicate)]: predicate.expression}
    if isinstance(predicate, exp.Between) and not predicate.args.get("symmetric"):
        bounds = {"greater_or_equal": predicate.args["low"], "less_or_equal": predicate.args["high"]}
    for method, bound in bounds.items():
        if (value := _literal_value(bound, key)) is not None:
            yield Condition(key.name, method, value)


def _literal_value(written: exp.Expr, key: TableColumn) -> object:
    """Return a literal's value, or None unless DuckDB and Paimon compare it with the key in the same way."""
    if key.type == "DATE" and isinstance(written, exp.Cast) and written.is_type("date"):
        written = written.this
    if not isinstance(written, exp.Literal):
        return None
    text = written.name
    if key.kind is ColumnKind.TEXT and written.is_string and not key.declared.startswith("CHAR"):
        return text
    if key.is_integer and re.fullmatch(r"[0-9]{1,18}", text):  # 18 digits always fit in 64 bits.
        return int(text)
    if key.type == "DATE" and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    return None
