"""The invariants of triggers: one run for each key, and no run that is lost or holds up scheduled work."""

from dawnline.core.model.requests import Trigger
from dawnline.core.model.states import FINISHED
from dawnline.core.store import requests
from tests.simulation.commits import is_scheduled


class TriggerReferee:
    """Remembers each accepted trigger as it was sent."""

    def __init__(self, judged):
        self._judged = judged
        self._runs = {}  # by the run's number: its trigger, and the number of the node that it named
        self._by_key = {}  # by the node's number and the caller's key: the instances of the first run

    def is_named(self, instance):
        return instance.run is not None and self._runs[instance.run][1] == instance.node_number

    def params_of(self, instance):
        return self._runs[instance.run][0].params if instance.run else {}

    def check_answer(self, look, commit, request, trigger):
        if not isinstance(trigger, Trigger):
            return
        made = {key for key, each in commit.stored.items() if each.run == request.id and not each.loop}
        entry = look.catalog.entries[look.catalog.numbers[trigger.node]]
        answered = set(requests.affected_by(look.connection, request.id))
        if first := self._by_key.get((entry.number, trigger.key)):
            assert (request.state, made, answered) == ("applied", set(), first), (
                f"a key was repeated: {request}"
            )
            self._judged["repeated_keys"] += 1
        elif entry.paused or trigger.params.keys() - look.catalog.nodes[entry.number].params.keys():
            assert (request.state, made) == ("refused", set()), request
        else:
            assert (request.state, answered) == ("applied", made), request
            self._runs[request.id] = trigger, entry.number
            self._check_members(commit, trigger, made)
            self._judged["triggered_runs"] += 1
            if trigger.key:
                self._by_key[entry.number, trigger.key] = made

    def check(self, commit):
        retention = commit.catalog.settings.retention.instances
        for key, each in commit.before.items():
            if each.run and key not in commit.stored:
                assert retention, f"an instance of run {each.run} is gone"
                assert each.state in FINISHED, f"run {each.run} was deleted before it ended"
        for key, each in commit.stored.items():
            assert each.run is None or each.run in self._runs, f"nobody asked for {commit.name(key)}"
            for edge in commit.edges.get(key, ()):
                parent = commit.stored.get(edge.parent)
                is_allowed = parent is None or is_scheduled(parent) or (each.run and not parent.loop)
                assert is_allowed, f"{commit.name(key)} waits for {commit.name(edge.parent)}"

    def _check_members(self, commit, trigger, made):
        """The run has the node, or all its descendants too. Each descendant waits for each of its parents."""
        nodes = commit.catalog.project.nodes
        parents = {name: {each.node for each in node.after} for name, node in nodes.items()}
        expected = {trigger.node}
        while trigger.downstream and (
            more := {name for name in nodes if parents[name] & expected} - expected
        ):
            expected |= more
        keys = {commit.node(key).name: key for key in made}
        assert keys.keys() == expected, trigger
        for name in expected - {trigger.node}:
            awaited = commit.parents(keys[name])
            assert len(awaited) == len(parents[name]), f"{commit.name(keys[name])} bypasses a parent"
            assert {keys[each] for each in parents[name] & expected} <= set(awaited), name
