"""Reads the rows of a Gantt chart, and writes the notes about each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from rich.text import Text

from dawnline.core.baselines.durations.node_profile import rounded_duration
from dawnline.core.baselines.forecast.events import EventKind
from dawnline.core.baselines.forecast.spans import SpanKind
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.model.instance_keys import FIRST_ITEM_KEY
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, AttemptCause, State
from dawnline.core.workspace.baselines import BaselineView
from dawnline.core.workspace.events import EventView
from dawnline.core.workspace.key_path import KeyPath, KeyPathBar
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.instance_cells import end_reason, short_name
from dawnline.tui.formatting.span_text import NOTABLE_SECONDS, lost_time, short_duration
from dawnline.tui.formatting.states import glyph, style

_MOST_NAMED = 10  # The board names fewer blockers than this.


@dataclass(frozen=True, slots=True)
class ChartQuery:
    """Says which key path to read."""

    name: str
    day: date | None = None  # None means today.
    hour: int | None = None  # the cycle of an hourly baseline, or None for its worst cycle
    what_if: tuple[str, ...] = ()  # assumptions, such as "load=45m"
    whole: bool = False  # whether to read the whole scope, and not only the key path


class ChartRow(NamedTuple):
    """Holds one instance of the chart: its forecast, its stored state and its events."""

    bar: KeyPathBar  # In a what-if, the bar's instance has the assumed state.
    stored: InstanceView | None  # None if the instance is missing, or only planned
    events: Sequence[EventView]

    @property
    def key(self) -> int:
        return self.bar.instance.key

    @property
    def view(self) -> InstanceView:
        return self.stored or self.bar.instance

    @property
    def begun(self) -> bool:
        """Return whether the start time is a fact rather than a forecast."""
        state = self.bar.instance.state
        return state in (State.RUNNING, State.SUCCEEDED) or (state is State.KILLING and not self.bar.blocking)

    @property
    def is_slow(self) -> bool:
        """Return whether an event says that the last attempt is slow."""
        began = self.view.started or 0
        return any(event.kind is EventKind.SLOW and event.opened >= began for event in self.events)

    def label(self, text_style: str = "") -> Text:
        state = self.view.shown_state
        return Text.assemble(
            (f"{glyph(state)} ", style(state)), (one_line(short_name(self.view)), text_style)
        )


class Chart(NamedTuple):
    """Holds a key path as it was read, with the rows to draw."""

    query: ChartQuery
    key_path: KeyPath
    rows: list[ChartRow]
    is_purged: bool = False  # whether retention has deleted the rows
    items: Mapping[int, InstanceView] = {}  # the first items that need a person, by their keys

    @property
    def watched_row(self) -> int | None:
        """Return the key of the key instance's row. An item has no row, so its loop's row stands for it."""
        watched = self.key_path.baseline_view.instance_to_watch
        if watched and watched.key in self.items:
            return self.items[watched.key].loop
        return watched.key if watched else None


def query_for(baseline_view: BaselineView, today: date) -> ChartQuery:
    hour = local_time(baseline_view.cycle, baseline_view.zone).hour if baseline_view.cycle else None
    return ChartQuery(baseline_view.name, None if baseline_view.day == today else baseline_view.day, hour)


def read_chart(workspace: Workspace, query: ChartQuery) -> Chart:
    """Read a chart. An instance that needs a person is always included, even off the key path."""

    def read_key_path(whole: bool) -> KeyPath:
        return workspace.baselines.key_path(
            query.name, query.day, hour=query.hour, what_if=query.what_if, whole=whole, pessimistic=False
        )

    key_path = read_key_path(query.whole)
    blockers_on_path = sum(bar.blocking for bar in key_path.path)
    if not query.whole and len(key_path.baseline_view.blocked_by) > blockers_on_path:
        key_path = read_key_path(whole=True)
    off_path = [bar for bar in key_path.scope if bar.blocking and not bar.on_path]
    bars = key_path.scope if query.whole else [*off_path, *key_path.path]
    views = workspace.instances.get([bar.instance.key for bar in bars])
    stored = {view.key: view for view in views}
    events: dict[int, list[EventView]] = {}
    for event in workspace.events.on_day(query.day):
        if event.instance and event.kind is not EventKind.BASELINE:
            events.setdefault(event.instance.key, []).append(event)
    baseline_view = key_path.baseline_view
    named = filter(None, [baseline_view.instance_to_watch, *baseline_view.blocked_by[:_MOST_NAMED]])
    item_keys = [each.key for each in named if each.key >= FIRST_ITEM_KEY]
    items = {item.key: item for item in workspace.instances.get(item_keys)} if item_keys else {}
    rows = [ChartRow(bar, stored.get(bar.instance.key), events.get(bar.instance.key, ())) for bar in bars]
    is_purged = not rows and workspace.instances.is_purged(key_path.baseline_view.day)
    return Chart(query, key_path, rows, is_purged, items)


def why_not_stored(view: InstanceView, *, blocking: bool) -> str:
    if blocking:
        return f"{view.id} is missing. Backfill its day, or unlink it from its child."
    return f"{view.id} is only planned: its day has not begun."


def remarks(row: ChartRow, now: float) -> list[Text]:
    """Describe a row's state, the most important remark first.

    A remark must still make sense if it is cut at its first comma, as in "took 40m, usually 10m".
    """
    view = row.view
    timing = row.bar.timing
    if rerun := row.bar.rerun:
        ended = f" at {local_time(rerun.finished, view.zone):%H:%M}" if rerun.finished else ""
        return [Text(f"rerun {rerun.state}{ended}", "bold red" if rerun.state in UNSUCCESSFUL else "magenta")]
    if row.bar.instance.dry_run and not view.dry_run:
        return [Text("skipped", "magenta")]
    texts = []
    if row.bar.has_own_fault:
        texts.append(_own_fault(row))
    if row.bar.hazard:
        texts.append(Text(one_line(row.bar.hazard), "bold red" if row.bar.blocking else "magenta"))
    if view.state in (*ACTIVE, State.SUCCEEDED):
        seconds = _last_run_seconds(row, now)
        if seconds is not None:
            texts += _duration_remarks(row, seconds)
    if view.state in PENDING and view.cause is AttemptCause.RETRY:
        texts.append(Text("to be retried", "yellow"))
    if timing.usual is None and view.state is not State.SUCCEEDED:
        texts.append(Text("duration unknown", "magenta"))
    if timing.seconds(SpanKind.CLOCK) >= NOTABLE_SECONDS and view.state in PENDING and view.scheduled > now:
        texts.append(Text(f"not before {local_time(view.scheduled, view.zone):%H:%M}", "dim"))
    if view.dry_run and view.state is not State.SUCCEEDED:
        texts.append(Text("will be skipped", "dim"))
    return texts


def delays(row: ChartRow, now: float) -> dict[SpanKind, str]:
    """Describe the time that a row has lost. The wait for its scheduled time is not a delay."""
    timing = row.bar.timing
    texts = lost_time(timing.spans, now)
    texts.pop(SpanKind.CLOCK, None)
    if SpanKind.FAILED in texts and row.view.state not in UNSUCCESSFUL:
        # Beside an instance that runs again, "failed after 1h" would read as its current state.
        attempts = count(sum(span.kind is SpanKind.FAILED for span in timing.spans), "failed attempt")
        texts[SpanKind.FAILED] = f"lost {short_duration(timing.seconds(SpanKind.FAILED))} to {attempts}"
    return texts


def notes(row: ChartRow, now: float) -> list[Text]:
    """Return what to write beside a row's bar, the most important first.

    An adjusted duration and lost time come before routine remarks.
    """
    timing = row.bar.timing
    all_remarks = remarks(row, now)
    loss_texts = delays(row, now)
    kinds = sorted(loss_texts, key=timing.seconds, reverse=True)
    losses = [Text(loss_texts[kind], "magenta") for kind in kinds]
    important = [each for each in all_remarks if each.style != "dim"]
    is_long = max(timing.usual or 0, timing.finish - timing.start) >= NOTABLE_SECONDS
    is_adjusted = timing.adjustments and is_long and row.view.state is not State.SUCCEEDED
    adjustments = [Text(timing.adjustments, "magenta")] if is_adjusted else []
    return [*important, *adjustments, *losses, *all_remarks]


def _last_run_seconds(row: ChartRow, now: float) -> float | None:
    """Return how long the last attempt has run, or None if it failed and was marked as succeeded."""
    attempts = [span for span in row.bar.timing.spans if span.kind in (SpanKind.RUNNING, SpanKind.FAILED)]
    is_marked = row.view.state is State.SUCCEEDED and attempts and attempts[-1].kind is SpanKind.FAILED
    return None if is_marked else row.view.duration(now)


def _own_fault(row: ChartRow) -> Text:
    view = row.view
    if view.state in UNSUCCESSFUL or view.state is State.KILLING:
        how = end_reason(view)
        names_state = how.startswith(view.state) or (view.items and f" {view.state}" in how.partition(":")[0])
        return Text(how if names_state else f"{view.state}, {how}".rstrip(", "), "bold red")
    return Text("frozen", "bold blue") if view.frozen else Text("missing", "bold red")


def _duration_remarks(row: ChartRow, seconds: float) -> list[Text]:
    usual = row.bar.timing.usual
    running = row.view.state in ACTIVE
    # The forecast's own text, such as "usually 29m; was 18m", is rounded. The two must agree.
    format_usual = rounded_duration if row.bar.timing.adjustments else short_duration
    usually = f", {_usual_word(row)} {format_usual(usual)}" if usual else ""
    if row.is_slow:
        return [Text(f"slow: {short_duration(seconds)}{usually}", "bold yellow")]
    is_overrun = overran(row, seconds)
    if running:
        return [Text(f"{short_duration(seconds)} so far{usually}", "yellow" if is_overrun else "dim")]
    return [Text(f"took {short_duration(seconds)}{usually}", "yellow")] if is_overrun else []


def _usual_word(row: ChartRow) -> str:
    """Return "expected" if the calendar has changed the duration, as in "usually 20m; 48m on Mondays"."""
    timing = row.bar.timing
    unchanged = f"usually {rounded_duration(timing.usual or 0)};"
    return "expected" if timing.adjustments and not timing.adjustments.startswith(unchanged) else "usually"


def overran(row: ChartRow, seconds: float) -> bool:
    """Return whether `seconds` exceeds the row's usual duration by more than days normally vary."""
    usual = row.bar.timing.usual
    return bool(usual and seconds - usual > max(NOTABLE_SECONDS, usual / 4))
