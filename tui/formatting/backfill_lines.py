"""Describes a backfill's options, estimate and failed days, for the commands and the console."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count, first_names

if TYPE_CHECKING:
    from dawnline.core.workspace.backfill_estimates import BackfillEstimate
    from dawnline.core.workspace.backfill_previews import BackfillPreview


def day_ranges(days: Sequence[date], most: int) -> str:
    """Join days in ascending order, as in "2026-03-01, 2026-03-04 to 2026-03-09 and 2 more"."""
    ranges: list[list[date]] = []
    for day in days:
        if ranges and ranges[-1][-1] + timedelta(days=1) == day:
            ranges[-1].append(day)
        else:
            ranges.append([day])
    text = ", ".join(f"{each[0]} to {each[-1]}" if each[1:] else str(each[0]) for each in ranges[:most])
    rest = sum(map(len, ranges[most:]))
    return f"{text} and {rest:,} more" if rest else text


def options_text(parallel: int, slots: int | None, *, keep_going: bool) -> str:
    parts = [f"{parallel:,} at a time"]
    if slots:
        parts.append(f"at most {count(slots, 'slot')}")
    if keep_going:
        parts.append("keep going")
    return ", ".join(parts)


def estimate_facts(preview: "BackfillPreview", zone: str) -> list[tuple[str, str]]:
    """Return pairs of a label and a text: the duration, the slots left to live work and the baselines."""
    estimate = preview.estimate
    facts = [("Duration", _duration_text(estimate, zone))]
    kept = [
        f"{free} of {count(size, 'slot')} in pool {pool}"
        for pool, (free, size) in preview.sharing.left_free.items()
        if free
    ]
    if kept:
        facts.append(("Live work", f"keeps at least {first_names(kept, 3)}"))
    if estimate.checked_until is not None:
        text = f"{len(estimate.at_risk)} at risk" if estimate.at_risk else "none is put at risk"
        if estimate.unknown and not estimate.at_risk:
            text += " by the nodes whose durations are known"
        if not estimate.is_fully_checked:
            text += f"; not checked after {_time_text(estimate.checked_until, zone)}"
        facts.append(("Baselines", text))
    return facts


def risk_lines(estimate: "BackfillEstimate", zone: str) -> list[str]:
    """Return one warning for each baseline that the backfill puts at risk."""
    troubles = {
        "overtime": "would be missed",
        "blocked": "would be blocked",
        "alert": "would be in alert",
        "unknown": "may be delayed by work of unknown length",
    }
    return [
        f"baseline {risk.baseline} {troubles[risk.status]} on {risk.day}:"
        f" estimate {_time_text(risk.estimate, zone, risk.day)},"
        f" committed {_time_text(risk.committed, zone, risk.day)};"
        f" without this backfill {risk.status_without}, {_time_text(risk.estimate_without, zone, risk.day)}"
        for risk in estimate.at_risk
    ]


def _duration_text(estimate: "BackfillEstimate", zone: str) -> str:
    no_history = f"no history or `expected` for {first_names(estimate.unknown, 3)}"
    if estimate.seconds is None:
        return f"unknown: {no_history}" if estimate.unknown else "unknown: a pause with no end holds it"
    duration = format_duration(max(1, estimate.seconds))
    if estimate.unknown:
        return f"at least {duration}: {no_history}"
    until = f", until {_time_text(estimate.finish, zone)}" if estimate.finish else ""
    return f"about {duration}{until}"


def _time_text(instant: float | None, zone: str, day: date | None = None) -> str:
    """Return the time, with its date unless it is on `day`."""
    if instant is None:
        return "none"
    moment = local_time(instant, zone)
    return f"{moment:%H:%M}" if moment.date() == day else f"{moment:%m-%d %H:%M}"
