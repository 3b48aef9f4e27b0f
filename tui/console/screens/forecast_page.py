"""Defines the base class of the two pages that show a forecast: Baselines and Key path."""

from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.console.actions import Tab
from dawnline.tui.console.advice_feed import AdviceFeed
from dawnline.tui.console.content.advice_lines import advice_fact, advice_list
from dawnline.tui.console.content.baseline_cells import forecast_age
from dawnline.tui.console.content.chart_rows import Chart
from dawnline.tui.console.screens.page import DayPage, Hints
from dawnline.tui.console.widgets.sheet import Fact
from dawnline.tui.console.widgets.virtual_list import Row


class ForecastPage(DayPage[Row]):
    """Shows a forecast for one day, and its advice. A forecast can be slow, so it also shows its age."""

    forecast_at: float | None = None  # when the forecast on the screen was made

    def __init__(self) -> None:
        super().__init__()
        self.advice = AdviceFeed(self, self._advice_changed)
        self._is_advice_wanted = False  # The user has asked for the advice before it was read.

    @property
    def baseline_view(self) -> BaselineView | None:
        """Return the selected promise."""
        raise NotImplementedError

    @property
    def advised_chart(self) -> Chart | None:
        """Return the chart on the screen, if its promise should get advice."""
        raise NotImplementedError

    @property
    def is_chart_pending(self) -> bool:
        """Return whether the selected promise's chart is still being read."""
        return False

    def show_advice(self) -> None:
        """Draw the advice, which has changed."""
        raise NotImplementedError

    def why_no_advice(self) -> str:
        promise = self.baseline_view
        if promise and promise.blocked_by:
            return f"There is no advice, but {promise.title} is blocked until a person acts."
        return "No action that Dawnline can try would save time."

    @property
    def is_waiting(self) -> bool:
        return self._is_advice_wanted or super().is_waiting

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

    def tick(self) -> None:
        """Read the advice here and not with the chart, so that the chart is drawn first."""
        self.advice.follow(self.advised_chart)
        self._answer_wish_for_advice()

    def on_hide(self) -> None:
        self.drop_wish_for_advice()

    def operation_applied(self) -> None:
        super().operation_applied()
        self.advice.clear()

    def advice_facts(self, *, in_full: bool) -> list[Fact]:
        """Return the lines about the advice: all of it with its cautions, or only the chosen one."""
        promise = self.baseline_view
        if promise is None:
            return []
        if self.advice.error:
            return [("Advice", Text(one_line(f"cannot be read: {self.advice.error}"), "red"))]
        if in_full:
            return advice_list(self.advice.all, self.advice.chosen, promise)
        return [advice_fact(self.advice.all, self.advice.chosen, promise)]

    def advice_hints(self) -> Hints:
        hints: Hints = [("advice", None)] if self.advice.all else []
        if len(self.advice.all) > 1:
            hints.append(("other_advice", None))
        return hints

    def do_advice(self) -> None:
        self._is_advice_wanted = True
        self.advice.follow(self.advised_chart)
        self._answer_wish_for_advice()

    def do_other_advice(self) -> None:
        if len(self.advice.all) > 1:
            self.advice.choose_next()
        else:
            self.console.say("There is no other advice.")

    def _advice_changed(self) -> None:
        self.show_advice()
        if self.advice.all or self.advice.error:
            self._answer_wish_for_advice()

    def _answer_wish_for_advice(self) -> None:
        """Preview the advice that the user has asked for, as soon as it has been read."""
        if not self._is_advice_wanted or self.is_chart_pending or self.advice.is_pending:
            return
        self._is_advice_wanted = False
        if self is not self.console.pages[-1]:
            return
        if (advice := self.advice.chosen) and (promise := self.baseline_view):
            from dawnline.tui.console.screens.advice_previews import advice_dialog

            self.console.open(advice_dialog(advice, promise, self))
        else:
            self.console.say(str(self.advice.error or self.why_no_advice()))

    def drop_wish_for_advice(self) -> bool:
        """Stop waiting for the advice, and return whether the user was waiting."""
        was_wanted = self._is_advice_wanted
        self._is_advice_wanted = False
        return was_wanted
