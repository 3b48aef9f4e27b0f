"""Defines `sla`, which counts the promises that were kept and missed."""

import csv as csv_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UnreachableError
from dawnline.core.common.home_folder import expand_home
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.model.ids import parse_relative_day
from dawnline.tui.cli import json_output
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.options import Json, open_workspace
from dawnline.tui.cli.output import Cell, print_json, say, table
from dawnline.tui.cli.paragraphs import wrapped_note

if TYPE_CHECKING:
    from dawnline.core.workspace.kept_promises import BaselineRecord, PromiseResult

_SHOWN_MISSES = 20  # for each baseline
_CSV_COLUMNS = ("baseline", "day", "committed", "finished", "result", "late_by", "cause", "cause_id")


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
        misses = "miss" if hidden == 1 else "misses"
        wrapped_note(f"The list leaves out {hidden:,} earlier {misses}. --csv and --json have them all.")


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
        with expand_home(path).open("w", encoding="ascii" if is_ascii else "utf-8-sig", newline="") as file:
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
