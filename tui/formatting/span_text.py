"""Describes how an instance spent its time, for the console and for commands."""

from dawnline.core.baselines.forecast.spans import Span, SpanKind
from dawnline.core.common.durations import format_duration
from dawnline.core.common.wording import count

NOTABLE_SECONDS = 60  # A shorter wait or overrun is not mentioned.
_WAITS_FOR = {
    SpanKind.PERSON: " for a person",
    SpanKind.FROZEN: " while frozen",
    SpanKind.PAUSED: " while paused",
    SpanKind.RETRY: " to be retried",
    SpanKind.NO_ENGINE: " for an engine",
    SpanKind.QUEUED: " for a slot",
    SpanKind.CLOCK: " for its time",
    SpanKind.UNKNOWN: " to start",
}


def short_duration(seconds: float) -> str:
    """Format a duration to the minute, because forecasts are not accurate to the second."""
    return format_duration(round(seconds) if seconds < 60 else seconds // 60 * 60)


def lost_time(spans: list[Span], now: float) -> dict[SpanKind, str]:
    """Describe the time in which an instance did no useful work, as in "waited 5m for a slot".

    There is one text for each kind of span, in the order of the spans.
    """
    by_kind: dict[SpanKind, list[Span]] = {}
    for span in spans:
        by_kind.setdefault(span.kind, []).append(span)
    texts: dict[SpanKind, str] = {}
    for kind, of_kind in by_kind.items():
        seconds = sum(span.end - span.start for span in of_kind)
        if kind is SpanKind.FAILED:
            attempts = "" if len(of_kind) == 1 else f" in {count(len(of_kind), 'attempt')}"
            texts[kind] = f"failed after {short_duration(seconds)}{attempts}"
        elif kind in _WAITS_FOR and seconds >= NOTABLE_SECONDS:
            verb = "waits" if of_kind[-1].end > now else "waited"
            texts[kind] = f"{verb} {short_duration(seconds)}{_WAITS_FOR[kind]}"
    return texts
