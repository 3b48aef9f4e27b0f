"""Advances the dispatcher in a tick, and makes the decisions that need the store.

These are: whether a condition skips an instance, what a cleanup waits for, and when a loop begins and ends.
"""

import json
import logging
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dawnline.core.engine.engine_scope import EngineScope
from dawnline.core.engine.failed_starts import reason_to_record
from dawnline.core.engine.loops import open_items
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.executors.jobs import attempt_for, attempt_without_task, job_for
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import COULD_NOT_START, FULL_REFRESH, Instance
from dawnline.core.model.job import Job
from dawnline.core.model.states import UNSUCCESSFUL, State
from dawnline.core.scheduling.conditions import awaited_by_cleanup, run_if_skip
from dawnline.core.scheduling.dispatcher import Dispatcher
from dawnline.core.scheduling.flow_values import CannotStartError, FlowValues, ResultsRead
from dawnline.core.scheduling.full_refresh import can_full_refresh
from dawnline.core.scheduling.loops import loop_outcome, repeats_chosen_items
from dawnline.core.store import attempts, instances, items
from dawnline.core.store.result_reader import ResultReader
from dawnline.core.store.upstream import StoredUpstream

_log = logging.getLogger("dawnline.core.engine")


@dataclass(slots=True)
class FlowStep:
    """Lists what the executor must do after the tick is committed."""

    start: list[tuple[Attempt, Job]] = field(default_factory=list)
    has_timeouts: bool = False


class Flow:
    """Stores everything that the dispatcher changes. It saves before each read, so that reads are current."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        scope: EngineScope,
        root: Path,
        on_save: Callable[[Collection[Instance]], None],
    ) -> None:
        self._dispatcher = dispatcher
        self._scope = scope
        self._root = root
        self._on_save = on_save
        self._results = ResultReader()
        # The values of each running loop's attempt, by the loop's key. They include the results that it read.
        self._loop_values: dict[int, ResultsRead] = {}

    def end_loops_and_save(self, transaction: EngineTransaction) -> None:
        """Bring the store up to date with the attempts that have ended, before requests are applied."""
        self._end_loops(transaction)
        self._save(transaction)

    def advance(self, transaction: EngineTransaction) -> FlowStep:
        """Decide all that can be decided now, and store the new attempts."""
        if transaction.keys_to_reload:
            self._results.forget()
        result = FlowStep()
        has_more = True
        while has_more:
            while self._end_loops(transaction) or self._decide_ready(transaction):
                pass
            step = self._dispatcher.advance(transaction.now)
            result.has_timeouts |= bool(step.time_out)
            if any(transaction.catalog.nodes[each.node_number].reads_results for each in step.start):
                self._save(transaction)
            begun = [self._begin_attempt(transaction, instance) for instance in step.start]
            result.start += filter(None, begun)
            has_more = None in begun  # An instance that could not start has freed its slot.
        self._save(transaction)
        attempts.add(transaction.connection, [attempt for attempt, _ in result.start])
        return result

    def _save(self, transaction: EngineTransaction) -> None:
        """Store the instances that the dispatcher has changed."""
        changed = self._dispatcher.changed.values()
        if not changed:
            return
        self._dispatcher.changed = {}
        instances.save(transaction.connection, changed, transaction.change_number)
        transaction.has_saved = True
        self._on_save(changed)
        if any(instance.loop is None for instance in changed):
            self._results.forget()

    def _decide_ready(self, transaction: EngineTransaction) -> bool:
        """Decide each instance that has a condition or a list, and is ready. Return whether there was one."""
        undecided = self._dispatcher.take_undecided(transaction.now)
        if not undecided:
            return False
        self._save(transaction)
        upstream = StoredUpstream(transaction.connection, transaction.catalog.nodes, undecided)
        upstream.load_parents([instance.key for instance in undecided])
        for instance in undecided:
            try:
                self._decide(transaction, instance, upstream)
            except CannotStartError as error:
                self._dispatcher.begin_without_task(instance.key, transaction.now)
                self._fail(transaction, instance, error)
        return True

    def _decide(self, transaction: EngineTransaction, instance: Instance, upstream: StoredUpstream) -> None:
        dispatcher = self._dispatcher
        key = instance.key
        node = transaction.catalog.nodes[instance.node_number]
        ancestors = upstream.ancestors(key) if node.run_if.is_cleanup else {}
        if awaited := awaited_by_cleanup(ancestors, upstream):
            dispatcher.wait_for(key, awaited)
            return
        if instance.dry_run:
            dispatcher.admit(key)
            return
        values = self._values_of(transaction, instance)
        reason = None
        if not upstream.was_named_in_trigger(instance):  # That one runs whatever its parents did.
            reason = run_if_skip(key, upstream, ancestors, id_of=transaction.catalog.id_of)
        if reason := reason or values.when_skip(os.environ):
            dispatcher.skip(key, transaction.now, reason)
            _log.info("%s skipped: %s", transaction.catalog.id_of(key), reason)
        elif node.for_each is None:
            dispatcher.admit(key)
        else:
            self._begin_loop(transaction, instance, values)

    def _begin_loop(self, transaction: EngineTransaction, loop: Instance, values: FlowValues) -> None:
        if repeats_chosen_items(loop):
            listed = [item.item or "" for item in items.of_loop(transaction.connection, loop.key)]
        else:
            listed = values.loop_values()
        if listed:
            values.for_attempt()  # This reads the results now, so that all items get the same ones.
        loop.values = json.dumps(values.fixed)
        self._loop_values[loop.key] = {**values.fixed, **values.results_read}
        self._dispatcher.begin_without_task(loop.key, transaction.now, items=len(listed))
        attempt = attempt_without_task(loop, transaction.catalog, transaction.now)
        attempt = attempt._replace(values=json.dumps(self._loop_values[loop.key]))
        attempts.add(transaction.connection, [attempt])
        opened = open_items(transaction, loop, listed)
        self._scope.add_items(opened)
        for item in opened:
            self._dispatcher.put(item)
        _log.info("%s started, with %s items to run", transaction.catalog.id_of(loop.key), len(opened))

    def _end_loops(self, transaction: EngineTransaction) -> bool:
        """End each loop whose last item has ended. Return whether there was one."""
        connection = transaction.connection
        candidates = self._dispatcher.take_loops_that_may_end()
        if candidates:
            self._save(transaction)
        ended = [loop for loop in candidates if not items.has_open_items(connection, loop.key)]
        for loop in ended:
            outcome = loop_outcome(loop, items.of_loop(connection, loop.key, UNSUCCESSFUL), transaction.now)
            state, reason = loop.verdict(outcome)
            attempt = attempt_without_task(loop, transaction.catalog, transaction.now)
            attempts.end(connection, [attempt._replace(state=state, finished=outcome.at, reason=reason)])
            self._dispatcher.end(loop.key, outcome)
            self._loop_values.pop(loop.key, None)
            if loop.key not in self._scope:
                self._dispatcher.drop(loop.key)
            _log.info("%s %s%s", transaction.catalog.id_of(loop.key), state, f": {reason}" if reason else "")
        return bool(ended)

    def _begin_attempt(
        self, transaction: EngineTransaction, instance: Instance
    ) -> tuple[Attempt, Job] | None:
        """Return the new attempt and its job. Return None if the instance fails because it cannot start."""
        catalog = transaction.catalog
        flow_values = self._values_of(transaction, instance)
        read_before = len(flow_values.results_read)
        try:
            values = flow_values.for_attempt()
        except CannotStartError as error:
            self._fail(transaction, instance, error)
            return None
        if instance.loop is not None and len(flow_values.results_read) > read_before:
            # A deploy has added a result since the loop began. The later items must get the same value.
            loop = self._dispatcher.instances[instance.loop]
            loop_values = json.dumps(flow_values.results_read)
            attempts.set_values(transaction.connection, loop.key, loop.attempts, loop_values)
        instance.values = json.dumps(flow_values.fixed)
        self._dispatcher.changed[instance.key] = instance
        # A deploy may have changed the node since a person asked for the full refresh.
        instance.set_full_refresh(
            instance.wants_full_refresh and can_full_refresh(catalog.nodes[instance.node_number])
        )
        if instance.wants_full_refresh:
            values = {**values, FULL_REFRESH: "true"}
        job = job_for(instance, catalog, self._root, values)
        stored_values = instance.values if values is flow_values.fixed else json.dumps(values)
        return attempt_for(instance, job, catalog, transaction.now, stored_values), job

    def _values_of(self, transaction: EngineTransaction, instance: Instance) -> FlowValues:
        """Prepare the instance's values. An item gets the results that its loop's attempt has read."""
        catalog = transaction.catalog
        reader = instance
        results_read = None
        if instance.loop is not None:
            reader = self._dispatcher.instances[instance.loop]
            if reader.key not in self._loop_values:  # An earlier engine began the loop.
                stored = attempts.of_instance(transaction.connection, reader.key)[-1].values
                self._loop_values[reader.key] = json.loads(stored or "{}")
            results_read = self._loop_values[reader.key]
        read_result = partial(self._results.all_values, transaction.connection, catalog, reader)
        node = catalog.nodes[instance.node_number]
        return FlowValues(node, catalog.settings.variables, instance, read_result, results_read)

    def _fail(self, transaction: EngineTransaction, instance: Instance, error: CannotStartError) -> None:
        """Record a failed attempt that has no process. It is not retried, as nothing would change."""
        reason = reason_to_record(transaction.connection, instance, f"{COULD_NOT_START}{error}")
        attempt = attempt_without_task(instance, transaction.catalog, transaction.now)
        failed = attempt._replace(state=State.FAILED, finished=transaction.now, reason=reason)
        attempts.add(transaction.connection, [failed])
        self._dispatcher.fail(instance.key, transaction.now, reason)
        _log.info("%s failed: %s", transaction.catalog.id_of_instance(instance), reason)
