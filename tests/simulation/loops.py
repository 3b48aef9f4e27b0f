"""The invariants of loops: what a loop's state says about its items, and which items run again."""

from dawnline.core.model.requests import OperationType
from dawnline.core.model.states import ACTIVE, OPEN, AttemptCause, State, StopReason
from tests.simulation.commits import is_marked


class LoopReferee:
    """Remembers what people have asked for, until the loop begins again."""

    def __init__(self, judged):
        self._judged = judged
        self._may_repeat = set()  # the keys of items, and of loops, whose successful items may run again
        self.with_named_items = set()  # the keys of loops that run again because of an operation on an item
        self._must_repeat = set()  # the keys of loops whose successful items are out of date

    def note_operation(self, commit, operation):
        if operation.verb in (OperationType.RERUN, OperationType.MARK_SUCCESS):
            self.with_named_items |= {commit.stored[key].loop for key in operation.instances}
        if operation.verb is not OperationType.RERUN:
            return
        roots = {commit.stored[key].loop or key for key in operation.instances}
        for key in operation.instances:
            if commit.stored[key].loop or operation.all_items or _had_succeeded(commit, key):
                self._may_repeat.add(key)
            if operation.all_items and not commit.stored[key].loop:
                self._must_repeat.add(key)
        if operation.downstream:
            self._may_repeat |= _below(commit, roots, ("same_cycle", "range", "previous"))
            below = _below(commit, roots, ("same_cycle", "range"))
            self._must_repeat |= {key for key in below if commit.state(key) in OPEN or key in commit.begun}

    def check(self, commit):
        for key, instance in commit.stored.items():
            is_about_to_run = instance.state is State.WAITING or key in commit.begun
            if instance.cause is AttemptCause.BACKFILL and not instance.loop and is_about_to_run:
                self._may_repeat.add(key)
            if key in commit.items or instance.items is not None:
                self._check_state(commit, instance)
                self._check_repeats(commit, instance)
            if (
                key in commit.begun
                and not instance.loop
                and not (instance.reason or "").startswith("could not")
            ):
                self._must_repeat.discard(key)
        assert commit.items.keys() <= commit.stored.keys(), "an item has outlived its loop"
        self._must_repeat &= commit.stored.keys()

    def _check_state(self, commit, loop):
        name, items, listed = commit.name(loop.key), commit.items.get(loop.key, []), commit.listed(loop.key)
        assert len({item.item for item in items}) == len(items), f"{name} has an item twice"
        open_items = [item for item in items if item.state in OPEN]
        is_running = loop.state in ACTIVE and loop.items is not None
        assert bool(open_items) == is_running, f"{name} is {loop.state} with {len(open_items)} open items"
        assert all(item.position is not None for item in open_items), f"{name} runs an item outside its list"
        if loop.items is None or loop.dry_run:
            return
        assert len(listed) == loop.items, name
        if loop.state is State.KILLING:
            assert all(item.state is State.KILLING for item in open_items), (
                f"{name} is killed, but not its items"
            )
        if loop.state in OPEN or is_marked(loop) or loop.state is not commit.history[loop.key][-1].state:
            return
        states = {item.state for item in listed} - {State.SUCCEEDED}
        if loop.state is State.SUCCEEDED:
            assert not states, f"{name} has succeeded, but it has items that are {states}"
        elif loop.state is State.FAILED:
            assert states, f"{name} has failed, but all its items have succeeded"
            assert State.LOST not in states, f"{name} has failed, but one of its items is lost"

    def _check_repeats(self, commit, loop):
        has_begun = loop.key in commit.begun and loop.items is not None
        for item in commit.items.get(loop.key, ()):
            before = commit.before.get(item.key)
            self._judged["items"] += before is None
            if before is None or before.state is not State.SUCCEEDED:
                continue
            name = commit.name(item.key)
            if item.state in OPEN or item.key in commit.begun:
                is_back_in_list = before.position is None
                assert is_back_in_list or self._may_repeat & {item.key, loop.key}, (
                    f"{name} runs again unasked"
                )
                assert commit.node(item.key).rerun == "always", f"{name} runs again against its rerun rule"
                self._may_repeat.discard(item.key)
            elif has_begun and item.position is not None and commit.node(item.key).rerun == "always":
                assert loop.key not in self._must_repeat, f"{name} keeps a success that is out of date"
                self._judged["items_kept_by_a_rerun"] += 1
        if has_begun:
            self._may_repeat.discard(loop.key)
            self.with_named_items.discard(loop.key)


def _had_succeeded(commit, key):
    """It may have ended in the commit that reruns it, so its attempt is looked at too."""
    before = commit.before[key]
    if before.state in ACTIVE:
        attempt = commit.history[key][before.attempts - 1]
        return attempt.state is State.SUCCEEDED or before.stop is StopReason.MARK_SUCCESS
    return before.state is State.SUCCEEDED


def _below(commit, roots, kinds):
    links = [
        edge for its in commit.edges.values() for edge in its if edge.kind in kinds and not edge.unlinked
    ]
    found = set()
    level = roots
    while level := {edge.child for edge in links if edge.parent in level} - found:
        found |= level
    return found
