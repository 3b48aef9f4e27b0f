import os
import pickle
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from dawnline.core.executors.local.wrapper import MARKER
from dawnline.core.model.states import State
from tests.commands import is_alive, wait_until
from tests.core.executors.site import UNTIL_GO

STUBBORN = """sh -c 'trap "" TERM; echo >ready; exec sleep 60'"""


def python(text):
    return shlex.join([sys.executable, "-S", "-c", text])


HOPPER = python(
    "import os, signal\n"
    "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    "print(file=open('ready', 'w'), flush=True)\n"
    "while not os.path.exists('go'):\n"
    "    os.fork() and os._exit(0)\n"
    "open('escaped', 'w')\n"
)


@pytest.mark.slow
@pytest.mark.usefixtures("either_way_of_waiting")
@pytest.mark.parametrize(
    "script",
    [
        pytest.param("echo >ready; sleep 60", id="plain"),
        pytest.param(f"{STUBBORN} & wait", id="ignores TERM"),
        pytest.param(f"setsid env -i {STUBBORN} &>/dev/null & wait", id="known only as a descendant"),
        pytest.param(f"(setsid {STUBBORN} &>/dev/null &); sleep 60", id="known only by its marker"),
        pytest.param(f"(setsid env -i {STUBBORN} &); sleep 60", id="known only by its log"),
        pytest.param(f"(set -m; env -i {STUBBORN} &>/dev/null &); sleep 60", id="known only by its session"),
        pytest.param(
            "trap '' TERM; while :; do (sleep 60 &); echo >>ready; sleep 0.005; done", id="fork loop"
        ),
    ],
)
def test_all_of_a_task_is_dead_before_it_is_reported_killed(site, script):
    executor, attempt, _ = site.start(script)
    site.line("ready")
    assert site.stop(executor, attempt).state is State.KILLED
    assert site.survivors() == []


def test_a_process_that_keeps_changing_its_pid_is_killed(site):
    executor, attempt, _ = site.start(f"mkfifo alive; {HOPPER} 3>alive; sleep 60")
    wait_until((site.root / "alive").exists)
    with open(site.root / "alive", "rb", buffering=0) as alive:
        site.line("ready")
        assert site.stop(executor, attempt).state is State.KILLED
        site.go()
        assert alive.read() == b""
    assert not (site.root / "escaped").exists()


def test_stopped_processes_are_woken_to_hear_term(site):
    executor, attempt, _ = site.start(f"trap 'exit 9' TERM; echo $$ >task; {UNTIL_GO}", grace=3600)
    task = psutil.Process(site.pid("task"))
    os.killpg(site.wrapper(attempt), signal.SIGSTOP)
    wait_until(lambda: task.status() != psutil.STATUS_RUNNING)
    outcome = site.stop(executor, attempt)
    assert (outcome.state, outcome.exit_code) == (State.KILLED, 9)


def test_a_task_that_traps_term_and_exits_0_is_killed_after_cleaning_up(site):
    script = "trap 'sleep 0.3 && echo cleaned; exit 0' TERM; (echo >ready; exec sleep 60) & wait"
    executor, attempt, _ = site.start(script, grace=3600)
    site.line("ready")
    outcome = site.stop(executor, attempt)
    assert (outcome.state, outcome.exit_code) == (State.KILLED, 0)
    assert "cleaned" in site.log(attempt).read_text()


def test_a_killed_script_does_not_go_on_to_its_next_step(site):
    executor, attempt, _ = site.start("sleep 60 | (echo >ready; cat; echo >loaded); echo >published")
    site.line("ready")
    site.stop(executor, attempt)
    assert {path.name for path in site.root.iterdir()} == {".dawnline", "ready"}


@pytest.mark.parametrize("script", ["echo x >pipe", "echo x >pipe; touch next", "cat pipe; touch next"])
def test_a_command_that_waits_to_open_a_named_pipe_is_killed(site, script):
    os.mkfifo(site.root / "pipe")
    executor, attempt, _ = site.start(script)
    wait_until(site.survivors)
    assert site.stop(executor, attempt).state is State.KILLED
    assert site.survivors() == []
    assert not (site.root / "next").exists()


def test_a_stop_right_after_the_start_kills(site):
    for _ in range(5):
        executor, attempt, _ = site.start("sleep 60")
        assert site.stop(executor, attempt).state is State.KILLED
        assert site.survivors() == []


@pytest.mark.usefixtures("either_way_of_waiting")
@pytest.mark.parametrize(("code", "state"), [(0, State.SUCCEEDED), (3, State.FAILED)])
def test_a_task_that_had_ended_keeps_its_result_and_what_it_left_running(site, code, state):
    executor, attempt, _ = site.start(f"sleep 60 & echo $! >server; exit {code}")
    wait_until(lambda: not is_alive(site.wrapper(attempt)))
    outcome = site.stop(executor, attempt)
    assert (outcome.state, outcome.exit_code) == (state, code)
    assert is_alive(site.pid("server"))
    executor.stop(attempt.instance)
    assert executor.wait(0, site.doorbell.fd) == []


def test_people_who_read_copy_or_annotate_the_log_are_left_alone(site):
    executor, attempt, _ = site.start(f"echo >ready; {UNTIL_GO}")
    site.line("ready")
    log = site.log(attempt)
    with open(site.root / log.name, "w") as copy, log.open() as reading, log.open("a") as appending:
        people = [
            site.bystander("tail", "-f", log, site.claim(attempt), stdout=copy, stderr=copy),
            site.bystander("sleep", "60", stdin=reading),
            site.bystander("cat", stdin=subprocess.PIPE, stdout=appending),
        ]
    assert site.stop(executor, attempt).state is State.KILLED
    assert [person.poll() for person in people] == [None] * 3


def test_another_attempt_is_left_alone(site):
    executor, attempt, _ = site.start("sleep 60")
    executor.start(*site.commit(UNTIL_GO))
    assert site.stop(executor, attempt).state is State.KILLED
    site.go()
    assert site.outcome(executor).state is State.SUCCEEDED


ENGINE_FROM_A_TASK = """
import pathlib, pickle, sys
from tests.core.executors.site import Site
site = Site(pathlib.Path(sys.argv[1]))
first, second, third = pickle.load(sys.stdin.buffer)
pager = site.bystander("sleep", "60")
executor = site.adopt(*first)
executor.start(*second)
executor.start(*third)
print(site.stop(executor, second[0]).state, site.stop(executor, first[0]).state, pager.poll())
site.go()
print(site.outcome(executor).state)
site.close()
"""


def test_an_engine_that_a_task_started_can_kill_that_task_and_spares_its_own_children(site, pytestconfig):
    executor, attempt, job = site.start("sleep 60")
    site.wrapper(attempt)
    executor.close()
    engine = subprocess.run(
        [sys.executable, "-c", ENGINE_FROM_A_TASK, site.root],
        input=pickle.dumps([(attempt, job), site.commit("sleep 60"), site.commit(UNTIL_GO)]),
        env={**os.environ, MARKER: site.claim(attempt).name},
        cwd=pytestconfig.rootpath,
        capture_output=True,
    )
    assert engine.stdout.split() == [b"killed", b"killed", b"None", b"succeeded"], engine.stderr
