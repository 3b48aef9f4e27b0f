"""Tasks that lose their logs, write without end, or wait for somebody to type."""

import resource
import shutil
from contextlib import closing

import pytest

from tests.commands import DAWNLINE, PAST, wait_until
from tests.faults.mishaps import GATED, A, B, ends_well, leave_running, open_gate
from tests.terminal import Terminal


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


def test_a_log_far_larger_than_memory_is_tailed_and_quoted_in_an_alert(shell, webhook):
    def little_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    dawnline = shell(
        """a:
          shell: truncate -s 10G /dev/stdout; printf '\\nlast words\\n'; exit 1
          notify: [hook]""",
        f'channels: {{hook: "{webhook.url}"}}',
    )
    assert dawnline.run("run", "--day", PAST, preexec_fn=little_memory).code == 1
    assert dawnline.run("logs", A, "-n", "1", preexec_fn=little_memory).out == "last words\n"
    assert [dawnline(command, A).code for command in ("show", "why")] == [0, 0]
    assert "last words" in wait_until(lambda: webhook.messages)[0]["message"]
    shutil.rmtree(dawnline.root / ".dawnline/logs")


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
