"""Runs a full engine in this process, which is called *hosting* it.

The engine runs in the foreground for `serve`, or in a thread of the console.
"""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dawnline.core.common.cron import parse_cron
from dawnline.core.common.errors import RefusedError
from dawnline.core.common.time_zones import clocks_change, instants_of
from dawnline.core.model.definitions import Catchup
from dawnline.core.model.states import PENDING
from dawnline.core.scheduling.catchup import split_backlog
from dawnline.core.scheduling.timetable import cron_of, is_left_out
from dawnline.core.store import instances, lease
from dawnline.core.store.lease import Health, Role
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.engine_log import logging_to_file
from dawnline.core.workspace.state import ProjectState

if TYPE_CHECKING:
    from dawnline.core.engine.host import EngineHost

_HAND_OVER_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Backlog:
    """Counts the missed instances that a full engine would run as soon as it starts."""

    count: int
    oldest: int  # the scheduled time of the oldest one


def _unstored_backlog(snapshot: Snapshot) -> list[Backlog]:
    """Return each node's work on the days of a long downtime that are not stored yet."""
    missed = snapshot.missed_days
    if missed is None:
        return []
    catalog = snapshot.catalog
    numbers = [
        number
        for number in catalog.numbers.values()
        if catalog.nodes[number].catchup is Catchup.ALL
        and catalog.nodes[number].task
        and not catalog.entries[number].paused
    ]
    parts = []
    for number, days in missed.unstored(snapshot.connection, numbers, missed.days).items():
        node = catalog.nodes[number]
        cron = cron_of(node)
        days_to_run = [day for day in days if not is_left_out(node, day)]
        total = 0
        for day in days_to_run:
            is_usual_day = not clocks_change(node.timezone, day)
            total += len(parse_cron(cron).times if is_usual_day else instants_of(cron, node.timezone, day))
        if total:
            instants = (instant for day in days_to_run for instant in instants_of(cron, node.timezone, day))
            parts.append(Backlog(total, next(instants)))
    return parts


class Hosting:
    """Starts and stops the engine of this process."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._host: EngineHost | None = None
        self._thread: threading.Thread | None = None

    @property
    def is_started(self) -> bool:
        """Return whether this engine is active, or waits to take over."""
        return self._host is not None

    @property
    def is_leading(self) -> bool:
        """Return whether this engine holds the lease."""
        return self._host is not None and self._host.has_lease

    @property
    def trouble(self) -> str | None:
        """Return why this engine keeps failing, if it does."""
        return self._host.trouble if self._host else None

    def may_start_unasked(self) -> bool:
        """Return whether a console may start an engine here without being asked.

        The answer is no on a machine, such as a laptop, that has only read a shared database.
        """
        state = self._state
        if not state.database.is_shared or state.folder.served_marker.exists():
            return True
        with state.snapshot() as snapshot:
            return snapshot.lease.last_scheduled_at is None

    def backlog(self) -> Backlog | None:
        """Return the missed work that an engine would run at once, or None if there is none."""
        with self._state.snapshot() as snapshot:
            last_scheduled_at = snapshot.lease.last_scheduled_at
            due = instances.matching(
                snapshot.connection, states=PENDING, scheduled_within=(last_scheduled_at or 0, snapshot.now)
            )
            parts = _unstored_backlog(snapshot)
        missed, _ = split_backlog(due, snapshot.catalog.nodes, last_scheduled_at, snapshot.now)
        work = [each for each in missed if not each.hold and snapshot.catalog.nodes[each.node_number].task]
        if work:
            parts.append(Backlog(len(work), work[0].scheduled))
        if not parts:
            return None
        return Backlog(sum(part.count for part in parts), min(part.oldest for part in parts))

    def serve(self, *, for_console: bool = False) -> None:
        """Run the engine until a signal handler calls `stop`."""
        self._run(self._new_host(Role.BACKGROUND if for_console else Role.SERVE))

    def start(self) -> None:
        """Run the engine in a thread. It may take over from another console, but never from `serve`."""
        if self._host is None:
            host = self._new_host(Role.CONSOLE)
            self._thread = threading.Thread(target=self._run, args=(host,), name="engine", daemon=True)
            self._thread.start()

    def take_over(self) -> None:
        """Start the engine although `serve` held the lease last. `serve` can take the lease back."""
        with self._state.database.write() as connection:
            held = lease.read(connection)
            if held.health() is not Health.LIVE:
                lease.set_fields(connection, reserved=False)
        self.start()

    def stop(self) -> None:
        """Stop the engine. Running tasks go on."""
        if self._host:
            self._host.stop()
        if self._thread:
            self._thread.join()
        self._host = self._thread = None

    def hand_over(self, command: Sequence[str]) -> int:
        """Stop this engine, and start `command` in the background. Return its pid once an engine is live."""
        self.stop()
        detach = ["/bin/sh", "-c", '"$@" </dev/null >/dev/null 2>&1 & echo $!', "sh", *command]
        pid = int(subprocess.run(detach, capture_output=True, start_new_session=True, check=True).stdout)
        deadline = time.monotonic() + _HAND_OVER_SECONDS
        while time.monotonic() < deadline:
            with self._state.snapshot() as snapshot:
                if snapshot.engine.problem is None and snapshot.engine.pid != os.getpid():
                    return pid
            time.sleep(0.05)
        raise RefusedError(f"no engine came up in the background; see {self._state.folder.engine_log}")

    def _new_host(self, role: Role) -> "EngineHost":
        from dawnline.core.engine.host import EngineHost

        state = self._state
        if not state.may_host:
            raise RefusedError(f"only {state.who_may_host} can run its engine")
        if state.database.is_shared:
            state.folder.served_marker.touch()
        self._host = EngineHost(role, state.folder, state.database, state.clock)
        return self._host

    def _run(self, host: "EngineHost") -> None:
        from dawnline.core.workspace.certificates import log_unverified_certificates

        with logging_to_file(self._state.folder.engine_log):
            log_unverified_certificates(self._state)
            host.run()
