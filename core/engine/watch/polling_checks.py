"""Turns checks whose probes keep failing into errors, which last until a probe works again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dawnline.core.baselines.events import Event, EventKind, Sighting
from dawnline.core.dispatch.holdups import probe_failure
from dawnline.core.dispatch.polls import Finding, Poll
from dawnline.core.store import instances, polls
from dawnline.core.store.snapshot import Snapshot

# Such an error outlasts retries. If the check then fails, that failure has an attempt, and is a new event.
_NO_ATTEMPT = 0


class PollingChecks:
    def __init__(self, look: Snapshot) -> None:
        has_checks = any(entry.kind == "check" for entry in look.catalog.entries.values())
        keys = polls.unfinished_checks(look.connection) if has_checks else []
        found = instances.by_keys(look.connection, keys)
        self._polls: dict[int | None, Poll] = {
            key: poll
            for key, poll in polls.by_instances(look.connection, keys).items()
            if poll.describes(found[key])
        }
        self.failing = [found[poll.instance] for poll in self._polls.values() if poll.keeps_failing]

    def applied_to(self, sightings: Iterable[Sighting], live: Iterable[Event]) -> Iterator[Sighting]:
        """Yield the sightings, with the errors of checks decided by their probes."""
        reported = {e.instance for e in live if e.kind is EventKind.ERROR and e.attempt == _NO_ATTEMPT}
        for sighting in sightings:
            poll = self._polls.get(sighting.instance) if sighting.kind is EventKind.ERROR else None
            if poll is None:
                yield sighting
            elif poll.keeps_failing:
                yield replace(sighting, text=probe_failure(poll), attempt=_NO_ATTEMPT, mending=False)
            elif sighting.instance not in reported or poll.finding in (None, Finding.COULD_NOT_TELL):
                yield sighting
