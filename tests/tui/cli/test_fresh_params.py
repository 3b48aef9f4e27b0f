"""A rerun or a backfill after a deploy that changed a parameter."""

import io

import pytest

from tests.commands import PAST
from tests.projects import write_project

NODE = "a: {{shell: 'echo $bucket >> seen; test $bucket = reports', params: {{bucket: {}}}}}"
RERUN = ("rerun", f"a@{PAST}")
BACKFILL = ("backfill", "--from", PAST, "--to", PAST)


@pytest.fixture
def fixed(shell):
    dawnline = shell(NODE.format("reprots"))
    assert dawnline("run", "--day", PAST).code == 1
    write_project(dawnline.root, NODE.format("reports"))
    dawnline.json("deploy", "--yes")
    return dawnline


def second_value(dawnline):
    dawnline("run", "--day", PAST)
    return dawnline.read("seen")[1]


@pytest.mark.slow
@pytest.mark.parametrize("command", [RERUN, BACKFILL])
def test_fresh_params_uses_the_live_values_and_each_attempt_records_its_own(fixed, command):
    assert "bucket was 'reprots', and is 'reports' in the live version" in fixed(*command, "--dry-run").out
    reply = fixed(*command, "--fresh-params", "--yes", "--json")
    assert [(each["name"], each["old"], each["live"]) for each in reply.json["changed_params"]] == [
        ("bucket", "reprots", "reports")
    ]
    assert "warning" not in reply.err
    assert second_value(fixed) == "reports"
    history = fixed.json("show", f"a@{PAST}")["history"]
    assert [each["params"] for each in history] == [{"bucket": "reprots"}, {"bucket": "reports"}]
    assert "bucket=reprots" in fixed("show", f"a@{PAST}").out
    assert any(each["subject"].endswith("with fresh params") for each in fixed.json("audit"))


@pytest.mark.slow
@pytest.mark.parametrize("command", [RERUN, BACKFILL])
def test_yes_alone_keeps_the_old_values_with_a_warning(fixed, command):
    reply = fixed(*command, "--yes", "--json")
    assert "the old values of bucket are used again; add --fresh-params" in reply.err
    assert second_value(fixed) == "reprots"


@pytest.mark.slow
@pytest.mark.parametrize("command", [RERUN, BACKFILL])
@pytest.mark.parametrize(("answer", "value"), [("y", "reports"), ("what\no", "reprots")])
def test_a_terminal_offers_the_live_values_first(fixed, monkeypatch, command, answer, value):
    monkeypatch.setattr("dawnline.tui.cli.confirmation.ConfirmationFlags.will_ask", True)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{answer}\n"))
    assert "Go ahead with the live values?" in fixed(*command).out
    assert second_value(fixed) == value


@pytest.mark.slow
def test_fresh_params_works_on_an_instance_that_already_waits_to_run_again(fixed):
    fixed.json(*RERUN, "--yes")
    fixed.json(*RERUN, "--fresh-params", "--yes")
    assert second_value(fixed) == "reports"


@pytest.mark.slow
def test_a_changed_variable_is_named_but_not_shown(shell):
    dawnline = shell("a: {shell: 'false'}", "variables: {token: first}")
    dawnline("run", "--day", PAST)
    write_project(dawnline.root, "a: {shell: 'false'}", "variables: {token: second}")
    dawnline.json("deploy", "--yes")
    text = dawnline(*RERUN, "--dry-run").out + dawnline(*RERUN, "--dry-run", "--json").out
    assert "token has changed" in text
    assert "first" not in text
    assert "second" not in text
