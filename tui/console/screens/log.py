"""Shows the logs of an instance's attempts."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.common.plain_text import one_line
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, State
from dawnline.core.workspace.logs import find_in_log
from dawnline.core.workspace.loop_items import summarise_loop
from dawnline.core.workspace.views import AttemptView, InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.flow_facts import short_progress
from dawnline.tui.console.content.instance_cells import (
    end_reason,
    instance_hints,
    time_text,
    title,
)
from dawnline.tui.console.screens.page import Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice, notice
from dawnline.tui.console.widgets.log_view import LogView
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.formatting.states import badge


def show_attempt(view: LogView, instance: InstanceView, attempt: AttemptView | None) -> None:
    """Show an attempt's log in the view. If there is no log, show the reason."""
    active = attempt is not None and attempt.state in ACTIVE
    if attempt and attempt.log:
        empty = notice("No output yet" if active else "It printed nothing", style="dim")
    elif instance.dry_run:
        empty = notice("A skipped instance has no log", f"It does no work: {instance.skip_reason}.", style="")
    elif not task_kind(instance.kind).does_work:
        empty = notice("A virtual node has no log", style="")
    elif attempt and instance.items is not None:
        empty = notice(
            "A loop has no log", "Each item has one." if instance.items else "Its list is empty.", style=""
        )
    elif attempt and attempt.state in UNSUCCESSFUL:
        empty = notice("It could not start, so it has no log", end_reason(attempt), style="")
    elif instance.state in PENDING:
        empty = notice("It has not started", "Press w to see why.", style="")
    else:
        empty = notice("It never ran", end_reason(instance), style="")
    view.switch_to(
        attempt.log if attempt else None,
        empty,
        may_appear=active,
        fetch=attempt.fetch if attempt and attempt.mirror else None,
    )


class LogPlace(NamedTuple):
    """Says where a log opens: at a text that was found in one attempt."""

    attempt: int
    offset: int
    search_text: str


class _AttemptHistory(NamedTuple):
    instance: InstanceView
    attempts: list[AttemptView]
    item_counts: Counter[State] | None  # for an item: the states of all its loop's items


def _read(workspace: Workspace, instance: InstanceView, place: LogPlace | None) -> _AttemptHistory:
    """Read an instance's attempts. A loop has no log, so its most notable item is read in its place."""
    if not (found := workspace.instances.get([instance.key])):
        raise UsageError(f"{instance.id} no longer exists")
    summary = summarise_loop(workspace.state, found[0], 1)
    instance = summary.notable[0] if summary and summary.notable else found[0]
    loop = instance.loop
    item_counts = None if loop is None else workspace.instances.item_counts([loop]).get(loop)
    attempts = workspace.instances.attempts(instance.key)
    if place:  # The view can go to an offset only if it has that part of the log.
        attempts[place.attempt - 1].fetch()
    return _AttemptHistory(instance, attempts, item_counts)


class LogPage(Page):
    """Shows the log of one attempt, and lets the user search it."""

    scopes = Page.scopes | {KeyScope.LOG}
    breadcrumb = "log"
    body: LogView
    reader: BackgroundReader[_AttemptHistory]

    def __init__(self, instance: InstanceView, place: LogPlace | None = None) -> None:
        super().__init__()
        self._instance = instance
        self._place = place  # This is cleared when the view has gone there.
        self._attempts: list[AttemptView] = []
        self._item_counts: Counter[State] | None = None
        self._chosen_index: int | None = None  # the index of an earlier attempt, or None to show the latest
        self._search_number = 0  # Raising this number cancels the running search.
        self._title = StatusBar(self._sides)
        self._divider = Divider()
        self.body = LogView(self, self._title.update)
        self.body.empty = notice("Loading…", style="dim")
        self.reader = BackgroundReader(
            self, self._show, lambda error: self.body.switch_to(None, error_notice(error))
        )

    def compose(self) -> ComposeResult:
        yield from (self._title, self._divider, self.body)

    def on_resize(self) -> None:
        self._go_to_place()

    def on_unmount(self) -> None:
        self._search_number += 1

    @property
    def instance(self) -> InstanceView:
        return self._instance

    def footer_hints(self) -> Hints:
        names = ["next_match", "previous_match"] if self.body.search_text else ["search"]
        if not self.body.following:
            names.append("bottom")
        if self._attempt_index > 0:
            names.append("previous_attempt")
        if self._chosen_index is not None:
            names.append("next_attempt")
        hints = [hint for hint in instance_hints(self._instance) if hint[0] != "log"]
        if self._instance.loop:
            hints.insert(0 if not hints else 1, ("parents", "all items"))
        return [*hints[:1], ("back", None), *hints_for(*names), *hints[1:], ("wrap", None)]

    def reload(self) -> None:
        self.reader.read(partial(_read, self.workspace, self._instance, self._place))

    def tick(self) -> None:
        self.body.poll()

    def operation_applied(self) -> None:
        self._chosen_index = None

    def do_previous_attempt(self) -> None:
        self._go_to_attempt(self._attempt_index - 1, "There is no earlier attempt.")

    def do_next_attempt(self) -> None:
        self._go_to_attempt(self._attempt_index + 1, "There is no later attempt.")

    def do_search(self) -> None:
        self.prompt = Prompt("/", "text to look for", on_accept=self._start_search)

    def do_next_match(self) -> None:
        self._find(self.body.match.end if self.body.match else self.body.span[0], backwards=False)

    def do_previous_match(self) -> None:
        self._find(self.body.match.start if self.body.match else self.body.span[1], backwards=True)

    @property
    def _attempt_index(self) -> int:
        return len(self._attempts) - 1 if self._chosen_index is None else self._chosen_index

    def pan(self, direction: int) -> None:
        if self.body.wrapping:
            self.console.say("Long lines are wrapped. Press W to stop wrapping.")
        self.body.pan(direction)

    def _go_to_attempt(self, index: int, message_if_missing: str) -> None:
        if 0 <= index < len(self._attempts):
            self._place = None
            self._chosen_index = None if index == len(self._attempts) - 1 else index
            self._show(_AttemptHistory(self._instance, self._attempts, self._item_counts))
        else:
            self.console.say(message_if_missing)

    def _show(self, history: _AttemptHistory) -> None:
        if history.instance.key != self._instance.key:
            self._chosen_index = None
        self._instance, self._attempts, self._item_counts = history
        if self._place and self._place.attempt < len(self._attempts):
            self._chosen_index = self._place.attempt - 1
        attempt = self._attempts[self._attempt_index] if self._attempts else None
        show_attempt(self.body, self._instance, attempt)
        self._go_to_place()
        self._title.update()
        if attempt:
            began = time_text(attempt.started, self._instance.zone, self.console.now, seconds=True)
            parts = [
                Text(f"attempt {attempt.number} of {len(self._attempts)}"),
                Text(f"began {began}", "dim"),
            ]
            if attempt.worker:
                parts.append(Text(f"on {one_line(attempt.worker)}", "dim"))
            if attempt.state is not self._instance.state:
                parts.append(badge(attempt.state))
            progress = (
                Text.assemble(("loop: ", "dim"), short_progress(self._item_counts))
                if self._item_counts
                else Text()
            )
            self._divider.show(Text(" · ").join(filter(None, [*parts, Text(end_reason(attempt))])), progress)

    def _go_to_place(self) -> None:
        """Show the place that the page was opened for, as soon as the log is open and the view has a size."""
        if self._place and self.body.source and self.body.size.height:
            self.body.search_text = self._place.search_text
            self.body.reveal(self._place.offset)
            self._place = None

    def _sides(self, room: int) -> Sides:
        size = self.body.source.size if self.body.source else 0
        position = Text(f"{self.body.span[1] * 100 // max(1, size)}%", "magenta")
        if self.body.following:
            position = Text("following", "cyan") if self._instance.state in ACTIVE else Text("end", "dim")
        right = Text.assemble((f"{decimal(size)} · ", "dim"), position) if size else Text()
        return title(self._instance, room - right.cell_len - 2), right

    def _start_search(self, text: str) -> None:
        self._search_number += 1
        self.body.search_text = text
        self.body.match = None
        self.body.redraw()
        if not text:
            return
        if self.body.following:  # At the end of the log, the last match is the most useful one.
            self.do_previous_match()
        else:
            self.do_next_match()

    def _find(self, offset: int, *, backwards: bool) -> None:
        """Search from `offset` in a thread. If nothing matches, continue from the other end of the log."""
        log = self.body.source
        text = self.body.search_text
        if not text or log is None:
            self.console.say("There is no log to search." if text else "Search with / first.")
            return
        self._search_number += 1
        search_number = self._search_number

        def search_from(path: Path, start: int) -> int | None:
            return find_in_log(
                path, text, start, backwards=backwards, cancelled=lambda: search_number != self._search_number
            )

        def work() -> tuple[int | None, bool]:
            """Return the offset of the match, and whether the search wrapped around."""
            if (found := search_from(log.path, offset)) is not None:
                return found, False
            return search_from(log.path, log.size if backwards else 0), True

        def done(result: tuple[int | None, bool]) -> None:
            found, wrapped = result
            if search_number != self._search_number or log is not self.body.source:
                return
            if found is None:
                self.console.say(f"Not in this log: {text}")
                return
            self.body.reveal(found)
            self.console.say(
                f"The search continued from the {'end' if backwards else 'start'}." if wrapped else "", "dim"
            )

        def fail(error: DawnlineError) -> None:
            self.console.say(f"The log cannot be searched: {error}", "bold red")

        self.console.say("Searching…", "dim")
        self.console.background.run(work, done, fail)
