"""Whole processes that compare 1,000 rows of many columns, against the same in two Parquet files."""

import json
from statistics import median

import duckdb

from tests.benchmarks.orders import in_duckdb, measured
from tests.commands import DAWNLINE, PAST
from tests.projects import write_project

ROWS = 1000
RUNS = 3
VALUES = (
    "(hash(i, {n}) % 100000)::integer",
    "(hash(i, {n}) % 1000000 / 100)::decimal(12, 2)",
    "hash(i, {n}) % 1000000 / 7",
    "date '2026-01-01' + (hash(i, {n}) % 365)::integer",
    "timestamp '2026-01-01' + to_seconds(hash(i, {n}) % 10000000)",
    "'note ' || hash(i, {n}) % 1000",
)
PAIRS = (("parquet", "parquet"), ("csv", "csv"), ("csv", "parquet"), ("csv", "duckdb"))


def wide_rows(columns, changed):
    """Columns of six types, with a tenth of the cells empty. With `changed`, one row in 100 is different."""
    values = [
        f"if(hash(i, {n}, 0) % 10 = 0, null, {VALUES[n % len(VALUES)].format(n=n)}) as value_{n}"
        for n in range(1, columns)
    ]
    seed = f"if({changed} and id % 100 = 0, -id - 1, id)"
    return f"select id, {', '.join(values)} from (select id, {seed} as i from range({ROWS}) r(id))"


def write_sides(folder, columns):
    """Write each side in each format, and a project with a node for each pair of formats."""
    folder.mkdir()
    sides = {}
    connections = {}
    for role in ("source", "target"):
        file, table = in_duckdb(folder / f"{role}.duckdb", wide_rows(columns, role == "target"))
        connections[role] = {"type": "duckdb", "path": file}
        sides[role, "duckdb"] = {"connection": role, "table": table}
        with duckdb.connect(file) as connection:
            for format in ("csv", "parquet"):
                connection.execute(f"copy {table} to '{folder}/{role}.{format}'")
                sides[role, format] = {"file": f"{role}.{format}"}
    nodes = []
    for source, target in PAIRS:
        compare = {
            "source": sides["source", source],
            "target": sides["target", target],
            "rows": {"key": "id"},
        }
        nodes.append(f"{source}_{target}: {json.dumps({'compare': compare})}")
    write_project(folder, "\n".join(nodes), f"connections: {json.dumps(connections)}")


def run(folder):
    for columns in (100, 1000):
        project = folder / str(columns)
        write_sides(project, columns)
        runs = {pair: [] for pair in PAIRS}
        for _ in range(RUNS):
            for pair in PAIRS:
                command = [*DAWNLINE, "-C", project, "compare", "_".join(pair), "--day", PAST, "--json"]
                runs[pair].append(measured(command))
        print(f"{columns:,} columns")
        seconds = {pair: median(run[0] for run in its) for pair, its in runs.items()}
        for pair, its in runs.items():
            wrong = "" if its[0][2] == ROWS // 100 else f"  WRONG: {its[0][2]} rows differ"
            ratio = seconds[pair] / seconds[PAIRS[0]]
            peak = max(run[1] for run in its)
            name = " against ".join(pair)
            print(f"  {name:24} {seconds[pair]:6.2f} s  {ratio:5.2f}x  {peak:5.0f} MB{wrong}", flush=True)
