"""Describes a baseline in a few words, for the cells of lists and for headings."""

from collections.abc import Iterable

from rich.text import Text

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.formatting.span_text import short_duration
from dawnline.tui.formatting.statuses import LOOKS, chance_badge, promise_badge, range_text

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
    return Text.assemble(promise_badge(baseline_view))


def headline(baseline_view: BaselineView) -> Text:
    """Say how the promise stands. If it is safe but may well be late, give the chance instead."""
    words = baseline_view.headline
    if baseline_view.is_uncertain:
        words = f"{baseline_view.title} is uncertain: the chance of being late is {baseline_view.chance_text}"
    return Text(one_line(words), f"bold {promise_badge(baseline_view)[1]}")


def chance(baseline_view: BaselineView) -> Text:
    """Return the chance of being late. Like the estimate, it has a `*` if it assumes a fix."""
    if not baseline_view.chance_text:
        return Text()
    mark = "*" if baseline_view.blocked_by or baseline_view.unserved else ""
    return Text.assemble(chance_badge(baseline_view), (mark, "magenta"))


def finish_range(baseline_view: BaselineView) -> Text:
    times = range_text(baseline_view)
    return Text.assemble(("range ", "dim"), times) if times else Text()


def slowdowns(baseline_view: BaselineView) -> Text:
    """Return the slowdowns that the forecast assumes, one on each line."""
    return Text("\n").join(Text(one_line(each), "magenta") for each in baseline_view.slowdowns)


def estimate(baseline_view: BaselineView, *, worded: bool = False) -> Text:
    """Return the estimated finish, marked if it depends on an assumption.

    The mark is a sign, as in "≥06:10" or "06:10*". With `worded` it is words, as in "06:10 if fixed now".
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
    """Describe the rerun of a promise that had already finished. The text is red if the rerun is blocked."""
    is_held = baseline_view.restating is not None and bool(baseline_view.restating.blocked_by)
    return Text.assemble((one_line(baseline_view.restatement), "bold red" if is_held else "magenta"))


def proviso(baseline_view: BaselineView) -> Text:
    """Return the assumption that the estimate depends on, or an empty text."""
    return Text.assemble((one_line(baseline_view.proviso), "magenta"))


def margin(baseline_view: BaselineView, *, worded: bool = True) -> Text:
    """Return the time to spare. It is empty if the duration of some instance is unknown."""
    if baseline_view.status is BaselineStatus.UNKNOWN:
        return Text()
    text = baseline_view.margin_text if worded else baseline_view.margin_text.removesuffix(" to spare")
    return Text.assemble((text, promise_badge(baseline_view)[1]))


def named_times(baseline_view: BaselineView, **instants: float | None) -> list[Text]:
    """Return each time that is known, after its name. `alert_time=...` gives "alert time 05:30"."""
    known = ((name.replace("_", " "), at) for name, at in instants.items() if at is not None)
    return [Text.assemble((f"{name} ", "dim"), baseline_view.clock(at)) for name, at in known]


def history_bars(statuses: Iterable[BaselineStatus]) -> Text:
    """Return one bar for each status. A worse status has a taller bar."""
    return Text.assemble(*((_HEIGHTS.get(each, "·"), LOOKS[each][1]) for each in statuses))


def forecast_age(at: float, now: float, speed: float) -> Text:
    """Say how old the forecast made at `at` is. `speed` is the clock's speed, which is high in the demo."""
    real_seconds = (now - at) / speed
    if real_seconds < _FRESH_SECONDS:
        return Text("forecast just now", "dim")
    return Text(
        f"forecast {short_duration(now - at)} old", "dim" if real_seconds < _STALE_SECONDS else "bold magenta"
    )


def forecasting_notice() -> Text:
    return notice("Forecasting…", style="dim")


def no_baselines_notice() -> Text:
    example = 'baselines: {morning: {nodes: [report], committed: "06:00"}}'
    return notice(
        "No baselines yet",
        "A baseline promises that some nodes finish by a time.\n"
        "Hours ahead, it shows whether they will, and what delays them.\n\n"
        f"Add one to dawnline.yaml, and press D to deploy:\n\n{example}",
    )
