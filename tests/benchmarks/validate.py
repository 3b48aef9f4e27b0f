"""`validate` and `deploy` of 3,000 SQL nodes after one edit, and `validate` of a 7 MB insert."""

import os
import subprocess
import sys
from typing import NamedTuple

NODES = 3000
NODES_IN_WORKFLOW = 100
INSERT_BYTES = 7_000_000
SETTINGS = "project: shop\nconnections:\n  dw: {type: duckdb, path: dw.duckdb}\n"

SMALL_SQL = "insert into t{number} select id, amount from {first} where day = '${{bizdate}}';\n"
MODEST_SQL = """\
-- Builds t{number} for one day.
delete from t{number} where day = '${{bizdate}}';

insert into t{number} (day, customer_id, region, orders, amount, refunded, size, place)
with paid as (
    select o.customer_id, o.region, o.id, o.amount * coalesce(o.rate, 1) as amount
    from {first} o
    where o.day = '${{bizdate}}' and o.status in ('paid', 'shipped') and o.amount > 0
), refunds as (
    select r.order_id, sum(r.amount) as amount
    from {second} r
    where r.day = '${{bizdate}}' and r.reason not like 'test%'
    group by r.order_id
)
select
    '${{bizdate}}',
    p.customer_id,
    upper(trim(p.region)) as region,
    count(distinct p.id) as orders,
    round(sum(p.amount), 2) as amount,
    sum(coalesce(f.amount, 0)) as refunded,
    case when sum(p.amount) > 1000 then 'large' when sum(p.amount) > 100 then 'medium' else 'small' end,
    row_number() over (partition by p.region order by sum(p.amount) desc) as place
from paid p
left join refunds f on f.order_id = p.id
group by p.customer_id, p.region;
"""


class Cost(NamedTuple):
    processor_seconds: float
    megabytes: float


def measure(root, *arguments):
    """Run a command. Each project has a cache of its own, so the first command finds it empty."""
    command = [sys.executable, "-m", "dawnline.tui.cli", "-C", root, *arguments]
    environment = os.environ | {"XDG_CACHE_HOME": f"{root}-cache"}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def write_nodes(root, template, *, is_inline):
    """Write the project. Return the file that holds the SQL of the last node."""
    (root / "workflows").mkdir(parents=True)
    (root / "sql").mkdir()
    (root / "dawnline.yaml").write_text(SETTINGS)
    for start in range(0, NODES, NODES_IN_WORKFLOW):
        lines = ["defaults:", "  sql: {connection: dw}", "nodes:"]
        workflow = root / f"workflows/w{start}.yaml"
        for number in range(start, start + NODES_IN_WORKFLOW):
            first, second = (f"t{number // part}" if number else "raw.orders" for part in (2, 3))
            sql = template.format(number=number, first=first, second=second)
            lines += [f"  build{number}:", "    sql:"]
            if is_inline:
                lines += ["      text: |", *(f"        {line}" for line in sql.splitlines())]
            else:
                lines.append(f"      file: sql/t{number}.sql")
                (root / f"sql/t{number}.sql").write_text(sql)
        workflow.write_text("\n".join(lines) + "\n")
    return workflow if is_inline else root / f"sql/t{NODES - 1}.sql"


def edit_last_query(file):
    before, _, after = file.read_text().rpartition("'${bizdate}'")
    file.write_text(f"{before}trim('${{bizdate}}'){after}")


def write_insert(root, size, *, is_one_statement):
    rows = []
    length = 0
    while length < size:
        number = len(rows)
        row = f"({number}, 'customer {number}', {number % 997}.50, '2025-03-{number % 28 + 1:02}', null)"
        if not is_one_statement:
            row = f"insert into customers values {row};"
        rows.append(row)
        length += len(row) + 2
    sql = "insert into customers values\n" + ",\n".join(rows) if is_one_statement else "\n".join(rows)
    (root / "workflows").mkdir(parents=True)
    (root / "dawnline.yaml").write_text(SETTINGS)
    (root / "workflows/seed.yaml").write_text("nodes:\n  seed:\n    sql: {connection: dw, file: seed.sql}\n")
    (root / "seed.sql").write_text(sql)


def _run_edits(folder):
    print(f"{f'{NODES:,} nodes, processor time':34}{'first':>8}{'after an edit':>15}{'ratio':>8}")
    shapes = {
        "files of 26 lines": (MODEST_SQL, False),
        "`text` of 26 lines": (MODEST_SQL, True),
        "files of one line": (SMALL_SQL, False),
    }
    for command in (["validate"], ["deploy", "--yes"]):
        for number, (name, (template, is_inline)) in enumerate(shapes.items()):
            root = folder / f"{command[0]}{number}"
            last_file = write_nodes(root, template, is_inline=is_inline)
            first = measure(root, *command).processor_seconds
            edit_last_query(last_file)
            second = measure(root, *command).processor_seconds
            print(
                f"{f'{command[0]}, {name}':34}{first:7.2f}s{second:14.2f}s{second / first:7.2f}x", flush=True
            )


def _run_inserts(folder):
    print(f"\n{'validate, against one row':34}{'processor':>10}{'ratio':>8}{'memory':>10}{'ratio':>8}")
    write_insert(folder / "row", 1, is_one_statement=True)
    row = measure(folder / "row", "validate")
    for name, is_one_statement in (("7 MB in one insert", True), ("7 MB in an insert for each row", False)):
        root = folder / f"insert{is_one_statement}"
        write_insert(root, INSERT_BYTES, is_one_statement=is_one_statement)
        cost = measure(root, "validate")
        print(
            f"{name:34}{cost.processor_seconds:9.2f}s{cost.processor_seconds / row.processor_seconds:7.1f}x"
            f"{cost.megabytes:7.0f} MB{cost.megabytes / row.megabytes:7.1f}x",
            flush=True,
        )


def run(folder):
    _run_edits(folder)
    _run_inserts(folder)
