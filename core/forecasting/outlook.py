"""A promise's standing in the terms that people are shown."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from dawnline.core.baselines.promises import WHOLE_DAY
from dawnline.core.baselines.standing import Standing, Status
from dawnline.core.project.durations import format_duration
from dawnline.core.project.wall_clock import local_time
from dawnline.core.store.catalog import Catalog

_MOST_REASONS = 5


class Named(NamedTuple):
    key: int
    id: str


class RestatingView(NamedTuple):
    """The work that runs again after the first finish."""

    estimate: float
    key_instance: Named
    blocked_by: list[Named]
    unserved: bool  # no engine is alive


@dataclass(frozen=True, slots=True)
class Outlook:
    name: str
    day: date
    cycle: int  # when its hour begins; 0 for a whole day
    zone: str
    committed: float
    alert_time: float
    status: Status
    estimate: float | None  # the first finish once there is one; None if it is empty
    pessimistic: float | None
    finished: bool
    key_instance: Named | None
    blocked_by: list[Named]  # if any, the estimate is "if they were rerun now"
    unknown: list[str]  # nodes with no duration to go by; if any, the estimate is the earliest possible
    unserved: bool  # no engine is alive, so the estimate is "if one started now"
    done: int
    total: int  # instances in scope
    restated: float | None = None  # the latest finish after the first
    restating: RestatingView | None = None
    reasons: tuple[str, ...] = ()  # sentences on what threatens it, other than a failure or a late estimate

    @property
    def instance_to_watch(self) -> Named | None:
        """Return the key instance of the promise, or of its restatement."""
        return self.restating.key_instance if self.restating else self.key_instance

    @property
    def restatement(self) -> str:
        """Describe what has happened since the first finish."""
        if self.restating is None:
            return "" if self.restated is None else f"restated at {self.clock(self.restated)}"
        if self.restating.blocked_by:
            return f"being restated, but held by {self.restating.blocked_by[0].id}"
        if self.restating.unserved:
            return "being restated, but no engine is alive"
        return f"being restated, estimate {self.clock(self.restating.estimate)}"

    @property
    def title(self) -> str:
        return (
            self.name if self.cycle == WHOLE_DAY else f"{self.name} {local_time(self.cycle, self.zone):%H}h"
        )

    @property
    def headline(self) -> str:
        words = {Status.ALERT: "is at risk", Status.OVERTIME: "is late" if self.finished else "will be late"}
        return f"{self.title} {words.get(self.status, f'is {self.status}')}"

    @property
    def spare(self) -> float | None:
        """The time between the estimate and the committed time; negative if it is late."""
        return None if self.estimate is None else self.committed - self.estimate

    @property
    def proviso(self) -> str:
        """What the estimate rests on, to follow it."""
        ifs = [f"{self.blocked_by[0].id.partition('@')[0]} is mended now"] if self.blocked_by else []
        if len(self.blocked_by) > 1:
            ifs = [f"{len(self.blocked_by)} instances are mended now"]
        if self.unserved:
            ifs.append("an engine starts now")
        parts = ["at the earliest"] if self.unknown else []
        if ifs:
            parts.append(f"if {' and '.join(ifs)}")
        return " ".join(parts)

    def clock(self, instant: float) -> str:
        """The time of day, with how many days it lies from the promise's own."""
        moment = local_time(instant, self.zone)
        days = (moment.date() - self.day).days
        return f"{moment:%H:%M}" + (f"{days:+}d" if days else "")

    @property
    def margin_text(self) -> str:
        if self.spare is None:
            return ""
        length = format_duration(abs(self.spare) if abs(self.spare) < 60 else abs(self.spare) // 60 * 60)
        return f"{length} {'late' if self.spare < 0 else 'early' if self.finished else 'left'}"


def outlook_of(standing: Standing, catalog: Catalog, *, served: bool) -> Outlook:
    promise, key = standing.promise, standing.key_instance

    def named(key: int) -> Named:
        return Named(key, catalog.id_of(key))

    restating = None
    if rerun := standing.restating:
        blocked_by = list(map(named, rerun.blocked_by))
        restating = RestatingView(rerun.estimate, named(rerun.key_instance), blocked_by, unserved=not served)
    return Outlook(
        name=promise.baseline.name,
        day=promise.day,
        cycle=promise.cycle,
        zone=catalog.settings.timezone,
        committed=promise.committed,
        alert_time=promise.alert_time,
        status=standing.status,
        estimate=standing.estimate,
        pessimistic=standing.pessimistic,
        finished=standing.finished,
        key_instance=None if key is None else named(key),
        blocked_by=list(map(named, standing.blocked_by)),
        unknown=[catalog.entries[number].name for number in standing.unknown],
        unserved=not served and key is not None,
        done=standing.done,
        total=len(standing.scope),
        restated=promise.restated,
        restating=restating,
        reasons=tuple(f"{catalog.id_of(each.key)} {each.text}." for each in standing.hazards[:_MOST_REASONS]),
    )
