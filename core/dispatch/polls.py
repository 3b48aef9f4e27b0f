"""How a check polls: when it probes, and when it passes or gives up."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import StrEnum
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import PENDING, Cause, State
from dawnline.core.project.definitions import CheckTask
from dawnline.core.project.durations import format_duration
from dawnline.core.project.wall_clock import day_of
from dawnline.core.wording import count

LONGEST_SECONDS = 86400
_MOST_FAILED_PROBES = 3


class Finding(StrEnum):
    READY = "ready"
    NOT_READY = "not ready"
    COULD_NOT_TELL = "could not tell"  # never to be taken for "not there"


class Reading(NamedTuple):
    """What one probe gave."""

    finding: Finding
    detail: str
    fingerprint: str | None = None
    timed_out: bool = False


@dataclass(slots=True)
class Poll:
    """One attempt of a check, as it is stored."""

    instance: int
    attempt: int
    waits_for: str
    deadline: float
    next_at: float | None  # None once it has passed or given up
    probes: int = 0
    probed: float | None = None
    finding: Finding | None = None
    detail: str | None = None
    fingerprint: str | None = None
    steady_since: float | None = None  # when that fingerprint was first seen
    failed_probes: int = 0  # how many of the latest probes in a row could not tell

    @property
    def keeps_failing(self) -> bool:
        """Return whether so many probes in a row could not tell that a person should look."""
        return self.failed_probes >= _MOST_FAILED_PROBES

    @property
    def seen(self) -> str:
        return f"{self.finding}: {self.detail}" if self.finding else "not probed yet"

    @property
    def failure(self) -> str:
        return f"gave up on {self.waits_for} after {count(self.probes, 'probe')}; {self.seen}"

    def describes(self, instance: Instance) -> bool:
        """Return whether this is the latest news of an instance that is still trying."""
        # The poll of a retry is stored a moment after the retry has begun.
        is_just_retried = instance.cause is Cause.RETRY and self.attempt == instance.attempts - 1
        return is_polling(instance) and (self.attempt == instance.attempts or is_just_retried)

    def soonest(self, check: CheckTask, now: float) -> float:
        """It cannot pass before its next probe, nor before it has seen the object rest."""
        probe = max(now, self.next_at or now)
        return max(probe, (self.steady_since or probe) + (check.unchanged_for or 0))

    def take(self, reading: Reading, check: CheckTask, now: float, *, extra: bool = False) -> None:
        """An extra probe, which a person asked for, can pass the check but uses up nothing."""
        self.probes += not extra
        self.probed, self.finding, self.detail = now, reading.finding, reading.detail
        if check.unchanged_for:
            self._judge_steadiness(reading, check.unchanged_for, now)
        self.failed_probes = self.failed_probes + 1 if self.finding is Finding.COULD_NOT_TELL else 0
        if self.finding is Finding.READY:
            self.next_at = None
        elif extra:
            pass
        elif now < self.deadline and (check.max_checks is None or self.probes < check.max_checks):
            self.next_at = min(now + check.every, self.deadline)
        elif self.probes == 1 and check.unchanged_for and reading.finding is Finding.READY:
            self.next_at = now + check.unchanged_for  # one probe cannot show that nothing changes
        else:
            self.next_at = None

    def _judge_steadiness(self, reading: Reading, needed: float, now: float) -> None:
        """By our own probes alone, since servers' clocks and zones lie."""
        if reading.finding is Finding.NOT_READY:
            self.fingerprint = self.steady_since = None
        elif reading.finding is Finding.READY:
            changed = self.steady_since is not None and reading.fingerprint != self.fingerprint
            if self.steady_since is None or changed:
                self.fingerprint, self.steady_since = reading.fingerprint, now
            steady = now - self.steady_since
            if reading.fingerprint is None:
                self.finding, self.detail = (
                    Finding.COULD_NOT_TELL,
                    f"{reading.detail}, but not whether it changes",
                )
            elif steady < needed:
                so_far = "still changing" if changed else f"unchanged for {format_duration(steady)}"
                self.finding = Finding.NOT_READY
                self.detail = f"{reading.detail}, {so_far}; it must rest for {format_duration(needed)}"
            else:
                self.detail = f"{reading.detail}, unchanged for {format_duration(steady)}"


def is_polling(instance: Instance) -> bool:
    """Return whether a check's instance is still trying: it runs, or it waits for a retry."""
    return instance.state is State.RUNNING or (instance.state in PENDING and instance.cause is Cause.RETRY)


def deadline_of(check: CheckTask, scheduled: int, zone: str, started: float) -> float:
    limits = [started + LONGEST_SECONDS, started + (check.lasts or LONGEST_SECONDS)]
    if check.until is not None:
        midnight = datetime.combine(day_of(scheduled, zone), time(), ZoneInfo(zone))
        times = ((midnight + timedelta(days=days, seconds=check.until)).timestamp() for days in (0, 1))
        limits.append(next(each for each in times if each >= scheduled))
    return min(limits)
