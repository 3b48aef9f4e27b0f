"""Describes a baseline in a few words, for the cells of lists and for headings."""

from collections.abc import Iterable

from rich.text import Text

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.formatting.span_text import short_duration
from dawnline.tui.formatting.statuses import LOOKS, status_badge

DOT = Text.assemble((" · ", "dim"))  # A style on the whole Text would spread to the parts that it joins.
_HEIGHTS = {
    BaselineStatus.SAFE: "▂",
    BaselineStatus.ALERT: "▄",
    BaselineStatus.BLOCKED: "▆",
    BaselineStatus.OVERTIME: "▇",
}
_FRESH_SECONDS = 5
_STALE_SECONDS = 30


def status_text(baseline_view: BaselineView) -> Text:
    return Text.assemble(status_badge(baseline_view.status))


def estimate(baseline_view: BaselineView, *, worded: bool = False) -> Text:
    """Return the estimated finish.

    An estimate that depends on an assumption always gets a sign, or a few words if `worded` is set.
    """
    if baseline_view.estimate is None:
        return Text()
    time = baseline_view.clock(baseline_view.estimate)
    if not worded:
        before = "≥" if baseline_view.unknown else ""
        after = "*" if baseline_view.blocked_by or baseline_view.unserved else ""
        return Text.assemble((before, "magenta"), time, (after, "magenta"))
    text = Text(time)
    if baseline_view.blocked_by:
        text.append(" if fixed now", "magenta")
    elif baseline_view.unserved:
        text.append(" if an engine starts", "magenta")
    elif baseline_view.unknown:
        text.append(" at the earliest", "magenta")
    if baseline_view.finished:
        text.append(" done", "dim")
    return text


def restatement(baseline_view: BaselineView) -> Text:
    is_held = baseline_view.restating is not None and bool(baseline_view.restating.blocked_by)
    return Text.assemble((one_line(baseline_view.restatement), "bold red" if is_held else "magenta"))


def proviso(baseline_view: BaselineView) -> Text:
    return Text.assemble((one_line(baseline_view.proviso), "magenta"))


def margin(baseline_view: BaselineView) -> Text:
    """Return the time to spare. It is empty if the duration of some instance is unknown."""
    if baseline_view.status is BaselineStatus.UNKNOWN:
        return Text()
    return Text.assemble((baseline_view.margin_text, LOOKS[baseline_view.status][1]))


def named_times(baseline_view: BaselineView, **instants: float | None) -> list[Text]:
    """Return each time that is known, after its name."""
    known = ((name.replace("_", " "), at) for name, at in instants.items() if at is not None)
    return [Text.assemble((f"{name} ", "dim"), baseline_view.clock(at)) for name, at in known]


def pessimistic(baseline_view: BaselineView) -> float | None:
    return None if baseline_view.unknown else baseline_view.pessimistic


def history_bars(statuses: Iterable[BaselineStatus]) -> Text:
    """Return one bar for each status. A worse status has a taller bar."""
    return Text.assemble(*((_HEIGHTS.get(each, "·"), LOOKS[each][1]) for each in statuses))


def forecast_age(at: float, now: float, speed: float) -> Text:
    waited = (now - at) / speed
    if waited < _FRESH_SECONDS:
        return Text("forecast just now", "dim")
    return Text(
        f"forecast {short_duration(now - at)} old", "dim" if waited < _STALE_SECONDS else "bold magenta"
    )


def forecasting() -> Text:
    return notice("Forecasting…", style="dim")


def no_baselines() -> Text:
    example = 'baselines: {morning: {nodes: [report], committed: "06:00"}}'
    return notice(
        "No baselines yet",
        "A baseline promises that some nodes finish by a time.\n"
        "Hours ahead, it shows whether they will, and what delays them.\n\n"
        f"Add one to dawnline.yaml, and press D to deploy:\n\n{example}",
    )
