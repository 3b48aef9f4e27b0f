"""Tasks that lose their logs, write without end, or wait for somebody to type."""

import fcntl
import json
import re
import resource
import shutil
from contextlib import closing

import pytest

from tests.commands import DAWNLINE, PAST, wait_until
from tests.core.executors.site import UNTIL_GO
from tests.faults.mishaps import GATED, A, B, ends_well, leave_running, open_gate
from tests.terminal import Terminal


@pytest.mark.slow
@pytest.mark.parametrize("whole_folder", [False, True], ids=["the log", "the logs folder"])
def test_a_task_whose_log_is_deleted_runs_once_and_keeps_its_result(shell, whole_folder):
    dawnline = shell(GATED)
    leave_running(dawnline)
    (log,) = dawnline.root.glob(".dawnline/logs/*/*")
    shutil.rmtree(log.parent.parent) if whole_folder else log.unlink()
    assert dawnline.states()["a"] == "running"
    open_gate(dawnline)
    assert dawnline("run", "--day", PAST).code == 0
    ends_well(dawnline)
    gone = dawnline("logs", A)
    assert (gone.code, "is gone" in gone.err) == (3, True)
    assert [dawnline(*command).code for command in (("show", A), ("why", A), ("logs", B))] == [0, 0, 0]


@pytest.mark.slow
def test_a_log_far_larger_than_memory_is_tailed_and_quoted_in_an_alert(shell, webhook):
    def little_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    dawnline = shell(
        """a:
          shell: truncate -s 10G .dawnline/logs/*/*; printf '\\nlast words\\n'; exit 1
          max_log: 20GB
          notify: [hook]""",
        f'channels: {{hook: "{webhook.url}"}}',
    )
    assert dawnline.run("run", "--day", PAST, preexec_fn=little_memory).code == 1
    assert dawnline.run("logs", A, "-n", "1", preexec_fn=little_memory).out == "last words\n"
    assert [dawnline(command, A).code for command in ("show", "why")] == [0, 0]
    assert "last words" in wait_until(lambda: webhook.messages)[0]["message"]
    shutil.rmtree(dawnline.root / ".dawnline/logs")


@pytest.mark.slow
def test_a_task_that_reads_its_input_or_the_terminal_gets_neither_and_does_not_hang(shell, tmp_path):
    dawnline = shell(
        """
        cat: {shell: cat}
        tty: {shell: read answer < /dev/tty}
        ask: {python: ask.py}
        """,
        files={"ask.py": "input('sure? ')"},
    )
    with closing(Terminal([*DAWNLINE, "-C", str(dawnline.root), "run", "--day", PAST], tmp_path)) as terminal:
        terminal.type("typed\n")
        assert terminal.exit_code() == 1
    assert dawnline.states() == {"cat": "succeeded", "tty": "failed", "ask": "failed"}
    assert dawnline("logs", f"cat@{PAST}").out == ""
    assert "/dev/tty: No such device" in dawnline("logs", f"tty@{PAST}").out
    assert "EOFError" in dawnline("logs", f"ask@{PAST}").out


@pytest.mark.slow
def test_a_followed_log_that_passes_its_limit_has_its_start_and_its_end(shell):
    dawnline = shell(f"a: {{shell: 'echo $$ > started; {UNTIL_GO}; seq 300000', max_log: 100KB}}")
    run = dawnline.start("run", "--day", PAST)
    dawnline.read("started")
    follower = dawnline.start("logs", A, "-f")
    open_gate(dawnline)
    assert (run.wait(60), follower.wait(60)) == (0, 0)
    log = dawnline("logs", A).out
    assert follower.output.read_text() == log
    assert len(log) <= 100_000
    assert re.fullmatch(r"1\n2\n.*\ndawnline: [\d,]+ bytes are left out here.*\n300000\n", log, re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("hard_limit", [64, 4096])
def test_more_tasks_run_at_once_than_the_engine_may_have_open_files(shell, hard_limit):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard_limit))

    count = 100
    script = "ulimit -Sn; echo $DAWNLINE_NODE >> started; flock --shared gate echo ended"
    nodes = {f"t{number}": {"shell": script, "valid_until": "2025-12-31"} for number in range(count)}
    dawnline = shell(json.dumps(nodes), f"pools: {{default: {count}}}")
    with (dawnline.root / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        run = dawnline.start("run", "--day", PAST, preexec_fn=few_files)
        wait_until(lambda: len(dawnline.read("started")) == count)
        run.kill()
        run.wait()
        serve = dawnline.serve(preexec_fn=few_files)
        assert dawnline("kill", f"t0@{PAST}", "--yes").code == 0
    expected = dict.fromkeys(nodes, "succeeded") | {"t0": "killed"}
    wait_until(lambda: dawnline.states() == expected)
    assert sorted(dawnline.read("started")) == sorted(nodes)
    logs = [log.read_text() for log in dawnline.root.glob(".dawnline/logs/*/*")]
    assert logs.count("64\nended\n") == count - 1
    assert serve.output.read_text().count("engine started") == 1
    assert "Too many open files" not in run.output.read_text() + serve.output.read_text()


@pytest.mark.slow
def test_a_script_that_is_too_long_for_an_argument_runs(shell):
    script = f"# {'é' * 100_000}\n" + 'echo "$0 $1"; cat; exit 7'
    dawnline = shell(json.dumps({"a": {"shell": script, "params": {"region": "north"}}}))
    assert dawnline("run", "--day", PAST).code == 1
    assert (dawnline.json("show", A)["exit_code"], dawnline("logs", A).out) == (7, "a north\n")
    assert not list(dawnline.root.glob(".dawnline/claims/*/*.job"))


@pytest.mark.parametrize(
    ("keys", "settings", "cause"),
    [
        ({"params": {"ids": "x" * 200_000}}, "", "params.ids: its value has 200,000 bytes"),
        ({"env": {"IDS": "x" * 200_000}}, "", "env.IDS: its value has 200,000 bytes"),
        ({"env": {"IDS": "上" * 50_000}}, "", "env.IDS: its value has 150,000 bytes"),
        ({"params": {"a": "x" * 70_000, "b": "$a$a$bizdate"}}, "", "params.b: its value has 140,008 bytes"),
        ({}, f"variables: {{ids: {'x' * 200_000}}}", "variables.ids"),
        ({"params": {f"p{number}": "x" * 100_000 for number in range(11)}}, "", "bytes together"),
    ],
    ids=["parameter", "env", "bytes and not characters", "filled in", "variable", "together"],
)
def test_values_that_no_process_could_be_given_are_refused(shell, keys, settings, cause):
    refused = shell(json.dumps({"a": {"shell": "true", **keys}}), settings)("validate")
    assert (refused.code, cause in refused.err) == (2, True)


@pytest.mark.slow
def test_the_largest_values_that_are_valid_reach_the_task(shell):
    params = {f"p{number}": "x" * (131_071 - len("p0=")) for number in range(7)}
    node = {"shell": "printenv p6 REST | wc -c; echo ${#7}", "params": params, "env": {"REST": "x" * 131_066}}
    dawnline = shell(json.dumps({"a": node}))
    assert dawnline("run", "--day", PAST).code == 0
    assert dawnline("logs", A).out.split() == ["262136", "131068"]


@pytest.mark.slow
def test_a_value_that_grows_too_large_as_the_task_starts_is_named(shell, monkeypatch):
    monkeypatch.setenv("HALF", "x" * 70_000)
    dawnline = shell("a: {shell: 'true', env: {BOTH: '${env:HALF}${env:HALF}'}}")
    assert dawnline("run", "--day", PAST).code == 1
    assert "the value of BOTH has 140,000 bytes" in dawnline("logs", A).out
