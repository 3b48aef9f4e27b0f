"""Writes the text of alert messages, and chooses their channels."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from shlex import join

from dawnline.core.baselines.alerts.quiet_hours import end_of_quiet_hours
from dawnline.core.baselines.alerts.titles import title_of
from dawnline.core.baselines.forecast.assessment import SEVERITY, BaselineStatus
from dawnline.core.baselines.forecast.events import Event, EventKind
from dawnline.core.baselines.live.baseline_view import BaselineView
from dawnline.core.baselines.monitor.log_excerpts import Excerpt, LogExcerpts
from dawnline.core.model.definitions import Channel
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

    def problem(self, cause: list[Event]) -> list[Alert]:
        """Write one message about all the events that one instance causes, with a copy for each channel."""
        channels = self._channels(cause)
        first = cause[0]
        if not channels:
            return []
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
        suffix = f" (reminder {first.repeats})" if first.repeats else ""
        title = title_of(self.snapshot.catalog.settings.project, headlines, reason, suffix)
        is_serious = any(
            event.kind is EventKind.ERROR or event.status in (BaselineStatus.BLOCKED, BaselineStatus.OVERTIME)
            for event in cause
        )
        alert = self._alert(
            cause,
            AlertKind.REMINDER if first.repeats else AlertKind.PROBLEM,
            Tone.FAILURE if is_serious else Tone.WARNING,
            title,
            self._problem_body(cause, first.instance, views, excerpt),
        )
        alert.reason = reason or first.text
        return [self._addressed(alert, channel) for channel in channels]

    def recovery(self, events: list[Event]) -> list[Alert]:
        """Write a message for each instance that has recovered, and one for all of a channel's baselines."""
        baselines = [event for event in events if event.kind is EventKind.BASELINE]
        alerts = [self._baselines_recovered(baselines, channel) for channel in self._channels(baselines)]
        errors = [event for event in events if event.kind is EventKind.ERROR and event.instance]
        stored = instances.by_keys(self.snapshot.connection, [event.instance or 0 for event in errors])
        for event in errors:
            if instance := stored.get(event.instance or 0):
                alerts += self._instance_recovered(event, instance.key, instance.state)
        return [alert for alert in alerts if alert]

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
        elif state in OPEN and not event.attempt:
            headline = f"{name} can be probed again"
        else:
            return []
        # A baseline that had finished before the error has no event, so it reports no recovery itself.
        restated = [
            view for view in self._views_of([event]) if view.finished and (view.estimate or 0) < event.opened
        ]
        finished = tuple(view.name for view in restated)
        title = title_of(self.snapshot.catalog.settings.project, [headline])
        body = "\n".join([f"{headline}.", *map(_status_sentence, restated)])
        alert = self._alert([event], AlertKind.RECOVERY, Tone.SUCCESS, title, body)
        unfinished = tuple(name for name in event.baselines if name not in finished)
        reported_by_baseline = self._channels([replace(event, baselines=unfinished, instance=None)])
        channels = self._channels([replace(event, baselines=finished)])
        return [
            self._addressed(alert, channel) for channel in channels if channel not in reported_by_baseline
        ]

    def _baselines_recovered(self, events: list[Event], channel: Channel) -> Alert | None:
        reported = []
        headlines = []
        lines = []
        kind = AlertKind.RECOVERY
        for event in events:
            view = next(self._views_of([event]), None)
            if view is None or channel not in self._channels([event]):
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
        title = title_of(self.snapshot.catalog.settings.project, headlines[:3])
        return self._addressed(self._alert(reported, kind, Tone.SUCCESS, title, "\n".join(lines)), channel)

    def _channels(self, events: list[Event]) -> list[Channel]:
        """Return the channels in the `notify` of the events' baselines, and of the nodes that failed."""
        catalog = self.snapshot.catalog
        names: list[str] = []
        baselines = catalog.settings.baselines
        channels = catalog.settings.channels
        for event in events:
            for name in event.baselines:
                if name in baselines:
                    names += baselines[name].notify
            if event.kind is EventKind.ERROR and event.instance:
                names += catalog.nodes[node_number_of(event.instance)].notify
        return [channels[name] for name in dict.fromkeys(names) if name in channels]

    def _alert(self, events: list[Event], kind: AlertKind, tone: Tone, title: str, body: str) -> Alert:
        event_ids = tuple(event.id for event in events if event.id)
        return Alert("", event_ids, tone, title, body, self.snapshot.now, self.snapshot.now, kind=kind)

    def _addressed(self, alert: Alert, channel: Channel) -> Alert:
        """Return a copy of the alert for this channel. It is due when the channel's quiet hours end."""
        due = end_of_quiet_hours(channel, self.snapshot.now, self.snapshot.catalog.settings.timezone)
        return replace(alert, channel=channel.name, due=due)

    def _views_of(self, events: list[Event]) -> Iterator[BaselineView]:
        pairs = dict.fromkeys((name, event.day) for event in events for name in event.baselines)
        return (self.views[pair] for pair in pairs if pair in self.views)

    def _command(self, *words: str) -> str:
        return join(["dawnline", "-C", str(self.folder.root), *words])


def _status_sentence(view: BaselineView) -> str:
    text = f"{view.title} of {view.day} is {view.status}: due {view.clock(view.committed)}"
    if view.estimate is not None:
        label = "finished" if view.finished else "estimate"
        text += f", {label} {view.clock(view.estimate)} {view.proviso}".rstrip() + f" ({view.margin_text})"
    if view.restatement:
        text += f", {view.restatement}"
    return f"{text}."
