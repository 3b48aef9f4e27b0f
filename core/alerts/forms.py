"""The message for one alert or a digest of many, and its shorter forms for a channel that refuses it."""

from collections import defaultdict
from dataclasses import replace
from shlex import join
from typing import NamedTuple

from dawnline.core.alerts.backlog import ChannelBacklog
from dawnline.core.alerts.pacing import reason_pattern
from dawnline.core.alerts.titles import title_of
from dawnline.core.baselines.events import Event, EventKind
from dawnline.core.plain_text import shortened
from dawnline.core.project.wall_clock import local_time
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.outbox import Alert, AlertKind, Tone

_REASONS_SHOWN = 20
_NAMES_SHOWN = 40
_LEAST_NAMES_PER_REASON = 4
_REASON_WIDTH = 120
_SHORT_BODY_WIDTH = 200
_LATE_SECONDS = 900
_SHORT_NOTE = "The full text was refused. See `dawnline alerts`."


class Form(NamedTuple):
    title: str
    body: str


class Composer:
    def __init__(self, backlog: ChannelBacklog, catalog: Catalog, root: str, now: float) -> None:
        self._backlog = backlog
        self._catalog = catalog
        self._root = root
        self._now = now

    def message(self, batch: list[Alert]) -> tuple[Alert, list[Form]]:
        """Return the alert that stands for the batch, and its forms from the longest to the shortest."""
        if len(batch) == 1:
            return batch[0], [self._dated(batch[0]), self._short_form(batch[0])]
        groups = self._grouped(batch)
        commonest = groups[-1][0].reason
        reason = commonest if len(groups) == 1 and not batch[0].is_ending else None
        headline = self._headline(batch)
        if reason and reason.startswith("failed with ") and headline.endswith("failed"):
            headline, reason = headline + reason.removeprefix("failed"), None
        rarest = [name for group in groups for name in self._names_in(group)]
        names = ", ".join(rarest[:_LEAST_NAMES_PER_REASON])
        digest = replace(
            batch[-1],
            events=tuple(dict.fromkeys(number for alert in batch for number in alert.events)),
            tone=Tone.FAILURE if any(alert.tone is Tone.FAILURE for alert in batch) else batch[0].tone,
            title=self._title(
                [headline if len(groups) == 1 else f"{headline}, including {rarest[0]}"], reason
            ),
            body=self._digest_body(headline, groups),
            reason=commonest,
        )
        title = self._title([headline])
        return digest, [
            self._dated(digest),
            Form(title, f"They include {shortened(names, _SHORT_BODY_WIDTH)}.\n{_SHORT_NOTE}"),
            Form(title, _SHORT_NOTE),
        ]

    def _dated(self, alert: Alert) -> Form:
        if self._now - alert.created < _LATE_SECONDS:
            return Form(alert.title, alert.body)
        raised = local_time(alert.created, self._catalog.settings.timezone)
        return Form(alert.title, f"This alert was raised at {raised:%Y-%m-%d %H:%M}.\n{alert.body}")

    def _short_form(self, alert: Alert) -> Form:
        """Leave out all that a task printed, since a word in it may be why the message was refused."""
        own = self._backlog.events_of(alert)
        if alert.is_ending or not own:
            return Form(alert.title, _SHORT_NOTE)
        return Form(self._title([self._summary(event) for event in own[:3]]), _SHORT_NOTE)

    def _summary(self, event: Event) -> str:
        if event.kind is EventKind.BASELINE or event.instance is None:
            return event.text
        return f"{self._catalog.id_of(event.instance)} {event.text.partition(': ')[0]}"

    def _title(self, headlines: list[str], reason: str | None = None) -> str:
        return title_of(self._catalog.settings.project, headlines, reason)

    def _headline(self, batch: list[Alert]) -> str:
        number = f"{len(batch):,} instances"
        if batch[0].is_ending:
            return f"{number} have recovered"
        if batch[0].kind is AlertKind.REMINDER:
            return f"{number} still need attention (reminder)"
        own = [event for alert in batch for event in self._backlog.events_of(alert)]
        if all(event.text.startswith("failed") for event in own):
            return f"{number} failed"
        return f"{number} need attention"

    def _grouped(self, batch: list[Alert]) -> list[list[Alert]]:
        """Group alerts by reason, newest first. Rare reasons come first, so a flood does not hide them."""
        groups = defaultdict(list)
        for alert in reversed(batch):
            groups[reason_pattern(alert)].append(alert)
        return sorted(groups.values(), key=len)

    def _digest_body(self, headline: str, groups: list[list[Alert]]) -> str:
        own = [event for group in groups for alert in group for event in self._backlog.events_of(alert)]
        lines = [f"{headline}."]
        if baselines := list(dict.fromkeys(name for event in own for name in event.baselines)):
            lines.append(
                f"Baselines that need some of them: {shortened(', '.join(baselines), _REASON_WIDTH)}"
            )
        shown = groups if len(groups) <= _REASONS_SHOWN else [*groups[: _REASONS_SHOWN - 1], groups[-1]]
        for group in shown:
            if group[0].reason:
                lines += ["", shortened(group[0].reason, _REASON_WIDTH)]
            lines += self._listed(group, max(_LEAST_NAMES_PER_REASON, _NAMES_SHOWN // len(shown)))
        if others := sum(map(len, groups)) - sum(map(len, shown)):
            lines += ["", f"{others:,} more have other reasons."]
        lines += ["", "To list them all:", f"  {join(['dawnline', '-C', self._root, 'events', '--all'])}"]
        return "\n".join(lines)

    def _listed(self, group: list[Alert], most: int) -> list[str]:
        names = self._names_in(group)
        lines = [f"  {name}" for name in names[:most]]
        if len(names) > most:
            lines.append(f"  and {len(names) - most:,} more")
        return lines

    def _names_in(self, group: list[Alert]) -> list[str]:
        """A name that is unlike the others, such as `payroll` among `load_1` to `load_99`, comes first."""
        alike = defaultdict(list)
        for name in map(self._name_of, group):
            alike["".join(letter for letter in name if not letter.isdigit())].append(name)
        return [name for similar in sorted(alike.values(), key=len) for name in similar]

    def _name_of(self, alert: Alert) -> str:
        keys = [event.instance for event in self._backlog.events_of(alert) if event.instance]
        return self._catalog.id_of(keys[0]) if keys else alert.title
