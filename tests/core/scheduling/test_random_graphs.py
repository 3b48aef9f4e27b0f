import random
from collections import Counter
from dataclasses import replace

import pytest

from dawnline.core.model.definitions import Lock
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import PENDING, SkipReason, State
from dawnline.core.scheduling.dispatcher import Dispatcher
from tests.core.scheduling.samples import instance, node


class Night:
    """A random graph, and the rules written out again the slow way."""

    def __init__(self, rng):
        self.pools = {name: rng.randint(1, 4) for name in ("default", "other")}
        self.nodes = {
            number: node(
                pool=rng.choice(list(self.pools)),
                priority=rng.choice([1, 3, 5]),
                max_parallel=rng.choice([None, None, 1, 2]),
                locks=tuple(Lock(file, rng.random() < 0.4) for file in "ab" if rng.random() < 0.25),
                retries=rng.randrange(3),
                retry_delay=rng.randrange(4),
                **({"task": None} if rng.random() < 0.1 else {}),
            )
            for number in range(12)
        }
        self.instances = [
            instance(number, scheduled, dry_run=SkipReason.CALENDAR if rng.random() < 0.1 else None)
            for number in self.nodes
            for scheduled in rng.sample(range(20), 4)
        ]
        rng.shuffle(self.instances)
        self.parents = {
            each.key: rng.sample(self.instances[:place], min(place, rng.randrange(3)))
            for place, each in enumerate(self.instances)
        }
        self.failures = {each.key: rng.randint(0, self.node(each).retries) for each in self.instances}

    def node(self, of):
        return self.nodes[of.node_number]

    def blockers(self, of):
        return [parent.key for parent in self.parents[of.key] if parent.state is not State.SUCCEEDED]

    def has_room(self, wanting, running):
        needs = self.node(wanting)
        in_pool = sum(self.node(each).pool == needs.pool for each in running)
        of_node = sum(each.node_number == wanting.node_number for each in running)
        return in_pool < self.pools[needs.pool] and of_node != needs.max_parallel

    def clashes(self, wanting, others):
        return any(
            lock.file == held.file and (lock.exclusive or held.exclusive)
            for lock in self.node(wanting).locks
            for other in others
            for held in self.node(other).locks
        )

    def assert_nothing_could_start(self, running, now):
        pending = [each for each in self.instances if each.state in PENDING]
        ready = [each for each in pending if each.due <= now and not self.blockers(each)]
        assert ready == [each for each in pending if each.state is State.QUEUED]
        locked_out = [each for each in ready if self.clashes(each, running)]
        for each in ready:
            ahead = [other for other in locked_out if self.place(other) < self.place(each)]
            assert not self.has_room(each, running) or self.clashes(each, running + ahead)

    def place(self, of):
        return -self.node(of).priority, of.key


@pytest.mark.parametrize("seed", range(40))
def test_every_rule_holds_all_night(seed):
    rng = random.Random(seed)
    night = Night(rng)
    dispatcher = Dispatcher(night.nodes, night.pools)
    stored = {each.key: replace(each) for each in night.instances}
    for each in night.instances:
        dispatcher.put(each, night.blockers(each))
    now, running, ends, started = 0, [], {}, Counter()
    while dispatcher.instances:
        for each in [each for each in running if ends[each.key] <= now]:
            running.remove(each)
            failed = started[each.key] <= night.failures[each.key]
            dispatcher.end(each.key, Outcome(State.FAILED if failed else State.SUCCEEDED, now))
        for each in rng.sample(night.instances, 3):  # as the engine does with whatever a request touched
            dispatcher.put(each, night.blockers(each))
        if rng.random() < 0.1:
            dispatcher.redefine(night.nodes, night.pools)
        for each in dispatcher.advance(now).start:
            assert each.due <= now
            assert not night.blockers(each)
            assert night.has_room(each, running)
            assert not night.clashes(each, running)
            running.append(each)
            started[each.key] += 1
            ends[each.key] = now + rng.randint(1, 5)
        night.assert_nothing_could_start(running, now)
        stored |= {key: replace(each) for key, each in dispatcher.changed.items()}
        dispatcher.changed.clear()
        assert list(stored.values()) == night.instances
        events = [ends[each.key] for each in running] + list(filter(None, [dispatcher.next_timer()]))
        assert events or not dispatcher.instances, "deadlock"
        now = min(events, default=now)
    for each in night.instances:
        real = night.node(each).task and not each.dry_run
        assert each.state is State.SUCCEEDED
        assert each.attempts == started[each.key] == (night.failures[each.key] + 1 if real else 0)
