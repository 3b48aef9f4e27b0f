"""A dbt project becomes nodes, and its errors become mistakes."""

import subprocess

import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.loading import load_project
from dawnline.core.tasks.dbt.profiles import ProfileMask
from dawnline.core.tasks.dbt.program import python_of
from dawnline.core.tasks.dbt.reading.unknown_names import NameChecker
from tests.dbt_projects import DUCKDB_CONNECTION, PROJECT_FILE, SHOP, write_dbt_project, write_wrapper
from tests.projects import write_project

PASSWORD = "Tr0ub4dor-Quokka"
SERVER = {"type": "postgres", "host": "127.0.0.1", "port": 1, "user": "etl", "dbname": "x", "schema": "dw"}
ONE_MODEL = {"models/orders.sql": "select 1 as id"}


def mistakes_in(root):
    with pytest.raises(ProjectError) as caught:
        load_project(root)
    return [str(each) for each in caught.value.mistakes]


def test_models_get_their_keys_and_join_the_other_nodes(tmp_path, dbt):
    workflow = """
        defaults: {schedule: daily 02:00, owner: analytics, retries: 1, shell: "echo default"}
        nodes:
          order_count: {retries: 5}
          dbt_report: {pool: default, timeout: 1h}
          load_orders: {shell: "true", outputs: [raw.orders]}
          load_stock: {sql: {connection: dw, text: "create table raw.stock as select 1"}}
          export: {sql: {connection: dw, text: "select * from warehouse.dw.report"}}
          elsewhere: {sql: {connection: other, text: "select * from dw.report"}}
          by_output: {after: dw_marts.revenue}
        """
    settings = """
        connections: {dw: {type: duckdb, path: analytics/warehouse.duckdb}, other: {type: duckdb, path: o.db}}
        baselines: {morning: {nodes: [morning_dashboard, dbt_stock], committed: "06:00"}}
        """
    keys = {"prefix": "dbt_", "exclude": "customer_count", "vars": {"day": "${yyyy-mm-dd}"}}
    project = load_project(
        write_dbt_project(tmp_path, dbt, SHOP, keys=keys, workflow=workflow, settings=settings)
    )
    nodes = project.nodes
    edges = {name: {edge.node: edge.origin for edge in node.after} for name, node in nodes.items()}
    assert project.warnings == ()
    assert nodes["dbt_countries"].kind == "dbt"
    assert not {"dbt_paid_orders", "dbt_customer_count", "order_count"} & nodes.keys()
    count = nodes["dbt_order_count"]
    assert (count.retries, count.owner, count.priority) == (5, "finance", 3)
    assert (count.description, count.outputs) == ("How many orders there are.", ("dw.order_count",))
    assert (nodes["dbt_report"].timeout, nodes["dbt_report"].owner) == (3600, "analytics")
    assert edges["dbt_orders"] == {
        "dbt_analytics_on_run_start": "dbt hook",
        "load_orders": "dbt source raw.orders",
    }
    assert edges["dbt_stock"] == {"dbt_raw.stock_tests": "dbt test", "load_stock": "dbt source raw.stock"}
    assert edges["dbt_revenue"]["dbt_orders"] == "dbt ref"  # through an ephemeral model
    assert edges["dbt_report"]["dbt_customers"] == "dbt ref"  # through a model that is not selected
    assert (edges["export"], edges["elsewhere"]) == ({"dbt_report": "SQL reads dw.report"}, {})
    assert list(edges["by_output"]) == ["dbt_revenue"]
    assert count.locks == nodes["load_stock"].locks
    assert set(project.settings.baselines["morning"].nodes) == {"dbt_report", "dbt_orders", "dbt_stock"}


def test_dbt_is_started_only_when_something_that_it_reads_has_changed(shell, dbt, monkeypatch):
    dawnline = shell()
    root = dawnline.root
    files = {
        "models/orders.sql": 'select {{ one() }} as id, \'{{ env_var("REGION", "eu") }}\' as region',
        "models/other.sql": "select 2",
        "macros/one.sql": "{% macro one() %}1{% endmacro %}",
        "dbt_packages/ads/dbt_project.yml": "name: ads",
        "dbt_packages/ads/models/clicks.sql": "select 1",
        ".gitignore": "dbt_packages\n",
    }
    write_dbt_project(root, write_wrapper(root, dbt), files, settings=DUCKDB_CONNECTION)
    git = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *command], check=True)
    assert "each node will start dbt again" in dawnline("validate").err
    for command in ("deploy --yes", "nodes", "plan", "ls", "graph orders", "deploy --yes"):
        assert dawnline(*command.split()).code == 0
    (root / "analytics/notes.txt").write_text("dbt does not read this")
    (root / "analytics/macros/one.sql").write_text("{% macro one() %}11{% endmacro %}")
    for command in ("ls", "connections", "graph orders", "versions"):
        assert dawnline(*command.split()).code == 0
    assert dawnline.read("calls.txt") == ["ls"]
    changes = dawnline.json("diff", "HEAD")
    assert list(changes["changed"]) == ["orders"]
    assert (changes["added"], changes["removed"]) == ([], [])
    assert "+checksums.macro one" in dawnline("diff", "HEAD").out
    assert len(dawnline.read("calls.txt")) == 3  # once for the files, and once for the revision
    monkeypatch.setenv("REGION", "us")
    assert dawnline("validate").code == 0
    assert len(dawnline.read("calls.txt")) == 4


@pytest.mark.parametrize(
    ("files", "profile", "expected"),
    [
        (
            {"models/a b/bad.sql": "select 1\nfrom {{ ref('nope') }}"},
            None,
            "analytics/models/a b/bad.sql:2: dbt: ",
        ),
        (
            {"models/bad.sql": "select 1\n\n{% if %}"},
            None,
            "analytics/models/bad.sql:3: dbt: Compilation Error",
        ),
        (
            {"models/x/schema.yml": "models:\n  - name: a\n bad: ["},
            None,
            "analytics/models/x/schema.yml:3: dbt: ",
        ),
        ({"models/bad.sql": "select\n{{ nope() }}"}, None, "analytics/models/bad.sql:2: unknown macro"),
        ({}, SERVER | {"password": 1234567890123}, "analytics/profiles.yml: dbt: Runtime Error; Credentials"),
        (
            {},
            SERVER | {"password": "", "user": "{{ env_var('NO_SUCH') }}"},
            "analytics/profiles.yml:9: dbt: ",
        ),
    ],
)
def test_an_error_of_dbt_is_one_mistake_with_its_file(tmp_path, dbt, files, profile, expected):
    profile = profile or SERVER | {"password": PASSWORD}
    workflow = "nodes: {child: {after: orders}}"
    (mistake,) = mistakes_in(write_dbt_project(tmp_path, dbt, ONE_MODEL | files, profile, workflow=workflow))
    assert mistake.startswith(expected)
    assert "1234567890123" not in mistake


def test_mistakes_in_the_nodes_name_their_own_files(tmp_path, dbt):
    files = {
        **ONE_MODEL,
        "models/slow.sql": "select 1",
        "models/all.yml": "models:\n- name: orders\n- name: slow\n  config:\n"
        "    meta: {dawnline: {retrys: 2}}",
    }
    profile = {"type": "duckdb", "path": ":memory:"}
    root = write_dbt_project(tmp_path, dbt, files, profile, workflow="nodes: {orders: {shell: 'true'}}")
    memory, key, clash = sorted(mistakes_in(root), key=lambda text: "memory" not in text)
    assert "is built in memory" in memory
    assert key == "analytics/models/all.yml:5: unknown key 'retrys'; did you mean 'retries'?"
    assert clash == (
        "workflows/analytics.yaml:2: duplicate node 'orders'; 'orders' is at analytics/models/orders.sql:1;"
        " rename one of them, or add a `prefix` under `dbt`"
    )


@pytest.mark.parametrize(
    ("files", "keys", "expected"),
    [
        (
            {},
            {"executable": "no-such-dbt"},
            "workflows/analytics.yaml:1: cannot find dbt: no-such-dbt is not on",
        ),
        (
            {},
            {"executable": "bin/dbt"},
            "workflows/analytics.yaml:1: cannot find dbt: bin/dbt is not a program",
        ),
        ({}, {"executable": "true"}, "workflows/analytics.yaml:1: dbt: "),
        ({}, {"project": "other"}, "workflows/analytics.yaml:1: dbt.project: there is no dbt_project.yml in"),
        ({}, {"profiles_dir": "none"}, "none/profiles.yml: cannot read this file: No such file"),
        ({}, {"vars": {"a": "${nope}"}}, "workflows/analytics.yaml:1: dbt.vars: "),
        ({}, {"vars": {"a": ["${env:A}"]}}, "workflows/analytics.yaml:1: dbt.vars.a: dbt cannot fill in"),
        ({}, {"selct": "a"}, "workflows/analytics.yaml:1: unknown key 'selct'; did you mean 'select'?"),
        ({"profiles.yml": f"a:\n  password: {PASSWORD}\n b: ["}, {}, "analytics/profiles.yml:3: bad YAML"),
        ({"dbt_project.yml": "name: a\nb: ["}, {}, "analytics/dbt_project.yml:3: bad YAML"),
        (
            {"dbt_project.yml": f"{PROJECT_FILE}model-paths: [/srv]"},
            {},
            "analytics/dbt_project.yml: model-paths",
        ),
    ],
)
def test_what_is_wrong_before_dbt_starts_is_one_mistake(tmp_path, files, keys, expected):
    workflow = "nodes: {child: {after: orders}}"
    (mistake,) = mistakes_in(
        write_dbt_project(tmp_path, "false", ONE_MODEL | files, keys=keys, workflow=workflow)
    )
    assert mistake.startswith(expected)
    assert PASSWORD not in mistake


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "select\n{{ cents_to_dolars('a') }}",
            [(2, "unknown macro 'cents_to_dolars'; did you mean 'cents_to_dollars'?")],
        ),
        ("{{ utils.nope() }}", [(1, "the package utils has no macro 'nope'")]),
        (
            "{{ var('nope') }}",
            [(1, "the var 'nope' has no value; give it under `vars`, or give it a default")],
        ),
        ("{{ var('day') }} {{ var('nope', 1) }} {{ utils.star() }} {{ dbt.concat([]) }} {{ ref('a') }}", []),
        ("{% if a %}{{ nope() }}{% endif %} {# {{ nope() }} #} {% raw %}{{ nope() }}{% endraw %}", []),
        ("{% set pick = utils.star %}{{ pick() }} {{ nope() if false }}", []),
    ],
)
def test_only_a_certainly_unknown_macro_or_var_is_a_mistake(code, expected):
    macros = [{"package_name": "own", "name": "cents_to_dollars"}, {"package_name": "utils", "name": "star"}]
    manifest = {"metadata": {"dbt_version": "1.11.2"}, "macros": dict(enumerate(macros))}
    assert list(NameChecker(manifest, ["own", "utils"], '{"day": "x"}').mistakes_in(code)) == expected


def test_dbt_is_no_key_of_a_node(tmp_path):
    (mistake,) = mistakes_in(write_project(tmp_path, "a: {dbt: {project: analytics}}"))
    assert "unknown key 'dbt'" in mistake


def test_the_secrets_of_every_profile_are_hidden():
    profiles = """
        a: {outputs: {dev: {user: postgres, password: postgres, path: "md:dw?motherduck_token=abc123XYZ987"}}}
        b: {outputs: {prod: {password: "{{ env_var('PW', 'fallBack99') }}", keyfile: {private_key: Zq81xk}}}}
        """
    mask = ProfileMask(profiles, {"PW": PASSWORD}, {"${env:A}": "other-secret"})
    text = f"postgres {PASSWORD} fallBack99 Zq81xk abc123XYZ987 other-secret"
    assert mask(text) == "postgres *** *** *** *** ${env:A}"


@pytest.mark.parametrize(
    ("start", "python"),
    [
        ("#!/srv/venv/bin/python3.12\nfrom dbt.cli.main import cli\n", "/srv/venv/bin/python3.12"),
        (
            "#!/bin/sh\n'''exec' \"/a b/python\" \"$0\" \"$@\"\n' '''\nfrom dbt.cli.main import cli\n",
            "/a b/python",
        ),
        ("#!/usr/bin/env bash\nexec pyenv exec dbt\n", None),
        ("#!/usr/bin/python3\nimport my_wrapper\n", None),
    ],
)
def test_only_dbts_own_script_is_forked(tmp_path, start, python):
    (tmp_path / "dbt").write_text(start)
    assert python_of(str(tmp_path / "dbt")) == python
