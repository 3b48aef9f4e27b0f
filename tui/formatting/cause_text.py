"""Describes the causes of a late night, for the console and for commands."""

from datetime import date

from dawnline.core.baselines.forecast.night_comparison import CauseKind
from dawnline.core.common.durations import format_duration, format_whole_minutes
from dawnline.core.common.time_zones import clock_on_day
from dawnline.core.common.wording import count
from dawnline.core.workspace.explanations import CauseView, Explanation
from dawnline.core.workspace.kept_promises import BaselineRecord, PromiseResult
from dawnline.tui.formatting.statuses import chance_badge, is_chance_worrying

KIND_STYLES = {
    CauseKind.SLOW: "yellow",
    CauseKind.FAILED: "red",
    CauseKind.PERSON: "red",
    CauseKind.SLOT: "magenta",
    CauseKind.CHECK: "cyan",
    CauseKind.SCHEDULE: "blue",
    CauseKind.PAUSED: "blue",
    CauseKind.ENGINE: "magenta",
    CauseKind.FASTER: "green",
}
_NO_TIME_SPENT = {  # what to say if an activity took less than a second
    CauseKind.FAILED: "did not fail",
    CauseKind.PERSON: "needed no person",
    CauseKind.SLOT: "started at once",
    CauseKind.CHECK: "passed at once",
    CauseKind.PAUSED: "was not paused",
    CauseKind.ENGINE: "started at once",
    CauseKind.SLOW: "took less than 1s",
}
_SMALL_SHARE = 0.02  # A cause is small if it is below this share of all the causes together.
_MOST_LINES = 12
# A task that is this much slower than usual is never a small cause.
_CLEAR_FACTOR = 1.5
_CLEAR_DELAY_SECONDS = 2


def rounded(seconds: float) -> str:
    """Format a duration. From ten minutes on, it is rounded to whole minutes."""
    return format_duration(round(seconds / 60) * 60 if abs(seconds) >= 600 else round(seconds))


def signed(seconds: float) -> str:
    return f"{'-' if round(seconds) < 0 else '+'}{rounded(abs(seconds))}"


def clock(instant: float, day: date, zone: str) -> str:
    """Return the time of day, with an offset such as `+1d` if it is not on that day."""
    return clock_on_day(instant, day, zone)


def verdict(explanation: Explanation) -> tuple[str, str]:
    """Return how the finish compares with the committed time, such as "✗ 9m late", and its style."""
    if explanation.finish is None or explanation.committed is None:
        return "", ""
    late_by = explanation.finish - explanation.committed
    if late_by > 0:
        return f"✗ {format_whole_minutes(late_by)} late", "bold red"
    if explanation.is_finished:
        return f"✓ {format_whole_minutes(-late_by)} early", "green"
    spare = f"{format_whole_minutes(-late_by)} to spare"
    forecast = explanation.forecast
    if forecast and forecast.unknown:  # The estimate is only the earliest possible finish.
        return f"at most {spare}", "magenta"
    if forecast and is_chance_worrying(forecast):
        chance, style = chance_badge(forecast)
        return f"{spare}, {chance} chance late", style
    return spare, "cyan"


def against_usual(explanation: Explanation) -> str:
    """Return a text such as "1h40m later than usual". It is empty if there is no usual finish."""
    if explanation.finish is None or explanation.usual_finish is None:
        return ""
    delay = explanation.finish - explanation.usual_finish
    if abs(delay) < 1:
        return "the same as usual"
    return f"{rounded(abs(delay))} {'later' if delay > 0 else 'earlier'} than usual"


def split_small(
    causes: tuple[CauseView, ...], most_lines: int = _MOST_LINES
) -> tuple[list[CauseView], list[CauseView]]:
    """Return the causes that are worth a line each, and the others, which share one line."""
    by_size = sorted(causes, key=lambda view: -abs(view.cause.seconds))
    least = sum(abs(view.cause.seconds) for view in causes) * _SMALL_SHARE
    notable = [view for view in by_size if abs(view.cause.seconds) >= least or _is_far_from_usual(view)]
    large = notable[: max(0, most_lines - 1)] or by_size[:1]
    small = [view for view in by_size if view not in large]
    if len(small) < 2:
        return list(causes), []
    return [view for view in causes if view in large], small


def _is_far_from_usual(view: CauseView) -> bool:
    """Return whether a task failed or was very slow. A long wait for a person must not hide that."""
    cause = view.cause
    if cause.kind is CauseKind.SLOW and cause.usual is not None:
        return cause.seconds >= _CLEAR_DELAY_SECONDS and cause.took >= _CLEAR_FACTOR * cause.usual
    return cause.kind is CauseKind.FAILED


def what_happened(view: CauseView) -> str:
    """Describe a cause, such as "took 40m, usually 10m". The instance is usually the subject."""
    cause = view.cause
    if view.clock_change:
        direction = "forward" if view.clock_change > 0 else "back"
        change = f"the clocks went {direction} {rounded(abs(view.clock_change))}"
        if cause.only_on:
            return f"{change} on {cause.only_on:%m-%d}, which is in the average"
        return f"{change} during this night"
    if cause.other_nights and view.instance.dry_run:
        return f"does not run on this day, but ran on {cause.other_nights} of the usual nights"
    if cause.other_nights:
        return f"runs on this day, but not on {cause.other_nights} of the usual nights"
    if cause.activity is CauseKind.SCHEDULE and cause.only_on:
        then = "earlier" if cause.seconds > 0 else "later"
        return f"could start {then} on {cause.only_on:%m-%d}, which is in the average"
    if cause.activity is CauseKind.SCHEDULE:
        return f"could start {'later' if cause.seconds > 0 else 'earlier'} than on usual nights"
    if cause.kind is CauseKind.FASTER and cause.only_on and cause.usual:
        then = _activity(view._replace(is_unfinished=False, failures=0), cause.usual)
        return f"{then} on {cause.only_on:%m-%d}, which is in the average"
    text = _activity(view, cause.took)
    if cause.usual is None:
        return f"{text}, and usual nights do not wait for it" if cause.kind is CauseKind.SLOW else text
    if cause.usual < 1 and cause.activity is not CauseKind.SLOW:
        return text
    if cause.only_on:
        return f"{text}, but {rounded(cause.usual)} on {cause.only_on:%m-%d}"
    return f"{text}, usually {rounded(cause.usual)}"


def _activity(view: CauseView, seconds: float) -> str:
    took = rounded(seconds)
    activity = view.cause.activity
    if seconds < 1 and activity is CauseKind.FAILED and view.failures:
        return f"lost less than 1s to {count(view.failures, 'failed attempt')}"
    if seconds < 1:
        return _NO_TIME_SPENT[activity]
    waited = "waits" if view.is_unfinished else "waited"
    match activity:
        case CauseKind.SLOW:
            return f"will take about {took}" if view.is_unfinished else f"took {took}"
        case CauseKind.CHECK:
            return f"will pass after about {took}" if view.is_unfinished else f"passed after {took}"
        case CauseKind.FAILED:
            return f"lost {took} to {count(view.failures, 'failed attempt') if view.failures else 'failures'}"
        case CauseKind.PERSON:
            return f"{waited} {took} for a person"
        case CauseKind.SLOT:
            return f"{waited} {took} for {view.needed}"
        case CauseKind.PAUSED:
            return f"was paused or frozen for {took}"
    if view.is_imported:
        return f"{waited} {took} for the old scheduler"
    return f"{waited} {took} for an engine"


def kept_share(record: BaselineRecord) -> str:
    """Return the share of kept promises. It is rounded down, so that 100% means no miss."""
    return f"{record.kept * 1000 // len(record.results) / 10:g}%" if record.results else ""


def result_text(result: PromiseResult) -> str:
    if result.finished is None:
        return "unfinished"
    return f"{format_whole_minutes(abs(result.late_by))} {'late' if result.is_missed else 'early'}"
