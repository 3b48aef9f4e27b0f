"""Commands that look at instances."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.dispatch.holdups import polling
from dawnline.core.dispatch.states import SKIPPED, State
from dawnline.core.planning.ids import business_date
from dawnline.core.project.compare_definitions import CompareTask
from dawnline.core.project.durations import format_duration
from dawnline.core.project.names import choose
from dawnline.tui.cli import completion, documents
from dawnline.tui.cli.listings import badge, print_holdups, print_instances, print_tally, remark
from dawnline.tui.cli.options import Bizdate, Day, Id, Json, NodeNames, chosen_day, open_workspace
from dawnline.tui.cli.output import Cell, clock_time, note, print_json, say, table
from dawnline.tui.compare_facts import compare_facts
from dawnline.tui.states import WORST_FIRST

if TYPE_CHECKING:
    from dawnline.core.workspace.views import AttemptView, Link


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
    words = [choose("state", map(str, WORST_FIRST), word) for each in state or () for word in each.split(",")]
    states = [State.SUCCEEDED if word == SKIPPED else State(word) for word in words]
    workspace = open_workspace(context)
    overview = workspace.overview()
    chosen = chosen_day(day, bizdate, overview.today)
    views = workspace.comparisons.explained(workspace.instances.matching(chosen, node or (), states))
    if SKIPPED in words and State.SUCCEEDED not in words:  # `succeeded` includes the skipped, as in JSON
        views = [view for view in views if view.shown_state in words]
    if chosen and workspace.instances.is_purged(chosen):
        note(f"Retention has deleted instances of {chosen}.")
    if json:
        print_json([documents.instance(view) for view in views])
    elif views:
        print_instances(views, overview.now)
        print_tally(views)
    else:
        note(f"No {' or '.join(words) + ' ' if words else ''}instances on {chosen or overview.today}.")


def show(context: typer.Context, id: Id, json: Json = False) -> None:
    """Show one instance, with its parameters, parents, children and attempts.

    dawnline show daily_report
    dawnline show import_orders@2026-03-01T02:00 --json
    """
    workspace = open_workspace(context)
    detail = workspace.comparisons.explained_detail(
        workspace.instances.detail(workspace.instances.find(id).key)
    )
    view, node, last = detail.instance, detail.node, detail.last_request
    holdups = workspace.instances.why(view.key) if view.state in (State.WAITING, State.QUEUED) else []
    holdups = workspace.comparisons.explained_holdups(holdups)
    if json:
        print_json({**documents.detail(detail), "causes": [documents.holdup(each) for each in holdups]})
        return
    say((view.id, "bold"), "  ", badge(view.shown_state), f"  {remark(view)}".rstrip())
    cron = node.schedule.cron
    facts = {
        "node": f"{node.kind}, in {node.workflow} ({node.place})",
        "about": node.description,
        "owner": node.owner,
        "schedule": node.schedule.text + (f" ({cron})" if cron else "") + f", {view.zone}",
        "bizdate": str(business_date(view.day)),
        "pool": node.pool if node.takes_slot else None,
        "check": polling(detail.poll, view.zone) if detail.poll and view.state is State.RUNNING else None,
        "operated": last and f"{last.verb} by {last.user} at {clock_time(last.created, view.zone)}",
    }
    table(([(name, "dim"), str(fact)] for name, fact in facts.items() if fact), indent=2)
    if isinstance(node.task, CompareTask):
        _section("Comparison", [[(label.lower(), "dim"), text] for label, text in compare_facts(node.task)])
    _section("Parameters", [[name, value] for name, value in detail.params.items()])
    _section("Parents", [_link(link) for link in detail.parents])
    _section("Children", [_link(link) for link in detail.children])
    _section(
        "Attempts", [[*_attempt(each, view.zone), detail.other_params(each)] for each in detail.attempts]
    )
    if holdups:
        say(("\nHeld by", "bold"))
        print_holdups(holdups)


def why(context: typer.Context, id: Id, json: Json = False) -> None:
    """Say what holds an instance, down to the root causes.

    dawnline why daily_report
    """
    workspace = open_workspace(context)
    view = workspace.instances.find(id)
    holdups = workspace.comparisons.explained_holdups(workspace.instances.why(view.key))
    if json:
        print_json(
            {"id": view.id, "state": view.state, "causes": [documents.holdup(each) for each in holdups]}
        )
        return
    say((view.id, "bold"), "  ", badge(view.shown_state), "" if holdups else "  nothing holds it")
    print_holdups(holdups)


def _section(title: str, rows: list[list[Cell]]) -> None:
    if rows:
        say((f"\n{title}", "bold"))
        table(rows, indent=2)


def _link(link: "Link") -> list[Cell]:
    state = badge(link.instance.shown_state) if link.instance else ("- absent", "dim")
    return [state, link.id, (link.origin, "dim"), link.note or ""]


def _attempt(attempt: "AttemptView", zone: str) -> list[Cell]:
    return [
        str(attempt.number),
        badge(attempt.state),
        clock_time(attempt.started, zone),
        "" if attempt.finished is None else format_duration(attempt.finished - attempt.started),
        (
            f"{attempt.cause}, version {attempt.version}" + f", on {attempt.worker}" * bool(attempt.worker),
            "dim",
        ),
        attempt.reason or (f"exit code {attempt.exit_code}" if attempt.exit_code else ""),
    ]
