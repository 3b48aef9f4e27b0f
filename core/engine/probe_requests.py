"""Applies a person's request to probe a running check now, without waiting for its next probe."""

from dawnline.core.common.errors import RefusedError
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.requests import ProbeNow
from dawnline.core.model.states import State
from dawnline.core.store import instances, items, lease
from dawnline.core.store.lease import Role
from dawnline.core.store.requests import Request


def apply_probe(transaction: EngineTransaction, body: ProbeNow, request: Request) -> RequestResult:
    instance = instances.by_keys(transaction.connection, [body.instance]).get(body.instance)
    catalog = transaction.catalog
    name = catalog.id_of_instance(instance) if instance else catalog.id_of(body.instance)
    if instance is None or not task_kind(catalog.entries[instance.node_number].kind).is_polled:
        raise RefusedError(f"{name} is not a check")
    if instance.state is not State.RUNNING:
        raise RefusedError(f"{name} is not polling: it is {instance.state}")
    if lease.read(transaction.connection).role is Role.BRIEF:
        raise RefusedError("no engine is alive to probe it")
    polling = [instance]
    if instance.is_running_loop:
        polling = items.of_loop(transaction.connection, instance.key, [State.RUNNING])
    transaction.checks_to_probe.update(each.key for each in polling)
    return RequestResult("it is being probed", [instance.key])
