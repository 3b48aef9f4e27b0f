"""Each advice is carried out in a real engine, and compared with the same night without it."""

import random

import pytest

from dawnline.core.baselines.forecast.advice import trials
from dawnline.core.common.errors import RefusedError
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import PENDING
from dawnline.core.workspace.early_starts import preview_early_start, start_early
from tests.projects import DAY, at

MORNING = "baselines: {morning: {nodes: [report], committed: '04:00'}}"
CHAIN = """
    load: {shell: x, schedule: daily 01:00, expected: 20m}
    report: {shell: x, schedule: daily 01:00, expected: 30m, after: [load]}
    """
PARTS = """
    a: {shell: x, schedule: daily 01:00, expected: 30m}
    b: {shell: x, schedule: daily 01:00, expected: 30m}
    c: {shell: x, schedule: daily 01:00, expected: 30m}
    d: {shell: x, schedule: daily 01:00, expected: 30m}
    e: {shell: x, schedule: daily 01:00, expected: 30m}
    report: {shell: x, schedule: daily 01:00, expected: 10m, after: [a, b, c, d, e]}
    """
RIVAL = """
    archive: {shell: x, schedule: daily 00:50, expected: 2h}
    cleanup: {shell: x, schedule: daily 00:55, expected: 90m}
    """
LATE_REPORT = CHAIN.replace("01:00, expected: 30m", "03:00, expected: 30m")


def play(n, first_attempts=None):
    """Let each task take its `expected` time, or its first attempt the given one. Return the finish."""
    nodes = n.workspace.nodes.all()

    def end_of(name):
        view = n[name]
        unusual = (first_attempts or {}).get(view.node) if view.attempts == 1 else None
        return view.started + (unusual or nodes[view.node].definition.expected)

    while n["report"].state != "succeeded":
        ends = {name: end_of(name) for name in n.running}
        waiting = [each.due for each in n.workspace.instances.on_day(DAY) if each.state in PENDING]
        n.go_to(min([*ends.values(), *(due for due in waiting if due > n.clock.at)]))
        n.finish(*(name for name, end in ends.items() if end <= n.clock.at))
    return n["report"].finished


def advice_of(n):
    return n.workspace.baselines.advice("morning")


def estimate_of(n):
    return n.workspace.baselines.key_path("morning").baseline_view.estimate


def summary(n):
    return [(each.kind, each.target.partition("@")[0]) for each in advice_of(n)]


def failed(night, nodes=CHAIN):
    n = night(nodes, MORNING)
    n.go_to("01:00")
    n.go_to("01:05")
    n.finish("load", code=1)
    return n


def hung(night, nodes=CHAIN):
    n = night(
        nodes + "other: {shell: x, schedule: daily 01:10, expected: 9m}", f"pools: {{default: 1}}\n{MORNING}"
    )
    n.go_to("01:00")
    n.go_to("02:30")
    return n


def test_a_rerun_saves_what_it_promised_against_one_at_the_committed_time(night):
    advised, neglected = failed(night), failed(night)
    (advice,) = advice_of(advised)
    assert (advice.kind, advice.target, advice.instead_of) == ("rerun", "load@2026-03-10T01:00", at("04:00"))
    advised.ask(advice.request)
    neglected.go_to(advice.instead_of)
    neglected.operate("rerun", "load")
    assert play(neglected) - play(advised) == pytest.approx(advice.saves, abs=60)
    assert advised["report"].finished == pytest.approx(advice.estimate, abs=60)


def test_unfreezing_saves_what_it_promised(night):
    advised, neglected = night(CHAIN, MORNING), night(CHAIN, MORNING)
    for n in (advised, neglected):
        n.operate("freeze", "load")
        n.go_to("03:30")
    (advice,) = advice_of(advised)
    assert (advice.kind, advice.instead_of) == ("unfreeze", at("04:30"))
    advised.ask(advice.request)
    neglected.go_to(advice.instead_of)
    neglected.operate("unfreeze", "load")
    assert play(neglected) - play(advised) == pytest.approx(advice.saves, abs=60)


def test_a_restart_keeps_its_slot_and_saves_what_it_promised(night):
    advised, left_alone = hung(night), hung(night)
    advice = advice_of(advised)[0]
    assert (advice.kind, advice.command) == ("restart", "dawnline rerun --restart load@2026-03-10T01:00")
    advised.ask(advice.request)
    assert advised.states("load", "other") == ["running", "queued"]
    # Left alone, the task hangs for as long as the forecast expects.
    hang = estimate_of(left_alone) - 30 * 60 - at("01:00")
    assert play(left_alone, {"load": hang}) - play(advised) == pytest.approx(advice.saves, abs=60)
    assert advised["report"].finished == at("03:20")


def test_more_slots_save_what_they_promised_and_are_no_more_than_needed(night):
    advised, left_alone = (night(PARTS, f"pools: {{default: 4}}\n{MORNING}") for _ in range(2))
    for n in (advised, left_alone):
        n.go_to("01:00")
    (advice,) = advice_of(advised)
    assert (advice.kind, advice.target, advice.slots, advice.request) == ("add_slots", "default", 5, None)
    assert advice.file_change == "Set `default: 5` under `pools` in dawnline.yaml, and deploy."
    advised.deploy(PARTS, f"pools: {{default: {advice.slots}}}\n{MORNING}")
    assert play(left_alone) - play(advised) == pytest.approx(advice.saves, abs=60)
    assert advice.saves == pytest.approx(30 * 60, abs=60)


def test_holding_includes_the_work_that_would_take_the_freed_slot(night):
    settings = f"pools: {{default: 1}}\n{MORNING.replace('04:00', '06:00')}"
    advised, left_alone = (night(CHAIN + RIVAL, settings) for _ in range(2))
    advice = advice_of(advised)[0]
    assert (advice.kind, [each.node for each in advice.instances]) == ("hold", ["archive", "cleanup"])
    assert "until you unfreeze it" in advice.caution
    advised.ask(advice.request)
    assert play(left_alone) - play(advised) == pytest.approx(advice.saves, abs=60)
    assert advice.saves == pytest.approx(110 * 60, abs=60)


def test_an_early_start_saves_what_it_promised_and_warns_about_the_data(night):
    advised, left_alone = night(LATE_REPORT, MORNING), night(LATE_REPORT, MORNING)
    for n in (advised, left_alone):
        n.go_to("01:00")
    (advice,) = advice_of(advised)
    assert advice.command == "dawnline run --day 2026-03-10 --now --node report"
    assert advice.caution == "report is scheduled for 03:00. Before then, its data may be incomplete."
    advised.ask(advice.request)
    assert advised.states("report") == ["waiting"]
    assert play(left_alone) - play(advised) == pytest.approx(advice.saves, abs=60)
    assert advice.saves == pytest.approx(100 * 60, abs=60)


def test_an_early_start_that_is_out_of_date_is_refused(night):
    n = night(LATE_REPORT, MORNING)
    n.go_to("01:00")
    (advice,) = advice_of(n)
    arguments = (n.workspace.state, advice.request, [n["report"].key])
    assert [each.node for each in preview_early_start(*arguments)] == ["report"]
    n.go_to("03:00")
    with pytest.raises(RefusedError, match="out of date"):
        start_early(*arguments, None)


@pytest.mark.parametrize(("committed", "advised"), [("04:00", []), ("01:30", [("start_earlier", "load")])])
def test_a_task_with_no_parent_is_started_early_only_for_a_promise_in_trouble(night, committed, advised):
    assert summary(night(CHAIN, MORNING.replace("04:00", committed))) == advised


def test_one_cycle_of_an_hourly_node_is_not_started_early(night):
    nodes = CHAIN.replace("daily 01:00, expected: 20m", "hourly, expected: 20m")
    assert summary(night(nodes, MORNING)) == []


def test_a_rerun_comes_first_although_another_action_saves_more(night):
    n = failed(night, CHAIN.replace("01:00, expected: 30m", "09:00, expected: 30m"))
    rerun, early = advice_of(n)
    assert (rerun.kind, rerun.saves, early.kind) == ("rerun", 0, "start_earlier")


def test_nothing_is_advised_that_the_engine_would_refuse(night):
    def with_rule(rule):
        return CHAIN.replace("expected: 20m", f"expected: 20m, rerun: {rule}")

    assert summary(failed(night, with_rule("never"))) == []
    assert summary(failed(night, with_rule("after_failure"))) == [("rerun", "load")]
    assert ("restart", "load") not in summary(hung(night, with_rule("after_failure")))


def test_a_task_that_has_succeeded_since_the_advice_is_not_restarted(night):
    n = hung(night)
    advice = advice_of(n)[0]
    n.finish("load")
    with pytest.raises(RefusedError, match=r"is not running \(succeeded\)"):
        n.ask(advice.request)


def test_work_that_another_baseline_needs_is_never_held(night):
    settings = """
        pools: {default: 1}
        baselines:
          morning: {nodes: [report], committed: '06:00'}
          evening: {nodes: [archive], committed: '20:00'}
        """
    assert summary(night(CHAIN + RIVAL, settings)) == [("add_slots", "default")]


def test_a_rerun_of_killed_and_frozen_work_says_so(night):
    n = night(CHAIN, MORNING)
    n.go_to("01:00")
    n.operate("kill", "load")
    n.operate("freeze", "load")
    (advice,) = advice_of(n)
    assert "load was stopped: killed by" in advice.caution
    assert "until you also unfreeze it" in advice.caution


def test_many_failures_are_one_advice_and_cost_one_trial(night, monkeypatch):
    n = night(PARTS, MORNING)
    n.go_to("01:00")
    n.finish(*"abcde", code=1)
    calls, simulate = [], trials.simulate
    monkeypatch.setattr(trials, "simulate", lambda *arguments: calls.append(1) or simulate(*arguments))
    n.workspace.baselines.board()
    n.workspace.baselines.key_path("morning")
    n.review()
    assert calls == []
    (advice,) = advice_of(n)
    assert (advice.text, len(calls)) == (f"Rerun {advice.instances[0].node} and 4 more", 1)
    n.ask(advice.request)
    assert set(n.states(*"abcde")) == {"running"}


def test_a_finished_promise_and_a_what_if_get_no_advice(night):
    n = failed(night)
    assert n.workspace.baselines.key_path("morning", with_advice=True).advice
    assert not n.workspace.baselines.key_path("morning", what_if=["load=1m"], with_advice=True).advice
    n.operate("rerun", "load")
    play(n)
    assert advice_of(n) == []


def test_a_restart_saves_no_more_than_the_time_until_the_timeout(night):
    nodes = CHAIN.replace("expected: 20m", "expected: 20m, timeout: 100m")
    advised, left_alone = hung(night, nodes), hung(night, nodes)
    advice = advice_of(advised)[0]
    assert (advice.kind, advice.saves) == ("restart", 10 * 60)
    advised.ask(advice.request)
    left_alone.go_to("02:40")
    left_alone.operate("rerun", "load")
    assert play(left_alone) - play(advised) >= advice.saves


def test_a_task_of_a_paused_node_is_not_restarted_because_it_would_stay_frozen(night):
    n = hung(night)
    n.ask(Operation(OperationType.PAUSE, node=n.workspace.nodes.all()["load"].number))
    assert ("restart", "load") not in summary(n)


def test_restarting_a_hung_task_outside_the_scope_frees_its_slot(night):
    def stuck():
        n = night(
            CHAIN + "hog: {shell: x, schedule: daily 00:30, expected: 10m}",
            f"pools: {{default: 1}}\n{MORNING}",
        )
        n.go_to("00:30")
        n.go_to("01:30")
        return n

    advised, left_alone = stuck(), stuck()
    (advice,) = (each for each in advice_of(advised) if each.kind == "restart")
    advised.ask(advice.request)
    hang = estimate_of(left_alone) - 50 * 60 - at("00:30")
    assert play(left_alone, {"hog": hang}) - play(advised) == pytest.approx(advice.saves, abs=60)


def test_a_saving_that_needs_another_repair_says_so(night):
    n = night(PARTS, MORNING)
    n.go_to("01:00")
    n.finish("a", "b", code=1)
    cautions = {each.text: each.caution for each in advice_of(n)}
    assert cautions["Rerun a"].endswith(
        "only if the cause is gone. The saving assumes that b is fixed now too."
    )


def random_night(night, seed):
    """Return a night with few slots and with work outside the baseline, at its first minute."""
    rng = random.Random(seed)
    lines = []
    for index in range(12):
        parents = ", ".join(f"n{each}" for each in range(index) if rng.random() < 0.15)
        schedule = f"daily 0{rng.choice([1, 1, 1, 2, 3])}:{rng.randrange(60) if index else 0:02}"
        minutes = rng.randint(5, 70)
        lines.append(
            f"n{index}: {{shell: x, schedule: {schedule}, expected: {minutes}m, after: [{parents}]}}"
        )
    lines.append("report: {shell: x, schedule: daily 01:00, expected: 10m, after: [n3, n7, n9, n11]}")
    nodes = "\n".join(lines)
    n = night(nodes, f"pools: {{default: {rng.randint(1, 3)}}}\n{MORNING.replace('04:00', '05:00')}")
    n.go_to("01:00")
    return n, nodes


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_every_advice_on_a_random_night_saves_what_it_promised(night, seed):
    left_alone, nodes = random_night(night, seed)
    all_advice = advice_of(left_alone)
    assert all_advice
    finish = play(left_alone)
    for advice in all_advice:
        advised, _ = random_night(night, seed)
        if advice.request:
            advised.ask(advice.request)
        else:
            advised.deploy(nodes, f"pools: {{default: {advice.slots}}}\n{MORNING.replace('04:00', '05:00')}")
        assert finish - play(advised) == pytest.approx(advice.saves, abs=60), advice.text


def test_a_short_task_is_restarted_before_it_counts_as_slow(night):
    n = night(CHAIN.replace("expected: 20m", "expected: 1m"), MORNING)
    n.go_to("01:00")
    n.go_to("01:03")
    assert summary(n) == []
    n.go_to("01:08")
    assert summary(n) == [("restart", "load")]
