"""Operations on instances and nodes: first a preview, then the request."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from dawnline.core.dispatch.operations import Action
from dawnline.core.dispatch.requests import Operation, ProbeNow, Seen
from dawnline.core.dispatch.states import State
from dawnline.core.engine.changed_values import ChangedValue, changed_values
from dawnline.core.engine.operations import LEFT_OUT, work_out
from dawnline.core.store import instances
from dawnline.core.store.catalog import Catalog
from dawnline.core.workspace.asking import KILL_PATIENCE_SECONDS, POLL_SECONDS, Answer, ask, settle
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

_RUNS_AGAIN = (Action.RERUN, Action.KILL_AND_RERUN, Action.REFRESH, Action.WAIT)


@dataclass(frozen=True, slots=True)
class Step:
    instance: InstanceView
    text: str  # completes "this instance ..."
    changes: bool
    named: bool  # by the operation, rather than reached from one that is
    optional: bool  # whether `leave_out` applies to it
    revision: int


@dataclass(frozen=True, slots=True)
class Preview:
    operation: Operation
    subject: str
    steps: list[Step]
    changed_values: list[ChangedValue]  # of the instances that will run again

    @property
    def affected(self) -> list[InstanceView]:
        return [step.instance for step in self.steps if step.changes]

    def with_fresh_params(self) -> "Preview":
        return replace(self, operation=replace(self.operation, fresh_params=True))


class Operations:
    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def preview(self, operation: Operation) -> Preview:
        """Raises RefusedError, with the reason, where it makes no sense."""
        with self._state.look() as look:
            effects = work_out(look.connection, look.catalog, operation)
        steps = []
        for effect in effects:
            action, instance = effect.action, effect.instance
            changes = isinstance(action, Action) and action is not Action.WAIT
            can_change = (changes and action is not Action.REFRESH) or action is LEFT_OUT
            optional = operation.downstream and not effect.named and can_change
            text = f"will {action}" if isinstance(action, Action) else str(action)
            paused = look.catalog.entries[instance.node_number].paused
            if action in (Action.RERUN, Action.KILL_AND_RERUN) and (instance.hold or paused):
                text += " once it is unfrozen"
            view = view_of(instance, look.catalog)
            steps.append(Step(view, text, changes, effect.named, optional, instance.revision))
        again = [effect.instance for effect in effects if effect.action in _RUNS_AGAIN]
        subject = _subject(operation, look.catalog)
        return Preview(operation, subject, steps, changed_values(look.catalog, again))

    def apply(self, preview: Preview, message: str | None = None, *, was_shown: bool = True) -> Answer:
        """Returns once applied. Raises RefusedError if an instance has changed since the preview."""
        seen = {
            step.instance.key: Seen(step.revision, step.instance.attempts if was_shown else None)
            for step in preview.steps
            if step.named or (was_shown and preview.operation.downstream)
        }
        subject = preview.subject
        if preview.operation.fresh_params and preview.changed_values:
            subject += " with fresh params"
        return ask(self._state, replace(preview.operation, seen=seen), subject, message)

    def probe_now(self, view: InstanceView) -> Answer:
        """It needs no preview: an extra probe uses up nothing."""
        return ask(self._state, ProbeNow(view.key), view.id)

    def await_kills(self, keys: Collection[int]) -> None:
        """Until none of them is `killing`, or it is plain that one will not die soon."""
        deadline = time.monotonic() + KILL_PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with self._state.look() as look:
                killing = instances.matching(look.connection, states=[State.KILLING])
            if {instance.key for instance in killing}.isdisjoint(keys):
                return
            settle(self._state)
            time.sleep(POLL_SECONDS)


def _subject(operation: Operation, catalog: Catalog) -> str:
    if operation.node is not None:
        return catalog.entries[operation.node].name
    subject = ", ".join(map(catalog.id_of, operation.instances[:3]))
    if len(operation.instances) > 3:
        subject += f" and {len(operation.instances) - 3} more"
    if operation.parent is not None:
        subject += f" from {catalog.id_of(operation.parent)}"
    if operation.downstream:
        subject += " with downstream" + (f" through {operation.through}" if operation.through else "")
    return subject
