"""Decides when a check probes, and when it passes or gives up. A *poll* is one attempt's series of probes."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import StrEnum
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import PENDING, AttemptCause, State
from dawnline.core.model.task import PolledTask

_MAX_ATTEMPT_SECONDS = 86400  # No attempt of a check lasts longer.
_FAILED_PROBES_TO_REPORT = 3
STOPPED_BY_PAUSE = "stopped polling during the pause of"  # how the reason of such an attempt begins


class ProbeStatus(StrEnum):
    """Says what a probe found."""

    READY = "ready"
    NOT_READY = "not ready"
    COULD_NOT_TELL = "could not tell"  # This never means "not there".


class ProbeOutcome(NamedTuple):
    """Holds the outcome of one probe, with secrets masked."""

    finding: ProbeStatus
    detail: str
    fingerprint: str | None = None
    timed_out: bool = False


@dataclass(slots=True)
class Poll:
    """Holds the stored progress of one attempt of a check."""

    instance: int
    attempt: int
    waits_for: str  # the target, described for people
    deadline: float
    next_at: float | None  # the time of the next probe; None once the check has passed or given up
    probes: int = 0
    probed: float | None = None  # the time of the latest probe
    finding: ProbeStatus | None = None
    detail: str | None = None
    fingerprint: str | None = None
    steady_since: float | None = None  # when that fingerprint was first seen
    failed_probes: int = 0  # how many probes in a row have had the result "could not tell"

    @property
    def keeps_failing(self) -> bool:
        """Return whether so many probes in a row have had no answer that a person should be told."""
        return self.failed_probes >= _FAILED_PROBES_TO_REPORT

    @property
    def seen(self) -> str:
        """Say what the latest probe found."""
        return f"{self.finding}: {self.detail}" if self.finding else "not probed yet"

    @property
    def failure(self) -> str:
        """Say why the attempt failed, once it has given up."""
        return f"gave up waiting for {self.waits_for} after {count(self.probes, 'probe')}; {self.seen}"

    def describes(self, instance: Instance) -> bool:
        """Return whether this is the latest poll of an instance that is still trying."""
        # The poll of a retry is stored a moment after the retry has begun.
        is_just_retried = instance.cause is AttemptCause.RETRY and self.attempt == instance.attempts - 1
        return is_polling(instance) and (self.attempt == instance.attempts or is_just_retried)

    def continue_after_pause(self, previous: "Poll", paused_for: float) -> None:
        """Take over the limits of the poll that a pause stopped. The paused time does not count."""
        self.deadline = min(self.deadline, previous.deadline + paused_for)
        self.probes = previous.probes

    def earliest_pass(self, check: PolledTask, now: float) -> float:
        """Return the earliest time at which the check can pass, given its next probe and `unchanged_for`."""
        next_probe = max(now, self.next_at or now)
        return max(next_probe, (self.steady_since or next_probe) + (check.unchanged_for or 0))

    def take(self, outcome: ProbeOutcome, check: PolledTask, now: float, *, extra: bool = False) -> None:
        """Record a probe, and decide when the next one is due.

        An extra probe is one that a person asked for. It can pass the check, but it is not counted.
        """
        is_first = self.probed is None or not self.probes  # After a pause, `probes` goes on counting.
        if not extra:
            self.probes += 1
        self.probed = now
        self.finding = outcome.finding
        self.detail = outcome.detail
        if check.unchanged_for:
            self._require_unchanged(outcome, check.unchanged_for, now)
        self.failed_probes = self.failed_probes + 1 if self.finding is ProbeStatus.COULD_NOT_TELL else 0
        if self.finding is ProbeStatus.READY:
            self.next_at = None
        elif extra:
            return
        elif now < self.deadline and (check.max_checks is None or self.probes < check.max_checks):
            self.next_at = min(now + check.every, self.deadline)
        elif is_first and check.unchanged_for and outcome.finding is ProbeStatus.READY:
            self.next_at = now + check.unchanged_for  # one probe cannot show that nothing changes
        else:
            self.next_at = None

    def _require_unchanged(self, outcome: ProbeOutcome, needed: float, now: float) -> None:
        """Treat a ready target as not ready until its fingerprint has stayed the same for `needed` seconds.

        Only the time between our own probes counts, because a server's clock or zone may be wrong.
        """
        if outcome.finding is ProbeStatus.NOT_READY:
            self.fingerprint = self.steady_since = None
        elif outcome.finding is ProbeStatus.READY:
            changed = self.steady_since is not None and outcome.fingerprint != self.fingerprint
            if self.steady_since is None or changed:
                self.fingerprint = outcome.fingerprint
                self.steady_since = now
            steady = now - self.steady_since
            if outcome.fingerprint is None:
                self.finding = ProbeStatus.COULD_NOT_TELL
                self.detail = f"{outcome.detail}, but there is no way to see whether it changes"
            elif steady < needed:
                so_far = "still changing" if changed else f"unchanged for {format_duration(steady)}"
                self.finding = ProbeStatus.NOT_READY
                self.detail = (
                    f"{outcome.detail}, {so_far}; it must stay unchanged for {format_duration(needed)}"
                )
            else:
                self.detail = f"{outcome.detail}, unchanged for {format_duration(steady)}"


def is_polling(instance: Instance) -> bool:
    """Return whether a check's instance is still trying: it runs, or it waits for a retry."""
    return instance.state is State.RUNNING or (
        instance.state in PENDING and instance.cause is AttemptCause.RETRY
    )


def deadline_of(check: PolledTask, scheduled: int, zone: str, started: float) -> float:
    """Return when an attempt gives up. `until: 06:00` is the first 06:00 from the scheduled time on."""
    limits = [started + _MAX_ATTEMPT_SECONDS, started + (check.lasts or _MAX_ATTEMPT_SECONDS)]
    if check.until is not None:
        midnight = datetime.combine(day_of(scheduled, zone), time(), ZoneInfo(zone))
        times = ((midnight + timedelta(days=days, seconds=check.until)).timestamp() for days in (0, 1))
        limits.append(next(each for each in times if each >= scheduled))
    return min(limits)
