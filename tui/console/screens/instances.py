"""Lists the instances of one day."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.wording import count
from dawnline.core.model.states import State
from dawnline.core.workspace.failure_groups import FailureGroup
from dawnline.core.workspace.loop_items import ItemCache
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.filters import FILTER_HINT
from dawnline.tui.console.content.folded_cycles import FoldedCycles, fold_key, fold_sheet
from dawnline.tui.console.content.folded_failures import FoldedFailures, failures_sheet
from dawnline.tui.console.content.instance_cells import (
    CHANGE_DAY_HINT,
    SummaryCount,
    day_title,
    day_with_counts,
    deleted_day_notice,
    instance_hints,
)
from dawnline.tui.console.content.instance_listing import (
    Fold,
    Listing,
    ListOptions,
    ListRow,
    Order,
    is_trouble,
    shown_instance,
)
from dawnline.tui.console.content.instance_reads import InstancesOfDay, read_day, read_groups
from dawnline.tui.console.screens.details import DetailsPage, InstancePane
from dawnline.tui.console.screens.instance_columns import instance_columns, whole_line
from dawnline.tui.console.screens.page import WIDE_SCREEN, DayPage, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.virtual_list import VirtualList
from dawnline.tui.formatting.states import WARNING_LOOK, WORST_FIRST, glyph, style


class InstancesPage(DayPage[ListRow]):
    """Lists one day's instances, which the user can filter and sort.

    A row of folded cycles is not an instance, so the instance keys refuse it. Space selects all its cycles.
    On a row of failures with the same error, operations apply to all of them, and other keys to the first.
    A loop's row is an instance, and so is each item below it.
    """

    scopes = Page.scopes | {KeyScope.INSTANCES}
    reader: BackgroundReader[InstancesOfDay]

    def __init__(self, options: ListOptions | None = None) -> None:
        super().__init__()
        self._options = options or ListOptions()
        self._listing: Listing | None = None
        self._trouble_yesterday = 0
        self._drawn_at = 0
        self._is_partial = self._is_purged = False
        self._groups: tuple[date, Sequence[FailureGroup]] | None = None  # of a day that has many failures
        self._is_grouping = False  # whether the list still waits for the day's first groups
        self._marks_all_next = False  # whether `*` waits for some loops to open
        self._summary = StatusBar(self._summary_sides)
        self._status = StatusBar(self._status_sides)
        self._pane = InstancePane(self)
        self.body = VirtualList([], lambda row: row.key, on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)
        self._group_reader = BackgroundReader(self, self._show_groups, self.keep_old_rows)

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self._status
        yield Horizontal(self.body, self._pane)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE_SCREEN
        self._show_selected()

    def instance_of(self, row: ListRow) -> InstanceView | None:
        return None if isinstance(row, FoldedCycles) else shown_instance(row)

    @property
    def _selected_fold(self) -> Fold | None:
        row = self.body.selected
        return row if isinstance(row, Fold) else None

    @property
    def _selected_open_loop(self) -> int | None:
        """Return the key of the open loop that the cursor is on, or in."""
        row = self.body.selected
        key = (row.loop or row.key) if isinstance(row, InstanceView) else None
        return key if self._listing and key in self._listing.loops.items else None

    @cached_property
    def _item_cache(self) -> ItemCache:
        return ItemCache(self.workspace.state)

    @property
    def selected_node(self) -> str | None:
        return self.body.selected.node if self.body.selected else None

    @property
    def targets(self) -> list[InstanceView]:
        if not self.body.marks:
            row = self.body.selected
            return list(row.instances) if isinstance(row, FoldedFailures) else super().targets
        marked = (row.instances if isinstance(row, Fold) else [row] for row in self.body.marked)
        return list({each.key: each for instances in marked for each in instances}.values())

    @property
    def target_nodes(self) -> list[str]:
        return super().target_nodes or ([self.selected_node] if self.selected_node else [])

    def why_no_instance(self) -> str:
        if isinstance(fold := self._selected_fold, FoldedCycles):
            choose = "Move down to" if fold.is_open else "Press → to"
            return f"This row is {fold.description}. {choose} choose one, or press Space for all."
        return super().why_no_instance()

    def footer_hints(self) -> Hints:
        if self.body.marks:
            return [
                *hints_for("rerun", "kill", "mark_success", "freeze", "backfill", "mark"),
                ("back", "clear"),
            ]
        hints = instance_hints(self.instance)
        fold = self._selected_fold
        if isinstance(fold, FoldedFailures):
            hints = [("log", None), ("rerun", f"rerun {len(fold.instances):,}")]
            hints += hints_for("fold" if fold.is_open else "unfold", "mark_success")
        elif fold:
            hints += [("fold" if fold.is_open else "unfold", None), ("mark", "select them")]
        elif self._selected_open_loop:
            hints.append(("fold", None))
        elif self.instance and self.instance.items:
            hints.insert(1, ("unfold", "items"))
        elif self._listing and self.instance and self._listing.fold_of(self.instance):
            hints.append(("fold", None))
        if self.body.rows and (self._options.words or self._options.trouble_only):
            hints.insert(min(2, len(hints)), ("mark_all", None))
        hints += hints_for("filter", "trouble")
        if self.instance and not fold:
            hints.append(("details", None))
        return hints + hints_for("previous_day", "next_day", "sort", "backfill", "palette", "quit")

    def reload(self, *, query_changed: bool = False) -> None:
        selected = set(self.body.marks)
        if self.instance and self.user_pressed_key and not self._selected_fold:
            selected.add(self.instance.key)
        groups = self._groups[1] if self._groups and self._groups[0] == self.day else []
        self.reader.read(
            partial(
                read_day,
                self.workspace,
                self._item_cache,
                self.day,
                self._options,
                self._listing,
                selected,
                groups,
            ),
            query_changed=query_changed,
        )

    def tick(self) -> None:
        if int(self.console.now) != self._drawn_at:  # Durations and countdowns change every second.
            self._drawn_at = int(self.console.now)
            self.body.refresh()
        self._pane.tick()

    def fail(self, error: DawnlineError) -> None:
        if self._listing and self._listing.options == self._options:
            self.keep_old_rows(error)
        else:
            self._listing = None
            super().fail(error)

    def do_open(self) -> None:
        fold = self._selected_fold
        if fold is None:
            self.open_for_instance(DetailsPage)
        elif fold.is_open:
            self.do_fold()
        else:
            self.do_unfold()

    def do_unfold(self) -> None:
        fold = self._selected_fold
        loop = self.instance if self.instance and self.instance.items and not fold else None
        if loop and self._selected_open_loop:
            self.body.move(1)
        elif loop:
            self._set_loop_open(loop.key, is_open=True)
        elif fold is None:
            self.console.say("This row has no folded cycles, failures or items.", "dim")
        elif fold.is_open:
            self.body.move(1)
        else:
            self._change_options(opened=self._options.opened | {fold.key})

    def do_fold(self) -> None:
        row = self.body.selected
        fold = None
        if self._listing and row:
            fold = self._listing.fold_of(row) or self._listing.folds.get(fold_key(shown_instance(row)))
        if loop := self._selected_open_loop:
            self.body.select(loop)
            self._set_loop_open(loop, is_open=False)
        elif fold and fold.is_open:
            self.body.select(fold.key)
            self.body.marks -= {each.key for each in fold.instances}
            self._change_options(opened=self._options.opened - {fold.key})
        else:
            self.console.say("There is nothing to fold here.", "dim")

    def do_mark(self) -> None:
        if self._selected_fold:
            self.body.toggle_mark()
            self.body.move(1)
        else:
            super().do_mark()

    def do_mark_all(self) -> None:
        """Select every row. Of a loop that is listed only for its items, select those items instead."""
        if self._listing is None:
            return
        loops = self._listing.kept_for_items
        if loops <= self._listing.loops.items.keys():
            self._mark_all(self._listing)
        else:
            self._marks_all_next = True
            self._change_options(is_loop_open={**self._options.is_loop_open, **dict.fromkeys(loops, True)})

    def _mark_all(self, listing: Listing) -> None:
        self._marks_all_next = False
        self.body.toggle_marks(lambda row: row.key not in listing.kept_for_items)

    def do_filter(self) -> None:
        before = self._options.words
        self.prompt = Prompt(
            "/",
            FILTER_HINT,
            before,
            on_change=lambda words: self._change_options(words=words.strip()),
            on_cancel=lambda: self._change_options(words=before),
        )

    def do_trouble(self) -> None:
        self._change_options(trouble_only=not self._options.trouble_only)

    def do_sort(self) -> None:
        orders = list(Order)
        self._change_options(
            order=orders[(orders.index(self._options.order) + 1) % len(orders)], reverse=False
        )

    def do_reverse(self) -> None:
        self._change_options(reverse=not self._options.reverse)

    def do_back(self) -> None:
        if not self.body.marks and (self._options.words or self._options.trouble_only):
            self._change_options(words="", trouble_only=False)
        else:
            super().do_back()

    @property
    def day(self) -> date:
        return self._options.day or self.console.poller.overview.today

    def go_to(self, day: date | None) -> None:
        self._change_options(day=day)

    def _change_options(self, **changes: Any) -> None:
        self._options = replace(self._options, **changes)
        self.reload(query_changed=True)

    def _set_loop_open(self, key: int, *, is_open: bool) -> None:
        self._change_options(is_loop_open={**self._options.is_loop_open, key: is_open})

    def _show(self, day: InstancesOfDay) -> None:
        from_top = self._is_partial and not self.user_pressed_key
        old_listing = self._listing
        listing, self._trouble_yesterday, self._is_partial, self._is_purged, has_many_failures = day
        self._listing = listing
        self._is_grouping = has_many_failures and not listing.groups
        if has_many_failures:
            self._group_reader.read(partial(read_groups, self.workspace, self.day))
        # A group that has opened to show the selected instance stays open when the cursor moves on.
        if newly_open := {fold.key for fold in listing.failure_folds if fold.is_open} - self._options.opened:
            self._options = replace(self._options, opened=self._options.opened | newly_open)
        if day.is_partial:
            self.call_after_refresh(self.reload)
        if listing is old_listing:
            self._show_selected()
            return
        was_selected = self.body.selected
        self.body.columns = instance_columns(listing, self.console)
        self.body.whole_line = partial(whole_line, listing)
        gone = [
            row
            for row in self.body.marked
            if isinstance(row, FoldedFailures) and row.key not in listing.folds
        ]
        self.body.show(listing.rows, self._empty(listing), from_top=from_top)
        # If a selected group has become too small to have a row, its instances stay selected.
        for fold in gone:
            self.body.marks |= {row.key for row in listing.rows if row.key in fold.instance_keys}
        if was_selected and listing.rows and not from_top:
            self._place_cursor(was_selected, listing, old_listing)
        if self._marks_all_next:
            self._mark_all(listing)

    def _show_groups(self, groups: tuple[date, Sequence[FailureGroup]]) -> None:
        if groups != self._groups:
            self._groups = groups
            self.reload()

    def _place_cursor(self, was_selected: ListRow, listing: Listing, old_listing: Listing | None) -> None:
        """Move the cursor if its row has gone. Until the first key, also move it to the worst trouble."""
        if listing.rows[self.body.cursor].key != was_selected.key:
            if isinstance(was_selected, Fold):
                is_found = self.body.select(was_selected.current.key)
            else:
                fold = listing.fold_of(was_selected)
                is_found = fold is not None and self.body.select(fold.key)
            if not is_found and (not old_listing or old_listing.options != listing.options):
                self.body.move_to_edge(end=False)
        if not self.user_pressed_key and isinstance(listing.rows[0], FoldedFailures):
            self.body.move_to_edge(end=False)
        selected = shown_instance(listing.rows[self.body.cursor])
        if (
            self.user_pressed_key
            or is_trouble(selected)
            or listing.loops.has_unsuccessful_items(selected.key)
        ):
            return
        is_over = selected.state is State.SUCCEEDED or self._selected_fold is not None
        first = shown_instance(listing.rows[0])
        if is_over or is_trouble(first) or listing.loops.has_unsuccessful_items(first.key):
            self.body.move_to_edge(end=False)

    def _show_selected(self) -> None:
        options = self._options
        self._status.display = bool(options.words or options.trouble_only or self.body.marks)
        self._summary.update()
        self._status.update()
        fold = self._selected_fold
        if self._pane.display and isinstance(fold, FoldedFailures):
            self._pane.show_instead(failures_sheet(fold, self.console.zone, self.console.now))
        elif self._pane.display and isinstance(fold, FoldedCycles):
            self._pane.show_instead(fold_sheet(fold, self.console.zone, self.console.now))
        elif self._pane.display:
            self._pane.follow(self.instance)

    def _empty(self, listing: Listing) -> Text:
        if listing.filter_error:
            return notice("That is not a filter", listing.filter_error, style="bold red")
        if not listing.source and self._is_purged:
            return deleted_day_notice(self.day)
        if not listing.source:
            hint = with_environment(
                f"To run this day, use `dawnline run --day {self.day}`.\n{CHANGE_DAY_HINT}"
            )
            return notice(f"No instances on {self.day}", hint)
        hint = f"Press Esc to show all {count(len(listing.source), 'instance')}."
        if listing.options.words:
            return notice(f"Nothing matches {listing.options.words}", hint)
        return notice(
            "✓ No trouble", f"Nothing is failed, lost, killed or frozen. {hint}", style="bold green"
        )

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.poller.overview.today)
        if self._listing is None:
            return day, Text()
        if self._is_partial:
            return day, Text("reading the rest…", "magenta")
        right = Text(f"{self.body.cursor + 1:,}/{len(self.body.rows):,}" if self.body.rows else "", "dim")
        if self._trouble_yesterday:
            right = Text.assemble((f"[ yesterday ✗ {self._trouble_yesterday:,}", "red"), "  ", right)
        if self._is_grouping:
            right = Text.assemble(("reading logs…", "magenta"), "  ", right)
        if self._is_purged and self._listing.source:
            right = Text.assemble(("retention deleted the rest", "magenta"), "  ", right)
        states = self._listing.counts
        counts = [
            SummaryCount(states[each], each, glyph(each), style(each)) for each in WORST_FIRST if states[each]
        ]
        if warned := self._listing.warning_count:
            counts.append(SummaryCount(warned, "warned", *WARNING_LOOK))
        return day_with_counts(day, counts, room - right.cell_len - 2), right

    def _count_marked(self) -> int:
        """Count the selected instances. The whole list is searched only if a fold is selected."""
        has_fold = self._listing and not self._listing.folds.keys().isdisjoint(self.body.marks)
        return len(self.targets if has_fold else self.body.marks)

    def _status_sides(self, room: int) -> Sides:
        parts = [
            f"{self._count_marked():,} selected" if self.body.marks else "",
            "trouble only" if self._options.trouble_only else "",
            f"/ {self._options.words}" if self._options.words else "",
        ]
        return Text(" · ".join(filter(None, parts)), "bold magenta"), Text("Esc clears", "dim")
