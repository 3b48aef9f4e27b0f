"""Commands about baselines."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.planning.ids import parse_moment
from dawnline.tui.cli import completion
from dawnline.tui.cli.documents import Document, iso
from dawnline.tui.cli.listings import badge
from dawnline.tui.cli.options import Bizdate, Day, Json, chosen_day, open_workspace
from dawnline.tui.cli.output import Cell, note, print_json, say, table

if TYPE_CHECKING:
    from dawnline.core.workspace.baselines import Bar, Baselines, Outlook, Row

At = Annotated[
    str | None,
    typer.Option("--at", metavar="TIME", help="Go by what was known then: 03:00, or 2026-03-01T03:00."),
]

# The JSON keys that give the seconds of each kind of span.
_TOTALS = {
    "waits_for_clock": "clock",
    "waits_for_slot": "queued",
    "waits_for_person": "person",
    "waits_for_retry": "retry",
    "waits_for_engine": "no_engine",
    "frozen_for": "frozen",
    "failed_for": "failed",
}


def baselines(
    context: typer.Context, day: Day = None, bizdate: Bizdate = None, at: At = None, json: Json = False
) -> None:
    """Say whether each promise will be kept.

    dawnline baselines
    dawnline baselines --day 2026-03-01 --at 03:00 --json
    """
    source, chosen, moment = _open(context, day, bizdate, at)
    rows = source.board(chosen, moment).rows
    if json:
        by_time = sorted(rows, key=lambda row: row.outlook.committed)
        print_json(
            [
                _outlook(row.outlook) | {"usual_finish": iso(row.usual_finish, row.outlook.zone)}
                for row in by_time
            ]
        )
    elif rows:
        table(
            map(_row, rows),
            ("status", "baseline", "due", "estimate", "margin", "usually", "done", "key instance"),
        )
        for line in dict.fromkeys(line for row in rows for line in _caveats(row.outlook)):
            say((line, "yellow"))
    else:
        note("There are no baselines: add one under `baselines:` in dawnline.yaml, and deploy.")


def keypath(
    context: typer.Context,
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", autocompletion=completion.baselines)],
    day: Day = None,
    bizdate: Bizdate = None,
    at: At = None,
    what_if: Annotated[
        list[str] | None, typer.Option(metavar="X", help="NODE=45m, NODE=skip or pool:NAME=16; repeatable.")
    ] = None,
    hour: Annotated[
        int | None, typer.Option(metavar="H", min=0, max=23, help="An hourly one's cycle.")
    ] = None,
    whole: Annotated[bool, typer.Option("--all", help="List the whole scope.")] = False,
    json: Json = False,
) -> None:
    """Show the path that decides when a baseline finishes.

    dawnline keypath morning_report
    dawnline keypath morning_report --what-if clean_orders=10m --what-if pool:default=16
    """
    from dawnline.tui.statuses import status_badge

    source, chosen, moment = _open(context, day, bizdate, at)
    found = source.key_path(baseline, chosen, moment, hour=hour, what_if=what_if or (), whole=whole or json)
    outlook, otherwise = found.outlook, found.otherwise
    if json:
        lists = {"key_path": [bar.instance.id for bar in found.path], "scope": list(map(_bar, found.scope))}
        without = _outlook(otherwise) if otherwise else None
        print_json({"baseline": outlook.name, **_outlook(outlook), **lists, "without_what_if": without})
        return
    due = f"  due {outlook.clock(outlook.committed)}  {_estimate(outlook)}  {_margin(outlook)}"
    say((outlook.title, "bold"), f" {outlook.day}  ", status_badge(outlook.status), due.rstrip())
    if otherwise:
        say("without the what-if  ", status_badge(otherwise.status), f"  {_estimate(otherwise)}")
    rows = (_step(bar, outlook, found.at, marked=whole) for bar in found.scope or found.path)
    table(rows, ("", "state", "instance", "start", "finish", "start by", "note"))
    for line in _caveats(outlook):
        say((line, "yellow"))


def _open(
    context: typer.Context, day: str | None, bizdate: str | None, at: str | None
) -> tuple["Baselines", date | None, float | None]:
    from dawnline.core.workspace.baselines import Baselines

    workspace = open_workspace(context)
    overview = workspace.overview()
    chosen = chosen_day(day, bizdate, overview.today)
    moment = None if at is None else parse_moment(at, chosen or overview.today, overview.zone)
    return Baselines(workspace.state, alone=True), chosen, moment


def _outlook(outlook: "Outlook") -> Document:
    zone = outlook.zone
    return {
        "name": outlook.name,
        "day": outlook.day.isoformat(),
        "cycle": iso(outlook.cycle or None, zone),
        "committed": iso(outlook.committed, zone),
        "alert_time": iso(outlook.alert_time, zone),
        "estimated_finish": None if outlook.status == "unknown" else iso(outlook.estimate, zone),
        "earliest_finish": iso(outlook.estimate, zone) if outlook.unknown else None,
        "pessimistic_finish": None if outlook.unknown else iso(outlook.pessimistic, zone),
        "status": outlook.status,
        "finished": iso(outlook.estimate, zone) if outlook.finished else None,
        "restated": iso(outlook.restated, zone),
        "restating": _restating(outlook),
        "key_instance": outlook.key_instance.id if outlook.key_instance else None,
        "blocked_by": [each.id for each in outlook.blocked_by],
        "unknown": outlook.unknown,
        "reasons": list(outlook.reasons),
        "proviso": outlook.proviso or None,
        "done": outlook.done,
        "total": outlook.total,
    }


def _restating(outlook: "Outlook") -> Document | None:
    if outlook.restating is None:
        return None
    return {
        "estimated_finish": iso(outlook.restating.estimate, outlook.zone),
        "key_instance": outlook.restating.key_instance.id,
        "blocked_by": [each.id for each in outlook.restating.blocked_by],
    }


def _bar(bar: "Bar") -> Document:
    from dawnline.core.baselines.spans import SpanKind

    view, timing = bar.instance, bar.timing
    times = {
        name: iso(getattr(timing, name), view.zone)
        for name in ("start", "finish", "latest_start", "latest_finish")
    }
    spans = [
        {"kind": span.kind, "start": iso(span.start, view.zone), "finish": iso(span.end, view.zone)}
        for span in timing.spans
    ]
    rerun = None
    if bar.rerun:
        rerun = {"start": iso(bar.rerun.started, view.zone), "finish": iso(bar.rerun.finished, view.zone)}
    return {
        "id": view.id,
        "state": (bar.rerun or view).state,
        "dry_run": view.dry_run,
        **times,
        "duration": timing.usual,
        **{name: timing.seconds(SpanKind(kind)) for name, kind in _TOTALS.items()},
        "spans": spans,
        "rerun": rerun,
    }


def _estimate(outlook: "Outlook") -> str:
    if outlook.estimate is None:
        return ""
    word = "finished " if outlook.finished else "estimate ≥" if outlook.unknown else "estimate "
    return word + outlook.clock(outlook.estimate)


def _margin(outlook: "Outlook") -> str:
    """Where a duration is unknown, so is the time to spare."""
    return "" if outlook.status == "unknown" else outlook.margin_text


def _row(row: "Row") -> list[Cell]:
    from dawnline.tui.statuses import status_badge

    outlook = row.outlook
    restatement = outlook.restatement.partition(",")[0]
    return [
        status_badge(outlook.status),
        f"{outlook.title} {outlook.day:%m-%d}",
        outlook.clock(outlook.committed),
        _estimate(outlook).removeprefix("estimate "),
        _margin(outlook),
        outlook.clock(row.usual_finish) if row.usual_finish else "",
        f"{outlook.done}/{outlook.total}" if outlook.total else "",
        outlook.key_instance.id if outlook.key_instance else restatement,
    ]


def _step(bar: "Bar", outlook: "Outlook", now: float, *, marked: bool) -> list[Cell]:
    from dawnline.tui.span_text import lost_time

    view, timing = bar.instance, bar.timing
    remarks = []
    if bar.blocking:
        remarks.append("needs a person")
    if timing.usual is None and not view.finished:
        remarks.append("duration unknown")
    if view.cause == "retry" and view.state == "waiting" and view.reason:
        remarks.append(view.reason)
    remarks += lost_time(timing.spans, now).values()
    if bar.rerun:
        ended = f" at {outlook.clock(bar.rerun.finished)}" if bar.rerun.finished else ""
        remarks.append(f"rerun: {bar.rerun.state}{ended}")
    return [
        "*" if marked and bar.on_path else "",
        badge(view.shown_state),
        view.id,
        outlook.clock(timing.start),
        outlook.clock(timing.finish),
        (outlook.clock(timing.latest_start), "yellow" if timing.start > timing.latest_start else ""),
        "; ".join(remarks),
    ]


def _caveats(outlook: "Outlook") -> list[str]:
    found = []
    if outlook.unserved:
        found.append("No engine is serving the schedule: estimates are as if one started now.")
    if outlook.restatement and outlook.estimate is not None:
        first = outlook.clock(outlook.estimate)
        found.append(f"{outlook.title} first finished at {first}, and that stands ({outlook.restatement}).")
    if outlook.blocked_by:
        names = _some([each.id for each in outlook.blocked_by])
        found.append(f"{outlook.name} is held by {names}: its estimate is as if that were fixed now.")
    if outlook.unknown:
        found.append(f"{outlook.name} has neither history nor `expected` for {_some(outlook.unknown)}.")
    return [*found, *outlook.reasons]


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
