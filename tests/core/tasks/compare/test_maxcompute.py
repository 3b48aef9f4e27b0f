import json
import threading

import pytest
import sqlglot

from tests.servers.maxcompute import error
from tests.servers.replies import replying
from tests.servers.running import HOST, driver, free_port

ORDERS = {"connection": "mc", "table": "orders"}
MANY = "select range, range % 7 from range(12000)"


@pytest.fixture
def service(compare, monkeypatch):
    driver("odps")
    monkeypatch.setenv("no_proxy", HOST)
    made = driver("tests.servers.maxcompute_tunnel").QueriedMaxCompute()
    with replying(made) as address, made.database:
        made.endpoint = f"{address}/api"
        compare.connections["mc"] = {"type": "maxcompute", **made.settings}
        yield made


@pytest.fixture
def copy(service, places):
    service.create("orders", "id bigint, n bigint", MANY)
    return places.table("duckdb", "id bigint, n bigint", MANY)


def found(report):
    assert report.error is None
    return {each.name: each.source for each in report.metrics}


@pytest.mark.slow
def test_every_type_arrives_whole(compare, service, places):
    columns = """id int, whole decimal(20,0), fine decimal(38,18), old decimal(38,18), code text, "中文" text,
        f float, ok boolean, bytes blob, day date, moment {}, exact timestamptz_ns, wall timestamp_ns,
        until timestamptz, doc json, list decimal(5,2)[], pairs map(text, int), part struct(a int, b text)"""
    rows = """(1, 12345678901234567890, 12345678901234567890.123456789012345678, 1.50, '{}', 'a ', 0.1, true,
        '\\xFF', '2026-03-01', '2026-03-01 08:00:00.123{}', '1969-12-31 23:59:59.00000000{}+00',
        '2026-03-01 08:00:00.123456789', '9999-12-31 23:59:59.999999+00', '{{"a": 1}}', [1.25, null],
        map {{'k': null}}, (1, 'x')), (2{})"""
    there = rows.format("ab  ", "", 1, ", null" * 17)
    service.create("orders", columns.format("timestamp_ms"), f"values {there}", code="char(4)", old="decimal")
    for nanos, counts in (1, (0, 0, 0, 2)), (2, (0, 0, 1, 1)):
        target = places.table(
            "duckdb", columns.format("timestamptz"), rows.format("ab", "+00", nanos, ", null" * 17)
        )
        assert compare.counts(ORDERS, target) == counts
    assert compare.differences[0].changed == ("exact",)
    assert service.jobs[-1].hints["odps.sql.decimal.odps2"] == "true"


@pytest.mark.slow
def test_a_shard_key_downloads_one_result_in_ranges(compare, service, copy):
    assert compare(ORDERS, copy, shard_key="id", rows={"key": "id"}).rows.equal == 12000
    assert sorted(service.ranges) == [(0, 3000), (3000, 3000), (6000, 3000), (9000, 3000)]
    (job,) = service.jobs
    assert not any(name.endswith("odps2") for name in job.hints)
    assert compare.counts(ORDERS | {"where": "id < 0 -- none"}, copy) == (0, 12000, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["bytes", "rows"])
def test_a_cut_download_is_taken_up_again_or_fails(compare, service, copy, how):
    service.cut = lambda start, count: how if start == 0 else None
    assert compare.counts(ORDERS, copy) == (0, 0, 0, 12000)
    assert 0 < service.ranges[1][0] <= 6000
    service.cut = lambda start, count: how
    report = compare(ORDERS, copy, rows={"key": "id", "mode": "contained"})
    assert not report.passed
    assert report.error.startswith("the source: the download broke off at row ")


@pytest.mark.slow
def test_aggregates_run_there_even_in_a_protected_project(compare, service, places):
    columns, big = "id bigint, amount decimal(18,2), f double, day date", 2**63 - 1
    rows = f"({big}, 0.10, 0.5, '2026-03-01'), ({big}, 0.25, 2, null), (-10000001, null, null, null)"
    service.create("orders", columns, f"values {rows}")
    service.is_protected = True
    target = places.table("duckdb", columns, rows)
    metrics = [{"of": ["sum", "avg", "min", "max", "count"]}, {"column": "day", "of": "max"}]
    report = compare(ORDERS, target, metrics=metrics, row_count={"within": "exact"})
    assert (found(report)["sum(id)"], found(report)["sum(amount)"]) == (str(2 * big - 10000001), "0.35")
    assert (report.passed, report.source_rows, len(service.jobs)) == (True, 3, 3)

    assert "rows need the Download permission" in compare(ORDERS, target, rows={"key": "id"}).error


@pytest.mark.slow
def test_an_aggregate_that_is_not_proved_is_worked_out_from_the_rows(compare, service, places):
    columns, rows = "vast decimal(38,2), f double", f"({10**30}.01, 'nan'::double), (1, 1)"
    service.create("orders", columns, f"values {rows}")
    metrics = [{"column": "vast", "of": "sum"}, {"column": "f", "of": "min"}]
    report = compare(ORDERS, places.table("duckdb", columns, rows), metrics=metrics)
    assert (report.passed, found(report)["sum(vast)"]) == (True, f"{10**30 + 1}.01")
    assert service.ranges.count((0, 2)) == 2


@pytest.mark.slow
def test_custom_sql_has_its_true_type(compare, service, copy):
    service.create("times", "t timestamptz", "values ('9999-12-31 08:00:00+08')")
    pairs = [
        ("set a.b = c; select cast(10 as decimal(9,0));", "10.0", True),
        ("select '10'", "'10.0'", False),
        ("select cast(null as string)", "'\\N'", False),
        ("select max(t) from times", "timestamptz '9999-12-31 00:00:00+00'", True),
    ]
    metrics = [
        {"name": f"m{n}", "source_sql": a, "target_sql": f"select {b}"} for n, (a, b, _) in enumerate(pairs)
    ]
    report = compare({"connection": "mc"}, copy, metrics=metrics)
    assert [each.passed for each in report.metrics] == [passed for *_, passed in pairs], report.error
    assert [job.hints.get("a.b") for job in service.jobs] == ["c", None, None, None]


@pytest.mark.slow
def test_mistakes_name_their_cause(compare, service, copy):
    service.create("days", "id bigint, n bigint, dt text", "values (0, 0, '20260301')", partition="dt")
    service.create("odd", "id bigint, n timestamp_ms[]", "values (0, [])")
    days = ORDERS | {"table": "days"}
    assert compare.counts(days | {"where": "dt = '20260301'"}, copy, exclude=["dt"]) == (0, 11999, 0, 1)
    for side, cause in [
        (days, "full scan with all partitions; name its partitions in 'where'"),
        (ORDERS | {"table": "gone"}, "the table gone does not exist"),
        (ORDERS | {"table": "odd"}, "n is ARRAY<DATETIME> in the source"),
        (ORDERS | {"where": "nothing = 1"}, "ODPS-0130071"),
    ]:
        assert cause in compare(side, copy, rows={"key": "id"}).error
    for sql, cause in [
        ("select id from orders", "several rows"),
        ("select 1, 2", "2 columns"),
        ("drop table orders", "only reads"),
        ("from orders insert overwrite table days select 1", "only reads"),
    ]:
        assert (
            cause
            in compare(
                ORDERS, copy, metrics=[{"name": "m", "source_sql": sql, "target_sql": "select 1"}]
            ).error
        )
    compare.connections["mc"]["endpoint"] = f"http://{HOST}:{free_port()}"
    assert "Connection refused" in compare(ORDERS, copy, rows={"key": "id"}).error


def stop_when(condition, compare, copy):
    def watch(progress):
        if condition():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(ORDERS, copy, watch=watch, rows={"key": "id"})


def test_a_stop_cancels_the_instance(compare, service, copy):
    service.outcomes["orders"] = "Running", ""
    stop_when(lambda: service.jobs, compare, copy)
    assert [job.status for job in service.jobs] == ["Cancelled"]


@pytest.mark.slow
def test_a_stop_does_not_wait_for_a_service_that_is_out_of_reach(compare, service, copy):
    service.outcomes["orders"] = "Running", ""
    service.faults["job0"] = faults = [error(503, "ServiceUnavailable", "down")] * 1000
    stop_when(lambda: len(faults) < 1000, compare, copy)
    assert [job.status for job in service.jobs] == ["Running"]


@pytest.mark.slow
def test_a_stop_does_not_wait_for_a_throttled_download(compare, service, copy, monkeypatch):
    over = threading.Event()

    def wait(policy, attempt):
        over.wait()
        raise SystemError

    monkeypatch.setattr("odps.tunnel.retry.RetryPolicy.wait_for_next_retry", wait)
    service.cut = lambda start, count: error(429, "FlowExceeded", "no slot")
    stop_when(lambda: service.ranges, compare, copy)
    assert service.ranges == [(0, 12000)]
    over.set()


@pytest.mark.slow
def test_differences_are_stored_in_a_partition_of_their_own(compare, service, places):
    text = 'it\'s \\ "a";\n${x} 中'
    source = places.file(f'id,note\n1,"{text.replace(chr(34), chr(34) * 2)}"\n')
    report = compare(source, places.file("id,note\n"), rows={"key": "id", "store": {"connection": "mc"}})
    assert report.error is None
    create, drop, insert = (job.query for job in service.jobs)
    assert create.startswith("create table if not exists `data_comparison_copy` (difference string,")
    partition = drop.removeprefix("alter table `data_comparison_copy` drop if exists ").rstrip(";")
    assert insert.startswith(f"insert into table `data_comparison_copy` {partition} values")
    cells = sqlglot.parse_one(insert, read="hive").expression.expressions[0].expressions
    assert (cells[0].name, json.loads(cells[3].name), cells[4].sql()) == (
        "only_source",
        {"note": text},
        "NULL",
    )
