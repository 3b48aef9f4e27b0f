"""Microbatch models, unit tests of ephemeral models, seeds that are sources, and views, on PostgreSQL."""

from datetime import UTC, date, datetime, timedelta

from tests.dbt_projects import PROJECT_FILE, postgres_profile, write_dbt_project

FILES = {
    "dbt_project.yml": f"""{PROJECT_FILE}
data_tests: {{+store_failures: true}}
on-run-end: "{{{{ log('schemas: ' ~ schemas | sort | join(' '), true) if execute }}}}"
""",
    "seeds/prices.csv": "price\n5\n",
    "models/priced.sql": """{{ config(materialized='table') }}
        select price, {{ var('tolerance') * 2 }} as tolerance from {{ source('own', 'prices') }}""",
    "models/price_view.sql": "select * from {{ ref('priced') }}",
    "models/doubled.sql": """{{ config(materialized='ephemeral') }}
        select price * 2 as price from {{ ref('priced') }}""",
    "models/batches.sql": """
        {{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='day',
            event_time='day', batch_size='day', begin=var('begin')) }}
        select * from {{ source('own', 'events') }}""",
    "models/all.yml": """
        sources:
          - {name: own, schema: dw, tables: [{name: prices}, {name: events, config: {event_time: day}}]}
        models:
          - {name: priced, columns: [{name: price, data_tests: [not_null]}]}
        unit_tests:
          - name: doubles
            model: doubled
            given: [{input: "ref('priced')", format: sql, rows: select 1 as price}]
            expect: {format: sql, rows: select 2 as price}""",
}


def test_each_is_built_as_its_author_means_it(shell, dbt, postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_PASSWORD", postgres.password)
    today = datetime.now(UTC).date()
    old_day = today - timedelta(5)
    yesterday = today - timedelta(1)
    postgres.rows("create schema dw", "create table dw.events (day timestamp)")
    dawnline = shell()
    write_dbt_project(dawnline.root, dbt, FILES, postgres_profile(postgres))
    with (dawnline.root / "workflows/analytics.yaml").open("w") as workflow:
        values = f"{{begin: {old_day}, tolerance: 0.00001, holidays: {{{date(2026, 1, 1)}: new year}}}}"
        workflow.write(f"dbt: {{project: analytics, executable: {dbt}, vars: {values}}}")
    reply = dawnline.run("run", "--day", yesterday)
    assert reply.code == 0, reply
    (parent,) = dawnline.json("show", f"priced@{yesterday}")["parents"]
    assert parent["id"].startswith("prices@")
    assert postgres.rows("select price, tolerance::float from dw.price_view") == [(5, 0.00002)]
    assert "PASS doubled::doubles" in dawnline("logs", f"doubled_tests@{yesterday}").out
    assert "schemas: dw dw_dbt_test__audit" in dawnline("logs", f"analytics_on_run_end@{yesterday}").out
    assert "drops the views on it: price_view" in dawnline("rerun", f"priced@{yesterday}", "--dry-run").out

    postgres.rows(f"insert into dw.events values ('{old_day} 10:00'), ('{today} 00:00')")
    assert dawnline.run("run", "--day", old_day, "--node", "batches").code == 0
    assert postgres.rows("select day::date from dw.batches") == [(old_day,)]
