"""The rows of a Gantt chart: reading them, and what there is to say of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from rich.text import Text

from dawnline.core.baselines.events import EventKind
from dawnline.core.baselines.spans import SpanKind
from dawnline.core.dispatch.states import ACTIVE, PENDING, UNSUCCESSFUL, Cause, State
from dawnline.core.plain_text import one_line
from dawnline.core.planning.ids import local_time
from dawnline.core.workspace.baselines import Bar, KeyPath, Outlook
from dawnline.core.workspace.events import EventView
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.cells import ending
from dawnline.tui.span_text import WORTH_TELLING, lost_time, short
from dawnline.tui.states import glyph, style


@dataclass(frozen=True, slots=True)
class Question:
    """Which key path to read."""

    name: str
    day: date | None = None  # today, whichever that is
    hour: int | None = None  # of an hourly baseline; otherwise its worst cycle
    what_if: tuple[str, ...] = ()
    whole: bool = False


class Lane(NamedTuple):
    bar: Bar  # under a what-if, its instance is as supposed
    stored: InstanceView | None
    events: Sequence[EventView]

    @property
    def key(self) -> int:
        return self.bar.instance.key

    @property
    def view(self) -> InstanceView:
        return self.stored or self.bar.instance

    @property
    def begun(self) -> bool:
        """Whether its start is a fact rather than a forecast."""
        state = self.bar.instance.state
        return state in (State.RUNNING, State.SUCCEEDED) or (state is State.KILLING and not self.bar.blocking)

    @property
    def is_slow(self) -> bool:
        """Whether an event says so of its last attempt."""
        began = self.view.started or 0
        return any(event.kind is EventKind.SLOW and event.opened >= began for event in self.events)

    @property
    def is_hung(self) -> bool:
        """A check that polls for long is not at fault itself."""
        return self.view.state is State.RUNNING and self.view.kind != "check" and self.is_slow

    def label(self, look: str = "") -> Text:
        state = self.view.shown_state
        return Text.assemble((f"{glyph(state)} ", style(state)), (one_line(self.view.node), look))


class Chart(NamedTuple):
    question: Question
    found: KeyPath
    lanes: list[Lane]
    is_purged: bool = False  # it has no lanes because retention has deleted them


def question_about(outlook: Outlook, today: date) -> Question:
    hour = local_time(outlook.cycle, outlook.zone).hour if outlook.cycle else None
    return Question(outlook.name, None if outlook.day == today else outlook.day, hour)


def read_chart(workspace: Workspace, question: Question) -> Chart:
    """What needs a person is always in it, even if it is off the key path."""

    def ask(whole: bool) -> KeyPath:
        return workspace.baselines.key_path(
            question.name, question.day, hour=question.hour, what_if=question.what_if, whole=whole
        )

    found = ask(question.whole)
    if not question.whole and len(found.outlook.blocked_by) > sum(bar.blocking for bar in found.path):
        found = ask(True)
    aside = [bar for bar in found.scope if bar.blocking and not bar.on_path]
    bars = found.scope if question.whole else [*aside, *found.path]
    views = workspace.instances.get([bar.instance.key for bar in bars])
    stored = {view.key: view for view in workspace.comparisons.explained(views)}
    events: dict[int, list[EventView]] = {}
    for event in workspace.events.on_day(question.day):
        if event.instance and event.kind is not EventKind.BASELINE:
            events.setdefault(event.instance.key, []).append(event)
    lanes = [Lane(bar, stored.get(bar.instance.key), events.get(bar.instance.key, ())) for bar in bars]
    return Chart(question, found, lanes, not lanes and workspace.instances.is_purged(found.outlook.day))


def why_not_stored(view: InstanceView, *, blocking: bool) -> str:
    if blocking:
        return f"{view.id} is missing. Backfill its day, or unlink it from its child."
    return f"{view.id} is only planned: its day has not begun."


def remarks(lane: Lane, now: float) -> list[Text]:
    """Describe its state, the most important thing first. The text before a comma can stand alone."""
    view, timing = lane.view, lane.bar.timing
    if rerun := lane.bar.rerun:
        ended = f" at {local_time(rerun.finished, view.zone):%H:%M}" if rerun.finished else ""
        return [Text(f"rerun {rerun.state}{ended}", "bold red" if rerun.state in UNSUCCESSFUL else "magenta")]
    if lane.bar.instance.dry_run and not view.dry_run:
        return [Text("skipped", "magenta")]
    found = []
    if lane.bar.hazard:
        found.append(Text(one_line(lane.bar.hazard), "bold red" if lane.bar.blocking else "magenta"))
    elif lane.bar.blocking:
        found.append(_holdup(lane))
    if view.state in (*ACTIVE, State.SUCCEEDED) and (ran := _last_run(lane, now)) is not None:
        found += _pace(lane, ran)
    if view.state in PENDING and view.cause is Cause.RETRY:
        found.append(Text("to be retried", "yellow"))
    if timing.usual is None and view.state is not State.SUCCEEDED:
        found.append(Text("duration unknown", "magenta"))
    if timing.seconds(SpanKind.CLOCK) >= WORTH_TELLING and view.state in PENDING and view.scheduled > now:
        found.append(Text(f"not before {local_time(view.scheduled, view.zone):%H:%M}", "dim"))
    if view.dry_run and view.state is not State.SUCCEEDED:
        found.append(Text("will be skipped", "dim"))
    return found


def notes(lane: Lane, now: float) -> list[Text]:
    """Return what to write beside its bar, the most important first. Lost time goes before the routine."""
    timing, found = lane.bar.timing, remarks(lane, now)
    texts = lost_time(timing.spans, now)
    texts.pop(SpanKind.CLOCK, None)
    kinds = sorted(texts, key=timing.seconds, reverse=True)
    losses = [Text(texts[kind], "magenta") for kind in kinds]
    return [*(each for each in found if each.style != "dim"), *losses, *found]


def _last_run(lane: Lane, now: float) -> float | None:
    """Return how long its last attempt has run. A failed attempt that was marked as succeeded has no pace."""
    attempts = [span for span in lane.bar.timing.spans if span.kind in (SpanKind.RUNNING, SpanKind.FAILED)]
    is_marked = lane.view.state is State.SUCCEEDED and attempts and attempts[-1].kind is SpanKind.FAILED
    return None if is_marked else lane.view.duration(now)


def _holdup(lane: Lane) -> Text:
    view = lane.view
    if view.state in UNSUCCESSFUL or view.state is State.KILLING:
        how = ending(view)
        return Text(how if how.startswith(view.state) else f"{view.state}, {how}".rstrip(", "), "bold red")
    return Text("frozen", "bold blue") if view.frozen else Text("missing", "bold red")


def _pace(lane: Lane, ran: float) -> list[Text]:
    usual, running = lane.bar.timing.usual, lane.view.state in ACTIVE
    usually = f", usually {short(usual)}" if usual else ""
    if lane.is_slow:
        return [Text(f"slow: {short(ran)}{usually}", "bold yellow")]
    over = overran(lane, ran)
    if running:
        return [Text(f"{short(ran)} so far{usually}", "yellow" if over else "dim")]
    return [Text(f"took {short(ran)}{usually}", "yellow")] if over else []


def overran(lane: Lane, ran: float) -> bool:
    """By more than the scatter of ordinary nights."""
    usual = lane.bar.timing.usual
    return bool(usual and ran - usual > max(WORTH_TELLING, usual / 4))
