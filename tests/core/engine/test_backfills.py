import json
from datetime import date, timedelta

import pytest

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.model.requests import Backfill, CancelBackfill, Run, Selection
from dawnline.core.store import backfills
from dawnline.core.store.tables import BACKFILL_MEMBER
from tests.projects import DAY

PAIR = "a: {shell: x, schedule: daily 02:00}\nb: {shell: x, schedule: daily 02:00, after: [a]}"
D1, D2, D3 = (date(2026, 3, day) for day in (1, 2, 3))


def running(n):
    return [each.partition("T")[0].replace("2026-03-0", "") for each in n.running]


def on(n, day):
    return {view.node: (view.state, view.attempts) for view in n.workspace.instances.matching(day)}


def settle(n, *names, code=0):
    n.finish(*(name.replace("@", "@2026-03-0") for name in names), code=code)


def run_through(n, *days):
    for day in days:
        n.ask(Run(day))
        n.finish_all()


def test_days_run_in_order_one_at_a_time_and_each_is_reset_only_in_its_turn(night):
    n = night(PAIR)
    run_through(n, D2)
    number = n.ask(Backfill(D1, D3)).request
    assert (on(n, D2)["a"], on(n, D3)) == (("succeeded", 1), {})
    for expected in ("a@1", "b@1", "a@2", "b@2", "a@3", "b@3"):
        assert running(n) == [expected]
        settle(n, expected)
    view = n.workspace.backfills.get(number)
    assert (view.state, view.days_done, on(n, D2)["b"]) == ("succeeded", 3, ("succeeded", 2))


def test_parallel_and_reverse_set_which_days_are_open(night):
    n = night("a: {shell: x}")
    n.ask(Backfill(D1, D3, parallel=2, reverse=True))
    assert sorted(running(n)) == ["a@2", "a@3"]
    settle(n, "a@2")
    assert sorted(running(n)) == ["a@1", "a@3"]


def test_parallel_days_still_follow_previous_cycle_edges_and_reverse_is_refused(night):
    n = night("a: {shell: x, previous: [self]}")
    with pytest.raises(RefusedError, match="a waits for a of another day"):
        n.ask(Backfill(D1, D3, reverse=True))
    n.ask(Backfill(D1, D3, parallel=3))
    assert running(n) == ["a@1"]


def test_a_failed_day_stops_it_for_good_but_a_retry_does_not(night):
    n = night("a: {shell: x, retries: 1}")
    number = n.ask(Backfill(D1, D2)).request
    settle(n, "a@1", code=1)
    assert n.workspace.backfills.get(number).state == "running"
    settle(n, "a@1", code=1)
    n.operate("mark-success", f"a@{D1}")
    assert (n.workspace.backfills.get(number).state, on(n, D2)) == ("failed", {})


def test_scheduled_work_takes_a_free_slot_first(night):
    n = night("old: {shell: x, priority: 8, schedule: manual}\nnew: {shell: x}", "pools: {default: 1}")
    n.ask(Backfill(D1, D3, Selection(("old",)), parallel=3))
    n.go_to("00:30")
    settle(n, "old@1")
    assert n.running == [n["new"].id]


def test_it_goes_on_under_the_next_engine(night):
    n = night("a: {shell: x}")
    n.ask(Backfill(D1, D2))
    n.stop_engine()
    n.start_engine()
    settle(n, "a@1")
    assert running(n) == ["a@2"]


def test_what_may_not_run_twice_is_left_alone_and_the_order_holds_across_it(night):
    n = night("a: {shell: x}\nb: {shell: x, after: [a], rerun: never}\nc: {shell: x, after: [b]}")
    run_through(n, D1)
    (day,) = n.workspace.backfills.preview(Backfill(D1, D1)).days
    assert (len(day.again), list(day.left_alone)) == (2, [n[f"b@{D1}"].id])
    n.ask(Backfill(D1, D1))
    assert running(n) == ["a@1"]
    n.finish_all()
    assert on(n, D1) == {"a": ("succeeded", 2), "b": ("succeeded", 1), "c": ("succeeded", 2)}


def test_it_makes_dry_runs_real_except_those_of_the_calendar(night):
    n = night(
        "a: {shell: x, schedule: daily 01:00}\nw: {shell: x, schedule: weekly sun 01:00}", deployed="03:00"
    )
    n.ask(Backfill(DAY, DAY))
    n.finish_all()
    assert on(n, DAY) == {"a": ("succeeded", 1), "w": ("succeeded", 0)}


def test_it_neither_kills_nor_repeats_what_is_running(night):
    n = night("a: {shell: x}")
    n.go_to("01:00")
    number = n.ask(Backfill(DAY, DAY)).request
    n.finish_all()
    assert (on(n, DAY), n.workspace.backfills.get(number).state) == ({"a": ("succeeded", 1)}, "succeeded")


def test_cancelling_restores_what_has_not_started(night):
    n = night(PAIR)
    run_through(n, D1)
    before = n[f"b@{D1}"]
    number = n.ask(Backfill(D1, D3, parallel=2)).request
    n.ask(CancelBackfill(number))
    assert n[f"b@{D1}"] == before
    n.finish_all()
    assert [on(n, day) for day in (D1, D2, D3)] == [
        {"a": ("succeeded", 2), "b": ("succeeded", 1)},
        {"a": ("succeeded", 1)},
        {},
    ]
    with pytest.raises(RefusedError, match="already ended"):
        n.ask(CancelBackfill(number))


def test_cancelling_part_way_through_an_hourly_node_leaves_no_hole_in_its_day(night):
    n = night("h: {shell: x, schedule: hourly, max_parallel: 1, valid_until: 2026-03-01}")
    n.ask(CancelBackfill(n.ask(Backfill(D1, D1)).request))
    n.finish_all()
    assert [view.state for view in n.workspace.instances.matching(D1)] == ["succeeded"] + ["killed"] * 23


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [(D2, D1, "is after"), (D1, DAY + timedelta(days=1), "has not come"), (date(1990, 1, 1), D1, "at most")],
)
def test_a_range_that_makes_no_sense_is_refused(night, first, last, cause):
    with pytest.raises(UsageError, match=cause):
        night(PAIR).workspace.backfills.preview(Backfill(first, last))


def test_a_cancel_restores_a_state_that_was_saved_before_loops_existed(night):
    n = night(PAIR)
    run_through(n, D1)
    number = n.ask(Backfill(D1, D1)).request
    with n.workspace.state.database.write() as connection:
        for member in backfills.members_of(connection, number):
            saved = json.loads(member.before)
            for name in ("items", "items_to_repeat", "position", "loop", "item", "given"):
                del saved[name]
            is_member = BACKFILL_MEMBER.c.instance == member.instance
            connection.execute(BACKFILL_MEMBER.update().where(is_member).values(before=json.dumps(saved)))
    n.ask(CancelBackfill(number))
    assert on(n, D1)["b"] == ("succeeded", 1)
