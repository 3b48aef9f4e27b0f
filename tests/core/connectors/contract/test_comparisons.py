"""A table equals itself and its copy in DuckDB, and every changed value is found."""

import json
from decimal import Decimal

from tests.core.connectors.contract.system import ALL_DAYS, CHANGED_ORDERS, ODD_TEXT, ORDERS

ORDER_COLUMNS = "id bigint, note text, amount decimal(12,2), sold date, dt text"


def side(table, **keys):
    return {"connection": "db", "table": table, **keys}


def assert_changes_are_found(report):
    """CHANGED_ORDERS differs by case, a trailing space, NULL against '' both ways, a cent, and one key."""
    assert report.error is None, report.error
    rows = report.rows
    assert (rows.only_source, rows.only_target, rows.changed, rows.equal) == (1, 1, 5, 1)
    assert {name.lower(): count for name, count in rows.by_column.items()} == {"note": 4, "amount": 1}
    assert not report.passed


def test_a_table_equals_itself_and_differs_from_a_changed_one(system, compare):
    orders = side(system.orders, where=ALL_DAYS)
    changed = side(system.changed_orders, where=ALL_DAYS)
    assert compare.counts(orders, orders) == (0, 0, 0, 7)
    assert_changes_are_found(compare(orders, changed, rows={"key": "id"}))
    assert compare.counts(orders, changed, key=None) == (6, 6, 0, 1)


def test_a_table_equals_its_copy_in_duckdb_and_differs_from_a_changed_one(system, compare, places):
    orders = side(system.orders, where=ALL_DAYS)
    assert compare.counts(places.table("duckdb", ORDER_COLUMNS, ORDERS), orders) == (0, 0, 0, 7)
    changed = places.table("duckdb", ORDER_COLUMNS, CHANGED_ORDERS)
    assert_changes_are_found(compare(orders, changed, rows={"key": "id"}, shard_key="id"))


def test_the_edge_values_of_each_type_equal_only_themselves(system, compare, places):
    edges = {f"c{number}": edge for number, edge in enumerate(system.entry.edge_values)}
    length = max(len(edge.values) for edge in edges.values()) + 1

    def rows(in_duckdb, shift=0):
        """With a shift, each value and one NULL meet their neighbours."""
        columns = []
        for edge in edges.values():
            values = [value if isinstance(value, str) else value[in_duckdb] for value in edge.values]
            if in_duckdb:
                values = [f"cast({value} as {edge.duckdb_type})" for value in values]
            values += ["null"] * (length - len(values))
            columns.append(values[shift:] + values[:shift])
        return list(zip(map(str, range(length)), *columns, strict=True))

    def copy(shift):
        declared = ", ".join(f"{name} {edge.duckdb_type}" for name, edge in edges.items())
        values = ", ".join(f"({', '.join(row)})" for row in rows(True, shift))
        return places.table("duckdb", f"id bigint, {declared}", values)

    def changes(target):
        report = compare(table, target, rows={"key": "id"})
        assert (report.error, report.source_rows, report.target_rows) == (None, length, length)
        assert (report.rows.only_source, report.rows.only_target) == (0, 0)
        by_column = report.rows.by_column.items()
        return {(name.lower(), edges[name.lower()].type): count for name, count in by_column}

    columns = {"id": "bigint"} | {name: edge.type for name, edge in edges.items()}
    table = side(system.create_table("edge_values", columns, rows(False)))
    assert changes(table) == {}
    assert changes(copy(0)) == {}, compare.differences
    assert changes(copy(1)) == {(name, edge.type): len(edge.values) + 1 for name, edge in edges.items()}


def test_counts_and_metrics_are_exact(system, compare, places):
    where = "dt = '20260228'"
    copy = places.table("duckdb", ORDER_COLUMNS, ORDERS, where=where)
    custom = {
        "source_sql": f"select count(*) from {system.orders} where {ALL_DAYS}",
        "target_sql": "select 8",
    }
    metrics = [{"column": "amount", "of": ["sum", "min", "max", "count", "avg"]}, {"name": "all", **custom}]
    report = compare(side(system.orders, where=where), copy, row_count={}, metrics=metrics)
    assert (report.error, report.source_rows, report.target_rows) == (None, 3, 3)
    assert [each.passed for each in report.metrics] == [True] * 5 + [False]
    found = [Decimal(each.source) for each in report.metrics]
    assert found[:4] + found[5:] == [
        Decimal("10000000010.24"),
        Decimal("-0.25"),
        Decimal("9999999999.99"),
        3,
        7,
    ]


def test_a_table_with_odd_names_is_compared(system, compare, places):
    column = system.entry.odd_column.replace('"', '""')
    copy = places.table("duckdb", f'id bigint, "{column}" text', [(1, "y")])
    where = f"{system.dialect.quote_name(system.entry.odd_column)} = 'x'"
    assert compare.counts(side(system.odd_table, where=where), copy) == (0, 0, 1, 0)


def test_the_differences_are_stored_and_replace_the_earlier_ones(system, compare, places):
    source = places.table("duckdb", ORDER_COLUMNS, ORDERS)
    for target_rows, differences in (CHANGED_ORDERS, 7), (ORDERS[:4] + ORDERS[5:], 1):
        target = places.table("duckdb", ORDER_COLUMNS, target_rows)
        report = compare(source, target, rows={"key": "id", "store": side("differences")})
        assert (report.error, report.rows.difference) == (None, differences)
    [[row]] = system.run("select source_row from differences where instance <> 'none'")
    assert json.loads(row)["note"] == ODD_TEXT


def test_a_missing_table_is_an_error_and_never_equal(system, compare):
    report = compare(side("nowhere"), side("nowhere"), row_count={})
    assert (report.passed, "nowhere" in report.error.lower()) == (False, True)
