"""Defines the options that select instances, for `ls` and for operations such as `rerun`."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.names import choose
from dawnline.core.model.ids import parse_relative_day
from dawnline.tui.cli import completion
from dawnline.tui.formatting.states import WORST_FIRST

if TYPE_CHECKING:
    from dawnline.core.workspace.selectors import InstanceSelector

States = Annotated[
    list[str] | None,
    typer.Option(
        "--state", metavar="S", help="Only this state; repeatable.", autocompletion=completion.states
    ),
]
Days = Annotated[
    list[str] | None,
    typer.Option(
        "--day", metavar="D", help="This day instead of today, like 2026-03-01 or yesterday; repeatable."
    ),
]
Workflows = Annotated[
    list[str] | None, typer.Option("--workflow", metavar="W", help="Only this workflow; repeatable.")
]
Owners = Annotated[
    list[str] | None, typer.Option("--owner", metavar="O", help="Only this owner's nodes; repeatable.")
]
Connections = Annotated[
    list[str] | None,
    typer.Option("--connection", metavar="C", help="Only nodes that use this connection; repeatable."),
]


@dataclass(frozen=True, slots=True)
class SelectorOptions:
    """Holds the selectors as they were typed. It is false if none was given."""

    states: list[str] | None
    days: list[str] | None
    workflows: list[str] | None
    owners: list[str] | None
    connections: list[str] | None

    def __bool__(self) -> bool:
        return bool(self.states or self.days or self.workflows or self.owners or self.connections)

    def parse(self, today: date) -> "InstanceSelector":
        from dawnline.core.workspace.selectors import InstanceSelector

        states = {str(state): state for state in WORST_FIRST}
        words = [word for option in self.states or () for word in option.split(",")]
        return InstanceSelector(
            states=tuple(dict.fromkeys(states[choose("state", states, word)] for word in words)),
            days=tuple(dict.fromkeys(parse_relative_day(day, today) for day in self.days or ())),
            workflows=tuple(self.workflows or ()),
            owners=tuple(self.owners or ()),
            connections=tuple(self.connections or ()),
        )
