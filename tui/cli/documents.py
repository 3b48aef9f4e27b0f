"""The JSON that commands print. Users' programs read it: add keys, never rename or remove one."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from dawnline.core.dispatch.states import stored_counts
from dawnline.core.planning.ids import business_date, local_time
from dawnline.core.project.definitions import Node

if TYPE_CHECKING:
    from dawnline.core.dispatch.holdups import Holdup
    from dawnline.core.dispatch.polls import Poll
    from dawnline.core.workspace.backfills import BackfillView
    from dawnline.core.workspace.views import AttemptView, InstanceDetail, InstanceView, Link, Request

Document = dict[str, object]


def iso(instant: float | None, zone: str) -> str | None:
    return None if instant is None else local_time(instant, zone).isoformat()


def node(definition: Node, consumers: Mapping[str, list[str]]) -> Document:
    return {
        "name": definition.name,
        "workflow": definition.workflow,
        "kind": definition.kind,
        "schedule": definition.schedule.text,
        "cron": definition.schedule.cron,
        "timezone": definition.timezone,
        "owner": definition.owner,
        "outputs": list(definition.outputs),
        "inputs": list(definition.inputs),
        "external": list(definition.external),
        "consumers": {output: consumers[output] for output in definition.outputs},
        "parents": list(dict.fromkeys(edge.node for edge in definition.after)),
        "previous": list(definition.previous),
        "edges": [{"parent": edge.node, "origin": edge.origin} for edge in definition.after],
    }


def instance(view: "InstanceView") -> Document:
    return {
        "id": view.id,
        "node": view.node,
        "workflow": view.workflow,
        "scheduled": iso(view.scheduled, view.zone),
        "bizdate": business_date(view.day).isoformat(),
        "state": view.state,
        "frozen": view.frozen,
        "dry_run": view.dry_run is not None,
        "dry_run_reason": view.dry_run,
        "imported": view.imported,
        "attempts": view.attempts,
        "started": iso(view.started, view.zone),
        "finished": iso(view.finished, view.zone),
        "exit_code": view.exit_code,
        "reason": view.reason,
    }


def detail(found: "InstanceDetail") -> Document:
    return {
        **instance(found.instance),
        "kind": found.instance.kind,
        "owner": found.instance.owner,
        "pool": found.node.pool,
        "params": found.params,
        "parents": [_link(link) for link in found.parents],
        "children": [_link(link) for link in found.children],
        "check": _poll(found.poll, found.instance.zone) if found.poll else None,
        "history": [_attempt(each, found.node, found.instance.zone) for each in found.attempts],
    }


def holdup(found: "Holdup") -> Document:
    return {"id": found.id, "kind": found.kind, "text": f"{found.id} {found.text}"}


def request(found: "Request", zone: str) -> Document:
    return {
        "id": found.id,
        "time": iso(found.created, zone),
        "user": found.user,
        "action": found.verb,
        "subject": found.subject,
        "message": found.message,
        "state": found.state,
        "answer": found.answer,
    }


def backfill(view: "BackfillView", zone: str) -> Document:
    return {
        "id": view.id,
        "state": view.state,
        "subject": view.request.subject,
        "user": view.request.user,
        "time": iso(view.request.created, zone),
        "days": view.days,
        "days_done": view.days_done,
        "open_days": [day.isoformat() for day in view.open_days],
        "counts": stored_counts(view.counts),
    }


def _poll(poll: "Poll", zone: str) -> Document:
    facts = {name: getattr(poll, name) for name in ("waits_for", "probes", "finding", "detail")}
    times = {"probed": poll.probed, "next_probe": poll.next_at, "deadline": poll.deadline}
    return facts | {name: iso(instant, zone) for name, instant in times.items()}


def _link(link: "Link") -> Document:
    state = link.instance.state if link.instance else None
    return {"id": link.id, "state": state, "kind": link.kind, "origin": link.origin, "note": link.note}


def _attempt(attempt: "AttemptView", node: Node, zone: str) -> Document:
    return {
        "number": attempt.number,
        "state": attempt.state,
        "cause": attempt.cause,
        "version": attempt.version,
        "started": iso(attempt.started, zone),
        "finished": iso(attempt.finished, zone),
        "exit_code": attempt.exit_code,
        "reason": attempt.reason,
        "log": str(attempt.log) if attempt.log and not attempt.mirror else None,
        "worker": attempt.worker,
        "params": attempt.params_of(node),
    }
