"""The range and the chance of being late, through the real store."""

from datetime import timedelta
from statistics import fmean, median

import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.loading import load_project
from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import ImportHistory
from dawnline.core.store.flow_history import read_flow_history
from tests.full_refresh import finish_with_warning
from tests.made_up_nights import make_night
from tests.projects import DAY, at, write_project

REPORT = "report: {shell: x, schedule: daily 01:00, retries: 1, retry_delay: 10m}"
SOMETIMES_SLOW = [20, 60, 20, 20, 60] * 6  # Four runs in ten end at 02:00.


def baseline(more="", committed="01:45"):
    return f"baselines: {{m: {{nodes: [report], committed: '{committed}', margin: 5m, {more}}}}}"


def past_runs(minutes):
    starts = [int(at(f"{DAY - timedelta(days=ago)}T01:00")) for ago in range(len(minutes), 0, -1)]
    return [
        PastRun(start, start + 60 * each, "succeeded", start)
        for start, each in zip(starts, minutes, strict=True)
    ]


def with_history(night, nodes, settings, **runs):
    made = night(nodes, settings)
    made.ask(ImportHistory(runs))
    return made


def view(made):
    return made.workspace.baselines.board().rows[0].baseline_view


def test_a_steady_node_has_no_range_to_speak_of(night):
    found = view(with_history(night, REPORT, baseline(), report=past_runs([20] * 10)))
    assert found.finish_range == (at("01:20"),) * 3
    assert (found.chance_text, found.is_uncertain) == ("<1%", False)


def test_a_node_that_is_sometimes_slow_gives_that_chance(night):
    made = with_history(night, REPORT, baseline(), report=past_runs(SOMETIMES_SLOW))
    found = view(made)
    assert (found.status, found.is_uncertain) == ("safe", True)
    assert found.chance_late == pytest.approx(0.4, abs=0.02)
    assert found.finish_range == pytest.approx((at("01:20"), at("01:20"), at("02:00")), abs=1)
    assert found.estimate == found.finish_range.p50
    assert view(made) == found


def test_an_alert_gives_the_same_chance_as_the_board_and_the_limit_as_it_was_written(night):
    made = with_history(night, REPORT, baseline("alert_above: 2.5%"), report=past_runs(SOMETIMES_SLOW))
    found = view(made)
    assert found.reasons == (f"m has a {found.chance_text} chance of being late; `alert_above` is 2.5%.",)


def test_alert_above_alerts_on_the_chance_and_recovers(night):
    settings = baseline("alert_above: 30%, notify: [ops]") + "\nchannels: {ops: '${env:OPS_URL}'}"
    made = with_history(night, REPORT, settings, report=past_runs(SOMETIMES_SLOW))
    assert view(made).status == "alert"
    made.review()
    (event,) = made.workspace.events.on_day(None)
    assert event.state == "open"
    assert view(made).reasons == ("m has a 40% chance of being late; `alert_above` is 30%.",)
    made.go_to("01:00")
    made.go_to("01:20")
    made.finish("report")
    made.review()
    assert [event.state for event in made.workspace.events.on_day(None)] == ["resolved"]
    assert (view(made).chance_late, view(made).finish_range) == (0, (at("01:20"),) * 3)


@pytest.mark.parametrize("text", ["30", "0%", "100%", "often"])
def test_alert_above_must_be_a_chance(tmp_path, text):
    with pytest.raises(ProjectError, match=r"dawnline.yaml:\d+: alert_above: "):
        load_project(write_project(tmp_path, REPORT, baseline(f"alert_above: {text}")))


def test_a_node_with_no_history_has_no_odds(night):
    found = view(night(REPORT, baseline()))
    assert (found.status, found.finish_range, found.chance_late, found.chance_text) == (
        "unknown",
        None,
        None,
        "",
    )


def test_an_expected_duration_is_the_middle_of_a_range(night):
    p10, p50, p90 = view(night(REPORT.replace("retries", "expected: 20m, retries"), baseline())).finish_range
    assert p10 < p50 == at("01:20") < p90


def test_a_node_that_often_needs_a_retry_may_be_late(night):
    runs = []
    for number, run in enumerate(past_runs([20] * 20)):
        if number % 4:
            runs.append(run)
            continue
        runs.append(run._replace(ending="failed"))
        runs.append(run._replace(started=run.finished + 600, finished=run.finished + 1800))
    found = view(with_history(night, REPORT, baseline(), report=runs))
    assert found.chance_late == pytest.approx(0.25, abs=0.02)
    assert found.finish_range.p90 == pytest.approx(at("01:50"), abs=1)


def test_the_latest_start_and_slow_events_know_the_weekday(night):
    minutes = [48 if ago % 7 == 0 else 20 for ago in range(35, 0, -1)]
    made = with_history(night, REPORT, baseline(committed="03:05"), report=past_runs(minutes))
    made.go_to("01:00")
    made.go_to("01:45")
    (bar,) = made.workspace.baselines.key_path("m").path
    assert bar.timing.adjustments == f"usually 20m; 48m on {DAY:%A}s"
    assert (bar.timing.finish, bar.timing.latest_start) == pytest.approx((at("01:48"), at("02:12")), abs=1)
    made.review()
    assert made.workspace.events.on_day(None) == []


def night_on_two_connections(night, slow):
    """Three tasks have run on each connection. Those on the slow ones took twice their 10 minutes."""
    connections = "connections: {a: {type: postgres, url: 'postgresql://h/a'}, b: {type: postgres, url: 'postgresql://h/b'}}"
    times = {f"{name}{number}": "01:00" for name in "ab" for number in range(3)} | {
        "a_last": "02:00",
        "b_last": "02:00",
    }
    nodes = [
        f"{name}: {{sql: {{connection: {name[0]}, text: select 1}}, schedule: daily {time}}}"
        for name, time in times.items()
    ]
    nodes.append("report: {schedule: daily 02:00, after: [a_last, b_last]}")
    runs = {name: past_runs([10] * 5) for name in times}
    for name in ("a_last", "b_last"):
        runs[name] = [
            PastRun(run.started + 3600, run.finished + 3600, run.ending, run.scheduled + 3600)
            for run in runs[name]
        ]
    made = with_history(night, "\n".join(nodes), f"{connections}\n{baseline(committed='03:00')}", **runs)
    made.go_to("01:00")
    made.go_to("01:10")
    made.finish(*(name for name in made.running if not name.startswith(slow)))
    made.go_to("01:20")
    made.finish_all()
    return made.workspace.baselines.key_path("m", whole=True)


@pytest.mark.parametrize(
    ("slow", "minutes", "sentences"),
    [
        (("a", "b"), (20, 20), ("Tasks are taking 2.0 times as long as usual.",)),
        (("a",), (20, 10), ("Tasks on a are taking 2.0 times as long as usual.",)),
        (("a0",), (10, 10), ()),
    ],
)
def test_tonights_slowdown_is_learned_for_all_tasks_or_for_one_connection(night, slow, minutes, sentences):
    found = night_on_two_connections(night, slow)
    timings = {bar.instance.node: bar.timing for bar in found.scope}
    forecast = [(timings[name].finish - at("02:00")) / 60 for name in ("a_last", "b_last")]
    assert forecast == pytest.approx(minutes, rel=0.02)
    assert found.baseline_view.slowdowns == sentences


def test_many_uneven_parents_end_later_than_each_and_the_key_path_ends_at_the_estimate(night):
    parents = [f"part{number}" for number in range(8)]
    nodes = [f"{name}: {{shell: x, schedule: daily 01:00}}" for name in parents]
    nodes.append(f"report: {{shell: x, schedule: daily 01:00, expected: 5m, after: {parents}}}")
    minutes = [6, 8, 9, 10, 10, 11, 12, 14]
    runs = {name: past_runs(minutes[turn:] + minutes[:turn]) for turn, name in enumerate(parents)}
    found = with_history(night, "\n".join(nodes), baseline(), **runs).workspace.baselines.key_path("m")
    parent, report = (bar.timing for bar in found.path)
    assert found.baseline_view.estimate > at("01:17")
    assert (report.start, report.finish) >= (parent.finish, found.baseline_view.estimate)
    assert report.finish == found.baseline_view.estimate
    assert [span.kind for span in report.spans] == ["running"]


@pytest.mark.slow
@pytest.mark.parametrize("patterns", [(), ("mondays", "step"), ("first", "tonight")])
def test_made_up_nights_end_near_the_estimate_and_mostly_in_the_range(tmp_path, patterns):
    errors = []
    held = []
    for seed in range(20):
        made = make_night(tmp_path / str(seed), seed, patterns)
        p10, p50, p90 = made.forecast(0.25).odds.finish_range
        errors.append(abs(p50 - made.finish) / made.length)
        held.append(p10 <= made.finish <= p90)
    assert median(errors) < 0.07
    assert 0.6 <= fmean(held) < 1


def test_the_board_lists_a_failure_in_a_zone_where_the_next_day_has_begun(night):
    nodes = """
        report: {shell: x, schedule: daily 02:00, timezone: Asia/Tokyo}
        extra: {shell: x, schedule: daily 02:00, timezone: Asia/Tokyo}
        """
    made = night(nodes, baseline())
    made.go_to("17:00")
    made.finish(f"report@{DAY + timedelta(1)}", f"extra@{DAY + timedelta(1)}", code=1)
    failures = made.workspace.baselines.board().other_failures
    assert [each.id for each in failures] == [f"extra@{DAY + timedelta(1)}T02:00"]


def test_runs_with_a_warning_show_that_tonight_is_slow(night):
    names = [f"model{number}" for number in range(6)]
    nodes = [f"{name}: {{shell: x, schedule: daily 01:00}}" for name in names]
    nodes.append(f"report: {{shell: x, schedule: daily 01:00, after: [{', '.join(names)}]}}")
    runs = {name: past_runs([10] * 5) for name in (*names, "report")}
    made = with_history(night, "\n".join(nodes), baseline(committed="03:00"), **runs)
    made.go_to("01:00")
    made.go_to("01:20")
    for name in names:
        finish_with_warning(made, name, "1 test warned")
    [sentence] = made.workspace.baselines.key_path("m").baseline_view.slowdowns
    assert "times as long as usual" in sentence


def test_an_item_with_a_warning_has_a_duration_and_a_marked_one_has_none(night):
    made = night("a: {shell: x, schedule: daily 01:00, for_each: [warned, marked]}")
    made.go_to("01:00")
    made.go_to("01:10")
    finish_with_warning(made, f"{made['a'].id}[warned]", "1 test warned")
    made.operate("mark-success", f"{made['a'].id}[marked]")
    with made.workspace.state.snapshot() as snapshot:
        number = snapshot.catalog.numbers["a"]
        nodes = {number: snapshot.catalog.nodes[number]}
        history = read_flow_history(snapshot.connection, nodes, snapshot.now)
    assert list(history.loops.values()) == [[{"warned": 600, "marked": None}]]
