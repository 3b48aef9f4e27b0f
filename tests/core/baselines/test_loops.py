"""The forecast follows a loop's list and its items."""

import random
from datetime import timedelta

import pytest

from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.monitor.review import review
from dawnline.core.store.past_durations import recent_runs
from dawnline.core.workspace.backtest import run_backtest
from dawnline.core.workspace.explanations import explain_promise
from dawnline.core.workspace.trends import find_trends
from dawnline.tui.cli.baselines import _warnings
from tests.core.baselines.flow_nights import (
    SETTINGS,
    clock,
    finish,
    on,
    outlook,
    play,
    play_nights,
    view,
    wait,
)
from tests.projects import DAY

LOOP = """
    survey: &task {shell: x, schedule: daily 01:00, expected: 10m}
    export: {<<: *task, for_each: "${result:survey:region}", max_parallel: 2}
    publish: {<<: *task, after: [export]}
"""
REGIONS = ["eu", "us", "apac"]
US = "export@2026-03-10T01:00[us]"


def begin(n, regions=REGIONS, day=0):
    n.go_to(on(day, "01:00"))
    wait(n, 10)
    finish(n, "survey", region=regions)
    return n


def advice(n):
    return [(each.text, each.command) for each in n.workspace.baselines.advice("m")]


def assessment_of(n):
    with n.workspace.state.snapshot() as snapshot:
        return Forecaster(n.workspace.state).assess(snapshot, [DAY])


@pytest.mark.parametrize(("limit", "estimate"), [(", max_parallel: 2", "02:00"), ("", "01:40")])
def test_expected_is_the_time_of_one_item(night, limit, estimate):
    nodes = LOOP.replace('"${result:survey:region}", max_parallel: 2', f"[a, b, c, d, e, f, g, h, i]{limit}")
    n = night(nodes, SETTINGS)
    assert outlook(n) == ("safe", estimate)


def test_a_new_loop_is_unknown_until_its_list_is_known(night):
    n = night(LOOP, SETTINGS)
    assert (outlook(n), view(n).unknown) == (("unknown", "01:30"), ["export"])
    assert "its list is not known yet" in view(n).reasons[0]
    assert outlook(begin(n)) == ("safe", "01:40")


@pytest.mark.parametrize(("slots", "status"), [(2, "unknown"), (3, "safe")])
def test_a_new_loop_outside_the_scope_may_hold_its_slots_for_any_time(night, slots, status):
    nodes = LOOP.replace("after: [export]", "schedule: daily 02:00")
    assert view(night(nodes, SETTINGS.replace("default: 4", f"default: {slots}"))).status == status


def test_a_loop_takes_slots_from_other_work(night):
    nodes = """
        export: {shell: x, schedule: daily 00:30, expected: 5h, for_each: [a, b, c, d]}
        publish: {shell: x, schedule: daily 01:00, expected: 10m}
    """
    status, estimate = outlook(night(nodes, SETTINGS))
    assert (status, estimate) == ("alert", "05:40")


def test_each_item_has_its_own_usual_duration(night):
    n = night(LOOP, SETTINGS)
    play_nights(n, {"eu": 120}, [{"region": REGIONS}] * 3)
    assert outlook(n) == ("safe", "03:20")
    begin(n, day=3)
    wait(n, 10)
    finish(n, "us")
    wait(n, 10)
    finish(n, "apac")
    wait(n, 60)
    n.review()
    assert (outlook(n), n.workspace.events.on_day(None)) == (("safe", "03:20"), [])
    assert outlook(n, at=on(2, "01:25")) == ("safe", "03:20")


def test_a_long_list_is_late_before_the_loop_is_due(night):
    n = night(LOOP.replace("max_parallel: 2", "max_parallel: 2, schedule: daily 02:00"), SETTINGS)
    begin(n, [f"r{number}" for number in range(60)])
    assert outlook(n) == ("overtime", "07:10")
    assert n.workspace.baselines.key_path("m").path[1].timing.adjustments == "60 items of about 10m each"


@pytest.mark.slow
def test_ten_thousand_items_are_late_at_once_and_need_few_batches(night):
    n = night(LOOP, SETTINGS)
    play_nights(n, dict.fromkeys(REGIONS, 1), [{"region": REGIONS}])
    begin(n, [f"r{number}" for number in range(10_000)], day=1)
    assert view(n).estimate == pytest.approx(on(1, "01:20") + 5_000 * 60, rel=1e-6)
    observations = review(Forecaster(n.workspace.state), 0, served=True).observations
    assert [each.text for each in observations if not each.recovering] == ["m will be late"]
    assert len(assessment_of(n).simulated.batches) < 200


@pytest.mark.parametrize("seed", range(3))
def test_the_simulation_of_loops_agrees_with_the_engine(night, seed):
    generator = random.Random(seed)
    values = [f"r{number}" for number in range(generator.randrange(15, 30))]
    nodes = f"""
        export: &task {{shell: x, schedule: daily 01:00, expected: 10m, for_each: {values}}}
        first: {{shell: x, schedule: daily 01:00, expected: {generator.randrange(11, 19)}m, priority: 5}}
        second: {{shell: x, schedule: daily 01:00, expected: 23m, priority: 5, after: [first]}}
        third: {{<<: *task, for_each: [a, b, c], after: [first], priority: 5, max_parallel: 2}}
        publish: {{shell: x, schedule: daily 01:00, expected: 10m, after: [export, second, third]}}
    """
    n = night(nodes, SETTINGS)
    assessment = assessment_of(n)
    n.go_to("01:00")
    play(n, {node.name: node.expected / 60 for node in assessment.forecast_input.nodes.values()})
    for name in ("export", "second", "third", "publish"):
        assert assessment.simulated.predicted[n[name].key].finished == n[name].finished


def test_slow_items_move_the_estimate_of_those_that_wait(night):
    n = begin(night(LOOP, SETTINGS), [f"r{number}" for number in range(20)])
    assert outlook(n) == ("safe", "03:00")
    for _ in range(2):
        wait(n, 30)
        n.finish(*n.running)
    assert outlook(n) == ("alert", "05:48")


def test_with_no_history_the_first_items_give_the_estimate(night):
    n = begin(night(LOOP.replace("max_parallel: 2", "max_parallel: 1, expected: null"), SETTINGS))
    assert (view(n).status, view(n).unknown) == ("unknown", ["export"])
    wait(n, 20)
    finish(n, "eu")
    assert outlook(n) == ("safe", "02:20")


def test_an_empty_list_takes_no_time(night):
    n = night(
        LOOP.replace('"${result:survey:region}"', '"${result:survey:region:-}", schedule: daily 02:00'),
        SETTINGS,
    )
    n.go_to("01:00")
    finish(n, "survey")
    assert outlook(n) == ("safe", "02:10")


def test_a_failed_item_blocks_at_once_and_is_one_event_until_it_is_fixed(night):
    n = begin(night(LOOP, SETTINGS))
    n.write_log(US, b"error: no route to us\n")
    wait(n, 5)
    finish(n, "us", code=1)
    assert (view(n).status, view(n).key_instance.id, view(n).proviso) == (
        "blocked",
        US,
        "if export[us] is fixed now",
    )
    assert advice(n)[0] == ("Rerun export[us]", f"dawnline rerun '{US}'")
    assert [bar.blocking for bar in n.workspace.baselines.key_path("m").path] == [False, True, False]
    (alert,) = n.review()
    assert "is still running, but 1 of 3 items failed: us" in alert.title
    assert f"Key instance: {US}" in alert.body
    assert f"logs '{US}'" in alert.body
    assert "no route to us" in alert.body

    play(n, {})
    assert n.states("export") == ["failed"]
    assert (n.review(), outlook(n)) == ([], ("blocked", "01:45"))
    assert view(n, at=on(0, "01:17")).key_instance.id == US
    assert view(n, at=on(0, "01:12")).status == "safe"
    n.operate("rerun", "export")
    play(n, {})
    assert ["m has finished" in alert.title for alert in n.review()] == [True]
    assert [event.state for event in n.workspace.events.on_day(None)] == ["resolved"] * 2
    with n.workspace.state.snapshot() as snapshot:
        assert recent_runs(snapshot.connection, [snapshot.catalog.numbers["export"]], snapshot.now, 10) == {}
    assert explain_promise(n.workspace.state, n.workspace.baselines, "m").causes[0].instance.node == "export"


def test_a_second_failure_after_a_rerun_of_the_item_is_a_new_event(night):
    n = begin(night(LOOP.replace("max_parallel: 2", "notify: [c]"), "channels: {c: 'json://127.0.0.1:9'}"))
    for _ in range(2):
        finish(n, "us", code=1)
        assert len(n.review()) == 1
        n.operate("rerun", US)
        assert n.review() == []


@pytest.mark.parametrize(
    ("verb", "value", "how", "remedy"),
    [("kill", "us", "killed", "Rerun"), ("freeze", "apac", "frozen", "Unfreeze")],
)
def test_a_killed_or_frozen_item_blocks(night, verb, value, how, remedy):
    n = begin(night(LOOP, SETTINGS))
    n.operate(verb, US.replace("us", value))
    assert view(n).status == "blocked"
    assert view(n).reasons == (f"export@2026-03-10T01:00 cannot succeed, with 1 of 3 items {how}: {value}.",)
    assert advice(n)[0][0] == f"{remedy} export[{value}]"


def test_one_hung_item_is_slow_and_can_be_restarted(night):
    n = begin(night(LOOP, SETTINGS), ["us", *(f"r{number}" for number in range(20))])
    for number in range(18):
        wait(n, 10)
        finish(n, f"r{number}")
    n.review()
    texts = [event.text for event in n.workspace.events.on_day(None)]
    assert "is slow: its item us has run for 3h so far, usually 10m" in texts
    assert ("Restart export[us]", f"dawnline rerun --restart '{US}'") in advice(n)


def test_a_timeout_applies_to_each_item(night):
    regions = [f"r{number}" for number in range(10)]
    n = begin(night(LOOP.replace("max_parallel: 2", "max_parallel: 2, timeout: 15m"), SETTINGS), regions)
    assert (outlook(n), view(n).reasons) == (("safe", "02:10"), ())
    n = begin(night(LOOP.replace("max_parallel: 2", "timeout: 5m"), SETTINGS), regions)
    assert "will time out after 5m, as an item needs 10m" in view(n).reasons[0]


@pytest.mark.parametrize(
    ("what_if", "estimate"), [("export=1h", "02:20"), ("export=skip", "01:20"), ("pool:default=1", "01:40")]
)
def test_what_if_applies_to_the_whole_loop(night, what_if, estimate):
    n = begin(night(LOOP, SETTINGS))
    assert clock(n.workspace.baselines.key_path("m", what_if=[what_if]).baseline_view.estimate) == estimate


@pytest.mark.slow
def test_a_growing_list_shows_in_trends_the_backtest_and_explain(night):
    n = night(LOOP, SETTINGS)
    lengths = [2] * 14 + [12] * 6
    play_nights(n, {}, [{"region": [f"r{number}" for number in range(length)]} for length in lengths])
    assert outlook(n) == ("safe", "02:20")
    (trend,) = find_trends(n.workspace.state, 30, in_process=True).trends
    assert (trend.node, trend.before, trend.now) == ("export", pytest.approx(600), pytest.approx(3600))
    assert len(run_backtest(n.workspace.state, "m", 8).nights) >= 7
    first_long_day = DAY + timedelta(14)
    (cause,) = explain_promise(n.workspace.state, n.workspace.baselines, "m", first_long_day).causes
    assert (cause.instance.node, cause.cause.seconds, cause.remark) == ("export", 3000, "it had 12 items")
    # Before `survey` had ended, nobody knew that the list would be long.
    assert outlook(n, at=on(14, "01:05")) == ("safe", "01:30")
    assert outlook(n, at=on(14, "01:11")) == ("safe", "02:20")


def test_a_running_loop_whose_items_usually_take_no_time_stays_on_the_key_path(night):
    nodes = LOOP.replace("[export]", "[export, other]") + "    other: {<<: *task, after: [survey]}\n"
    n = night(nodes, SETTINGS)
    play_nights(n, {"eu": 0, "us": 0, "apac": 0, "other": 40}, [{"region": REGIONS}])
    begin(n, day=1)
    wait(n, 30)
    assert view(n).key_instance.short_name == "export"


def test_expected_is_not_suggested_for_a_loop_whose_list_is_unknown(night):
    warnings = _warnings(view(night(LOOP, SETTINGS)))
    assert warnings[0].startswith("The list of export is not known yet")
    assert not any("`expected`" in each for each in warnings)
