"""A day builds the same tables as `dbt build` does."""

import json

import pytest

from tests.commands import PAST
from tests.dbt_projects import (
    DUCKDB,
    RAW_TABLES,
    SHOP,
    DuckDbFile,
    dbt_build,
    postgres_profile,
    tables_in,
    write_dbt_project,
    write_wrapper,
)
from tests.servers.databases import new_database

BIZDATE = "2025-03-09"


@pytest.fixture
def both(shell, dbt, request, monkeypatch):
    """Return a function that runs the shop in both ways, and returns Dawnline's shell and the tables."""

    def prepare(system, faults, is_wrapped):
        dawnline = shell()
        if system == "postgres":
            database = new_database(request.getfixturevalue("postgres_admin"))
            monkeypatch.setenv("WAREHOUSE_PASSWORD", database.password)
        else:
            database = DuckDbFile(dawnline.root)
        profile = postgres_profile(database) if system == "postgres" else DUCKDB
        program = write_wrapper(dawnline.root, dbt) if is_wrapped else dbt
        keys = {"vars": {"day": "${yyyy-mm-dd}", "faults": faults}}
        write_dbt_project(dawnline.root, program, SHOP, profile, keys=keys)
        database.rows(*RAW_TABLES)
        return dawnline, database

    def run(system, faults, *, is_wrapped=False):
        reference, expected = prepare(system, faults, False)
        built = dbt_build(reference.root, dbt, "--vars", json.dumps({"day": BIZDATE, "faults": faults}))
        dawnline, database = prepare(system, faults, is_wrapped)
        reply = dawnline.run("run", "--day", PAST, timeout=600)
        assert reply.code == built.returncode, (reply, built.stdout)
        tables = tables_in(database)
        assert tables == tables_in(expected)
        assert tables["dw.hook_log"].count(("start",)) == 1
        assert ("a warm dbt process is not possible" in dawnline("logs", f"orders@{PAST}").out) == is_wrapped
        return dawnline, tables

    return run


def others_than_succeeded(dawnline):
    return {node: state for node, state in dawnline.states().items() if state != "succeeded"}


@pytest.mark.parametrize("system", ["duckdb", "postgres"])
def test_all_is_built_and_a_test_that_only_warns_is_shown(both, system):
    dawnline, tables = both(system, ["warning"])
    assert tables["dw_marts.revenue"] == [(12, BIZDATE)]
    assert ("end dw,dw_marts",) in tables["dw.hook_log"]
    assert others_than_succeeded(dawnline) == {}
    shown = dawnline.json("show", f"order_count@{PAST}")
    assert shown["reason"] == "warning: 1 test warned: count_is_usual (1 row)"
    assert dawnline.json("show", f"report@{PAST}")["reason"] is None


def test_a_failing_model_holds_back_only_its_descendants(both):
    dawnline, tables = both("duckdb", ["model"])
    assert "dw_marts.revenue" in tables
    held = dict.fromkeys(["customer_history", "customer_count", "orders_have_customers", "report"], "waiting")
    assert others_than_succeeded(dawnline) == {"customers": "failed", **held}
    assert "no_such_column" in dawnline.json("show", f"customers@{PAST}")["reason"]
    assert "select 1 as id, code as country , no_such_column" in dawnline("logs", f"customers@{PAST}").out


def test_a_failing_test_fails_the_node_of_its_model(both):
    dawnline, tables = both("postgres", ["test"])
    assert "dw.order_count" in tables
    assert others_than_succeeded(dawnline) == {"order_count": "failed", "report": "waiting"}
    shown = dawnline.json("show", f"order_count@{PAST}")
    assert shown["reason"] == "1 test failed: count_is_right (1 row)"
    assert shown["attempts"] == 3  # Its `meta` asks for two retries.
    assert "Compiled SQL of count_is_right" in dawnline("logs", f"order_count@{PAST}").out


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_tests_that_belong_to_no_single_model_hold_back_what_dbt_skips(both, is_wrapped):
    dawnline, tables = both("postgres", ["source", "ephemeral", "two models"], is_wrapped=is_wrapped)
    assert {"dw.order_count", "dw.customer_count"} <= tables.keys()
    assert others_than_succeeded(dawnline) == {
        **dict.fromkeys(["raw.stock_tests", "paid_orders_tests", "orders_have_customers"], "failed"),
        **dict.fromkeys(["stock", "revenue", "report"], "waiting"),
    }
