"""Whole processes that compare 1M rows in a warehouse, against only reading them with the drivers."""

import json
import os
import sys
from contextlib import closing, contextmanager
from statistics import mean
from typing import NamedTuple

from impala.dbapi import connect as connect_to_spark

from tests.benchmarks.orders import in_duckdb, measured
from tests.commands import DAWNLINE, PAST
from tests.projects import write_project
from tests.servers.hive import running_spark
from tests.servers.trino import running_trino

ROWS = 1_000_000
RUNS = 2  # of each command, in turn
_READ_DUCKDB = """
import duckdb
cursor = duckdb.connect({file!r}, read_only=True)
cursor.execute("set enable_progress_bar = false; select * from orders")
while cursor.fetchmany(10_000):
    pass
"""
_READ_TABLE = """
{connect}
cursor.execute("select * from {table}")
while cursor.fetchmany(10_000):
    pass
"""


class BenchedWarehouse(NamedTuple):
    """A running server with the tables `orders` and `changed_orders`."""

    keys: dict  # its connection in dawnline.yaml
    connect: str  # Python that sets `cursor`, with only the driver


def orders_sql(
    numbers, changed, text="varchar", placed="date_add('second', i, timestamp '2026-01-01 00:00:00')"
):
    """Return a query that gives the same rows in every system. `numbers` has the column `i`, from 0.

    With `changed`, one row in a thousand has another amount.
    """
    change = "case when i % 1000 = 0 then 1 else 0 end" if changed else "0"
    return f"""select i as id, cast(i * 7919 % 100000 as integer) as customer,
        cast(cast(i * 104729 % 1000000 + {change} as decimal(12, 0)) * 0.01 as decimal(12, 2)) as amount,
        cast(i * 15485863 % 1000000 as double) / 7 as score,
        case i % 4 when 0 then 'new' when 1 then 'paid' when 2 then 'sent' else 'done' end as status,
        'the note of order ' || cast(i * 2654435761 as {text}) as note,
        {placed} as placed, cast({placed} as date) as day
        from {numbers}"""


@contextmanager
def trino():
    with running_trino(java_options=["-Xmx3g"]) as server:
        schema = server.new_schema()
        numbers = f"""(select a * 1000 + b as i
            from unnest(sequence(0, {ROWS // 1000 - 1})) x (a), unnest(sequence(0, 999)) y (b))"""
        for table, changed in (("orders", False), ("changed_orders", True)):
            server.run(f"create table {schema}.{table} as {orders_sql(numbers, changed)}")
        keys = server.settings | {"schema": schema}
        connect = (
            f"import trino.dbapi; cursor = trino.dbapi.connect(**{keys | {'port': server.port}}).cursor()"
        )
        yield BenchedWarehouse({"type": "trino", **keys}, connect)


@contextmanager
def spark():
    with running_spark(memory="3g", compiler="-XX:+TieredCompilation") as server:
        login = server.settings | {"port": int(server.settings["port"]), "auth_mechanism": "PLAIN"}
        placed = "timestampadd(second, i, timestamp_ntz '2026-01-01 00:00:00')"
        with closing(connect_to_spark(**login)) as connection, connection.cursor() as cursor:
            for table, changed in (("orders", False), ("changed_orders", True)):
                rows = orders_sql(f"range({ROWS}) r (i)", changed, "string", placed)
                cursor.execute(f"create table {table} using parquet as {rows}")
        connect = f"import impala.dbapi; cursor = impala.dbapi.connect(**{login}).cursor()"
        yield BenchedWarehouse({"type": "hive", **server.settings}, connect)


WAREHOUSES = {"Spark": spark, "Trino": trino}


def race(title, folder, connections, target, reading):
    """Compare the warehouse's `orders` with the target. `reading` is Python that only reads both sides."""
    node = {"source": {"connection": "warehouse", "table": "orders"}, "target": target, "rows": {"key": "id"}}
    write_project(folder, f"copy: {json.dumps({'compare': node})}", f"connections: {json.dumps(connections)}")
    ours = [*DAWNLINE, "-C", folder, "compare", "copy", "--day", PAST, "--json"]
    drivers = [sys.executable, "-P", "-c", f"{reading}\nprint(0)"]
    runs = [(measured(ours), measured(drivers)) for _ in range(RUNS)]
    assert all(run[0][2] == ROWS // 1000 and run[1][2] == 0 for run in runs), runs
    our_seconds, driver_seconds = (mean(run[n][0] for run in runs) for n in (0, 1))
    print(
        f"  {title:32} drivers {driver_seconds:5.1f} s  Dawnline {our_seconds:5.1f} s"
        f"  {our_seconds / driver_seconds:4.2f}x  {max(run[0][1] for run in runs):4.0f} MB",
        flush=True,
    )


def run(folder):
    """WAREHOUSE=Trino in the environment picks one system."""
    placed = "timestamp '2026-01-01' + to_seconds(i)"
    file, _ = in_duckdb(folder / "copy.duckdb", orders_sql(f"range({ROWS}) r(i)", True, placed=placed))
    for name, start in WAREHOUSES.items():
        if os.environ.get("WAREHOUSE", name) != name:
            continue
        with start() as warehouse:
            connections = {"warehouse": warehouse.keys, "copy": {"type": "duckdb", "path": file}}
            read_source = _READ_TABLE.format(connect=warehouse.connect, table="orders")
            target = {"connection": "copy", "table": "orders"}
            reading = read_source + _READ_DUCKDB.format(file=file)
            race(f"{name} against DuckDB", folder, connections, target, reading)
            target = {"connection": "warehouse", "table": "changed_orders"}
            reading = read_source + _READ_TABLE.format(connect=warehouse.connect, table="changed_orders")
            race(f"Both in {name}", folder, connections, target, reading)
