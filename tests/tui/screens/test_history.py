from datetime import timedelta

import pytest

from dawnline.core.common.errors import UnreachableError
from dawnline.core.workspace import trends
from dawnline.core.workspace.node_history import NodeHistory
from dawnline.tui.console.content import history_reads
from tests.past_nights import with_past
from tests.projects import DAY
from tests.tui.desk import NARROW, WIDE, desk_at
from tests.tui.test_snapshots import AsText

pytestmark = pytest.mark.slow


@pytest.fixture
def past(night, pinned):
    return with_past(night)


def rows(desk):
    return list(desk.console.pages[-1].body.rows)


def ids(desk):
    return [each.id for each in desk.console.pages[-1].targets]


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
async def test_screens(past, snapshot, size):
    tour = {
        "states": "",
        "durations": "tab j left",
        "range": "tab space j left left",
        "hourly": "escape G k right",
    }
    async with desk_at(past, size) as desk:
        await desk.press("8")
        await desk.until("3 trends")
        for name, keys in tour.items():
            await desk.press(*keys.split())
            assert "\n".join(desk.lines[3:-2]) + "\n" == snapshot(extension_class=AsText, name=name)


async def test_trends_come_first_and_the_filter_looks_at_all_shown_days(past):
    async with desk_at(past) as desk:
        await desk.press("8")
        await desk.until("3 trends")
        assert rows(desk)[:4] == ["build_facts", "clean_orders", "fetch_payments", "export_orders"]
        await desk.press("s")
        assert rows(desk) == sorted(rows(desk))
        for words, names in {
            "state:failed": ["fetch_payments", "poll_stock"],
            "owner:data-eng clean": ["clean_orders"],
            f"archive@{DAY}T23:00": ["archive"],
            "baseline:morning orders": ["clean_orders", "export_orders"],
        }.items():
            await desk.press("/", "ctrl+u", *words, "enter")
            assert rows(desk) == names
        await desk.press("/", "ctrl+u", *"baseline:mornign", "enter")
        assert "did you mean" in desk.text.lower()
        await desk.press("/", "ctrl+u", *"zz", "enter", "r")
        assert "Nothing matches zz" in desk.text
        await desk.press("escape")
        assert len(rows(desk)) == 7


async def test_a_range_is_rerun_after_a_preview_even_if_typed_ahead(past):
    async with desk_at(past) as desk:
        await desk.press("8", "/", *"payments", "enter", "left", "space", "left", "left", "r")
        assert "3 instances will change" in desk.text
        await desk.press("y")
        states = past.states(*(f"fetch_payments@{DAY - timedelta(age)}" for age in range(1, 5)))
        assert states == ["running", "running", "running", "succeeded"]
        assert ids(desk) == [f"fetch_payments@{DAY - timedelta(3)}T01:30"]


async def test_keys_act_on_one_shown_cycle_of_an_hourly_cell_and_a_range_takes_all(past, monkeypatch):
    monkeypatch.setattr(history_reads, "MOST_SELECTED", 30)
    day = DAY - timedelta(2)
    async with desk_at(past) as desk:
        await desk.press("8", "/", *"stock", "enter", "[", "[")
        assert ids(desk) == [f"poll_stock@{day}T13:00"]
        await desk.press("n", "enter")
        assert f"poll_stock@{day}T14:00" in desk.text
        await desk.press("escape", "space")
        assert len(ids(desk)) == 24
        await desk.press("left", "r")
        assert "or use a backfill" in desk.text


async def test_h_opens_the_history_of_an_instance_or_of_a_baseline_and_escape_goes_back(past):
    async with desk_at(past) as desk:
        key_instance = ids(desk)
        await desk.press("h")
        await desk.until("2 trends")
        assert rows(desk) == ["build_facts", "clean_orders", "export_orders", "daily_report"]
        assert ids(desk) == key_instance
        await desk.press("escape")
        assert "ESTIMATE" in desk.text
        await desk.press("2", "[", "h")
        await desk.until("3 trends")
        assert ids(desk) == [f"fetch_payments@{DAY - timedelta(1)}T01:30"]


async def test_every_instance_key_acts_on_the_cell(past):
    cell = f"clean_orders@{DAY - timedelta(2)}T01:00"
    async with desk_at(past) as desk:
        await desk.press("8", "/", *"clean", "enter", "left", "left")
        for key in ("enter", "l", "w", "u", "d", "i", "r", "R", "b", "p"):
            await desk.press(key)
            assert len(desk.console.pages) == 2, key
            assert "clean_orders" in desk.text
            await desk.press("escape")
            assert ids(desk) == [cell]
        await desk.press("c")
        assert desk.console.clipboard == cell


async def test_earlier_days_scroll_in_and_an_empty_cell_says_so(past):
    async with desk_at(past) as desk:
        await desk.press("8", "/", *"export", "enter", "<")
        assert ids(desk) == [f"export_orders@{DAY - timedelta(21)}T01:00"]
        await desk.press("<", "<", "r")
        assert f"export_orders has no scheduled instance on {DAY - timedelta(63)}." in desk.text
        await desk.press("t")
        assert ids(desk) == [f"export_orders@{DAY}T01:00"]


async def test_only_the_rows_near_the_cursor_are_read(night, pinned, monkeypatch):
    project = night("\n".join(f"n{number}: {{shell: x, schedule: daily 05:00}}" for number in range(200)))
    read = set()
    states = NodeHistory.states
    monkeypatch.setattr(
        NodeHistory, "states", lambda self, nodes, days: read.update(nodes) or states(self, nodes, days)
    )
    async with desk_at(project) as desk:
        await desk.press("8")
        await desk.press("G")
        assert any(line.split()[:2] == ["n199", "·"] for line in desk.lines)
        assert {"n0", "n199"} <= read
        assert len(read) < 60


async def test_a_deleted_day_says_so(night, pinned):
    project = night("a: {shell: x, schedule: daily 01:00}", "retention: 12d")
    for number in range(14):
        project.go_to(f"{DAY + timedelta(number)}T02:00")
        project.finish_all()
    async with desk_at(project) as desk:
        await desk.press("8", *"[" * 13)
        assert f"Retention has deleted {DAY} of a." in desk.text


async def test_failed_reads_are_shown(shop, monkeypatch):
    def fail(*arguments):
        raise UnreachableError("the disk has gone")

    monkeypatch.setattr(trends, "find_trends", fail)
    async with desk_at(shop) as desk:
        await desk.press("8")
        await desk.until("trends unknown")
        assert "订单汇总" in desk.text
        monkeypatch.setattr(NodeHistory, "node_names", fail)
        await desk.press("2", "8")
        assert "This cannot be shown" in desk.text


async def test_a_new_node_has_no_run_and_the_footer_shows_the_way_back(night, pinned):
    async with desk_at(night("extract: {shell: x, schedule: daily 23:00}")) as desk:
        await desk.press("h")
        await desk.until("It has no finished run in these")
        assert "Esc back" in desk.lines[-1]
        await desk.press("8")
        assert "Esc back" not in desk.lines[-1]
