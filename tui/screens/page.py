"""What every screen of the console is: a page on a stack, between one header and one footer."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Generic, cast

from textual.widget import Widget

from dawnline.core.errors import DawnlineError
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.cells import next_steps
from dawnline.tui.keys import ACTIONS, CANCELS, Scope, key_name
from dawnline.tui.widgets.lines import Movable, unreadable
from dawnline.tui.widgets.prompt import Prompt
from dawnline.tui.widgets.virtual_list import Row, VirtualList

if TYPE_CHECKING:
    from dawnline.tui.app import Console
    from dawnline.tui.background import Reader

WIDE = 128  # from this many columns on, a list has a pane beside it
Hints = list[tuple[str, str | None]]


class Page(Widget):
    scopes: ClassVar[frozenset[Scope]] = frozenset({Scope.INSTANCE, Scope.MOVING, Scope.EVERYWHERE})
    crumb = ""  # its name in the trail of open pages
    prompt: Prompt | None = None  # takes the keys while there is one
    keys_past_prompt: ClassVar[tuple[str, ...]] = ("up", "down", "pageup", "pagedown")
    steered = False  # whether it has been given a key
    shows_prompt = False  # itself, rather than in the footer
    reader: "Reader[Any] | None" = None  # of its main content
    body: Movable

    @property
    def console(self) -> "Console":
        return cast("Console", self.app)

    @property
    def workspace(self) -> Workspace:
        return self.console.workspace

    @property
    def is_open(self) -> bool:
        return self in self.console.pages

    @property
    def behind(self) -> bool:
        """Whether it has yet to show the outcome of the last key. Later keys wait for that."""
        return self.reader is not None and self.reader.awaited

    @property
    def instance(self) -> InstanceView | None:
        """What the keys for an instance act on."""
        return None

    @property
    def targets(self) -> list[InstanceView]:
        """What an operation acts on."""
        return [self.instance] if self.instance else []

    @property
    def target_nodes(self) -> list[str]:
        """What an operation on nodes acts on."""
        return list(dict.fromkeys(each.node for each in self.targets))

    def takes_early(self, key: str) -> bool:
        """Whether a key means the same whatever the page is about to show."""
        return self.prompt is not None or key in (*CANCELS, "q", "?")

    def why_no_key(self, key: str) -> str:
        elsewhere = next((action for action in ACTIONS if key in action.keys), None)
        if elsewhere is None:
            return "That key does nothing. ? lists the keys."
        return f"{key_name(key)} does nothing here. {elsewhere.scope.value}: {elsewhere.help.lower()}."

    def why_no_instance(self) -> str:
        return "No instance is selected."

    def footer_hints(self) -> Hints:
        """The most useful first: each action's name, and a label if its usual one does not fit."""
        return [*next_steps(self.instance), ("back", None)]

    def operated(self) -> None:
        """Called when an operation that was begun here has been applied."""

    def reload(self) -> None:
        """Called when it comes into view, when the stored state has changed, and now and then."""

    def tick(self) -> None:
        """Called as time passes."""

    def do_down(self) -> None:
        self.body.move(1)

    def do_up(self) -> None:
        self.body.move(-1)

    def do_page_down(self) -> None:
        self.body.move(self.body.page_height)

    def do_page_up(self) -> None:
        self.body.move(-self.body.page_height)

    def do_top(self) -> None:
        self.body.move_to_edge(end=False)

    def do_bottom(self) -> None:
        self.body.move_to_edge(end=True)

    def do_mark(self) -> None:
        self.console.say("Several can be selected only in a list.")

    def do_unlink(self) -> None:
        self.console.say("U unlinks a parent in the list that u opens.")

    def do_back(self) -> None:
        if self is self.console.pages[0]:
            self.console.say("There is nothing to go back to. q quits.", "dim")
        self.console.close(self)


class ListPage(Page, Generic[Row]):
    """A page around a list whose rows are, or lead to, instances."""

    body: VirtualList[Row]

    def instance_of(self, row: Row) -> InstanceView | None:
        raise NotImplementedError

    @property
    def instance(self) -> InstanceView | None:
        return None if self.body.selected is None else self.instance_of(self.body.selected)

    @property
    def targets(self) -> list[InstanceView]:
        marked = {each.key: each for each in map(self.instance_of, self.body.marked) if each}
        return list(marked.values()) if self.body.marks else super().targets

    def operated(self) -> None:
        self.body.clear_marks()

    def keep_last(self, error: DawnlineError) -> None:
        """Old rows beat none, and keep the cursor."""
        self.console.say(f"Not up to date: {error}", "bold red")

    def fail(self, error: DawnlineError) -> None:
        self.body.show([], unreadable(error))

    def do_mark(self) -> None:
        if self.instance is None:
            self.console.say(self.why_no_instance())
        else:
            self.body.toggle_mark()
            self.body.move(1)

    def do_back(self) -> None:
        if self.body.marks:
            self.body.clear_marks()
        else:
            super().do_back()


class DayPage(ListPage[Row]):
    """A list of one day's things."""

    chosen_day: date | None = None  # None is today, whichever that is

    @property
    def day(self) -> date:
        return self.chosen_day or self.console.lookout.overview.today

    def go_to(self, day: date | None) -> None:
        self.chosen_day = day
        self.reload(anew=True)

    def reload(self, *, anew: bool = False) -> None:
        """`anew` says that the question has changed."""
        raise NotImplementedError

    def do_previous_day(self) -> None:
        self._step(-1)

    def do_next_day(self) -> None:
        self._step(1)

    def do_today(self) -> None:
        self.go_to(None)

    def _step(self, days: int) -> None:
        day = self.day + timedelta(days)
        self.go_to(None if day == self.console.lookout.overview.today else day)
