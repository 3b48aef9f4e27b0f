"""Shows what an operation would change, and applies it when the user confirms."""

from collections import Counter
from dataclasses import replace

from rich.cells import cell_len
from rich.text import Text

from dawnline.core.common.errors import UsageError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.model.ids import parse_relative_day
from dawnline.core.model.pauses import Pause
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.workspace.operations import OperationPreview, PreviewStep
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.instance_cells import node_and_item, title
from dawnline.tui.console.screens.confirmation import Confirmation
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.sheet import inert_text
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList
from dawnline.tui.formatting.full_refresh_text import full_refresh_warning
from dawnline.tui.formatting.states import badge_of

_WORDS = {  # the dialog's title, and the message after the operation is applied
    OperationType.RERUN: ("Rerun", "Will run again"),
    OperationType.KILL: ("Kill", "Told to stop"),
    OperationType.MARK_SUCCESS: ("Mark success", "Will count as succeeded"),
    OperationType.FREEZE: ("Freeze", "Frozen"),
    OperationType.UNFREEZE: ("Unfreeze", "Unfrozen"),
    OperationType.UNLINK: ("Unlink", "Unlinked"),
    OperationType.PAUSE: ("Pause", "Paused"),
    OperationType.RESUME: ("Resume", "Resumed"),
}
_MOST_PAUSES = 2
_DESTRUCTIVE = (OperationType.KILL, OperationType.MARK_SUCCESS, OperationType.UNLINK)


class PreviewDialog(Confirmation[OperationPreview]):
    """Previews an operation. It keeps the instances' keys, so a reload of the list cannot change them."""

    def __init__(self, operation: Operation, origin: Page) -> None:
        heading = _WORDS[operation.verb][0]
        if operation.downstream:
            heading += " with downstream"
        super().__init__(heading, destructive=operation.verb in _DESTRUCTIVE)
        self._operation = replace(operation, fresh_params=operation.verb is OperationType.RERUN)
        self._origin = origin
        self._held_nodes: dict[str, Pause] = {}
        self._steps: VirtualList[PreviewStep] = VirtualList([], lambda step: step.instance.key, headed=False)
        self._steps.display = False
        self.scrollers.append(self._steps)

    def read_preview(self, workspace: Workspace) -> OperationPreview:
        # The header's copy of the pauses may be older than a resume that was typed just before.
        self._held_nodes = workspace.pauses.held_nodes(workspace.overview().pauses)
        return workspace.operations.preview(self._operation)

    def present(self, preview: OperationPreview) -> list[Text]:
        steps = preview.steps
        changing = len(preview.affected)
        lines = []
        if len(steps) == 1:
            lines += [title(steps[0].instance), inert_text(f"It {steps[0].text}.")]
        elif steps:
            self._steps.columns = _columns(steps)
            unchanged = f"; {len(steps) - changing:,} will not" if len(steps) > changing else ""
            lines += [Text(), Text(f"{count(changing, 'instance')} will change{unchanged}.", "bold")]
        self.body = self._steps
        self._steps.display = len(steps) > 1
        self._steps.styles.height = len(steps)
        self._steps.show(steps)
        if through := preview.operation.through:
            lines.append(Text(f"Later cycles that depend on these are included, up to {through}."))
        if refreshed := preview.full_refreshes:
            lines.append(Text(full_refresh_warning(each.node for each in refreshed), "bold magenta"))
        self.set_class(preview.operation.verb in _DESTRUCTIVE or bool(refreshed), "destructive")
        lines += self.values_summary(preview.changed_values, fresh_params=preview.operation.fresh_params)
        if preview.operation.verb is OperationType.RERUN:
            lines += self._pause_warnings(preview.affected) + self.no_engine_warning()
        return lines

    def _pause_warnings(self, instances: list[InstanceView]) -> list[Text]:
        held_nodes = self._held_nodes
        held = Counter(held_nodes[each.node] for each in instances if each.node in held_nodes)
        lines = []
        for pause, number in held.most_common(_MOST_PAUSES):
            who = "It" if len(instances) == 1 else f"{number:,} of them"
            why = pause.describe(self.console.zone, self.console.now)
            lines.append(Text(one_line(f"{who} will wait, because {why}."), "magenta"))
        return lines

    def apply(self, workspace: Workspace, preview: OperationPreview, message: str | None) -> str:
        operation = preview.operation
        changed = len(workspace.operations.apply(preview, message).affected)
        subject = count(changed, "instance")
        if operation.node is not None or operation.parent is not None:
            subject = preview.subject
        elif changed == 1 or (len(operation.instances) == 1 and _is_item_and_loop(preview.affected)):
            subject = preview.affected[0].id
        return f"{_WORDS[operation.verb][1]}: {subject}"

    def applied(self) -> None:
        self._origin.operation_applied()

    def extra_hints(self) -> Hints:
        hints: Hints = []
        if self.preview and self.preview.changed_values:
            hints.append(self.switch_values_hint(fresh_params=self._operation.fresh_params))
        if self._can_switch_items:
            hints.append(("switch_items", "failed items" if self._operation.all_items else None))
        if self._can_full_refresh:
            hints.append(self.switch_full_refresh_hint(full_refresh=self._operation.full_refresh))
        if any(step.optional for step in self._steps.rows):
            hints.append(("leave_out", None))
        if self._operation.downstream:
            hints.append(("through", None))
        return hints

    def do_switch_values(self) -> None:
        if self.preview and self.preview.changed_values:
            self._operation = replace(self._operation, fresh_params=not self._operation.fresh_params)
            self.read_again()
        else:
            super().do_switch_values()

    @property
    def _can_switch_items(self) -> bool:
        """Return whether this reruns a named loop that has items which need not run again."""
        if self.preview is None or self._operation.verb is not OperationType.RERUN:
            return False
        loops = [step for step in self.preview.steps if step.named and step.changes and step.instance.items]
        return self._operation.all_items or any(len(step.items) != step.instance.items for step in loops)

    def do_switch_items(self) -> None:
        if self._can_switch_items:
            self._operation = replace(self._operation, all_items=not self._operation.all_items)
            self.read_again()
        else:
            super().do_switch_items()

    @property
    def _can_full_refresh(self) -> bool:
        return self.preview is not None and any(step.can_full_refresh for step in self.preview.steps)

    def do_switch_full_refresh(self) -> None:
        if self._can_full_refresh:
            self._operation = replace(self._operation, full_refresh=not self._operation.full_refresh)
            self.read_again()
        else:
            super().do_switch_full_refresh()

    def do_leave_out(self) -> None:
        step = self._steps.selected
        if self.preview and step and step.optional:
            left_out = self._operation.leave_out ^ {step.instance.key}
            self._operation = replace(self._operation, leave_out=left_out)
            self.read_again()
        else:
            super().do_leave_out()

    def do_rerun_through(self) -> None:
        if self.preview and self._operation.downstream:
            self._ask_through(str(self._operation.through or ""))
        else:
            super().do_rerun_through()

    def _ask_through(self, text: str) -> None:
        today = self.console.poller.overview.today
        hint = f"the last day to include, such as {today} or today"
        self.ask_for("Later cycles until:", hint, text, self._set_through)

    def _set_through(self, text: str) -> None:
        try:
            day = parse_relative_day(text, self.console.poller.overview.today) if text else None
        except UsageError as error:
            self.console.say(str(error), "bold red")
            self._ask_through(text)
            return
        self._operation = replace(self._operation, through=day)
        self.read_again()


class UnlinkDialog(PreviewDialog):
    """Previews the removal of the edges between one parent instance and some of its children."""

    def __init__(self, children: list[int], parent: int, parent_id: str, origin: Page) -> None:
        operation = Operation(OperationType.UNLINK, tuple(children), parent=parent, lenient=len(children) > 1)
        super().__init__(operation, origin)
        self.heading = f"Unlink from {parent_id}"

    def present(self, preview: OperationPreview) -> list[Text]:
        return [*super().present(preview), Text("Other instances keep the edge.", "dim")]


def _is_item_and_loop(affected: list[InstanceView]) -> bool:
    return len(affected) == 2 and affected[0].loop == affected[1].key


def _columns(steps: list[PreviewStep]) -> list[Column[PreviewStep]]:
    """Return the columns of the steps. If all are on one day, the day is left out to save room."""
    instances = [step.instance for step in steps]
    one_day = len({instance.day for instance in instances}) == 1

    def when(step: PreviewStep) -> str:
        label = step.instance._replace(item=None).id.rpartition("@")[2]
        return label.rpartition("T")[2] if one_day else label

    name_width = max(map(cell_len, set(map(node_and_item, instances))))
    one_step_per_time = {(step.instance.scheduled, step.instance.run): step for step in steps}.values()
    return [
        Column(
            "",
            lambda step: badge_of(step.instance),
            max(len(each.shown_state) for each in instances) + 2,
        ),
        Column(
            "",
            lambda step: node_and_item(step.instance),
            min(name_width, 24),
            grow=min(max(0, name_width - 24), 24),
            is_name=True,
        ),
        Column("", when, max(len(when(step)) for step in one_step_per_time)),
        Column("", lambda step: inert_text(step.text, "" if step.changes else "dim"), 20, grow=200),
    ]
