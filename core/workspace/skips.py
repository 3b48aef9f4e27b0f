"""Explains why an instance was skipped, and follows a skip through its parents to the first one."""

from dawnline.core.common.command_hints import command_line
from dawnline.core.model.definitions import RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import SKIP_REASONS, SkipReason, State
from dawnline.core.scheduling.wait_reasons import Remedy, WaitReason, WaitReasonKind
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.upstream import StoredUpstream


def explain_skip(snapshot: Snapshot, skipped: Instance) -> list[WaitReason]:
    """Return the reason for each skip that led to this one. The root causes come first."""
    upstream = StoredUpstream(snapshot.connection, snapshot.catalog.nodes, [skipped])
    reasons: dict[int, WaitReason] = {}
    level = {skipped.key}
    depth = 0
    while level:
        upstream.load_parents(level)
        parents = set()
        for key in level:
            instance = upstream.instances[key]
            reasons[key] = _reason(snapshot.catalog, instance, depth)
            parents.update(_parents_that_skipped(instance, upstream))
        level = parents - reasons.keys()
        depth += 1
    return sorted(reasons.values(), key=lambda reason: (-reason.depth, reason.key))


def _reason(catalog: Catalog, instance: Instance, depth: int) -> WaitReason:
    assert instance.dry_run
    why = SKIP_REASONS[instance.dry_run]
    remedy = None
    if instance.dry_run is SkipReason.CONDITION:
        why = instance.reason or why
    elif instance.dry_run is not SkipReason.CALENDAR:
        name = catalog.entries[instance.node_number].name
        remedy = Remedy(command_line("run", "--day", str(instance.day), "--node", name), "really runs it")
    key = instance.key
    return WaitReason(key, catalog.id_of(key), WaitReasonKind.SKIPPED, f"was skipped: {why}", depth, remedy)


def _parents_that_skipped(instance: Instance, upstream: StoredUpstream) -> list[int]:
    """Return the parents whose skips were passed on to the instance. Each node is named only once."""
    run_if = upstream.nodes[instance.node_number].run_if
    was_named_in_trigger = upstream.was_named_in_trigger(instance)
    if instance.dry_run is not SkipReason.CONDITION or run_if.is_cleanup or was_named_in_trigger:
        return []
    by_node: dict[int, list[Instance]] = {}
    for key in sorted(upstream.parents.get(instance.key, ())):
        if key in upstream.instances:
            by_node.setdefault(node_number_of(key), []).append(upstream.instances[key])
    skipped = [each for each in by_node.values() if all(_was_skipped_before(one, instance) for one in each)]
    if run_if is RunIf.NONE_FAILED and len(skipped) < len(by_node):
        return []
    if run_if is not RunIf.ALL_SUCCEEDED:
        return [parents[-1].key for parents in skipped]
    by_condition = (
        [each.key for each in parents if each.dry_run is SkipReason.CONDITION] for parents in skipped
    )
    return [keys[0] for keys in by_condition if keys]


def _was_skipped_before(parent: Instance, child: Instance) -> bool:
    """A parent that was rerun alone, and was skipped only then, did not cause its child's skip."""
    is_skipped = parent.dry_run is not None and parent.state is State.SUCCEEDED
    return is_skipped and (parent.finished or 0) <= (child.finished or 0)
