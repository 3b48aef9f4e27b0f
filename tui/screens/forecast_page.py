"""What the board and the key path share: a forecast that may be slow to come, and a day to look at."""

from rich.text import Text

from dawnline.tui.keys import SCREENS
from dawnline.tui.outlooks import age
from dawnline.tui.screens.page import DayPage
from dawnline.tui.widgets.virtual_list import Row


class ForecastPage(DayPage[Row]):
    forecast_at: float | None = None  # of what is shown

    @property
    def too_early(self) -> bool:
        """While this console's engine comes up, a forecast would call everything blocked."""
        lookout = self.console.lookout
        return lookout.starting and not lookout.unreachable

    @property
    def age(self) -> Text:
        if self.forecast_at is None:
            return Text()
        if self.behind:
            return Text("forecasting…", "magenta")
        return age(self.forecast_at, self.console.now, self.workspace.clock.speed)

    def takes_early(self, key: str) -> bool:
        return super().takes_early(key) or any(key in screen.keys for screen in SCREENS)
