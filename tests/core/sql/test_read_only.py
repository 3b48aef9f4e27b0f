import pytest

from dawnline.core.connectors.duckdb.dialect import DIALECT
from dawnline.core.sql.read_only import only_reads


@pytest.mark.parametrize(
    "script",
    [
        "-- update daily\nselect 'a; drop table t', \"insert\" from t where dt = '${day}'; from u;",
        "with w as (select 1) select * from w where dt = ${bizdate} /* /* */ ; drop table t */",
        "copy (select * from t) to 'out/${day}.csv' (header); copy s.t to 't.parquet'",
    ],
)
def test_queries_and_exports_only_read(script):
    assert only_reads(script, DIALECT)


@pytest.mark.parametrize(
    "script",
    [
        "select 1; drop table t",
        "with w as (select 1) insert into t from w",
        "copy t from 'to.csv'",
        "copy t (a) from 'x.csv'",
        "copy from database a to b",
        "select nextval('s')",
        "select * from t ${rest}",
        "select E'\\''; create table t (a int); --'",
        "checkpoint",
    ],
)
def test_anything_else_may_write(script):
    assert not only_reads(script, DIALECT)
