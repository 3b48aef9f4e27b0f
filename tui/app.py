"""The console: a stack of pages in a frame, and the way from a key to its action."""

import pkgutil
import time
from collections import deque
from functools import partial
from typing import NamedTuple

from rich.padding import Padding
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container
from textual.widgets import Static

from dawnline.core.plain_text import one_line
from dawnline.core.workspace.views import Health
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui import frame
from dawnline.tui.backfill_progress import RunningBackfills
from dawnline.tui.background import Background
from dawnline.tui.commands import Commands
from dawnline.tui.keys import CANCELS, Action, action_for, screen_named
from dawnline.tui.lanes import Question
from dawnline.tui.lookout import Lookout
from dawnline.tui.screens.dialog import Dialog
from dawnline.tui.screens.page import Page
from dawnline.tui.terminal import Ending, Terminal
from dawnline.tui.widgets.bar import Bar
from dawnline.tui.widgets.divider import Divider

_TICK_SECONDS = 0.25
_RELOAD_SECONDS = 2.0  # for what changes with time alone
_MESSAGE_SECONDS = 8.0
_TYPE_AHEAD_SECONDS = 5.0  # a key that has waited longer would act on a screen that its user never meant


class _Press(NamedTuple):
    key: str
    at: float


class Console(App[Ending], inherit_bindings=False):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, workspace: Workspace, *, demo: bool = False) -> None:
        super().__init__(driver_class=Terminal, ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, be it dark or light
        self.workspace, self.demo = workspace, demo
        self.pages: list[Page] = []
        self.screen_name = ""
        self.baseline: Question | None = None  # selected on the board, until the key path has turned to it
        self.told_to_end: Ending | None = None  # a plain value, as signal handlers set it
        self.background = Background(self, self._catch_up)
        self.commands = Commands(self)
        self.lookout = Lookout(
            workspace, self.background, demo=demo, on_look=self._looked, on_backlog=self.commands.ask_to_host
        )
        self.backfills = RunningBackfills(self)
        self._homes: dict[str, Page] = {}
        self._held: deque[_Press] = deque()
        self._loaded: tuple[object, float] = (None, 0.0)
        self._said = 0.0
        self._stage, self._banner, self._message = Container(id="stage"), Static(id="banner"), Divider()
        self._undelivered = Divider()
        self._warning: str | None = None
        self._bars = [Bar(partial(sides, self)) for sides in (frame.header, frame.tabs, frame.footer)]

    @property
    def now(self) -> float:
        return self.workspace.clock.now()

    @property
    def zone(self) -> str:
        return self.lookout.overview.zone

    def compose(self) -> ComposeResult:
        self.switch(screen_named("Baselines" if self.lookout.overview.baselines else "Instances"))
        header, tabs, footer = self._bars
        yield from (header, tabs, self._banner, self._undelivered, self._stage, self._message, footer)

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, partial(self.call_later, self.tick))  # in turn with keys
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())
        # Beside a live engine, nothing is more pressing than the first screen.
        self._catch_up() if self.lookout.health is Health.LIVE else self.tick()

    def tick(self) -> None:
        if isinstance(self._driver, Terminal):
            self._driver.may_suspend = not self.lookout.needed
            if self._driver.lost and self.told_to_end is None:
                self.told_to_end = Ending.HAND_OVER
        if self.told_to_end:
            self.exit(self.told_to_end)
            return
        if time.monotonic() - self._said > _MESSAGE_SECONDS:
            self._message.show(Text())
        self.lookout.look()
        for page in self._in_view():
            page.tick()
        self._catch_up()

    def switch(self, name: str) -> Page:
        """To one of the numbered screens, which keep their state."""
        if name not in self._homes:
            self._homes[name] = pkgutil.resolve_name(name)()
        self.screen_name, self.pages = name, []
        self.open(self._homes[name])
        return self._homes[name]

    def open(self, page: Page) -> None:
        self.pages.append(page)
        page.reload()
        self.call_later(self._arrange)

    def close(self, page: Page) -> None:
        if page in self.pages[1:]:
            self.pages.remove(page)
            self.reload()
            self.call_later(self._arrange)

    def reload(self) -> None:
        self.backfills.reload()
        for page in self._in_view():
            page.reload()

    def say(self, message: str, style: str = "bold") -> None:
        """Until the next key, or for a while."""
        self._said = time.monotonic()
        self._message.show(Text(one_line(message), style))

    def perform(self, action: Action) -> None:
        if action.operation and self.workspace.read_only:
            self.say("This console is read-only.")
            return
        name = f"do_{action.name}"
        method = getattr(self.pages[-1], name, None) or getattr(self.commands, name)
        method(*([action.argument] if action.argument else []))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            key = event.character if event.is_printable and event.character else event.key
            if key in CANCELS and self._held and time.monotonic() - self._held[0].at > _TICK_SECONDS:
                self._held.clear()
            self._held.append(_Press(key, time.monotonic()))
            self._catch_up()
        elif isinstance(event, events.Paste):  # pasted text is never taken for keys
            if prompt := self.pages[-1].prompt:
                prompt.insert(event.text.strip())
                self._catch_up()
        else:
            await super().on_event(event)

    def _catch_up(self) -> None:
        """Act on the keys that can be acted on by now, and redraw the frame."""
        while self._held:
            key, at = self._held[0]
            page = self.pages[-1]
            if time.monotonic() - at > _TYPE_AHEAD_SECONDS:
                self._held.clear()
                self.say("Still waiting for the database, so the last keys were ignored.")
            elif page.behind and not page.takes_early(key):
                break
            else:
                self._held.popleft()
                self._message.show(Text())
                self._press(page, key)
        if (warning := frame.banner(self.lookout)) != self._warning:
            self._warning, self._banner.display = warning, bool(warning)
            self._banner.update(Padding(Text(one_line(warning or "")), (0, 1), style="bold reverse red"))
        self._undelivered.show(frame.undelivered(self.lookout))
        for bar in self._bars:
            bar.update()

    def _press(self, page: Page, key: str) -> None:
        page.steered = True
        if (prompt := page.prompt) and key not in page.keys_past_prompt:
            if key in ("enter", *CANCELS):
                page.prompt = None
                prompt.on_accept(prompt.text) if key == "enter" else prompt.on_cancel()
            else:
                prompt.edit(key)
        elif isinstance(page, Dialog) and key in (*CANCELS, "q"):
            page.do_back()
        elif action := action_for("space" if key == " " else key, page.scopes):
            self.perform(action)
        else:
            self.say(page.why_no_key(key))

    def _looked(self) -> None:
        lookout, overview = self.lookout, self.lookout.overview
        engine = overview.engine.health, lookout.starting
        state = overview.stamp, engine, overview.today, lookout.unreachable, lookout.attention
        if state != self._loaded[0] or time.monotonic() - self._loaded[1] > _RELOAD_SECONDS:
            self._loaded = state, time.monotonic()
            self.reload()

    def _in_view(self) -> list[Page]:
        """The page on top, and under a dialog the page that it floats over."""
        whole = [page for page in self.pages if not isinstance(page, Dialog)][-1:]
        return whole + [page for page in self.pages[-1:] if page not in whole]

    async def _arrange(self) -> None:
        with self.batch_update():
            in_view = self._in_view()
            for child in list(self._stage.children):
                child.display = child in in_view
                child.set_class(child is not in_view[-1], "beneath")
                if child not in self.pages and child not in self._homes.values():
                    await child.remove()
            for page in in_view:
                if page.parent is None:
                    await self._stage.mount(page)
