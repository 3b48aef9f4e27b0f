"""Reports a check as an error while its probes keep failing, although the check itself has not failed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dawnline.core.baselines.forecast.events import Event, EventKind, Observation
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.polls import Poll, ProbeStatus
from dawnline.core.scheduling.wait_reasons import describe_probe_failure
from dawnline.core.store import instances, polls
from dawnline.core.store.snapshot import Snapshot

# An error about failing probes has this attempt number, so it stays one event across the check's retries.
# If the check then fails, that failure has a real attempt number, and so is a new event.
_NO_ATTEMPT = 0


class PollingChecks:
    """Reads the latest probes of the checks that are polling."""

    def __init__(self, snapshot: Snapshot) -> None:
        has_checks = any(task_kind(entry.kind).is_polled for entry in snapshot.catalog.entries.values())
        keys = polls.unfinished_checks(snapshot.connection) if has_checks else []
        found = instances.by_keys(snapshot.connection, keys)
        self._polls: dict[int | None, Poll] = {
            key: poll
            for key, poll in polls.by_instances(snapshot.connection, keys).items()
            if poll.describes(found[key])
        }
        self.failing = [found[poll.instance] for poll in self._polls.values() if poll.keeps_failing]

    def applied_to(self, observations: Iterable[Observation], live: Iterable[Event]) -> Iterator[Observation]:
        """Yield the observations. An error of a polling check is changed or dropped to match its probes."""
        reported = {
            event.instance for event in live if event.kind is EventKind.ERROR and event.attempt == _NO_ATTEMPT
        }
        for observation in observations:
            poll = self._polls.get(observation.instance) if observation.kind is EventKind.ERROR else None
            if poll is None:
                yield observation
            elif poll.keeps_failing:
                yield replace(
                    observation, text=describe_probe_failure(poll), attempt=_NO_ATTEMPT, recovering=False
                )
            # If a reported check has had a working probe, nothing is yielded, and its event closes.
            elif observation.instance not in reported or poll.finding in (None, ProbeStatus.COULD_NOT_TELL):
                yield observation
