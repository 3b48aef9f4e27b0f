import pytest

from dawnline.core.model.definitions import Lock
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import UNSUCCESSFUL, AttemptCause, FreezeReason, SkipReason, State, StopReason
from dawnline.core.scheduling.dispatcher import Dispatcher, Urgency
from tests.core.scheduling.samples import instance, node

READS, WRITES = (Lock("shop.duckdb", exclusive=False),), (Lock("shop.duckdb"),)


def dispatching(*nodes, slots=8, after=None):
    """A dispatcher and one instance of each node, whose key is the node's place."""
    dispatcher = Dispatcher(dict(enumerate(nodes)), {"default": slots, "other": 1})
    instances = [instance(number) for number in range(len(nodes))]
    for each in instances:
        dispatcher.put(each, (after or {}).get(each.key, ()))
    return dispatcher, *instances


def starts(dispatcher, now=0):
    return dispatcher.advance(now).start


def end(dispatcher, ended, state=State.SUCCEEDED, at=0):
    """What starts next."""
    dispatcher.end(ended.key, Outcome(state, at))
    return starts(dispatcher, at)


def change(dispatcher, changed, blockers=(), **fields):
    for name, value in fields.items():
        setattr(changed, name, value)
    dispatcher.put(changed, blockers)


def test_a_child_waits_for_all_its_parents():
    dispatcher, first, second, child = dispatching(node(), node(), node(), after={2: [0, 1]})
    assert starts(dispatcher) == [first, second]
    assert end(dispatcher, first) == []
    assert child.state is State.WAITING
    assert end(dispatcher, second) == [child]


@pytest.mark.parametrize("state", sorted(UNSUCCESSFUL))
def test_the_child_of_an_unsuccessful_parent_goes_on_once_that_is_rerun(state):
    dispatcher, parent, child = dispatching(node(), node(), after={1: [0]})
    starts(dispatcher)
    assert end(dispatcher, parent, state) == []
    parent.reopen(AttemptCause.RERUN)
    dispatcher.put(parent)
    assert starts(dispatcher) == [parent]
    assert end(dispatcher, parent) == [child]


def test_nothing_starts_before_its_time():
    dispatcher, late = dispatching(node())
    change(dispatcher, late, due=60)
    assert (starts(dispatcher, 59), dispatcher.next_timer()) == ([], 60)
    assert (starts(dispatcher, 60), dispatcher.next_timer()) == ([late], None)


def test_a_freeze_takes_an_instance_out_of_the_queue_until_it_thaws():
    dispatcher, first, second = dispatching(node(), node(), slots=1)
    starts(dispatcher)
    assert second.state is State.QUEUED
    change(dispatcher, second, hold=FreezeReason.FREEZE)
    assert (end(dispatcher, first), second.state) == ([], State.WAITING)
    change(dispatcher, second, hold=None)
    assert starts(dispatcher) == [second]


def test_a_queued_child_gives_its_only_slot_to_a_parent_that_is_rerun():
    dispatcher, busy, child, parent = dispatching(node(), node(), node(), slots=1)
    starts(dispatcher)
    change(dispatcher, child, [parent.key])
    assert (end(dispatcher, busy), child.state) == ([parent], State.WAITING)
    assert end(dispatcher, parent) == [child]


def test_a_full_pool_holds_up_no_other():
    dispatcher, first, _, third = dispatching(node(pool="other"), node(pool="other"), node())
    assert starts(dispatcher) == [first, third]


def test_the_order_is_scheduled_work_then_priority_then_urgency_then_age():
    dispatcher, old, urgent, high, backfilled = dispatching(
        node(), node(), node(priority=5), node(priority=8)
    )
    young = instance(0, scheduled=60)
    dispatcher.put(young)
    change(dispatcher, backfilled, backfill=1)
    dispatcher.rerank({urgent.key: Urgency(1, 100)})
    assert starts(dispatcher, 60) == [high, urgent, old, young, backfilled]


def test_max_parallel_limits_one_node_only():
    dispatcher, first, other = dispatching(node(max_parallel=1), node())
    second = instance(0, scheduled=1)
    dispatcher.put(second)
    assert starts(dispatcher, 1) == [first, other]
    assert end(dispatcher, first, at=1) == [second]


def test_readers_share_a_file_and_do_not_starve_a_writer():
    nodes = [node(locks=locks) for locks in (READS, READS, WRITES, READS, ())]
    dispatcher, first, second, writer, late_reader, unrelated = dispatching(*nodes)
    assert starts(dispatcher) == [first, second, unrelated]
    assert end(dispatcher, first) == []
    assert end(dispatcher, second) == [writer]
    assert end(dispatcher, writer) == [late_reader]


def test_a_failure_is_retried_after_its_delay_and_holds_no_slot_meanwhile():
    dispatcher, flaky, other = dispatching(node(retries=1, retry_delay=30), node(), slots=1)
    starts(dispatcher)
    assert end(dispatcher, flaky, State.FAILED, at=10) == [other]
    assert end(dispatcher, other, at=39) == []
    assert starts(dispatcher, 40) == [flaky]
    assert (flaky.attempts, flaky.cause) == (2, AttemptCause.RETRY)
    assert (end(dispatcher, flaky, State.FAILED, at=100), flaky.state) == ([], State.FAILED)


@pytest.mark.parametrize(
    ("stop", "outcome", "state"),
    [
        (None, State.LOST, State.LOST),
        (StopReason.KILL, State.KILLED, State.KILLED),
        (StopReason.KILL, State.FAILED, State.FAILED),
        (StopReason.KILL, State.SUCCEEDED, State.SUCCEEDED),
        (StopReason.TIMEOUT, State.KILLED, State.FAILED),
        (StopReason.TIMEOUT, State.SUCCEEDED, State.SUCCEEDED),
        (StopReason.MARK_SUCCESS, State.KILLED, State.SUCCEEDED),
        (StopReason.RERUN, State.KILLED, State.RUNNING),
    ],
)
def test_a_stop_or_a_loss_uses_no_retry(stop, outcome, state):
    dispatcher, stopped = dispatching(node(retries=3))
    starts(dispatcher)
    if stop:
        stopped.request_stop(stop, "why")
    end(dispatcher, stopped, outcome)
    assert (stopped.state, stopped.stop, stopped.retries_used) == (state, None, 0)


def test_a_timeout_is_ordered_once_and_keeps_the_slot_until_the_task_is_dead():
    dispatcher, slow, other = dispatching(node(timeout=60), node(), slots=1)
    starts(dispatcher, 10)
    assert (dispatcher.advance(69).time_out, dispatcher.next_timer()) == ([], 70)
    step = dispatcher.advance(70)
    assert (step.time_out, step.start, slow.state) == ([slow], [], State.KILLING)
    dispatcher.put(slow)
    assert dispatcher.advance(71).time_out == []
    assert end(dispatcher, slow, State.KILLED, at=72) == [other]
    assert slow.reason == "timed out after 1m"


def test_each_attempt_has_the_whole_timeout():
    dispatcher, flaky = dispatching(node(timeout=60, retries=1))
    starts(dispatcher)
    end(dispatcher, flaky, State.FAILED, at=50)
    assert [dispatcher.advance(now).time_out for now in (60, 110)] == [[], [flaky]]


@pytest.mark.parametrize(("before", "after"), [(60, 120), (60, 30), (None, 30)])
def test_a_running_attempt_follows_a_newly_deployed_timeout(before, after):
    dispatcher, slow = dispatching(node(timeout=before))
    starts(dispatcher)
    dispatcher.redefine({0: node(timeout=after)}, {"default": 8})
    assert [dispatcher.advance(now).time_out for now in (after - 1, after)] == [[], [slow]]


def test_an_adopted_attempt_keeps_its_slot_and_its_deadline():
    dispatcher, _, adopted = dispatching(node(), node(timeout=60), slots=1)
    change(dispatcher, adopted, state=State.RUNNING, started=5)
    assert (starts(dispatcher, 50), dispatcher.next_timer()) == ([], 65)


def test_a_running_attempt_keeps_the_pool_that_it_started_in():
    dispatcher, moved, second = dispatching(node(), node(), slots=1)
    starts(dispatcher)
    dispatcher.redefine({0: node(pool="other"), 1: node()}, {"default": 1, "other": 1})
    dispatcher.put(moved)
    assert starts(dispatcher) == []
    assert end(dispatcher, moved) == [second]


def test_dry_runs_and_virtual_nodes_pass_in_their_turn_with_no_slot():
    dispatcher, busy, virtual, dry = dispatching(node(), node(task=None), node(), slots=1)
    change(dispatcher, virtual, due=60)
    change(dispatcher, dry, [virtual.key], dry_run=SkipReason.CALENDAR)
    assert (starts(dispatcher), dry.state) == ([busy], State.WAITING)
    assert starts(dispatcher, 60) == []
    assert [(each.state, each.attempts) for each in (virtual, dry)] == [(State.SUCCEEDED, 0)] * 2
    assert list(dispatcher.instances) == [busy.key]
