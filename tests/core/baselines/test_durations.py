"""What the forecast learns from one node's runs."""

import random
from datetime import date, timedelta
from math import exp, log
from statistics import median

import pytest

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.durations.node_profile import profile_of
from dawnline.core.baselines.durations.slowdown import NightSlowdowns, RunObservation
from dawnline.core.baselines.forecast.duration_draws import DurationDraws
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.config.loading import load_project
from dawnline.core.model.instance import Instance
from dawnline.core.model.timed_run import TimedRun
from tests.projects import at, write_project

MONDAY = date(2026, 6, 8)
MINUTE = 60


def midnight(day):
    return int(at(f"{day}T00:00"))


def daily_runs(seconds, last_day=MONDAY - timedelta(days=1)):
    starts = [midnight(last_day - timedelta(days=ago)) for ago in range(len(seconds) - 1, -1, -1)]
    return [TimedRun(start, start + each, each) for start, each in zip(starts, seconds, strict=True)]


def runs_before(day, minutes_on, days=130):
    seconds = [MINUTE * minutes_on(day - timedelta(days=ago)) for ago in range(days, 0, -1)]
    return daily_runs(seconds, day - timedelta(days=1))


def running(scheduled=None):
    scheduled = scheduled or midnight(MONDAY)
    instance = Instance(0, 0, scheduled, MONDAY, scheduled)
    instance.begin(scheduled)
    return instance


def left(durations, elapsed):
    return durations.left(running(), midnight(MONDAY) + elapsed)


@pytest.fixture
def learn(tmp_path):
    node = load_project(write_project(tmp_path, "a: {shell: x, retries: 1}")).nodes["a"]
    return lambda runs, **more: Durations(DurationModel({0: node}, {0: runs}, at("2027-01-01T00:00")), **more)


def test_a_task_ends_at_its_start_and_its_median(learn):
    found = learn(daily_runs([60, 100, 100, 140, 250]))
    assert (found.likely(running()), left(found, 0), left(found, 70)) == (100, 100, 30)
    assert found.describe(running()) == ""


@pytest.mark.parametrize(("elapsed", "expected"), [(100, 10), (105, 10.5), (200, 100), (400, 300)])
def test_an_overdue_task_has_its_overrun_left_and_a_tenth_of_its_time_at_least(learn, elapsed, expected):
    assert left(learn(daily_runs([100] * 5)), elapsed) == pytest.approx(expected)


def test_an_overdue_task_goes_by_its_own_longer_runs(learn):
    assert left(learn(daily_runs([100, 100, 100, 300, 500])), 110) == 290


def test_an_assumed_duration_is_taken_as_it_is(learn):
    found = learn(daily_runs([60, 100, 100, 140, 250]), assumed={0: 50})
    assert (found.likely(running()), left(found, 20), left(found, 500)) == (50, 30, 1)


@pytest.mark.parametrize("seed", range(10))
def test_what_runs_always_has_time_left_and_its_end_never_moves_earlier(learn, seed):
    rng = random.Random(seed)
    found = learn(daily_runs([rng.choice([0, *range(20, 300, 7)]) for _ in range(rng.randint(0, 40))]))
    ends = [elapsed + left(found, elapsed) for elapsed in range(1000)]
    assert ends == pytest.approx(sorted(ends))
    assert all(end > elapsed for elapsed, end in enumerate(ends))


@pytest.mark.parametrize(
    ("day", "is_heavy", "words"),
    [
        (MONDAY, lambda day: day.weekday() == 0, "on Mondays"),
        (date(2026, 7, 1), lambda day: day.day == 1, "on the first of the month"),
        (date(2026, 6, 30), lambda day: (day + timedelta(days=1)).day == 1, "on the last day of the month"),
        (date(2026, 7, 15), lambda day: day.day == 15, "on day 15 of the month"),
    ],
)
def test_a_heavy_day_is_learned_and_named_and_leaves_other_days_alone(learn, day, is_heavy, words):
    found = learn(runs_before(day, lambda each: 48 if is_heavy(each) else 20))
    assert found.of(running(midnight(day))) == pytest.approx(48 * MINUTE)
    assert found.describe(running(midnight(day))) == f"usually 20m; 48m {words}"
    next_day = running(midnight(day + timedelta(days=1)))
    assert (found.of(next_day), found.describe(next_day)) == (pytest.approx(20 * MINUTE), "")


def test_a_quiet_weekend_is_not_taken_for_a_new_level(learn):
    found = learn(runs_before(MONDAY, lambda day: 5 if day.weekday() >= 4 else 20, days=30))
    assert found.of(running()) == pytest.approx(20 * MINUTE)


def test_an_hourly_node_has_its_busy_hours_and_its_weekdays(learn):
    def seconds(hour):
        is_monday = hour // 24 % 7 == 0
        return 300 * (3 if hour % 24 == 9 else 1) * (2 if is_monday else 1)

    starts = {hour: midnight(MONDAY) + 3600 * hour for hour in range(-22 * 24, 0)}
    found = learn([TimedRun(start, start + seconds(hour), seconds(hour)) for hour, start in starts.items()])
    for hour in (8, 9, 32, 33):
        assert found.of(running(midnight(MONDAY) + 3600 * hour)) == pytest.approx(seconds(hour))
    assert found.describe(running(midnight(MONDAY) + 3600 * 9)) == "usually 5m; 30m at 09:00 on Mondays"


@pytest.mark.parametrize(("slow_runs", "minutes"), [(1, 20), (2, 20), (3, 50), (7, 50)])
def test_three_slow_runs_in_a_row_are_a_new_level(learn, slow_runs, minutes):
    found = learn(daily_runs([20 * MINUTE] * 40 + [50 * MINUTE] * slow_runs))
    assert found.of(running()) == pytest.approx(minutes * MINUTE)
    since = MONDAY - timedelta(days=slow_runs)
    assert found.describe(running()) == (
        f"usually 50m; was 20m before {since:%m-%d}" if minutes == 50 else ""
    )


def test_steady_growth_is_followed_to_the_next_run(learn):
    found = learn(daily_runs([600 * 1.02**run for run in range(60)]))
    assert found.of(running()) == pytest.approx(600 * 1.02**60, rel=0.01)
    assert found.describe(running()).endswith("growing by 2.0% a run")


def test_retries_are_named(learn):
    runs = [run._replace(failures=number % 2) for number, run in enumerate(daily_runs([600] * 10))]
    assert learn(runs).describe(running()) == "usually 10m; needed a retry in 5 of 10 runs"


@pytest.mark.parametrize("days", [3, 5, 10, 20, 130])
def test_with_only_noise_it_is_no_worse_than_the_median(days):
    rng = random.Random(days)
    ours = []
    medians = []
    for _ in range(100):
        seconds = [600 * exp(rng.gauss(0, 0.25)) for _ in range(days)]
        profile = profile_of(daily_runs(seconds), "UTC")
        ours.append(abs(profile.usual * profile.factor_at(midnight(MONDAY)) - 600))
        medians.append(abs(median(seconds[-10:]) - 600))
    assert sum(ours) <= 1.1 * sum(medians)


def factors_on_the_first(tmp_path, true_factors):
    """Return the factor that each of these noisy nodes is given, alone and among the others."""
    rng = random.Random(1)
    node = load_project(write_project(tmp_path, "a: {shell: x}")).nodes["a"]
    first = date(2026, 6, 1)
    runs = {
        number: runs_before(first, lambda day, f=factor: (f if day.day == 1 else 1) * exp(rng.gauss(3, 0.15)))
        for number, factor in enumerate(true_factors)
    }
    profiles = DurationModel(dict.fromkeys(runs, node), runs, at("2027-01-01T00:00")).profiles
    alone = [profile_of(each, "UTC").factor_at(midnight(first)) for each in runs.values()]
    return alone, [profile.factor_at(midnight(first)) for profile in profiles.values()]


def test_nodes_with_the_same_heavy_day_improve_each_others_factors(tmp_path):
    alone, together = factors_on_the_first(tmp_path, [2.5] * 20)
    assert sum(abs(each - 2.5) for each in together) < 0.7 * sum(abs(each - 2.5) for each in alone)


def test_factors_that_really_differ_are_kept_apart(tmp_path):
    alone, together = factors_on_the_first(tmp_path, [2] * 9 + [10])
    assert together == pytest.approx(alone, rel=0.1)


def uneven_project(tmp_path, true_minutes):
    """Return the durations of nodes that have four very uneven runs each, and an instance of each node."""
    rng = random.Random(1)
    node = load_project(write_project(tmp_path, "a: {shell: x}")).nodes["a"]
    runs = {
        number: daily_runs([MINUTE * minutes * exp(rng.gauss(0, 0.6)) for _ in range(4)])
        for number, minutes in enumerate(true_minutes)
    }
    model = DurationModel(dict.fromkeys(runs, node), runs, at("2027-01-01T00:00"))
    return Durations(model), [Instance(n, n, midnight(MONDAY), MONDAY, midnight(MONDAY)) for n in runs]


def test_a_median_that_is_short_by_luck_is_moved_towards_similar_nodes(tmp_path):
    durations, instances = uneven_project(tmp_path, [10] * 60)
    luckiest = min(instances, key=durations.for_ranking)
    assert durations.for_ranking(luckiest) < 6 * MINUTE
    assert durations.usual(luckiest) > 7 * MINUTE
    assert durations.describe(luckiest).endswith("judging by similar nodes")


def test_an_uneven_node_that_is_like_no_other_keeps_its_median(tmp_path):
    durations, instances = uneven_project(tmp_path, [10] * 20 + [600])
    assert durations.usual(instances[-1]) == pytest.approx(durations.for_ranking(instances[-1]))


def test_nodes_that_slowed_on_the_same_day_improve_each_others_new_levels(tmp_path):
    rng = random.Random(1)
    node = load_project(write_project(tmp_path, "a: {shell: x}")).nodes["a"]
    runs = {
        number: daily_runs([each * exp(rng.gauss(0, 0.15)) for each in [100] * 27 + [250] * 3])
        for number in range(20)
    }
    together = DurationModel(dict.fromkeys(runs, node), runs, at("2027-01-01T00:00")).profiles.values()
    alone = [profile_of(each, "UTC") for each in runs.values()]
    assert sum(abs(each.usual - 250) for each in together) < 0.8 * sum(
        abs(each.usual - 250) for each in alone
    )


def test_a_node_that_is_often_slow_by_chance_gets_no_pattern():
    wrong = 0
    for seed in range(100):
        rng = random.Random(seed)
        minutes = [(75 if rng.random() < 0.3 else 30) * exp(rng.gauss(0, 0.04)) for _ in range(90)]
        profile = profile_of(daily_runs([MINUTE * each for each in minutes]), "UTC")
        wrong += bool(profile.effects) or profile.usual > 70 * MINUTE
    assert wrong <= 8


def test_a_node_that_slowed_and_recovered_is_back_at_its_old_level(learn):
    found = learn(daily_runs([MINUTE * each for each in [30] * 40 + [75] * 10 + [31, 32, 29]]))
    assert found.describe(running()) == "usually 31m; was 1h15m before 06-05"
    assert max(DurationDraws(found, 201).whole(running())) < 40 * MINUTE


def test_a_steady_task_that_has_just_passed_its_median_is_expected_to_end_soon(learn):
    rng = random.Random(1)
    found = learn(daily_runs([3600 * exp(rng.gauss(0, 0.03)) for _ in range(30)]))
    now = midnight(MONDAY) + found.of(running()) + 1
    assert median(DurationDraws(found, 201).remaining(running(), now).seconds) < 2.5 * MINUTE


@pytest.mark.parametrize(("past_nights", "expected"), [([], 0.9), ([0, log(0.7), 0.1], 0.7)])
def test_quick_tasks_do_not_make_tonight_quicker_than_the_past_nights(past_nights, expected):
    night = NightSlowdowns(past_nights, [RunObservation((), log(0.4), 0.03, False)] * 5)
    assert (night.overall.factor(0.01), night.of(()).likely) == pytest.approx((expected, expected), abs=0.01)
