"""Checks a trigger, and stores the instances of its run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial

from sqlalchemy import Connection

from dawnline.core.common import limits
from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.names import unknown_name_message
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.engine.outside_parents import follow_first_runs, outside_parent
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import triggered_key
from dawnline.core.model.requests import Trigger
from dawnline.core.model.states import AttemptCause, FreezeReason
from dawnline.core.scheduling.full_refresh import can_full_refresh, no_full_refresh_error
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.triggered_graph import needed_parents, nodes_of_run, why_not_valid
from dawnline.core.store import instances, requests, triggered_runs
from dawnline.core.store.catalog import Catalog, NodeEntry
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request

_LONGEST_NAME_SHOWN = 80


class TooManyRunsError(RefusedError):
    """Reports that a node has as many open runs as the caller may start."""

    def __init__(self, node: str, limit: int) -> None:
        super().__init__(f"{node} has {count(limit, 'open run')}, which is the limit; wait until one ends")


@dataclass(frozen=True, slots=True)
class RunMember:
    """Describes one instance of a run that is not stored yet."""

    entry: NodeEntry
    parents_in_run: list[int]  # node numbers
    outside_parents: list[int]  # the keys of instances, which need not be stored
    can_full_refresh: bool


def apply_trigger(transaction: EngineTransaction, trigger: Trigger, request: Request) -> RequestResult:
    connection = transaction.connection
    catalog = transaction.catalog
    now = transaction.now
    entry = catalog.find_live(trigger.node)
    if first_run := run_with_same_key(connection, entry, trigger):
        text = f"run {first_run} has the same key, so nothing was started"
        return RequestResult(text, requests.affected_by(connection, first_run))
    check_trigger(catalog, entry, trigger, now)
    limit = trigger.max_open_runs
    if limit is not None and triggered_runs.count_open(connection, entry.number) >= limit:
        raise TooManyRunsError(entry.name, limit)
    members, _ = plan_run(connection, catalog, entry, trigger, now)
    is_first = triggered_runs.latest_asked_for(connection, entry.number, now) is None
    run = request.id
    given = json.dumps(trigger.params)
    new_instances = [_new_instance(member.entry, run, given, now) for member in members]
    new_edges = []
    for member, instance in zip(members, new_instances, strict=True):
        instance.set_full_refresh(trigger.full_refresh and member.can_full_refresh)
        for number in member.parents_in_run:
            new_edges.append(Edge(instance.key, triggered_key(number, run), EdgeKind.SAME_CYCLE))
        new_edges += [Edge(instance.key, parent, EdgeKind.LATEST) for parent in member.outside_parents]
    triggered_runs.add(connection, run, entry.number, trigger, now)
    # `transaction.add` would rank the whole day again, but no baseline depends on these instances.
    instances.add(connection, new_instances, transaction.change_number)
    keys = [instance.key for instance in new_instances]
    transaction.keys_to_reload.update(keys)
    transaction.add_edges(new_edges)
    if is_first:
        follow_first_runs(transaction, [entry.number])
    return RequestResult(f"run {run}, with {count(len(keys))}", keys)


def _new_instance(entry: NodeEntry, run: int, given: str, now: float) -> Instance:
    return Instance(
        triggered_key(entry.number, run),
        entry.number,
        scheduled=int(now),
        day=day_of(now, entry.timezone),
        due=int(now),
        hold=FreezeReason.PAUSE if entry.paused else None,
        cause=AttemptCause.TRIGGER,
        request=run,
        given=given,
    )


def run_with_same_key(connection: Connection, entry: NodeEntry, trigger: Trigger) -> int | None:
    """Return the run that an earlier call with this key has made. Raise UsageError for a bad key."""
    if trigger.key is None:
        return None
    _check_text("the key", trigger.key)
    if not trigger.key.strip():
        raise UsageError("the key is empty; leave it out to make a new run each time")
    if len(trigger.key) > limits.TRIGGER_KEY_CHARACTERS:
        raise UsageError(
            f"the key has {len(trigger.key):,} characters, but the limit is {limits.TRIGGER_KEY_CHARACTERS}"
        )
    return triggered_runs.with_key(connection, entry.number, trigger.key)


def check_trigger(catalog: Catalog, entry: NodeEntry, trigger: Trigger, now: float) -> None:
    """Raise UsageError for a bad parameter, and RefusedError if the node cannot be triggered now."""
    node = catalog.nodes[entry.number]
    _check_params(node, trigger.params)
    if entry.paused:
        raise RefusedError(f"{node.name} is paused, so it cannot be triggered; `dawnline resume` ends that")
    if reason := why_not_valid(node, day_of(now, node.timezone)):
        raise RefusedError(f"{node.name} cannot be triggered today: {reason}")


def _check_params(node: Node, params: Mapping[str, str]) -> None:
    advice = "put the data in a file, and pass the file's name"
    total = 0
    for name, value in params.items():
        if name not in node.params:
            cause = unknown_name_message("parameter", name[:_LONGEST_NAME_SHOWN], node.params)
            detail = "" if node.params else "; the node declares no `params`"
            raise UsageError(f"{node.name}: {cause}{detail}")
        _check_text(f"the parameter {name}", value)
        size = len(value.encode())
        max_size = limits.PROCESS_VALUE_BYTES - len(f"{name}=")
        if size > max_size:
            raise UsageError(
                f"the parameter {name} has {size:,} bytes, but the limit is {max_size:,}; {advice}"
            )
        total += size
    if total > limits.TRIGGER_PARAMS_BYTES:
        limit = limits.TRIGGER_PARAMS_BYTES
        raise UsageError(
            f"the parameters have {total:,} bytes together, but the limit is {limit:,}; {advice}"
        )


def _check_text(what: str, text: str) -> None:
    if "\0" in text:
        raise UsageError(f"{what} holds a NUL character")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{what} is not valid UTF-8 text") from None


def plan_run(
    connection: Connection, catalog: Catalog, named: NodeEntry, trigger: Trigger, now: float
) -> tuple[list[RunMember], dict[str, str]]:
    """Return the members of the run, the named node first, and why any descendants are left out."""
    parents_in_run: dict[str, list[str]] = {named.name: []}
    left_out: dict[str, str] = {}
    if trigger.downstream:
        parents_in_run, left_out = nodes_of_run(catalog.project, named.name, now)
    find_parent = cache(partial(outside_parent, connection, catalog, now))
    members = []
    for name, inside in parents_in_run.items():
        number = catalog.numbers[name]
        is_named = number == named.number
        outside = [
            find_parent(catalog.numbers[parent], for_results=is_named)
            for parent in needed_parents(catalog.nodes[number], trigger.params, is_named=is_named)
            if parent not in inside
        ]
        parents = [catalog.numbers[each] for each in inside]
        members.append(
            RunMember(catalog.entries[number], parents, outside, can_full_refresh(catalog.nodes[number]))
        )
    if trigger.full_refresh and not any(member.can_full_refresh for member in members):
        raise no_full_refresh_error(list(parents_in_run))
    return members, left_out
