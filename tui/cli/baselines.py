"""Defines `baselines`, which says whether each deadline will be met, and `keypath`, which shows why."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.model.ids import parse_moment
from dawnline.tui.cli import completion
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.listings import badge
from dawnline.tui.cli.options import Bizdate, Day, Json, chosen_day, open_workspace
from dawnline.tui.cli.output import Cell, note, print_json, say, table

if TYPE_CHECKING:
    from dawnline.core.workspace.baselines import Baselines, BaselineView, BoardRow, KeyPathBar

At = Annotated[
    str | None,
    typer.Option("--at", metavar="TIME", help="Use only what was known then: 03:00, or 2026-03-01T03:00."),
]

# A span is a period in which an instance ran or waited. Each JSON key gives the total seconds of one kind.
_SPAN_KIND_BY_KEY = {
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
    forecasts, scheduled_day, as_of = _open(context, day, bizdate, at)
    rows = forecasts.board(scheduled_day, as_of).rows
    if json:
        by_time = sorted(rows, key=lambda row: row.baseline_view.committed)
        print_json(
            [
                _promise_document(row.baseline_view)
                | {"usual_finish": iso(row.usual_finish, row.baseline_view.zone)}
                for row in by_time
            ]
        )
    elif rows:
        table(
            map(_board_row, rows),
            ("status", "baseline", "due", "estimate", "spare time", "usually", "done", "key instance"),
        )
        warnings = [line for row in rows for line in _warnings(row.baseline_view)]
        for line in dict.fromkeys(warnings):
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
        int | None, typer.Option(metavar="H", min=0, max=23, help="The hour, for an hourly baseline.")
    ] = None,
    whole: Annotated[bool, typer.Option("--all", help="List the whole scope.")] = False,
    json: Json = False,
) -> None:
    """Show the path that decides when a baseline finishes.

    dawnline keypath morning_report
    dawnline keypath morning_report --what-if clean_orders=10m --what-if pool:default=16
    """
    from dawnline.tui.formatting.statuses import status_badge

    forecasts, scheduled_day, as_of = _open(context, day, bizdate, at)
    key_path = forecasts.key_path(
        baseline, scheduled_day, as_of, hour=hour, what_if=what_if or (), whole=whole or json
    )
    promise = key_path.baseline_view
    without_what_if = key_path.without_what_if
    if json:
        print_json(
            {
                "baseline": promise.name,
                **_promise_document(promise),
                "key_path": [bar.instance.id for bar in key_path.path],
                "scope": list(map(_bar_document, key_path.scope)),
                "without_what_if": _promise_document(without_what_if) if without_what_if else None,
            }
        )
        return
    due = f"  due {promise.clock(promise.committed)}  {_estimate(promise)}  {_margin(promise)}"
    say((promise.title, "bold"), f" {promise.day}  ", status_badge(promise.status), due.rstrip())
    if without_what_if:
        say("without the what-if  ", status_badge(without_what_if.status), f"  {_estimate(without_what_if)}")
    rows = (_bar_row(bar, promise, key_path.at, mark_path=whole) for bar in key_path.scope or key_path.path)
    table(rows, ("", "state", "instance", "start", "finish", "start by", "note"))
    for line in _warnings(promise):
        say((line, "yellow"))


def _open(
    context: typer.Context, day: str | None, bizdate: str | None, at: str | None
) -> tuple["Baselines", date | None, float | None]:
    """Return the baselines, and the day and the time that the options choose."""
    from dawnline.core.workspace.baselines import Baselines

    workspace = open_workspace(context)
    overview = workspace.overview()
    chosen = chosen_day(day, bizdate, overview.today)
    moment = None if at is None else parse_moment(at, chosen or overview.today, overview.zone)
    return Baselines(workspace.state, in_process=True), chosen, moment


def _promise_document(promise: "BaselineView") -> Document:
    zone = promise.zone
    return {
        "name": promise.name,
        "day": promise.day.isoformat(),
        "cycle": iso(promise.cycle or None, zone),
        "committed": iso(promise.committed, zone),
        "alert_time": iso(promise.alert_time, zone),
        "estimated_finish": None if promise.status == "unknown" else iso(promise.estimate, zone),
        "earliest_finish": iso(promise.estimate, zone) if promise.unknown else None,
        "pessimistic_finish": None if promise.unknown else iso(promise.pessimistic, zone),
        "finish_range": _finish_range(promise),
        "chance_late": None if promise.chance_late is None else round(promise.chance_late, 3),
        "slowdowns": list(promise.slowdowns),
        "status": promise.status,
        "finished": iso(promise.estimate, zone) if promise.finished else None,
        "restated": iso(promise.restated, zone),
        "restating": _restating(promise),
        "key_instance": promise.key_instance.id if promise.key_instance else None,
        "blocked_by": [each.id for each in promise.blocked_by],
        "unknown": promise.unknown,
        "reasons": list(promise.reasons),
        "proviso": promise.proviso or None,
        "done": promise.done,
        "total": promise.total,
    }


def _finish_range(promise: "BaselineView") -> Document | None:
    if promise.finish_range is None:
        return None
    return {name: iso(time, promise.zone) for name, time in promise.finish_range._asdict().items()}


def _restating(promise: "BaselineView") -> Document | None:
    """Return the forecast of a finished promise that is being rerun, or None."""
    if promise.restating is None:
        return None
    return {
        "estimated_finish": iso(promise.restating.estimate, promise.zone),
        "key_instance": promise.restating.key_instance.id,
        "blocked_by": [each.id for each in promise.restating.blocked_by],
    }


def _bar_document(bar: "KeyPathBar") -> Document:
    from dawnline.core.baselines.forecast.spans import SpanKind

    view = bar.instance
    timing = bar.timing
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
        "start": iso(timing.start, view.zone),
        "finish": iso(timing.finish, view.zone),
        "latest_start": iso(timing.latest_start, view.zone),
        "latest_finish": iso(timing.latest_finish, view.zone),
        "duration": timing.usual,
        "adjustments": timing.adjustments or None,
        **{name: timing.seconds(SpanKind(kind)) for name, kind in _SPAN_KIND_BY_KEY.items()},
        "spans": spans,
        "rerun": rerun,
    }


def _estimate(promise: "BaselineView") -> str:
    if promise.estimate is None:
        return ""
    clock = promise.clock(promise.estimate)
    if promise.finished:
        return f"finished {clock}"
    return f"estimate ≥{clock}" if promise.unknown else f"estimate {clock}"


def _margin(promise: "BaselineView") -> str:
    """Return the time to spare. It is left out if a duration is unknown."""
    return "" if promise.status == "unknown" else promise.margin_text


def _board_row(row: "BoardRow") -> list[Cell]:
    from dawnline.tui.formatting.statuses import status_badge

    promise = row.baseline_view
    restatement = promise.restatement.partition(",")[0]  # "being restated", without ", estimate 17:00"
    return [
        status_badge(promise.status),
        f"{promise.title} {promise.day:%m-%d}",
        promise.clock(promise.committed),
        _estimate(promise).removeprefix("estimate "),
        _margin(promise),
        promise.clock(row.usual_finish) if row.usual_finish else "",
        f"{promise.done}/{promise.total}" if promise.total else "",
        promise.key_instance.id if promise.key_instance else restatement,
    ]


def _bar_row(bar: "KeyPathBar", promise: "BaselineView", now: float, *, mark_path: bool) -> list[Cell]:
    """Return one instance's row in `keypath`. With `mark_path`, an instance on the key path gets a `*`."""
    from dawnline.tui.formatting.span_text import lost_time

    view = bar.instance
    timing = bar.timing
    remarks = []
    if bar.blocking:
        remarks.append("needs a person")
    if timing.usual is None and not view.finished:
        remarks.append("duration unknown")
    if view.cause == "retry" and view.state == "waiting" and view.reason:
        remarks.append(view.reason)
    remarks += lost_time(timing.spans, now).values()
    if bar.rerun:
        ended = f" at {promise.clock(bar.rerun.finished)}" if bar.rerun.finished else ""
        remarks.append(f"rerun: {bar.rerun.state}{ended}")
    return [
        "*" if mark_path and bar.on_path else "",
        badge(view.shown_state),
        view.id,
        promise.clock(timing.start),
        promise.clock(timing.finish),
        (promise.clock(timing.latest_start), "yellow" if timing.start > timing.latest_start else ""),
        "; ".join(remarks),
    ]


def _warnings(promise: "BaselineView") -> list[str]:
    warnings = []
    if promise.unserved:
        warnings.append("No engine is serving the schedule: estimates are as if one started now.")
    if promise.restatement and promise.estimate is not None:
        first_finish = promise.clock(promise.estimate)
        warnings.append(
            f"{promise.title} first finished at {first_finish}, and that stands ({promise.restatement})."
        )
    if promise.blocked_by:
        names = _first_names([each.id for each in promise.blocked_by])
        warnings.append(f"{promise.name} is held by {names}: its estimate is as if that were fixed now.")
    if promise.unknown:
        warnings.append(
            f"The duration of {_first_names(promise.unknown)} is unknown, so {promise.name} may finish"
            " later than estimated. Let it run once, or set `expected` on the node."
        )
    return [*warnings, *promise.reasons]


def _first_names(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
