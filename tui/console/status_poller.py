"""Polls the state of the workspace, and decides when this console runs the engine."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dawnline.core.common.errors import DawnlineError
from dawnline.core.workspace.events import EventCounts
from dawnline.core.workspace.views import Health, InstanceView, Overview, Role
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import Background

if TYPE_CHECKING:
    from dawnline.core.workspace.hosting import Backlog

_HOUSEKEEPING_SECONDS = 3.0
_SILENT_SECONDS = 8.0


@dataclass(frozen=True, slots=True)
class _PolledStatus:
    overview: Overview
    attention: EventCounts
    backlog: "Backlog | None"
    obstacle: str | None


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
        self.files_differ = False
        self.ran_early: list[InstanceView] = []
        self.may_host = workspace.may_host
        self._workspace = workspace
        self._background = background
        self._demo = demo
        self._on_poll = on_poll
        self._on_backlog = on_backlog
        self._hosting = workspace.hosting if self.may_host else None
        self._wants_to_host = self._is_at_home = bool(self._hosting and self._hosting.is_at_home())
        self._was_asked = demo  # whether a person wants this console to take over from `serve`
        self._is_switching = False  # whether its engine is being started or stopped
        self._error: str | None = None
        self._obstacle: str | None = None
        self._polling_since: float | None = None
        self._next_housekeeping = 0.0

    @property
    def unreachable(self) -> str | None:
        """Return why the database cannot be read, or None if it can."""
        if self._polling_since and time.monotonic() - self._polling_since > _SILENT_SECONDS:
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
    def trouble(self) -> str | None:
        elsewhere = None if self.health is Health.NONE else self._obstacle
        return (self._hosting and self._hosting.trouble) or elsewhere

    @property
    def started(self) -> bool:
        """Return whether this console's engine is active or on standby."""
        is_started = self._hosting is not None and self._hosting.is_started
        return is_started and (self.leading or not self.waits_for_serve)

    @property
    def waits_for_serve(self) -> bool:
        """Return whether the engine is reserved for `serve`, even if `serve` is not running."""
        return self.overview.engine.reserved and not self._was_asked

    @property
    def leading(self) -> bool:
        return self._hosting is not None and self._hosting.is_leading

    @property
    def starting(self) -> bool:
        """Return whether no engine is live only because this console's engine is still starting."""
        coming = self.started or ((self._wants_to_host or self._was_asked) and not self.waits_for_serve)
        return coming and self.health is Health.NONE and not self.trouble

    @property
    def needed(self) -> bool:
        """Return whether scheduling would stop if this console exited."""
        is_ours = self.overview.engine.pid == os.getpid()  # An engine in trouble cannot release the lease.
        return self.leading or (self.started and (is_ours or self.health is not Health.LIVE))

    def poll(self) -> None:
        if self._polling_since is None:
            self._polling_since = time.monotonic()
            deciding = self._wants_to_host
            self._background.run(
                lambda: self._read(deciding), lambda status: self._update(status, deciding), self._failed
            )

    def offer_to_host(self) -> None:
        """Start the engine. If scheduled times have been missed, ask the user first."""
        self._wants_to_host = self._was_asked = True
        self.poll()

    def host(self) -> None:
        """Start the engine because a person has asked, even in place of `serve`."""
        if self._hosting:
            self._was_asked = True
            self._switch(self._hosting.take_over)

    def _switch(self, change: Callable[[], None]) -> None:
        def done(_: object) -> None:
            self._is_switching = False

        def failed(_: DawnlineError) -> None:
            self._is_switching = self._was_asked = False

        self._is_switching = True
        self._background.run(change, done, failed)

    def _read(self, deciding: bool) -> _PolledStatus:
        overview = self._workspace.overview()
        must_check_backlog = deciding and not self._demo and overview.engine.health is not Health.LIVE
        backlog = self._workspace.hosting.backlog() if must_check_backlog else None
        return _PolledStatus(
            overview, self._workspace.events.attention(), backlog, self._workspace.obstacle()
        )

    def _update(self, status: _PolledStatus, deciding: bool) -> None:
        if status.overview.version != self.overview.version:
            self.files_differ = False
        self.overview = status.overview
        self.attention = status.attention
        self._obstacle = status.obstacle
        self._error = None
        self._polling_since = None
        if deciding and not self._is_switching:
            self._wants_to_host = False
        self._start_or_stop_engine(status, deciding)
        if time.monotonic() >= self._next_housekeeping:
            self._next_housekeeping = float("inf")
            self._background.run(
                self._run_housekeeping,
                self._housekeeping_done,
                lambda _: self._housekeeping_done(self.files_differ),
            )
        self._on_poll()

    def _start_or_stop_engine(self, status: _PolledStatus, deciding: bool) -> None:
        """Start or stop this console's engine, or ask whether to start it."""
        if self._hosting is None or self._is_switching:
            return
        engine = status.overview.engine
        if engine.health is Health.LIVE or status.backlog:
            self._was_asked = self._was_asked and self._wants_to_host
        if status.backlog:
            self._on_backlog(status.backlog)
        elif deciding and self._was_asked:
            self.host()
        elif self.waits_for_serve:
            if self._hosting.is_started and not self.leading:
                self._switch(self._hosting.stop)
        elif deciding or (engine.health is Health.LIVE and self._is_at_home):
            self._hosting.start()

    def _failed(self, error: DawnlineError) -> None:
        self._error = str(error)
        self._polling_since = None
        self._on_poll()

    def _run_housekeeping(self) -> bool:
        if not self.started:
            self._workspace.settle()
        self.ran_early = self._workspace.instances.ran_early()
        return self._workspace.files_differ()

    def _housekeeping_done(self, files_differ: bool) -> None:
        self.files_differ = files_differ
        self._next_housekeeping = time.monotonic() + _HOUSEKEEPING_SECONDS
