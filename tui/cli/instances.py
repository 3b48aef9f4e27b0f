"""Defines `ls`, `show` and `why`, which show instances."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.durations import format_duration
from dawnline.core.common.names import choose
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.ids import business_date
from dawnline.core.model.states import SKIPPED, State
from dawnline.core.scheduling.wait_reasons import describe_poll
from dawnline.tui.cli import completion, json_output
from dawnline.tui.cli.listings import badge, print_instances, print_tally, print_wait_reasons, remark
from dawnline.tui.cli.options import Bizdate, Day, Id, Json, NodeNames, chosen_day, open_workspace
from dawnline.tui.cli.output import Cell, clock_time, note, print_json, say, table
from dawnline.tui.formatting.states import WORST_FIRST

if TYPE_CHECKING:
    from dawnline.core.workspace.views import AttemptView, EdgeView


def ls(
    context: typer.Context,
    day: Day = None,
    bizdate: Bizdate = None,
    node: NodeNames = None,
    state: Annotated[
        list[str] | None,
        typer.Option(metavar="S", help="Only this state; repeatable.", autocompletion=completion.states),
    ] = None,
    json: Json = False,
) -> None:
    """List a day's instances: today's, unless you name another.

    dawnline ls --state failed
    dawnline ls --day 2026-03-01 --node daily_report --json
    """
    typed_words = [word for option in state or () for word in option.split(",")]
    words = [choose("state", map(str, WORST_FIRST), word) for word in typed_words]
    states = [State.SUCCEEDED if word == SKIPPED else State(word) for word in words]
    workspace = open_workspace(context)
    overview = workspace.overview()
    chosen = chosen_day(day, bizdate, overview.today)
    views = workspace.instances.matching(chosen, node or (), states)
    if SKIPPED in words and State.SUCCEEDED not in words:  # skipped instances are stored as succeeded
        views = [view for view in views if view.shown_state in words]
    if chosen and workspace.instances.is_purged(chosen):
        note(f"Retention has deleted instances of {chosen}.")
    if json:
        print_json([json_output.instance(view) for view in views])
    elif views:
        print_instances(views, overview.now)
        print_tally(views)
    else:
        wanted = f"{' or '.join(words)} instances" if words else "instances"
        note(f"No {wanted} on {chosen or overview.today}.")


def show(context: typer.Context, id: Id, json: Json = False) -> None:
    """Show one instance, with its parameters, parents, children and attempts.

    dawnline show daily_report
    dawnline show import_orders@2026-03-01T02:00 --json
    """
    workspace = open_workspace(context)
    detail = workspace.instances.detail(workspace.instances.find(id).key)
    view = detail.instance
    node = detail.node
    wait_reasons = workspace.instances.why(view.key) if view.state in (State.WAITING, State.QUEUED) else []
    if json:
        print_json(
            {**json_output.detail(detail), "causes": [json_output.wait_reason(each) for each in wait_reasons]}
        )
        return
    say((view.id, "bold"), "  ", badge(view.shown_state), f"  {remark(view)}".rstrip())
    cron = f" ({node.schedule.cron})" if node.schedule.cron else ""
    operated = None
    if request := detail.last_request:
        operated = f"{request.verb} by {request.user} at {clock_time(request.created, view.zone)}"
    facts = {
        "node": f"{node.kind}, in {node.workflow} ({node.place})",
        "about": node.description,
        "owner": node.owner,
        "schedule": f"{node.schedule.text}{cron}, {view.zone}",
        "bizdate": str(business_date(view.day)),
        "pool": node.pool if node.takes_slot else None,
        "check": describe_poll(detail.poll, view.zone)
        if detail.poll and view.state is State.RUNNING
        else None,
        "operated": operated,
    }
    table(([(name, "dim"), str(fact)] for name, fact in facts.items() if fact), indent=2)
    kind = task_kind(node.kind)
    if node.task and kind.facts_in_show:
        _print_section(kind.title, [[(label.lower(), "dim"), text] for label, text in kind.facts(node.task)])
    _print_section("Parameters", [[name, value] for name, value in detail.params.items()])
    _print_section("Parents", [_edge_row(edge) for edge in detail.parents])
    _print_section("Children", [_edge_row(edge) for edge in detail.children])
    _print_section(
        "Attempts", [[*_attempt_row(each, view.zone), detail.other_params(each)] for each in detail.attempts]
    )
    if wait_reasons:
        say(("\nHeld by", "bold"))
        print_wait_reasons(wait_reasons)


def why(context: typer.Context, id: Id, json: Json = False) -> None:
    """Say why an instance is waiting, down to the root causes.

    dawnline why daily_report
    """
    workspace = open_workspace(context)
    view = workspace.instances.find(id)
    wait_reasons = workspace.instances.why(view.key)
    if json:
        print_json(
            {
                "id": view.id,
                "state": view.state,
                "causes": [json_output.wait_reason(each) for each in wait_reasons],
            }
        )
        return
    say(
        (view.id, "bold"),
        "  ",
        badge(view.shown_state),
        "" if wait_reasons else "  it is not waiting for anything",
    )
    print_wait_reasons(wait_reasons)


def _print_section(title: str, rows: list[list[Cell]]) -> None:
    if rows:
        say((f"\n{title}", "bold"))
        table(rows, indent=2)


def _edge_row(edge: "EdgeView") -> list[Cell]:
    state = badge(edge.instance.shown_state) if edge.instance else ("- absent", "dim")
    return [state, edge.id, (edge.origin, "dim"), edge.note or ""]


def _attempt_row(attempt: "AttemptView", zone: str) -> list[Cell]:
    origin = f"{attempt.cause}, version {attempt.version}"
    if attempt.worker:
        origin += f", on {attempt.worker}"
    return [
        str(attempt.number),
        badge(attempt.state),
        clock_time(attempt.started, zone),
        "" if attempt.finished is None else format_duration(attempt.finished - attempt.started),
        (origin, "dim"),
        attempt.reason or (f"exit code {attempt.exit_code}" if attempt.exit_code else ""),
    ]
