import json

import pytest
import yaml
from jsonschema import validate

from tests.commands import PAST


@pytest.mark.slow
def test_init_makes_a_project_that_runs_and_overwrites_nothing(shell):
    dawnline = shell()
    assert dawnline("init").code == 0
    assert dawnline("run", "--day", "yesterday").code == 0
    (dawnline.root / "dawnline.yaml").write_text("project: mine\n")
    again = dawnline("init")
    assert (again.code, "already exists" in again.err) == (3, True)
    assert (dawnline.root / "dawnline.yaml").read_text() == "project: mine\n"


@pytest.mark.slow
def test_each_file_of_a_new_project_names_a_schema_beside_it_that_it_passes(shell):
    dawnline = shell()
    files = [dawnline.root / file for file in dawnline.json("init")["files"] if file.endswith(".yaml")]
    assert len(files) == 2
    for file in files:
        schema = file.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        validate(yaml.safe_load(file.read_text()), json.loads((file.parent / schema).read_text()))
    assert dawnline.json("schema")["missing_lines"] == {}


def test_init_does_not_overwrite_a_schema_either(shell):
    dawnline = shell()
    (dawnline.root / ".schemas").mkdir()
    (mine := dawnline.root / ".schemas/dawnline-project.json").write_text("mine")
    assert (dawnline("init").code, mine.read_text()) == (3, "mine")
    assert not (dawnline.root / "dawnline.yaml").exists()


def test_schema_replaces_old_schemas_and_says_which_line_each_file_lacks(shell):
    assert shell()("schema").code == 2
    dawnline = shell("a: {retrys: 2}")
    (dawnline.root / "workflows/eu").mkdir()
    (deeper := dawnline.root / "workflows/eu/sales.yml").write_text("")
    (dawnline.root / ".schemas").mkdir()
    (old := dawnline.root / ".schemas/dawnline-workflow.json").write_text("{}")
    line = dawnline.json("schema")["missing_lines"]["workflows/eu/sales.yml"]
    assert line == "# yaml-language-server: $schema=../../.schemas/dawnline-workflow.json"
    assert line in dawnline("schema").out
    assert ("retries" in old.read_text(), deeper.read_text()) == (True, "")


@pytest.mark.parametrize("command", [["validate"], ["plan"], ["deploy", "--yes"]])
def test_too_many_instances_are_refused_before_any_is_made(shell, command):
    reply = shell("\n".join(f"n{n}: {{schedule: every 1s}}" for n in range(500)))(*command)
    assert (reply.code, "workflows/main.yaml:2: the project has more than" in reply.err) == (2, True)


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
@pytest.mark.parametrize("command", ["plan --day", "run --day", "ls --day", "rerun a --downstream --through"])
def test_a_day_at_the_end_of_the_calendar_is_bad_usage(shell, command, day):
    reply = shell("a: {previous: self}")(*command.split(), day)
    assert (reply.code, "1900 to 2999" in reply.err) == (2, True)


@pytest.mark.parametrize("command", [["validate"], ["nodes"], ["plan"], ["ls"], ["run", "--day", PAST]])
def test_every_mistake_is_listed_with_file_and_line_and_no_state_is_made(shell, command):
    dawnline = shell("""\
        a: {shell: x, retrys: 2}
        b: {shell: x, after: [aa]}
        c: {shell: x, after: [d]}
        d: {shell: x, after: [c]}
        e: {shell: x, schedule: "61 * * * *"}
    """)
    reply = dawnline(*command, "--json")
    assert reply.code == 2
    lines = reply.err.splitlines()
    for line, cause in zip(lines, ["retries", "'aa'", "c -> d|d -> c", "61"], strict=True):
        assert line.startswith("workflows/main.yaml:")
        assert any(each in line for each in cause.split("|"))
    assert [mistake["line"] for mistake in reply.json["mistakes"]] in ([2, 3, 4, 6], [2, 3, 5, 6])
    assert not (dawnline.root / ".dawnline").exists()


def test_a_folder_that_is_no_project_says_how_to_make_one(shell):
    reply = shell()("ls")
    assert (reply.code, "dawnline init" in reply.err) == (2, True)


def test_nodes_and_plan_come_from_the_files_and_touch_no_state(shell):
    dawnline = shell(
        """
        订单: {shell: x, schedule: daily 02:00, outputs: [shop.orders], params: {day: "${yyyy-mm-dd}"}}
        report: {after: [SHOP.orders], schedule: weekly tue 03:00}
        """,
        "timezone: Asia/Shanghai",
    )
    wanted = ("name", "workflow", "kind", "cron", "outputs", "parents")
    assert [[node[key] for key in wanted] for node in dawnline.json("nodes")] == [
        ["订单", "main", "shell", "0 2 * * *", ["shop.orders"], []],
        ["report", "main", "virtual", "0 3 * * 2", [], ["订单"]],
    ]
    first, second = dawnline.json("plan", "--day", PAST)
    assert first == {
        "id": f"订单@{PAST}T02:00",
        "node": "订单",
        "scheduled": f"{PAST}T02:00:00+08:00",
        "bizdate": "2025-03-09",
        "dry_run": False,
        "params": {"day": "2025-03-09"},
        "parents": [],
    }
    assert (second["dry_run"], second["parents"]) == (True, [first["id"]])
    assert dawnline.json("plan", "--bizdate", "20250309", "--node", "REPORT") == [second]
    assert not (dawnline.root / ".dawnline").exists()
