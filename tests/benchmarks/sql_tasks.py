"""Times the whole `dawnline run` of 200 small SQL nodes, as the median of three alternating runs."""

import json
import os
import subprocess
import sys
import time
from statistics import median

from tests.commands import DAWNLINE, PAST
from tests.projects import write_project
from tests.servers.databases import new_database, postgres_server

NODES = int(os.environ.get("NODES", "200"))
ROUNDS = 3
_ONE_PROCESS = """
import duckdb, sys
for script in sys.stdin:
    with duckdb.connect("warehouse.duckdb") as connection:
        connection.execute(script)
"""


def scripts(prefix):
    """Return each node's SQL, which makes one small table."""
    return {
        f"t{number}": f"create table {prefix}_{number} as select {number} as id, 'text' as name"
        for number in range(NODES)
    }


def timed(command, root, **options):
    began = time.perf_counter()
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - began


def time_dawnline(root, connection):
    """The project is new, so the time includes making its state and its first deploy."""
    nodes = {name: {"sql": {"connection": "dw", "text": text}} for name, text in scripts(root.name).items()}
    write_project(root, json.dumps(nodes), f"connections: {json.dumps({'dw': connection})}")
    return timed([*DAWNLINE, "run", "--day", PAST], root)


def time_make(root, login):
    # Debian's `psql` is a Perl script that picks a version. The real program is beside the server's.
    folder = subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
    psql = (
        f"{folder}/psql -X -v ON_ERROR_STOP=1 -h {login.host} -p {login.port} {login.database} {login.user}"
    )
    tasks = scripts(root.name)
    rules = [f'{name}:\n\t@{psql} -c "{text}"' for name, text in tasks.items()]
    root.mkdir()
    (root / "Makefile").write_text("\n".join([f"all: {' '.join(tasks)}", *rules]))
    alone = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return timed(["make", "-s", "-j8"], root, env=alone | {"PGPASSWORD": login.password})


def time_one_process(root):
    root.mkdir()
    text = "\n".join(scripts(root.name).values())
    return timed([sys.executable, "-c", _ONE_PROCESS], root, input=text, text=True)


def report(title, pairs):
    theirs, ours = map(median, zip(*pairs, strict=True))
    print(f"{title:44}{theirs:8.2f}s{ours:9.2f}s{ours / theirs:7.2f}x{2:7}x", flush=True)


def run(folder):
    print(f"{'against':44}{'theirs':>9}{'dawnline':>10}{'ratio':>8}{'target':>8}")
    with postgres_server(durable=True) as admin:
        login = new_database(admin)
        connection = {"type": "postgres", **login.settings}
        pairs = [
            (time_make(folder / f"make{n}", login), time_dawnline(folder / f"pg{n}", connection))
            for n in range(ROUNDS)
        ]
    report("PostgreSQL: make -j8 with psql", pairs)
    connection = {"type": "duckdb", "path": "warehouse.duckdb"}
    pairs = [
        (time_one_process(folder / f"one{n}"), time_dawnline(folder / f"duck{n}", connection))
        for n in range(ROUNDS)
    ]
    report("One DuckDB file: one process, opening it anew", pairs)
