"""Composes the message for one alert or a digest, and shorter forms for a channel that refuses it."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.baselines.alerts.backlog import ChannelBacklog
from dawnline.core.baselines.alerts.commands import pasteable_command
from dawnline.core.baselines.alerts.pacing import reason_pattern
from dawnline.core.baselines.alerts.titles import ESCALATION_PREFIX, title_of
from dawnline.core.baselines.alerts.webhook_fields import Fields, alert_fields, digest_fields
from dawnline.core.baselines.forecast.events import Event, EventKind
from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.plain_text import shortened
from dawnline.core.common.time_zones import local_time
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.outbox import Alert, AlertKind, Tone

_REASONS_SHOWN = 20
_NAMES_SHOWN = 40
_MIN_NAMES_PER_REASON = 4
_REASON_WIDTH = 120
_SHORT_BODY_WIDTH = 200
_LATE_SECONDS = 900  # a message that is sent this late says when its alert was raised
_ESCALATION_NOTE = "This is an escalation: nobody acknowledged or fixed these in time."


class MessageForm(NamedTuple):
    """Holds one wording of a message."""

    title: str
    body: str


class MessageComposer:
    """Composes the messages for one channel."""

    def __init__(self, backlog: ChannelBacklog, catalog: Catalog, root: str, now: float) -> None:
        self._backlog = backlog
        self._catalog = catalog
        self._root = root
        self._now = now

    def message(self, batch: list[Alert]) -> tuple[Alert, list[MessageForm]]:
        """Return the batch's only alert or its digest, and the forms from the longest to the shortest."""
        if len(batch) == 1:
            alert = replace(batch[0], fields=self._fields_of(batch[0]))
            return alert, [self._full_form(alert), self._short_form(alert)]
        groups = self._by_reason(batch)
        commonest_reason = groups[-1][0].reason
        reason = commonest_reason if len(groups) == 1 and not batch[0].is_ending else None
        headline = self._headline(batch)
        # Avoid saying "failed" twice, as in "9 instances failed: failed with exit code 1".
        if reason and reason.startswith("failed with ") and headline.endswith("failed"):
            headline += reason.removeprefix("failed")
            reason = None
        names_rarest_first = [name for group in groups for name in self._names_in(group)]
        first_names = ", ".join(names_rarest_first[:_MIN_NAMES_PER_REASON])
        digest_headline = headline if len(groups) == 1 else f"{headline}, including {names_rarest_first[0]}"
        digest = replace(
            batch[-1],
            events=tuple(dict.fromkeys(number for alert in batch for number in alert.events)),
            tone=Tone.FAILURE if any(alert.tone is Tone.FAILURE for alert in batch) else batch[0].tone,
            title=self._title(batch[0], [digest_headline], reason),
            body=self._digest_body(headline, groups),
            reason=commonest_reason,
            fields=digest_fields([self._fields_of(alert) for alert in batch]),
        )
        title = self._title(digest, [headline])
        return digest, [
            self._full_form(digest),
            MessageForm(title, f"They include {shortened(first_names, _SHORT_BODY_WIDTH)}.\n{_short_note()}"),
            MessageForm(title, _short_note()),
        ]

    def _full_form(self, alert: Alert) -> MessageForm:
        """Return the alert's full text. If the alert is sent late, add when it was raised."""
        if self._now - alert.created < _LATE_SECONDS:
            return MessageForm(alert.title, alert.body)
        raised = local_time(alert.created, self._catalog.settings.timezone)
        return MessageForm(alert.title, f"This alert was raised at {raised:%Y-%m-%d %H:%M}.\n{alert.body}")

    def _short_form(self, alert: Alert) -> MessageForm:
        """Return a form with none of the task's output, because a word in it may have caused the refusal."""
        alert_events = self._backlog.events_of(alert)
        if alert.is_ending or not alert_events:
            return MessageForm(alert.title, _short_note())
        return MessageForm(
            self._title(alert, [self._summary(event) for event in alert_events[:3]]), _short_note()
        )

    def _summary(self, event: Event) -> str:
        if event.kind is EventKind.BASELINE or event.instance is None:
            return event.text
        return f"{self._catalog.id_of(event.instance)} {event.text.partition(': ')[0]}"

    def _title(self, alert: Alert, headlines: list[str], reason: str | None = None) -> str:
        prefix = ESCALATION_PREFIX if alert.kind is AlertKind.ESCALATION else ""
        return title_of(self._catalog.settings, headlines, reason, prefix=prefix)

    def _fields_of(self, alert: Alert) -> Fields:
        """Return the stored fields. An alert from before format 0009 has none."""
        return alert.fields or alert_fields(self._catalog.settings, alert.kind)

    def _headline(self, batch: list[Alert]) -> str:
        how_many = f"{len(batch):,} instances"
        if batch[0].is_ending:
            return f"{how_many} have recovered"
        if batch[0].kind is AlertKind.REMINDER:
            return f"{how_many} still need attention (reminder)"
        first_events = [event for alert in batch for event in self._backlog.events_of(alert)[:1]]
        if all(event.text.startswith("failed") for event in first_events):
            return f"{how_many} failed"
        return f"{how_many} need attention"

    def _by_reason(self, batch: list[Alert]) -> list[list[Alert]]:
        """Group alerts by reason, newest first. Rare reasons come first, so a flood does not hide them."""
        groups = defaultdict(list)
        for alert in reversed(batch):
            groups[reason_pattern(alert)].append(alert)
        return sorted(groups.values(), key=len)

    def _digest_body(self, headline: str, groups: list[list[Alert]]) -> str:
        alert_events = [
            event for group in groups for alert in group for event in self._backlog.events_of(alert)
        ]
        lines = [f"{headline}."]
        if groups[0][0].kind is AlertKind.ESCALATION:
            lines.append(_ESCALATION_NOTE)
        if baselines := list(dict.fromkeys(name for event in alert_events for name in event.baselines)):
            lines.append(
                f"Baselines that need some of them: {shortened(', '.join(baselines), _REASON_WIDTH)}"
            )
        # If there are too many reasons, show the rarest ones and the most common one.
        shown = groups if len(groups) <= _REASONS_SHOWN else [*groups[: _REASONS_SHOWN - 1], groups[-1]]
        for group in shown:
            if group[0].reason:
                lines += ["", shortened(group[0].reason, _REASON_WIDTH)]
            lines += self._name_lines(group, max(_MIN_NAMES_PER_REASON, _NAMES_SHOWN // len(shown)))
        if others := sum(map(len, groups)) - sum(map(len, shown)):
            lines += ["", f"{others:,} more have other reasons."]
        command = pasteable_command(self._root, self._catalog.settings, "events", "--all")
        lines += ["", "To list them all:", f"  {command}"]
        return "\n".join(lines)

    def _name_lines(self, group: list[Alert], limit: int) -> list[str]:
        names = self._names_in(group)
        lines = [f"  {name}" for name in names[:limit]]
        if len(names) > limit:
            lines.append(f"  and {len(names) - limit:,} more")
        return lines

    def _names_in(self, group: list[Alert]) -> list[str]:
        """Return the instances' ids, with unusual ones first: `payroll` before `load_1` to `load_99`."""
        alike = defaultdict(list)
        for name in map(self._name_of, group):
            without_digits = "".join(letter for letter in name if not letter.isdigit())
            alike[without_digits].append(name)
        return [name for similar in sorted(alike.values(), key=len) for name in similar]

    def _name_of(self, alert: Alert) -> str:
        keys = [event.instance for event in self._backlog.events_of(alert) if event.instance]
        return self._catalog.id_of(keys[0]) if keys else alert.title


def _short_note() -> str:
    return with_environment("The full text was refused. See `dawnline alerts`.")
