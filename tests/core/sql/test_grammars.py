"""The syntax that Dawnline adds to sqlglot's dialects. Each row is a script, its inputs and its outputs."""

import pytest
from sqlglot.dialects import DIALECT_MODULE_NAMES

from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.grammars.base import LineageParser
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.script import read_lineage

ROWS = {
    "postgres": [
        ("insert into t (x[1:2]) overriding system value select * from a", "a", "t"),
        (
            "merge into t using a on true when not matched then insert (x) overriding user value values (1)",
            "a",
            "t",
        ),
        ("update t set x=-1 from a where current of c", "a", "t"),
        ("with recursive r as (table a union table r) cycle x, y set c using p select * from r", "a", ""),
        ("select json_serialize((select j from a) returning bytea) from b", "a b", ""),
        ("select # path, kinds::regtype[], e'one'\n'two' from a", "a", ""),
    ],
    "duckdb": [("select x'ff' from a where d > now() - interval ${n} days and x", "a", "")],
    "mysql": [
        ("select x, next value for s from a into @x, @y", "a", ""),
        ("select x from a into outfile '/x' character set utf8 fields optionally enclosed by ''", "a", ""),
        ("delete history from t before system_time now()", "", ""),
        ("delete from t for portion of p from '2020' to '2021' where x in (select x from a)", "a", "t"),
    ],
    "hive": [
        ("select transform (x) using 'c' as y row format serde 's' recordreader 'r' from a", "a", ""),
        ("select '1-2' year to month from a tablesample (${n} rows)", "a", ""),
    ],
    "spark": [("select * from a pivot (sum(x) for y, z in ((1, 2) as c)) p join b", "a b", "")],
    "maxcompute": [
        ("delete from table t where x in (select x from a)", "a", "t"),
        ("update t partition (d = '1') set x = (select max(x) from a)", "a", "t"),
    ],
    "tsql": [
        ("update top (5) t set x += 1 from a", "a", "t"),
        ("declare c cursor for select x from a for update of x", "a", ""),
        ("select x#y from a", "a", ""),
    ],
}


def tables(script, dialect):
    found = read_lineage(script, find_dialect(dialect), Namespace(), {})
    return " ".join(found.inputs), " ".join(found.outputs)


@pytest.mark.parametrize(
    ("dialect", "script", "inputs", "outputs"), [(name, *row) for name, rows in ROWS.items() for row in rows]
)
def test_added_syntax_is_read_with_or_without_its_dialect(dialect, script, inputs, outputs):
    assert tables(script, dialect) == tables(script, "ansi") == (inputs, outputs)


def test_a_stated_dialect_never_borrows_the_grammar_of_another():
    with pytest.raises(UnreadableSqlError, match="syntax error"):
        tables("select * from `a`.`b`", "postgres")


@pytest.mark.parametrize("arguments", ["x y z select 1 from a", "x y z (select * from)"])
def test_a_query_is_never_skipped_with_the_arguments_of_a_function(arguments):
    with pytest.raises(UnreadableSqlError, match="syntax error"):
        tables(f"select f({arguments}) from b", "postgres")


@pytest.mark.slow
def test_every_sql_dialect_of_sqlglot_reads_a_plain_query():
    names = sorted(set(DIALECT_MODULE_NAMES) - {"prql", "dax"})  # These languages are not SQL.
    found = {name: tables("insert into t select max(x) from a", name) for name in names}
    assert found == dict.fromkeys(names, ("a", "t"))


def test_overriding_a_method_that_sqlglot_has_lost_fails_at_once():
    with pytest.raises(TypeError, match="_parse_gone"):
        type("Outdated", (LineageParser,), {"_parse_gone": lambda self: None})
