"""A baseline is not safe while something that can be foreseen threatens it."""

import pytest

from dawnline.core.model.instance_keys import split_key
from dawnline.core.model.polls import Poll, ProbeOutcome, ProbeStatus
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.store import polls
from dawnline.core.tasks.check.definition import CheckTask
from tests.projects import DAY, at, write_project

SETTINGS = """
    pools: {default: 1}
    channels: {c: 'json://127.0.0.1:9'}
    baselines: {m: {nodes: [report], committed: '06:00', notify: [c]}}
"""
REPORT = "report: {shell: x, schedule: daily 01:00, expected: 10m}\n"


def verdict(n):
    (row,) = n.workspace.baselines.board().rows
    return row.baseline_view.status, " ".join(row.baseline_view.reasons).replace(f"@{DAY}T01:00", "")


@pytest.mark.parametrize("time", ["00:00", "00:30", "01:30"])
def test_a_task_behind_one_of_unknown_length_is_not_safe(night, time):
    n = night(REPORT + "hog: {shell: x, schedule: daily 00:30}", SETTINGS)
    n.go_to(min(time, "00:30"))
    n.go_to(time)
    assert verdict(n) == ("unknown", "report may wait behind hog, whose duration is unknown.")
    assert n.workspace.baselines.board().rows[0].baseline_view.unknown == ["hog"]


@pytest.mark.parametrize(
    ("hog", "slots"), [("daily 00:30", 2), ("daily 00:30, timeout: 2h", 1), ("daily 02:00", 1)]
)
def test_a_task_of_unknown_length_that_cannot_make_it_late_is_harmless(night, hog, slots):
    n = night(
        REPORT + f"hog: {{shell: x, schedule: {hog}}}", SETTINGS.replace("default: 1", f"default: {slots}")
    )
    assert verdict(n) == ("safe", "")


def test_a_database_file_that_a_task_of_unknown_length_holds_is_a_queue_too(night):
    n = night(
        """
        hog: {sql: {file: hog.sql, connection: db}, schedule: daily 00:30}
        report: {sql: {file: report.sql, connection: db}, schedule: daily 01:00, expected: 10m}
        """,
        SETTINGS.replace("default: 1", "default: 8")
        + "    connections: {db: {type: duckdb, path: a.duckdb}}",
        {f"{name}.sql": f"create table {name} as select 1" for name in ("hog", "report")},
    )
    assert verdict(n) == ("unknown", "report may wait behind hog, whose duration is unknown.")


def test_a_task_that_needs_longer_than_its_timeout_blocks(night):
    n = night(REPORT, SETTINGS)
    doomed = REPORT.replace("10m", "2h, timeout: 1h")
    reason = "report will time out after 1h, as it needs 2h"
    write_project(n.root, doomed, SETTINGS)
    assert any(reason in warning for warning in n.workspace.deploys.preview().warnings)
    n.deploy(doomed, SETTINGS)
    assert verdict(n) == ("blocked", f"{reason}.")
    assert "will time out after 1h, as it needs 2h" in n.review()[0].body
    n.go_to("01:00")
    assert verdict(n) == ("blocked", f"{reason}.")


def test_a_timeout_below_the_usual_duration_blocks(night):
    n = night(REPORT, SETTINGS)
    n.go_to("01:00")
    n.go_to("02:30")
    n.finish_all()
    n.go_to("2026-03-11T00:10")
    n.deploy(REPORT.replace("10m", "10m, timeout: 1h"), SETTINGS)
    assert verdict(n)[0] == "blocked"


def test_the_preview_forecasts_a_renamed_node_from_its_history(night):
    n = night(REPORT, SETTINGS)
    n.go_to("01:00")
    n.go_to("02:30")
    n.finish_all()
    renamed = "summary: {shell: x, schedule: daily 01:00, timeout: 1h, renamed_from: report}"
    write_project(n.root, renamed, SETTINGS.replace("[report]", "[summary]"))
    assert "summary will time out after 1h, as it needs 1h30m" in " ".join(
        n.workspace.deploys.preview().warnings
    )


def test_an_overdue_task_near_its_timeout_is_at_risk(night):
    n = night(REPORT.replace("10m", "10m, timeout: 1h"), SETTINGS)
    n.go_to("01:00")
    n.go_to("01:15")
    assert verdict(n) == ("safe", "")
    n.go_to("01:50")
    assert verdict(n) == ("alert", "report may time out after 1h, as it is running long.")


@pytest.mark.parametrize(
    ("check", "more", "gives_up"),
    [
        ("until: '02:00'", "", "02:00"),
        ("for: 30m", "", "01:30"),
        ("every: 10m, max_checks: 3", "", "01:20"),
        ("for: 30m", "retries: 1, retry_delay: 10m", "02:10"),
        ("for: 30m", "retries: 3, retry_delay: 10m", None),
        ("until: '04:00'", "", None),
    ],
)
def test_a_check_that_gives_up_before_it_can_be_ready_blocks(night, check, more, gives_up):
    n = night(
        f"report: {{check: {{path: f, {check}}}, schedule: daily 01:00, expected: 2h, {more}}}", SETTINGS
    )
    reason = f"report will give up at {gives_up}, and is not expected to be ready before 03:00."
    assert verdict(n) == (("blocked", reason) if gives_up else ("safe", ""))


def test_a_check_that_starts_after_its_deadline_can_pass_on_its_one_probe(night):
    nodes = """
        load: {shell: x, schedule: daily 01:00, expected: 2h}
        report: {check: {path: f, until: '02:00'}, schedule: daily 01:00, expected: 1m, after: [load]}
    """
    assert verdict(night(nodes, SETTINGS)) == ("safe", "")


def test_a_pool_with_no_worker_blocks_before_the_task_is_due(night, postgres_state):
    settings = f"{SETTINGS}    executor: {{type: celery, broker: 'redis://queue'}}"
    n = night(REPORT, settings, database=postgres_state)
    assert verdict(n) == ("blocked", "report cannot start: no worker serves pool default.")


def test_an_engine_that_cannot_start_tasks_blocks(night):
    n = night(REPORT, SETTINGS)
    n.executor.trouble = "the disk is full"
    n.go_to("01:00")
    assert verdict(n) == ("blocked", "report cannot start: the engine starts no task, and its log says why.")


def test_a_rerun_that_will_be_frozen_once_its_task_has_died_blocks(night):
    n = night(
        "load: {shell: x, schedule: daily 01:00}\n" + REPORT.replace("10m", "10m, after: [load]"), SETTINGS
    )
    n.go_to("01:00")
    n.finish("load")
    n.ask(Operation(OperationType.PAUSE, node=split_key(n["report"].key)[0]))
    n.executor.stop = lambda key: None
    n.operate("rerun", "load", downstream=True)
    assert (n["report"].state, verdict(n)[0]) == ("killing", "blocked")


class Prober:
    """Stores what the probes of a check give, as the poller does."""

    def __init__(self, n):
        self._night = n
        self._poll = Poll(n["report"].key, 1, "f", at("23:00"), at("01:00"))

    def probe(self, finding, times=1):
        for _ in range(times):
            self._poll.take(
                ProbeOutcome(finding, "login refused"), CheckTask(path="f"), self._night.clock.now()
            )
        with self._night.workspace.state.database.write() as connection:
            polls.save(connection, [self._poll])
        return self._night.review()


CHECK = "report: {check: {path: f}, schedule: daily 01:00, expected: 1h, notify: [c]}"


@pytest.mark.slow
def test_a_check_that_cannot_be_probed_blocks_until_a_probe_works(night):
    n = night(CHECK, SETTINGS)
    n.go_to("01:00")
    prober = Prober(n)
    assert (prober.probe(ProbeStatus.COULD_NOT_TELL, 2), verdict(n)) == ([], ("safe", ""))

    (alert,) = prober.probe(ProbeStatus.COULD_NOT_TELL)
    assert "cannot be probed: login refused" in alert.body
    assert verdict(n) == ("blocked", "report cannot be probed: login refused.")
    assert prober.probe(ProbeStatus.COULD_NOT_TELL) == []
    assert not any(event.rerun for event in n.workspace.events.on_day(None))

    prober.probe(ProbeStatus.NOT_READY)
    assert verdict(n) == ("safe", "")
    assert {(e.kind, e.state) for e in n.workspace.events.on_day(None)} >= {("error", "resolved")}
    assert all(event.closed for event in n.workspace.events.on_day(None))


def test_a_checks_own_notify_hears_of_failing_probes_and_then_of_its_failure(night):
    n = night(CHECK, "channels: {c: 'json://127.0.0.1:9'}")
    n.go_to("01:00")
    prober = Prober(n)
    (alert,) = prober.probe(ProbeStatus.COULD_NOT_TELL, 3)
    assert "cannot be probed: login refused" in alert.body
    (alert,) = prober.probe(ProbeStatus.NOT_READY)
    assert "can be probed again" in alert.title
    assert prober.probe(ProbeStatus.COULD_NOT_TELL, 3)
    n.finish("report", code=1)
    (alert,) = n.review()
    assert "failed" in alert.title
