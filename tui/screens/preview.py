"""Shows what an operation would touch, and applies it once that is confirmed."""

from dataclasses import replace

from rich.cells import cell_len
from rich.text import Text

from dawnline.core.dispatch.requests import Operation, Verb
from dawnline.core.errors import UsageError
from dawnline.core.planning.ids import read_day
from dawnline.core.wording import count
from dawnline.core.workspace.operations import Preview, Step
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.cells import title
from dawnline.tui.screens.confirmation import Confirmation
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.states import badge
from dawnline.tui.widgets.sheet import inert_text
from dawnline.tui.widgets.virtual_list import Column, VirtualList

_WORDS = {  # the title, and what is said once it is applied
    Verb.RERUN: ("Rerun", "To run again"),
    Verb.KILL: ("Kill", "Told to stop"),
    Verb.MARK_SUCCESS: ("Mark success", "To count as succeeded"),
    Verb.FREEZE: ("Freeze", "Frozen"),
    Verb.UNFREEZE: ("Unfreeze", "Unfrozen"),
    Verb.UNLINK: ("Unlink", "Unlinked"),
    Verb.PAUSE: ("Pause", "Paused"),
    Verb.RESUME: ("Resume", "Resumed"),
}
_GRAVE = (Verb.KILL, Verb.MARK_SUCCESS, Verb.UNLINK)


class PreviewDialog(Confirmation[Preview]):
    """It holds the instances' keys, so it does not matter how the list beneath it moves."""

    def __init__(self, operation: Operation, origin: Page) -> None:
        heading = _WORDS[operation.verb][0] + " with downstream" * operation.downstream
        super().__init__(heading, grave=operation.verb in _GRAVE)
        self._operation = replace(operation, fresh_params=operation.verb is Verb.RERUN)
        self._origin = origin
        self._steps: VirtualList[Step] = VirtualList([], lambda step: step.instance.key, headed=False)
        self._steps.display = False
        self.scrollers.append(self._steps)

    def work_out(self, workspace: Workspace) -> Preview:
        return workspace.operations.preview(self._operation)

    def present(self, preview: Preview) -> list[Text]:
        steps, changing = preview.steps, len(preview.affected)
        lines = []
        if len(steps) == 1:
            lines += [title(steps[0].instance), inert_text(f"It {steps[0].text}.")]
        elif steps:
            self._steps.columns = _columns(steps)
            same = f"; {len(steps) - changing:,} will not" if len(steps) > changing else ""
            lines += [Text(), Text(f"{count(changing, 'instance')} will change{same}.", "bold")]
        self.body, self._steps.display, self._steps.styles.height = self._steps, len(steps) > 1, len(steps)
        self._steps.show(steps)
        if through := preview.operation.through:
            lines.append(Text(f"Previous-cycle edges are followed through {through}."))
        lines += self.values_summary(preview.changed_values, fresh_params=preview.operation.fresh_params)
        return lines + (self.without_engine() if preview.operation.verb is Verb.RERUN else [])

    def apply(self, workspace: Workspace, preview: Preview, message: str | None) -> str:
        operation, changed = (
            preview.operation,
            len(workspace.operations.apply(preview, message).affected),
        )
        what = count(changed, "instance")
        if operation.node is not None or operation.parent is not None:
            what = preview.subject
        elif changed == 1:
            what = preview.affected[0].id
        return f"{_WORDS[operation.verb][1]}: {what}"

    def applied(self) -> None:
        self._origin.operated()

    def options(self) -> Hints:
        hints: list[tuple[str, str | None]] = []
        if self.preview and self.preview.changed_values:
            hints.append(("switch_values", None if self._operation.fresh_params else "live values"))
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

    def do_leave_out(self) -> None:
        step = self._steps.selected
        if self.preview and step and step.optional:
            left_out = self._operation.leave_out ^ {step.instance.key}
            self._operation = replace(self._operation, leave_out=left_out)
            self.read_again()
        else:
            super().do_leave_out()

    def do_through(self) -> None:
        if self.preview and self._operation.downstream:
            self._ask_through(str(self._operation.through or ""))
        else:
            super().do_through()

    def _ask_through(self, text: str) -> None:
        today = self.console.lookout.overview.today
        hint = f"the last day to follow previous-cycle edges to: {today}, or today"
        self.ask_for("Through:", hint, text, self._take_through)

    def _take_through(self, text: str) -> None:
        try:
            day = read_day(text, self.console.lookout.overview.today) if text else None
        except UsageError as error:
            self.console.say(str(error), "bold red")
            self._ask_through(text)
            return
        self._operation = replace(self._operation, through=day)
        self.read_again()


class PauseDialog(PreviewDialog):
    """Pauses a node, or resumes it if it turns out to be paused."""

    def __init__(self, node: str, origin: Page) -> None:
        super().__init__(Operation(Verb.PAUSE), origin)
        self._node = node

    def work_out(self, workspace: Workspace) -> Preview:
        if (view := workspace.nodes.all().get(self._node)) is None:
            raise UsageError(f"a deploy has removed {self._node}")
        verb = Verb.RESUME if view.paused else Verb.PAUSE
        return workspace.operations.preview(Operation(verb, node=view.number))

    def present(self, preview: Preview) -> list[Text]:
        verb = preview.operation.verb
        self.heading = f"{_WORDS[verb][0]} {self._node}"
        fate = "will be frozen until it is resumed" if verb is Verb.PAUSE else "will run as scheduled"
        return [*super().present(preview), Text(f"The node's future instances {fate}.")]


class UnlinkDialog(PreviewDialog):
    def __init__(self, children: list[int], parent: int, parent_id: str, origin: Page) -> None:
        operation = Operation(Verb.UNLINK, tuple(children), parent=parent, lenient=len(children) > 1)
        super().__init__(operation, origin)
        self.heading = f"Unlink from {parent_id}"

    def present(self, preview: Preview) -> list[Text]:
        return [*super().present(preview), Text("Other instances keep the edge.", "dim")]


def _columns(steps: list[Step]) -> list[Column[Step]]:
    """Without the day where all share it, which leaves room to say in full what will happen."""
    instances = [step.instance for step in steps]
    one_day = len({instance.day for instance in instances}) == 1

    def when(step: Step) -> str:
        label = step.instance.id.rpartition("@")[2]
        return label.partition("T")[2] if one_day else label

    name = max(map(cell_len, {instance.node for instance in instances}))
    times = {step.instance.scheduled: step for step in steps}.values()
    return [
        Column(
            "",
            lambda step: badge(step.instance.shown_state),
            max(len(each.shown_state) for each in instances) + 2,
        ),
        Column("", lambda step: step.instance.node, min(name, 24), grow=max(0, name - 24), is_name=True),
        Column("", when, max(len(when(step)) for step in times)),
        Column("", lambda step: inert_text(step.text, "" if step.changes else "dim"), 20, grow=200),
    ]
