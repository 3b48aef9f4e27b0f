"""What `hive` connections do beyond the contract suite. The server is a real Spark."""

import json
import shutil
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.common.outside_data import ValuePiece
from dawnline.core.connectors.hive.dialect import DIALECT
from dawnline.core.connectors.hive.errors import server_error
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError, MissingTableError, NoAnswerError
from dawnline.core.sql.dialects import HIVE, find_dialect
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.script import read_lineage
from dawnline.core.sql.parameters import fill_sql
from dawnline.core.tasks.sql.definition import SqlTask
from tests.commands import PAST, wait_until
from tests.core.connectors.contract.system import System
from tests.core.executors.site import Site
from tests.core.tasks.compare.desk import Comparer, Places
from tests.servers.certificates import make_certificates
from tests.servers.hive import SLOW_QUERY
from tests.servers.hive_http import https_front
from tests.servers.relay import Relay
from tests.servers.running import HOST


@pytest.fixture(scope="module")
def spark(spark_server, tmp_path_factory):
    system = System("hive", None, spark_server.settings, tmp_path_factory.mktemp("hive"))
    system.run("drop database if exists dw cascade", "create database dw")
    system.settings = system.settings | {"database": "dw"}
    return system


@pytest.fixture
def compare(spark, tmp_path):
    comparer = Comparer(tmp_path)
    comparer.connections["db"] = spark.keys()
    return comparer


@pytest.fixture
def front(spark, tmp_path, monkeypatch):
    """Its `system` reaches Spark over HTTPS."""
    monkeypatch.setenv("no_proxy", f"{HOST},localhost")
    certificates = make_certificates(tmp_path)
    with https_front(int(spark.settings["port"]), certificates) as server:
        keys = {"transport": "http", "port": str(server.server_port), "ca_file": str(certificates.ca)}
        server.system = System("hive", None, spark.settings | keys, tmp_path)
        yield server


def side(table, **keys):
    return {"connection": "db", "table": table, **keys}


LAYERS = """
ads_total:
  schedule: daily 02:00
  sql:
    connection: db
    result: true
    text: |
      create table ads_total using parquet as select sum(amount) as total from spark_catalog.dw.dwd_orders;
      select total from ads_total
dwd_orders:
  schedule: daily 02:00
  sql:
    connection: db
    text: |
      set hivevar:least=0;
      set hive.exec.dynamic.partition.mode=nonstrict;
      create table if not exists dwd_orders (amount int) partitioned by (dt string) stored as textfile;
      insert overwrite table dw.dwd_orders partition (dt)
      select amount, dt from ods_orders where dt = '${bizdate}' and amount > ${hivevar:least}
ods_orders:
  schedule: daily 02:00
  sql:
    connection: db
    text: |
      create table if not exists ods_orders (amount int, dt string) using parquet partitioned by (dt);
      insert overwrite ods_orders partition (dt = '${bizdate}')
      select amount from landed lateral view explode(amounts) a as amount where dt = '${bizdate}'
arrived:
  schedule: daily 02:00
  outputs: [landed]
  check: {connection: db, table: landed, partition: {dt: "${bizdate}"}, every: 1s}
"""


def test_a_layered_warehouse_waits_for_its_partition_and_runs_in_the_order_of_its_sql(
    spark, spark_server, shell
):
    spark.run("create table landed (amounts array<int>, dt string) using parquet partitioned by (dt)")
    dawnline = shell(LAYERS, f"connections: {json.dumps({'db': spark.keys()})}")
    assert dawnline("deploy", "--yes").code == 0
    probes = spark_server.log.count("show partitions `landed`")
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: spark_server.log.count("show partitions `landed`") > probes + 1 or run.poll())
    assert "no such partition" in dawnline("why", f"arrived@{PAST}").out
    assert dawnline.states()["ods_orders"] == "waiting", run.output.read_text()
    spark.run("insert into landed partition (dt = '20250309') values (array(5, 7)), (array(-1))")
    assert run.wait(240) == 0, run.output.read_text()
    assert spark.run("select total from ads_total") == [[12]]
    assert "HiveServer2 operation" in dawnline("logs", f"ads_total@{PAST}").out


def test_a_partition_is_read_from_the_catalog(spark, spark_server):
    def detail(**partition):
        return prober.probe(ProbeTarget(table="dw.events", partition=partition)).detail

    spark.run(
        "create table events (id int, day date, city string) using parquet partitioned by (day, city)",
        "alter table events add partition (day = '2025-03-09', city = 'a/b=c%20')"
        " partition (day = '2025-03-09', city = 'Oslo')",
    )
    tasks = spark_server.log.count("Running task")
    with spark.prober() as prober:
        assert detail(day="20250309", city="a/b=c%20") == "the partition exists"
        assert detail(day="2025/03/09") == "2 partitions"
        assert [detail(city=city) for city in ("oslo", "O.*")] == ["no such partition"] * 2
        assert spark_server.log.count("Running task") == tasks
        assert detail(city="Oslo", id="1") == "no rows"
        with pytest.raises(ProbeError, match="cannot be empty"):
            detail(city="")


def test_a_check_sees_files_that_another_program_adds(spark, spark_server):
    folder = spark_server.folder / "dropped"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "dt=1").mkdir(parents=True)
    spark.run(
        f"create table dropped (id int, dt int) using csv partitioned by (dt) location '{folder}'",
        "alter table dropped add partition (dt = 1)",
    )
    watched = ProbeTarget(table="dropped", partition={"dt": "1"}, watch=True)
    with spark.prober() as prober:
        empty = prober.probe(watched)
        (folder / "dt=1/a.csv").write_text("1\n")
        filled = prober.probe(watched)
    assert (empty.ready, filled.ready) == (True, True)
    assert empty.fingerprint != filled.fingerprint


def test_a_variable_in_a_value_stays_text_even_if_the_script_turns_substitution_on(spark):
    text = "${env:HOME} ${spark.app.id}"
    query = fill_sql("select '${text}'", {"text": text}, DIALECT)
    assert spark.run(query, "set spark.sql.variable.substitute=true", query) == [[text]]


def test_only_a_query_gives_rows_and_a_session_opens_with_its_parameters(spark, shell):
    keys = spark.keys(server_side_parameters={"spark.sql.session.timeZone": "Asia/Tokyo", "a.b": 1})
    node = "zone: {sql: {connection: db, text: 'select concat(current_timezone(), 1) as zone'}}"
    assert "Asia/Tokyo1" in shell(node, f"connections: {json.dumps({'db': keys})}").run("test", "zone").out
    with spark.session() as session:
        statements = ("use dw", "set a=1", "select 'x' as Result")
        assert [session.run(each, 1).columns for each in statements] == [(), (), ("Result",)]


def test_a_result_may_have_many_pages_and_a_page_may_be_larger_than_the_default_frame_of_thrift(spark):
    query = "select id, if(id < 20, repeat('x', 1000000), null) from range(25000)"
    with spark.session() as session:
        rows = session.run(query, keep=30_000).rows
    assert rows == [(id, "x" * 1_000_000 if id < 20 else None) for id in range(25_000)]


def test_a_refused_login_gives_the_reason_of_the_server(spark):
    with pytest.raises(DatabaseError, match=r"the server refused the login: Error validating the login$"):
        spark.connector.open_session(spark.settings | {"password": "wrong"}, spark.folder)


def test_sums_do_not_overflow_and_nan_is_the_greatest_value(spark, compare, request):
    rows = f"({2**63 - 1}, {'9' * 38}, cast('NaN' as double)), ({2**63 - 1}, {'9' * 38}, 1.5)"
    spark.run(f"create view large as select * from values {rows} t(n, d, x)")
    copy = Places(compare, request).table("duckdb", "n bigint, d decimal(38,0), x double", rows)
    metrics = [
        {"column": "n", "of": "sum"},
        {"column": "d", "of": "sum"},
        {"column": "x", "of": ["min", "max"]},
    ]
    report = compare(side("large"), copy, metrics=metrics)
    assert report.error is None, report.error
    expected = [str(2**64 - 2), str(2 * (10**38 - 1)), "1.5", "nan"]
    assert [each.source.lower() for each in report.metrics] == expected


def test_strings_that_are_not_utf8_are_never_equal_by_mistake(spark, compare, request):
    spark.run("create view broken as select 1 as id, cast(x'FF' as string) as note")
    copy = Places(compare, request).table("duckdb", "id int, note text", [(1, "\ufffd")])
    report = compare(side("broken"), copy, rows={"key": "id"})
    assert (report.passed, "UTF" in report.error) == (False, True)


def test_a_rerun_replaces_the_stored_differences(spark):
    sql = spark.connector.compare_side_class().result_table_sql("differences", f"copy@{PAST}T02:00", DIALECT)
    for key in ("first", "second"):
        spark.run(*sql.before(), sql.insert([f"'changed', '{key}', '[]', null, null"]), *sql.after())
    assert spark.run("select instance, row_key from differences") == [[f"copy@{PAST}T02:00", "second"]]


def test_a_kill_stops_a_comparison_that_is_fetching_rows(spark, spark_server, compare):
    def stop_when_running(progress):
        if spark_server.is_running_a_task():
            raise KeyboardInterrupt

    spark.run(f"create view endless as {SLOW_QUERY}", "create view nothing as select 1L as id where false")
    compare.connections["other"] = spark.keys(user="reader")  # The server does not join two connections.
    with pytest.raises(KeyboardInterrupt):
        compare(side("endless"), side("nothing", connection="other"), rows={}, watch=stop_when_running)
    wait_until(lambda: not spark_server.is_running_a_task(), 5)


def test_after_a_broken_link_the_statement_is_cancelled(spark, spark_server):
    def break_link(notice):
        wait_until(spark_server.running_tags)
        relay.drop_clients()

    with Relay(int(spark.settings["port"])) as relay:
        settings = spark.settings | {"port": str(relay.port)}
        with closing(spark.connector.open_session(settings, spark.folder)) as session:
            with pytest.raises(NoAnswerError):
                session.run(SLOW_QUERY, 0, break_link)
            assert spark_server.running_tags()
        session.confirm_end()
        assert not spark_server.running_tags()


def test_over_http_a_query_is_cancelled_after_its_process_got_sigkill(front, spark_server, tmp_path):
    with closing(Site(tmp_path)) as site:
        executor, attempt, _ = site.start(SqlTask("db", SLOW_QUERY), connections=front.system.connections())
        wait_until(lambda: executor.wait(0.05, site.doorbell.fd) or spark_server.running_tags())
        processes = psutil.Process(site.wrapper(attempt)).children(recursive=True)
        [task] = [each for each in processes if {"-m", "task"} & set(each.cmdline())]
        task.kill()
        outcome = site.outcome(executor)
    assert (outcome.state, outcome.may_still_run, spark_server.running_tags()) == ("lost", False, [])


def test_a_statement_whose_answer_is_lost_is_sent_once_and_cancelled(front, spark_server):
    front.loses_answer_to = b"answer_is_lost"
    before = spark_server.log.count("answer_is_lost")
    with front.system.session() as session, pytest.raises(NoAnswerError, match="HTTP 502"):
        session.run(f"select * from ({SLOW_QUERY}) answer_is_lost", 0)
    session.confirm_end()
    assert spark_server.log.count("answer_is_lost\n-- dawnline' with") - before == 1
    wait_until(lambda: not spark_server.is_running_a_task(), 5)


def test_over_http_an_unknown_session_does_not_prove_that_its_query_has_ended(front, monkeypatch):
    monkeypatch.setattr("dawnline.core.connectors.shared.database_servers._CONFIRM_SECONDS", 0)
    handle = json.dumps(["token", "id", f"{'00' * 16}:{'00' * 16}"])
    with pytest.raises(DatabaseError, match="another server answered"):
        CONNECTORS["hive"].cancel_work(front.system.settings, front.system.folder, handle)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ca_file": "other.pem"}, "certificate verify failed"),
        ({"ca_file": "", "tls": "true"}, "certificate verify failed"),
        ({"ca_file": "other.pem", "transport": "binary"}, "certificate verify failed"),
        ({"host": "localhost"}, "certificate verify failed"),
        ({"ca_file": "server.key"}, "ca_file: cannot read"),
        ({"password": "wrong"}, "refused the login"),
        ({"http_path": "/other"}, "HTTP 404"),
        ({"database": "nowhere"}, "nowhere"),
    ],
)
def test_a_connection_that_cannot_work_says_why(front, changes, cause):
    with pytest.raises(DatabaseError, match=cause) as raised:
        CONNECTORS["hive"].open_session(front.system.settings | changes, front.system.folder)
    assert not isinstance(raised.value, NoAnswerError)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("auth: LDAP", "needs a 'password'"),
        ("auth_mechanism: NOSASL, password: x", "'password' has no effect"),
        ("http_path: hive", "needs transport: http"),
        ("kerberos_service_name: spark", "needs auth: kerberos"),
        ("auth: token", "kerberos"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(shell, keys, cause):
    reply = shell("a: {shell: 'true'}", f"connections: {{db: {{type: hive, host: {HOST}, {keys}}}}}")(
        "validate"
    )
    assert (reply.code != 0, cause in reply.out + reply.err) == (True, True), reply


def test_a_value_cannot_end_a_raw_string():
    for value in ("' or true --", (ValuePiece("' or true --", True),)):
        with pytest.raises(UsageError, match="would end"):
            fill_sql("select r'${v}'", {"v": value}, DIALECT)


def test_the_dialect_named_hive_is_still_that_of_hive_alone():
    assert find_dialect("hive") is HIVE


@pytest.mark.parametrize(
    "script",
    [
        "merge into a using b on a.id = b.id when matched then update set * when not matched then insert *",
        "from b lateral view explode(y) t as x insert overwrite table a partition (dt = '1') select x",
        "create or replace table a using iceberg partitioned by (days(t)) as select * from b version as of 3",
        "insert into a table b; call lake.system.rewrite_data_files(table => 'a')",
    ],
)
def test_lineage_reads_the_syntax_of_spark(script):
    found = read_lineage(script, DIALECT, Namespace(), {})
    assert (set(found.inputs), set(found.outputs)) == ({"b"}, {"a"})


def test_the_errors_of_hive_are_understood():
    error = server_error(
        "Error while compiling statement: FAILED: SemanticException"
        " [Error 10001]: Line 2:14 Table not found 'a'"
    )
    assert (type(error), error.line) == (MissingTableError, 2)


@pytest.mark.slow
def test_importing_the_session_starts_no_thread():
    pytest.importorskip("impala")
    code = "import psutil, dawnline.core.connectors.hive.session; print(psutil.Process().num_threads())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
