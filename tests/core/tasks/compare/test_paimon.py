import shutil

import duckdb
import pytest

from tests.servers.running import driver

ORDERS = {"connection": "lake", "table": "shop.orders"}


class Lake:
    def __init__(self, folder):
        self.folder, self._paimon = folder, driver("pypaimon")
        self.catalog = self._paimon.CatalogFactory.create({"warehouse": str(folder)})
        self.catalog.create_database("shop", False)

    def create(self, query, declared=None, **keys):
        """With the columns of a DuckDB query, and no rows."""
        schema = self._paimon.Schema.from_pyarrow_schema(_arrow(query).schema, **keys)
        for field in schema.fields:
            if field.name in (declared or {}):
                field.type.type = declared[field.name]
        self.catalog.create_table("shop.orders", schema, False)

    def write(self, query):
        table = self.catalog.get_table("shop.orders")
        schema = driver("pypaimon.schema.data_types").PyarrowFieldParser.from_paimon_schema(table.fields)
        builder = table.new_batch_write_builder()
        writer = builder.new_write()
        writer.write_arrow(_arrow(query).cast(schema))
        builder.new_commit().commit(writer.prepare_commit())
        writer.close()


def _arrow(query):
    with duckdb.connect() as connection:
        return connection.execute("set TimeZone = 'UTC'").sql(query).to_arrow_table()


@pytest.fixture
def lake(compare, tmp_path):
    compare.connections["lake"] = {"type": "paimon", "warehouse": "lake"}
    return Lake(tmp_path / "lake")


@pytest.fixture
def copy_of(places):
    def make(query):
        places.rows("duckdb", f"create or replace table copy as {query}")
        return {"connection": "duckdb", "table": "copy"}

    return make


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys", [{}, {"primary_keys": ["id"], "options": {"bucket": "1"}}], ids=["append", "merged"]
)
def test_every_type_arrives_whole(compare, lake, copy_of, keys):
    row = """select {} as id, '{}' as code, 'a ' as "a. ""中""\", 0.1::float as f, '\\xFF'::blob as bytes,
        1234567890123456789012345678.0123456789 as wide,
        time '01:02:03.004' as clock, date '9999-12-31' as day,
        timestamptz '2026-03-01 08:00:00.123456+08' as instant, [1.25, null] as list, map {{'k': 1}} as pairs,
        '2026-03-01 08:00:00.12345678{}+08'::timestamptz_ns as exact,
        {{'a': ['1969-12-31 23:59:59.000000001'::timestamp_ns]}} as nested"""
    lake.create(row.format(1, "", 1), {"code": "CHAR(4)"}, **keys)
    lake.write(f"{row.format(1, 'ab  ', 1)} union all by name select 3 as id")
    lake.write(row.format(2, "ab  ", 1))
    compare.node["timezone"] = "Asia/Tokyo"
    target = copy_of(
        f"{row.format(1, 'ab', 1)} union all {row.format(2, 'ab', 2)} union all by name select 3 as id"
    )
    assert compare.counts(ORDERS | {"where": "code = 'ab' or id = 3"}, target) == (0, 0, 1, 2)
    assert (compare.differences[0].key, compare.differences[0].changed) == (("2",), ("exact",))


@pytest.mark.slow
@pytest.mark.parametrize("format", ["parquet", "orc", "avro"])
def test_a_key_has_its_last_version_unless_that_deletes_it(compare, lake, copy_of, format):
    rows = "select range as id, 'd' || range % 2 as dt, {} as n, '{}' as kind from range({})"
    options = {"bucket": "2", "rowkind.field": "kind", "file.format": format}
    lake.create(rows.format(0, "", 0), primary_keys=["dt", "id"], partition_keys=["dt"], options=options)
    lake.write(rows.format(1, "+I", 3000))
    lake.write(rows.format(2, "+U", 100))
    lake.write(rows.format(2, "-D", 10))
    target = copy_of(f"{rows.format(2, '+U', '10, 100')} union all {rows.format(1, '+I', '100, 3000')}")
    assert compare.counts(ORDERS, target) == (0, 0, 0, 2990)
    assert compare.counts(ORDERS | {"where": "n = 1 and dt = 'd0'"}, target) == (0, 1540, 0, 1450)
    report = compare(ORDERS, target, metrics=[{"column": "n", "of": "sum"}])
    assert (report.passed, report.source_rows, report.metrics[0].source) == (True, 2990, "3080")


DAYS = """select range as id, ['20260301', '20260302', '20260303', null][range % 4 + 1] as dt,
    (range % 4 * 5)::int as hh, date '2026-03-01' + (range % 4)::int as day, {'dt': 'x'} as s from range(8)"""


@pytest.fixture
def days(lake):
    lake.create(DAYS, partition_keys=["dt", "hh", "day"])
    lake.write(DAYS)
    return lake


@pytest.mark.slow
def test_partitions_that_cannot_match_are_not_read(compare, days, copy_of):
    target = copy_of(DAYS)
    shutil.rmtree(days.folder / "shop.db/orders/dt=20260301")
    for where, rows in [
        ("DT = '20260302' -- today", 2),
        ("id > 1 and (dt in ('20260302', '20260303') and hh < '10')", 1),
        ("dt between '20260302' and '20260303'", 4),
        ("hh >= 5", 6),
        ("day > date '2026-03-02'", 4),
    ]:
        assert compare.counts(ORDERS | {"where": where}, target) == (0, 8 - rows, 0, rows), where
    metric = {
        "name": "m",
        "source_sql": "select sum(id) from orders where hh = 5",
        "target_sql": "select 6",
    }
    assert compare(ORDERS | {"where": "hh = 10"}, target, metrics=[metric]).passed
    assert "dt=20260301" in compare(ORDERS, target, rows={"key": "id"}).error


@pytest.mark.slow
def test_leaving_out_partitions_and_columns_changes_no_answer(compare, days, copy_of):
    conditions = [
        "dt = '20260301' or id = 1",
        "not dt = '20260301' and hh <= 5",
        "dt not in ('20260301')",
        "dt not between '20260301' and '20260302'",
        "dt = '20260301' is not true",
        "dt in ('20260301') is null",
        "dt <= '20260302'",
        "dt = 20260301",
        "hh < 5.5",
        "s.dt = 'x'",
        "hh = 5 and id > (select min(id) from {0})",
    ]
    queries = [
        *(f"select sum(id) from {{0}} where {each}" for each in conditions),
        "select max(t)::varchar from {0} t",
        "select count(*) from {0} t(hh, a, b) where hh = 1",
        "select count(*) from (select distinct * from {0})",
        "select max(#3) from {0}",
        "select count(*) filter (where hh = 5) + count(*) from {0}",
    ]
    target = copy_of(DAYS)
    metrics = [
        {"name": f"m{n}", "source_sql": sql.format("data"), "target_sql": sql.format("copy")}
        for n, sql in enumerate(queries)
    ]
    for metric in metrics:  # alone, or one's copy would serve the next
        report = compare(ORDERS | {"where": "hh = 99"}, target, metrics=[metric])
        assert report.passed, (metric, report)


def test_a_commit_half_way_is_not_seen(compare, lake, copy_of, monkeypatch):
    lake.create("select 1 as id, 1 as n")
    lake.write("select 1 as id, 1 as n")
    side = driver("dawnline.core.connectors.paimon.compare_side").PaimonSide
    monkeypatch.setattr(side, "set_other_columns", lambda *_: lake.write("select 2 as id, 1 as n"))
    assert compare.counts(ORDERS, copy_of("select 1 as id, 1 as n")) == (0, 0, 0, 1)


@pytest.mark.slow
def test_tables_of_one_name_stay_apart_and_follow_their_schemas(compare, lake, tmp_path):
    other = Lake(tmp_path / "other")
    compare.connections["other"] = {"type": "paimon", "warehouse": "other", "database": "shop"}
    target = {"connection": "other", "table": "orders"}
    lake.create("select 1 as id")
    other.create("select 1 as id, 'a' as note")
    lake.write("select 1 as id")
    change, types = driver("pypaimon.schema.schema_change"), driver("pypaimon.schema.data_types")
    lake.catalog.alter_table(
        "shop.orders", [change.SchemaChange.add_column("note", types.AtomicType("STRING"))]
    )
    assert compare.counts(ORDERS, target) == (1, 0, 0, 0)
    lake.write("select 2 as id, 'a' as note")
    other.write("select 1 as id, null as note")
    assert compare.counts(ORDERS, target) == (1, 0, 0, 1)
    sql = "select count(*) from shop.orders"
    (metric,) = compare(ORDERS, target, metrics=[{"name": "m", "source_sql": sql, "target_sql": sql}]).metrics
    assert (metric.source, metric.target) == ("2", "1")


@pytest.mark.slow
def test_mistakes_name_their_cause(compare, lake, copy_of):
    target = copy_of("select 1 as id")
    lake.create("select 1 as id")
    lake.write("select 1 as id")
    for wrong, cause in [
        ({"table": "shop.gone"}, "the source: the table shop.gone does not exist"),
        ({"table": "gone.orders"}, "gone does not exist"),
        ({"table": "orders"}, "database.table"),
        ({"where": "nothing = 1"}, '"nothing" not found'),
        ({"where": "id = = 1"}, "syntax error"),
    ]:
        assert cause in compare(ORDERS | wrong, target, rows={"key": "id"}).error
    for pattern in ("*.parquet", "manifest-list-*", "snapshot-1"):
        for file in lake.folder.rglob(pattern):
            file.write_text("torn")
        assert compare(ORDERS, target, rows={"key": "id"}).error.startswith(
            "the source: cannot read the table"
        )
