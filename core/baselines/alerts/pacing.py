"""Chooses which alerts a channel gets next, so that many failures do not become many messages.

A *follow-up* is an escalation, a reminder or a recovery. An alert about a baseline is put in a digest only
if it is an escalation.
"""

import re
from collections.abc import Callable
from math import inf

from dawnline.core.baselines.alerts.backlog import ChannelBacklog
from dawnline.core.store.outbox import Alert, AlertKind

_HOUR_SECONDS = 3600
_SINGLE_PROBLEMS = 5  # this many problems in an hour get a message each; later ones are sent in digests
DIGEST_SECONDS = 45  # the pause between digests; a failure must still be sent within a minute
# After this many digests in an hour, failures with an already reported reason may wait for the longer pause.
_FREQUENT_DIGESTS = 5
_REPEATED_DIGEST_SECONDS = 600
SINGLE_FOLLOW_UPS = 3  # more than this many are sent as a digest
_FOLLOW_UP_SECONDS = 300  # the pause between digests of recoveries, or of escalations


def reason_pattern(alert: Alert) -> str:
    """Return the reason without its numbers, so that times and process ids do not make failures differ."""
    return re.sub(r"\d+", "#", alert.reason or "")


def _sent_at(alert: Alert) -> float:
    return alert.delivered or alert.tried or alert.created


class Pacing:
    """Chooses the next message. `due_of` says when quiet hours and retries allow an alert to be tried."""

    def __init__(
        self, backlog: ChannelBacklog, now: float, repeat_every: float, due_of: Callable[[Alert], float]
    ) -> None:
        self._backlog = backlog
        self._now = now
        self._repeat_every = repeat_every
        self._due_of = due_of
        # Refused messages count towards the limits, or a flood would be sent and refused one by one.
        # The first refusal is left out, so that one refused message delays no other.
        counted = [*backlog.sent, *backlog.failed[1:]]
        self._sent = [alert for alert in counted if self._is_paced(alert)]

    def next_batch(self, *, hurry: bool) -> list[Alert]:
        """Return the alerts of the next message, if any. With `hurry`, nothing waits for a digest."""
        unsent_problems = {
            each for alert in self._backlog.pending if not alert.is_ending for each in alert.events
        }
        by_kind: dict[AlertKind, list[Alert]] = {kind: [] for kind in AlertKind}
        for alert in self._backlog.pending:
            # A recovery waits until the message about its problem has been sent.
            if alert.is_ending and not unsent_problems.isdisjoint(alert.events):
                continue
            if self._is_paced(alert):
                by_kind[alert.kind].append(alert)
            elif self._is_due(alert):
                return [alert]
        for kind, alerts in by_kind.items():
            # Alerts that could not be sent are never mixed with new ones, or those could fail too.
            refused = [alert for alert in alerts if alert.refusals and self._is_due(alert)]
            failing = [alert for alert in alerts if alert.tries and not alert.refusals]
            new = [alert for alert in alerts if not alert.tries and self._is_due(alert)]
            batch = refused or self._retry_batch(failing)
            if batch:
                return batch
            if new and kind is AlertKind.PROBLEM:
                batch = self._problem_batch(new, failing, hurry)
            elif new and (hurry or self._next_follow_up_at(kind, failing) <= self._now):
                batch = new if self._is_flooded or len(new) > SINGLE_FOLLOW_UPS else new[:1]
            if batch:
                return batch
        return []

    def _is_paced(self, alert: Alert) -> bool:
        return alert.kind is AlertKind.ESCALATION or not self._backlog.is_about_baseline(alert)

    def _is_due(self, alert: Alert) -> bool:
        return self._due_of(alert) <= self._now

    def _retry_batch(self, failing: list[Alert]) -> list[Alert]:
        """Return the alerts to try again: all in one digest if there are many, or else the first due one."""
        due = [alert for alert in failing if self._is_due(alert)]
        if due and len(failing) > _SINGLE_PROBLEMS:
            return failing
        return due[:1]

    def _problem_batch(self, new: list[Alert], failing: list[Alert], hurry: bool) -> list[Alert]:
        """Return the new failures and slowdowns to send now: one alert, several for a digest, or none."""
        recent = self._sent_within(AlertKind.PROBLEM, _HOUR_SECONDS)
        messages_this_hour = len(recent) + len(failing)
        if messages_this_hour < _SINGLE_PROBLEMS:
            return [next(filter(self._matters_to_baseline, new), new[0])]
        if messages_this_hour == _SINGLE_PROBLEMS or hurry:
            return new
        last_message_at = self._last_message_at(recent, failing)
        reported_reasons = {reason_pattern(alert) for alert in recent}
        # After many digests, failures with known reasons wait until no new one has come for a while.
        if (
            messages_this_hour >= _SINGLE_PROBLEMS + _FREQUENT_DIGESTS
            and self._now < min(last_message_at + _REPEATED_DIGEST_SECONDS, new[-1].created + DIGEST_SECONDS)
            and all(reason_pattern(alert) in reported_reasons for alert in new)
        ):
            return []
        return new if self._now >= last_message_at + DIGEST_SECONDS else []

    def _next_follow_up_at(self, kind: AlertKind, failing: list[Alert]) -> float:
        """Return when the next follow-up of this kind may be sent."""
        pause = self._repeat_every if kind is AlertKind.REMINDER else _FOLLOW_UP_SECONDS
        recent = self._sent_within(kind, pause)
        if self._is_flooded or len(recent) + len(failing) >= SINGLE_FOLLOW_UPS:
            return self._last_message_at(recent, failing) + pause
        return -inf

    @property
    def _is_flooded(self) -> bool:
        """Return whether the channel has recently had a large digest."""
        return any(len(alert.events) > SINGLE_FOLLOW_UPS for alert in self._sent)

    def _matters_to_baseline(self, alert: Alert) -> bool:
        return any(event.baselines for event in self._backlog.events_of(alert))

    def _sent_within(self, kind: AlertKind, seconds: float) -> list[Alert]:
        return [
            each for each in self._sent if each.kind is kind and 0 <= self._now - _sent_at(each) < seconds
        ]

    def _last_message_at(self, sent: list[Alert], failing: list[Alert]) -> float:
        times = [_sent_at(alert) for alert in sent] + [alert.created for alert in failing]
        return max((each for each in times if each <= self._now), default=-inf)
