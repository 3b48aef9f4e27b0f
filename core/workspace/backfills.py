"""Previews, starts and cancels backfills, and reports their progress."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import TYPE_CHECKING

from dawnline.core.engine.backfills import (
    action_in_backfill,
    instances_of_open_days,
    instances_to_restore,
    nodes_to_backfill,
    require_backfill,
)
from dawnline.core.engine.changed_values import ChangedValue, changed_values
from dawnline.core.engine.runs import left_out_nodes
from dawnline.core.model.ids import instance_id
from dawnline.core.model.requests import Backfill, CancelBackfill
from dawnline.core.model.states import ACTIVE, UNSUCCESSFUL, ShownState, SkipReason, State
from dawnline.core.scheduling.horizon import days_between
from dawnline.core.scheduling.operations import InstanceAction, Refusal
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import backfills, instances, requests, retention
from dawnline.core.store.backfills import BackfillState, StoredBackfill
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.requests import RequestAnswer, submit_request
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, Request, view_of

if TYPE_CHECKING:
    from dawnline.core.workspace.runs import ProgressCallback, RunResult

__all__ = ["BackfillPreview", "BackfillState", "BackfillView", "Backfills", "DayPreview"]


@dataclass(frozen=True, slots=True)
class DayPreview:
    """Lists the ids of one day's instances, grouped by what the backfill would do to them."""

    day: date
    first_time: list[str]  # will run for the first time
    again: list[str]  # will run again
    under_way: list[str]  # already waiting or running; the backfill only waits for them
    left_alone: dict[str, str]  # will not run; maps each id to the reason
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
    """Says what a backfill would run."""

    backfill: Backfill
    nodes: list[str]
    paused: list[str]  # the paused ones among `nodes`; the backfill will wait for their instances
    days: list[DayPreview]  # in the order in which they will run
    left_out: dict[str, str]  # the nodes downstream that will not run, each with the reason

    @property
    def subject(self) -> str:
        """Return the text that describes this request in the audit trail."""
        subject = f"{self.backfill.first} to {self.backfill.last}{self.backfill.selection}"
        if self.backfill.fresh_params and self.changed_values:
            subject += " with fresh params"
        return subject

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
    def day_groups(self) -> list[tuple[str, str]]:
        """Group consecutive days with the same text. Return pairs such as ("DAY to DAY", "each day: ...")."""
        groups = []
        for text, alike in groupby(self.days, lambda day: day.text):
            first, *rest = (day.day for day in alike)
            if rest:
                groups.append((f"{first} to {rest[-1]}", f"each day: {text}"))
            else:
                groups.append((str(first), text))
        return groups

    @property
    def affected(self) -> list[str]:
        """Return the ids of the instances that will run."""
        return [each for day in self.days for each in (*day.first_time, *day.again)]


@dataclass(frozen=True, slots=True)
class BackfillView:
    """Shows how far a backfill has come."""

    id: int
    request: Request  # who asked for what, when and why
    state: BackfillState
    days: int
    days_done: int
    open_days: list[date]  # the days that have started and have not succeeded
    instances: list[InstanceView]  # of those days
    next_day: date | None  # the first day that has not started

    @property
    def counts(self) -> Counter[ShownState]:
        return Counter(view.shown_state for view in self.instances)


class Backfills:
    """Gives the front ends access to backfills."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def preview(self, backfill: Backfill) -> BackfillPreview:
        with self._state.snapshot() as snapshot:
            numbers = nodes_to_backfill(snapshot.connection, backfill, snapshot.catalog, snapshot.now)
            days = [
                _preview_day(snapshot, day, numbers) for day in days_between(backfill.first, backfill.last)
            ]
        entries = [snapshot.catalog.entries[number] for number in numbers]
        names = [entry.name for entry in entries]
        paused = [entry.name for entry in entries if entry.paused]
        left_out = left_out_nodes(snapshot.catalog, backfill.selection, backfill.first, backfill.last)
        return BackfillPreview(backfill, names, paused, days[::-1] if backfill.reverse else days, left_out)

    def start(self, preview: BackfillPreview, message: str | None = None) -> int:
        """Start the backfill and return its id. It continues whenever an engine is alive."""
        return submit_request(self._state, preview.backfill, preview.subject, message).request

    def recent(self, limit: int = 50) -> list[BackfillView]:
        """Return the latest backfills, newest first, and any older ones that still run."""
        with self._state.snapshot() as snapshot:
            listed = (*backfills.latest(snapshot.connection, limit), *backfills.running(snapshot.connection))
            unique = {backfill.request: backfill for backfill in listed}
            return [_view(snapshot, backfill) for backfill in unique.values()]

    def running(self) -> list[BackfillView]:
        with self._state.snapshot() as snapshot:
            return [_view(snapshot, each) for each in backfills.running(snapshot.connection)]

    def get(self, number: int) -> BackfillView:
        with self._state.snapshot() as snapshot:
            return _view(snapshot, require_backfill(snapshot.connection, number))

    def preview_cancel(self, number: int) -> list[InstanceView]:
        """Return the unstarted instances that cancelling would put back as they were before the backfill."""
        with self._state.snapshot() as snapshot:
            _, to_restore = instances_to_restore(snapshot.connection, number)
            return [view_of(instance, snapshot.catalog) for instance, _ in to_restore]

    def cancel(self, number: int, message: str | None = None) -> RequestAnswer:
        return submit_request(self._state, CancelBackfill(number), f"backfill {number}", message)

    def wait(self, number: int, report: "ProgressCallback") -> "RunResult":
        """Wait until nothing more of the backfill can run. If no engine is alive, run it here."""
        from dawnline.core.workspace.runs import follow, result_if_ended

        def check(snapshot: Snapshot) -> "RunResult | None":
            backfill = require_backfill(snapshot.connection, number)
            open_day_instances = instances_of_open_days(snapshot.connection, backfill)
            stage = f"day {backfill.days_opened} of {len(backfill.days)}"
            result = result_if_ended(
                snapshot, {instance.key for instance in open_day_instances}, report, stage
            )
            unfinished = {
                instance.day for instance in open_day_instances if instance.state is not State.SUCCEEDED
            }
            failed = any(instance.state in UNSUCCESSFUL for instance in open_day_instances)
            # After a failure or a finished day, the engine must still end the backfill or start a new day.
            engine_must_act = failed or not unfinished or len(unfinished) < len(backfill.open_days)
            if result is None or (backfill.state is BackfillState.RUNNING and engine_must_act):
                return None
            opened = backfill.days[: backfill.days_opened]
            all_instances = instances.matching(snapshot.connection, days=opened, nodes=backfill.nodes)
            return replace(
                result, instances=[view_of(instance, snapshot.catalog) for instance in all_instances]
            )

        return follow(self._state, number, check)


def _view(snapshot: Snapshot, backfill: StoredBackfill) -> BackfillView:
    days = backfill.days
    open_day_instances = instances_of_open_days(snapshot.connection, backfill)
    unfinished = {instance.day for instance in open_day_instances if instance.state is not State.SUCCEEDED}
    return BackfillView(
        id=backfill.request,
        request=requests.read(snapshot.connection, backfill.request),
        state=backfill.state,
        days=len(days),
        days_done=backfill.days_opened - len(unfinished),
        open_days=[day for day in backfill.open_days if day in unfinished],
        instances=[view_of(each, snapshot.catalog) for each in open_day_instances if each.day in unfinished],
        next_day=next(iter(days[backfill.days_opened :]), None),
    )


def _preview_day(snapshot: Snapshot, day: date, numbers: list[int]) -> DayPreview:
    catalog = snapshot.catalog
    preview = DayPreview(day, [], [], [], {}, [])
    stored = instances.matching(snapshot.connection, days=[day], nodes=numbers)
    for instance in stored:
        action = action_in_backfill(instance, catalog)
        name = catalog.id_of(instance.key)
        if not isinstance(action, Refusal) and instance.state not in ACTIVE:
            preview.changed_values.extend(changed_values(catalog, [instance]))
        if isinstance(action, Refusal):
            preview.left_alone[name] = str(action)
        elif action is InstanceAction.WAIT and instance.dry_run in (None, SkipReason.CALENDAR):
            preview.under_way.append(name)
        elif instance.has_run:
            preview.again.append(name)
        else:
            preview.first_time.append(name)
    missing_numbers = set(numbers) - {instance.node_number for instance in stored}
    absent = {catalog.entries[number].name for number in missing_numbers}
    # If retention has deleted from this day, an instance that is not stored counts as having run before.
    group = preview.again if retention.is_purged(snapshot.connection, day) else preview.first_time
    for planned in Planner(catalog.project).plan(day, absent, manual=absent):
        zone = catalog.project.nodes[planned.node].timezone
        group.append(instance_id(planned.node, planned.scheduled, zone))
    return preview
