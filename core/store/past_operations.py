"""Reads from the audit trail what people did to instances, and when. Views of a past time need this."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, case, select

from dawnline.core.baselines.forecast.past_states import PastOperation
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import OperationType
from dawnline.core.store.requests import RequestState
from dawnline.core.store.tables import REQUEST

_OPERATIONS = [verb.value for verb in OperationType]
_DEPLOYS = ("deploy", "rollback")
_RUNS = ("run", "backfill")


@dataclass(frozen=True, slots=True)
class PastRequests:
    """The requests that were applied since some time."""

    applied: dict[int, float]  # when each was applied, by its number
    deploys: set[int]
    runs: list[float]  # when a `run` or a backfill was applied, oldest first
    operations: dict[int, list[PastOperation]]  # by the key of each instance that they changed

    def operations_on(self, instance: Instance) -> list[PastOperation]:
        """Return the instance's operations, oldest first. A deploy that paused or resumed it is included."""
        operations = self.operations.get(instance.key, [])
        if instance.request is None or instance.request not in self.deploys:
            return operations
        verb = OperationType.PAUSE if instance.hold else OperationType.RESUME
        return [*operations, PastOperation(self.applied[instance.request], instance.request, verb)]


def requests_affecting(connection: Connection, instances: Collection[Instance]) -> PastRequests:
    """Read the requests that can affect these instances. An instance is stored at most two days ahead."""
    past = PastRequests(applied={}, deploys=set(), runs=[], operations={})
    if not instances:
        return past
    since = min(min(each.scheduled, each.due) for each in instances) - 2 * 86400
    # The affected keys are read only for operations. For other requests, this column is NULL.
    affected = case((REQUEST.c.verb.in_(_OPERATIONS), REQUEST.c.affected))
    query = (
        select(REQUEST.c.id, REQUEST.c.answered, REQUEST.c.verb, affected)
        .where(REQUEST.c.state == RequestState.APPLIED, REQUEST.c.answered >= since)
        .order_by(REQUEST.c.id)
    )
    for number, answered, verb, keys in connection.execute(query):
        past.applied[number] = answered
        if verb in _DEPLOYS:
            past.deploys.add(number)
        elif verb in _RUNS:
            past.runs.append(answered)
        for key in json.loads(keys or "[]"):
            past.operations.setdefault(key, []).append(PastOperation(answered, number, OperationType(verb)))
    return past
