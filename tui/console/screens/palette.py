"""Lets the user jump to a node, or run an action, by typing a few letters of its name."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.workspace.views import NodeView
from dawnline.tui.console.actions import KEY_STYLE, Action, Tab
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.screens.dialog import Dialog
from dawnline.tui.console.screens.page import Hints
from dawnline.tui.console.screens.workflows import WorkflowsPage
from dawnline.tui.console.widgets.lines import error_notice, notice
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.sheet import inert_text
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList


class _PaletteEntry(NamedTuple):
    name: str
    detail: str
    action: Action[Any] | None  # None for a node


class Palette(Dialog):
    """Lists the nodes and the actions that match what the user has typed."""

    shows_prompt = True
    body: VirtualList[_PaletteEntry]
    reader: BackgroundReader[Mapping[str, NodeView]]

    def __init__(self, actions: Sequence[Action[Any]]) -> None:
        super().__init__()
        self.set_title("Go to")
        self._actions = [
            _PaletteEntry(action.help, action.key_names[0], action)
            for action in actions
            if action.name not in ("palette", "back")
        ]
        self._known_nodes: Mapping[str, NodeView] | None = None
        self._entries = self._actions
        self.prompt = self._search_prompt = Prompt(
            ":",
            "a node or an action",
            on_change=self._filter,
            on_accept=self._run_selected,
            on_cancel=self.do_back,
        )
        columns = [
            Column("", lambda entry: entry.name, 20, grow=200, is_name=True),
            Column("", _detail, 18, right=True),
        ]
        self.body = VirtualList(columns, lambda entry: entry, headed=False)
        self.reader = BackgroundReader(
            self, self._show, lambda error: self.body.show(self._actions, error_notice(error))
        )

    def compose(self) -> ComposeResult:
        yield from (self._search_prompt, self.body)

    def accepts_key_early(self, key: str) -> bool:
        return key != "enter"

    def footer_hints(self) -> Hints:
        return [("details", "go"), ("back", "cancel")]

    def reload(self) -> None:
        self.reader.read(self.workspace.nodes.all)

    def _show(self, nodes: Mapping[str, NodeView]) -> None:
        if nodes is not self._known_nodes:
            self._known_nodes = nodes
            named = [
                _PaletteEntry(name, view.definition.workflow, None) for name, view in sorted(nodes.items())
            ]
            self._entries = [*named, *self._actions]
            self._filter(self._search_prompt.text)

    def _filter(self, text: str) -> None:
        wanted = text.strip().casefold()
        # A node also matches if it has the typed letters in order: "dsl" matches "daily_sales".
        # Each gap excludes the letter that ends it, so matching never backtracks.
        letters = map(re.escape, wanted.replace(" ", ""))
        in_order = re.compile("".join(f"[^{letter}]*{letter}" for letter in letters))
        ranked = []
        for entry in self._entries:
            name = entry.name.casefold()
            if wanted in name or (entry.action is None and in_order.match(name)):
                # An exact match comes first, then a prefix, then a substring, and then the rest.
                rank = name != wanted, not name.startswith(wanted), wanted not in name
                ranked.append((rank, entry))
        ranked.sort(key=lambda pair: pair[0])
        self.body.show([entry for _, entry in ranked], notice("Nothing matches", style="dim"), from_top=True)

    def _run_selected(self, text: str) -> None:
        entry = self.body.selected
        self.do_back()
        if entry is None:
            self.console.say(f"No node or action matches {text}")
        elif entry.action:
            self.console.perform(entry.action)
        else:
            cast(WorkflowsPage, self.console.switch(Tab.WORKFLOWS)).reveal(entry.name)


def _detail(entry: _PaletteEntry) -> Text:
    return inert_text(entry.detail, KEY_STYLE if entry.action else "dim")
