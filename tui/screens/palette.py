"""Jumps to any node, or runs any action, by a few letters of its name."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, cast

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.workspace.views import NodeView
from dawnline.tui.background import Reader
from dawnline.tui.keys import Action, Scope, actions_in, screen_named
from dawnline.tui.screens.dialog import Dialog
from dawnline.tui.screens.page import Hints
from dawnline.tui.screens.workflows import WorkflowsPage
from dawnline.tui.widgets.bar import Bar
from dawnline.tui.widgets.lines import notice, unreadable
from dawnline.tui.widgets.prompt import Prompt
from dawnline.tui.widgets.sheet import inert_text
from dawnline.tui.widgets.virtual_list import Column, VirtualList


class _Entry(NamedTuple):
    name: str
    aside: str
    action: Action | None  # None for a node


class Palette(Dialog):
    shows_prompt = True
    body: VirtualList[_Entry]
    reader: Reader[Mapping[str, NodeView]]

    def __init__(self, scopes: Collection[Scope]) -> None:
        super().__init__()
        self.entitle("Go to")
        self._actions = [
            _Entry(action.help, action.key_names[0], action)
            for action in actions_in(set(scopes) - {Scope.MOVING})
            if action.name not in ("palette", "back")
        ]
        self._known: Mapping[str, NodeView] | None = None
        self._entries = self._actions
        self.prompt = typed = self._typed = Prompt(
            ":", "a node or an action", on_change=self._narrow, on_accept=self._go, on_cancel=self.do_back
        )
        self._line = Bar(lambda room: (typed.line(room), Text()))
        columns = [
            Column("", lambda entry: entry.name, 20, grow=200, is_name=True),
            Column("", _aside, 18, right=True),
        ]
        self.body = VirtualList(columns, lambda entry: entry, headed=False)
        self.reader = Reader(self, self._show, lambda error: self.body.show(self._actions, unreadable(error)))

    def compose(self) -> ComposeResult:
        yield from (self._line, self.body)

    def takes_early(self, key: str) -> bool:
        return key != "enter"

    def footer_hints(self) -> Hints:
        return [("details", "go"), ("back", "cancel")]

    def reload(self) -> None:
        self.reader.read(self.workspace.nodes.all)

    def _show(self, nodes: Mapping[str, NodeView]) -> None:
        if nodes is not self._known:
            self._known = nodes
            named = [_Entry(name, view.definition.workflow, None) for name, view in sorted(nodes.items())]
            self._entries = [*named, *self._actions]
            self._narrow(self._typed.text)

    def _narrow(self, text: str) -> None:
        sought = text.strip().casefold()
        # Each gap excludes the letter that ends it, so matching never backtracks.
        letters = map(re.escape, sought.replace(" ", ""))
        scattered = re.compile("".join(f"[^{letter}]*{letter}" for letter in letters))
        ranked = []
        for entry in self._entries:
            name = entry.name.casefold()
            if sought in name or (entry.action is None and scattered.match(name)):
                ranked.append(((name != sought, not name.startswith(sought), sought not in name), entry))
        ranked.sort(key=lambda pair: pair[0])
        self.body.show([entry for _, entry in ranked], notice("Nothing matches", style="dim"), from_top=True)
        self._line.update()

    def _go(self, text: str) -> None:
        entry = self.body.selected
        self.do_back()
        if entry is None:
            self.console.say(f"No node or action matches {text}")
        elif entry.action:
            self.console.perform(entry.action)
        else:
            cast(WorkflowsPage, self.console.switch(screen_named("Workflows"))).reveal(entry.name)


def _aside(entry: _Entry) -> Text:
    return inert_text(entry.aside, "bold cyan" if entry.action else "dim")
