"""Reads the details of one instance: its parameters, edges, attempts and results."""

import json
import os
from collections.abc import Collection

from dawnline.core.common.env_references import for_display
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import (
    node_number_of,
)
from dawnline.core.model.polls import Poll
from dawnline.core.model.states import PENDING
from dawnline.core.scheduling.parameters import instance_values
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import attempts, edges, instances, polls, requests, results
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.workers import label_of
from dawnline.core.workspace.host_outages import current_outages
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import AttemptView, EdgeView, InstanceDetail, view_of


def read_detail(state: ProjectState, snapshot: Snapshot, instance: Instance) -> InstanceDetail:
    connection = snapshot.connection
    catalog = snapshot.catalog
    key = instance.key
    node = catalog.nodes[instance.node_number]
    history = attempts.of_instance(connection, key)
    values = instance_values(node, catalog.settings.variables, instance)
    if history and instance.state not in PENDING and not instance.dry_run:
        values |= json.loads(history[-1].values or "{}")  # These hold the results that it read.
    parent_edges = edges.to_parents(connection, [key])
    child_edges = edges.to_children(connection, [key])
    neighbour_keys = [edge.parent for edge in parent_edges] + [edge.child for edge in child_edges]
    neighbours = instances.by_keys(connection, neighbour_keys)
    return InstanceDetail(
        instance=view_of(instance, catalog),
        node=node,
        params={name: for_display(values[name]) for name in node.params},
        parents=[_edge_view(edge, edge.parent, neighbours, catalog) for edge in parent_edges],
        children=[_edge_view(edge, edge.child, neighbours, catalog) for edge in child_edges],
        attempts=[attempt_view(each, state) for each in history],
        poll=current_polls(snapshot, [instance]).get(key),
        outage=current_outages(snapshot, state.folder, [instance]).get(key),
        last_request=requests.read(connection, instance.request) if instance.request else None,
        results=results.of_instances(connection, [instance]),
    )


def attempt_view(attempt: Attempt, state: ProjectState) -> AttemptView:
    log = None
    mirror = None
    if attempt.log:
        log = state.folder.path / attempt.log
        # With a shared database, a log that is not on this machine is read from a local copy.
        if state.database.is_shared and not (attempt.has_process and os.access(log, os.R_OK)):
            mirror = state.mirror
            log = mirror.path_of(attempt.log)
    values = None
    if attempt.values:
        stored = json.loads(attempt.values)
        values = {name: for_display(text) for name, text in stored.items() if text is not None}
    return AttemptView(
        instance=attempt.instance,
        number=attempt.number,
        state=attempt.state,
        cause=attempt.cause,
        version=attempt.version,
        started=attempt.started,
        finished=attempt.finished,
        exit_code=attempt.exit_code,
        reason=attempt.reason,
        log=log,
        worker=label_of(attempt.worker or "") or None,
        mirror=mirror,
        values=values,
    )


def current_polls(snapshot: Snapshot, among: Collection[Instance]) -> dict[int, Poll]:
    """Return the progress of the current attempt of each check among these instances."""
    current_attempts = {
        each.key: each.attempts
        for each in among
        if task_kind(snapshot.catalog.entries[each.node_number].kind).is_polled
    }
    return {
        key: poll
        for key, poll in polls.by_instances(snapshot.connection, current_attempts).items()
        if poll.attempt == current_attempts[key]
    }


def _edge_view(edge: Edge, key: int, stored: dict[int, Instance], catalog: Catalog) -> EdgeView:
    """Return the view of an edge. `key` is the instance at the far end."""
    other = stored.get(key)
    note = None
    if edge.unlinked:
        note = "unlinked, so not waited for"
    elif other is None:
        note = "not stored, so not waited for" if edge.optional else "missing"

    if edge.kind in (EdgeKind.SAME_CYCLE, EdgeKind.RANGE):
        child = catalog.nodes[node_number_of(edge.child)]
        parent = catalog.entries[node_number_of(edge.parent)]
        origin = next((each.origin for each in child.after if each.node == parent.name), "an earlier version")
    elif edge.kind is EdgeKind.PREVIOUS:
        origin = "previous cycle"
    elif edge.kind is EdgeKind.LATEST:
        origin = "outside the triggered run"
    else:
        origin = "order of a rerun"
    other_view = view_of(other, catalog) if other else None
    return EdgeView(key, catalog.id_of(key), other_view, edge.kind, origin, note)
