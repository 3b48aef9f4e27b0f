"""Builds the JSON that commands print. Users' programs read it, so never rename or remove a key."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from dawnline.core.common.time_zones import local_time
from dawnline.core.model.definitions import Node, RunIf
from dawnline.core.model.ids import business_date
from dawnline.core.model.states import stored_counts

if TYPE_CHECKING:
    from dawnline.core.baselines.forecast.causes import Cause
    from dawnline.core.model.pauses import Pause
    from dawnline.core.model.polls import Poll
    from dawnline.core.scheduling.wait_reasons import WaitReason
    from dawnline.core.tasks.hosted.outages import HostOutage
    from dawnline.core.workspace.backfill_previews import BackfillPreview
    from dawnline.core.workspace.backfills import BackfillView
    from dawnline.core.workspace.views import AttemptView, EdgeView, InstanceDetail, InstanceView, Request

Document = dict[str, object]


def iso(instant: float | None, zone: str) -> str | None:
    """Format seconds since the epoch as ISO 8601, with the zone's offset."""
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
        "runs_on": definition.runs_on,
        "outputs": list(definition.outputs),
        "inputs": list(definition.inputs),
        "external": list(definition.external),
        "consumers": {output: consumers[output] for output in definition.outputs},
        "parents": list(dict.fromkeys(edge.node for edge in definition.after)),
        "previous": list(definition.previous),
        "edges": [{"parent": edge.node, "origin": edge.origin} for edge in definition.after],
        **flow_keys(definition),
    }


def flow_keys(definition: Node) -> Document:
    """Return those of the keys `when`, `run_if` and `for_each` that the node has, as in its workflow."""
    keys: Document = {}
    if condition := definition.when:
        keys["when"] = {
            "value": condition.value,
            "is_not" if condition.negated else "is": list(condition.texts),
        }
    if definition.run_if is not RunIf.ALL_SUCCEEDED:
        keys["run_if"] = definition.run_if
    if definition.for_each is not None:
        keys["for_each"] = definition.for_each
    return keys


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
        "run": view.run,
        "item": view.item,
    }


def item(view: "InstanceView") -> Document:
    return {"item": view.item, "state": view.state, "attempts": view.attempts, "exit_code": view.exit_code}


def detail(view: "InstanceDetail") -> Document:
    return {
        **instance(view.instance),
        "kind": view.instance.kind,
        "owner": view.instance.owner,
        "pool": view.node.pool,
        "runs_on": view.node.runs_on,
        "outage": _outage(view.outage, view.instance.zone) if view.outage else None,
        **flow_keys(view.node),
        "params": view.params,
        "full_refresh": view.is_full_refresh,
        "results": view.results,
        "parents": [_edge(edge) for edge in view.parents],
        "children": [_edge(edge) for edge in view.children],
        "check": _poll(view.poll, view.instance.zone) if view.poll else None,
        "history": [_attempt(each, view.node, view.instance.zone) for each in view.attempts],
    }


def wait_reason(reason: "WaitReason") -> Document:
    document: Document = {"id": reason.id, "kind": reason.kind, "text": f"{reason.id} {reason.text}"}
    if reason.remedy:
        document["command"] = reason.remedy.command
    if reason.pause:
        document |= pause(reason.pause, reason.zone)
    return document


def pause(found: "Pause", zone: str) -> Document:
    return {
        "scope": found.target.scope,
        "name": found.target.name or None,
        "user": found.user,
        "message": found.message,
        "since": iso(found.began, zone),
        "until": iso(found.until, zone),
        "window": found.window,
    }


def request(view: "Request", zone: str) -> Document:
    return {
        "id": view.id,
        "time": iso(view.created, zone),
        "user": view.user,
        "action": view.verb,
        "subject": view.subject,
        "message": view.message,
        "state": view.state,
        "answer": view.answer,
    }


def backfill(view: "BackfillView", zone: str) -> Document:
    return {
        "id": view.id,
        "state": view.state,
        "subject": view.request.subject,
        "user": view.request.user,
        "time": iso(view.request.created, zone),
        **backfill_days(view),
        "open_days": [day.isoformat() for day in view.open_days],
        "counts": stored_counts(view.counts),
        "parallel": view.parallel,
        "keep_going": view.keep_going,
        "slots": view.slots,
    }


def backfill_days(view: "BackfillView") -> Document:
    return {
        "days": view.days,
        "days_done": view.days_done,
        "failed_days": [day.isoformat() for day in view.failed_days],
        "blocked_days": [day.isoformat() for day in view.blocked_days],
        "resume": view.resume_command,
    }


def backfill_estimate(preview: "BackfillPreview", zone: str) -> Document:
    estimate = preview.estimate
    return {
        "expected_seconds": None if estimate.seconds is None else round(estimate.seconds, 3),
        "expected_finish": iso(estimate.finish, zone),
        "unknown_durations": list(estimate.unknown),
        "baselines_at_risk": [
            {
                "baseline": risk.baseline,
                "day": risk.day.isoformat(),
                "committed": iso(risk.committed, zone),
                "status": risk.status,
                "estimate": iso(risk.estimate, zone),
                "status_without": risk.status_without,
                "estimate_without": iso(risk.estimate_without, zone),
            }
            for risk in estimate.at_risk
        ],
        "baselines_checked_until": iso(estimate.checked_until, zone),
        "slot_warnings": preview.sharing.warnings,
    }


def _poll(poll: "Poll", zone: str) -> Document:
    return {
        "waits_for": poll.waits_for,
        "probes": poll.probes,
        "finding": poll.finding,
        "detail": poll.detail,
        "probed": iso(poll.probed, zone),
        "next_probe": iso(poll.next_at, zone),
        "deadline": iso(poll.deadline, zone),
    }


def _outage(outage: "HostOutage", zone: str) -> Document:
    return {"connection": outage.connection, "cause": outage.cause, "since": iso(outage.since, zone)}


def _edge(edge: "EdgeView") -> Document:
    state = edge.instance.state if edge.instance else None
    return {"id": edge.id, "state": state, "kind": edge.kind, "origin": edge.origin, "note": edge.note}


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
        "full_refresh": attempt.is_full_refresh,
    }


def cause(found: "Cause", instance_id: str) -> Document:
    return {"id": instance_id, "kind": found.kind, "seconds": found.seconds}
