"""Records whether an instance that cannot start has ever begun its task, which `rerun: never` must know."""

from sqlalchemy import Connection

from dawnline.core.model.instance import COULD_NOT_START, COULD_NOT_START_AGAIN, Instance
from dawnline.core.store import attempts


def reason_to_record(connection: Connection, instance: Instance, reason: str) -> str:
    """Return the reason why the current attempt ended. It says "again" if only this one could not start."""
    if not reason.startswith(COULD_NOT_START):
        return reason
    earlier = [
        each for each in attempts.of_instance(connection, instance.key) if each.number < instance.attempts
    ]
    if all(each.exit_code is None and (each.reason or "").startswith(COULD_NOT_START) for each in earlier):
        return reason
    return COULD_NOT_START_AGAIN + reason.removeprefix(COULD_NOT_START)
