"""Decides when a promise has finished. The first finish counts, and a later one is a restatement."""

from dataclasses import replace

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promises import Promise, members_among
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import CLOCK_TOLERANCE_SECONDS, AttemptCause, State


def with_finish(promise: Promise, forecast_input: ForecastInput) -> Promise:
    """If all its members have succeeded, return the promise with `first_finish` or `restated` set."""
    if not promise.members or not all(map(forecast_input.has_succeeded, promise.members)):
        return promise
    finish = max(forecast_input.instances[key].finished or 0 for key in promise.members)
    if promise.first_finish is None:
        # A missed promise stays missed, even if a deploy removes the late node from the baseline.
        return replace(promise, first_finish=max(finish, promise.found_missed or finish))
    if finish > (promise.restated or promise.first_finish):
        return replace(promise, restated=finish)
    return promise


def without_skipped_work(promise: Promise, forecast_input: ForecastInput) -> Promise:
    """Remove the members whose finishing time says nothing about whether the promise was kept."""
    members = (forecast_input.instances[key] for key in promise.members)
    counted = [
        each
        for each in members
        if not (_ran_early(each, forecast_input) or _waits_only_for_skipped(each, forecast_input))
    ]
    return replace(promise, members=members_among(counted))


def _ran_early(member: Instance, forecast_input: ForecastInput) -> bool:
    """Return whether the member's finish is in the future, because it ran while the clock was wrong."""
    limit = forecast_input.now + CLOCK_TOLERANCE_SECONDS
    return member.state is State.SUCCEEDED and min(member.due, member.finished or 0) > limit


def _waits_only_for_skipped(member: Instance, forecast_input: ForecastInput) -> bool:
    """Return whether the member is virtual, and all the tasks that it waits for were skipped."""
    if forecast_input.nodes[member.node_number].task is not None:
        return False
    has_skipped = False
    visited = {member.key}
    virtual_to_visit = [member]
    while virtual_to_visit:
        child = virtual_to_visit.pop()
        for key in set(forecast_input.parents.get(child.key, ())) - visited:
            visited.add(key)
            parent = forecast_input.instance_or_missing(key)
            if parent.dry_run or _was_run_by_hand_after(parent, child):
                has_skipped = True
            elif forecast_input.nodes[parent.node_number].task is None:
                virtual_to_visit.append(parent)
            else:
                return False
    return has_skipped


def _was_run_by_hand_after(parent: Instance, child: Instance) -> bool:
    """Return whether `run` or `backfill` started the parent only after its virtual child had succeeded."""
    if (
        child.state is not State.SUCCEEDED
        or child.reason
        or parent.cause not in (AttemptCause.RUN, AttemptCause.BACKFILL)
    ):
        return False
    return parent.started is None or parent.started > (child.finished or 0)
