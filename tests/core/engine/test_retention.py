import os
from datetime import timedelta

import pytest

from dawnline.core.common.errors import ProjectError, RefusedError, UsageError
from dawnline.core.engine import background_jobs
from dawnline.core.executors.shared.worker import Worker
from dawnline.core.model.requests import Backfill, Run, Selection
from dawnline.core.store import attempts, edges, log_chunks
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Store
from tests.projects import DAY, Night, at

PAIR = "a: {shell: x, schedule: daily 01:00}\nb: {shell: x, schedule: daily 01:00, after: [a]}"


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(background_jobs, "SLICE", 2)


def day(number):
    return DAY + timedelta(number)


def live_through(n, first, last):
    for number in range(first, last + 1):
        n.go_to(f"{day(number)}T02:00")
        n.finish_all()


def kept(n, node, last=40):
    return [number for number in range(last) if n.workspace.instances.matching(day(number), [node])]


def test_everything_is_kept_unless_retention_is_set(night):
    n = night(PAIR)
    live_through(n, 0, 12)
    n.go_to(f"{day(30)}T00:00")
    assert kept(n, "a") == list(range(32))


def test_old_days_go_with_their_attempts_and_edges(night):
    n = night(PAIR, "retention: 12d")
    live_through(n, 0, 0)
    key = n["b"].key
    live_through(n, 1, 15)
    assert kept(n, "a") == kept(n, "b") == list(range(3, 17))
    with n.workspace.state.snapshot() as look:
        assert attempts.of_instance(look.connection, key) == edges.to_parents(look.connection, [key]) == []
    with pytest.raises(UsageError, match="retention has deleted"):
        n[f"a@{DAY}"]


def test_the_runs_that_a_forecast_goes_by_are_kept(night):
    n = night(PAIR + "\nweekly: {shell: x, schedule: weekly tue 01:00}", "retention: 7d")
    live_through(n, 0, 15)
    assert kept(n, "a")[0] == 5  # ten had run when day 15 began
    assert kept(n, "weekly") == [0, 7, *range(8, 17)]


def test_what_is_unfinished_is_kept_and_goes_on_waiting(night):
    n = night(PAIR + "\nalone: {shell: x, schedule: daily 01:00}", "retention: 7d")
    n.go_to("01:00")
    n.finish("a", "alone", code=1)
    live_through(n, 1, 12)
    assert n.states(f"a@{DAY}", f"b@{DAY}") == ["failed", "waiting"]
    assert 0 not in kept(n, "alone")
    n.operate("rerun", f"a@{DAY}")
    n.finish_all()
    live_through(n, 13, 14)
    assert n.states(f"a@{DAY}", f"b@{DAY}") == ["succeeded"] * 2  # their age counts from when they ran


def test_a_child_does_not_wait_for_a_parent_that_has_been_deleted(night):
    n = night(PAIR, "retention: 7d")
    n.operate("freeze", "b")
    live_through(n, 0, 12)
    assert 0 not in kept(n, "a")
    n.operate("unfreeze", f"b@{DAY}")
    assert n.running == [f"b@{DAY}T01:00"]


def test_a_deleted_day_runs_again_only_in_a_backfill_that_the_rerun_rules_allow(night):
    n = night(PAIR + "\npay: {shell: x, rerun: never}", "retention: 7d")
    live_through(n, 0, 12)
    with pytest.raises(RefusedError, match="retention has deleted instances"):
        n.ask(Run(DAY, Selection()))
    with pytest.raises(RefusedError, match="pay has `rerun: never`"):
        n.ask(Backfill(DAY, DAY, Selection()))
    assert (n.running, 0 in kept(n, "a")) == ([], False)
    backfill = Backfill(DAY, DAY, Selection(("a",)))
    assert n.workspace.backfills.preview(backfill).days[0].text == "1 run again"
    n.ask(backfill)
    assert n.running == [f"a@{DAY}T01:00"]


def test_a_deleted_day_is_not_forecast_as_if_it_had_never_run(night):
    n = night(PAIR, "retention: 7d\nbaselines: {up: {nodes: [b], committed: '06:00'}}")
    live_through(n, 0, 0)
    n.review()
    live_through(n, 1, 12)
    shown = [n.workspace.baselines.board(day(each)).rows[0].baseline_view for each in (0, 1)]
    # A review recorded the first day, and retention recorded the second before it deleted it.
    assert [(each.status, each.finished) for each in shown] == [("safe", True), ("safe", True)]


def test_files_go_by_their_own_age_but_not_while_their_day_runs(night):
    n = night(PAIR, "retention: {logs: 2d, reports: 5d}")
    n.go_to("01:00")
    n.finish_all()
    n.go_to(f"{day(1)}T01:00")
    state = n.root / ".dawnline"
    written = {f"logs/{DAY}/old.log": 0, f"claims/{DAY}/old": 0, f"logs/{DAY}/old.report.json": 0}
    written |= {f"logs/{DAY}/rerun.log": 3, f"logs/{day(1)}/silent.log": 1}
    for file, number in written.items():
        (state / file).parent.mkdir(parents=True, exist_ok=True)
        (state / file).touch()
        os.utime(state / file, (0, at(f"{day(number)}T01:00")))

    def left():
        return sorted(file.name for file in state.glob("[lc]*/*/*"))

    n.go_to(f"{day(4)}T00:00")
    assert left() == ["old.report.json", "rerun.log", "silent.log"]
    assert not (state / f"claims/{DAY}").exists()
    n.finish_all()
    n.go_to(f"{day(6)}T00:00")
    assert left() == []


def test_copies_of_logs_in_a_shared_database_go_too(tmp_path, postgres_state, request):
    n = Night(tmp_path, PAIR, "retention: {logs: 2d}", database=postgres_state).start_engine()
    request.addfinalizer(n.close)
    logs = []
    for number in range(4):
        live_through(n, number, number)
        n.write_log("a", b"hello")
        with n.workspace.state.snapshot() as look:
            logs.append(attempts.of_instance(look.connection, n["a"].key)[0].log)
    with n.workspace.state.snapshot() as look:
        assert [log_chunks.read(look.connection, log, 0) for log in logs] == [
            b"",
            b"hello",
            b"hello",
            b"hello",
        ]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("30", "write it with a unit"), ("2d", "is too short"), ("{instances: 9d, logs: 10d}", "for longer")],
)
def test_a_mistaken_retention_is_refused(night, setting, cause):
    with pytest.raises(ProjectError, match=cause):
        night(PAIR, f"retention: {setting}")


def test_a_worker_deletes_the_old_files_in_its_own_folder(tmp_path, postgres_state, request):
    n = Night(tmp_path, PAIR, "retention: {logs: 2d}", database=postgres_state)
    request.addfinalizer(n.close)
    old = tmp_path / f"worker/logs/{day(-3)}/old.log"
    old.parent.mkdir(parents=True)
    old.touch()
    os.utime(old, (0, at(f"{day(-3)}T01:00")))
    store = Store(StateFolder(tmp_path, tmp_path / "worker"), n.workspace.state.database, n.clock)
    with Worker(store, in_engine=False):
        assert not old.parent.exists()
