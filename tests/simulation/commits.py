"""The stored rows after one commit, and what that commit has changed."""

from dawnline.core.model.states import SkipReason, State
from dawnline.core.store import attempts, edges, instances

_SAME_CYCLE = ("same_cycle", "range", "latest")


def is_scheduled(instance):
    return instance.loop is None and instance.run is None


class Commit:
    """`before` holds the instances after the commit before this one."""

    def __init__(self, look, before):
        self.catalog = look.catalog
        self.now = look.now
        self.before = before
        found = instances.matching(look.connection, triggered=True, items=True)
        self.stored = {each.key: each for each in found}
        self.history = attempts.of_instances(look.connection, self.stored)
        self.edges = {}  # by child
        for edge in edges.to_parents(look.connection, self.stored):
            self.edges.setdefault(edge.child, []).append(edge)
        self.items = {}  # by loop, with those that have left its list
        for each in found:
            if each.loop:
                self.items.setdefault(each.loop, []).append(each)
        self.begun = [each.key for each in found if each.attempts > self._attempts_before(each.key)]

    def name(self, key):
        return self.catalog.id_of_instance(self.stored[key])

    def node(self, key):
        return self.catalog.nodes[self.stored[key].node_number]

    def state(self, key):
        """Return None for an instance that is not stored."""
        return self.stored[key].state if key in self.stored else None

    def parents(self, key):
        """Return the parents that count: an edge may be unlinked, or hold only if its parent is stored."""
        return [edge.parent for edge in self._links(key)]

    def same_cycle_parents(self, key):
        return [edge.parent for edge in self._links(key) if edge.kind in _SAME_CYCLE]

    def sources(self, key, node_name):
        """Return the instances of a node whose results this instance reads, in order of time."""
        keys = [edge.parent for edge in self.edges.get(key, ()) if edge.kind in _SAME_CYCLE]
        found = [self.stored[each] for each in sorted(keys) if each in self.stored]
        return [each for each in found if self.catalog.entries[each.node_number].name == node_name]

    def listed(self, loop):
        items = [each for each in self.items.get(loop, ()) if each.position is not None]
        return sorted(items, key=lambda each: each.position)

    def has_just_succeeded_without_running(self, key):
        now, before = self.stored[key], self.before.get(key)
        if now.state is not State.SUCCEEDED or key in self.begun or is_marked(now):
            return False
        if now.dry_run is not SkipReason.CONDITION and (now.dry_run or self.node(key).task or now.attempts):
            return False
        if before and before.backfill and before.backfill != now.backfill:
            return False  # A cancelled backfill has put an old result back.
        return now.finished == self.now and (before is None or before.finished != now.finished)

    def _attempts_before(self, key):
        return self.before[key].attempts if key in self.before else 0

    def _links(self, key):
        linked = [edge for edge in self.edges.get(key, ()) if not edge.unlinked]
        return [edge for edge in linked if edge.parent in self.stored or not edge.optional]


def is_marked(instance):
    return instance.state is State.SUCCEEDED and (instance.reason or "").startswith("marked as succeeded")
