from math import inf

import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.common.pause_times import parse_until, parse_window
from dawnline.core.model.definitions import MaintenanceWindow, Node, Schedule, Settings
from dawnline.core.model.pauses import Pause, PauseScope, PauseTarget
from dawnline.core.model.polls import Poll
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.tasks.shell.definition import ShellTask
from tests.projects import at

NODE = Node("a", "main", Schedule("daily", "0 0 * * *"), ShellTask("x"), uses=("crm",))
BERLIN = "Europe/Berlin"


def schedule(*windows, zone="UTC", pauses=()):
    parsed = tuple(MaintenanceWindow(text, *parse_window(text)) for text in windows)
    return PauseSchedule(Settings("shop", zone, maintenance={"crm": parsed}, records_uses=True), pauses)


@pytest.mark.parametrize(
    ("window", "zone", "began", "until"),
    [
        ("sun 02:00-04:00", "UTC", "2026-03-15T02:00", "2026-03-15T04:00"),
        (" Sunday  2:00 – 4:00 ", "Asia/Shanghai", "2026-03-15T02:00+08:00", "2026-03-15T04:00+08:00"),
        ("sun 23:00-01:00", "UTC", "2026-03-15T23:00", "2026-03-16T01:00"),
        ("sat, mon 22:00-24:00", "UTC", "2026-03-16T22:00", "2026-03-17T00:00"),
        ("fri-mon 02:00-03:00", "UTC", "2026-03-15T02:00", "2026-03-15T03:00"),
        ("daily 23:30-00:15", "UTC", "2026-03-11T23:30", "2026-03-12T00:15"),
        ("fri 22:00-mon 04:00", "UTC", "2026-03-13T22:00", "2026-03-16T04:00"),
        ("sun 02:30-04:00", BERLIN, "2026-03-29T03:00+02:00", "2026-03-29T04:00+02:00"),
        ("sun 01:00-02:30", BERLIN, "2026-03-29T01:00+01:00", "2026-03-29T03:00+02:00"),
        ("sun 02:00-02:30", BERLIN, "2026-10-25T02:00+02:00", "2026-10-25T02:30+01:00"),
        ("sun 01:00-02:00", BERLIN, "2026-10-25T01:00+02:00", "2026-10-25T02:00+02:00"),
        ("sun 02:00-03:00", BERLIN, "2026-10-25T02:00+02:00", "2026-10-25T03:00+01:00"),
    ],
)
def test_a_window_holds_from_its_start_until_just_before_its_end(window, zone, began, until):
    pauses = schedule(window, zone=zone)
    start, end = at(began), at(until)
    free_at = [pauses.free_at(NODE, now) for now in (start - 1, start, end - 1, end)]
    assert free_at == [start - 1, end, end, end]
    assert (pauses.next_change(start - 1), pauses.next_change(start)) == (start, end)


def test_a_window_that_the_clocks_skip_holds_nothing_that_week():
    pauses = schedule("sun 02:00-03:00", zone=BERLIN)
    assert pauses.next_change(at("2026-03-22T03:00+01:00")) == at("2026-04-05T02:00+02:00")


def test_overlapping_pauses_and_windows_hold_until_the_last_ends():
    pause = Pause(PauseTarget(PauseScope.POOL, "default"), 0, at("03:00"), "ana")
    pauses = schedule("tue 02:30-04:00", "tue 04:00-05:00", pauses=[pause])
    assert pauses.free_at(NODE, at("01:00")) == at("05:00")
    assert schedule("daily 00:00-24:00").free_at(NODE, at("01:00")) == inf


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("02:00-04:00", "like .sun 02:00-04:00"),
        ("sat", "in quotes"),
        ("sun 2-4", "is not a window"),
        ("sunn 02:00-04:00", "did you mean 'sun'"),
        ("sun 02:00-25:00", "hours go up to 23"),
        ("sun 02:60-04:00", "up to 59"),
        ("sun 02:00-02:00", "00:00-24:00"),
        ("sun 04:00-sun 02:00", "ends before it begins"),
        ("sat,sun 02:00-mon 04:00", "must begin on one day"),
    ],
)
def test_a_bad_window_is_explained(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_window(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4:00", "2026-03-10T04:00+01:00"),
        ("03:00", "2026-03-11T03:00+01:00"),
        ("24:00", "2026-03-11T00:00+01:00"),
        ("1h30m", "2026-03-10T04:30+01:00"),
        ("2026-03-12 04:00", "2026-03-12T04:00+01:00"),
        ("2026-03-12T04:00:30+08:00", "2026-03-12T04:00:30+08:00"),
        ("2026-03-12T04:00Z", "2026-03-12T04:00"),
        ("2026-03-29 02:30", "2026-03-29T03:00+02:00"),
    ],
)
def test_until_is_a_time_a_date_with_a_time_or_a_duration(text, expected):
    assert parse_until(text, at("2026-03-10T03:00+01:00"), BERLIN) == at(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2026-03-09 04:00", "in the past"),
        ("0s", "in the past"),
        ("25:00", "hours go up to 23"),
        ("2026-02-30 04:00", "is not a date"),
        ("9999-12-31 24:00", "out of range"),
        ("2999-01-01 00:00", "too far ahead"),
        *((text, "like 04:00") for text in ("", "4", "soon", "-2h", "2026-03-12")),
    ],
)
def test_a_bad_until_is_explained(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_until(text, at("03:00"), "UTC")


@pytest.mark.parametrize(("own_deadline", "expected"), [("06:00", "04:30"), ("04:10", "04:10")])
def test_a_check_keeps_the_time_that_it_had_left_when_it_was_paused(own_deadline, expected):
    stopped_at_two = Poll(1, 1, "a file", at("02:30"), at("02:05"), probes=7)
    poll = Poll(1, 2, "a file", at(own_deadline), at("04:00"))
    poll.continue_after_pause(stopped_at_two, paused_for=2 * 3600)
    assert (poll.deadline, poll.probes) == (at(expected), 7)
