"""Lists a few instances on top of another page: a loop with its items, or a triggered run."""

from collections.abc import Collection
from datetime import date

from dawnline.tui.console.content.instance_listing import ListOptions
from dawnline.tui.console.screens.instances import InstancesPage
from dawnline.tui.console.screens.page import Hints


class ChosenInstancesPage(InstancesPage):
    """Works as the instance list does, but shows only the given instances."""

    def __init__(self, breadcrumb: str, day: date, keys: Collection[int], *, open_loops: bool) -> None:
        loops = dict.fromkeys(keys, True) if open_loops else {}
        super().__init__(ListOptions(day, only=frozenset(keys), is_loop_open=loops))
        self.breadcrumb = breadcrumb

    def footer_hints(self) -> Hints:
        hints = [hint for hint in super().footer_hints() if hint[0] not in ("previous_day", "next_day")]
        return hints if self.body.marks else [*hints[:3], ("back", None), *hints[3:]]

    def go_to(self, day: date | None) -> None:
        self.console.say("This list has only one day. Press 2 to list the instances of any day.")
