"""The board of baselines, and one baseline's key path."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import NamedTuple

from dawnline.core.baselines.standing import Assessment, Standing, Status, worst_of
from dawnline.core.errors import UsageError
from dawnline.core.forecasting import last_forecast
from dawnline.core.forecasting.forecaster import Forecaster
from dawnline.core.forecasting.outlook import Outlook, outlook_of
from dawnline.core.forecasting.past import Past, PastDay
from dawnline.core.forecasting.sidecar import Sidecar
from dawnline.core.forecasting.timings import Timing, read_timings
from dawnline.core.planning.horizon import DAY, days_between
from dawnline.core.planning.ids import day_of, local_time
from dawnline.core.project.names import choose
from dawnline.core.store import instances, records
from dawnline.core.store.records import WATCHED_DAYS
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

__all__ = ["Bar", "Baselines", "Board", "KeyPath", "Outlook", "Row"]

_LAST_BOARD_SECONDS = 7200  # an idle engine forecasts seldom, as nothing changes


@dataclass(frozen=True, slots=True)
class Row:
    outlook: Outlook
    usual_finish: float | None
    past: list[PastDay]  # the 14 days before it, oldest first
    key_instance: InstanceView | None  # as it stood at the board's time; it need not be stored


@dataclass(frozen=True, slots=True)
class Board:
    day: date
    at: float  # the time that it was worked out for
    rows: list[Row]  # worst first, and the unfinished before the finished
    is_sketch: bool = False  # the whole board is still to be asked for


class Bar(NamedTuple):
    instance: InstanceView  # as it stood at the key path's time; it need not be stored
    timing: Timing
    on_path: bool
    blocking: bool  # it needs a person, so its forecast is "if it were mended now"
    hazard: str | None = None  # what threatens it; the text completes "this instance ..."
    rerun: InstanceView | None = None  # how it stands now, if it was reopened after the promise had finished


@dataclass(frozen=True, slots=True)
class KeyPath:
    at: float
    outlook: Outlook
    otherwise: Outlook | None  # how it stands without the what-if, if there is one
    path: list[Bar]  # first to last
    scope: list[Bar]  # by start; empty unless asked for


class Baselines:
    """Large forecasts run in a process of their own, unless this one has nothing else to do."""

    def __init__(self, state: ProjectState, *, alone: bool = False) -> None:
        self._state, self._sidecar = state, Sidecar(state, alone=alone)

    def last_board(self) -> Board | None:
        """Today's as the live engine last saw it, with no history. Only a large project has one."""
        with self._state.look() as look:
            at, outlooks = last_forecast.read(look.connection) or (0, [])
            today, names = _today(look), look.catalog.settings.baselines
            if look.engine.problem or look.now - at > _LAST_BOARD_SECONDS:
                return None
            outlooks = [o for o in outlooks if o.name in names and (o.day == today or o.key_instance)]
            keys = [each.instance_to_watch.key for each in outlooks if each.instance_to_watch]
            views = {k: view_of(i, look.catalog) for k, i in instances.by_keys(look.connection, keys).items()}
        rows = []
        for outlook in outlooks:
            watched = outlook.instance_to_watch
            rows.append(Row(outlook, None, [], views.get(watched.key) if watched else None))
        return Board(today, at, _worst_first(rows), is_sketch=True) if rows else None

    def board(self, day: date | None = None, at: float | None = None) -> Board:
        """With no day: today's, and recent unfinished ones. `at` goes by what was known then."""
        return self._sidecar.call(_board, day, at)

    def key_path(
        self,
        name: str,
        day: date | None = None,
        at: float | None = None,
        *,
        hour: int | None = None,
        what_if: Sequence[str] = (),
        whole: bool = False,
    ) -> KeyPath:
        """Of an hourly baseline with no `hour`: its worst unfinished cycle, or else its last."""
        return self._sidecar.call(_key_path, name, day, at, hour, tuple(what_if), whole)

    def close(self) -> None:
        self._sidecar.close()


def _board(forecaster: Forecaster, day: date | None, at: float | None) -> Board:
    with forecaster.viewer.look() as look:
        now, settings = look.now if at is None else at, look.catalog.settings
        shown = day or day_of(now, settings.timezone)
        if not settings.baselines:
            return Board(shown, now, [])
        overdue = _carried_over(look, shown, at) if day is None else set()
        served, days = _is_served(look, at), {shown, *(each for _, each in overdue)}
        assessment = forecaster.assess(look, days, at=at, served=served, pessimistic=True)
        pasts, rows = {each: Past(look, each, now) for each in days}, []
        for standing in assessment.standings:
            promise = standing.promise
            is_carried_over = (promise.baseline.name, promise.day) in overdue and standing.key_instance
            if promise.day != shown and not is_carried_over:
                continue
            outlook = outlook_of(standing, look.catalog, served=served)
            view = None
            if watched := outlook.instance_to_watch:
                view = view_of(assessment.scene.instance_or_missing(watched.key), look.catalog)
            past = pasts[promise.day]
            rows.append(Row(outlook, past.usual_finish(promise), past.days(promise), view))
    return Board(shown, now, _worst_first(rows))


def _worst_first(rows: list[Row]) -> list[Row]:
    rows.sort(key=lambda row: (row.outlook.finished, row.outlook.status.place, row.outlook.committed))
    return sorted(rows, key=lambda row: row.outlook.status is Status.EMPTY)


def _carried_over(look: Snapshot, day: date, at: float | None) -> set[tuple[str, date]]:
    """Baselines and earlier days that may be unfinished: as watched, or because they fall due on this day."""
    before = list(days_between(day - WATCHED_DAYS * DAY, day - DAY))
    kept = records.on_days(look.connection, before).values()
    found = {record[:2] for record in kept if record.finished is None or (at and record.finished > at)}
    catalog = look.catalog
    for baseline in catalog.settings.baselines.values():
        if max([baseline.committed or 0, *baseline.hourly.values()]) >= DAY.total_seconds():
            nodes = [catalog.numbers[name] for name in baseline.nodes]
            if instances.matching(look.connection, days=[day - DAY], nodes=nodes):
                found.add((baseline.name, day - DAY))
    return found


def _key_path(
    forecaster: Forecaster,
    name: str,
    day: date | None,
    at: float | None,
    hour: int | None,
    what_if: tuple[str, ...],
    whole: bool,
) -> KeyPath:
    with forecaster.viewer.look() as look:
        catalog, served = look.catalog, _is_served(look, at)
        baseline = catalog.settings.baselines[choose("baseline", catalog.settings.baselines, name)]
        if not baseline.enabled:
            raise UsageError(f"the baseline {baseline.name} is not enabled")
        days = [day or day_of(look.now if at is None else at, catalog.settings.timezone)]
        if day is None and (baseline.name, days[0] - DAY) in _carried_over(look, days[0], at):
            days.insert(0, days[0] - DAY)
        assessment = forecaster.assess(look, days, at=at, served=served, pessimistic=not what_if)
        standing, otherwise = _pick(assessment, baseline.name, hour, catalog.settings.timezone), None
        if what_if:
            otherwise = outlook_of(standing, catalog, served=served)
            place = next(n for n, each in enumerate(assessment.standings) if each is standing)
            assessment = forecaster.assess(
                look, days, at=at, what_if=what_if, served=served, pessimistic=True
            )
            standing = assessment.standings[place]
        outlook = outlook_of(standing, catalog, served=served)
        first = _at_first_finish(forecaster, look, assessment, standing)
        bars = _bars(look, *(first or (assessment, standing)), whole=whole)
        if first:
            bars = {key: _with_rerun(bar, assessment, look) for key, bar in bars.items()}
    path = [bars[key] for key in (first[1] if first else standing).key_path]
    scope = sorted(bars.values(), key=lambda bar: bar.timing.start) if whole else []
    return KeyPath(assessment.scene.now, outlook, otherwise, path, scope)


def _bars(look: Snapshot, assessment: Assessment, standing: Standing, *, whole: bool) -> dict[int, Bar]:
    on_path = set(standing.key_path)
    blocking = set((standing.restating or standing).blocked_by)
    hazards = {hazard.key: hazard.text for hazard in standing.hazards}
    bars = {}
    for key, timing in read_timings(look, assessment, standing.scope if whole else standing.key_path).items():
        view = view_of(assessment.scene.instance_or_missing(key), look.catalog)
        bars[key] = Bar(view, timing, key in on_path, key in blocking, hazards.get(key))
    return bars


def _at_first_finish(
    forecaster: Forecaster, look: Snapshot, assessment: Assessment, standing: Standing
) -> tuple[Assessment, Standing] | None:
    """Return the promise as it stood at its first finish, if some of its scope has been reopened since."""
    promise, scene = standing.promise, assessment.scene
    if promise.first_finish is None:
        return None
    keys = {*standing.scope, *(parent for key in standing.scope for parent in scene.parents.get(key, ()))}
    if all((scene.instance_or_missing(key).finished or inf) <= promise.first_finish for key in keys):
        return None
    then = forecaster.assess(look, [promise.day], at=promise.first_finish)
    same = next((each for each in then.standings if each.promise.identity == promise.identity), None)
    # If a deploy has given the baseline other nodes, they had not finished by then.
    return (then, same) if same and same.restating is None else None


def _with_rerun(bar: Bar, assessment: Assessment, look: Snapshot) -> Bar:
    present = assessment.scene.instances.get(bar.instance.key)
    if present is None or present.finished == bar.instance.finished:
        return bar
    return bar._replace(rerun=view_of(present, look.catalog))


def _pick(assessment: Assessment, name: str, hour: int | None, zone: str) -> Standing:
    its = [standing for standing in assessment.standings if standing.promise.baseline.name == name]
    if hour is not None:
        its = [
            each for each in its if each.promise.cycle and local_time(each.promise.cycle, zone).hour == hour
        ]
        if not its:
            raise UsageError(f"{name} makes no promise for hour {hour} of that day")
    return worst_of(its)


def _is_served(look: Snapshot, at: float | None) -> bool:
    return at is not None or look.engine.problem is None


def _today(look: Snapshot) -> date:
    return day_of(look.now, look.catalog.settings.timezone)
