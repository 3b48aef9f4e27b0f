"""Defines the console's Textual app, which holds a stack of pages and sends each key to its action.

Keys do not go through Textual's focus and bindings. Keys often arrive in a burst, for example over SSH,
and Textual would deliver them before a new prompt has the focus, or before a new page has its data.
"""

import pkgutil
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from rich.console import Group
from rich.padding import Padding
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container
from textual.filter import LineFilter
from textual.widgets import Static

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.views import Health
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console import frame, keymap
from dawnline.tui.console.actions import CANCEL_KEYS, Action, Tab
from dawnline.tui.console.backfill_progress import RunningBackfills
from dawnline.tui.console.background import Background
from dawnline.tui.console.colour_filter import ReadableColours
from dawnline.tui.console.content.chart_rows import ChartQuery
from dawnline.tui.console.global_handlers import ask_to_start_engine
from dawnline.tui.console.node_connections import NodeConnections
from dawnline.tui.console.pause_bar import pause_lines
from dawnline.tui.console.screens.dialog import Dialog
from dawnline.tui.console.screens.page import Page
from dawnline.tui.console.status_poller import StatusPoller
from dawnline.tui.console.terminal import ExitMode, TerminalDriver
from dawnline.tui.console.widgets.bar import StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.prompt import Prompt

_TICK_SECONDS = 0.25
_RELOAD_SECONDS = 2.0  # Pages reload at least this often, because some data changes with time alone.
_MESSAGE_SECONDS = 8.0
_TYPE_AHEAD_SECONDS = 5.0  # A key that has waited longer is dropped, because it could act on the wrong page.
_READABLE_COLOURS = ReadableColours()

# A tab's module is imported only when the tab is first opened, which keeps start-up short.
_TAB_PAGES = {
    Tab.BASELINES: "baselines:BaselinesPage",
    Tab.INSTANCES: "instances:InstancesPage",
    Tab.WORKFLOWS: "workflows:WorkflowsPage",
    Tab.KEY_PATH: "key_path:KeyPathPage",
    Tab.EVENTS: "events:EventsPage",
    Tab.COMPARISONS: "comparisons:ComparisonsPage",
    Tab.BACKFILLS: "backfills:BackfillsPage",
    Tab.HISTORY: "history:HistoryPage",
}
# These screens have much code. They are imported soon after the start, so that their keys need not wait.
_LARGE_SCREENS = ("history", "graph", "why_late")
_IMPORT_DELAY_SECONDS = 3.0


class _TypedInput(NamedTuple):
    text: str  # a key, or pasted text
    at: float
    is_pasted: bool = False


class ConsoleApp(App[ExitMode], inherit_bindings=False):
    """Runs the console. Pages know it only as ConsoleServices."""

    TITLE = "Dawnline"
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, workspace: Workspace, *, demo: bool = False) -> None:
        super().__init__(driver_class=TerminalDriver, ansi_color=True)
        self.theme = "ansi-dark"  # This uses the terminal's own colours, whether it is dark or light.
        self.workspace = workspace
        self.demo = demo
        self.pages: list[Page] = []
        self.selected_baseline: ChartQuery | None = None
        self.exit_request: ExitMode | None = None  # A signal handler sets this, and `tick` then exits.
        self.background = Background(self, self._process_input)
        self.poller = StatusPoller(
            workspace,
            self.background,
            demo=demo,
            on_poll=self._reload_if_needed,
            on_backlog=partial(ask_to_start_engine, self),
        )
        self.node_connections = NodeConnections(workspace, self.background)
        self.tab = Tab.BASELINES if self.poller.overview.baselines else Tab.INSTANCES
        self._backfills = RunningBackfills(workspace, self.background, self.say)
        self._tab_pages: dict[Tab, Page] = {}
        self._typed_ahead: deque[_TypedInput] = deque()
        self._loaded_state: object = None  # what the poller reported when the pages were last reloaded
        self._loaded_at = 0.0
        self._message_shown_at = 0.0
        self._banner_text: str | None = None
        self._footer_prompt: Prompt | None = None
        self._header = StatusBar(partial(frame.header, self))
        self._tabs = StatusBar(partial(frame.tabs, self))
        self._pause_lines: list[Text] = []
        self._pauses = Static(id="pauses")
        self._banner = Static(id="banner")
        self._below_tabs = Divider()
        self._page_area = Container(id="pages")
        self._message = Divider()
        self._footer = StatusBar(partial(frame.footer, self))
        self._footer_area = Container(self._footer, id="footer")

    @property
    def now(self) -> float:
        return self.workspace.clock.now()

    @property
    def zone(self) -> str:
        return self.poller.overview.zone

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [_READABLE_COLOURS, *super().get_line_filters()]  # Textual's filter for NO_COLOR comes last.

    def compose(self) -> ComposeResult:
        self.switch(self.tab)
        yield from (self._header, self._pauses, self._tabs, self._below_tabs, self._banner)
        yield from (self._page_area, self._message, self._footer_area)

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, partial(self.call_later, self.tick))  # Ticks queue with the keys.
        self.set_timer(_IMPORT_DELAY_SECONDS, self._import_large_screens)
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())
        if self.poller.health is Health.LIVE:
            self._process_input()  # An engine is already live, so draw the first screen before polling.
        else:
            self.tick()

    def tick(self) -> None:
        if isinstance(self._driver, TerminalDriver):
            self._driver.may_suspend = not self.poller.runs_schedule
            if self._driver.lost and self.exit_request is None:
                self.exit_request = ExitMode.HAND_OVER
        if self.exit_request:
            self.exit(self.exit_request)
            return
        if time.monotonic() - self._message_shown_at > _MESSAGE_SECONDS:
            self._message.show(Text())
        self.poller.poll()
        for page in self._visible_pages():
            page.tick()
        self._process_input()

    def switch(self, tab: Tab) -> Page:
        if tab not in self._tab_pages:
            page_class = pkgutil.resolve_name(f"dawnline.tui.console.screens.{_TAB_PAGES[tab]}")
            self._tab_pages[tab] = page_class()
        self.tab = tab
        self.pages = []
        self.open(self._tab_pages[tab])
        return self._tab_pages[tab]

    def open(self, page: Page) -> None:
        self.pages.append(page)
        page.reload()
        self.call_later(self._arrange_pages)

    def close(self, page: Page) -> None:
        if page in self.pages[1:]:
            self.pages.remove(page)
            self.reload()
            self.call_later(self._arrange_pages)

    def reload(self) -> None:
        self._backfills.reload()
        for page in self._visible_pages():
            page.reload()

    def say(self, message: str, style: str = "bold") -> None:
        self._message_shown_at = time.monotonic()
        self._message.show(Text(one_line(with_environment(message)), style))

    def hint(self, name: str, label: str | None = None) -> Text:
        return keymap.hint(name, label)

    def perform(self, action: Action[Any]) -> None:
        if action.dangerous and self.workspace.read_only:
            self.say("This console is read-only.")
        else:
            action.handler(self.pages[-1])

    async def on_event(self, event: events.Event) -> None:
        now = time.monotonic()
        if isinstance(event, events.Key):
            key = event.character if event.is_printable and event.character else event.key
            # Esc and Ctrl+C discard the earlier keys that are still waiting for a slow page.
            if key in CANCEL_KEYS and self._typed_ahead and now - self._typed_ahead[0].at > _TICK_SECONDS:
                self._typed_ahead.clear()
            self._typed_ahead.append(_TypedInput(key, now))
            self._process_input()
        elif isinstance(event, events.Paste):
            # Pasted text waits in the same queue, because an earlier key may open a prompt for it.
            self._typed_ahead.append(_TypedInput(event.text.strip(), now, is_pasted=True))
            self._process_input()
        else:
            await super().on_event(event)

    def _process_input(self) -> None:
        """Handle the input that the page on top is ready for, and then update the frame."""
        while self._typed_ahead:
            typed = self._typed_ahead[0]
            page = self.pages[-1]
            if time.monotonic() - typed.at > _TYPE_AHEAD_SECONDS:
                self._typed_ahead.clear()
                self.say("Still waiting for the database, so the last keys were ignored.")
            elif typed.is_pasted:  # Pasted text can only go into a prompt. It never runs an action.
                self._typed_ahead.popleft()
                if page.prompt:
                    page.prompt.insert(typed.text)
            elif page.is_waiting and not page.accepts_key_early(typed.text):
                break
            else:
                self._typed_ahead.popleft()
                self._message.show(Text())
                self._handle_key(page, typed.text)
        self._update_frame()

    def _handle_key(self, page: Page, key: str) -> None:
        page.user_pressed_key = True
        prompt = page.prompt
        if prompt and page.is_key_for_prompt(key):
            if key == "enter":
                page.prompt = None
                prompt.on_accept(prompt.text)
            elif key in CANCEL_KEYS:
                page.prompt = None
                prompt.on_cancel()
            else:
                prompt.edit(key)
        elif isinstance(page, Dialog) and key in (*CANCEL_KEYS, "q"):
            page.do_back()
        elif action := keymap.action_for("space" if key == " " else key, page.scopes):
            self.perform(action)
        elif isinstance(page, Dialog):
            self.say("Answer this first, or press Esc.")
        else:
            self.say(keymap.unused_key_message(key))

    def _update_frame(self) -> None:
        warning = frame.banner(self.poller)
        if warning != self._banner_text:
            self._banner_text = warning
            self._banner.display = bool(warning)
            self._banner.update(Padding(Text(one_line(warning or "")), (0, 1), style="bold reverse red"))
        lines = pause_lines(self, *self.size)
        if lines != self._pause_lines:
            self._pause_lines = lines
            self._pauses.display = bool(lines)
            self._pauses.update(Group(*lines))
        self._below_tabs.show(*frame.below_tabs(self, self._backfills, self.size.width - 2))
        for bar in (self._header, self._tabs, self._footer):
            bar.update()
        page = self.pages[-1]
        prompt = None if page.shows_prompt else page.prompt
        if prompt is not self._footer_prompt:
            self._footer_prompt = prompt
            self.call_later(self._arrange_footer)

    def _reload_if_needed(self) -> None:
        poller = self.poller
        overview = poller.overview
        engine = overview.engine.health, poller.engine_starting
        changes = overview.change_number, overview.pauses
        state = changes, engine, overview.today, poller.database_error, poller.attention
        if state != self._loaded_state or time.monotonic() - self._loaded_at > _RELOAD_SECONDS:
            self._loaded_state = state
            self._loaded_at = time.monotonic()
            self.reload()

    def _import_large_screens(self) -> None:
        def import_all() -> None:
            for name in _LARGE_SCREENS:
                pkgutil.resolve_name(f"dawnline.tui.console.screens.{name}")

        self.background.run(import_all, lambda _: None, lambda error: self.say(str(error)))

    def _visible_pages(self) -> list[Page]:
        """Return the page on top. If that is a dialog, the full page under it comes first."""
        full_pages = [page for page in self.pages if not isinstance(page, Dialog)]
        top = self.pages[-1]
        return [full_pages[-1], top] if isinstance(top, Dialog) else [top]

    async def _arrange_pages(self) -> None:
        """Mount the pages that are visible, hide the others, and remove the pages that have closed."""
        with self.batch_update():
            visible = self._visible_pages()
            for child in list(self._page_area.children):
                child.display = child in visible
                child.set_class(child is not visible[-1], "beneath")
                if child not in self.pages and child not in self._tab_pages.values():
                    await child.remove()
            for page in visible:
                if page.parent is None:
                    await self._page_area.mount(page)

    async def _arrange_footer(self) -> None:
        """Show the open prompt in place of the footer, and remove the prompts that have closed."""
        with self.batch_update():
            shown = self._footer_prompt or self._footer
            in_use = [self._footer, *(page.prompt for page in (*self.pages, *self._tab_pages.values()))]
            for child in list(self._footer_area.children):
                child.display = child is shown
                if child not in in_use:
                    await child.remove()
            if shown.parent is None:
                await self._footer_area.mount(shown)
