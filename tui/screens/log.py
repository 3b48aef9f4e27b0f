"""The logs of an instance's attempts."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.dispatch.states import ACTIVE, PENDING
from dawnline.core.errors import DawnlineError, UsageError
from dawnline.core.plain_text import one_line
from dawnline.core.workspace.logs import find_in_log
from dawnline.core.workspace.views import AttemptView, InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.cells import ending, moment, next_steps, title
from dawnline.tui.keys import Scope
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.states import SKIP_REASONS, badge
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.lines import notice, unreadable
from dawnline.tui.widgets.log_view import LogView
from dawnline.tui.widgets.prompt import Prompt


def show_attempt(view: LogView, instance: InstanceView, attempt: AttemptView | None) -> None:
    active = attempt is not None and attempt.state in ACTIVE
    if attempt and attempt.log:
        empty = notice("No output yet" if active else "It printed nothing", style="dim")
    elif instance.dry_run:
        empty = notice(
            "A skipped instance has no log", f"It does no work: {SKIP_REASONS[instance.dry_run]}.", style=""
        )
    elif instance.kind == "virtual":
        empty = notice("A virtual node has no log", style="")
    elif instance.state in PENDING:
        empty = notice("It has not started", "w says why.", style="")
    else:
        empty = notice("It never ran", ending(instance), style="")
    view.turn_to(
        attempt.log if attempt else None,
        empty,
        awaited=active,
        fetch=attempt.fetch if attempt and attempt.mirror else None,
    )


class _History(NamedTuple):
    instance: InstanceView
    attempts: list[AttemptView]


def _read(workspace: Workspace, instance: InstanceView) -> _History:
    if not (found := workspace.instances.get([instance.key])):
        raise UsageError(f"{instance.id} no longer exists")
    return _History(found[0], workspace.instances.attempts(instance.key))


class LogPage(Page):
    scopes = Page.scopes | {Scope.LOG}
    crumb = "log"
    body: LogView
    reader: Reader[_History]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._instance = instance
        self._attempts: list[AttemptView] = []
        self._pinned: int | None = None  # the index of an earlier attempt; otherwise the latest is shown
        self._search = 0  # rises to cancel the one under way
        self._title, self._divider = Bar(self._sides), Divider()
        self.body = LogView(self._title.update)
        self.body.empty = notice("Loading…", style="dim")
        self.reader = Reader(self, self._show, lambda error: self.body.turn_to(None, unreadable(error)))

    def compose(self) -> ComposeResult:
        yield from (self._title, self._divider, self.body)

    def on_unmount(self) -> None:
        self._search += 1

    @property
    def instance(self) -> InstanceView:
        return self._instance

    def footer_hints(self) -> Hints:
        names = ["next_match", "previous_match"] if self.body.sought else ["search"]
        names += ["bottom"] * (not self.body.following)
        names += ["previous_attempt"] * (self._index > 0) + ["next_attempt"] * (self._pinned is not None)
        steps = [step for step in next_steps(self._instance) if step[0] != "log"]
        return [*steps[:1], ("back", None), *((name, None) for name in names), *steps[1:], ("wrap", None)]

    def reload(self) -> None:
        self.reader.read(partial(_read, self.workspace, self._instance))

    def tick(self) -> None:
        self.body.poll()

    def operated(self) -> None:
        self._pinned = None

    def do_log(self) -> None:
        self.console.say("This is its log.", "dim")

    def do_previous_attempt(self) -> None:
        self._turn(self._index - 1, "There is no earlier attempt.")

    def do_next_attempt(self) -> None:
        self._turn(self._index + 1, "There is no later attempt.")

    def do_wrap(self) -> None:
        self.body.toggle_wrap()

    def do_pan_left(self) -> None:
        self._pan(-1)

    def do_pan_right(self) -> None:
        self._pan(1)

    def do_search(self) -> None:
        self.prompt = Prompt("/", "text to look for", on_accept=self._seek)

    def do_next_match(self) -> None:
        self._find(self.body.match.end if self.body.match else self.body.span[0], backwards=False)

    def do_previous_match(self) -> None:
        self._find(self.body.match.start if self.body.match else self.body.span[1], backwards=True)

    @property
    def _index(self) -> int:
        return len(self._attempts) - 1 if self._pinned is None else self._pinned

    def _pan(self, direction: int) -> None:
        if self.body.wrapping:
            self.console.say("Long lines are wrapped. W stops that.")
        self.body.pan(direction)

    def _turn(self, index: int, otherwise: str) -> None:
        if 0 <= index < len(self._attempts):
            self._pinned = None if index == len(self._attempts) - 1 else index
            self._show(_History(self._instance, self._attempts))
        else:
            self.console.say(otherwise)

    def _show(self, history: _History) -> None:
        self._instance, self._attempts = history
        attempt = self._attempts[self._index] if self._attempts else None
        show_attempt(self.body, self._instance, attempt)
        self._title.update()
        if attempt:
            began = moment(attempt.started, self._instance.zone, self.console.now, seconds=True)
            parts = [
                Text(f"attempt {attempt.number} of {len(self._attempts)}"),
                Text(f"began {began}", "dim"),
            ]
            parts += [Text(f"on {one_line(attempt.worker)}", "dim")] if attempt.worker else []
            parts += [badge(attempt.state)] * (attempt.state is not self._instance.state)
            self._divider.show(Text(" · ").join(filter(None, [*parts, Text(ending(attempt))])))

    def _sides(self, room: int) -> Sides:
        size = self.body.source.size if self.body.source else 0
        place = Text(f"{self.body.span[1] * 100 // max(1, size)}%", "magenta")
        if self.body.following:
            place = Text("following", "cyan") if self._instance.state in ACTIVE else Text("end", "dim")
        right = Text.assemble((f"{decimal(size)} · ", "dim"), place) if size else Text()
        return title(self._instance, room - right.cell_len - 2), right

    def _seek(self, text: str) -> None:
        self._search += 1
        self.body.sought, self.body.match = text, None
        self.body.redraw()
        if text:  # from the end, the last match is the one of interest
            self.do_previous_match() if self.body.following else self.do_next_match()

    def _find(self, offset: int, *, backwards: bool) -> None:
        log, text = self.body.source, self.body.sought
        if not text or log is None:
            self.console.say("There is no log to search." if text else "Search with / first.")
            return
        self._search += 1
        search = self._search

        def look(path: Path, start: int) -> int | None:
            return find_in_log(
                path, text, start, backwards=backwards, cancelled=lambda: search != self._search
            )

        def work() -> tuple[int | None, bool]:
            if (found := look(log.path, offset)) is not None:
                return found, False
            return look(log.path, log.size if backwards else 0), True

        def done(result: tuple[int | None, bool]) -> None:
            found, wrapped = result
            if search != self._search or log is not self.body.source:
                return
            if found is None:
                self.console.say(f"Not in this log: {text}")
                return
            self.body.reveal(found)
            self.console.say(f"Went on from the {'end' if backwards else 'start'}." if wrapped else "", "dim")

        def fail(error: DawnlineError) -> None:
            self.console.say(f"The log cannot be searched: {error}", "bold red")

        self.console.say("Searching…", "dim")
        self.console.background.run(work, done, fail)
