"""What must hold after every commit, worked out from the stored rows and the make-believe machine."""

from collections import Counter

from dawnline.core.model.requests import Deploy, Operation, OperationType
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, AttemptCause, State
from dawnline.core.store import attempts, edges, instances, requests
from tests.simulation.renames import RenameReferee

_AFTER = {
    OperationType.KILL: lambda each: each.state in (State.KILLING, State.KILLED),
    OperationType.MARK_SUCCESS: lambda each: each.state in (State.KILLING, State.SUCCEEDED),
    OperationType.FREEZE: lambda each: each.hold,
    OperationType.UNFREEZE: lambda each: not each.hold,
    OperationType.PAUSE: lambda each: each.hold,
    OperationType.RESUME: lambda each: not each.hold,
    OperationType.RERUN: lambda each: (
        each.state in OPEN or each.state is State.SUCCEEDED
    ),  # at once, if it is virtual
}


class Referee:
    def __init__(self, machine):
        self._machine = machine
        self._latest = 0  # what has been due stays so, if the clock is set back
        self.renames = RenameReferee()
        self.asked = {}  # the requests that have yet to be answered
        self._pools = {}  # of each attempt that has been committed, as it began

    def check(self, look):
        self._latest = max(self._latest, look.now)
        stored = {each.key: each for each in instances.matching(look.connection)}
        history = attempts.of_instances(look.connection, stored)
        running = [history[key][-1] for key, each in stored.items() if each.state in ACTIVE]
        new = [each for each in running if each.log not in self._pools]
        self._pools |= {each.log: look.catalog.nodes[stored[each.instance].node_number].pool for each in new}
        for attempt in new:
            self._check_start(look, stored, stored[attempt.instance], running)
        self._check_truth(look, stored, history)
        asked = (requests.read(look.connection, number) for number in self.asked)
        answered = [request for request in asked if request.state != "pending"]
        for request in answered:
            self._check_answer(look, stored, request, self.asked.pop(request.id))
        self.renames.check(look, stored, answered)

    def check_end(self, look):
        """With an engine alive and nothing running: whatever is left waits for a person or the clock."""
        assert not self.asked
        stored = {each.key: each for each in instances.matching(look.connection)}
        left = {key for key, each in stored.items() if each.state in OPEN}
        assert all(stored[key].state is State.WAITING for key in left)
        waits = {
            key: _awaited(look, stored, key)
            for key in left
            if not stored[key].hold and stored[key].due <= look.now
        }
        while excused := [
            key for key, parents in waits.items() if any(each not in waits for each in parents)
        ]:
            for key in excused:
                del waits[key]
        assert not waits, f"could finish, or wait for each other: {list(map(look.catalog.id_of, waits))}"

    def _check_start(self, look, stored, instance, running):
        name, node = look.catalog.id_of(instance.key), look.catalog.nodes[instance.node_number]
        assert (instance.hold, instance.dry_run, instance.due <= self._latest) == (None, None, True), name
        if instance.attempts == 1 and any(p.key == instance.key for p in self._machine.processes.values()):
            assert instance.cause is not AttemptCause.SCHEDULE, f"{name} was deleted, and runs again unasked"
        assert not _awaited(look, stored, instance.key), f"{name} started before a parent"
        assert (
            Counter(self._pools[each.log] for each in running)[node.pool]
            <= look.catalog.settings.pools[node.pool]
        )
        siblings = sum(stored[each.instance].node_number == instance.node_number for each in running)
        assert siblings <= (node.max_parallel or siblings), name

    def _check_truth(self, look, stored, history):
        for key, instance in stored.items():
            assert [each.number for each in history.get(key, [])] == list(range(1, instance.attempts + 1))
            assert sum(each.state is State.RUNNING for each in history.get(key, [])) == (
                instance.state in ACTIVE
            )
        recorded = {attempt.log: attempt for its in history.values() for attempt in its}
        for log, process in self._machine.processes.items():
            name = look.catalog.id_of(process.key)
            if log not in recorded:
                assert process.outcome, f"{name} has been deleted, but is alive"
                assert self._latest - process.outcome.at > look.catalog.settings.retention.instances, name
                continue
            attempt = recorded[log]
            if attempt.state is not State.RUNNING:
                assert process.outcome, f"{name} is {attempt.state}, but alive"
                timed_out = process.outcome.state is State.KILLED and attempt.state is State.FAILED
                assert timed_out or (attempt.state, attempt.exit_code) == (
                    process.outcome.state,
                    process.outcome.exit_code,
                )

    def _check_answer(self, look, stored, request, ask):
        assert "could not apply" not in request.answer, request.answer
        touched = {key for key, each in stored.items() if each.request == request.id}
        if request.state != "applied":
            assert not touched, request
        elif isinstance(ask, Deploy):
            assert look.catalog.project == ask.project
        elif isinstance(ask, Operation) and ask.verb is OperationType.UNLINK:
            # It leaves a finished instance finished, so the same commit may backfill or delete that.
            links = edges.to_parents(look.connection, ask.instances)
            assert [e.unlinked for e in links if e.parent == ask.parent] == [True] * (
                ask.instances[0] in stored
            )
        elif isinstance(ask, Operation):
            assert touched == set(requests.affected_by(look.connection, request.id)), request
            assert all(_AFTER[ask.verb](stored[key]) for key in touched), request
            if ask.node is not None:
                assert look.catalog.entries[ask.node].paused == (ask.verb is OperationType.PAUSE)
                unstarted = (i for i in stored.values() if i.node_number == ask.node and i.state in PENDING)
                assert ask.verb is OperationType.RESUME or all(each.hold for each in unstarted)
            else:
                assert touched >= set(ask.instances), request


def _awaited(look, stored, key):
    return [
        edge.parent
        for edge in edges.to_parents(look.connection, [key])
        if not edge.unlinked
        and (stored[edge.parent].state is not State.SUCCEEDED if edge.parent in stored else not edge.optional)
    ]
