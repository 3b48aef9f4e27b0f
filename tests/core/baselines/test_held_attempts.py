"""The forecast counts a retry that runs into a window, and what a check has used up before a pause."""

from types import SimpleNamespace

import pytest

from dawnline.core.model.polls import Poll, ProbeOutcome, ProbeStatus
from tests.core.baselines.flow_nights import clock, on, outlook, play, view, wait
from tests.core.baselines.test_pauses import CHECK, run_until_published, settings

RETRIED = """
    load: {shell: x, schedule: daily 01:00, uses: [crm], retries: 2, retry_delay: 5m}
    publish: {shell: x, schedule: daily 01:00, after: [load]}
"""


def fail_after_ten_minutes(n, times):
    for _ in range(times):
        wait(n, 10)
        n.finish(*n.running, code=1)
        wait(n, 5)


def after_nights_with_failures(night, window, failures):
    """Return the project on Tuesday at 00:30. On each night before, `load` failed so many times."""
    n = night(RETRIED, settings(window), deployed=f"2026-03-0{10 - len(failures)}T00:00")
    for day, times in enumerate(failures, -len(failures)):
        n.go_to(on(day, "01:00"))
        fail_after_ten_minutes(n, times)
        play(n, {})
    n.go_to("00:30")
    return n


@pytest.mark.parametrize(
    ("window", "failures", "finish"),
    [("01:12-05:50", 1, "06:10"), ("01:12-05:50", 2, "06:25"), ("01:12-01:25", 2, "02:00")],
)
def test_a_retry_waits_for_the_window_before_and_after_the_task_has_started(night, window, failures, finish):
    n = after_nights_with_failures(night, f"tue {window}", [failures] * 2)
    for time in ("00:30", "01:00", "01:05"):
        n.go_to(time)
        assert outlook(n)[1] == finish, time
    if finish > "06:00":
        assert failures == 2 or "will probably need a retry, which waits until 05:50" in view(n).reasons[0]
    n.go_to("01:10")
    n.finish("load", code=1)
    n.go_to(window[-5:])
    fail_after_ten_minutes(n, failures - 1)
    assert clock(run_until_published(n, {})) == finish


def test_a_rare_retry_stays_in_the_chance_of_being_late_while_the_task_runs(night):
    n = after_nights_with_failures(night, "tue 01:12-05:50", [0, 1, 0])
    for time in ("00:30", "01:00", "01:05"):
        n.go_to(time)
        assert (view(n).status, view(n).chance_late) == ("safe", pytest.approx(1 / 3, abs=0.02)), time


def with_one_night(night, limit, window):
    """Return the project on Tuesday at 01:00. On Monday, the check passed at 02:00."""
    n = night(CHECK.format(limit), settings(window), deployed="2026-03-09T00:00")
    n.go_to(on(-1, "01:00"))
    play(n, {"ready": 60})
    n.go_to("01:00")
    return n


def test_an_overdue_check_is_still_overdue_after_a_pause(night):
    n = with_one_night(night, "for: 12h", "tue 04:00-04:10")
    n.go_to("03:59:59")
    assert outlook(n) == ("overtime", "06:10")
    for time, finish in (("04:00", "06:10"), ("04:05", "06:10"), ("04:10", "06:10"), ("04:15", "06:40")):
        n.go_to(time)
        assert outlook(n) == ("overtime", finish), time
    assert outlook(n, at=on(0, "04:05")) == ("overtime", "06:10")


@pytest.mark.parametrize("window", ["tue 00:30-04:00", "tue 01:30-04:00"])
def test_a_check_is_overdue_if_its_data_is_still_missing_after_a_long_pause(night, window):
    n = with_one_night(night, "for: 12h", window)
    for time in ("01:30", "04:00"):
        n.go_to(time)
        assert outlook(n) == ("safe", "04:10"), time
    n.go_to("04:05")
    assert outlook(n) == ("overtime", "06:20")


@pytest.mark.parametrize("limit", ["for: 40m", "max_checks: 41"])
def test_a_resumed_check_has_only_the_rest_of_its_limit(night, limit):
    n = with_one_night(night, limit, "tue 01:30-01:40")
    for time in ("01:10", "01:30", "01:35", "01:40", "01:45"):
        n.go_to(time)
        assert view(n).status == "blocked", time
        assert "will give up at 01:50" in view(n).reasons[0], time


def test_a_resumed_check_must_see_no_change_for_the_whole_time_again():
    check = SimpleNamespace(every=60, unchanged_for=600, max_checks=None)
    poll = Poll(1, 2, "a file", deadline=900, next_at=1000)  # Its `until` has passed in the pause.
    poll.continue_after_pause(Poll(1, 1, "a file", 900, None, probes=5), 500)
    ready = ProbeOutcome(ProbeStatus.READY, "found", "same")
    poll.take(ready, check, 1000)
    assert poll.next_at == 1600
    poll.take(ready, check, 1600)
    assert (poll.finding, poll.next_at) == (ProbeStatus.READY, None)
