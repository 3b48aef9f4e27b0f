"""Polls the state of the workspace, and decides when this console hosts (runs) the engine."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dawnline.core.common.errors import DawnlineError
from dawnline.core.model.pauses import Pause
from dawnline.core.workspace.events import EventCounts
from dawnline.core.workspace.views import Health, InstanceView, Overview, Role
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import Background

if TYPE_CHECKING:
    from dawnline.core.workspace.hosting import Backlog

_HOUSEKEEPING_SECONDS = 3.0
_POLL_TIMEOUT_SECONDS = 8.0


@dataclass(frozen=True, slots=True)
class _PolledStatus:
    overview: Overview
    attention: EventCounts
    backlog: "Backlog | None"  # the overdue instances that a new engine would start at once
    write_problem: str | None  # why an engine on this machine could not record or start anything
    held_nodes: Mapping[str, Pause]


class StatusPoller:
    """Keeps the latest overview of the workspace, and starts or stops this console's engine."""

    def __init__(
        self,
        workspace: Workspace,
        background: Background,
        *,
        demo: bool,
        on_poll: Callable[[], None],
        on_backlog: Callable[["Backlog"], None],
    ) -> None:
        self.overview = workspace.overview()
        self.attention = EventCounts(0, 0)
        self.files_differ = False  # whether the project's files differ from the live version
        self.ran_early: list[InstanceView] = []
        self.held_nodes: Mapping[str, Pause] = {}  # the longest pause or window that holds each node now
        self.may_host = workspace.may_host
        self._workspace = workspace
        self._background = background
        self._demo = demo
        self._on_poll = on_poll
        self._on_backlog = on_backlog
        self._hosting = workspace.hosting if self.may_host else None
        self._may_start_unasked = bool(self._hosting and self._hosting.may_start_unasked())
        self._wants_to_host = self._may_start_unasked  # whether the next poll should try to start the engine
        self._user_asked = demo  # whether a person wants this console to take over from `serve`
        self._is_switching = False  # whether this console's engine is being started or stopped
        self._error: str | None = None
        self._obstacle: str | None = None
        self._polling_since: float | None = None
        self._next_housekeeping = 0.0

    @property
    def database_error(self) -> str | None:
        """Return why the database cannot be read, or None if it can."""
        if self._polling_since and time.monotonic() - self._polling_since > _POLL_TIMEOUT_SECONDS:
            return "the state database does not answer"
        return self._error

    @property
    def health(self) -> Health:
        """Return the engine's health.

        A brief engine, which only records results and then exits, counts as no engine. This console's
        housekeeping starts such engines.
        """
        engine = self.overview.engine
        return Health.NONE if engine.role is Role.BRIEF and engine.health is Health.LIMITED else engine.health

    @property
    def engine_error(self) -> str | None:
        """Return why the engine keeps failing or cannot do its work, or None if it is fine."""
        write_problem = None if self.health is Health.NONE else self._obstacle
        return (self._hosting and self._hosting.trouble) or write_problem

    @property
    def engine_started(self) -> bool:
        """Return whether this console's engine is active or on standby."""
        is_started = self._hosting is not None and self._hosting.is_started
        return is_started and (self.holds_lease or not self.waits_for_serve)

    @property
    def waits_for_serve(self) -> bool:
        """Return whether the engine is reserved for `serve`, even if `serve` is not running."""
        return self.overview.engine.reserved and not self._user_asked

    @property
    def holds_lease(self) -> bool:
        """Return whether this console's engine is the active one, which holds the lease."""
        return self._hosting is not None and self._hosting.is_leading

    @property
    def engine_starting(self) -> bool:
        """Return whether no engine is live only because this console's engine is still starting."""
        is_wanted = self._wants_to_host or self._user_asked
        will_start = self.engine_started or (is_wanted and not self.waits_for_serve)
        return will_start and self.health is Health.NONE and not self.engine_error

    @property
    def runs_schedule(self) -> bool:
        """Return whether scheduling would stop if this console exited."""
        is_ours = self.overview.engine.pid == os.getpid()  # An engine in trouble cannot release the lease.
        return self.holds_lease or (self.engine_started and (is_ours or self.health is not Health.LIVE))

    def poll(self) -> None:
        if self._polling_since is None:
            self._polling_since = time.monotonic()
            wants_to_host = self._wants_to_host
            self._background.run(
                lambda: self._read(wants_to_host),
                lambda status: self._update(status, wants_to_host),
                self._failed,
            )

    def offer_to_host(self) -> None:
        """Start the engine. If scheduled times have been missed, ask the user first."""
        self._wants_to_host = self._user_asked = True
        self.poll()

    def host(self) -> None:
        """Start the engine because a person has asked, even in place of `serve`."""
        if self._hosting:
            self._user_asked = True
            self._change_hosting(self._hosting.take_over)

    def _change_hosting(self, change: Callable[[], None]) -> None:
        def done(_: object) -> None:
            self._is_switching = False

        def failed(_: DawnlineError) -> None:
            self._is_switching = self._user_asked = False

        self._is_switching = True
        self._background.run(change, done, failed)

    def _read(self, wants_to_host: bool) -> _PolledStatus:
        overview = self._workspace.overview()
        must_check_backlog = wants_to_host and not self._demo and overview.engine.health is not Health.LIVE
        backlog = self._workspace.hosting.backlog() if must_check_backlog else None
        held_nodes = self._workspace.pauses.held_nodes(overview.pauses) if overview.pauses else {}
        return _PolledStatus(
            overview, self._workspace.events.attention(), backlog, self._workspace.write_problem(), held_nodes
        )

    def _update(self, status: _PolledStatus, wants_to_host: bool) -> None:
        if status.overview.version != self.overview.version:
            self.files_differ = False
        self.overview = status.overview
        self.attention = status.attention
        self.held_nodes = status.held_nodes
        self._obstacle = status.write_problem
        self._error = None
        self._polling_since = None
        if wants_to_host and not self._is_switching:
            self._wants_to_host = False
        self._start_or_stop_engine(status, wants_to_host)
        if time.monotonic() >= self._next_housekeeping:
            self._next_housekeeping = float("inf")  # `_housekeeping_done` sets the next time.
            self._background.run(
                self._run_housekeeping,
                self._housekeeping_done,
                lambda _: self._housekeeping_done(self.files_differ),
            )
        self._on_poll()

    def _start_or_stop_engine(self, status: _PolledStatus, wants_to_host: bool) -> None:
        """Start or stop this console's engine, or ask whether to start it."""
        if self._hosting is None or self._is_switching:
            return
        engine = status.overview.engine
        if engine.health is Health.LIVE or status.backlog:
            # The user's request has been dealt with, unless it still waits for the next poll.
            self._user_asked = self._user_asked and self._wants_to_host
        if status.backlog:
            self._on_backlog(status.backlog)
        elif wants_to_host and self._user_asked:
            self.host()
        elif self.waits_for_serve:
            if self._hosting.is_started and not self.holds_lease:
                self._change_hosting(self._hosting.stop)
        elif wants_to_host or (engine.health is Health.LIVE and self._may_start_unasked):
            self._hosting.start()

    def _failed(self, error: DawnlineError) -> None:
        self._error = str(error)
        self._polling_since = None
        self._on_poll()

    def _run_housekeeping(self) -> bool:
        """Do the slower periodic checks. Return whether the project's files differ from the live version."""
        if not self.engine_started:
            self._workspace.reconcile()
        self.ran_early = self._workspace.instances.ran_early()
        return self._workspace.files_differ()

    def _housekeeping_done(self, files_differ: bool) -> None:
        self.files_differ = files_differ
        self._next_housekeeping = time.monotonic() + _HOUSEKEEPING_SECONDS
