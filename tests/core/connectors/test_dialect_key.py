"""A connection's `dialect` names another system that speaks its protocol. None of those systems runs here."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from dawnline.core.sql.splitting import split
from tests.core.tasks.compare.desk import Comparer
from tests.servers.running import driver

LOADS = {
    "redshift": r"""create table totals distkey(id) sortkey(id) as select top 5 id, 'it\'s;' from orders""",
    "hologres": """create table totals (id int); insert overwrite totals select * from orders;
        call set_table_property('totals', 'orientation', 'column')""",
    "starrocks": """create table totals distributed by hash(id) properties ('replication_num' = '1')
        as select id from orders --it's; ${none}""",
    "doris": """insert overwrite table totals select id from orders --it's; ${none}""",
}


def project(shell, keys, nodes="start: {}", files=None):
    return shell(nodes, f"connections: {json.dumps({'dw': keys})}", files)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("type", "dialect"),
    [("postgres", "Redshift"), ("postgres", "hologres"), ("mysql", "starrocks"), ("mysql", "doris")],
)
def test_lineage_reads_the_connections_dialect_without_a_warning(shell, type, dialect):
    nodes = """
        extract: {sql: {connection: dw, text: insert into orders values (1)}}
        load: {sql: {connection: dw, file: load.sql}}
        report: {sql: {connection: dw, text: select * from totals}}"""
    keys = {"type": type, "host": "127.0.0.1", "dialect": dialect}
    dawnline = project(shell, keys, nodes, {"load.sql": LOADS[dialect.lower()]})
    parents = {node["name"]: node["parents"] for node in dawnline.json("nodes")}
    assert parents == {"extract": [], "load": ["extract"], "report": ["load"]}
    reply = dawnline("validate")
    assert "dialect" not in reply.out + reply.err


@pytest.mark.parametrize(
    ("type", "dialect"), [("mysql", "redshift"), ("postgres", "doris"), ("postgres", "${env:DIALECT}")]
)
def test_a_dialect_that_does_not_fit_the_protocol_is_refused(shell, type, dialect):
    reply = project(shell, {"type": type, "host": "127.0.0.1", "dialect": dialect})("validate")
    assert reply.code == 2
    assert re.search(f"dawnline.yaml:2.*does not fit a {type} connection", reply.out + reply.err, re.DOTALL)


def test_two_minus_signs_start_a_comment_only_where_the_system_says_so():
    dialects = [CONNECTORS["mysql"].dialect_named(name) for name in ("mariadb", "starrocks", "doris")]
    assert [len(split("select 1--1; select 2", dialect)) for dialect in dialects] == [2, 1, 1]


def test_redshifts_backslashes_are_escaped_in_tasks_and_checks(postgres, shell):
    """PostgreSQL reads strings as Redshift does when standard_conforming_strings is off."""
    value = "C:\\new\\' or ''='\\"
    keys = f"params: {{v: {json.dumps(value)}}}"
    nodes = f"""
        load: {{{keys}, sql: {{connection: dw, file: load.sql}}}}
        by_query: {{{keys}, check: {{connection: dw, sql: "select count(*) = 1 from t where a = '${{v}}'"}}}}
        by_table: {{{keys}, check: {{connection: dw, table: t, partition: {{a: "${{v}}"}}}}}}"""
    script = r"create table t (a text); insert into t values ('${v}'), ('it\'s;')"
    connection = {"type": "postgres", "url": postgres.url, "dialect": "redshift"}
    dawnline = project(shell, connection, nodes, {"load.sql": script})
    replies = [dawnline("test", "load"), dawnline("check", "by_query"), dawnline("check", "by_table")]
    assert [reply.code for reply in replies] == [0, 0, 0], replies
    assert postgres.rows("select a from t") == [(value,), ("it's;",)]


def test_a_comparison_refuses_redshift(postgres, tmp_path):
    compare = Comparer(tmp_path)
    compare.connections["dw"] = {"type": "postgres", "url": postgres.url, "dialect": "redshift"}
    table = {"connection": "dw", "table": "t"}
    assert "cannot read Redshift" in compare(table, table, row_count={}).error


@pytest.fixture
def limited_mysql(mysql, monkeypatch):
    """Return the keys of a MariaDB that refuses what StarRocks and Doris are known to lack."""
    lacks = re.compile(r"@@hostname|get_lock|\bdo 0|transaction|max_\w+_time|set .*\(|schema\.processlist")
    connection_class = driver("pymysql").connections.Connection
    send = connection_class.query

    def query(self, sql, unbuffered=False):
        return send(self, "no such statement" if lacks.search(sql) else sql, unbuffered)

    mysql.rows("create table t (a int)", "insert into t values (1)")
    monkeypatch.setattr(connection_class, "query", query)
    return {**mysql.settings, "dialect": "starrocks"}


def test_sessions_checks_and_comparisons_need_nothing_that_starrocks_lacks(limited_mysql, tmp_path):
    connector = CONNECTORS["mysql"]
    with closing(connector.open_session(limited_mysql, Path())) as session:
        assert session.run("insert into t values (2)", keep=0).changed == 1
        assert not session.roll_back()
    with closing(connector.open_prober(limited_mysql, Path(), 30)) as prober:
        assert prober.probe(ProbeTarget(table="t", partition={"a": "2"})).ready
        with pytest.raises(ProbeError, match="only reads"):
            prober.probe(ProbeTarget(sql="with n as (select 3) insert into t select * from n"))
    compare = Comparer(tmp_path)
    compare.connections["dw"] = {"type": "mysql", **limited_mysql}
    table = {"connection": "dw", "table": "t"}
    assert compare.counts(table, table, key="a") == (0, 0, 0, 2)


def test_a_statement_is_cancelled_on_a_server_that_cannot_say_who_it_is(limited_mysql):
    prober = CONNECTORS["mysql"].open_prober(limited_mysql, Path(), 0.3)
    with closing(prober), pytest.raises(ProbeError, match="was cancelled"):
        prober.probe(ProbeTarget(sql="select sleep(600)"))
