"""What the contract suite leaves out. The real client talks to a stand-in for BigQuery."""

import json
import socket
import threading
from contextlib import closing
from decimal import Decimal

import duckdb
import pytest

from dawnline.core.connectors.bigquery.compare_types import rule_for
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeTarget
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError
from tests.commands import PAST, wait_until
from tests.core.connectors.contract.system import System
from tests.core.tasks.compare.desk import Comparer, Places
from tests.servers.bigquery_api import LOCATION, PAGE_ROWS, REFRESH_TOKEN, error_reply
from tests.servers.running import HOST

BIGQUERY = CONNECTORS["bigquery"]
UNAVAILABLE = error_reply(503, "backendError", "The service is currently unavailable.")


class Dataset(System):
    """An empty dataset, with comparisons of its tables."""

    def __init__(self, server, root, request):
        super().__init__("bigquery", None, server.new_settings(), root)
        self.server = server
        self.compare = Comparer(root)
        self.compare.connections["db"] = self.keys()
        self.places = Places(self.compare, request.getfixturevalue)
        self.forget_jobs()

    def forget_jobs(self):
        self._earlier = len(self.server.jobs)

    @property
    def jobs(self):
        return list(self.server.jobs.values())[self._earlier :]

    def table(self, name, columns, values, **options):
        self.run(f"create table {name} ({columns})", f"insert {name} values {values}")
        self.server.table_options[self.settings["dataset"], name] = options
        return {"connection": "db", "table": name}

    def log_in(self, **keys):
        self.settings = {key: text for key, text in self.settings.items() if key != "token"} | keys


@pytest.fixture
def db(bigquery_server, tmp_path, request, monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    monkeypatch.setattr(bigquery_server, "intercept", bigquery_server.intercept)
    monkeypatch.setattr("google.auth.default", lambda **_: pytest.fail("it looked for default credentials"))
    return Dataset(bigquery_server, tmp_path, request)


def is_new_job(request):
    return request.method == "POST" and request.path.endswith("/jobs")


LAYERS = """
arrived:
  schedule: daily 02:00
  check: {connection: db, table: landing, partition: "dt=${bizdate}", every: 1s}
totals:
  schedule: daily 02:00
  sql: {connection: db, text: "create table totals as select sum(n) as n from `shop-project.DATASET.staged`"}
staged:
  schedule: daily 02:00
  after: arrived
  sql: {connection: db, text: "create table staged as select * from landing where dt = '${bizdate}'"}
"""


def test_layers_wait_for_their_partition_and_run_in_the_order_of_their_sql(db, shell):
    db.table("landing", "n int64, dt string", "(99, '20250308')")
    nodes = LAYERS.replace("DATASET", db.settings["dataset"])
    dawnline = shell(nodes, f"connections: {json.dumps(db.compare.connections)}")
    assert dawnline("deploy", "--yes").code == 0
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: any("20250309" in job.text for job in db.jobs) or run.poll() is not None)
    assert "succeeded" not in dawnline.states().values(), run.output.read_text()
    db.run("insert landing values (1, '20250309'), (2, '20250309')")
    assert run.wait(120) == 0, run.output.read_text()
    job_id = db.jobs[-1].resource["jobReference"]["jobId"]
    assert f"BigQuery job shop-project:{LOCATION}.{job_id}" in dawnline("logs", f"totals@{PAST}").out
    assert db.run("select n from totals") == [[3]]


def test_each_login_works_and_only_loopback_is_contacted(db, monkeypatch):
    def look_up(host, *arguments, **options):
        hosts.add(host)
        assert host == HOST
        return getaddrinfo(host, *arguments, **options)

    hosts = set()
    getaddrinfo = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    table = db.table("t", "id int64", "(1)")
    key = db.server.new_key()
    (db.folder / "key.json").write_text(key, encoding="utf-8-sig")
    client = {"client_id": "a", "client_secret": "b", "token_uri": f"{db.server.endpoint}/token"}
    place = {"dataset": db.settings["dataset"], "endpoint": db.server.endpoint}
    logins = [
        db.settings,
        {"key_file": "key.json"},
        {"keyfile_json": key},
        {"project": "shop-project", "refresh_token": REFRESH_TOKEN, **client},
    ]
    for login in logins:
        db.settings = place | login
        assert db.run("declare n int64 default 1", "select id + n from t") == [[2]]
        with db.prober() as prober:
            assert prober.probe(ProbeTarget(table="t")).ready
    assert db.compare.counts(table, table) == (0, 0, 0, 1)
    assert hosts == {HOST}


def test_a_login_that_cannot_work_says_why_and_shows_no_key(db):
    revoked = db.server.new_key()
    db.server.new_key()
    mistakes = {
        "the login was refused: invalid_grant": {"keyfile_json": revoked},
        "is not the JSON key of a service account": {"keyfile_json": revoked.replace("MII", "", 1)},
        "does not exist": {"key_file": "none.json"},
        "token is empty": {"token": ""},
        "token has a line break": {"token": "MII\nb"},
        "the token is not valid, or has expired": {"token": "old"},
    }
    settings = db.settings
    for message, keys in mistakes.items():
        db.settings = settings
        db.log_in(**keys)
        with pytest.raises(DatabaseError, match=message) as caught:
            db.run("select 1")
        assert not isinstance(caught.value, NoAnswerError)
        assert "MII" not in str(caught.value)


def test_without_a_login_the_default_credentials_are_asked_for(db, monkeypatch):
    from google.oauth2.credentials import Credentials

    from dawnline.core.connectors.bigquery.credentials import load_credentials

    found = Credentials(db.settings.pop("token")), db.settings.pop("project")
    monkeypatch.setattr("google.auth.default", lambda scopes: found)
    settings = BIGQUERY.parse_settings({"dataset": "sales"})
    assert load_credentials(settings, db.folder) == found


def test_an_address_without_tls_never_gets_the_default_credentials(db):
    def accept_anyone(request, answer):
        logins.add(request.headers.get("Authorization"))
        request.headers["Authorization"] = f"Bearer {token}"
        return answer()

    logins = set()
    token = db.settings.pop("token")
    with pytest.raises(DatabaseError, match="the server needs a login"):
        db.run("select 1")
    db.server.intercept = accept_anyone
    assert (db.run("select 1"), logins) == ([[1]], {None})
    db.settings["method"] = "oauth"
    with pytest.raises(DatabaseError, match="needs an https:// endpoint"):
        db.run("select 1")


def test_an_emulator_that_only_runs_jobs_is_enough(db):
    def run_only_jobs(request, answer):
        if "/datasets/" in request.path:
            return error_reply(404, "notFound", f"There is no {request.path}")
        status, body = answer()
        body = {key: value for key, value in body.items() if key != "statistics"}
        return status, body

    table = db.table("t", "id int64", "(1), (2)")
    copy = db.places.table("duckdb", "id bigint", "(1), (3)")
    db.server.intercept = run_only_jobs
    assert db.compare.counts(table, copy) == (1, 1, 0, 1)
    assert [probe(db, name, id="2").ready for name in ("t", "later")] == [True, False]
    log = db.run_task(db.folder, "declare n int64 default 1").log
    db.server.sessions.clear()
    assert "the server started no session" in log


def test_a_job_has_the_limits_of_its_connection_and_a_valid_label(db, monkeypatch):
    limits = {"maximum_bytes_billed": "5000", "priority": "batch", "job_execution_timeout_seconds": "60"}
    db.settings |= {"location": "EU", "execution_project": "payer", **limits}
    for item in ("a", "b"):
        monkeypatch.setenv("DAWNLINE_INSTANCE", f"Load@2026-03-01T02:00[订单{'x' * 80}{item}]")
        db.run("select 1")
    first, second = (job.resource["configuration"] for job in db.jobs)
    assert first["labels"]["dawnline_instance"].startswith("load_2026-03-01t02_00_")
    assert first["labels"] != second["labels"]
    query = first["query"]
    assert (query["maximumBytesBilled"], query["priority"], first["jobTimeoutMs"]) == (
        "5000",
        "BATCH",
        "60000",
    )
    assert query["defaultDataset"]["projectId"] == "shop-project"
    assert {"projectId": "payer", "location": "EU"}.items() < db.jobs[0].resource["jobReference"].items()


def test_a_statement_runs_once_although_the_first_answer_to_each_request_is_lost(db):
    def lose_first_answer(request, answer):
        reply = answer()
        is_first = (request.method, request.path) not in seen
        seen.add((request.method, request.path))
        return UNAVAILABLE if is_first else reply

    seen = set()
    db.table("t", "id int64", "(1)")
    db.server.intercept = lose_first_answer
    assert db.run("insert t values (2)", "select count(*) from t") == [[2]]


def test_a_job_that_failed_inside_bigquery_is_not_run_again(db):
    def fail_jobs(request, answer):
        status, body = answer()
        if body.get("status", {}).get("state") == "DONE":
            body["status"]["errorResult"] = {"reason": "jobBackendError", "message": "Please retry."}
        return status, body

    db.server.intercept = fail_jobs
    with pytest.raises(DatabaseError, match="Please retry"):
        db.run("select 1")
    assert len(db.jobs) == 1


def test_a_token_that_expires_while_a_job_runs_does_not_say_that_the_job_ended(db):
    expired = error_reply(401, "authError", "Expired.")
    db.server.intercept = lambda request, answer: answer() if is_new_job(request) else expired
    with db.session() as session:
        with pytest.raises(NoAnswerError, match="has expired"):
            session.run("select * from endless", keep=1)
        db.server.intercept = lambda request, answer: answer()
        session.confirm_end()
    assert not db.server.running()


def test_the_handle_from_before_a_statement_finds_its_job_in_any_location(db):
    def run():
        with pytest.raises(DatabaseError, match="cancelled"):
            session.run("select * from endless", keep=1)

    with db.session() as session:
        handle = session.handle
        thread = threading.Thread(target=run)
        thread.start()
        wait_until(db.server.running)
        BIGQUERY.cancel_work(db.settings, db.folder, handle)
        assert not db.server.running()
        thread.join()


def test_a_request_that_arrives_after_its_cancel_never_runs(db):
    def hold_back(request, answer):
        if "insert t" not in request.body:
            return answer()
        BIGQUERY.cancel_work(db.settings, db.folder, handle)
        late_replies.append(answer()[0])
        return error_reply(400, "invalid", "The sender has died.")

    late_replies = []
    db.settings["location"] = LOCATION
    db.table("t", "id int64", "(1)")
    db.server.intercept = hold_back
    with db.session() as session:
        handle = session.handle
        with pytest.raises(DatabaseError):
            session.run("insert t values (2)", keep=0)
    assert (late_replies, db.run("select count(*) from t")) == ([409], [[1]])


def test_variables_temporary_tables_and_transactions_last_for_the_task(db):
    db.table("t", "id int64", "(1)")
    assert not any("sessionInfo" in job.resource["statistics"] for job in db.jobs)
    script = """declare n int64 default 2; create temp table x as select n as id;
        begin transaction; insert t select id from x; commit transaction; select sum(id) as total from t"""
    end = db.run_task(db.folder, script, result=True)
    assert (end.code, end.results) == (0, {"total": ["3"]}), end.log
    assert "10,485,760 bytes billed" in end.log
    assert {job.resource["jobReference"]["location"] for job in db.jobs} == {LOCATION}
    end = db.run_task(db.folder, "begin transaction; insert t values (4)")
    assert (end.code, "was rolled back" in end.log) == (1, True), end.log
    end = db.run_task(db.folder, "begin transaction; insert t values (4); select * from nowhere")
    assert end.code == 1
    wait_until(lambda: not db.server.sessions)
    assert db.run("select sum(id) from t") == [[3]]


def test_the_session_of_a_dead_process_is_ended(db):
    with db.session() as session:
        session.run("begin transaction", keep=0)
        assert db.server.sessions
        BIGQUERY.cancel_work(db.settings, db.folder, session.handle)
        wait_until(lambda: not db.server.sessions)


def probe(db, table, watch=False, **partition):
    db.forget_jobs()
    with closing(BIGQUERY.open_prober(db.settings, db.folder, 60)) as prober:
        return prober.probe(ProbeTarget(table=table, partition=partition, watch=watch))


def test_a_check_on_a_table_or_a_day_scans_no_data(db):
    by_hour = {"timePartitioning": {"type": "HOUR", "field": "seen"}, "requirePartitionFilter": True}
    db.table("events", "seen timestamp", "('2025-03-10 02:30:00')", **by_hour)
    add = "insert into partitions values ('events', ?, ?, now())"
    db.server.database.executemany(add, [("2025031002", 1), ("2025031100", 0)])
    assert probe(db, f"`shop-project.{db.settings['dataset']}.events`").detail == "1 row"
    assert not db.jobs
    assert not probe(db, "events", seen="2025-03-11").ready
    first = probe(db, "events", watch=True, seen="20250310")
    assert first.ready
    assert ["INFORMATION_SCHEMA.PARTITIONS" in job.text for job in db.jobs] == [True]
    db.server.database.execute(add, ["2025031003", 1])
    assert probe(db, "events", watch=True, seen="20250310").fingerprint != first.fingerprint
    assert not probe(db, "events", seen="2025-03-10 02:00:00").ready
    assert "does not exist" in probe(db, "no_dataset.events").detail


def test_a_check_reads_the_rows_where_the_metadata_cannot_tell(db):
    streamed = {
        "timePartitioning": {"type": "DAY"},
        "streamingBuffer": {"estimatedRows": "1"},
        "numRows": "0",
    }
    columns = "id int64, _PARTITIONTIME timestamp, _PARTITIONDATE date"
    db.table("streamed", columns, "(1, '2025-03-10', '2025-03-10')", **streamed)
    db.run("create view recent as select id from streamed")
    assert probe(db, "streamed").ready
    assert probe(db, "streamed", _partitiondate="20250310").ready
    assert not probe(db, "streamed", _PARTITIONTIME="20250311").ready
    before = probe(db, "recent", watch=True)
    db.run("update streamed set id = 2 where true")
    assert before.ready
    assert probe(db, "recent", watch=True).fingerprint != before.fingerprint


def test_a_copy_of_several_pages_is_equal_and_one_changed_value_is_found(db):
    total = 2 * PAGE_ROWS + 1
    db.run(f"create table t as select id, id / 7 as part from unnest(generate_array(1, {total})) as id")
    table = {"connection": "db", "table": "t"}
    copy = db.places.table(
        "duckdb", "id bigint, part double", f"select n, n / 7 from range(1, {total + 1}) t (n)"
    )

    def fail_once(request, answer):
        return failures.pop() if failures and "pageToken" in request.query else answer()

    failures = [UNAVAILABLE]
    db.server.intercept = fail_once
    db.forget_jobs()
    assert db.compare.counts(table, copy) == (0, 0, 0, total)
    assert (failures, len(db.jobs)) == ([], 1)
    db.run(f"update t set part = part + 1e-9 where id = {total}")
    assert db.compare.counts(copy, table) == (0, 0, 1, total - 1)


def test_a_result_that_ends_early_is_an_error(db):
    def drop_page_token(request, answer):
        status, body = answer()
        return status, {key: value for key, value in body.items() if key != "pageToken"}

    db.run(f"create table t as select id from unnest(generate_array(0, {PAGE_ROWS})) as id")
    db.server.intercept = drop_page_token
    report = db.compare({"connection": "db", "table": "t"}, db.places.table("duckdb", "id bigint"), rows={})
    assert "sent only 500 of 501 rows" in report.error


def test_a_collation_hides_no_difference_and_equal_rows_stay_on_the_server(db):
    columns = "id float64, name string collate 'und:ci'"
    source = db.table("a", columns, "(1, 'a'), (2, 'B'), (3, 'same')")
    target = db.table("b", columns, "(1, 'A'), (2, 'B'), (3, 'same')")
    db.forget_jobs()
    assert db.compare.counts(source, target) == (0, 0, 1, 2)
    assert max(len(job.rows) for job in db.jobs) == 1
    (smallest,) = db.compare(source, target, metrics=[{"column": "name", "of": ["min"]}]).metrics
    assert (smallest.source, smallest.target) == ("B", "A")


def test_all_the_metrics_of_a_side_take_one_scan(db):
    table = db.table("t", "a numeric, b bignumeric", "(1.5, 0.000000000001), (2, 1)")
    copy = db.places.table("duckdb", "a decimal(9,1), b decimal(20,12)", "(1.5, 0.000000000001), (2, 1)")
    db.forget_jobs()
    report = db.compare(table, copy, metrics=[{"column": name, "of": ["sum", "max"]} for name in "ab"])
    assert report.passed, report.error
    assert Decimal(report.metrics[2].source) == Decimal("1.000000000001")
    assert len([job for job in db.jobs if not job.text.startswith("select count(*) ")]) == 1


def test_nested_values_are_exact_and_differences_are_stored_once(db):
    declared = "id int64, items array<struct<`a b` numeric, f float64, b bytes, t timestamp>>"
    item = (
        "struct(numeric '{}' as `a b`, cast('nan' as float64) as f, b'x' as b, timestamp '2026-03-01' as t)"
    )
    big = "12345678901234567890.00000000"
    table = db.table(
        "t", declared, f"(1, [{item.format(big + '1')}]), (2, [{item.format(big + '2')}]), (3, [])"
    )
    twin = f"[{{'a b': '{big}1', f: 'nan', b: 'x', t: '2026-03-01 00:00:00+00'}}]"
    columns = 'id bigint, items struct("a b" decimal(38,9), f double, b blob, t timestamptz)[]'
    copy = db.places.table("duckdb", columns, f"(1, {twin}), (2, {twin}), (3, [])")
    for _ in range(2):
        assert db.compare.counts(table, copy, store={"connection": "db", "table": "found"}) == (0, 0, 1, 2)
    assert db.run("select difference, row_key from found") == [["changed", '{"id": "2"}']]


def test_types_that_the_stand_in_lacks_are_read_in_their_documented_form(db):
    read = rule_for("INTERVAL").read_sql("'-1-2 3 -4:5:6.789'")
    expected = "to_months(-14) + to_days(3) - to_milliseconds(14706789)"
    assert duckdb.sql(f"select ({read})::interval::text = ({expected})::text").fetchall() == [(True,)]
    for declared in ("TIMESTAMP(12)", "ARRAY<JSON>", "STRUCT<`a>` INT64, `b` STRUCT<`c` INTERVAL>>"):
        assert rule_for(declared).type == "UNREADABLE"
    wide = "5" * 38 + "." + "1" * 37
    fields = [{"name": "id", "type": "INTEGER"}, {"name": "n", "type": "BIGNUMERIC"}]
    table = db.table("t", "id int64, n string", f"(1, '{wide}1'), (2, '{wide}1')", schema={"fields": fields})
    assert db.compare.counts(table, db.places.file(f"id,n\n1,{wide}1\n2,{wide}2\n")) == (0, 0, 1, 1)
