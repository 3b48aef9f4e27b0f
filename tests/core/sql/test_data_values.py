"""Outside data never becomes SQL code."""

import random
import sqlite3
from contextlib import closing

import duckdb
import pytest

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import UsageError
from dawnline.core.common.outside_data import mark_data
from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.parameters import fill_stored_values


def filled(sql, data, dialect="postgres", around="{}"):
    values = {"v": around.replace("{}", mark_data(data))}
    return fill_stored_values(sql, values, for_display, find_dialect(dialect))


@pytest.mark.parametrize(
    ("data", "written"), [("7", "7"), ("-7", "(-7)"), ("1.5e-3", "1.5e-3"), (" 12", "12"), ("+1", "(+1)")]
)
def test_outside_quotes_a_number_is_accepted(data, written):
    assert filled("select 1-${v}", data) == f"select 1-{written}"
    assert filled("where ${v}", data, around="id > {}") == f"where id > {written}"


@pytest.mark.parametrize("data", ["", "id", "1 or 1=1", "1;", "1\n", "--1", "0x1", "١", "nan", "'a'"])
@pytest.mark.parametrize(
    ("sql", "around", "dialect"),
    [
        ("select ${v}", "{}", "sqlite"),
        ("where ${v}", "name = 'a' and id > {}", "sqlite"),
        ("do $$ begin perform ${v}; end $$", "{}", "postgres"),
        ("do 'begin perform ${v}; end'", "{}", "postgres"),
        ("do $$ begin execute 'select ${v}'; end $$", "{}", "postgres"),
        ("${v}", "do $$ begin perform {}; end $$", "postgres"),
        ("from query('select ${v}')", "{}", "duckdb"),
        ("prepare s from 'select ${v}'", "{}", "mysql"),
        ("select /*! ${v} */", "{}", "mysql"),
        ("set name=ann's ${v}", "{}", "maxcompute"),
    ],
)
def test_in_code_anything_else_is_refused(sql, around, dialect, data):
    with pytest.raises(UsageError, match="only a number is accepted"):
        filled(sql, data, dialect, around)


@pytest.mark.parametrize(
    ("sql", "around", "dialect", "expected"),
    [
        ("select '${v}'", "it's {}", "postgres", r"""select 'it''s a''\"'"""),
        ("where ${v}", "name = '{}'", "postgres", r"""where name = 'a''\"'"""),
        ("where ${v}", "name = '{}'", "mysql", r"""where name = 'a''\\"'"""),
        ("select '${v}'", "{}", "maxcompute", r"""select 'a\'\\"'"""),
        ('from "t_${v}"', "{}", "postgres", r'''from "t_a'\"""'''),
        ("select $$ ${v} $$", "{}", "postgres", r"""select $$ a'\" $$"""),
        ("do $$ perform '${v}' $$", "{}", "postgres", r"""do $$ perform 'a''\"' $$"""),
        ("select ${v}", "1 -- {}", "postgres", "select 1 -- ?"),
        ("select '$${x', '${v}', '}'", "${}", "postgres", r"""select '${x', '$a''\"', '}'"""),
    ],
)
def test_data_is_escaped_for_the_place_where_it_ends_up(sql, around, dialect, expected):
    assert filled(sql, "a'\\\"", dialect, around) == expected


@pytest.mark.parametrize(
    ("sql", "around", "dialect", "data"),
    [
        ("select $$ ${v} $$", "{}", "postgres", "$$; select $$"),
        ("select $$ ${v} $$", "{}{}", "postgres", "$"),
        ("do $$ perform '${v}' $$", "{}", "postgres", "$$"),
        ("select [${v}]", "{}", "sqlite", "a], [b"),
        ('select R"(${v})"', "{}", "maxcompute", ')"'),
        ("select ${v}", "'\\{}'", "mysql", "'"),
        ("select '${v}'", "{}", "sqlite", "a\0"),
    ],
)
def test_data_that_cannot_be_escaped_is_refused(sql, around, dialect, data):
    with pytest.raises(UsageError, match="the value of v"):
        filled(sql, data, dialect, around)


@pytest.mark.parametrize(("dialect", "driver"), [("sqlite", sqlite3), ("duckdb", duckdb)])
def test_any_text_comes_back_from_the_database_unchanged(dialect, driver):
    pieces = [*"'\"`\\$%;\n{}\ufdd0\ufdd1 é", "--", "/*", "${v}", "$${", "${env:HOME}", "%24", "$$"]
    chance = random.Random(16)
    with closing(driver.connect(":memory:")) as connection:
        for _ in range(100):
            data = "".join(chance.choices(pieces, k=6))
            sql = filled("select ${v}, '${v}'", data, dialect, "'{}'")
            assert connection.execute(sql).fetchall() == [(data, f"'{data}'")]
