"""How far backfills have got, for the frame and for their page."""

from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from dawnline.core.workspace.backfills import BackfillState, BackfillView
from dawnline.tui.background import Reader

if TYPE_CHECKING:
    from dawnline.tui.app import Console


def meter(done: int, days: int, width: int, style: str = "cyan") -> Text:
    """The two parts differ in weight as well as in colour."""
    filled = width * done // days
    return Text.assemble(("━" * filled, style), ("┄" * (width - filled), "dim"), f" {done:,}/{days:,}")


class RunningBackfills:
    """Follows them on every page, as their days are seldom the day in view."""

    is_open = True

    def __init__(self, console: "Console") -> None:
        self.console = console
        self._running: list[BackfillView] = []
        self._reader = Reader(self, self._show, lambda error: None)  # the banner tells of that

    @property
    def note(self) -> Text:
        if not (running := self._running):
            return Text()
        name = "backfill" if len(running) == 1 else f"{len(running)} backfills"
        done, days = sum(each.days_done for each in running), sum(each.days for each in running)
        return Text.assemble((f"{name} ", "dim"), meter(done, days, 5))

    def reload(self) -> None:
        self._reader.read(partial(self._read, {each.id for each in self._running}))

    def _read(self, followed: set[int]) -> list[BackfillView]:
        backfills = self.console.workspace.backfills
        running = backfills.running()
        return [*running, *map(backfills.get, followed - {each.id for each in running})]

    def _show(self, views: list[BackfillView]) -> None:
        followed = {each.id for each in self._running}
        self._running = [each for each in views if each.state is BackfillState.RUNNING]
        for view in (each for each in views if each.id in followed):
            if view.state is BackfillState.FAILED:
                self.console.say(
                    f"✗ Backfill {view.id} has stopped, as a day failed. Press 7 to see it.", "bold red"
                )
            elif view.state is BackfillState.SUCCEEDED:
                self.console.say(f"✓ Backfill {view.id} has succeeded: {view.request.subject}", "green")
