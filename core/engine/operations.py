"""Works out what an operation would touch, which is its preview, and carries it out."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.operations import Action, Objection, action_for, perform, rerun_action
from dawnline.core.dispatch.requests import Operation, Verb
from dawnline.core.dispatch.states import ACTIVE, PENDING, Hold, State
from dawnline.core.engine.changed_values import changed_values, forget_values
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.errors import RefusedError
from dawnline.core.forecasting.recording import record_finishes
from dawnline.core.planning.ids import local_time
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.project.definitions import RerunRule
from dawnline.core.store import catalog as stored_catalog
from dawnline.core.store import edges, instances, requests
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request
from dawnline.core.wording import count

LEFT_OUT = Objection("is left out")


@dataclass(frozen=True, slots=True)
class Effect:
    instance: Instance
    action: Action | Objection
    named: bool


class StaleError(RefusedError):
    """An instance is no longer as the preview showed it."""


def rule_of(catalog: Catalog, instance: Instance) -> RerunRule | None:
    number = instance.node_number
    return catalog.nodes[number].rerun if catalog.entries[number].live else None


def work_out(connection: Connection, catalog: Catalog, operation: Operation) -> list[Effect]:
    """Reads only. Raises RefusedError if the operation as a whole makes no sense."""
    if operation.node is not None:
        entry = catalog.entries[operation.node]
        if entry.paused == (operation.verb is Verb.PAUSE):
            raise RefusedError(f"{entry.name} is {'already' if entry.paused else 'not'} paused")
        return _holds(connection, operation.node, pause=not entry.paused)
    named = instances.by_keys(connection, operation.instances)
    for key in operation.instances:
        if key not in named:
            raise RefusedError(f"{catalog.id_of(key)} no longer exists: a deploy replanned it")
    effects = [
        Effect(instance, _action(connection, catalog, operation, instance), named=True)
        for instance in named.values()
    ]
    accepted = {effect.instance.key for effect in effects if isinstance(effect.action, Action)}
    below = _downstream(connection, operation, accepted) if operation.downstream else {}
    effects = [
        effect for effect in effects if effect.instance.key in accepted or effect.instance.key not in below
    ]
    objections = [effect for effect in effects if isinstance(effect.action, Objection)]
    if objections and not (operation.lenient and accepted):
        raise RefusedError("\n".join(_objection(connection, catalog, effect) for effect in objections))
    for key, instance in below.items():
        if key not in accepted:
            action = rerun_action(instance, rule_of(catalog, instance))
            left_out = key in operation.leave_out and action in (Action.RERUN, Action.KILL_AND_RERUN)
            if _needs_refresh(catalog, operation, instance):
                action = Action.REFRESH
            effects.append(Effect(instance, LEFT_OUT if left_out else action, named=False))
    return effects


def apply_operation(ledger: Ledger, operation: Operation, request: Request) -> Result:
    connection, catalog = ledger.connection, ledger.catalog
    _check_unchanged(connection, catalog, operation)
    effects = work_out(connection, catalog, operation)
    if operation.fresh_params:
        for effect in effects:
            if effect.action in (Action.RERUN, Action.KILL_AND_RERUN, Action.REFRESH):
                forget_values(ledger, effect.instance)
    changed = _perform(ledger, effects, request)
    if operation.node is not None:
        stored_catalog.set_paused(connection, operation.node, operation.verb is Verb.PAUSE)
        ledger.reload_catalog()
    elif operation.verb is Verb.UNLINK:
        found = edges.to_parents(connection, operation.instances)
        ledger.save_edges([edge._replace(unlinked=True) for edge in found if edge.parent == operation.parent])
    elif operation.verb is Verb.RERUN:
        left_out = [effect.instance for effect in effects if isinstance(effect.action, Objection)]
        keep_order(ledger, [e.instance.key for e in effects if isinstance(e.action, Action)], left_out)
    return Result(count(len(changed)), [instance.key for instance in changed])


def hold_node(ledger: Ledger, number: int, request: Request) -> None:
    """Bring a node's instances into line with whether it is paused."""
    _perform(ledger, _holds(ledger.connection, number, pause=ledger.catalog.entries[number].paused), request)


def keep_order(ledger: Ledger, again: Collection[int], left_out: Collection[Instance]) -> None:
    """Link instances that run again across those between them that do not."""
    connection = ledger.connection
    skipped = {instance.key for instance in left_out if instance.state in (State.SUCCEEDED, *ACTIVE)}
    pending = set(again)
    parents: dict[int, list[Edge]] = {}
    for edge in edges.to_parents(connection, [*pending, *skipped] if skipped else ()):
        parents.setdefault(edge.child, []).append(edge)
    links = []
    for child in pending:
        direct = {edge.parent for edge in parents.get(child, ())}
        stack = [
            edge.parent for edge in parents.get(child, ()) if edge.parent in skipped and not edge.unlinked
        ]
        seen = set(stack)
        while stack:
            for edge in parents.get(stack.pop(), ()):
                if edge.unlinked or edge.parent in seen:
                    continue
                seen.add(edge.parent)
                if edge.parent in skipped:
                    stack.append(edge.parent)
                elif edge.parent in pending and edge.parent not in direct:
                    links.append(Edge(child, edge.parent, EdgeKind.ORDER, optional=True))
    ledger.add_edges(links)


def _perform(ledger: Ledger, effects: list[Effect], request: Request) -> list[Instance]:
    rerun_days = {effect.instance.day for effect in effects if effect.action is Action.RERUN}
    record_finishes(ledger.connection, ledger.catalog, rerun_days, ledger.now)
    changed, reopened = [], []
    for effect in effects:
        if isinstance(effect.action, Action) and effect.action is not Action.WAIT:
            instance = effect.instance
            paused = ledger.catalog.entries[instance.node_number].paused
            perform(effect.action, instance, ledger.now, request.user, paused=paused)
            instance.request = request.id
            changed.append(instance)
            if effect.action is Action.RERUN:
                reopened.append(instance.key)
    edges.remove_to_parents(ledger.connection, reopened, EdgeKind.ORDER)
    ledger.save(changed)
    return changed


def _action(
    connection: Connection, catalog: Catalog, operation: Operation, instance: Instance
) -> Action | Objection:
    if operation.verb is Verb.UNLINK:
        assert operation.parent is not None
        parent = catalog.id_of(operation.parent)
        edge = next(
            (e for e in edges.to_parents(connection, [instance.key]) if e.parent == operation.parent), None
        )
        if edge is None:
            return Objection(f"does not wait for {parent}")
        if edge.unlinked:
            return Objection(f"is already unlinked from {parent}")
        if instance.state is State.SUCCEEDED:
            return Objection("has already succeeded")
    if _needs_refresh(catalog, operation, instance):
        return Action.REFRESH
    return action_for(operation.verb, instance, rule_of(catalog, instance))


def _needs_refresh(catalog: Catalog, operation: Operation, instance: Instance) -> bool:
    """Return whether the instance already waits to run again, but with values that are not wanted."""
    return operation.fresh_params and instance.state in PENDING and bool(changed_values(catalog, [instance]))


def _holds(connection: Connection, number: int, *, pause: bool) -> list[Effect]:
    found = instances.matching(connection, nodes=[number], states=PENDING if pause else None)
    if pause:
        return [Effect(instance, Action.PAUSE, named=False) for instance in found if not instance.hold]
    return [Effect(instance, Action.THAW, named=False) for instance in found if instance.hold is Hold.PAUSE]


def _downstream(connection: Connection, operation: Operation, roots: set[int]) -> dict[int, Instance]:
    """Level by level, so that a preview lists them in the order in which they will run."""
    found: dict[int, Instance] = {}
    level = roots
    while level:
        reached: dict[int, bool] = {}
        for edge in edges.to_children(connection, level):
            if not edge.unlinked and edge.kind is not EdgeKind.ORDER and edge.child not in found:
                reached[edge.child] = reached.get(edge.child, False) or edge.kind is not EdgeKind.PREVIOUS
        fresh = {
            key: instance
            for key, instance in instances.by_keys(connection, reached).items()
            if reached[key] or (operation.through and instance.day <= operation.through)
        }
        found |= fresh
        level = set(fresh)
    return found


def _check_unchanged(connection: Connection, catalog: Catalog, operation: Operation) -> None:
    for key, instance in instances.by_keys(connection, operation.seen).items():
        seen = operation.seen[key]
        if instance.revision != seen.revision or seen.attempts not in (None, instance.attempts):
            text = f"{catalog.id_of(key)} has changed since the preview, and is now {instance.state}"
            raise StaleError(text + _last_hand(connection, catalog, instance))


def _objection(connection: Connection, catalog: Catalog, effect: Effect) -> str:
    instance = effect.instance
    return f"{catalog.id_of(instance.key)} {effect.action}{_last_hand(connection, catalog, instance)}"


def _last_hand(connection: Connection, catalog: Catalog, instance: Instance) -> str:
    if instance.request is None:
        return ""
    request = requests.read(connection, instance.request)
    when = local_time(request.created, catalog.entries[instance.node_number].timezone)
    return f" (last operation: {request.verb} by {request.user} at {when:%Y-%m-%d %H:%M:%S})"
