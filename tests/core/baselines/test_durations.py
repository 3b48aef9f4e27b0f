import random
from statistics import median

import pytest

from dawnline.core.baselines.forecast.duration_spread import _runs_by_median_of_others
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.config.loading import load_project
from dawnline.core.model.instance import Instance
from tests.projects import DAY, write_project

START = 1000.0
UNEVEN = [60, 100, 100, 140, 250]


@pytest.fixture
def durations(tmp_path):
    """Call it with each node's runs. The instance that `running` gives is of the first."""
    node = load_project(write_project(tmp_path, "a: {shell: x}")).nodes["a"]
    return lambda *runs, **more: Durations(
        dict.fromkeys(range(len(runs)), node), dict(enumerate(runs)), **more
    )


def running():
    instance = Instance(0, 0, 0, DAY, 0)
    instance.begin(START)
    return instance


def left(durations, elapsed):
    return durations.left(running(), START + elapsed)


def test_in_a_small_project_a_task_ends_at_its_start_and_its_median(durations):
    found = durations(*[UNEVEN] * 11)
    assert (found.likely(running()), left(found, 0), left(found, 70)) == (100, 100, 30)


@pytest.mark.parametrize(("elapsed", "expected"), [(100, 10), (105, 10.5), (200, 100), (400, 300)])
def test_an_overdue_task_has_its_overrun_left_and_a_tenth_of_its_time_at_least(durations, elapsed, expected):
    assert left(durations([100] * 5), elapsed) == pytest.approx(expected)


def test_an_overdue_task_goes_by_its_own_longer_runs(durations):
    assert left(durations([100, 100, 100, 300, 500]), 110) == 290


def test_many_uneven_nodes_lengthen_the_forecast_but_not_the_usual_duration(durations):
    found = durations(*[UNEVEN] * 12)
    assert found.of(running()) == 100
    assert 110 < found.likely(running()) < 140
    assert 90 + left(found, 90) > found.likely(running())


@pytest.mark.parametrize("runs", [[99, 100, 100, 101, 900], [6000, 10000, 14000], [50, 150]])
def test_a_node_that_is_steady_unlike_the_others_or_new_keeps_its_median(durations, runs):
    found = durations(runs, *[UNEVEN] * 20)
    assert (found.likely(running()), left(found, 10)) == (median(runs), median(runs) - 10)


def test_one_run_that_hung_hardly_sways_the_others(durations):
    calm, hung = (durations(*[UNEVEN] * 12, [60, 100, 100, 140, last]) for last in (250, 86400))
    assert hung.likely(running()) == pytest.approx(calm.likely(running()), rel=0.02)


def test_an_assumed_duration_is_taken_as_it_is(durations):
    found = durations(*[UNEVEN] * 12, assumed={0: 50})
    assert (found.likely(running()), left(found, 20), left(found, 500)) == (50, 30, 1)


@pytest.mark.parametrize("seed", range(10))
def test_what_runs_always_has_time_left_and_its_end_never_moves_earlier(durations, seed):
    rng = random.Random(seed)
    runs = [[rng.choice([0, *range(20, 300, 7)]) for _ in range(rng.randint(0, 10))] for _ in range(40)]
    found = durations(*runs[: rng.choice([1, 40])])
    ends = [elapsed + left(found, elapsed) for elapsed in range(1000)]
    assert ends == sorted(ends)
    assert all(end > elapsed for elapsed, end in enumerate(ends))


@pytest.mark.parametrize("count", range(3, 11))
def test_each_run_is_set_against_the_median_of_the_others(count):
    runs = sorted(random.Random(count).sample(range(1, 500), count))
    expected = {run: median(set(runs) - {run}) for run in runs}
    assert {run: usual for usual, its in _runs_by_median_of_others(runs) for run in its} == expected
