"""Defines `ls`, `show` and `why`, which show instances."""

import shutil
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import first_names
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.ids import business_date
from dawnline.core.model.states import ACTIVE, PENDING, State
from dawnline.core.scheduling.wait_reasons import describe_poll
from dawnline.tui.cli import json_output
from dawnline.tui.cli.flow_sections import print_items, print_results
from dawnline.tui.cli.listings import (
    badge_of,
    note_style,
    print_instances,
    print_remedies,
    print_tally,
    print_wait_reasons,
    remark,
)
from dawnline.tui.cli.options import (
    Bizdate,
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
from dawnline.tui.cli.selectors import Connections, Days, Owners, SelectorOptions, States, Workflows
from dawnline.tui.formatting.flow_text import RUN_IF_MEANINGS, flow_rules

if TYPE_CHECKING:
    from dawnline.core.workspace.views import AttemptView, EdgeView, InstanceView


def ls(
    context: typer.Context,
    state: States = None,
    day: Days = None,
    workflow: Workflows = None,
    owner: Owners = None,
    connection: Connections = None,
    bizdate: Bizdate = None,
    node: NodeNames = None,
    json: Json = False,
) -> None:
    """List a day's instances: today's, unless you name another.

    dawnline ls --state failed
    dawnline ls --state failed --connection warehouse --day yesterday
    dawnline ls --day 2026-03-01 --node daily_report --json
    """
    workspace = open_workspace(context)
    overview = workspace.overview()
    options = SelectorOptions(state, day, workflow, owner, connection)
    selector = replace(options.parse(overview.today), nodes=tuple(node or ()))
    if bizdate is not None and (chosen := chosen_day(day[0] if day else None, bizdate, overview.today)):
        selector = replace(selector, days=(chosen,))
    views = workspace.instances.selected(selector)
    for purged in filter(workspace.instances.is_purged, selector.days):
        note(f"Retention has deleted instances of {purged}.")
    if json:
        print_json([json_output.instance(view) for view in views])
    elif views:
        running_loops = [view.key for view in views if view.items and view.state in ACTIVE]
        notes = {
            key: pause.describe_briefly(overview.zone, overview.now)
            for key, pause in workspace.instances.pauses_of(views).items()
        }
        print_instances(views, overview.now, workspace.instances.item_counts(running_loops), notes)
        print_tally(views)
    else:
        wanted = f"{' or '.join(selector.states)} instances" if selector.states else "instances"
        if workflow or owner or connection:
            wanted += " match"
        note(f"No {wanted} on {' or '.join(map(str, selector.days or [overview.today]))}.")
        if options and (hint := workspace.instances.yesterday_hint(selector)):
            note(hint)
    if selector.states and not json and (items := workspace.instances.selected_items(selector)):
        ids = first_names([literal_text(item.id) for item in items], 3)
        note(f"Items of loops that are still running match too: {ids}.")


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
        "runs on": node.runs_on,
        "outage": detail.outage and detail.outage.describe(view.zone, workspace.clock.now()),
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
    heading: list[Cell] = [(literal_text(view.id), "bold"), "  ", badge_of(view)]
    width = len(f"{view.id}  x {view.shown_state}  {text}")
    if text and sys.stdout.isatty() and width > shutil.get_terminal_size().columns:
        say(*heading)
        paragraph(text, note_style(view), lead="  ")
    else:
        say(*heading, (f"  {text}".rstrip(), note_style(view)))


def _print_section(title: str, rows: list[list[Cell]]) -> None:
    if rows:
        say((f"\n{title}", "bold"))
        table(rows, indent=2)


def _edge_row(edge: "EdgeView") -> list[Cell]:
    state = badge_of(edge.instance) if edge.instance else ("- absent", "dim")
    return [state, edge.id, (edge.origin, "dim"), edge.note or ""]


def _attempt_row(attempt: "AttemptView", zone: str) -> list[Cell]:
    origin = f"{attempt.cause}, version {attempt.version}"
    if attempt.is_full_refresh:
        origin += ", full refresh"
    if attempt.worker:
        origin += f", on {attempt.worker}"
    return [
        str(attempt.number),
        badge_of(attempt),
        clock_time(attempt.started, zone),
        "" if attempt.finished is None else format_duration(attempt.finished - attempt.started),
        (origin, "dim"),
        (
            attempt.reason or (f"exit code {attempt.exit_code}" if attempt.exit_code else ""),
            note_style(attempt),
        ),
    ]
