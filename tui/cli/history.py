"""Defines `history` and `trends`, which show how nodes have done over many days."""

from collections.abc import Sequence
from datetime import date
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.durations import format_duration
from dawnline.core.common.wording import count
from dawnline.core.model.states import ACTIVE, PENDING
from dawnline.tui.cli import json_output
from dawnline.tui.cli.json_output import Document
from dawnline.tui.cli.listings import badge_of, print_tally, remark
from dawnline.tui.cli.options import Json, NodeName, open_workspace
from dawnline.tui.cli.output import Cell, clock_time, print_json, say, table
from dawnline.tui.cli.paragraphs import paragraph, wrapped_note

if TYPE_CHECKING:
    from dawnline.core.workspace.node_history import NodeRecord, PastInstance
    from dawnline.core.workspace.trends import Trend, TrendReport

Days = Annotated[
    int, typer.Option("--days", metavar="N", min=1, max=36_500, help="The last N days, including today.")
]
_BAR_WIDTH = 12


def history(context: typer.Context, node: NodeName, days: Days = 30, json: Json = False) -> None:
    """Show how one node has done on each of its last days, oldest first.

    dawnline history daily_report
    dawnline history daily_report --days 90 --json
    """
    from dawnline.core.workspace.node_history import NodeHistory

    workspace = open_workspace(context)
    record = NodeHistory(workspace.state).of_node(node, days)
    _note_purged(record.purged_days)
    if json:
        print_json([_instance_json(each) for each in record.instances])
    elif record.instances:
        _print_record(record, workspace.clock.now())
    else:
        period = f"from {record.days.first} to {record.days.last}"
        wrapped_note(
            f"{record.node} has no instances {period}, unless some were triggered; `ls` lists those."
        )


def trends(context: typer.Context, days: Days = 30, json: Json = False) -> None:
    """List the nodes that have become slower or less reliable, the worst first.

    Only clear changes are listed. A heavy weekday, one hung run or one slow night is not a trend.

    dawnline trends
    dawnline trends --days 90 --json
    """
    from dawnline.core.workspace.trends import DAYS_NEEDED, find_trends

    workspace = open_workspace(context)
    report = find_trends(workspace.state, days, in_process=True)
    _note_purged(report.purged_days)
    if json:
        zone = workspace.overview().zone
        print_json([_trend_json(trend, zone) for trend in report.trends])
    elif report.trends:
        _print_trends(report)
    elif report.nodes_judged:
        nodes = count(report.nodes_judged, "node")
        paragraph(
            f"No node has become clearly slower or less reliable since {report.first_day} ({nodes} checked)."
        )
    elif report.nodes_with_runs:
        wrapped_note(f"There is too little history. A trend needs runs on at least {DAYS_NEEDED} days.")
    else:
        wrapped_note(f"No node has run since {report.first_day}. `dawnline import history` adds past runs.")


def _note_purged(days: Sequence[date]) -> None:
    if len(days) == 1:
        wrapped_note(f"Retention has deleted instances of {days[0]}.")
    elif days:
        wrapped_note(f"Retention has deleted instances of {len(days):,} days, from {days[0]} to {days[-1]}.")


def _print_record(record: "NodeRecord", now: float) -> None:
    successes = [each.seconds or 0 for each in record.instances if each.is_successful_run]
    # The bars end at three times the median, so that one run that hung does not flatten the others.
    full_bar = min(max(successes), 3 * median(successes)) if successes else 0
    to_come = [
        each for each in record.instances if each.instance.state in PENDING and each.instance.due > now
    ]
    hidden = {each.instance.key for each in to_come[1:] if each.instance.scheduled > now}
    shown = [each for each in record.instances if each.instance.key not in hidden]

    def row(past: "PastInstance") -> list[Cell]:
        view = past.instance
        took = view.duration(now) if view.state in ACTIVE else past.seconds
        bar = ""
        if took and full_bar and past.is_successful_run:
            bar = "▇" * max(1, round(_BAR_WIDTH * min(1, took / full_bar)))
        return [
            badge_of(view),
            view.id,
            (f"{view.day:%a}", "dim"),
            clock_time(view.started if view.attempts else None, view.zone, view.day),
            "" if took is None else format_duration(took),
            (bar, "dim"),
            str(view.attempts) if view.attempts > 1 else "",
            "" if past.version is None else str(past.version),
            remark(view),
        ]

    table(map(row, shown), ("state", "instance", "day", "started", "took", "", "tries", "version", "note"))
    print_tally([each.instance for each in shown])
    if len(successes) > 1:
        shortest, middle, longest = map(format_duration, (min(successes), median(successes), max(successes)))
        paragraph(f"Its successful runs took {shortest} to {longest}, with a median of {middle}.")
    if hidden:
        paragraph(f"It has {count(len(hidden), 'more cycle')} later today.", "dim")


def _print_trends(report: "TrendReport") -> None:
    from dawnline.tui.formatting import trend_text

    rows: list[list[Cell]] = [
        [
            (trend_text.size_of(trend), trend_text.style_of(trend)),
            (trend.node, "bold"),
            trend_text.changes(trend),
            str(trend.since),
            str(trend.failures or ""),
            ", ".join(trend.baselines),
        ]
        for trend in report.trends
    ]
    table(rows, ("", "node", "change", "since", "failures", "baselines"))
    for trend in report.trends:
        if trend.deploy or trend.misses:
            say((f"\n{trend.node}", "bold"))
        paragraph(trend_text.deploy_sentence(trend), lead="  ")
        for sentence in trend_text.miss_sentences(trend, report.today):
            paragraph(sentence, "bold red", lead="  ")


def _instance_json(past: "PastInstance") -> Document:
    listed = json_output.instance(past.instance)
    return {
        **{key: listed[key] for key in ("id", "scheduled", "state", "dry_run", "started", "finished")},
        "duration": _rounded(past.seconds),
        "attempts": past.instance.attempts,
        "version": past.version,
    }


def _trend_json(trend: "Trend", zone: str) -> Document:
    deploy = None
    if trend.deploy:
        version = trend.deploy.version
        deploy = {
            "version": version.number,
            "time": json_output.iso(version.created, zone),
            "author": version.author,
            "message": version.message,
            "changed_node": trend.deploy.changed_node,
        }
    return {
        "node": trend.node,
        "before": _rounded(trend.before),
        "now": _rounded(trend.now),
        "since": trend.since.isoformat(),
        "failures": trend.failures,
        "baselines": list(trend.baselines),
        "deploy": deploy,
        "will_miss": [{"baseline": miss.baseline, "day": miss.day.isoformat()} for miss in trend.misses],
    }


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 3)
