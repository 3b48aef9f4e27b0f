import pytest
from pydantic import TypeAdapter

from dawnline.core.project.definitions import Lock, Project, ShellTask, SqlTask
from dawnline.core.project.durations import format_duration, parse_duration
from dawnline.core.project.fingerprint import files_differ, fingerprint
from dawnline.core.project.graph import descendants
from tests.core.project.projects import SETTINGS, load, nodes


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
    stored = TypeAdapter(Project).dump_json(project)
    assert b"s3cret" not in stored
    assert TypeAdapter(Project).validate_json(stored) == project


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
