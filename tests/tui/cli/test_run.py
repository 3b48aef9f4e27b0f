import json
import os
from datetime import datetime
from pathlib import Path

import pytest

from dawnline.core.workspace.samples import copy_shop
from tests.commands import PAST, Shell

TRACES = sorted(Path(os.environ["DAWNLINE_TRACES"]).glob("*.json")) if "DAWNLINE_TRACES" in os.environ else []


@pytest.mark.slow
def test_the_sample_project_completes_with_each_task_run_once(tmp_path):
    copy_shop(tmp_path / "shop")
    done = Shell(tmp_path / "shop").json("run", "--day", PAST)
    assert len(done) > 25
    assert {(each["state"], each["attempts"] <= 1) for each in done} == {("succeeded", True)}


@pytest.mark.skipif(not TRACES, reason="DAWNLINE_TRACES does not name a folder of workflow traces")
@pytest.mark.parametrize("path", TRACES or [None], ids=lambda path: path and path.stem)
def test_a_real_workflow_runs_each_task_once_after_its_parents_within_the_slots(shell, path):
    trace = json.loads(path.read_text())
    seconds = {task: runs[0] for task, runs in trace["seconds"].items()}
    scale = 8 / sum(seconds.values())
    command = 'echo "+{0}" >> journal; sleep {1:.3f}; echo "-{0}" >> journal'
    nodes = {
        task: {"shell": command.format(task, seconds[task] * scale), "after": parents}
        for task, parents in trace["parents"].items()
    }
    dawnline = shell(json.dumps(nodes))
    assert dawnline("run", "--day", PAST).code == 0
    running, done, most = set(), [], 0
    for sign, task in ((line[0], line[1:]) for line in dawnline.read("journal")):
        if sign == "+":
            assert set(trace["parents"][task]) <= set(done)
            running.add(task)
            most = max(most, len(running))
        else:
            running.remove(task)
            done.append(task)
    assert sorted(done) == sorted(nodes)
    assert 1 < most <= 8


@pytest.mark.slow
def test_a_failure_holds_its_children_and_the_rest_still_runs(shell):
    dawnline = shell("a: {shell: exit 7}\nb: {shell: 'true', after: [a]}\nc: {shell: 'true'}")
    done = {each["node"]: each for each in dawnline.json("run", "--day", PAST, code=1)}
    assert [(done[n]["state"], done[n]["exit_code"]) for n in "abc"] == [
        ("failed", 7),
        ("waiting", None),
        ("succeeded", 0),
    ]
    assert datetime.fromisoformat(done["c"]["started"]) <= datetime.fromisoformat(done["c"]["finished"])
    assert "failed with exit code 7" in dawnline("run", "--day", PAST).out


@pytest.mark.slow
def test_running_a_day_again_repeats_nothing(shell):
    dawnline = shell("a: {shell: echo ran >> runs}")
    assert [dawnline("run", "--day", PAST).code for _ in range(2)] == [0, 0]
    assert dawnline.read("runs") == ["ran"]


@pytest.mark.slow
def test_what_is_not_yet_due_is_listed_and_only_now_starts_it(shell):
    dawnline = shell("a: {shell: echo ran >> runs}")
    reply = dawnline("run", "--day", "2999-01-01")
    assert (reply.code, "not due until" in reply.out) == (1, True)
    assert not (dawnline.root / "runs").exists()
    assert dawnline("run", "--day", "2999-01-01", "--now").code == 0


@pytest.mark.slow
def test_it_waits_out_a_retry_and_enforces_a_timeout(shell):
    dawnline = shell("""
        flaky: {shell: '[ "$DAWNLINE_ATTEMPT" = 3 ]', retries: 2, retry_delay: 50ms}
        slow: {shell: sleep 600, timeout: 100ms, retries: 2}
    """)
    done = {
        each["node"]: (each["state"], each["attempts"])
        for each in dawnline.json("run", "--day", PAST, code=1)
    }
    assert done == {"flaky": ("succeeded", 3), "slow": ("failed", 1)}


@pytest.mark.slow
def test_parents_outside_the_selection_count_only_if_they_exist(shell):
    dawnline = shell("a: {shell: exit 1}\nb: {shell: 'true', after: [a]}\nc: {shell: 'true', after: [b]}")
    assert dawnline("run", "--day", PAST, "--node", "b", "--downstream").code == 0
    assert dawnline.states() == {"b": "succeeded", "c": "succeeded"}
    dawnline("run", "--day", "2025-03-11", "--node", "a")
    assert dawnline("run", "--day", "2025-03-11", "--node", "b").code == 1
    assert dawnline.states("2025-03-11") == {"a": "failed", "b": "waiting"}


@pytest.mark.slow
def test_it_returns_when_an_outside_parent_is_ready_but_nobody_will_start_it(shell):
    dawnline = shell("a: {shell: 'true'}\nb: {shell: 'true', after: [a]}")
    dawnline("run", "--day", PAST)
    dawnline("rerun", f"a@{PAST}", "--downstream", "--yes")
    reply = dawnline("run", "--day", PAST, "--node", "b")
    assert (reply.code, dawnline.states()) == (1, {"a": "waiting", "b": "waiting"})


@pytest.mark.slow
def test_a_manual_node_runs_only_when_named(shell):
    dawnline = shell("a: {shell: 'true', schedule: manual}\nb: {shell: 'true', after: [a]}")
    assert dawnline("run", "--day", PAST).code == 1
    assert [cause["kind"] for cause in dawnline.json("why", f"b@{PAST}")["causes"]] == ["missing"]
    assert dawnline("run", "--day", PAST, "--node", "a", "--downstream").code == 0


@pytest.mark.slow
def test_edits_wait_for_a_deploy_and_commands_say_so(shell):
    dawnline = shell("a: {shell: echo old >> runs}")
    assert "differ" not in dawnline("ls").err
    (dawnline.root / "workflows/main.yaml").write_text("nodes: {a: {shell: echo newer >> runs}}")
    assert "differ" in dawnline("run", "--day", PAST).err
    assert dawnline.read("runs") == ["old"]


@pytest.mark.slow
def test_a_secret_reaches_the_task_and_is_never_stored_or_shown(shell, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cr3t-value")
    dawnline = shell("""a: {shell: 'echo "$key" > seen', params: {key: "${env:TOKEN}"}}""")
    commands = (["run", "--day", PAST], ["show", f"a@{PAST}"], ["plan"], ["audit"])
    shown = [dawnline(*command, *json) for command in commands for json in ([], ["--json"])]
    assert dawnline.read("seen") == ["s3cr3t-value"]
    assert "s3cr3t" not in str(shown)
    stored = (path for path in (dawnline.root / ".dawnline").rglob("*") if path.is_file())
    assert not [path for path in stored if b"s3cr3t" in path.read_bytes()]


@pytest.mark.slow
def test_a_second_run_says_that_it_started_nothing_and_when_the_node_ran(shell):
    dawnline = shell("x: {shell: 'true'}\ny: {shell: 'true'}")
    assert "Nothing was started" not in dawnline("run", "--node", "x", "--day", PAST).out
    [ran] = dawnline.json("ls", "--day", PAST, "--node", "x")
    second = dawnline("run", "--node", "x", "--day", PAST)
    assert second.code == 0
    assert (
        f"Nothing was started.\n{ran['id']} already ran at {ran['started'][:19].replace('T', ' ')}."
        in second.out
    )
    assert "Nothing was started" in dawnline("run", "--node", "x", "--day", PAST, "--json").err
    assert "did not repeat 1 instance that had already run" in dawnline("run", "--day", PAST).out


@pytest.mark.slow
def test_run_and_backfill_name_the_nodes_downstream_that_they_leave_out(shell):
    dawnline = shell("""
        a: {shell: 'true'}
        by_hand: {shell: 'true', schedule: manual, after: [a]}
        later: {shell: 'true', valid_from: 2026-01-01, after: [a]}
    """)
    reply = dawnline("run", "--node", "a", "--downstream", "--day", PAST)
    assert reply.code == 0
    assert "by_hand was left out: it is manual" in reply.out
    assert "later was left out: its valid_from is 2026-01-01" in reply.out
    reply = dawnline("backfill", "--node", "a", "--downstream", "--from", PAST, "--to", PAST, "--dry-run")
    assert "by_hand is left out: it is manual" in reply.out


@pytest.mark.slow
def test_a_skipped_instance_has_its_own_word_and_count_and_the_same_json(shell):
    dawnline = shell(
        "weekly: {shell: 'true', schedule: weekly sun 01:00}\ndaily: {shell: 'true', after: weekly}"
    )
    for reply in (dawnline("run", "--day", PAST), dawnline("ls", "--day", PAST)):
        assert f"» skipped    weekly@{PAST}" in reply.out
        assert "✓ 1 succeeded  » 1 skipped" in reply.out
    assert "» skipped" in dawnline("show", f"daily@{PAST}").out
    [weekly] = dawnline.json("ls", "--day", PAST, "--state", "skipped")
    assert (weekly["node"], weekly["state"], weekly["dry_run"]) == ("weekly", "succeeded", True)
    assert len(dawnline.json("ls", "--day", PAST, "--state", "succeeded")) == 2
