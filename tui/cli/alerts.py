"""Defines the command `alerts`, which lists the alert messages and tests the channels."""

from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.time_zones import day_of
from dawnline.tui.cli.json_output import Document, iso
from dawnline.tui.cli.options import LARGEST_NUMBER, Json, Limit, open_workspace, root_of
from dawnline.tui.cli.output import Cell, clock_time, note, print_json, table

if TYPE_CHECKING:
    from dawnline.core.workspace.events import Alert


def alerts(
    context: typer.Context,
    channels: Annotated[
        list[str] | None, typer.Argument(metavar="CHANNEL", help="With --test: only these.")
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Send a test alert now, from the files.")] = False,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the alerts, sent and unsent, oldest first; or test the channels.

    dawnline alerts -n 20
    dawnline alerts --test oncall
    """
    if test and limit:
        raise UsageError("give --test or -n, not both")
    if channels and not test:
        raise UsageError("a channel is named only with --test")
    if test:
        _test(context, channels or [], json)
    else:
        _list(context, limit, json)


def _test(context: typer.Context, channels: list[str], json: bool) -> None:
    from dawnline.core.workspace.channel_test import send_test_alerts

    errors = send_test_alerts(root_of(context), channels)
    if json:
        print_json([{"channel": name, "ok": not error, "error": error} for name, error in errors.items()])
    else:
        table(
            [("✗ not sent", "bold red") if error else ("✓ sent", "green"), name, error or ""]
            for name, error in errors.items()
        )
    if any(errors.values()):
        raise typer.Exit(3)


def _list(context: typer.Context, limit: int | None, json: bool) -> None:
    from dawnline.core.workspace.events import AlertState

    workspace = open_workspace(context, quiet=True)
    overview = workspace.overview()
    found = workspace.events.alerts(limit or LARGEST_NUMBER)[::-1]
    zone = overview.zone
    if json:
        print_json([_document(alert, zone) for alert in found])
        return
    rows: list[list[Cell]] = [
        [
            clock_time(alert.created, zone),
            alert.channel,
            _badge(alert, overview.now, zone),
            str(alert.tries),
            (alert.error or "", "dim" if alert.state is AlertState.DROPPED else "red"),
            alert.title,
        ]
        for alert in found
    ]
    table(rows, ("time", "channel", "state", "tries", "error", "title"))
    if not found:
        note("No alerts have been raised.")
    elif overview.engine.problem and any(alert.state is AlertState.PENDING for alert in found):
        note(f"Pending alerts wait for an engine: {overview.engine.problem}.")


def _badge(alert: "Alert", now: float, zone: str) -> Cell:
    """Return the alert's delivery state, with a sign and a colour."""
    if alert.delivered is not None:
        return f"✓ {alert.state}", "green"
    if alert.state == "dropped":
        return f"– {alert.state}", "dim"
    if alert.state == "pending" and not alert.tries:
        quiet = f", quiet until {clock_time(alert.due, zone, day_of(now, zone))}" if alert.due > now else ""
        return f"○ {alert.state}{quiet}", "yellow"
    return f"✗ {alert.state}", "bold red"


def _document(alert: "Alert", zone: str) -> Document:
    return {
        "id": alert.id,
        "time": iso(alert.created, zone),
        "channel": alert.channel,
        "kind": alert.kind,
        "state": alert.state,
        "tries": alert.tries,
        "error": alert.error,
        "due": iso(alert.due if alert.state == "pending" else None, zone),
        "delivered": iso(alert.delivered, zone),
        "events": list(alert.events),
        "title": alert.title,
        "body": alert.body,
        "fields": alert.fields,
    }
