"""Writes the heading, the columns and the facts of the Why late screen."""

from collections.abc import Sequence
from datetime import date

from rich.console import RenderableType
from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.workspace.explanations import Explanation
from dawnline.core.workspace.kept_promises import BaselineRecord, PromiseResult
from dawnline.tui.console.content.instance_cells import day_title
from dawnline.tui.console.content.waterfall import Waterfall, WaterfallRow
from dawnline.tui.console.widgets.bar import first_fitting
from dawnline.tui.console.widgets.lines import shorten_name
from dawnline.tui.console.widgets.sheet import Fact, facts
from dawnline.tui.console.widgets.virtual_list import Column, fitted_column
from dawnline.tui.formatting import cause_text

_AMOUNT_WIDTH = 8
_KIND_WIDTH = 8
_GAP = 2
_NOTABLE_SECONDS = 120  # If less of a loss was absorbed, the facts do not mention it.


def heading(explanation: Explanation, today: date, room: int) -> Text:
    """Return the baseline's name, the day, and how it finished."""
    parts = [day_title(explanation.day, today), Text(*cause_text.verdict(explanation))]
    if explanation.committed is not None:
        parts.append(Text.assemble(("due ", "dim"), _clock(explanation, explanation.committed)))
    rest = Text("   ").join(filter(None, parts))
    if rest.cell_len + 3 + len(explanation.title) > room:
        rest = Text("   ").join(filter(None, parts[:2]))
    name = shorten_name(Text(one_line(explanation.title), "bold"), max(8, room - rest.cell_len - 3))
    return Text.assemble(name, "   ", rest)


def summary(explanation: Explanation, room: int) -> Text:
    """Return one sentence with the delay and its largest cause."""
    delay = cause_text.against_usual(explanation)
    if not delay:
        return Text("There is no usual night to compare with." if explanation.causes else "", "dim")
    verb = "It finished" if explanation.is_finished else "It is forecast to finish"
    sentence = Text.assemble(f"{verb} ", (delay, "bold"))
    choices = [Text.assemble(sentence, ".")]
    if explanation.causes and (explanation.finish or 0) > (explanation.usual_finish or 0):
        view = explanation.causes[0]
        cause = one_line(f"{view.instance.node} {cause_text.what_happened(view)}")
        choices = [Text.assemble(each, f": {cause}.") for each in (sentence, Text(delay, "bold"))] + choices
    return first_fitting(room, *choices)


def waterfall_columns(
    explanation: Explanation, rows: Sequence[WaterfallRow], width: int, *, with_text: bool
) -> list[Column[WaterfallRow]]:
    def amount(row: WaterfallRow) -> Text:
        if row.is_finish:
            return Text(_clock(explanation, row.end), row.style)
        return Text(cause_text.signed(row.end - row.start), "" if row.view else "dim")

    def label(row: WaterfallRow) -> Text:
        return Text(one_line(row.label), "bold" if row.is_finish else "" if row.view else "dim")

    def kind(row: WaterfallRow) -> Text:
        return Text(row.view.cause.kind, row.style) if row.view else Text()

    def text(row: WaterfallRow) -> Text:
        return Text(one_line(_sentence(explanation, row)), "" if row.view else "dim")

    label_width = min(width // 4, max(label(row).cell_len for row in rows))
    columns = [
        Column("CAUSE", label, label_width, holds_cursor=True, is_name=True),
        Column("KIND", kind, _KIND_WIDTH),
        Column("DELAY", amount, max(_AMOUNT_WIDTH - 2, *(amount(row).cell_len for row in rows)), right=True),
    ]
    after = [Column("WHAT HAPPENED", text, width * 3 // 8)] if with_text else []
    bar_width = max(8, width - 3 - sum(column.width + _GAP for column in (*columns, *after)))
    waterfall = Waterfall(explanation, rows, bar_width)
    return [*columns, Column(waterfall.axis(), waterfall.bar, bar_width), *after]


def row_facts(explanation: Explanation, row: WaterfallRow) -> RenderableType:
    """Return what to show under the waterfall about the selected line."""
    pairs: list[Fact] = [("Cause" if row.view else "This is", _sentence(explanation, row))]
    if view := row.view:
        cause = view.cause
        if view.remark:
            pairs = [("Cause", f"{_sentence(explanation, row)} ({view.remark})")]
        extra = cause.took - (cause.usual or 0)
        if cause.seconds > 0 and not cause.only_on and extra - cause.seconds >= _NOTABLE_SECONDS:
            cost = f"{cause_text.rounded(cause.seconds)} of the extra {cause_text.rounded(extra)}"
            pairs.append(("Delay", f"Only {cost} made the finish later than usual."))
    elif row.small:
        parts = (f"{each.instance.node} {cause_text.signed(each.cause.seconds)}" for each in row.small[:3])
        pairs.append(("Largest", ", ".join(parts)))
    return facts(pairs, label_width=7)


def _sentence(explanation: Explanation, row: WaterfallRow) -> str:
    if row.view:
        return cause_text.what_happened(row.view)
    if row.small:
        return "the sum of the small differences"
    if row.label == "usual finish":
        return f"the average of the last {count(explanation.nights, 'night')}"
    if row.label == "with no delay":
        return "the finish without these losses"
    return cause_text.against_usual(explanation) or "the finish"


def record_title(record: BaselineRecord) -> Text:
    missed = len(record.misses)
    if not record.results:
        return Text("No promise has been due yet", "dim")
    return Text.assemble(
        (f"{record.kept:,} kept", "bold green"),
        (" · ", "dim"),
        (f"{missed:,} missed", "bold red" if missed else "dim"),
        (f" · {cause_text.kept_share(record)} since {record.results[0].day}", "dim"),
    )


def miss_columns(record: BaselineRecord, shown_day: date) -> list[Column[PromiseResult]]:
    def day(miss: PromiseResult) -> Text:
        hour = f" {local_time(miss.cycle, record.zone):%H}h" if miss.cycle else ""
        return Text(f"{miss.day:%a %Y-%m-%d}{hour}", "bold cyan" if miss.day == shown_day else "")

    def kind(miss: PromiseResult) -> Text:
        return Text(miss.cause.kind, cause_text.KIND_STYLES[miss.cause.kind]) if miss.cause else Text()

    def instance(miss: PromiseResult) -> Text:
        if miss.cause is None:
            return Text("usual nights are late too" if miss.is_usual else "", "dim")
        return Text(one_line(miss.cause_id.rpartition("@")[0]))

    def finished(miss: PromiseResult) -> str:
        return cause_text.clock(miss.finished, miss.day, record.zone) if miss.finished else ""

    def delay(miss: PromiseResult) -> str:
        return cause_text.signed(miss.cause.seconds) if miss.cause and miss.finished else ""

    return [
        fitted_column("MISSED DAY", day, rows=record.misses[-1:], holds_cursor=True),
        Column("FINISHED", finished, 8, drop=1),
        Column("RESULT", lambda miss: Text(f"✗ {cause_text.result_text(miss)}", "red"), 13),
        Column("KIND", kind, _KIND_WIDTH),
        Column("DELAY", delay, _AMOUNT_WIDTH - 2, right=True, drop=2),
        Column("LARGEST CAUSE", instance, 16, grow=60, is_name=True),
    ]


def _clock(explanation: Explanation, instant: float) -> str:
    return cause_text.clock(instant, explanation.day, explanation.zone)
