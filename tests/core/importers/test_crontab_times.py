"""Imported schedules against cron's own rule, applied to each minute."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest

from dawnline.core.config.loading import load_project
from dawnline.core.importers.crontab.times import schedule_of
from dawnline.core.scheduling.planner import Planner

MONTHS = ["", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
FIELDS = [(0, 59, []), (0, 23, []), (1, 31, []), (1, 12, MONTHS), (0, 7, DAYS)]


def holds(field, value, low, high, names):
    for item in field.lower().split(","):
        span, _, step = item.partition("/")
        ends = (
            [low, high]
            if span == "*"
            else [names.index(e) if e in names else int(e) for e in span.split("-")]
        )
        if ends[0] <= value <= ends[-1] and (value - ends[0]) % int(step or 1) == 0:
            return True
    return False


def cron_fires(fields, moment):
    def has(position, value):
        return holds(fields[position], value, *FIELDS[position])

    if not (has(0, moment.minute) and has(1, moment.hour) and has(3, moment.month)):
        return False
    by_date, by_weekday = has(2, moment.day), has(4, moment.isoweekday()) or has(4, moment.isoweekday() % 7)
    if fields[2].startswith("*") or fields[4].startswith("*"):
        return by_date and by_weekday
    return by_date or by_weekday


def random_field(chance, low, high, names):
    def spelt(value):
        if value < len(names) and chance.random() < 0.4:
            return chance.choice([str.lower, str.upper, str.title])(names[value])
        return chance.choice([f"{value}", f"{value:02}"])

    def item():
        first, last = sorted(chance.randint(low, high) for _ in "ab")
        step, span = chance.choice([1, 2, 3, chance.randint(1, high + 5)]), f"{spelt(first)}-{spelt(last)}"
        return chance.choice(
            [spelt(first), spelt(last), span, f"{span}/{step}", f"*/{step}", f"{low}-{high}"]
        )

    return "*" if chance.random() < 0.35 else ",".join(item() for _ in range(chance.choice([1, 1, 1, 2, 3])))


def imported(shell, tmp_path, expressions):
    (tmp_path / "jobs").write_text("".join(f"{each} ./job{n}\n" for n, each in enumerate(expressions)))
    dawnline = shell()
    dawnline.json("import", "crontab", tmp_path / "jobs", "--timezone", "UTC")
    return Planner(load_project(dawnline.root))


def fired(planner, number, day):
    return [each.scheduled for each in planner.plan(day, [f"job{number}"]) if not each.left_out]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_lines_fire_at_the_minutes_that_cron_would(shell, tmp_path, seed):
    chance = random.Random(seed)
    lines = [[random_field(chance, *field) for field in FIELDS] for _ in range(40)]
    planner = imported(shell, tmp_path, map(" ".join, lines))
    for number, fields in enumerate(lines):
        for _ in range(6):
            midnight = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=chance.randrange(730))
            minutes = (midnight + timedelta(minutes=count) for count in range(1440))
            expected = [each.timestamp() for each in minutes if cron_fires(fields, each)]
            assert fired(planner, number, midnight.date()) == expected, (fields, midnight)


@pytest.mark.slow
def test_the_rules_for_days_hold_through_a_leap_year(shell, tmp_path):
    chance = random.Random(7)
    awkward = ["*/2 * 1", "1-7 * */7", "1-31 * 1", "13 * 0-7", "1-31/2 * 1", "30 2 1", "31 2 *", "29 2 */3"]
    lines = [["0", "0", *each.split()] for each in awkward]
    lines += [["0", "0", *(random_field(chance, *field) for field in FIELDS[2:])] for _ in range(16)]
    planner = imported(shell, tmp_path, map(" ".join, lines))
    days = [date(2028, 1, 1) + timedelta(days=count) for count in range(366)]
    for number, fields in enumerate(lines):
        expected = [day for day in days if cron_fires(fields, datetime(*day.timetuple()[:3], tzinfo=UTC))]
        assert [day for day in days if fired(planner, number, day)] == expected, fields


@pytest.mark.parametrize(
    ("written", "schedule"),
    [
        ("@daily", "daily 00:00"),
        ("@weekly", "weekly sun 00:00"),
        ("@yearly", "0 0 1 1 *"),
        ("15 * * * *", "hourly :15"),
        ("0,20,40 * * * *", "every 20m"),
        ("*/7 * * * *", "*/7 * * * *"),
        ("30 2 * * MON-FRI", "weekly mon-fri 02:30"),
        ("30 2 * * sat-sun", "weekly sat,sun 02:30"),
        ("0 3 1,15 * *", "monthly 1,15 03:00"),
        ("0 3 */2 * mon", "0 3 */2 * 1"),
    ],
)
def test_a_schedule_is_friendly_only_where_that_means_the_same(written, schedule):
    assert schedule_of(written) == schedule
