"""Writes the text above and below a Gantt chart."""

from datetime import date

from rich.console import RenderableType
from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.model.states import State
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.console.content.baseline_cells import (
    DOT,
    chance,
    estimate,
    finish_range,
    margin,
    named_times,
    proviso,
    restatement,
    status_text,
)
from dawnline.tui.console.content.chart_rows import Chart, ChartRow, delays, remarks
from dawnline.tui.console.widgets.bar import Sides, first_fitting
from dawnline.tui.console.widgets.lines import shorten_name
from dawnline.tui.console.widgets.sheet import facts
from dawnline.tui.formatting.span_text import short_duration
from dawnline.tui.formatting.states import badge


def heading(chart: Chart, today: date, room: int) -> Sides:
    """Return the first line: the baseline's name, status and times, and how much of it is done."""
    baseline_view = chart.key_path.baseline_view
    name = Text.assemble(
        Text.assemble((" what if ", "reverse magenta"), " ") if chart.key_path.without_what_if else "",
        (one_line(baseline_view.title), "bold"),
        (f" {baseline_view.day:%m-%d}" if baseline_view.day != today else "", "magenta"),
    )
    time = estimate(baseline_view)
    time.stylize("bold")
    word = "finished " if baseline_view.finished else "estimate "
    finish = Text.assemble((word, "dim"), time) if time else time
    parts = [
        name,
        status_text(baseline_view),
        *named_times(baseline_view, due=baseline_view.committed),
        finish,
        margin(baseline_view),
    ]
    extent = Text("whole scope" if chart.query.whole else "key path", "dim")
    if baseline_view.total:
        extent.append(f" · {baseline_view.done:,}/{baseline_view.total:,} done")
    left = first_fitting(room, *(Text(" " * gap).join(filter(None, parts)) for gap in (3, 2)))
    excess = left.cell_len - room
    if excess > 0:  # The times matter more than a long name.
        parts[0] = shorten_name(name, max(1, name.cell_len - excess))
        left = Text("  ").join(filter(None, parts))
    return left, first_fitting(room - left.cell_len - 2, extent, Text())


def subheading(chart: Chart, age: Text, room: int) -> Sides:
    """Return the second line. The estimate's assumption comes first, because later parts may be cut."""
    baseline_view = chart.key_path.baseline_view
    real_forecast = chart.key_path.without_what_if  # This is set only in a what-if.
    mark = "* " if baseline_view.blocked_by or baseline_view.unserved else ""
    parts = []
    if baseline_view.restatement:
        parts.append(restatement(baseline_view))
    elif baseline_view.proviso:
        parts.append(Text.assemble((mark, "magenta"), proviso(baseline_view)))
    if real_forecast:
        parts.append(_gain(baseline_view, real_forecast))
        parts.append(Text(one_line(" ".join(chart.query.what_if)), "magenta"))
    else:
        if late := chance(baseline_view):
            parts.append(Text.assemble(late, (" chance of being late", "dim")))
        if times := finish_range(baseline_view):
            parts.append(times)
        parts += named_times(baseline_view, alert_time=baseline_view.alert_time)
    if any(row.view.imported for row in chart.rows):
        reasons = (row.view.reason for row in chart.rows if row.view.imported and row.view.reason)
        parts.append(Text(one_line(f"imported history: {next(reasons, '')}".rstrip(": ")), "magenta"))
    if real_forecast and DOT.join(parts).cell_len + age.cell_len + 2 > room:
        return DOT.join(parts), Text()
    choices = (DOT.join(parts[:kept]) for kept in range(len(parts), 0, -1))
    return first_fitting(room - age.cell_len - 2, *choices) if parts else Text(), age


def _gain(baseline_view: BaselineView, real_forecast: BaselineView) -> Text:
    """Say how much time a what-if saves, compared with the real forecast."""
    saved = (real_forecast.estimate or 0) - (baseline_view.estimate or 0)
    if abs(saved) < 1:
        gain = Text("saves nothing", "bold")
    elif saved > 0:
        gain = Text(f"saves {short_duration(saved)}", "bold green")
    else:
        gain = Text(f"costs {short_duration(-saved)}", "bold red")
    return Text.assemble(gain, (" against ", "dim"), estimate(real_forecast), " ", status_text(real_forecast))


def _times_label(row: ChartRow) -> str:
    if row.bar.instance.state is not State.SUCCEEDED:
        return "Forecast"
    return "Skipped" if row.bar.instance.dry_run else "Ran"


def row_facts(row: ChartRow, chart: Chart) -> RenderableType:
    """Return the facts about a row. There are always five lines, so that the chart above does not move."""
    view = row.view
    timing = row.bar.timing
    baseline_view = chart.key_path.baseline_view
    done = row.bar.instance.state is State.SUCCEEDED
    state = []
    if not (row.bar.blocking or row.bar.rerun):
        state.append(badge(view.shown_state) if row.stored else Text("planned", "dim"))
    state += remarks(row, chart.key_path.at)
    if not row.bar.on_path:
        state.append(Text("off the key path", "dim"))
    state.append(Text(one_line(view.owner or ""), "dim"))
    span = f"{baseline_view.clock(timing.start)} → {baseline_view.clock(timing.finish)}"
    if not done and row.bar.blocking:
        span += " if fixed now"
    elif not done and timing.usual is None:
        span += " at the earliest"
    duration = Text("unknown", "magenta")
    if timing.adjustments:
        duration = Text(timing.adjustments, "magenta")
    elif timing.usual is not None:
        duration = Text(f"usually {short_duration(timing.usual)}" if timing.usual else "none", "dim")
    slack = timing.latest_finish - timing.finish
    limits = named_times(baseline_view, start_by=timing.latest_start, finish_by=timing.latest_finish)
    if slack >= 0:
        limits.append(Text(f"{short_duration(slack)} to spare", "green"))
    else:
        limits.append(Text(f"{short_duration(-slack)} behind", "yellow"))
    losses = [Text(text) for text in delays(row, chart.key_path.at).values()]
    return facts(
        [
            ("State", DOT.join(filter(None, state))),
            (_times_label(row), Text(span)),
            ("Duration", duration),
            ("Delays", DOT.join(losses) or Text("none", "dim")),
            ("Limits", DOT.join(limits)),
        ],
        wrap=False,
    )
