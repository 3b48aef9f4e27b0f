"""Works out what starting or resuming a backfill would do."""

from dataclasses import dataclass, field, replace
from datetime import date
from itertools import groupby

from dawnline.core.engine.backfill_days import (
    action_on_resumed_day,
    actions_on_new_day,
    instances_to_take_over,
)
from dawnline.core.engine.backfill_resumes import resumed_backfill
from dawnline.core.engine.backfills import new_backfill
from dawnline.core.engine.changed_values import ChangedValue, changed_values
from dawnline.core.engine.runs import left_out_nodes
from dawnline.core.model.ids import instance_id
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.requests import Backfill, ResumeBackfill, Selection
from dawnline.core.model.states import ACTIVE, SkipReason, State
from dawnline.core.scheduling.operations import InstanceAction, Refusal
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import instances, pauses, retention
from dawnline.core.store.backfills import StoredBackfill
from dawnline.core.store.snapshot import Snapshot, Store
from dawnline.core.workspace.backfill_estimates import (
    BackfillEstimate,
    DayWork,
    WorkSample,
    estimate_backfill,
)
from dawnline.core.workspace.backfill_slots import SlotSharing, slot_sharing

_NOT_STORED_YET = 0  # the number of a backfill that is only previewed


@dataclass(frozen=True, slots=True)
class DayPreview:
    """Lists the ids of one day's instances, grouped by what the backfill would do to them."""

    day: date
    first_time: list[str]  # will run for the first time
    again: list[str]  # will run again
    under_way: list[str]  # already waiting or running; the backfill only waits for them
    left_alone: dict[str, str]  # will not run; maps each id to the reason
    changed_values: list[ChangedValue]  # of the instances that will run again
    kept: list[str] = field(default_factory=list)  # have succeeded, so a resume does not repeat them
    full_refreshes: list[str] = field(default_factory=list)  # wait for one, and become ordinary runs

    @property
    def text(self) -> str:
        parts = {
            "run for the first time": self.first_time,
            "run again": self.again,
            "already waiting or running": self.under_way,
            "already succeeded": self.kept,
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
    estimate: BackfillEstimate
    sharing: SlotSharing
    pauses: list[str]  # what is paused with no end, and holds some of `nodes`
    resume: ResumeBackfill | None = None  # For a resume, `backfill` shows the options that will apply.
    stops_again: date | None = None  # Without keep_going, a resume ends at this day, which it cannot fix.

    @property
    def subject(self) -> str:
        """Return the text that describes this request in the audit trail."""
        subject = f"{self.backfill.first} to {self.backfill.last}{self.backfill.selection}"
        if self.resume:
            subject = f"resume of backfill {self.resume.backfill}, {subject}"
        if self.backfill.fresh_params and self.changed_values:
            subject += " with fresh params"
        return subject

    def with_fresh_params(self, fresh_params: bool) -> "BackfillPreview":
        resume = self.resume and replace(self.resume, fresh_params=fresh_params)
        return replace(self, backfill=replace(self.backfill, fresh_params=fresh_params), resume=resume)

    @property
    def changed_values(self) -> list[ChangedValue]:
        return [change for day in self.days for change in day.changed_values]

    @property
    def warnings(self) -> list[str]:
        stops = f"it will stop again at {self.stops_again}; with --keep-going, the other days run"
        return [
            *([stops] if self.stops_again else []),
            *self.sharing.warnings,
            *(f"{name} is paused, and the duration assumes that it is resumed now" for name in self.pauses),
            *(f"{name} is paused, and will hold its day until it is resumed" for name in self.paused),
            *(f"{name} is left out: {reason}" for name, reason in self.left_out.items()),
            *(f"{name} {text}" for day in self.days for name, text in day.left_alone.items()),
            *(f"{name} will no longer be a full refresh" for day in self.days for name in day.full_refreshes),
        ]

    @property
    def day_groups(self) -> list[tuple[str, str]]:
        """Group consecutive days with the same text. Return pairs such as ("DAY to DAY", "each day: ...")."""
        groups = []
        step = -1 if self.backfill.reverse else 1

        def group_key(place: int) -> tuple[str, int]:
            day = self.days[place]
            return day.text, day.day.toordinal() - step * place  # A gap in the days changes the number.

        for (text, _), places in groupby(range(len(self.days)), group_key):
            first, *rest = (self.days[place].day for place in places)
            if rest:
                groups.append((f"{first} to {rest[-1]}", f"each day: {text}"))
            else:
                groups.append((str(first), text))
        return groups

    @property
    def affected(self) -> list[str]:
        """Return the ids of the instances that will run."""
        return [each for day in self.days for each in (*day.first_time, *day.again)]


def preview_start(store: Store, snapshot: Snapshot, request: Backfill) -> BackfillPreview:
    backfill = new_backfill(snapshot.connection, request, _NOT_STORED_YET, snapshot.catalog, snapshot.now)
    return _preview(store, snapshot, request, backfill)


def preview_resume(store: Store, snapshot: Snapshot, resume: ResumeBackfill) -> BackfillPreview:
    backfill = resumed_backfill(snapshot.connection, snapshot.catalog, resume)
    options = Backfill(
        backfill.first,
        backfill.last,
        Selection(),
        backfill.parallel,
        backfill.reverse,
        bool(backfill.fresh_params),
        bool(backfill.keep_going),
        backfill.slots,
    )
    preview = _preview(store, snapshot, options, backfill)
    unfixed = (day.day for day in preview.days[:-1] if day.left_alone and day.day in backfill.days_to_resume)
    return replace(preview, resume=resume, stops_again=None if backfill.keep_going else next(unfixed, None))


def _preview(
    store: Store, snapshot: Snapshot, request: Backfill, backfill: StoredBackfill
) -> BackfillPreview:
    catalog = snapshot.catalog
    reader = _DayReader(snapshot, backfill)
    days = [reader.read(day) for day in backfill.days_to_come]
    entries = [catalog.entries[number] for number in backfill.nodes]
    return BackfillPreview(
        request,
        nodes=[entry.name for entry in entries],
        paused=[entry.name for entry in entries if entry.paused],
        days=days,
        left_out=left_out_nodes(catalog, request.selection, request.first, request.last),
        estimate=estimate_backfill(store, snapshot, backfill, reader.sample),
        sharing=slot_sharing(snapshot, backfill),
        pauses=_endless_pauses(snapshot, backfill),
    )


def _endless_pauses(snapshot: Snapshot, backfill: StoredBackfill) -> list[str]:
    schedule = pauses.schedule(snapshot.connection, snapshot.catalog.settings, snapshot.now)
    nodes = [snapshot.catalog.nodes[number] for number in backfill.nodes]
    return [
        str(pause.target)
        for pause in schedule.pauses
        if pause.until is None and any(schedule.covers(pause.target, node) for node in nodes)
    ]


class _DayReader:
    """Previews the days in their order, and collects a sample of their work for the estimate."""

    def __init__(self, snapshot: Snapshot, backfill: StoredBackfill) -> None:
        self.sample = WorkSample()
        self._snapshot = snapshot
        self._backfill = backfill
        self._planner = Planner(snapshot.catalog.project)
        self._resumed_days = set(backfill.days_to_resume)
        self._repeated: set[int] = set()  # the keys of the instances that a resume runs on the days so far

    def read(self, day: date) -> DayPreview:
        connection = self._snapshot.connection
        catalog = self._snapshot.catalog
        preview = DayPreview(day, [], [], [], {}, [])
        work = DayWork(day, is_resumed=day in self._resumed_days)
        stored = instances.matching(connection, days=[day], nodes=self._backfill.nodes)
        if work.is_resumed:
            unfinished = [each for each in stored if each.state is not State.SUCCEEDED]
            actions = {each.key: action_on_resumed_day(each, catalog) for each in unfinished}
        else:
            self._add_planned(preview, work, stored)
            actions = actions_on_new_day(connection, catalog, self._backfill, stored, self._repeated)
        taken_over = instances_to_take_over(connection, catalog, self._backfill, stored)
        for instance in stored:
            action = actions.get(instance.key)
            name = catalog.id_of(instance.key)
            if action is None:
                preview.kept.append(name)
                continue
            if isinstance(action, Refusal):
                preview.left_alone[name] = str(action)
                continue
            if instance.state not in ACTIVE:
                preview.changed_values.extend(changed_values(catalog, [instance]))
                if instance.wants_full_refresh:
                    preview.full_refreshes.append(name)
            is_waiting = action is InstanceAction.WAIT and instance.dry_run in (None, SkipReason.CALENDAR)
            is_own = work.is_resumed and instance.backfill == self._backfill.request
            if instance.state in ACTIVE or (is_waiting and not is_own and instance.key not in taken_over):
                preview.under_way.append(name)
                work.awaited.append(instance)
                continue
            (preview.again if instance.has_run else preview.first_time).append(name)
            work.reset.append(instance)
            if self._backfill.is_resumed:
                self._repeated.add(instance.key)
        self.sample.add(work)
        return preview

    def _add_planned(self, preview: DayPreview, work: DayWork, stored: list[Instance]) -> None:
        """Add the instances of the nodes that have none stored on the day."""
        catalog = self._snapshot.catalog
        missing_numbers = set(self._backfill.nodes) - {instance.node_number for instance in stored}
        entries = (catalog.entries[number] for number in missing_numbers)
        absent = {entry.name for entry in entries if entry.live}
        # If retention has deleted from this day, an instance that is not stored counts as having run before.
        is_purged = retention.is_purged(self._snapshot.connection, work.day)
        group = preview.again if is_purged else preview.first_time
        times = self._planner.times(work.day, absent)
        nodes = catalog.project.nodes
        group.extend(instance_id(name, scheduled, nodes[name].timezone) for scheduled, name in times)
        work.new_count = len(times)
        if self.sample.has_room:  # Planning the edges takes much longer.
            work.planned = self._planner.plan(work.day, absent, manual=absent)
        if self._backfill.is_resumed:
            self._repeated.update(instance_key(catalog.numbers[name], scheduled) for scheduled, name in times)
