"""The tables that the comparison benchmarks read, and a measure of a whole process."""

import json
import subprocess
import sys

import duckdb

from tests.commands import DAWNLINE, PAST
from tests.projects import write_project


def orders(rows, changed, order="id", step=1):
    """Eight columns. With `changed`, one row in a thousand has another amount.

    A `step` that is a large prime gives the same rows in another order, without a sort.
    """
    return f"""select i as id, (hash(i) % 100000)::integer as customer,
        (hash(i, 1) % 1000000 / 100 + ({changed} and i % 1000 = 0)::integer)::decimal(12, 2) as amount,
        hash(i, 2) % 1000000 / 7 as score, ['new', 'paid', 'sent', 'done'][1 + i % 4] as status,
        md5(i::varchar) as note, timestamp '2026-01-01' + to_seconds(i) as placed,
        date '2026-01-01' + (i % 365)::integer as day
        from (select range * {step} % {rows} from range({rows})) r(i)
        {"" if order == "id" else f"order by {order}"}"""


def in_duckdb(file, query):
    with duckdb.connect(file) as connection:
        connection.execute(f"set enable_progress_bar = false; create table orders as {query}")
    return str(file), "orders"


def our_command(folder, source, target):
    """Each side is a place and a table."""
    names = {place: f"place{n}" for n, place in enumerate(dict.fromkeys([source[0], target[0]]))}
    connections = {
        name: {"type": "postgres", "url": place} if "://" in place else {"type": "duckdb", "path": place}
        for place, name in names.items()
    }
    sides = [{"connection": names[place], "table": table} for place, table in (source, target)]
    node = {"compare": {"source": sides[0], "target": sides[1], "rows": {"key": "id"}}}
    write_project(folder, f"copy: {json.dumps(node)}", f"connections: {json.dumps(connections)}")
    return [*DAWNLINE, "-C", folder, "compare", "copy", "--day", PAST, "--json"]


_PEAK = """import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:])
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def measured(command):
    """Seconds, peak megabytes, and how many rows it found to differ, or None if it failed."""
    # From a small process, since a new one inherits the peak of its parent.
    output = subprocess.run([sys.executable, "-c", _PEAK, *command], capture_output=True, text=True).stdout
    *answer, figures = output.splitlines()
    found = json.loads("".join(answer) or "null")
    differing = found["rows"] and found["rows"]["difference"] if isinstance(found, dict) else found
    return *map(float, figures.split()), differing
