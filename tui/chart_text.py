"""The words above and beneath a Gantt chart."""

from datetime import date

from rich.console import RenderableType
from rich.text import Text

from dawnline.core.dispatch.states import State
from dawnline.core.plain_text import one_line
from dawnline.core.workspace.baselines import Outlook
from dawnline.tui.lanes import Chart, Lane, remarks
from dawnline.tui.outlooks import DOT, estimate, figures, margin, pessimistic, proviso, restatement, standing
from dawnline.tui.span_text import lost_time, short
from dawnline.tui.states import badge
from dawnline.tui.widgets.bar import Sides, first_fitting
from dawnline.tui.widgets.lines import abridged
from dawnline.tui.widgets.sheet import facts


def heading(chart: Chart, today: date, room: int) -> Sides:
    outlook = chart.found.outlook
    name = Text.assemble(
        Text.assemble((" what if ", "reverse magenta"), " ") if chart.found.otherwise else "",
        (one_line(outlook.title), "bold"),
        (f" {outlook.day:%m-%d}" * (outlook.day != today), "magenta"),
    )
    time = estimate(outlook)
    time.stylize("bold")
    figure = Text.assemble(("finished " if outlook.finished else "estimate ", "dim"), time) if time else time
    parts = [name, standing(outlook), *figures(outlook, due=outlook.committed), figure, margin(outlook)]
    extent = Text(f"{'whole scope' if chart.question.whole else 'key path'}", "dim")
    extent.append(f" · {outlook.done:,}/{outlook.total:,} done" * bool(outlook.total))
    left = first_fitting(room, *(Text(" " * gap).join(filter(None, parts)) for gap in (3, 2)))
    if (excess := left.cell_len - room) > 0:  # the figures matter more than a long name
        parts[0] = abridged(name, max(1, name.cell_len - excess))
        left = Text("  ").join(filter(None, parts))
    return left, first_fitting(room - left.cell_len - 2, extent, Text())


def subheading(chart: Chart, age: Text, room: int) -> Sides:
    """What the estimate rests on comes first, as the rest may be left out."""
    outlook, otherwise = chart.found.outlook, chart.found.otherwise
    supposed = "* " if outlook.blocked_by or outlook.unserved else ""
    parts = []
    if outlook.restatement:
        parts.append(restatement(outlook))
    elif outlook.proviso:
        parts.append(Text.assemble((supposed, "magenta"), proviso(outlook)))
    if otherwise:
        parts.append(_gain(outlook, otherwise))
        parts.append(Text(one_line(" ".join(chart.question.what_if)), "magenta"))
    else:
        parts += figures(outlook, pessimistic=pessimistic(outlook), alert_time=outlook.alert_time)
    if any(lane.view.imported for lane in chart.lanes):
        reasons = (lane.view.reason for lane in chart.lanes if lane.view.imported and lane.view.reason)
        parts.append(Text(one_line(f"imported history: {next(reasons, '')}".rstrip(": ")), "magenta"))
    if otherwise and DOT.join(parts).cell_len + age.cell_len + 2 > room:
        return DOT.join(parts), Text()
    choices = (DOT.join(parts[:kept]) for kept in range(len(parts), 0, -1))
    return first_fitting(room - age.cell_len - 2, *choices) if parts else Text(), age


def _gain(outlook: Outlook, otherwise: Outlook) -> Text:
    saved = (otherwise.estimate or 0) - (outlook.estimate or 0)
    gain = (
        Text(f"buys {short(saved)}", "bold green")
        if saved > 0
        else Text(f"costs {short(-saved)}", "bold red")
    )
    if abs(saved) < 1:
        gain = Text("buys nothing", "bold")
    return Text.assemble(gain, (" against ", "dim"), estimate(otherwise), " ", standing(otherwise))


def _times_label(lane: Lane) -> str:
    if lane.bar.instance.state is not State.SUCCEEDED:
        return "Forecast"
    return "Skipped" if lane.bar.instance.dry_run else "Ran"


def lane_facts(lane: Lane, chart: Chart) -> RenderableType:
    """Always four lines, so that the chart above keeps still."""
    view, timing, outlook = lane.view, lane.bar.timing, chart.found.outlook
    done = lane.bar.instance.state is State.SUCCEEDED
    state = []
    if not (lane.bar.blocking or lane.bar.rerun):
        state.append(badge(view.shown_state) if lane.stored else Text("planned", "dim"))
    state += remarks(lane, chart.found.at)
    state += [Text("off the key path", "dim")] * (not lane.bar.on_path)
    state += [Text(one_line(view.owner or ""), "dim")]
    span = f"{outlook.clock(timing.start)} → {outlook.clock(timing.finish)}"
    if not done:
        span += " if mended now" if lane.bar.blocking else " at the earliest" * (timing.usual is None)
    times = [Text(span), *([Text(f"usually {short(timing.usual)}", "dim")] if timing.usual else [])]
    slack = timing.latest_finish - timing.finish
    limits = figures(outlook, start_by=timing.latest_start, finish_by=timing.latest_finish)
    limits.append(
        Text(f"{short(slack)} to spare", "green") if slack >= 0 else Text(f"{short(-slack)} behind", "yellow")
    )
    losses = [Text(text) for text in lost_time(timing.spans, chart.found.at).values()]
    return facts(
        [
            ("State", DOT.join(filter(None, state))),
            (_times_label(lane), DOT.join(times)),
            ("Delays", DOT.join(losses) or Text("none", "dim")),
            ("Limits", DOT.join(limits)),
        ],
        wrap=False,
    )
