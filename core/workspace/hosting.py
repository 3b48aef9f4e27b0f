"""A full engine in this process: in the foreground, or in a thread beside the console."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dawnline.core.dispatch.catchup import split_backlog
from dawnline.core.dispatch.states import PENDING
from dawnline.core.errors import RefusedError
from dawnline.core.store import instances, lease
from dawnline.core.store.lease import Health, Role
from dawnline.core.workspace.engine_log import keeping_engine_log
from dawnline.core.workspace.state import ProjectState

if TYPE_CHECKING:
    from dawnline.core.engine.host import Host

_HAND_OVER_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Backlog:
    """What a full engine would start on, having missed it."""

    count: int
    oldest: int


class Hosting:
    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._host: Host | None = None
        self._thread: threading.Thread | None = None

    @property
    def is_started(self) -> bool:
        """Whether it leads or stands by."""
        return self._host is not None

    @property
    def is_leading(self) -> bool:
        return self._host is not None and self._host.leading

    @property
    def trouble(self) -> str | None:
        """Why it keeps failing to run."""
        return self._host.trouble if self._host else None

    def is_at_home(self) -> bool:
        """Not on a machine, such as a laptop, that has only looked at what others serve."""
        state = self._state
        if not state.database.is_shared or state.folder.home_mark.exists():
            return True
        with state.look() as look:
            return look.lease.covered is None

    def backlog(self) -> Backlog | None:
        with self._state.look() as look:
            covered = look.lease.covered
            due = instances.matching(
                look.connection, states=PENDING, scheduled_within=(covered or 0, look.now)
            )
        missed, _ = split_backlog(due, look.catalog.nodes, covered, look.now)
        work = [each for each in missed if not each.hold and look.catalog.nodes[each.node_number].task]
        return Backlog(len(work), work[0].scheduled) if work else None

    def serve(self, *, for_console: bool = False) -> None:
        """Until `stop` is called, from a signal handler."""
        self._run(self._new_host(Role.BACKGROUND if for_console else Role.SERVE))

    def start(self) -> None:
        """Run it in a thread. It stands by for another console's engine, and never for `serve`."""
        if self._host is None:
            host = self._new_host(Role.CONSOLE)
            self._thread = threading.Thread(target=self._run, args=(host,), name="engine", daemon=True)
            self._thread.start()

    def take_over(self) -> None:
        """Start although `serve` had the engine last, because a person has asked. It yields to `serve`."""
        with self._state.database.write() as connection:
            held = lease.read(connection)
            if held.health() is not Health.LIVE:
                lease.note(connection, reserved=False)
        self.start()

    def stop(self) -> None:
        """Running tasks go on."""
        if self._host:
            self._host.stop()
        if self._thread:
            self._thread.join()
        self._host = self._thread = None

    def hand_over(self, serve: Sequence[str]) -> int:
        """Stop, and leave the command `serve` running. Returns its pid once some engine leads."""
        self.stop()
        detach = ["/bin/sh", "-c", '"$@" </dev/null >/dev/null 2>&1 & echo $!', "sh", *serve]
        pid = int(subprocess.run(detach, capture_output=True, start_new_session=True, check=True).stdout)
        deadline = time.monotonic() + _HAND_OVER_SECONDS
        while time.monotonic() < deadline:
            with self._state.look() as look:
                if look.engine.problem is None and look.engine.pid != os.getpid():
                    return pid
            time.sleep(0.05)
        raise RefusedError(f"no engine came up in the background; see {self._state.folder.engine_log}")

    def _new_host(self, role: Role) -> "Host":
        from dawnline.core.engine.host import Host

        state = self._state
        if not state.may_host:
            raise RefusedError(f"only {state.who_may_host} can run its engine")
        if state.database.is_shared:
            state.folder.home_mark.touch()
        self._host = Host(role, state.folder, state.database, state.clock)
        return self._host

    def _run(self, host: "Host") -> None:
        from dawnline.core.workspace.certificates import log_unverified_certificates

        with keeping_engine_log(self._state.folder.engine_log):
            log_unverified_certificates(self._state)
            host.run()
