"""Real engines and real tasks, killed at awkward moments."""

import os
import signal
import subprocess

import psutil
import pytest

from dawnline.core.store.doorbell import ring
from tests.commands import PAST, Shell, is_alive, wait_until
from tests.faults.mishaps import GATED, A, leave_running, open_gate


@pytest.mark.slow
def test_the_next_engine_adopts_a_task_and_keeps_its_exit_code(shell):
    dawnline = shell(GATED)
    leave_running(dawnline)
    dawnline.serve()
    assert dawnline.states()["a"] == "running"
    open_gate(dawnline, 7)
    wait_until(lambda: dawnline.states()["a"] == "failed")
    shown = dawnline.json("show", A)
    assert (shown["exit_code"], shown["attempts"], len(dawnline.read("started"))) == (7, 1, 1)
    assert dawnline("logs", A).out == "ended\n"


@pytest.mark.slow
def test_with_no_engine_a_task_that_has_ended_is_not_shown_as_running(shell):
    dawnline = shell(GATED)
    wrapper = os.getsid(leave_running(dawnline))
    open_gate(dawnline, 0)
    wait_until(lambda: not is_alive(wrapper))
    assert dawnline.states() == {"a": "succeeded", "b": "waiting"}


@pytest.mark.slow
def test_a_task_that_dies_with_its_engine_is_lost_and_not_run_again(shell):
    dawnline = shell(GATED)
    pid = leave_running(dawnline)
    os.killpg(os.getpgid(pid), signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))
    assert dawnline("run", "--day", PAST).code == 1
    assert (dawnline.states()["a"], len(dawnline.read("started"))) == ("lost", 1)


@pytest.mark.slow
def test_kill_returns_only_when_no_descendant_is_alive(shell):
    dawnline = shell("""
        a:
          shell: |
            sh -c 'trap "" TERM; echo $$ > stubborn; while :; do sleep 1; done' &
            (setsid sh -c 'echo $$ > escaped; exec sleep 600' >/dev/null 2>&1 &)
            echo $$ > started; sleep 600
    """)
    run = dawnline.start("run", "--day", PAST)
    pids = [int(dawnline.read(name)[0]) for name in ("stubborn", "escaped", "started")]
    kill = dawnline.start("kill", A, "--yes")
    wait_until(lambda: dawnline.states()["a"] == "killed")
    assert not any(map(is_alive, pids))
    assert (kill.wait(), run.wait()) == (0, 1)


@pytest.mark.slow
def test_kill_works_with_no_engine(shell):
    dawnline = shell(GATED)
    pid = leave_running(dawnline)
    assert dawnline("kill", A, "--yes").code == 0
    assert (is_alive(pid), dawnline.states()["a"]) == (False, "killed")


@pytest.mark.slow
def test_of_two_engines_one_schedules_and_the_other_takes_over_when_it_dies(shell):
    dawnline = shell(GATED)
    first, second = dawnline.serve(), dawnline.start("serve")
    wait_until(lambda: "standing by" in second.output.read_text())
    run = dawnline.start("run", "--day", PAST)
    assert psutil.Process(os.getsid(int(dawnline.read("started")[0]))).ppid() == first.pid
    first.kill()
    wait_until(lambda: dawnline("status", "--json").json["engine"]["pid"] == second.pid)
    open_gate(dawnline, 0)
    assert run.wait() == 0
    assert (len(dawnline.read("started")), dawnline.read("child")) == (1, ["ran"])


@pytest.mark.slow
def test_run_is_a_limited_host_that_yields_to_serve(shell):
    dawnline = shell(GATED)
    run = dawnline.start("run", "--day", PAST)
    dawnline.read("started")
    assert dawnline.json("status", code=1)["engine"]["state"] == "limited"
    serve = dawnline.serve()
    assert dawnline.json("status")["engine"]["pid"] == serve.pid
    open_gate(dawnline, 0)
    assert run.wait() == 0
    serve.terminate()
    assert serve.wait() == 0
    assert dawnline.json("status", code=1)["engine"]["state"] == "none"


@pytest.mark.slow
def test_many_runs_at_once_on_a_new_project_run_each_task_once(shell):
    dawnline = shell("a: {shell: echo a >> runs}\nb: {shell: echo b >> runs, after: [a]}")
    runs = [dawnline.start("run", "--day", PAST) for _ in range(5)]
    assert [(run.wait(), "Traceback" in run.output.read_text()) for run in runs] == [(0, False)] * 5
    assert dawnline.read("runs") == ["a", "b"]


@pytest.mark.slow
def test_an_interrupted_run_leaves_its_task_alive_and_a_followed_log_ends_with_it(shell):
    dawnline = shell(GATED)
    run = dawnline.start(
        "run", "--day", PAST, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    pid = int(dawnline.read("started")[0])
    run.send_signal(signal.SIGINT)
    assert (run.wait(), is_alive(pid)) == (130, True)
    follower = dawnline.start("logs", A, "-f")
    open_gate(dawnline, 0)
    assert (follower.wait(), follower.output.read_text()) == (0, "ended\n")


@pytest.mark.slow
@pytest.mark.parametrize("deleted", ["claims", "claims/*", "claims/*/*", "[cl][lo][ag][is]*"])
def test_deleting_the_claims_does_not_start_a_task_twice(shell, deleted):
    dawnline = shell(GATED)
    leave_running(dawnline)
    subprocess.run(f"rm -r .dawnline/{deleted}", shell=True, cwd=dawnline.root, check=True)
    assert dawnline.states()["a"] == "running"
    open_gate(dawnline, 0)
    wait_until(lambda: dawnline.states()["a"] != "running")
    assert len(dawnline.read("started")) == 1


@pytest.mark.slow
def test_a_copy_of_a_project_leaves_the_tasks_of_the_original_alone(shell, tmp_path):
    dawnline = shell(GATED)
    pid = leave_running(dawnline)
    subprocess.run(["cp", "-a", dawnline.root, tmp_path / "copy"], check=True)
    assert Shell(tmp_path / "copy").states()["a"] == "lost"
    assert (is_alive(pid), dawnline.states()["a"]) == (True, "running")


@pytest.mark.slow
def test_an_engine_whose_project_is_moved_stops_and_says_so(shell, tmp_path):
    dawnline = shell(GATED)
    serve = dawnline.serve()
    dawnline.root.rename(tmp_path / "moved")
    ring(tmp_path / "moved/.dawnline/doorbell")
    assert (serve.wait(), dawnline.root.exists()) == (3, False)
    assert "has been moved" in (tmp_path / "moved" / serve.output.name).read_text()


@pytest.mark.slow
def test_what_survives_its_wrapper_is_swept_before_any_command_shows_it(shell):
    dawnline = shell(GATED)
    pid = leave_running(dawnline)
    wrapper = os.getsid(pid)
    os.kill(wrapper, signal.SIGKILL)
    wait_until(lambda: not is_alive(wrapper))
    assert (dawnline.states()["a"], is_alive(pid)) == ("lost", False)
