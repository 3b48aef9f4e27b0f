"""Counts, filters, columns, storing, and all that keeps a comparison from being made."""

import json
import threading
from contextlib import suppress

import pytest

from tests.commands import PAST, Shell, wait_until

DATABASES = ["postgres", "mysql", "duckdb", "sqlite"]
PLACES = [*DATABASES, "parquet", "csv"]


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_each_side_has_its_own_filter(compare, places, place):
    rows = "(1, '20260309'), (2, '20260309'), (10, '20260309'), (3, '20260308')"
    source = places.table(
        place, "id int, dt varchar(8)", rows, where="WHERE dt = '${bizdate}' and id < 9 -- x"
    )
    target = places.table("duckdb", "id int, dt text", rows, where="id in (select 1) or id = 2;")
    assert compare.counts(source, target) == (0, 0, 0, 2)
    report = compare(source, {**target, "where": "id > 1"}, row_count="50%")
    assert (report.source_rows, report.target_rows, report.passed) == (2, 3, True)
    assert "dt = '20260309'" in report.source


def test_columns_pair_by_name_or_mapping_and_one_missing_from_the_target_fails(compare, places):
    source = places.table("sqlite", "no int, Amount int, note text, at text", "(1, 5, 'a', 'x')")
    target = places.table("duckdb", 'id int, amount int, extra int, "at" text', "(1, 5, 0, 'y')")
    rule = {"key": "NO", "columns": {"no": "id"}, "exclude": ["AT"]}
    rows = compare(source, target, rows=rule).rows
    assert (rows.passed, rows.equal, rows.only_source_columns, rows.only_target_columns) == (
        False,
        1,
        ["note"],
        ["extra"],
    )
    assert compare(source, target, rows={**rule, "exclude": ["at", "note"]}).passed


def test_contained_allows_more_in_the_target_and_a_threshold_counts_rows(compare, places):
    few, many = (places.table("duckdb", "id int", f"select * from range({n})") for n in (98, 100))
    passes = [
        compare(*sides, rows={"key": "id", **rule}).passed
        for sides, rule in [
            ((few, many), {}),
            ((few, many), {"mode": "contained"}),
            ((many, few), {"mode": "contained"}),
            ((many, few), {"within": "2%"}),
            ((few, many), {"within": "2%"}),
        ]
    ]
    assert passes == [False, True, False, True, False]


@pytest.mark.parametrize("place", PLACES)
def test_odd_names_work(compare, places, place):
    names = ["order id", 'a"b`c', "select", "金额", "c0", "k0", "it's", "difference", "s", "100%"]
    mark = "`" if place == "mysql" else '"'
    columns = ", ".join(f"{mark}{name.replace(mark, mark * 2)}{mark} int" for name in names)
    sides = [places.table(place, columns, f"(1{f', {n}' * 9})") for n in (2, 3)]
    report = compare(
        *sides, rows={"key": "order id"}, metrics=[{"column": "金额", "of": "sum"}], shard_key="select"
    )
    assert (list(report.rows.by_column), report.metrics[0].difference) == (names[1:], "1")
    assert compare.differences[0].target == ("3",) * 9


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_an_empty_side_is_counted_and_two_are_equal_with_a_warning(compare, places, place):
    empty, other = (places.table(place, "id int, v text") for _ in range(2))
    full = places.table("duckdb", "id int, v text", "(1, 'a')")
    assert [compare.counts(empty, full), compare.counts(full, empty)] == [(0, 1, 0, 0), (1, 0, 0, 0)]
    report = compare(
        empty, other, rows={"key": "id"}, metrics=[{"column": "id", "of": ["sum", "avg", "max"]}]
    )
    assert (report.passed, "both sides are empty" in report.warnings[0]) == (True, True)
    assert not compare(empty, other, row_count={}, min_rows=1).passed


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_what_is_missing_is_named(compare, places, place):
    there = places.table("duckdb", "id int, amount int, code int", "(1, 2, 3)")
    side = places.table(place, "id int, amount int", "(1, 2)")
    gone = {**side, "table": "gone"} if "table" in side else {"file": f"gone.{place}"}
    for sides, keys, cause in [
        ((there, gone), {"row_count": {}}, "gone"),
        ((there, side), {"rows": {"key": "code"}}, "unknown key column 'code'"),
        ((there, side), {"rows": {"key": "id", "columns": {"amount": "amt"}}}, "unknown column 'amt'"),
        ((there, side), {"metrics": [{"column": "code", "of": "sum"}]}, "unknown column 'code'"),
        ((there, {**side, "where": "nope = 1"}), {"rows": {"key": "id"}}, "nope"),
    ]:
        report = compare(*sides, **keys)
        assert (report.passed, report.error[:11], cause in report.error) == (False, "the target:", True)
    assert "shard key 'idd'; did you mean 'id'" in compare(side, there, row_count={}, shard_key="idd").error


@pytest.mark.slow
def test_types_that_cannot_be_compared_are_named(compare, places):
    source = places.table("postgres", "id int, v date", "(1, '2026-03-01')")
    for keys in ({"rows": {"key": "id"}}, {"metrics": [{"column": "v", "of": "max"}]}):
        report = compare(source, places.table("duckdb", "id int, v int", "(1, 20260301)"), **keys)
        assert "v is date in the source and INTEGER in the target" in report.error
    assert "has no sum" in compare(source, source, metrics=[{"column": "v", "of": "sum"}]).error
    assert "no column that is known" in compare(*[places.file("a\n1\n")] * 2, metrics=[{"of": "sum"}]).error


def test_a_parquet_decimal_too_wide_to_read_exactly_is_refused(compare, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(
        pyarrow.table({"v": pyarrow.array([1], pyarrow.decimal256(50, 0))}), tmp_path / "a.parquet"
    )
    assert "a decimal of 50 digits" in compare(*[{"file": "a.parquet"}] * 2, rows={}).error


def test_two_tables_on_one_postgres_connection_are_joined_there(compare, places):
    sides = [places.table("postgres", "id int primary key, v numeric", f"(1, 1.0), (2, {v})") for v in (2, 3)]
    steps = []
    report = compare(*sides, rows={"key": "id"}, watch=lambda progress: steps.extend(progress.steps))
    assert (report.rows.changed, report.rows.equal, "joining the two sides on their server" in steps) == (
        1,
        1,
        True,
    )


ENDLESS = {
    "postgres": "create view endless as select generate_series(1, 1000000000000) as id",
    "mysql": "create view endless as select seq as id from seq_1_to_1000000000000",
}


def test_a_connection_lost_half_way_is_an_error(compare, places, server):
    places.rows(server.type, ENDLESS[server.type])
    cut = threading.Event()
    end = "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'dawnline'"

    def watch(progress):
        if "source rows" in str(progress) and not cut.is_set():
            cut.set()
            with suppress(Exception):  # MariaDB ends the session that asks, too
                server.rows(end if server.type == "postgres" else f"kill user {server.user}")

    source = {"connection": server.type, "table": "endless"}
    report = compare(
        source, places.table("duckdb", "id bigint"), rows={"key": "id", "within": "100%"}, watch=watch
    )
    assert (report.passed, report.rows, report.error[:11]) == (False, None, "the source:")
    assert "connection" in report.error.lower()


def test_a_kill_stops_the_query_and_leaves_no_report_or_scratch(compare, places, server, tmp_path):
    places.rows(server.type, ENDLESS[server.type])
    (scratch := tmp_path / "scratch").mkdir()
    compare.node = {"env": {"TMPDIR": str(scratch)}}
    dawnline = Shell(compare.write(*[{"connection": server.type, "table": "endless"}] * 2, row_count={}))
    try:
        run = dawnline.start("run", "--day", PAST)
        wait_until(lambda: server.is_running("count(*) from"))
        dawnline.json("kill", f"copy@{PAST}", "--yes")
        assert (run.wait(60), dawnline.states()) == (1, {"copy": "killed"})
        assert (server.is_running("count(*) from"), list(scratch.iterdir())) == (False, [])
        assert "interrupted" in dawnline("logs", f"copy@{PAST}").out
        assert not list(tmp_path.rglob("*.report.json"))
    finally:
        dawnline.close()


def test_a_password_is_in_no_error(compare, places, server, monkeypatch):
    side = places.table(server.type, "id int")
    monkeypatch.setenv("TOKEN", "Wombat77")
    report = compare({**side, "where": "nope_${env:TOKEN} = 1"}, side, row_count={})
    assert ("nope_${env:TOKEN}" in report.error, "wombat" in report.to_json().lower()) == (True, False)
    compare.connections[server.type]["url"] = server.url.replace("Quokka", "Wombat")
    report = compare(side, side, row_count={})
    assert ("etl" in report.error, "Wombat" in report.error) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("place", DATABASES)
def test_the_differences_replace_the_instances_last_ones_in_a_users_table(compare, places, place):
    text = 'it\'s \\ "q" ${x} 订单'
    source = places.table(place, "id int, v text", [(1, text), (2, "b")])
    target = places.table("duckdb", "id int, v text", "(1, null), (3, 'c')")
    for _ in range(2):
        assert compare.counts(source, target, store={"connection": place}) == (1, 1, 1, 0)
    stored = places.rows(place, "select * from data_comparison_copy order by row_key")
    assert [row[1] for row in stored] == ["changed", "only_source", "only_target"]
    assert [stored[0][0], *map(json.loads, stored[0][2:])] == [
        "copy@2026-03-10T00:10",
        {"id": "1"},
        ["v"],
        {"v": text},
        {"v": None},
    ]
    report = compare(
        source, source, rows={"key": "id", "store": {"connection": place, "table": source["table"]}}
    )
    assert (report.passed, "cannot store the differences" in report.error) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize("unique", ["unique", ""])
def test_a_join_on_the_server_finds_the_rows_that_only_one_side_has(compare, places, unique):
    source = places.table(
        "postgres", f"id int {unique}, v int", "(1, 1), (2, 2), (3, 3), (null, 4), (null, 5)"
    )
    target = places.table("postgres", "id int unique, v int", "(1, 1), (2, 0), (6, 6), (null, 4), (null, 7)")
    rows = compare(source, target, rows={"key": "id"}).rows
    assert (rows.equal, rows.changed, rows.only_source, rows.only_target) == (2, 1, 2, 2)


@pytest.mark.slow
def test_excluding_a_column_keeps_one_that_is_mapped_to_its_namesake(compare, places):
    sides = [places.table("duckdb", "id int, a int, b int", row) for row in ("(1, 1, 2)", "(1, 1, 9)")]
    assert compare.counts(*sides, columns={"a": {"target": "b"}}, exclude=["b"]) == (0, 0, 1, 0)


@pytest.mark.slow
def test_a_filter_sees_only_its_tables_columns_and_chooses_once(compare, places):
    table = places.table("duckdb", "id int", "select * from range(1000)")
    assert '"c0" not found' in compare({**table, "where": "c0 = 1"}, table, rows={"key": "id"}).error
    _, only_target, _, _ = compare.counts({**table, "where": "random() < 0.5"}, table)
    assert only_target == len(compare.differences)


def test_a_shard_key_may_be_bits_or_money(compare, places, server):
    table = places.table(server.type, f"id {'money' if server.type == 'postgres' else 'bit(8)'}", "(1), (9)")
    assert compare(table, places.file("id\n1\n9\n"), rows={"key": "id"}, shard_key="id").passed


@pytest.mark.slow
@pytest.mark.parametrize("order", ["i", "hash(i)"])
@pytest.mark.parametrize("extra", ["-7", "5", "null"])
def test_slices_of_an_integer_key_miss_no_row_and_no_shared_key(compare, places, monkeypatch, order, extra):
    monkeypatch.setattr("dawnline.core.tasks.compare.key_ranges._SLICE_CELLS", 200)
    rows = f"select i, {{}} from (from range(1000) r(i) {{}}) order by {order}".format
    source = places.table("duckdb", "id int, v int", rows(0, ""))
    target = places.table(
        "duckdb", "id bigint, v int", rows("i is not distinct from 999", f"union all select {extra}")
    )
    report = compare(source, target, rows={"key": "id"})
    assert [row.difference for row in compare.differences].count("only_target") == 1
    assert (report.rows.changed, report.rows.equal) == (1, 999)
    assert report.rows.duplicate_keys == (extra == "5")
