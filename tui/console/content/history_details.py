"""Describes the History screen's selected cell, and its node's trend."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from rich.text import Text

from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.model.day_of_runs import DayOfRuns
from dawnline.core.workspace.node_history import PastInstance
from dawnline.tui.console.content.instance_cells import duration_text
from dawnline.tui.formatting import trend_text
from dawnline.tui.formatting.states import glyph, style

if TYPE_CHECKING:
    from dawnline.core.workspace.trends import Trend

_MOST_CYCLES_DRAWN = 25  # A day has 25 hours when the clocks go back.


def cycle_strip(cycles: Sequence[PastInstance], selected: PastInstance) -> Text:
    """Return one sign for each of a cell's instances, or for those near the selected one."""
    position = cycles.index(selected)
    start = max(0, min(position - _MOST_CYCLES_DRAWN // 2, len(cycles) - _MOST_CYCLES_DRAWN))
    strip = Text()
    for each in cycles[start : start + _MOST_CYCLES_DRAWN]:
        state = each.instance.shown_state
        strip.append(glyph(state), style(state) + (" reverse" if each is selected else ""))
    return strip.append(f" {position + 1}/{len(cycles)}", "dim")


def run_facts(past: PastInstance, now: float) -> Text:
    """Return a text such as "41m · 2 attempts · v7"."""
    view = past.instance
    facts = [duration_text(view, now) if past.seconds is None else format_duration(past.seconds)]
    if view.attempts > 1:
        facts.append(count(view.attempts, "attempt"))
    if past.version is not None:
        facts.append(f"v{past.version}")
    return Text(" · ".join(filter(None, facts)))


def trend_lines(trend: "Trend", today: date, height: int) -> list[Text]:
    """Return up to `height` lines about a trend. With only two, the deploy is named briefly in the first."""
    since = f" since {trend.since:%b} {trend.since.day}"
    sign = trend_text.size_of(trend) if trend.slower else "✗"
    first = Text.assemble((sign, trend_text.style_of(trend)), " ")
    first.append(trend_text.changes(trend), "bold").append(since)
    lines = [first]
    if trend.deploy and height > 2:
        lines.append(Text(trend_text.deploy_sentence(trend), "magenta"))
    elif trend.deploy:
        first.append(f", after deploy {trend.deploy.version.number}", "magenta")
    lines += [Text(sentence, "bold red") for sentence in trend_text.miss_sentences(trend, today)]
    if trend.baselines and not trend.misses:
        lines.append(Text(one_line(f"Baselines that depend on it: {', '.join(trend.baselines)}"), "dim"))
    return lines[:height]


def totals_line(runs: Sequence[DayOfRuns], day_count: int) -> Text:
    """Sum up the shown days of a node that has no trend."""
    total = sum(each.runs for each in runs)
    failed = sum(each.failed_attempts for each in runs)
    if not total and not failed:
        return Text(f"It has no finished run in these {day_count} days.", "dim")
    failures = count(failed, "failed attempt") if failed else "no failures"
    return Text(f"In these {day_count} days it had {count(total, 'run')} and {failures}.", "dim")
