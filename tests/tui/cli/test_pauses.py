import pytest

from dawnline.core.config.loading import load_project
from tests.commands import PAST

SETTINGS = "pools: {idle: 1}\nconnections: {crm: {type: sqlite, path: crm.db}}"
NODES = "load: {shell: 'true', uses: [crm]}\nreport: {shell: 'true', after: [load]}\nfree: {shell: 'true'}"


@pytest.fixture
def dawnline(shell):
    return shell(NODES, SETTINGS)


def test_a_pause_shows_everywhere_and_a_run_goes_on_after_it(dawnline):
    paused = dawnline.json("pause", "--connection", "CRM", "--until", "2h", "--yes", "-m", "upgrade")
    assert (paused["name"], paused["nodes"], paused["applied"]) == ("crm", ["load"], True)
    reply = dawnline("run", "--day", PAST)
    assert (reply.code, "dawnline resume --connection crm" in reply.out) == (1, True)
    assert dawnline.states() == {"load": "waiting", "report": "waiting", "free": "succeeded"}
    [cause] = dawnline.json("why", f"report@{PAST}")["causes"]
    assert (cause["kind"], cause["until"]) == ("paused", paused["until"])
    assert f"paused by {cause['user']} until" in cause["text"]
    [listed] = dawnline.json("status", code=1)["pauses"]
    assert (listed["scope"], listed["message"]) == ("connection", "upgrade")
    assert dawnline.json("connections")[0]["pauses"] == [listed]
    for command in ("status",), ("ls", "--day", PAST):
        assert "connection crm is paused" in dawnline(*command).out
    assert "pause connection crm until" in dawnline("audit").out
    assert dawnline("resume", "--connection", "crm", "--yes").code == 0
    assert dawnline("run", "--day", PAST).code == 0


@pytest.mark.parametrize("json", [(), ("--json",)])
@pytest.mark.parametrize(
    "command",
    [
        ("run", "--day", PAST),
        ("backfill", "--from", PAST, "--to", PAST, "--yes", "--wait"),
        ("trigger", "load", "--wait"),
    ],
    ids=lambda command: command[0],
)
def test_a_waiting_command_stops_at_a_pause_with_no_end_and_says_why(dawnline, command, json):
    dawnline("pause", "--all", "--yes")
    reply = dawnline(*command, *json)
    assert (reply.code, "everything is paused by" in reply.out + reply.err) == (1, True)


@pytest.mark.slow
def test_a_run_waits_for_a_pause_that_ends_soon(dawnline):
    until = dawnline.json("pause", "load", "--until", "3s", "--yes")["until"]
    ran = dawnline.json("run", "--day", PAST)
    assert next(each["started"] for each in ran if each["node"] == "load") >= until


def test_a_node_with_an_end_is_resumed_by_its_name(dawnline):
    dawnline("pause", "load", "--until", "2h", "--yes")
    assert dawnline("resume", "LOAD", "--yes").code == 0
    assert dawnline.json("status", code=1)["pauses"] == []


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        ("pause", 2, "exactly one of"),
        ("pause load --all", 2, "exactly one of"),
        ("pause --pool idle --pool default", 2, "exactly one of"),
        ("pause --connection cmr", 2, "did you mean 'crm'"),
        ("pause --workflow x", 2, "known: main"),
        ("pause --all --until 2020-01-01T04:00", 2, "in the past"),
        ("pause load --until soon", 2, "like 04:00"),
        ("pause --pool idle --dry-run", 0, "No node with a task matches pool idle"),
        ("resume --connection crm", 3, "connection crm is not paused"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(dawnline, arguments, code, text):
    reply = dawnline(*arguments.split(), "--yes")
    assert (reply.code, text in reply.err) == (code, True), reply
    assert dawnline.json("status", code=1)["pauses"] == []


def test_a_bad_window_names_its_place(shell):
    reply = shell(NODES, SETTINGS.replace("crm.db", "crm.db, maintenance: ['son 02:00-04:00']"))("validate")
    assert reply.code == 2
    assert "dawnline.yaml:3" in reply.err
    assert "unknown weekday 'son'" in reply.err


def test_a_window_is_listed_and_is_no_setting_of_the_driver(shell):
    dawnline = shell(NODES, SETTINGS.replace("crm.db", "crm.db, maintenance: sun 02:00-04:00"))
    assert dawnline.json("connections")[0]["maintenance"] == ["sun 02:00-04:00"]
    assert load_project(dawnline.root).settings.connections["crm"].settings == {"path": "crm.db"}
