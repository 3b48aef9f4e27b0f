"""Shows what one comparison found: its differing rows and its rules."""

from functools import partial

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from dawnline.core.common.errors import DawnlineError
from dawnline.core.workspace.comparisons import ComparisonView
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.differing_rows import LEGEND, RowFilter, filters_of, row_table, row_title
from dawnline.tui.console.content.instance_cells import instance_hints, title
from dawnline.tui.console.screens.details import DetailsPage
from dawnline.tui.console.screens.difference_list import DifferenceList
from dawnline.tui.console.screens.page import WIDE_SCREEN, Hints, Page
from dawnline.tui.console.screens.record import RecordPage
from dawnline.tui.console.screens.report_pane import ReportPane
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.sheet import Sheet


class ReportPage(Page):
    """Shows either the differing rows or the rules of one attempt of a comparison."""

    scopes = Page.scopes | {KeyScope.REPORT}
    breadcrumb = "report"
    reader: BackgroundReader[ComparisonView]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._view = ComparisonView(instance, None, None)
        self._chosen_attempt: int | None = (
            None  # the number of an earlier attempt, or None to show the latest
        )
        self._filters: list[RowFilter] = []  # This is empty if no row differs.
        self._wants_rules = False
        self._title = StatusBar(self._title_sides)
        self._tabs = StatusBar(self._tab_sides)
        self._rules = ReportPane(self)
        self._rows = DifferenceList(self, self._show_selected_row)
        self._divider = Divider()
        self._selected_details = Sheet()
        self._row_pane = Vertical(self._divider, self._selected_details)
        self._grid = Container(self._rows, self._row_pane)
        self._arrange()
        self.reader = BackgroundReader(self, self._show, self._fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self._tabs, self._grid, self._rules)

    def on_resize(self) -> None:
        wide = self.size.width >= WIDE_SCREEN
        self._grid.styles.layout = "horizontal" if wide else "vertical"
        self._row_pane.set_classes("pane" if wide else "strip")

    @property
    def instance(self) -> InstanceView:
        return self._view.instance

    @property
    def _shows_rows(self) -> bool:
        return bool(self._filters) and not self._wants_rules

    @property
    def is_waiting(self) -> bool:
        return super().is_waiting or (self._shows_rows and self._rows.is_reading)

    def accepts_key_early(self, key: str) -> bool:
        """Let every key but Enter through while only the rows near the cursor are being read."""
        return super().accepts_key_early(key) or (not super().is_waiting and key != "enter")

    def footer_hints(self) -> Hints:
        hints: Hints = []
        if self._shows_rows:
            hints += [("open_row", None), ("next_filter", "filter"), ("toggle_rules", "rules")]
        elif self._filters:
            hints.append(("toggle_rules", "rows"))
        others = [hint for hint in instance_hints(self.instance) if hint[0] != "report"]
        hints += [*others[:1], ("back", None)]
        if self._attempt_number > 1:
            hints.append(("previous_attempt", None))
        if self._chosen_attempt is not None:
            hints.append(("next_attempt", None))
        return hints + others[1:]

    def reload(self, *, query_changed: bool = False) -> None:
        self.reader.read(
            partial(self.workspace.comparisons.get, self.instance, self._chosen_attempt),
            query_changed=query_changed,
        )

    def tick(self) -> None:
        self._rules.tick()

    def do_toggle_rules(self) -> None:
        if self._require_rows():
            self._wants_rules = not self._wants_rules
            self._arrange()

    def do_open_row(self) -> None:
        row = self._rows.row
        differences = self._rows.differences
        if self._shows_rows and row and differences:
            content = Group(row_title(row), Text(), row_table(row, differences.rows, whole=True))
            self.console.open(RecordPage("row", content, self.instance))
        else:
            self.open_for_instance(DetailsPage)

    def do_filter(self) -> None:
        if self._require_rows():
            self.prompt = Prompt(
                "/", "a column, or changed, source or target", on_accept=self._filter_by_text
            )

    def pan(self, step: int) -> None:
        if not (self._shows_rows and self._rows.pan(step)):
            side = "right" if step > 0 else "left"
            self.console.say(f"There are no more columns to the {side}.", "dim")
        self._title.update()

    def do_previous_attempt(self) -> None:
        if self._attempt_number <= 1:
            self.console.say("There is no earlier attempt.")
        else:
            self._chosen_attempt = self._attempt_number - 1
            self.reload(query_changed=True)

    def do_next_attempt(self) -> None:
        if self._chosen_attempt is None:
            self.console.say("There is no later attempt.")
        else:
            self._chosen_attempt = (
                self._chosen_attempt + 1 if self._chosen_attempt + 1 < self.instance.attempts else None
            )
            self.reload(query_changed=True)

    def do_back(self) -> None:
        if self._shows_rows and self._rows.filter != RowFilter():
            self._filter_by(RowFilter())
        else:
            super().do_back()

    @property
    def _attempt_number(self) -> int:
        """Return the number of the attempt that is shown. If none is shown, return that of the next one."""
        return self._view.attempt.number if self._view.attempt else self.instance.attempts + 1

    def _require_rows(self) -> bool:
        """Return whether any row differs. If none does, tell the user."""
        if not self._filters:
            self.console.say("There are no differing rows to show.")
        return bool(self._filters)

    def step_filter(self, step: int) -> None:
        if self._require_rows():
            index = self._filters.index(self._rows.filter) + step
            self._filter_by(self._filters[index % len(self._filters)])

    def _filter_by_text(self, text: str) -> None:
        wanted = text.strip().casefold()
        found = [each for each in self._filters if wanted in each.label.casefold()]
        if found:
            # Prefer a filter whose whole label, or one whole word of it, was typed.
            found.sort(key=lambda each: wanted not in (each.label.casefold(), *each.label.split()))
            self._filter_by(found[0])
        else:
            self.console.say(f"No kind of difference, and no column with changes, matches {text}")

    def _filter_by(self, chosen: RowFilter) -> None:
        self._wants_rules = False
        self._rows.switch_to(self._rows.differences, chosen)
        self._arrange()

    def _show(self, view: ComparisonView) -> None:
        self._view = view
        differences = self.workspace.comparisons.differences(view)
        self._filters = filters_of(differences) if differences and differences.count() else []
        self._rows.switch_to(differences)
        self._rules.show(view)
        self._arrange()

    def _fail(self, error: DawnlineError) -> None:
        self._filters = []
        self._rules.fail(error_notice(error))
        self._arrange()

    def _arrange(self) -> None:
        self._grid.display = self._shows_rows
        self._rules.display = not self._shows_rows
        self.body = self._rows if self._shows_rows else self._rules.sheet
        self._title.refresh()
        self._tabs.refresh()

    def _show_selected_row(self) -> None:
        rows = self._rows
        row = rows.row
        self._row_pane.display = bool(rows.rows)
        self._divider.show(Text(f"row {rows.cursor + 1:,} of {len(rows.rows):,}", "dim"))
        self._selected_details.show(
            row_table(row, rows.differences.rows, whole=False) if row and rows.differences else Text()
        )
        self._title.update()

    def _title_sides(self, room: int) -> Sides:
        parts = []
        rows = self._rows
        if self._view.attempt and (self._chosen_attempt or self.instance.attempts > 1):
            text_style = "magenta" if self._chosen_attempt else "dim"
            parts.append(Text(f"attempt {self._attempt_number} of {self.instance.attempts}", text_style))
        if self._shows_rows and rows.differences:
            hidden_left = rows.first_column
            hidden_right = len(rows.differences.rows.columns) - hidden_left - rows.columns_shown
            hidden = []
            if hidden_left:
                hidden.append(f"← {hidden_left}")
            if hidden_right > 0:
                hidden.append(f"{hidden_right} more →")
            if hidden:
                parts.append(Text("  ".join(hidden), "cyan"))
            if len(parts) < 2:
                parts.append(LEGEND)
        right = Text("  ").join(parts)
        return title(self.instance, room - right.cell_len - 2), right

    def _tab_sides(self, room: int) -> Sides:
        differences = self._rows.differences
        if not (self._filters and differences):
            return Text(), Text()
        rules = _tab("rules", is_current=not self._shows_rows)
        tabs = []
        for each in self._filters:
            is_current = self._shows_rows and each == self._rows.filter
            tabs.append(
                _tab(f"{each.label} {differences.count(each.only, each.column):,}", is_current=is_current)
            )
        first = 0
        chosen = self._filters.index(self._rows.filter)
        # Hide tabs on the left until the chosen tab fits.
        while (
            first < chosen
            and sum(tab.cell_len for tab in tabs[first : chosen + 1]) > room - rules.cell_len - 4
        ):
            first += 1
        return Text.assemble(("…" if first else "", "dim"), *tabs[first:]), rules


def _tab(label: str, *, is_current: bool) -> Text:
    return Text.assemble((f" {label} ", "bold reverse" if is_current else "dim"))
