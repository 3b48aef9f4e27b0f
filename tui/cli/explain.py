"""Defines `explain`, which says why a night was later than usual."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.wording import count
from dawnline.tui.cli import completion, json_output
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.options import Bizdate, Day, Json, chosen_day, open_workspace
from dawnline.tui.cli.output import Cell, print_json, say, table
from dawnline.tui.cli.paragraphs import paragraph

if TYPE_CHECKING:
    from dawnline.core.workspace.explanations import Explanation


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
