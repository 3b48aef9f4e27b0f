"""Finds a text in all the logs of one day, and lists the matching lines as they are found."""

import time
from collections.abc import Iterator
from datetime import date
from functools import partial

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.workspace.log_lines import LinePattern
from dawnline.core.workspace.log_search import LogMatch, LogSearch
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.instance_cells import (
    CHANGE_DAY_HINT,
    day_title,
    deleted_day_notice,
    instance_hints,
    short_name,
    time_text,
    title,
)
from dawnline.tui.console.screens.log import LogPage, LogPlace
from dawnline.tui.console.screens.page import DayPage, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import notice, shorten_name
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.sheet import Sheet, inert_text
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList
from dawnline.tui.formatting.states import glyph, style

MOST_MATCHES = 10_000
_STEP_SECONDS = 0.1  # The list is updated this often.
_MATCH_STYLE = "bold underline magenta"
_OTHER_COLUMNS = 24  # All cells of a row, except the node's name and the text, need about this many cells.
_DETAIL_CHARACTERS = 100  # Below the list, this much of the line is shown on each side of the match.


class _SteppedSearch:
    """Runs a search a little at a time, each time in a thread."""

    def __init__(self, workspace: Workspace, day: date, text: str) -> None:
        self._workspace = workspace
        self.day = day
        self.text = text
        self.search: LogSearch | None = None
        self.is_purged = False
        self.is_complete = False
        self.is_running = True
        self._steps = self._all_steps()

    @property
    def searched_logs(self) -> int:
        return self.search.searched_logs if self.search else 0

    def advance(self) -> list[LogMatch]:
        found: list[LogMatch] = []
        deadline = time.monotonic() + _STEP_SECONDS
        for matches in self._steps:
            found += matches
            if time.monotonic() >= deadline or len(found) > MOST_MATCHES:
                return found
        self.is_complete = True
        return found

    def _all_steps(self) -> Iterator[list[LogMatch]]:
        # The text is not a regular expression. A slow one would stop the console, and the engine in it.
        pattern = LinePattern(self.text, is_plain=True, ignore_case=True)
        self.is_purged = self._workspace.instances.is_purged(self.day)
        self.search = LogSearch(self._workspace, self._workspace.instances.on_day(self.day), pattern)
        yield from self.search.steps()


class LogSearchPage(DayPage[LogMatch]):
    """Lists the lines of a day's logs that contain a text."""

    scopes = Page.scopes | {KeyScope.LOG_SEARCH}
    breadcrumb = "find"

    def __init__(self, day: date | None) -> None:
        super().__init__()
        self.chosen_day = day
        self._current: _SteppedSearch | None = None
        self._matches: list[LogMatch] = []
        self._instances: dict[int, InstanceView] = {}  # the latest state of each instance that has a match
        self._title = StatusBar(self._title_sides)
        self._divider = Divider()
        self._details = Sheet(classes="snug")
        self.body = VirtualList([], _identity, on_select=self._show_selected)
        self.body.show([], notice("Find a text in all the logs of this day", "Case is ignored."))
        self._state_reader = BackgroundReader(self, self._show_states, self.keep_old_rows)
        self.do_search()

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body, self._divider, self._details)

    def on_resize(self) -> None:
        self._set_columns()
        self._show_selected()

    @property
    def is_searching(self) -> bool:
        return self._current is not None and self._current.is_running

    @property
    def is_waiting(self) -> bool:
        return self.is_searching and not self._matches

    def accepts_key_early(self, key: str) -> bool:
        """Let the user leave, or search for something else, before the first match is found."""
        return super().accepts_key_early(key) or key in ("F", "[", "]", "t") or key.isdigit()

    def instance_of(self, row: LogMatch) -> InstanceView:
        return self._instances[row.instance.key]

    def footer_hints(self) -> Hints:
        hints: Hints = [("open_match", None)] if self._matches else []
        hints += [("back", "stop" if self.is_searching else None), ("search_logs", "new search")]
        hints += hints_for("previous_day", "next_day")
        return hints + [hint for hint in instance_hints(self.instance) if hint[0] != "log"]

    def reload(self, *, query_changed: bool = False) -> None:
        """Search again only if the day has changed. Otherwise, update the states of the instances."""
        if query_changed and self._current:
            self._start(self._current.text)
        elif self._instances:
            self._state_reader.read(partial(self.workspace.instances.get, list(self._instances)))

    def do_search(self) -> None:
        def close_if_unused() -> None:
            if self._current is None:
                self.console.close(self)

        def accept(text: str) -> None:
            if text.strip():
                self._start(text)
            else:
                close_if_unused()

        self.prompt = Prompt(
            "Find", "text to look for in the logs", on_accept=accept, on_cancel=close_if_unused
        )

    def do_open(self) -> None:
        if (match := self.body.selected) and self._current:
            place = LogPlace(match.attempt, match.line.offset, self._current.text)
            self.console.open(LogPage(self.instance_of(match), place))
        else:
            self.console.say("No line is selected.")

    def do_back(self) -> None:
        if self._current and self._current.is_running:
            self._current.is_running = False
            self._show_matches(self._current)
        else:
            super().do_back()

    def _start(self, text: str) -> None:
        self._current = _SteppedSearch(self.workspace, self.day, text)
        self._matches = []
        self._instances = {}
        self._show_matches(self._current)
        self._advance(self._current)

    def _advance(self, stepped: _SteppedSearch) -> None:
        def is_wanted() -> bool:
            return stepped is self._current and stepped.is_running and self.is_open

        def add(matches: list[LogMatch]) -> None:
            if not is_wanted():
                return
            if len(self._matches) + len(matches) > MOST_MATCHES:
                matches = matches[: MOST_MATCHES - len(self._matches)]
                stepped.is_complete = False
                stepped.is_running = False
            elif stepped.is_complete:
                stepped.is_running = False
            self._matches += matches
            for match in matches:
                self._instances.setdefault(match.instance.key, match.instance)
            self._show_matches(stepped)
            if stepped.is_running:
                self._advance(stepped)

        def fail(error: DawnlineError) -> None:
            if not is_wanted():
                return
            stepped.is_running = False
            self._title.update()
            if self._matches:
                self.console.say(f"The search has failed: {error}", "bold red")
            else:
                self.fail(error)

        self.background.run(stepped.advance, add, fail)

    def _show_states(self, instances: list[InstanceView]) -> None:
        self._instances |= {each.key: each for each in instances if each.key in self._instances}
        self.body.refresh()
        self._show_selected()

    def _show_matches(self, stepped: _SteppedSearch) -> None:
        if stepped.is_running:
            empty = notice("Searching…", "Press Esc to stop.", style="dim")
        elif not stepped.is_complete:
            empty = notice("The search was stopped", "Press F to search again.")
        elif stepped.is_purged and not stepped.searched_logs:
            empty = deleted_day_notice(self.day)
        elif not stepped.searched_logs:
            empty = notice("This day has no logs to search", CHANGE_DAY_HINT)
        else:
            logs = count(stepped.searched_logs, "log")
            empty = notice(f"Not found in {logs}: {stepped.text}", CHANGE_DAY_HINT)
        self._set_columns()
        self.body.show(self._matches, empty)
        self._title.update()

    def _set_columns(self) -> None:
        instances = self._instances.values()
        widest = max((cell_len(short_name(each)) for each in instances), default=0)
        name_width = max(len("NODE"), min(widest, self.size.width // 4))
        line_width = len(f"{max((each.line.number for each in self._matches), default=0):,}")
        text_width = max(10, self.size.width - name_width - line_width - _OTHER_COLUMNS)
        self.body.columns = [
            Column("", self._state_sign, 1),
            Column("NODE", lambda match: short_name(match.instance), name_width, is_name=True),
            Column("TIME", lambda match: Text(_time(match.instance), "dim"), 5),
            Column("TRY", lambda match: Text(str(match.attempt), "dim"), 3, right=True),
            Column(
                "LINE", lambda match: Text(f"{match.line.number:,}", "dim"), max(4, line_width), right=True
            ),
            Column("TEXT", partial(_text_from_match, width=text_width), 10, grow=1000),
        ]

    def _state_sign(self, match: LogMatch) -> Text:
        state = self.instance_of(match).shown_state
        return Text(glyph(state), style(state))

    def _show_selected(self) -> None:
        lines = []
        heading = Text()
        if match := self.body.selected:
            instance = self.instance_of(match)
            place = Text(f"  attempt {match.attempt} of {instance.attempts}", "dim")
            heading = Text.assemble(title(instance, max(0, self.size.width - 2 - place.cell_len)), place)
            lines.append(_excerpt(match, _DETAIL_CHARACTERS, _DETAIL_CHARACTERS))
        if (stepped := self._current) and stepped.search:
            remarks = stepped.search.remarks()
            if len(self._matches) == MOST_MATCHES and not stepped.is_complete:
                remarks.append(
                    with_environment(
                        f"The list ends at {MOST_MATCHES:,} lines. `dawnline grep` prints them all."
                    )
                )
            if stepped.is_purged and (self._matches or stepped.searched_logs):
                remarks.append("Retention has deleted some instances of this day.")
            lines += [inert_text(remark, "magenta") for remark in remarks]
        self._divider.display = self._details.display = bool(lines)
        self._divider.show(heading)
        self._details.show(Text("\n").join(lines))

    def _title_sides(self, room: int) -> Sides:
        stepped = self._current
        day = stepped.day if stepped else self.day  # After midnight, the matches are still of the old day.
        left = Text.assemble("Logs of ", day_title(day, self.console.poller.overview.today))
        if stepped is None:
            return left, Text()
        right = Text(count(len(self._matches), "line"))
        search = stepped.search
        if search and stepped.is_complete and not stepped.is_running:
            right.append(f" in {count(search.searched_logs, 'log')}", "dim")
        elif search:
            word, colour = ("searching", "cyan") if stepped.is_running else ("stopped at", "magenta")
            right.append(f" · {word} {search.attempts_done:,}/{search.attempt_count:,}", colour)
        text_room = max(0, room - left.cell_len - right.cell_len - 4)
        return Text.assemble(
            left, "  ", shorten_name(Text(one_line(stepped.text), _MATCH_STYLE), text_room)
        ), right


def _time(instance: InstanceView) -> str:
    return time_text(instance.scheduled, instance.zone, instance.scheduled)


def _identity(match: LogMatch) -> tuple[int, int, int]:
    return match.instance.key, match.attempt, match.line.number


def _text_from_match(match: LogMatch, width: int) -> Text:
    """Return the line. If the match would be outside the column, leave out the line's start."""
    line = match.line
    is_visible = cell_len(line.before + line.matched) < width
    return _excerpt(match, len(line.before) if is_visible else width // 4, width)


def _excerpt(match: LogMatch, most_before: int, most_after: int) -> Text:
    before = match.line.before.lstrip()
    if len(before) > most_before:
        before = f"…{before[len(before) - most_before :]}"
    after = match.line.after
    if len(after) > most_after:
        after = f"{after[:most_after]}…"
    return Text.assemble(one_line(before), (one_line(match.line.matched), _MATCH_STYLE), one_line(after))
