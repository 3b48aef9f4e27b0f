"""Several Parquet files as one side."""

import duckdb
import pytest


@pytest.fixture
def write(tmp_path):
    def write(name, query):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with duckdb.connect() as connection:
            connection.execute(f"copy ({query}) to '{tmp_path / name}' (format parquet)")

    return write


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dt", "DT"])
def test_a_files_own_column_comes_before_its_folders(compare, places, write, name):
    write("dt=20261228/city=Oslo/a.parquet", f"select 1 as id, 20261227 as {name}")
    write("dt=20261229/city=Rome/a.parquet", "select 2 as id")
    files = {"file": "dt=*/*/*.parquet"}
    own, folders = (
        places.table("duckdb", "id int, dt int, city text", f"(1, {dt}, 'Oslo'), (2, 20261229, 'Rome')")
        for dt in (20261227, 20261228)
    )
    assert [compare.counts(own, files), compare.counts(folders, files)] == [(0, 0, 0, 2), (0, 0, 1, 1)]
    assert compare({**files, "where": "dt = 20261227"}, own, row_count={}).source_rows == 1


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["part-?.parquet", "part-[12].parquet", "part-*.parquet"])
@pytest.mark.parametrize(
    ("first", "second", "rounded"),
    [
        ("10", "20.4::double", "20"),
        ("1.5::decimal(9,1)", "20.44::decimal(9,2)", "20.4"),
        ("0.5::double", "9007199254740993", "9007199254740992"),
        ("0.5::float", "16777217", "16777216"),
        (f"{'9' * 38}::decimal(38,0)", "0.4::decimal(38,20)", "0"),
    ],
)
def test_no_pattern_narrows_a_number(compare, places, write, pattern, first, second, rounded):
    write("part-1.parquet", f"select 1 as id, {first} as v")
    write("part-2.parquet", f"select 2 as id, {second} as v")
    for value, passed in ((second, True), (rounded, False)):
        table = places.file(f"id,v\n1,{first.partition(':')[0]}\n2,{value.partition(':')[0]}\n")
        report = compare({"file": pattern}, table, rows={"key": "id"}, metrics=[{"column": "v", "of": "sum"}])
        assert (report.error, report.rows.passed, report.metrics[0].passed) == (None, passed, passed)


def test_a_value_that_sql_would_see_rounded_is_refused(compare, write):
    write("part-1.parquet", "select 0.5::double as v")
    write("part-2.parquet", "select 9007199254740993 as v")
    queries = {"source_sql": "select max(v) from data", "target_sql": "select 9007199254740992"}
    report = compare(*[{"file": "part-*.parquet"}] * 2, metrics=[queries])
    assert "9007199254740993" in report.error


@pytest.mark.slow
def test_a_later_file_keeps_its_times_and_its_columns(compare, places, write):
    write("part-1.parquet", "select 1 as id, date '2026-03-01' as v")
    write("part-2.parquet", "select 2 as id, timestamp '2026-03-01 10:00:00' as v, 5 as extra")
    table = places.table("duckdb", "id int, v date", "(1, '2026-03-01'), (2, '2026-03-01')")
    rows = compare({"file": "part-?.parquet"}, table, rows={"key": "id"}).rows
    assert (rows.changed, rows.only_source_columns) == (1, ["extra"])


@pytest.mark.slow
def test_hives_timestamps_keep_their_nanoseconds_and_their_distant_years(compare, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    for unit, value in (("ns", 1), ("us", 250_000_000_000_000_000)):
        for step, name in enumerate(("a.parquet", "b.parquet")):
            table = pyarrow.table({"v": pyarrow.array([value + step], pyarrow.timestamp(unit))})
            parquet.write_table(table, tmp_path / name, use_deprecated_int96_timestamps=True)
        assert compare.counts({"file": "a.parquet"}, {"file": "b.parquet"}, None) == (1, 1, 0, 0)


def test_a_nested_decimal_too_wide_to_read_exactly_is_refused(compare, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    for name, last in (("a", 1), ("b", 2)):
        values = pyarrow.array([[10**45 + last]], pyarrow.list_(pyarrow.decimal256(50, 0)))
        parquet.write_table(pyarrow.table({"v": values}), tmp_path / f"{name}.parquet")
    assert "a decimal of 50 digits" in compare({"file": "a.parquet"}, {"file": "b.parquet"}, rows={}).error
