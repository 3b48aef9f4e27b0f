"""What one comparison found: its differing rows, and its rules."""

from functools import partial

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from dawnline.core.errors import DawnlineError
from dawnline.core.workspace.comparisons import ComparisonView
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.background import Reader
from dawnline.tui.cells import next_steps, title
from dawnline.tui.differing_rows import LEGEND, Filter, filters_of, row_table, row_title
from dawnline.tui.keys import Scope
from dawnline.tui.screens.page import WIDE, Hints, Page
from dawnline.tui.screens.record import RecordPage
from dawnline.tui.screens.report_pane import ReportPane
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.difference_list import DifferenceList
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.lines import unreadable
from dawnline.tui.widgets.prompt import Prompt
from dawnline.tui.widgets.sheet import Sheet


class ReportPage(Page):
    scopes = Page.scopes | {Scope.REPORT}
    crumb = "report"
    reader: Reader[ComparisonView]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._view = ComparisonView(instance, None, None)
        self._pinned: int | None = None  # an attempt; otherwise it follows the instance
        self._filters: list[Filter] = []  # none if no row differs
        self._wants_rules = False
        self._title, self._tabs = Bar(self._title_sides), Bar(self._tab_sides)
        self._rules, self._rows = ReportPane(), DifferenceList(self, self._moved)
        self._divider, self._in_full = Divider(), Sheet()
        self._beside = Vertical(self._divider, self._in_full)
        self._grid = Container(self._rows, self._beside)
        self._arrange()
        self.reader = Reader(self, self._show, self._fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self._tabs, self._grid, self._rules)

    def on_resize(self) -> None:
        wide = self.size.width >= WIDE
        self._grid.styles.layout = "horizontal" if wide else "vertical"
        self._beside.set_classes("pane" if wide else "strip")

    @property
    def instance(self) -> InstanceView:
        return self._view.instance

    @property
    def _on_rows(self) -> bool:
        return bool(self._filters) and not self._wants_rules

    @property
    def behind(self) -> bool:
        return super().behind or (self._on_rows and self._rows.is_reading)

    def takes_early(self, key: str) -> bool:
        return super().takes_early(key) or (not super().behind and key != "enter")

    def footer_hints(self) -> Hints:
        hints: Hints = [("turn", "rules" if self._on_rows else "rows")] * bool(self._filters)
        if self._on_rows:
            hints = [("open_row", None), ("next_filter", "filter"), *hints]
        steps = [step for step in next_steps(self.instance) if step[0] != "report"]
        attempts: Hints = [("previous_attempt", None)] * (self._number > 1)
        attempts += [("next_attempt", None)] * (self._pinned is not None)
        return [*hints, *steps[:1], ("back", None), *attempts, *steps[1:]]

    def reload(self, *, anew: bool = False) -> None:
        self.reader.read(partial(self.workspace.comparisons.get, self.instance, self._pinned), anew=anew)

    def tick(self) -> None:
        self._rules.tick()

    def do_report(self) -> None:
        self.console.say("This is its report.", "dim")

    def do_turn(self) -> None:
        if self._has_rows():
            self._wants_rules = not self._wants_rules
            self._arrange()

    def do_open_row(self) -> None:
        row, differences = self._rows.row, self._rows.differences
        if self._on_rows and row and differences:
            content = Group(row_title(row), Text(), row_table(row, differences.rows, whole=True))
            self.console.open(RecordPage("row", content, self.instance))
        else:
            self.console.commands.do_details()

    def do_next_filter(self) -> None:
        self._step_filter(1)

    def do_previous_filter(self) -> None:
        self._step_filter(-1)

    def do_choose_rows(self) -> None:
        if self._has_rows():
            self.prompt = Prompt("/", "a column, or changed, source or target", on_accept=self._choose)

    def do_later_columns(self) -> None:
        if not (self._on_rows and self._rows.pan(1)):
            self.console.say("There are no more columns to the right.", "dim")
        self._title.update()

    def do_earlier_columns(self) -> None:
        if not (self._on_rows and self._rows.pan(-1)):
            self.console.say("There are no more columns to the left.", "dim")
        self._title.update()

    def do_previous_attempt(self) -> None:
        if self._number <= 1:
            self.console.say("There is no earlier attempt.")
        else:
            self._pinned = self._number - 1
            self.reload(anew=True)

    def do_next_attempt(self) -> None:
        if self._pinned is None:
            self.console.say("There is no later attempt.")
        else:
            self._pinned = self._pinned + 1 if self._pinned + 1 < self.instance.attempts else None
            self.reload(anew=True)

    def do_back(self) -> None:
        if self._on_rows and self._rows.filter != Filter():
            self._filter_by(Filter())
        else:
            super().do_back()

    @property
    def _number(self) -> int:
        """Of the attempt that is shown, or that is to come."""
        return self._view.attempt.number if self._view.attempt else self.instance.attempts + 1

    def _has_rows(self) -> bool:
        if not self._filters:
            self.console.say("There are no differing rows to show.")
        return bool(self._filters)

    def _step_filter(self, step: int) -> None:
        if self._has_rows():
            place = self._filters.index(self._rows.filter) + step
            self._filter_by(self._filters[place % len(self._filters)])

    def _choose(self, text: str) -> None:
        sought = text.strip().casefold()
        found = [each for each in self._filters if sought in each.label.casefold()]
        if found:
            found.sort(key=lambda each: sought not in (each.label.casefold(), *each.label.split()))
            self._filter_by(found[0])
        else:
            self.console.say(f"No kind of difference, and no column with changes, matches {text}")

    def _filter_by(self, chosen: Filter) -> None:
        self._wants_rules = False
        self._rows.turn_to(self._rows.differences, chosen)
        self._arrange()

    def _show(self, view: ComparisonView) -> None:
        self._view, differences = view, self.workspace.comparisons.differences(view)
        self._filters = filters_of(differences) if differences and differences.count() else []
        self._rows.turn_to(differences)
        self._rules.show(view)
        self._arrange()

    def _fail(self, error: DawnlineError) -> None:
        self._filters = []
        self._rules.fail(unreadable(error))
        self._arrange()

    def _arrange(self) -> None:
        self._grid.display, self._rules.display = self._on_rows, not self._on_rows
        self.body = self._rows if self._on_rows else self._rules.sheet
        self._title.refresh()
        self._tabs.refresh()

    def _moved(self) -> None:
        rows, row = self._rows, self._rows.row
        self._beside.display = bool(rows.rows)
        self._divider.show(Text(f"row {rows.cursor + 1:,} of {len(rows.rows):,}", "dim"))
        self._in_full.show(
            row_table(row, rows.differences.rows, whole=False) if row and rows.differences else Text()
        )
        self._title.update()

    def _title_sides(self, room: int) -> Sides:
        parts, rows = [], self._rows
        if self._view.attempt and (self._pinned or self.instance.attempts > 1):
            look = "magenta" if self._pinned else "dim"
            parts.append(Text(f"attempt {self._number} of {self.instance.attempts}", look))
        if self._on_rows and rows.differences:
            before = rows.first_column
            after = len(rows.differences.rows.columns) - before - rows.columns_shown
            hidden = [f"← {before}"] * bool(before) + [f"{after} more →"] * (after > 0)
            parts += [Text("  ".join(hidden), "cyan")] if hidden else []
            parts += [LEGEND] * (len(parts) < 2)
        right = Text("  ").join(parts)
        return title(self.instance, room - right.cell_len - 2), right

    def _tab_sides(self, room: int) -> Sides:
        differences = self._rows.differences
        if not (self._filters and differences):
            return Text(), Text()
        rules, tabs = _tab("rules", lit=not self._on_rows), []
        for each in self._filters:
            lit = self._on_rows and each == self._rows.filter
            tabs.append(_tab(f"{each.label} {differences.count(each.only, each.column):,}", lit=lit))
        first, chosen = 0, self._filters.index(self._rows.filter)
        while (
            first < chosen
            and sum(tab.cell_len for tab in tabs[first : chosen + 1]) > room - rules.cell_len - 4
        ):
            first += 1
        return Text.assemble(("…" * bool(first), "dim"), *tabs[first:]), rules


def _tab(label: str, *, lit: bool) -> Text:
    return Text.assemble((f" {label} ", "bold reverse" if lit else "dim"))
