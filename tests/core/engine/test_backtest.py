from datetime import timedelta

import pytest

from dawnline.core.baselines.live import replay
from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import ImportHistory
from dawnline.core.workspace.backtest import SHARES, run_backtest
from tests.projects import DAY, at

NODES = """
    load: {shell: x, schedule: daily 02:00}
    ready: {schedule: daily 02:00, after: [load]}
    report: {shell: x, schedule: daily 02:00, after: [ready]}
    """
MORNING = "baselines: {morning: {nodes: [report], committed: '04:00', margin: 30m}}"


def with_history(night, minutes, last_day=DAY - timedelta(1)):
    """Each pair gives the minutes of `load` and of `report` on one night. If `report` has None, it fails."""
    runs = {"load": [], "report": []}
    for age, (load, report) in enumerate(reversed(minutes)):
        start = int(at(f"{last_day - timedelta(age)}T02:00"))
        middle = start + load * 60
        runs["load"].append(PastRun(start, middle, "succeeded", start))
        runs["report"].append(
            PastRun(middle, middle + (report or 1) * 60, "succeeded" if report else "failed", start)
        )
    n = night(NODES, MORNING)
    n.ask(ImportHistory(runs))
    return n


def test_the_errors_are_those_of_the_board_at_the_same_times(night):
    n = with_history(night, [(30, 30), (34, 28), (27, 33), (31, 29), (29, 35), (40, 24)])
    result = run_backtest(n.workspace.state, "morning", 1)
    (last,) = result.nights
    assert (last.start, last.finish) == (at("2026-03-09T02:00"), at("2026-03-09T03:04"))
    assert [point.share for point in result.points] == list(SHARES)
    for point in result.points:
        (row,) = n.workspace.baselines.board(last.promise.day, last.start + point.share * 64 * 60).rows
        earliest, estimate, latest = row.baseline_view.finish_range
        assert point.bias == pytest.approx(estimate - last.finish)
        assert point.range_held == (earliest <= last.finish <= latest)


def test_a_miss_is_called_when_its_status_turns_and_a_false_alarm_is_found(night):
    n = with_history(night, [(30, 30), (30, 30), (30, 30), (120, 30), (30, 30), (70, 5)])
    result = run_backtest(n.workspace.state, "morning", 60)
    assert (len(result.nights), result.missed) == (6, 1)
    assert result.points[0].forecasts == 5  # The first night had no history.
    (miss,) = result.misses
    assert miss.late_by == 30 * 60

    def status_at(time):
        return n.workspace.baselines.board(miss.night.promise.day, time).rows[0].baseline_view.status

    assert (status_at(miss.called - 61), status_at(miss.called)) == ("safe", "alert")
    assert miss.warning == miss.night.promise.committed - miss.called
    assert [each.night.promise.day.day for each in result.false_alarms] == [9]


def test_the_suggested_time_is_the_earliest_that_19_of_20_nights_keep(night, monkeypatch):
    n = with_history(night, [(30 + each, 30) for each in range(19)] + [(30, None)])
    reads, read = [], replay.recent_runs
    monkeypatch.setattr(replay, "recent_runs", lambda *arguments: reads.append(1) or read(*arguments))
    monkeypatch.setattr("dawnline.core.baselines.live.forecaster.read_past_runs", None)
    result = run_backtest(n.workspace.state, "morning", 60)
    assert (result.suggested_committed, len(reads)) == ("03:18", 1)
    (miss,) = result.misses
    assert (miss.late_by, miss.called) == (None, pytest.approx(at("2026-03-09T02:31"), abs=60))
    assert run_backtest(n.workspace.state, "morning", 2).suggested_committed is None


def test_the_days_end_with_the_last_run_however_old_it_is(night):
    n = with_history(night, [(30, 30)] * 3, DAY - timedelta(200))
    result = run_backtest(n.workspace.state, "morning", 2)
    assert (len(result.nights), result.last_day) == (2, DAY - timedelta(200))


def test_tonight_counts_only_once_it_has_finished(night):
    n = with_history(night, [(30, 30)] * 2)
    n.go_to("02:00")
    n.go_to("02:30")
    n.finish("load")
    assert run_backtest(n.workspace.state, "morning", 1).last_day == DAY - timedelta(1)
    n.go_to("03:00")
    n.finish("report")
    n.go_to("09:00")
    n.operate("rerun", "report")
    (tonight,) = run_backtest(n.workspace.state, "morning", 1).nights
    assert (tonight.finish, tonight.is_missed) == (at("03:00"), False)


def test_an_hourly_baseline_is_sampled_but_all_its_hours_give_the_suggestion(night, monkeypatch):
    monkeypatch.setattr("dawnline.core.workspace.backtest._MOST_HOURLY_REPLAYS", 4)
    n = night("poll: {shell: x, schedule: hourly}", "baselines: {fresh: {nodes: [poll], committed: ':40'}}")
    hours = [int(at("2026-03-09T00:00")) + 3600 * hour for hour in range(24)]
    runs = [PastRun(each, each + 60 * (10 + hour), "succeeded", each) for hour, each in enumerate(hours)]
    n.ask(ImportHistory({"poll": runs}))
    result = run_backtest(n.workspace.state, "fresh", 1)
    assert (len(result.nights), result.replayed, result.suggested_committed) == (24, 4, ":32")


def test_a_replayed_forecast_does_not_depend_on_what_happened_afterwards(night):
    earlier = [(30, 30), (34, 28), (27, 33), (31, 29), (29, 35)]
    day = DAY - timedelta(4)

    def odds_at_the_same_moment(that_night_and_later):
        state = with_history(night, earlier + that_night_and_later).workspace.state
        with state.snapshot() as snapshot:
            replayed = replay.Replay(state, snapshot, snapshot.catalog.settings.baselines["morning"])
            (past_night,) = replayed.nights_between(day, day)
            replayed.read_runs_from(past_night.start)
            return replayed.forecast(past_night, at(f"{day}T02:45")).odds

    calm = odds_at_the_same_moment([(33, 30)] * 4)
    assert calm == odds_at_the_same_moment([(33, 200), *[(300, 300)] * 3])
    assert calm != odds_at_the_same_moment([(43, 30)] * 4)


def test_an_imported_night_is_judged_by_its_first_finish(night):
    n = night(NODES, MORNING)
    start = int(at("2026-03-09T02:00"))
    reports = [PastRun(start + each, start + each + 600, "succeeded", start) for each in (600, 5 * 3600)]
    n.ask(ImportHistory({"load": [PastRun(start, start + 600, "succeeded", start)], "report": reports}))
    result = run_backtest(n.workspace.state, "morning", 60)
    assert (result.missed, result.suggested_committed) == (0, "02:20")


@pytest.mark.parametrize(
    ("zone", "time", "offset"), [("Asia/Tokyo", "02:00", "+09:00"), ("America/Lima", "22:00", "-05:00")]
)
def test_the_days_end_with_the_last_day_in_the_zone_of_the_node(night, zone, time, offset):
    n = night(
        f"report: {{shell: x, schedule: daily {time}, timezone: {zone}}}",
        "baselines: {morning: {nodes: [report], committed: '30:00'}}",
    )
    starts = [int(at(f"2026-03-0{day}T{time}{offset}")) for day in (1, 2, 3)]
    n.ask(ImportHistory({"report": [PastRun(each, each + 600, "succeeded", each) for each in starts]}))
    result = run_backtest(n.workspace.state, "morning", 2)
    assert [each.promise.day.day for each in result.nights] == [2, 3]


def test_a_time_that_the_project_file_would_refuse_is_not_suggested(night):
    state = with_history(night, [(30, 50 * 60)], DAY - timedelta(5)).workspace.state
    result = run_backtest(state, "morning", 60)
    assert (result.suggested_seconds, result.suggested_committed) == (52.5 * 3600, None)


def test_a_miss_outside_the_sample_of_hours_is_replayed_but_not_counted_in_the_errors(night, monkeypatch):
    monkeypatch.setattr("dawnline.core.workspace.backtest._MOST_HOURLY_REPLAYS", 4)
    n = night("poll: {shell: x, schedule: hourly}", "baselines: {fresh: {nodes: [poll], committed: ':40'}}")
    hours = [int(at("2026-03-09T00:00")) + 3600 * hour for hour in range(24)]
    runs = [PastRun(each, each + (3000 if each == hours[23] else 600), "succeeded", each) for each in hours]
    n.ask(ImportHistory({"poll": runs}))
    result = run_backtest(n.workspace.state, "fresh", 1)
    assert [miss.night.promise.cycle for miss in result.misses] == [hours[23]]
    assert {(point.forecasts, point.p90_error < 60) for point in result.points} == {(3, True)}
