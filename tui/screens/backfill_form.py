"""Asks which days to backfill, and how."""

from contextlib import suppress
from datetime import date, timedelta
from functools import partial

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from dawnline.core.dispatch.requests import Backfill, Selection
from dawnline.core.errors import DawnlineError, UsageError
from dawnline.core.planning.ids import business_date, read_day
from dawnline.core.wording import count
from dawnline.core.workspace.backfills import BackfillPreview
from dawnline.tui.frame import hint
from dawnline.tui.keys import Scope
from dawnline.tui.screens.backfill_previews import BackfillDialog, some_of
from dawnline.tui.screens.dialog import Dialog
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.widgets.prompt import Prompt
from dawnline.tui.widgets.sheet import facts, inert_text

_MOST_AT_A_TIME = 10_000
_VALUE_WIDTH = 13


class _Field(Prompt):
    """Its sign is its label."""

    arrows: tuple[tuple[str, str], ...] = (("less", "fewer"), ("more", "more"))

    def step(self, by: int) -> None:
        """Raises UsageError if what is typed is no value."""
        raise NotImplementedError

    def remark(self) -> str:
        """Raises UsageError if what is typed is no value."""
        return self.hint


class _Day(_Field):
    arrows = (("less", "earlier"), ("more", "later"))

    def __init__(self, label: str, day: date, today: date) -> None:
        super().__init__(label, "", str(day))
        self._today = today

    @property
    def value(self) -> date:
        return read_day(self.text, self._today)

    def step(self, by: int) -> None:
        self.text = str(self.value + timedelta(days=by))

    def remark(self) -> str:
        return f"{self.value:%a} · bizdate {business_date(self.value)}"


class _Number(_Field):
    @property
    def value(self) -> int:
        with suppress(ValueError):
            if 1 <= int(self.text) <= _MOST_AT_A_TIME:
                return int(self.text)
        raise UsageError(f"give a number from 1 to {_MOST_AT_A_TIME}")

    def step(self, by: int) -> None:
        self.text = str(max(1, self.value + by))

    def remark(self) -> str:
        return "one after another" if self.value == 1 else "side by side"


class _Switch(_Field):
    arrows = (("more", "switch"),)

    @property
    def value(self) -> bool:
        return self.text == "yes"

    def step(self, by: int) -> None:
        self.text = "no" if self.value else "yes"

    def insert(self, text: str) -> None:
        self.edit(text)

    def edit(self, key: str) -> bool:
        self.text = {"y": "yes", "n": "no", " ": "no" if self.value else "yes"}.get(key.lower(), self.text)
        self.on_change(self.text)
        return True


class BackfillForm(Dialog):
    """It stays beneath its preview, so that Esc there comes back to what was typed."""

    scopes = frozenset({Scope.FORM, Scope.MOVING})
    keys_past_prompt = ("up", "down", "tab", "left", "right", "enter")
    shows_prompt = True

    def __init__(self, nodes: list[str], first: date, last: date, today: date, origin: Page) -> None:
        super().__init__()
        self.entitle(f"Backfill {some_of(nodes, 3)}")
        self._names, self._origin = tuple(nodes), origin
        self._first, self._last = _Day("From", first, today), _Day("To", last, today)
        self._downstream = _Switch("With downstream", "and all that waits for it", "no")
        self._parallel = _Number("Days at a time", "", "1")
        self._reverse = _Switch("Reverse", "the newest day first", "no")
        self._fields = [self._first, self._last, self._downstream, self._parallel, self._reverse]
        for field in self._fields:
            field.on_change, field.on_cancel = lambda _: self._go(self._at), self.do_back
        self._at, self._working = 0, False
        self._form = Static()

    def compose(self) -> ComposeResult:
        yield self._form

    @property
    def behind(self) -> bool:
        return self._working

    def footer_hints(self) -> Hints:
        return [("submit", None), ("back", "cancel"), ("next_field", None), *self._fields[self._at].arrows]

    def reload(self) -> None:
        if self.prompt is None and not self._working:
            self._go(self._at)

    def do_next_field(self) -> None:
        self._go(self._at + 1)

    def do_down(self) -> None:
        self._go(self._at + 1)

    def do_up(self) -> None:
        self._go(self._at - 1)

    def do_less(self) -> None:
        self._step(-1)

    def do_more(self) -> None:
        self._step(1)

    def do_submit(self) -> None:
        for place, field in enumerate(self._fields):
            try:
                field.remark()
            except UsageError as error:
                self._go(place, error)
                return
        first, last = self._first.value, self._last.value
        if first > last:
            self._go(0, UsageError("From is after To. To run the newest day first, use Reverse."))
            return
        selection = Selection(self._names, self._downstream.value)
        backfill = Backfill(first, last, selection, self._parallel.value, self._reverse.value)
        self.prompt, self._working = None, True
        self._draw(Text("Working out what it would touch…", "dim"))
        preview = partial(self.workspace.backfills.preview, backfill)
        self.console.background.run(preview, self._previewed, lambda error: self._go(self._at, error))

    def operated(self) -> None:
        self._origin.operated()
        self.console.close(self)

    def _previewed(self, preview: BackfillPreview) -> None:
        self._go(self._at)
        if self.is_open:
            self.console.open(BackfillDialog(preview, self))

    def _step(self, by: int) -> None:
        try:
            self._fields[self._at].step(by)
        except UsageError as error:
            self._go(self._at, error)
        else:
            self._go(self._at)

    def _go(self, place: int, error: DawnlineError | None = None) -> None:
        self._at, self._working = place % len(self._fields), False
        self.prompt = self._fields[self._at]
        self._draw(inert_text(str(error), "bold red") if error else self._span())

    def _span(self) -> Text:
        with suppress(UsageError):
            if (days := (self._last.value - self._first.value).days + 1) > 0:
                nodes = count(len(self._names), "node") + " with downstream" * self._downstream.value
                return Text(f"{count(days, 'day')} of {nodes}", "bold")
        return Text()

    def _draw(self, status: Text) -> None:
        keys = Text("   ").join(hint(*each) for each in self.footer_hints())
        rows = facts(((field.sign, self._line(field)) for field in self._fields), label_width=16)
        self._form.update(Group(rows, Text(), status, Text(), keys))

    def _line(self, field: _Field) -> Text:
        current = field is self.prompt
        line = Text.assemble(
            ("› " if current else "  ", "bold cyan"), (field.text, "bold" if current else "")
        )
        line.append(" ", "reverse" if current and not isinstance(field, _Switch) else "")
        line.append(" " * max(1, _VALUE_WIDTH - len(field.text)))
        try:
            return line.append(field.remark(), "dim")
        except UsageError:  # half-typed, perhaps; Enter says what is wrong with it
            wanted = "a day, as in 2026-03-01" if isinstance(field, _Day) else "a number, from 1"
            return line.append(wanted, "magenta" if current else "bold red")
