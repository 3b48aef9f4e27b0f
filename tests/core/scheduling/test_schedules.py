from datetime import date

import pytest

from dawnline.core.config.schedules import parse_schedule
from dawnline.core.model.ids import instance_id
from dawnline.core.scheduling.horizon import days_between, horizon, next_rollover
from dawnline.core.scheduling.planner import Planner
from tests.core.config.projects import load, nodes

DAY = date(2026, 3, 2)


def planner(root, keys):
    return Planner(load(root, nodes(f"a: {{{keys}}}")))


@pytest.mark.parametrize(
    ("text", "cron", "count"),
    [
        ("daily 13:00", "0 13 * * *", 1),
        ("daily 2:30:45", "45 30 02 * * ?", 1),
        ("hourly", "0 * * * *", 24),
        ("hourly :15", "15 * * * *", 24),
        ("every 15m", "*/15 * * * *", 96),
        ("every 6h", "0 */6 * * *", 4),
        ("weekly mon,fri 03:00", "0 3 * * 1,5", 1),
        ("monthly 1,last 03:00", "0 3 1,L * *", 1),
        ("manual", None, 0),
        ("@daily", "0 0 * * *", 1),
        ("00 15 00-23/1 * * ?", "00 15 00-23/1 * * ?", 24),
        ("00 */30 03-03 * * ? *", "00 */30 03-03 * * ? *", 2),
    ],
)
def test_a_schedule_has_its_cron_form_and_its_instances(tmp_path, text, cron, count):
    assert parse_schedule(text, "a").cron == cron
    assert len(planner(tmp_path, f"schedule: '{text}'").plan(DAY)) == count


def test_the_default_time_follows_from_the_name_and_never_changes():
    assert parse_schedule("daily", "a").text == parse_schedule("daily", "A").text == "daily 00:27"
    crons = {parse_schedule("daily", f"n{count}").cron for count in range(500)}
    assert crons == {f"{minute} 0 * * *" for minute in range(30)}


@pytest.mark.parametrize(
    ("keys", "real"),
    [
        ("schedule: 'weekly mon,fri 03:00'", [4, 7, 11, 14, 18, 21, 25, 28]),
        ("schedule: weekly sun 03:00:30", [6, 13, 20, 27]),
        ("schedule: 'monthly 1,last 03:00'", [1, 31]),
        ("schedule: '00 00 03 ? * 1'", [7, 14, 21, 28]),
        ("schedule: '00 00 03 * * 7'", [6, 13, 20, 27]),
        ("schedule: '0 0 3 ? * 5L'", [25]),
        ("schedule: '0 3 * * 0'", [6, 13, 20, 27]),
        ("schedule: '0 3 * * 6-7'", [5, 6, 12, 13, 19, 20, 26, 27]),
        ("schedule: '0 3 1 * mon'", [1, 7, 14, 21, 28]),
        ("schedule: '0 3 */2 * mon'", [7, 21]),
        ("schedule: '0 3 1-7 * */7'", [6]),
        ("schedule: '0 3 29 2 *'", []),
        ("schedule: '0 0 3 * * ? 2027'", []),
        ("schedule: weekly fri-sun, calendar: trading", [4, 11, 18, 27]),
    ],
)
def test_days_left_out_have_dry_runs(tmp_path, keys, real):
    plan = planner(tmp_path, keys).plan
    month = [each for day in days_between(date(2026, 12, 1), date(2026, 12, 31)) for each in plan(day)]
    assert len(month) == 31
    assert [each.day.day for each in month if not each.left_out] == real


def test_a_node_has_instances_only_while_it_is_valid(tmp_path):
    plan = planner(tmp_path, "valid_from: 2026-03-02, valid_until: 20260303").plan
    assert [len(plan(date(2026, 3, day))) for day in (1, 2, 3, 4)] == [0, 1, 1, 0]


def test_a_manual_node_has_an_instance_once_it_is_named(tmp_path):
    assert len(planner(tmp_path, "schedule: manual").plan(DAY, manual=["a"])) == 1


@pytest.mark.parametrize(
    ("schedule", "zone", "day", "count", "first"),
    [
        ("0 7-8 * * *", "America/Los_Angeles", "2020-03-08", 2, "07:00 08:00"),
        ("hourly", "America/New_York", "2024-03-10", 23, "00:00 01:00 03:00"),
        ("hourly", "America/New_York", "2024-11-03", 25, "00:00 01:00-04:00 01:00-05:00 02:00"),
        ("daily 02:30", "America/New_York", "2024-03-10", 1, "03:00"),
        ("daily 01:30", "America/New_York", "2024-11-03", 1, "01:30-04:00"),
        ("*/30 1-3 * * *", "America/New_York", "2024-03-10", 4, "01:00 01:30 03:00 03:30"),
        ("*/30 1-2 * * *", "America/New_York", "2024-11-03", 4, "01:00-04:00 01:30-04:00 02:00 02:30"),
        ("daily 00:10", "America/Santiago", "2024-09-08", 1, "01:00"),
        ("daily 02:15", "Australia/Lord_Howe", "2024-10-06", 1, "02:30"),
        ("daily 23:30", "America/Nuuk", "2024-03-30", 1, "22:59:59"),
        ("daily 12:00", "Pacific/Apia", "2011-12-31", 1, "12:00"),
    ],
)
def test_daylight_saving(tmp_path, schedule, zone, day, count, first):
    planned = planner(tmp_path, f"schedule: '{schedule}', timezone: {zone}").plan(date.fromisoformat(day))
    ids = [instance_id("a", each.scheduled, zone) for each in planned]
    assert len(ids) == count
    assert ids[: len(first.split())] == [f"a@{day}T{clock}" for clock in first.split()]


def test_today_and_tomorrow_exist_in_every_zone():
    zones, now = ["UTC", "Asia/Shanghai"], 1772470800  # 2026-03-02 17:00 UTC
    assert horizon(zones, now) == (DAY, date(2026, 3, 4))
    assert next_rollover(zones, now) == now + 7 * 3600
