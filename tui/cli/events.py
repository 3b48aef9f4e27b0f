"""Defines the commands `events` and `ack`."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.durations import parse_duration
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.options import LARGEST_NUMBER, Bizdate, Day, Json, Message, chosen_day, open_workspace
from dawnline.tui.cli.output import Cell, clock_time, note, print_json, say, table

if TYPE_CHECKING:
    from dawnline.core.workspace.events import EventView


def events(
    context: typer.Context,
    day: Day = None,
    bizdate: Bizdate = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also baselines in trouble, and events that only `notify` reports."),
    ] = False,
    json: Json = False,
) -> None:
    """List the errors and slowdowns of baselines and owners: today's, and any that are not resolved.

    dawnline events
    dawnline events --day 2026-03-01 --all --json
    """
    workspace = open_workspace(context)
    overview = workspace.overview()
    found = workspace.events.on_day(chosen_day(day, bizdate, overview.today))
    shown = [event for event in found if everything or event.is_listed]
    if json:
        print_json([_document(event, overview.zone) for event in shown])
        return
    rows: list[list[Cell]] = [
        [
            str(event.id),
            clock_time(event.opened, overview.zone, overview.today),
            event.kind,
            ("escalated" if event.is_escalated_and_open else event.state, _state_style(event)),
            _what(event, overview.zone, overview.today),
            ", ".join(event.baselines),
        ]
        for event in shown
    ]
    table(rows, ("id", "opened", "kind", "state", "what", "baselines"))
    hidden = [event for event in found if event.closed is None and event not in shown]
    if hidden:
        note(f"--all shows {len(hidden)} more that {'is' if len(hidden) == 1 else 'are'} not resolved.")
    elif not shown:
        note("No events.")


def ack(
    context: typer.Context,
    event: Annotated[int, typer.Argument(metavar="EVENT", min=1, max=LARGEST_NUMBER)],
    length: Annotated[str, typer.Option("--for", metavar="DURATION", help="How long to mute it.")] = "1h",
    ignore: Annotated[bool, typer.Option("--ignore", help="Mute it permanently.")] = False,
    message: Message = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,  # accepted, but `ack` never asks
    json: Json = False,
) -> None:
    """Acknowledge an event, which mutes the alerts about its cause.

    dawnline ack 12 --for 2h -m "the provider is on it"
    """
    seconds = None if ignore else parse_duration(length)
    workspace = open_workspace(context, quiet=True)
    answer = workspace.events.acknowledge(event, seconds, message)
    if json:
        print_json(_document(workspace.events.get(event), workspace.overview().zone))
    else:
        say(f"{answer.text.capitalize()}.")


def _what(event: "EventView", zone: str, today: date) -> str:
    parts = [event.sentence]
    if event.rerun:
        parts.append(f"its rerun is {event.rerun}")
    if event.escalated:
        parts.append(
            f"escalated to {', '.join(event.escalated_to)} at {clock_time(event.escalated, zone, today)}"
        )
    elif event.escalation_due:
        parts.append(f"escalates at {clock_time(event.escalation_due, zone, today)}")
    return "; ".join(parts)


def _state_style(event: "EventView") -> str:
    if event.state != "open":
        return "dim"
    return "cyan" if event.rerun == "running" else "bold red"


def _document(event: "EventView", zone: str) -> Document:
    return {
        "id": event.id,
        "kind": event.kind,
        "instance": event.instance_id,
        "state": event.state,
        "baselines": list(event.baselines),
        "text": event.sentence,
        "opened": iso(event.opened, zone),
        "closed": iso(event.closed, zone),
        "muted_until": iso(event.muted_until, zone),
        "user": event.user,
        "rerun": event.rerun,
        "node": event.node,
        "owner": event.owner,
        "escalation_due": iso(event.escalation_due, zone),
        "escalated": iso(event.escalated, zone),
        "escalated_to": list(event.escalated_to),
    }
