"""Forecasts a check that has already waited before its present attempt.

A pause or a retry gives a check a new attempt, but its data is no less overdue than before.
"""

from dataclasses import replace

from dawnline.core.baselines.forecast.durations import LEAST_SECONDS_LEFT, Durations
from dawnline.core.baselines.forecast.forecast_input import CheckWait, ForecastInput
from dawnline.core.model.instance import Instance


def wait_of(forecast_input: ForecastInput, durations: Durations, instance: Instance) -> CheckWait | None:
    """Return the check's wait so far. Return None if it has none, or if a what-if sets its duration."""
    if instance.node_number in durations.assumed:
        return None
    return forecast_input.check_waits.get(instance.key)


def earliest_finish(forecast_input: ForecastInput, durations: Durations, running: Instance) -> float:
    """Return the earliest time at which a running attempt can end. `unchanged_for` counts in each attempt."""
    now = forecast_input.now
    steady_at = (running.started or now) + durations.shortest(running)
    return max(now, steady_at, forecast_input.not_before.get(running.key, now))


def expected_finish(forecast_input: ForecastInput, durations: Durations, running: Instance) -> float:
    """Return when a running task or check is expected to end, if no pause comes."""
    now = forecast_input.now
    if wait := wait_of(forecast_input, durations, running):
        finish = max(now + LEAST_SECONDS_LEFT, expected_arrival(durations, running, wait))
    else:
        finish = now + durations.left(running, now)
    return max(finish, earliest_finish(forecast_input, durations, running))


def as_one_attempt(instance: Instance, wait: CheckWait) -> Instance:
    """Return the check as if it had polled without a break."""
    return replace(instance, started=wait.since)


def expected_arrival(durations: Durations, instance: Instance, wait: CheckWait) -> float:
    """Return when the data is expected. That may be in the past, if no probe could see it in a pause."""
    return wait.not_ready_at + durations.left(as_one_attempt(instance, wait), wait.not_ready_at)
