"""Defines the base class of the two pages that show a forecast: Baselines and Key path."""

from rich.text import Text

from dawnline.tui.console.actions import Tab
from dawnline.tui.console.content.baseline_cells import forecast_age
from dawnline.tui.console.screens.page import DayPage
from dawnline.tui.console.widgets.virtual_list import Row


class ForecastPage(DayPage[Row]):
    """Shows a forecast for one day. A forecast can be slow, so the page also shows its age."""

    forecast_at: float | None = None  # when the forecast on the screen was made

    @property
    def waits_for_engine(self) -> bool:
        """Return whether this console's engine is still starting.

        A forecast would then show every baseline as blocked.
        """
        poller = self.console.poller
        return poller.engine_starting and not poller.database_error

    @property
    def age_text(self) -> Text:
        if self.forecast_at is None:
            return Text()
        if self.is_waiting:
            return Text("forecasting…", "magenta")
        return forecast_age(self.forecast_at, self.console.now, self.workspace.clock.speed)

    def accepts_key_early(self, key: str) -> bool:
        """Let the user switch tabs without waiting for a slow forecast."""
        return super().accepts_key_early(key) or any(key == tab.key for tab in Tab)
