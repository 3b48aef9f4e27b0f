"""Reads how long each unfinished check has waited before its present attempt."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from sqlalchemy import Connection

from dawnline.core.baselines.forecast.forecast_input import CheckWait, ForecastInput
from dawnline.core.baselines.forecast.held_times import HeldNodes
from dawnline.core.baselines.forecast.past_states import is_stopped_by_pause
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import PENDING, AttemptCause, State
from dawnline.core.model.task import PolledTask
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.store import attempts, pauses

_START_SECONDS = 5  # A check that starts so soon after a pause is taken to have waited for it.


def read_check_waits(connection: Connection, forecast_input: ForecastInput) -> dict[int, CheckWait]:
    """Return a wait for each check that a pause has stopped or delayed, or that is being retried."""
    checks: dict[int, PolledTask] = {}
    for key, instance in forecast_input.instances.items():
        if instance.attempts and (instance.state is State.RUNNING or instance.state in PENDING):
            node = forecast_input.nodes[instance.node_number]
            if node.polling and node.for_each is None:
                checks[key] = node.polling
    history = attempts.of_instances(connection, checks)
    if not history:
        return {}
    held = _held_since(connection, forecast_input, min(each[0].started for each in history.values()))
    waits = {}
    for key, all_attempts in history.items():
        instance = forecast_input.instances[key]
        series = _present_series(instance, all_attempts[: instance.attempts])
        if not series:
            continue
        since = first_start = series[0].started
        node = forecast_input.nodes[instance.node_number]
        for pause in held.of(node).between(first_start - _START_SECONDS, first_start):
            since = min(since, max(pause.began, instance.scheduled))
        ended = series[:-1] if instance.state is State.RUNNING else series
        if ended or since < first_start:
            waits[key] = _wait_of(forecast_input, instance, checks[key], ended, since)
    return waits


def _held_since(connection: Connection, forecast_input: ForecastInput, start: float) -> HeldNodes:
    now = forecast_input.now
    start -= _START_SECONDS
    past = pauses.between(connection, start, now)
    ended = [replace(pause, until=pause.resumed or pause.until or now) for pause in past]
    return HeldNodes(PauseSchedule(forecast_input.pauses.settings, ended), start, now)


def _present_series(instance: Instance, begun: Sequence[Attempt]) -> Sequence[Attempt]:
    """Return the last attempts that follow each other with no rerun between them."""
    first = len(begun)
    cause = instance.cause
    if instance.state is State.RUNNING:
        first -= 1
        cause = begun[first].cause
    while first:
        earlier = begun[first - 1]
        # An instance that was rewound to a past time has the cause `schedule`.
        is_resumed = is_stopped_by_pause(earlier) and cause in (earlier.cause, AttemptCause.SCHEDULE)
        if not is_resumed and cause is not AttemptCause.RETRY:
            break
        first -= 1
        cause = earlier.cause
    return begun[first:]


def _wait_of(
    forecast_input: ForecastInput,
    instance: Instance,
    check: PolledTask,
    ended: Sequence[Attempt],
    since: float,
) -> CheckWait:
    now = forecast_input.now
    not_ready_at = (ended[-1].finished or now) if ended else since
    if instance.state is State.RUNNING and _has_probed_in_vain(forecast_input, instance, check):
        not_ready_at = now
    seconds_used = 0.0
    probes_used = 0
    for attempt in reversed(ended):
        if not is_stopped_by_pause(attempt):  # A retry has new limits.
            break
        seconds = (attempt.finished or now) - attempt.started
        seconds_used += seconds
        probes_used += ceil(seconds / check.every)
    return CheckWait(since, not_ready_at, seconds_used, probes_used)


def _has_probed_in_vain(forecast_input: ForecastInput, instance: Instance, check: PolledTask) -> bool:
    """Return whether the running attempt has found that the data is still not there."""
    poll = forecast_input.polls.get(instance.key)
    if poll and poll.attempt == instance.attempts:
        return poll.probed is not None and poll.next_at is not None and poll.steady_since is None
    now = forecast_input.now
    return now - (instance.started or now) >= check.every + (check.unchanged_for or 0)
