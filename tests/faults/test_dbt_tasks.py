"""Real dbt on a real PostgreSQL, while models, the engine and the warm process are killed."""

import json
import os
import signal
from pathlib import Path

import duckdb
import psutil
import pytest

from tests.commands import PAST, wait_until
from tests.dbt_projects import PROJECT_FILE, postgres_profile, write_dbt_project, write_wrapper

LOCK = 4711
# Each run of a model leaves a row in `runs`, even if the model then fails.
COUNTED = (
    PROJECT_FILE
    + """
models:
  analytics:
    +materialized: table
    +pre-hook: {sql: "insert into public.runs values ('{{ this.name }}'); commit", transaction: false}
"""
)
WAITS = f"select pg_advisory_xact_lock_shared({LOCK})::text as waited_in_{{{{ this.name }}}}"


@pytest.fixture
def project(shell, dbt, postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_PASSWORD", postgres.password)
    postgres.rows("create table runs (model text)")

    def make(models, *, is_wrapped=False, files=None, **options):
        dawnline = shell()
        program = write_wrapper(dawnline.root, dbt) if is_wrapped else dbt
        texts = {f"models/{name}.sql": text for name, text in models.items()}
        texts |= {"dbt_project.yml": COUNTED, **(files or {})}
        write_dbt_project(dawnline.root, program, texts, postgres_profile(postgres), **options)
        return dawnline

    return make


@pytest.fixture
def release(postgres):
    """Make the models that run `WAITS` wait, until this function is called."""
    with postgres.connect() as connection:
        connection.execute(f"select pg_advisory_lock({LOCK})")
        yield connection.close


def runs(postgres):
    return sorted(model for (model,) in postgres.rows("select model from runs"))


def processes_of(dawnline, *words):
    def matches(process):
        line = process.info["cmdline"] or []
        return str(dawnline.root) in " ".join(line) and set(words) <= set(line)

    return [each for each in psutil.process_iter(["cmdline"]) if matches(each)]


def test_a_kill_ends_one_query_and_a_rerun_repeats_one_model(project, postgres, release):
    dawnline = project(
        {"killed": WAITS, "crashed": WAITS, "spared": WAITS, "child": "select * from {{ ref('killed') }}"}
    )
    run = dawnline.start("run", "--day", PAST)
    wait_until(
        lambda: all(postgres.is_running(f"waited_in_{name}") for name in ("killed", "crashed", "spared")), 120
    )
    dawnline.json("kill", f"killed@{PAST}", "--yes")
    wait_until(lambda: dawnline.states()["killed"] == "killed")
    assert not postgres.is_running("waited_in_killed")

    (task,) = processes_of(dawnline, "task", "crashed")
    task.kill()
    wait_until(lambda: dawnline.states()["crashed"] == "lost", 120)
    assert not postgres.is_running("waited_in_crashed")
    assert "query was cancelled" in dawnline.json("show", f"crashed@{PAST}")["reason"]

    assert postgres.is_running("waited_in_spared")
    release()
    assert run.wait(60) == 1
    assert dawnline.states() == {
        "killed": "killed",
        "crashed": "lost",
        "spared": "succeeded",
        "child": "waiting",
    }
    dawnline.json("rerun", f"killed@{PAST}", "--yes")
    dawnline.run("run", "--day", PAST)
    assert runs(postgres) == ["child", "crashed", "killed", "killed", "spared"]


def test_a_dbt_command_is_killed_with_its_query_too(project, postgres, release):
    dawnline = project({"killed": WAITS}, is_wrapped=True)
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: postgres.is_running("waited_in_killed"), 120)
    dawnline.json("kill", f"killed@{PAST}", "--yes")
    run.wait(60)
    assert dawnline.states() == {"killed": "killed"}
    assert not postgres.is_running("waited_in_killed")


def test_a_wrapper_that_ends_without_stopping_dbt_is_not_called_killed(project, postgres, release, dbt):
    dawnline = project({"killed": WAITS}, is_wrapped=True)
    dawnline.json("deploy", "--yes")
    (dawnline.root / "dbt-wrapper").write_text(f'#!/bin/sh\n{dbt} "$@" >/dev/null 2>&1 &\nwait\n')
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: postgres.is_running("waited_in_killed"), 120)
    dawnline("kill", f"killed@{PAST}", "--yes")
    run.wait(60)
    shown = dawnline.json("show", f"killed@{PAST}")
    assert shown["state"] == "lost"
    assert "may still be running" in shown["reason"]


def test_no_model_runs_twice_when_the_engine_and_the_warm_process_die(project, postgres, release):
    fails_late = f"select 1 / length(waited_in_bad) as x from ({WAITS}) waited"
    dawnline = project({"good": WAITS, "bad": fails_late, "child": "select * from {{ ref('good') }}"})
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: postgres.is_running("waited_in_good") and postgres.is_running("waited_in_bad"), 120)
    (wrapper,) = processes_of(dawnline, "wrapper", "good")
    os.kill(wrapper.ppid(), signal.SIGKILL)
    run.kill()
    run.wait()
    release()
    assert dawnline.run("run", "--day", PAST).code == 1
    assert dawnline.states() == {"good": "succeeded", "bad": "failed", "child": "succeeded"}
    assert runs(postgres) == ["bad", "child", "good"]


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_model_waits_while_another_program_has_the_database_file(shell, dbt, is_wrapped):
    dawnline = shell()
    program = write_wrapper(dawnline.root, dbt) if is_wrapped else dbt
    write_dbt_project(dawnline.root, program, {"models/orders.sql": "select 1 as id"})
    with duckdb.connect(dawnline.root / "analytics/warehouse.duckdb"):
        run = dawnline.start("run", "--day", PAST)
        logs = dawnline.root / ".dawnline/logs"
        wait_until(lambda: any("waiting for the" in log.read_text() for log in logs.glob("*/*")), 120)
    assert run.wait(120) == 0
    assert dawnline.json("show", f"orders@{PAST}")["attempts"] == 1


@pytest.mark.parametrize("state_url", ["postgres"], indirect=True)
def test_a_version_keeps_its_files_and_no_secret(project, postgres, state_url, monkeypatch):
    """With a shared database, the files reach a worker through it."""
    monkeypatch.setenv("STATE_URL", state_url)
    monkeypatch.setenv("REGION", "north-7Zq")
    model = """{{ config(materialized='incremental') }}
        {{ log(env_var('WAREHOUSE_PASSWORD') if execute, true) }}
        select '{{ var("day") }}' as day, {{ edition() }} as edition, '{{ var("region") }}' as region
        where {{ var("is_off") is false and var("limit") + 1 == 3 }}"""
    macro = "{% macro edition() %}1{% endmacro %}"
    dawnline = project(
        {"days": model},
        files={
            "dbt_project.yml": f"{COUNTED}macro-paths: [../common]\n",
            "../common/edition.sql": macro,
            ".env": f"PASSWORD={postgres.password}",
        },
        keys={"vars": {"day": "${yyyy-mm-dd}", "region": "${env:REGION}", "is_off": False, "limit": 2}},
        settings="database: ${env:STATE_URL}",
    )
    edition = dawnline.root / "common/edition.sql"
    dawnline.json("deploy", "--yes")
    edition.write_text(macro.replace("1", "2"))
    assert dawnline.run("run", "--day", "2025-03-10").code == 0
    dawnline.json("deploy", "--yes")
    assert dawnline.run("run", "--day", "2025-03-11").code == 0
    dawnline.json("rollback", "1", "--yes")
    edition.unlink()
    assert dawnline.run("backfill", "--from", "2025-03-12", "--to", "2025-03-13", "--yes", "--wait").code == 0
    assert postgres.rows("select day, edition from dw.days where region = 'north-7Zq' order by 1") == [
        *(("2025-03-09", 1), ("2025-03-10", 2), ("2025-03-11", 1), ("2025-03-12", 1))
    ]
    log = dawnline("logs", f"days@{PAST}").out
    assert "***" in log
    assert "'${env:REGION}' as region" in log
    kept = [*(dawnline.root / ".dawnline").rglob("*"), *Path(os.environ["XDG_CACHE_HOME"]).rglob("*")]
    for secret in (postgres.password, json.dumps(postgres.password)[1:-1], "north-7Zq"):
        assert [path for path in kept if path.is_file() and secret.encode() in path.read_bytes()] == []
