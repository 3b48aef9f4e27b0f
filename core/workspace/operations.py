"""Previews and applies operations on instances and nodes, such as rerun and kill."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from dawnline.core.common.errors import RefusedError
from dawnline.core.engine.changed_values import ChangedValue, changed_values
from dawnline.core.engine.operation_plans import LEFT_OUT, may_be_full_refresh, plan_operation
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.requests import Operation, OperationType, PreviewedState, ProbeNow
from dawnline.core.model.states import SKIPPED, AttemptCause, SkipReason, State
from dawnline.core.scheduling.operations import (
    RERUN_ACTIONS,
    WAITING_ACTIONS,
    InstanceAction,
    OperationEffect,
    Refusal,
)
from dawnline.core.store import instances
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.loop_previews import loop_change
from dawnline.core.workspace.missed_days import read_with_missed_days
from dawnline.core.workspace.requests import (
    KILL_PATIENCE_SECONDS,
    POLL_SECONDS,
    RequestAnswer,
    reconcile,
    submit_request,
)
from dawnline.core.workspace.selectors import InstanceSelector, SelectorMatches
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

_RUNS_AGAIN = (*RERUN_ACTIONS, *WAITING_ACTIONS)


@dataclass(frozen=True, slots=True)
class PreviewStep:
    """Says what an operation would do to one instance."""

    instance: InstanceView
    text: str  # completes "this instance ..."
    changes: bool  # whether the operation changes this instance
    named: bool  # True if the operation names this instance, False if it was reached from a named one
    optional: bool  # whether the user may leave this instance out, with `Operation.leave_out`
    revision: int  # lets the engine notice that the instance has changed since the preview
    items: Sequence[str] = ()  # for a loop: the values of the items that will run again or be killed
    is_refused: bool = False  # whether the instance is left out; `text` then says why
    can_full_refresh: bool = False  # whether it will run, and its task can do a full refresh
    full_refresh: bool = False  # whether this operation asks for that


@dataclass(frozen=True, slots=True)
class OperationPreview:
    """Says what an operation would do."""

    operation: Operation
    subject: str  # describes the request in the audit trail
    steps: list[PreviewStep]
    changed_values: list[ChangedValue]  # of the instances that will run again
    is_selected: bool = False  # whether a selector chose the instances
    hint: str | None = None  # a sentence about what the selector may have missed

    @property
    def affected(self) -> list[InstanceView]:
        return [step.instance for step in self.steps if step.changes]

    @property
    def full_refreshes(self) -> list[InstanceView]:
        return [step.instance for step in self.steps if step.full_refresh]

    def with_fresh_params(self) -> "OperationPreview":
        return replace(self, operation=replace(self.operation, fresh_params=True))


class Operations:
    """Gives the front ends access to operations."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def preview(self, operation: Operation) -> OperationPreview:
        """Preview the operation. Raises RefusedError, with the reason, if it makes no sense."""
        with self._state.snapshot() as snapshot:
            return _preview(snapshot, operation)

    def preview_matches(self, operation: Operation, selector: InstanceSelector) -> OperationPreview:
        """Preview the operation on what the selector matches. Matches for which it is refused are left out.

        Raises RefusedError if nothing matches, or if it is refused for every match.
        """

        def read(snapshot: Snapshot) -> OperationPreview:
            matches = SelectorMatches(snapshot, selector)
            keys = _matched_keys(matches, operation)
            if not keys:
                hint = matches.yesterday_hint() or ""
                raise RefusedError(f"no instance matches {matches}, so nothing was changed. {hint}".strip())
            try:
                preview = _preview(snapshot, replace(operation, instances=keys, lenient=True), str(matches))
            except RefusedError as error:
                text = f"cannot {operation.verb} any instance that matches {matches}"
                raise RefusedError(f"{text}:\n{error}\n{matches.yesterday_hint() or ''}".strip()) from None
            # A night's work often crosses midnight. Yesterday's successes are not worth a hint.
            is_about_trouble = selector.states and {State.SUCCEEDED, SKIPPED}.isdisjoint(selector.states)
            return replace(preview, hint=matches.yesterday_hint() if is_about_trouble else None)

        return read_with_missed_days(self._state, read)

    def apply(
        self, preview: OperationPreview, message: str | None = None, *, was_shown: bool = True
    ) -> RequestAnswer:
        """Apply the operation and wait. Raises RefusedError if an instance has changed since the preview.

        `was_shown` says whether a person saw the preview. If not, only the named instances are checked,
        and a selector's match that has changed is left out without stopping the others.
        """
        operation = preview.operation
        checked = [step for step in preview.steps if step.named or (was_shown and operation.downstream)]
        if preview.is_selected:
            # What the preview left out stays out, so it does not matter whether it has changed.
            left_out = {step.instance.key for step in checked if step.is_refused}
            checked = [step for step in checked if not step.is_refused]
            operation = replace(
                operation, leave_out=operation.leave_out | left_out, leave_out_changed=not was_shown
            )
        # An instance that has started since a selector matched it may no longer be a match.
        checks_attempts = was_shown or preview.is_selected
        # The engine compares these with the stored instances, and refuses if they differ.
        previewed = {
            step.instance.key: PreviewedState(
                step.revision, step.instance.attempts if checks_attempts else None
            )
            for step in checked
        }
        subject = preview.subject
        if preview.operation.fresh_params and preview.changed_values:
            subject += " with fresh params"
        return submit_request(self._state, replace(operation, seen=previewed), subject, message)

    def probe_now(self, view: InstanceView) -> RequestAnswer:
        """Probe a check now. This needs no preview, because an extra probe counts toward no limit."""
        return submit_request(self._state, ProbeNow(view.key), view.id)

    def await_kills(self, keys: Collection[int]) -> None:
        """Wait until none of these instances is `killing`, or for `KILL_PATIENCE_SECONDS` at most."""
        deadline = time.monotonic() + KILL_PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with self._state.snapshot() as snapshot:
                killing = instances.matching(
                    snapshot.connection, states=[State.KILLING], triggered=True, items=True
                )
            if {instance.key for instance in killing}.isdisjoint(keys):
                return
            reconcile(self._state)
            time.sleep(POLL_SECONDS)


def _matched_keys(matches: SelectorMatches, operation: Operation) -> tuple[int, ...]:
    """Return the keys of the matches. A rerun or a mark also takes the failed items of running loops."""
    keys = [instance.key for instance in matches.instances()]
    if operation.verb is OperationType.RERUN and not operation.restart:
        keys += [item.key for item in matches.items_of_running_loops()]
    elif operation.verb is OperationType.MARK_SUCCESS:
        marked = set(keys)
        keys += [item.key for item in matches.items_of_running_loops() if item.loop not in marked]
    return tuple(keys)


def _preview(snapshot: Snapshot, operation: Operation, selector: str | None = None) -> OperationPreview:
    effects = plan_operation(snapshot.connection, snapshot.catalog, operation)
    loop_changes = {
        effect.instance.key: loop_change(snapshot, effect) for effect in effects if effect.instance.items
    }
    steps = []
    for effect in effects:
        action = effect.action
        instance = effect.instance
        changes = isinstance(action, InstanceAction) and action is not InstanceAction.WAIT
        can_change = changes or action is LEFT_OUT
        if action in WAITING_ACTIONS:
            changes_full_refresh = effect.full_refresh not in (None, instance.wants_full_refresh)
            can_change = changes_full_refresh or instance.key in operation.leave_out
        optional = operation.downstream and not effect.named and can_change
        text = f"will {action}" if isinstance(action, InstanceAction) else str(action)
        if action is InstanceAction.RERUN and instance.dry_run is SkipReason.CONDITION:
            text = "will run if its condition holds this time"
        item_values: Sequence[str] = ()
        if change := loop_changes.get(instance.key):
            text = change.text
            item_values = change.items
        paused = snapshot.catalog.entries[instance.node_number].paused
        if action in RERUN_ACTIONS and (instance.hold or paused):
            text += " once it is unfrozen"
        if operation.verb is OperationType.RERUN:
            text += _full_refresh_note(effect)
        # After a first failure the children still wait, and so will run anyway.
        may_have_children_done = instance.state is State.SUCCEEDED or instance.cause is AttemptCause.RERUN
        if action in RERUN_ACTIONS and may_have_children_done and not operation.downstream:
            node = snapshot.catalog.nodes[instance.node_number]
            if harm := task_kind(node.kind).rerun_side_effect(node.task, full_refresh=operation.full_refresh):
                text += f"; {harm}; rerun with its downstream to restore them"
        view = view_of(instance, snapshot.catalog)
        is_refused = isinstance(action, Refusal)
        steps.append(
            PreviewStep(
                view,
                text,
                changes,
                effect.named,
                optional,
                instance.revision,
                item_values,
                is_refused,
                can_full_refresh=may_be_full_refresh(snapshot.catalog, effect),
                full_refresh=bool(effect.full_refresh),
            )
        )
    again = [effect.instance for effect in effects if effect.action in _RUNS_AGAIN]
    subject = _subject(
        operation, snapshot.catalog, {step.instance.key: step.instance.id for step in steps}, selector
    )
    return OperationPreview(
        operation, subject, steps, changed_values(snapshot.catalog, again), is_selected=selector is not None
    )


def _full_refresh_note(effect: OperationEffect) -> str:
    """Return the end of a step's text in a rerun, unless its action already names the full refresh."""
    if effect.action not in (*RERUN_ACTIONS, InstanceAction.WAIT, InstanceAction.REFRESH):
        return ""
    was_wanted = effect.instance.wants_full_refresh
    if effect.full_refresh or (was_wanted and effect.full_refresh is None):
        return ", as a full refresh"
    return ", but no longer as a full refresh" if was_wanted else ""


def _subject(operation: Operation, catalog: Catalog, ids: dict[int, str], selector: str | None) -> str:
    if operation.node is not None:
        return catalog.entries[operation.node].name
    subject = selector or ", ".join(ids[key] for key in operation.instances[:3])
    if not selector and len(operation.instances) > 3:
        subject += f" and {len(operation.instances) - 3} more"
    if operation.parent is not None:
        subject += f" from {catalog.id_of(operation.parent)}"
    if operation.all_items:
        subject += " (all items)"
    if operation.downstream:
        subject += " with downstream" + (f" through {operation.through}" if operation.through else "")
    if operation.full_refresh:
        subject += ", as a full refresh"
    return subject
