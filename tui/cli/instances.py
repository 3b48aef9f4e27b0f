"""Defines `ls`, `show` and `why`, which show instances."""

import shutil
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.durations import format_duration
from dawnline.core.common.names import choose
from dawnline.core.common.plain_text import literal_text
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.ids import business_date
from dawnline.core.model.states import ACTIVE, PENDING, SKIPPED, State
from dawnline.core.scheduling.wait_reasons import describe_poll
from dawnline.tui.cli import completion, json_output
from dawnline.tui.cli.flow_sections import print_items, print_results
from dawnline.tui.cli.listings import (
    badge,
    print_instances,
    print_remedies,
    print_tally,
    print_wait_reasons,
    remark,
)
from dawnline.tui.cli.options import (
    Bizdate,
    Day,
    Id,
    Item,
    Json,
    NodeNames,
    chosen_day,
    find_named,
    open_workspace,
)
from dawnline.tui.cli.output import Cell, clock_time, note, print_json, say, table
from dawnline.tui.cli.paragraphs import paragraph
from dawnline.tui.formatting.flow_text import RUN_IF_MEANINGS, flow_rules
from dawnline.tui.formatting.states import WORST_FIRST

if TYPE_CHECKING:
    from dawnline.core.workspace.views import AttemptView, EdgeView, InstanceView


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
        running_loops = [view.key for view in views if view.items and view.state in ACTIVE]
        print_instances(views, overview.now, workspace.instances.item_counts(running_loops))
        print_tally(views)
    else:
        wanted = f"{' or '.join(words)} instances" if words else "instances"
        note(f"No {wanted} on {chosen or overview.today}.")


def show(context: typer.Context, id: Id, item: Item = None, json: Json = False) -> None:
    """Show one instance, with its parameters, results, items, parents, children and attempts.

    dawnline show daily_report
    dawnline show import_orders@2026-03-01T02:00 --json
    """
    workspace = open_workspace(context)
    detail = workspace.instances.detail(find_named(workspace, id, item).key)
    view = detail.instance
    node = detail.node
    wait_reasons = workspace.instances.why(view.key) if view.state in PENDING else []
    items = workspace.instances.items(view.key)
    if json:
        print_json(
            {
                **json_output.detail(detail),
                "items": [json_output.item(each) for each in items],
                "causes": [json_output.wait_reason(each) for each in wait_reasons],
            }
        )
        return
    _print_heading(view, remark(view))
    rules = flow_rules(node)
    if "run_if" in rules:
        rules["run_if"] += f": {RUN_IF_MEANINGS[node.run_if]}"
    cron = f" ({node.schedule.cron})" if node.schedule.cron else ""
    operated = None
    if request := detail.last_request:
        operated = f"{request.verb} by {request.user} at {clock_time(request.created, view.zone)}"
    facts = {
        "node": f"{node.kind}, in {node.workflow} ({node.place})",
        "about": node.description,
        "owner": node.owner,
        "schedule": f"{node.schedule.text}{cron}, {view.zone}",
        "triggered": None
        if view.run is None
        else f"at {clock_time(view.scheduled, view.zone)}, in run {view.run}",
        **rules,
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
    _print_section("Parameters", [[name, literal_text(value)] for name, value in detail.params.items()])
    print_results(detail.results)
    print_items(items, workspace.clock.now())
    _print_section("Parents", [_edge_row(edge) for edge in detail.parents])
    _print_section("Children", [_edge_row(edge) for edge in detail.children])
    _print_section(
        "Attempts",
        [
            [*_attempt_row(each, view.zone), literal_text(detail.other_params(each))]
            for each in detail.attempts
        ],
    )
    if wait_reasons:
        say(("\nHeld by", "bold"))
        print_wait_reasons(wait_reasons)
        print_remedies(wait_reasons)


def why(context: typer.Context, id: Id, item: Item = None, json: Json = False) -> None:
    """Say why an instance is waiting or was skipped, down to the root causes.

    dawnline why daily_report
    """
    workspace = open_workspace(context)
    view = find_named(workspace, id, item)
    wait_reasons = workspace.instances.why(view.key)
    if json:
        print_json(
            {
                "id": view.id,
                "state": view.state,
                "dry_run": view.dry_run is not None,
                "dry_run_reason": view.dry_run,
                "causes": [json_output.wait_reason(each) for each in wait_reasons],
            }
        )
        return
    if not wait_reasons:
        _print_heading(view, "it is not waiting for anything")
    elif view.dry_run and view.state in PENDING:
        _print_heading(view, f"will be skipped: {view.skip_reason}")
    else:
        _print_heading(view, "")
    print_wait_reasons(wait_reasons)
    print_remedies(wait_reasons)


def _print_heading(view: "InstanceView", text: str) -> None:
    """Print the id, the state and the text. A text that does not fit the terminal goes below them."""
    heading: list[Cell] = [(literal_text(view.id), "bold"), "  ", badge(view.shown_state)]
    width = len(f"{view.id}  x {view.shown_state}  {text}")
    if text and sys.stdout.isatty() and width > shutil.get_terminal_size().columns:
        say(*heading)
        paragraph(text, lead="  ")
    else:
        say(*heading, f"  {text}".rstrip())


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
