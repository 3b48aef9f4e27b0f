"""Says in words where an instance's time went, for the console and for commands."""

from dawnline.core.baselines.spans import Span, SpanKind
from dawnline.core.project.durations import format_duration
from dawnline.core.wording import count

WORTH_TELLING = 60  # seconds of waiting, or of running over
_WAITS_FOR = {
    SpanKind.PERSON: " for a person",
    SpanKind.FROZEN: " while frozen",
    SpanKind.RETRY: " to be retried",
    SpanKind.NO_ENGINE: " for an engine",
    SpanKind.QUEUED: " for a slot",
    SpanKind.CLOCK: " for its time",
    SpanKind.UNKNOWN: " to start",
}


def short(seconds: float) -> str:
    """Format a duration to the minute, as forecasts are not good to the second."""
    return format_duration(round(seconds) if seconds < 60 else seconds // 60 * 60)


def lost_time(spans: list[Span], now: float) -> dict[SpanKind, str]:
    """Describe each kind of time in which the instance did no useful work, in the order of the spans."""
    by_kind: dict[SpanKind, list[Span]] = {}
    for span in spans:
        by_kind.setdefault(span.kind, []).append(span)
    texts: dict[SpanKind, str] = {}
    for kind, its in by_kind.items():
        seconds = sum(span.end - span.start for span in its)
        if kind is SpanKind.FAILED:
            attempts = "" if len(its) == 1 else f" in {count(len(its), 'attempt')}"
            texts[kind] = f"failed after {short(seconds)}{attempts}"
        elif kind in _WAITS_FOR and seconds >= WORTH_TELLING:
            verb = "waits" if its[-1].end > now else "waited"
            texts[kind] = f"{verb} {short(seconds)}{_WAITS_FOR[kind]}"
    return texts
