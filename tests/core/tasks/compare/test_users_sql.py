"""The SQL that users write in a comparison: its names, its answers, and the rows that it may not see."""

import pytest


def ask(compare, side, source, target):
    return compare(side, side, metrics=[{"source_sql": source, "target_sql": target}])


@pytest.mark.slow
@pytest.mark.parametrize("place", ["sqlite", "mysql"])
def test_a_quoted_name_is_a_name(compare, places, place):
    side = places.table(place, "amount int, note varchar(9)", """(5, 'a "b"'), (7, 'x')""")
    wrong = f'select sum("amuont") from {side["table"]}'
    assert "amuont" in ask(compare, side, wrong, wrong).error
    assert "amuont" in compare(*[{**side, "where": '"amuont" = 5'}] * 2, row_count={}).error
    assert "single quotes" in compare(*[{**side, "where": 'note = "x"'}] * 2, row_count={}).error
    right = f"""select sum("amount") from "{side["table"]}" where note = 'a "b"' -- it's "x" """
    assert ask(compare, side, right, "select 5").passed
    assert compare({**side, "where": '"amount" = 5'}, side, row_count={}).source_rows == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "type", "one", "other"),
    [
        ("mysql", "float", "1234567", "1234571"),
        ("mysql", "varchar(5) character set gbk", "x'A140'", "x'A141'"),
        ("mysql", "varbinary(9)", "x'ff'", r"'\\xff'"),
        ("mysql", "date", "'1980-00-00'", "'1981-00-00'"),
        ("mysql", "datetime", "'0000-00-00'", "'1980-01-00'"),
        ("mysql", "bit(8)", "200", "201"),
        ("postgres", "date", "'300000-01-01'", "'infinity'"),
        ("postgres", "date", "'0044-03-15 BC'", "'0044-03-15'"),
        ("postgres", "timestamp", "'294276-01-01'", "'infinity'"),
        ("postgres", "interval", "'1 mon -1 day +01:00'", "'1 mon -1 day -01:00'"),
        ("postgres", "real", "1234567", "1234571"),
        ("duckdb", "float", "1234567", "1234568"),
    ],
)
def test_an_answer_equals_itself_and_no_other(compare, places, place, type, one, other):
    side = places.table(place, f"id int, v {type}", f"(1, {one}), (2, {other})")
    first, second = (f"select v from {side['table']} where id = {n}" for n in (1, 2))
    same, different = ask(compare, side, first, first), ask(compare, side, first, second)
    assert (same.error, same.passed, different.error, different.passed) == (None, True, None, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "type", "text"),
    [
        ("mysql", "datetime", "1980-00-31 10:00:00"),
        ("postgres", "timestamp", "294247-02-01 00:00:00"),
        ("postgres", "timestamp", "294276-12-31 23:59:59"),
        ("duckdb", "timestamp", "0044-03-15 (BC) 10:00:00"),
    ],
)
def test_an_unusual_date_is_shown_as_it_is_stored(compare, places, place, type, text):
    side = places.table(place, f"v {type}", f"('{text}')")
    query = f"select v from {side['table']}"
    assert ask(compare, side, query, query).metrics[0].source == text
    report = compare(
        side, places.table("duckdb", "v timestamp"), rows={}, metrics=[{"column": "v", "of": "max"}]
    )
    assert (report.metrics[0].source, compare.differences[0].key) == (text, (text,))


def test_row_level_security_gives_a_warning(compare, places, postgres):
    source = places.table("postgres", "id int", "(1), (2)")
    target = places.table("duckdb", "id int", "(1)")
    assert compare(source, target, row_count={}).warnings == []
    table = source["table"]
    postgres.rows(
        f"alter table {table} enable row level security, force row level security",
        f"create policy few on {table} using (id = 1)",
        f"create view through as select * from {table}",
    )
    count = {"source_sql": f"select count(*) from {table}", "target_sql": "select 1"}
    for report in (
        compare(source, target, rows={"key": "id"}),
        compare({**source, "table": "through"}, target, row_count={}),
        compare({"connection": "postgres"}, target, metrics=[count, count]),
    ):
        (warning,) = report.warnings
        assert (report.passed, "row-level security" in warning, table in warning) == (True, True, True)
