"""The invariant that no instance starts because a deploy replaced its unfinished parent."""

from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import PENDING, SkipReason, State
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import edges


class RenameReferee:
    """The simulation says which node replaces which, so this does not rely on the engine's own guess."""

    def __init__(self):
        self.judged = 0
        self._expected = {}  # by request: the project before the rename, the old name and the new name
        self._before = None
        self._must_run = set()  # the keys of the instances that have taken over

    def expect(self, request, project, old, new):
        self._expected[request] = project, old, new

    def check(self, look, stored, answered):
        """`answered` holds the requests that this commit has answered."""
        if len(answered) == 1 and answered[0].state == "applied" and answered[0].id in self._expected:
            project, old, new = self._expected.pop(answered[0].id)
            if self._before and self._before[0].project == project:
                self._check_children(look, stored, old, new)
        self._must_run &= stored.keys()
        for key in self._must_run:
            assert stored[key].dry_run is not SkipReason.BEFORE_DEPLOY, (
                f"{look.catalog.id_of(key)} is skipped"
            )
        pending = [key for key, each in stored.items() if each.state in PENDING]
        self._before = look.catalog, stored, edges.to_parents(look.connection, pending)

    def _check_children(self, look, stored, old, new):
        catalog, earlier, earlier_edges = self._before
        old_number, new_number = catalog.numbers[old], look.catalog.numbers[new]
        for edge in earlier_edges:
            child, parent = earlier[edge.child], earlier.get(edge.parent)
            if edge.kind is not EdgeKind.SAME_CYCLE or edge.unlinked or parent is None:
                continue
            child_node = catalog.nodes[child.node_number]
            if parent.node_number != old_number or all(each.node != old for each in child_node.after):
                continue
            # In the same commit the parent may have succeeded, or been skipped after downtime.
            if stored.get(parent.key, parent).state is State.SUCCEEDED or parent.dry_run:
                continue
            if not parent.attempts and catalog.nodes[old_number].catchup != "all":
                continue
            if child.key in stored:
                self._check_child(look, stored, child.key, {old_number, new_number})

    def _check_child(self, look, stored, key, numbers):
        links = [edge for edge in edges.to_parents(look.connection, [key]) if not edge.unlinked]
        links = [edge for edge in links if node_number_of(edge.parent) in numbers]
        real = [edge.parent for edge in links if edge.parent in stored and not stored[edge.parent].dry_run]
        missing = [edge.parent for edge in links if edge.parent not in stored and not edge.optional]
        assert real or missing, f"a rename has released {look.catalog.id_of(key)}"
        self._must_run.update(real)
        self.judged += 1
