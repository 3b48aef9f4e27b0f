"""Defines the fields of the forms."""

from contextlib import suppress
from datetime import date, timedelta

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from dawnline.core.common.errors import UsageError
from dawnline.core.common.plain_text import literal_text
from dawnline.core.model.ids import business_date, parse_relative_day
from dawnline.tui.console.actions import KEY_STYLE
from dawnline.tui.console.widgets.lines import fit_to_width, shorten_name
from dawnline.tui.console.widgets.prompt import Prompt

_MOST_AT_A_TIME = 10_000
_LABEL_WIDTH = 17


class FormField(Prompt):
    """Shows a label, a value that the user edits, and a remark about that value."""

    arrow_hints: tuple[tuple[str, str], ...] = (("less", "fewer"), ("more", "more"))  # action, label
    expected = ""  # This replaces the remark while the text is not a valid value.
    has_cursor = True

    def __init__(self, label: str, text: str) -> None:
        super().__init__(label, "", text)
        self._label_text = label
        self._remark = Static(classes="remark")

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._remark

    def step(self, by: int) -> None:
        """Change the value by one step. Raise UsageError if the text is not a valid value."""
        raise NotImplementedError

    def remark(self) -> str:
        """Describe the value. Raise UsageError if the text is not a valid value."""
        raise NotImplementedError

    def draw(self, *, is_current: bool) -> None:
        self.set_class(is_current, "current")
        self.input.show_cursor(is_current and self.has_cursor)
        pointer = "›" if is_current else " "
        label = fit_to_width(shorten_name(Text(self._label_text, "dim"), _LABEL_WIDTH - 1), _LABEL_WIDTH)
        self.label.update(Text.assemble(label, (pointer, KEY_STYLE)))
        try:
            self._remark.update(Text(self.remark(), "dim"))
        except UsageError:  # The user may still be typing. Enter shows the full error.
            self._remark.update(Text(self.expected, "magenta" if is_current else "bold red"))


class TextField(FormField):
    """Holds any text. The arrow keys move its cursor."""

    arrow_hints = ()

    def __init__(self, label: str, default: str) -> None:
        self._default = literal_text(default)
        super().__init__(label, self._default)
        self.input.action_end()

    @property
    def is_changed(self) -> bool:
        return self.text != self._default

    def remark(self) -> str:
        return "changed" if self.is_changed else "default"


class DayField(FormField):
    """Holds a day."""

    arrow_hints = (("less", "earlier"), ("more", "later"))
    expected = "a day, as in 2026-03-01"

    def __init__(self, label: str, day: date, today: date) -> None:
        super().__init__(label, str(day))
        self._today = today

    @property
    def value(self) -> date:
        return parse_relative_day(self.text, self._today)

    def step(self, by: int) -> None:
        self.set_text(str(self.value + timedelta(days=by)))

    def remark(self) -> str:
        return f"{self.value:%a} · bizdate {business_date(self.value)}"


class ParallelDaysField(FormField):
    """Holds the number of days that run at the same time."""

    expected = "a number, from 1"

    @property
    def value(self) -> int:
        with suppress(ValueError):
            if 1 <= int(self.text) <= _MOST_AT_A_TIME:
                return int(self.text)
        raise UsageError(f"give a number from 1 to {_MOST_AT_A_TIME}")

    def step(self, by: int) -> None:
        self.set_text(str(max(1, self.value + by)))

    def remark(self) -> str:
        return "one after another" if self.value == 1 else "in parallel"


class SlotsField(FormField):
    """Holds the most slots that a backfill may use. It is empty if there is no limit."""

    expected = "a number from 1, or empty"

    @property
    def value(self) -> int | None:
        if not self.text.strip():
            return None
        with suppress(ValueError):
            if 1 <= int(self.text) <= _MOST_AT_A_TIME:
                return int(self.text)
        raise UsageError(f"give a number from 1 to {_MOST_AT_A_TIME}, or nothing for no limit")

    def step(self, by: int) -> None:
        slots = (self.value or 0) + by
        self.set_text(str(slots) if slots > 0 else "")

    def remark(self) -> str:
        return "no limit" if self.value is None else "at most, for all its tasks"


class SwitchField(FormField):
    """Holds yes or no."""

    arrow_hints = (("more", "switch"),)
    has_cursor = False

    def __init__(self, label: str, meaning: str, *, value: bool = False) -> None:
        super().__init__(label, "yes" if value else "no")
        self._meaning = meaning

    @property
    def value(self) -> bool:
        return self.text == "yes"

    def step(self, by: int) -> None:
        self.set_text("no" if self.value else "yes")

    def remark(self) -> str:
        return self._meaning

    def insert(self, text: str) -> None:
        self.edit(text)

    def edit(self, key: str) -> None:
        if key == " ":
            self.step(1)
        elif key.lower() in ("y", "n"):
            self.set_text("yes" if key.lower() == "y" else "no")
        self.on_change(self.text)
