"""Defines the base classes of the console's pages, and what a page may ask of the console."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any, ClassVar, Generic, Protocol, cast

from rich.text import Text
from textual.widget import Widget

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import CANCEL_KEYS, Action, KeyScope, Tab
from dawnline.tui.console.background import Background, BackgroundReader, Fail, Result
from dawnline.tui.console.content.chart_rows import ChartQuery
from dawnline.tui.console.content.filters import (
    FILTER_HINT,
    NO_CONNECTIONS,
    Connections,
    check_filter,
    needs_connections,
    row_matches,
)
from dawnline.tui.console.content.instance_cells import instance_hints
from dawnline.tui.console.node_connections import NodeConnections
from dawnline.tui.console.status_poller import StatusPoller
from dawnline.tui.console.terminal import ExitMode
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.lines import Movable, error_notice, notice
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.virtual_list import Row, VirtualList

WIDE_SCREEN = 128  # From this many columns on, a list has a pane beside it.
Hints = list[tuple[str, str | None]]  # Each is an action's name, and a label or None for its usual label.


def hints_for(*names: str) -> Hints:
    """Return hints for these actions, with their usual labels."""
    return [(name, None) for name in names]


class ConsoleServices(Protocol):
    """Describes what pages, handlers and the frame may use of the running console."""

    workspace: Workspace
    demo: bool
    background: Background
    poller: StatusPoller
    node_connections: NodeConnections
    tab: Tab
    pages: list["Page"]  # The current tab's page is first, and the page on top is last.
    selected_baseline: ChartQuery | None  # The board sets this, and the key path page takes it.

    @property
    def now(self) -> float: ...

    @property
    def zone(self) -> str: ...

    def switch(self, tab: Tab) -> "Page":
        """Go to a numbered screen, and return its page. These pages keep their state."""

    def open(self, page: "Page") -> None:
        """Put a page on top of the stack."""

    def close(self, page: "Page") -> None:
        """Take a page off the stack. A tab's own page stays."""

    def say(self, message: str, style: str = "bold") -> None:
        """Show a message until the next key, or for a few seconds."""

    def hint(self, name: str, label: str | None = None) -> Text:
        """Return an action's key and label."""

    def perform(self, action: Action[Any]) -> None:
        """Run an action on the page on top, unless it is dangerous and the console is read-only."""

    def copy_to_clipboard(self, text: str) -> None: ...

    def exit(self, result: ExitMode) -> None: ...


class Page(Widget):
    """Fills the space between the header and the footer. Methods named `do_*` handle keys; see keymap.py."""

    scopes: ClassVar[frozenset[KeyScope]] = frozenset(
        {KeyScope.INSTANCE, KeyScope.MOVING, KeyScope.EVERYWHERE}
    )
    breadcrumb = ""  # the page's name in the trail of open pages
    prompt: Prompt | None = None  # While this is set, it gets most keys.
    shows_prompt = False  # whether the page draws its prompt itself; otherwise the footer does
    user_pressed_key = False  # whether the user has pressed a key on this page
    reader: BackgroundReader[Any] | None = None  # It reads the page's main content.
    body: Movable  # the widget that the movement keys act on
    _reads_in_progress = 0  # of those that `read_first` has started

    @property
    def console(self) -> ConsoleServices:
        return cast(ConsoleServices, self.app)

    @property
    def workspace(self) -> Workspace:
        return self.console.workspace

    @property
    def background(self) -> Background:
        return self.console.background

    @property
    def is_open(self) -> bool:
        return self in self.console.pages

    @property
    def is_waiting(self) -> bool:
        """Return whether the result of the last key is not shown yet. Later keys wait until it is."""
        return self._reads_in_progress > 0 or (self.reader is not None and self.reader.is_pending)

    @property
    def instance(self) -> InstanceView | None:
        """Return the instance that the instance keys act on."""
        return None

    @property
    def selected_node(self) -> str | None:
        """Return the node under the cursor. A row can have a node but no instance."""
        return self.instance.node if self.instance else None

    @property
    def targets(self) -> list[InstanceView]:
        """Return the instances that an operation acts on."""
        return [self.instance] if self.instance else []

    @property
    def target_nodes(self) -> list[str]:
        """Return the nodes that an operation on nodes acts on."""
        return list(dict.fromkeys(each.node for each in self.targets))

    def accepts_key_early(self, key: str) -> bool:
        """Return whether a key need not wait for the page's data, because its meaning cannot change."""
        return self.prompt is not None or key in (*CANCEL_KEYS, "q", "?")

    def is_key_for_prompt(self, key: str) -> bool:
        """Return whether a key goes to the open prompt instead of to an action."""
        return key not in ("up", "down", "pageup", "pagedown")

    def why_no_instance(self) -> str:
        """Return the message for a key that needs an instance when there is none."""
        return "No instance is selected."

    def footer_hints(self) -> Hints:
        """Return the hints for the footer, the most useful first."""
        return [*instance_hints(self.instance), ("back", None)]

    def operation_applied(self) -> None:
        """React when an operation that was started on this page has been applied."""

    def reload(self) -> None:
        """Read the data again. This runs when the page appears, after each change, and every few seconds."""

    def tick(self) -> None:
        """Update what depends on the time. This runs several times a second."""

    def read_first(self, read: Callable[[], Result], done: Callable[[Result], None], fail: Fail) -> None:
        """Read something that a key needs, in the background. Later keys wait for the result."""

        def finish(report: Callable[[], None]) -> None:
            self._reads_in_progress -= 1
            if self.is_open:
                report()

        self._reads_in_progress += 1
        self.background.run(
            read, lambda result: finish(lambda: done(result)), lambda error: finish(lambda: fail(error))
        )

    def open_for_instance(self, make_page: Callable[[InstanceView], "Page"]) -> None:
        """Open a page about the selected instance. If there is none, tell the user why."""
        if instance := self.instance:
            self.console.open(make_page(instance))
        else:
            self.console.say(self.why_no_instance())

    def move_pages(self, pages: int) -> None:
        self.body.move(pages * self.body.page_height)

    def move_to_edge(self, *, end: bool) -> None:
        self.body.move_to_edge(end=end)

    def do_down(self) -> None:
        self.body.move(1)

    def do_up(self) -> None:
        self.body.move(-1)

    def do_mark(self) -> None:
        self.console.say("You can select several instances only in a list.")

    def do_mark_all(self) -> None:
        self.console.say("You can select all rows only in a list of instances or nodes.")

    def do_filter(self) -> None:
        self.console.say("This screen has no list to filter.")

    def do_unlink(self) -> None:
        self.console.say("To unlink a parent, press u to list the parents, and then U.")

    def do_back(self) -> None:
        if self is self.console.pages[0]:
            self.console.say("There is nothing to go back to. Press q to quit.", "dim")
        self.console.close(self)


class ListPage(Page, Generic[Row]):
    """Shows a list whose rows are instances, or lead to instances."""

    body: VirtualList[Row]
    filter_words = ""
    _filter_line: StatusBar | None = None  # It is made when the user first types a filter.

    def instance_of(self, row: Row) -> InstanceView | None:
        raise NotImplementedError

    @property
    def instance(self) -> InstanceView | None:
        return None if self.body.selected is None else self.instance_of(self.body.selected)

    @property
    def targets(self) -> list[InstanceView]:
        marked = {each.key: each for each in map(self.instance_of, self.body.marked) if each}
        return list(marked.values()) if self.body.marks else super().targets

    def operation_applied(self) -> None:
        self.body.clear_marks()

    def keep_old_rows(self, error: DawnlineError) -> None:
        """Report a failed read, but keep the old rows and the cursor."""
        self.console.say(f"Not up to date: {error}", "bold red")

    def fail(self, error: DawnlineError) -> None:
        """Show a failed read in place of the rows."""
        self.body.show([], error_notice(error))

    def do_mark(self) -> None:
        if self.instance is None:
            self.console.say(self.why_no_instance())
        else:
            self.body.toggle_mark()
            self.body.move(1)

    def do_mark_all(self) -> None:
        self.body.toggle_marks(self.instance_of)
        self.say_how_many_marked(len(self.targets) if self.body.marks else 0, "instance")

    def say_how_many_marked(self, number: int, noun: str) -> None:
        self.console.say(f"Selected {count(number, noun)}." if number else "Nothing is selected.", "magenta")

    def do_back(self) -> None:
        if self.body.marks:
            self.body.clear_marks()
        elif self.filter_words:
            self.set_filter("")
        else:
            super().do_back()

    def do_filter(self) -> None:
        before = self.filter_words
        self.prompt = Prompt(
            "/",
            FILTER_HINT,
            before,
            on_change=lambda words: self.set_filter(words.strip()),
            on_cancel=lambda: self.set_filter(before),
        )

    def set_filter(self, words: str) -> None:
        if words != self.filter_words:
            self.filter_words = words
            self.apply_filter()
            self.call_later(self._show_filter_line)

    def apply_filter(self) -> None:
        """Hide the rows that do not match `filter_words`."""
        if needs_connections(self.filter_words):
            self.read_first(self.workspace.nodes.connections, self._hide_other_rows, self.keep_old_rows)
        else:
            self._hide_other_rows(NO_CONNECTIONS)

    def _hide_other_rows(self, connections: Connections) -> None:
        words = self.filter_words

        def passes(row: Row) -> bool:
            return row_matches(self.body.text_of(row), self.instance_of(row), words, connections)

        try:
            check_filter(words)
        except UsageError as error:
            self.body.set_filter(
                lambda _: False, notice("That is not a filter", str(error), style="bold red")
            )
            return
        no_match = notice(f"Nothing matches {words}", "Press Esc to clear the filter.")
        self.body.set_filter(passes if words else None, no_match)

    def _show_filter_line(self) -> None:
        """Show the filter above the list, so that nobody takes the rows for the whole list."""
        if self._filter_line is None:
            self._filter_line = StatusBar(self._filter_sides)
            self.mount(self._filter_line, before=self.body if self.body.parent is self else 0)
        self._filter_line.display = bool(self.filter_words)
        self._filter_line.update()

    def _filter_sides(self, room: int) -> Sides:
        return Text(one_line(f"/ {self.filter_words}"), "bold magenta"), Text("Esc clears", "dim")


class DayPage(ListPage[Row]):
    """Shows a list for one day, and lets the user change the day."""

    chosen_day: date | None = None  # None means today, so the page moves on at midnight.

    @property
    def day(self) -> date:
        return self.chosen_day or self.console.poller.overview.today

    def go_to(self, day: date | None) -> None:
        self.chosen_day = day
        self.reload(query_changed=True)

    def reload(self, *, query_changed: bool = False) -> None:
        raise NotImplementedError

    def step_days(self, days: int) -> None:
        day = self.day + timedelta(days)
        self.go_to(None if day == self.console.poller.overview.today else day)
