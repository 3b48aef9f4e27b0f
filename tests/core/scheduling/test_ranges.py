"""Edges with `from` and `to`, in zones whose clocks change."""

import random
from datetime import date, timedelta

import pytest

from dawnline.core.common.time_zones import local_time
from dawnline.core.scheduling.planner import Planner
from tests.core.config.projects import load, nodes
from tests.core.scheduling.test_properties import CHANGES

NEW_YORK = "America/New_York"


def pair(tmp_path, parent, child, start, end, zone=NEW_YORK, parent_zone=None):
    return load(
        tmp_path,
        nodes(
            f"p: {{schedule: '{parent}', timezone: {parent_zone or zone}}}",
            f"c: {{schedule: '{child}', timezone: {zone}, after: [{{node: p, from: {start}, to: {end}}}]}}",
        ),
    )


def label(instant):
    return f"{local_time(instant, NEW_YORK):%d %H:%M %Z}"


@pytest.mark.parametrize(
    ("parent", "child", "start", "end", "day", "time", "expected"),
    [
        ("daily 05:00", "daily 05:00", "-1d", "-1d", "11-01", "01 05:00 EST", ["31 05:00 EDT"]),
        ("daily 05:00", "daily 05:00", "-1d", "-1d", "03-08", "08 05:00 EDT", ["07 05:00 EST"]),
        ("daily 05:00", "daily 05:00", "-7d", "-7d", "11-06", "06 05:00 EST", ["30 05:00 EDT"]),
        ("daily 05:00", "daily 05:00", "1d", "1d", "10-31", "31 05:00 EDT", ["01 05:00 EST"]),
        ("daily 00:30", "daily 05:00", "-4h30m", "-4h30m", "11-01", "01 05:00 EST", ["01 00:30 EDT"]),
        # An end in the repeated hour is its first pass, and an end in the gap is just after the gap.
        ("hourly", "daily 05:00", "-4h", "-4h", "11-01", "01 05:00 EST", ["01 01:00 EDT"]),
        ("daily 02:30", "daily 05:00", "-2h30m", "-2h30m", "03-08", "08 05:00 EDT", ["08 03:00 EDT"]),
        # The gap has moved the child itself, or yesterday's parent.
        ("daily 02:30", "daily 02:30", "-1d", "-1d", "03-08", "08 03:00 EDT", ["07 02:30 EST"]),
        ("daily 02:30", "daily 02:30", "-1d", "-1d", "03-09", "09 02:30 EDT", ["08 03:00 EDT"]),
        ("daily 02:00", "daily 03:00", "-1h", "-1h", "03-08", "08 03:00 EDT", ["08 03:00 EDT"]),
        # An hourly child counts elapsed time, except for whole days.
        ("hourly", "hourly", "-1h", "-1h", "11-01", "01 01:00 EST", ["01 01:00 EDT"]),
        ("hourly", "hourly", "-1h", "-1h", "03-08", "08 03:00 EDT", ["08 01:00 EST"]),
        ("hourly", "hourly", "-1d", "-1d", "11-01", "01 05:00 EST", ["31 05:00 EDT"]),
        ("hourly", "hourly", "-1d", "-1d", "11-02", "02 01:00 EST", ["01 01:00 EDT", "01 01:00 EST"]),
        ("hourly", "hourly", "-1d", "-1d", "03-08", "08 03:00 EDT", ["07 02:00 EST", "07 03:00 EST"]),
    ],
)
def test_a_clock_change_drops_no_parent(tmp_path, parent, child, start, end, day, time, expected):
    planned = Planner(pair(tmp_path, parent, child, start, end)).plan(
        date.fromisoformat(f"2026-{day}"), ["c"]
    )
    parents = {label(each.scheduled): [label(p.scheduled) for p in each.parents] for each in planned}
    assert parents[time] == expected


def waited_for(project, day):
    """Return the parent's instants around a day, and those that the child's instances wait for."""
    planner = Planner(project)
    planned = [each for count in range(-7, 8) for each in planner.plan(day + timedelta(days=count))]
    near = [each.scheduled for each in planned if each.node == "p" and abs((each.day - day).days) <= 3]
    return near, [parent.scheduled for each in planned for parent in each.parents]


@pytest.mark.slow
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_daily_ranges_that_tile_the_day_leave_no_parent_out(tmp_path, zone, day):
    rng = random.Random(f"{zone}{day}")
    for _ in range(30):
        step = rng.choice([15, 30, 60])
        parent = "hourly" if step == 60 else f"every {step}m"
        parent_zone = rng.choice([zone, zone, "UTC"]) if step == 15 else zone
        minutes = rng.choice([0, 1, 2, 3, 5, 23]) * 60 + rng.randrange(0, 60, step)
        start = (
            rng.randrange(-48 * 60, 60, step) if rng.random() < 0.3 else -24 * 60 + rng.randint(-2, 2) * step
        )
        end = (start + 24 * 60) * 60 - rng.choice([step * 60, 1])
        child = f"daily {minutes // 60}:{minutes % 60:02}"
        case = parent, child, f"{start}m", f"{end}s", zone, parent_zone
        parents, waited = waited_for(pair(tmp_path, *case), day)
        assert parents
        assert set(parents) <= set(waited), case


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize(
    ("parent", "child", "start", "end"),
    [
        ("hourly", "every 6h", "-6h", "-1h"),
        ("every 15m", "hourly", "-45m", "0s"),
        ("every 30m", "hourly", "-1d", "-23h30m"),
        ("daily 02:30", "hourly :30", "-1h", "-1h"),
    ],
)
def test_shorter_ranges_that_tile_the_day_leave_no_parent_out(tmp_path, zone, day, parent, child, start, end):
    parents, waited = waited_for(pair(tmp_path, parent, child, start, end, zone), day)
    assert set(parents) <= set(waited)


def test_a_gap_does_not_make_an_instance_wait_for_itself(tmp_path):
    node = f"c: {{schedule: '0 1,2,3 * * *', timezone: {NEW_YORK}, after: [{{node: c, from: -1h, to: -1h}}]}}"
    _, last = Planner(load(tmp_path, nodes(node))).plan(date(2026, 3, 8))
    assert [label(parent.scheduled) for parent in last.parents] == ["08 01:00 EST"]


def test_validate_and_deploy_warn_about_a_range_that_never_matches(shell):
    dawnline = shell("""
        load: {schedule: daily 05:10}
        report: {schedule: daily 06:00, after: [{node: load, from: -1h, to: -1h}]}
        fine: {schedule: daily 06:00, after: [{node: load, from: -1h}]}
    """)
    [warning] = dawnline.json("validate")["warnings"]
    assert warning.startswith("workflows/main.yaml:4: the range from -1h to -1h of 'report'")
    assert "'report' never waits for it" in warning
    assert warning in dawnline("validate").err
    assert dawnline.json("deploy", "--yes")["warnings"] == [warning]


def test_validate_warns_about_a_range_that_matches_only_in_winter(tmp_path):
    [warning] = pair(tmp_path, "daily 10:00", "daily 06:00", "-1h", "-1h", parent_zone="UTC").warnings
    assert "for part of the year" in warning
