from datetime import date

import pytest

from dawnline.core.common.time_zones import local_time
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.planner import Planner
from tests.core.config.projects import load, nodes

DAY = date(2026, 3, 2)
SELF = ", previous: self"


def hours(first, last, day=""):
    return " ".join(f"{day}{hour:02}:00" for hour in range(first, last + 1))


def waits(project, child, *, day=DAY, **options):
    """The parents of each of the child's instances, by time. A leading - is the day before."""

    def label(instant):
        moment = local_time(instant, "UTC")
        return f"{'-' * (day - moment.date()).days}{moment:%H:%M}"

    planned = Planner(project, **options).plan(day, [child])
    return {
        label(each.scheduled): " ".join(label(parent.scheduled) for parent in each.parents)
        for each in planned
    }


@pytest.mark.parametrize(
    ("parent", "child", "edge", "expected"),
    [
        ("daily 07:00", "daily 01:00", "after: p", {"01:00": "07:00"}),
        ("daily 07:00", "hourly", "after: p", {"00:00": "07:00", "23:00": "07:00"}),
        ("weekly fri 07:00", "daily 01:00", "after: p", {"01:00": "07:00"}),
        ("hourly", "daily 00:10", "after: p", {"00:10": hours(0, 23)}),
        ("hourly" + SELF, "daily 12:30", "after: p", {"12:30": "12:00"}),
        ("hourly :30" + SELF, "daily 00:10", "after: p", {"00:10": "00:30"}),
        ("0 2-18/8 * * *", "every 8h", "after: p", {"00:00": "02:00", "08:00": "10:00", "16:00": "18:00"}),
        ("hourly", "every 6h", "after: p", {"00:00": "00:00", "06:00": hours(1, 6)}),
        ("hourly" + SELF, "every 6h", "after: p", {"00:00": "00:00", "06:00": "06:00"}),
        ("every 8h", "every 6h", "after: p", {"06:00": "00:00", "12:00": "08:00"}),
        ("0 2-18/8 * * *", "every 6h", "after: p", {"00:00": "02:00"}),
        ("hourly", "hourly :10", "after: p", {"04:10": "04:00"}),
        ("every 2h", "10 0-23/4 * * *", "after: p", {"04:10": "02:00 04:00"}),
        ("hourly" + SELF, "daily 12:30", "after: {node: p, match: all}", {"12:30": hours(0, 23)}),
        ("hourly", "daily 12:30", "after: {node: p, match: nearest}", {"12:30": "12:00"}),
        ("hourly", "daily 00:00", "after: {node: p, from: -24h, to: -1h}", {"00:00": hours(0, 23, "-")}),
        ("hourly", "daily 01:00", "after: {node: p, from: -2h}", {"01:00": "-23:00 00:00 01:00"}),
        ("hourly", "daily 01:00", "after: {node: p, from: 1h, to: +2h}", {"01:00": "02:00 03:00"}),
        ("daily 07:00", "daily 01:00", "after: {node: p, from: -1h}", {"01:00": ""}),
        ("daily", "daily 01:00", "previous: self", {"01:00": "-01:00"}),
        ("daily", "hourly", "previous: self", {"00:00": "-23:00", "05:00": "04:00"}),
        ("daily", "weekly fri 01:00", "previous: self", {"01:00": "-01:00"}),
        ("daily 07:00", "hourly", "previous: p", {"00:00": "-07:00", "09:00": "-07:00"}),
        ("hourly", "daily 01:00", "previous: p", {"01:00": hours(0, 23, "-")}),
        ("hourly :30", "hourly", "previous: p", {"00:00": "-23:30", "05:00": "04:30"}),
        ("hourly", "every 6h", "previous: p", {"00:00": hours(13, 18, "-"), "12:00": hours(1, 6)}),
        ("daily 07:00, after: c", "daily 01:00", "previous: [self, children]", {"01:00": "-01:00 -07:00"}),
        ("daily 07:00, timezone: Asia/Shanghai", "daily 01:00", "after: p", {"01:00": "-23:00"}),
    ],
)
def test_which_instances_a_child_waits_for(tmp_path, parent, child, edge, expected):
    project = load(tmp_path, nodes(f"p: {{schedule: {parent}}}", f"c: {{schedule: {child}, {edge}}}"))
    found = waits(project, "c")
    assert {clock: found[clock] for clock in expected} == expected


@pytest.mark.parametrize(("day", "count"), [(date(2024, 3, 10), 23), (date(2024, 11, 3), 25)])
def test_a_daily_child_waits_for_every_real_hour(tmp_path, day, count):
    lines = nodes("p: {schedule: hourly}", "c: {after: p}")
    [child] = Planner(load(tmp_path, lines, "project: shop\ntimezone: America/New_York")).plan(day, ["c"])
    assert len(set(child.parents)) == len(child.parents) == count


@pytest.mark.parametrize("keys", ["schedule: manual", "valid_until: 2020-01-01"])
def test_a_child_waits_for_a_parent_that_has_no_instance(tmp_path, keys):
    [child] = Planner(load(tmp_path, nodes(f"p: {{{keys}}}", "c: {after: p}"))).plan(DAY)
    assert [(parent.node, parent.kind) for parent in child.parents] == [("p", EdgeKind.SAME_CYCLE)]


def test_of_two_edges_to_one_instance_the_stricter_counts(tmp_path):
    lines = nodes(
        "p: {schedule: daily 01:00}", "c: {schedule: daily 02:00, after: [{node: p, from: -2d}, p]}"
    )
    [child] = Planner(load(tmp_path, lines)).plan(DAY, ["c"])
    assert [parent.kind for parent in child.parents] == [EdgeKind.RANGE, EdgeKind.SAME_CYCLE]


def test_a_day_that_has_begun_keeps_its_stored_times(tmp_path):
    project = load(
        tmp_path, nodes("p: {schedule: daily 09:00, previous: self}", "c: {schedule: daily 01:00, after: p}")
    )
    kept = {("p", DAY): [1772420400]}  # 03:00

    def stored(node, day):
        return kept.get((node, day))

    assert waits(project, "c", stored=stored) == {"01:00": "03:00"}
    assert waits(project, "p", stored=stored, day=date(2026, 3, 3)) == {"09:00": "-03:00"}
