"""Defines `backtest`, which shows how well a baseline's forecast did on the project's own past nights."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.durations import format_whole_minutes
from dawnline.core.common.time_zones import clock_on_day, local_time
from dawnline.core.common.wording import count
from dawnline.tui.cli import completion
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.options import Json, open_workspace
from dawnline.tui.cli.output import Cell, print_json, say, table
from dawnline.tui.cli.paragraphs import paragraph, wrapped_note

if TYPE_CHECKING:
    from dawnline.core.baselines.live.replay import PastNight
    from dawnline.core.workspace.backtest import Backtest, CalledMiss, FalseAlarm, PointScore

_MOST_DAYS = 3660
_MOST_LISTED = 10  # The text lists only the latest misses and false alarms. The JSON has them all.
_ENOUGH_NIGHTS = 20  # With fewer nights, 95% of them means every one.


def backtest(
    context: typer.Context,
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", autocompletion=completion.baselines)],
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=_MOST_DAYS, help="How many days of history to replay.")
    ] = 60,
    json: Json = False,
) -> None:
    """Replay past nights, to show how far the forecast can be trusted.

    dawnline backtest morning_report
    dawnline backtest morning_report --days 120 --json
    """
    from dawnline.core.workspace.backtest import run_backtest

    workspace = open_workspace(context)
    with _progress() as report:
        result = run_backtest(workspace.state, baseline, days, report)
    if result.deleted_days:
        wrapped_note(
            f"Retention has deleted instances of {count(result.deleted_days, 'day')} in this period."
        )
    if json:
        print_json(_document(result))
    elif result.nights:
        _print(result)
    else:
        paragraph(
            with_environment(
                f"{result.baseline.name} has no finished night from {result.first_day} to {result.last_day}."
                " `dawnline import history` adds past runs from another scheduler."
            )
        )


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that shows how many nights are done, if there is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.live import Live

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        yield lambda done, total: live.update(f"Replaying night {done + 1} of {total}", refresh=True)


def _document(result: "Backtest") -> Document:
    zone = result.zone
    return {
        "baseline": result.baseline.name,
        "from": result.first_day.isoformat(),
        "to": result.last_day.isoformat(),
        "nights": len(result.nights),
        "kept": len(result.nights) - result.missed,
        "missed": result.missed,
        "replayed": result.replayed,
        "points": [
            {
                "share": point.share,
                "forecasts": point.forecasts,
                "median_error": round(point.median_error),
                "p90_error": round(point.p90_error),
                "bias": round(point.bias),
                "range_held": round(point.range_held, 3),
            }
            for point in result.points
        ],
        "range_held": None if result.range_held is None else round(result.range_held, 3),
        "misses": [
            _night_document(miss.night, zone)
            | {"late_by": miss.late_by, "called": iso(miss.called, zone), "warning": round(miss.warning)}
            for miss in result.misses
        ],
        "false_alarms": [
            _night_document(alarm.night, zone)
            | {
                "at": iso(alarm.at, zone),
                "status": alarm.status,
                "estimated_finish": iso(alarm.estimate, zone),
            }
            for alarm in result.false_alarms
        ],
        "suggested_committed": result.suggested_committed,
        "suggested_seconds": result.suggested_seconds,
    }


def _night_document(night: "PastNight", zone: str) -> Document:
    return {
        "day": night.promise.day.isoformat(),
        "cycle": iso(night.promise.cycle or None, zone),
        "committed": iso(night.promise.committed, zone),
        "finished": iso(night.finish, zone),
    }


def _print(result: "Backtest") -> None:
    nights = count(len(result.nights), _noun(result))
    say(
        (result.baseline.name, "bold"),
        f"  {result.first_day} to {result.last_day}  {nights}: ",
        (f"{len(result.nights) - result.missed:,} kept", "green"),
        ", ",
        (f"{result.missed:,} missed", "bold red" if result.missed else ""),
    )
    if result.replayed < len(result.nights):
        paragraph(
            f"The errors and the false alarms are from {result.replayed:,} of these hours, evenly spread.",
            "dim",
        )
    _print_errors(result)
    _print_misses(result)
    _print_false_alarms(result)
    say(("\nCommitted time", "bold"))
    paragraph(_suggestion(result), lead="  ")


def _print_errors(result: "Backtest") -> None:
    say(("\nError of the estimate", "bold"))
    if result.range_held is None:
        paragraph("No night could be forecast, because a duration was still unknown.", lead="  ")
        return
    headings = ("asked", "median error", "9 in 10 within", "estimate was", "range held")
    table(map(_point_row, result.points), headings, indent=2)
    paragraph(f"The range held in {result.range_held:.0%} of the forecasts. It aims for 80%.", lead="  ")


def _point_row(point: "PointScore") -> list[Cell]:
    bias = "even"
    if abs(point.bias) >= 1:
        bias = f"{_length(abs(point.bias))} too {'early' if point.bias < 0 else 'late'}"
    return [
        f"{point.share:.0%} of the way" if point.share else "at the start",
        _length(point.median_error),
        _length(point.p90_error),
        bias,
        f"{point.range_held:.0%}",
    ]


def _print_misses(result: "Backtest") -> None:
    def row(miss: "CalledMiss") -> list[Cell]:
        night = miss.night
        return [
            _night_name(night, result.zone),
            "never" if night.finish is None else _clock(night.finish, night, result.zone),
            "" if miss.late_by is None else (format_whole_minutes(miss.late_by), "red"),
            ("no alert", "bold red") if miss.called is None else _clock(miss.called, night, result.zone),
            _length(miss.warning) if miss.called else "",
        ]

    say(("\nMisses", "bold"), *_listing_note(result.missed))
    headings = (_noun(result), "finished", "late by", "alert since", "warning")
    table(map(row, result.misses[-_MOST_LISTED:]), headings, indent=2)
    if not result.misses:
        return
    sentences = []
    if len(result.misses) < result.missed:
        sentences.append(f"Only {len(result.misses):,} of the {result.missed:,} misses were replayed.")
    warnings = [miss.warning for miss in result.misses if miss.called]
    sentences.append(f"{len(warnings):,} of {len(result.misses):,} had an alert before the committed time.")
    if warnings:
        sentences.append(f"The median warning was {_length(median(warnings))}.")
    paragraph(" ".join(sentences), lead="  ")


def _print_false_alarms(result: "Backtest") -> None:
    from dawnline.tui.formatting.statuses import status_badge

    def row(alarm: "FalseAlarm") -> list[Cell]:
        at, estimate, finish = (
            _clock(each, alarm.night, result.zone) for each in (alarm.at, alarm.estimate, alarm.night.finish)
        )
        return [_night_name(alarm.night, result.zone), at, status_badge(alarm.status), estimate, finish]

    say(("\nFalse alarms", "bold"), *_listing_note(len(result.false_alarms)))
    headings = (_noun(result), "asked", "status", "estimate", "finished")
    table(map(row, result.false_alarms[-_MOST_LISTED:]), headings, indent=2)


def _listing_note(number: int) -> list[Cell]:
    return [
        f"  {number:,}" if number else "  none",
        (f", the last {_MOST_LISTED}" if number > _MOST_LISTED else "", "dim"),
    ]


def _suggestion(result: "Backtest") -> str:
    nights = f"{_noun(result)}s"
    if result.suggested_seconds is None:
        return f"No time would have been kept on 95% of these {nights}, because too many never finished."
    period = "hour" if result.baseline.committed is None else "day"
    after_start = f"{_length(result.suggested_seconds)} after the start of each {period}"
    time = result.suggested_committed or after_start
    text = f"{time} would have been kept on 95% of these {nights}."
    if len(result.nights) < _ENOUGH_NIGHTS:
        text += f" With fewer than {_ENOUGH_NIGHTS} {nights}, that is only the latest finish."
    return text


def _noun(result: "Backtest") -> str:
    """Return what one promise of the baseline is called."""
    return "hour" if result.baseline.committed is None else "night"


def _night_name(night: "PastNight", zone: str) -> str:
    promise = night.promise
    hour = f" {local_time(promise.cycle, zone):%H}h" if promise.cycle else ""
    return f"{promise.day:%a %Y-%m-%d}{hour}"


def _clock(instant: float | None, night: "PastNight", zone: str) -> str:
    return "" if instant is None else clock_on_day(instant, night.promise.day, zone)


def _length(seconds: float) -> str:
    from dawnline.core.baselines.durations.node_profile import rounded_duration

    return rounded_duration(seconds)
