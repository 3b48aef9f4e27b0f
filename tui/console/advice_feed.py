"""Keeps the advice for the promise on the screen. It is read after the chart is drawn, and less often."""

from collections.abc import Callable
from functools import partial

from dawnline.core.common.errors import DawnlineError
from dawnline.core.workspace.advice import AdviceView
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.chart_rows import Chart
from dawnline.tui.console.screens.page import Page

_REFRESH_SECONDS = 10


class AdviceFeed:
    """Reads the advice for a chart in the background, and remembers which advice the user has chosen."""

    def __init__(self, page: Page, on_change: Callable[[], None]) -> None:
        self.all: list[AdviceView] = []
        self.error: DawnlineError | None = None
        self._page = page
        self._on_change = on_change
        self._reader = BackgroundReader(page, self._show, self._fail)
        self._situation: object = None  # what the advice was read for; None if there is no advice to read
        self._read_at = 0.0
        self._chosen: tuple[str, str] | None = None  # the kind and the target

    @property
    def chosen(self) -> AdviceView | None:
        """Return the advice that the user has stepped to, or else the first."""
        same = (each for each in self.all if (each.kind, each.target) == self._chosen)
        return next(same, self.all[0] if self.all else None)

    @property
    def is_pending(self) -> bool:
        return self._situation is not None and self._reader.is_pending

    def follow(self, chart: Chart | None) -> None:
        """Read the chart's advice, if the situation has changed or the advice is old. None clears it."""
        if chart is None:
            self.clear()
            return
        query = chart.query
        promise = chart.key_path.baseline_view
        version = self._page.console.poller.overview.version
        situation = (promise.title, promise.day, promise.blocked_by, version)
        is_new = situation != self._situation
        age = abs(chart.key_path.at - self._read_at) / self._page.workspace.clock.speed
        if is_new:
            self.clear()
        if is_new or age >= _REFRESH_SECONDS:
            self._situation = situation
            self._read_at = chart.key_path.at
            read = partial(self._page.workspace.baselines.advice, query.name, query.day, hour=query.hour)
            self._reader.read(read, query_changed=is_new)

    def clear(self) -> None:
        self._situation = None
        self._chosen = None
        self.error = None
        if self.all:
            self.all = []
            self._on_change()

    def choose_next(self) -> None:
        if chosen := self.chosen:
            following = self.all[(self.all.index(chosen) + 1) % len(self.all)]
            self._chosen = (following.kind, following.target)
            self._on_change()

    def _show(self, advice: list[AdviceView]) -> None:
        if self._situation is not None:
            self.all = advice
            self.error = None
        self._on_change()

    def _fail(self, error: DawnlineError) -> None:
        self.all = []
        self.error = error
        self._on_change()
