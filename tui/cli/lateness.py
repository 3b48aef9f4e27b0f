"""Defines `explain`, which says why a night was late, and `sla`, which counts the promises that were kept."""

import csv as csv_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UnreachableError
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.model.ids import parse_relative_day
from dawnline.tui.cli import completion, json_output
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.options import Bizdate, Day, Json, chosen_day, open_workspace, with_home
from dawnline.tui.cli.output import Cell, print_json, say, table
from dawnline.tui.cli.paragraphs import paragraph, wrapped_note

if TYPE_CHECKING:
    from dawnline.core.baselines.forecast.causes import Cause
    from dawnline.core.workspace.explanations import Explanation
    from dawnline.core.workspace.kept_promises import BaselineRecord, PromiseResult

_SHOWN_MISSES = 20  # for each baseline
_CSV_COLUMNS = ("baseline", "day", "committed", "finished", "result", "late_by", "cause", "cause_id")


def explain(
    context: typer.Context,
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", autocompletion=completion.baselines)],
    day: Day = None,
    bizdate: Bizdate = None,
    hour: Annotated[
        int | None, typer.Option(metavar="H", min=0, max=23, help="The hour, for an hourly baseline.")
    ] = None,
    json: Json = False,
) -> None:
    """Say why a baseline finished later than usual.

    dawnline explain morning_report
    dawnline explain morning_report --day 2026-03-01 --json
    """
    from dawnline.core.workspace.baselines import Baselines
    from dawnline.core.workspace.explanations import explain_promise

    workspace = open_workspace(context)
    chosen = chosen_day(day, bizdate, workspace.overview().today)
    forecasts = Baselines(workspace.state, in_process=True)
    explanation = explain_promise(workspace.state, forecasts, baseline, chosen, hour)
    if json:
        print_json(_explanation_document(explanation))
    else:
        _print_explanation(explanation)


def sla(
    context: typer.Context,
    first: Annotated[
        str | None,
        typer.Option("--from", metavar="D", help="The first day. By default, the first on record."),
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="D", help="The last day. By default, today.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Write a row for each promise to FILE.")
    ] = None,
    json: Json = False,
) -> None:
    """Count the kept and missed promises, with the cause of each miss.

    dawnline sla
    dawnline sla --from 2026-03-01 --to 2026-03-31 --csv march.csv
    """
    from dawnline.core.workspace.kept_promises import read_records

    workspace = open_workspace(context)
    today = workspace.overview().today
    first_day = None if first is None else parse_relative_day(first, today)
    last_day = None if last is None else parse_relative_day(last, today)
    records = read_records(workspace.state, first_day, last_day)
    if csv:
        _write_csv(csv, records)
    if json:
        print_json(list(map(_record_document, records)))
    elif records:
        _print_records(records)
    else:
        wrapped_note("There are no baselines: add one under `baselines:` in dawnline.yaml, and deploy.")
    if csv:
        wrapped_note(f"Wrote {count(sum(len(record.results) for record in records), 'promise')} to {csv}.")


def _explanation_document(explanation: "Explanation") -> Document:
    from dawnline.tui.formatting.cause_text import what_happened

    zone = explanation.zone
    return {
        "name": explanation.name,
        "day": explanation.day.isoformat(),
        "cycle": iso(explanation.cycle or None, zone),
        "committed": iso(explanation.committed, zone),
        "finished": iso(explanation.finish, zone) if explanation.is_finished else None,
        "estimated_finish": iso(explanation.finish, zone),
        "usual_finish": iso(explanation.usual_finish, zone),
        "causes": [
            json_output.cause(view.cause, view.instance.id) | {"text": what_happened(view)}
            for view in explanation.causes
        ],
        "note": explanation.note or None,
    }


def _print_explanation(explanation: "Explanation") -> None:
    from dawnline.tui.formatting import cause_text

    def clock(instant: float) -> str:
        return cause_text.clock(instant, explanation.day, explanation.zone)

    if explanation.finish is not None and explanation.committed is not None:
        word = "finished" if explanation.is_finished else "estimate"
        times = (
            f" {explanation.day}  due {clock(explanation.committed)}  {word} {clock(explanation.finish)}  "
        )
        say((explanation.title, "bold"), times, cause_text.verdict(explanation))
    if explanation.usual_finish is not None:
        usual = f"{clock(explanation.usual_finish)}, the average of {count(explanation.nights, 'night')}"
        paragraph(f"That is {cause_text.against_usual(explanation)} ({usual}).")
    large, small = cause_text.split_small(explanation.causes)
    rows: list[list[Cell]] = [
        [
            cause_text.signed(view.cause.seconds),
            (view.cause.kind, cause_text.KIND_STYLES[view.cause.kind]),
            view.instance.id,
            cause_text.what_happened(view) + (f" ({view.remark})" if view.remark else ""),
        ]
        for view in large
    ]
    if small:
        rest = cause_text.signed(sum(view.cause.seconds for view in small))
        rows.append([rest, "", (count(len(small), "smaller cause"), "dim"), ""])
    table(rows, ("delay", "kind", "instance", "what happened"))
    if explanation.note:
        paragraph(explanation.note, "yellow")


def _record_document(record: "BaselineRecord") -> Document:
    misses = [
        {
            "day": miss.day.isoformat(),
            "cycle": iso(miss.cycle or None, record.zone),
            "committed": iso(miss.committed, record.zone),
            "finished": iso(miss.finished, record.zone),
            "late_by": miss.late_by,
            "cause": json_output.cause(miss.cause, miss.cause_id) if miss.cause else None,
        }
        for miss in record.misses
    ]
    return {"name": record.name, "kept": record.kept, "missed": len(misses), "misses": misses}


def _print_records(records: list["BaselineRecord"]) -> None:
    from dawnline.tui.formatting.cause_text import kept_share

    summaries: list[list[Cell]] = [
        [
            record.name,
            f"{record.kept:,}",
            (f"{len(record.misses):,}", "bold red" if record.misses else ""),
            kept_share(record),
            f"{record.results[0].day} to {record.results[-1].day}"
            if record.results
            else "no promise was due",
        ]
        for record in records
    ]
    table(summaries, ("baseline", "kept", "missed", "share kept", "days"))
    rows = [_miss_row(record, miss) for record in records for miss in record.misses[-_SHOWN_MISSES:]]
    if rows:
        say()
        table(rows, ("missed", "day", "result", "cause", "instance"))
    if hidden := sum(len(record.misses) for record in records) - len(rows):
        wrapped_note(f"The list leaves out {hidden:,} earlier misses. --csv and --json have them all.")


def _miss_row(record: "BaselineRecord", miss: "PromiseResult") -> list[Cell]:
    from dawnline.tui.formatting.cause_text import KIND_STYLES, result_text

    hour = f" {local_time(miss.cycle, record.zone):%H}h" if miss.cycle else ""
    kind = (miss.cause.kind, KIND_STYLES[miss.cause.kind]) if miss.cause else ("", "")
    why = miss.cause_id or ("usual nights are late too" if miss.is_usual else "not known")
    return [f"{record.name}{hour}", miss.day.isoformat(), result_text(miss), kind, why]


def _write_csv(path: Path, records: list["BaselineRecord"]) -> None:
    """Write a row for each promise. Spreadsheets need a byte-order mark to read other text than ASCII."""
    rows = [_csv_row(record, result) for record in records for result in record.results]
    is_ascii = all(str(cell).isascii() for row in rows for cell in row)
    try:
        with with_home(path).open("w", encoding="ascii" if is_ascii else "utf-8-sig", newline="") as file:
            csv_module.writer(file).writerows([_CSV_COLUMNS, *rows])
    except OSError as error:
        raise UnreachableError(f"cannot write {path}: {error.strerror}") from error


def _csv_row(record: "BaselineRecord", result: "PromiseResult") -> list[object]:
    return [
        _as_text(record.name),
        result.day,
        iso(result.committed, record.zone),
        iso(result.finished, record.zone),
        "missed" if result.is_missed else "kept",
        f"{result.late_by:.6f}".rstrip("0").rstrip(".") if result.is_missed else "",
        result.cause.kind if result.cause else "",
        _as_text(result.cause_id),
    ]


def _as_text(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet could take for a formula."""
    return name if not name or name[0].isalnum() or name[0] == "_" else f"'{name}"
