"""What must hold after every commit, worked out from the stored rows and the make-believe machine."""

from collections import Counter

from dawnline.core.engine.backfill_days import days_that_can_go_on, held_by_failure, unfinished_on
from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.model.requests import Deploy, Operation, OperationType
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, AttemptCause, State
from dawnline.core.store import backfills, edges, pauses, requests
from tests.simulation.commits import Commit, is_scheduled
from tests.simulation.conditions import ConditionReferee, waits_for
from tests.simulation.loops import LoopReferee
from tests.simulation.pauses import PauseReferee
from tests.simulation.renames import RenameReferee
from tests.simulation.triggers import TriggerReferee

_AFTER = {
    OperationType.KILL: lambda each: each.state in (State.KILLING, State.KILLED),
    OperationType.MARK_SUCCESS: lambda each: each.state in (State.KILLING, State.SUCCEEDED),
    OperationType.FREEZE: lambda each: each.hold,
    OperationType.UNFREEZE: lambda each: not each.hold,
    OperationType.PAUSE: lambda each: each.hold,
    OperationType.RESUME: lambda each: not each.hold,
    # A virtual or skipped instance succeeds at once.
    OperationType.RERUN: lambda each: each.state in OPEN or each.state is State.SUCCEEDED,
}


class Referee:
    def __init__(self, machine):
        self._machine = machine
        self._latest = 0  # what has been due stays so, if the clock is set back
        self.renames = RenameReferee()
        self.judged = Counter()
        self._triggers = TriggerReferee(self.judged)
        self._loops = LoopReferee(self.judged)
        self._pauses = PauseReferee(self.judged)
        self.conditions = ConditionReferee(machine, self._triggers, self._loops, self.judged)
        self.commit = None  # the last one
        self.asked = {}  # the requests that have yet to be answered
        self._pools = {}  # of each attempt that has been committed, as it began

    def check(self, look):
        self._latest = max(self._latest, look.now)
        commit = self.commit = Commit(look, self.commit.stored if self.commit else {})
        stored, history = commit.stored, commit.history
        running = [history[key][-1] for key, each in stored.items() if each.state in ACTIVE]
        running = [attempt for attempt in running if attempt.log]  # A loop's own attempt has no process.
        new = [each for each in running if each.log not in self._pools]
        self._pools |= {each.log: look.catalog.nodes[stored[each.instance].node_number].pool for each in new}
        for attempt in new:
            self._check_start(look, stored, stored[attempt.instance], running)
        self._check_truth(look, stored, history)
        asked = (requests.read(look.connection, number) for number in self.asked)
        answered = [request for request in asked if request.state != "pending"]
        for request in answered:
            ask = self.asked.pop(request.id)
            self._check_answer(look, commit, request, ask)
            self._pauses.note_answer(request, ask)
            self._triggers.check_answer(look, commit, request, ask)
            if request.state == "applied" and isinstance(ask, Operation):
                self._loops.note_operation(commit, ask)
        self._pauses.check(commit)
        self._triggers.check(commit)
        self.conditions.check(commit, self._latest)
        self._loops.check(commit)
        self.renames.check(look, {key: each for key, each in stored.items() if is_scheduled(each)}, answered)

    def check_end(self, look):
        """With an engine alive and nothing running: whatever is left waits for a person or the clock."""
        assert not self.asked
        commit = Commit(look, {})
        stored = commit.stored
        # A loop goes on running while one of its items is frozen, or waits for a retry.
        waiting_loops = {each.loop for each in stored.values() if each.state is State.WAITING}
        left = {key for key, each in stored.items() if each.state in OPEN} - waiting_loops
        assert all(stored[key].state is State.WAITING for key in left)
        limits = backfills.limits(look.connection)
        schedule = pauses.schedule(look.connection, look.catalog.settings, look.now)
        waits = {
            key: waits_for(commit, key)
            for key in left
            if not stored[key].hold
            and stored[key].due <= look.now
            and not schedule.holding(commit.node(key), look.now)
            and stored[key].day not in limits.get(stored[key].backfill, BackfillLimit()).days_on_hold
        }
        while excused := [
            key for key, parents in waits.items() if any(each not in waits for each in parents)
        ]:
            for key in excused:
                del waits[key]
        for backfill in backfills.running(look.connection):
            left_of_days = unfinished_on(look.connection, backfill, backfill.active_days)
            assert left_of_days, f"backfill {backfill.request} could go on"
            if backfill.keep_going:
                held = held_by_failure(look.connection, look.catalog, left_of_days)
                assert days_that_can_go_on(left_of_days, held) == set(backfill.active_days), backfill
        assert not waits, f"could finish, or wait for each other: {list(map(commit.name, waits))}"

    def _check_start(self, look, stored, instance, running):
        name, node = look.catalog.id_of_instance(instance), look.catalog.nodes[instance.node_number]
        assert (instance.hold, instance.dry_run, instance.due <= self._latest) == (None, None, True), name
        is_first = instance.attempts == 1 and is_scheduled(instance)
        if is_first and any(each.key == instance.key for each in self._machine.processes.values()):
            assert instance.cause is not AttemptCause.SCHEDULE, f"{name} was deleted, and runs again unasked"
        assert (
            Counter(self._pools[each.log] for each in running)[node.pool]
            <= look.catalog.settings.pools[node.pool]
        )
        siblings = sum(stored[each.instance].node_number == instance.node_number for each in running)
        assert siblings <= (node.max_parallel or siblings), name
        if instance.backfill and (slots := backfills.read(look.connection, instance.backfill).slots):
            assert sum(stored[each.instance].backfill == instance.backfill for each in running) <= slots, name

    def _check_truth(self, look, stored, history):
        for key, instance in stored.items():
            assert [each.number for each in history.get(key, [])] == list(range(1, instance.attempts + 1))
            assert sum(each.state is State.RUNNING for each in history.get(key, [])) == (
                instance.state in ACTIVE
            )
        recorded = {attempt.log: attempt for its in history.values() for attempt in its}
        for log, process in self._machine.processes.items():
            if log not in recorded:
                assert process.outcome, f"{log} has been deleted, but is alive"
                assert self._latest - process.outcome.at > look.catalog.settings.retention.instances, log
                continue
            attempt = recorded[log]
            if attempt.state is not State.RUNNING:
                assert process.outcome, f"{log} is {attempt.state}, but alive"
                timed_out = process.outcome.state is State.KILLED and attempt.state is State.FAILED
                assert timed_out or (attempt.state, attempt.exit_code) == (
                    process.outcome.state,
                    process.outcome.exit_code,
                )

    def _check_answer(self, look, commit, request, ask):
        stored = commit.stored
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
            affected = set(requests.affected_by(look.connection, request.id))
            assert affected <= touched, request
            assert all(stored[key].loop in affected for key in touched - affected), request
            assert all(_took_effect(commit, ask, stored[key]) for key in affected), request
            if ask.node is not None:
                assert look.catalog.entries[ask.node].paused == (ask.verb is OperationType.PAUSE)
                unstarted = (i for i in stored.values() if i.node_number == ask.node and i.state in PENDING)
                assert ask.verb is OperationType.RESUME or all(each.hold for each in unstarted)
            else:
                assert touched >= set(ask.instances), request


def _took_effect(commit, operation, instance):
    verb, items = operation.verb, commit.items.get(instance.key, ())
    if _AFTER[verb](instance):
        return True
    if verb is OperationType.RERUN and instance.key in commit.begun:
        return True  # It has ended at once: it lacks a result, or it is a loop with no item to run.
    if verb is OperationType.RERUN and instance.loop:
        return commit.stored[instance.loop].request == instance.request  # It is opened when its loop begins.
    if any(item.key in operation.instances for item in items):
        return instance.state in OPEN or instance.key in commit.begun or instance.dry_run
    return instance.state is State.LOST and any(item.state is State.LOST for item in items)
