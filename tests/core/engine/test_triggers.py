"""Triggered runs: their instances, their keys, and what they wait for."""

import pytest

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.model.instance_keys import run_of
from dawnline.core.model.requests import Backfill, Operation, OperationType, Run, Selection, Trigger
from dawnline.core.store import past_durations
from tests.projects import DAY

GATED = """
    load: {{shell: x, schedule: manual, params: {{region: eu}}}}
    gate: {{shell: x, {}}}
    publish: {{shell: x, schedule: manual, after: [load, gate]}}
"""


def trigger(n, node, params=None, **options):
    """Return the ids of the run's instances."""
    keys = n.ask(Trigger(node, params or {}, **options)).affected
    with n.workspace.state.snapshot() as snapshot:
        return [snapshot.catalog.id_of(key) for key in keys]


def values_of(n, instance):
    _, job = n.executor.running[instance]
    return {name: for_display(value) for name, value in job.values.items()}


def causes(n, instance):
    """Return the wait reasons, without the one that only explains a parent outside the run."""
    return [reason for reason in n.why(instance) if reason[1] != "outside_run"]


def pause(n, name):
    with n.workspace.state.snapshot() as snapshot:
        number = snapshot.catalog.numbers[name]
    n.ask(Operation(OperationType.PAUSE, node=number))


def test_each_call_in_one_second_makes_a_new_instance_and_they_obey_max_parallel(night):
    n = night("a: {shell: x, schedule: daily 02:00, max_parallel: 2, rerun: never}")
    ids = [trigger(n, "a")[0] for _ in range(3)]
    assert ids == ["a@run-2", "a@run-3", "a@run-4"]
    assert n.states(*ids) == ["running", "running", "queued"]


def test_the_whole_run_gets_the_parameters_as_text(night):
    n = night("""
        a: {shell: x, schedule: manual, params: {region: eu, file: "${region}.csv"}}
        b: {shell: x, schedule: manual, after: [a], for_each: [one]}
    """)
    text = "'$(x)' ${env:HOME} ${bizdate} $${ 100%"
    a, b = trigger(n, "a", {"region": text}, downstream=True)
    assert values_of(n, a)["file"] == f"{text}.csv"
    n.finish(a)
    assert values_of(n, f"{b}[one]")["region"] == text


def test_a_key_belongs_to_one_node_and_outlasts_a_pause(night):
    n = night("a: {shell: x, schedule: manual}\nb: {shell: x, schedule: manual}")
    first = trigger(n, "a", key="k")
    assert trigger(n, "b", key="k") == ["b@run-3"]
    pause(n, "a")
    assert trigger(n, "A", key="k", downstream=True) == first
    with pytest.raises(RefusedError, match="a is paused"):
        trigger(n, "a", key="other")
    assert len(n.running) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": {"regoin": "x"}}, "unknown parameter 'regoin'; did you mean 'region'"),
        ({"params": {"bizdate": "x"}}, "unknown parameter 'bizdate'"),
        ({"params": {"region": "a\0"}}, "region holds a NUL"),
        ({"params": {"region": "\ud800"}}, "region is not valid UTF-8"),
        ({"params": {"region": "é" * 70_000}}, "region has 140,000 bytes"),
        ({"params": dict.fromkeys("abcd", "x" * 130_000)}, "520,000 bytes together"),
        ({"key": " "}, "the key is empty"),
        ({"key": "\0"}, "the key holds a NUL"),
        ({"key": "k" * 201}, "the key has 201 characters"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(night, options, cause):
    n = night("a: {shell: x, params: {region: eu, a: x, b: x, c: x, d: x}}", engine=False)
    with pytest.raises(UsageError, match=cause):
        n.workspace.triggers.start(Trigger("a", **options))
    assert len(n.workspace.audit()) == 1


def test_the_engine_keeps_the_limit_of_open_runs(night):
    n = night("a: {shell: x, schedule: manual}\nb: {shell: x, schedule: manual, after: [a]}")
    a, b = trigger(n, "a", downstream=True, key="k", max_open_runs=1)
    n.finish(a)
    assert trigger(n, "a", key="k", max_open_runs=1) == [a, b]
    with pytest.raises(RefusedError, match="a has 1 open run, which is the limit"):
        trigger(n, "a", max_open_runs=1)
    n.finish(b)
    assert trigger(n, "a", max_open_runs=1) == n.running


def test_the_named_node_waits_only_for_the_results_that_it_reads(night):
    n = night("""
        gate: {shell: x, schedule: daily 00:00}
        survey: {shell: x, schedule: daily 00:00}
        a: {shell: x, schedule: manual, after: [gate], params: {mode: "${result:survey:mode}"}}
    """)
    [reads] = trigger(n, "a")
    [is_told] = trigger(n, "a", {"mode": "fast"})
    assert n.states(reads, is_told) == ["waiting", "running"]
    n.finish("survey", mode="full")
    assert values_of(n, reads)["mode"] == "full"


def test_results_of_a_manual_parent_come_from_its_latest_triggered_run(night):
    n = night("""
        survey: {shell: x, schedule: manual}
        a: {shell: x, schedule: manual, run_if: any_failed, params: {mode: "${result:survey:mode}"}}
    """)
    n.finish(*trigger(n, "survey"), mode="old")
    [survey] = trigger(n, "survey")
    [reader] = trigger(n, "a")
    assert (survey, "running") in causes(n, reader)
    n.finish(survey, mode="new")
    assert values_of(n, reader)["mode"] == "new"


def test_a_gate_that_was_skipped_before_its_deploy_holds_until_it_really_runs(night):
    n = night(GATED.format("schedule: daily 02:00"), deployed="08:00")
    load, publish = trigger(n, "load", downstream=True)
    n.finish(load)
    assert causes(n, publish) == [("gate@2026-03-11T02:00", "time")]
    n.ask(Run(DAY, Selection(("gate",))))
    assert n.states(publish) == ["waiting"]
    n.finish("gate")
    assert n.running == [publish]


def test_a_manual_gate_opens_when_it_is_triggered(night):
    n = night(GATED.format("schedule: manual"))
    load, publish = trigger(n, "load", downstream=True)
    n.finish(load)
    [gate] = trigger(n, "gate")
    assert causes(n, publish) == [(gate, "running")]
    n.finish(gate)
    assert n.running == [publish]


def test_results_come_from_the_last_day_on_which_the_parent_ran(night):
    n = night(f"""
        survey: {{shell: x, schedule: "0 0 {DAY.day} * *"}}
        a: {{shell: x, schedule: manual, params: {{mode: "${{result:survey:mode}}"}}}}
    """)
    n.finish("survey", mode="full")
    n.go_to(n.clock.now() + 90_000)
    assert values_of(n, trigger(n, "a")[0])["mode"] == "full"


@pytest.mark.parametrize(
    ("gate", "awaited"),
    [
        ("schedule: '0 1,3,5 * * *'", ("03:00", "running")),
        ("schedule: daily 09:00", ("09:00", "time")),
        ("schedule: manual", ("00:00", "missing")),
    ],
)
def test_a_descendant_waits_for_its_parent_outside_the_run(night, gate, awaited):
    n = night(GATED.format(gate))
    n.go_to("04:00")
    load, publish = trigger(n, "load", downstream=True)
    n.finish(load)
    assert causes(n, publish) == [(f"gate@{DAY}T{awaited[0]}", awaited[1])]


def test_a_paused_descendant_is_frozen_and_one_that_is_not_valid_ends_the_run(night):
    n = night("""
        a: &task {shell: x, schedule: manual}
        paused: {<<: *task, after: [a], paused: true}
        expired: {<<: *task, after: [a], valid_until: 2020-01-01}
        below: {<<: *task, after: [expired]}
    """)
    preview = n.workspace.triggers.preview(Trigger("a", downstream=True))
    assert preview.left_out == {"expired": "its valid_until is 2020-01-01"}
    a, paused = trigger(n, "a", downstream=True)
    n.finish(a)
    assert causes(n, paused) == [(paused, "frozen")]
    with pytest.raises(RefusedError, match="cannot be triggered today: its valid_until"):
        trigger(n, "expired")


def test_nodes_that_wait_for_each_other_at_different_times_do_not_deadlock(night):
    n = night("""
        start: {shell: x, schedule: manual}
        a: {shell: x, schedule: daily 01:00, after: [start, {node: b, from: -24h, to: -1h}]}
        b: {shell: x, schedule: daily 02:00, after: [a]}
    """)
    start, a, b = trigger(n, "start", downstream=True)
    n.finish(start)
    assert (f"b@{DAY}T02:00", "time") in causes(n, a)
    assert b not in [instance for instance, _ in causes(n, a)]


@pytest.fixture
def gated(night):
    """The triggered `publish` waits for today's frozen gate. Yesterday's gate has succeeded."""
    n = night(GATED.format("schedule: daily 02:00"))
    n.go_to("03:00")
    n.finish("gate")
    n.go_to(n.clock.now() + 22 * 3600)
    n.operate("freeze", "gate")
    n.go_to(n.clock.now() + 2 * 3600)
    load, n.publish = trigger(n, "load", downstream=True)
    n.finish(load)
    assert causes(n, n.publish) == [(n["gate"].id, "frozen")]
    return n


@pytest.mark.parametrize("time", ["01:00", "23:00"])
def test_a_gate_that_a_deploy_moves_still_holds(gated, time):
    n = gated
    n.deploy(GATED.format(f"schedule: daily {time}"))
    gate = n["gate"].id
    assert gate.endswith(time)
    assert (gate, "frozen") in causes(n, n.publish)
    n.operate("mark-success", gate)
    assert n.running == [n.publish]


def test_a_gate_that_a_deploy_makes_manual_still_holds(gated):
    gated.deploy(GATED.format("schedule: manual"))
    assert [kind for _, kind in causes(gated, gated.publish)] == ["missing"]
    gated.deploy(GATED.format("schedule: daily 23:00"))
    assert causes(gated, gated.publish) == [(gated["gate"].id, "time")]


def test_a_gate_that_a_deploy_removes_holds_until_it_is_unlinked(gated):
    n = gated
    gate = n["gate"]
    n.deploy("load: {shell: x, schedule: manual}\npublish: {shell: x, schedule: manual, after: [load]}")
    assert causes(n, n.publish) == [(gate.id, "missing")]
    n.operate("unlink", n.publish, parent=gate.key)
    assert n.running == [n.publish]


def test_the_wait_moves_to_the_node_that_replaces_a_gate(gated):
    n = gated
    n.deploy(GATED.format("schedule: daily 02:00").replace("gate", "approval"))
    assert causes(n, n.publish) == [(n["approval"].id, "frozen")]


def test_catchup_never_skips_a_triggered_instance(night):
    n = night("a: {shell: x, schedule: daily 02:00, catchup: none}")
    n.stop_engine()
    n.go_to("01:00")
    [triggered] = trigger(n, "a")
    n.go_to(n.clock.now() + 3 * 86400)
    n.start_engine()
    assert n.running == [triggered]


def test_the_schedule_ignores_triggered_instances(night):
    n = night(
        "a: {shell: x, schedule: daily 02:00}\nb: {shell: x, schedule: daily 02:00, after: [a]}",
        "baselines: {morning: {nodes: [a], committed: '06:00'}}",
    )
    [triggered] = trigger(n, "a")
    n.go_to("01:00")
    n.finish(triggered)
    assert n["a"].id == n[f"a@{DAY}"].id == f"a@{DAY}T02:00"
    assert triggered in [view.id for view in n.workspace.instances.matching(DAY)]
    [row] = [row for row in n.workspace.baselines.board().rows if row.baseline_view.day == DAY]
    assert (row.baseline_view.done, row.baseline_view.total) == (0, 1)
    with n.workspace.state.snapshot() as snapshot:
        runs = past_durations.recent_runs(
            snapshot.connection, [snapshot.catalog.numbers["a"]], snapshot.now, 9
        )
    assert not any(runs.values())
    for request in (Run(DAY), Backfill(DAY, DAY)):
        assert not any(map(run_of, n.ask(request).affected))
    n.go_to("02:00")
    assert n.running == [f"a@{DAY}T02:00"]
    assert n[triggered].attempts == 1


def test_a_run_with_a_failure_has_failed_only_after_its_cleanup(night):
    n = night(
        "a: {shell: x, schedule: manual}\nb: {shell: x, schedule: manual, after: [a], run_if: all_done}"
    )
    a, b = trigger(n, "a", downstream=True)
    n.finish(a, code=1)
    assert n.workspace.triggers.status(2)[0] == "running"
    n.finish(b)
    assert n.workspace.triggers.status(2)[0] == "failed"
