"""BigQuery's quotes, blocks, lineage and keys. These need no server."""

import pytest

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.common.outside_data import ValuePiece
from dawnline.core.config.loading import load_project
from dawnline.core.connectors.bigquery.dialect import DIALECT
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.script import read_lineage
from dawnline.core.sql.parameters import fill_sql
from dawnline.core.sql.splitting import split
from tests.projects import write_project

STATEMENTS = [
    "declare n int64 default if(true, 1, 2)",
    "begin",
    "BEGIN /* now */ TRANSACTION",
    "create table if not exists t as select case when a then 1 end as `end`, t.begin from t",
    "begin select 1; begin transaction; commit; exception when error then rollback; select 1.; end",
    "begin begin select 1; end; drop table if exists t; select 1 from t for system_time as of x; end",
    "if case when a then 1 end = 1 then if b then select 1; end if;"
    " elseif c then select if(a, 1, 2); else select 3; end if",
    "case n when 1 then select case when a then if(b, 1, 2) end; when 2 then loop break; end loop; end case",
    "again: loop set n = n + 1; inner_one: begin leave again; end inner_one; end loop again",
    "repeat set n = n + 1; until n > 3 end repeat",
    "while n < 3 do if n = 1 then continue; end if; end /* ; */ while",
    "for row in (select 1 as a) do select row.a; end for",
    "create or replace procedure s.p(a int64) options(x='end;') begin if a then select 2; end if; end",
    "create procedure s.spark() with connection c options(engine='SPARK') language python as r'''a;b'''",
    'create temp function f() returns int64 language js as """return 1; // " """',
    r"""select r'a\';', rb"\\", br'''a';''', '''\''';''', `a\`;`, '', "" # it's;""" + "\nfrom t",
]


def test_each_block_and_each_string_stays_in_one_statement():
    assert [each.text for each in split(";\n".join(STATEMENTS) + ";", DIALECT)] == STATEMENTS


@pytest.mark.parametrize(
    "script",
    ["if true then return; end if; delete t where true", "delete t where true; select @@row_count;"],
)
def test_a_script_that_returns_or_reads_a_system_variable_is_sent_whole(script):
    assert [each.text for each in split(f"; {script}", DIALECT)] == [script]
    assert len(split("select '@@', 1 as return_code; select 2 -- return", DIALECT)) == 2


@pytest.mark.parametrize("value", ["a'b", "a\\", "a\\\\'"])
@pytest.mark.parametrize("text", ["select r'${v}', 'x'", "select r'''${v}'''"])
def test_a_value_cannot_end_a_raw_string(text, value):
    assert fill_sql(text, {"v": r"\d+"}, DIALECT) == text.replace("${v}", r"\d+")
    with pytest.raises(UsageError, match="would end the raw string"):
        fill_sql(text, {"v": value}, DIALECT)
    with pytest.raises(UsageError, match="would end the quotes"):
        fill_sql(f"{text} as a", {"v": (ValuePiece(value + "'''", True),)}, DIALECT)


@pytest.mark.parametrize("string", ['"select ${v}"', "'''select ${v}'''", 'format("""select ${v}""")'])
def test_outside_data_is_refused_in_a_string_that_is_executed(string):
    with pytest.raises(UsageError, match="runs as code"):
        fill_sql(f"execute immediate {string}", {"v": (ValuePiece("x", True),)}, DIALECT)


def tables(script):
    lineage = read_lineage(script, DIALECT, Namespace("shop", "shop-1"), {})
    return " ".join(sorted(lineage.inputs)), " ".join(sorted(lineage.outputs))


@pytest.mark.parametrize(
    "script",
    [
        "insert `shop-1.s.t` select * from `shop-1`.s.a join shop-1.s.b using (x), unnest(b.y) # from s.z",
        "create or replace table shop-1.s.t partition by d as select 1-1., * from shop-1.s.a, s.b",
        "create temp table x as select * from s.a; insert s.t select * from _SESSION.x, s.b",
        "declare d date default (select d from s.a); begin transaction; insert s.t select * from s.b; commit",
        "if exists(select 1 from s.a) then return; elseif case when x then y end then"
        " insert s.t select * from s.b; else raise using message = 'no'; end if",
        "for r in (select * from s.a) do begin merge s.t using s.b on false when not matched then insert row;"
        " exception when error then rollback transaction; end; end for",
        "l: repeat insert s.t select * from s.a; until (select x from s.b) end repeat l",
        "case (select x from s.a) when 1 then while y do insert s.t select * from s.b; end while; end case",
        "insert s.t select array(select x from o.items x), (select 1 from o.c.tags) from s.a o, s.b",
        "update s.t o set n = (select count(*) from o.items) from s.a r where exists(select 1 from r.x, s.b)",
        "insert s.t with c as (select * from s.a) select (select 1 from `s.b`) from c s",
        "insert s.t select * from (select * from s.a) s join (select * from s.b) u using (x)",
        "assert (select x from s.a) as 'no'; insert s.t values (1);"
        " export data options(uri = 'gs://b/*') as select * from s.b",
    ],
)
def test_lineage_reads_dashed_names_and_every_branch(script):
    assert tables(script) == ("s.a s.b", "s.t")


def test_lineage_refuses_code_that_it_cannot_see_in_a_block():
    with pytest.raises(UnreadableSqlError, match=r"line 2.*cannot be seen"):
        tables("if true then\ncall s.p(); end if")


def connection(tmp_path, keys):
    write_project(tmp_path, "a: {shell: 'true'}", f"connections: {{bq: {{type: bigquery, {keys}}}}}")
    return load_project(tmp_path).settings.connections["bq"].settings


def test_the_names_of_a_dbt_profile_are_accepted(tmp_path):
    keys = "method: service-account, database: p, schema: d, keyfile: k.json"
    keys += ", maximum_bytes_billed: 1000000000000"
    assert connection(tmp_path, keys) == {
        "method": "service-account",
        "project": "p",
        "dataset": "d",
        "key_file": "k.json",
        "maximum_bytes_billed": "1000000000000",
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("key_file: k.json, token: '${env:T}'", "two ways to log in"),
        ("method: service-account", "needs 'key_file'"),
        ("refresh_token: '${env:T}'", "go together"),
        ("maximum_bytes_billed: 0", "whole number above 0"),
        ("endpoint: example.com", "must begin with https://"),
    ],
)
def test_keys_that_do_not_fit_are_refused(tmp_path, keys, message):
    with pytest.raises(DawnlineError, match=message):
        connection(tmp_path, keys)
