"""The schemas take whatever `validate` takes, however a parser types it, and refuse plain mistakes."""

import json
import re
from pathlib import Path
from typing import Annotated, ClassVar

import pytest
import yaml
from jsonschema import Draft7Validator
from pydantic import BeforeValidator, Field

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.keys.settings import SettingsFile
from dawnline.core.config.schema.file_schemas import FILES, schema_of
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import Duration
from tests.core.config.projects import SETTINGS, load, nodes
from tests.docs.manual import as_file, blocks_of

CHECKOUT = Path(__file__).parents[3]
VALIDATORS = {kind: Draft7Validator(json.loads(json.dumps(schema_of(kind)))) for kind in FILES}


class Yaml12(yaml.SafeLoader):
    """The core schema of YAML 1.2, with merge keys, as editors read it."""

    yaml_implicit_resolvers: ClassVar = {}


for tag, pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    Yaml12.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)


def complaints(kind, text):
    """Under YAML 1.2, then under YAML 1.1."""
    documents = (yaml.load(text, loader) for loader in (Yaml12, yaml.SafeLoader))
    return [[error.message for error in VALIDATORS[kind].iter_errors(each)] for each in documents]


def examples():
    for path in sorted(CHECKOUT.glob("sample_data/**/*.yaml")):
        if path.name == "dawnline.yaml" or path.parent.name == "workflows":
            kind = "project" if path.name == "dawnline.yaml" else "workflow"
            yield pytest.param(kind, path.read_text(), id=str(path.relative_to(CHECKOUT)))
    for block in blocks_of("yaml"):
        yield pytest.param(*as_file(block.text), id=str(block))


@pytest.mark.parametrize("kind", FILES)
def test_it_is_a_schema_that_refers_to_nothing_outside_itself(kind):
    Draft7Validator.check_schema(schema_of(kind))
    assert all(ref.startswith("#/") for ref in re.findall(r'"\$ref": "(.*?)"', json.dumps(schema_of(kind))))


@pytest.mark.parametrize(("kind", "text"), list(examples()))
def test_the_samples_and_the_manuals_examples_pass(kind, text):
    assert complaints(kind, text) == [[], []]


COMPARE = "compare: {source: {file: a.csv%s}, target: {file: b.csv}, %s}"
NODE_KEYS = [
    "",
    "shell: true",
    "shell: 1",
    "owner: , after: ~, retries: null, paused: , timezone: , rerun: ",
    "after: 007, previous: self, outputs: 2026, uses: warehouse",
    "after: [007, {node: no, match: ALL}, {node: 007, from: -24h, to: 0}]",
    "after: {node: no, from: -1h 30m}",
    "params: {a: 1, b: no, c: 2026-03-01, d: , e: 13:00, f: 1.10, on: true}",
    "params: {<<: {a: 1}, b: 2}, <<: {retries: 1}",
    "retries: '2', priority: 08, max_parallel: 1_000",
    "paused: yes",
    "paused: 'Off'",
    "paused: 1",
    "rerun: Never, catchup: none",
    "retry_delay: 0, timeout: 1H30M, expected: 1.5 h",
    "valid_from: 20260301, valid_until: 2026-12-31",
    "valid_from: 2026/3/1, timezone: Europe/Berlin",
    *(
        f"schedule: '{schedule}'"
        for schedule in ("Weekly mon,fri 13:00", "@daily", "*/5 * * * *", "00 15 00-23/1 * * ?", "ｄａｉｌｙ")
    ),
    "check: {path: a, until: 13:00, every: 1m, for: 2h}",
    "check: {connection: warehouse, table: t, partition: dt=1/hh=2, until: 04:00:30}",
    "check: {connection: warehouse, table: t, partition: {dt: 20260301}}",
    "sql: {connection: warehouse, text: select 1, parse: no, file: }",
    *(
        COMPARE % ("", f"rows: {{}}, row_count: {rule}")
        for rule in ("", "''", "true", "no", "5", "0.1%", "{within: 1e-3}")
    ),
    COMPARE % (", null_as: [NULL, ~, -1], format: CSV, decimal: ',', delimiter: tab", "metrics: {of: SUM}"),
    COMPARE
    % (
        "",
        "rows: {key: id, ignore: [null_vs_zero, {precision: 2}], columns: {a: b, c: , d: {precision: 0}}}",
    ),
    COMPARE % ("", "metrics: [{of: [sum, max], ignore: {precision: 2}, within: exact}]"),
]
WRONG_NODE_KEYS = [
    "retrys: 2",
    "shell: ",
    "shell: [a, b]",
    "retries: many",
    "retries: -1",
    "retries: 1.5",
    "retries: true",
    "priority: 9",
    "paused: maybe",
    "rerun: sometimes",
    "timeout: 30",
    "timeout: soon",
    "valid_from: 01/03/2026",
    "timezone: Mars/Olympus",
    "schedule: dayly",
    "schedule: 13:00",
    "after: [{match: all}]",
    "after: [{node: no, match: any}]",
    "after: [{node: no, form: -1h}]",
    "params: [a]",
    "params: {a-b: 1}",
    "params: {a: [1]}",
    "sql: select 1",
    "sql: {connection: warehouse, query: select 1}",
    "check: {path: a, until: noon}",
    COMPARE % ("", "row_count: roughly"),
    COMPARE % ("", "metrics: {of: median}"),
    COMPARE % ("", "rows: {ignore: [case]}"),
]
SETTINGS_KEYS = [
    "timezone:\npools:\nconnections:\nbaselines:\nalerts:\nexecutor:\nheartbeat:",
    "retention: 90d",
    "retention: {instances: 90d, logs: 7d, reports: }",
    "executor: Local\nheartbeat: https://example.com/ping\nstate_group: 100",
    "database: ${env:DB}\nexecutor: {type: celery, broker: 'redis://h'}",
    "heartbeat: {url: '${env:U}', every: 5m}",
    "calendars: {a: , b: {weekdays: Monday-Fri, except: 2026-12-25, also: [20261227]}}",
    "connections: {a: {type: Postgres, host: h, port: 5432, password: 1234}}",
    "connections: {b: {type: mysql, url: '${env:U}'}}",
    "connections: {a: {type: sftp, host: h, username: u, key: k, port: '${env:P}'}}",
    "connections: {a: {type: kafka, brokers: [a:1, b:2], ssl: on}, b: {type: kafka, bootstrap.servers: a:1}}",
    "connections: {a: {type: oss, bucket: b, endpoint_url: e, access_key: k, secret_key: s}}",
    "channels: {a: 'json://h', b: {url: '${env:U}', quiet_hours: none}}\nalerts: {quiet_hours: 23:00-07:00}",
    "baselines: {a: {nodes: a, committed: 13:00, slow: {by: 50%}}, b: {nodes: [a], committed: ':40'}}",
    "baselines: {a: {nodes: a, committed: {2: 2:40, 03: ':50'}, enabled: no}}",
]
WRONG_SETTINGS_KEYS = [
    "time_zone: UTC",
    "executor: celry",
    "retention: 90",
    "heartbeat: yes",
    "pools: {a: 0}",
    "pools: {a: }",
    "calendars: {a: {weekdays: [someday]}}",
    "connections: {a: {path: x}}",
    "connections: {a: {type: oracle}}",
    "connections: {a: {type: duckdb}}",
    "connections: {a: {type: duckdb, path: x, host: h}}",
    "connections: {a: {type: sftp, host: h, password: p}}",
    "connections: {a: {type: ftp, host: h, port: 70000}}",
    "channels: {a: {quiet_hours: none}}",
    "baselines: {a: {nodes: a}}",
    "baselines: {a: {nodes: a, committed: 6}}",
    "baselines: {a: {nodes: a, committed: '06:00', margn: 5m}}",
]


def workflow(keys):
    return nodes("007:", "no:", f"a: {{{keys} }}")


@pytest.mark.parametrize("keys", NODE_KEYS)
def test_a_node_that_validates_passes(tmp_path, keys):
    load(tmp_path, workflow(keys))
    assert complaints("workflow", workflow(keys)) == [[], []]


@pytest.mark.parametrize("keys", WRONG_NODE_KEYS)
def test_a_plainly_wrong_node_is_refused_by_both(tmp_path, keys):
    with pytest.raises(ProjectError):
        load(tmp_path, workflow(keys))
    assert all(complaints("workflow", workflow(keys)))


@pytest.mark.parametrize("keys", SETTINGS_KEYS)
def test_settings_that_validate_pass(tmp_path, keys):
    load(tmp_path, nodes("a:"), f"project: 2026\n{keys}")
    assert complaints("project", f"project: 2026\n{keys}") == [[], []]


@pytest.mark.parametrize("text", ["", "project:", *(f"project: a\n{keys}" for keys in WRONG_SETTINGS_KEYS)])
def test_plainly_wrong_settings_are_refused_by_both(tmp_path, text):
    with pytest.raises(ProjectError):
        load(tmp_path, nodes("a:"), text)
    assert all(complaints("project", text))


@pytest.mark.parametrize(
    "text", ["", "nodes:", "defaults:\nnodes: {}", "defaults: {sql: {connection: warehouse}}"]
)
def test_a_workflow_may_be_empty(tmp_path, text):
    load(tmp_path, text, SETTINGS)
    assert complaints("workflow", text) == [[], []]


def test_a_name_that_no_node_may_have_is_refused():
    assert all(complaints("workflow", nodes("daily report:")))


def test_a_new_field_reaches_the_schema_by_itself(monkeypatch):
    class Kept(Section):
        logs: Duration = 0
        days: int = Field(30, ge=1, description="How many.")

    class Wider(SettingsFile):
        kept: Annotated[Kept, BeforeValidator(lambda written: written)] | None = None

    monkeypatch.setitem(FILES, "project", lambda: Wider)
    accepts = Draft7Validator(schema_of("project")).is_valid
    tried = ({"logs": "30d", "days": 2}, "30d", None, {"logs": 30}, {"days": 0}, {"log": "30d"})
    assert [accepts({"project": "a", "kept": kept}) for kept in tried] == [True] * 3 + [False] * 3
    assert "How many." in json.dumps(schema_of("project"))


def test_a_keys_words_are_listed():
    keys = schema_of("workflow")["definitions"]["NodeSection"]["properties"]
    assert keys["rerun"]["anyOf"][0]["enum"] == ["always", "after_failure", "never"]


@pytest.mark.parametrize("kind", FILES)
def test_every_key_is_described(kind):
    schema = schema_of(kind)
    assert [
        (name, key)
        for name, section in [("file", schema), *schema["definitions"].items()]
        for key, value in section.get("properties", {}).items()
        if not value.get("description")
    ] == []
