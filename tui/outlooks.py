"""The few words in which the console tells of a baseline."""

from collections.abc import Iterable

from rich.text import Text

from dawnline.core.baselines.standing import Status
from dawnline.core.plain_text import one_line
from dawnline.core.workspace.baselines import Outlook
from dawnline.tui.span_text import short
from dawnline.tui.statuses import LOOKS, status_badge
from dawnline.tui.widgets.lines import notice

DOT = Text.assemble((" · ", "dim"))  # a style of the whole would pass to all that it joins
_HEIGHTS = {Status.SAFE: "▂", Status.ALERT: "▄", Status.BLOCKED: "▆", Status.OVERTIME: "▇"}
_FRESH_SECONDS, _STALE_SECONDS = 5, 30


def standing(outlook: Outlook) -> Text:
    return Text.assemble(status_badge(outlook.status))


def estimate(outlook: Outlook, *, worded: bool = False) -> Text:
    """One that rests on something is never shown bare: it has a sign, or with `worded` a few words."""
    if outlook.estimate is None:
        return Text()
    time = outlook.clock(outlook.estimate)
    if not worded:
        supposed = bool(outlook.blocked_by or outlook.unserved)
        return Text.assemble(("≥" * bool(outlook.unknown), "magenta"), time, ("*" * supposed, "magenta"))
    labels = {
        "if mended now": bool(outlook.blocked_by),
        "if an engine starts": outlook.unserved,
        "at the earliest": bool(outlook.unknown),
    }
    label = next((label for label, holds in labels.items() if holds), "")
    return Text.assemble(time, (f" {label}" if label else "", "magenta"), (" done" * outlook.finished, "dim"))


def restatement(outlook: Outlook) -> Text:
    is_held = outlook.restating is not None and bool(outlook.restating.blocked_by)
    return Text.assemble((one_line(outlook.restatement), "bold red" if is_held else "magenta"))


def proviso(outlook: Outlook) -> Text:
    return Text.assemble((one_line(outlook.proviso), "magenta"))


def margin(outlook: Outlook) -> Text:
    """Where a duration is unknown, so is the time to spare."""
    if outlook.status is Status.UNKNOWN:
        return Text()
    return Text.assemble((outlook.margin_text, LOOKS[outlook.status][1]))


def figures(outlook: Outlook, **instants: float | None) -> list[Text]:
    """Each time that is known, after its name."""
    known = ((name.replace("_", " "), at) for name, at in instants.items() if at is not None)
    return [Text.assemble((f"{name} ", "dim"), outlook.clock(at)) for name, at in known]


def pessimistic(outlook: Outlook) -> float | None:
    return None if outlook.unknown else outlook.pessimistic


def record(statuses: Iterable[Status]) -> Text:
    """A bar for each: the worse, the taller."""
    return Text.assemble(*((_HEIGHTS.get(each, "·"), LOOKS[each][1]) for each in statuses))


def age(at: float, now: float, speed: float) -> Text:
    waited = (now - at) / speed
    if waited < _FRESH_SECONDS:
        return Text("forecast just now", "dim")
    return Text(f"forecast {short(now - at)} old", "dim" if waited < _STALE_SECONDS else "bold magenta")


def forecasting() -> Text:
    return notice("Forecasting…", style="dim")


def no_baselines() -> Text:
    example = 'baselines: {morning: {nodes: [report], committed: "06:00"}}'
    return notice(
        "No baselines yet",
        "A baseline promises that some nodes finish by a time.\n"
        "Hours ahead, it tells whether they will, and what holds them up.\n\n"
        f"Add one to dawnline.yaml, and press D to deploy:\n\n{example}",
    )
