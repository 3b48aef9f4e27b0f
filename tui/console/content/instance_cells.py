"""Describes an instance in a few words, for the cells of lists and for titles."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from math import ceil
from typing import NamedTuple

from rich.text import Text

from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import literal_text, one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.instance import WARNING
from dawnline.core.model.pauses import Pause
from dawnline.core.model.states import (
    ACTIVE,
    PENDING,
    UNSUCCESSFUL,
    AttemptCause,
    ShownState,
    SkipReason,
    State,
)
from dawnline.core.workspace.views import AttemptView, EdgeView, InstanceView
from dawnline.tui.console.content.flow_facts import short_progress
from dawnline.tui.console.content.pause_cells import paused_note
from dawnline.tui.console.widgets.bar import first_fitting
from dawnline.tui.console.widgets.lines import notice, shorten_name
from dawnline.tui.formatting.states import WARNING_LOOK, WORST_FIRST, badge_of, glyph, shown_reason, style

STATE_WIDTH = 11
CHANGE_DAY_HINT = "Press [ or ] to change the day, or t to go to today."
_USUAL_CAUSES = (AttemptCause.SCHEDULE, AttemptCause.RETRY)
_CAUSE_TEXTS = {
    AttemptCause.RUN: "manual run",
    AttemptCause.IMPORT: "imported",
    AttemptCause.TRIGGER: "triggered",
}


class SummaryCount(NamedTuple):
    """Holds one count in a day's summary line, such as "✗ 2 failed"."""

    number: int
    word: str
    glyph: str
    style: str


def time_text(instant: float, zone: str, reference: float, *, seconds: bool = False) -> str:
    """Return the time of day. The date is added if it differs from the date of `reference`."""
    local = local_time(instant, zone)
    day = "" if local.date() == local_time(reference, zone).date() else f"{local:%m-%d} "
    return day + local.strftime("%H:%M:%S" if seconds else "%H:%M")


def day_title(day: date, today: date) -> Text:
    distance = (day - today).days
    relative = {0: "today", -1: "yesterday", 1: "tomorrow"}.get(distance, f"{distance:+} days")
    return Text.assemble((f"{day:%a %Y-%m-%d}", "bold"), (f" {relative}", "magenta" if distance else "dim"))


def day_with_counts(day: Text, counts: Sequence[SummaryCount], room: int) -> Text:
    """Return a day's summary line. If room is short, the counts lose their words, the last one first."""

    def line(word_count: int) -> Text:
        parts = (
            Text(
                f"{each.glyph} {each.number:,}" + (f" {each.word}" if index < word_count else ""), each.style
            )
            for index, each in enumerate(counts)
        )
        return Text("  ").join([day, *parts])

    return first_fitting(room, *map(line, range(len(counts), -1, -1)))


def deleted_day_notice(day: date) -> Text:
    return notice(
        f"Retention has deleted {day}",
        f"`retention` in dawnline.yaml says how long days are kept.\n{CHANGE_DAY_HINT}",
    )


def duration_text(instance: InstanceView, now: float) -> str:
    seconds = instance.duration(now)
    if seconds is None or instance.state in PENDING:
        return ""
    return format_duration(int(seconds) if instance.state in ACTIVE else seconds)


def cause_text(cause: AttemptCause) -> str:
    """Say what started an attempt."""
    return _CAUSE_TEXTS.get(cause, cause.value)


def end_reason(ended: InstanceView | AttemptView) -> str:
    return one_line(
        shown_reason(ended.state, ended.reason) or (f"exit code {ended.exit_code}" if ended.exit_code else "")
    )


def node_and_item(instance: InstanceView) -> str:
    """Return the node's name, and for an item also its value, as in `export[eu]`."""
    return instance.node if instance.item is None else f"{instance.node}[{literal_text(instance.item)}]"


def short_name(instance: InstanceView) -> str:
    """Return a name for a list that shows no ids, such as `export`, `export[eu]` or `export@run-42`."""
    return node_and_item(instance) if instance.run is None else literal_text(instance.id)


def instance_note(
    instance: InstanceView,
    zone: str,
    now: float,
    *,
    has_engine: bool,
    item_counts: Counter[State] | None = None,
    held_nodes: Mapping[str, Pause] | None = None,
) -> Text:
    """Return an instance's flags, and what its state alone does not say.

    `has_engine` says whether an engine is live. `item_counts` is given for a loop that shows its progress.
    `held_nodes` has the pause that holds each node now.
    """
    parts = []
    if instance.frozen:
        parts.append(Text("frozen", "bold blue"))
    if instance.dry_run:
        is_over = instance.state is State.SUCCEEDED
        parts.append(Text(one_line(instance.skip_reason or "") if is_over else "will be skipped", "dim"))
    elif instance.ran_early(now):
        parts.append(Text("ran early", "bold red"))
    if pause := pause_holding(instance, held_nodes or {}, now):
        parts.append(paused_note(pause))
    if instance.wants_full_refresh:
        parts.append(Text("full refresh", "magenta"))
    if item_counts:
        parts.append(short_progress(item_counts))
    elif instance.items is not None and instance.state not in PENDING and not instance.reason:
        parts.append(Text(count(instance.items, "item"), "dim"))
    elif instance.dry_run is SkipReason.CONDITION:
        pass  # Its reason is the explanation above.
    elif instance.state is State.RUNNING and task_kind(instance.kind).is_polled:
        parts.append(Text("polling", "dim") if has_engine else Text("not polled", "magenta"))
    elif instance.has_warning:
        parts.append(Text(end_reason(instance).removeprefix(WARNING), WARNING_LOOK[1]))
    elif instance.state not in PENDING:
        parts.append(Text(end_reason(instance), "" if instance.state in UNSUCCESSFUL else "dim"))
    elif instance.cause is AttemptCause.RETRY:
        parts.append(Text(f"retry at {time_text(instance.due, zone, now)}", "magenta"))
    elif instance.due > now and not parts:
        minutes = ceil((instance.due - now) / 60)
        parts.append(Text(f"in {format_duration(minutes * 60)}", "dim"))
    elif has_engine and instance.state is State.WAITING and instance.item is None and not parts:
        parts.append(Text("for its parents", "dim"))
    if instance.item is not None:  # Its loop has the cause. On a narrow screen, items have no TRY column.
        parts.append(Text(f"try {instance.attempts}" if instance.attempts > 1 else "", "dim"))
    elif instance.cause not in _USUAL_CAUSES and instance.state not in UNSUCCESSFUL and not item_counts:
        parts.append(Text(cause_text(instance.cause), "dim"))
    return Text(" · ").join(part for part in parts if part)


def pause_holding(instance: InstanceView, held_nodes: Mapping[str, Pause], now: float) -> Pause | None:
    """Return the pause that keeps the instance from starting now, or that will when it is due."""
    pause = held_nodes.get(instance.node)
    if pause is None or instance.state not in PENDING or instance.dry_run:
        return None
    return pause if pause.until is None or max(now, instance.due) < pause.until else None


def is_failing(instance: InstanceView) -> bool:
    """Return whether the instance has failed, even if it will be retried."""
    is_retrying = instance.state in PENDING and instance.cause is AttemptCause.RETRY
    return instance.state is State.FAILED or is_retrying


def state_badge(instance: InstanceView | None) -> Text:
    return badge_of(instance) if instance else Text("– absent", "dim")


def state_counts(counts: Counter[ShownState]) -> Text:
    return Text("  ").join(Text(f"{glyph(s)} {counts[s]:,}", style(s)) for s in WORST_FIRST if counts[s])


def edge_origin(edge: EdgeView) -> Text:
    return Text.assemble((one_line(edge.origin), "dim"), (f" · {edge.note}" if edge.note else "", "magenta"))


def title(instance: InstanceView, room: int | None = None) -> Text:
    """Return an instance's id and state. If `room` is short, the id is cut and the state stays whole."""
    node, _, when = instance._replace(item=None).id.rpartition("@")
    name = Text.assemble((one_line(node), "bold"), (f"@{when}", "dim"))
    if instance.item is not None:
        name.append(f"[{literal_text(instance.item)}]", "bold")
    state = badge_of(instance)
    return Text.assemble(name if room is None else shorten_name(name, room - state.cell_len - 2), "  ", state)


def found_differences(instance: InstanceView) -> bool:
    """Return whether the instance is a comparison that failed because the data differs."""
    return (
        instance.state is State.FAILED and instance.exit_code == 1 and task_kind(instance.kind).leaves_report
    )


def instance_hints(instance: InstanceView | None) -> list[tuple[str, str | None]]:
    """Return footer hints for the actions that are most useful in the instance's state."""
    if instance is None:
        return []
    names: tuple[str, ...] = ("log", "rerun", "rerun_downstream")
    labels: dict[str, str] = {}
    if instance.state is State.KILLING:
        names = ("log", "rerun")
    elif instance.state in ACTIVE:
        names = ("log", "probe", "kill") if task_kind(instance.kind).is_polled else ("log", "kill")
    elif instance.state in PENDING:
        names = ("why",) if instance.frozen else ("why", "freeze")
    elif found_differences(instance):
        names = ("report", "parents", "log", "rerun")
        labels = {"report": "differences", "parents": "producers"}
    elif instance.dry_run is SkipReason.CONDITION:
        names = ("why", "rerun")
    elif instance.dry_run and instance.state is State.SUCCEEDED:
        names = ()  # It has no log, and a rerun would be refused.
    elif instance.state is not State.SUCCEEDED:
        names = ("log", "rerun", "mark_success")
    elif task_kind(instance.kind).leaves_report:
        names = ("report", *names)
    hints = [(name, labels.get(name)) for name in names]
    if instance.frozen:
        hints.append(("freeze", "unfreeze"))
    return hints
