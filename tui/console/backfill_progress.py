"""Follows the running backfills, so that the frame can show their progress."""

from collections.abc import Callable
from functools import partial

from rich.text import Text

from dawnline.core.workspace.backfills import BackfillState, BackfillView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.background import Background, BackgroundReader
from dawnline.tui.console.content.progress_bar import progress_bar


class RunningBackfills:
    """Follows backfills whatever page is open, because a page seldom shows the days that they run."""

    is_open = True  # BackgroundReader reads only while its owner is open.

    def __init__(self, workspace: Workspace, background: Background, say: Callable[[str, str], None]) -> None:
        self.background = background
        self._workspace = workspace
        self._say = say
        self._running: list[BackfillView] = []
        self._reader = BackgroundReader(self, self._show, lambda error: None)  # The banner reports errors.

    @property
    def progress(self) -> Text:
        if not (running := self._running):
            return Text()
        name = "backfill" if len(running) == 1 else f"{len(running)} backfills"
        done = sum(each.days_done for each in running)
        days = sum(each.days for each in running)
        return Text.assemble((f"{name} ", "dim"), progress_bar(done, days, 5))

    def reload(self) -> None:
        self._reader.read(partial(self._read, {each.id for each in self._running}))

    def _read(self, followed: set[int]) -> list[BackfillView]:
        """Return the running backfills, and any of the ids in `followed` that have stopped running."""
        backfills = self._workspace.backfills
        running = backfills.running()
        return [*running, *map(backfills.get, followed - {each.id for each in running})]

    def _show(self, views: list[BackfillView]) -> None:
        followed = {each.id for each in self._running}
        self._running = [each for each in views if each.state is BackfillState.RUNNING]
        for view in (each for each in views if each.id in followed):
            if view.state is BackfillState.FAILED and view.keep_going:
                done = f"{view.days_done:,} of {view.days:,} days done"
                self._say(f"✗ Backfill {view.id} has ended with {done}. Press 7 to see it.", "bold red")
            elif view.state is BackfillState.FAILED:
                self._say(
                    f"✗ Backfill {view.id} has stopped because a day failed. Press 7 to see it.", "bold red"
                )
            elif view.state is BackfillState.SUCCEEDED:
                self._say(f"✓ Backfill {view.id} has succeeded: {view.request.subject}", "green")
