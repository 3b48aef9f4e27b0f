"""Work that outlives its task's process is taken over by a recovery process."""

import os
import signal
import sys
from pathlib import Path

import pytest

from dawnline.core.model.states import State
from tests.commands import wait_until

# The recovery notes its pid, and waits. Then it ends the work as the file `go` says, or as stopped.
ELSEWHERE = """
import os, sys, time
from pathlib import Path
from dawnline.core.tasks.server_work import Recovery, ServerWorkRecord, WorkEnd

def recover(record, details):
    print("recovering", record.handle(), details["host"], os.environ["DAWNLINE_NODE"])
    print(os.getpid(), file=open("recoveries", "a"), flush=True)
    while not os.path.exists("go"):
        if record.is_stop_requested() and not os.path.exists("unreachable"):
            return record.finish(WorkEnd(reason="it was stopped"))
        time.sleep(0.01)
    record.finish(eval(Path("answer").read_text()))

if __name__ == "__main__":
    recovery = Recovery("elsewhere:recover", {"host": "etl1"}, resumes=sys.argv[1] == "resumes")
    ServerWorkRecord(Path(os.environ["DAWNLINE_RESULT"])).create("it may run", recovery, "job-7")
    Path("task").write_text(f"{os.getpid()}\\n")
    time.sleep(60)
"""


def start(site, answer="WorkEnd(0)", how="resumes"):
    (site.root / "elsewhere.py").write_text(ELSEWHERE)
    (site.root / "answer").write_text(answer)
    started = site.start(f"exec {sys.executable} elsewhere.py {how}", env={"PYTHONPATH": str(site.root)})
    site.pid("task")
    return started


def recoveries(site, executor, number):
    """Let the executor work until so many recovery processes have started. Return the last one's pid."""
    file = Path(site.root, "recoveries")

    def have_started():
        assert not executor.wait(0.01, site.doorbell.fd)
        return file.exists() and len(file.read_text().split()) == number

    wait_until(have_started)
    return int(file.read_text().split()[-1])


@pytest.mark.parametrize(
    ("how", "answer", "wanted"),
    [
        ("resumes", "WorkEnd(0)", (State.SUCCEEDED, 0, None, False)),
        ("resumes", "WorkEnd(3)", (State.FAILED, 3, None, False)),
        ("resumes", "WorkEnd(reason='the host restarted')", (State.LOST, None, "the host restarted", False)),
        ("cancels", "WorkEnd(reason='no answer', may_still_run=True)", (State.LOST, 137, "no answer", True)),
        ("cancels", "1 / 0", (State.LOST, 137, "it may run", True)),
    ],
)
def test_the_recovery_decides_the_outcome_of_a_task_whose_process_died(site, how, answer, wanted):
    executor, attempt, _ = start(site, answer, how)
    site.go()
    os.kill(site.pid("task"), signal.SIGKILL)
    outcome = site.outcome(executor)
    last_reason = outcome.reason and outcome.reason.split("; ")[-1]
    assert (outcome.state, outcome.exit_code, last_reason, outcome.may_still_run) == wanted
    assert "recovering job-7 etl1 load\n" in site.log(attempt).read_text()


def test_a_kill_is_reported_only_when_the_work_elsewhere_has_stopped(site):
    (site.root / "unreachable").touch()
    executor, attempt, _ = start(site)
    executor.stop(attempt.instance)
    recoveries(site, executor, 1)
    (site.root / "unreachable").unlink()
    assert site.outcome(executor).state is State.KILLED


def test_the_next_engine_waits_for_the_same_recovery_and_can_stop_it(site):
    executor, attempt, job = start(site)
    os.kill(site.pid("task"), signal.SIGKILL)
    recoveries(site, executor, 1)
    executor.close()
    successor = site.adopt(attempt, job)
    assert not successor.wait(0.1, site.doorbell.fd)
    assert site.stop(successor, attempt).state is State.KILLED
    assert len(site.line("recoveries").split()) == 1


def test_a_recovery_that_is_killed_is_started_again(site):
    executor, _, _ = start(site)
    os.kill(site.pid("task"), signal.SIGKILL)
    os.kill(recoveries(site, executor, 1), signal.SIGKILL)
    recoveries(site, executor, 2)
    site.go()
    assert site.outcome(executor).state is State.SUCCEEDED
