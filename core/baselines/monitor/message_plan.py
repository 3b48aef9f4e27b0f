"""Updates the events from a review, and decides which alert messages go to which channels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from dawnline.core.baselines.forecast.events import Event, EventKind, Observation, is_muted, update
from dawnline.core.baselines.monitor.escalations import Escalation, escalate
from dawnline.core.baselines.monitor.recipients import channels_of
from dawnline.core.store.catalog import Catalog


class ProblemReport(NamedTuple):
    """Describes one message about a cause."""

    cause: list[Event]
    channels: list[str]
    reminder: int = 0  # the reminder's number, or 0 if this is news to the channels


@dataclass(frozen=True, slots=True)
class MessagePlan:
    """Lists the messages to write after one review."""

    problems: list[ProblemReport]
    escalations: list[Escalation]
    recovered: list[Event]

    @property
    def instances(self) -> set[int]:
        """Return the keys of the instances whose logs the messages quote."""
        causes = [*(each.cause for each in self.problems), *(each.events for each in self.escalations)]
        return {cause[0].instance for cause in causes if cause[0].instance}


def plan_messages(
    live: list[Event], observations: Iterable[Observation], catalog: Catalog, now: float
) -> MessagePlan:
    """Update the live events, and add new ones to `live`. Return the messages that are due."""
    for event in live:
        if event.notified is None:
            event.notified = tuple(channels_of(catalog, [event])) if event.told else ()
    updates = update(live, observations, catalog.settings.alerts, now)
    due = {cause[0].subject for cause in updates.causes}
    problems = []
    for cause in updates.present:
        if cause[0].subject in due or not is_muted(cause):
            problems += _reports(cause, catalog, is_due=cause[0].subject in due)
    replaced = _pass_on_to_new_failures(live)
    recovered = [event for event in updates.recovered if event.subject not in replaced]
    reports = [report for report in problems if report.channels]
    return MessagePlan(reports, escalate(live, updates.present, catalog, now), recovered)


def _reports(cause: list[Event], catalog: Catalog, *, is_due: bool) -> list[ProblemReport]:
    """Return the messages about a cause, and record their channels in its events.

    A channel that has not heard of the cause is told even if no message is due. That happens when a
    baseline's key instance changes, or a deploy adds the channel.
    """
    channels = channels_of(catalog, cause)
    notified = {name for event in cause for name in event.notified or ()}
    for event in cause:
        event.add_notified(channels_of(catalog, [event]))
    reminder = cause[0].repeats
    if is_due and not reminder:
        return [ProblemReport(cause, channels)]
    reports = [ProblemReport(cause, [name for name in channels if name not in notified])]
    if is_due:
        reports.append(ProblemReport(cause, [name for name in channels if name in notified], reminder))
    return reports


def _pass_on_to_new_failures(live: list[Event]) -> set[tuple[object, ...]]:
    """Let an error take over the channels of its instance's events that have just ended.

    So a channel that got an escalation hears of the recovery, even if a rerun fails first. Return the
    subjects of the ended events.
    """
    errors = {each.instance: each for each in live if each.kind is EventKind.ERROR and each.closed is None}
    replaced = set()
    for event in live:
        if event.closed is not None and event.kind is not EventKind.BASELINE and event.instance in errors:
            errors[event.instance].add_notified(event.notified or ())
            replaced.add(event.subject)
    return replaced
