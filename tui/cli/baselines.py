"""Defines `baselines`, which says whether each deadline will be met, and `keypath`, which shows why."""

from collections import Counter
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.wording import first_names
from dawnline.core.model.ids import parse_moment
from dawnline.tui.cli import completion
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.listings import badge_of
from dawnline.tui.cli.options import Bizdate, Day, Json, chosen_day, open_workspace
from dawnline.tui.cli.output import Cell, note, print_json, say, table
from dawnline.tui.cli.paragraphs import paragraph

if TYPE_CHECKING:
    from dawnline.core.workspace.baselines import Baselines, BaselineView
    from dawnline.core.workspace.board import Board, BoardRow
    from dawnline.core.workspace.key_path import KeyPath, KeyPathBar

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
    "paused_for": "paused",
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
    board = forecasts.board(scheduled_day, as_of, pessimistic=json)
    rows = board.rows
    if json:
        by_time = sorted(rows, key=lambda row: row.baseline_view.committed)
        print_json(
            [
                _promise_document(row.baseline_view)
                | {"usual_finish": iso(row.usual_finish, row.baseline_view.zone)}
                | {"note": _retention_note(board.day) if board.is_purged else None}
                | {"coming": _coming_document(row)}
                for row in by_time
            ]
        )
    elif rows:
        _print_board(board)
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
    """Show the path that decides when a baseline finishes, and what would save most.

    dawnline keypath morning_report
    dawnline keypath morning_report --what-if clean_orders=10m --what-if pool:default=16
    """
    from dawnline.tui.cli.advice import advice_document, print_advice

    forecasts, scheduled_day, as_of = _open(context, day, bizdate, at)
    key_path = forecasts.key_path(
        baseline,
        scheduled_day,
        as_of,
        hour=hour,
        what_if=what_if or (),
        whole=whole or json,
        pessimistic=json,
        with_advice=True,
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
                "advice": [
                    advice_document(each, promise.zone, with_command=as_of is None)
                    for each in key_path.advice
                ],
                "note": _retention_note(promise.day) if key_path.is_purged else None,
            }
        )
        return
    _print_key_path(key_path, mark_path=whole)
    print_advice(key_path.advice, promise, with_commands=as_of is None)


def _retention_note(day: date) -> str:
    return with_environment(
        f"Retention has deleted instances of {day}, so they are not shown. `dawnline sla` has the results."
    )


def _status(promise: "BaselineView", *, is_purged: bool) -> Cell:
    """Return the status. A day that retention has deleted looks empty, although it may have had work."""
    from dawnline.tui.formatting.statuses import promise_badge

    return ("~ deleted", "dim") if is_purged and promise.status == "empty" else promise_badge(promise)


def _print_board(board: "Board") -> None:
    headings = ("status", "baseline", "due", "estimate", "spare time", "late?", "usually")
    table((_board_row(row, board) for row in board.rows), headings)
    # The rows are ordered worst first, so an hourly baseline is described by its worst hour.
    worst: dict[tuple[str, date], BaselineView] = {}
    for promise in (row.baseline_view for row in board.rows):
        if promise.key_instance:
            worst.setdefault((promise.name, promise.day), promise)
    for promise in worst.values():
        assert promise.key_instance
        say()
        paragraph(
            f"{promise.title} waits on {promise.key_instance.id} ({promise.done}/{promise.total} done)."
        )
        _print_odds(promise)
    promises = [row.baseline_view for row in board.rows]
    warnings = [line for each in promises for line in (*each.slowdowns, *_warnings(each))]
    warnings += [each.text for each in board.coming]
    if failures := [each.id for each in board.other_failures]:
        warnings.append(f"Failed outside every baseline: {first_names(failures)}.")
    if board.is_purged:
        warnings.append(_retention_note(board.day))
    if warnings:
        say()
    for line in dict.fromkeys(warnings):
        paragraph(line, "yellow")


def _print_key_path(key_path: "KeyPath", *, mark_path: bool) -> None:
    from dawnline.tui.formatting.statuses import promise_badge

    promise = key_path.baseline_view
    due = f"  due {promise.clock(promise.committed)}  {_estimate(promise)}  {_margin(promise)}"
    say(
        (promise.title, "bold"),
        f" {promise.day}  ",
        _status(promise, is_purged=key_path.is_purged),
        due.rstrip(),
    )
    _print_odds(promise)
    if without := key_path.without_what_if:
        chance = f"  {without.chance_text} chance of being late" if without.chance_text else ""
        say("without the what-if  ", promise_badge(without), f"  {_estimate(without)}{chance}")
    bars = key_path.scope or key_path.path
    rows = (_bar_row(bar, promise, mark_path=mark_path) for bar in bars)
    table(rows, ("", "state", "instance", "start", "finish", "start by"))
    _print_notes(bars, promise, key_path.at)
    for line in (*promise.slowdowns, *_warnings(promise)):
        paragraph(line, "yellow")
    if key_path.is_purged:
        paragraph(_retention_note(promise.day), "yellow")


def _print_odds(promise: "BaselineView") -> None:
    from dawnline.tui.formatting.statuses import range_text

    sentences = []
    if times := range_text(promise, " and "):
        sentences.append(f"8 nights in 10 finish between {times}.")
    if promise.chance_text:
        sentences.append(f"The chance of being late is {promise.chance_text}.")
    paragraph(" ".join(sentences), "bold yellow" if promise.is_uncertain else "")


def _print_notes(bars: list["KeyPathBar"], promise: "BaselineView", now: float) -> None:
    """Print what is special about each instance. A node with several instances is named with its time."""
    from rich.cells import cell_len

    nodes = Counter(bar.instance.node for bar in bars)
    notes = {}
    for bar in bars:
        if remarks := _remarks(bar, promise, now):
            view = bar.instance
            notes[view.node if nodes[view.node] == 1 else view.id] = "; ".join(remarks)
    if notes:
        say(("\nNotes", "bold"))
    width = max(map(cell_len, notes), default=0)
    for name, text in notes.items():
        paragraph(text, lead=f"  {name}{' ' * (width - cell_len(name))}  ")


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


def _coming_document(row: "BoardRow") -> Document | None:
    """Return the coming day on which a window or a pause puts the baseline in trouble, if there is one."""
    trouble = row.coming
    if trouble is None:
        return None
    return {
        "day": trouble.day.isoformat(),
        "status": trouble.status,
        "estimated_finish": iso(trouble.estimate, trouble.zone),
        "committed": iso(trouble.committed, trouble.zone),
        "cause": trouble.cause,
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
        "paused_by": list(timing.paused_by),
        "spans": spans,
        "rerun": rerun,
    }


def _estimate(promise: "BaselineView") -> str:
    if promise.estimate is None:
        return ""
    return f"{'finished' if promise.finished else 'estimate'} {_finish_clock(promise)}"


def _finish_clock(promise: "BaselineView") -> str:
    """Return the real or estimated finish. `≥` marks the earliest possible one, if a duration is unknown."""
    if promise.estimate is None:
        return ""
    clock = promise.clock(promise.estimate)
    return f"≥{clock}" if promise.unknown and not promise.finished else clock


def _margin(promise: "BaselineView") -> str:
    """Return the time to spare. It is left out if a duration is unknown."""
    return "" if promise.status == "unknown" else promise.margin_text


def _board_row(row: "BoardRow", board: "Board") -> list[Cell]:
    """Return one promise's row in `baselines`. A promise of another day than the board's shows its date."""
    from dawnline.tui.formatting.statuses import chance_badge

    promise = row.baseline_view
    return [
        _status(promise, is_purged=board.is_purged),
        promise.title if promise.day == board.day else f"{promise.title} {promise.day:%m-%d}",
        promise.clock(promise.committed),
        _finish_clock(promise),
        _margin(promise),
        ("done", "dim") if promise.finished else chance_badge(promise),
        promise.clock(row.usual_finish) if row.usual_finish else "",
    ]


def _remarks(bar: "KeyPathBar", promise: "BaselineView", now: float) -> list[str]:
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
    for kind, text in lost_time(timing.spans, now).items():
        remarks.append(f"{text}, for {' and '.join(timing.paused_by)}" if kind == "paused" else text)
    if bar.rerun:
        ended = f" at {promise.clock(bar.rerun.finished)}" if bar.rerun.finished else ""
        remarks.append(f"rerun: {bar.rerun.state}{ended}")
    if timing.adjustments:
        remarks.append(timing.adjustments)
    return remarks


def _bar_row(bar: "KeyPathBar", promise: "BaselineView", *, mark_path: bool) -> list[Cell]:
    """Return one instance's row in `keypath`. With `mark_path`, an instance on the key path gets a `*`."""
    view = bar.instance
    timing = bar.timing
    return [
        "*" if mark_path and bar.on_path else "",
        badge_of(view),
        view.id,
        promise.clock(timing.start),
        promise.clock(timing.finish),
        (promise.clock(timing.latest_start), "yellow" if timing.start > timing.latest_start else ""),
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
    if promise.to_resume:
        names = first_names(list(promise.to_resume))
        warnings.append(
            f"{promise.name} is held by the pause of {names}: its estimate is as if that ended now."
        )
    if promise.to_fix:
        names = first_names([each.id for each in promise.to_fix])
        warnings.append(f"{promise.name} is held by {names}: its estimate is as if that were fixed now.")
    if promise.without_list:
        warnings.append(
            f"The list of {first_names(list(promise.without_list))} is not known yet, so {promise.name} may"
            " finish later than estimated. The estimate follows once the list exists."
        )
    if without_duration := [name for name in promise.unknown if name not in promise.without_list]:
        warnings.append(
            f"The duration of {first_names(without_duration)} is unknown, so {promise.name} may finish"
            " later than estimated. Let it run once, or set `expected` on the node."
        )
    return [*warnings, *promise.reasons]
