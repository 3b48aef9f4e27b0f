"""Describes a comparison's report, both in one word and as a sheet of its rules."""

from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.model.states import State
from dawnline.core.tasks.compare.report import CompareReport, Measure, RowsResult
from dawnline.core.tasks.compare.summary import display_value, one_line_summary, row_notes, verdict
from dawnline.core.workspace.comparisons import ComparisonView
from dawnline.tui.console.widgets.sheet import facts, inert_text, section
from dawnline.tui.formatting.states import WORST_FIRST, glyph, style

_BAR_WIDTH = 20
_LONGEST_VALUE = 200


class ComparisonOutcome(NamedTuple):
    """Holds the word that sums up a comparison, and how to show it."""

    rank: int  # the sort key; the worst outcome has the lowest
    glyph: str
    word: str
    style: str

    @property
    def badge(self) -> Text:
        return Text.assemble((f"{self.glyph} {self.word}", self.style))


def outcome_of(view: ComparisonView) -> ComparisonOutcome:
    report = view.report
    state = (view.attempt or view.instance).state
    if report and report.error:
        return ComparisonOutcome(-1, "!", "error", "bold red")
    if report and report.passed:
        return ComparisonOutcome(99, "✓", "passed", "green")
    if report:
        return ComparisonOutcome(-2, "✗", "differs", "bold red")
    if state is not State.SUCCEEDED:
        return ComparisonOutcome(WORST_FIRST.index(state), glyph(state), state.value, style(state))
    return ComparisonOutcome(100, "–", "no report", "dim")


def finding_text(view: ComparisonView) -> Text:
    if view.report is None:
        return Text(one_line(view.no_report_reason), "dim")
    is_marked_success = not view.report.passed and view.instance.state is State.SUCCEEDED
    return Text.assemble(
        ("marked as succeeded · " if is_marked_success else "", "magenta"),
        (one_line_summary(view.report), "dim" if view.report.passed else ""),
    )


def report_sheet(report: CompareReport) -> RenderableType:
    parts: list[RenderableType] = [
        facts([("Source", report.source), ("Target", report.target)], label_width=7)
    ]
    if report.error:
        sentence = verdict(report)
        parts += [Text(), inert_text(f"! {sentence[0].upper()}{sentence[1:]}", "bold red")]
    if report.measures or report.rows:
        parts += [Text(), _rules_table(report)]
    if report.rows and (report.rows.difference or report.rows.only_target):
        parts += [Text(), _breakdown(report.rows)]
    remarks = [
        *(row_notes(report.rows) if report.rows else ()),
        *((each, "warning") for each in report.warnings),
    ]
    styles = {"bad": "red", "warning": "magenta"}
    if lines := [Text(one_line(text), styles.get(tone, "dim")) for text, tone in remarks]:
        parts.append(section("Notes", Group(*lines)))
    return Group(*parts)


def _rules_table(report: CompareReport) -> Table:
    measures = report.measures
    if rows := report.rows:
        sides = (str(report.source_rows), str(report.target_rows))
        measures = [Measure("rows", *sides, str(rows.difference), rows.within, rows.passed), *measures]
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    table.add_column("  RULE", overflow="fold")
    for heading in ("SOURCE", "TARGET", "OFF BY"):
        table.add_column(heading, justify="right", overflow="fold")
    table.add_column("ALLOWED", overflow="fold")
    for each in sorted(measures, key=lambda each: each.passed):
        sign = ("✓ ", "green") if each.passed else ("✗ ", "bold red")
        table.add_row(
            Text.assemble(sign, one_line(each.name)),
            *(Text(display_value(value)[:_LONGEST_VALUE]) for value in (each.source, each.target)),
            Text(each.difference or "", "dim" if each.passed else "bold red"),
            Text(each.within, "dim"),
        )
    return table


def _breakdown(rows: RowsResult) -> Table:
    """Return a bar chart of the differing rows, by changed column and by the side that lacks the row."""
    allowed = rows.mode == "contained"  # In this mode, the target may have extra rows.
    lines = [
        *((f"≠ {one_line(name)}", number, "yellow") for name, number in rows.by_column.items()),
        ("- source only", rows.only_source, "red"),
        (
            "+ target only (allowed)" if allowed else "+ target only",
            rows.only_target,
            "dim" if allowed else "red",
        ),
    ]
    most = max(number for _, number, _ in lines)
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    table.add_column("  DIFFERENCE", overflow="fold")
    table.add_column("ROWS", justify="right", no_wrap=True)
    table.add_column(f"{count(rows.equal, 'row')} equal, {rows.changed:,} changed", no_wrap=True)
    for label, number, text_style in sorted(lines, key=lambda line: -line[1]):
        if number:
            bar = Text("━" * max(1, _BAR_WIDTH * number // most), text_style)
            table.add_row(Text.assemble((label[0], text_style), label[1:]), f"{number:,}", bar)
    return table
