"""Keeps an eye on the workspace, and decides when this console runs the engine."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dawnline.core.errors import DawnlineError
from dawnline.core.workspace.events import Attention
from dawnline.core.workspace.views import Health, InstanceView, Overview, Role
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Background

if TYPE_CHECKING:
    from dawnline.core.workspace.hosting import Backlog

_CHORE_SECONDS = 3.0
_SILENT_SECONDS = 8.0


@dataclass(frozen=True, slots=True)
class _Seen:
    overview: Overview
    attention: Attention
    backlog: "Backlog | None"
    obstacle: str | None


class Lookout:
    def __init__(
        self,
        workspace: Workspace,
        background: Background,
        *,
        demo: bool,
        on_look: Callable[[], None],
        on_backlog: Callable[["Backlog"], None],
    ) -> None:
        self.overview = workspace.overview()
        self.attention = Attention(0, 0)
        self.files_differ = False
        self.ran_early: list[InstanceView] = []
        self.may_host = workspace.may_host
        self._workspace, self._background, self._demo = workspace, background, demo
        self._on_look, self._on_backlog = on_look, on_backlog
        self._hosting = workspace.hosting if self.may_host else None
        self._wants_to_host = self._is_at_home = bool(self._hosting and self._hosting.is_at_home())
        self._was_asked = demo  # whether a person wants this console to take over from `serve`
        self._is_switching = False  # whether its engine is being started or stopped
        self._error: str | None = None
        self._obstacle: str | None = None
        self._looking_since: float | None = None
        self._next_chores = 0.0

    @property
    def unreachable(self) -> str | None:
        """Why what is on the screen may be out of date."""
        if self._looking_since and time.monotonic() - self._looking_since > _SILENT_SECONDS:
            return "the state database does not answer"
        return self._error

    @property
    def health(self) -> Health:
        """An engine that only records and then ends, as this console's own chores start, counts as none."""
        engine = self.overview.engine
        return Health.NONE if engine.role is Role.BRIEF and engine.health is Health.LIMITED else engine.health

    @property
    def trouble(self) -> str | None:
        elsewhere = None if self.health is Health.NONE else self._obstacle
        return (self._hosting and self._hosting.trouble) or elsewhere

    @property
    def started(self) -> bool:
        """Whether this console's engine leads or stands by."""
        is_started = self._hosting is not None and self._hosting.is_started
        return is_started and (self.leading or not self.waits_for_serve)

    @property
    def waits_for_serve(self) -> bool:
        """Whether the engine belongs to `serve`, even if that is not running."""
        return self.overview.engine.reserved and not self._was_asked

    @property
    def leading(self) -> bool:
        return self._hosting is not None and self._hosting.is_leading

    @property
    def starting(self) -> bool:
        """Whether no engine is alive only because this console's is just coming up."""
        coming = self.started or ((self._wants_to_host or self._was_asked) and not self.waits_for_serve)
        return coming and self.health is Health.NONE and not self.trouble

    @property
    def needed(self) -> bool:
        """Whether scheduling would end with this console."""
        is_ours = self.overview.engine.pid == os.getpid()  # in trouble, it cannot give up the lease
        return self.leading or (self.started and (is_ours or self.health is not Health.LIVE))

    def look(self) -> None:
        if self._looking_since is None:
            self._looking_since = time.monotonic()
            deciding = self._wants_to_host
            self._background.run(
                lambda: self._look(deciding), lambda seen: self._saw(seen, deciding), self._failed
            )

    def offer_to_host(self) -> None:
        """Start the engine, or first ask if it would start on a backlog."""
        self._wants_to_host = self._was_asked = True
        self.look()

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

    def _look(self, deciding: bool) -> _Seen:
        overview = self._workspace.overview()
        careful = deciding and not self._demo and overview.engine.health is not Health.LIVE
        backlog = self._workspace.hosting.backlog() if careful else None
        return _Seen(overview, self._workspace.events.attention(), backlog, self._workspace.obstacle())

    def _saw(self, seen: _Seen, deciding: bool) -> None:
        if seen.overview.version != self.overview.version:
            self.files_differ = False
        self.overview, self._error, self._looking_since = seen.overview, None, None
        self.attention, self._obstacle = seen.attention, seen.obstacle
        if deciding and not self._is_switching:
            self._wants_to_host = False
        self._decide(seen, deciding)
        if time.monotonic() >= self._next_chores:
            self._next_chores = float("inf")
            self._background.run(
                self._chores, self._chores_done, lambda _: self._chores_done(self.files_differ)
            )
        self._on_look()

    def _decide(self, seen: _Seen, deciding: bool) -> None:
        """Start or stop this console's engine, or ask whether to start it."""
        if self._hosting is None or self._is_switching:
            return
        engine = seen.overview.engine
        if engine.health is Health.LIVE or seen.backlog:
            self._was_asked = self._was_asked and self._wants_to_host
        if seen.backlog:
            self._on_backlog(seen.backlog)
        elif deciding and self._was_asked:
            self.host()
        elif self.waits_for_serve:
            if self._hosting.is_started and not self.leading:
                self._switch(self._hosting.stop)
        elif deciding or (engine.health is Health.LIVE and self._is_at_home):
            self._hosting.start()

    def _failed(self, error: DawnlineError) -> None:
        self._error, self._looking_since = str(error), None
        self._on_look()

    def _chores(self) -> bool:
        if not self.started:
            self._workspace.settle()
        self.ran_early = self._workspace.instances.ran_early()
        return self._workspace.files_differ()

    def _chores_done(self, files_differ: bool) -> None:
        self.files_differ, self._next_chores = files_differ, time.monotonic() + _CHORE_SECONDS
