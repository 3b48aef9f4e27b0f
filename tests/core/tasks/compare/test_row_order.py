"""Sides in the same order are joined block by block, which must give the answer of one large join."""

from dataclasses import replace

import pytest

from dawnline.core.tasks.compare import row_order, rows

KEYS = {"text": ["name"], "scattered": ["id"], "composite": ["part", "name"], "none": []}
COLUMNS = "id ubigint, name varchar, part int, v int"
# Rows 5 and 6 are missing, row 7 has moved to the end, and rows 300 and 599 have changed.
# Row 20 has a second copy far away, row 21 has a different one, and row 1000 is new.
TARGET = """select i, v from (
    select i, (i in (300, 599))::int as v, if(i = 7, 900, i) as place
    from range(600) r(i) where i not in (5, 6)
    union all values (20, 0, 400), (21, 1, 500), (1000, 0, 100)) order by place"""
SOURCE = "select i, 0 from range(600) r(i)"


def table(places, place, numbers, columns=COLUMNS, **more):
    values = "if(i = 9, null, hash(i)), if(i = 9, null, md5(i::varchar)), i % 3, v"
    return places.table(place, columns, f"select {values} from ({numbers}) n(i, v)", **more)


@pytest.fixture
def blocks(monkeypatch):
    """Make the blocks small, and return those that each comparison has used."""
    monkeypatch.setattr(row_order, "_ROW_GROUP", 150)
    monkeypatch.setattr(row_order, "_BLOCK_CELLS", 1)
    used = []

    def recorded(*arguments, **named):
        used.append(row_order.matching_blocks(*arguments, **named))
        return used[-1]

    monkeypatch.setattr(rows, "matching_blocks", recorded)
    return used


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "key", "mode"),
    [
        ("duckdb", "text", "row_by_row"),
        ("duckdb", "none", "row_by_row"),
        ("parquet", "scattered", "contained"),
        ("csv", "composite", "row_by_row"),
    ],
)
def test_blocks_give_the_answer_of_one_join(compare, places, blocks, monkeypatch, place, key, mode):
    sides = table(places, "duckdb", SOURCE), table(places, place, TARGET)
    rule = {"mode": mode, "key": KEYS[key]} if KEYS[key] else {"mode": mode}
    report = compare(*sides, rows=rule)
    differences = compare.differences
    found = report.rows
    expected = (4, 5, 0, 596, 1) if key == "none" else (2, 3, 2, 596, 2)
    assert (
        found.only_source,
        found.only_target,
        found.changed,
        found.equal,
        found.duplicate_keys,
    ) == expected
    monkeypatch.setattr(row_order, "_ROW_GROUP", 10**6)
    assert replace(compare(*sides, rows=rule), seconds=report.seconds) == report
    assert compare.differences == differences
    assert list(map(len, blocks)) == [4, 0]


def test_sides_in_different_orders_get_one_join(compare, places, blocks):
    target = table(places, "duckdb", f"{SOURCE} order by hash(i)")
    assert compare.counts(table(places, "duckdb", SOURCE), target, key="name") == (0, 0, 0, 600)
    assert blocks == [[]]


def test_every_tenth_row_in_order_does_not_count_as_the_same_order(compare, places, blocks, monkeypatch):
    monkeypatch.setattr(row_order, "_SAMPLES_IN_BLOCK", 15)
    target = table(places, "duckdb", f"{SOURCE} order by if(i % 10 = 0, i, 600 - i)")
    assert compare.counts(table(places, "duckdb", SOURCE), target, key="name") == (0, 0, 0, 600)
    assert blocks == [[]]


def test_a_filter_makes_the_blocks_longer(compare, places, blocks):
    source = table(places, "duckdb", "select i, 0 from range(1500) r(i)", where="part = 0")
    target = table(places, "parquet", "select i, i = 30 from range(0, 1500, 3) r(i)")
    assert compare.counts(source, target, key="name") == (0, 0, 1, 499)
    assert 1 < len(blocks[0]) <= 5


@pytest.mark.parametrize(("place", "name"), [("duckdb", "RowId"), ("parquet", "file_row_number")])
def test_a_column_named_like_the_position_is_only_data(compare, places, blocks, place, name):
    columns = f"id ubigint, name varchar, part int, {name} int"
    source = table(places, place, "select i, nullif(i, 50) from range(600) r(i)", columns)
    target = table(places, place, "select i, i from range(600) r(i)", columns)
    assert compare.counts(source, target, key="name") == (0, 0, 1, 599)


def test_custom_sql_does_not_see_the_position_of_a_csvs_rows(compare, places):
    distinct_rows = "select count(*) from (select distinct * from data)"
    metric = {"source_sql": distinct_rows, "target_sql": "select 1"}
    file = places.file("id\n7\n7\n")
    assert compare(file, file, metrics=[metric]).passed
