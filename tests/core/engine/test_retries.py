"""`retry_on` decides which attempts are retried, and `retry_backoff` how long each retry waits."""

import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.loading import load_project
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State
from tests.projects import DAY, at, midnight_tasks, write_project

BACKOFF = "retries: 4, retry_delay: 1m, retry_backoff: 2, max_retry_delay: 5m"
HANGS = "timeout: 10m, retries: 1, retry_delay: 5m, retry_on: [failure, timeout]"


def started(night, keys, *arguments):
    n = night(midnight_tasks(a=keys), *arguments)
    n.tick()
    return n


@pytest.mark.parametrize(("keys", "name"), [(BACKOFF, "a"), (f"{BACKOFF}, for_each: [x]", "a[x]")])
def test_the_delay_grows_up_to_its_limit_across_restarts(night, keys, name):
    n = started(night, keys)
    for minutes in (1, 2, 4, 5):
        n.finish(name, code=1)
        due = n.clock.now() + 60 * minutes
        assert n[name].due == due
        if name == "a":
            n.stop_engine()
            n.start_engine()
        n.go_to(due - 1)
        assert not n.running
        n.go_to(due)
    n.finish(name, code=1)
    assert (n[name].state, n[name].attempts) == ("failed", 5)
    n.operate("rerun", "a")
    n.finish(name, code=1)
    assert n[name].due == n.clock.now() + 60


def test_a_timeout_is_retried_if_retry_on_says_so(night):
    n = started(night, HANGS)
    n.go_to("00:10")
    assert (n["a"].state, n["a"].reason) == ("waiting", "attempt 1 timed out; retry 1 of 1")
    assert n.workspace.instances.why(n["a"].key)[0].text.startswith("timed out, and will be retried at 00:15")
    n.go_to("00:15")
    n.go_to("00:25")
    assert n.states("a") == ["failed"]
    assert [each.reason for each in n.workspace.instances.attempts(n["a"].key)] == ["timed out after 10m"] * 2


def test_an_item_that_timed_out_is_retried(night):
    n = started(night, f"{HANGS}, for_each: [x]")
    n.go_to("00:10")
    n.go_to("00:15")
    n.finish("a[x]")
    assert (n["a"].state, n["a"].attempts, n["a[x]"].attempts) == ("succeeded", 1, 2)


def test_only_what_retry_on_lists_is_retried(night):
    n = night(midnight_tasks(a="timeout: 10m, retries: 1", b="timeout: 1h, retries: 1, retry_on: timeout"))
    n.tick()
    n.go_to("00:10")
    n.finish("b", code=1)
    assert n.states("a", "b") == ["failed", "failed"]


@pytest.mark.parametrize("may_still_run", [True, False])
def test_a_timeout_that_ends_as_lost_is_not_retried(night, may_still_run):
    n = started(night, HANGS)
    n.executor.stop = lambda key: None
    n.go_to("00:10")
    n.executor.end(n["a"].id, Outcome(State.LOST, n.clock.now(), may_still_run=may_still_run))
    n.go_to("01:00")
    assert (n["a"].state, n["a"].attempts) == ("lost", 1)


def test_a_kill_during_a_timeout_cancels_the_retry(night):
    n = started(night, HANGS)
    n.executor.stop = lambda key: None
    n.go_to("00:10")
    n.operate("kill", "a")
    n.executor.end(n["a"].id, Outcome(State.KILLED, n.clock.now()))
    n.go_to("01:00")
    assert (n["a"].state, n["a"].attempts) == ("killed", 1)


def test_the_forecast_counts_the_retry_of_an_attempt_that_is_being_killed(night):
    n = started(night, f"{HANGS}, expected: 2m", "baselines: {m: {nodes: [a], committed: '06:00'}}")
    n.executor.stop = lambda key: None
    n.go_to("00:10")
    view = n.workspace.baselines.board().rows[0].baseline_view
    assert (n["a"].state, view.status, view.estimate) == ("killing", "safe", at("00:17"))


def test_a_forecast_of_the_past_knows_the_longer_delay(night):
    n = started(night, f"{BACKOFF}, expected: 10m", "baselines: {m: {nodes: [a], committed: '06:00'}}")
    for time in ("00:01", "00:03", "00:07"):
        n.finish("a", code=1)
        n.go_to(time)
    n.finish("a")
    view = n.workspace.baselines.board(DAY, at("00:04")).rows[0].baseline_view
    assert view.estimate == at("00:17")


def read(tmp_path, keys):
    return load_project(write_project(tmp_path, midnight_tasks(a=keys)))


@pytest.mark.parametrize(("delay", "seconds"), [("1m", 3660 * 86400), ("0s", 0)])
def test_the_delay_does_not_overflow(tmp_path, delay, seconds):
    node = read(tmp_path, f"retries: 1000000, retry_delay: {delay}, retry_backoff: 1000").nodes["a"]
    assert node.delay_before_retry(999_999) == seconds


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("retry_on: [failure, lost]", "never retried, because it may still be running"),
        ("retry_on: timeouts", "did you mean 'timeout'"),
        ("retry_on: []", "retries: 0"),
        ("retry_backoff: 0.5", "retry_backoff"),
        ("retry_backoff: nan", "retry_backoff"),
        ("retry_backoff: 2x", "retry_backoff"),
        ("max_retry_delay: 0s", "longer than 0s"),
    ],
)
def test_a_bad_key_is_a_mistake(tmp_path, keys, cause):
    with pytest.raises(ProjectError, match=cause):
        read(tmp_path, f"retries: 1, {keys}")


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("retries: 2, retry_backoff: 2", "retry_backoff has no effect without a `retry_delay`"),
        ("retry_on: failure", "has no `retries`"),
        ("retries: 2, retry_on: timeout", "has no `timeout`"),
        ("retries: 2, retry_delay: 1m, max_retry_delay: 5m", "without a `retry_backoff`"),
        ("retries: 2, retry_delay: 9m, retry_backoff: 2, max_retry_delay: 5m", "shorter than retry_delay"),
    ],
)
def test_a_key_without_effect_gets_a_warning(tmp_path, keys, warning):
    [text] = read(tmp_path, keys).warnings
    assert warning in text
