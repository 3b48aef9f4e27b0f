import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dawnline.core.model.states import State
from dawnline.core.tasks.python.definition import PythonTask
from tests.commands import is_alive, wait_until
from tests.core.executors.site import UNTIL_GO

pytestmark = pytest.mark.usefixtures("either_way_of_waiting")
COUNTED = f"echo ran >>runs; {UNTIL_GO}; exit 3"


def left_running(site, task, **keys):
    """What an engine that has gone had started."""
    executor, attempt, job = site.start(task, **keys)
    site.wrapper(attempt)
    executor.close()
    return attempt, job


def left_ended(site, task):
    attempt, job = left_running(site, task)
    wait_until(lambda: not is_alive(site.wrapper(attempt)))
    return attempt, job


def assert_runs_once(site, *executors):
    site.go()
    assert [site.outcome(executor).exit_code for executor in executors] == [3] * len(executors)
    assert site.line("runs") == "ran\n"


def test_a_running_task_is_adopted(site):
    second = site.adopt(*left_running(site, COUNTED))
    assert second.wait(0, site.doorbell.fd) == []
    assert_runs_once(site, second)


@pytest.mark.parametrize("stopping", [False, True])
@pytest.mark.parametrize("boot", [{}, {"handle": "an earlier one"}])
def test_a_task_that_ended_meanwhile_keeps_its_result_and_its_time(site, stopping, boot):
    attempt, job = left_ended(site, "exit 3")
    an_hour_ago = time.time() - 3600
    os.utime(site.claim(attempt), (an_hour_ago, an_hour_ago))
    outcome = site.outcome(site.adopt(attempt._replace(**boot), job, stopping=stopping))
    assert (outcome.state, outcome.exit_code) == (State.FAILED, 3)
    assert outcome.at == pytest.approx(an_hour_ago, abs=60)


def test_the_scratch_file_of_an_adopted_attempt_is_removed(site):
    attempt, job = left_ended(site, PythonTask("load.py", "pass"))
    assert site.outcome(site.adopt(attempt, job)).state is State.SUCCEEDED
    assert not list(site.folder.path.rglob("*.job"))


def test_an_attempt_that_was_never_claimed_is_started(site):
    assert_runs_once(site, site.adopt(*site.commit(COUNTED)))


def test_an_unclaimed_attempt_that_was_being_killed_never_starts(site):
    attempt, job = site.commit("touch ran")
    assert site.outcome(site.adopt(attempt, job, stopping=True)).state is State.KILLED
    late = site.executor()
    late.start(attempt, job)
    site.outcome(late)
    assert not (site.root / "ran").exists()


def test_an_unclaimed_attempt_that_may_not_start_is_given_back_and_never_starts(site):
    attempt, job = site.commit("touch ran")
    assert site.outcome(site.adopt(attempt, job, may_start=False)).never_began
    assert site.outcome(site.adopt(attempt, job)).never_began  # The engine died again before its commit.
    late = site.executor()
    late.start(attempt, job)
    site.outcome(late)
    assert not (site.root / "ran").exists()


def test_a_running_task_is_adopted_even_if_it_may_not_start(site):
    assert_runs_once(site, site.adopt(*left_running(site, COUNTED), may_start=False))


def test_an_empty_claim_with_no_wrapper_is_lost(site):
    attempt, job = site.commit("touch ran")
    site.claim(attempt).touch()
    assert site.outcome(site.adopt(attempt, job)).state is State.LOST
    assert not (site.root / "ran").exists()


@pytest.mark.parametrize("damage", [lambda claim: claim.write_text(""), os.unlink], ids=["empty", "removed"])
def test_a_wrapper_is_found_without_the_pid_in_its_claim(site, damage):
    attempt, job = left_running(site, f"echo begun; {COUNTED}")
    site.line("runs")
    damage(site.claim(attempt))
    second = site.adopt(attempt, job)
    assert second.wait(0, site.doorbell.fd) == []
    assert_runs_once(site, second)


def test_racing_executors_run_it_once_and_agree_on_the_result(site):
    for _ in range(8):
        attempt, job = site.commit("echo ran >>runs; sleep 0.01; exit 3")

        def race(adopts, attempt=attempt, job=job):
            executor = site.executor()
            if adopts:
                executor.adopt(attempt, job, stopping=False, may_start=True)
            else:
                executor.start(attempt, job)
            return site.outcome(executor).exit_code

        with ThreadPoolExecutor(3) as threads:
            assert list(threads.map(race, [False, True, True])) == [3, 3, 3]
    assert site.line("runs") == "ran\n" * 8


def test_an_executor_that_cannot_start_what_another_runs_follows_that_one(site, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    attempt, job = left_running(site, ": ${env:REGION}; " + COUNTED)
    monkeypatch.delenv("REGION")
    second = site.executor()
    second.start(attempt, job)
    assert_runs_once(site, second)


@pytest.mark.parametrize("boot", [{}, {"handle": "an earlier one"}])
def test_a_reused_pid_is_lost_at_once_and_the_stranger_is_left_alone(site, boot):
    stranger = site.bystander("sleep", "60", start_new_session=True)
    attempt, job = site.commit("touch ran")
    site.claim(attempt).write_text(f"pid {stranger.pid}\n")
    [(_, outcome)] = site.adopt(attempt._replace(**boot), job).wait(0, site.doorbell.fd)
    assert outcome.state is State.LOST
    assert stranger.poll() is None
    assert not (site.root / "ran").exists()


def test_a_strangers_session_with_the_old_number_is_left_alone(site):
    leader = site.bystander("sh", "-c", "sleep 60 & echo $! >daemon", cwd=site.root, start_new_session=True)
    leader.wait()
    attempt, job = site.commit("true")
    site.claim(attempt).write_text(f"pid {leader.pid}\n")
    assert site.outcome(site.adopt(attempt, job)).state is State.LOST
    assert is_alive(site.pid("daemon"))


def test_after_a_reboot_a_missing_claim_proves_nothing(site):
    attempt, job = site.commit("touch ran")
    outcome = site.outcome(site.adopt(attempt._replace(handle="an earlier one"), job))
    assert (outcome.state, outcome.reason) == (State.LOST, "the machine restarted while it ran")


@pytest.mark.parametrize("watched", [True, False], ids=["watched", "between engines"])
def test_a_killed_wrapper_is_lost_only_once_its_survivors_are_dead(site, watched):
    unmarked = "(env -i sleep 60 &) >/dev/null 2>&1"
    executor, attempt, job = site.start(f"trap '' TERM; {unmarked}; echo >ready; sleep 60")
    site.line("ready")
    wrapper = site.wrapper(attempt)
    os.kill(wrapper, signal.SIGKILL)
    if not watched:
        executor.close()
        wait_until(lambda: not is_alive(wrapper))
        executor = site.adopt(attempt, job)
    assert site.outcome(executor).state is State.LOST
    assert site.survivors() == []


def test_a_kill_that_an_engine_left_half_done_is_finished(site):
    first, attempt, job = site.start("trap '' TERM; echo >ready; sleep 60", grace=3600)
    site.line("ready")
    first.stop(attempt.instance)
    assert first.wait(0, site.doorbell.fd) == []
    first.close()
    assert site.outcome(site.adopt(attempt, job, stopping=True)).state is State.KILLED
    assert site.survivors() == []


def test_an_attempt_that_could_not_begin_is_known_for_that_by_the_next_engine(site):
    (obstacle := site.folder.path / "logs").touch()
    executor, attempt, job = site.start("touch ran")
    assert (site.outcome(executor).never_began, bool(executor.trouble)) == (True, True)
    obstacle.unlink()
    assert site.outcome(site.adopt(attempt, job)).never_began
    assert not (site.root / "ran").exists()
