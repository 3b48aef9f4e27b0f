import pytest

from dawnline.tui.console.content.folded_cycles import FoldedCycles
from dawnline.tui.console.content.instance_listing import ListOptions, listing_of
from tests.projects import DAY, at
from tests.tui.desk import WIDE, desk_at

NODES = """
    poll: {shell: x, schedule: hourly}
    report: {shell: x, schedule: daily 09:00}
    """


def cycle(hour):
    return f"poll@{DAY}T{hour:02}:00"


@pytest.fixture
def hourly(night, pinned):
    """At 04:10, the cycle of 02:00 has failed, that of 04:00 is running, and three have succeeded."""
    project = night(NODES)
    for hour in range(4):
        project.go_to(f"0{hour}:00")
        project.finish(cycle(hour), code=1 if hour == 2 else 0)
    project.go_to("04:00")
    project.go_to("04:10")
    return project


def names(rows):
    return [row.label if isinstance(row, FoldedCycles) else row.id for row in rows]


def listed(project, now="04:10", **options):
    return names(listing_of(project.workspace.instances.on_day(DAY), ListOptions(**options), at(now)).rows)


def test_only_cycles_that_need_nobody_are_folded(hourly):
    hourly.operate("freeze", cycle(7))
    hourly.operate("rerun", cycle(1))
    rows = listed(hourly)
    assert {cycle(1), cycle(2), cycle(4), cycle(7), "▸ 20 cycles", f"report@{DAY}T09:00"} == set(rows)
    assert rows[:2] == [cycle(2), cycle(7)]


def test_a_cycle_that_ran_early_is_not_folded(hourly):
    assert cycle(3) in listed(hourly, now="02:30")


def test_a_fold_holds_only_what_matches_the_filter(hourly):
    assert listed(hourly, words="state:succeeded") == ["▸ 3 cycles"]
    assert listed(hourly, words=cycle(7)) == [cycle(7)]


def test_a_day_of_100_000_cycles_has_one_row_for_each_node(hourly):
    model = hourly[cycle(9)]
    day = [model._replace(key=number, node=f"n{number % 1000}") for number in range(100_000)]
    assert names(listing_of(day, ListOptions(), at("04:10")).rows) == ["▸ 100 cycles"] * 1000


async def test_a_fold_opens_and_closes_and_sorting_by_time_folds_nothing(hourly):
    async with desk_at(hourly, WIDE) as desk:
        page = desk.console.pages[0]
        assert names(page.body.rows) == [cycle(2), cycle(4), "▸ 22 cycles", f"report@{DAY}T09:00"]
        await desk.press("j", "j")
        assert "next in 50m · 3 done" in desk.text
        assert "from 00:00 to 23:00" in desk.text
        await desk.press("right", "j", "j")
        assert (len(page.body.rows), page.instance.id) == (26, cycle(1))
        await desk.press("left")
        assert (len(page.body.rows), page.body.selected.label) == (4, "▸ 22 cycles")
        await desk.press("s")
        assert (len(page.body.rows), page.instance.id) == (25, cycle(5))


async def test_an_operation_on_a_fold_needs_one_cycle_or_a_selection_of_all(hourly):
    async with desk_at(hourly) as desk:
        await desk.press("j", "j", "m")
        assert "This row is 22 cycles. Press → to choose one, or press Space for all." in desk.text
        await desk.press("p")
        assert "Pause poll" in desk.text
        await desk.press("escape", " ")
        assert "22 selected" in desk.text
        await desk.press("f", "y")
        assert [hourly[cycle(hour)].frozen for hour in (2, 4, 5, 23)] == [False, False, True, True]


async def test_the_selected_cycle_does_not_vanish_when_it_succeeds(hourly):
    async with desk_at(hourly) as desk:
        await desk.press("j")
        hourly.finish(cycle(4))
        await desk.settle()
        selected = desk.console.pages[0].instance
        assert (selected.id, selected.state) == (cycle(4), "succeeded")


async def test_a_fold_counts_the_cycles_that_wait_past_their_time(night, pinned):
    project = night("tally: {shell: x, schedule: hourly, previous: [self]}")
    project.go_to("00:00")
    project.finish(f"tally@{DAY}T00:00", code=1)
    for hour in (1, 2, 3):
        project.go_to(f"0{hour}:00")
    async with desk_at(project) as desk:
        assert names(desk.console.pages[0].body.rows) == [f"tally@{DAY}T00:00", "▸ 23 cycles"]
        assert "3 past due" in desk.text
