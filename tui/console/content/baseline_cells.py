"""Describes a baseline in a few words, for the cells of lists and for headings."""

from collections.abc import Iterable

from rich.text import Text

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.console.content.span_text import short_duration
from dawnline.tui.console.widgets.lines import notice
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


def status_text(outlook: BaselineView) -> Text:
    return Text.assemble(status_badge(outlook.status))


def estimate(outlook: BaselineView, *, worded: bool = False) -> Text:
    """Return the estimated finish.

    An estimate that depends on an assumption always gets a sign, or a few words if `worded` is set.
    """
    if outlook.estimate is None:
        return Text()
    time = outlook.clock(outlook.estimate)
    if not worded:
        before = "≥" if outlook.unknown else ""
        after = "*" if outlook.blocked_by or outlook.unserved else ""
        return Text.assemble((before, "magenta"), time, (after, "magenta"))
    text = Text(time)
    if outlook.blocked_by:
        text.append(" if fixed now", "magenta")
    elif outlook.unserved:
        text.append(" if an engine starts", "magenta")
    elif outlook.unknown:
        text.append(" at the earliest", "magenta")
    if outlook.finished:
        text.append(" done", "dim")
    return text


def restatement(outlook: BaselineView) -> Text:
    is_held = outlook.restating is not None and bool(outlook.restating.blocked_by)
    return Text.assemble((one_line(outlook.restatement), "bold red" if is_held else "magenta"))


def proviso(outlook: BaselineView) -> Text:
    return Text.assemble((one_line(outlook.proviso), "magenta"))


def margin(outlook: BaselineView) -> Text:
    """Return the time to spare. It is empty if the duration of some instance is unknown."""
    if outlook.status is BaselineStatus.UNKNOWN:
        return Text()
    return Text.assemble((outlook.margin_text, LOOKS[outlook.status][1]))


def named_times(outlook: BaselineView, **instants: float | None) -> list[Text]:
    """Return each time that is known, after its name."""
    known = ((name.replace("_", " "), at) for name, at in instants.items() if at is not None)
    return [Text.assemble((f"{name} ", "dim"), outlook.clock(at)) for name, at in known]


def pessimistic(outlook: BaselineView) -> float | None:
    return None if outlook.unknown else outlook.pessimistic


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
