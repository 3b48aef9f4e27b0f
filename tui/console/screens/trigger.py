"""Asks for the parameters of a run on demand, previews the run, and shows it once it exists."""

from collections.abc import Sequence
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.requests import Trigger
from dawnline.core.workspace.triggers import TriggeredNode, TriggerParameter, TriggerPreview
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.screens.chosen_instances import ChosenInstancesPage
from dawnline.tui.console.screens.confirmation import Confirmation
from dawnline.tui.console.screens.form import FormDialog
from dawnline.tui.console.screens.form_fields import SwitchField, TextField
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.sheet import inert_text
from dawnline.tui.formatting.full_refresh_text import full_refresh_warning

_MOST_LISTED = 200


class TriggerForm(FormDialog):
    """Shows a field for each of a node's parameters."""

    def __init__(self, node: str, parameters: Sequence[TriggerParameter], origin: Page) -> None:
        self._node = node
        self._parameters = {each.name: TextField(each.name, each.default) for each in parameters}
        self._downstream = SwitchField("With downstream", "and all that waits for it")
        super().__init__([*self._parameters.values(), self._downstream], origin)
        self.set_title(f"Trigger {node}")

    def summary(self) -> Text:
        downstream = ", with downstream" if self._downstream.value else ""
        return inert_text(f"A new run of {self._node} now{downstream}", "bold")

    def do_submit(self) -> None:
        # A given value is data and is never expanded, so a default such as ${env:NAME} must not be sent.
        given = {name: field.text for name, field in self._parameters.items() if field.is_changed}
        self.console.open(TriggerDialog(Trigger(self._node, given, downstream=self._downstream.value), self))


class TriggerDialog(Confirmation[TriggerPreview]):
    """Shows which instances a trigger would make, and makes them when the user confirms."""

    def __init__(self, trigger: Trigger, form: Page) -> None:
        super().__init__(f"Trigger {trigger.node}")
        self._trigger = trigger
        self._form = form
        self._created: list[InstanceView] = []

    def read_preview(self, workspace: Workspace) -> TriggerPreview:
        return workspace.triggers.preview(self._trigger)

    def present(self, preview: TriggerPreview) -> list[Text]:
        rows = [(inert_text(node.name), _start_of(node, self._trigger)) for node in preview.nodes]
        rows += [
            (inert_text(name, "dim"), inert_text(f"is left out: {why}", "dim"))
            for name, why in preview.left_out.items()
        ]
        table = Table.grid(padding=(0, 2))
        for row in rows[:_MOST_LISTED]:
            table.add_row(*row)
        parts: list[RenderableType] = [table]
        if len(rows) > _MOST_LISTED:
            parts.append(Text(f"and {len(rows) - _MOST_LISTED:,} more", "dim"))
        if given := self._trigger.params:
            lines = [Text(f"{name} = {literal_text(value) or repr('')}") for name, value in given.items()]
            parts = [*lines, Text(), *parts]
        self.show_content(Group(*parts))
        total = Text(f"A new run will have {count(len(preview.nodes), 'instance')}.", "bold")
        summary = [Text(), total]
        if self._trigger.full_refresh:
            names = (node.name for node in preview.nodes if node.can_full_refresh)
            summary.append(Text(full_refresh_warning(names), "bold magenta"))
        self.set_class(self._trigger.full_refresh, "destructive")
        return summary + self.no_engine_warning()

    @property
    def _can_full_refresh(self) -> bool:
        return self.preview is not None and any(node.can_full_refresh for node in self.preview.nodes)

    def extra_hints(self) -> Hints:
        if not self._can_full_refresh:
            return []
        return [self.switch_full_refresh_hint(full_refresh=self._trigger.full_refresh)]

    def do_switch_full_refresh(self) -> None:
        if self._can_full_refresh:
            self._trigger = replace(self._trigger, full_refresh=not self._trigger.full_refresh)
            self.read_again()
        else:
            super().do_switch_full_refresh()

    def apply(self, workspace: Workspace, preview: TriggerPreview, message: str | None) -> str:
        run = workspace.triggers.start(self._trigger, message)
        self._created = workspace.instances.get(run.keys)
        return f"Triggered: {first_names(run.ids, 1)}"

    def applied(self) -> None:
        self._form.operation_applied()
        if self._created and self.is_open:
            first = self._created[0]
            keys = [each.key for each in self._created]
            self.console.open(ChosenInstancesPage(f"run {first.run}", first.day, keys, open_loops=False))


def _start_of(node: TriggeredNode, trigger: Trigger) -> Text:
    text = Text("gets a new instance", "dim")
    if node.is_paused:
        text = Text("will be frozen, because its node is paused", "magenta")
    elif node.waits_for:
        text = inert_text(f"will wait for {first_names(node.waits_for)}, outside the run", "magenta")
    if trigger.full_refresh and node.can_full_refresh:
        text.append(" · full refresh", "not dim magenta")
    return text
