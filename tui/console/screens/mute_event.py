"""Previews acknowledging or ignoring an event."""

from rich.text import Text

from dawnline.core.common.durations import format_duration, parse_duration
from dawnline.core.common.errors import UsageError
from dawnline.core.workspace.events import MUTE_SECONDS, EventView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.instance_cells import time_text
from dawnline.tui.console.screens.confirmation import Confirmation
from dawnline.tui.console.screens.page import Hints
from dawnline.tui.console.widgets.sheet import inert_text


class MuteDialog(Confirmation[EventView]):
    """Mutes the alerts of an event, for a time or permanently, when the user confirms."""

    def __init__(self, event: int, *, permanently: bool) -> None:
        super().__init__(
            f"{'Ignore' if permanently else 'Acknowledge'} event {event}", destructive=permanently
        )
        self._event = event
        self._seconds = None if permanently else MUTE_SECONDS

    def read_preview(self, workspace: Workspace) -> EventView:
        return workspace.events.get(self._event)

    def present(self, preview: EventView) -> list[Text]:
        length = "permanently"
        now = self.console.now
        if self._seconds is not None:
            until = time_text(now + self._seconds, self.console.zone, now)
            length = f"for {format_duration(self._seconds)}, until {until}"
        return [inert_text(preview.sentence, "bold"), Text(f"Alerts about its cause will be muted {length}.")]

    def apply(self, workspace: Workspace, preview: EventView, message: str | None) -> str:
        return workspace.events.acknowledge(preview.id, self._seconds, message).text.capitalize()

    def extra_hints(self) -> Hints:
        return [] if self._seconds is None else [("length", None)]

    def do_length(self) -> None:
        if self.preview and self._seconds is not None:
            self._ask_length("")
        else:
            super().do_length()

    def _ask_length(self, text: str) -> None:
        self.ask_for("Mute for:", "30m, 2h or 1d", text, self._set_length)

    def _set_length(self, text: str) -> None:
        try:
            self._seconds = parse_duration(text) if text else self._seconds
        except UsageError as error:
            self.console.say(str(error), "bold red")
            self._ask_length(text)
            return
        self.read_again()
