"""Backfills: their previews, their progress, and following one to its end."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import TYPE_CHECKING

from dawnline.core.dispatch.operations import Action, Objection
from dawnline.core.dispatch.requests import Backfill, CancelBackfill
from dawnline.core.dispatch.states import ACTIVE, UNSUCCESSFUL, DryRun, ShownState, State
from dawnline.core.engine.backfills import (
    action_in_backfill,
    backfill_numbered,
    nodes_of,
    open_instances,
    unstarted,
)
from dawnline.core.engine.changed_values import ChangedValue, changed_values
from dawnline.core.engine.runs import left_out_nodes
from dawnline.core.planning.horizon import days_between
from dawnline.core.planning.ids import instance_id
from dawnline.core.planning.planner import Planner
from dawnline.core.store import backfills, instances, purging, requests
from dawnline.core.store.backfills import BackfillState, StoredBackfill
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.asking import Answer, ask
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, Request, view_of

if TYPE_CHECKING:
    from dawnline.core.workspace.runs import Ending, Report

__all__ = ["BackfillPreview", "BackfillState", "BackfillView", "Backfills", "DayPreview"]


@dataclass(frozen=True, slots=True)
class DayPreview:
    """Instance ids, by what would happen to them as things stand now."""

    day: date
    first_time: list[str]
    again: list[str]
    under_way: list[str]  # waiting or running already, and counted as they are
    left_alone: dict[str, str]  # with the reason
    changed_values: list[ChangedValue]  # of the instances that will run again

    @property
    def text(self) -> str:
        parts = {
            "run for the first time": self.first_time,
            "run again": self.again,
            "already waiting or running": self.under_way,
            "left alone": self.left_alone,
        }
        return ", ".join(f"{len(ids)} {what}" for what, ids in parts.items() if ids) or "nothing to run"


@dataclass(frozen=True, slots=True)
class BackfillPreview:
    backfill: Backfill
    nodes: list[str]
    paused: list[str]  # of those nodes: their instances will hold it up
    days: list[DayPreview]  # in the order of their turns
    left_out: dict[str, str]  # the nodes downstream that it does not run, each with the reason

    @property
    def subject(self) -> str:
        subject = f"{self.backfill.first} to {self.backfill.last}{self.backfill.selection}"
        return (
            f"{subject} with fresh params" if self.backfill.fresh_params and self.changed_values else subject
        )

    def with_fresh_params(self, fresh_params: bool) -> "BackfillPreview":
        return replace(self, backfill=replace(self.backfill, fresh_params=fresh_params))

    @property
    def changed_values(self) -> list[ChangedValue]:
        return [change for day in self.days for change in day.changed_values]

    @property
    def warnings(self) -> list[str]:
        return [
            *(f"{name} is paused, and will hold its day until it is resumed" for name in self.paused),
            *(f"{name} is left out: {reason}" for name, reason in self.left_out.items()),
            *(f"{name} {text}" for day in self.days for name, text in day.left_alone.items()),
        ]

    @property
    def stretches(self) -> list[tuple[str, str]]:
        """Runs of days that are alike, each with what happens on one of them."""
        found = []
        for text, alike in groupby(self.days, lambda day: day.text):
            first, *rest = (day.day for day in alike)
            found.append((f"{first} to {rest[-1]}", f"each day: {text}") if rest else (str(first), text))
        return found

    @property
    def affected(self) -> list[str]:
        return [each for day in self.days for each in (*day.first_time, *day.again)]


@dataclass(frozen=True, slots=True)
class BackfillView:
    id: int
    request: Request  # who asked for what, when and why
    state: BackfillState
    days: int
    days_done: int
    open_days: list[date]  # whose turn has come, and that have not succeeded
    instances: list[InstanceView]  # of those days
    next_day: date | None  # the first whose turn has not come

    @property
    def counts(self) -> Counter[ShownState]:
        return Counter(view.shown_state for view in self.instances)


class Backfills:
    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def preview(self, backfill: Backfill) -> BackfillPreview:
        with self._state.look() as look:
            numbers = nodes_of(look.connection, backfill, look.catalog, look.now)
            days = [_day(look, day, numbers) for day in days_between(backfill.first, backfill.last)]
        entries = [look.catalog.entries[number] for number in numbers]
        names, paused = [entry.name for entry in entries], [entry.name for entry in entries if entry.paused]
        left_out = left_out_nodes(look.catalog, backfill.selection, backfill.first, backfill.last)
        return BackfillPreview(backfill, names, paused, days[::-1] if backfill.reverse else days, left_out)

    def start(self, preview: BackfillPreview, message: str | None = None) -> int:
        """Returns its id. It goes on for as long as an engine is alive."""
        return ask(self._state, preview.backfill, preview.subject, message).request

    def recent(self, limit: int = 50) -> list[BackfillView]:
        """Newest first, with any that still run."""
        with self._state.look() as look:
            found = (*backfills.latest(look.connection, limit), *backfills.running(look.connection))
            return [_view(look, each) for each in {each.request: each for each in found}.values()]

    def running(self) -> list[BackfillView]:
        with self._state.look() as look:
            return [_view(look, each) for each in backfills.running(look.connection)]

    def get(self, number: int) -> BackfillView:
        with self._state.look() as look:
            return _view(look, backfill_numbered(look.connection, number))

    def preview_cancel(self, number: int) -> list[InstanceView]:
        """What it would put back as it was. Running attempts go on."""
        with self._state.look() as look:
            return [view_of(instance, look.catalog) for instance, _ in unstarted(look.connection, number)[1]]

    def cancel(self, number: int, message: str | None = None) -> Answer:
        return ask(self._state, CancelBackfill(number), f"backfill {number}", message)

    def wait(self, number: int, report: "Report") -> "Ending":
        """Until nothing more of it can run. With no engine alive, this process is one for it."""

        from dawnline.core.workspace.runs import ending_of, follow

        def check(look: Snapshot) -> "Ending | None":
            backfill = backfill_numbered(look.connection, number)
            found = open_instances(look.connection, backfill)
            stage = f"day {backfill.days_opened} of {len(backfill.days)}"
            ending = ending_of(look, {instance.key for instance in found}, report, stage)
            unfinished = {instance.day for instance in found if instance.state is not State.SUCCEEDED}
            failed = any(instance.state in UNSUCCESSFUL for instance in found)
            engine_is_due = failed or not unfinished or len(unfinished) < len(backfill.open_days)
            if ending is None or (backfill.state is BackfillState.RUNNING and engine_is_due):
                return None
            opened = backfill.days[: backfill.days_opened]
            all_of_it = instances.matching(look.connection, days=opened, nodes=backfill.nodes)
            return replace(ending, instances=[view_of(instance, look.catalog) for instance in all_of_it])

        return follow(self._state, number, check)


def _view(look: Snapshot, backfill: StoredBackfill) -> BackfillView:
    days, found = backfill.days, open_instances(look.connection, backfill)
    unfinished = {instance.day for instance in found if instance.state is not State.SUCCEEDED}
    return BackfillView(
        id=backfill.request,
        request=requests.read(look.connection, backfill.request),
        state=backfill.state,
        days=len(days),
        days_done=backfill.days_opened - len(unfinished),
        open_days=[day for day in backfill.open_days if day in unfinished],
        instances=[view_of(each, look.catalog) for each in found if each.day in unfinished],
        next_day=next(iter(days[backfill.days_opened :]), None),
    )


def _day(look: Snapshot, day: date, numbers: list[int]) -> DayPreview:
    catalog, preview = look.catalog, DayPreview(day, [], [], [], {}, [])
    stored = instances.matching(look.connection, days=[day], nodes=numbers)
    for instance in stored:
        action, name = action_in_backfill(instance, catalog), catalog.id_of(instance.key)
        if not isinstance(action, Objection) and instance.state not in ACTIVE:
            preview.changed_values.extend(changed_values(catalog, [instance]))
        if isinstance(action, Objection):
            preview.left_alone[name] = str(action)
        elif action is Action.WAIT and instance.dry_run in (None, DryRun.CALENDAR):
            preview.under_way.append(name)
        else:
            (preview.again if instance.has_run else preview.first_time).append(name)
    absent = {catalog.entries[n].name for n in set(numbers) - {instance.node_number for instance in stored}}
    unstored = preview.again if purging.is_purged(look.connection, day) else preview.first_time
    for planned in Planner(catalog.project).plan(day, absent, manual=absent):
        zone = catalog.project.nodes[planned.node].timezone
        unstored.append(instance_id(planned.node, planned.scheduled, zone))
    return preview
