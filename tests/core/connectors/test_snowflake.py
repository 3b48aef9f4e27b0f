"""What is special about Snowflake. The contract suite has the cases that all SQL connectors share."""

import json
import subprocess
import sys
from itertools import repeat

import duckdb
import psutil
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from dawnline.core.common.errors import DawnlineError
from dawnline.core.config.loading import load_project
from dawnline.core.connectors.shared import database_servers
from dawnline.core.connectors.shared.warehouses.type_rules import find_rule
from dawnline.core.connectors.snowflake.compare_side import SnowflakeSide
from dawnline.core.connectors.snowflake.dialect import DIALECT
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.script import read_lineage
from dawnline.core.sql.splitting import split
from dawnline.core.tasks.sql.definition import SqlTask
from tests.commands import PAST, wait_until
from tests.core.connectors.contract.system import System
from tests.core.executors.site import Site
from tests.core.tasks.compare.desk import Comparer, Places
from tests.projects import write_project
from tests.servers.running import HOST, free_port
from tests.servers.snowflake import PASSWORD, TOKEN

PASSPHRASE = "Op3nSesame"
# The hook refuses any other address before a packet is sent, and prints every address that is asked for.
WATCHED_SESSION = """
import json, sys
from pathlib import Path

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0] if "get" in event else arguments[1][0]
        print(host, flush=True)
        if host != "127.0.0.1":
            raise PermissionError(host)

sys.addaudithook(watch)
from dawnline.core.interfaces.connector import CONNECTORS

session = CONNECTORS["snowflake"].open_session(json.loads(sys.argv[1]), Path())
assert session.run("select 7", 1).rows == [[7]]
session.close()
"""


@pytest.fixture
def system(snowflake_server, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    return System("snowflake", None, snowflake_server.new_settings(), tmp_path)


@pytest.fixture
def compare(system, tmp_path):
    comparer = Comparer(tmp_path)
    comparer.connections["db"] = system.keys()
    return comparer


@pytest.fixture
def places(compare, request):
    return Places(compare, request.getfixturevalue)


def side(table, **keys):
    return {"connection": "db", "table": table, **keys}


def sent(server, words):
    return [query for query in server.history()["queries"] if words in query["text"]]


@pytest.mark.parametrize(
    "statement",
    [
        "begin",
        "begin transaction",
        "begin name load",
        "begin insert into t values (1); insert into t select case when a then 1 end from u; end",
        "declare n int default 0; c cursor for select 1; begin n := 1; return n; end",
        "begin begin transaction; if (a) then begin x; end; end if; commit; exception when other then y; end",
        "begin for i in 1 to 3 do x; end for; case (a) when 1 then y; end case; loop break; end loop; end",
        "create procedure p(a int) returns int language sql as declare n int; begin n := a; return n; end",
        "create task nightly schedule = '5 minutes' as begin delete from t; end",
        "create procedure p() returns int as $$ begin return 1; end $$",
        "execute immediate $$ begin return ';'; end; $$",
        "put file:///data/orders.csv @stage",
        "create view v as select task, begin from t",
    ],
)
def test_a_block_is_one_statement(statement):
    assert [each.text for each in split(f"{statement};\nselect 1;", DIALECT)] == [statement, "select 1"]


@pytest.mark.parametrize(
    ("script", "source", "target"),
    [
        ("use database raw; use schema s; insert into t select * from crm.a", "raw.crm.a", "raw.s.t"),
        ("use raw; insert into t select * from own.s.a", "s.a", "raw.public.t"),
        ("use schema raw.s; commit; use schema u; insert into t select * from s.a", "raw.s.a", "raw.u.t"),
        ("use database own; use warehouse w; use role r; insert into s.t select * from a", "shop.a", "s.t"),
        ("use schema s; create table own..t as select * from raw..a", "raw.public.a", "shop.t"),
    ],
)
def test_lineage_follows_the_current_database(script, source, target):
    found = read_lineage(script, DIALECT, Namespace("shop", "own"), {})
    assert (list(found.inputs), list(found.outputs)) == ([source], [target])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("user: a", "needs a 'password' or a 'private_key_file'"),
        ("password: b", "needs a 'user'"),
        ("token: b", "a 'token' needs authenticator: oauth"),
        ("user: a, password: b, authenticator: oauth", "needs a 'token'"),
        ("user: a, password: b, private_key_path: k.p8", "either 'password' or 'private_key_file'"),
        ("user: a, authenticator: externalbrowser", "cannot use a browser or a prompt"),
        ("user: a, private_key_file: BEGIN PRIVATE KEY", "the key itself goes in 'private_key'"),
        ("user: a, password: b, protocol: ftp", "expected https or http"),
    ],
)
def test_a_login_that_cannot_work_is_a_mistake_in_the_project(tmp_path, keys, message):
    write_project(tmp_path, "a: {shell: ls}", f"connections: {{db: {{type: snowflake, account: x, {keys}}}}}")
    with pytest.raises(DawnlineError, match=message):
        load_project(tmp_path)


def test_only_the_server_is_contacted_and_it_gets_no_telemetry(system, snowflake_server, tmp_path):
    settings = system.settings | {
        "role": "loader",
        "warehouse": "small",
        "port": str(snowflake_server.tls_port),
    }
    del settings["protocol"]
    environment = {"HOME": str(tmp_path), "REQUESTS_CA_BUNDLE": str(snowflake_server.ca)}
    command = [sys.executable, "-c", WATCHED_SESSION, json.dumps(settings)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, set(done.stdout.split())) == (0, {HOST}), done
    history = snowflake_server.history()
    assert [path for path in history["requests"] if "telemetry" in path] == []
    session = history["sessions"][-1]
    assert (session["asked"]["roleName"], session["asked"]["warehouse"]) == ("loader", "small")
    client = session["login"]["CLIENT_ENVIRONMENT"]
    assert client["PLATFORM"] == ["disabled"]
    assert (client["OCSP_MODE"], client["CERT_REVOCATION_CHECK_MODE"]) == ("DISABLE_OCSP_CHECKS", "DISABLED")


def test_a_closed_port_gives_its_cause(system):
    system.settings["port"] = str(free_port())
    with pytest.raises(DatabaseError, match=r"cannot log in to 127.0.0.1: Connection refused$"):
        system.run("select 1")


def test_an_unknown_certificate_is_refused(system, snowflake_server):
    system.settings |= {"protocol": "https", "port": str(snowflake_server.tls_port)}
    with pytest.raises(DatabaseError, match="certificate verify failed"):
        system.run("select 1")


@pytest.mark.parametrize("authenticator", ["oauth", "PROGRAMMATIC_ACCESS_TOKEN"])
def test_a_token_logs_in(system, authenticator):
    del system.settings["password"]
    system.settings |= {"authenticator": authenticator, "token": TOKEN}
    assert system.run("select 1") == [[1]]
    system.settings["token"] = "Exp1redToken"
    with pytest.raises(DatabaseError, match=r"cannot log in.*Incorrect"):
        system.run("select 1")


def test_an_authenticator_from_a_variable_cannot_open_a_browser(system):
    system.settings["authenticator"] = "externalbrowser"
    with pytest.raises(DatabaseError, match="cannot use a browser"):
        system.run("select 1")


def test_a_key_pair_logs_in(system, snowflake_server, tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    snowflake_server.history(
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    encryption = serialization.BestAvailableEncryption(PASSPHRASE.encode())
    text = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption).decode()
    (tmp_path / "key.p8").write_text(text)
    del system.settings["password"]

    def log(**keys):
        return system.run_task(tmp_path, "select 1", **keys).log

    assert "1 statement on db" in log(private_key_file="key.p8", private_key_passphrase=PASSPHRASE)
    assert "1 statement on db" in log(private_key=text, private_key_file_pwd=PASSPHRASE)
    assert "the key is encrypted, so set" in log(private_key_file="key.p8")
    assert "the passphrase is wrong" in log(private_key_file="key.p8", private_key_passphrase="Wr0ngWombat")
    assert "other.p8 does not exist" in log(private_key_file="other.p8")


def test_a_layered_project_runs_in_the_order_of_its_lineage(system, shell, snowflake_server):
    nodes = """
        ready:
          schedule: daily 02:00
          after: [report]
          check: {connection: db, table: totals, partition: {n: 2}}
        report: {schedule: daily 02:00, sql: {connection: db, file: report.sql, result: true}}
        y: {schedule: daily 02:00, sql: {connection: db, text: "create table DW.B as select * from a"}}
        z: {schedule: daily 02:00, sql: {connection: db, text: "create table a as select 1 x union select 2"}}
    """
    dawnline = shell(nodes, f"connections: {json.dumps({'db': system.keys()})}")
    (dawnline.root / "report.sql").write_text(
        "// it's the last layer\n"
        f"create table totals as select count(*) n from {system.settings['database']}.dw.b;\n"
        "select n as row_count from totals"
    )
    assert dawnline("deploy", "--yes").code == 0
    done = dawnline("run", "--day", PAST)
    assert done.code == 0, done
    (query,) = sent(snowflake_server, "create table totals")
    log = dawnline("logs", f"report@{PAST}").out
    assert f"Snowflake query {query['id']}" in log
    assert PASSWORD not in log


@pytest.mark.parametrize("comment", ["", "/* answer at once */", "/* fail one poll */"])
def test_results_are_named_as_written_and_come_from_the_last_query(system, tmp_path, comment):
    script = f"""create table t (id int, note text);
        insert into t {comment} values (1, 'a'), (2, 'b');
        select {comment} *, id as lastId, id as UP, id "Mixed", to_binary('41', 'hex') b from t where id = 2;
        delete from t;
        drop table t"""
    end = system.run_task(tmp_path, script, result=True)
    assert end.results == {
        "id": ["2"],
        "note": ["b"],
        "lastId": ["2"],
        "UP": ["2"],
        "Mixed": ["2"],
        "b": ["A"],
    }
    assert end.log.count("2 rows written") == 2, end.log


def test_a_transaction_that_is_left_open_is_rolled_back(system, tmp_path):
    system.run("create table t (id int)")
    assert system.run_task(tmp_path, "begin; insert into t values (1); commit").code == 0
    end = system.run_task(tmp_path, "begin; insert into t values (2)")
    assert (end.code, "so it was rolled back" in end.log) == (1, True), end.log
    assert system.run("select id from t") == [[1]]


@pytest.mark.parametrize("fault", ["lose the answer", "refuse the status"])
def test_a_statement_without_an_answer_is_sent_once_and_cancelled(system, snowflake_server, tmp_path, fault):
    end = system.run_task(tmp_path, f"select /* {fault} */ system$wait(600); select 'never'")
    assert (end.code, "never" in end.log) == (1, False), end.log
    assert [query["status"] for query in sent(snowflake_server, fault)] == ["FAILED_WITH_ERROR"]
    assert not list(tmp_path.rglob("*.server"))


@pytest.mark.slow
def test_fakesnow_alone_runs_queries_and_no_cancel_is_claimed_without_an_id(
    system, snowflake_server, monkeypatch
):
    monkeypatch.setattr(database_servers, "_CONFIRM_SECONDS", 0)
    system.settings["port"] = str(snowflake_server.plain_port)
    assert system.run("create table t as select 7 n", "select n from t") == [[7]]
    with system.session() as session, pytest.raises(DatabaseError, match="nor its session has an id"):
        system.connector.cancel_work(system.settings, system.folder, session.handle)


@pytest.mark.parametrize("how", ["kill", "SIGKILL"])
def test_a_query_is_cancelled_before_its_id_is_known(system, snowflake_server, tmp_path, request, how):
    site = Site(tmp_path)
    request.addfinalizer(site.close)
    task = SqlTask("db", "select /* hold the answer */ system$wait(600)", "load.sql")
    executor, attempt, _ = site.start(task, grace=30, connections=system.connections())
    wait_until(lambda: not executor.wait(0.05, site.doorbell.fd) and snowflake_server.running_tags())
    if how == "kill":
        outcome = site.stop(executor, attempt)
    else:
        processes = psutil.Process(site.wrapper(attempt)).children(recursive=True)
        [process] = [each for each in processes if {"-m", "task"} & set(each.cmdline())]
        process.kill()
        outcome = site.outcome(executor)
    assert (outcome.state, outcome.may_still_run) == ("killed" if how == "kill" else "lost", False), outcome
    assert snowflake_server.running_tags() == []
    session_id = sent(snowflake_server, "hold the answer")[-1]["session"]
    assert [each["open"] for each in snowflake_server.history()["sessions"] if each["id"] == session_id] == [
        False
    ]


def test_a_name_without_quotes_means_its_upper_case(system):
    system.run(
        'create table "lower" as select 1 id', "create table upper as select '2026-03-01 10:00'::timestamp t"
    )
    with system.prober() as prober:
        names = ["lower", '"lower"', "upper", '"upper"', 'dw."UPPER"']
        assert [name for name in names if prober.probe(ProbeTarget(table=name)).ready] == [
            '"lower"',
            "upper",
            'dw."UPPER"',
        ]
        assert prober.probe(ProbeTarget(table="upper", partition={"t": "20260301"}, watch=True)).ready
        with pytest.raises(ProbeError, match="->> joins several statements"):
            prober.probe(ProbeTarget(sql="select 1 ->> drop table upper"))


def test_rows_come_in_chunks_and_differences_are_stored(system, compare, places, monkeypatch):
    monkeypatch.setattr("dawnline.core.connectors.snowflake.login._pauses", lambda: repeat(0))
    system.run(
        "create table big as select row_number() over (order by 1) id, 'x' note"
        " from table(generator(rowcount => 350))"
    )
    rows = ", ".join(str((id, "y" if id == 340 else "x")) for id in range(1, 351))
    copy = places.table("duckdb", "id bigint, note text", rows)
    store = {"connection": "db", "table": "dw.differences"}
    assert compare.counts(side("big"), copy, store=store) == (0, 0, 1, 349)
    with system.prober() as prober:
        assert prober.probe(ProbeTarget(table="differences")).ready
    assert [json.loads(key.lower()) for (key,) in system.run("select row_key from differences")] == [
        {"id": "340"}
    ]
    report = compare(side("big", where="note <> 'LOST_CHUNKS'"), copy, rows={"key": "id"})
    assert (report.passed, "404" in report.error, TOKEN in report.error) == (False, True, False), report.error


def test_the_join_on_the_server_ignores_collations(system, compare):
    for table, note in ("a", "x"), ("b", "X"):
        system.run(
            f"create table {table} (id int, note text collate 'en-ci')",
            f"insert into {table} values (1, 'same'), (2, '{note}')",
        )
    assert system.run("select count(*) from a join b using (note)") == [[2]]
    report = compare(side("a"), side("b"), rows={"key": "id"})
    assert (report.rows.changed, report.rows.equal, report.warnings) == (1, 1, [])


def test_a_table_that_is_copied_through_duckdb_and_back_is_equal(system, compare, places):
    columns = "id int, price decimal(12,2), seen timestamp, note text"
    values = "(1, 0.10, '9999-12-31 00:00:00', 'it''s'), (2, null, '2026-03-01 10:00:00.5', '')"
    system.run(f"create table original ({columns})", f"insert into original values {values}")
    copy = places.table("duckdb", columns, system.run("select * from original"))
    with places.connect("duckdb") as connection:
        rows = connection.execute(f"select columns(*)::text from {copy['table']}").fetchall()
    inserts = [f"insert into back values ({', '.join(map(system.string, row))})" for row in rows]
    system.run(f"create table back ({columns})", *inserts)
    assert compare.counts(side("original"), copy) == compare.counts(copy, side("back")) == (0, 0, 0, 2)
    system.run("update back set seen = '9999-12-31 00:00:00.000001' where id = 1")
    assert (
        compare.counts(copy, side("back")) == compare.counts(side("original"), side("back")) == (0, 0, 1, 1)
    )


def read(declared, text):
    """Return what the scratch database makes of a text that Snowflake has sent."""
    sql = find_rule(SnowflakeSide.type_rules, declared).read_sql("sent")
    with duckdb.connect() as connection:
        return connection.execute(f"select {sql} from (select ?::text as sent)", [text]).fetchone()[0]


def test_a_null_in_an_array_becomes_json():
    assert (
        read("ARRAY", r'[undefined,"\\","undefined","\",undefined"]')
        == r'[null,"\\","undefined","\",undefined"]'
    )


def test_nanoseconds_beside_far_dates_are_never_dropped():
    assert read("TIMESTAMP_NTZ(9) with far dates", None) is None
    with pytest.raises(duckdb.Error, match="both nanoseconds and a year outside"):
        read("TIMESTAMP_NTZ(9) with far dates", "2026-03-01 00:00:00.000000001")
