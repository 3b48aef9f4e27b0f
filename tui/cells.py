"""The few words in which the console tells of an instance."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from rich.text import Text

from dawnline.core.dispatch.states import ACTIVE, PENDING, UNSUCCESSFUL, Cause, ShownState, State
from dawnline.core.plain_text import one_line
from dawnline.core.planning.ids import local_time
from dawnline.core.project.durations import format_duration
from dawnline.core.workspace.views import AttemptView, InstanceView, Link
from dawnline.tui.states import SKIP_REASONS, WORST_FIRST, badge, glyph, style
from dawnline.tui.widgets.bar import first_fitting
from dawnline.tui.widgets.lines import abridged, notice

STATE_WIDTH = 11
OTHER_DAYS = "[ and ] change the day, and t goes to today."


class Count(NamedTuple):
    number: int
    word: str
    glyph: str
    style: str


def moment(instant: float, zone: str, beside: float, *, seconds: bool = False) -> str:
    """The time of day, with the date if that is not the date of `beside`."""
    local = local_time(instant, zone)
    day = "" if local.date() == local_time(beside, zone).date() else f"{local:%m-%d} "
    return day + local.strftime("%H:%M:%S" if seconds else "%H:%M")


def day_title(day: date, today: date) -> Text:
    distance = (day - today).days
    near = {0: "today", -1: "yesterday", 1: "tomorrow"}.get(distance, f"{distance:+} days")
    return Text.assemble((f"{day:%a %Y-%m-%d}", "bold"), (f" {near}", "magenta" if distance else "dim"))


def day_with_counts(day: Text, counts: Sequence[Count], room: int) -> Text:
    """If room is short, the counts lose their words from the last to the first."""

    def line(worded: int) -> Text:
        parts = (
            Text(f"{each.glyph} {each.number:,}" + f" {each.word}" * (place < worded), each.style)
            for place, each in enumerate(counts)
        )
        return Text("  ").join([day, *parts])

    return first_fitting(room, *map(line, range(len(counts), -1, -1)))


def purged(day: date) -> Text:
    return notice(
        f"Retention has deleted {day}",
        f"`retention` in dawnline.yaml says how long days are kept.\n{OTHER_DAYS}",
    )


def took(instance: InstanceView, now: float) -> str:
    seconds = instance.duration(now)
    if seconds is None or instance.state in PENDING:
        return ""
    return format_duration(int(seconds) if instance.state in ACTIVE else seconds)


def ending(ended: InstanceView | AttemptView) -> str:
    return one_line(ended.reason or (f"exit code {ended.exit_code}" if ended.exit_code else ""))


def note(instance: InstanceView, zone: str, now: float, *, served: bool) -> Text:
    """Its flags, and what its state alone does not tell. `served` is whether an engine is live."""
    parts = []
    if instance.frozen:
        parts.append(Text("frozen", "bold blue"))
    if instance.dry_run:
        is_over = instance.state is State.SUCCEEDED
        parts.append(Text(SKIP_REASONS[instance.dry_run] if is_over else "will be skipped", "dim"))
    elif instance.ran_early(now):
        parts.append(Text("ran early", "bold red"))
    if instance.state is State.RUNNING and instance.kind == "check":
        parts.append(Text("polling", "dim") if served else Text("not polled", "magenta"))
    elif instance.state not in PENDING:
        parts.append(Text(ending(instance), "" if instance.state in UNSUCCESSFUL else "dim"))
    elif instance.cause is Cause.RETRY:
        parts.append(Text(f"retry at {moment(instance.due, zone, now)}", "magenta"))
    elif instance.due > now and not parts:
        parts.append(Text(f"in {format_duration(-((now - instance.due) // 60) * 60)}", "dim"))
    elif served and instance.state is State.WAITING and not parts:
        parts.append(Text("for its parents", "dim"))
    if instance.cause not in (Cause.SCHEDULE, Cause.RETRY) and instance.state not in UNSUCCESSFUL:
        parts.append(Text(instance.cause.value, "dim"))
    return Text(" · ").join(part for part in parts if part)


def state_of(instance: InstanceView | None) -> Text:
    return badge(instance.shown_state) if instance else Text("– absent", "dim")


def tally(counts: Counter[ShownState]) -> Text:
    return Text("  ").join(Text(f"{glyph(s)} {counts[s]:,}", style(s)) for s in WORST_FIRST if counts[s])


def origin(link: Link) -> Text:
    return Text.assemble((one_line(link.origin), "dim"), (f" · {link.note}" if link.note else "", "magenta"))


def title(instance: InstanceView, room: int | None = None) -> Text:
    """If `room` is short, the name gives way and the state stays."""
    node, _, when = instance.id.rpartition("@")
    name, state = Text.assemble((one_line(node), "bold"), (f"@{when}", "dim")), badge(instance.shown_state)
    return Text.assemble(name if room is None else abridged(name, room - state.cell_len - 2), "  ", state)


def has_findings(instance: InstanceView) -> bool:
    """Whether it is a comparison that failed because the data differs."""
    return instance.kind == "compare" and instance.state is State.FAILED and instance.exit_code == 1


def next_steps(instance: InstanceView | None) -> list[tuple[str, str | None]]:
    """The footer's hints for an instance: what one is likely to want in its state."""
    if instance is None:
        return []
    names: tuple[str, ...] = ("log", "rerun", "rerun_downstream")
    labels: dict[str, str] = {}
    if instance.state is State.KILLING:
        names = ("log", "rerun")
    elif instance.state in ACTIVE:
        names = ("log", "probe", "kill") if instance.kind == "check" else ("log", "kill")
    elif instance.state in PENDING:
        names = ("why",) if instance.frozen else ("why", "freeze")
    elif has_findings(instance):
        names = ("report", "parents", "log", "rerun")
        labels = {"report": "differences", "parents": "producers"}
    elif instance.dry_run and instance.state is State.SUCCEEDED:
        names = ()  # it has no log, and a rerun is refused
    elif instance.state is not State.SUCCEEDED:
        names = ("log", "rerun", "mark_success")
    elif instance.kind == "compare":
        names = ("report", *names)
    thaw: list[tuple[str, str | None]] = [("freeze", "unfreeze")] if instance.frozen else []
    return [*((name, labels.get(name)) for name in names), *thaw]
