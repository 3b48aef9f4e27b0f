"""Writes the text of alert messages."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date

from dawnline.core.baselines.alerts.commands import pasteable_command
from dawnline.core.baselines.alerts.quiet_hours import end_of_quiet_hours
from dawnline.core.baselines.alerts.titles import ESCALATION_PREFIX, title_of
from dawnline.core.baselines.alerts.webhook_fields import Fields, alert_fields
from dawnline.core.baselines.forecast.assessment import SEVERITY, BaselineStatus
from dawnline.core.baselines.forecast.events import Event, EventKind, EventState
from dawnline.core.baselines.live.baseline_view import BaselineView
from dawnline.core.baselines.monitor.escalations import Escalation
from dawnline.core.baselines.monitor.log_excerpts import Excerpt, LogExcerpts
from dawnline.core.baselines.monitor.message_plan import ProblemReport
from dawnline.core.baselines.monitor.recipients import baseline_channels, channels_of
from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.ids import item_id
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import OPEN, State
from dawnline.core.store import instances
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.outbox import Alert, AlertKind, Tone
from dawnline.core.store.snapshot import Snapshot


class AlertWriter:
    """Turns events into alert messages for the outbox."""

    def __init__(
        self,
        snapshot: Snapshot,
        folder: StateFolder,
        views: Mapping[tuple[str, date], BaselineView],
        excerpts: Mapping[int, Excerpt],
    ) -> None:
        """`views` is indexed by baseline name and day. `excerpts` has logs already read, by instance key."""
        self.snapshot = snapshot
        self.folder = folder
        self.views = views
        self._excerpts = excerpts
        self._logs = LogExcerpts(snapshot, folder)

    def problem(self, report: ProblemReport) -> list[Alert]:
        """Write one message about all the events that one instance causes, with a copy for each channel."""
        if report.reminder:
            alert = self._about(report.cause, AlertKind.REMINDER, suffix=f" (reminder {report.reminder})")
        else:
            alert = self._about(report.cause, AlertKind.PROBLEM)
        return self._copies(alert, report.channels)

    def escalation(self, escalation: Escalation) -> list[Alert]:
        """Write the message that says that nobody has acknowledged or fixed a cause in time."""
        alert = self._about(escalation.events, AlertKind.ESCALATION, prefix=ESCALATION_PREFIX)
        told = local_time(escalation.since, self.snapshot.catalog.settings.timezone)
        why = (
            f"This is an escalation: nobody acknowledged or fixed this within "
            f"{format_duration(escalation.rule.after)}. It was reported at {told:%Y-%m-%d %H:%M}."
        )
        alert.body = f"{why}\n\n{alert.body}"
        return self._copies(alert, escalation.rule.to)

    def recovery(self, events: list[Event], live: list[Event]) -> list[Alert]:
        """Write a message for each instance that has recovered, and one for all of a channel's baselines.

        `live` has the events that were open before this review.
        """
        errors = [
            each for each in live if each.kind is EventKind.ERROR and each.state is not EventState.IGNORED
        ]
        by_channel: dict[str, list[Event]] = {}
        for event in events:
            if event.kind is EventKind.BASELINE:
                for name in self._told_of_recovery(event, errors):
                    by_channel.setdefault(name, []).append(event)
        alerts = []
        for name, baselines in by_channel.items():
            if alert := self._baselines_recovered(baselines):
                alerts += self._copies(alert, [name])
        of_instances = [event for event in events if event.kind is not EventKind.BASELINE]
        stored = instances.by_keys(self.snapshot.connection, [event.instance or 0 for event in of_instances])
        for event in of_instances:
            if instance := stored.get(event.instance or 0):
                alerts += self._instance_recovered(event, instance.key, instance.state)
        # An instance's error and its slowdown can end together.
        return list({(alert.channel, alert.body): alert for alert in alerts}.values())

    def _about(self, cause: list[Event], kind: AlertKind, *, prefix: str = "", suffix: str = "") -> Alert:
        """Write the message about a cause. `prefix` and `suffix` go into its title."""
        first = cause[0]
        assert first.instance is not None
        name = self.snapshot.catalog.id_of(first.instance)
        excerpt = self._excerpts.get(first.instance) or self._logs.of_instance(first.instance)
        views = list(self._views_of(cause))
        headlines = [view.headline for view in views if view.status in SEVERITY][:2]
        reason = None
        if first.kind is not EventKind.BASELINE:
            what_happened, _, reason = first.text.partition(": ")
            if first.kind is EventKind.ERROR and not reason and excerpt.error_line:
                what_happened = "failed"
                reason = excerpt.error_line
            headlines.insert(0, f"{name} {what_happened}")
        title = title_of(self.snapshot.catalog.settings, headlines, reason, suffix, prefix)
        is_serious = kind is AlertKind.ESCALATION or any(
            event.kind is EventKind.ERROR or event.status in (BaselineStatus.BLOCKED, BaselineStatus.OVERTIME)
            for event in cause
        )
        body = self._problem_body(cause, first.instance, views, excerpt)
        alert = self._alert(cause, kind, Tone.FAILURE if is_serious else Tone.WARNING, title, body)
        alert.reason = reason or first.text
        return alert

    def _problem_body(self, cause: list[Event], key: int, views: list[BaselineView], excerpt: Excerpt) -> str:
        catalog = self.snapshot.catalog
        name = catalog.id_of(key)
        facts = [f"{name} {event.text}." for event in cause if event.kind is not EventKind.BASELINE]
        facts += map(_status_sentence, views)
        facts += [reason for view in views for reason in (*view.reasons, *view.slowdowns)]
        tail = excerpt.lines
        if excerpt.item is not None:
            name = item_id(name, excerpt.item)
        else:  # The key instance of a baseline may be a killed or frozen item of this loop.
            key_ids = (view.key_instance.id for view in views if view.key_instance)
            name = next((each for each in key_ids if each.startswith(f"{name}[")), name)
        details = [f"{'Key instance' if views else 'Instance'}: {name}"]
        if owner := catalog.entries[node_number_of(key)].owner:
            details.append(f"Owner: {owner}")
        commands = [self._command("keypath", each.name, "--day", str(each.day)) for each in views[:1]]
        commands += [self._command("logs" if tail else "why", name), self._command("ack", str(cause[0].id))]
        paragraphs = ["\n".join(dict.fromkeys(facts)), "\n".join(details)]
        paragraphs.append("\n  ".join(["To look further, or to mute this:", *commands]))
        if tail:  # It comes last, because services cut long messages.
            paragraphs.append("\n  ".join(["The end of its log:", *tail]))
        return "\n\n".join(filter(None, paragraphs))

    def _instance_recovered(self, event: Event, key: int, state: State) -> list[Alert]:
        """Write the messages that say that an instance has recovered.

        There is none if the instance only left the scope. A channel also gets none if it will get the
        recovery of a baseline that the instance held up.
        """
        name = self.snapshot.catalog.id_of(key)
        if state is State.SUCCEEDED:
            headline = f"{name} has succeeded"
        elif event.kind is EventKind.SLOW:
            headline = f"the slow attempt of {name} has ended without success"
        elif state in OPEN and not event.attempt:
            headline = f"{name} can be probed again"
        else:
            return []
        # A baseline that had finished before the error has no event, so it reports no recovery itself.
        restated = [
            view for view in self._views_of([event]) if view.finished and (view.estimate or 0) < event.opened
        ]
        finished = tuple(view.name for view in restated)
        title = title_of(self.snapshot.catalog.settings, [headline])
        body = "\n".join([f"{headline}.", *map(_status_sentence, restated)])
        alert = self._alert([event], AlertKind.RECOVERY, Tone.SUCCESS, title, body)
        if event.kind is EventKind.SLOW:  # Only its escalation is followed by a recovery.
            return self._copies(alert, event.escalated_to)
        catalog = self.snapshot.catalog
        reported_by_baseline = baseline_channels(catalog, set(event.baselines) - set(finished))
        channels = [*channels_of(catalog, [replace(event, baselines=finished)]), *(event.notified or ())]
        return self._copies(alert, [name for name in channels if name not in reported_by_baseline])

    def _told_of_recovery(self, event: Event, errors: list[Event]) -> list[str]:
        """Return the channels for a baseline's recovery: its own, and the others that heard of its trouble.

        One of the others is left out if it will hear that the failed instance has succeeded.
        """
        own = baseline_channels(self.snapshot.catalog, event.baselines)
        causes = [error for error in errors if error.instance == event.instance]
        told_by_error = {name for error in causes for name in error.notified or ()}
        others = [name for name in event.notified or () if name not in told_by_error]
        return list(dict.fromkeys([*own, *others]))

    def _baselines_recovered(self, events: list[Event]) -> Alert | None:
        reported = []
        headlines = []
        lines = []
        kind = AlertKind.RECOVERY
        for event in events:
            view = next(self._views_of([event]), None)
            if view is None:
                continue
            if view.finished:
                headlines.append(f"{view.title} has finished, {view.margin_text}")
                lines.append(_status_sentence(view))
                if view.status is BaselineStatus.OVERTIME:
                    kind = AlertKind.LATE_FINISH
            elif view.key_instance:
                headlines.append(f"{view.title} has recovered")
                lines.append(f"{_status_sentence(view)} {view.key_instance.id} has yet to finish.")
            else:
                continue
            reported.append(event)
        if not reported:
            return None
        title = title_of(self.snapshot.catalog.settings, headlines[:3])
        return self._alert(reported, kind, Tone.SUCCESS, title, "\n".join(lines))

    def _alert(self, events: list[Event], kind: AlertKind, tone: Tone, title: str, body: str) -> Alert:
        event_ids = tuple(event.id for event in events if event.id)
        now = self.snapshot.now
        fields = alert_fields(self.snapshot.catalog.settings, kind, [self._fields(each) for each in events])
        return Alert("", event_ids, tone, title, body, now, now, kind=kind, fields=fields)

    def _fields(self, event: Event) -> Fields:
        """Describe an event for programs. The estimate is that of its baseline that is due first."""
        catalog = self.snapshot.catalog
        node = catalog.entries[node_number_of(event.instance)] if event.instance else None
        view = min(self._views_of([event]), key=lambda each: each.committed, default=None)
        return {
            "id": event.id,
            "kind": event.kind,
            "instance": catalog.id_of(event.instance) if event.instance else None,
            "node": node.name if node else None,
            "owner": node.owner if node else None,
            "baselines": list(event.baselines),
            "estimate": local_time(view.estimate, view.zone).isoformat() if view and view.estimate else None,
        }

    def _copies(self, alert: Alert, names: Iterable[str]) -> list[Alert]:
        """Return one copy for each channel that exists. It is due when the channel's quiet hours end."""
        settings = self.snapshot.catalog.settings
        channels = [settings.channels[name] for name in dict.fromkeys(names) if name in settings.channels]
        return [
            replace(alert, channel=each.name, due=end_of_quiet_hours(each, alert.created, settings.timezone))
            for each in channels
        ]

    def _views_of(self, events: list[Event]) -> Iterator[BaselineView]:
        pairs = dict.fromkeys((name, event.day) for event in events for name in event.baselines)
        return (self.views[pair] for pair in pairs if pair in self.views)

    def _command(self, *words: str) -> str:
        return pasteable_command(str(self.folder.root), self.snapshot.catalog.settings, *words)


def _status_sentence(view: BaselineView) -> str:
    text = f"{view.title} of {view.day} is {view.status}: due {view.clock(view.committed)}"
    if view.estimate is not None:
        label = "finished" if view.finished else "estimate"
        text += f", {label} {view.clock(view.estimate)} {view.proviso}".rstrip() + f" ({view.margin_text})"
    if view.restatement:
        text += f", {view.restatement}"
    return f"{text}."
