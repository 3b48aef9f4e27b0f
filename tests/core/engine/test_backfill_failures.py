"""A backfill can keep going after a failed day, and a resume repeats only what has not succeeded."""

from datetime import date, timedelta

import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.model.instance import Outcome
from dawnline.core.model.requests import Backfill, CancelBackfill, ResumeBackfill, Run, Selection
from dawnline.core.model.states import State
from dawnline.core.store.tables import BACKFILL
from tests.projects import at

LATE = "shell: x, schedule: daily 23:00"
PAIR = f"a: {{{LATE}}}\nb: {{{LATE}, after: [a]}}"
CHAINED = f"a: {{{LATE}, previous: [self]}}\nb: {{{LATE}, after: [a]}}"
D1, D2, D3, D4 = (date(2026, 3, day) for day in (1, 2, 3, 4))


def short(name):
    """Turn "a@2026-03-01T23:00[x]" into "a1[x]"."""
    return name.replace("@2026-03-0", "").replace("T23:00", "")


def running(n):
    return sorted(map(short, n.running))


def play(n, *bad):
    """End every task, and fail the `bad` ones. Return the tasks in the order in which they ended."""
    ended = []
    while n.running:
        name = n.running[0]
        ended.append(short(name))
        n.finish(name, code=int(short(name) in bad))
    return ended


def progress(n, number):
    view = n.workspace.backfills.get(number)
    return view.state, view.days_done, view.failed_days, view.blocked_days


@pytest.mark.slow
def test_thirty_days_with_one_bad_day_finish_the_others_and_resume_only_that_day(night):
    n = night(PAIR)
    number = n.ask(Backfill(D3 - timedelta(27), D3 + timedelta(2), keep_going=True)).request
    assert len(play(n, "b2")) == 60
    assert progress(n, number) == ("failed", 29, [D2], [])
    assert n.workspace.backfills.preview(ResumeBackfill(number)).affected == [n[f"b@{D2}"].id]
    n.ask(ResumeBackfill(number))
    assert play(n) == ["b2"]
    assert progress(n, number) == ("succeeded", 30, [], [])


def test_a_day_keeps_its_place_until_nothing_more_of_it_can_run(night):
    n = night(f"{PAIR}\nside: {{{LATE}}}\ntidy: {{{LATE}, after: [b], run_if: all_done}}")
    number = n.ask(Backfill(D1, D2, keep_going=True)).request
    n.finish(f"a@{D1}", code=1)
    n.finish(f"side@{D1}")
    assert (running(n), progress(n, number)) == (["tidy1"], ("running", 0, [], []))
    n.finish(f"tidy@{D1}")
    assert (running(n), progress(n, number)) == (["a2", "side2"], ("running", 0, [D1], []))


def test_days_that_wait_for_a_failed_day_are_blocked_and_resume_one_at_a_time(night):
    n = night(f"{CHAINED}\nside: {{{LATE}}}")
    number = n.ask(Backfill(D1, D4, keep_going=True)).request
    assert sorted(play(n, "a2")) == ["a1", "a2", "b1", "side1", "side2", "side3", "side4"]
    assert progress(n, number) == ("failed", 1, [D2], [D3, D4])
    n.ask(ResumeBackfill(number))
    n.finish(f"a@{D2}")
    n.stop_engine()
    n.start_engine()
    assert (running(n), n.why(f"a@{D3}")) == (["b2"], [(n[f"a@{D3}"].id, "backfill")])
    assert play(n) == ["b2", "a3", "b3", "a4", "b4"]
    assert progress(n, number) == ("succeeded", 4, [], [])


def test_many_blocked_days_are_stopped_over_several_ticks(night, monkeypatch):
    monkeypatch.setattr("dawnline.core.engine.backfill_tracker._MOST_STOPPED_IN_TICK", 1)
    n = night(CHAINED)
    number = n.ask(Backfill(D1, D4, keep_going=True)).request
    play(n, "a1")
    assert progress(n, number) == ("failed", 0, [D1], [D2, D3, D4])


def test_a_failure_outside_the_backfill_blocks_only_its_day(night):
    n = night(PAIR)
    n.ask(Run(D1, Selection(("a",))))
    number = n.ask(Backfill(D1, D2, Selection(("b",)), keep_going=True)).request
    assert play(n, "a1") == ["a1", "b2"]
    assert progress(n, number) == ("failed", 1, [], [D1])
    with pytest.raises(RefusedError, match=r"waits for a@2026-03-01T23:00, outside the backfill"):
        n.ask(ResumeBackfill(number))


def test_a_day_that_is_fixed_by_hand_while_it_runs_counts_as_done(night):
    n = night(PAIR)
    number = n.ask(Backfill(D1, D2, keep_going=True)).request
    n.finish(f"a@{D1}", code=1)
    n.operate("rerun", f"a@{D1}")
    play(n)
    assert progress(n, number) == ("succeeded", 2, [], [])


def test_a_resume_goes_on_with_a_backfill_of_the_released_version(night):
    n = night(PAIR)
    number = n.ask(Backfill(D1, D3)).request
    play(n, "b2")
    new_columns = ("keep_going", "slots", "stopped_days", "days_to_resume", "is_resumed")
    with n.workspace.state.database.write() as connection:
        connection.execute(BACKFILL.update().values(dict.fromkeys(new_columns)))
    assert progress(n, number) == ("failed", 1, [D2], [])
    n.ask(ResumeBackfill(number))
    assert play(n) == ["b2", "a3", "b3"]


def test_a_resume_repeats_nothing_that_was_done_by_hand_unless_its_input_changes(night):
    n = night(PAIR)
    number = n.ask(Backfill(D1, D3)).request
    play(n, "a1")
    n.operate("mark-success", f"a@{D1}")
    n.ask(Run(D2))
    n.ask(Run(D3, Selection(("b",))))
    play(n)
    assert list(map(short, n.workspace.backfills.preview(ResumeBackfill(number)).affected)) == ["a3", "b3"]
    n.ask(ResumeBackfill(number))
    assert (play(n), progress(n, number)[:2]) == (["a3", "b3"], ("succeeded", 3))


def test_a_resume_repeats_only_the_unsuccessful_items_of_a_loop(night):
    n = night(f"a: {{{LATE}, for_each: [x, y, z]}}")
    number = n.ask(Backfill(D1, D2, keep_going=True)).request
    assert len(play(n, "a1[y]")) == 6
    n.ask(ResumeBackfill(number))
    assert (play(n), progress(n, number)[0]) == (["a1[y]"], "succeeded")


def test_a_resume_repeats_what_was_killed_but_not_what_was_lost_or_may_not_run_twice(night):
    n = night(f"a: {{{LATE}}}\nlost: {{{LATE}}}\nonce: {{{LATE}, rerun: never}}")
    number = n.ask(Backfill(D1, D2)).request
    n.executor.end(n[f"lost@{D1}"].id, Outcome(State.LOST, at("00:00"), reason="its machine vanished"))
    n.operate("kill", f"a@{D1}")
    play(n, "once1")
    preview = n.workspace.backfills.preview(ResumeBackfill(number))
    assert (sorted(map(short, preview.days[0].left_alone)), preview.stops_again) == (["lost1", "once1"], D1)
    n.ask(ResumeBackfill(number))
    assert play(n) == ["a1"]
    with pytest.raises(RefusedError, match=r"(?s)may still be running.*Add --keep-going"):
        n.ask(ResumeBackfill(number))
    n.ask(ResumeBackfill(number, keep_going=True))
    assert (sorted(play(n)), progress(n, number)) == (["a2", "lost2", "once2"], ("failed", 1, [D1], []))


def test_a_running_backfill_is_resumed_within_its_parallel_days_and_keeps_its_options(night):
    n = night(PAIR)
    number = n.ask(Backfill(D1, D3, keep_going=True, slots=3)).request
    with pytest.raises(RefusedError, match="still running, and nothing in it has failed"):
        n.ask(ResumeBackfill(number))
    n.finish(f"a@{D1}", code=1)
    n.ask(ResumeBackfill(number))
    assert play(n) == ["a2", "a1", "b1", "b2", "a3", "b3"]
    view = n.workspace.backfills.get(number)
    assert (view.state, view.keep_going, view.slots) == ("succeeded", True, 3)
    with pytest.raises(RefusedError, match="nothing to resume"):
        n.ask(ResumeBackfill(number))


def test_a_cancel_puts_blocked_days_back_and_does_not_count_them_as_done(night):
    n = night(CHAINED)
    n.ask(Backfill(D1, D3))
    play(n)
    number = n.ask(Backfill(D1, D3, keep_going=True)).request
    play(n, "a2")
    n.ask(CancelBackfill(number))
    assert (n.states(f"a@{D3}"), progress(n, number)) == (["succeeded"], ("cancelled", 1, [D2], []))
    with pytest.raises(RefusedError, match=f"cancelled.*--from {D2} --to {D3}"):
        n.ask(ResumeBackfill(number))


def test_a_cancel_after_a_resume_puts_the_failure_back(night):
    n = night(PAIR)
    number = n.ask(Backfill(D1, D1)).request
    play(n, "a1")
    n.operate("freeze", f"a@{D1}")
    n.ask(ResumeBackfill(number))
    assert n.states(f"a@{D1}") == ["waiting"]
    n.ask(CancelBackfill(number))
    assert n.states(f"a@{D1}") == ["failed"]
