import re
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.connectors.maxcompute.dialect import DIALECT
from dawnline.core.connectors.shared.access_keys import key_pair
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError, StatementResult
from dawnline.core.sql.parameters import fill_sql
from tests.commands import wait_until
from tests.servers.maxcompute import MaxCompute, error
from tests.servers.replies import replying
from tests.servers.running import HOST, driver, free_port


@pytest.fixture
def service(monkeypatch):
    driver("odps")
    monkeypatch.setenv("no_proxy", HOST)
    made = MaxCompute(tables={"orders": {"dt": "string", "hh": "bigint"}, "shops": {}})
    with replying(made) as address:
        made.endpoint = f"{address}/api"
        yield made


def prober(service, seconds=30, **settings):
    return closing(CONNECTORS["maxcompute"].open_prober(service.settings | settings, Path(), seconds))


def look(service, table="orders", **partition):
    with prober(service) as opened:
        return opened.probe(ProbeTarget(table=table, partition=partition, watch=True))


def session(service):
    return closing(CONNECTORS["maxcompute"].open_session(service.settings, Path()))


def project(shell, service, nodes):
    made = shell()
    keys = ", ".join(f'{key}: "{value}"' for key, value in service.settings.items())
    (made.root / "dawnline.yaml").write_text(
        f"project: shop\nconnections:\n  odps: {{type: maxcompute, {keys}}}\n"
    )
    (made.root / "workflows").mkdir()
    (made.root / "workflows/night.yaml").write_text(f"nodes:\n{nodes}")
    return made


@pytest.mark.slow
def test_a_partition_arrives_and_changes(service):
    target, spec = (
        ProbeTarget(table="shop.Orders", partition={"HH": "03", "dt": "1"}, watch=True),
        (("dt", "1"), ("hh", "3")),
    )
    with prober(service) as opened:
        assert opened.test() == "the MaxCompute project shop"
        assert opened.probe(target) == ProbeResult(False, "no such partition")
        service.partitions[spec] = 1_700_000_000
        first = opened.probe(target)
        assert (first.ready, first) == (True, opened.probe(target))
        service.partitions[spec] += 1
        assert opened.probe(target).fingerprint != first.fingerprint


def test_some_of_the_keys_match_every_partition_that_has_them(service):
    service.partitions = {(("dt", dt), ("hh", hh)): 1 for dt, hh in ["10", "11", "21"]}
    first = look(service, dt="1")
    assert [first.detail, look(service, hh="0").detail, look(service).detail] == [
        "2 partitions",
        "1 partition",
        "3 partitions",
    ]
    assert not look(service, dt="3").ready
    assert not look(service, hh="3").ready
    service.partitions[("dt", "1"), ("hh", "1")] = 2
    assert look(service, dt="1").fingerprint != first.fingerprint


def test_a_missing_table_is_not_ready_and_a_wrong_request_is_an_error(service):
    assert look(service, "later", dt="1") == ProbeResult(False, "the table later does not exist")
    for table, partition, cause in [
        ("shops", {"dt": "1"}, "has no partitions"),
        ("orders", {"ds": "1"}, "unknown partition key 'ds'"),
        ("orders", {"dt": "1',hh='2"}, "cannot be the value"),
        ("elsewhere.orders", {"dt": "1"}, "Project not found"),
        ("orders?x", {}, "not the name"),
    ]:
        with pytest.raises(ProbeError, match=cause):
            look(service, table, **partition)


@pytest.mark.slow
def test_trouble_is_never_not_there(service):
    target = ProbeTarget(table="orders", partition={"dt": "1", "hh": "1"})
    for reply, cause in [
        ((404, "<html>no such page</html>"), "Not found"),
        ((200, "welcome"), "not MaxCompute's"),
        (error(403, "NoPermission", "no privilege odps:Describe"), "no privilege"),
    ]:
        service.faults["tables"] = [reply]
        with prober(service) as opened, pytest.raises(ProbeError, match=cause):
            opened.probe(target)
    with socket.create_server((HOST, 0)) as mute:
        for settings, cause in [
            ({"access_key": "wrong"}, "Invalid credentials"),
            ({"endpoint": f"http://{HOST}:{free_port()}/api"}, "refused"),
            ({"endpoint": f"http://{HOST}:{mute.getsockname()[1]}/api", "seconds": 1}, "timed out"),
        ]:
            with prober(service, **settings) as opened, pytest.raises(ProbeError, match=cause):
                opened.probe(target)


def test_a_query_is_ready_when_its_first_value_is_true(service):
    with prober(service) as opened:
        for rows, ready in [
            ("true\n", True),
            ("3\n", True),
            ("false\n", False),
            ("\\N\n", False),
            ("", False),
        ]:
            service.outcomes["select"] = ("Success", f'"_c0"\n{rows}')
            assert (
                opened.probe(ProbeTarget(sql="set odps.sql.allow.fullscan=true; select 'insert'")).ready
                == ready
            )
        for sql in (
            "drop table t",
            "from s insert into t select 1",
            "with a as (select 1) insert into t select 1",
        ):
            with pytest.raises(ProbeError, match="only reads"):
                opened.probe(ProbeTarget(sql=sql))
    assert [job.hints["odps.sql.allow.fullscan"] for job in service.jobs] == ["true"] * 5


def test_results_and_errors(service):
    service.outcomes = {
        "wrong": (
            "Failed",
            "ODPS-0130071:[2,8] Semantic analysis exception - column wrong cannot be resolved",
        ),
        "select": ("Success", '"a","b"\n"x,\ny",\\N\n"z",2\n'),
    }
    with session(service) as opened:
        assert opened.run("select a, b from t", keep=1) == StatementResult(("a", "b"), [["x,\ny", None]])
        assert opened.run("drop table t", keep=1) == StatementResult()
        with pytest.raises(DatabaseError, match="cannot be resolved") as raised:
            opened.run("select a,\n wrong from t", keep=1)
    assert raised.value.line == 2


def test_an_outage_neither_fails_a_running_statement_nor_submits_it_again(service):
    notices = []
    service.faults["job0"] = [(503, "unavailable")] * 2
    with session(service) as opened:
        assert opened.run("drop table t", 1, notices.append) == StatementResult()
        assert (len(service.jobs), len(notices)) == (1, 2)
        service.faults["job1"] = [error(403, "NoPermission", "the key is disabled")]
        with pytest.raises(DatabaseError, match="job1, which may still be running"):
            opened.run("drop table t", keep=1)
        service.faults["instances$"] = [(504, "gateway timeout")]
        with pytest.raises(DatabaseError, match="may have started"):
            opened.run("drop table t", keep=1)
    assert len(service.jobs) == 2


@pytest.mark.slow
def test_a_node_runs_with_its_hints_and_a_kill_stops_its_instance(service, shell):
    service.outcomes["totals"] = ("Running", "")
    night = project(
        shell,
        service,
        r"""
  load:
    params: {who: "it's"}
    sql:
      connection: odps
      text: |
        set odps.sql.type.system.odps2 = true;
        insert overwrite table orders partition (dt='1') select 'a\';', '${who}' from raw; -- it's done;
        set odps.stage.num=2;
        insert into totals select * from orders;
        drop table never;
  report:
    sql: {connection: odps, text: "select * from totals"}
""",
    )
    assert {node["name"]: node["parents"] for node in night.json("nodes")}["report"] == ["load"]
    process = night.start("test", "load")
    wait_until(lambda: len(service.jobs) == 2 or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130, process.output.read_text()
    first, second = service.jobs
    assert first.query.endswith(r"select 'a\';', 'it\'s' from raw;")
    assert (first.hints["odps.sql.type.system.odps2"], "odps.stage.num" in first.hints) == ("true", False)
    assert (second.hints["odps.stage.num"], second.status) == ("2", "Cancelled")
    assert "MaxCompute instance job1" in process.output.read_text()


def test_a_value_in_a_raw_string_is_plain_text():
    assert fill_sql(r"""R"(\d'${v})" '${v}'""", {"v": "\\"}, DIALECT) == r"""R"(\d'\)" '\\'"""
    with pytest.raises(UsageError, match="would end the raw string"):
        fill_sql('R"(${v})"', {"v": ')"'}, DIALECT)


def test_a_job_is_found_and_stopped_by_the_handle_from_before_its_submission(service):
    service.outcomes["update"] = ("Running", "")
    with session(service) as other, session(service) as ours:
        handle = ours.handle
        for number, opened in enumerate((other, ours)):
            service.faults[f"job{number}"] = [error(403, "NoPermission", "the key is disabled")]
            with pytest.raises(NoAnswerError):
                opened.run("update t set a = 1", keep=0)
    CONNECTORS["maxcompute"].cancel_work(service.settings, Path(), handle)
    assert [job.status for job in service.jobs] == ["Running", "Cancelled"]
    with pytest.raises(DatabaseError, match="does not list it"):
        CONNECTORS["maxcompute"].cancel_work(service.settings, Path(), handle)


@pytest.mark.parametrize(
    "names",
    [
        "access_key secret_key",
        "access_id access_key",
        "access_id secret_access_key",
        "access_key_id access_key_secret",
    ],
)
def test_the_keys_go_by_their_usual_names(names):
    assert key_pair(dict(zip(names.split(), ("id", "secret"), strict=True))) == ("id", "secret")


def test_a_connection_without_its_secret_is_a_mistake(service, shell):
    night = project(shell, service, "  start: {}")
    file = night.root / "dawnline.yaml"
    file.write_text(re.sub(r", secret_key: [^}]*", "", file.read_text()))
    reply = night("validate")
    assert (reply.code, "needs an 'access_key' and a 'secret_key'" in reply.out + reply.err) == (2, True)
