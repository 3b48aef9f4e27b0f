"""Tables that no plain FROM or INSERT names. Each row is a script, its inputs and its outputs."""

import pytest

from dawnline.core.common.errors import Mistake
from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.lineage.files import read_file

ANY = "ansi"  # no dialect is stated
BUILD = "create table stage.t as select * from a;"
PUBLISHING = {
    "postgres": [
        (f"{BUILD} alter table stage.t set schema mart", "a", "mart.t"),
        (f"{BUILD} alter table if exists stage.t set schema mart; table mart.t", "a", "mart.t"),
        ("create materialized view v as table a; alter materialized view v set schema m", "a", "m.v"),
        ("create view db.s.v as table a; alter view db.s.v set schema m", "a", "db.m.v"),
        (f"{BUILD} alter table mart.t set schema old; alter table stage.t set schema mart", "a", "mart.t"),
        ("alter table stage.t set schema mart", "stage.t", "mart.t"),
        ("alter table s.t set schema mart; create table s.t (x int)", "s.t", "mart.t s.t"),
        ("drop table t; alter table n rename to t", "n", "t"),
        ("alter table t rename to old; alter table n rename to t", "n", "t"),
        ("alter table t rename to old; create table t as select * from old", "t", "t"),
        ("alter table t rename to x; alter table x rename to t", "", ""),
        (f"{BUILD} alter schema mart rename to old; alter schema stage rename to mart", "a", "mart.t"),
        (f"{BUILD} insert into t select * from stage.t; drop schema stage cascade", "a", "t"),
        ("alter table t attach partition p for values in (1)", "p", "t"),
        ("select * into p from a; alter table only t attach partition p default", "a", "p t"),
        ("alter table p inherit t", "p", "t"),
        ("alter table t rename x to y; alter table t rename constraint c to d", "", ""),
        ("copy (delete from a returning *) to stdout; copy (table b) to stdout", "b", ""),
        ("create table pg_temp.w as table a; insert into t select * from w", "a", "t"),
    ],
    "mysql": [
        ("rename table t to old, n to t", "n", "t"),
        ("rename table old to older, t to old, n to t; drop table older", "n", "t"),
        ("rename table t to x, n to t, x to n", "n t", "n t"),
        ("create table n select * from a; rename table if exists n wait 5 to t", "a", "t"),
        ("create table n select * from a; alter table n add key (x), rename to t", "a", "t"),
        ("alter table t convert table n to partition p values less than (9)", "n", "t"),
        ("alter table t convert partition p to table n", "t", "n"),
        ("alter table t import tablespace", "", "t"),
        ("set statement max_statement_time = 9 for insert into t select * from a", "a", "t"),
        ("update ignore t set x = 1", "", "t"),
    ],
    "hive": [
        ("alter table t add if not exists partition (d = 1) location '/x'", "", "t"),
        ("alter table t partition (d = 1) set location '/x'; select * from t", "t", "t"),
    ],
    "duckdb": [
        ("create table temp.w as from a; insert into t from w, temp.main.w", "a", "t"),
        ("create temp table w as from a; drop table temp.w; from w", "a w", ""),
    ],
    "spark": [
        ("create global temp view v as select * from a; select * from global_temp.v, v", "a v", ""),
        ("create table s.n as select * from a; alter table s.n rename to t", "a", "s.t"),
        ("restore table t to version as of 3", "", "t"),
    ],
    "snowflake": [("create table n as select * from a; alter table n swap with t; drop table n", "a", "t")],
    "starrocks": [("alter table t replace with table n", "n", "t")],
    "clickhouse": [
        ("insert into n select * from a; exchange tables n and t", "a", "t"),
        ("alter table t replace partition 202601 from n", "n", "t"),
        ("alter table n move partition (1, 2) to table t", "n", "t"),
    ],
    "tsql": [
        ("alter table n switch partition 1 to t partition 1", "n", "t"),
        ("select * into s.t from a; alter schema m transfer s.t", "a", "m.t"),
        ("select x.query('.') into t from a", "a", "t"),
        ("bulk insert t from 'x.csv'", "", "t"),
    ],
    "oracle": [("create or replace synonym t for n", "n", "t")],
}
MACRO = "create temp macro recent() as table select * from orders;"
CALLS = {
    "duckdb": [
        (f"{MACRO} create table r as from recent()", "orders", "r"),
        (MACRO, "", ""),
        (
            f"{MACRO} create macro outer_one(n) as table from recent() limit n; from outer_one(1)",
            "orders",
            "",
        ),
        (f"{MACRO} create table orders as from a; from recent()", "a", "orders"),
        (f"{MACRO} create or replace temp macro recent() as table from b; from recent()", "b", ""),
        (f"{MACRO} insert into recent (x) values (1)", "", "recent"),
        ("create function s.top() as (select max(x) from a) + 1; insert into t select s.top()", "a", "t"),
        ("create macro m(x) as table (from a), (x, y) as table (from b); from m(1)", "a b", ""),
        (
            "create macro m(n, t) as table from query_table(t) limit n; from m(1, 'a'), m(2, t := s.b)",
            "a s.b",
            "",
        ),
        ("create macro m(t) as table from query_table(t); with c as (from a) from m(c)", "a", ""),
        ("from query_table(['a', 'b']), query('from c'), histogram(s.d, x)", "a b c s.d", ""),
        ("create macro m() as (from a); set variable v = m()", "a", ""),
    ],
    "postgres": [
        ("create function f() returns setof a as $$ select * from a $$ language sql; select f()", "a", ""),
        (
            "create function f() returns void begin atomic insert into t table a; end; select f()",
            "a",
            "t",
        ),
        ("create function f(n int) returns int return (select max(x) from a) + f(n); select f(1)", "a", ""),
        ("select * from crosstab('select * from a', $$select k from b$$) as c (x int)", "a b", ""),
    ],
    "maxcompute": [
        ("insert overwrite table t select * from a where ds = max_pt('q')", "a q", "t"),
        ('select * from a where ds = MAX_PT("Dw.q_${bizdate}")', "a dw.q_${bizdate}", ""),
        ("@d := max_pt('q'); select * from a where ds = @d", "a q", ""),
        ("select partition_exists('q', '1'), table_exists('r'), 'max_pt(\\'z\\')'", "q r", ""),
        ("insert into t select * from a; select max_pt('t')", "a", "t"),
        ("delete from t where ds < max_pt('t')", "", ""),
    ],
    "spark": [
        ("create temp function f() returns table (x int) return select x from a; select * from f()", "a", "")
    ],
}
LOAD = "insert into t select 'x' from a"
HIVE_COMMANDS = [
    (f"set job.name=ann's load;\n{LOAD};\nset job.name=ann's load;", "a", "t"),
    (f'set disk=5" wide; {LOAD}; set disk=7" wide', "a", "t"),
    (f"set input=/data/*/x; {LOAD}; set output=/*/;", "a", "t"),
    (f"set options=-Xmx1g --verbose; {LOAD}", "a", "t"),
    (f"set job.name=insert into b; set job.name=daily select from c; set job.name=it's; {LOAD}", "a", "t"),
    (f"dfs -ls /x;\ndfs -rm -r /y/*;\nadd jar /lib/*.jar;\n{LOAD} /* done */", "a", "t"),
    ("set src=dw.orders; insert into t select * from ${hiveconf:src}", "dw.orders", "t"),
    ("set hivevar:db=dw; select * from ${hivevar:db}.a, ${db}.b", "dw.a dw.b", ""),
    ("set t=a; select * from ${hiveconf:t}; set t=${hiveconf:t}_2; select * from ${hiveconf:t}", "a a_2", ""),
    ("set t=a; set hivevar:t=b; set n=t; select * from ${hiveconf:${hiveconf:n}}, ${hivevar:t}", "a b", ""),
    ("set hivevar:q=select *\nfrom a where d = '${bizdate}'; insert into t ${hivevar:q}", "a", "t"),
]
SYNTAX = {
    "hive": [
        ("select count(*) as 7d, 1L, 2.5d, -.5d, .1E+2BD, q.30d, 1e3 as 1y from a q order by 7d", "a", ""),
        ("create external table if not exists `orders` (id int)", "", "orders"),
        ("create table if not exists dw.`orders` (id int)", "", "dw.orders"),
        ("create table `n` as select * from a; drop table if exists `n`", "a", ""),
        (
            "create table n (x int comment 'ann\\'s'); insert into t select 1;"
            " create table u (x int comment 'b\\'s')",
            "",
            "n t u",
        ),
        ("create table page_view (x int); create table t like file parquet '/x'", "", "page_view t"),
        ("/* reads /data/*.csv */ select * from a tablesample (100M) s", "a", ""),
    ],
    "postgres": [
        ("select * from a order by k using >, j using < nulls first", "a", ""),
        ("select v <+> '[1]', g |&> box '(0,0),(1,1)' from a join b using (x) as j", "a b", ""),
        ("select * into local temp w from only (a), only (s.b)", "a s.b", ""),
        ("create recursive view v (n) as values (1) union all select n + 1 from v, a", "a", "v"),
        ("prepare p (int) as insert into t values ($1); reassign owned by a to b", "", ""),
    ],
    "mysql": [
        ("create view if not exists `v` as select sql_cache * from a group by x desc", "a", "v"),
        ("select * from a # join b\njoin c", "a c", ""),
        ("/*!40101 set names utf8 */; /*!50001 create */ /*!50001 view v as select * from a */", "a", "v"),
        ("delete t.*, u.* from t join u join a", "a", "t u"),
    ],
    "sqlite": [("create table if not exists [orders] (id int)", "", "orders")],
    "duckdb": [
        ("insert into t by position select * from a", "a", "t"),
        ("create table t as summarize a; create table u as describe select * from b", "a b", "t u"),
        ("with recursive r using key (x) as (from a union from recurring.r) from r, 'x.duckdb'", "a", ""),
    ],
    "spark": [
        ("create table identifier('s.t') as select * from a", "a", "s.t"),
        ("insert into identifier('s.t') select * from a", "a", "s.t"),
    ],
}
# Without a dialect, these mean something else or cannot be told apart.
NEED_THEIR_DIALECT = ("temp.w", "alter table s.n rename")


@pytest.fixture
def read(tmp_path):
    def tables(script, dialect, project=None):
        (tmp_path / "a.sql").write_text(script)
        found = read_file(tmp_path, "a.sql", find_dialect(dialect), project)
        return str(found) if isinstance(found, Mistake) else (" ".join(found.inputs), " ".join(found.outputs))

    return tables


def rows(by_dialect):
    listed = [(dialect, *row) for dialect, own in by_dialect.items() for row in own]
    return pytest.mark.parametrize(("dialect", "script", "inputs", "outputs"), listed)


@rows(PUBLISHING)
def test_a_table_is_an_output_under_the_name_that_it_ends_up_with(read, dialect, script, inputs, outputs):
    assert read(script, dialect) == (inputs, outputs)
    if not any(words in script for words in NEED_THEIR_DIALECT):
        assert read(script, ANY) == (inputs, outputs)


@rows(CALLS)
def test_the_tables_of_a_function_count_where_it_is_called(read, dialect, script, inputs, outputs):
    assert read(script, dialect) == read(script, ANY) == (inputs, outputs)


@rows(dict.fromkeys(["hive", "spark", "maxcompute", ANY], HIVE_COMMANDS))
def test_hive_commands_are_plain_text_and_set_variables(read, dialect, script, inputs, outputs):
    assert read(script, dialect) == (inputs, outputs)


@rows(SYNTAX)
def test_valid_sql_is_read_with_or_without_its_dialect(read, dialect, script, inputs, outputs):
    assert read(script, dialect) == read(script, ANY) == (inputs, outputs)


@pytest.mark.parametrize(
    ("setting", "schema"),
    [
        ("set search_path to mart, public", "mart"),
        ('set search_path = "$user", "Mart", public', "mart"),
        ("set search_path = 'mart,main'", "mart"),
        ("select pg_catalog.set_config('search_path', 'mart, public', false)", "mart"),
        ("set search_path to mart; reset search_path", "shop"),
        ("set search_path to mart; set search_path to default", "shop"),
        ("begin; set local search_path to mart, public", "mart"),
        ("set search_path to dw; begin; set local search_path to mart; commit", "dw"),
    ],
)
def test_a_new_table_goes_to_the_first_schema_of_the_search_path(read, setting, schema):
    script = f"{setting}; create table orders as select * from raw.a; select * from orders"
    assert read(script, "postgres", "shop") == ("raw.a", f"{schema}.orders")


def test_only_some_dialects_read_a_file_by_its_name(read):
    script = 'select * from "orders.csv"'
    assert (read(script, "sqlite"), read(script, "duckdb")) == (("orders.csv", ""), ("", ""))


def test_a_variable_of_several_lines_moves_no_line(read):
    script = "set q=select 1\nfrom a;\n${hiveconf:q};\nselect * from;"
    assert read(script, "hive") == "a.sql:4: syntax error near 'from'"


def test_variables_that_grow_without_end_are_refused(read):
    assert "more than 8 MB" in read("set a=x;" + "set a=${a}${a};" * 60, "hive")


@pytest.mark.parametrize("command", ["set a=1", "set a='1'", "dfs -ls /x", "add jar x.jar"])
@pytest.mark.parametrize("statement", [LOAD, "create table t like a", "select * from a"])
def test_a_command_without_its_semicolon_swallows_no_statement(read, command, statement):
    assert "a semicolon is missing before" in read(f"{command}\n{statement};", "hive")
