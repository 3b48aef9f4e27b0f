"""Attempts that start as forks of a warm process keep every guarantee of the others."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from dawnline.core.executors.local.claim import read_claim
from dawnline.core.interfaces.task_kind import TASK_KINDS, task_kind
from dawnline.core.model.definitions import Connection
from dawnline.core.model.states import State
from dawnline.core.tasks.sql.definition import SqlTask
from tests.commands import wait_until
from tests.core.executors.warm_task import WarmTask, warm_kind

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has warm processes")
JOURNAL = "print(start, file=open('journal', 'a'), flush=True)"


@pytest.fixture(autouse=True)
def _warm_kind(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    monkeypatch.delenv("BASH_ENV", raising=False)
    monkeypatch.setitem(TASK_KINDS._built_in, "warm", "")
    monkeypatch.setitem(TASK_KINDS._loaded, "warm", warm_kind())
    yield
    task_kind.cache_clear()


def run(site, executor, task, **keys):
    attempt, job = site.commit(task, **keys)
    executor.start(attempt, job)
    return site.outcome(executor), site.log(attempt).read_text()


def warm_pids(site):
    return [int(pid) for pid in site.line("warm").split()]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_attempts_share_one_warm_process_and_have_their_own_process_and_session(site):
    executor = site.executor()
    task = WarmTask("print(start, os.getpid(), os.getsid(0), os.getcwd(), repr(sys.stdin.read())); code = 7")
    results = [run(site, executor, task) for _ in range(2)]
    first, second = (log.split() for _, log in results)
    assert [(outcome.state, outcome.exit_code) for outcome, _ in results] == [(State.FAILED, 7)] * 2
    assert (first[0], second[0], first[3:]) == ("fork", "fork", [str(site.root), "''"])
    [warm] = warm_pids(site)
    assert len({*first[1:3], *second[1:3], str(warm)}) == 5


def test_an_attempt_sees_neither_the_values_nor_the_files_of_another(site):
    executor = site.executor()
    attempt, job = site.commit(WarmTask("until_go()"), env={"TOKEN": "first-secret"})
    executor.start(attempt, job)
    site.pid("task")
    look = WarmTask("print(start, os.environ.get('TOKEN'), os.environ['OWN'], *os.listdir('/proc/self/fd'))")
    _, log = run(site, executor, look, env={"OWN": "mine"})
    assert log.split() == ["fork", "None", "mine", "0", "1", "2", "3"]  # 3 is the listing itself.
    assert b"first-secret" not in writable_memory(*warm_pids(site))


def writable_memory(pid):
    regions = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    with open(f"/proc/{pid}/mem", "rb") as memory:
        spans = [[int(end, 16) for end in region[0].split("-")] for region in regions if "rw" in region[1]]
        return b"".join(os.pread(memory.fileno(), end - start, start) for start, end in spans)


def test_the_system_shows_whose_process_a_fork_is_and_shows_no_value(site):
    _, attempt, _ = site.start(WarmTask("until_go()"), env={"TOKEN": "secret"})
    task = psutil.Process(site.pid("task"))
    shown = task.environ()
    assert (shown["DAWNLINE_MARKER"], shown["DAWNLINE_NODE"]) == (site.claim(attempt).name, "load")
    assert "load" in task.cmdline()
    assert "secret" not in f"{shown} {task.cmdline()}"
    assert "DAWNLINE_MARKER" not in psutil.Process(*warm_pids(site)).environ()


def test_a_variable_that_is_read_at_the_start_of_a_process_takes_effect(site):
    executor = site.executor()
    task = WarmTask("print(start, time.strftime('%z'))")
    logs = [run(site, executor, task, env={"TZ": zone})[1] for zone in ("UTC", "Asia/Tokyo", "UTC")]
    assert logs == ["fork +0000\n", "fork +0900\n", "fork +0000\n"]
    assert len(warm_pids(site)) == 2


def test_a_task_still_gets_the_variables_that_bash_env_sets(site):
    (site.root / "profile").write_text("export FROM_PROFILE=yes")
    _, log = site.run(WarmTask("print(os.environ['FROM_PROFILE'])"), env={"BASH_ENV": "./profile"})
    assert log == "yes\n"


def test_an_attempt_outlives_the_warm_process_and_the_engine(site):
    executor, attempt, job = site.start(WarmTask(f"{JOURNAL}; until_go(); print('end'); code = 3"))
    site.pid("task")
    os.kill(*warm_pids(site), signal.SIGKILL)
    executor.close()
    successor = site.adopt(attempt, job)
    site.go()
    assert site.outcome(successor).exit_code == 3
    assert (site.log(attempt).read_text(), site.line("journal")) == ("end\n", "fork\n")


def test_an_attempt_starts_through_a_shell_if_the_warm_process_dies_before_it_forks(site):
    executor, _, _ = site.start(WarmTask(JOURNAL, prepare="wait"))
    os.kill(*warm_pids(site), signal.SIGKILL)
    assert site.outcome(executor).state is State.SUCCEEDED
    (site.root / "ready").touch()
    run(site, executor, WarmTask(JOURNAL, prepare="wait"))
    assert site.line("journal") == "cold\nfork\n"


def test_an_attempt_runs_once_if_the_next_engine_hands_it_over_again(site):
    executor, attempt, job = site.start(WarmTask(f"{JOURNAL}; until_go(); code = 4", prepare="wait"))
    executor.close()
    successor = site.adopt(attempt, job)
    wait_until(lambda: len(warm_pids(site)) == 2)
    (site.root / "ready").touch()
    site.pid("task")
    site.go()
    assert site.outcome(successor).exit_code == 4
    wait_until(lambda: any(map(is_gone, warm_pids(site))))
    assert site.line("journal") == "fork\n"


def test_a_kill_does_not_wait_for_the_warm_process_and_the_task_never_starts(site):
    executor, attempt, _ = site.start(WarmTask(JOURNAL, prepare="wait"))
    assert site.stop(executor, attempt).state is State.KILLED
    (site.root / "ready").touch()
    run(site, executor, WarmTask("pass", prepare="wait"))
    assert not (site.root / "journal").exists()


STUBBORN = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:  # Only its marker shows whose process the grandchild is.
    os.setsid()
    os.close(1); os.close(2)
    if os.fork():
        os._exit(0)
    until_go()
time.sleep(60)
"""


@pytest.mark.parametrize("adopted", [False, True])
def test_a_kill_ends_every_process_of_the_attempt_and_no_other(site, adopted):
    executor, attempt, job = site.start(WarmTask(STUBBORN))
    escaped = site.pid("task")
    (site.root / "task").unlink()
    executor.start(*site.commit(WarmTask("until_go()")))
    other = site.pid("task")
    if adopted:
        outcome = site.outcome(site.adopt(attempt, job, stopping=True))
    else:
        outcome = site.stop(executor, attempt)
    assert (outcome.state, outcome.exit_code) == (State.KILLED, 137)
    assert is_gone(escaped)
    assert not is_gone(other)
    assert not is_gone(*warm_pids(site))


def test_an_attempt_whose_wrapper_is_killed_is_lost_and_is_not_started_again(site):
    executor, attempt, _ = site.start(WarmTask(f"{JOURNAL}; until_go()"))
    task = site.pid("task")
    os.kill(site.wrapper(attempt), signal.SIGKILL)
    assert site.outcome(executor).state is State.LOST
    assert is_gone(task)
    assert site.line("journal") == "fork\n"


def test_a_signal_to_the_whole_group_ends_the_task_and_its_exit_is_recorded(site):
    executor, attempt, _ = site.start(WarmTask("until_go()"))
    os.killpg(os.getpgid(site.pid("task")), signal.SIGTERM)
    assert site.outcome(executor).exit_code == read_claim(site.claim(attempt)).exit_code == 143


def test_the_engine_gets_an_exit_code_that_cannot_be_written(site):
    executor, attempt, _ = site.start(WarmTask("until_go(); code = 9"))
    site.pid("task")
    site.claim(attempt).unlink()
    site.claim(attempt).symlink_to("/dev/full")
    site.go()
    assert site.outcome(executor).exit_code == 9


def test_a_task_may_exit_with_the_code_of_an_unclaimed_wrapper(site):
    assert site.run(WarmTask("code = 125"))[0].exit_code == 125


def test_a_crash_is_a_failure_with_its_traceback(site):
    outcome, log = site.run(WarmTask("1 / 0"))
    assert (outcome.exit_code, log.splitlines()[-1]) == (1, "ZeroDivisionError: division by zero")


def test_output_still_reaches_the_log_after_the_log_writer_is_killed(site):
    earlier = set(psutil.Process().children())
    executor, attempt, _ = site.start(WarmTask("until_go(); print('x' * 200_000)"))
    site.pid("task")
    started = set(psutil.Process().children()) - earlier
    [writer] = [each for each in started if "log_writer" in " ".join(each.cmdline())]
    writer.kill()
    wait_until(lambda: is_gone(writer.pid))
    site.go()
    assert site.outcome(executor).state is State.SUCCEEDED
    wait_until(lambda: site.log(attempt).stat().st_size == 200_001)


def test_an_idle_warm_process_ends_and_the_next_attempt_starts_another(site):
    executor = site.executor()
    task = WarmTask(JOURNAL, idle_seconds=0.01)
    run(site, executor, task)
    wait_until(lambda: is_gone(*warm_pids(site)))
    run(site, executor, task)
    assert (len(warm_pids(site)), site.line("journal")) == (2, "fork\nfork\n")


def test_a_warm_process_ends_with_its_engine(site):
    executor = site.executor()
    run(site, executor, WarmTask("pass", idle_seconds=600))
    executor.close()
    wait_until(lambda: is_gone(*warm_pids(site)))


def test_a_process_with_threads_is_never_forked_and_is_tried_only_once(site, caplog):
    executor = site.executor()
    logs = [run(site, executor, WarmTask("print(start)", prepare="thread"))[1] for _ in range(3)]
    assert (logs, len(warm_pids(site))) == (["cold\n"] * 3, 1)
    assert "an import has started a thread" in caplog.text


def test_values_that_are_too_large_for_the_channel_start_through_a_shell(site):
    values = {f"V{number}": "x" * 100_000 for number in range(8)}
    assert site.run(WarmTask("print(len(os.environ['V7']))"), env=values)[1] == "100000\n"


@pytest.mark.parametrize(
    ("type_name", "query"), [("duckdb", "select random(), uuid()"), ("sqlite", "select random(), random()")]
)
def test_sql_tasks_are_forks_and_each_has_its_own_random_numbers(site, caplog, type_name, query):
    executor = site.executor()
    connections = {"dw": Connection("dw", type_name, {"path": ":memory:"})}
    logs = [run(site, executor, SqlTask("dw", query), connections=connections)[1] for _ in range(3)]
    assert len({value for log in logs for value in log.splitlines()[3].split()}) == 6
    assert not caplog.text
