"""Whole processes that compare two tables of 8 columns, of which 0.1% of the rows differ."""

import sys
from pathlib import Path
from statistics import median

import duckdb

from tests.benchmarks.dispatch import WITH_PEERS
from tests.benchmarks.orders import in_duckdb, measured, orders, our_command
from tests.servers.databases import postgres_server

PEER = [Path(sys.prefix, "peers/bin/python"), "-P", Path(__file__).parent / "peers/compare.py"]
RUNS = 5  # of ours and the join, in turn; the slow peers run once
COLUMNS = """id bigint primary key, customer integer, amount numeric(12, 2), score float8, status text,
    note text, placed timestamp, day date"""


def in_postgres(admin, folder, table, query):
    duckdb.sql(f"copy ({query}) to '{folder}/rows.csv' (header false)")
    with admin.connect() as connection:
        connection.execute(f"create table {table} ({COLUMNS})")
        with connection.cursor().copy(f"copy {table} from stdin (format csv)") as copy:
            copy.write((folder / "rows.csv").read_bytes())
        connection.execute(f"vacuum analyze {table}")
    return f"postgresql://{admin.user}@{admin.host}:{admin.port}/{admin.database}", table


def race(title, folder, source, target, expected, peers=("reladiff", "datacompy")):
    sides = ["#".join(source), "#".join(target)]
    commands = {"Dawnline": our_command(folder, source, target), "hand": [*PEER, "hand", *sides]}
    runs = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, command in commands.items():
            runs[name].append(measured(command))
    if WITH_PEERS:
        runs |= {name: [measured([*PEER, name, *sides])] for name in peers}
    print(title)
    seconds = {name: median(run[0] for run in its) for name, its in runs.items()}
    for name, its in runs.items():
        wrong = "" if its[0][2] == expected else f"  WRONG: {its[0][2]} rows differ, not {expected}"
        ratio = seconds[name] / seconds["hand"]
        print(
            f"  {name:10} {seconds[name]:6.2f} s  {ratio:5.2f}x  {max(r[1] for r in its):5.0f} MB{wrong}",
            flush=True,
        )


def run(folder):
    for name, order, peers in (("in order", "id", ("reladiff", "datacompy")), ("shuffled", "md5(note)", ())):
        local = [
            in_duckdb(folder / f"{len(order)}_{n}.duckdb", orders(5_000_000, n == 1, order)) for n in (0, 1)
        ]
        race(f"5M rows, both local, {name}", folder, *local, 5000, peers)
    with postgres_server() as admin:
        source, target = (in_postgres(admin, folder, f"t{n}", orders(1_000_000, n == 1)) for n in (0, 1))
        race("1M rows, both in PostgreSQL", folder, source, target, 1000)
        target = in_duckdb(folder / "copy.duckdb", orders(1_000_000, True))
        race("1M rows, PostgreSQL against DuckDB", folder, source, target, 1000)
