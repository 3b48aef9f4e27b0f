"""Has a polling check probed at once."""

from dawnline.core.dispatch.requests import ProbeNow
from dawnline.core.dispatch.states import State
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.errors import RefusedError
from dawnline.core.store import instances, lease
from dawnline.core.store.lease import Role
from dawnline.core.store.requests import Request


def apply_probe(ledger: Ledger, ask: ProbeNow, request: Request) -> Result:
    instance = instances.by_keys(ledger.connection, [ask.instance]).get(ask.instance)
    name = ledger.catalog.id_of(ask.instance)
    if instance is None or ledger.catalog.entries[instance.node_number].kind != "check":
        raise RefusedError(f"{name} is not a check")
    if instance.state is not State.RUNNING:
        raise RefusedError(f"{name} is not polling: it is {instance.state}")
    if lease.read(ledger.connection).role is Role.BRIEF:
        raise RefusedError("no engine is alive to probe it")
    ledger.hurried.add(instance.key)
    return Result("it is being probed", [instance.key])
