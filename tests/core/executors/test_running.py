import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from dawnline.core.executors.local import executor as local_executor
from dawnline.core.model.states import State
from dawnline.core.store.doorbell import ring
from dawnline.core.store.folder import StateFolder
from dawnline.core.tasks.python.definition import PythonTask
from tests.commands import is_alive, wait_until
from tests.core.executors.site import PATIENCE, UNTIL_GO


@pytest.mark.usefixtures("either_way_of_waiting")
@pytest.mark.parametrize("code", [0, 1, 2, 125, 255])
@pytest.mark.parametrize("script", ["exit {}", "(exit {})"])
def test_the_exit_code_is_the_outcome(site, script, code):
    outcome, log = site.run(script.format(code))
    assert (outcome.state, outcome.exit_code) == (State.FAILED if code else State.SUCCEEDED, code)
    assert (outcome.reason, log) == (None, "")


def test_a_task_that_ends_while_the_engine_is_paused_keeps_its_real_finish(site, monkeypatch):
    monkeypatch.setattr(local_executor, "_LATE_SECONDS", -PATIENCE)  # Every poll now counts as late.
    executor, attempt, _ = site.start("true")
    wrapper = site.wrapper(attempt)
    wait_until(lambda: not is_alive(wrapper))
    ended = site.claim(attempt).stat().st_mtime - 600
    os.utime(site.claim(attempt), (ended, ended))
    outcome = site.outcome(executor)
    assert (outcome.state, outcome.at) == (State.SUCCEEDED, pytest.approx(ended, abs=1))


def test_a_task_that_something_else_kills_has_failed(site):
    outcome, _ = site.run("kill -9 $$")
    assert (outcome.state, outcome.exit_code) == (State.FAILED, 137)
    assert "SIGKILL" in outcome.reason


def test_a_task_that_signals_its_own_group_keeps_its_exit_code(site):
    assert site.run("trap '' TERM; kill 0; exit 4")[0].exit_code == 4


def test_the_log_is_private_and_gets_both_streams_in_order(site):
    executor, attempt, _ = site.start("echo one; echo two >&2; echo three")
    site.outcome(executor)
    assert site.log(attempt).read_text() == "one\ntwo\nthree\n"
    assert site.log(attempt).stat().st_mode & 0o777 == 0o600


def test_a_task_runs_in_bash_in_the_project_folder_with_no_input(site):
    _, log = site.run('[[ /dev/stdin -ef /dev/null ]] && echo "$PWD|$1|$region"', params={"region": "a b"})
    assert log == f"{site.root}|a b|a b\n"


def test_the_project_folder_may_be_given_as_a_relative_path(site, monkeypatch):
    monkeypatch.chdir(site.root.parent)
    site.folder = StateFolder(Path(site.root.name))
    assert site.run(PythonTask("load.py", "print('hello')"))[1] == "hello\n"


def test_a_task_has_its_own_session(site):
    _, attempt, _ = site.start(f"echo $$ >task; {UNTIL_GO}")
    assert os.getsid(site.pid("task")) == site.wrapper(attempt) != os.getsid(0)


def test_a_closed_pipe_ends_its_writer_quietly(site):
    assert site.run("yes | head -1")[1] == "y\n"


def test_exported_functions_and_the_startup_file_reach_the_task_once(site, monkeypatch):
    (site.root / "startup").write_text("echo started\n")
    monkeypatch.setenv("BASH_ENV", str(site.root / "startup"))
    assert site.run("true")[1] == "started\n"
    monkeypatch.setenv("BASH_FUNC_greet%%", "() { echo hello; }")
    assert site.run("greet")[1] == "started\nhello\n"


def test_an_unknown_program_fails_with_the_shells_message(site):
    outcome, log = site.run("no-such-program")
    assert outcome.exit_code == 127
    assert "no-such-program: command not found" in log


@pytest.mark.parametrize(
    ("script", "cause"),
    [("touch ran ${env:NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE"), ("touch ran\0", "null byte")],
)
def test_a_command_that_cannot_start_fails_with_the_cause(site, script, cause):
    outcome, log = site.run(script)
    assert (outcome.state, outcome.exit_code) == (State.FAILED, None)
    assert cause in outcome.reason
    assert log == f"dawnline: {outcome.reason}\n"
    assert not (site.root / "ran").exists()


def test_the_exit_code_survives_the_removal_of_the_claims(site):
    executor, attempt, _ = site.start(f"{UNTIL_GO}; exit 3")
    site.wrapper(attempt)
    shutil.rmtree(site.folder.path / "claims")
    site.go()
    assert site.outcome(executor).exit_code == 3


def test_an_engine_that_inherited_an_ignored_sigchld_still_learns_exit_codes(site):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert site.run("(exit 3)")[0].exit_code == 3
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_the_doorbell_ends_a_wait(site):
    executor, _, _ = site.start(UNTIL_GO)
    ring(site.folder.doorbell)
    assert executor.wait(3600, site.doorbell.fd) == []


def test_the_scratch_file_goes_and_the_claim_stays(site):
    executor, attempt, _ = site.start(PythonTask("load.py", "print('hello')"))
    assert len(list(site.folder.path.rglob("*.job"))) == 1
    assert site.outcome(executor).state is State.SUCCEEDED
    assert list(site.claim(attempt).parent.iterdir()) == [site.claim(attempt)]


@pytest.mark.usefixtures("either_way_of_waiting")
def test_each_attempt_is_reported_once_and_leaves_no_zombie_or_descriptor(site):
    descriptors, earlier = os.listdir("/dev/fd"), psutil.Process().children()
    executor, ended, attempts = site.executor(), [], []
    for script in ["true", "exit 3", "sleep 60", "echo ${env:NOT_SET_ANYWHERE}"] * 5:
        attempt, job = site.commit(script)
        executor.start(attempt, job)
        attempts.append(attempt)
        if script == "sleep 60":
            executor.stop(attempt.instance)
    children = [child for child in psutil.Process().children() if child not in earlier]
    while len(ended) < len(attempts):
        ended += executor.wait(PATIENCE, site.doorbell.fd) or pytest.fail("nothing ended")
    assert sorted(key for key, _ in ended) == [attempt.instance for attempt in attempts]
    assert executor.wait(0, site.doorbell.fd) == []
    assert len(children) == 15 + 1  # the wrappers and the log writer
    executor.close()
    wait_until(lambda: not any(child.is_running() for child in children))
    assert len(os.listdir("/dev/fd")) <= len(descriptors)


def test_closing_lets_the_task_go_on_and_leaves_no_zombie(site):
    executor, attempt, _ = site.start(UNTIL_GO)
    wrapper = site.wrapper(attempt)
    executor.close()
    assert is_alive(wrapper)
    site.go()
    wait_until(lambda: not psutil.pid_exists(wrapper))
    assert site.claim(attempt).read_text().endswith("exit 0\n")
