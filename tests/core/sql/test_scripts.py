"""Each row is a script, the tables that it reads, and those that it writes."""

import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.sql.dialects import dialect_names, find_dialect
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.script import read_lineage

ANY = "ansi"  # no dialect is stated
EVERYWHERE = [
    ("", "", ""),
    ("-- from a\n/* insert into b; */ ;;", "", ""),
    ("select 'from a; --@extra_input=z' from B -- join c", "b", ""),
    (
        "select (select max(x) from a) from b where exists (select 1 from c) order by (select 1 from d)",
        "a b c d",
        "",
    ),
    ("select extract(year from day), trim(both 'x' from y) from s.a, c.s.b", "c.s.b s.a", ""),
    ("(select 1 from a) union all (select 2 from b except select 3 from c)", "a b c", ""),
    ("select * from (a join (b) on a.x = b.x) left join ((select 1 from c)) q on true", "a b c", ""),
    ("select * from (values (1, 2)) as v (x, y)", "", ""),
    ("with orders as (select 1) select * from Orders", "", ""),
    ("with orders as (select * from orders) select * from orders", "orders", ""),
    ("with a as (select * from b), b as (select * from a) select * from b", "b", ""),
    ("with a as (select 1) select * from a, s.a", "s.a", ""),
    ("select * from (with a as (select 1) select * from a) q, a", "a", ""),
    ("with a as (select 1) select * from a; select * from a", "a", ""),
    ("with recursive r as (select x from a union all select x from r) select * from r", "a", ""),
    ("with t as (select * from a) insert into t select * from t", "a", "t"),
    ("insert into t with w as (select * from a) select * from w", "a", "t"),
    ("insert into t (x, y) (select 1, 2 from a)", "a", "t"),
    ("insert into t values (1, (select max(x) from a))", "a", "t"),
    ("insert into t select * from t join a using (x)", "a t", "t"),
    ("update t set x = (select 1 from a) where y in (select y from b)", "a b", "t"),
    ("update t set x = a.x from a join b on true where t.y = a.y", "a b", "t"),
    ("update t set x = 1", "", "t"),
    ("update t set x = s.t.x from s.t", "s.t", "t"),
    ("delete from t where x = 1; truncate table u; drop table if exists v, w", "", ""),
    ("delete from t where x < (select max(x) from t)", "", ""),
    ("delete from t where x in (select x from a)", "a", "t"),
    (
        "merge into t using (select x from a union select b.x from b join c on b.x = c.x) s on t.x = s.x"
        " when matched then update set x = s.x when not matched then insert (x) values (s.x)",
        "a b c",
        "t",
    ),
    ("create table if not exists t (x int references a (x) on delete cascade on update set null)", "", "t"),
    ("create table t as (with w as (select * from a) select * from w)", "a", "t"),
    ("create table t like s.a", "s.a", "t"),
    ("create or replace view v (x, y) as select 1, 2 from a with check option", "a", "v"),
    ("create materialized view v as select * from a", "a", "v"),
    ("alter view v as select * from a", "a", "v"),
    ("create table a as select * from b; insert into c select * from a; drop table a", "b", "c"),
    ("create table a as select * from b; create table c as select * from a", "b", "a c"),
    ("drop table if exists t; create table t (x int)", "", "t"),
    (
        "create temporary table a as select * from a; insert into a values (1);"
        " insert into t select * from a",
        "a",
        "t",
    ),
    ("create temporary view a as select 1; drop view a; select * from a", "a", ""),
    (
        "create table n as select * from a; alter table t rename to o; alter"
        " table n rename to t; drop table o",
        "a",
        "t",
    ),
    ("alter table a rename to b", "a", "b"),
    ("alter table a rename to b; insert into t select * from b", "a", "b t"),
    (
        "alter table a rename column x to y; alter table a add column z int; create unique index i on a (x)",
        "",
        "",
    ),
    (
        "begin; use s; set x = 1; analyze a; show tables; describe a; grant select, insert on a to r; commit",
        "",
        "",
    ),
    ("explain insert into t select * from a", "", ""),
    (
        "insert into t_${bizdate} select ${n} from ${db}.b_${x}_c where d = ${d} limit ${n}",
        "${db}.b_${x}_c",
        "t_${bizdate}",
    ),
    ("select sum(x) over (order by y rows between ${n} preceding and current row) from a", "a", ""),
    ("insert into 订单 select * from 明细", "明细", "订单"),
    ("--@extra_input=\n--@extra_input=s.A;\n-- @extra_output = u, v\nselect 1", "s.a", "u v"),
    ("insert into t select * from a, b --@exclude_input=a\n--@exclude_output=t", "b", ""),
    ("--@EXTRA_INPUT＝a\n--@author: b\n--@output=c\nselect 1", "a", ""),
    ("/* --@extra_input=a */ select 1 -- was: --@extra_input=b", "", ""),
]
HIVE = [
    (
        "with x as (select * from a) from x insert overwrite table t select 1 insert into table u select 2",
        "a",
        "t u",
    ),
    (
        "from a join b on a.x = b.x insert into t partition (d = '1') select 1 where x in (select x from c)",
        "a b c",
        "t",
    ),
    ("from a lateral view explode(xs) e as x insert into t select x insert into u select x", "a", "t u"),
    ("insert overwrite table `S`.`t` partition (d = '${d}', h) if not exists select * from `a`", "a", "s.t"),
    (
        "insert overwrite local directory '/x' row format delimited fields terminated by ',' select * from a",
        "a",
        "",
    ),
    (
        "select /*+ mapjoin(q) */ x from a q lateral view outer explode(xs) e as x distribute by x sort by x",
        "a",
        "",
    ),
    ("select transform (x) using 'cat' as y from a", "a", ""),
    ("select 'it\\'s; from z', \"b;\" from a tablesample (bucket 1 out of 2 on x) s", "a", ""),
    (
        "create external table t (x array<struct<y:int>>) partitioned by (d"
        " string) stored as orc location '/x'",
        "",
        "t",
    ),
    ("create table t stored as orc tblproperties ('a' = 'b') as select * from 2020_a", "2020_a", "t"),
    ("create table s.2020_t as select 1", "", "s.2020_t"),
    ("load data local inpath '/x' overwrite into table t partition (d = 1)", "", "t"),
    ("alter table t exchange partition (d = 1) with table a", "a", "t"),
    (
        "set hive.exec.mode=nonstrict; add jar /x/y.jar; msck repair table a;"
        " alter table a add partition (d = 1)",
        "",
        "",
    ),
    ("create temporary function f as 'F'; export table a to '/x'; import table t from '/x'", "a", "t"),
    ("select * from ${hiveconf:db}.a", "${hiveconf:db}.a", ""),
]
ROWS = {
    "duckdb": [
        ("from 'x.csv', \"y.parquet\", read_csv('z'), range(3), unnest([1]), a", "a", ""),
        ("create or replace table t as from a anti join b using (x)", "a b", "t"),
        ("insert or replace into t by name select * exclude (x) from a", "a", "t"),
        ("pivot a on x using sum(y); summarize b; from query_table('c')", "a b c", ""),
        ("copy t from 'x.csv' (header); copy a to 'y.csv'; copy (from b) to 'z.csv'", "a b", "t"),
        ("install json; load json; attach 'x.db' as x; pragma version; create macro m(x) as x + 1", "", ""),
        ("set variable v = (select max(x) from a)", "a", ""),
    ],
    "sqlite": [
        ("replace into t select * from [a b]; update or ignore u set x = 1", "a b", "t u"),
        (
            "create trigger g after insert on a begin update b set x = case"
            " when 1 then 2 end; end; select * from c",
            "c",
            "",
        ),
        ("create virtual table t using fts5(x)", "", "t"),
    ],
    "postgres": [
        ('select * into t from only "A", lateral (select * from b) q, generate_series(1, 2)', "a b", "t"),
        ("select * into temp w from a; insert into t table w", "a", "t"),
        ("with gone as (delete from a returning *) insert into t select * from gone", "a", "a t"),
        ("with n as (insert into t select * from a returning x) update u set x = n.x from n", "a", "t u"),
        ("delete from t using a, b where t.x = a.x", "a b", "t"),
        ("insert into t as o select * from a on conflict (x) do update set y = excluded.y", "a", "t"),
        ("select * from a q for update of q", "a", ""),
        ("create unlogged table t (like a including all)", "a", "t"),
        ("create table t with (fillfactor = 70) as table a with no data", "a", "t"),
        ("create table s.n as select * from a; alter table s.n rename to t", "a", "s.t"),
        ("select x is json array with unique keys from a", "a", ""),
        ("alter default privileges grant select on tables to r; create policy p on a for select", "", ""),
        ("refresh materialized view concurrently v", "", "v"),
        ("create function f() returns int as $$ select 1 from a; $$ language sql; vacuum b", "", ""),
        ("explain (analyze) insert into t select * from a", "a", "t"),
    ],
    "mysql": [
        ("update t join a on t.x = a.x set t.y = a.y", "a", "t"),
        ("update a p, t q, u set q.y = p.y, u.y = 1", "a", "t u"),
        ("delete q from t q join a on q.x = a.x", "a", "t"),
        ("delete t.* from t left join a on t.x = a.x", "a", "t"),
        ("delete from q using t q join a", "a", "t"),
        (
            "# it's a note;\ninsert low_priority ignore t select * from a on duplicate key update x = 1",
            "a",
            "t",
        ),
        ("insert into t set x = 1; select 1 from dual; select x into @v from a", "a", "t"),
        ("create table n (x int) engine = InnoDB select * from a; rename table t to o, n to t", "a", "t"),
        ("create algorithm = merge definer = `u`@`h` view v as select * from a force index (i)", "a", "v"),
        ("select * into outfile '/x' fields terminated by ',' from a", "a", ""),
        ("load data infile '/x' replace into table t; lock tables a read; unlock tables", "", "t"),
    ],
    "hive": HIVE,
    "spark": [
        *HIVE,
        ("create table t using parquet options (path '/x') as select * from a, json.`/x/y`", "a", "t"),
        ("create temp view v using csv options (path 'x'); insert into t select * from v", "", "t"),
        ("create table t shallow clone a", "a", "t"),
        ("insert overwrite directory using parquet options (path '/x') select * from a", "a", ""),
        ("cache table c select * from a; refresh table b; uncache table c", "", ""),
        ("cache lazy table c as select * from a; insert overwrite t select * from c", "a", "t"),
        ("select * from f(table a), g(table(s.b))", "a s.b", ""),
    ],
    "maxcompute": [
        *HIVE,
        ("create table t lifecycle 30 as select * from a where d = max_pt('a')", "a", "t"),
        (
            "@x := select * from a; @y := cache on select * from @x join b; insert into t select * from @y",
            "a b",
            "t",
        ),
        ("@n bigint; @n := (select max(x) from a); select @n from b", "a b", ""),
        ("insert overwrite table t partition (d) select * from a zorder by x, y", "a", "t"),
        ("clone table a partition (d = 1) to t if exists overwrite", "a", "t"),
    ],
    "snowflake": [
        ("alter table t swap with a; copy into u from @stage", "a", "t u"),
        ("put file:///a.csv @s;\nput 'file:///*.csv' @s; copy into u from @s; get @s file:///b/", "", "u"),
        (
            "put file:///a.csv @s; copy into u from @s; get @s file:///b/; insert into t select * from a",
            "a",
            "t u",
        ),
    ],
}


def tables(script, dialect=ANY, project=None, **values):
    found = read_lineage(script, find_dialect(dialect), Namespace(project), values)
    return " ".join(found.inputs), " ".join(found.outputs)


@pytest.mark.parametrize(("script", "inputs", "outputs"), EVERYWHERE)
def test_common_sql_reads_alike_in_every_dialect(script, inputs, outputs):
    dialects = (*dialect_names(), ANY)
    assert {each: tables(script, each) for each in dialects} == dict.fromkeys(dialects, (inputs, outputs))


@pytest.mark.parametrize(
    ("dialect", "script", "inputs", "outputs"), [(name, *row) for name, rows in ROWS.items() for row in rows]
)
def test_a_dialects_own_sql_is_read_whether_or_not_it_is_named(dialect, script, inputs, outputs):
    assert tables(script, dialect) == (inputs, outputs)
    assert tables(script) == (inputs, outputs)


@pytest.mark.parametrize("dialect", [*dialect_names(), ANY])
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("selct x from a", "no statement that can be read begins with 'selct x from'"),
        ("select * from", "syntax error"),
        ("select * from a where (x = 1", "syntax error"),
        ("select 'x from a", "never closed"),
        ("select 1 /* from a", "never closed"),
        ("insert into t", "cannot parse"),
        ("create table t as", "cannot find the query"),
        ("create table t as selct x from a", "cannot find the query"),
        ("create table t (x int", "never closed"),
        (
            "create table t (x int) insert into t select * from a",
            "a semicolon is missing before 'insert into t'",
        ),
        ("set x = 1 insert into t select * from a", "a semicolon is missing"),
        ("drop table t create table t as select * from a", "a semicolon is missing"),
        ("select * from a insert into t select * from b", "syntax error"),
        ("select * from {{ a }}", "cannot name a table"),
        ("select * from $db.a", "cannot name a table"),
        ("select * from a_$[yyyymmdd]", "cannot name a table"),
        ("select * from s.a；", "cannot name a table"),
        ("select * from orders\u200b", "U+200B"),
        ("select * from “orders”", "cannot name a table"),
        ("select * from shop。orders", "cannot name a table"),
        ("--@extra_ouput=a\nselect 1", "did you mean --@extra_output="),
        ("--@extra_input: a\nselect 1", "did you mean --@extra_input="),
        ("execute p", "cannot be seen"),
        ("${statement}", "begins with '${statement}'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(statement, cause, dialect):
    with pytest.raises(UnreadableSqlError) as failure:
        tables(f"select 'two\nlines';\n-- note\n{statement}", dialect)
    assert failure.value.line == 4
    assert cause in failure.value.cause


@pytest.mark.parametrize("dialect", ["postgres", ANY])
def test_an_operator_is_never_taken_for_a_comment(dialect):
    with pytest.raises(UnreadableSqlError):
        tables("select x #> '{y}' from a where", dialect)


def test_sqlite_needs_no_keyword_to_recurse():
    script = "with r as (select x from a union all select x from r) select * from r"
    assert (tables(script, "sqlite"), tables(script, "postgres")) == (("a", ""), ("a r", ""))


def test_known_variables_are_filled_in():
    script = "--@extra_input=c_${region}\nCREATE TABLE t LIFECYCLE 30 AS SELECT x FROM ${proj}.b_${region}"
    assert tables(script, "maxcompute", proj="dw", region="EU") == ("c_eu dw.b_eu", "t")


@pytest.mark.parametrize(
    "name", ["orders", "Shop.orders", "${shop}.orders", "public.orders", "shop.main.orders"]
)
def test_a_project_has_one_name_for_a_table(name):
    assert tables(f"select * from {name}, shop_dev.orders", project="shop") == (
        "shop.orders shop_dev.orders",
        "",
    )


def test_use_moves_the_bare_names_of_a_project():
    assert tables("select * from a; use dev; select * from b", project="shop") == ("dev.b shop.a", "")


@pytest.mark.slow
def test_a_long_union_is_read_and_deep_nesting_is_refused():
    assert tables(" union all ".join(["select 1 from a"] * 1500)) == ("a", "")
    with pytest.raises(UnreadableSqlError, match="line 1"):
        tables("select " + "(" * 500 + "1" + ")" * 500, "duckdb")


def test_dialects_go_by_their_usual_names():
    names = ["PostgreSQL", "odps", "sparksql", "trino"]
    assert [find_dialect(name).name for name in names] == ["postgres", "maxcompute", "spark", "trino"]
    with pytest.raises(UsageError, match="unknown dialect 'hiev'; did you mean 'hive'"):
        find_dialect("hiev")


@pytest.mark.parametrize(
    ("dialect", "script"),
    [
        ("tsql", "create procedure p as insert into t select * from a"),
        ("tsql", "create or alter proc p @d date as begin update t set x = 1 end"),
        ("tsql", "alter procedure p as delete from t"),
        ("tsql", "set nocount on exec p"),
        ("oracle", "create or replace procedure p (d date) is begin insert into t select * from a; end;"),
        ("oracle", "create package body k as procedure p is begin null; end; end;"),
        ("oracle", "begin load_orders(1); end;"),
        ("oracle", "begin execute immediate 'truncate table t'; end;"),
        ("bigquery", "create procedure s.p() begin insert into t select * from a; end"),
        ("bigquery", "begin call s.p(); end"),
        (ANY, "create procedure p as begin insert into t select * from a; end"),
    ],
)
def test_procedural_sql_is_refused(dialect, script):
    with pytest.raises(UnreadableSqlError, match="line 2"):
        tables(f"select 1;\n{script}", dialect)


@pytest.mark.parametrize("dialect", ["mysql", ANY])
@pytest.mark.parametrize("delimiter", ["$$", "//", ";;"])
def test_delimiter_lines_say_where_statements_end(dialect, delimiter):
    script = """-- it's a trigger
DELIMITER {0}
create trigger g after insert on a for each row if 1 then set @x = '{0}'; delete u from u, v; end if{0}
insert into t select x,
delimiter from a--@extra_input=b
{0}
delimiter ;
select * from c;""".replace("{0}", delimiter)
    assert tables(script, dialect) == ("a b c", "t")
    with pytest.raises(UnreadableSqlError, match="line 9"):
        tables(f"{script}\nselct 1", dialect)


def test_go_ends_a_batch():
    script = "select * into #x from a\nGO\ninsert into t select * from #x\ngo"
    assert tables(script, "tsql") == ("a", "t")


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", ANY])
def test_an_index_or_a_keyword_is_not_a_table(dialect):
    assert tables("select * from a indexed by i; select * from (summarize b)", dialect) == ("a b", "")


def test_a_value_that_cannot_be_filled_in_is_refused_with_its_line():
    with pytest.raises(UnreadableSqlError, match="line 2: the backslash"):
        tables("select 1; # it's\nselect 'C:\\${v}'", "mysql")
