"""A result travels through a real engine to every kind of task, and stays text."""

import grp
import json
import os

from tests.commands import PAST

TEXT = (
    """O'Neil "x" \\' $(touch run) `touch run` ${env:HOME} $${ $bizdate 100% %24 [/b]; drop table t; --\\"""
)
GROUP = grp.getgrgid(os.getgid()).gr_name
FILES = {
    "text.txt": f"text={TEXT}\n",
    "echo.py": "import os, sys\nprint('got=' + sys.argv[1], file=open(os.environ['DAWNLINE_RESULT'], 'a'))",
    "make.sql": "create table t (name varchar(200)); create table u (name varchar(200), n int);"
    " insert into t values ('${text}'); insert into u values ('${text}', 1); select name from t",
}
NODES = """
    survey: {shell: 'cat text.txt >> "$DAWNLINE_RESULT"'}
    python: {python: echo.py, params: {text: "${result:survey:text}"}}
    make:
      sql: {connection: db, file: make.sql, result: true}
      params: {text: "${result:python:got}"}
    shell:
      for_each: "${result:make:name}"
      shell: printf 'got=%s\\n' "$item" >> "$DAWNLINE_RESULT"
    query:
      for_each: "${result:make:name}"
      params: {filter: "name = '${item}'"}
      check: {connection: db, sql: "select count(*) from t where ${filter}", max_checks: 1}
    partition:
      for_each: "${result:make:name}"
      check: {connection: db, table: t, partition: {name: "${item}"}, max_checks: 1}
    refused:
      params: {n: "${result:make:name}"}
      check: {connection: db, sql: "select ${n}"}
    differs:
      for_each: "${result:make:name}"
      compare:
        source: {connection: db, table: t, where: "name = '${item}'"}
        target: {connection: db, table: u, where: "name <> '${item}'"}
        rows: {key: [name], store: {connection: db, table: found}}
"""


def test_a_result_stays_text_in_every_kind_of_task_on_workers(cluster, server):
    connection = json.dumps({"type": server.type, "url": server.url})
    site = cluster(NODES, f"state_group: {GROUP}\nconnections: {{db: {connection}}}", FILES)
    worker = site.worker()
    assert site.desk.run("run", "--day", PAST).code == 1
    shown = {name: site.desk.json("show", f"{name}@{PAST}") for name in site.desk.states()}
    assert {name for name, each in shown.items() if each["state"] != "succeeded"} == {"refused", "differs"}
    assert shown["shell"]["results"] == {"got": [TEXT]}
    assert "only a number is accepted" in shown["refused"]["reason"]
    assert server.rows("select instance from found") == [(f"{shown['differs']['id']}[{TEXT}]",)]
    logs = [file.read_text() for file in worker.machine.root.parent.rglob("*.log")]
    assert logs
    assert "\ufdd0" not in json.dumps([shown, logs], ensure_ascii=False)
    assert not (worker.machine.root / "run").exists()
