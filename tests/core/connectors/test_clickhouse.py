"""What is special about ClickHouse. The contract suite covers what all SQL connectors share."""

import io
import json
import socket
import threading
from contextlib import closing, contextmanager
from decimal import Decimal
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from dawnline.core.connectors.clickhouse.query_settings import choose_settings, refuse_early_return
from dawnline.core.connectors.shared import database_servers
from dawnline.core.connectors.shared.warehouses.session import SessionOptions
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError, ignore_notice
from dawnline.core.model.definitions import Connection
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.script import read_lineage
from dawnline.core.tasks.sql.definition import SqlTask
from tests.commands import PAST, wait_until
from tests.core.executors.site import Site
from tests.core.tasks.compare.desk import Comparer, Places
from tests.servers.certificates import make_certificates
from tests.servers.clickhouse import running_clickhouse
from tests.servers.relay import Relay
from tests.servers.running import HOST, driver, server_folder

CONNECTOR = CONNECTORS["clickhouse"]
SLOW = "select sum(sleepEachRow(0.1)) from numbers(6000) settings max_block_size = 1"
MERGE_TREE = "engine = MergeTree order by tuple()"
UNFINISHED = "select command from system.mutations where database = currentDatabase() and not is_done"


def session_on(database, /, **changes):
    return closing(CONNECTOR.open_session(database.settings | changes, Path()))


def prober_on(database, /, **changes):
    return closing(CONNECTOR.open_prober(database.settings | changes, Path(), 30))


def value_of(session, sql):
    return session.run(sql, keep=1).rows[0][0]


@contextmanager
def running(session, sql, notify=ignore_notice):
    """Run a statement in a thread. Yield a list that gets its error."""
    errors = []

    def run():
        try:
            session.run(sql, keep=1, notify=notify)
        except DatabaseError as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    yield errors
    thread.join(60)
    assert not thread.is_alive()


@pytest.fixture
def compare(clickhouse, tmp_path):
    comparer = Comparer(tmp_path)
    comparer.connections["db"] = {"type": "clickhouse", **clickhouse.settings}
    return comparer


@pytest.fixture
def places(compare, request):
    return Places(compare, request.getfixturevalue)


@pytest.fixture
def table(clickhouse):
    """Call it to create a table and get its side of a comparison."""

    def create(name, columns, values=""):
        clickhouse.rows(f"create table {name} ({columns}) {MERGE_TREE}")
        if values:
            clickhouse.rows(f"insert into {name} values {values}")
        return {"connection": "db", "table": name}

    return create


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path)) as made:
        yield made


@pytest.mark.slow
def test_a_layered_warehouse_runs_in_the_order_of_its_sql(clickhouse, table, shell):
    table("raw", "id Int64, amount Decimal(9,2)", "(1, 2.5), (2, 4), (3, 0)")
    nodes = f"""
total:
  schedule: daily 02:00
  sql:
    connection: db
    text: create table total {MERGE_TREE} as select sum(amount) as amount, '${{bizdate}}' as dt from clean
clean:
  schedule: daily 02:00
  sql:
    connection: db
    text: |
      create table clean {MERGE_TREE} as select * from {clickhouse.name}.raw;
      alter table clean update amount = amount * 2 where id = 1
"""
    keys = {"type": "clickhouse", **clickhouse.settings, "settings": {"max_threads": 1}}
    dawnline = shell(nodes, f"connections: {json.dumps({'db': keys})}")
    assert dawnline("deploy", "--yes").code == 0
    done = dawnline("run", "--day", PAST)
    assert done.code == 0, done
    assert clickhouse.rows("select toString(amount) from total") == [["9"]]
    assert "ClickHouse query dawnline-" in "".join(log.read_text() for log in dawnline.root.rglob("*.log"))


def test_a_script_keeps_its_settings_database_and_temporary_tables(clickhouse):
    with session_on(clickhouse, settings="max_threads=3\nmax_block_size=77") as session:
        assert value_of(session, "select getSetting('max_threads')") == 3
        for statement in ("create temporary table kept as select 7", "SET max_threads=5", "use system"):
            session.run(statement, keep=0)
        query = "select *, getSetting('max_threads'), getSetting('max_block_size'), database() from kept"
        assert session.run(query, keep=1).rows == [(7, 5, 77, "system")]


def test_values_come_back_exactly(clickhouse):
    values = {
        f"toUInt256('{2**256 - 1}')": 2**256 - 1,
        f"toDecimal256('0.{'1' * 70}', 70)": Decimal(f"0.{'1' * 70}"),
        "-inf": float("-inf"),
        "toLowCardinality(toNullable('\\\\N'))": "\\N",
        "null": None,
        "false": False,
        "'\\x001\\xFF'": b"\x001\xff",
        "['a\\'b']": "['a\\'b']",
    }
    with session_on(clickhouse) as session:
        assert session.run(f"select {', '.join(values)}", keep=1).rows == [tuple(values.values())]
        assert session.run("select 1, count() from numbers(2) group by 1 with totals", keep=9).rows == [
            (1, 2)
        ]
        assert session.run("select 1, 'a' format CSV", keep=9).rows == [('1,"a"',)]


def test_an_error_after_the_rows_that_are_kept_fails_the_statement(clickhouse):
    with session_on(clickhouse) as session, pytest.raises(DatabaseError, match="too late"):
        session.run(
            "select throwIf(number = 99, 'too late') from numbers(100) settings max_block_size = 1", 1
        )


def test_a_mutation_is_done_when_its_statement_returns(clickhouse, table):
    table("t", "id Int64", "(1), (2)")
    with session_on(clickhouse) as session:
        assert session.run("insert into t values (3), (4)", keep=0).changed == 2
        session.run("alter table t delete where id = 1 + sleep(0.3)", keep=0)
    assert clickhouse.rows("select toInt8(count()) from t") == [[3]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "gets_sigkill"),
    [
        ("alter table `t` delete where id = 10 or id in (select id from t)", False),
        ("delete from t where id = 10", True),
    ],
)
def test_a_kill_cancels_its_own_mutation_and_no_other(clickhouse, table, site, statement, gets_sigkill):
    table("t", "id Int64", "(1), (10)")
    clickhouse.rows("system stop merges t")  # Mutations now wait.
    connections = {"db": Connection("db", "clickhouse", clickhouse.settings)}
    executor, attempt, _ = site.start(SqlTask("db", statement, "load.sql"), grace=30, connections=connections)
    wait_until(lambda: clickhouse.rows(UNFINISHED))
    clickhouse.rows("alter table t delete where id = 1")
    if gets_sigkill:
        processes = psutil.Process(site.wrapper(attempt)).children(recursive=True)
        [task] = [each for each in processes if {"-m", "task"} & set(each.cmdline())]
        task.kill()
        outcome = site.outcome(executor)
    else:
        outcome = site.stop(executor, attempt)
    assert (outcome.state, outcome.may_still_run) == ("lost" if gets_sigkill else "killed", False), outcome
    assert clickhouse.rows(UNFINISHED) == [["(DELETE WHERE id = 1)"]]


@pytest.mark.slow
def test_a_mutation_that_fails_does_not_stay_on_the_server(clickhouse, table):
    table("t", "id Int64", "(1)")
    with session_on(clickhouse) as session:
        with pytest.raises(NoAnswerError, match="bad row"):
            session.run("alter table t delete where throwIf(id = 1, 'bad row')", keep=0)
        session.confirm_end()
    assert clickhouse.rows(UNFINISHED) == []


@pytest.mark.slow
def test_after_a_lost_connection_a_query_is_cancelled_and_not_sent_again(clickhouse):
    with Relay(clickhouse.port) as relay, session_on(clickhouse, port=str(relay.port)) as session:
        with running(session, SLOW) as errors:
            wait_until(clickhouse.running_tags)
            relay.drop_clients()
        assert isinstance(errors[0], NoAnswerError)
        assert len(clickhouse.running_tags()) == 1
        session.close()
        session.confirm_end()
    assert clickhouse.running_tags() == []


def test_behind_a_proxy_that_drops_parameters_results_are_still_right(clickhouse, table, compare, places):
    side = table("t", "id Int64, note String", "(1, 'a'), (2, 'b'), (3, 'c')")
    compare.connections["db"]["user"] = "proxied"
    copy = places.table("duckdb", "id bigint, note text", "(1, 'a'), (2, 'b'), (3, 'C')")
    assert compare.counts(side, copy) == (0, 0, 1, 2)
    with prober_on(clickhouse, user="proxied") as prober:
        assert prober.probe(ProbeTarget(table="t", partition={"id": "3"})).ready
        assert not prober.probe(ProbeTarget(table="later")).ready
    with session_on(clickhouse, user="proxied") as session:
        session.run("insert into t format CSV\n4,d", keep=0)
        assert session.run("-- first\nselect max(id) from t -- last", keep=9).rows == [(4,)]
        assert session.run("select 1, 'a' format CSV", keep=9).rows == [('1,"a"',)]
        with pytest.raises(DatabaseError, match="ALTER would return before its work is done"):
            session.run("alter table t delete where 1", keep=0)


@pytest.mark.slow
def test_behind_a_proxy_that_drops_the_id_a_query_is_still_cancelled(clickhouse):
    handles = []
    with session_on(clickhouse, user="proxied") as session:
        with running(session, SLOW, lambda notice: handles.append(session.handle)) as errors:
            wait_until(clickhouse.running_tags)
            CONNECTOR.cancel_work(clickhouse.settings | {"user": "proxied"}, Path(), handles[0])
            assert clickhouse.running_tags() == []
        assert "QUERY_WAS_CANCELLED" in str(errors[0])


class RoundRobin(Relay):
    """A load balancer that gives each new connection to the next server."""

    def choose_from(self, *ports):
        self._ports = cycle(ports)

    _server_port = property(lambda self: next(self._ports), lambda self, port: self.choose_from(port))


@pytest.mark.slow
def test_behind_a_load_balancer_only_the_right_server_confirms_a_cancel(clickhouse):
    with (
        server_folder() as folder,
        running_clickhouse(folder) as other,
        RoundRobin(clickhouse.port) as balancer,
    ):
        keys = clickhouse.settings | {"port": str(balancer.port), "database": "default"}
        with session_on(clickhouse, **keys) as session:
            handle = session.handle
            with running(session, SLOW):
                wait_until(clickhouse.running_tags)
                balancer.choose_from(other.port, other.port, clickhouse.port)
                CONNECTOR.cancel_work(keys, Path(), handle)
                assert clickhouse.running_tags() == []

        balancer.choose_from(clickhouse.port)
        with session_on(clickhouse, **keys) as session:
            session.run("set max_threads = 1", keep=0)
            session.close()
            balancer.choose_from(other.port)
            with pytest.raises(DatabaseError, match="SESSION_NOT_FOUND"):
                session.run("select 1", keep=0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_tls_is_verified(clickhouse):
    with server_folder() as folder:
        certificates = make_certificates(folder)
        with running_clickhouse(folder) as secure:
            for keys in ({"ca_file": str(certificates.ca)}, {"verify": "false"}):
                with session_on(secure, **keys) as session:
                    assert value_of(session, "select 1") == 1
            for keys in ({"tls": "true"}, {"ca_file": str(certificates.other_ca)}):
                with pytest.raises(DatabaseError, match="certificate verify failed"):
                    session_on(secure, **keys)


def test_a_check_is_read_only_on_the_server_and_ignores_limits(clickhouse):
    query = "select getSetting('readonly') = 2 and getSetting('read_overflow_mode') = 'throw'"
    with prober_on(clickhouse, settings="read_overflow_mode=break") as prober:
        assert prober.probe(ProbeTarget(sql=f"{query} settings max_threads = 1")).ready
        with pytest.raises(ProbeError, match="only reads"):
            prober.probe(ProbeTarget(sql="select 1 into outfile 'x'"))


def test_a_user_who_may_change_no_setting_can_check_and_compare(clickhouse, table, compare):
    side = table("t", "id Int64, note String", "(1, 'a')")
    compare.connections["db"]["user"] = "reader"
    assert compare.counts(side, table("u", "id Int64, note String", "(2, 'a')")) == (1, 1, 0, 0)
    with prober_on(clickhouse, user="reader") as prober:
        assert prober.probe(ProbeTarget(table="t")).ready
    with (
        session_on(clickhouse, user="reader") as session,
        pytest.raises(DatabaseError, match="READONLY"),
    ):
        session.run("alter table t delete where 1", keep=0)


def test_a_partition_may_be_a_computed_column_and_a_watch_sees_changes(clickhouse, table):
    columns = "at DateTime64(3, 'Asia/Tokyo'), note Nullable(String), day Date materialized toDate(at)"
    table(
        "events", f"{columns}, number Nullable(UInt32) alias toYYYYMMDD(at)", "('2026-03-01 23:59:59', null)"
    )
    with prober_on(clickhouse) as prober:

        def probe(**partition):
            return prober.probe(ProbeTarget(table="events", partition=partition, watch=True))

        for column in ("at", "day", "number"):
            assert [probe(**{column: day}).ready for day in ("2026-03-01", "20260302")] == [True, False]
        before = probe(day="20260301")
        clickhouse.rows("alter table events update note = '' where 1 settings mutations_sync = 1")
        assert probe(day="20260301") != before
        assert "does not exist" in prober.probe(ProbeTarget(table="later.events")).detail


@pytest.mark.slow
def test_nested_values_equal_their_copy_in_duckdb(table, compare, places):
    columns = {
        "tags Array(LowCardinality(Nullable(String)))": ("tags varchar[]", "['a', null]", "['a', null]"),
        "grid Array(Array(Decimal(9,2)))": ("grid decimal(9,2)[][]", "[[1.25], []]", "[[1.25], []]"),
        "seen Map(String, Array(Date))": (
            "seen map(varchar, date[])",
            "{'a': ['2026-03-01']}",
            "map {'a': ['2026-03-01']}",
        ),
        "pair Tuple(n Int128, `a b` Tuple(ok Bool))": (
            'pair struct(n hugeint, "a b" struct(ok boolean))',
            "(1, tuple(true))",
            "{'n': 1, 'a b': {'ok': true}}",
        ),
        "plain Tuple(Int8, Enum8('x y' = 1, 'z' = 2))": (
            'plain struct("1" tinyint, "2" varchar)',
            "(1, 'z')",
            "(1, 'z')",
        ),
        "document JSON": ("document json", """'{"b": 1, "a": "x"}'""", """'{"a": "x", "b": 1}'"""),
        "most SimpleAggregateFunction(max, UInt8)": ("most int", "3", "3"),
        "at Time64(3)": ('"at" time', "'12:30:01.5'", "'12:30:01.5'"),
    }
    twins, values, twin_values = map(", ".join, zip(*columns.values(), strict=True))
    side = table("t", f"id Int64, {', '.join(columns)}", f"(1, {values})")
    copy = places.table("duckdb", f"id bigint, {twins}", f"(1, {twin_values})")
    assert compare.counts(side, copy) == (0, 0, 0, 1), compare.differences
    changed = places.table("duckdb", f"id bigint, {twins}", f"(1, {twin_values.replace('03-01', '03-02')})")
    assert compare(side, changed, rows={"key": "id"}).rows.by_column == {"seen": 1}


def test_strings_that_are_not_utf8_are_compared_as_bytes(table, compare, places):
    side = table("t", "id Int64, note String", r"(1, 'é'), (2, '\xFF')")
    assert compare.counts(side, table("u", "id Int64, note String", r"(1, 'é'), (2, '\xFE')")) == (0, 0, 1, 1)
    assert compare.counts(side, places.table("duckdb", "id int, note text", [(1, "é"), (2, "\ufffd")])) == (
        0,
        0,
        1,
        1,
    )
    nested = table("v", "id Int64, notes Array(String)", r"(1, ['\xFF'])")
    assert "UTF8" in compare(nested, nested, rows={"key": "id"}).error


def test_times_at_the_ends_of_their_range_are_never_taken_for_each_other(table, compare):
    columns = "a DateTime64(0, 'UTC'), b DateTime64(3, 'UTC'), c Date32, d Nullable(DateTime64(7, 'UTC'))"

    def side(name, year, fine_year):
        day = f"'{year}-01-01'"
        return table(name, f"id Int8, {columns}", f"(1, {day}, {day}, {day}, '{fine_year}-01-01')")

    for first, second in (("9998", "9999"), ("0001", "0002")):
        sides = side(f"t{first}", first, "2260"), side(f"t{second}", second, "2261")
        assert compare(*sides, rows={"key": "id"}).rows.by_column == dict.fromkeys("abcd", 1)
    report = compare(side("late", "2026", "2298"), side("later", "2026", "2299"), rows={})
    assert "only from 1678 to 2261" in report.error


def test_the_join_on_the_server_does_not_take_defaults_for_rows(table, compare):
    columns = "id Int64, n Int64, note String"
    source = table("s", columns, "(0, 0, ''), (1, 1, 'a'), (2, 0, '')")
    target = table("t", columns, "(1, 1, 'a'), (3, 0, '')")
    watched = []
    report = compare(source, target, rows={"key": "id"}, watch=watched.append)
    assert (report.rows.only_source, report.rows.only_target, report.rows.equal) == (2, 1, 1)
    assert not report.warnings
    assert "joining the two sides on their server" in "\n".join(watched[0].steps)
    assert "reading both sides, because" not in "\n".join(watched[0].steps)


def test_sums_do_not_overflow_and_no_rows_give_no_minimum(table, compare, places):
    row = f"({2**63 - 1}, '{'9' * 38}', 0.1, '2026-03-01', 'a')"
    side = table("t", "n Int64, d Decimal(38,0), f Float64, day Date, s String", f"{row}, {row}")
    copy = places.table("duckdb", "n bigint, d decimal(38,0), f double, day date, s text", f"{row}, {row}")
    metrics = [{"column": name, "of": ["sum", "min", "avg"]} for name in "ndf"]
    metrics += [{"column": name, "of": ["max"]} for name in ("day", "s")]
    report = compare(side, copy, metrics=metrics)
    assert (report.error, report.passed) == (None, True), report.metrics
    assert Decimal(report.metrics[0].source) == 2**64 - 2
    report = compare(side | {"where": "n = 0"}, copy | {"where": "n = 0"}, metrics=metrics)
    assert {(each.source, each.target) for each in report.metrics} == {(None, None)}, report.error


def test_an_error_after_the_status_200_is_never_equal(table, compare):
    side = table("t", "id Int64", "(1)") | {"where": "not throwIf(id = 1, 'too late')"}
    report = compare(side, side, rows={})
    assert (report.passed, "too late" in report.error) == (False, True), report.error


def test_a_rerun_replaces_the_stored_differences(clickhouse, table, compare):
    sides = table("s", "id Int64, note String", "(1, 'a\\\\')"), table("t", "id Int64, note String")
    for _ in range(2):
        assert compare.counts(*sides, store={"connection": "db", "table": "found"}) == (1, 0, 0, 0)
    ((source_row, target_row),) = clickhouse.rows("select source_row, target_row from found")
    assert (json.loads(source_row)["note"], target_row) == ("a\\", None)


@pytest.mark.parametrize(
    ("ending", "headers", "expected"),
    [
        (b"", {}, "ended too early"),
        (b"Code: 241. DB::Exception: Out of memory. (version 23.8)\n", {}, "Out of memory"),
        (
            b"\r\n__exception__\r\nabc\r\nCode: 241. DB::Exception: Out of memory."
            b"\n41 abc\r\n__exception__\r\n",
            {"X-ClickHouse-Exception-Tag": "abc"},
            "Out of memory",
        ),
    ],
)
def test_an_answer_that_stops_after_some_rows_is_an_error(ending, headers, expected):
    driver("clickhouse_connect")
    pyarrow = driver("pyarrow")
    from dawnline.core.connectors.clickhouse.responses import ServerResponse

    rows = pyarrow.table({"n": [1, 2]})
    body = io.BytesIO()
    with pyarrow.ipc.new_stream(body, rows.schema) as writer:
        writer.write(rows)
        chunks = iter([body.getvalue() + ending])
    response = SimpleNamespace(stream=lambda size: chunks, headers=headers, close=lambda: None)
    with pytest.raises(DatabaseError, match=expected):
        list(ServerResponse(response).arrow_batches())


@pytest.mark.slow
def test_a_server_that_never_answers_fails_a_check_in_time():
    driver("clickhouse_connect")
    with socket.create_server((HOST, 0)) as silent:
        keys = {"host": HOST, "port": str(silent.getsockname()[1])}
        with (
            closing(CONNECTOR.open_prober(keys, Path(), 1)) as prober,
            pytest.raises(ProbeError, match="timed out"),
        ):
            prober.test()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"database": "a", "schema": "b"}, "mean the same"),
        ({"access_token": "t", "user": "u"}, "one kind of login"),
        ({"client_cert_key": "key.pem"}, "needs 'client_cert'"),
        ({"settings": {"query_id": "x"}}, "cannot be one of"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(keys, expected):
    with pytest.raises(ValueError, match=expected):
        CONNECTOR.keys.model_validate({"type": "clickhouse", "host": HOST, **keys})


def test_a_profile_that_would_hide_unfinished_work_or_rows_is_refused():
    server = {
        name: SimpleNamespace(value=value, readonly=1)
        for name, value in {"readonly": "0", "mutations_sync": "0", "result_overflow_mode": "break"}.items()
    }
    with pytest.raises(DatabaseError, match=r"ALTER would return before .* mutations_sync"):
        refuse_early_return("alter", server)
    with pytest.raises(DatabaseError, match="result_overflow_mode must be throw"):
        choose_settings(server, {}, SessionOptions(read_only=True))


@pytest.mark.slow
def test_a_statement_on_a_cluster_is_never_called_cancelled(clickhouse, monkeypatch):
    monkeypatch.setattr(database_servers, "_CONFIRM_SECONDS", 0)
    handles = []
    with session_on(clickhouse) as session, pytest.raises(DatabaseError):  # This server has no cluster.
        session.run("drop table t ON CLUSTER c", 0, lambda notice: handles.append(session.handle))
    with pytest.raises(DatabaseError, match="ON CLUSTER cannot be cancelled"):
        CONNECTOR.cancel_work(clickhouse.settings, Path(), handles[0])


@pytest.mark.parametrize(
    ("script", "inputs", "outputs"),
    [
        ("insert into t select * from a final array join tags prewhere x global in b // it's", "a b", "t"),
        ('insert into t format JSONEachRow {"a": 1}', "", "t"),
        ("insert into t select * from a format Null", "a", "t"),
        ("select * from cluster(c, d.a), clusterAllReplicas('c', 'd', b), d.v(day = 1)", "d.a d.b d.v", ""),
        ("select * from numbers(3), s3('x', format = 'CSV')", "", ""),
        ("create table t on cluster c as a engine = Memory", "a", "t"),
        ("create table t clone as a", "a", "t"),
        ("create table t as numbers(5)", "", "t"),
        ("create dictionary d (x UInt64) primary key x source(clickhouse(table 'a')) layout(flat())", "", ""),
        ("alter table t on cluster c update x = 1 where id in (select id from a)", "a", "t"),
        ("alter table v modify query select * from a", "a", ""),
        ("delete from t in partition 1 where x = 1; system flush distributed t; exists table t", "", ""),
    ],
)
def test_lineage_reads_its_own_syntax(script, inputs, outputs):
    found = read_lineage(script, CONNECTOR.dialect, Namespace(), {})
    assert (" ".join(sorted(found.inputs)), " ".join(found.outputs)) == (inputs, outputs)
