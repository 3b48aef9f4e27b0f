"""Tracks the pauses and windows for an engine. It stops held checks, and takes back unclaimed attempts."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf

from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Instance, Outcome
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.polls import STOPPED_BY_PAUSE
from dawnline.core.model.states import State
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.store import pauses, worker_claims
from dawnline.core.store.notifications import NotificationTopic, announce
from dawnline.core.store.worker_claims import AttemptId


class PauseTracker:
    """Ends two kinds of attempt during a pause, so that their instances wait again. Other tasks go on.

    One is a check that is polling, because its probes would fail until it gave up. The other is an attempt
    that has been offered to workers, and that none has claimed yet.
    """

    def __init__(self) -> None:
        self.next_change = inf  # when a pause or a window next begins or ends
        self.checks_to_stop: dict[int, str] = {}  # the reason for each, by its instance's key
        self.held_tasks: set[int] = set()  # the keys of running instances whose tasks may not start

    def load(self, transaction: EngineTransaction, running: Mapping[int, Attempt]) -> PauseSchedule:
        """Read the pauses, and deal with the running attempts that they hold."""
        catalog = transaction.catalog
        now = transaction.now
        schedule = pauses.schedule(transaction.connection, catalog.settings, now)
        self.next_change = schedule.next_change(now)
        if not schedule.active(now):
            return schedule
        offers = []
        for key, attempt in running.items():
            holding = schedule.holding(catalog.nodes[node_number_of(key)], now)
            if holding and attempt.has_process:
                offers.append(AttemptId(key, attempt.number))
                self.held_tasks.add(key)
            elif holding:
                self.checks_to_stop[key] = f"{STOPPED_BY_PAUSE} {holding[0].target}"
        if offers and transaction.connection.dialect.name == "postgresql":
            worker_claims.claim(transaction.connection, offers, None)  # This takes back only unclaimed ones.
            announce(transaction.connection, NotificationTopic.REPORT)
        return schedule

    def outcome_of(self, instance: Instance, outcome: Outcome) -> Outcome:
        """Return the outcome to record. A check that a pause has stopped waits again, and uses no retry."""
        reason = self.checks_to_stop.pop(instance.key, None)
        if reason and outcome.state is State.KILLED and instance.stop is None:
            return replace(outcome, reason=reason, never_began=True)
        return outcome
