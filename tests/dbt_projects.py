"""Small dbt projects inside a Dawnline project, and the tables that they build."""

import json
import subprocess
from textwrap import dedent

import duckdb

from tests.projects import write_project

DUCKDB = {"type": "duckdb", "path": "warehouse.duckdb", "schema": "dw"}
DUCKDB_CONNECTION = "connections: {dw: {type: duckdb, path: analytics/warehouse.duckdb}}"
PROJECT_FILE = "name: analytics\nversion: '1.0'\nprofile: analytics\n"

# Each name in the var `faults` breaks one thing.
SHOP = {
    "dbt_project.yml": PROJECT_FILE
    + """
models: {analytics: {+materialized: table}}
on-run-start:
  - create table if not exists {{ target.schema }}.hook_log (event text)
  - insert into {{ target.schema }}.hook_log values ('start')
on-run-end: "{{ log_end(results, schemas) }}"
""",
    "macros/shop.sql": """
        {% macro has_fault(name) %}{{ return(name in var('faults', [])) }}{% endmacro %}
        {% macro log_end(results, schemas) %}
          insert into {{ target.schema }}.hook_log values ('end {{ schemas | sort | join(",") }}')
          {% for result in results if result.node.resource_type == 'model' and result.status != 'skipped' %}
            , ('{{ result.node.name }} {{ result.status }}')
          {% endfor %}
        {% endmacro %}
        {% test fails_on(model, fault) %}
          select * from {{ model }} where {{ has_fault(fault) }}
        {% endtest %}""",
    "seeds/countries.csv": "code,name\nde,Germany\ncn,中国\n",
    "snapshots/customer_history.sql": """
        {% snapshot customer_history %}
        {{ config(unique_key='id', strategy='check', check_cols=['country']) }}
        select * from {{ ref('customers') }}
        {% endsnapshot %}""",
    "models/paid_orders.sql": """
        {{ config(materialized='ephemeral') }} select * from {{ ref('orders') }} where amount > 0""",
    "models/orders.sql": """
        {{ config(materialized='view') }} select * from {{ source('raw', 'orders') }}""",
    "models/customers.sql": """
        select 1 as id, code as country {{ ', no_such_column' if has_fault('model') }}
        from {{ ref('countries') }} where code = 'de'""",
    "models/order_count.sql": "select count(*) as orders from {{ ref('orders') }}",
    "models/customer_count.sql": "select count(*) as customers from {{ ref('customers') }}",
    "models/daily sales/revenue.sql": """
        {{ config(materialized='incremental', schema='marts') }}
        select '{{ var("day") }}' as day, sum(amount) as amount from {{ ref('paid_orders') }}""",
    "models/report.sql": """
        select * from {{ ref('order_count') }}, {{ ref('customer_count') }}""",
    "models/stock.sql": "select * from {{ source('raw', 'stock') }}",
    "tests/orders_have_customers.sql": """
        select 1 from {{ ref('orders') }}, {{ ref('customers') }} where {{ has_fault('two models') }}""",
    "models/shop.yml": """
        sources:
          - name: raw
            tables:
              - name: orders
              - name: stock
                data_tests: [{fails_on: {arguments: {fault: source}}}]
        models:
          - name: paid_orders
            data_tests: [{fails_on: {arguments: {fault: ephemeral}}}]
          - name: order_count
            description: How many orders there are.
            config: {meta: {dawnline: {owner: finance, retries: 2, priority: 3}}}
            data_tests:
              - fails_on: {name: count_is_right, arguments: {fault: test}}
              - fails_on: {name: count_is_usual, arguments: {fault: warning}, config: {severity: warn}}
        unit_tests:
          - name: counts_customers
            model: customer_count
            given: [{input: "ref('customers')", rows: [{id: 1}, {id: 2}]}]
            expect: {rows: [{customers: 2}]}
        exposures:
          - name: morning_dashboard
            type: dashboard
            owner: {name: finance}
            depends_on: ["ref('report')", "ref('paid_orders')"]""",
}
RAW_TABLES = (
    "create schema raw",
    "create table raw.orders as select 1 as id, 5 as amount union all select 2, 7",
    "create table raw.stock as select 3 as pieces",
)


def postgres_profile(login):
    settings = login.settings | {"port": login.port, "password": "{{ env_var('WAREHOUSE_PASSWORD') }}"}
    return {"type": "postgres", "schema": "dw", **settings}


def write_dbt_project(root, program, files, profile=DUCKDB, *, keys=None, workflow="", settings=""):
    """Write `files` to the folder `analytics`. `keys` go under `dbt`, and `workflow` follows them."""
    profiles = json.dumps({"analytics": {"target": "prod", "outputs": {"prod": profile}}}, indent=1)
    files = {"dbt_project.yml": PROJECT_FILE, "profiles.yml": profiles, **files}
    texts = {f"analytics/{path}": dedent(text).lstrip("\n") for path, text in files.items()}
    block = {"project": "analytics", "executable": str(program), **(keys or {})}
    texts["workflows/analytics.yaml"] = f"dbt: {json.dumps(block)}\n{dedent(workflow)}"
    return write_project(root, {}, settings, texts)


def write_wrapper(root, program):
    """Return a program that starts dbt, and adds a line to `calls.txt` each time."""
    wrapper = root / "dbt-wrapper"
    wrapper.write_text(f'#!/bin/sh\necho "$1" >>{root}/calls.txt\nexec {program} "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


def dbt_build(root, program, *options):
    command = [program, "build", "--no-write-json", *options]
    return subprocess.run(command, cwd=root / "analytics", capture_output=True, text=True)


class DuckDbFile:
    """Reads the database file as `Login` reads a server."""

    def __init__(self, root):
        self._path = root / "analytics/warehouse.duckdb"

    def rows(self, *statements):
        with duckdb.connect(self._path) as connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


def tables_in(database):
    """Return the rows of each table that dbt has built, without the columns that hold times."""
    columns = database.rows(
        """select table_schema || '.' || table_name,
            string_agg('"' || column_name || '"', ',' order by column_name)
        from information_schema.columns where table_schema like 'dw%' and column_name not like 'dbt_%'
        group by 1"""
    )
    return {table: sorted(database.rows(f"select {names} from {table}")) for table, names in columns}
