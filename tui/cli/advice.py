"""Prints the advice of `keypath`, as text or as JSON."""

from collections.abc import Sequence

from dawnline.core.workspace.advice import AdviceView
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.output import say
from dawnline.tui.cli.paragraphs import paragraph
from dawnline.tui.formatting.advice_text import gain_text


def advice_document(advice: AdviceView, zone: str, *, with_command: bool) -> Document:
    return {
        "action": advice.kind,
        "target": advice.target,
        "saves": round(advice.saves),
        "instead_of": iso(advice.instead_of, zone),
        "estimated_finish": iso(advice.estimate, zone),
        "chance_late": None if advice.chance_late is None else round(advice.chance_late, 3),
        "instances": [each.id for each in advice.instances],
        "slots": advice.slots,
        "text": advice.text,
        "caution": advice.caution or None,
        "command": advice.command if with_command else None,
        "change": advice.file_change,
    }


def print_advice(all_advice: Sequence[AdviceView], promise: BaselineView, *, with_commands: bool) -> None:
    if all_advice:
        say(
            ("\nAdvice", "bold"), (" (each saving is for that action alone)" if all_advice[1:] else "", "dim")
        )
    for number, advice in enumerate(all_advice, start=1):
        paragraph(f"{advice.text}: {gain_text(advice, promise)}", lead=f"{number:3}. ")
        indent = " " * 5
        if advice.caution:
            paragraph(advice.caution, "yellow", lead=indent)
        if advice.file_change:
            paragraph(advice.file_change, "cyan", lead=indent)
        elif advice.command and with_commands:
            say(indent, (advice.command, "cyan"))  # A command is not wrapped, so that it can be copied.
