"""Previews, starts, resumes and cancels backfills, and reports their progress."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

from dawnline.core.common.command_hints import command_line
from dawnline.core.engine.backfill_days import days_that_can_go_on, held_by_failure, unfinished_on
from dawnline.core.engine.backfills import (
    instances_of_open_days,
    instances_to_restore,
    require_backfill,
)
from dawnline.core.model.requests import Backfill, CancelBackfill, ResumeBackfill
from dawnline.core.model.states import UNSUCCESSFUL, ShownState, State
from dawnline.core.store import backfills, instances, requests
from dawnline.core.store.backfills import BackfillState, StoredBackfill
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.requests import RequestAnswer, submit_request
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, Request, view_of

if TYPE_CHECKING:
    from dawnline.core.workspace.backfill_previews import BackfillPreview
    from dawnline.core.workspace.runs import ProgressCallback, RunResult

__all__ = ["BackfillState", "BackfillView", "Backfills"]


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
    failed_days: list[date]  # the open days with an unsuccessful instance, of which nothing more can run
    blocked_days: list[date]  # the open days of which all that is left waits for a failure elsewhere
    parallel: int
    keep_going: bool
    slots: int | None

    @property
    def can_resume(self) -> bool:
        is_running = self.state is BackfillState.RUNNING
        return self.state is BackfillState.FAILED or (is_running and bool(self.failed_days))

    @property
    def resume_command(self) -> str | None:
        return command_line("backfill", "--resume", str(self.id)) if self.can_resume else None

    @property
    def days_in_progress(self) -> list[date]:
        """The open days that no failure has stopped."""
        stopped = {*self.failed_days, *self.blocked_days}
        return [day for day in self.open_days if day not in stopped]

    @property
    def counts(self) -> Counter[ShownState]:
        return Counter(view.shown_state for view in self.instances)


class Backfills:
    """Gives the front ends access to backfills."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def preview(self, request: Backfill | ResumeBackfill) -> "BackfillPreview":
        from dawnline.core.workspace.backfill_previews import preview_resume, preview_start

        with self._state.snapshot() as snapshot:
            if isinstance(request, ResumeBackfill):
                return preview_resume(self._state, snapshot, request)
            return preview_start(self._state, snapshot, request)

    def start(self, preview: "BackfillPreview", message: str | None = None) -> int:
        """Start or resume the backfill, and return its id. It continues whenever an engine is alive."""
        answer = submit_request(self._state, preview.resume or preview.backfill, preview.subject, message)
        return preview.resume.backfill if preview.resume else answer.request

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
            is_running = backfill.state is BackfillState.RUNNING
            days = backfill.active_days if is_running else backfill.open_days
            found = instances.matching(snapshot.connection, days=days, nodes=backfill.nodes)
            stage = f"day {backfill.days_opened - len(backfill.days_to_resume)} of {len(backfill.days)}"
            result = result_if_ended(snapshot, {instance.key for instance in found}, report, stage)
            if result is None or (is_running and _engine_must_act(snapshot, backfill)):
                return None
            opened = backfill.days[: backfill.days_opened]
            all_instances = instances.matching(snapshot.connection, days=opened, nodes=backfill.nodes)
            return replace(
                result, instances=[view_of(instance, snapshot.catalog) for instance in all_instances]
            )

        return follow(self._state, number, check)


def _engine_must_act(snapshot: Snapshot, backfill: StoredBackfill) -> bool:
    """Return whether the engine has yet to close, stop or open a day of a running backfill, or to end it."""
    active_days = backfill.active_days
    if not active_days or (len(active_days) < backfill.parallel and backfill.days_to_come):
        return True
    unfinished = unfinished_on(snapshot.connection, backfill, active_days)
    held: set[int] = set()
    if backfill.keep_going:
        held = held_by_failure(snapshot.connection, snapshot.catalog, unfinished, backfill)
    elif any(instance.state in UNSUCCESSFUL for instance in unfinished):
        return True
    return days_that_can_go_on(unfinished, held) != set(active_days)


def _view(snapshot: Snapshot, backfill: StoredBackfill) -> BackfillView:
    found = instances_of_open_days(snapshot.connection, backfill)
    unfinished = [instance for instance in found if instance.state is not State.SUCCEEDED]
    unfinished_days = {instance.day for instance in unfinished}
    held = held_by_failure(snapshot.connection, snapshot.catalog, unfinished)
    stopped_days = unfinished_days - days_that_can_go_on(unfinished, held) - set(backfill.days_to_resume)
    if backfill.state is BackfillState.CANCELLED:
        # The cancel has put old successes back and killed other instances. Neither is the backfill's result.
        unfinished_days.update(backfill.stopped_days)
        stopped_days &= set(backfill.stopped_days)
    failed_days = stopped_days & {each.day for each in unfinished if each.state in UNSUCCESSFUL}
    return BackfillView(
        id=backfill.request,
        request=requests.read(snapshot.connection, backfill.request),
        state=backfill.state,
        days=len(backfill.days),
        days_done=backfill.days_opened - len(unfinished_days),
        open_days=[day for day in backfill.open_days if day in unfinished_days],
        instances=[view_of(each, snapshot.catalog) for each in found if each.day in unfinished_days],
        next_day=next(iter(backfill.days[backfill.days_opened :]), None),
        failed_days=sorted(failed_days),
        blocked_days=sorted(stopped_days - failed_days),
        parallel=backfill.parallel,
        keep_going=bool(backfill.keep_going),
        slots=backfill.slots,
    )
