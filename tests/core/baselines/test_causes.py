"""`explain` names a planted cause first, and its seconds add up. A real engine plays every night."""

import random
from datetime import timedelta

import pytest

from dawnline.core.baselines.forecast.night_comparison import CauseKind, limit_shares
from dawnline.core.model.instance import Outcome
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import State
from dawnline.core.workspace.explanations import explain_promise
from dawnline.core.workspace.history_import import import_history
from dawnline.core.workspace.kept_promises import read_records
from tests import imported_nights
from tests.projects import DAY, at

# On a usual night: arrived 01:00-01:10, load 01:10-01:30, side 01:00-01:05, report 01:30-01:40.
NODES = """
    arrived: {check: {path: x.csv, every: 1m, for: 8h}, schedule: daily 01:00}
    load: {shell: x, schedule: daily 01:00, after: [arrived], retries: 1, retry_delay: 15m}
    side: {shell: x, schedule: daily 01:00, pool: other}
    ready: {schedule: daily 01:00, after: [load, side]}
    report: {shell: x, schedule: daily 01:00, after: [ready]}
    hog: {shell: x, schedule: daily 01:05}
"""
SETTINGS = """
    pools: {default: 1, other: 1}
    baselines: {m: {nodes: [report], committed: '02:00'}}
"""
MINUTES = {"arrived": 10, "load": 20, "side": 5, "report": 10, "hog": 2}


class Nights:
    """Plays nights. An attempt takes its node's minutes, and `failing` lists the attempts that fail."""

    def __init__(self, project):
        self.project = project
        self.day = DAY - timedelta(1)

    def time(self, clock):
        return at(f"{self.day}T{clock}")

    def begin(self, failing=(), **minutes):
        self.day += timedelta(1)
        self.minutes = MINUTES | minutes
        self._failing = failing
        self.project.go_to(self.time("00:30"))
        return self

    def until(self, clock):
        project = self.project
        while project.clock.at < self.time(clock):
            due = (each.due for each in project.workspace.instances.on_day(self.day))
            times = [self.time(clock), *self._ends().values(), *(t for t in due if t > project.clock.at)]
            project.go_to(max(project.clock.at, min(times)))
            for name, end in self._ends().items():
                if end <= project.clock.at:
                    attempt, job = project.executor.running[name]
                    project.finish(name, code=int((job.node.name, attempt.number) in self._failing))
        return self

    def _ends(self):
        running = self.project.executor.running.items()
        return {name: each.started + 60 * self.minutes[job.node.name] for name, (each, job) in running}

    def play(self, failing=(), **minutes):
        return self.begin(failing, **minutes).until("06:00")

    def explain(self, day=None):
        workspace = self.project.workspace
        found = explain_promise(workspace.state, workspace.baselines, "m", day or self.day)
        if found.usual_finish:
            total = sum(view.cause.seconds for view in found.causes)
            assert total == pytest.approx(found.finish - found.usual_finish, abs=1e-5)
        return found

    def causes(self, day=None):
        return [
            (v.instance.node, v.cause.kind, round(v.cause.seconds / 60)) for v in self.explain(day).causes
        ]


@pytest.fixture
def nights(night):
    return Nights(night(NODES, SETTINGS)).play().play()


def test_a_usual_night_has_no_causes(nights):
    assert nights.causes() == []


@pytest.mark.parametrize("state_url", ["sqlite", "postgres"], indirect=True)
def test_a_slow_task(nights):
    assert nights.play(load=65, report=8).causes() == [("load", "slow", 45), ("report", "faster", -2)]
    cause = nights.explain().causes[0].cause
    assert (cause.took, cause.usual) == (65 * 60, 20 * 60)
    (record,) = read_records(nights.project.workspace.state)
    assert (record.kept, [(m.day, m.late_by, m.cause) for m in record.misses]) == (
        2,
        [(nights.day, 1380, cause)],
    )


def test_a_failure_that_is_retried(nights):
    assert nights.play(failing=[("load", 1)]).causes() == [("load", "failed", 35)]


def test_a_failure_that_a_person_reruns(nights):
    nights.begin(failing=[("report", 1)]).until("02:30")
    nights.project.operate("rerun", f"report@{nights.day}")
    assert nights.until("06:00").causes() == [("report", "person", 50), ("report", "failed", 10)]


def test_a_full_pool(nights):
    assert nights.play(hog=50).causes() == [("load", "slot", 45)]
    (view,) = nights.explain().causes
    assert (view.needed, view.remark) == (
        "a slot in the pool default",
        "hog@2026-03-12T01:05 held it longest",
    )


def test_a_full_pool_that_a_deploy_makes_larger(nights):
    nights.begin(hog=200).until("02:00")
    nights.project.deploy(NODES, SETTINGS.replace("default: 1", "default: 2"))
    assert nights.until("06:00").causes() == [("load", "slot", 50)]


def test_a_slow_or_failing_task_of_the_baseline_is_the_cause_of_the_wait_for_its_slot(night):
    nights = Nights(night(NODES.replace(", pool: other", ", retries: 1"), SETTINGS)).play().play()
    assert nights.play(side=50, hog=0).causes() == [("side", "slow", 40)]
    cause = nights.explain().causes[0].cause
    assert (cause.took, cause.usual) == (50 * 60, 5 * 60)
    nights.begin(failing=[("side", 1)], side=120, hog=0).until("03:00")
    nights.minutes["side"] = 1
    assert nights.until("06:00").causes()[0][:2] == ("side", "failed")


def test_a_wait_while_a_slot_was_free_is_the_engines(nights):
    project = nights.begin().until("01:09:59").project
    project.clock.at = nights.time("01:10:40")
    (name,) = project.running
    project.executor.end(name, Outcome(State.SUCCEEDED, nights.time("01:10"), 0))
    project.tick()
    assert nights.until("06:00").causes() == [("load", "engine", 1)]


def test_a_late_file(nights):
    assert nights.play(arrived=80).causes() == [("arrived", "check", 70)]


def test_a_pause(nights):
    project = nights.begin().project
    number = project.workspace.nodes.find("load")
    project.ask(Operation(OperationType.PAUSE, node=number))
    nights.until("02:00")
    project.ask(Operation(OperationType.RESUME, node=number))
    assert nights.until("06:00").causes() == [("load", "paused", 50)]


@pytest.mark.parametrize("stopped", ["00:50", "01:08"], ids=["before the night", "while a check waits"])
def test_an_engine_outage(nights, stopped):
    project = nights.begin(arrived=10 if stopped > "01" else 0, hog=0).until(stopped).project
    project.stop_engine()
    project.go_to(nights.time("02:10"))
    project.start_engine().tick()
    assert nights.until("06:00").causes() == [("arrived", "engine", 60)]


def test_a_branch_that_is_usually_off_the_key_path_costs_only_what_it_has_beyond_its_spare_time(nights):
    assert nights.play(side=90, load=25).causes() == [("side", "slow", 60)]


def test_an_early_night_gains_only_until_another_branch_is_the_last(nights):
    assert nights.play(arrived=1, load=1, hog=0).causes() == [
        ("arrived", "faster", -8),
        ("load", "faster", -17),
    ]


def test_a_wait_that_is_there_every_night_is_no_cause_and_it_absorbs_a_late_parent(night):
    nights = Nights(night(NODES, SETTINGS)).play(hog=35).play(hog=35)
    assert nights.play(hog=35, report=22).causes() == [("report", "slow", 12)]
    assert nights.play(hog=35, report=14, arrived=50).causes() == [("arrived", "check", 10)]


def test_a_bad_night_among_the_usual_ones_shows_as_a_gain(nights):
    assert nights.play(side=90).play(report=40).causes() == [("report", "slow", 30), ("side", "faster", -20)]
    assert nights.explain().causes[1].cause.only_on == nights.day - timedelta(1)


def test_a_later_schedule_and_a_new_node(nights):
    nodes = NODES.replace(
        "report: {shell: x, schedule: daily 01:00", "report: {shell: x, schedule: daily 02:00"
    )
    nights.project.deploy(nodes, SETTINGS)
    assert nights.play().causes() == [("report", "schedule", 30)]
    extra = "    extra: {shell: x, schedule: daily 01:00, after: [load]}"
    nights.project.deploy(NODES.replace("[load, side]", "[extra, side]") + extra, SETTINGS)
    assert nights.play(extra=70).causes() == [("extra", "slow", 60)]


def test_a_rerun_after_the_finish_changes_nothing(nights):
    nights.play(load=65)
    nights.project.operate("rerun", f"load@{nights.day}", downstream=True)
    assert nights.until("06:10").causes() == nights.until("09:00").causes() == [("load", "slow", 45)]
    assert nights.play(load=35).causes() == []


def test_an_unfinished_night_explains_its_estimate(nights):
    nights.begin(failing=[("report", 1)]).until("02:30")
    found = nights.explain()
    assert (found.is_finished, found.finish) == (False, pytest.approx(nights.time("02:40"), abs=60))
    assert found.note == "It has not finished. This is the estimate if report is fixed now."
    assert nights.causes()[:2] == [("report", "person", 50), ("report", "failed", 10)]
    (miss,) = read_records(nights.project.workspace.state)[0].misses
    assert (miss.finished, miss.late_by, miss.cause.kind) == (None, 1800, "failed")


def test_the_first_night_lists_the_time_that_it_lost(night):
    nights = Nights(night(NODES, SETTINGS)).play(hog=50)
    assert nights.causes() == [("load", "slot", 45), ("arrived", "check", 10)]
    assert nights.explain().usual_finish is None


@pytest.mark.slow
def test_the_causes_of_random_nights_add_up(night):
    chance = random.Random(7)
    nights = Nights(night(NODES, SETTINGS)).play()
    for _ in range(13):
        minutes = {
            name: usual * chance.choice([0.3, 1, 1, 4]) * chance.random() for name, usual in MINUTES.items()
        }
        found = nights.play(failing=[("load", chance.choice([1, 3]))], **minutes).explain()
        board = nights.project.workspace.baselines.board(nights.day)
        assert found.usual_finish <= board.rows[0].usual_finish  # The board's includes the bad nights.
        assert "schedule" not in [view.cause.kind for view in found.causes]


def test_shares_that_are_too_small_leave_the_rest_to_the_schedule():
    shares = {(1, CauseKind.SLOW): 10}
    limit_shares(shares, 25, 2)
    assert shares == {(1, "slow"): 10, (2, "schedule"): 15}


@pytest.mark.slow
def test_a_miss_stays_on_record_after_retention_has_deleted_its_day(night):
    nights = Nights(night(NODES, SETTINGS + "    retention: 11d")).play(load=65)
    for _ in range(13):
        nights.project.review()
        nights.play()
    found = nights.explain(DAY)
    assert (found.finish, found.causes) == (at("02:25"), ())
    assert found.note == "Retention has deleted 2026-03-10, so its causes are not known."
    (miss,) = read_records(nights.project.workspace.state)[0].misses
    assert (miss.day, miss.late_by, miss.cause) == (DAY, 1500, None)


@pytest.mark.slow
def test_usual_nights_still_count_after_retention_has_deleted_their_virtual_instances(night):
    nights = Nights(night(NODES, SETTINGS + "    retention: 7d"))
    for _ in range(11):
        nights.play()
    assert "ready" not in {view.node for view in nights.project.workspace.instances.on_day(DAY)}
    assert nights.play(load=65).causes() == [("load", "slow", 45)]
    assert nights.play(arrived=80).causes()[0] == ("arrived", "check", 70)


@pytest.mark.parametrize("node", ["report", "done"])
def test_a_deploy_judges_imported_days_again_but_not_the_days_that_ran_here(night, node):
    settings = imported_nights.SETTINGS.replace("Europe/Berlin", "UTC").replace("[report]", f"[{node}]")
    rows = imported_nights.history({DAY - timedelta(ago): imported_nights.USUAL for ago in (1, 2)})
    project = night(imported_nights.NODES, settings, {"history.csv": rows}, engine=False)
    import_history(project.workspace.state, project.root / "history.csv")
    Nights(project.start_engine()).play()
    project.deploy(imported_nights.NODES, settings.replace("02:00", "01:30"))
    (record,) = read_records(project.workspace.state)
    assert [result.late_by for result in record.results] == [600, 600, -1200]


def test_a_node_that_runs_only_on_some_days_is_the_schedule_on_those_days_and_on_the_others(night):
    nights = (
        Nights(night(NODES.replace("daily 01:00, pool", "weekly thu 01:00, pool"), SETTINGS)).play().play()
    )
    assert nights.play(side=90).causes() == [("side", "schedule", 60)]
    assert [cause[1:] for cause in nights.play().causes()] == [("schedule", -20)]
