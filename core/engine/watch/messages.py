"""What an alert says, and which channels it goes to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from shlex import join

from dawnline.core.alerts.quiet_hours import end_of_quiet_hours
from dawnline.core.alerts.titles import title_of
from dawnline.core.baselines.events import Event, EventKind
from dawnline.core.baselines.standing import SEVERITY, Status
from dawnline.core.dispatch.instance import split_key
from dawnline.core.dispatch.states import OPEN, State
from dawnline.core.engine.watch.log_excerpts import Excerpt, LogExcerpts
from dawnline.core.forecasting.outlook import Outlook
from dawnline.core.project.definitions import Channel
from dawnline.core.store import instances
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.outbox import Alert, AlertKind, Tone
from dawnline.core.store.snapshot import Snapshot


class Writer:
    def __init__(
        self,
        look: Snapshot,
        folder: StateFolder,
        outlooks: Mapping[tuple[str, date], Outlook],
        excerpts: Mapping[int, Excerpt],
    ) -> None:
        """`excerpts` are those that have been read already, by instance."""
        self.look = look
        self.folder = folder
        self.outlooks = outlooks
        self._excerpts = excerpts
        self._logs = LogExcerpts(look, folder)

    def trouble(self, cause: list[Event]) -> list[Alert]:
        """Write one message for everything that one instance causes."""
        channels, first = self._channels(cause), cause[0]
        if not channels:
            return []
        assert first.instance is not None
        name = self.look.catalog.id_of(first.instance)
        excerpt = self._excerpts.get(first.instance) or self._logs.of_instance(first.instance)
        outlooks = list(self._outlooks_of(cause))
        headlines = [outlook.headline for outlook in outlooks if outlook.status in SEVERITY][:2]
        reason = None
        if first.kind is not EventKind.BASELINE:
            what, _, reason = first.text.partition(": ")
            if first.kind is EventKind.ERROR and not reason and excerpt.error_line:
                what, reason = "failed", excerpt.error_line
            headlines.insert(0, f"{name} {what}")
        suffix = f" (reminder {first.repeats})" if first.repeats else ""
        title = title_of(self.look.catalog.settings.project, headlines, reason, suffix)
        is_grave = any(
            event.kind is EventKind.ERROR or event.status in (Status.BLOCKED, Status.OVERTIME)
            for event in cause
        )
        alert = self._alert(
            cause,
            AlertKind.REMINDER if first.repeats else AlertKind.PROBLEM,
            Tone.FAILURE if is_grave else Tone.WARNING,
            title,
            self._trouble_body(cause, first.instance, outlooks, excerpt.lines),
        )
        alert.reason = reason or first.text
        return [self._addressed(alert, channel) for channel in channels]

    def recovery(self, events: list[Event]) -> list[Alert]:
        """Write a message for each instance that has recovered, and one for all of a channel's baselines."""
        baselines = [event for event in events if event.kind is EventKind.BASELINE]
        alerts = [self._baselines_recovered(baselines, channel) for channel in self._channels(baselines)]
        errors = [event for event in events if event.kind is EventKind.ERROR and event.instance]
        stored = instances.by_keys(self.look.connection, [event.instance or 0 for event in errors])
        for event in errors:
            if instance := stored.get(event.instance or 0):
                alerts += self._instance_recovered(event, instance.key, instance.state)
        return [alert for alert in alerts if alert]

    def _trouble_body(self, cause: list[Event], key: int, outlooks: list[Outlook], tail: list[str]) -> str:
        catalog = self.look.catalog
        name = catalog.id_of(key)
        facts = [f"{name} {event.text}." for event in cause if event.kind is not EventKind.BASELINE]
        facts += map(_standing, outlooks)
        facts += [reason for outlook in outlooks for reason in outlook.reasons]
        details = [f"{'Key instance' if outlooks else 'Instance'}: {name}"]
        if owner := catalog.entries[split_key(key)[0]].owner:
            details.append(f"Owner: {owner}")
        commands = [self._command("keypath", each.name, "--day", str(each.day)) for each in outlooks[:1]]
        commands += [self._command("logs" if tail else "why", name), self._command("ack", str(cause[0].id))]
        paragraphs = ["\n".join(dict.fromkeys(facts)), "\n".join(details)]
        paragraphs.append("\n  ".join(["To look further, or to mute this:", *commands]))
        if tail:  # It comes last, because services cut long messages.
            paragraphs.append("\n  ".join(["The end of its log:", *tail]))
        return "\n\n".join(filter(None, paragraphs))

    def _instance_recovered(self, event: Event, key: int, state: State) -> list[Alert]:
        """An error that no longer matters, or that ends as its baseline recovers, needs no message."""
        name = self.look.catalog.id_of(key)
        if state is State.SUCCEEDED:
            headline = f"{name} has succeeded"
        elif state in OPEN and not event.attempt:
            headline = f"{name} can be probed again"
        else:
            return []
        # A baseline that had finished before the error opened no event, so it tells of no recovery itself.
        restated = [
            outlook
            for outlook in self._outlooks_of([event])
            if outlook.finished and (outlook.estimate or 0) < event.opened
        ]
        finished = tuple(outlook.name for outlook in restated)
        title = title_of(self.look.catalog.settings.project, [headline])
        body = "\n".join([f"{headline}.", *map(_standing, restated)])
        alert = self._alert([event], AlertKind.RECOVERY, Tone.SUCCESS, title, body)
        unfinished = tuple(name for name in event.baselines if name not in finished)
        told_by_baseline = self._channels([replace(event, baselines=unfinished, instance=None)])
        channels = self._channels([replace(event, baselines=finished)])
        return [self._addressed(alert, channel) for channel in channels if channel not in told_by_baseline]

    def _baselines_recovered(self, events: list[Event], channel: Channel) -> Alert | None:
        told, headlines, lines = [], [], []
        kind = AlertKind.RECOVERY
        for event in events:
            outlook = next(self._outlooks_of([event]), None)
            if outlook is None or channel not in self._channels([event]):
                continue
            if outlook.finished:
                headlines.append(f"{outlook.title} has finished, {outlook.margin_text}")
                lines.append(_standing(outlook))
                if outlook.status is Status.OVERTIME:
                    kind = AlertKind.LATE_FINISH
            elif outlook.key_instance:
                headlines.append(f"{outlook.title} has recovered")
                lines.append(f"{_standing(outlook)} {outlook.key_instance.id} has yet to finish.")
            else:
                continue
            told.append(event)
        if not told:
            return None
        title = title_of(self.look.catalog.settings.project, headlines[:3])
        return self._addressed(self._alert(told, kind, Tone.SUCCESS, title, "\n".join(lines)), channel)

    def _channels(self, events: list[Event]) -> list[Channel]:
        catalog, names = self.look.catalog, list[str]()
        baselines, channels = catalog.settings.baselines, catalog.settings.channels
        for event in events:
            names += [
                each for name in event.baselines if name in baselines for each in baselines[name].notify
            ]
            if event.kind is EventKind.ERROR and event.instance:
                names += catalog.nodes[split_key(event.instance)[0]].notify
        return [channels[name] for name in dict.fromkeys(names) if name in channels]

    def _alert(self, events: list[Event], kind: AlertKind, tone: Tone, title: str, body: str) -> Alert:
        numbers = tuple(event.id for event in events if event.id)
        return Alert("", numbers, tone, title, body, self.look.now, self.look.now, kind=kind)

    def _addressed(self, alert: Alert, channel: Channel) -> Alert:
        due = end_of_quiet_hours(channel, self.look.now, self.look.catalog.settings.timezone)
        return replace(alert, channel=channel.name, due=due)

    def _outlooks_of(self, events: list[Event]) -> Iterator[Outlook]:
        pairs = dict.fromkeys((name, event.day) for event in events for name in event.baselines)
        return (self.outlooks[pair] for pair in pairs if pair in self.outlooks)

    def _command(self, *words: str) -> str:
        return join(["dawnline", "-C", str(self.folder.root), *words])


def _standing(outlook: Outlook) -> str:
    text = f"{outlook.title} of {outlook.day} is {outlook.status}: due {outlook.clock(outlook.committed)}"
    if outlook.estimate is not None:
        when = f"{'finished' if outlook.finished else 'estimate'} {outlook.clock(outlook.estimate)}"
        text += f", {when} {outlook.proviso}".rstrip() + f" ({outlook.margin_text})"
    if outlook.restatement:
        text += f", {outlook.restatement}"
    return f"{text}."
