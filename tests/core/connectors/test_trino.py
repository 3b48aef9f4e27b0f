"""What the contract suite leaves out, on a real Trino. This also tests the base that warehouses share."""

import json
import threading
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import psutil
import pytest

from dawnline.core.config.loading import load_project
from dawnline.core.connectors.shared.warehouses.session import SessionOptions
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError
from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.script import read_lineage
from dawnline.core.sql.splitting import split
from dawnline.core.workspace.file_jobs import job_to_test
from tests.commands import PAST, wait_until
from tests.core.executors.site import Site
from tests.core.tasks.compare.desk import Comparer, Places
from tests.projects import DAY
from tests.servers.relay import Relay
from tests.servers.running import HOST

TRINO = CONNECTORS["trino"]
SLOW = "select count(*) as endless from tpch.sf100000.lineitem where comment = 'none'"


class TrinoSchema:
    """An empty schema, with comparisons of its tables."""

    def __init__(self, server, root, request, catalog="memory"):
        self.server = server
        schema = server.new_schema(catalog)
        self.settings = server.settings | {"catalog": catalog, "schema": schema, "timezone": "UTC"}
        self.compare = Comparer(root)
        self.compare.connections["lake"] = {"type": "trino", **self.settings}
        self.places = Places(self.compare, request.getfixturevalue)

    def session(self, **changes):
        return closing(TRINO.open_session(self.settings | changes, Path()))

    def rows(self, sql):
        with self.session() as session:
            return session.run(sql, keep=1000).rows

    def table(self, name, columns, values):
        self.rows(f"create table {name} as select * from (values {values}) t ({columns})")
        return {"connection": "lake", "table": name}

    def downloaded_rows(self, word):
        """Return how many rows the server sent for the last query that has this word."""
        ((query_id,),) = self.server.run(
            f"""select query_id from system.runtime.queries
            where query like '%{word}%' and "user" <> 'admin' order by created desc limit 1"""
        )
        return self.server.query_info(query_id)["queryStats"]["outputPositions"]


@pytest.fixture
def lake(trino_server, tmp_path, request, monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    yield TrinoSchema(trino_server, tmp_path, request)
    trino_server.cancel_all()  # A failed test must not leave an endless query.


@pytest.fixture
def iceberg(lake, tmp_path, request):
    return TrinoSchema(lake.server, tmp_path, request, "iceberg")


LAYERS = """
arrived:
  schedule: daily 02:00
  check: {connection: lake, table: landing, partition: "dt=${bizdate}", every: 1s}
totals:
  schedule: daily 02:00
  sql:
    connection: lake
    text: |
      merge into totals t
      using (select region, sum(amount) as total from clean group by 1) s on t.region = s.region
      when matched then update set total = t.total + s.total
      when not matched then insert values (s.region, s.total)
clean:
  schedule: daily 02:00
  sql:
    connection: lake
    text: |
      create table clean with (format = 'PARQUET') as
      select r.name as region, amount from staged join tpch.tiny.region r on r.regionkey = staged.region
staged:
  schedule: daily 02:00
  after: arrived
  sql:
    connection: lake
    text: |
      create view staged as
      select region, amount from landing cross join unnest(amounts) as a (amount) where dt = '${bizdate}'
"""


def test_a_layered_warehouse_waits_for_its_partition_and_runs_in_the_order_of_its_sql(iceberg, shell):
    iceberg.rows(
        "create table landing with (partitioning = array['dt']) as"
        " select 0 as region, array[99.00] as amounts, '20250308' as dt"
    )
    iceberg.table("totals", "region, total", "('ASIA', 10.00)")
    dawnline = shell(LAYERS, f"connections: {json.dumps(iceberg.compare.connections)}")
    assert dawnline("deploy", "--yes").code == 0
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: "no rows" in dawnline("why", f"arrived@{PAST}").out or run.poll() is not None)
    assert "succeeded" not in dawnline.states().values(), run.output.read_text()
    iceberg.rows("insert into landing values (0, array[1.5, 2], '20250309'), (2, array[4], '20250309')")
    assert run.wait(240) == 0, run.output.read_text()
    assert iceberg.rows("select * from totals order by 1") == [["AFRICA", "3.50"], ["ASIA", "14.00"]]
    ((query_id,),) = iceberg.server.run(
        "select max(query_id) from system.runtime.queries where source like 'dawnline totals%'"
    )
    assert f"Trino query {query_id}" in dawnline("logs", f"totals@{PAST}").out


def test_a_partition_may_be_a_day_or_a_time_and_a_watch_sees_any_change(lake):
    values = "(date '2025-03-10', timestamp '2025-03-10 02:00:00', array[1], x'00', cast(null as varchar))"
    lake.table("events", "day, moment, list, bytes, note", values)
    with closing(TRINO.open_prober(lake.settings, Path(), 60)) as prober:

        def probe(table="events", watch=False, **partition):
            return prober.probe(ProbeTarget(table=table, partition=partition, watch=watch))

        assert probe(day="20250310", moment="2025-03-10").ready
        assert probe(moment="20250310020000").ready
        assert not probe(moment="20250310020001").ready
        assert "does not exist" in probe("no_schema.events").detail
        with pytest.raises(ProbeError, match="no_catalog"):
            probe("no_catalog.dw.events")
        before = probe(watch=True).fingerprint
        lake.rows("drop table events")
        lake.table("events", "day, moment, list, bytes, note", values.replace("[1]", "[2]"))
        assert probe(watch=True).fingerprint != before


def test_a_session_keeps_its_settings_and_rolls_back_an_open_transaction(lake):
    with lake.session() as session:
        for statement in ("use tpch.tiny", "set time zone 'Asia/Tokyo'", "start transaction"):
            assert session.run(statement, keep=1).columns == ()
        result = session.run("select count(*), current_timezone() from region", keep=1)
        assert result.rows == [[5, "Asia/Tokyo"]]
        assert (session.roll_back(), session.roll_back()) == (True, False)
    with lake.session() as session:
        assert session.run("create table two as select * from (values 1, 2) t (id)", keep=1).changed == 2


def test_a_query_runs_to_its_end_though_few_rows_are_kept(lake):
    late_error = "select if(orderkey < 60000, comment, fail('the last row')) from tpch.tiny.lineitem"
    with lake.session() as session, pytest.raises(DatabaseError, match="the last row"):
        session.run(late_error, keep=1)


def test_a_certificate_is_verified_and_a_login_needs_tls(lake, monkeypatch):
    secure = lake.server.tls_settings

    def test(settings):
        with closing(TRINO.open_prober(settings, Path(), 60)) as prober:
            return prober.test()

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(lake.server.ca.with_name("other.pem")))
    assert test(secure).startswith("Trino 434")
    untrusted = {key: value for key, value in secure.items() if key != "ca_file"}
    with pytest.raises(ProbeError, match="certificate verify failed"):
        test(untrusted)
    with pytest.raises(ProbeError, match="the login was not sent"):
        test(untrusted | {"tls": "false"})
    assert test(untrusted | {"verify": "false"}).startswith("Trino 434")


def test_a_lost_answer_is_not_an_end_and_the_handle_cancels_the_query(lake):
    errors = []

    def run(session):
        with pytest.raises(NoAnswerError) as raised:
            session.run(SLOW, keep=1)
        errors.append(raised.value)

    with Relay(lake.server.port) as relay:
        settings = TRINO.parse_settings(lake.settings | {"port": str(relay.port)})
        session = TRINO.open_warehouse(settings, Path(), SessionOptions(seconds=30))  # It gives up sooner.
        thread = threading.Thread(target=run, args=[session])
        thread.start()
        wait_until(lambda: lake.server.running_sources("as endless"))
    thread.join()
    session.close()
    assert errors
    assert len(lake.server.running_sources("as endless")) == 1
    TRINO.cancel_work(lake.settings, Path(), session.handle)
    assert not lake.server.running_sources("as endless")


@pytest.mark.parametrize(("signal", "state"), [("stop", "killed"), ("SIGKILL", "failed")])
def test_the_queries_of_a_comparison_are_cancelled(lake, tmp_path, signal, state):
    side = {"connection": "lake"}
    project = load_project(lake.compare.write(side, side, metrics=[{"source_sql": SLOW, "target_sql": SLOW}]))
    job = job_to_test(tmp_path, project, "copy", lambda _: DAY)
    with closing(Site(tmp_path)) as site:
        executor, attempt, _ = site.start(job.node.task, grace=30, connections=job.settings.connections)

        def both_run():
            assert not executor.wait(0.05, site.doorbell.fd), site.log(attempt).read_text()
            return len(lake.server.running_sources("as endless%limit 2")) == 2

        wait_until(both_run)
        if signal == "stop":
            executor.stop(attempt.instance)
        else:
            psutil.Process(site.wrapper(attempt)).children(recursive=True)[-1].kill()
        outcome = site.outcome(executor)
        assert not lake.server.running_sources("as endless")
        assert (outcome.state, outcome.may_still_run) == (state, False), outcome


def test_a_table_copied_to_duckdb_and_back_is_equal_until_one_value_changes(lake):
    columns = "orderkey bigint, totalprice double, orderdate date, comment varchar"
    names = "orderkey, totalprice, orderdate, comment"
    lake.rows(f"create table orders as select {names} from tpch.tiny.orders where orderkey < 400")
    original = {"connection": "lake", "table": "orders"}
    copy = lake.places.table("duckdb", columns, lake.rows("select * from orders"))
    assert lake.compare.counts(original, copy, key="orderkey") == (0, 0, 0, 103)
    lake.places.rows("duckdb", "update t1 set totalprice = totalprice + 0.01 where orderkey = 7")
    assert lake.compare.counts(original, copy, key="orderkey") == (0, 0, 1, 102)
    rows = lake.places.rows("duckdb", "from t1")
    values = ", ".join(f"({key}, {price!r}e0, date '{day}', '{text}')" for key, price, day, text in rows)
    back = lake.table("back", names, values)
    assert lake.compare.counts(copy, back, key="orderkey") == (0, 0, 0, 103)
    assert lake.compare.counts(original, back, key="orderkey") == (0, 0, 1, 102)
    assert lake.downloaded_rows("full outer join") == 1


def test_the_join_on_the_server_gives_the_same_report_as_downloading_all_rows(lake):
    common = "(1, 'a', nan()), (2, 'b', null), (null, 'n', 0e0), (3, 'twice', 1e0), (9, 'same', 1e0)"
    source = lake.table("s", "id, note, x", f"{common}, (3, 'twice', 1e0), (4, 'x', 0e0), (5, 'p', null)")
    target = lake.table("t", "id, note, x", f"{common}, (4, 'x ', 0e0), (5, 'p', nan()), (6, 'new', 1e0)")
    lake.compare.connections["other"] = lake.compare.connections["lake"] | {"user": "other"}
    reports = []
    for connection in ("lake", "other"):
        report = lake.compare(source, target | {"connection": connection}, rows={"key": "id"})
        assert (report.error, report.warnings) == (None, [])
        reports.append((report.rows, report.source_rows, report.target_rows, lake.compare.differences))
    assert reports[0] == reports[1]
    rows = reports[0][0]
    assert (rows.only_source, rows.only_target, rows.changed, rows.equal) == (1, 1, 2, 5)
    assert (rows.duplicate_keys, rows.null_keys) == (1, 1)


def test_aggregates_are_exact_despite_overflow_and_nan(lake):
    large = "9" * 38
    rows = [
        (2**63 - 1, large, "nan", "0.1", "é"),
        (2**63 - 1, large, "1.5", "1e100", "z"),
        (1, "1", "-2", "-1e100", "😀"),
    ]
    values = ", ".join(
        f"({big}, decimal '{wide}', double '{odd.replace('nan', 'NaN')}', double '{x}', '{text}')"
        for big, wide, odd, x, text in rows
    )
    table = lake.table("numbers", "big, wide, odd, x, note", values)
    copy = lake.places.table(
        "duckdb", "big bigint, wide decimal(38,0), odd double, x double, note text", rows
    )
    metrics = [
        {"column": ["big", "wide", "x"], "of": "sum"},
        {"column": ["odd", "note"], "of": ["min", "max"]},
    ]
    report = lake.compare(table, copy, metrics=metrics)
    assert report.error is None
    found = [each.source for each in report.metrics]
    assert list(map(Decimal, found[:3])) == [2**64 - 1, 2 * int(large) + 1, Decimal("0.1")]
    assert found[3:] == [each.target for each in report.metrics[3:]]
    assert (float(found[3]), found[4].lower(), found[5:]) == (-2, "nan", ["z", "😀"])


def test_a_rerun_replaces_the_stored_differences(iceberg):
    source = iceberg.places.table("duckdb", "id integer, note text", [(1, "it's"), (2, "b")])
    rule = {"key": "id", "store": {"connection": "lake", "table": "found"}}
    for rows in ([(3, "c")], [(2, "b")]):
        target = iceberg.places.table("duckdb", "id integer, note text", rows)
        assert iceberg.compare(source, target, rows=rule).error is None
    [[row]] = iceberg.rows("select source_row from found")
    assert json.loads(row)["note"] == "it's"


def test_a_catalog_without_delete_never_gets_the_differences_twice(lake):
    source = lake.table("s", "id, note", "(1, 'it''s')")
    target = lake.places.table("duckdb", "id integer, note text", [(1, "other")])
    rule = {"key": "id", "store": {"connection": "lake", "table": "found"}}
    assert lake.compare(source, target, rows=rule).error is None
    assert "cannot store the differences" in lake.compare(source, target, rows=rule).error
    assert lake.rows("select difference, source_row from found") == [["changed", """{"note": "it's"}"""]]


def test_a_type_that_would_lose_digits_is_refused(lake):
    table = lake.table("picos", "id, moment", "(1, timestamp '2026-01-01 00:00:00.000000000001')")
    assert "moment" in lake.compare(table, table, rows={"key": "id"}).error


def test_a_function_is_one_statement():
    function = (
        "create function f(x int) returns int begin case x when 1 then return 1; end case; return 2; end"
    )
    assert [each.text for each in split(f"{function}; select 1", TRINO.dialect)] == [function, "select 1"]


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        ("catalog: a, database: b", "mean the same"),
        ("tls: true, http_scheme: http", "mean the same"),
        ("password: x", "needs a 'user'"),
        ("user: a, password: x, jwt_token: y", "two ways to log in"),
        ("client_certificate: me.pem", "go together"),
        ("tls: false, ca_file: ca.pem", "has no effect"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(shell, keys, mistake):
    reply = shell("a: {shell: 'true'}", f"connections: {{lake: {{type: trino, host: {HOST}, {keys}}}}}")(
        "validate"
    )
    assert (reply.code != 0, mistake in reply.out + reply.err) == (True, True), reply


@pytest.mark.parametrize(
    "script",
    [
        'insert into a select "$path" from "b$partitions"',
        "insert into a select * from b for version as of 3",
        "create or replace table a with (format = 'ORC') as select * from b, unnest(x) t (y)",
        "merge into a using (select U&'\\0041;' x from b) s on true when matched then delete",
        "insert into a select 'x\\' from b -- from c",
        "set session c.d = 1; insert into a table b; reset session c.d; alter table a execute optimize",
        "call hive.system.sync_partition_metadata('dw', 'b', 'ADD'); insert into a table b",
        "prepare p from select * from c; deallocate prepare p; deny insert on c to u; insert into a table b",
    ],
)
def test_lineage_reads_the_syntax_of_trino(script):
    found = read_lineage(script, find_dialect("trino"), Namespace(), {})
    assert (set(found.inputs), set(found.outputs)) == ({"b"}, {"a"})


@pytest.mark.parametrize(
    "script",
    ["call iceberg.system.rollback_to_snapshot('dw', 'a', 1)", "prepare p from delete from a; execute p"],
)
def test_lineage_refuses_code_that_may_change_rows(script):
    with pytest.raises(UnreadableSqlError, match="cannot be seen"):
        read_lineage(script, TRINO.dialect, Namespace(), {})
