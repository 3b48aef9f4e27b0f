"""Begins and ends the pauses of connections, pools, workflows, nodes and the whole project."""

from dataclasses import replace
from math import inf

from sqlalchemy import Connection

from dawnline.core.common.errors import RefusedError
from dawnline.core.common.names import choose
from dawnline.core.common.wording import count
from dawnline.core.engine.operations import sync_pause
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.pauses import Pause, PauseScope, PauseTarget, describe_end
from dawnline.core.model.requests import BeginPause, EndPause
from dawnline.core.scheduling.pause_changes import renamed_targets
from dawnline.core.scheduling.pauses import PauseSchedule, known_names
from dawnline.core.store import catalog as stored_catalog
from dawnline.core.store import pauses
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.requests import Request


def apply_pause(
    transaction: EngineTransaction, body: BeginPause | EndPause, request: Request
) -> RequestResult:
    connection = transaction.connection
    catalog = transaction.catalog
    now = transaction.now
    target, _ = check_pause_request(connection, catalog, body, now)
    pauses.end(connection, target, now)
    nodes = count(len(covered_nodes(catalog, target)), "node")
    if isinstance(body, EndPause):
        return RequestResult(f"no longer holds {nodes}")
    pauses.add(connection, Pause(target, now, body.until, request.user, request.message))
    if target.scope is PauseScope.NODE and catalog.find(target.name).paused:
        # The pause with an end replaces the one that froze the node's instances.
        number = catalog.numbers[target.name]
        stored_catalog.set_paused(connection, number, False)
        transaction.reload_catalog()
        sync_pause(transaction, number, request)
    return RequestResult(f"holds {nodes} {describe_end(body.until, catalog.settings.timezone, now)}")


def follow_renames(transaction: EngineTransaction, old: Catalog) -> None:
    """After a deploy, continue each pause under the new name of the thing that is paused."""
    connection = transaction.connection
    now = transaction.now
    new = transaction.catalog
    renames = {name: new.entries[number].name for name, number in old.numbers.items()}
    for pause in pauses.in_force(connection, now):
        for target in renamed_targets(pause.target, old.project, new.project, renames):
            pauses.end(connection, pause.target, now)
            present = [each for each in pauses.in_force(connection, now) if each.target.is_same(target)]
            # If two paused things become one, the pause that ends later stays.
            if all((each.until or inf) < (pause.until or inf) for each in present):
                pauses.end(connection, target, now)
                pauses.add(connection, replace(pause, target=target, began=now))


def check_pause_request(
    connection: Connection, catalog: Catalog, body: BeginPause | EndPause, now: float
) -> tuple[PauseTarget, Pause | None]:
    """Return the target as the project spells it, and its present pause. Raise if the request is refused."""
    schedule = pauses.schedule(connection, catalog.settings, now)
    present = next((pause for pause in schedule.pauses if pause.target.is_same(body.target)), None)
    # A pause can be resumed even if a deploy has removed what it names.
    if present and isinstance(body, EndPause):
        return present.target, present
    target = body.target
    if target.scope is not PauseScope.ALL:
        name = choose(target.scope, known_names(catalog.project, target.scope), target.name)
        target = PauseTarget(target.scope, name)
    if isinstance(body, EndPause):
        raise RefusedError(_why_not_resumable(schedule, target, now))
    if body.until is not None and body.until <= now:
        raise RefusedError("the end of the pause has already passed")
    if present and present.until == body.until:
        end = describe_end(present.until, catalog.settings.timezone, now)
        raise RefusedError(f"{target} is already paused by {present.user} {end}")
    return target, present


def covered_nodes(catalog: Catalog, target: PauseTarget) -> dict[int, str]:
    """Return the names of the live nodes that a pause of `target` holds, by their numbers."""
    schedule = PauseSchedule(catalog.settings)
    numbers = catalog.numbers.items()
    return {number: name for name, number in numbers if schedule.covers(target, catalog.nodes[number])}


def _why_not_resumable(schedule: PauseSchedule, target: PauseTarget, now: float) -> str:
    for window in schedule.windows_between(now, now):
        if window.target == target:
            text = window.describe(schedule.settings.timezone, now)
            return f"{text}. `resume` cannot end a window: change `maintenance` in dawnline.yaml, and deploy"
    text = "there is no pause of everything" if target.scope is PauseScope.ALL else f"{target} is not paused"
    commands = ", ".join(f"`{pause.target.resume_command}`" for pause in schedule.pauses)
    return f"{text}; to end another pause, use {commands}" if commands else text
