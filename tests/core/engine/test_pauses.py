from dataclasses import replace

import pytest

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.model.instance import Outcome
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import Backfill, BeginPause, EndPause, Operation, OperationType, Trigger
from dawnline.core.model.states import State
from dawnline.core.store import pauses, requests, worker_claims
from dawnline.core.store.worker_claims import TAKEN_BACK, AttemptId
from dawnline.core.workspace.deploys import read_deploy
from tests.projects import DAY, at, midnight_tasks, write_project

SETTINGS = """
pools: {heavy: 1}
connections:
  crm: {type: sqlite, path: crm.db}
  other: {type: sqlite, path: other.db}
"""
WINDOW = SETTINGS.replace("crm.db", "crm.db, maintenance: ['tue 02:00-04:00']")  # DAY is a Tuesday.
CRM = PauseTarget(PauseScope.CONNECTION, "crm")
USER = "a: {shell: x, uses: [crm], schedule: daily 03:00}"


def test_a_pause_holds_new_instances_across_a_restart_until_it_is_resumed(night):
    n = night(f"{USER}\nb: {{shell: x, schedule: daily 03:00}}", SETTINGS)
    n.ask(BeginPause(CRM))
    n.stop_engine()
    n.start_engine()
    n.go_to("03:00")
    assert n.states("a", "b") == ["waiting", "running"]
    n.ask(EndPause(CRM))
    assert n.states("a") == ["running"]


@pytest.mark.parametrize("settings", [SETTINGS, WINDOW], ids=["until", "window"])
def test_the_engine_wakes_when_the_hold_ends(night, settings):
    n = night(USER, settings)
    if settings is SETTINGS:
        n.ask(BeginPause(CRM, at("04:00")))
    n.go_to("03:59")
    assert (n.states("a"), n.engine.next_timer) == (["waiting"], at("04:00"))
    assert [pause.until for pause in n.workspace.overview().pauses] == [at("04:00")]
    n.go_to("04:00")
    assert (n.states("a"), n.workspace.overview().pauses) == (["running"], ())


def target(scope, name=""):
    return PauseTarget(PauseScope(scope), name)


def active(n):
    return [str(pause.target) for pause in n.workspace.overview().pauses]


@pytest.mark.parametrize(
    ("paused", "held"),
    [
        (CRM, "query check left right script"),
        (target("pool", "HEAVY"), "script"),
        (target("workflow", "second"), "free"),
        (target("node", "query"), "query"),
        (target("all"), "query check left right script free"),
    ],
    ids=str,
)
def test_a_pause_holds_exactly_the_tasks_that_use_its_target(night, paused, held):
    sides = {name: f"{{connection: {name}, table: t}}" for name in ("crm", "other")}
    nodes = f"""
        query: {{sql: {{text: select 1, connection: crm}}}}
        check: {{check: {{sql: select 1, connection: crm}}, pool: heavy}}
        left: {{compare: {{row_count: true, source: {sides["crm"]}, target: {sides["other"]}}}}}
        right: {{compare: {{row_count: true, source: {sides["other"]}, target: {sides["crm"]}}}}}
        script: {{shell: x, uses: [CRM], pool: heavy}}
        virtual: {{}}
        skipped: {{shell: x, uses: [crm], params: {{p: a}}, when: {{value: '${{p}}', is: b}}}}
    """
    n = night({"main": nodes, "second": "free: {shell: x}"}, SETTINGS, engine=False)
    n.ask(BeginPause(paused, at("09:00")))
    n.start_engine()
    n.go_to("01:00")
    views = n.workspace.instances.matching(DAY)
    assert {view.node for view in views if view.state == "waiting"} == set(held.split())
    assert all(n.why(name) == [(n[name].id, "paused")] for name in held.split())


def test_a_running_task_goes_on_and_a_queued_one_gives_up_its_turn(night):
    nodes = midnight_tasks(
        a="uses: [crm], pool: heavy, priority: 3, retries: 1, retry_delay: 1s",
        b="uses: [crm], pool: heavy, priority: 2, timeout: 1m",
        c="pool: heavy",
    )
    n = night(nodes, SETTINGS)
    preview = n.workspace.pauses.preview(BeginPause(CRM))
    assert ([view.node for view in preview.running], [view.node for view in preview.waiting]) == (
        ["a"],
        ["b"],
    )
    n.ask(preview.request)
    assert n.states("a", "b", "c") == ["running", "waiting", "queued"]
    n.finish("a", code=1)
    n.go_to("02:00")
    assert n.states("a", "b", "c") == ["waiting", "waiting", "running"]
    n.ask(EndPause(CRM))
    n.finish_all()
    assert n.states("a", "b", "c") == ["succeeded"] * 3


def test_a_window_that_begins_takes_an_instance_out_of_its_queue(night):
    n = night(midnight_tasks(a="pool: heavy, priority: 2", b="uses: [crm], pool: heavy"), WINDOW)
    n.go_to("01:59")
    assert (n.states("b"), n.engine.next_timer) == (["queued"], at("02:00"))
    n.go_to("02:00")
    n.finish("a")
    assert n.states("b") == ["waiting"]
    with pytest.raises(RefusedError, match=r"until 04:00 \(tue 02:00-04:00\). `resume` cannot end a window"):
        n.ask(EndPause(CRM))


def test_reruns_triggers_backfills_and_items_are_held(night):
    n = night(
        midnight_tasks(a="uses: [crm]", loop="uses: [crm], for_each: [x, y], max_parallel: 1"), SETTINGS
    )
    n.ask(BeginPause(CRM))
    n.finish_all()
    started = list(n.executor.started)
    n.operate("rerun", "a")
    n.ask(Trigger("loop"))
    n.ask(Backfill(DAY.replace(day=1), DAY.replace(day=1)))
    assert (len(started), n.executor.started) == (2, started)
    assert [kind for _, kind in n.why("loop")] == ["paused", "loop"]
    n.ask(EndPause(CRM))
    n.finish_all()
    assert len(n.executor.started) == 2 + 1 + 1 + 2 + 3


def test_a_polling_check_waits_again_and_neither_times_out_nor_uses_a_retry(night):
    n = night("a: {check: {sql: select 1, connection: crm}, schedule: daily 01:30, timeout: 1h}", WINDOW)
    n.go_to("01:30")
    n.go_to("02:00")
    assert (n.states("a"), n.running) == (["waiting"], [])
    [attempt] = n.workspace.instances.attempts(n["a"].key)
    assert attempt.reason == "stopped polling during the pause of connection crm"
    n.go_to("04:00")
    n.finish("a")
    assert n.states("a") == ["succeeded"]


def test_an_offer_that_no_worker_has_claimed_is_taken_back(night, postgres_state):
    n = night(midnight_tasks(a="uses: [crm]", b="priority: 2"), SETTINGS, database=postgres_state)
    n.ask(BeginPause(CRM))
    with n.workspace.state.snapshot() as look:
        claims = worker_claims.read(look.connection, [AttemptId(n[name].key, 1) for name in "ab"])
    assert [claims[n[name].key].worker for name in "ab"] == [TAKEN_BACK, None]


@pytest.mark.parametrize("kind", ["pause", "window", "request", "paused node"])
def test_an_attempt_that_a_dead_engine_did_not_start_is_held_and_does_not_count(night, monkeypatch, kind):
    n = night(USER.replace("03:00", "01:59"), WINDOW if kind == "window" else SETTINGS)
    n.go_to("01:59")

    def adopt(attempt, job, *, stopping, may_start):
        if not may_start:
            n.executor.end(job.instance, Outcome(State.LOST, n.clock.now(), never_began=True))

    monkeypatch.setattr(n.executor, "adopt", adopt)
    if kind == "pause":
        n.ask(BeginPause(CRM, at("04:00")))
    elif kind == "paused node":
        n.ask(Operation(OperationType.PAUSE, node=n.workspace.nodes.find("a")))
    n.stop_engine()
    n.go_to("02:01")
    if kind == "request":
        with n.workspace.state.database.write() as connection:
            requests.append(connection, BeginPause(CRM, at("04:00")), "crm", "ana", None, n.clock.now())
    n.start_engine()
    assert (n.running, n["a"].attempts, n.workspace.instances.attempts(n["a"].key)) == ([], 0, [])
    if kind == "paused node":
        n.ask(Operation(OperationType.RESUME, node=n.workspace.nodes.find("a")))
    n.go_to("04:00")
    n.finish("a")
    assert (n.states("a"), n["a"].attempts) == (["succeeded"], 1)


def test_pausing_again_changes_the_end_and_the_past_stays_readable(night):
    n = night(USER, SETTINGS)
    n.ask(BeginPause(CRM, at("04:00")))
    with pytest.raises(RefusedError, match="already paused"):
        n.ask(BeginPause(CRM, at("04:00")))
    n.go_to("01:00")
    n.ask(BeginPause(CRM, at("06:00")))
    n.ask(BeginPause(target("all")))
    n.go_to("05:00")
    n.ask(EndPause(target("all")))
    assert (n.states("a"), active(n)) == (["waiting"], ["connection crm"])
    n.go_to("06:00")
    assert n.states("a") == ["running"]
    with n.workspace.state.snapshot() as look:
        known = [pauses.as_of(look.connection, at(time)) for time in ("00:30", "02:00", "07:00")]
    assert [[each.until for each in then] for then in known] == [[at("04:00")], [at("06:00"), None], []]


def test_a_pause_still_holds_if_the_clock_is_set_back(night):
    n = night(midnight_tasks(a="uses: [crm]"), SETTINGS)
    n.finish("a")
    n.go_to("05:00")
    n.ask(BeginPause(CRM))
    n.go_to("01:00")
    n.operate("rerun", "a")
    assert n.states("a") == ["waiting"]


def test_an_end_replaces_the_freeze_of_a_node_and_the_other_way_round(night):
    n = night(USER, SETTINGS)
    freeze = Operation(OperationType.PAUSE, node=n.workspace.nodes.find("a"))
    n.ask(BeginPause(target("node", "a"), at("04:00")))
    n.ask(freeze)
    assert (n["a"].frozen, active(n)) == (True, [])
    n.ask(BeginPause(target("node", "a"), at("05:00")))
    n.go_to("04:30")
    assert (n["a"].frozen, n.states("a")) == (False, ["waiting"])
    n.go_to("05:00")
    assert n.states("a") == ["running"]


@pytest.mark.parametrize(("scope", "name"), [("connection", "crm"), ("pool", "heavy"), ("node", "job")])
def test_a_pause_follows_a_rename_and_its_rollback(night, scope, name):
    nodes = "job: {shell: x, uses: [crm], pool: heavy, schedule: daily 03:00}"
    n = night(nodes, SETTINGS)
    n.ask(BeginPause(target(scope, name), at("09:00")))
    n.go_to("03:00")
    renamed = nodes.replace(name, "new").replace("new: {", "new: {renamed_from: job, ")
    n.deploy(renamed, SETTINGS.replace(name, "new"))
    assert (active(n), n.running) == ([f"{scope} new"], [])
    rollback = n.workspace.deploys.preview_rollback(1)
    assert f"{scope} new is paused, and its pause goes on for {scope} {name}" in rollback.warnings
    n.ask(rollback.deploy)
    assert (active(n), n.running) == ([f"{scope} {name}"], [])


def test_a_deploy_that_removes_a_paused_connection_warns_and_it_can_still_be_resumed(night):
    n = night(USER, SETTINGS)
    n.ask(BeginPause(CRM))
    files = USER.replace("crm", "other"), SETTINGS.replace("crm: {type: sqlite, path: crm.db}", "")
    settings = (n.root / "dawnline.yaml").read_text()
    write_project(n.root, files[0])
    (n.root / "dawnline.yaml").write_text(settings.replace("crm: {type: sqlite, path: crm.db}", ""))
    released, removed = n.workspace.deploys.preview().warnings[:2]
    assert released == "the pause of connection crm will no longer hold 1 node, which may start at once: a"
    assert "stays paused" in removed
    n.deploy(*files)
    n.ask(EndPause(CRM))
    with pytest.raises(UsageError, match="unknown connection 'crm'"):
        n.workspace.pauses.preview(BeginPause(CRM))


def test_a_version_without_uses_is_held_through_its_locks_and_warns_until_a_deploy(night):
    n = night(USER, "connections: {crm: {type: duckdb, path: ./crm.duckdb}}")
    deploy = read_deploy(n.root, 1)
    old = replace(
        deploy.project,
        settings=replace(deploy.project.settings, records_uses=False),
        nodes={"a": replace(deploy.project.nodes["a"], uses=())},
    )
    n.ask(replace(deploy, project=old))
    preview = n.workspace.pauses.preview(BeginPause(CRM))
    assert (preview.nodes, "did not record `uses`" in preview.warnings[0]) == (["a"], True)
    n.ask(read_deploy(n.root, 2))
    assert n.workspace.pauses.preview(BeginPause(CRM)).warnings == []
