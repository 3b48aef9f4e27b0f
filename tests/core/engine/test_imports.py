from datetime import timedelta

import pytest

from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import Backfill, ImportHistory, Run, Selection
from tests.projects import DAY, Night, at

CHAIN = """
a: {shell: x, schedule: daily 02:00}
join: {after: [a], schedule: daily 02:00}
b: {shell: x, after: [join], schedule: daily 04:00}
"""
YESTERDAY = DAY - timedelta(days=1)


@pytest.fixture
def open_night(tmp_path):
    nights = []

    def open_one(nodes=CHAIN, deployed="00:00"):
        nights.append(Night(tmp_path, nodes, deployed=deployed).start_engine())
        return nights[-1]

    yield open_one
    for night in nights:
        night.close()


def ran(scheduled, ending="succeeded", late=0):
    return PastRun(at(scheduled) + late, at(scheduled) + late + 60, ending, int(at(scheduled)))


def bring(night, **runs):
    """Returns the warnings."""
    return night.ask(ImportHistory(runs)).text.splitlines()[1:]


def test_a_waiting_instance_takes_its_days_row_whatever_its_time_and_its_children_go_on(open_night):
    night = open_night()
    night.go_to("01:30")
    assert bring(night, a=[ran("01:00")]) == []
    night.go_to("04:00")
    assert (night["a"].id, night["a"].imported) == ("a@2026-03-10T02:00", True)
    assert night.executor.started == ["b@2026-03-10T04:00"]


def test_on_the_day_of_a_move_what_follows_an_imported_run_is_no_longer_a_dry_run(tmp_path):
    night = Night(tmp_path, CHAIN, deployed="03:00")
    assert night["b"].dry_run
    bring(night, a=[ran("02:00")])
    night.start_engine().go_to("04:00")
    assert night.running == ["b@2026-03-10T04:00"]
    night.close()


def test_that_holds_too_once_the_dry_runs_before_it_have_passed(open_night):
    night = open_night(deployed="03:00")
    assert night.states("a", "join") == ["succeeded", "succeeded"]
    bring(night, a=[ran("02:00")])
    night.go_to("04:00")
    assert night.running == ["b@2026-03-10T04:00"]


def test_what_runs_here_is_left_alone_with_a_warning(open_night):
    night = open_night()
    night.go_to("02:30")
    [warning] = bring(night, a=[ran("02:00")])
    assert warning.startswith("a@2026-03-10T02:00 is left alone")
    assert (night.states("a"), night["a"].attempts) == (["running"], 1)


def test_a_later_file_adds_later_attempts_but_rewrites_none(open_night):
    night, first = open_night(), ran("2026-03-09T02:00", "failed")
    bring(night, a=[first])
    assert bring(night, a=[ran("2026-03-09T02:00", late=600), first]) == []
    [warning] = bring(night, a=[ran("2026-03-09T02:00", "killed")])
    assert "differ" in warning
    attempts = night.workspace.instances.attempts(night["a@2026-03-09"].key)
    assert [(each.state, each.cause, each.log) for each in attempts] == [
        ("failed", "import", None),
        ("succeeded", "import", None),
    ]


def test_stored_work_of_a_past_day_is_frozen_rather_than_started(open_night):
    night = open_night(
        "gate: {shell: x, schedule: manual}\nb: {shell: x, after: [gate], schedule: daily 08:00}"
    )
    night.go_to("2026-03-11T09:00")
    [warning] = bring(night, gate=[ran("2026-03-10T07:00")])
    assert (night.running, "b@2026-03-10T08:00 is of a past day" in warning) == ([], True)
    night.operate("unfreeze", "b@2026-03-10")
    assert night.running == ["b@2026-03-10T08:00"]


def test_an_imported_failure_that_holds_up_today_is_pointed_out(open_night):
    night = open_night("a: {shell: x, schedule: daily 02:00, previous: [a]}")
    [warning] = bring(night, a=[ran("2026-03-09T02:00", "failed")])
    night.go_to("02:00")
    assert (night.running, "holds up its children" in warning) == ([], True)


def test_a_rerun_of_an_imported_day_goes_downstream_in_order_through_virtual_nodes(open_night):
    night = open_night()
    bring(night, a=[ran("2026-03-09T01:00")], b=[ran("2026-03-09T04:00")])
    night.operate("rerun", "a@2026-03-09", downstream=True)
    assert night.running == ["a@2026-03-09T01:00"]
    night.finish_all()
    b = night["b@2026-03-09"]
    assert (b.state, b.attempts, b.imported) == ("succeeded", 2, False)
    assert bring(night, b=[ran("2026-03-09T04:00")]) == []


def test_a_parent_that_the_file_lacks_is_not_waited_for(open_night):
    night = open_night()
    bring(night, b=[ran("2026-03-09T04:00", "failed")])
    night.operate("rerun", "b@2026-03-09")
    assert night.running == ["b@2026-03-09T04:00"]


def test_run_makes_up_only_what_the_file_lacks_and_backfill_runs_all_again(open_night):
    night = open_night("h: {shell: x, schedule: '0 1,2,3 * * *'}")
    bring(night, h=[ran("2026-03-09T01:00"), ran("2026-03-09T03:00")])
    assert night.running == []
    night.ask(Run(YESTERDAY))
    night.finish_all()
    assert night.executor.started == ["h@2026-03-09T02:00"]
    night.ask(Backfill(YESTERDAY, YESTERDAY, Selection()))
    assert len(night.running) == 3
