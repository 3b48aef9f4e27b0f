"""Which columns and partitions of a table a DuckDB query can touch. In any doubt, all of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from dawnline.core.tasks.compare.columns import Column, Kind

_METHODS: dict[type, str] = {
    exp.EQ: "equal",
    exp.LT: "less_than",
    exp.LTE: "less_or_equal",
    exp.GT: "greater_than",
    exp.GTE: "greater_or_equal",
}


class Condition(NamedTuple):
    """Every row that the query keeps meets it."""

    key: str
    method: str  # of Paimon's PredicateBuilder
    value: object


def needs_of(
    query: str, columns: Sequence[Column], keys: Sequence[str]
) -> tuple[list[Column], tuple[Condition, ...]]:
    """At least one column, to count the rows by."""
    if not (select := _plain_select(query)):
        return list(columns), ()
    partition = {column.name.lower(): column for column in columns if column.name in keys}
    where = select.args.get("where")
    return _named(query, select, columns), tuple(_conditions(where.this, partition) if where else ())


def _plain_select(query: str) -> exp.Select | None:
    """One that reads a single table once, under its columns' own names."""
    try:
        select = sqlglot.parse_one(query, read="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    tables = list(select.find_all(exp.Table))
    if not isinstance(select, exp.Select) or len(tables) != 1 or tables[0].alias_column_names:
        return None
    is_alone = len(list(select.find_all(exp.Query))) == 1
    return select if is_alone and not select.find(exp.Join, exp.Pivot, exp.TableSample) else None


def _named(query: str, select: exp.Select, columns: Sequence[Column]) -> list[Column]:
    known = {column.name.lower() for column in columns}
    if (
        select.find(exp.Columns, exp.PositionalColumn)
        or any(not isinstance(star.parent, exp.Count) for star in select.find_all(exp.Star))
        or any(
            each.name.lower() not in known for each in select.find_all(exp.Column)
        )  # it may be the whole row
    ):
        return list(columns)
    # By the text, since a column's name can also parse as a keyword.
    words = {column: re.escape(column.name.replace('"', '""')) for column in columns}
    named = [
        c for c, word in words.items() if re.search(rf"(?<![a-z_]){word}(?![a-z_])", query, re.IGNORECASE)
    ]
    return named or [columns[0]]


def _conditions(test: exp.Expr, keys: Mapping[str, Column]) -> Iterator[Condition]:
    test = test.unnest()
    if isinstance(test, exp.And):
        for part in test.flatten():
            yield from _conditions(part, keys)
        return
    if not (
        isinstance(test.this, exp.Column)
        and not test.this.table
        and (key := keys.get(test.this.name.lower()))
    ):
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


def _value(written: exp.Expr, key: Column) -> object:
    """None unless it is a literal that DuckDB and Paimon compare with the key alike."""
    if key.type == "DATE" and isinstance(written, exp.Cast) and written.is_type("date"):
        written = written.this
    if not isinstance(written, exp.Literal):
        return None
    text = written.name
    if key.kind is Kind.TEXT and written.is_string and not key.declared.startswith("CHAR"):
        return text
    if key.is_integer and re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    if key.type == "DATE" and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    return None
