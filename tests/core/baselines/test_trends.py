import random
from datetime import date, timedelta
from math import exp

import pytest

from dawnline.core.baselines.durations.failing_nodes import find_failing_nodes
from dawnline.core.baselines.durations.slower_nodes import find_slower_nodes
from tests.made_up_trends import (
    FIRST_DAY,
    TODAY,
    days_of,
    heavy_tailed,
    noisy_node,
    noisy_project,
    normal,
    step,
)


def slowdown(factor_on, days=92, today=TODAY, noise=0.05, seed=1):
    rng = random.Random(seed)
    runs = days_of(lambda day, age: 600 * factor_on(day, age) * exp(rng.gauss(0, noise)), days, today)
    return find_slower_nodes({1: runs}, {1: "UTC"}, today - timedelta(29)).get(1)


def failing(failed, days=60, runs=1):
    return find_failing_nodes(
        {1: days_of(lambda day, age: 60, days, failed=failed, runs=runs)}, FIRST_DAY
    ).get(1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "factor", "since"),
    [(normal(0.1), 1.5, 5), (heavy_tailed(0.2), 2, 10), (normal(0.35), 2, 15)],
    ids=["quiet", "heavy tails", "very noisy"],
)
def test_the_one_node_that_slowed_among_a_thousand_is_named_and_hardly_any_other(noise, factor, since):
    history = noisy_project(7, noise)
    history[123] = noisy_node(random.Random(7), noise, factor_at=step(factor, since))
    found = find_slower_nodes(history, dict.fromkeys(history, "UTC"), FIRST_DAY)
    assert 123 in found
    assert len(found) <= 2
    assert abs((TODAY - found[123].since).days + 1 - since) <= 3


@pytest.mark.parametrize("days", [12, 30, 92])
@pytest.mark.parametrize("since", [3, 6])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_step_has_its_day_and_both_levels(days, since, noise):
    found = slowdown(lambda day, age: 2 if age < since else 1, days, noise=noise)
    assert found.since == TODAY - timedelta(since - 1)
    assert (found.before, found.now) == pytest.approx((600, 1200), rel=0.08)
    assert found.growth_per_day is None


@pytest.mark.parametrize(("began", "days"), [(20, 92), (92, 92), (30, 30)])
def test_steady_growth_has_its_rate(began, days):
    found = slowdown(lambda day, age: 1 + 0.03 * max(0, began - age), days, noise=0.03)
    assert found.growth_per_day == pytest.approx(18, rel=0.25)
    assert found.now == pytest.approx(600 + 18 * began, rel=0.05)
    assert abs((TODAY - found.since).days - min(began, 29)) <= 4


@pytest.mark.parametrize("noise", [0.01, 0.03])
def test_slow_growth_is_measured_from_where_it_began(noise):
    found = slowdown(lambda day, age: 1 + 0.005 * (90 - age), 90, noise=noise)
    assert (found.before, found.now) == pytest.approx((783, 870), rel=0.03)
    assert found.growth_per_day == pytest.approx(3, rel=0.3)


NO_TRENDS = {
    "growth that is too small to matter": lambda day, age: 1.08 - 0.0008 * age,
    "constant": lambda day, age: 1,
    "heavy Mondays": lambda day, age: 3 if day.weekday() == 0 else 1,
    "light weekends": lambda day, age: 0.3 if day.weekday() > 4 else 1,
    "one hung run": lambda day, age: 30 if age == 0 else 1,
    "two slow nights": lambda day, age: 3 if age < 2 else 1,
    "three hung runs among good ones": lambda day, age: 9 if age in (0, 2, 4) else 1,
    "quicker": lambda day, age: 0.5 if age < 10 else 1,
    "slower before the reported days": lambda day, age: 2 if age < 40 else 1,
    "growth that has ended": lambda day, age: 3 - max(0, age - 35) / 30,
    "recovered": lambda day, age: 2 if 4 <= age < 20 else 1,
    "too small to matter": lambda day, age: 1.08 if age < 15 else 1,
}


@pytest.mark.parametrize("name", NO_TRENDS)
@pytest.mark.parametrize("days", [30, 92])
def test_this_is_no_trend(name, days):
    assert [slowdown(NO_TRENDS[name], days, noise=0.03, seed=seed) for seed in range(5)] == [None] * 5


@pytest.mark.parametrize(
    ("today", "heavy_days"), [(date(2026, 5, 31), range(28, 32)), (date(2026, 6, 5), range(1, 6))]
)
def test_days_that_are_heavy_in_every_month_are_no_trend(today, heavy_days):
    assert slowdown(lambda day, age: 2.5 if day.day in heavy_days else 1, today=today) is None


@pytest.mark.parametrize("days_after", range(6))
def test_a_heavy_turn_of_the_month_is_no_trend_even_if_it_is_the_first_one_seen(days_after):
    today = date(2026, 5, 31) + timedelta(days_after)
    assert slowdown(lambda day, age: 2.5 if day.day > 28 or day.day == 1 else 1, 28, today) is None


@pytest.mark.parametrize(("days", "since"), [(92, 3), (30, 5)])
def test_a_real_step_at_the_end_of_a_month_is_found(days, since):
    today = date(2026, 5, 31)
    found = slowdown(lambda day, age: 2 if age < since else 1, days, today)
    assert found.since == today - timedelta(since - 1)


@pytest.mark.parametrize(("slow_nights", "named"), [(1, 0), (2, 0), (4, 30)])
def test_a_slowdown_of_the_whole_project_is_a_trend_only_if_it_lasts(slow_nights, named):
    rng = random.Random(1)
    history = {n: noisy_node(rng, normal(0.05), factor_at=step(2, slow_nights)) for n in range(30)}
    assert len(find_slower_nodes(history, dict.fromkeys(history, "UTC"), FIRST_DAY)) == named


def test_a_step_is_found_behind_heavy_mondays_and_an_older_change():
    def factor_on(day, age):
        return (3 if day.weekday() == 0 else 1) * (1 if age < 50 else 4) * (1.5 if age < 6 else 1)

    found = slowdown(factor_on)
    assert found.since == TODAY - timedelta(5)
    assert (found.before, found.now) == pytest.approx((600, 900), rel=0.08)


def test_fractions_of_a_second_are_no_trend():
    runs = days_of(lambda day, age: 0.6 if age < 10 else 0)
    assert not find_slower_nodes({1: runs}, {1: "UTC"}, FIRST_DAY)


def test_a_node_that_has_begun_to_fail_is_found():
    found = failing(lambda age: age in (0, 2, 3, 6, 9))
    assert (found.before, found.now, found.since) == (0, 0.5, TODAY - timedelta(9))


def test_an_hourly_node_that_fails_more_often_is_found():
    found = failing(lambda age: 6 if age < 5 else 1, runs=24)
    assert (found.before, found.now) == pytest.approx((1 / 24, 0.25))


@pytest.mark.parametrize(
    ("failed", "runs"),
    [
        (lambda age: age < 2, 1),
        (lambda age: age % 4 == 0, 1),
        (lambda age: 15 <= age < 22, 1),
        (lambda age: 24 if age == 1 else age % 3 == 0, 24),
    ],
    ids=["two bad nights", "always flaky", "fixed since", "one outage of an hourly node"],
)
def test_these_failures_are_no_trend(failed, runs):
    assert failing(failed, runs=runs) is None


def test_among_many_flaky_nodes_the_one_that_got_worse_is_named_and_hardly_any_other():
    rng = random.Random(3)
    history = {
        n: days_of(lambda day, age: 60, 60, failed=lambda age: rng.random() < 0.08) for n in range(300)
    }
    history[5] = days_of(lambda day, age: 60, 60, failed=lambda age: age < 12 and age % 4 != 3)
    named = find_failing_nodes(history, FIRST_DAY)
    assert 5 in named
    assert len(named) <= 2
