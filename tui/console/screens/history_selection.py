"""Reads the instances of the History screen's selected cells, and knows which cycle the keys act on."""

from collections.abc import Callable, Sequence
from functools import partial

from dawnline.core.common.errors import DawnlineError
from dawnline.core.workspace.node_history import PastInstance
from dawnline.tui.console.background import BackgroundReader, Fail
from dawnline.tui.console.content.history_reads import SelectedCells, SelectionQuery, read_selection
from dawnline.tui.console.screens.page import Page


class HistorySelection:
    """Holds the selected cells. It calls `on_change` when there is something new to draw."""

    def __init__(
        self, page: Page, cycle_key: int | None, on_change: Callable[[], None], on_error: Fail
    ) -> None:
        self.cells: SelectedCells | None = None
        self._page = page
        self._cycle_key = cycle_key  # the instance that the user has chosen within a cell
        self._on_change = on_change
        self._on_error = on_error
        self._query: SelectionQuery | None = None
        self._reader = BackgroundReader(page, self._show, self._fail)

    @property
    def is_pending(self) -> bool:
        return self._reader.is_pending

    @property
    def cycles(self) -> Sequence[PastInstance]:
        """Return the instances of the cell under the cursor."""
        return self.cells.cycles if self.cells else ()

    @property
    def cycle(self) -> PastInstance | None:
        """Return the instance of the cell under the cursor that the keys act on."""
        chosen = next((each for each in self.cycles if each.instance.key == self._cycle_key), None)
        return chosen or (self.cells.main_cycle if self.cells else None)

    def read(self, query: SelectionQuery) -> None:
        is_new = query != self._query
        self._query = query
        self._reader.read(partial(read_selection, self._page.workspace, query), query_changed=is_new)

    def step_cycle(self, step: int) -> None:
        cycles = self.cycles
        if self.cycle and len(cycles) > 1:
            self._cycle_key = cycles[(cycles.index(self.cycle) + step) % len(cycles)].instance.key
            self._on_change()
        else:
            self._page.console.say("This cell does not have several cycles.")

    def forget_cycle(self) -> None:
        self._cycle_key = None

    def _show(self, cells: SelectedCells) -> None:
        self.cells = cells
        if self.cycle:  # The keys must stay on the instance that is shown, even if another one fails now.
            self._cycle_key = self.cycle.instance.key
        self._on_change()

    def _fail(self, error: DawnlineError) -> None:
        self.cells = None
        self._on_error(error)
