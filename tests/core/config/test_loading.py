import pytest
from pydantic import TypeAdapter

from dawnline.core.common.durations import format_duration, parse_duration
from dawnline.core.config.fingerprint import files_differ, fingerprint
from dawnline.core.interfaces.node_json import node_to_json, nodes_from_json
from dawnline.core.model.definitions import Lock, Settings
from dawnline.core.scheduling.graph import descendants
from dawnline.core.tasks.shell.definition import ShellTask
from dawnline.core.tasks.sql.definition import SqlTask
from tests.core.config.projects import SETTINGS, load, nodes


def test_only_the_project_name_is_required(tmp_path):
    project = load(tmp_path, nodes("a:"), "project: shop")
    node = project.nodes["a"]
    assert project.settings.pools == {"default": 8}
    assert (node.workflow, node.kind, node.timezone, node.priority) == ("sales", "virtual", "UTC", 1)


def test_defaults_fill_in_what_a_node_leaves_out(tmp_path):
    defaults = "defaults: {retries: 2, params: {x: 1, y: 2}, sql: {connection: ledger}}\n"
    lines = ["a: {sql: {text: select 1}, params: {y: 3}}", "b: {shell: ls, retries: 0}", "c:"]
    a, b, c = load(tmp_path, defaults + nodes(*lines)).nodes.values()
    assert (a.task, a.retries, a.params) == (SqlTask("ledger", "select 1"), 2, {"x": "1", "y": "3"})
    assert (b.task, b.retries, c.task) == (ShellTask("ls"), 0, None)


def test_workflows_are_found_in_subfolders_and_editors_leftovers_are_not(tmp_path):
    (tmp_path / "workflows/eu").mkdir(parents=True)
    for file in ("eu/stock.yml", "eu/.#stock.yml", "eu/stock.yml~"):
        (tmp_path / "workflows" / file).write_text(nodes("a: {outputs: shop.stock}"))
    project = load(tmp_path, nodes("b: {after: SHOP.STOCK}", "c: {after: b}", "d: {previous: a}"))
    assert project.nodes["a"].place == "workflows/eu/stock.yml:2"
    assert descendants(project, ["a"]) == {"b", "c"}


def test_only_a_duckdb_file_is_locked(tmp_path):
    lines = [
        "a: {sql: {connection: warehouse, text: select 1}}",
        "b: {uses: [Warehouse]}",
        "c: {uses: ledger}",
        "d: {sql: {connection: warehouse, text: drop table t}}",
        "e: {sql: {connection: warehouse, text: select 1}, uses: warehouse}",
    ]
    shared, alone = (Lock("data/warehouse.duckdb", exclusive=False),), (Lock("data/warehouse.duckdb"),)
    locks = [node.locks for node in load(tmp_path, nodes(*lines)).nodes.values()]
    assert locks == [shared, alone, (), alone, alone]


def test_definitions_survive_json_and_hold_no_value_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret")
    lines = [
        "a: {calendar: trading, env: {T: '${env:TOKEN}'}}",
        "b: {shell: ls, after: {node: a, from: -1d}}",
    ]
    project = load(tmp_path, nodes(*lines), SETTINGS.replace("data/ledger.db", "'${env:TOKEN}'"))
    settings = TypeAdapter(Settings).dump_json(project.settings).decode()
    stored = f"[{','.join(map(node_to_json, project.nodes.values()))}]"
    assert "s3cret" not in settings + stored
    assert TypeAdapter(Settings).validate_json(settings) == project.settings
    assert nodes_from_json(stored) == list(project.nodes.values())


@pytest.mark.parametrize("file", ["dawnline.yaml", "workflows/sales.yaml", "workflows/new.yaml", "job.py"])
def test_the_fingerprint_notices_a_changed_or_new_file(tmp_path, file):
    (tmp_path / "job.py").write_text("pass")
    recorded = fingerprint(tmp_path, load(tmp_path, nodes("a: {python: job.py}")))
    (tmp_path / "notes.txt").touch()
    assert not files_differ(tmp_path, recorded)
    (tmp_path / file).write_text("# changed")
    assert files_differ(tmp_path, recorded)


@pytest.mark.parametrize(
    ("text", "seconds", "shown"),
    [
        ("90s", 90, "1m30s"),
        ("1h30m", 5400, "1h30m"),
        ("1.5 H", 5400, "1h30m"),
        ("2d", 172800, "2d"),
        ("400ms", 0.4, "0.4s"),
    ],
)
def test_durations_are_read_and_shown(text, seconds, shown):
    assert (parse_duration(text), format_duration(seconds)) == (seconds, shown)


def test_a_long_chain_does_not_overflow_the_stack(tmp_path):
    lines = [f"n{count}: {{after: n{count + 1}, previous: children}}" for count in range(1500)]
    assert len(descendants(load(tmp_path, nodes(*lines, "n1500:")), ["n1500"])) == 1500


def test_a_task_is_stored_as_the_released_version_stored_it(tmp_path):
    project = load(tmp_path, nodes("a: {check: {path: é.csv}}", "b: {shell: ls}", "c:"))
    check, shell, virtual = map(node_to_json, project.nodes.values())
    assert (
        '"task":{"connection":null,"path":"é.csv","folder_object":false,"table":null,"partition":{},'
        '"topic":null,"group":null,"sql":null,"unchanged_for":null,"every":300.0,"max_checks":null,'
        '"until":null,"lasts":null,"probe_timeout":20.0,"kind":"check"},'
    ) in check
    assert '"task":{"command":"ls","kind":"shell"},' in shell
    assert '"task":null,' in virtual
